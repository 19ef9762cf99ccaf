"""The same jobs on a Dask cluster.

Settings go out and results come back through the scheduler, so no file system is shared. Each Dask worker
hands its jobs to child processes, as a local sweep does: a job that crashes takes no worker with it, and
when a worker is lost the scheduler gives its jobs to another.

A worker that lacks a library or has a broken GPU fails quickly, and so is dealt most of the queue. Its jobs
are therefore run again, on the workers that failed least.
"""

import itertools
import pickle
import secrets
import socket
import statistics
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from automata._shared.extras import require
from automata._shared.results import counted
from automata.errors import InputError, NerodeError
from nerode._console import note
from nerode._sweeps.store import Settings, key_of
from nerode._sweeps.worker import Outcome, Outcomes, Workers

_IN_FLIGHT = 2_000
_ROUNDS = 3
_POLL_SECONDS = 0.25
_IDLE_SECONDS = 3

_this_thread = threading.local()  # On a Dask worker: its child process, and the timer that ends it when idle.


def on_cluster(task: str, jobs: Sequence[Settings], address: str) -> Outcomes:
    with _connect(require("distributed"), address) as client:
        if not client.nthreads():
            note(f"The scheduler at {address} has no workers yet; waiting for some.")
        ended, failed, attempts = Counter[str](), Counter[str](), Counter[str]()
        trusted: list[str] | None = None
        for _ in range(_ROUNDS):
            failures = []
            for settings, outcome, worker in _round(client, task, jobs, trusted, address):
                attempts[key := key_of(settings)] += outcome.get("attempts", 1)
                yield settings, {**outcome, "attempts": attempts[key]}
                if worker is not None:
                    ended[worker] += 1
                    if "error" in outcome:
                        failed[worker] += 1
                        failures.append((settings, worker))
            if not failures:
                return
            shares = {worker: failed[worker] / max(ended[worker], 1) for worker in _present(client, address)}
            usual = statistics.mean(shares.values() or [0])
            trusted = [worker for worker, share in shares.items() if share <= usual]
            jobs = [settings for settings, worker in failures if worker not in trusted]
            if not trusted or not jobs:
                return
            note(f"Trying {counted(len(jobs), 'failed job')} again on other workers.")


def _round(
    client: Any, task: str, jobs: Sequence[Settings], workers: list[str] | None, address: str
) -> Iterator[tuple[Settings, Outcome, str | None]]:
    """Each job with its outcome and its worker. A round for some workers ends when they are gone."""
    distributed = require("distributed")
    name, waiting = secrets.token_hex(4), iter(jobs)
    running: dict[str, Settings] = {}
    completed = distributed.as_completed(loop=client.loop)
    while True:
        for settings in itertools.islice(waiting, _IN_FLIGHT - len(running)):
            key = f"nerode-{name}{key_of(settings)}"
            running[key] = settings
            completed.add(client.submit(_portable(_DaskCall(key, task, settings)), key=key, workers=workers))
        if not running:
            return
        while workers is not None and not completed.has_ready():
            if _present(client, address).isdisjoint(workers):
                return
            time.sleep(_POLL_SECONDS)
        future = next(completed)
        outcome = _outcome(distributed, future, address)
        worker = outcome.pop("worker", None)
        yield running.pop(future.key), outcome, worker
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


def _present(client: Any, address: str) -> set[str]:
    try:
        return set(client.nthreads())
    except (OSError, AttributeError):  # A client that has closed itself has no scheduler to ask.
        raise _went_away(address) from None


def _went_away(address: str) -> NerodeError:
    return NerodeError(f"the scheduler at {address} went away; the finished jobs are stored, so run again")


def _outcome(distributed: Any, future: Any, address: str) -> Outcome:
    try:
        return dict(future.result())
    except distributed.KilledWorker as error:
        lost = error.allowed_failures + 1
        return {"error": f"{lost} Dask workers died while they held this job", "attempts": lost}
    except distributed.CancelledError:
        raise _went_away(address) from None
    except Exception as error:
        return {"error": f"Dask could not deliver the job: {type(error).__name__}: {error}"}


def _portable(call: Callable[[], Outcome]) -> Callable[[], Outcome]:
    """The call as a closure, which Dask sends whole. So even a worker without Nerode says who it is."""
    content, get_worker = pickle.dumps(call), require("distributed").get_worker

    def portable() -> dict[str, Any]:
        try:
            outcome = pickle.loads(content)()
        except Exception as error:
            outcome = {"error": f"the Dask worker could not start the job: {type(error).__name__}: {error}"}
        return {**outcome, "host": socket.gethostname(), "worker": get_worker().address}

    return portable


class _DaskCall:
    """One job, as a Dask worker does it."""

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
