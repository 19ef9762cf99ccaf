"""The network under study, as one extraction sees it: counted, cached, and paced by the clock."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from automata._shared import clock
from automata._shared.arrays import BoolArray, FloatArray, IntArray
from automata._shared.clock import Deadline
from automata.alphabet import Alphabet
from automata.errors import OracleError, WordLengthError
from automata.oracles import CachedOracle, CountingOracle, Pace, ask, refuse_contradictions
from automata.words import Words
from neural._running import PrefixTree
from neural.network import as_oracle
from neural.protocols import RecurrentSource, Scorer

_FEWEST_WORDS = 16  # In one call.
_ROUNDING = 1e-4  # A margin this small may change sides from batch to batch.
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
        self._pace = Pace()

    def label(self, words: Words, deadline: Deadline) -> Labelled:
        """The answers for as many leading words as the time allows, and always for a few."""
        answers, done = [self.nothing.labels], 0
        while done < len(words) and not (done and deadline.expired):
            size = max(self._pace.affordable(words[done:], deadline.remaining / 2), _FEWEST_WORDS)
            started, queries, symbols = clock.now(), self.counter.queries, self.counter.symbols
            answers.append(self.oracle.query(words[done : done + size]))
            if self.counter.queries > queries:  # What the cache answered says nothing of the pace.
                self._pace.record(self.counter.queries - queries, self.counter.symbols - symbols, started)
            done += len(answers[-1])
        self.cut_short |= done < len(words)
        self.labelled.append(Labelled(words[:done], np.concatenate(answers)))
        return self.labelled[-1]

    def audit(self, known: Labelled) -> None:
        """Ask some words again, past the cache, and refuse a network whose answers change."""
        again = known[: min(_AUDIT_WORDS, len(known) // 8 + 4)]
        changed = again[self.counter.query(again.words) != again.labels]
        if len(changed) and isinstance(self.network, Scorer):
            changed = changed[np.abs(self.network.margins(changed.words)) > _ROUNDING]
        refuse_contradictions(changed.words, changed.labels, len(again))


def own_margins(network: Any, words: Words) -> FloatArray:
    """The margins from the network's own forward pass, or ±1 from an oracle that has none."""
    if isinstance(network, Scorer):
        return np.asarray(network.forward_margins(words))
    return np.where(ask(network, words), 1.0, -1.0)


def longest_readable(read: Callable[[Words], object], alphabet: Alphabet, works: int, fails: int) -> int:
    """The length of the longest word that a model takes, by bisection between two lengths."""
    while fails - works > 1:
        middle = (works + fails) // 2
        try:
            read(Words(np.zeros(middle, np.int32), [0, middle], alphabet))
            works = middle
        except WordLengthError:
            fails = middle
    return works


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
