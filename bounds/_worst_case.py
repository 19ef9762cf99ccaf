"""The largest risk that a bounded change to each state's probabilities can cause."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray
from automata._shared.checks import real_number
from automata._shared.clock import Deadline
from automata._shared.results import Result
from automata.dfa import DFA
from automata.errors import InputError, LimitError
from automata.markov import Distribution, EdgeMarkovChain, Mixture
from automata.markov._internal import (
    EPS,
    FLOOR,
    Solver,
    reached,
    renumbered,
    side_by_side,
    steps_to,
    unrolled,
)
from bounds._risk import aligned
from bounds._rows import rows_of

_CLOSE = 1e-9
_MAX_ASCENT_STEPS = 200
_REASONS = ("optimal", "local_optimum", "rounding", "time_limit")  # From best to worst.


@dataclass(frozen=True)
class WorstCase(Result):
    """``chain`` has exactly ``risk``, and no chain described by ``ranges_over`` has more than ``upper``.

    ``stop_reason`` is ``"optimal"`` when the two agree to 1e-9. Otherwise it is ``"local_optimum"``,
    ``"time_limit"``, or ``"rounding"`` if some allowed chain has words so long that gains too small for
    floating point could add up.
    """

    risk: float
    upper: float
    unshifted_risk: float
    epsilon: float
    ranges_over: str
    stop_reason: str
    chain: Distribution = field(metadata={"json": False})

    def __str__(self) -> str:
        found, upper = f"{self.risk:.6g}", f"{self.upper:.6g}"
        if self.stop_reason != "optimal" and found != upper:
            found = f"between {found} and {upper} ({self.stop_reason.replace('_', ' ')})"
        return f"Worst-case risk: {found}, up from {self.unshifted_risk:.6g},\nover {self.ranges_over}"


def worst_case_risk(
    classifier: DFA,
    truth: DFA,
    p: Distribution,
    epsilon: float,
    *,
    over: Literal["product", "chain"] = "product",
    keep_support: bool = False,
    floor: float = FLOOR,
    time_limit: float | None = 30.0,
) -> WorstCase:
    """The largest risk when each row of ``p``, stopping included, may move by ``epsilon`` in L1.

    With ``over="product"`` the rows may depend on the states of the chain, the truth and the classifier,
    and for a fixed length on the step. No shift that depends on the whole prefix does better. Policy
    iteration finds the maximum in a few linear solves, and the result's chain is on that product.

    With ``over="chain"`` there is one row for each state of ``p``'s own DFA. That problem is not convex:
    the result is the best that a local search finds, and ``upper`` is the maximum over the product.

    So that the chains still stop, every probability keeps at least the share ``floor`` of its value, and
    no edge opens towards a state that might never stop. A fixed length needs no floor, and stays fixed.
    With ``keep_support``, what was impossible stays so. A mixture keeps its weights. A chain from
    ``with_lengths`` has a row for each step, and as stopping may move too, so may its lengths.

    >>> from automata.languages import parity
    >>> p = EdgeMarkovChain(parity(), [[0.5, 0.5], [0.5, 0.5]], length=1)
    >>> round(worst_case_risk(DFA([[0, 0]], [False], "01"), parity(), p, 0.2).risk, 9)
    0.6
    """
    classifier, parts = aligned(classifier, truth, p)
    epsilon, floor = real_number("epsilon", epsilon, 0, 2), real_number("floor", floor, 1e-12, 1)
    if over not in ("product", "chain"):
        raise InputError(f"over must be 'product' or 'chain', not {over!r}")
    deadline, found = Deadline(time_limit), []
    for number, (_, chain) in enumerate(parts):
        game = _Game(classifier, truth, chain, epsilon, floor, keep_support)
        found.append(game.solve(over, deadline.share(1 / (len(parts) - number))))
    weights = [weight for weight, _ in parts]
    risk, upper, before = np.minimum(np.array(weights) @ [part[:3] for part in found], 1.0).tolist()
    chains = [part.chain for part in found]
    fixed = [chain.length is not None for _, chain in parts]
    step = ", the step" if any(fixed) or any(chain._ends_by_step for _, chain in parts) else ""
    scope = f"the product of the chain's DFA, the truth{step} and the classifier"
    if over == "chain":
        scope = "the same DFA"
    ranges_over = f"chains on {scope} whose rows move by at most {epsilon:g}"
    if not all(fixed):
        ranges_over += f", keep at least {floor:.3g} of each probability"
    ranges_over += " and allow no new word" if keep_support else " and may allow new words"
    reason = max((part.stop_reason for part in found), key=_REASONS.index)
    worst = Mixture(chains, weights) if isinstance(p, Mixture) else chains[0]
    return WorstCase(
        risk=risk,
        upper=upper,
        unshifted_risk=before,
        epsilon=epsilon,
        ranges_over=ranges_over,
        stop_reason=reason,
        chain=worst,
    )


class _Found(NamedTuple):
    risk: float
    upper: float
    unshifted_risk: float
    stop_reason: str
    chain: EdgeMarkovChain


class _Game:
    """One chain's problem, on the states of the product that an allowed chain can reach."""

    def __init__(
        self, classifier: DFA, truth: DFA, chain: EdgeMarkovChain, epsilon: float, floor: float, keep: bool
    ) -> None:
        self._chain, self._epsilon = chain, epsilon
        self._floor = floor if chain.length is None else 0.0
        flat = unrolled(chain)
        rows = rows_of(flat)
        allowed = rows > 0 if keep else _open_outcomes(flat, fixed=chain.length is not None)
        table, (own, true, guessed) = side_by_side([flat.dfa, truth, classifier])
        self._product = DFA(table, truth.accepting[true], truth.alphabet)
        self._kept = kept = reached(table, allowed[own, :-1], 0)
        self._table, self._own = renumbered(table, kept), own % chain.dfa.n_states
        self._base, self._allowed = rows[own[kept]], allowed[own[kept]]
        self._wrong = (truth.accepting[true] != classifier.accepting[guessed])[kept].astype(np.float64)
        # The last step of a fixed length only stops, whatever the row of its state.
        self._free = (self._base[:, -1] == 0) | (chain.length is None)

    def solve(self, over: str, deadline: Deadline) -> _Found:
        before = self._evaluate(self._base)[0]
        share = deadline if over == "product" else deadline.share(0.5)
        rows, risk = self._iterate_policies(share)
        upper, late = self._ceiling(rows, share), share.expired
        if over == "product":
            dfa, whole, reason = self._product, rows_of(self._chain)[self._own], "rounding"
            whole[self._kept[self._free]] = rows[self._free]
        else:
            starts = rows_of(self._chain), self._tied_response(rows)
            whole, risk = max((self._ascend(start, deadline) for start in starts), key=lambda end: end[1])
            dfa, reason = self._chain.dfa, "local_optimum"
        chain = EdgeMarkovChain(dfa, whole[:, :-1], whole[:, -1], length=self._chain.length)
        if upper - risk <= _CLOSE:
            reason = "optimal"
        elif late or deadline.expired:
            reason = "time_limit"
        return _Found(risk, max(upper, risk), before, reason, chain)

    def _evaluate(self, rows: FloatArray) -> tuple[float, FloatArray, Solver]:
        """The risk, and the risk after each outcome of each state."""
        solver = Solver(self._table, rows[:, :-1], rows[:, -1])
        values = np.clip(solver.values(rows[:, -1] * self._wrong), 0, 1)
        return float(values[0]), np.column_stack([values[self._table], self._wrong]), solver

    def _iterate_policies(self, deadline: Deadline) -> tuple[FloatArray, float]:
        rows = self._base
        tried: set[int] = set()
        while True:
            risk, outcomes, solver = self._evaluate(rows)
            response = self._best_rows(self._base, self._allowed, outcomes)
            values = (rows * outcomes).sum(axis=1)
            gains = ((response - rows) * (outcomes - values[:, None])).sum(axis=1)
            better = gains > 16 * EPS * values
            fingerprint = hash(rows.tobytes())  # Rounding can make equally good rows take turns.
            # In the noise of an iterative solve, the gains never end.
            stalled = bool(tried) and not solver.is_direct and gains.max() < 1e-13
            if not better.any() or fingerprint in tried or stalled or deadline.expired:
                return rows, risk
            tried.add(fingerprint)
            rows = np.where(better[:, None], response, rows)

    def _ceiling(self, rows: FloatArray, deadline: Deadline) -> float:
        """A risk that no allowed chain exceeds, from values that no allowed step raises on average.

        That policy iteration sees no gain proves nothing: a gain below rounding adds up over a long enough
        word. So it goes on from ``rows`` with a reward above rounding for every step, until each allowed
        step visibly lowers the value. A state whose value reaches 1 needs no more proof, and ends the walk.
        """
        live = steps_to(self._table, self._allowed[:, :-1], self._allowed[:, -1] & (self._wrong > 0)) >= 0
        capped, reward = np.zeros(len(rows), np.bool_), 16 * EPS
        while not deadline.expired and not capped[0]:
            stop = np.where(capped, 1.0, rows[:, -1])
            try:
                solver = Solver(self._table, rows[:, :-1] * ~capped[:, None], stop)
                values = live * solver.values(np.where(capped, 1.0, stop * self._wrong + reward * live))
            except LimitError:  # The words have become too long to solve for.
                break
            if (values[~capped] >= 1).any():
                capped |= values >= 1
                continue
            values[capped] = 1.0
            outcomes = np.column_stack([values[self._table], self._wrong])
            response = self._best_rows(self._base, self._allowed, outcomes)
            own, best = ((choice * (outcomes - values[:, None])).sum(axis=1) for choice in (rows, response))
            failing = (best > -reward / 2) & live & ~capped
            if not failing.any():
                return float(values[0])
            # But for rounding, ``own`` is minus the reward.
            reward = max(reward, 4 * float(own[failing].max() + reward))
            rows = np.where(failing[:, None], response, rows)
        return 1.0

    def _best_rows(self, base: FloatArray, allowed: BoolArray, worth: FloatArray) -> FloatArray:
        """In each row, move probability to the outcome worth most, from those worth least."""
        index = np.arange(len(base))
        best = np.where(allowed, worth, -np.inf).argmax(axis=1)
        order = np.argsort(worth, axis=1)
        spare = np.take_along_axis(base * (1 - self._floor) * (worth < worth[index, best, None]), order, 1)
        before = np.cumsum(spare, axis=1) - spare
        taken = np.empty_like(base)
        np.put_along_axis(taken, order, np.clip(self._epsilon / 2 - before, 0, spare), axis=1)
        rows: FloatArray = np.maximum(base - taken, base * self._floor)
        rows[index, best] += taken.sum(axis=1)
        return rows

    def _tied_response(self, rows: FloatArray) -> FloatArray:
        """The allowed rows on the chain's own DFA that the gradient of the risk at ``rows`` favours most."""
        _, outcomes, solver = self._evaluate(rows)
        own, base = self._own[self._kept][self._free], rows_of(self._chain)
        gradient, allowed = np.zeros(base.shape), base > 0
        # A state that is not visited yet still gets a say, for when a new edge leads to it.
        np.add.at(gradient, own, ((solver.visits()[:, None] + 1e-30) * outcomes)[self._free])
        allowed[own] = self._allowed[self._free]
        return self._best_rows(base, allowed, gradient)

    def _untied(self, tied: FloatArray) -> FloatArray:
        return np.where(self._free[:, None], tied[self._own[self._kept]], self._base)

    def _ascend(self, tied: FloatArray, deadline: Deadline) -> tuple[FloatArray, float]:
        """Frank and Wolfe's method: step towards the best response, as far as the risk still rises."""
        risk, stride = self._evaluate(self._untied(tied))[0], 1.0
        for _ in range(_MAX_ASCENT_STEPS):
            goal = self._tied_response(self._untied(tied))
            while stride > 1e-4 and not deadline.expired and not np.array_equal(goal, tied):
                trial = (1 - stride) * tied + stride * goal
                if (value := self._evaluate(self._untied(trial))[0]) > risk * (1 + 1e-10):
                    tied, risk, stride = trial, value, min(2 * stride, 1.0)
                    break
                stride /= 4
            else:
                break
        return tied, risk


def _open_outcomes(chain: EdgeMarkovChain, fixed: bool) -> BoolArray:
    """The outcomes that may gain probability without endangering how the chain ends."""
    if fixed:
        return np.column_stack(
            [np.ones(chain.emit.shape, np.bool_) & (chain.stop == 0)[:, None], chain.stop > 0]
        )
    table, live = chain.dfa.transitions, chain.emit > 0
    safe = steps_to(table, live, steps_to(table, live, chain.stop > 0) < 0) < 0
    return np.column_stack([safe[table], np.ones(len(table), np.bool_)])
