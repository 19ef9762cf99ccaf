"""The network under study, as one extraction sees it: counted, cached, and paced by the clock."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from automata._shared import clock
from automata._shared.arrays import BoolArray, FloatArray, IntArray
from automata._shared.clock import Deadline
from automata.alphabet import Alphabet
from automata.dfa import DFA
from automata.errors import OracleError, WordLengthError
from automata.moore import Moore
from automata.oracles import CachedOracle, CountingOracle, Pace, ask, refuse_contradictions
from automata.words import Words
from extract._classes import NumberedClasses
from neural._running import PrefixTree
from neural.network import as_oracle
from neural.protocols import RecurrentSource, Scorer

Answers: TypeAlias = NDArray[Any]
"""Booleans, or the numbers of classes."""

_FEWEST_WORDS = 16  # In one call.
_ROUNDING = 1e-4  # A margin this small may change sides from batch to batch.
_AUDIT_WORDS = 256


@dataclass(frozen=True)
class Labelled:
    """Words with the network's answers."""

    words: Words
    labels: Answers

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice | IntArray | BoolArray) -> Labelled:
        return Labelled(self.words[rows], self.labels[rows])

    def __add__(self, other: Labelled) -> Labelled:
        return Labelled(Words.stack([self.words, other.words]), np.concatenate([self.labels, other.labels]))


class ObservedNetwork:
    """``oracle`` gives every word its first answer for the whole extraction.

    With ``many_classes``, an answer is the number of an output in ``classes``, and not yes or no.
    """

    def __init__(self, network: Any, many_classes: bool = False) -> None:
        self.network = as_oracle(network)
        self.classes = NumberedClasses(self.network) if many_classes else None
        steps = isinstance(self.network, RecurrentSource) if self.classes is None else self.classes.steps
        self.source: RecurrentSource | None = self.network if steps else None
        self.counter = CountingOracle(self.classes or self.network)
        self.oracle = CachedOracle(self.counter)
        self.alphabet = self.oracle.alphabet
        no_answers: Answers = np.zeros(0, np.int64 if many_classes else np.bool_)
        self.nothing = Labelled(Words.of([], self.alphabet), no_answers)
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
        if len(changed) and (scores := self.scores(changed.words)) is not None:
            changed = changed[np.ptp(np.sort(scores)[:, -2:], axis=1) > _ROUNDING]
        refuse_contradictions(changed.words, changed.labels, len(again))

    @property
    def n_classes(self) -> int:
        """The classes that are known of, and at least two."""
        return 2 if self.classes is None else max(len(self.classes.outputs), 2)

    def named(self, machine: DFA | Moore) -> DFA | Moore:
        """The machine with the network's own outputs in place of their numbers."""
        if self.classes is None or isinstance(machine, DFA):
            return machine
        outputs = self.classes.outputs.values[machine.outputs]
        return Moore(machine.transitions, outputs, machine.alphabet, machine.start)

    def scores(self, words: Words) -> FloatArray | None:
        """A row for each word, whose highest entry is its class. None if the network has no scores."""
        if self.classes is not None:
            return np.asarray(self.network.logits(words)) if hasattr(self.network, "logits") else None
        if isinstance(self.network, Scorer):
            return np.column_stack([np.zeros(len(words)), self.network.margins(words)])
        return None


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


def answers_at(source: Any, state: Any) -> Answers:
    """The network's answer for each row of a hidden state."""
    scores = np.asarray(source.logits_at(state) if hasattr(source, "logits_at") else source.margin(state))
    if np.isnan(scores).any():
        raise OracleError("the network's output is NaN; check its weights and inputs")
    return scores.argmax(1) if scores.ndim == 2 and scores.shape[1] > 1 else scores.reshape(-1) > 0


def hidden_states(source: RecurrentSource, words: Words) -> tuple[PrefixTree, FloatArray, Answers]:
    """The tree of the words' prefixes, with the features and the network's answer at each node."""
    tree = PrefixTree.of(words)
    pieces = sorted(
        ((first, source.features(state), answers_at(source, state)) for first, _, state in tree.walk(source)),
        key=lambda piece: piece[0],
    )
    _, features, answers = zip(*pieces, strict=True)
    return tree, finite(np.concatenate(features)), np.concatenate(answers)


def finite(features: FloatArray) -> FloatArray:
    if not np.isfinite(features).all():
        raise OracleError("a hidden state of the network is NaN or infinite; check its weights and inputs")
    return features
