"""The loop that every active learner shares: propose a hypothesis, get a counterexample, refine."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np

from automata._algorithms.outputs import OutputArray
from automata._shared.arrays import IntArray
from automata._shared.checks import whole_number
from automata._shared.results import Result
from automata.alphabet import Word
from automata.dfa import DFA
from automata.equivalence import EquivalenceOracle, ExactEquivalence, consult, require_equivalence
from automata.equivalence._default import default_teacher
from automata.equivalence._evidence import Evidence, Limit, LimitReached
from automata.errors import InputError, OracleError
from automata.moore import Moore
from automata.oracles import CachedOracle, MembershipOracle
from automata.oracles._answers import name_word
from automata.oracles._budget import BudgetedOracle
from automata.oracles._log import AnswerLog
from automata.words import Words, WordsLike

StopReason: TypeAlias = Literal["proved", "tested", "inconclusive"] | Limit

_OUTCOMES: dict[StopReason, str] = {
    "proved": "proved equal to the target",
    "tested": "passed its tests, which is not a proof",
    "inconclusive": "not converged: the equivalence oracle gave up",
    "state_limit": "not converged: the language needs more than max_states states",
    "time_limit": "not converged: stopped at time_limit",
    "query_limit": "not converged: stopped at max_queries",
}
_FIRST_AUDIT = 64
# Mending a contradicted answer asks more words, which a noisy oracle makes contradictions in turn. So that
# such a run ends, the first hypothesis that passed its tests may grow only this much: a factor, and states.
_MENDING_FACTOR, _MENDING_STATES = 4, 128


@dataclass(frozen=True)
class LearningResult(Result):
    """What an active learner found.

    Attributes:
        dfa: The minimal DFA of the last hypothesis or, after a limit, of the best one so far.
            None if the oracle has an ``output_alphabet``: see ``machine``.
        stop_reason: ``"proved"`` or ``"tested"`` if the equivalence oracle passed it. Otherwise
            ``"state_limit"``, ``"time_limit"``, ``"query_limit"``, or ``"inconclusive"`` if the
            equivalence oracle gave up on its own account or the last hypothesis contradicts an answer.
        evidence: What the last check of ``dfa`` established, or None if it was refuted or never checked.
        membership_queries: Every word that reached the membership oracle.
        test_queries: How many of those the equivalence oracle asked.
        oracle_calls: The batches in which they went out.
        equivalence_queries: How many hypotheses went to the equivalence oracle.
        counterexamples: The word that refuted each of them, in order.
        seconds: The time taken, not counting the compilation of kernels.
    """

    dfa: DFA | Any  # Any stands for None, which code that learns DFAs need not rule out.
    stop_reason: StopReason
    evidence: Evidence | None
    membership_queries: int
    test_queries: int
    oracle_calls: int
    equivalence_queries: int
    counterexamples: Words
    seconds: float
    _moore: Moore | None = None

    @property
    def machine(self) -> DFA | Moore:
        """The minimal Moore machine of an oracle with an ``output_alphabet``, and otherwise ``dfa``."""
        return self.dfa if self._moore is None else self._moore

    def to_dict(self) -> dict[str, Any]:
        """The result as plain lists, dicts, strings and numbers."""
        fields = super().to_dict()
        return fields if self._moore is None else {"machine": self._moore.to_dict(), **fields}

    @property
    def converged(self) -> bool:
        """Whether the equivalence oracle passed ``machine``, by proof or by test."""
        return self.stop_reason in ("proved", "tested")

    def __str__(self) -> str:
        kind, outcome = "DFA" if self._moore is None else "Moore machine", _OUTCOMES[self.stop_reason]
        if self.stop_reason == "inconclusive" and self.evidence is not None and self.evidence.complete:
            outcome = "not converged: it passed its tests, but contradicts an earlier answer"
        lines = [f"{self.machine.n_states:,}-state {kind}, {outcome}"]
        if self.evidence is not None and not self.evidence.proved:
            lines.append(f"evidence: {self.evidence}")
        lines.append(
            f"membership queries: {self.membership_queries:,} (calls: {self.oracle_calls:,}), "
            f"equivalence queries: {self.equivalence_queries:,}, time: {self.seconds:.3g} s"
        )
        return "\n".join(lines)


class Learner(Protocol):
    """Built from an ``ActiveRun``, to which it proposes a first hypothesis."""

    def refine(self, counterexample: Words, answer: int) -> bool:
        """Propose a larger hypothesis, or return False if the oracle agrees with this one on the word.

        ``answer`` is the code that the word is said to have.
        """


class ActiveRun:
    """One run's limits, cache and hypotheses. It is the membership oracle of learner and teacher alike."""

    def __init__(
        self,
        oracle: MembershipOracle,
        equivalence: EquivalenceOracle | None,
        max_states: int | None,
        time_limit: float | None,
        max_queries: int | None,
        on_hypothesis: Callable[[Any], object] | None,
    ) -> None:
        if on_hypothesis is not None and not callable(on_hypothesis):
            raise InputError(
                f"on_hypothesis must be a function that takes a hypothesis, not {on_hypothesis!r}"
            )
        self._max_states = None if max_states is None else whole_number("max_states", max_states, 1)
        max_queries = None if max_queries is None else whole_number("max_queries", max_queries)
        self._budget = BudgetedOracle(oracle, time_limit, max_queries)
        self._cache = CachedOracle(self._budget)
        if equivalence is None:
            equivalence = default_teacher(oracle)
        self._equivalence, self._on_hypothesis = require_equivalence(equivalence), on_hypothesis
        self.alphabet = self._cache.alphabet
        self.output_alphabet = self._cache.output_alphabet
        self.code_type: type = np.bool_ if self.output_alphabet is None else np.int32
        if not isinstance(equivalence, ExactEquivalence):
            self._budget.log = AnswerLog()
        self._mending_limit: int | None = None
        self._hypothesis: DFA | Moore | None = None
        self._checked: DFA | Moore | None = None
        self._evidence: Evidence | None = None
        self._counterexamples = Words._from_columns([], self.alphabet)
        self._labels = self._cache.query([])
        self._checks = self._test_queries = 0
        self._next_audit = _FIRST_AUDIT

    def query(self, words: WordsLike) -> OutputArray:
        self._budget.check_time()
        return self._cache.query(words)

    def codes(self, words: Words) -> OutputArray:
        """The answers as learners see them: Booleans, or positions in the output alphabet."""
        return self._encode(self.query(words))

    def _encode(self, answers: OutputArray) -> OutputArray:
        return answers if self.output_alphabet is None else self.output_alphabet.encode(answers)

    def _machine(self, transitions: IntArray, codes: OutputArray) -> DFA | Moore:
        if self.output_alphabet is None:
            return DFA._adopt(transitions, codes, self.alphabet)
        return Moore._adopt(transitions, self.output_alphabet.values[codes], self.alphabet)

    def take_on_trust(self, counterexample: Words, answer: int) -> None:
        """Spare the oracle a word whose answer the teacher has implied, as it does with yes and no.

        Counterexamples 1, 2, 4, 8 and so on are still asked, so a faulty teacher cannot go on for ever.
        """
        if self.output_alphabet is None and self._checks.bit_count() > 1:
            self._cache._assume(counterexample, np.array([answer]))

    def admit(self, n_states: int) -> None:
        """Note that this many prefixes are known to lead to different states."""
        if self._max_states is not None and n_states > self._max_states:
            with suppress(LimitReached):
                self._audit(n_states)
            raise LimitReached("state_limit")
        if n_states >= self._next_audit:
            self._next_audit = 4 * n_states
            self._audit(n_states)

    def propose(self, transitions: IntArray, codes: OutputArray) -> DFA | Moore:
        """Take over the arrays as the next hypothesis, and return it."""
        self._hypothesis = hypothesis = self._machine(transitions, codes)
        if self._on_hypothesis is not None:
            self._on_hypothesis(hypothesis)
        return hypothesis

    def learn(self, start: Callable[[ActiveRun], Learner]) -> LearningResult:
        reason: StopReason
        try:
            reason = self._converge(start(self))
        except LimitReached as limit:
            reason = limit.reason
        last = self._best() if self._evidence is None or self._checked is None else self._checked
        machine = last.minimize()
        return LearningResult(
            dfa=machine if isinstance(machine, DFA) else None,
            stop_reason=reason,
            evidence=self._evidence,
            membership_queries=self._budget.queries,
            test_queries=self._test_queries,
            oracle_calls=self._budget.calls,
            equivalence_queries=self._checks,
            counterexamples=self._counterexamples,
            seconds=self._budget.deadline.elapsed,
            _moore=machine if isinstance(machine, Moore) else None,
        )

    def _converge(self, learner: Learner) -> StopReason:
        while True:
            hypothesis = self._hypothesis
            assert hypothesis is not None
            # An old counterexample costs nothing, so the teacher sees only hypotheses that pass them all.
            failed = np.flatnonzero(hypothesis.query(self._counterexamples) != self._labels)
            row = int(failed[-1]) if len(failed) else len(self._labels)
            if not len(failed):
                outcome = self._consult(hypothesis)
                if isinstance(outcome, Evidence):
                    self._evidence = outcome
                    verdict = self._verdict(outcome)
                    contradicted = self._contradicted(hypothesis, outcome) if verdict == "tested" else None
                    if contradicted is None:
                        return verdict
                    if not self._may_mend(hypothesis):
                        return "inconclusive"
                    self._evidence, outcome = None, contradicted
                word = Words.of([outcome], self.alphabet)
                self._counterexamples = Words.stack([self._counterexamples, word])
                # With only yes and no, a counterexample implies its own answer.
                label = ~hypothesis.query(word) if isinstance(hypothesis, DFA) else self.query(word)
                self._labels = np.append(self._labels, label)
            word, label = self._counterexamples[row : row + 1], self._labels[row : row + 1]
            if not learner.refine(word, self._encode(label).item()):
                raise _false_counterexample(hypothesis, word)

    def _contradicted(self, hypothesis: DFA | Moore, evidence: Evidence) -> Word | None:
        """A word that the run has asked and the hypothesis gets wrong. The evidence gains what this shows."""
        log = self._budget.log
        if log is None:
            return None
        word = log.contradiction(hypothesis)
        if word is not None:
            note = f"contradicts the answer for {name_word(Words.of([word], self.alphabet))}"
            self._evidence = replace(evidence, notes=(*evidence.notes, note))
        elif log.dropped:
            note = f"not compared with {log.dropped:,} of the run's answers, which were too many to keep"
            self._evidence = replace(evidence, notes=(*evidence.notes, note))
        return word

    def _may_mend(self, hypothesis: DFA | Moore) -> bool:
        if self._mending_limit is None:
            self._mending_limit = _MENDING_FACTOR * hypothesis.n_states + _MENDING_STATES
        return hypothesis.n_states <= self._mending_limit

    def _consult(self, hypothesis: DFA | Moore) -> Word | Evidence:
        self._budget.check_time()
        self._checked, before = hypothesis, self._budget.queries
        self._checks += 1
        outcome = consult(self._equivalence, hypothesis, self, self._budget.deadline)
        self._test_queries += self._budget.queries - before
        return outcome

    def _verdict(self, evidence: Evidence) -> StopReason:
        if evidence.proved:
            return "proved"
        if self._budget.reached is not None:
            return self._budget.reached
        if self._budget.deadline.expired:  # The teacher may have given up without saying so.
            return "time_limit"
        return "tested" if evidence.complete else "inconclusive"

    def _audit(self, n_states: int) -> None:
        # Behind the cache, a random oracle looks like a language with no end of states. A teacher that
        # knows the target exposes it at once, but one that only tests the same oracle never would.
        if self._test_queries:
            self._budget.audit(max(n_states, 256))

    def _best(self) -> DFA | Moore:
        """The latest hypothesis, unless the last one that the teacher saw fits the recent answers as well.

        Halfway through one noisy word, the latest has gained states and nothing else.
        """
        candidates = [dfa for dfa in dict.fromkeys([self._checked, self._hypothesis]) if dfa is not None]
        if not candidates:
            loops = np.zeros((1, len(self.alphabet)), np.int32)
            seen = [self._encode(answers) for _, answers in self._budget.recent]
            counts = np.bincount(np.concatenate([np.zeros(0, np.int64), *seen]), minlength=1)
            return self._machine(loops, np.array([counts.argmax()]))
        recent = self._budget.recent
        return min(candidates, key=lambda dfa: sum(int((dfa.query(w) != a).sum()) for w, a in recent))


def _false_counterexample(hypothesis: DFA | Moore, word: Words) -> OracleError:
    if isinstance(hypothesis, DFA):
        answer = "accept it" if hypothesis.query(word)[0] else "reject it"
    else:
        answer = f"give it the output {hypothesis.output(word[0])!r}"
    return OracleError(
        f"the oracles contradict each other: the equivalence oracle gave {name_word(word)} as a "
        f"counterexample, but the hypothesis and the membership oracle both {answer}; "
        "they must describe one language and give a word the same answer every time"
    )
