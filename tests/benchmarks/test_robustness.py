import dataclasses
import shutil

import numpy as np
import pytest
from scipy import stats

from automata.dfa import DFA
from automata.languages import mod, parity
from automata.markov import EdgeMarkovChain
from benchmarks import robustness
from benchmarks._reporting import CLAIMS_PAGE, filled, interval
from benchmarks.robustness._claims import claims
from benchmarks.robustness._jobs import COLUMNS, DELTAS, Job, _Model, chain, negative_chain
from benchmarks.robustness._plan import SCALES, experiments
from benchmarks.robustness._results import Results, paired
from benchmarks.robustness._tables import tables
from nerode._sweeps.tidy import read_csv, write_csv
from neural import o2rnn_from_dfa


def run(folder, *arguments):
    robustness.main(["--tiny", "--workers", "0", "--output", str(folder), *arguments])


def all_jobs(scale):
    return [job for jobs in experiments(SCALES[scale]).values() for job in jobs]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("robustness")
    run(folder)
    return folder


@pytest.fixture
def table(study, tmp_path, monkeypatch):
    """A copy of the tiny study's CSV, without its jobs. Its figures are not drawn again."""
    monkeypatch.setattr("benchmarks.robustness._figures.draw", lambda results, folder: None)
    return shutil.copy(study / "robustness.csv", tmp_path / "robustness.csv")


@pytest.mark.parametrize(
    ("ours", "dfa", "matrix"),
    [
        (chain(parity(), 0.2), parity(), [[0.2, 0.8, 0], [0.7, 0.2, 0.1]]),
        (chain(parity(), 0.8), parity(), [[0.8, 0.2, 0], [0.1, 0.8, 0.1]]),
        (negative_chain(parity(), "printed"), ~parity(), [[0.7, 0.2, 0.1], [0.8, 0.2, 0]]),
        (negative_chain(parity(), "mirrored"), ~parity(), [[0.2, 0.7, 0.1], [0.8, 0.2, 0]]),
        (chain(mod(3), 0.3), mod(3), [[0.3, 0.6, 0, 0.1], [0, 0.3, 0.7, 0], [0.7, 0, 0.3, 0]]),
        (
            negative_chain(mod(3), "printed"),
            ~mod(3),
            [[0.2, 0.8, 0, 0], [0, 0.7, 0.2, 0.1], [0.2, 0, 0.7, 0.1]],
        ),
    ],
)
def test_the_chains_are_those_of_the_papers_matrices(ours, dfa, matrix):
    theirs = EdgeMarkovChain.from_matrix(dfa, matrix)
    assert ours.dfa == dfa
    np.testing.assert_allclose(ours.emit, theirs.emit)
    np.testing.assert_allclose(ours.stop, theirs.stop)


@pytest.mark.parametrize("scale", SCALES)
def test_each_model_is_trained_once_and_for_the_same_number_of_steps(scale):
    models = [dataclasses.replace(job, kind="") for job in all_jobs(scale) if job.kind != "bounds"]
    assert len(set(models)) == len(models)
    assert {job.epochs * job.train_size for job in models} == {SCALES[scale].steps}


def test_the_interval_is_students():
    values = np.array([61.0, 70.5, np.nan, 66.0, 90.0])
    mean, radius = interval(values)
    expected = stats.ttest_1samp(values, 0, nan_policy="omit").confidence_interval()
    assert (mean - radius, mean + radius) == pytest.approx(expected)


def test_a_network_of_known_errors_is_measured_and_predicted_rightly():
    # The network accepts the words that end in 0. A positive word does so unless its last step is a loop.
    model = _Model(dataclasses.replace(all_jobs("tiny")[0], test_size=2_000))
    ends_in_0 = DFA([[1, 0], [1, 0]], [False, True], parity().alphabet)
    model.run = dataclasses.replace(model.run, network=o2rnn_from_dfa(ends_in_0))
    found = {(row["metric"], row["delta"]): row["value"] for row in model.measurements()}
    on_negatives = 0.7 + 0.1  # They end in a loop, or are empty.
    assert found["negatives_accuracy", None] == pytest.approx(on_negatives, abs=0.05)
    for delta in DELTAS:
        expected = (1 - delta + on_negatives) / 2
        assert (
            found["plain_prediction", delta] == found["guided_prediction", delta] == pytest.approx(expected)
        )
        assert found["accuracy", delta] == pytest.approx(expected, abs=0.04)


