"""The figures of the robustness study. A line is a mean over seeds, and its band the 95% interval."""

import io
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from automata._shared.arrays import FloatArray
from automata._shared.files import write_atomically
from benchmarks._reporting import interval
from benchmarks.robustness._jobs import DELTAS, UNSHIFTED
from benchmarks.robustness._plan import CELLS, LOOPING, MIDWAY, MODULO, PAIR, SUPERVISIONS
from benchmarks.robustness._results import NAMES, Results

_RED, _BLUE, _GREEN, _PURPLE, _GREY = "#d55e00", "#0072b2", "#009e73", "#cc79a7", "0.35"
_COLOURS = {"end": _RED, "ssas": "black", "count": _BLUE, "lstm": "black", "gru": _RED, "elman": _GREEN}
_SHIFTS = [delta - UNSHIFTED for delta in DELTAS]
_SHIFT_LABEL = "Largest change of an entry, δ − 0.2"


def _line(
    axes: Axes, x: Sequence[float], samples: Iterable[FloatArray], label: str, colour: str, style: str = "-"
) -> None:
    mean, radius = np.array([interval(sample) for sample in samples]).reshape(-1, 2).T
    if np.isfinite(mean).any():
        axes.plot(x, mean, style, color=colour, label=label, linewidth=1.4, markersize=4)
        axes.fill_between(x, mean - radius, mean + radius, color=colour, alpha=0.12, linewidth=0)


def _by_shift(axes: Axes, results: Results, title: str, trainings: Iterable[str], **changes: Any) -> None:
    for training in trainings:
        samples = (results.percent(training, delta, **changes) for delta in DELTAS)
        _line(axes, _SHIFTS, samples, NAMES[training], _COLOURS[training])
    axes.set(title=title, xlabel=_SHIFT_LABEL)


def _by_epoch(axes: Axes, results: Results, title: str, **changes: Any) -> None:
    for training in SUPERVISIONS:
        _line(
            axes, results.epochs, results.by_epoch(training, **changes), NAMES[training], _COLOURS[training]
        )
    axes.set(title=title, xlabel="Epoch (tested at δ = 0.85)", ylim=(15, 102))
    axes.locator_params(axis="x", integer=True)


def _shift(panels: Sequence[Axes], results: Results) -> None:
    _by_shift(panels[0], results, "Figure 1: parity", SUPERVISIONS)
    _by_shift(panels[1], results, "Figure 3: bounds", PAIR)
    for label, metric, factor, colour, style in (
        ("half the exact L1", "l1_exact", 0.5, _GREEN, "-"),
        ("Lemma 4.1, exact L1", "l1_exact", 1.0, _BLUE, "-"),
        ("Theorem 4.4 estimate", "l1_importance", 1.0, _RED, "--"),
        ("Theorem 4.7, pooled", "stepwise_pooled", 1.0, "black", "--"),
    ):
        _line(panels[1], _SHIFTS, (results.floor(metric, d, factor) for d in DELTAS), label, colour, style)
    panels[1].set_ylim(-2, 102)
    for cell in CELLS:
        for training, style in zip(PAIR, ("-", "--"), strict=True):
            samples = (results.percent(training, delta, cell=cell) for delta in DELTAS)
            _line(panels[2], _SHIFTS, samples, f"{NAMES[cell]}, {NAMES[training]}", _COLOURS[cell], style)
    panels[2].set(title="Figure 6: cells", xlabel=_SHIFT_LABEL)


def _data(panels: Sequence[Axes], results: Results) -> None:
    sizes = results.train_sizes
    for training in SUPERVISIONS:
        samples = [results.percent(training, train_size=size) for size in sizes]
        _line(panels[0], sizes, samples, NAMES[training], _COLOURS[training], "o-")
    panels[0].set(title="Figure 4: auxiliary tasks", xlabel="Training words (tested at δ = 0.85)")
    seen = [100 * results.get("train_accuracy", "end", UNSHIFTED, train_size=size) for size in sizes]
    _line(panels[1], sizes, seen, "train", "black", "o-")
    _line(
        panels[1],
        sizes,
        (results.percent("end", UNSHIFTED, train_size=n) for n in sizes),
        "δ = 0.2",
        _GREEN,
        "o--",
    )
    _line(panels[1], sizes, (results.percent("end", train_size=n) for n in sizes), "δ = 0.85", _RED, "o-")
    panels[1].set(title="Figure 5: end to end", xlabel="Training words")
    for name, trained, colour in (("P₁", UNSHIFTED, _RED), ("P₂", LOOPING, _PURPLE)):
        samples = [results.percent("end", delta, train_delta=trained) for delta in DELTAS]
        _line(panels[2], DELTAS, samples, f"trained on {name}", colour)
    panels[2].set(title="Figure 7: asymmetry", xlabel="δ of the test words")
    panels[2].set_xticks([UNSHIFTED, MIDWAY, LOOPING], [f"P₁: {UNSHIFTED}", f"Q: {MIDWAY}", f"P₂: {LOOPING}"])


def _modulo(panels: Sequence[Axes], results: Results) -> None:
    for column, language in enumerate(MODULO):
        _by_shift(panels[column], results, f"Figure 8: {language}", PAIR, language=language)
        _by_epoch(panels[3 + column], results, f"{language} during training", language=language)


def _controls(panels: Sequence[Axes], results: Results) -> None:
    _by_epoch(panels[0], results, "Parity, printed negatives")
    _by_epoch(panels[1], results, "Parity, mirrored negatives", negatives="mirrored")
    panels[2].axline((50, 50), slope=1, color=_GREY, linewidth=0.8)
    for words, colour, mark in (("plain", _PURPLE, "x"), ("guided", _GREEN, ".")):
        points = [
            (100 * predicted, measured)
            for training in SUPERVISIONS
            for predicted, measured in zip(
                results.get(f"{words}_prediction", training, DELTAS[-1]),
                results.percent(training),
                strict=True,
            )
        ]
        panels[2].plot(*np.reshape(points, (-1, 2)).T, mark, color=colour, label=f"{words} words")
    panels[2].set(title="Each network against its DFA", xlabel="Predicted at δ = 0.85 (%)", xlim=(45, 102))


_FIGURES: dict[str, tuple[Callable[[Sequence[Axes], Results], None], int]] = {
    "shift": (_shift, 1),
    "data": (_data, 1),
    "modulo": (_modulo, 2),
    "controls": (_controls, 1),
}


def draw(results: Results, folder: Path) -> None:
    """Write every figure as ``robustness-NAME.png``."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, (plot, rows) in _FIGURES.items():
        figure = Figure(figsize=(12, 4.3 * rows), layout="constrained")
        panels = [figure.add_subplot(rows, 3, index + 1, ylim=(45, 102)) for index in range(3 * rows)]
        plot(panels, results)
        for axes in panels[::3]:
            axes.set_ylabel("Test accuracy (%)")
        for axes in panels:
            axes.spines[["top", "right"]].set_visible(False)
            if axes.get_legend_handles_labels()[0]:
                axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2, frameon=False)
            else:
                axes.text(0.5, 0.5, "not run", color=_GREY, ha="center", transform=axes.transAxes)
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=85)
        write_atomically(folder / f"robustness-{name}.png", picture.getvalue())
