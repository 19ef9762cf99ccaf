"""What it takes for a gated network to learn a Dyck language: the negatives, the recipe or the budget.

Nothing is extracted here. Every network is tested against both kinds of rejected word.
"""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

import neural
from benchmarks._reporting import markdown_table, plus_minus
from benchmarks.stability._data import data_of
from benchmarks.stability._design import GATED, Design, annealed, unit_of
from benchmarks.stability._summary import Row, over_seeds
from nerode._sweeps import Settings

NEGATIVES = ("random", "near")

_LANGUAGE, _MULTIPLE, _MOST_SEEDS = "dyck3", 4, 5
_LONGER = 4  # How many times the usual steps a larger budget has.
_VARIANT = ("negatives", "recipe", "steps", "supervision")


def jobs(design: Design) -> list[Settings]:
    usual, longer = design.annealed_steps, _LONGER * design.annealed_steps
    variants = [
        ("near", "default", usual, "prefix"),
        ("near", "default", longer, "prefix"),
        ("near", "annealed", usual, "prefix"),
        ("near", "annealed", longer, "prefix"),
        ("near", "annealed", longer, "prefix+ssas"),
        ("random", "default", usual, "prefix"),
        ("random", "annealed", usual, "prefix"),
    ]
    seeds = range(min(design.seeds, _MOST_SEEDS))
    return [
        {
            "language": _LANGUAGE,
            "cell": cell,
            "hidden_size": _MULTIPLE * unit_of(_LANGUAGE),
            "train_words": 2 * design.train_words,
            **dict(zip(_VARIANT, variant, strict=True)),
            "seed": seed,
        }
        for variant, cell, seed in itertools.product(variants, GATED, seeds)
    ]


def measure(settings: Settings) -> list[dict[str, Any]]:
    """One row: the settings, and the accuracy on the short test words with each kind of negatives."""
    language = settings["language"]
    data = {kind: data_of(language, settings["train_words"], kind == "random") for kind in NEGATIVES}
    recipe = annealed(settings["steps"])
    if settings["recipe"] == "default":
        # With no patience to run out, it takes all its steps. It still keeps its best weights.
        recipe = dataclasses.replace(neural.Recipe(), max_steps=settings["steps"], patience=settings["steps"])
    network = neural.train(
        data[settings["negatives"]],
        settings["cell"],
        settings["hidden_size"],
        settings["seed"],
        supervision=settings["supervision"],
        recipe=recipe,
        input_size=2 * unit_of(language) + 3,
    ).network
    row = dict(settings)
    for kind, splits in data.items():
        short = splits.tests[0]
        row[f"accuracy_{kind}"] = float(np.mean(network.query(short.words) == short.labels))
    return [row]


def table(rows: Sequence[Row]) -> str:
    """A line for each variant, with the accuracy in percent and its 95% interval."""
    columns = list(itertools.product(NEGATIVES, GATED))
    lines = []
    for variant, group in itertools.groupby(rows, lambda row: [row[name] for name in _VARIANT]):
        own, cells = list(group), []
        for kind, cell in columns:
            shares = ((row["seed"], row[f"accuracy_{kind}"]) for row in own if row["cell"] == cell)
            cells.append(plus_minus(*over_seeds(shares)))
        lines.append([*variant, *cells])
    tested = (f"{cell.upper()} on {kind}" for kind, cell in columns)
    return markdown_table(["Trained on", "Recipe", "Steps", "Supervision", *tested], lines) + "\n"
