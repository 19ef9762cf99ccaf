"""Timing, shared by the benchmarks."""

import platform
import statistics
import time
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from benchmarks._reporting import markdown_table

_Value = TypeVar("_Value")


def timed(work: Callable[[], _Value]) -> tuple[float, _Value]:
    """The seconds that one call takes, and its result."""
    start = time.perf_counter()
    value = work()
    return time.perf_counter() - start, value


def side_by_side(*contenders: Callable[[], object], rounds: int = 5) -> list[float]:
    """Each contender's median seconds. They take turns, so a slow spell hits them all."""
    times = [[timed(contender)[0] for contender in contenders] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def same_answer(agree: object, what: str) -> None:
    """Stop a comparison whose two sides did not compute the same thing."""
    if not agree:
        raise RuntimeError(f"the contenders disagree on {what}")


def machine(*libraries: str) -> str:
    """The processor and the versions behind a figure."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", *libraries))
    return f"{models[0] if models else platform.machine()}, Python {platform.python_version()}, {versions}"


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a Markdown table."""
    print(f"\n{title}\n\n{markdown_table(header, rows)}", flush=True)
