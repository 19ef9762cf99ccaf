"""``verify``: rounds of searching and proving, each with twice the work of the last."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from automata._shared.arrays import IntArray
from automata._shared.checks import real_number, whole_number
from automata._shared.clock import Deadline
from automata.alphabet import brief, found_word
from automata.dfa import DFA
from automata.errors import InputError
from automata.moore import Moore
from extract._budget import Budget
from extract._checker.certificate import Certificate
from extract._checker.claim import Claim, Relation
from extract._checker.network import graph_of_network, link_of, why_no_graph
from extract._checker.statement import statement_about
from extract._refutation import (
    ClaimTester,
    DriftSearch,
    Enumeration,
    Family,
    LassoSampler,
    beam,
    family,
    pump,
    respell,
    shrink,
)
from extract._verification.forward_check import LengthTrials, departure
from extract._verification.hints import hints_from_language
from extract._verification.proof_search import ProofSearch, out_of_reach
from extract._verification.result import Verification, mistake_on
from neural.network import Network, as_oracle

_DEFAULT_EFFORT = 30.0

# Work is in estimated microseconds.
_WORK_AN_EFFORT = 1e6
_FIRST_ROUND, _LARGEST_ROUND, _ROUND_COST = 1e4, 3e7, 100
_THOROUGH_ROUND = 1e5  # The first round of this size also tests the forward pass.
_DRIFT_ROUND = 6e5  # Each round of at least this size gets this much more, for the search for slow drift.
_LATE_ROUND = 2e6  # Most faults show early, so from here on a large network's proof gets most of the work.
_POLISH = 4e6  # For shrinking a counterexample and finding its family.

# Shares of the whole effort: for a family of wrong words, and for a proof up to some length, when there is
# no verdict and when there is a long counterexample. That proof is tried only if the effort is large enough.
_FAMILY_SHARE, _LENGTH_SHARE, _BRACKET_SHARE = 0.1, 0.3, 0.3
_LEAST_FOR_LENGTH, _LONG_COUNTEREXAMPLE = 1.5e6, 64


class _Shares(NamedTuple):
    """Of a round, beside the enumeration's. ``probes`` is for pumping and the beam search."""

    tour: float
    proof: float
    probes: float


_EXHAUSTIVE_SHARE = 0.1
_NO_PROOF = _Shares(0.0, 0.0, 0.9)
_SMALL_NETWORK = _Shares(0.2, 0.6, 0.1)
_LARGE_NETWORK, _LARGE_NETWORK_LATE = _Shares(0.2, 0.5, 0.2), _Shares(0.08, 0.75, 0.07)
_PUMP_SHARE, _BEAM_SHARE = 0.65, 0.35  # Of the probes.


