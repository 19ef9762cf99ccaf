import csv
import json
import math
import os
import shutil
import signal
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from automata._shared import compile_notice
from automata.errors import FormatError, InputError
from nerode._sweeps.devices import claim
from nerode._sweeps.runner import collect, merge, parse_shard, progress_line, run_jobs
from nerode._sweeps.store import Record, Store, key_of
from nerode._sweeps.tidy import read_csv, write_csv
from tests.conftest import SAMPLES
from tests.nerode.sweeps.jobs import gone, grid, square, squares, start_sweep, starts, until


def test_a_rerun_does_only_new_and_changed_jobs(tmp_path, marks):
    jobs = grid(marks, 4)
    assert squares(run_jobs(square, jobs + jobs, tmp_path / "s", workers=0)) == [0, 1, 4, 9]
    jobs[0] = dict(reversed(jobs[0].items()))
    jobs[1]["x"] = 7
    report = run_jobs(square, jobs, tmp_path / "s", workers=0)
    assert (squares(report), report.ran, report.skipped, report.stale) == ([0, 49, 4, 9], 1, 3, 1)
    assert len(starts(marks)) == 5


def test_failures_and_crashes_cost_no_other_job(tmp_path, marks, capfd):
    jobs = grid(marks, 5)
    jobs[1]["failures"], jobs[2]["crashes"], jobs[3]["crashes"] = 2, 1, 3
    report = run_jobs(square, jobs, tmp_path / "s", workers=2)
    assert squares(report) == [0, 4, 16]
    assert [record.attempts for record in report.records] == [1, len(starts(marks, 1)), 2, 3, 1]
    assert {record.host for record in report.records} == {socket.gethostname()}
    raised, crashed = report.failed
    assert raised.error == "ValueError: not yet"
    assert "in square" in raised.traceback
    assert "killed by signal 9" in crashed.error
    assert all(map(gone, starts(marks)))
    assert capfd.readouterr().out == ""

    (marks / "start-1-0-0").touch()  # Its failures are used up.
    report = run_jobs(square, jobs, tmp_path / "s", workers=1)
    assert (squares(report), report.ran) == ([0, 1, 4, 9, 16], 2)


@pytest.mark.parametrize("failures", [0, 9])
def test_a_job_that_spoils_its_process_fails_no_other(tmp_path, marks, failures):
    jobs = [{**grid(marks, 1)[0], "spoils": True, "failures": failures, "salt": 0}, *grid(marks, 5)[1:]]
    while key_of(jobs[0]) > min(map(key_of, jobs)):  # The order follows the digests.
        jobs[0]["salt"] += 1
    report = run_jobs(square, jobs, tmp_path / "s", workers=1)
    assert (squares(report)[-4:], len(report.failed)) == ([1, 4, 9, 16], failures > 0)
    assert len(set(starts(marks))) == 2


