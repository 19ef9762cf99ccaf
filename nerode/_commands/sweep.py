"""``nerode sweep``."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from automata.errors import InputError
from nerode import _options
from nerode._commands import option
from nerode._console import emit, table
from nerode._destinations import check_destination

if TYPE_CHECKING:
    from nerode._sweeps.runner import Report
    from nerode._sweeps.study import Study

_JOBS_FAILED = 1
_SHOWN_ERRORS = 5
_SHOWN_JOBS = 20


def command(
    study_file: Annotated[Path, typer.Argument(metavar="STUDY", help="A TOML file that describes the grid.")],
    output: Annotated[
        Path | None, option("NAME.csv", "By default beside STUDY, and named after it.", "--output", "-o")
    ] = None,
    workers: Annotated[
        int | None, option("N", "Local processes, by default one a core. 0 starts none.", min=0, max=1024)
    ] = None,
    scheduler: Annotated[str | None, option("ADDRESS", "Run the jobs on this Dask cluster.")] = None,
    shard: Annotated[str | None, option("i/n", "Run only the i-th of n parts, counting from 1.")] = None,
    merge: Annotated[
        list[Path] | None, option("FOLDER", "Run nothing, and take in a shard's NAME.jobs. Can be repeated.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the study and list its jobs.")] = False,
    as_json: _options.Json = False,
) -> int:
    """Train a grid of networks and extract their DFAs, into a CSV.

    Each job is stored in the folder NAME.jobs when it ends, and a rerun does only what is missing.
    The status is 1 if a job failed. A study file can be as short as these lines:

    \b
      languages = ["tomita3", "tomita4"]
      cells = ["gru", "o2rnn"]
      seeds = 3

    Example: nerode sweep study.toml
    """
    from nerode._sweeps import runner
    from nerode._sweeps.experiment import AXES, is_whole, rows_of, run_experiment
    from nerode._sweeps.study import read_study
    from nerode._sweeps.tidy import write_csv

    if scheduler is not None and workers is not None:
        raise InputError("--workers counts local processes, so it does not go with --scheduler")
    if merge and (shard or scheduler or workers is not None or dry_run):
        raise InputError("--merge runs no jobs and goes only with --output and --json")
    part = (1, 1) if shard is None else runner.parse_shard(shard)
    study = read_study(study_file)
    output = output or study_file.with_suffix(".csv")
    _check_output(output)
    folder = output.with_suffix(".jobs")

    if dry_run:
        _preview(study, runner.collect(study.jobs, folder, is_whole), as_json)
        return 0
    if merge:
        merged = sum(runner.merge(study.jobs, folder, source, is_whole) for source in merge)
        report = runner.collect(study.jobs, folder, is_whole)
        deed = f"merged {merged:,}"
    else:
        report = runner.run_jobs(
            run_experiment,
            study.jobs,
            folder,
            workers=workers,
            scheduler=scheduler,
            shard=part,
            is_whole=is_whole,
        )
        deed = f"did {report.ran:,}"
    # A table of part of the grid would pass for the whole.
    if not report.missing:
        write_csv(output, rows_of(report.records, study.varied), [*AXES, *study.varied, "method"])
    _summarize(report, deed, output, folder, as_json)
    return _JOBS_FAILED if report.failed else 0


def _check_output(output: Path) -> None:
    from nerode._sweeps.experiment import AXES

    check_destination(output)
    if output.suffix.lower() != ".csv":
        raise InputError(f"a sweep writes CSV, so end the name {output} in .csv")
    if (folder := output.with_suffix(".jobs")).is_file():
        raise InputError(f"the jobs are kept in a folder called {folder}; choose another --output")
    if output.is_file():
        with output.open("rb") as file:
            start = file.read(256)
        # A spreadsheet may have saved it again, with a byte-order mark, quotes or semicolons.
        if start and not re.match(rb"\W*" + r"\W+".join(AXES).encode(), start):
            raise InputError(f"{output} was not written by a sweep; move it, or choose another --output")


def _preview(study: Study, report: Report, as_json: bool) -> None:
    from automata._shared.results import counted
    from nerode._sweeps.experiment import point_of

    points = [point_of(job, study.varied) for job in study.jobs]
    methods = study.jobs[0]["methods"]
    lines = [table(list(points[0]), [list(point.values()) for point in points[:_SHOWN_JOBS]])]
    if len(points) > _SHOWN_JOBS:
        lines.append("...")
    progress = f"{counted(len(points), 'job')}, {len(report.finished):,} finished"
    lines.append(f"{progress}; methods: {', '.join(methods) or 'none'}")
    summary = {"jobs": len(points), "finished": len(report.finished), "methods": methods, "grid": points}
    emit(summary, as_json, "\n".join(lines))


def _summarize(report: Report, deed: str, output: Path, folder: Path, as_json: bool) -> None:
    from automata._shared.results import counted

    total = len(report.records) + report.missing
    errors = Counter(record.error for record in report.failed)
    hosts = Counter(record.host or "unknown" for record in report.failed)
    releases = sorted({record.nerode or "unknown" for record in report.finished})
    lines = [f"{len(report.finished):,} of {counted(total, 'job')} finished; this run {deed}."]
    lines += [
        f"{counted(count, 'job')} failed: {error}" for error, count in errors.most_common(_SHOWN_ERRORS)
    ]
    if errors:
        failed = counted(len(report.failed), "job")
        lines.append(f"A rerun tries the {failed} again. Tracebacks are in {folder}.")
    if errors and len({record.host for record in report.records}) > 1:
        listed = (f"{host} ({count:,})" for host, count in hosts.most_common(_SHOWN_ERRORS))
        lines.append(f"Hosts with the most failures: {', '.join(listed)}.")
    if len(releases) > 1:
        lines.append(f"The results come from different releases of Nerode: {', '.join(releases)}.")
    if report.stale:
        stale = counted(report.stale, "job")
        lines.append(f"Left out: {stale} in {folder} with settings that the study no longer has.")
    if report.missing:
        lines.append(f"{counted(report.missing, 'job')} still to do; {output} is written when none is.")
        if output.exists():
            lines.append(f"The {output} that is there now is from an earlier run.")
    else:
        lines.append(f"Wrote {output}.")
    summary = {
        "jobs": total,
        "finished": len(report.finished),
        "failed": len(report.failed),
        "missing": report.missing,
        "stale": report.stale,
        "ran": report.ran,
        "skipped": report.skipped,
        "errors": errors,
        "failures_by_host": hosts,
        "releases": releases,
        "csv": None if report.missing else output,
        "folder": folder,
    }
    emit(summary, as_json, "\n".join(lines))
