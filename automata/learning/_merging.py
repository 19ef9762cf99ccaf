"""Learning from labelled words by merging the states of their prefix tree: RPNI and EDSM.

The smallest DFA that fits a sample is NP-hard to find. Both learners are greedy: the result agrees with
every label, but a smaller DFA may do so too.
"""

import heapq
import reprlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from automata._shared.arrays import IntArray
from automata._shared.clock import Deadline
from automata._shared.results import Result
from automata.alphabet import Symbol, WordLike
from automata.dfa import DFA
from automata.equivalence._evidence import LimitReached
from automata.errors import InputError
from automata.formats import Samples
from automata.learning._prefix_tree import CONFLICT, ROOT, Blues, PrefixTreeAcceptor
from automata.words import Words, WordsLike

LabelledWords: TypeAlias = Mapping[Any, int] | Iterable[tuple[WordLike, int]]

# EDSM weighs at most this many blue nodes at a time, which bounds a step over a large alphabet.
_WINDOW = 256
# About how long it takes to make a DFA of a tree that is only partly merged, in units of building the tree.
_PACKING_COST = 2


@dataclass(frozen=True)
class MergingResult(Result):
    """What a learner found in labelled words.

    Attributes:
        dfa: A minimal DFA that agrees with every label. On other words it is a guess.
        stop_reason: ``"merged"`` if no merge is left, or ``"time_limit"``, in which case the DFA is only
            partly merged, and its other states only memorize the words.
        positives, negatives, unlabelled: How many words had each label. Unlabelled words are ignored.
        seconds: The time taken, not counting the compilation of kernels.
    """

    dfa: DFA
    stop_reason: Literal["merged", "time_limit"]
    positives: int
    negatives: int
    unlabelled: int
    seconds: float

    def __str__(self) -> str:
        lines = [
            f"{self.dfa.n_states:,}-state DFA that agrees with all {self.positives:,} positive and "
            f"{self.negatives:,} negative words, time: {self.seconds:.3g} s"
        ]
        if self.stop_reason == "time_limit":
            lines.append("not finished: stopped at time_limit with states left to merge")
        if self.unlabelled:
            lines.append(f"words ignored as unlabelled (-1): {self.unlabelled:,}")
        if not (self.positives and self.negatives):
            lines.append("every label is the same, so nothing kept any two states apart")
        return "\n".join(lines)


def rpni(
    words: Samples | LabelledWords | WordsLike,
    labels: ArrayLike | None = None,
    *,
    alphabet: Iterable[Symbol] | None = None,
    time_limit: float | None = None,
) -> MergingResult:
    """Fit a DFA to labelled words with Oncina and García's RPNI.

    Each node in breadth-first order is merged with the first state that it does not contradict. Given a
    characteristic sample, such as all words shorter than 2n, that finds the n-state target exactly. It
    tries O(k n²) merges for a result of n states, each linear in the sample's size at worst.

    Args:
        words: A list of words; or, with their labels, (word, label) pairs, a dict or ``Samples``.
        labels: 1 or True, 0 or False, or -1 for a word to ignore.
        alphabet: By default, the symbols that occur. A transition that no word takes rejects.
        time_limit: Return after about this many seconds, with a DFA that agrees with every label.

    A word with both labels raises ``InputError``.

    >>> fit = rpni(["", "a", "aa", "aaa"], [1, 0, 1, 0])
    >>> fit.dfa.n_states, fit.dfa.accepts("aaaaaa")
    (2, True)
    >>> rpni([("", True), ("a", False), ("aa", True)]).dfa == fit.dfa
    True
    """
    return _fit(_merge_in_order, Deadline(time_limit), _samples(words, labels, alphabet))


def edsm(
    words: Samples | LabelledWords | WordsLike,
    labels: ArrayLike | None = None,
    *,
    alphabet: Iterable[Symbol] | None = None,
    time_limit: float | None = None,
) -> MergingResult:
    """Fit a DFA to labelled words with Lang, Pearlmutter and Price's evidence-driven state merging.

    Of the merges between a state and a node on the fringe (the 256 oldest, if it is wider), it makes
    the one that joins the most equal labels. That needs fewer words than ``rpni``, and up to 256 times as
    many trial merges. The arguments are those of ``rpni``.
    """
    return _fit(_merge_by_evidence, Deadline(time_limit), _samples(words, labels, alphabet))


def _samples(words: Any, labels: ArrayLike | None, alphabet: Iterable[Symbol] | None) -> Samples:
    if isinstance(words, Samples):
        if labels is not None:
            raise InputError("these Samples have their own labels; to use others, pass samples.words")
        return words if alphabet is None else Samples(words.words, words.labels, alphabet)
    if labels is None:
        words, labels = _unzipped(words)
    samples = Samples(words, labels, alphabet)
    if np.unique(samples.labels).tolist() == [-1, 1]:
        raise InputError("the labels are 1 and -1, but -1 means unlabelled; label a rejected word 0")
    return samples


