"""The exact error of one DFA against another, under a distribution over words."""

import heapq
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray
from automata._shared.checks import whole_number
from automata._shared.results import Result
from automata.alphabet import Word
from automata.dfa import DFA
from automata.distance._internal import Term, separated
from automata.errors import InputError, LimitError
from automata.markov import Distribution, EdgeMarkovChain
from automata.markov._internal import (
    Parts,
    StepWalk,
    Walk,
    checked_dfa,
    parts_of,
    step_walk_beside,
    unrolled,
    walk_beside,
)
from bounds._ranking import ranked_words

_MAX_SPARE_WORDS = 50_000


@dataclass(frozen=True)
class ClassRisk(Result):
    """The probability of each pair of a true label and an answer. The four sum to 1."""

    true_positive: float
    false_negative: float
    false_positive: float
    true_negative: float

    @property
    def risk(self) -> float:
        return min(self.false_negative + self.false_positive, 1.0)

    @property
    def on_positives(self) -> float:
        """The risk given that the word is in the language: NaN if no such word is possible."""
        mass = self.true_positive + self.false_negative
        return self.false_negative / mass if mass else math.nan

    @property
    def on_negatives(self) -> float:
        """The risk given that the word is not in the language: NaN if no such word is possible."""
        mass = self.true_negative + self.false_positive
        return self.false_positive / mass if mass else math.nan

    def __str__(self) -> str:
        return (
            f"risk {self.risk:.6g}: false negatives {self.false_negative:.6g}, "
            f"false positives {self.false_positive:.6g}"
        )


@dataclass(frozen=True)
class WrongWord(Result):
    """A word that the classifier gets wrong, with its true ``label``."""

    word: Word
    label: bool
    probability: float
    log_probability: float


class _Judged(NamedTuple):
    """A chain on its product with both DFAs, and their verdicts in each state."""

    walk: Walk | StepWalk
    label: BoolArray
    answer: BoolArray


def aligned(classifier: DFA, truth: DFA, p: Distribution) -> tuple[DFA, Parts]:
    """The classifier and the weighted chains, over the alphabet of ``truth``."""
    alphabet, parts = checked_dfa("truth", truth).alphabet, parts_of(p)
    symbols = checked_dfa("classifier", classifier).alphabet
    try:
        symbols.columns_in(alphabet)
    except InputError as error:
        advice = "give the classifier and the truth the same symbols with with_alphabet"
        raise InputError(f"{error}; {advice}") from None
    if any(symbol not in alphabet._columns for symbol in p.alphabet):
        raise InputError(
            f"the chain is over {p.alphabet}, but the DFAs know only {alphabet}; "
            "extend them with with_alphabet"
        )
    return classifier.with_alphabet(alphabet), [(weight, chain._over(alphabet)) for weight, chain in parts]


def _judged(classifier: DFA, truth: DFA, chain: EdgeMarkovChain) -> _Judged:
    walk, (true, guessed) = step_walk_beside(chain, truth, classifier) or walk_beside(
        chain, truth, classifier
    )
    return _Judged(walk, truth.accepting[true], classifier.accepting[guessed])


def exact_risk(classifier: DFA, truth: DFA, p: Distribution) -> float:
    """The probability under ``p`` of a word on which the two DFAs differ.

    It takes one linear solve on the product of the three DFAs, which is exact but for rounding of about
    1e-12. A solve that does not reach that raises ``LimitError``.
    A fixed length T, or lengths up to T from ``with_lengths``, take T passes instead.

    >>> from automata.languages import mod, parity
    >>> p = EdgeMarkovChain(parity(), [[0.5, 0.5], [0.5, 0.5]], length=3)
    >>> exact_risk(mod(3), parity(), p)
    0.5
    """
    return risk_by_class(classifier, truth, p).risk


def risk_by_class(classifier: DFA, truth: DFA, p: Distribution) -> ClassRisk:
    """The exact confusion matrix under ``p``, at the cost of ``exact_risk``."""
    classifier, parts = aligned(classifier, truth, p)
    cells = np.zeros(4)
    for weight, chain in parts:
        walk, label, answer = _judged(classifier, truth, chain)
        cells += weight * np.bincount(2 * ~label + ~answer, walk.ends(), minlength=4)
    return ClassRisk(*(cells / cells.sum()).tolist())


def risk_by_length(
    classifier: DFA, truth: DFA, p: Distribution, max_length: int, *, conditional: bool = False
) -> FloatArray:
    """For each length up to ``max_length``, the probability of a wrong word of that length.

    Over all lengths these sum to ``exact_risk``. With ``conditional``, each is the risk given that
    length instead, and NaN where the length's probability is 0 or underflows. O(max_length × product edges).
    """
    classifier, parts = aligned(classifier, truth, p)
    max_length = whole_number("max_length", max_length)
    masses = []
    for weight, chain in parts:
        walk, label, answer = _judged(classifier, truth, chain)
        counted = weight * np.column_stack([label != answer, np.ones(len(label))])
        masses.append(walk.ends_by_length(counted, max_length))
    wrong, every = np.sum(masses, axis=0).T
    return np.asarray(wrong / np.where(every > 1e-280, every, np.nan) if conditional else wrong)


def likeliest_errors(classifier: DFA, truth: DFA, p: Distribution, count: int = 10) -> list[WrongWord]:
    """The ``count`` most probable words on which the two DFAs differ, or all if there are fewer.

    They come most probable first, and ties in any order. It takes one shortest-path search of the product.
    """
    classifier, parts = aligned(classifier, truth, p)
    count = whole_number("count", count)
    groups = separated([Term(*part) for part in parts])
    found = [item for group in groups for item in _likeliest(classifier, truth, group, count)]
    found.sort(key=lambda item: -item[0])
    return [WrongWord(word, truth.accepts(word), math.exp(log), log) for log, word in found[:count]]


def _likeliest(classifier: DFA, truth: DFA, terms: list[Term], count: int) -> list[tuple[float, Word]]:
    """Read each chain's ranking until no unseen word can beat the best, even with every chain's help."""
    judged = [_judged(classifier, truth, unrolled(chain)) for _, chain in terms]
    rankings = [ranked_words(walk, label != answer) for walk, label, answer in judged]
    weights, ended = np.log([weight for weight, _ in terms]), (-math.inf, [0])
    heads = [next(ranking, ended) for ranking in rankings]
    best: list[tuple[float, int, Word]] = []
    seen: set[Word] = set()
    while count:
        logs = weights + [log for log, _ in heads]
        unseen = np.logaddexp.reduce(logs)
        if unseen == -math.inf or (len(best) == count and best[0][0] >= unseen - 1e-12 * (1 - unseen)):
            break
        if len(seen) > len(terms) * count + _MAX_SPARE_WORDS:
            raise LimitError(
                "too many wrong words are about equally likely to rank; ask for each chain apart"
            )
        turn = int(logs.argmax())
        word = truth.alphabet.decode(heads[turn][1])
        heads[turn] = next(rankings[turn], ended)
        if word not in seen:
            seen.add(word)
            log = np.logaddexp.reduce(weights + [chain.log_probability([word])[0] for _, chain in terms])
            (heapq.heappush if len(best) < count else heapq.heappushpop)(best, (float(log), -len(seen), word))
    return [(log, word) for log, _, word in sorted(best, reverse=True)]
