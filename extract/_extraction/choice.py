"""Every machine that a method proposed, and the rule that picks one by its errors on the validation words.

1. A candidate with no known disagreement wins, unless one of under half its size is as good. A few rarely
   visited states are part of the language, where hundreds are the network's noise.
2. Otherwise states have a price in errors, and the least sum of the two wins. The price rises with each
   doubling, and also with each state, so the long tail of a network's own mistakes is left out. A tail
   yields slowly, so a candidate with a tenth of the errors of any half as large pays for doublings alone.
3. No price justifies a nearly constant machine: only those within an allowance of the most faithful compete.

Throughout, a smaller candidate is as good as a larger one if it loses by no more than sampling error.
"""

import math
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from automata._shared.arrays import BoolArray
from automata._shared.clock import Deadline
from automata.alphabet import Word
from automata.errors import WordLengthError
from automata.words import Words
from extract._extraction.domain import SampledDomain
from extract._extraction.machines import Machine, machine_of, shortest_error
from extract._extraction.pruning import prune
from extract._extraction.result import Candidate
from extract._extraction.sample import Sample
from extract._network import Labelled, ObservedNetwork

_STANDARD_ERRORS = 2
CLEAR_GAP = _STANDARD_ERRORS**2 + 1
"""The fewest validation words by which one candidate can be clearly more faithful than another."""

_STATES_A_TOLERANCE = 16  # So many more states cost as much as a doubling.
_LEAP = 10  # A leap divides the errors by this, in one doubling.
_UNSEEN_ERRORS = 2  # A count of errors near 0 may be so many too low by chance.
_ALLOWED_TOLERANCES = 20  # The allowance is so many times the tolerance, of a constant answer's errors.
_GROWTH_FOR_EXACTNESS = 2
# An exact candidate may have so many states where the validation words are few, or a constant does as well.
_SMALL, FEW_WORDS = 64, 250
# A search goes on to this multiple of the choice's size, and to these sizes at least.
_LEAST_GROWTH, _LEAST_STATES, _LEAST_TRANSITIONS = 8, 128, 512
_HORIZON = 1024  # Beyond this size, none goes on only in the hope of an exact candidate.
_RIVALS = 8


@dataclass(eq=False)
class Scored:
    machine: Machine
    wrong: BoolArray
    """Which validation words it gets wrong."""
    errors: int
    flawed: bool
    """Whether any word is known on which it differs from the network."""
    method: str