def _unzipped(labelled: LabelledWords) -> tuple[list[Any], list[Any]]:
    advice = "give a label for each word: as a second list, as (word, label) pairs, in a dict or in Samples"
    if isinstance(labelled, Words | str) or not isinstance(labelled, Iterable):
        raise InputError(advice)
    words, labels = [], []
    for pair in labelled.items() if isinstance(labelled, Mapping) else labelled:
        match pair:
            case (Iterable() as word, Real() | np.bool_() as label):
                words.append(word)
                labels.append(label)
            case _:
                raise InputError(f"{reprlib.repr(pair)} is not a word and then 1 or 0; {advice}")
    return words, labels


def _fit(
    strategy: Callable[[PrefixTreeAcceptor, Deadline], None], deadline: Deadline, samples: Samples
) -> MergingResult:
    unlabelled, negatives, positives = np.bincount(samples.labels + 1, minlength=3).tolist()
    if not positives + negatives:
        raise InputError("no word has a label, so there is nothing to learn; label words with 1 and 0")
    started = deadline.elapsed
    tree = PrefixTreeAcceptor(samples)
    reserve = _PACKING_COST * (deadline.elapsed - started)
    reason: Literal["merged", "time_limit"] = "merged"
    try:
        strategy(tree, Deadline(max(0.0, deadline.remaining - reserve)))
    except LimitReached:
        reason = "time_limit"
    return MergingResult(tree.to_dfa(), reason, positives, negatives, unlabelled, seconds=deadline.elapsed)


class _Fringe:
    """The blue nodes that wait their turn, breadth-first."""

    def __init__(self, tree: PrefixTreeAcceptor) -> None:
        self._heap: Blues = []
        self.add(tree.promote(ROOT))

    def add(self, blues: Blues) -> None:
        for blue in blues:
            heapq.heappush(self._heap, blue)

    def take(self, count: int) -> IntArray:
        return np.array([heapq.heappop(self._heap)[1] for _ in range(min(count, len(self._heap)))], np.int32)


def _merge_in_order(tree: PrefixTreeAcceptor, deadline: Deadline) -> None:
    fringe = _Fringe(tree)
    while len(blue := fringe.take(1)):
        scores = _scores(tree, tree.reds, blue.repeat(len(tree.reds)), deadline, until_success=True)
        if scores[-1] == CONFLICT:
            fringe.add(tree.promote(blue[0]))
        else:
            fringe.add(tree.merge(tree.reds[len(scores) - 1], blue[0]))


def _merge_by_evidence(tree: PrefixTreeAcceptor, deadline: Deadline) -> None:
    fringe = _Fringe(tree)
    window = np.zeros(0, np.int32)
    # The merges not yet ruled out, as rows of reds and blues. A conflict stays one whatever is merged
    # later, and only a merge changes a score, so just the pairs past len(scores) need scoring.
    pairs, scores = np.zeros((2, 0), np.int32), np.zeros(0, np.int32)
    while True:
        newcomers = fringe.take(_WINDOW - len(window))
        window = np.append(window, newcomers)
        if not len(window):
            return
        pairs = np.hstack([pairs, _every_pair(tree.reds, newcomers)])
        reds, blues = pairs[0, len(scores) :].copy(), pairs[1, len(scores) :].copy()
        scores = np.append(scores, _scores(tree, reds, blues, deadline))
        pairs, scores = pairs[:, scores != CONFLICT], scores[scores != CONFLICT]
        stranded = window[~np.isin(window, pairs[1])]
        if len(stranded):
            fringe.add(tree.promote(stranded[0]))
            window = window[window != stranded[0]]
            pairs = np.hstack([pairs, _every_pair(stranded[:1], window)])
        else:
            reds, blues = pairs[:, scores == scores.max()]
            blue = window[np.isin(window, blues).argmax()]  # A tie goes to the oldest blue, then red.
            red = reds[blues == blue][0]
            fringe.add(tree.merge(red, blue))
            window, pairs, scores = window[window != blue], pairs[:, pairs[1] != blue], scores[:0]


def _every_pair(reds: IntArray, blues: IntArray) -> IntArray:
    return np.array([np.tile(reds, len(blues)), blues.repeat(len(reds))])


def _scores(
    tree: PrefixTreeAcceptor, reds: IntArray, blues: IntArray, deadline: Deadline, until_success: bool = False
) -> IntArray:
    scores = np.zeros(0, np.int32)
    while len(scores) < len(reds):
        if deadline.expired:
            raise LimitReached("time_limit")
        scores = np.append(scores, tree.scores(reds[len(scores) :], blues[len(scores) :], until_success))
        if until_success and scores[-1] != CONFLICT:
            break
    return scores
