"""The tables of the robustness study, in Markdown."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks._reporting import interval, markdown_table
from benchmarks.robustness._jobs import CALIBRATED, DELTAS, SHIFTED, UNSHIFTED
from benchmarks.robustness._plan import CELLS, LOOPING, MIDWAY, MODULO, PAIR, SUPERVISIONS
from benchmarks.robustness._results import NAMES, Results, gain_of, mean_of, paired, spread_of

Table = Iterator[list[str]]  # The header comes first.

_SHOWN_DELTAS = (0.2, 0.25, 0.4, 0.55, 0.7, 0.85)
_PAPER_TABLE_1 = {"mod3": "66.10, 98.68", "mod4": "64.61, 97.58", "mod5": "65.15, 93.00"}
_PAPER_TABLE_2 = {
    ("brier", "end"): "5e-06, 9e-04, 0.073, 0.262",
    ("brier", "ssas"): "3e-06, 1e-04, 0.008, 0.051",
    ("ece", "end"): "4e-04, 0.003, 0.097, 0.303",
    ("ece", "ssas"): "3e-04, 0.002, 0.035, 0.125",
}


def _pair(results: Results, **changes: Any) -> list[str]:
    """The cells under ``_PAIR_HEADER``."""
    end, ssas = (results.percent(training, **changes) for training in PAIR)
    before = ", ".join(mean_of(results.percent(training, UNSHIFTED, **changes), ".2f") for training in PAIR)
    return [before, spread_of(end), spread_of(ssas), gain_of(ssas, end)]


_PAIR_HEADER = ["Unshifted (end to end, SSAS)", "End to end", "SSAS", "SSAS − end to end"]


def _shift(results: Results) -> Table:
    yield ["δ", "End to end", "SSAS", "Count", "SSAS − end to end", "Count − end to end", "SSAS − count"]
    for delta in _SHOWN_DELTAS:
        end, ssas, count = accuracies = [results.percent(training, delta) for training in SUPERVISIONS]
        yield [
            f"{delta}",
            *map(spread_of, accuracies),
            gain_of(ssas, end),
            gain_of(count, end),
            gain_of(ssas, count),
        ]


def _stopping(results: Results) -> Table:
    last = len(results.epochs)
    stops = sorted({last // 4, last // 2, 3 * last // 4, last} - {0})
    yield ["Stopped at", "End to end", "SSAS", "Count", "SSAS − end to end", "Count − end to end"]
    epochs, at_fit = zip(*(results.first_fit(training) for training in SUPERVISIONS), strict=True)
    curves = [results.by_epoch(training) for training in SUPERVISIONS]
    rules = {"first 100% on dev": list(at_fit)} | {f"epoch {e}": [c[e - 1] for c in curves] for e in stops}
    for rule, (end, ssas, count) in rules.items():
        yield [rule, *map(spread_of, (end, ssas, count)), gain_of(ssas, end), gain_of(count, end)]
    reached = [f"{mean_of(first)} ({np.isfinite(first).sum()} of {len(first)} seeds)" for first in epochs]
    yield ["*epoch of the first 100%*", *reached, "", ""]


def _bounds(results: Results) -> Table:
    header = "δ", "Mean length", "L1, exact", "Theorem 4.4 estimate", "Bounded estimate"
    yield [*header, "Theorem 4.7 sum, exact", "Theorem 4.7, pooled estimate"]
    for delta in _SHOWN_DELTAS:
        yield [
            f"{delta}",
            mean_of(results.distance("mean_length", delta)),
            mean_of(results.distance("l1_exact", delta), ".4f"),
            spread_of(results.distance("l1_importance", delta), ".3f"),
            spread_of(results.distance("l1_bounded", delta), ".3f"),
            mean_of(results.distance("stepwise_exact", delta), ".2f"),
            spread_of(results.distance("stepwise_pooled", delta), ".2f"),
        ]


def _modulo(results: Results) -> Table:
    yield ["Language", *_PAIR_HEADER, "Relative gain (%)", "Paper (end to end, SSAS)"]
    for language in MODULO:
        end, ssas = (results.percent(training, language=language) for training in PAIR)
        relative = 100 * paired(ssas, end) / interval(end)[0]
        yield [language, *_pair(results, language=language), mean_of(relative), _PAPER_TABLE_1[language]]


def _sizes(results: Results) -> Table:
    header = "Training words", "End to end: train, unshifted", "End to end", "Count", "SSAS"
    yield [*header, "Count − end to end", f"End to end − that at {results.train_size}"]
    for size in results.train_sizes:
        end, ssas, count = (results.percent(training, train_size=size) for training in SUPERVISIONS)
        seen = 100 * results.get("train_accuracy", "end", UNSHIFTED, train_size=size)
        before = (
            f"{mean_of(seen, '.2f')}, {mean_of(results.percent('end', UNSHIFTED, train_size=size), '.2f')}"
        )
        change = "" if size == results.train_size else gain_of(end, results.percent("end"))
        yield [f"{size}", before, *map(spread_of, (end, count, ssas)), gain_of(count, end), change]


def _cells(results: Results) -> Table:
    yield ["Cell", *_PAIR_HEADER, "End to end − LSTM's", "SSAS − LSTM's"]
    for cell in CELLS:
        gains = [
            gain_of(results.percent(training, cell=cell), results.percent(training)) for training in PAIR
        ]
        yield [NAMES[cell], *_pair(results, cell=cell), *(["", ""] if cell == "lstm" else gains)]


def _asymmetry(results: Results) -> Table:
    chains = {"P₁": UNSHIFTED, "Q": MIDWAY, "P₂": LOOPING}
    yield ["Trained on", *(f"Tested on {name} (δ = {delta})" for name, delta in chains.items())]
    for name in ("P₁", "P₂"):
        yield [
            name,
            *(spread_of(results.percent("end", d, train_delta=chains[name])) for d in chains.values()),
        ]


def _calibration(results: Results) -> Table:
    yield ["Metric", "Model", *(f"ε = {2 * (delta - UNSHIFTED):.1f}" for delta in CALIBRATED), "Paper"]
    for metric, name in {"brier": "Brier", "ece": "ECE"}.items():
        end, ssas = ([results.get(metric, training, delta) for delta in CALIBRATED] for training in PAIR)
        for training, scores in zip(PAIR, (end, ssas), strict=True):
            cells = [spread_of(score, ".0e" if interval(score)[0] < 0.005 else ".3f") for score in scores]
            yield [name, NAMES[training], *cells, _PAPER_TABLE_2[metric, training]]
        forms = [".0e" if interval(score)[0] < 0.005 else ".3f" for score in end]
        yield [name, "SSAS − end to end", *map(gain_of, ssas, end, forms), ""]


def _control(results: Results) -> Table:
    yield ["Negatives", *_PAIR_HEADER, "On shifted negatives: end to end", "On shifted negatives: SSAS"]
    for negatives in ("printed", "mirrored"):
        hard = [
            100 * results.get("shifted_negatives_accuracy", t, SHIFTED, negatives=negatives) for t in PAIR
        ]
        yield [negatives, *_pair(results, negatives=negatives), *map(spread_of, hard)]


def _prediction(results: Results) -> Table:
    header = "Model", "Measured", "Extraction words", "Predicted"
    yield [*header, "Absolute error", "Largest error at any δ", "States: min, median, max"]
    for training in SUPERVISIONS:
        for words in ("plain", "guided"):
            predicted = {d: 100 * results.get(f"{words}_prediction", training, d) for d in DELTAS}
            errors = {d: np.abs(paired(predicted[d], results.percent(training, d))) for d in DELTAS}
            if len(states := results.get(f"{words}_states", training)):
                yield [
                    NAMES[training],
                    spread_of(results.percent(training)),
                    words,
                    spread_of(predicted[SHIFTED]),
                    spread_of(errors[SHIFTED]),
                    f"{np.max(list(errors.values())):.1f}",
                    ", ".join(f"{n:g}" for n in np.percentile(states, [0, 50, 100])),
                ]


_TABLES: dict[str, Callable[[Results], Table]] = {
    "shift": _shift,
    "stopping": _stopping,
    "bounds": _bounds,
    "modulo": _modulo,
    "sizes": _sizes,
    "cells": _cells,
    "asymmetry": _asymmetry,
    "calibration": _calibration,
    "control": _control,
    "prediction": _prediction,
}


def tables(results: Results) -> dict[str, str]:
    """Each table by name. A dash stands for an experiment that was not run."""
    texts = {}
    for name, table in _TABLES.items():
        header, *body = table(results)
        texts[name] = markdown_table(header, body) + "\n"
    return texts