class Pool:
    """The candidates. Equal languages share one entry, since minimal machines are canonical."""

    def __init__(
        self,
        observed: ObservedNetwork,
        domain: SampledDomain,
        sample: Sample,
        max_states: int | None,
        tolerance: float,
    ) -> None:
        self.curve: list[Candidate] = []
        self.known = sample.short + sample.training + sample.validation
        self._observed, self._domain, self.validation = observed, domain, sample.validation
        self.max_states, self.tolerance = max_states or math.inf, tolerance
        self._growth = _GROWTH_FOR_EXACTNESS if tolerance else math.inf
        self._entries: dict[Machine, Scored] = {}
        loops = np.zeros((1, len(observed.alphabet)), np.int32)
        counts = np.bincount(sample.validation.labels, minlength=2)
        for output in np.sort(np.argsort(-counts, kind="stable")[:2]):
            if observed.classes is None or counts[output]:
                outputs = np.array([output], observed.nothing.labels.dtype)
                self._enter(machine_of(loops, outputs, observed.alphabet), "constant")

    def add(
        self, machine: Machine, method: str, clusters: int | None = None, error: float | None = None
    ) -> Scored:
        """Minimize and score a machine. ``clusters`` and ``error`` describe the quantization behind it."""
        machine = machine.minimize()
        if not self._domain.is_everything and shortest_error(machine, self.known) is None:
            machine = self._domain.simplify(machine)
        entry = self._enter(machine, method)
        if entry.method == "constant":
            entry.method = method
        fidelity = self.fidelity(entry)
        self.curve.append(Candidate(method, entry.machine.n_states, fidelity, entry.machine, clusters, error))
        return entry

    def _enter(self, machine: Machine, method: str) -> Scored:
        if machine not in self._entries:
            wrong = machine.query(self.validation.words) != self.validation.labels
            flawed = bool(wrong.any()) or shortest_error(machine, self.known) is not None
            rival = self.flawless()
            self._entries[machine] = Scored(machine, wrong, int(wrong.sum()), flawed, method)
            # Two languages differ on some word, and the network sides with one of them at most.
            if (
                not flawed
                and rival is not None
                and (word := self._domain.difference(machine, rival.machine)) is not None
            ):
                self.learn(word)
        return self._entries[machine]

    def learn(self, word: Word) -> None:
        """Ask the network about one more word, and hold it against every candidate."""
        words = Words.of([word], self._observed.alphabet)
        if not self._domain.holds(words)[0]:
            return
        try:
            answer = self._observed.oracle.query(words)
        except WordLengthError:
            return
        self.hold_against(Labelled(words, answer))

    def hold_against(self, more: Labelled) -> None:
        """A candidate that gets one of these words wrong has a known disagreement, as will a later one."""
        self.known += more
        for entry in self._entries.values():
            entry.flawed = entry.flawed or shortest_error(entry.machine, more) is not None

    def choose_on_more(self, more: Labelled) -> None:
        """Add validation words, and score every candidate again."""
        self.validation += more
        for entry in self._entries.values():
            entry.wrong = np.append(entry.wrong, entry.machine.query(more.words) != more.labels)
            entry.errors = int(entry.wrong.sum())
            entry.flawed = entry.flawed or entry.errors > 0
        self.curve = [
            replace(point, fidelity=self.fidelity(self._entries[point.dfa])) for point in self.curve
        ]

    def fidelity(self, entry: Scored) -> float:
        return 1 - entry.errors / len(self.validation)

    def most_faithful(self, max_states: float) -> Scored:
        """There always is one, since the constants have one state."""
        entries = [entry for entry in self._entries.values() if entry.machine.n_states <= max_states]
        return min(entries, key=lambda entry: (entry.errors, entry.flawed, entry.machine.n_states))

    def passed_over(self) -> Scored | None:
        """The most faithful candidate within the budget, if it is clearly better than the choice."""
        best, chosen = self.most_faithful(self.max_states), self.choice()
        return (
            best if chosen.errors - best.errors > self._tolerated and _clearly_below(chosen, best) else None
        )

    def simplify(self, deadline: Deadline) -> None:
        """Add smaller forms of the best candidates, where the domain leaves their answers free."""
        chosen = self.choice()
        for entry in [chosen, *self._rivals()] if chosen.flawed else []:
            simpler = entry.machine if deadline.expired else self._domain.simplify(entry.machine)
            if simpler not in self._entries:
                self.add(simpler, entry.method)

    def _rivals(self) -> list[Scored]:
        return sorted(self._entries.values(), key=lambda entry: entry.errors)[:_RIVALS]

    def prune_to_budget(self, training: Labelled, deadline: Deadline) -> None:
        """Add cut-down forms of the smallest candidates that are over the budget but more faithful."""
        errors = self.choice().errors
        too_large = [entry for entry in self._entries.values() if entry.machine.n_states > self.max_states]
        better = [entry for entry in too_large if entry.errors < errors]
        for entry in sorted(better, key=lambda entry: entry.machine.n_states)[:_RIVALS]:
            self.add(prune(entry.machine, int(self.max_states), training), entry.method)
            if deadline.expired:
                return

    def cross_examine(self) -> None:
        """Ask about the first word that tells the choice from each of the most faithful others."""
        chosen = self.choice().machine
        for rival in self._rivals():
            if (word := self._domain.difference(chosen, rival.machine)) is not None:
                self.learn(word)

    def flawless(self) -> Scored | None:
        """The one candidate, if any, with no known disagreement."""
        return next((entry for entry in self._entries.values() if not entry.flawed), None)

    def choice(self, within_budget: bool = True) -> Scored:
        """The candidate that the rule picks."""
        limit = self.max_states if within_budget else math.inf
        entries = [entry for entry in self._entries.values() if entry.machine.n_states <= limit]
        entries.sort(key=lambda entry: (entry.machine.n_states, entry.errors, entry.flawed))
        best = self.most_faithful(limit)
        smallest = _first_as_good(entries, best)
        if not best.flawed and best.machine.n_states <= self._room(smallest.machine.n_states):
            return best
        most_errors = best.errors + self._allowance
        near = [entry for entry in entries if entry.errors <= most_errors or not _clearly_below(entry, best)]
        leaps = _leaps(entries)
        cheapest = min(
            near, key=lambda entry: entry.errors + self._price(entry.machine.n_states, entry in leaps)
        )
        return _first_as_good(near, cheapest)

    def _room(self, n_states: int) -> float:
        """The size up to which a candidate with no known disagreement beats one of this size."""
        blind = n_states == 1 or len(self.validation) < FEW_WORDS
        return max(self._growth * n_states, _SMALL if blind else 0)

    def _price(self, n_states: int, is_leap: bool = False) -> float:
        """The validation errors that are as bad as having so many states."""
        return self._tolerated * (math.log2(n_states) + (0 if is_leap else n_states / _STATES_A_TOLERANCE))

    @property
    def _tolerated(self) -> float:
        return self.tolerance * len(self.validation)

    @property
    def _allowance(self) -> float:
        """The most validation errors that a small size can make up for."""
        errors_of_a_constant = len(self.validation) - int(np.bincount(self.validation.labels).max())
        return _ALLOWED_TOLERANCES * self.tolerance * errors_of_a_constant

    @property
    def settled(self) -> bool:
        """Whether not even a perfect candidate would be clearly more faithful than the choice."""
        return self.choice().errors < CLEAR_GAP

    @property
    def improvable(self) -> bool:
        """Whether a better candidate could win: a more faithful one, or a smaller if the choice is large."""
        return not self.settled or (self.tolerance > 0 and self.choice().machine.n_states > _SMALL)

    def exhausted(self, n_states: int) -> bool:
        """Whether candidates of this size and more have ceased to be worth looking for."""
        chosen = self.choice()
        size = chosen.machine.n_states
        if self.settled:
            return n_states > self._room(size)
        k = len(self._observed.alphabet)
        if n_states <= max(_LEAST_GROWTH * size, _LEAST_STATES, _LEAST_TRANSITIONS // k):
            return False
        # An exact candidate pays no price, so up to the horizon the doublings alone must rule it out.
        errs_too_little = chosen.errors <= min(self._tolerated * math.log2(n_states / size), self._allowance)
        return errs_too_little or (n_states > _HORIZON and self.too_dear(n_states))

    def too_dear(self, n_states: int) -> bool:
        """Whether a candidate of this size would lose on price, however few its errors."""
        chosen = self.choice()
        extra = self._price(n_states) - self._price(chosen.machine.n_states)
        return chosen.errors <= min(extra, self._allowance)


def _clearly_below(entry: Scored, other: Scored) -> bool:
    gap = entry.errors - other.errors
    return gap > _STANDARD_ERRORS * math.sqrt(np.count_nonzero(entry.wrong != other.wrong))


def _leaps(entries: list[Scored]) -> set[Scored]:
    """Of entries in order of size, those with a small share of the errors of any that is half as large."""
    sizes, errors = np.array([(entry.machine.n_states, entry.errors) for entry in entries]).T
    fewest_so_far = np.append(0, np.minimum.accumulate(errors))
    fewest_at_half = fewest_so_far[np.searchsorted(sizes, sizes // 2, side="right")]
    return set(compress(entries, _LEAP * (errors + _UNSEEN_ERRORS) <= fewest_at_half))


def _first_as_good(entries: list[Scored], model: Scored) -> Scored:
    """The first that only sampling error may separate from the model, which is one of them."""
    return next(entry for entry in entries if not _clearly_below(entry, model))
