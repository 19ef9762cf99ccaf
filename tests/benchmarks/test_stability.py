from collections import Counter

import pytest

from benchmarks import stability
from benchmarks.stability._design import DESIGNS, IDENTITY, METHODS
from benchmarks.stability._job import measure
from benchmarks.stability._tables import markdown
from nerode._sweeps.tidy import read_csv, write_csv
from neural import Classifier
from tests.conftest import ROOT


def test_the_full_grid_is_the_papers():
    jobs = DESIGNS["full"].jobs()
    kinds = Counter((job["language"][:4], job["training"], job["recipe"]) for job in jobs)
    assert kinds == {
        ("tomi", "full", "default"): 1400,
        ("tomi", "partial", "default"): 1400,
        ("dyck", "full", "default"): 800,
        ("tomi", "full", "sgd"): 40,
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
    assert "2 of 4 networks" in run("--shard", "1/2")
    assert not table.exists()
    assert "4 of 4 networks" in run()
    rows = read_csv(table)
    assert Counter(row["method"] for row in rows) == dict.fromkeys(("kmeans", "som", "lstar", "auto"), 4)
    assert all(row["accuracy_bin1"] == 1 for row in rows if row["equals_language"])
    assert any(row["equals_language"] for row in rows)
    assert all(row["validation_accuracy"] > 0.85 for row in rows if row["training"] == "partial")
    assert (tmp_path / "stability.md").read_text(encoding="utf-8") == markdown(rows)
    assert len(list(tmp_path.glob("*.png"))) == 9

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


def test_the_stored_tables_are_those_of_the_whole_grid():
    table = ROOT / "benchmarks" / "results" / "stability.csv"
    rows = read_csv(table)
    assert [[row[name] for name in (*IDENTITY, "method")] for row in rows] == [
        [*(job[name] for name in IDENTITY), method] for job in DESIGNS["full"].jobs() for method in METHODS
    ]
    assert table.with_suffix(".md").read_text(encoding="utf-8") == markdown(rows)


def test_a_network_that_diverges_is_a_result():
    job = DESIGNS["tiny"].jobs()[-1]
    job["optimization"]["learning_rate"] = 1e20
    assert "networks stopped: diverged 1." in markdown(measure(job))
