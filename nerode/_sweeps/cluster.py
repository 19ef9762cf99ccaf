"""The same jobs on a Dask cluster.

Settings go out and results come back through the scheduler, so no file system is shared. Each Dask worker
hands its jobs to child processes, as a local sweep does: a job that crashes takes no worker with it, and
when a worker is lost the scheduler gives its jobs to another.
"""

import contextlib
import itertools
import secrets
import threading
from collections.abc import Generator, Sequence
from typing import Any

from automata._extras import require
from automata.errors import InputError, NerodeError
from nerode._console import note
from nerode._sweeps.store import Settings, key_of
from nerode._sweeps.worker import Outcome, Workers

_IN_FLIGHT = 2_000
_IDLE_SECONDS = 30  # A client that was killed cannot say that it has no more jobs.

# On a Dask worker: the processes of each sweep that it serves, and the timer that ends the idle ones.
_lock = threading.Lock()
_sweeps: dict[str, Workers] = {}
_timers: dict[str, threading.Timer] = {}


def on_cluster(
    task: str, jobs: Sequence[Settings], address: str
) -> Generator[tuple[Settings, Outcome], None, None]:
    distributed = require("distributed")
    sweep, waiting, running = secrets.token_hex(4), iter(jobs), {}
    with _connect(distributed, address) as client:
        if not client.nthreads():
            note(f"The scheduler at {address} has no workers yet; waiting for some.")
        completed = distributed.as_completed(loop=client.loop)
        try:
            while True:
                for settings in itertools.islice(waiting, _IN_FLIGHT - len(running)):
                    key = f"nerode-{sweep}{key_of(settings)}"
                    running[key] = settings
                    completed.add(client.submit(_Job(sweep, task, settings), key=key))
                if not running:
                    return
                future = next(completed)
                yield running.pop(future.key), _outcome(distributed, future, address)
                future.release()
        finally:
            if client.status == "running":
                with contextlib.suppress(OSError):
                    client.cancel([distributed.Future(key, client) for key in running])
                    client.run(_stop, sweep, on_error="ignore")


def _connect(distributed: Any, address: str) -> Any:
    try:
        return distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address!r} ({error}); give the address that `dask scheduler` "
            "printed, such as tcp://HOST:8786"
        ) from None


def _outcome(distributed: Any, future: Any, address: str) -> Outcome:
    try:
        return dict(future.result())
    except distributed.KilledWorker as error:
        lost = error.allowed_failures + 1
        return {"error": f"{lost} Dask workers died while they held this job", "attempts": lost}
    except distributed.CancelledError:
        raise NerodeError(
            f"the scheduler at {address} went away; the finished jobs are stored, so run again"
        ) from None
    except Exception as error:
        return {"error": f"the Dask worker could not start the job: {type(error).__name__}: {error}"}


class _Job:
    """A call with its arguments, which Dask would otherwise search for the names of other tasks."""

    def __init__(self, sweep: str, task: str, settings: Settings) -> None:
        self.sweep, self.task, self.settings = sweep, task, settings

    def __call__(self) -> Outcome:
        with _lock:
            workers = _sweeps.setdefault(self.sweep, Workers())
        outcome = workers.run(self.task, self.settings)
        timer = threading.Timer(_IDLE_SECONDS, workers.release_idle)
        timer.daemon = True
        with _lock:
            if self.sweep in _timers:
                _timers[self.sweep].cancel()
            _timers[self.sweep] = timer
        timer.start()
        return outcome


def _stop(sweep: str) -> None:
    """The closed entry stays, so that a job still on its way starts no process."""
    with _lock:
        workers = _sweeps.setdefault(sweep, Workers())
    workers.close()
