"""The network under study, as one extraction sees it: counted, cached, and paced by the clock."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from automata._shared import clock
from automata._shared.arrays import BoolArray, FloatArray, IntArray
from automata._shared.clock import Deadline
from automata.errors import OracleError
from automata.oracles import CachedOracle, CountingOracle, name_word
from automata.words import Words
from neural._running.prefixes import PrefixTree
from neural.network import as_oracle
from neural.protocols import RecurrentSource, Scorer

_FIRST_CALL = 16
_AUDIT_WORDS = 256


@dataclass(frozen=True)
class Labelled:
    """Words with the network's answers."""

    words: Words
    labels: BoolArray

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice | IntArray | BoolArray) -> Labelled:
        return Labelled(self.words[rows], self.labels[rows])

    def __add__(self, other: Labelled) -> Labelled:
        return Labelled(Words.stack([self.words, other.words]), np.concatenate([self.labels, other.labels]))


class ObservedNetwork:
    """``oracle`` gives every word its first answer for the whole extraction."""

    def __init__(self, network: Any) -> None:
        self.network = as_oracle(network)
        self.source = self.network if isinstance(self.network, RecurrentSource) else None
        self.counter = CountingOracle(self.network)
        self.oracle = CachedOracle(self.counter)
        self.alphabet = self.oracle.alphabet
        self.nothing = Labelled(Words.of([], self.alphabet), np.zeros(0, np.bool_))
        self.cut_short = False
        """Whether a deadline has ever left words unasked."""
        self.labelled: list[Labelled] = []
        """All that ``label`` has returned, whether or not it was kept for a sample."""
        self._pace = 0.0  # Words and symbols a second.

    def label(self, words: Words, deadline: Deadline) -> Labelled:
        """The answers for as many leading words as the time allows, and always for a few."""
        volume = words.offsets + np.arange(len(words) + 1)
        answers, done = [self.nothing.labels], 0
        while done < len(words) and not (done and deadline.expired):
            affordable = self._pace * deadline.remaining / 2 if self._pace else 0
            end = int(np.searchsorted(volume, volume[done] + affordable, side="right")) - 1
            end = min(max(end, done + _FIRST_CALL), len(words))
            started, before = clock.now(), self.counter.queries + self.counter.symbols
            answers.append(self.oracle.query(words[done:end]))
            if asked := self.counter.queries + self.counter.symbols - before:
                self._pace = asked / max(clock.now() - started, 1e-6)
            done = end
        self.cut_short |= done < len(words)
        self.labelled.append(Labelled(words[:done], np.concatenate(answers)))
        return self.labelled[-1]

    def audit(self, known: Labelled) -> None:
        """Ask some words again, past the cache, and refuse a network whose answers change.

        Rounding can tip a word that lies on the threshold, so one change, or a tiny margin, is let pass.
        """
        again = known[: min(_AUDIT_WORDS, len(known) // 8 + 4)]
        changed = again[self.counter.query(again.words) != again.labels]
        if len(changed) and isinstance(self.network, Scorer):
            changed = changed[np.abs(self.network.margins(changed.words)) > 1e-4]
        if len(set(changed.words)) > 1:
            row = int(changed.words.lengths.argmin())
            first, then = ("accepted", "rejected") if changed.labels[row] else ("rejected", "accepted")
            raise OracleError(
                f"the oracle contradicts itself: it {first} {name_word(changed.words, row)} and later {then} "
                f"it ({len(changed)} of {len(again)} repeated queries changed); turn off any randomness"
            )


def hidden_states(source: RecurrentSource, words: Words) -> tuple[PrefixTree, FloatArray, BoolArray]:
    """The tree of the words' prefixes, with the features and the network's answer at each node."""
    tree = PrefixTree.of(words)
    pieces = sorted(
        ((first, source.features(state), source.margin(state)) for first, _, state in tree.walk(source)),
        key=lambda piece: piece[0],
    )
    _, features, margins = zip(*pieces, strict=True)
    return tree, finite(np.concatenate(features)), np.concatenate(margins) > 0


def finite(features: FloatArray) -> FloatArray:
    if not np.isfinite(features).all():
        raise OracleError("a hidden state of the network is NaN or infinite; check its weights and inputs")
    return features
