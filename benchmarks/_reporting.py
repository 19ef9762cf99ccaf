"""Intervals and Markdown tables, for the benchmarks and both studies."""

from collections.abc import Iterable, Sequence

import numpy as np

from automata._shared.arrays import FloatArray


def interval(values: FloatArray) -> tuple[float, float]:
    """The mean and the half width of Student's 95% interval. NaN is left out, and stands for too few values.

    >>> [round(number, 3) for number in interval(np.array([1.0, 2.0, 3.0]))]
    [2.0, 2.484]
    """
    from scipy.special import stdtrit  # Not at the top, where it would count in the memory benchmarks.

    values = values[~np.isnan(values)]
    if (n := len(values)) < 2:
        return float(values[0]) if n else np.nan, np.nan
    return float(values.mean()), float(stdtrit(n - 1, 0.975) * values.std(ddof=1) / np.sqrt(n))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))
