"""Intervals and Markdown tables, for the benchmarks and both studies."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from automata._shared.arrays import FloatArray
from automata._shared.files import write_atomically

CLAIMS_PAGE = Path(__file__).resolve().parents[1] / "docs" / "reproduction.md"

Claims = Iterator[tuple[str, str, str]]  # The claim, our measurement, and the verdict.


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


def plus_minus(mean: float, radius: float, form: str = ".1f") -> str:
    """An estimate and the half width of its interval. A dash stands for what was not measured.

    >>> plus_minus(2.0, 2.484, "+.1f"), plus_minus(2.0, np.nan), plus_minus(np.nan, np.nan)
    ('+2.0 ± 2.5', '2.0', '–')
    """
    if np.isnan(mean):
        return "–"
    return f"{mean:{form}}" + ("" if np.isnan(radius) else f" ± {radius:{form.lstrip('+')}}")


def claims_table(claims: Iterable[tuple[str, str, str]]) -> str:
    return markdown_table(["The paper's claim", "Our measurement", "Holds?"], claims) + "\n"


def filled(page: str, study: str, texts: Mapping[str, str]) -> str:
    """The page with each of a study's tables between ``<!-- STUDY table: NAME -->`` and ``<!-- end -->``."""
    block = re.compile(rf"(<!-- {study} table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
    return block.sub(lambda found: found[1] + texts[found[2]] + found[3], page)


def fill_pages(pages: Iterable[Path], study: str, texts: Mapping[str, str]) -> None:
    for page in pages:
        write_atomically(page, filled(page.read_text(encoding="utf-8"), study, texts))
