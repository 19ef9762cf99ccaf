"""Minimization against OpenFst and automata-lib, and the active learners against AALpy."""

import argparse
from collections.abc import Sequence

from benchmarks import _learning, _minimization
from benchmarks._timing import machine


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks core", description=__doc__)
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--quick", action="store_true", help="small sizes, to see that everything runs")
    size.add_argument(
        "--large", action="store_true", help="run AALpy at ten times the size as well, which is slow"
    )
    parser.add_argument("--only", choices=["minimization", "learning"], help="run one part")
    chosen = parser.parse_args(arguments)
    print(machine("aalpy", "automata-lib"), flush=True)
    if chosen.only != "learning":
        _minimization.run(chosen.quick, large=not chosen.quick)
    if chosen.only != "minimization":
        _learning.run(chosen.quick, peers_at_ten_times=chosen.large)
