"""The paper's figures, regrouped: a panel for each language and method, and a colour for each cell."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from automata import languages
from automata._shared.extras import require
from automata.drawing import rings
from benchmarks.stability._design import CELLS, DYCK, FEATURED, METHODS, unit_of
from benchmarks.stability._summary import NAMES, SUBJECTS, Family, Row, families, percent, spread

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLOURS = dict(zip(CELLS, ("#0072B2", "#E69F00", "#009E73", "#CC79A7"), strict=True))
_DPI = 100
_ACCURACY = "accuracy (%)"

Panel = Callable[["Axes", Family, str, str], None]


def draw_figures(rows: Sequence[Row], folder: Path) -> list[Path]:
    """Write ``stability-FAMILY-KIND.png``, and the languages' ring pictures."""
    paths = []
    for family in families(rows):
        for kind, (panel, subjects, unit, caption) in _KINDS.items():
            if len(family.multiples) > 1 or not kind.endswith("by-size"):
                paths.append(folder / f"stability-{family.name}-{kind}.png")
                _grid(family, panel, subjects, unit, caption).savefig(paths[-1], dpi=_DPI)
    paths.append(folder / "stability-rings.png")
    _rings(list(dict.fromkeys(row["language"] for row in rows))).savefig(paths[-1], dpi=_DPI)
    return paths


def _grid(family: Family, panel: Panel, subjects: Sequence[str], unit: str, caption: str) -> Figure:
    width, height = max(2.1 * len(family.languages), 6.5) + 0.9, 1.55 * len(subjects) + 1.5
    figure: Figure = require("matplotlib.figure").Figure((width, height))
    figure.subplots_adjust(0.85 / width, 0.6 / height, 1 - 0.15 / width, 1 - 0.95 / height, 0.08, 0.12)
    axes = figure.subplots(len(subjects), len(family.languages), sharex=True, sharey=True, squeeze=False)
    for line, subject in zip(axes, subjects, strict=True):
        line[0].set_ylabel(f"{NAMES[subject]}\n{unit}")
        for ax, language in zip(line, family.languages, strict=True):
            panel(ax, family, subject, language)
            ax.grid(axis="y", alpha=0.3)
    for ax, language in zip(axes[0], family.languages, strict=True):
        ax.set_title(language, fontsize=10)
    if unit != _ACCURACY:
        axes[0, 0].set_yscale("log")
        axes[0, 0].set_yticks([1, 3, 10, 30, 100, 300])
        axes[0, 0].yaxis.set_major_formatter("{x:g}")
        axes[0, 0].minorticks_off()
        axes[0, 0].set_ylim(0.8, 1.5 * max([10, *(row["states"] for row in family.rows)]))
    else:
        axes[0, 0].set_ylim(min(45, axes[0, 0].get_ylim()[0]), 105)
    seeds = len({row["seed"] for row in family.networks})
    figure.suptitle(f"{family.title}; seeds: {seeds}\n{caption}", y=1 - 0.1 / height, fontsize=11)
    if labelled := dict(zip(*axes[0, 0].get_legend_handles_labels()[::-1], strict=True)):
        figure.legend(labelled.values(), labelled, loc="lower center", ncols=len(labelled), frameon=False)
    return figure


def _accuracy(ax: Axes, family: Family, subject: str, language: str) -> None:
    for x, cell in enumerate(family.cells):
        for column, offset, face in (("accuracy_bin0", -0.15, None), ("accuracy_bin1", 0.15, "white")):
            mean, deviation = percent(family.values(column, subject, language, cell, FEATURED))
            error = np.nan_to_num(deviation)
            ax.errorbar(x + offset, mean, error, fmt="o", color=_COLOURS[cell], mfc=face, capsize=2, ms=5)
    _name_cells(ax, family)


def _states(ax: Axes, family: Family, subject: str, language: str) -> None:
    for x, cell in enumerate(family.cells):
        low, mode, high = spread(family.values("states", subject, language, cell, FEATURED))
        ax.errorbar(x, mode, [[mode - low], [high - mode]], fmt="o", color=_COLOURS[cell], capsize=3, ms=5)
    _mark_truth(ax, language)
    _name_cells(ax, family)


def _accuracy_by_size(ax: Axes, family: Family, subject: str, language: str) -> None:
    for cell in family.cells:
        for column, style, label in (("accuracy_bin0", "o-", cell.upper()), ("accuracy_bin1", "--", None)):
            means = [percent(family.values(column, subject, language, cell, m))[0] for m in family.multiples]
            ax.plot(family.multiples, means, style, color=_COLOURS[cell], label=label, ms=3, lw=1.2)
    _name_sizes(ax, family)


def _states_by_size(ax: Axes, family: Family, subject: str, language: str) -> None:
    for cell in family.cells:
        modes = [spread(family.values("states", subject, language, cell, m))[1] for m in family.multiples]
        ax.plot(family.multiples, modes, "o-", color=_COLOURS[cell], label=cell.upper(), ms=3, lw=1.2)
    _mark_truth(ax, language)
    _name_sizes(ax, family)


def _mark_truth(ax: Axes, language: str) -> None:
    if language not in DYCK:
        ax.axhline(unit_of(language), color="grey", ls=":", lw=1)


def _name_cells(ax: Axes, family: Family) -> None:
    ax.set_xticks(range(len(family.cells)), [cell.upper() for cell in family.cells], fontsize=8)
    ax.set_xlim(-0.5, len(family.cells) - 0.5)


def _name_sizes(ax: Axes, family: Family) -> None:
    ax.set_xticks(family.multiples, [f"{multiple}n" for multiple in family.multiples])
    ax.set_xlim(min(family.multiples) - 0.3, max(family.multiples) + 0.3)


def _rings(names: Sequence[str]) -> Figure:
    columns = min(len(names), 4)
    lines = -(-len(names) // columns)
    figure: Figure = require("matplotlib.figure").Figure((3 * columns, 3.2 * lines))
    for place, name in enumerate(names, 1):
        ax = figure.add_subplot(lines, columns, place)
        rings(languages.language(name), ax=ax)
        ax.set_title(name)
    return figure


_KINDS: dict[str, tuple[Panel, Sequence[str], str, str]] = {
    "accuracy": (
        _accuracy,
        SUBJECTS,
        _ACCURACY,
        f"Mean and deviation at hidden size {FEATURED}n; filled is bin 0, hollow is bin 1",
    ),
    "states": (
        _states,
        METHODS,
        "states",
        f"Minimum, mode and maximum at hidden size {FEATURED}n; dotted is a regular language's own",
    ),
    "accuracy-by-size": (
        _accuracy_by_size,
        SUBJECTS,
        _ACCURACY,
        "Mean against hidden size; solid is bin 0, dashed is bin 1",
    ),
    "states-by-size": (_states_by_size, METHODS, "states", "Mode against hidden size"),
}
