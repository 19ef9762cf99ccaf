"""What an equivalence oracle reports, and the batching that every test of words shares."""

import dataclasses
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from automata._shared.clock import Deadline
from automata._shared.results import Result
from automata._state_machine import StateMachine
from automata.alphabet import Word
from automata.errors import LimitError
from automata.oracles import MembershipOracle, ask, oracle_alphabet
from automata.oracles._answers import declared_outputs
from automata.words import BATCH_VOLUME, Words

Limit: TypeAlias = Literal["state_limit", "time_limit", "query_limit"]

# A learner's cache of this many words takes about 2 GB.
MAX_TEST_WORDS = 50_000_000

_FIRST_BATCH = 128
_GROWTH = 8
_LARGEST_BATCH = 2**16


class LimitReached(Exception):
    """Unwinds a learner, and any equivalence oracle that it has called, when a limit is reached."""

    def __init__(self, reason: Limit) -> None:
        super().__init__(reason)
        self.reason = reason


@dataclass(frozen=True)
class Evidence(Result):
    """What is known about a hypothesis for which no counterexample was found.

    Attributes:
        proved: It equals the target on every word.
        exhaustive_length: It agrees with the oracle on every word up to this length.
        state_bound: It equals the oracle if that has a machine of at most this many states.
        epsilon, delta, distribution: It errs on at most ``epsilon`` of the sampled ``distribution``,
            except with probability ``delta`` over all the rounds together.
        words_tested: How many words were compared, repeats included.
        complete: False if a limit cut the check short. What the other fields say still holds.
        notes: Anything else that was checked, in words.
    """

    proved: bool = False
    exhaustive_length: int | None = None
    state_bound: int | None = None
    epsilon: float | None = None
    delta: float | None = None
    distribution: str | None = None
    words_tested: int = 0
    complete: bool = True
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.proved:
            return "proved equal to the target"
        facts = [f"agrees on {self.words_tested:,} test words"] if self.words_tested else []
        if self.exhaustive_length is not None:
            facts.append(f"agrees on every word up to length {self.exhaustive_length}")
        if self.state_bound is not None:
            facts.append(f"equal if the target has at most {self.state_bound:,} states")
        if self.epsilon is not None and self.delta is not None:
            where = f" on {self.distribution}" if self.distribution else ""
            facts.append(f"error at most {self.epsilon:g}{where}, with confidence {1 - self.delta:.12g}")
        facts += self.notes
        text = "; ".join(facts or ["no counterexample found"])
        return text if self.complete else f"{text}; cut short"


def combined(first: Evidence, second: Evidence) -> Evidence:
    """The stronger of each claim."""

    def largest(*values: int | None) -> int | None:
        return max((value for value in values if value is not None), default=None)

    sampled = min(first, second, key=lambda evidence: (evidence.epsilon is None, evidence.epsilon or 0))
    proved = first.proved or second.proved
    return Evidence(
        proved=proved,
        exhaustive_length=largest(first.exhaustive_length, second.exhaustive_length),
        state_bound=largest(first.state_bound, second.state_bound),
        epsilon=sampled.epsilon,
        delta=sampled.delta,
        distribution=sampled.distribution,
        words_tested=first.words_tested + second.words_tested,
        complete=proved or (first.complete and second.complete),
        notes=(*first.notes, *second.notes),
    )


def check_size(words: float, max_words: int, cure: str) -> None:
    if words > max_words:
        raise LimitError(f"this test needs more than {max_words:,} words; {cure}, or allow more max_words")


class WordTest:
    """An equivalence oracle that only generates words."""

    def _plan(self, hypothesis: StateMachine) -> Iterable[Words | Evidence]:
        """Test words, and between them the evidence that holds once all before it have passed."""
        raise NotImplementedError

    def check(
        self, hypothesis: StateMachine, oracle: MembershipOracle, deadline: Deadline | None = None
    ) -> Word | Evidence:
        """The shortest counterexample in the first batch that has one, or else the evidence."""
        alphabet, outputs = oracle_alphabet(oracle), declared_outputs(oracle)
        hypothesis.alphabet.columns_in(alphabet)
        passed, tested = Evidence(), 0
        try:
            for batch, claim in _batches(self._plan(hypothesis)):
                if batch is not None:
                    if deadline is not None and deadline.expired:
                        raise LimitReached("time_limit")
                    answers = ask(oracle, Words.of(batch, alphabet), outputs)
                    wrong = np.flatnonzero(answers != hypothesis.query(batch))
                    if len(wrong):
                        return batch[int(wrong[batch.lengths[wrong].argmin()])]
                    tested += len(batch)
                passed = claim
        except LimitReached:
            return dataclasses.replace(passed, words_tested=tested, complete=False)
        return dataclasses.replace(passed, words_tested=tested)


def _batches(plan: Iterable[Words | Evidence]) -> Iterator[tuple[Words | None, Evidence]]:
    """Regroup a plan's words, each batch with the claim that holds after it.

    A poor hypothesis fails in a small first batch. A good one meets ever larger batches, so few calls.
    """
    held: list[Words] = []
    claim, size = Evidence(), _FIRST_BATCH
    count = volume = 0
    for step in plan:
        if isinstance(step, Evidence):
            claim = step
            continue
        while len(step):
            if count == size or volume >= BATCH_VOLUME:
                yield Words.stack(held), claim
                held, size = [], min(size * _GROWTH, _LARGEST_BATCH)
                count = volume = 0
            held.append(step[: size - count])
            step = step[size - count :]
            count += len(held[-1])
            volume += len(held[-1].symbols)
    yield Words.stack(held) if held else None, claim
