"""How often a network trained on a state-tracking task gives back exactly that task's Moore machine."""

import argparse
from collections import Counter
from collections.abc import Sequence

from automata.languages import language
from benchmarks._timing import machine, print_table
from extract import extract_moore
from neural import train


def _row(task: str, cell: str, seeds: range) -> list[object]:
    target = language(task).minimize()
    runs = [run for seed in seeds if (run := train(target, cell, seed=seed)).stop_reason == "converged"]
    found = [extract_moore(run.network, seed=run.seed) for run in runs]
    exact = [extraction for extraction in found if extraction.machine == target]
    endings = Counter(extraction.stop_reason for extraction in exact)
    others = sorted(extraction.machine.n_states for extraction in found if extraction.machine != target)
    return [
        task,
        cell,
        f"{len(runs)} of {len(seeds)}",
        len(exact),
        *(endings[reason] for reason in ("proved", "tested", "approximate")),
        ", ".join(map(str, others)),
    ]


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks state_tracking", description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=["sum-mod5", "s3", "flip-flop"])
    parser.add_argument("--cells", nargs="+", default=["gru", "lstm"])
    parser.add_argument("--seeds", type=int, default=20, help="how many for each task and cell")
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args(arguments)
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    print(machine("torch"))
    print_table(
        "Default training, and then default extraction",
        [
            "Task",
            "Cell",
            "Converged",
            "Exact machine",
            "Proved",
            "Tested",
            "Approximate",
            "States of the others",
        ],
        [_row(task, cell, seeds) for task in options.tasks for cell in options.cells],
    )