def verify(
    network: Any,
    dfa: DFA | Moore,
    time_limit: float | None = 30,
    seed: int = 0,
    *,
    relation: Relation = "equal",
    within: DFA | None = None,
    min_length: int = 0,
    max_length: int | None = None,
    threshold: float | None = None,
    effort: float | None = None,
    progress: Callable[[str], object] | None = None,
) -> Verification:
    """Prove or refute that a network agrees with a DFA or a Moore machine on every word, at every length.

    A network with many classes agrees with a Moore machine if each word's class is its output. A language
    model agrees with a DFA if, after each prefix of a word of the language, it allows exactly the symbols
    that can still lead to one, and allows stopping exactly at members.

    Any membership oracle can be refuted. A proof needs the network's arithmetic, and rests on the
    assumptions in docs/reference/verification.md. The limits set the cost; clear cases take milliseconds.

    Args:
        network: A network, a ``RecurrentSource``, or any object with ``alphabet`` and ``query``.
        dfa: The language, or a Moore machine. A symbol that only the network knows is in none of a
            language's words.
        time_limit: Seconds, not counting compilation, or None.
        seed: Fixes every random choice.
        relation: ``"equal"``; ``"subset"`` if the network should accept no word outside the language; or
            ``"superset"`` if it should reject none inside.
        within, min_length, max_length: The domain. Only the words of this DFA, and of these lengths, count.
        threshold: A language model allows what has a probability above this. By default it is 0.01.
        effort: A limit on work that is counted without the clock, so that with no time limit a result can
            be repeated. One unit is roughly a second. With neither limit, the effort is 30.
        progress: Gets a line of text before each round.

    >>> from automata.languages import tomita
    >>> from automata.oracles import FunctionOracle
    >>> tired = FunctionOracle(lambda word: "0" not in word and len(word) < 50, "01")
    >>> check = verify(tired, tomita(1))
    >>> check.verdict, len(check.counterexample), check.family.first
    ('refuted', 50, 50)
    """
    deadline, seed = Deadline(time_limit), whole_number("seed", seed)
    if effort is None:
        effort = math.inf if math.isfinite(deadline.remaining) else _DEFAULT_EFFORT
    budget = Budget(deadline, _WORK_AN_EFFORT * real_number("effort", effort))
    network = as_oracle(network)
    statement = statement_about(network, dfa, relation, within, min_length, max_length, threshold)
    verifier = _Verifier(network, Claim.of(statement), seed, budget)
    found = None
    if verifier.can_bound_length:
        found = verifier.search(budget.share(1 - _LENGTH_SHARE), progress)
        if found is None:
            found = verifier.bound_length(verifier.longest, budget)
    return verifier.report(verifier.search(budget, progress) if found is None else found)


