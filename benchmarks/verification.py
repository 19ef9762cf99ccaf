"""Verdicts, exact extraction and repair on small networks, and verdicts on a grid of larger ones."""

from __future__ import annotations

import argparse
import statistics
import tempfile
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import extract
import neural
from automata.languages import tomita
from benchmarks import _grid, _partial
from benchmarks._timing import machine, print_table, same_answer, timed

CELLS = ("o2rnn", "gru", "lstm", "mirnn")
SEEDS = range(500, 505)  # Of the small networks. Nothing was developed on these.
PARTS = ("verdicts", "extraction", "repair", "partial", "grid")

_Networks = dict[tuple[str, int, int], Any]


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks verification", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one seed and two languages")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run")
    parser.add_argument("--effort", type=float, help="limit each verdict by this effort, and not by 5 s")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="save the networks here, and reuse them")
    grid = parser.add_argument_group("the grid")
    grid.add_argument("--seeds", type=int, nargs="+", default=(200, 201, 202), help="each gives 18 networks")
    grid.add_argument("--time-limit", type=float, default=60, metavar="SECONDS", help="for each verdict")
    grid.add_argument("--published", type=Path, metavar="FOLDER", help="add those in its models.json")
    grid.add_argument("--train-only", action="store_true", help="fill the --keep folder, and verify none")
    chosen = parser.parse_args(arguments)
    languages, seeds = ((2, 4), SEEDS[:1]) if chosen.quick else (tuple(range(1, 8)), SEEDS)
    print(machine("torch"))
    if {"verdicts", "extraction"} & set(chosen.only):
        networks = _converged(languages, seeds, chosen.keep)
        print(f"\n{len(networks)} of {len(CELLS) * len(languages) * len(seeds)} networks converged.")
        if "verdicts" in chosen.only:
            _verdicts(networks, chosen.effort)
        if "extraction" in chosen.only:
            _extraction(networks)
    if "repair" in chosen.only:
        _repair(languages)
    if "partial" in chosen.only:
        _partial.run(chosen.quick)
    if "grid" in chosen.only:
        _run_grid(chosen)


def _run_grid(chosen: argparse.Namespace) -> None:
    seeds, sizes = (chosen.seeds[:1], _grid.SIZES[:1]) if chosen.quick else (chosen.seeds, _grid.SIZES)
    with tempfile.TemporaryDirectory() as scratch:
        cases = _grid.trained(_grid.designs(seeds, sizes), chosen.keep or Path(scratch))
        if chosen.train_only:
            for case in cases:
                print(f"{case.name}: converged", flush=True)
        else:
            published = _grid.published(chosen.published) if chosen.published else ()
            _grid.run(chain(cases, published), chosen.time_limit)


def _converged(languages: Sequence[int], seeds: range, folder: Path | None) -> _Networks:
    networks = {}
    for key in ((cell, number, seed) for cell in CELLS for number in languages for seed in seeds):
        path = None if folder is None else folder / "{}-tomita{}-{}.safetensors".format(*key)
        if path is not None and path.exists():
            networks[key] = neural.load_network(path)
        elif (run := neural.train(tomita(key[1]), key[0], seed=key[2])).stop_reason == "converged":
            networks[key] = run.network
            if path is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
                neural.save_network(run.network, path)
    return networks


def _verdicts(networks: _Networks, effort: float | None) -> None:
    checks = {}
    for key, network in networks.items():
        dfa = tomita(key[1])
        checks[key] = check = extract.verify(network, dfa, 5 if effort is None else None, effort=effort)
        if check.certificate is not None:
            same_answer(extract.check_certificate(check.certificate, network, dfa), f"the proof of {key}")
        if (word := check.counterexample) is not None:
            same_answer((network.forward_margins([word])[0] > 0) != dfa.accepts(word), f"the fault of {key}")
    rows = []
    for cell in (*CELLS, "all"):
        group = [check for key, check in checks.items() if cell in (key[0], "all")]
        counts = Counter(check.verdict for check in group)
        seconds = [check.seconds for check in group if check.verdict != "unknown"] or [float("nan")]
        decided = f"{1 - counts['unknown'] / max(len(group), 1):.1%}"
        verdicts = [counts[verdict] for verdict in ("proved", "refuted", "unknown")]
        rows.append([cell, len(group), *verdicts, decided, f"{statistics.median(seconds):.2f}"])
    header = ["Cell", "Networks", "Proved", "Refuted", "Unknown", "Decided", "Median seconds to decide"]
    print_table(f"Verdicts at {'5 s' if effort is None else f'effort {effort:g}'} each", header, rows)
    undecided = ["{} tomita{} seed {}".format(*key) for key in checks if checks[key].verdict == "unknown"]
    print(f"\nUnknown: {', '.join(undecided) or 'none'}")


def _extraction(networks: _Networks) -> None:
    exact = {
        key: extract.extract_dfa(network, "auto", time_limit=5).dfa.with_alphabet(tomita(key[1]).alphabet)
        for key, network in networks.items()
    }
    rows = []
    for cell in (*CELLS, "all"):
        hits = [
            dfa.minimize() == tomita(key[1]).minimize()
            for key, dfa in exact.items()
            if cell in (key[0], "all")
        ]
        rows.append([cell, len(hits), sum(hits), f"{sum(hits) / max(len(hits), 1):.1%}"])
    print_table(
        "`auto` returns the exact minimal DFA, at 5 s each", ["Cell", "Networks", "Exact", "Share"], rows
    )


def _repair(languages: Sequence[int]) -> None:
    rows = []
    for cell, number in ((cell, number) for cell in ("o2rnn", "gru") for number in languages):
        network = neural.train(tomita(number), cell, seed=SEEDS[0]).network
        seconds, fixed = timed(lambda: extract.repair(network, tomita(number)))  # noqa: B023
        rows.append([cell, number, fixed.verdicts[0], fixed.rounds, fixed.verdicts[-1], f"{seconds:.1f}"])
    print_table("Repair until proved", ["Cell", "Tomita", "Before", "Rounds", "After", "Seconds"], rows)
