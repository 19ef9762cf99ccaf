"""The compositional learner of section 4.3, which sees the state sequences, and its losses."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from automata._shared.arrays import BoolArray, FloatArray, IntArray, frozen
from automata._shared.checks import whole_number
from automata._shared.results import Result
from automata.alphabet import Symbol
from automata.dfa import DFA
from automata.errors import InputError
from automata.markov import Distribution
from automata.markov._internal import check_entries, walk_beside
from automata.words import Words, WordsLike
from bounds._bound import NotApplicable
from bounds._calibration import checked_labels
from bounds._risk import aligned

_SHOWN_STEPS = 100


@dataclass(frozen=True, eq=False)
class CompositionalFit(Result):
    """The learned transitions and final states as ``dfa``, and which of them the data showed.

    A transition that was never seen stays in its state, and a state in which no word ended rejects.
    """

    dfa: DFA
    seen_transitions: BoolArray
    seen_finals: BoolArray

    def __str__(self) -> str:
        edges, finals = self.seen_transitions, self.seen_finals
        return f"saw {edges.sum()} of {edges.size} transitions, {finals.sum()} of {finals.size} state labels"


@dataclass(frozen=True, eq=False)
class StepLosses(Result):
    """``transitions[t - 1]`` is the probability that step t takes a transition that was learned wrongly.

    ``final`` is that of ending in a state whose label was. ``total``, the paper's L~, is the sum of
    ``final`` and of every step's loss, also of the steps beyond those listed.
    """

    transitions: FloatArray
    final: float
    total: float

    def __str__(self) -> str:
        return f"stepwise loss {self.total:.6g}, of which {self.final:.6g} from final states"


def learn_compositional(
    words: WordsLike,
    states: Iterable[Sequence[int] | IntArray],
    labels: ArrayLike,
    *,
    alphabet: Iterable[Symbol] | None = None,
    n_states: int | None = None,
) -> CompositionalFit:
    """Learn each transition, and each state's label, by majority, in about linear time.

    ``states`` holds each word's state sequence, one longer than the word, as from ``sample_with_states``.
    Plain words need ``alphabet``. Give ``n_states`` if the last states may not occur in the data.

    >>> fit = learn_compositional(["0", "00"], [[0, 1], [0, 1, 0]], [1, 0], alphabet="01")
    >>> fit.dfa.accepts("000"), fit.seen_transitions.tolist()
    (True, [[True, False], [True, False]])
    """
    if alphabet is None:
        if not isinstance(words, Words):
            raise InputError("plain words do not tell their alphabet; give alphabet")
        alphabet = words.alphabet
    batch = Words.of(words, alphabet)
    path = _state_path(states, batch)
    accepted = checked_labels(labels, len(batch))
    n = int(path.max()) + 1
    n, k = n if n_states is None else whole_number("n_states", n_states, n), len(batch.alphabet)
    check_entries(n * (k + 1))
    cuts = batch.offsets + np.arange(len(batch) + 1)
    firsts, lasts = cuts[:-1], cuts[1:] - 1

    edges = np.delete(path, lasts) * k + batch.symbols
    moves, votes = np.unique(edges * n + np.delete(path, firsts), return_counts=True)
    moves = moves[np.argsort(-votes, kind="stable")]
    taken, winners = np.unique(moves // n, return_index=True)
    table, seen = np.repeat(np.arange(n), k), np.zeros(n * k, np.bool_)
    table[taken], seen[taken] = moves[winners] % n, True

    ended = np.bincount(path[lasts], minlength=n)
    accepting = 2 * np.bincount(path[lasts], accepted, minlength=n) > ended
    dfa = DFA(table.reshape(n, k), accepting, batch.alphabet, int(np.bincount(path[firsts]).argmax()))
    return CompositionalFit(dfa, frozen(seen.reshape(n, k)), frozen(ended > 0))


def _state_path(states: Iterable[Sequence[int] | IntArray], batch: Words) -> IntArray:
    """The state sequences end to end."""
    sequences = [np.asarray(sequence) for sequence in states]
    if not sequences or len(sequences) != len(batch):
        raise InputError(
            f"there are {len(batch)} words and {len(sequences)} state sequences; give one or more of each, "
            "and as many of one as of the other"
        )
    for number, (sequence, length) in enumerate(zip(sequences, batch.lengths.tolist(), strict=True)):
        if sequence.shape != (length + 1,) or sequence.dtype.kind not in "iu":
            raise InputError(f"word {number} has {length} symbols, so it needs {length + 1} state numbers")
    path = np.concatenate(sequences).astype(np.int64)
    if path.min() < 0:
        raise InputError(f"states are numbered from 0, so {path.min()} is not one")
    return path


def stepwise_losses(classifier: DFA, truth: DFA, p: Distribution, steps: int | None = None) -> StepLosses:
    """The exact losses of a compositional classifier: a DFA on the states of ``truth``, with its start.

    The first ``steps`` steps are listed: by default all those of a fixed length, and otherwise 100.
    """
    classifier, parts = aligned(classifier, truth, p)
    if (classifier.n_states, classifier.start) != (truth.n_states, truth.start):
        raise NotApplicable("the classifier is not compositional: its states are not those of the truth")
    if steps is None:
        steps = max(_SHOWN_STEPS if chain.length is None else chain.length for _, chain in parts)
    check_entries(whole_number("steps", steps))
    listed, final, total = np.zeros(steps + 1), 0.0, 0.0
    for weight, chain in parts:
        walk, [true] = walk_beside(chain, truth)
        slips = weight * (walk.emit * (classifier.transitions != truth.transitions)[true]).sum(axis=1)
        last = steps if chain.length is None else min(steps, chain.length)
        listed[:last] += np.concatenate([block @ slips for block in walk.marginals(last)])[:-1]
        draws, ends = walk.flow()
        final += weight * float(ends @ (classifier.accepting != truth.accepting)[true])
        total += float(draws @ slips)
    return StepLosses(frozen(listed[:-1]), final, total + final)