def test_the_first_fit_is_each_seeds_own():
    base = dataclasses.asdict(dataclasses.replace(all_jobs("tiny")[0], epochs=3))
    dev = [[0.9, 1, 1], [1, 0.9, 1], [0.9, 0.9, 0.9]]
    rows = [
        base | {"seed": seed, "metric": metric, "delta": delta, "epoch": epoch, "value": value}
        for seed in (2, 0, 1)
        for epoch in (1, 2, 3)
        for metric, delta, value in (
            ("epoch_dev_accuracy", 0.2, dev[seed][epoch - 1]),
            ("epoch_accuracy", 0.85, (10 * epoch + seed) / 100),
        )
    ]
    np.testing.assert_allclose(Results(rows).first_fit("end"), [[2, 1, np.nan], [20, 11, np.nan]])


def test_the_tiny_study_fills_every_table_and_figure(study):
    rows = read_csv(study / "robustness.csv")
    assert tuple(rows[0]) == COLUMNS
    assert {Job.of(row) for row in rows} == set(all_jobs("tiny"))
    texts = tables(Results(rows))
    del texts["stopping"]  # So short a training need never be perfect on the dev words.
    assert not [name for name, text in texts.items() if "–" in text]
    assert [path.read_bytes()[:4] for path in study.glob("*.png")] == [b"\x89PNG"] * 4


def test_the_training_curve_ends_at_the_accuracy_of_the_finished_network(study):
    results = Results(read_csv(study / "robustness.csv"))
    for training in ("end", "ssas", "count"):
        np.testing.assert_allclose(results.by_epoch(training)[-1], results.percent(training))


@pytest.mark.parametrize("kind", ["all", "bounds", "ends"])
def test_a_row_is_the_same_when_rerun_alone_and_a_wrong_one_is_caught(table, kind, capsys):
    rows = read_csv(table)
    index = max(index for index, row in enumerate(rows) if row["kind"] == kind)
    run(table.parent, "--row", str(index + 2))
    value = rows[index]["value"]
    assert f"stored {value}, now {value}" in capsys.readouterr().out
    rows[index]["value"] += 0.5
    write_csv(table, rows)
    with pytest.raises(SystemExit, match="1"):
        run(table.parent, "--row", str(index + 2))


def test_running_one_experiment_keeps_the_rows_of_the_others(table):
    before = table.read_bytes()
    write_csv(table, [row for row in read_csv(table) if row["negatives"] != "mirrored"])
    run(table.parent, "--report")
    run(table.parent, "--only", "mirrored")
    assert table.read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--row", "1"], "lines 2 to"),
        (["--quick"], "another size"),
        (["--tiny", "--workers", "-1"], "--workers"),
    ],
)
def test_a_mistake_is_refused_and_the_results_stay(table, arguments, message, capsys):
    before = table.read_bytes()
    with pytest.raises(SystemExit, match="2"):
        robustness.main(["--output", str(table.parent), *arguments])
    assert message in capsys.readouterr().err
    assert table.read_bytes() == before


def test_the_manual_shows_the_stored_results():
    rows = read_csv(robustness.STORED)
    assert {Job.of(row) for row in rows} == set(all_jobs("full"))
    results = Results(rows)
    texts = tables(results) | claims(results)
    pages = robustness.PAGE.read_text(encoding="utf-8") + CLAIMS_PAGE.read_text(encoding="utf-8")
    assert filled(pages, "robustness", texts) == pages, "run: python -m benchmarks robustness --report"
    assert all(text in pages for text in texts.values())


def test_the_claims_follow_the_rows():
    rows = read_csv(robustness.STORED)
    for row in rows:
        if row["metric"] == "accuracy":
            row["value"] = {"end": 0.5, "ssas": 0.75, "count": 0.7}[row["training"]]
    page = filled(CLAIMS_PAGE.read_text(encoding="utf-8"), "robustness", claims(Results(rows)))
    assert "| Counting gains 5 to 8 | +20.0 ± 0.0 |" in page
    assert "SSAS − count: +5.0 ± 0.0" in page


def test_a_difference_is_over_the_seeds_that_both_have():
    assert paired(np.array([5.0, 7.0]), np.array([1.0, 2.0, 3.0])).tolist() == [4, 5]
    assert paired(np.array([5.0]), np.empty(0)).tolist() == []
