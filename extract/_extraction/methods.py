"""One extraction at work: each method feeds the pool of candidates until it can add nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from automata._shared.clock import Deadline
from automata.alphabet import Word
from automata.equivalence import (
    ChainedEquivalence,
    EquivalenceOracle,
    Evidence,
    RandomEquivalence,
    WpMethodEquivalence,
)
from automata.errors import WordLengthError
from automata.learning import lstar
from automata.oracles import MembershipOracle
from extract._extraction import clustering
from extract._extraction.choice import Pool, Scored
from extract._extraction.domain import ConfinedOracle, SampledDomain
from extract._extraction.fitting import Fitting
from extract._extraction.machines import Machine, relabelled, shortest_error
from extract._extraction.merging import DISSIMILARITIES, merge_states
from extract._extraction.refinement import RefinementEquivalence
from extract._extraction.result import StopReason
from extract._extraction.sample import Sample
from extract._network import ObservedNetwork
from extract._verification.result import Verification
from extract._verification.verify import verify

# Quantization needs several clusters for each state that it finds.
_CLUSTERS_A_STATE = 6
_CONFORMANCE_WORDS = 100_000
_VERIFY_EFFORT = 1.0


class _Exhausted(Exception):
    """Ends L* once no further hypothesis could be chosen."""


@dataclass
class ExtractionRun:
    observed: ObservedNetwork
    domain: SampledDomain
    sample: Sample
    pool: Pool
    deadline: Deadline
    seed: int
    max_queries: int | None
    clusters: Sequence[int] | None
    prove: bool
    progress: Callable[[str], object]
    limit: StopReason | None = None
    """The limit that ended the latest method, if one did."""
    equivalence_queries: int = 0
    verifications: dict[Machine, Verification] = field(default_factory=dict)

    def apply(self, method: str, deadline: Deadline) -> None:
        """Merging and clustering go on from where an earlier call ran out of time."""
        self.limit = None
        self.progress(method)
        if method == "lstar":
            self._query(deadline)
        elif method == "kv":
            self.limit = self.fitting.run(self.sample, self.max_queries, deadline)
            self.equivalence_queries += self.fitting.equivalence_queries
        elif method == "merge":
            self._merge(deadline)
        else:
            self._quantize(method, deadline)

    @cached_property
    def fitting(self) -> Fitting:
        rng = np.random.default_rng([self.seed, 2])
        return Fitting(self.observed, self.domain, self.pool, rng, self.progress)

    def verified(self, machine: Machine, share: float = 0.5) -> Verification | None:
        """The verdict on a minimal machine, sought once, in a share of the time that is left."""
        if self.prove and machine not in self.verifications and not self.deadline.expired:
            kind = "DFA" if self.observed.classes is None else "Moore machine"
            self.progress(f"verifying a {kind} of {machine.n_states:,} states")
            seconds = share * self.deadline.remaining
            limit = None if seconds == np.inf else seconds
            check = verify(
                self.observed.network,
                self.observed.named(machine),
                limit,
                self.seed,
                within=self.domain.within,
                min_length=self.domain.min_length,
                max_length=self.domain.max_length,
                effort=_VERIFY_EFFORT,
            )
            self.verifications[machine] = check
            if check.counterexample is not None:
                self.pool.learn(check.counterexample)
        return self.verifications.get(machine)

    @property
    def proved(self) -> bool:
        return any(check.verdict == "proved" for check in self.verifications.values())

    def _done(self, entry: Scored, clusters: int) -> bool:
        """Whether a candidate has survived verification, or more clusters would be of no use."""
        if not entry.flawed and entry is self.pool.choice():
            self.verified(entry.machine)
        return not entry.flawed or self.pool.exhausted(clusters // _CLUSTERS_A_STATE)

    def _fitted(self, machine: Machine) -> Machine:
        """Hidden states give a machine the answers at all prefixes, and only those in the domain count."""
        if self.domain.is_everything:
            return machine
        return relabelled(machine, self.sample.short + self.sample.training)

    def _proposed(self, method: str) -> int:
        return sum(candidate.method == method for candidate in self.pool.curve)

    def _merge(self, deadline: Deadline) -> None:
        assert self.observed.source is not None
        for dissimilarity in DISSIMILARITIES[self._proposed("merge") :]:
            machine = merge_states(self.observed.source, dissimilarity, deadline)
            if machine is not None and self._done(
                self.pool.add(self._fitted(machine), "merge"), machine.n_states
            ):
                return
            if machine is None or deadline.expired:
                self.limit = "time_limit" if deadline.expired else None
                return

    @cached_property
    def _quantizer(self) -> clustering.Quantizer:
        assert self.observed.source is not None
        return clustering.Quantizer(self.observed.source, self.sample.training.words)

    def _quantize(self, method: str, deadline: Deadline) -> None:
        cluster = clustering.kmeans if method == "kmeans" else clustering.som
        sizes = (self.clusters or clustering.LADDER)[self._proposed(method) :]
        rng = np.random.default_rng([self.seed, 1])
        automata = () if deadline.expired else self._quantizer.automata(cluster, sizes, rng, deadline)
        for machine, clusters, error in automata:
            entry = self.pool.add(self._fitted(machine), method, clusters, error)
            if self.clusters is None and self._done(entry, clusters):
                return
            if deadline.expired:
                break
        self.limit = "time_limit" if deadline.expired else None

    def _query(self, deadline: Deadline) -> None:
        def keep(hypothesis: Machine) -> None:
            self.progress(f"lstar: {hypothesis.n_states:,} states")
            teacher.latest = self.pool.add(hypothesis, "lstar")
            if teacher.latest.flawed and self.pool.exhausted(hypothesis.n_states // self.domain.n_states):
                raise _Exhausted

        # A hypothesis somewhat over the budget can be cut down to a better one than L* passes through.
        room = (
            None
            if self.pool.max_states == np.inf
            else (2 * int(self.pool.max_states) + 4) * self.domain.n_states
        )
        seconds = None if deadline.remaining == np.inf else deadline.remaining
        oracle, teacher = ConfinedOracle(self.observed.oracle, self.domain), _Teacher(self)
        try:
            learned = lstar(oracle, teacher, room, seconds, self.max_queries, on_hypothesis=keep)
        except _Exhausted:
            return
        except WordLengthError:
            self.limit = "length_limit"
            return
        if not learned.converged:
            self.limit = "time_limit" if learned.stop_reason == "inconclusive" else learned.stop_reason


class _Teacher:
    """The equivalence oracle of L*: known words, refinement, random words, the Wp-method, then ``verify``."""

    def __init__(self, run: ExtractionRun) -> None:
        self._run = run
        self.latest: Scored | None = None
        """The candidate that the last hypothesis gave. In the domain, the two answer alike."""
        source, longest = run.observed.source, int(run.sample.validation.words.lengths.max())
        self._tests: list[EquivalenceOracle] = [] if source is None else [RefinementEquivalence(source)]
        self._tests.append(RandomEquivalence(0.002, 0.05, max_length=longest, seed=run.seed))

    def check(self, hypothesis: Machine, oracle: MembershipOracle, deadline: Deadline) -> Word | Evidence:
        run = self._run
        run.equivalence_queries += 1
        if (word := shortest_error(hypothesis, run.pool.known)) is not None:
            return word
        tests = list(self._tests)
        if (hypothesis.n_states * len(hypothesis.alphabet)) ** 2 <= _CONFORMANCE_WORDS:
            tests.append(WpMethodEquivalence(1))
        outcome = ChainedEquivalence(*tests).check(
            hypothesis, ConfinedOracle(oracle, run.domain, hypothesis), deadline
        )
        if not isinstance(outcome, Evidence):
            run.pool.learn(outcome)
            return outcome
        if outcome.complete and self.latest is not None:
            run.verified(self.latest.machine)
        word = shortest_error(hypothesis, run.pool.known)
        return outcome if word is None else word
