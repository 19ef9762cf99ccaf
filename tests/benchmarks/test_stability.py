from collections import Counter

import numpy as np
import pytest

from benchmarks import stability
from benchmarks._reporting import CLAIMS_PAGE, filled, interval
from benchmarks.stability import _dyck_training
from benchmarks.stability._claims import claims
from benchmarks.stability._data import data_of
from benchmarks.stability._design import DESIGNS, IDENTITY, METHODS
from benchmarks.stability._job import measure
from benchmarks.stability._summary import jackknife, mean_deviation
from benchmarks.stability._tables import markdown
from nerode._sweeps.tidy import read_csv, write_csv
from neural import Classifier
from tests.conftest import ROOT

RESULTS, PAGE = ROOT / "benchmarks" / "results", ROOT / "benchmarks" / "stability" / "README.md"


@pytest.fixture(scope="module")
def stored():
    return read_csv(RESULTS / "stability.csv")


def test_the_full_grid_is_the_papers():
    jobs = DESIGNS["full"].jobs()
    kinds = Counter((job["language"][:4], job["training"], job["recipe"]) for job in jobs)
    assert kinds == {
        ("tomi", "full", "default"): 1400,
        ("tomi", "partial", "default"): 1400,
        ("dyck", "full", "default"): 800,
        ("tomi", "full", "sgd"): 40,
        ("dyck", "full", "annealed"): 640,
    }
    # Entries of the paper's Table 4.
    counts = {("tomita1", "o2rnn", 1): 21, ("tomita7", "lstm", 5): 3126, ("dyck8", "mirnn", 5): 2561}
    for point, count in counts.items():
        job = next(job for job in jobs if (job["language"], job["cell"], job["multiple"]) == point)
        model = Classifier("01", job["cell"], job["hidden_size"], input_size=job["input_size"])
        assert sum(tensor.numel() for tensor in model.parameters()) == count


def test_the_tiny_study(tmp_path, capsys):
    def run(*arguments):
        stability.main(["--tiny", "--output", str(tmp_path), "--workers", "0", *arguments])
        return capsys.readouterr().out

    table = tmp_path / "stability.csv"
    assert "3 of 5 networks" in run("--shard", "1/2")
    assert not table.exists()
    assert "5 of 5 networks" in run()
    rows = read_csv(table)
    assert Counter(row["method"] for row in rows) == dict.fromkeys(("kmeans", "som", "lstar", "auto"), 5)
    assert all(row["accuracy_bin1"] == 1 for row in rows if row["equals_language"])
    assert any(row["equals_language"] for row in rows)
    assert all(row["validation_accuracy"] > 0.85 for row in rows if row["training"] == "partial")
    assert (tmp_path / "stability.md").read_text(encoding="utf-8") == markdown(rows)
    assert len(list(tmp_path.glob("*.png"))) == 11

    for number in ("8", "10"):
        assert "The stored row is the same." in run("--row", number)
    rows[0]["states"] += 1
    write_csv(table, rows)
    with pytest.raises(SystemExit, match=r"differs.*states"):
        run("--row", "1")


def test_the_tables_summarize_over_seeds():
    rows = [
        {"language": "tomita6", "cell": "gru", "multiple": 2, "training": "full", "recipe": "default"}
        | {"method": method, "seed": seed, "states": states, "equals_language": states == 3}
        | {"training_stop": "converged", "extraction_stop": "tested"}
        | {"network_accuracy_bin0": 1.0, "network_accuracy_bin1": share}
        | {"accuracy_bin0": share, "accuracy_bin1": 0.5, "fidelity_bin0": 0.25, "fidelity_bin1": 0.75}
        for method in ("kmeans", "som", "lstar", "auto")
        for seed, (states, share) in enumerate(((3, 0.8), (40, 0.9), (40, 1.0)))
    ]
    text = markdown(rows)
    assert "| tomita6 | gru | 100.00 ± 0.00 | 90.00 ± 10.00 |" in text
    assert "| tomita6 | gru | 90.00 ± 10.00 | 50.00 ± 0.00 |" in text
    assert "| L* | 90.0 | 50.0 | 10.0 | 25.0 | 3 / 40 / 40 | 1 | tested 3 |" in text
    # Student's factor for three values is 4.303, and the standard error is 10 / √3.
    assert "| gru | 100.0 [100.0, 100.0]; 0.0 | 90.0 [65.2, 114.8]; 10.0 |" in text
    for row in rows[:3]:
        row["accuracy_bin0"] -= 0.35
    assert "| k-means | -35.0 [-35.0, -35.0] | 0.0 [0.0, 0.0] | 1 | 0 | 40 |" in markdown(rows)


