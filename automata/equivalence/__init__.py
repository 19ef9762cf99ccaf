"""Equivalence oracles: each looks for a word on which a hypothesis is wrong.

Only ``ExactEquivalence`` can prove that there is none. The others test words, and return ``Evidence``
that says how far the test went.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, Protocol, runtime_checkable

import numpy as np

from automata._shared.checks import real_number, whole_number
from automata._shared.clock import Deadline
from automata._state_machine import StateMachine
from automata.alphabet import Alphabet, Word, WordLike
from automata.equivalence._conformance import ExhaustiveEquivalence, WMethodEquivalence, WpMethodEquivalence
from automata.equivalence._evidence import (
    MAX_TEST_WORDS,
    Evidence,
    LimitReached,
    WordTest,
    check_size,
    combined,
)
from automata.errors import InputError
from automata.oracles import MembershipOracle
from automata.words import BATCH_VOLUME, Words, WordsLike

__all__ = [
    "ChainedEquivalence",
    "Deadline",
    "EquivalenceOracle",
    "Evidence",
    "ExactEquivalence",
    "ExhaustiveEquivalence",
    "RandomEquivalence",
    "WMethodEquivalence",
    "WordListEquivalence",
    "WpMethodEquivalence",
]


@runtime_checkable
class EquivalenceOracle(Protocol):
    """Any object with a ``check`` method."""

    def check(self, hypothesis: Any, oracle: MembershipOracle, deadline: Deadline, /) -> WordLike | Evidence:
        """A word on which the hypothesis is wrong, or the evidence gathered while finding none.

        The hypothesis is a ``DFA``, or a ``Moore`` machine if the oracle has an ``output_alphabet``.
        The empty word is a counterexample like any other. Within a learner, ``oracle`` is the run's
        cache: it takes plain lists of words, and it raises an exception at a limit, which should be
        left to pass. A check that gives up, say once ``deadline.expired``, returns
        ``Evidence(complete=False)``.
        """


class ExactEquivalence:
    """Compares with a known machine: a shortest counterexample or a proof, and no membership queries.

    >>> from automata.languages import tomita
    >>> ExactEquivalence(tomita(1)).check(tomita(2))
    ('1',)
    >>> print(ExactEquivalence(tomita(1)).check(tomita(1)))
    proved equal to the target
    """

    def __init__(self, target: StateMachine) -> None:
        if not isinstance(target, StateMachine):
            raise InputError(
                f"ExactEquivalence needs a DFA or a Moore machine, not {type(target).__name__}; "
                "test any other oracle with ExhaustiveEquivalence or RandomEquivalence"
            )
        self.target = target

    def check(
        self,
        hypothesis: StateMachine,
        oracle: MembershipOracle | None = None,
        deadline: Deadline | None = None,
    ) -> Word | Evidence:
        """A shortest counterexample, or evidence that says ``proved``."""
        word = hypothesis.counterexample(self.target)
        return Evidence(proved=True) if word is None else word


class RandomEquivalence(WordTest):
    """Tests fresh random words, enough for a PAC bound that holds over all rounds together.

    The chance that this object ever passes a hypothesis that errs on more than ``epsilon`` of the
    distribution is at most ``delta``. Its ``i``-th check draws ``ln(i (i + 1) / delta) / -ln(1 - epsilon)``
    words, which spends ``delta / (i (i + 1))``, and those shares sum to ``delta``.

    By default a word's length is uniform from ``min_length`` to ``max_length``, and so is each symbol.
    ``sampler(n, rng)`` may give ``n`` independent words of any other distribution. The bound says
    nothing about words that the distribution rarely holds: for ``(10)*`` that is nearly every member.
    A check that needs more than ``max_words`` raises ``LimitError``.
    """

    def __init__(
        self,
        epsilon: float = 0.001,
        delta: float = 0.01,
        *,
        min_length: int = 0,
        max_length: int = 30,
        sampler: Callable[[int, np.random.Generator], WordsLike] | None = None,
        seed: int = 0,
        max_words: int = MAX_TEST_WORDS,
    ) -> None:
        self.epsilon, self.delta = _probability("epsilon", epsilon), _probability("delta", delta)
        self.min_length = whole_number("min_length", min_length)
        self.max_length = whole_number("max_length", max_length, self.min_length)
        if sampler is not None and not callable(sampler):
            raise InputError(f"sampler must be a function of (n, rng) that returns n words, not {sampler!r}")
        self.max_words = whole_number("max_words", max_words, 1)
        self._sampler = sampler
        self._rng = np.random.default_rng(whole_number("seed", seed))
        self._round = 0

    def _plan(self, hypothesis: StateMachine) -> Iterator[Words | Evidence]:
        self._round += 1
        surprise = math.log(self._round * (self._round + 1)) - math.log(self.delta)
        needed = surprise / -math.log1p(-self.epsilon)
        check_size(needed, self.max_words, "raise epsilon")
        left, block = math.ceil(needed), 128
        while left:
            n = min(left, block, 1 + BATCH_VOLUME // (self.max_length + 1))
            yield self._draw(n, hypothesis.alphabet)
            left, block = left - n, min(4 * block, 2**14)
        uniform = f"uniform words of lengths {self.min_length} to {self.max_length}"
        distribution = uniform if self._sampler is None else "the sampler's words"
        yield Evidence(epsilon=self.epsilon, delta=self.delta, distribution=distribution)

    def _draw(self, n: int, alphabet: Alphabet) -> Words:
        if self._sampler is None:
            lengths = self._rng.integers(self.min_length, self.max_length + 1, n) * bool(alphabet)
            return Words.random(lengths, alphabet, seed=self._rng)
        words = Words.of(self._sampler(n, self._rng), alphabet)
        if len(words) != n:
            raise InputError(f"the sampler was asked for {n:,} words and returned {len(words):,}")
        return words


class WordListEquivalence(WordTest):
    """Tests the given words, such as a validation set, in their order."""

    def __init__(self, words: WordsLike) -> None:
        if isinstance(words, str):
            raise InputError(f"expected a list of words, not {words!r}; put a single word in a list")
        self._words: WordsLike = words if isinstance(words, Words) else list(words)

    def _plan(self, hypothesis: StateMachine) -> Iterator[Words | Evidence]:
        self._words = Words.of(self._words, hypothesis.alphabet)
        yield self._words


class ChainedEquivalence:
    """Tries equivalence oracles in turn, until one has a counterexample or a proof. Put cheap ones first.

    >>> from automata.languages import tomita
    >>> both = ChainedEquivalence(ExhaustiveEquivalence(4), WpMethodEquivalence(2))
    >>> evidence = both.check(tomita(4), tomita(4))
    >>> evidence.proved, evidence.exhaustive_length, evidence.state_bound
    (False, 4, 6)
    """

    def __init__(self, *links: EquivalenceOracle) -> None:
        if not links:
            raise InputError("a chain needs at least one equivalence oracle")
        self.links = tuple(map(require_equivalence, links))

    def check(
        self, hypothesis: StateMachine, oracle: MembershipOracle, deadline: Deadline | None = None
    ) -> Word | Evidence:
        """The first counterexample, or all the evidence together."""
        evidence, deadline = Evidence(), deadline or Deadline()
        for link in self.links:
            outcome = consult(link, hypothesis, oracle, deadline)
            if not isinstance(outcome, Evidence):
                return outcome
            evidence = combined(evidence, outcome)
            if evidence.proved:
                break
        return evidence


def require_equivalence(candidate: EquivalenceOracle) -> EquivalenceOracle:
    """The candidate, or advice if it is no equivalence oracle."""
    if isinstance(candidate, type) or not callable(getattr(candidate, "check", None)):
        raise InputError(
            "an equivalence oracle is an object with a check(hypothesis, oracle, deadline) method, such as "
            f"ExactEquivalence(target) or RandomEquivalence(), not {candidate!r}"
        )
    return candidate


def consult(
    equivalence: EquivalenceOracle, hypothesis: StateMachine, oracle: MembershipOracle, deadline: Deadline
) -> Word | Evidence:
    """Anybody's check, with its answer validated. ``None`` is read as evidence that claims nothing."""
    if deadline.expired:
        return Evidence(complete=False)
    try:
        outcome: WordLike | Evidence | None = equivalence.check(hypothesis, oracle, deadline)
    except LimitReached:
        return Evidence(complete=False)
    if outcome is None:
        return Evidence()
    if isinstance(outcome, Evidence):
        return outcome
    try:
        return hypothesis.alphabet.decode(hypothesis.alphabet.encode(outcome))
    except InputError as error:
        raise type(error)(
            f"{type(equivalence).__name__}.check must return a counterexample or Evidence: {error}"
        ) from None


def _probability(name: str, value: float) -> float:
    if real_number(name, value, 0, 1) in (0, 1):
        raise InputError(f"{name} must be above 0 and below 1, not {value!r}")
    return float(value)
