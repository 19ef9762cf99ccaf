"""The experiments of Dan, Bastani and Roth's paper on robust generalization.

The README.md beside this file has the design and the tables. An interrupted run goes on where it stopped.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from automata.errors import InputError, NerodeError
from benchmarks._reporting import CLAIMS_PAGE, fill_pages
from benchmarks.robustness._claims import claims
from benchmarks.robustness._jobs import COLUMNS, Job, Row, measure
from benchmarks.robustness._plan import SCALES, experiments
from benchmarks.robustness._results import Results
from benchmarks.robustness._tables import tables
from nerode._sweeps import read_csv, run_jobs, write_csv

ROOT = Path(__file__).resolve().parents[2]
STORED, PAGE = ROOT / "benchmarks" / "results" / "robustness.csv", Path(__file__).with_name("README.md")


def main(arguments: Sequence[str]) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    usual = STORED.parent if options.scale == "full" else ROOT / "build" / f"robustness-{options.scale}"
    table = (options.output or usual).resolve() / STORED.name
    try:
        if options.row is not None:
            _rerun(table, options.row)
            return
        if not options.report:
            _run(experiments(SCALES[options.scale]), table, options)
        _report(table)
    except (NerodeError, OSError) as error:
        parser.exit(2, f"error: {error}\n")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks robustness",
        description=__doc__,
        epilog="example: python -m benchmarks robustness --quick --only parity mirrored",
    )
    scale, action = parser.add_mutually_exclusive_group(), parser.add_mutually_exclusive_group()
    for name, text in (
        ("quick", "small networks and two seeds"),
        ("tiny", "only a check that all parts run"),
    ):
        scale.add_argument(f"--{name}", dest="scale", action="store_const", const=name, help=text)
    parser.set_defaults(scale="full")
    names = list(experiments(SCALES["tiny"]))
    action.add_argument("--only", nargs="+", choices=names, metavar="NAME", help=f"of {', '.join(names)}")
    action.add_argument("--report", action="store_true", help="redo the tables and figures from the CSV")
    action.add_argument("--row", type=int, metavar="LINE", help="measure this line of the CSV again, alone")
    parser.add_argument("--output", type=Path, metavar="FOLDER", help="where the CSV is, or is to go")
    parser.add_argument("--workers", type=int, metavar="N", help="processes; by default one a core")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    return parser


def _read(table: Path) -> list[Row]:
    rows = read_csv(table)
    if not rows or not set(COLUMNS) <= rows[0].keys():
        raise InputError(f"{table} holds no results of this study; choose another --output")
    return rows


def _run(plan: dict[str, list[Job]], table: Path, options: argparse.Namespace) -> None:
    """An experiment enters the CSV once all its seeds are done. The rows of the others stay."""
    if options.workers is not None and options.workers < 0:
        raise InputError(f"--workers must be 0, for this process, or more, not {options.workers}")
    rows: dict[Job, list[Row]] = defaultdict(list)
    for row in _read(table) if table.exists() else ():
        rows[Job.of(row)].append(row)
    order = [job for jobs in plan.values() for job in jobs]
    if rows.keys() - order:
        raise InputError(f"{table} holds a study of another size; move it, or choose another --output")
    failures = []
    for name in options.only or plan:
        jobs, store = map(asdict, plan[name]), table.with_suffix(".jobs")
        done = run_jobs(measure, jobs, store, workers=options.workers, scheduler=options.scheduler)
        seconds = sum(record.cpu_seconds for record in done.records)
        print(f"{name}: {len(done.finished)} of {len(plan[name])} jobs, {seconds:.0f} CPU s", file=sys.stderr)
        failures += done.failed
        if not done.failed:
            for record in done.finished:
                rows[Job.of(record.settings)] = [{**record.settings, **row} for row in record.result]
            write_csv(table, (row for job in order for row in rows[job]), COLUMNS)
    if failures:
        sys.exit(f"{len(failures)} jobs failed, and a rerun retries them. The first: {failures[0].error}")


def _rerun(table: Path, line: int) -> None:
    """Repeat the job behind a line, and hold all its rows against the stored ones."""
    rows = _read(table)
    if not 2 <= line <= len(rows) + 1:
        raise InputError(f"{table} has its measurements on lines 2 to {len(rows) + 1}, not on line {line}")
    job = Job.of(rows[line - 2])
    again = {_what(row): row["value"] for row in measure(asdict(job))}
    own = {number: row for number, row in enumerate(rows, 2) if Job.of(row) == job}
    changed = [number for number, row in own.items() if again.get(_what(row)) != row["value"]]
    print(job)
    for number in dict.fromkeys([line, *changed]):
        row = own[number]
        print(f"line {number}, {row['metric']}: stored {row['value']}, now {again.get(_what(row))}")
    print(f"{len(own) - len(changed)} of this job's {len(own)} rows are the same")
    if changed:
        sys.exit(1)


def _what(row: Row) -> tuple[str, float | None, int | None]:
    return row["metric"], row["delta"], row["epoch"]


def _report(table: Path) -> None:
    """Print the tables and draw the figures. The stored study's tables and claims go into the docs."""
    from benchmarks.robustness._figures import draw

    results = Results(_read(table))
    texts = tables(results)
    for name, text in texts.items():
        print(f"{name.capitalize()}\n\n{text}")
    if table == STORED:
        fill_pages((PAGE, CLAIMS_PAGE), "robustness", texts | claims(results))
    draw(results, table.parent)
    print(f"The measurements are in {table}, and the figures beside it.")
