"""The geometry of a chart. Positions are percentages, so it fits any width and its text keeps its size."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

_TICKS = 5
_INSET = 3.0


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]] = ()
    log: bool = False

    def at(self, value: float) -> float:
        """The place of a value along the axis, from 0 to 100. One far outside is held nearby."""
        low, high, value = (math.log(x) if self.log else x for x in (self.low, self.high, value))
        share = min(max((value - low) / (high - low), -50), 50)
        return round(_INSET + (100 - 2 * _INSET) * share, 2)


def linear(title: str, values: Iterable[float], label: Callable[[float], str] = "{:,g}".format) -> Axis:
    """An axis over the values, widened to round numbers."""
    listed = list(values)
    low, high = min(listed), max(listed)
    rough = (high - low or 1) / _TICKS
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough * (1 - 1e-9))
    first = math.floor(low / step + 1e-9)
    marks = [round(n * step, 12) for n in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)]
    return Axis(title, marks[0], marks[-1], [(mark, label(mark).replace("-", "−")) for mark in marks])


def shares(title: str, values: Iterable[float]) -> Axis:
    return linear(title, values, lambda share: f"{100 * share:g}%")


def doubling(title: str, largest: int) -> Axis:
    """A logarithmic axis from 1."""
    powers = max(math.ceil(math.log2(largest)), 2)
    marks = [2**power for power in range(0, powers + 1, math.ceil(powers / 7))]
    return Axis(title, 1, 2**powers, [(mark, f"{mark:,}") for mark in marks], log=True)


@dataclass(frozen=True)
class Series:
    """Points, and with ``line`` a line through them. ``style`` names classes of the style sheet."""

    label: str
    style: str
    points: Sequence[tuple[float, float]]
    line: bool = True
    radius: float = 3
    intervals: Sequence[tuple[float, float, float]] = ()
    """Vertical bars, each as ``(x, lower, upper)``."""


@dataclass(frozen=True)
class Chart:
    """``title`` stands above the chart, where it also names the vertical axis."""

    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    labels: Sequence[tuple[float, float, str]] = ()
    threshold: float | None = None
    """The height of a rule across the chart."""

    def place(self, x: float, y: float) -> tuple[float, float]:
        """From the top left corner."""
        return self.x.at(x), round(100 - self.y.at(y), 2)

    def path(self, series: Series) -> str:
        return " ".join("{},{}".format(*self.place(*point)) for point in series.points)
