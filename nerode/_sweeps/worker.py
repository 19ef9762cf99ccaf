"""Jobs run in child processes, so that a crash costs one attempt of one job.

Parent and child exchange lines of JSON over the child's stdin and stdout. The child ends when its stdin
closes, which it does however the parent dies. These are plain subprocesses because `multiprocessing`
cannot start one from a Dask worker, and a broken `ProcessPoolExecutor` does not say which job broke it.
"""

import contextlib
import importlib
import json
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Generator, Mapping
from importlib.metadata import version
from typing import IO, Any, cast

from automata._shared import compile_notice

ATTEMPTS = 3

# The parent decides what Ctrl-C means.
_START = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[1:]; "
    f"from {__name__} import serve; serve()"
)
# Sums split among threads round differently, so a job would not be a function of its settings alone.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_COMPILING = "compiling"  # A line that a child may send before a reply.

Outcome = dict[str, Any]  # The fields of a `Record`, less the settings.
Outcomes = Generator[tuple[Mapping[str, Any], Outcome], None, None]  # Each with its job's settings.


def perform(task: str, settings: Mapping[str, Any]) -> Outcome:
    """Call the function ``module:name`` in this process."""
    from automata._shared.results import plain

    module, _, name = task.partition(":")
    outcome: Outcome
    start = time.process_time()
    try:
        function = getattr(importlib.import_module(module), name)
        outcome = {"result": json.loads(json.dumps(plain(function(settings)), allow_nan=False))}
    except (Exception, SystemExit) as error:
        message = " ".join(f"{type(error).__name__}: {error}".split())
        outcome = {"error": message, "traceback": traceback.format_exc()}
    return {**outcome, "cpu_seconds": time.process_time() - start, **_stamp()}


def _stamp() -> Outcome:
    return {"nerode": version("nerode"), "host": socket.gethostname()}


def serve() -> None:
    """The child's life. Whatever a job prints goes to stderr."""
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    waiting: queue.SimpleQueue[str] = queue.SimpleQueue()

    def listen() -> None:
        for line in requests:
            waiting.put(line)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    compile_notice.on_first_compile(lambda: print(_COMPILING, file=replies, flush=True))
    while True:
        outcome = perform(*json.loads(waiting.get()))
        sys.stdout.flush()
        print(json.dumps(outcome), file=replies, flush=True)


class Workers:
    """Child processes: one for each thread that is in `run`, kept for as long as its jobs succeed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[subprocess.Popen[bytes]] = []
        self._busy: set[subprocess.Popen[bytes]] = set()
        self.closed = False

    def run(self, task: str, settings: Mapping[str, Any]) -> Outcome:
        """Do one job, and again in a new process if its own dies or an earlier job may have spoiled it."""
        request = json.dumps([task, settings]).encode() + b"\n"
        for attempt in range(1, ATTEMPTS + 1):
            child, is_new = self._take(may_reuse=attempt == 1)
            reply = _exchange(child, request)
            outcome = {**json.loads(reply), "attempts": attempt} if reply.endswith(b"\n") else None
            with self._lock:
                self._busy.remove(child)
                if outcome is not None and "error" not in outcome and not self.closed:
                    self._idle.append(child)
                    return outcome
            status = _end(child)
            if outcome is not None and is_new:
                return outcome
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        error = f"the job's process died in the last of {ATTEMPTS} attempts: it {how}"
        return {"error": error, "attempts": ATTEMPTS, **_stamp()}

    def release_idle(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for child in idle:
            _end(child)

    def close(self) -> None:
        """End every process now. A `run` in progress raises."""
        with self._lock:
            self.closed = True
            for child in self._busy:
                child.kill()
        self.release_idle()

    def _take(self, may_reuse: bool) -> tuple[subprocess.Popen[bytes], bool]:
        """A process, and whether it is new."""
        with self._lock:
            if self.closed:
                raise InterruptedError("the sweep was stopped")
            is_new = not (may_reuse and self._idle)
            child = _start() if is_new else self._idle.pop()
            self._busy.add(child)
            return child, is_new


def _start() -> subprocess.Popen[bytes]:
    if hasattr(signal, "pthread_sigmask") and threading.current_thread() is not threading.main_thread():
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})  # Inherited, so it covers Python's start.
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _START, *sys.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, **_ONE_THREAD},
    )


def _exchange(child: subprocess.Popen[bytes], request: bytes) -> bytes:
    """The child's reply, which is empty or cut short if it died."""
    requests, replies = cast(IO[bytes], child.stdin), cast(IO[bytes], child.stdout)
    try:
        requests.write(request)
        requests.flush()
    except OSError:
        return b""
    while (reply := replies.readline()).strip() == _COMPILING.encode():
        compile_notice.compiling()
    return reply


def _end(child: subprocess.Popen[bytes]) -> int:
    child.kill()
    with contextlib.suppress(OSError), child:  # Leaving the block closes the pipes.
        pass
    return child.wait()
