"""The study's tables, in Markdown."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from benchmarks._reporting import markdown_table
from benchmarks.stability._comparisons import comparisons
from benchmarks.stability._design import FEATURED, METHODS
from benchmarks.stability._summary import NAMES, SUBJECTS, Family, Row, families, percent, spread


def markdown(rows: Sequence[Row]) -> str:
    parts = [
        "# Extraction stability",
        f"From {len(rows) // len(METHODS):,} networks. Accuracy is agreement with the language and fidelity "
        "with the network, both in percent. Bin 0 has the lengths 2 to 50, and bin 1 has 51 to 100. "
        "± is the sample standard deviation over seeds. "
        "A network that diverged is counted, and then left out.",
    ]
    for family in families(rows):
        parts += [f"## {family.title}", *_overview(family), *comparisons(family), *_details(family)]
    return "\n\n".join(parts) + "\n"


def _overview(family: Family) -> Iterator[str]:
    networks = family.networks
    yield f"Why the training of its {len(networks):,} networks stopped: {_tally(networks, 'training_stop')}."
    if family.name == "partial":
        above = sum((row.get("validation_accuracy") or 0) > 0.9 for row in networks)
        yield f"Of these, {above:,} jumped past 90% validation accuracy in their last step."
    yield "Over all languages, cells and sizes. The deviation is the mean of the deviations over seeds."
    lines = []
    for method in METHODS:
        rows = [row for row in family.rows if row["method"] == method]
        deviation = family.deviation(method, family.cells)
        means = (percent([row[c] for row in rows])[0] for c in ("accuracy_bin0", "accuracy_bin1"))
        lines.append(
            [
                NAMES[method],
                *(f"{mean:.1f}" for mean in means),
                "" if math.isnan(deviation) else f"{deviation:.1f}",
                f"{percent([row['fidelity_bin0'] for row in rows])[0]:.1f}",
                _states([row["states"] for row in rows]),
                f"{sum(row['equals_language'] for row in rows):,}",
                _tally(rows, "extraction_stop"),
            ]
        )
    header = ["method", "accuracy, bin 0", "bin 1", "deviation, bin 0", "fidelity, bin 0"]
    yield markdown_table([*header, "states", "equal to the language", "stopped"], lines)


def _details(family: Family) -> Iterator[str]:
    kinds: list[tuple[str, str, Sequence[str], Callable[[list[Any]], str]]] = [
        ("Accuracy on bin 0", "accuracy_bin0", SUBJECTS, _mean),
        ("Accuracy on bin 1", "accuracy_bin1", SUBJECTS, _mean),
        ("Fidelity on bin 0", "fidelity_bin0", METHODS, _mean),
        ("Fidelity on bin 1", "fidelity_bin1", METHODS, _mean),
        ("States (minimum / mode / maximum)", "states", METHODS, _states),
    ]
    for title, column, subjects, show in kinds:
        yield f"### {title}, at hidden size {FEATURED}n"
        lines = [
            [language, cell, *(show(family.values(column, s, language, cell, FEATURED)) for s in subjects)]
            for language, cell in itertools.product(family.languages, family.cells)
        ]
        yield markdown_table(["language", "cell", *(NAMES[subject] for subject in subjects)], lines)


def _mean(shares: list[float]) -> str:
    mean, deviation = percent(shares)
    return f"{mean:.2f}" + ("" if math.isnan(deviation) else f" ± {deviation:.2f}")


def _states(sizes: list[int]) -> str:
    return " / ".join(map(str, spread(sizes)))


def _tally(rows: Iterable[Row], column: str) -> str:
    return ", ".join(f"{value} {n:,}" for value, n in Counter(row[column] for row in rows).most_common())
