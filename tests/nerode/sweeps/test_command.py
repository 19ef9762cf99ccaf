import json
import shutil

import pytest

import neural
from automata.datasets import Bin, make_splits
from automata.dfa import DFA
from automata.formats import write_dfa
from automata.formats._json import dfa_from_dict
from automata.languages import tomita
from nerode._sweeps.store import Record, Store
from nerode._sweeps.study import read_study
from nerode._sweeps.tidy import read_csv
from tests.conftest import SAMPLES

STUDY = """
languages = ["tomita4"]
seeds = 2
methods = ["kmeans", "lstar"]
[data]
train = 300
validation = 60
tests = [100]
[training]
max_steps = 300
device = "cpu"
[extraction]
clusters = [4, 12]
max_queries = 500
prove = false
"""


@pytest.fixture
def study(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path / "study.toml"


def sweep(cli, *arguments, status=0):
    run = cli("sweep", *arguments, "--json", *["--workers", 0] * ("--merge" not in arguments))
    assert run.status == status, run
    return json.loads(run.out)


def test_the_rows_are_what_the_library_measures(cli, study, tmp_path):
    assert sweep(cli, study)["ran"] == 2
    rows = read_csv(tmp_path / "study.csv")
    assert [(row["seed"], row["method"]) for row in rows] == [
        (s, m) for s in (0, 1) for m in ("kmeans", "lstar")
    ]
    data = make_splits(tomita(4), Bin(300, 2, 50), Bin(60, 2, 50), [Bin(100, 2, 50)], seed=1)
    network = neural.train(data, "gru", 8, 1, recipe=neural.Recipe(max_steps=300)).network
    words = list(data.tests[0].words)
    answers = dict(zip(words, network.query(words), strict=True))
    truth = {word: "000" not in "".join(word) for word in words}
    for row in rows[2:]:
        record = json.loads((tmp_path / "study.jobs" / f"{row['job']}.json").read_text())
        dfa = dfa_from_dict(record["result"]["extractions"][row["method"]]["dfa"], "the record")
        assert (row["hidden_size"], row["training"], row["states"]) == (8, "prefix", dfa.n_states)
        assert row["network_accuracy_bin0"] == sum(answers[w] == truth[w] for w in words) / 100
        assert row["accuracy_bin0"] == sum(dfa.accepts(w) == truth[w] for w in words) / 100
        assert row["fidelity_bin0"] == sum(dfa.accepts(w) == answers[w] for w in words) / 100
        assert row["equals_language"] == (dfa == tomita(4).minimize())


def test_merged_shards_give_the_file_of_one_run(cli, study, tmp_path):
    sweep(cli, study)
    for i in (1, 2):
        summary = sweep(cli, study, "--shard", f"{i}/2", "-o", tmp_path / f"{i}.csv")
        assert (summary["ran"], summary["missing"], (tmp_path / f"{i}.csv").exists()) == (1, 1, False)
    sweep(
        cli, study, "-o", tmp_path / "m.csv", "--merge", tmp_path / "1.jobs", "--merge", tmp_path / "2.jobs"
    )
    assert (tmp_path / "m.csv").read_bytes() == (tmp_path / "study.csv").read_bytes()
    assert sweep(cli, study)["ran"] == 0


def test_a_users_files_are_settings_too(cli, own_study, tmp_path):
    assert sweep(cli, own_study)["ran"] == 1
    assert (tmp_path / "own.csv").read_text().splitlines()[1].startswith("'=ends.dot,cell.py:register,4,")
    assert read_csv(tmp_path / "own.csv")[0]["accuracy_bin0"] == 1
    (before,) = read_study(own_study).jobs
    write_dfa(DFA.from_regex("[ab]*a"), tmp_path / "=ends.dot")
    assert read_study(own_study).jobs[0]["dfa"] != before["dfa"]

    cell = tmp_path / "cell.py"
    cell.write_text(cell.read_text().replace("nn.GRUCell(inputs, hidden)", "1 / 0"))
    summary = sweep(cli, own_study, status=1)
    assert (summary["failed"], summary["stale"]) == (1, 1)
    (row,) = read_csv(tmp_path / "own.csv")
    assert "division by zero" in row["error"]
    assert (
        "hidden: 1 / 0" in json.loads((tmp_path / "own.jobs" / f"{row['job']}.json").read_text())["traceback"]
    )


def test_a_cell_cannot_lean_on_its_neighbours(cli, own_study, tmp_path):
    (tmp_path / "neighbour_of_cell.py").touch()
    (tmp_path / "cell.py").write_text("import neighbour_of_cell")
    run = cli("sweep", own_study)
    assert run.status == 2
    assert "cells: cell.py:register failed" in run.err
    assert "only installed packages" in run.err


def test_the_sample_study(cli):
    summary = json.loads(cli("sweep", SAMPLES / "study-1.toml", "--dry-run", "--json").out)
    assert summary["jobs"] == len(summary["grid"]) == 3 * 2 * 2 * 2 * 2 * 2
    sizes = {(point["language"], point["hidden_size"]) for point in summary["grid"]}
    assert sizes - {("tomita4", 5), ("(01)*1", 5), ("dyck2", 5)} == {
        ("tomita4", 12),
        ("(01)*1", 12),
        ("dyck2", 6),
    }
    assert {point["learning_rate"] for point in summary["grid"]} == {0.01, 0.03}
    assert not (SAMPLES / "study-1.jobs").exists()


def test_a_stored_sweep_needs_no_rerun_and_gives_its_table(cli, tmp_path):
    stored = SAMPLES / "sweep-1"
    sweep(cli, stored / "study.toml", "--merge", stored / "records", "-o", tmp_path / "study.csv")
    assert (tmp_path / "study.csv").read_text() == (stored / "study.csv").read_text()


@pytest.mark.parametrize("result", [None, [], {"network": {"steps": 1}}, {"network": 1, "extractions": {}}])
def test_a_record_that_lacks_its_result_is_still_to_do(cli, tmp_path, result):
    stored = SAMPLES / "sweep-1"
    first = min(shutil.copytree(stored / "records", tmp_path / "study.jobs").iterdir())
    first.write_text(json.dumps(json.loads(first.read_text()) | {"result": result}))
    (tmp_path / "empty").mkdir()
    merge = stored / "study.toml", "-o", tmp_path / "study.csv", "--merge"
    assert sweep(cli, *merge, tmp_path / "empty")["missing"] == 1
    assert sweep(cli, *merge, stored / "records")["missing"] == 0


def test_the_summary_names_failing_hosts_and_mixed_releases(cli, study, tmp_path):
    study.write_text(study.read_text().replace("seeds = 2", "seeds = 3"))
    jobs, store, columns = read_study(study).jobs, Store(tmp_path / "shard"), {"columns": {"states": 1}}
    result = {"network": {"steps": 1}, "extractions": {"kmeans": columns, "lstar": columns}}
    store.prepare()
    store.save(Record(jobs[0], result, nerode="0.1.0", host="a"))
    store.save(Record(jobs[1], result, nerode="0.2.0", host="a"))
    store.save(Record(jobs[2], error="no torch", host="b"))
    out = cli("sweep", study, "--merge", store.folder).out
    assert "failures: b (1)." in out
    assert "releases of Nerode: 0.1.0, 0.2.0." in out


def test_each_test_bin_keeps_its_default_lengths(study):
    study.write_text(STUDY.replace("tests = [100]", "tests = [1, 2, 3]"))
    bins = [Bin(**fields) for fields in read_study(study).jobs[0]["data"]["tests"]]
    assert bins == [Bin(1, 2, 50), Bin(2, 51, 100), Bin(3, 2, 50)]


def test_a_limit_on_training_replaces_the_recipes_and_false_does_not(study):
    study.write_text(STUDY.replace("max_steps = 300", "epochs = [false, 5]"))
    limits = {(job["recipe"]["max_steps"], job["recipe"]["epochs"]) for job in read_study(study).jobs}
    assert limits == {(neural.Recipe().max_steps, None), (None, 5)}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_study_saved_on_windows(encoding, study, tmp_path):
    (tmp_path / "windows.toml").write_bytes(
        STUDY.replace("\n", "\r\n").replace("= 2", "=\xa02").encode(encoding)
    )
    assert read_study(tmp_path / "windows.toml").jobs == read_study(study).jobs


def test_spelling_out_a_default_changes_no_job(study):
    before = read_study(study).jobs
    study.write_text(
        'cells = "GRU"\nhidden_sizes = [8, "2n"]\nsupervision = "prefix"'
        + STUDY.replace("[training]", "[training]\nclip = 1")
    )
    assert read_study(study).jobs == before


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("seed = 3", "unknown key 'seed'; did you mean 'seeds'?"),
        ("[trainig]", "unknown key 'trainig'; did you mean 'training'?"),
        ("[training]\nlearning_rat = 1", "'learning_rat' in [training]; did you mean 'learning_rate'?"),
        ("[training]\nseeds = 2", "belongs at the top"),
        ("[training]\nhidden_size = 2", "'hidden_sizes' belongs at the top"),
        ("[training]\nlearning_rate = false", "not False"),
        ("[training]\nprefixes = False", "true or false in lower case"),
        ("```", "no code fence"),
        ("max_states = 5", "belongs in [extraction]"),
        ("[data]\ntrain = { sise = 5 }", "'sise' in [data.train]; did you mean 'size'?"),
        ("[extraction]\ntime_limit = 5", "limit steps or queries"),
        ("[extraction]\nprove = 'no'", "prove must be true or false"),
        ("[training]\nlearning_rate = nan", "learning_rate must be a number"),
        ("[training]\nlearning_rate = 2024-01-01", "learning_rate must be a number"),
        ("[training]\nrecipe = 'fast'", "no recipe called 'fast'"),
        ("[training]\ndevice = 'tpu'", "device must be"),
        ("[data]\ntrain = 0", "[data]: train: size must be"),
        ("training = 3", "training must be a table"),
        ("cells = ['gruu']", "no cell called 'gruu'"),
        ("cells = ['cell.py']", "name the function"),
        ("cells = []", "cells is empty"),
        ("cells = [gru]", "line 2"),
        ("methods = ['kmean']", "no method called 'kmean'"),
        ("supervision = ['sas']", "not 'sas'"),
        ("hidden_sizes = ['2x']", "multiples such as"),
        ("hidden_sizes = [true]", "whole number"),
        ("seeds = [-1]", "whole number"),
        ("seeds = 99999999999", "limit is 100,000"),
        ("seeds = 60000\nhidden_sizes = [1, 2]", "120,000 jobs"),
        ("version = 2", "upgrade Nerode"),
    ],
)
def test_a_bad_study_is_refused_before_any_work(text, complaint, cli, study, tmp_path):
    study.write_text(f'languages = ["tomita4"]\n{text}')
    run = cli("sweep", study)
    assert (run.status, run.err.count("\n")) == (2, 1)
    assert "study.toml" in run.err
    assert complaint in run.err
    assert list(tmp_path.iterdir()) == [study]


def test_no_file_of_the_users_is_replaced(cli, study, tmp_path):
    (tmp_path / "study.csv").write_text("word,label\n")
    (tmp_path / "study.jobs").mkdir()
    for arguments, complaint in ([], "not written by a sweep"), (["-o", study], "in .csv"):
        run = cli("sweep", study, *arguments)
        assert run.status == 2
        assert complaint in run.err
    assert ((tmp_path / "study.csv").read_text(), study.read_text()) == ("word,label\n", STUDY)


def test_a_table_that_a_spreadsheet_saved_again_is_still_the_sweeps(cli, study, tmp_path):
    (tmp_path / "study.csv").write_text('"language";"cell";"hidden_size";"training";"seed"', "utf-8-sig")
    (tmp_path / "idle.jobs").mkdir()
    run = cli("sweep", study, "--merge", tmp_path / "idle.jobs")
    assert run.status == 0
    assert "from an earlier run" in run.out
