"""The extraction-stability study: the paper's 3,600 networks and more, each extracted by four methods.

The README.md beside this file gives the design. Finished networks are stored, so the study can be stopped
and started again, split into shards, or sent to a Dask cluster.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from automata.errors import InputError, NerodeError
from benchmarks._reporting import CLAIMS_PAGE, fill_pages
from benchmarks.stability import _dyck_training
from benchmarks.stability._claims import claims
from benchmarks.stability._design import DESIGNS, IDENTITY
from benchmarks.stability._figures import draw_figures
from benchmarks.stability._job import measure
from benchmarks.stability._tables import markdown
from nerode._sweeps import Settings, collect, merge, parse_shard, read_csv, run_jobs, write_csv

__all__ = ["main"]

_ROOT = Path(__file__).resolve().parents[2]
_STORED, _PAGE = _ROOT / "benchmarks" / "results" / "stability.csv", Path(__file__).with_name("README.md")
_DYCK_TRAINING = "stability-dyck-training.csv"


def main(arguments: Sequence[str]) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    full = options.size == "full"
    folder = options.output or _ROOT / ("benchmarks/results" if full else f"build/stability-{options.size}")
    table, jobs = folder / "stability.csv", DESIGNS[options.size].jobs()
    try:
        if options.row is not None:
            _rerun(table, options.row, jobs)
        elif options.dyck_training:
            _compare_dyck_training(folder / _DYCK_TRAINING, options)
        elif options.report or _run(table, jobs, options):
            _report(table)
    except (NerodeError, OSError) as error:
        parser.error(str(error))
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        raise SystemExit(130) from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks stability", description=__doc__)
    parser.set_defaults(size="full")
    size = parser.add_mutually_exclusive_group().add_argument
    size("--quick", dest="size", action="store_const", const="quick", help="a small grid and small budgets")
    size("--tiny", dest="size", action="store_const", const="tiny", help="one network of each kind")
    parser.add_argument("--output", type=Path, metavar="FOLDER", help="where the CSV, tables and figures go")
    place = parser.add_mutually_exclusive_group().add_argument
    place("--workers", type=int, metavar="N", help="local processes; by default one a core, and 0 for none")
    place("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    action = parser.add_mutually_exclusive_group().add_argument
    action("--shard", default="1/1", metavar="i/n", help="run only the i-th of n parts, counting from 1")
    action("--merge", type=Path, nargs="+", metavar="FOLDER", help="take in the shards' stability.jobs")
    action("--report", action="store_true", help="only redraw the tables and figures from the CSV")
    action("--row", type=int, metavar="N", help="run the CSV's N-th row again, and compare")
    action("--dyck-training", action="store_true", help="only compare ways to train on a Dyck language")
    return parser


def _run(table: Path, jobs: list[Settings], options: argparse.Namespace) -> bool:
    """Do what is missing. The CSV is written only when it would hold the whole grid; says whether it was."""
    store = table.with_suffix(".jobs")
    if options.merge:
        for source in options.merge:
            merge(jobs, store, source)
        report = collect(jobs, store)
    else:
        shard = parse_shard(options.shard)
        report = run_jobs(
            measure, jobs, store, workers=options.workers, scheduler=options.scheduler, shard=shard
        )
    seconds = sum(record.cpu_seconds for record in report.finished)
    print(f"{len(report.finished):,} of {len(jobs):,} networks finished, in {seconds:,.0f} CPU seconds.")
    if report.failed:
        failures = (f"{[r.settings[name] for name in IDENTITY]}: {r.error}" for r in report.failed)
        raise SystemExit("\n".join(["These failed, and a rerun tries them again:", *failures]))
    if not report.missing:
        write_csv(table, (row for record in report.finished for row in record.result))
    return not report.missing


def _report(table: Path) -> None:
    rows = read_csv(table)
    text = markdown(rows)
    table.with_suffix(".md").write_text(text, encoding="utf-8")
    if table.resolve() == _STORED:
        fill_pages((_PAGE, CLAIMS_PAGE), "stability", claims(rows))
    figures = draw_figures(rows, table.parent)
    print(f"\n{text}\nThe rows, these tables and {len(figures)} figures are in {table.parent}.")


def _compare_dyck_training(table: Path, options: argparse.Namespace) -> None:
    jobs, store = _dyck_training.jobs(DESIGNS[options.size]), table.with_suffix(".jobs")
    report = run_jobs(
        _dyck_training.measure, jobs, store, workers=options.workers, scheduler=options.scheduler
    )
    if report.failed:
        raise SystemExit(f"A rerun tries the failed jobs again. The first: {report.failed[0].error}")
    rows = [row for record in report.finished for row in record.result]
    write_csv(table, rows)
    text = _dyck_training.table(rows)
    if table.resolve() == _STORED.with_name(_DYCK_TRAINING):
        fill_pages([_PAGE], "dyck", {"training": text})
    print(f"{text}\nThe rows are in {table}.")


def _rerun(table: Path, number: int, jobs: list[Settings]) -> None:
    rows = read_csv(table)
    if not 1 <= number <= len(rows):
        raise InputError(f"{table} has the rows 1 to {len(rows):,}")
    stored = rows[number - 1]
    settings = next((job for job in jobs if all(job[name] == stored[name] for name in IDENTITY)), None)
    if settings is None:
        raise InputError(f"row {number} is not in this grid; give the --quick or --tiny that wrote it")
    (fresh,) = measure(settings, [stored["method"]])
    print(*(f"{name}: {value}" for name, value in fresh.items()), sep="\n")
    if changed := {name: stored.get(name) for name in fresh if fresh[name] != stored.get(name)}:
        raise SystemExit(f"The stored row differs: {changed}")
    print("The stored row is the same.")