def test_the_stored_tables_are_those_of_the_whole_grid(stored):
    assert [[row[name] for name in (*IDENTITY, "method")] for row in stored] == [
        [*(job[name] for name in IDENTITY), method] for job in DESIGNS["full"].jobs() for method in METHODS
    ]
    assert (RESULTS / "stability.md").read_text(encoding="utf-8") == markdown(stored)


def test_the_manual_shows_the_stored_results(stored):
    pages, texts = PAGE.read_text(encoding="utf-8") + CLAIMS_PAGE.read_text(encoding="utf-8"), claims(stored)
    assert filled(pages, "stability", texts) == pages, "run: python -m benchmarks stability --report"
    assert all(text in pages for text in texts.values())


def test_the_claims_follow_the_rows(stored):
    rows = [row | {"accuracy_bin0": 0.75 if row["method"] == "kmeans" else 0.5} for row in stored]
    page = filled(CLAIMS_PAGE.read_text(encoding="utf-8"), "stability", claims(rows))
    assert "| Dyck: clustering is more accurate | +25.0 ± 0.0 |" in page


def test_the_claims_page_is_short():
    assert len(CLAIMS_PAGE.read_text(encoding="utf-8").split()) <= 1_000


def test_the_jackknife_of_a_mean_is_students_interval():
    values = np.array([0.3, 0.9, 0.4, 0.7])
    rows = [{"seed": seed, "value": value} for seed, value in enumerate(values)]
    assert jackknife(lambda some: np.mean([row["value"] for row in some]), rows) == pytest.approx(
        interval(values)
    )


def test_a_deviation_is_over_seeds_and_not_over_the_grid():
    rows = [
        {"language": "dyck2", "cell": cell, "multiple": 2, "share": share}
        for cell, shares in {"gru": (0.8, 0.9, 1.0), "lstm": (0.5, 0.5, 0.5)}.items()
        for share in shares
    ]
    assert mean_deviation(rows, "share") == pytest.approx((10 + 0) / 2)


def test_random_negatives_change_nothing_but_the_rejected_words():
    near, random = (
        [splits.train, splits.validation, *splits.tests]
        for splits in (data_of("dyck2", 1_000), data_of("dyck2", 1_000, random_negatives=True))
    )
    for old, new in zip(near, random, strict=True):
        assert old[old.labels] == new[new.labels]
        assert old.labels.tolist() == new.labels.tolist()
        assert old.words.lengths.tolist() == new.words.lengths.tolist()
    rejected = [word for data in random for word in data[~data.labels].words]
    assert len(set(rejected)) == len(rejected)
    # A near miss nearly always starts with an opening bracket, and a uniform word half of the time.
    assert np.mean([word[0] in "([" for word in rejected]) == pytest.approx(0.5, abs=0.07)


def test_the_ways_to_train_on_dyck_are_compared(tmp_path, capsys):
    stability.main(["--tiny", "--dyck-training", "--output", str(tmp_path), "--workers", "0"])
    rows = read_csv(tmp_path / "stability-dyck-training.csv")
    assert _dyck_training.table(rows) in capsys.readouterr().out
    assert len({(row["accuracy_random"], row["accuracy_near"]) for row in rows}) > len(rows) // 2


def test_the_manual_shows_the_stored_comparison_on_dyck():
    rows, jobs = read_csv(RESULTS / "stability-dyck-training.csv"), _dyck_training.jobs(DESIGNS["full"])
    assert [{name: row[name] for name in jobs[0]} for row in rows] == jobs
    assert _dyck_training.table(rows) in PAGE.read_text(encoding="utf-8")


def test_a_network_that_diverges_is_a_result():
    job = next(job for job in DESIGNS["tiny"].jobs() if job["recipe"] == "sgd")
    job["optimization"]["learning_rate"] = 1e20
    assert "networks stopped: diverged 1." in markdown(measure(job))
