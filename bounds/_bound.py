"""A bound, or the reason why it does not apply."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, SupportsFloat, TypeAlias

from automata._shared.results import Result
from automata.errors import InputError

Quantity: TypeAlias = Literal["distance", "risk"]

_ROUNDING = 1e-12  # Ten steps of 0.2 may add up to just under 2, and are still vacuous.


class NotApplicable(InputError):
    """A condition of a result does not hold. A bound reports this; any other function raises it."""


@dataclass(frozen=True)
class Bound(Result):
    """An upper bound on an L1 distance or on a risk.

    ``value`` is None if it is not ``applicable``, and ``note`` then names the condition that fails.
    It is ``vacuous`` if it says no more than that a distance is at most 2, or a risk at most 1.
    A value too large for a float is infinite, and ``log10`` still holds its size.

    It compares with numbers and other bounds by its value, as in ``risk <= bound``. Comparing one that
    does not apply raises ``InputError`` with the reason, so that no check passes on a bound that is none.
    """

    name: str
    quantity: Quantity
    applicable: bool
    value: float | None
    log10: float | None
    vacuous: bool
    note: str

    def __float__(self) -> float:
        if self.value is None:
            raise NotApplicable(f"{self.name} gives no bound here, as {self.note}; test applicable first")
        return float(self.value)

    def __le__(self, other: SupportsFloat) -> Any:
        return self._compare(operator.le, other)

    def __lt__(self, other: SupportsFloat) -> Any:
        return self._compare(operator.lt, other)

    def __ge__(self, other: SupportsFloat) -> Any:
        return self._compare(operator.ge, other)

    def __gt__(self, other: SupportsFloat) -> Any:
        return self._compare(operator.gt, other)

    def _compare(self, holds: Callable[[float, float], bool], other: object) -> Any:
        return holds(float(self), float(other)) if isinstance(other, Real | Bound) else NotImplemented

    @property
    def _figure(self) -> str:
        if self.value is None or self.log10 is None:
            return "not applicable"
        return (
            f"{self.value:.6g}" if self.value < math.inf or self.log10 == math.inf else f"10^{self.log10:.1f}"
        )

    def __str__(self) -> str:
        if not self.applicable:
            return f"{self.name}: not applicable, as {self.note}"
        text = f"{self.name}: {self.quantity} <= {self._figure}"
        return f"{text} (vacuous)" if self.vacuous else text


def bound(name: str, quantity: Quantity, formula: str, value: float, log10: float | None = None) -> Bound:
    if log10 is None:
        log10 = math.log10(value) if value > 0 else -math.inf
    vacuous = value >= (2 if quantity == "distance" else 1) * (1 - _ROUNDING)
    return Bound(name, quantity, applicable=True, value=value, log10=log10, vacuous=vacuous, note=formula)


def not_applicable(name: str, quantity: Quantity, reason: object) -> Bound:
    return Bound(name, quantity, applicable=False, value=None, log10=None, vacuous=False, note=str(reason))


def if_applicable(name: str, quantity: Quantity, formula: str, compute: Callable[[], float]) -> Bound:
    try:
        return bound(name, quantity, formula, float(compute()))
    except NotApplicable as reason:
        return not_applicable(name, quantity, reason)
