"""The same jobs on a Dask cluster.

Settings go out and results come back through the scheduler, so no file system is shared. Each Dask worker
hands its jobs to child processes, as a local sweep does: a job that crashes takes no worker with it, and
when a worker is lost the scheduler gives its jobs to another.
"""

import itertools
import secrets
import threading
from collections.abc import Sequence
from typing import Any

from automata._shared.extras import require
from automata.errors import InputError, NerodeError
from nerode._console import note
from nerode._sweeps.store import Settings, key_of
from nerode._sweeps.worker import Outcome, Outcomes, Workers

_IN_FLIGHT = 2_000
_POLL_SECONDS = 0.25
_IDLE_SECONDS = 3

_this_thread = threading.local()  # On a Dask worker: its child process, and the timer that ends it when idle.


def on_cluster(task: str, jobs: Sequence[Settings], address: str) -> Outcomes:
    distributed = require("distributed")
    sweep, waiting = secrets.token_hex(4), iter(jobs)
    running: dict[str, Settings] = {}
    with _connect(distributed, address) as client:
        if not client.nthreads():
            note(f"The scheduler at {address} has no workers yet; waiting for some.")
        completed = distributed.as_completed(loop=client.loop)
        while True:
            for settings in itertools.islice(waiting, _IN_FLIGHT - len(running)):
                key = f"nerode-{sweep}{key_of(settings)}"
                running[key] = settings
                completed.add(client.submit(_DaskCall(key, task, settings), key=key))
            if not running:
                return
            future = next(completed)
            yield running.pop(future.key), _outcome(distributed, future, address)
            future.release()


def _connect(distributed: Any, address: str) -> Any:
    if not address.strip():
        raise InputError("--scheduler is empty; give the address that `dask scheduler` printed")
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


class _DaskCall:
    """A call with its arguments, which Dask would otherwise search for the names of other tasks."""

    def __init__(self, key: str, task: str, settings: Settings) -> None:
        self.key, self.task, self.settings = key, task, settings

    def __call__(self) -> Outcome:
        if hasattr(_this_thread, "retirement"):
            _this_thread.retirement.cancel()
        if not hasattr(_this_thread, "workers") or _this_thread.workers.closed:
            _this_thread.workers = Workers()
        workers: Workers = _this_thread.workers
        state = require("distributed").get_worker().state.tasks.get(self.key)
        finished = threading.Event()

        def watch() -> None:
            # Dask marks the task so when its client leaves or is killed, but cannot stop a thread.
            while not finished.wait(_POLL_SECONDS):
                if state is not None and state.state == "cancelled":
                    workers.close()

        threading.Thread(target=watch, daemon=True).start()
        try:
            return workers.run(self.task, self.settings)
        finally:
            finished.set()
            _this_thread.retirement = threading.Timer(_IDLE_SECONDS, workers.release_idle)
            _this_thread.retirement.daemon = True
            _this_thread.retirement.start()
