"""Which models the robustness study trains.

The paper does not say when training stops. Here every model takes the same number of SGD steps, that of
20 epochs on the paper's 3,200 words, and keeps its last weights. No test word has a say in that.
"""

from dataclasses import dataclass, replace

from benchmarks.robustness._jobs import UNSHIFTED, Job

SUPERVISIONS = ("end", "ssas", "count")
PAIR = SUPERVISIONS[:2]
CELLS = ("lstm", "gru", "elman")
MODULO = ("mod3", "mod4", "mod5")
MIDWAY, LOOPING = 0.5, 0.8  # The deltas of section 5.7's Q and P2.


@dataclass(frozen=True)
class Scale:
    """The size of a study. The defaults are the paper's, but for twice as many seeds.

    Each training size must divide ``steps``. The modulo languages and the other sizes, which are most of the
    work, have at most ``fewer_seeds``.
    """

    seeds: int = 20
    hidden_size: int = 50
    steps: int = 64_000
    train_size: int = 3_200
    other_sizes: tuple[int, ...] = (400, 1_600, 4_000)
    test_size: int = 4_000
    estimator_size: int = 10_000
    fewer_seeds: int = 10


SCALES = {
    "full": Scale(),
    "quick": Scale(2, 16, 48_000, 3_200, (400,), 1_000, 2_000),
    "tiny": Scale(2, 4, 120, 60, (30,), 40, 100),
}


def experiments(scale: Scale) -> dict[str, list[Job]]:
    """The jobs by experiment. No model is in two: the others are compared with those of ``parity``."""
    size = scale.train_size
    base = Job(
        kind="curves",
        language="parity",
        cell="lstm",
        hidden_size=scale.hidden_size,
        training="end",
        seed=0,
        train_size=size,
        test_size=scale.test_size,
        epochs=scale.steps // size,
        train_delta=UNSHIFTED,
        negatives="printed",
    )
    models = {
        "parity": [replace(base, kind="all", training=training) for training in SUPERVISIONS],
        "bounds": [
            Job("bounds", "parity", None, None, None, 0, None, scale.estimator_size, None, UNSHIFTED, None)
        ],
        "mirrored": [replace(base, negatives="mirrored", training=training) for training in PAIR],
        "asymmetry": [replace(base, train_delta=LOOPING)],
        "cells": [replace(base, cell=cell, training=training) for cell in CELLS[1:] for training in PAIR],
    }
    costly = {
        **{
            language: [replace(base, language=language, training=training) for training in PAIR]
            for language in MODULO
        },
        **{
            f"sizes-{training}": [
                replace(base, kind="ends", training=training, train_size=n, epochs=scale.steps // n)
                for n in scale.other_sizes
            ]
            for training in ("end", "count", "ssas")
        },
    }
    return _seeded(models, scale.seeds) | _seeded(costly, min(scale.seeds, scale.fewer_seeds))


def _seeded(models: dict[str, list[Job]], seeds: int) -> dict[str, list[Job]]:
    return {
        name: [replace(job, seed=seed) for job in jobs for seed in range(seeds)]
        for name, jobs in models.items()
    }
