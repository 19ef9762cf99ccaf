import json

import pytest

from automata.formats import read_machine
from automata.languages import language, tomita
from automata.words import Words
from neural import cells, load_network


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = ["".join(word) for word in Words.up_to(6, "ab", min_length=1)]
    (tmp_path / "words.csv").write_text("word,label\n" + "".join(f"{w},{int('bb' in w)}\n" for w in words))
    (tmp_path / "bare.txt").write_text("ab\nba\n")
    return tmp_path


def test_a_language_is_learned_and_saved(cli):
    run = cli("train", "tomita4", "--cell", "o2rnn", "-o", "t4.safetensors")
    assert (run.status, run.err) == (0, "")
    assert "converged" in run.out
    words = Words.up_to(8, "01")
    assert load_network("t4.safetensors").query(words).tolist() == tomita(4).query(words).tolist()


def test_options_reach_the_run_and_each_seed_gets_a_file(cli):
    options = "--recipe robustness --epochs 2 --supervision ssas+count --embedding-size 3 --hidden-size 4"
    run = cli(
        "train",
        "--spec",
        "[ab]*bb[ab]*",
        "--data",
        "words.csv",
        *options.split(),
        "--seed",
        3,
        "--seeds",
        2,
        "--json",
    )
    reports = json.loads(run.out)
    assert [report["checkpoint"] for report in reports] == ["network-3.safetensors", "network-4.safetensors"]
    assert [entry["epoch"] for entry in reports[0]["history"]] == [1, 2]
    assert load_network("network-4.safetensors").weights().inputs.shape == (2, 3)


def test_training_goes_on_from_a_checkpoint_and_replaces_no_file_unasked(cli, folder):
    cli("train", "--data", "words.csv", "--cell", "lstm", "--max-steps", 1)
    first = (folder / "network.safetensors").read_bytes()
    more = "--validation words.csv --initial network.safetensors --stop-accuracy 0.9 --json"
    report = json.loads(cli("train", "--data", "words.csv", *more.split()).out)
    assert [report[key] for key in ("cell", "stop_reason", "checkpoint")] == [
        "lstm",
        "accuracy",
        "network2.safetensors",
    ]
    assert (folder / "network.safetensors").read_bytes() == first


def test_a_cell_from_a_file(cli, folder, monkeypatch):
    monkeypatch.setattr(cells, "_registered", {})
    monkeypatch.syspath_prepend(folder)
    script = "import neural, torch\ndef add():\n    neural.register_cell('mine', torch.nn.GRUCell)\n"
    (folder / "mine.py").write_text(script + "    return 'mine'")
    report = json.loads(
        cli("train", "--data", "words.csv", "--cell", "mine.py:add", "--max-steps", 2, "--json").out
    )
    assert (report["cell"], report["backend"]) == ("mine", "torch")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "name a language"),
        ("tomita1 --spec tomita2", "once"),
        ("tomitta1", "neither a file nor"),
        ("tomita1 --cell rnn", "no cell called"),
        ("tomita1 --batch-size 0", "batch_size"),
        ("tomita1 -o missing/a.safetensors", "no folder"),
        ("tomita1 --validation words.csv", "goes with --data"),
        ("--data nothing.csv", "nothing.csv"),
        ("--data bare.txt", "no labelled words"),
        ("--data words.csv -o words.csv", "would replace"),
        ("--data words.csv --supervision ssas", "needs the language"),
        ("--data words.csv --recipe robustness --learning-rate 1e20", "diverged"),
    ],
)
def test_bad_input_gets_one_line(cli, folder, arguments, message):
    run = cli("train", *arguments.split())
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert message in run.err
    assert not list(folder.glob("*.safetensors"))


def test_a_moore_machine_is_learned_and_extracted_again(cli):
    assert "converged" in cli("train", "sum-mod3", "--cell", "lstm", "-o", "sum.safetensors").out
    assert (
        cli("extract", "sum.safetensors", "--method", "merge", "--max-length", 8, "-o", "sum.dot").status == 0
    )
    assert read_machine("sum.dot") == language("sum-mod3")
    assert "saved as .dot or .json" in cli("extract", "sum.safetensors", "-o", "sum.att").err


def test_a_moore_machine_labels_the_words_of_a_file(cli, folder):
    (folder / "digits.txt").write_text(
        "".join(f"{''.join(w)}\n" for w in Words.up_to(4, "012", min_length=1))
    )
    assert cli("train", "sum-mod3", "--data", "digits.txt", "--max-steps", 1, "-o", "sum").status == 0
    assert load_network("sum").output_alphabet == range(3)


def test_the_state_head_is_saved_beside_the_network(cli):
    options = "train", "tomita4", "--max-steps", 1, "-o", "labels", "--state-head"
    assert "needs --supervision ssas" in cli(*options, "states").err
    assert "the same file" in cli(*options, "labels", "--supervision", "ssas").err
    assert cli(*options, "states", "--supervision", "ssas").status == 0
    assert (load_network("labels").task, load_network("states").output_alphabet) == ("accept", range(4))