def test_a_record_names_the_workers_release(tmp_path, marks, monkeypatch):
    (tmp_path / "nerode-7.0.dist-info").mkdir()
    (tmp_path / "nerode-7.0.dist-info" / "METADATA").write_text("Name: nerode\nVersion: 7.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("nerode._sweeps.worker.version", lambda name: "the client's")
    assert run_jobs(square, grid(marks, 1), tmp_path / "s", workers=1).records[0].nerode == "7.0"


@pytest.mark.parametrize("success_arrives", ["before", "between the look and the write"])
def test_a_failure_never_replaces_a_success(tmp_path, monkeypatch, success_arrives):
    ours, theirs, job = Store(tmp_path), Store(tmp_path), {"x": 3}
    for error in ("a long first error", "another"):
        ours.save(Record(job, error=error))
        assert ours.load(key_of(job)).error == error
    if success_arrives == "before":
        theirs.save(Record(job, 9))
    else:
        monkeypatch.setattr(ours, "has_success", lambda key: theirs.save(Record(job, 9)))
    ours.save(Record(job, error="late"))
    assert ours.load(key_of(job)) == Record(job, 9)


@pytest.mark.parametrize("how", ["ctrl-c", "kill"])
def test_a_stopped_sweep_leaves_no_process_and_goes_on_later(how, tmp_path, marks):
    jobs, folder = grid(marks, 7, held_from=3), tmp_path / "s"
    with start_sweep(jobs, folder, workers=2) as sweep:
        try:
            until(lambda: len(starts(marks)) == 5 and len(list(folder.glob("*.json"))) == 3)
            if how == "kill":
                sweep.kill()
            else:
                os.killpg(sweep.pid, signal.SIGINT)
            assert sweep.wait(240) == (-signal.SIGKILL if how == "kill" else 130)
            until(lambda: all(map(gone, starts(marks))))
        finally:
            sweep.kill()
        assert "Traceback" not in sweep.stderr.read()
    assert sorted(json.loads(path.read_text())["result"]["square"] for path in folder.iterdir()) == [0, 1, 4]
    (marks / "go").touch()
    report = run_jobs(square, jobs, folder, workers=0)
    assert (squares(report), report.ran) == ([x * x for x in range(7)], 4)


def test_shards_share_out_the_jobs_and_merge(tmp_path, marks):
    jobs = grid(marks, 10)
    ran = [run_jobs(square, jobs, tmp_path / f"s{i}", workers=0, shard=(i, 3)).ran for i in (1, 2, 3)]
    assert ran == [4, 3, 3]
    assert [merge(jobs, tmp_path / "all", tmp_path / f"s{i}") for i in (1, 2, 3, 1)] == [4, 3, 3, 0]
    assert squares(collect(jobs, tmp_path / "all")) == [x * x for x in range(10)]


def test_a_merge_prefers_success(tmp_path, marks):
    jobs = [{**grid(marks, 4)[3], "failures": 1}]
    assert run_jobs(square, jobs, tmp_path / "bad", workers=0).failed
    assert run_jobs(square, jobs, tmp_path / "good", workers=0).finished
    assert merge(jobs, tmp_path / "good", tmp_path / "bad") == 0
    assert merge(jobs, tmp_path / "bad", tmp_path / "good") == 1
    assert squares(collect(jobs, tmp_path / "bad")) == [9]


def test_a_merge_refuses_the_wrong_folder(tmp_path, marks):
    jobs = grid(marks, 2)
    run_jobs(square, jobs[:1], tmp_path / "node" / "s.jobs", workers=0)
    with pytest.raises(InputError, match="name a shard's"):
        merge(jobs, tmp_path / "all", tmp_path / "node")
    with pytest.raises(InputError, match="the same study"):
        merge(jobs[1:], tmp_path / "all", tmp_path / "node" / "s.jobs")


def test_the_main_process_hears_that_a_worker_compiles(tmp_path, marks, monkeypatch):
    heard = []
    monkeypatch.setattr(compile_notice, "_waiting", [lambda: heard.append(True)])
    report = run_jobs(square, [{**grid(marks, 4)[3], "compiles": True}], tmp_path / "s", workers=1)
    assert (squares(report), heard) == ([9], [True])


@pytest.mark.parametrize("text", ["0/4", "5/4", "1/0", "1", "a/b", "-1/4", "/4"])
def test_bad_shards(text):
    with pytest.raises(InputError, match="from 1 to n"):
        parse_shard(text)


@pytest.mark.parametrize(
    "damage", ["cut", "empty", "list", "other job", "no result", "null", "nan", "odd error"]
)
def test_a_damaged_record_is_run_again(damage, tmp_path, marks):
    jobs, folder = grid(marks, 3)[1:], tmp_path / "s"
    run_jobs(square, jobs, folder, workers=0)
    path, other = (folder / f"{key_of(job)}.json" for job in jobs)
    text = path.read_text()
    broken = {"cut": text[:50], "empty": "", "list": "[]", "other job": other.read_text()}
    for name, fields in [
        ("null", {"result": None}),
        ("nan", {"result": math.nan}),
        ("odd error", {"error": []}),
    ]:
        broken[name] = json.dumps(json.loads(text) | fields)
    path.write_text(broken.get(damage, text.replace('"result"', '"x"')))
    report = run_jobs(square, jobs, folder, workers=0)
    assert (squares(report), report.ran) == ([1, 4], 1)


def test_the_draft_of_a_killed_writer_is_removed(tmp_path):
    old, young, foreign = (tmp_path / name for name in (f".{'a' * 16}.tmp", f".{'b' * 16}.tmp", "notes.tmp"))
    for path in (old, young, foreign):
        path.touch()
    for path in (old, foreign):
        os.utime(path, (0, 0))
    Store(tmp_path).prepare()
    assert set(tmp_path.iterdir()) == {young, foreign}


def test_a_stored_record_still_opens_and_a_newer_one_is_refused(tmp_path):
    path = tmp_path / "205d64a9317ba874a4b39827.json"
    shutil.copy(SAMPLES / "job-1.json", path)
    jobs = [{"x": 3, "name": "é"}]
    assert squares(collect(jobs, tmp_path)) == [9]
    path.write_text(path.read_text().replace('"version": 1', '"version": 2'))
    with pytest.raises(FormatError, match=r"version 2 .* upgrade"):
        run_jobs(square, jobs, tmp_path, workers=0)


def test_the_time_left_ignores_skipped_jobs():
    assert progress_line(10, 80, 100, 2, 65.0) == "90 of 100 jobs, 2 failed, about 0:01:05 left"
    assert progress_line(0, 80, 100, 0, 0) == "80 of 100 jobs"


def test_each_worker_gets_the_least_used_gpu(tmp_path):
    seats = [claim(["a", "b"], tmp_path) for _ in range(3)]
    assert [index for index, _ in seats] == [0, 1, 0]
    seats[1][1].release()
    assert claim(["b", "a"], tmp_path)[0] == 0


def test_text_never_becomes_a_formula_or_a_number(tmp_path):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", "＝1", "0110", "1.5", "True", "'a"]
    write_csv(tmp_path / "t.csv", [{"=name": text, "number": -1.5} for text in texts])
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [["'=name", "number"], *(["'" + text, "-1.5"] for text in texts)]


@given(
    st.lists(
        st.none()
        | st.booleans()
        | st.integers()
        | st.floats(allow_nan=False, allow_infinity=False)
        | st.text("=-+@'\",; \t\n01.eTrué", min_size=1, max_size=6)
    )
)
def test_values_come_back_from_the_csv(tmp_path, values):
    rows = [{"row": number, "value": value} for number, value in enumerate(values)]
    write_csv(tmp_path / "t.csv", rows, ["row", "value"])
    assert repr(read_csv(tmp_path / "t.csv")) == repr(rows)
