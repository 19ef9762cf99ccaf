"""Running the jobs that have not finished yet, and storing each as it ends."""

import contextlib
import datetime
import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from typing import Any

from automata._shared.files import PathLike
from automata.errors import InputError
from nerode._console import status
from nerode._sweeps.store import Record, ResultCheck, Settings, Store, has_result, key_of
from nerode._sweeps.worker import Outcomes, Workers, perform


@dataclass(frozen=True)
class Report:
    """Where a list of jobs stands."""

    records: list[Record]  # Of the jobs that have one, failures included, in the order of the jobs.
    missing: int  # Jobs with no record, such as those of other shards.
    stale: int  # Records in the folder whose settings belong to none of the jobs.
    ran: int = 0
    skipped: int = 0

    @property
    def finished(self) -> list[Record]:
        return [record for record in self.records if record.error is None]

    @property
    def failed(self) -> list[Record]:
        return [record for record in self.records if record.error is not None]


def collect(jobs: Iterable[Settings], folder: PathLike, is_whole: ResultCheck = has_result) -> Report:
    """What the folder holds for these jobs. Nothing is run."""
    store, keys = Store(folder, is_whole), dict.fromkeys(map(key_of, jobs))
    records = [record for key in keys if (record := store.load(key))]
    return Report(records, len(keys) - len(records), len(store.stored_keys() - keys.keys()))


def merge(
    jobs: Iterable[Settings], folder: PathLike, source: PathLike, is_whole: ResultCheck = has_result
) -> int:
    """Copy these jobs' records from another folder, never over a success. Returns how many."""
    if not os.path.isdir(source):
        raise InputError(f"there is no folder {source} to merge; name a shard's NAME.jobs folder")
    theirs = collect(jobs, source, is_whole)
    if not theirs.records and os.listdir(source):  # An empty one is a shard that was dealt no job.
        cure = "every shard must read the same study" if theirs.stale else "name a shard's NAME.jobs folder"
        raise InputError(f"{source} holds no job of this study; {cure}")
    store, copied = Store(folder, is_whole), 0
    store.prepare()
    for record in theirs.records:
        ours = store.load(key_of(record.settings))
        if ours is None or (ours.error is not None and record.error is None):
            store.save(record)
            copied += 1
    return copied


def parse_shard(text: str) -> tuple[int, int]:
    """``i/n`` as ``(i, n)``."""
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard takes i/n with i from 1 to n, such as 1/4, not {text!r}")
    return int(match[1]), int(match[2])


def run_jobs(
    function: Callable[[Any], Any],
    jobs: Iterable[Settings],
    folder: PathLike,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    shard: tuple[int, int] = (1, 1),
    is_whole: ResultCheck = has_result,
) -> Report:
    """Call a module-level ``function(settings)`` for each job that has no result in ``folder``.

    Settings and results pass through JSON. A failed job is recorded, and is tried again by the next run.
    ``workers`` local processes do the work (None: one a core; 0: this process), or else the Dask cluster
    at ``scheduler``. With ``shard=(i, n)``, only the i-th of n parts is run, counting from 1.
    """
    task = f"{function.__module__}:{function.__qualname__}"
    unique = {key_of(settings): json.loads(json.dumps(settings)) for settings in jobs}
    store = Store(folder, is_whole)
    store.prepare()
    # Dealt in the order of the digests, no shard gets all the large networks of a regular grid.
    share = sorted(unique)[shard[0] - 1 :: shard[1]]
    pending = [unique[key] for key in share if not store.has_success(key)]
    if pending:
        if scheduler is not None:
            from nerode._sweeps.cluster import on_cluster

            outcomes = on_cluster(task, pending, scheduler)
        elif workers == 0:
            outcomes = _in_this_process(task, pending)
        else:
            outcomes = _in_processes(task, pending, workers or _cores())
        _store_all(outcomes, store, len(share) - len(pending), len(share))
    now = collect(unique.values(), folder, is_whole)
    return Report(now.records, now.missing, now.stale, len(pending), len(share) - len(pending))


def progress_line(done: int, skipped: int, total: int, failed: int, seconds: float) -> str:
    """``done`` jobs took ``seconds``. They run in no order of size, so they stand for those to come."""
    line = f"{skipped + done:,} of {total:,} jobs" + (f", {failed:,} failed" if failed else "")
    if not done:
        return line
    return (
        f"{line}, about {datetime.timedelta(seconds=round(seconds / done * (total - skipped - done)))} left"
    )


def _store_all(outcomes: Outcomes, store: Store, skipped: int, total: int) -> None:
    """Store each outcome as it comes. A job that failed can come again."""
    start, done, failed = time.monotonic(), set(), set()
    with contextlib.closing(outcomes), status(progress_line(0, skipped, total, 0, 0)) as show:
        for settings, outcome in outcomes:
            store.save(Record(settings, **outcome))
            done.add(key := key_of(settings))
            if "error" in outcome:
                failed.add(key)
            else:
                failed.discard(key)
            show(progress_line(len(done), skipped, total, len(failed), time.monotonic() - start))


def _in_this_process(task: str, jobs: Sequence[Settings]) -> Outcomes:
    for settings in jobs:
        with contextlib.redirect_stdout(sys.stderr):
            outcome = perform(task, json.loads(json.dumps(settings)))
        yield settings, outcome


def _in_processes(task: str, jobs: Sequence[Settings], count: int) -> Outcomes:
    workers, threads = Workers(), ThreadPoolExecutor(count)
    try:
        futures = {threads.submit(workers.run, task, settings): settings for settings in jobs}
        for future in as_completed(futures):
            yield futures.pop(future), future.result()
    finally:
        workers.close()
        threads.shutdown(cancel_futures=True)


def _cores() -> int:
    """The cores that this process may use, which under SLURM are fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