class _Verifier:
    """The state of the searches and of the prover, which each round continues."""

    def __init__(self, network: Any, claim: Claim, seed: int, budget: Budget) -> None:
        self._claim, self._budget, self._rng = claim, budget, np.random.default_rng(seed)
        self._network, self._graph = network, graph_of_network(network)
        if self._graph is not None and self._graph.task != claim.statement.task:
            raise InputError("the network's weights give yes or no, so it is verified against a DFA")
        self._link = link_of(network, thorough=False)
        self._tester = ClaimTester(network, claim, 0 if self._graph is None else self._graph.step.n_weights)
        self._lassos = LassoSampler(claim, self._rng)
        self._enumeration = Enumeration(self._tester)
        self._drift = None if self._graph is None else DriftSearch(self._graph, claim, self._rng.spawn(1)[0])
        self._proof_search: ProofSearch | None = None
        self._length_trials: LengthTrials | None = None
        self._forward_unchecked = self._tester.source is not None
        self._obstacle: str | None = (
            f"{why_no_graph(network)}, so it can only be refuted"
            if self._graph is None
            else out_of_reach(self._graph)
        )
        self._work, self._proved_length = _FIRST_ROUND, -1
        self.longest = math.inf if (longest := claim.statement.domain.max_length) is None else longest
        self._is_ample = min(budget.left, _WORK_AN_EFFORT * budget.deadline.remaining) > _LEAST_FOR_LENGTH
        if self._link.doubt is not None:
            self._keep_to_forward_pass(self._link.doubt)

    @property
    def can_bound_length(self) -> bool:
        return self._is_ample and self._obstacle is None

    @property
    def _is_exhausted(self) -> bool:
        """Every word of the domain has been tried, and no proof can be added to that."""
        return (
            self._obstacle is not None
            and self._enumeration.exhaustive_length == self._tester.domain.max_length
        )

    def search(
        self, budget: Budget, progress: Callable[[str], object] | None
    ) -> IntArray | Certificate | None:
        while (found := self._run_round(self._work, budget)) is None and not (
            budget.spent or self._is_exhausted
        ):
            self._work = min(2 * self._work, _LARGEST_ROUND)
            if progress is not None:
                progress(self.summary())
        return found

    def bound_length(self, longest: float, budget: Budget) -> IntArray | Certificate | None:
        """Prove the claim for as long words as this much work can, which may be all of the domain's.

        Testing that proof against the forward pass may find a wrong word.
        """
        if self._proof_search is None or not self.can_bound_length:
            return None
        known = max(self._enumeration.exhaustive_length, self._tester.domain.min_length - 1)
        proof = self._proof_search.proof_up_to(known, longest, budget)
        if proof is None or "length" in self._tester.notes:
            return None
        length, certificate = proof
        word = self._test_forward_pass(length, budget)
        if self._obstacle is None and self._is_linked(length):
            if length == self.longest:
                return certificate
            self._proved_length = int(length)
        return word

    def _run_round(self, work: float, budget: Budget) -> IntArray | Certificate | None:
        """A wrong word or a checked proof, if this much more work finds one."""
        tester = self._tester
        work = min(work, budget.left, budget.deadline.remaining / tester.pace + _FIRST_ROUND)
        budget.charge(_ROUND_COST)
        if (word := self._enumeration.search(budget.part(_EXHAUSTIVE_SHARE * work))) is not None:
            return word
        if budget.spent or not len(tester.alphabet):
            return None
        if (
            self._length_trials
            and (word := self._length_trials.search(tester, budget.part(work))) is not None
        ):
            return word
        shares, certificate = _NO_PROOF, None
        if self._obstacle is None and self._graph is not None:
            if self._proof_search is None:
                self._proof_search = ProofSearch(self._graph, self._claim, self._lassos, self._rng)
            shares = _LARGE_NETWORK if self._work < _LATE_ROUND else _LARGE_NETWORK_LATE
            shares = _SMALL_NETWORK if self._proof_search.is_small else shares
            if (word := self._proof_search.explore(tester, budget.part(shares.tour * work))) is not None:
                return word
            certificate = self._proof_search.prove(budget.part(shares.proof * work))
        if certificate is not None or (work >= _THOROUGH_ROUND and self._forward_unchecked):
            self._forward_unchecked = False
            word = self._test_forward_pass(None if certificate is None else self.longest, budget)
            if self._tester is not tester:  # The search starts again, with the forward pass alone.
                return word
        if certificate is not None:
            return certificate if self._is_linked(self.longest) else None
        split = (1.0, 0.0) if tester.source is None else (_PUMP_SHARE, _BEAM_SHARE)
        for search, share in zip((pump, beam), split, strict=True):
            part = budget.part(share * shares.probes * work)
            if not part.spent and (word := search(tester, self._lassos, self._rng, part)) is not None:
                return word
        if self._drift is not None and work >= _DRIFT_ROUND:
            return self._drift.search(tester, budget.part(_DRIFT_ROUND))
        return None

    def _test_forward_pass(self, proved_length: float | None, budget: Budget) -> IntArray | None:
        """Keep to the forward pass if it departs from the recurrence, and return the word if it is wrong."""
        graph, alphabet = self._graph if self._obstacle is None else None, self._tester.alphabet
        if (word := departure(self._tester, graph, proved_length, budget)) is None:
            return None
        shown = brief(alphabet.decode(word.tolist()), alphabet)
        self._keep_to_forward_pass(f"on {shown} the forward pass departs from the recurrence")
        return word if self._tester.confirms(word, budget) else None

    def _is_linked(self, proved_length: float) -> bool:
        """Whether a proof of the graph counts for the model. Any doubt withholds it."""
        limit = self._tester.notes.get("length")
        if limit is None:
            self._link = link_of(self._network, thorough=True)
        if doubt := limit or self._link.doubt:
            lengths = "at every length" if proved_length == math.inf else f"up to length {proved_length:,}"
            self._keep_to_forward_pass(f"its recurrence is right {lengths}, but {doubt}")
        return not doubt

    def _keep_to_forward_pass(self, reason: str) -> None:
        """Start again with the forward pass alone, as what stepping has shown may not hold of it."""
        known = self._tester
        self._obstacle, self._forward_unchecked = f"{reason}, so it can only be refuted", False
        self._proved_length = -1
        self._tester = ClaimTester(
            Network(known.alphabet, known.own_logits, task=self._claim.statement.task), self._claim
        )
        self._enumeration, self._length_trials = Enumeration(self._tester), LengthTrials(self._link.lengths)

    def _polish(self, found: IntArray) -> tuple[IntArray, Family | None]:
        """A shorter counterexample, and its family."""
        tester, budget = self._tester, self._budget
        if tester.long_fault is not None:
            return found, None
        polish = budget.part(max(_POLISH, 10 * tester.cost(len(found), 0)))
        if len(found) > self._enumeration.exhaustive_length + 1:
            plain = respell(tester, found, self._lassos, polish)
            found = shrink(tester, plain, self._rng, polish.part(0.8 * polish.left))
            if not np.array_equal(found, plain):  # The cuts may have left stray runs.
                found = respell(tester, found, self._lassos, budget.part(_POLISH))
        # The family is an illustration, so a caller with little effort to spend gets a short one.
        pumped = family(tester, found, polish.part(_FAMILY_SHARE * (budget.used + budget.left)))
        if pumped is not None:
            least = np.array(tester.alphabet.encode(pumped.word(pumped.first)), np.int32)
            if len(least) < len(found) and not polish.spent and tester.confirms(least, polish):
                found = least
        return found, pumped

    def summary(self) -> str:
        boxes = f", a proof tried with {self._proof_search.n_boxes:,} boxes" if self._proof_search else ""
        return f"Right on {self._tester.words_tested:,} words so far{boxes}"

    def report(self, found: IntArray | Certificate | None) -> Verification:
        tester, budget, proof_search = self._tester, self._budget, self._proof_search
        word = pumped = certificate = mistake = None
        statement = self._claim.statement
        verdict: Literal["proved", "refuted", "unknown"] = "unknown"
        notes = []
        if isinstance(found, Certificate):
            verdict, certificate = "proved", found
        elif found is not None:
            found, pumped = self._polish(found)
            verdict, word = "refuted", found_word(found, tester.alphabet)
            mistake = mistake_on(tester, found, word)
            if len(found) > _LONG_COUNTEREXAMPLE and self._proved_length < 0:
                self.bound_length(len(found) - 1, budget.share(_BRACKET_SHARE))
            if self._proved_length >= len(found):  # The graph is not what the forward pass computes.
                self._proved_length = -1
            notes += hints_from_language(self._network, statement.specification)
        elif reason := self._obstacle or (proof_search and proof_search.obstacle):
            notes.append(reason)
        if found is None and self._drift is not None:
            notes += self._drift.notes
        limit = "effort_limit" if budget.left <= 0 else "time_limit"
        limit = "exhausted" if self._is_exhausted else limit
        boxes_tried = proof_search.n_boxes if proof_search else 0
        return Verification(
            verdict=verdict,
            relation=statement.relation,
            stop_reason=limit if found is None else verdict,
            counterexample=word,
            network_accepts=mistake.given if mistake and statement.task == "accept" else None,
            family=pumped,
            certificate=certificate,
            exhaustive_length=self._enumeration.exhaustive_length,
            words_tested=tester.words_tested,
            longest_tested=tester.longest_tested,
            simulated_steps=proof_search.steps if proof_search else 0,
            boxes=certificate.n_boxes if certificate else boxes_tried,
            effort=budget.used / _WORK_AN_EFFORT,
            seconds=budget.deadline.elapsed,
            notes=(*notes, *tester.notes.values()),
            subject=self._link.subject,
            link=self._link.evidence if certificate or self._proved_length >= 0 else "",
            proved_length=None
            if certificate
            else max(self._proved_length, self._enumeration.exhaustive_length),
            claim=str(statement),
            domain="" if statement.domain.is_everything else str(statement.domain),
            mistake=mistake.text if mistake else "",
            network_output=mistake.given if mistake else None,
            expected_output=mistake.expected if mistake else None,
            assumptions=tuple(getattr(self._network, "assumptions", ())),
            _long_logits=tester.long_fault[1] if tester.long_fault else None,
        )
