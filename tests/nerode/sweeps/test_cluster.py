"""A real Dask scheduler and two workers, which listen on loopback only."""

import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import pytest

from automata.errors import InputError, NerodeError
from nerode._sweeps.cluster import _round
from nerode._sweeps.experiment import run_experiment
from nerode._sweeps.runner import collect, run_jobs
from nerode._sweeps.study import read_study
from tests.nerode.sweeps.jobs import ENVIRONMENT, gone, grid, square, squares, start_sweep, starts, until

dask = pytest.importorskip("dask")
psutil = pytest.importorskip("psutil")
distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    processes = []

    def start(program, *arguments, **variables):
        home = tmp_path_factory.mktemp(program)
        with (home / "log").open("w") as log:
            command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *LOOPBACK, *arguments]
            environment = ENVIRONMENT | variables
            processes.append(subprocess.Popen(command, cwd=home, env=environment, stdout=log, stderr=log))
        return home

    try:
        announcement = start("scheduler", "--port", "0", "--scheduler-file", "at.json") / "at.json"
        until(lambda: announcement.exists() and announcement.read_text().endswith("}"))
        address = json.loads(announcement.read_text())["address"]
        add_worker = partial(
            start, "worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", "."
        )
        for _ in range(2):
            add_worker()
        yield SimpleNamespace(address=address, processes=processes, add_worker=add_worker)
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_workers_need_none_of_the_studys_files(cluster, own_study, tmp_path):
    jobs = read_study(own_study).jobs
    for name in ("cell.py", "=ends.dot", "own.toml"):
        (tmp_path / name).unlink()
    (there,) = run_jobs(run_experiment, jobs, tmp_path / "there", scheduler=cluster.address).records
    (here,) = run_jobs(run_experiment, jobs, tmp_path / "here", workers=0).records
    assert there.error is None
    assert there.result == here.result


def test_a_crashing_job_takes_no_worker_with_it(cluster, tmp_path, marks):
    jobs = grid(marks, 4)
    jobs[1]["crashes"], jobs[2]["failures"] = 99, 99
    report = run_jobs(square, jobs, tmp_path / "s", scheduler=cluster.address)
    assert (squares(report), len(report.failed)) == ([0, 9], 2)
    assert [process.poll() for process in cluster.processes] == [None] * 3
    until(lambda: all(map(gone, starts(marks))))


@pytest.mark.parametrize("lacking", ["a library", "nerode"])
def test_a_bad_worker_fails_no_job(cluster, tmp_path, marks, lacking):
    (tmp_path / "nerode.py").touch()
    cluster.add_worker(**{"SPOILED": "1"} if lacking == "a library" else {"PYTHONPATH": str(tmp_path)})
    with distributed.Client(cluster.address, set_as_default=False) as client:
        try:
            until(lambda: len(client.nthreads()) == 3)
            report = run_jobs(square, grid(marks, 12), tmp_path / "s", scheduler=cluster.address)
        finally:
            bad = cluster.processes.pop()
            bad.terminate()
            bad.wait()
            until(lambda: len(client.nthreads()) == 2)
    assert squares(report) == [x * x for x in range(12)]
    assert max(record.attempts for record in report.records) == 2


def test_a_second_round_does_not_wait_for_workers_that_left(cluster, marks):
    with distributed.Client(cluster.address, set_as_default=False) as client:
        assert list(_round(client, "no:task", grid(marks, 2), ["departed"], cluster.address)) == []


def test_ctrl_c_ends_the_jobs_on_the_cluster(cluster, tmp_path, marks):
    with start_sweep(grid(marks, 6, held_from=0), tmp_path / "s", scheduler=cluster.address) as sweep:
        try:
            until(lambda: len(starts(marks)) == 2)
            os.killpg(sweep.pid, signal.SIGINT)
            assert sweep.wait(240) == 130
        finally:
            sweep.kill()
        assert "Traceback" not in sweep.stderr.read()
    until(lambda: all(map(gone, starts(marks))))
    assert not list((tmp_path / "s").iterdir())


def test_a_killed_sweep_goes_on_later(cluster, tmp_path, marks):
    jobs, folder = grid(marks, 6, held_from=2), tmp_path / "s"
    with start_sweep(jobs, folder, scheduler=cluster.address) as sweep:
        try:
            until(lambda: len(collect(jobs, folder).finished) == 2 and len(starts(marks)) == 4)
        finally:
            sweep.kill()
    until(lambda: all(map(gone, starts(marks))))
    (marks / "go").touch()
    report = run_jobs(square, jobs, folder, scheduler=cluster.address)
    assert (squares(report), report.skipped) == ([x * x for x in range(6)], 2)


def test_a_worker_killed_midway_loses_no_job(cluster, tmp_path, marks):
    """This test and the next come last, as they take the cluster apart."""
    jobs = grid(marks, 6, held_from=0)
    with ThreadPoolExecutor(1) as thread:
        sweep = thread.submit(run_jobs, square, jobs, tmp_path / "s", scheduler=cluster.address)
        try:
            until(lambda: len(starts(marks)) == 2)
            victim = cluster.processes[-1]
            (child,) = {child.pid for child in psutil.Process(victim.pid).children()} & {*starts(marks)}
            victim.kill()
            until(lambda: gone(child))
        finally:
            (marks / "go").touch()
        assert squares(sweep.result(240)) == [x * x for x in range(6)]
    assert len(starts(marks)) == 7


def test_a_lost_scheduler_ends_the_sweep_and_keeps_its_results(cluster, tmp_path, marks):
    jobs, folder = grid(marks, 2, held_from=1), tmp_path / "s"
    with dask.config.set({"distributed.comm.timeouts.connect": "2s"}), ThreadPoolExecutor(1) as thread:
        sweep = thread.submit(run_jobs, square, jobs, folder, scheduler=cluster.address)
        try:
            until(lambda: sweep.done() or (collect(jobs, folder).finished and starts(marks, 1)))
        finally:
            cluster.processes[0].kill()
        with pytest.raises(NerodeError, match="went away"):
            sweep.result(240)
    report = collect(jobs, folder)
    assert (squares(report), report.missing) == ([0], 1)


def test_no_scheduler(tmp_path, marks):
    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(InputError, match="no Dask scheduler answers"):
            run_jobs(square, grid(marks, 1), tmp_path / "s", scheduler=address)
    with pytest.raises(InputError, match="empty"):
        run_jobs(square, grid(marks, 1), tmp_path / "s", scheduler="")
