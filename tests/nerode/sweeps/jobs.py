"""Cheap jobs, and the means to watch the processes that run them."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

from automata._shared import compile_notice

# Every worker imports this module, so it does without pytest and the conftest.
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(Path(__file__).resolve().parents[3])}


def square(settings):
    """Leaves a mark for each attempt, and misbehaves as the settings ask."""
    folder, x = Path(settings["marks"]), settings["x"]
    (folder / f"start-{x}-{os.getpid()}-{time.monotonic_ns()}").touch()
    print("chatter")
    if "SPOILED" in os.environ:
        raise RuntimeError("spoiled")
    if settings.get("spoils"):
        os.environ["SPOILED"] = "1"
    if settings.get("compiles"):
        compile_notice.compiling()
    while settings.get("held") and not (folder / "go").exists():
        time.sleep(0.02)
    if len(starts(folder, x)) <= settings.get("crashes", 0):
        os.kill(os.getpid(), signal.SIGKILL)
    if len(starts(folder, x)) <= settings.get("failures", 0):
        raise ValueError("not\nyet")
    return {"square": x * x}


def grid(folder, n, held_from=None):
    """With `held_from`, the jobs from that place in the running order wait for a file called go."""
    from nerode._sweeps.store import key_of

    jobs = [{"marks": str(folder), "x": x} for x in range(n)]
    if held_from is None:
        return jobs
    # The order follows the digests, so a salt puts the free jobs in the lower half of them.
    for job in jobs:
        job |= {"held": job["x"] >= held_from, "salt": 0}
        while (key_of(job) >= "8") != job["held"]:
            job["salt"] += 1
    return jobs


def starts(folder, x="*"):
    """The process of each attempt."""
    return [int(path.name.split("-")[2]) for path in folder.glob(f"start-{x}-*")]


def squares(report):
    return [record.result["square"] for record in report.finished]


def until(condition):
    deadline = time.monotonic() + 240
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def start_sweep(jobs, folder, **options):
    """A sweep in a process group of its own, as a shell would start it."""
    script = (
        "import signal\n"
        "from nerode._sweeps.runner import run_jobs\n"
        f"from {__name__} import square\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "try:\n"
        f"    run_jobs(square, {jobs!r}, {str(folder)!r}, **{options!r})\n"
        "except KeyboardInterrupt:\n"
        "    raise SystemExit(130)\n"
    )
    return subprocess.Popen(
        [sys.executable, "-c", script], env=ENVIRONMENT, stderr=subprocess.PIPE, text=True, process_group=0
    )
