import json
from itertools import product

import pytest
import torch

from automata.formats import read_dfa, read_machine
from automata.languages import tomita
from neural import load_network, o2rnn_from_dfa, save_network
from tests.neural.user_models import Classifier, Tagger, seeded

FACTORIES = """
from automata.oracles import FunctionOracle
from tests.neural.user_models import Classifier, seeded

print("loading")

def oracle():
    return FunctionOracle(lambda word: "000" not in word, "01")

def module():
    return seeded(Classifier)

def broken():
    raise KeyError("weights")
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "models.py").write_text(FACTORIES)
    save_network(o2rnn_from_dfa(tomita(4)), "ours.safetensors")
    torch.save(seeded(Classifier).state_dict(), "theirs.pt")
    (tmp_path / "cut.pt").write_bytes((tmp_path / "theirs.pt").read_bytes()[:900])
    return tmp_path


def test_a_checkpoint_to_a_file(cli, folder):
    run = cli("extract", "ours.safetensors", "-o", "out.dot")
    assert (run.status, run.err) == (0, "")
    assert "4-state DFA" in run.out
    assert "proved" in run.out
    assert read_dfa("out.dot").counterexample(tomita(4)) is None


def test_a_factory_that_prints_leaves_the_json_clean(cli, folder):
    result = json.loads(cli("extract", "models.py:oracle", "--json").out)
    assert result["dfa"] == tomita(4).minimize().to_dict()
    assert result["stop_reason"] == "tested"


def test_a_module_and_its_checkpoint_give_one_dfa(cli, folder):
    options = ("--alphabet", "a,b", "--method", "merge", "--max-states", 3, "--json")
    made, loaded = (
        json.loads(cli("extract", model, *options).out) for model in ("models.py:module", "theirs.pt")
    )
    assert made["dfa"] == loaded["dfa"]
    assert "token ids are a=0, b=1" in loaded["assumptions"]


def test_own_words_and_several_seeds(cli, folder):
    (folder / "words.txt").write_text("".join(f"{n:b}\n" for n in range(400)))
    result = json.loads(cli("extract", "ours.safetensors", "--data", "words.txt", "--seeds", 2, "--json").out)
    assert (result["distinct_languages"], result["sizes"]) == (1, [4, 4])
    assert result["runs"][0]["sample"] == "your words, held out"


def test_several_seeds_still_state_the_assumptions(cli, folder):
    options = ("--alphabet", "a,b", "--method", "merge", "--max-states", 1, "--time-limit", 0)
    assert cli("extract", "theirs.pt", "--seeds", 2, *options).out.count("assumed: token ids are a=0") == 1


def test_a_device_gets_the_precision_that_a_proof_needs(cli, folder, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    assert "cannot be used" in cli("extract", "ours.safetensors", "--device", "cuda:99").err
    assert not torch.backends.cudnn.allow_tf32


def test_the_dfa_never_replaces_the_words(cli, folder):
    words = json.dumps([f"{n:b}" for n in range(400)])
    (folder / "words.json").write_text(words)
    run = cli("extract", "ours.safetensors", "--data", "words.json", "-o", "./words.json")
    assert (run.status, (folder / "words.json").read_text()) == (2, words)
    assert "would replace words.json" in run.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("missing.pt --alphabet a,b", "missing.pt: No such file"),
        ("theirs.pt", "does not hold its alphabet"),
        ("theirs.pt --alphabet a,b,c,d", "4 symbols, but the model has 2 input rows"),
        ("theirs.pt --alphabet ab", "between commas"),
        ("theirs.pt --alphabet a,b --device meta", "cannot be used"),
        ("theirs.pt --alphabet a,,b", "between commas"),
        ("theirs.pt --alphabet a,b --token-ids x,y", "whole numbers"),
        ("theirs.pt --alphabet a,b --device cuda:99", "cannot be used"),
        ("theirs.pt --alphabet a,b --method magic", "method must be"),
        ("theirs.pt --alphabet a,b -o nowhere/out.dot", "no folder nowhere"),
        ("theirs.pt --alphabet a,b --max-states 0", "--max-states"),
        ("cut.pt --alphabet a,b", "truncated"),
        ("ours.safetensors --alphabet a,b", "has the alphabet"),
        ("models.py", "models.py:make_model"),
        ("models.py:absent", "nothing called 'absent'"),
        ("models.py:broken", "KeyError"),
        ("models.py:module", "--alphabet"),
        ("models.py:module --alphabet a,b --nonlinearity relu", "describe a checkpoint"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(cli, folder, arguments, cause):
    run = cli("extract", *arguments.split())
    assert (run.status, run.out) == (2, "")
    (line,) = run.err.removeprefix("loading\n").splitlines()
    assert cause in line


def test_demo(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quick = ("demo", "--language", "tomita4", "--cell", "o2rnn", "--json")
    random_state = torch.get_rng_state()
    result = json.loads(cli(*quick).out)
    assert torch.equal(torch.get_rng_state(), random_state)
    assert result["is_target"] == dict.fromkeys(("lstar", "kmeans", "som", "merge", "kv"), True)
    assert not list(tmp_path.iterdir())

    module, tracker = result["module"], result["tracker"]
    assert module["is_target"]
    assert tracker["is_target"]
    assert (module["verification"]["verdict"], tracker["verification"]["verdict"]) == ("proved", "refuted")
    (tmp_path / "dfa.json").write_text(json.dumps(module["extraction"]["dfa"]))
    (tmp_path / "machine.json").write_text(json.dumps(tracker["extraction"]["machine"]))
    dfa, machine = read_dfa("dfa.json"), read_machine("machine.json")
    for length in range(1, 6):
        assert all(dfa.accepts(word) == (word[-2:] == ("a", "b")) for word in product("ab", repeat=length))
        assert all(machine.output(word) == sum(map(int, word)) % 3 for word in product("012", repeat=length))

    reports = json.loads(cli(*quick, "--reports", "out").out)["reports"]
    for verdict in ("refuted", "proved"):
        found = reports[verdict]["audit"]
        assert (found["verdict"], found["data"]["label_accuracy"]["value"]) == (verdict, 1)
        assert f": {verdict}</title>" in (tmp_path / "out" / f"{verdict}.html").read_text(encoding="utf-8")
    word = reports["refuted"]["audit"]["counterexample"]
    assert load_network("out/refuted.safetensors").accepts(word) != tomita(3).accepts(word)


def test_a_checkpoint_with_many_logits_needs_its_task(cli, folder):
    torch.save(seeded(Tagger).state_dict(), "tagger.pt")
    options = "extract", "tagger.pt", "--alphabet", "a,b,c,d", "--method", "merge", "--max-states", 3
    assert "--task classes" in " ".join(cli(*options).err.split())
    result = json.loads(
        cli(*options, "--task", "classes", "--within", "a.*", "--min-length", 2, "--json").out
    )
    assert result["machine"]["format"] == "nerode-moore"
    assert result["domain"] == "words in the domain of length 2 or more"
