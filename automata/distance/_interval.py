"""The L1 and total variation distances, as intervals that hold the true value."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from automata._shared.checks import real_number, whole_number
from automata._shared.clock import Deadline
from automata._shared.results import Result
from automata.distance._frontier import enumerated, gridded
from automata.distance._spectral import coupled_mass, spectral
from automata.distance._terms import Method, Term, Ties, netted, overlap_of, separated, terms_of
from automata.errors import LimitError
from automata.markov._mixture import Distribution
from automata.markov._rows import EPS

# Once one method has met the limit of floating point, the others get this much more work to beat it.
_LAST_WORK = 1e9
_WHY = {
    "time_limit": "the time limit was reached",
    "memory_limit": "the memory limit was reached",
    "rounding": "floating point allows no better for these chains",
}


@dataclass(frozen=True)
class Distance(Result):
    """An interval that holds a distance, rounding included.

    ``stop_reason`` is ``"tolerance"`` if it is as narrow as was asked. Otherwise it is wider, and still true.
    """

    measure: Literal["l1", "total_variation"]
    lower: float
    upper: float
    stop_reason: str

    @property
    def width(self) -> float:
        return self.upper - self.lower

    @property
    def midpoint(self) -> float:
        return (self.lower + self.upper) / 2

    @property
    def converged(self) -> bool:
        """Whether the width is within the tolerance."""
        return self.stop_reason == "tolerance"

    def __contains__(self, value: float) -> bool:
        return self.lower <= value <= self.upper

    @property
    def _figure(self) -> str:
        """The midpoint, with no more digits than the interval settles."""
        digits = -math.ceil(math.log10(self.width)) if self.width else 17
        return f"{round(self.midpoint, digits):.6g}"

    def __str__(self) -> str:
        scale = 10 ** (digits := min(max(2 - math.floor(math.log10(self.width or 1)), 3), 14))
        low, high = math.floor(self.lower * scale) / scale, math.ceil(self.upper * scale) / scale
        name = "L1 distance" if self.measure == "l1" else "total variation"
        text = f"{name} in [{low:.{digits}f}, {high:.{digits}f}]"
        return text if self.converged else f"{text}, wider than asked: {_WHY[self.stop_reason]}"


def l1_distance(
    p: Distribution,
    q: Distribution,
    tol: float = 1e-6,
    *,
    time_limit: float | None = 30.0,
    memory_limit: int = 2**29,
) -> Distance:
    """An interval no wider than ``tol`` that holds the sum over all words of ``|P(w) - Q(w)|``, 0 to 2.

    This is what Dan, Bastani and Roth call TV. The two may be chains or mixtures, over any DFAs and
    alphabets, of fixed or random length. If ``time_limit`` (seconds), ``memory_limit`` (bytes of working
    space) or rounding comes first, the interval is wider and its ``stop_reason`` says which.

    For two chains the cost is about the edges of their product times ``1 / sqrt(tol)``; long words add
    little unless the chains are close. Mixtures cost far more only if their parts share words.

    >>> from automata.languages import parity
    >>> from automata.markov import EdgeMarkovChain
    >>> p = EdgeMarkovChain.from_matrix(parity(), [[0.2, 0.8, 0], [0.7, 0.2, 0.1]])
    >>> round(l1_distance(p, p.shifted(1.3), tol=1e-9).midpoint, 8)
    1.8796959
    """
    tol, deadline = real_number("tol", tol), Deadline(time_limit)
    memory, given = whole_number("memory_limit", memory_limit), terms_of(p, q)
    terms = netted(given)
    # Mixing weights are rounded too, unless everything cancels because P and Q are the same.
    pad = 4 * (len(given) + 2) * EPS if terms or len(given) > 2 else 0.0
    try:
        groups = separated(terms)
        searches = [_Narrowing(group, max(tol - 2 * pad, 0) / len(groups), memory) for group in groups]
    except LimitError:
        return Distance("l1", 0.0, 2.0, "tolerance" if tol >= 2 else "memory_limit")
    while True:
        lower = max(math.fsum(search.lower for search in searches) - pad, 0.0)
        upper = min(math.fsum(search.upper for search in searches) + pad, 2.0)
        if lower > upper:  # Some method has lied, so neither end can be trusted.
            raise AssertionError(f"the bounds {lower} and {upper} cross; please report these two chains")
        running = [search for search in searches if search.running]
        if upper - lower <= tol:
            return Distance("l1", lower, upper, "tolerance")
        if not running:
            widest = max(searches, key=lambda search: search.upper - search.lower, default=None)
            return Distance("l1", lower, upper, widest.stop_reason if widest else "rounding")
        if deadline.expired:
            return Distance("l1", lower, upper, "time_limit")
        min(running, key=lambda search: search.work).advance()


def total_variation(
    p: Distribution,
    q: Distribution,
    tol: float = 1e-6,
    *,
    time_limit: float | None = 30.0,
    memory_limit: int = 2**29,
) -> Distance:
    """Half of ``l1_distance``: the most that the probability of a set of words can differ, 0 to 1."""
    whole = l1_distance(p, q, 2 * real_number("tol", tol), time_limit=time_limit, memory_limit=memory_limit)
    return replace(whole, measure="total_variation", lower=whole.lower / 2, upper=whole.upper / 2)


@dataclass
class _ScheduledMethod:
    method: Method
    turn: float  # The method whose turn is lowest goes next,
    price: float  # and its turn rises by its work times this.


class _Narrowing:
    """The distance within one group of terms. Methods take turns, and their intervals are intersected."""

    def __init__(self, terms: list[Term], tol: float, memory: int) -> None:
        mass = math.fsum(abs(term.weight) for term in terms)
        self.lower, self.upper = abs(math.fsum(term.weight for term in terms)), mass
        self.work, self.stop_reason = 0.0, "rounding"
        self._tol, self._max_work = tol, math.inf
        self._entries: list[_ScheduledMethod] = []
        ours, theirs = [t for t in terms if t.weight > 0], [t for t in terms if t.weight < 0]
        if not ours or not theirs:
            self.lower = mass
        elif len(terms) == 2 and (overlap := overlap_of(*terms)):
            ties = Ties()
            self._entries = [
                _ScheduledMethod(spectral(overlap, mass, tol, memory // 3, ties), turn=0, price=1),
                _ScheduledMethod(enumerated(terms, tol, memory // 3, ties), turn=2e8, price=4),
                _ScheduledMethod(gridded(terms, memory // 3), turn=5e9, price=20),
            ]
        else:
            overlaps = filter(None, map(overlap_of, ours, theirs))
            self.upper -= 2 * math.fsum(map(coupled_mass, overlaps))
            self._entries = [
                _ScheduledMethod(enumerated(terms, tol, memory // 2), turn=0, price=4),
                _ScheduledMethod(gridded(terms, memory // 2), turn=0, price=1),
            ]

    @property
    def running(self) -> bool:
        return bool(self._entries) and self.upper - self.lower > self._tol and self.work < self._max_work

    def advance(self) -> None:
        entry = min(self._entries, key=lambda entry: entry.turn)
        try:
            lower, upper, work = next(entry.method)
        except StopIteration as end:
            self._retire(entry, end.value)
        except LimitError:  # The product is too large.
            self._retire(entry, "memory_limit")
        else:
            self.lower, self.upper = max(self.lower, float(lower)), min(self.upper, float(upper))
            self.work += work
            entry.turn += work * entry.price

    def _retire(self, entry: _ScheduledMethod, reason: str) -> None:
        self._entries.remove(entry)
        if self._max_work == math.inf:
            self.stop_reason = reason
            if reason == "rounding":
                self._max_work = self.work + _LAST_WORK
