import json

import pytest
import torch

import neural
from automata.dfa import DFA
from automata.formats import write_machine
from automata.languages import language
from automata.moore import Moore
from tests.extract.task_networks import classifier_of, language_model_of


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("verify") / "network.safetensors"
    neural.save_network(neural.train("tomita1", "o2rnn").network, path)
    return path


def test_a_proof_is_saved_and_checked_again(cli, model, tmp_path):
    proof = tmp_path / "proof.json"
    run = cli("verify", model, "--spec", "tomita1", "--certificate", proof, "--effort", 1, "--json")
    assert (run.status, json.loads(run.out)["verdict"]) == (0, "proved")
    assert cli("verify", model, "--spec", "1*", "--check", proof).status == 0
    run = cli("verify", model, "--spec", "tomita4", "--check", proof)
    assert run.status == 3
    assert "another language" in run.out


def test_refuted_is_status_1_and_unknown_is_status_3(cli, model, tmp_path):
    run = cli("verify", model, "--spec", "tomita4", "--certificate", tmp_path / "proof.json")
    assert run.status == 1
    assert "rejects 0," in run.out
    assert not (tmp_path / "proof.json").exists()
    assert cli("verify", model, "--spec", "tomita4", "--relation", "subset", "--effort", 1).status == 0
    assert cli("verify", model, "--spec", "tomita1", "--time-limit", 0).status == 3


def test_the_empty_word_can_be_left_out(cli, model):
    run = cli("verify", model, "--spec", "1+")
    assert (run.status, "--skip-empty-word" in run.out) == (1, True)
    run = cli("verify", model, "--spec", "1+", "--skip-empty-word", "--effort", 1)
    assert (run.status, "assumed: the empty word is in the language" in run.out) == (0, True)
    assert cli("verify", model, "--spec", "11+", "--skip-empty-word").status == 1


def saved(module, path):
    torch.save(module.state_dict(), path)
    return path


@pytest.mark.parametrize(
    ("spec", "narrow", "wide"),
    [
        ("1*|00", ("--within", "1*0?"), ("--within", "1*0*")),
        ("1*|00", ("--min-length", 3), ("--min-length", 2)),
    ],
)
def test_a_domain_and_its_certificate(cli, model, tmp_path, spec, narrow, wide):
    claim, proof = ("verify", model, "--spec", spec), tmp_path / "proof.json"
    assert cli(*claim, *wide).status == 1
    run = cli(*claim, *narrow, "--certificate", proof, "--json")
    assert (run.status, bool(json.loads(run.out)["domain"])) == (0, True)
    assert cli(*claim, *narrow, "--check", proof).status == 0
    assert cli(*claim, *wide, "--check", proof).status == 3
    assert cli(*claim, "--check", proof).status == 3


def test_words_past_the_greatest_length_do_not_count(cli, model):
    claim = ("verify", model, "--spec", "1*|0000", "--effort", 0.1, "--max-length")
    assert cli(*claim, 4).status == 1
    assert cli(*claim, 3).status == 0
    run = cli("verify", model, "--spec", "1*", "--max-length", 3)
    assert (run.status, "on words of length 0 to 3" in run.out) == (0, True)


def test_a_moore_machine_by_name_and_by_file(cli, tmp_path):
    machine, proof = language("sum-mod3"), tmp_path / "proof.json"
    model = ["verify", saved(classifier_of(machine), tmp_path / "sum.pt"), "--alphabet", "0,1,2"]
    run = cli(*model, "--spec", "sum-mod3")
    assert (run.status, "--task classes" in run.err, "--task next_symbol" in run.err) == (2, True, True)

    model += ["--task", "classes"]
    assert cli(*model, "--spec", "sum-mod3", "--certificate", proof).status == 0
    for name in ("sum.dot", "sum.json"):
        write_machine(machine, tmp_path / name)
        assert cli(*model, "--spec", tmp_path / name, "--check", proof).status == 0

    write_machine(Moore(machine.transitions, [0, 2, 1], machine.alphabet), tmp_path / "other.dot")
    run = cli(*model, "--spec", tmp_path / "other.dot", "--json")
    report = json.loads(run.out)
    assert (run.status, {report["network_output"], report["expected_output"]}) == (1, {1, 2})

    table = [*machine.transitions.tolist(), machine.transitions[machine.start].tolist()]
    write_machine(Moore(table, [*machine.outputs, 2], machine.alphabet, start=3), tmp_path / "empty.dot")
    assert cli(*model, "--spec", tmp_path / "empty.dot").status == 1
    assert cli(*model, "--spec", tmp_path / "empty.dot", "--skip-empty-word").status == 0


def test_a_language_model_and_its_threshold(cli, tmp_path):
    path = saved(language_model_of(DFA.from_regex("(ab)*")), tmp_path / "model.pt")
    model = ["verify", path, "--alphabet", "a,b", "--task", "next_symbol", "--bos", 2, "--eos", 2]
    assert cli(*model, "--spec", "(ab)*").status == 0
    assert cli(*model, "--spec", "(ab|b)*").status == 1
    run = cli(*model, "--spec", "(ab)*", "--threshold", 0.6)
    assert (run.status, "a probability of 0.5" in run.out) == (1, True)


@pytest.mark.parametrize(
    "options",
    [
        ("--spec", "dyck1"),
        ("--spec", "1*", "--within", "dyck1"),
        ("--spec", "1*", "--min-length", 3, "--max-length", 2),
        ("--spec", "1*", "--threshold", 0.1),
        ("--spec", "1*", "--task", "classes"),
        ("--spec", "1*", "--task", "sort"),
        ("--spec", "s3"),
        ("--spec", "1*", "--relation", "same"),
        ("--spec", "1*", "--check", "no.json"),
    ],
)
def test_bad_input_is_one_line(cli, model, options):
    run = cli("verify", model, *options)
    assert (run.status, run.err.count("\n"), run.out) == (2, 1, "")


def test_the_certificate_never_replaces_the_model(cli, model):
    assert "would replace" in cli("verify", model, "--spec", "1*", "--certificate", model).err


def test_training_until_proved_saves_a_network_that_verify_proves(cli, tmp_path):
    path = tmp_path / "network.safetensors"
    run = cli("train", "tomita2", "--cell", "o2rnn", "--max-steps", 2, "--until-proved", "-o", path, "--json")
    report = json.loads(run.out)
    assert (run.status, report["repair"]["verdicts"][0]) == (0, "refuted")
    assert cli("verify", path, "--spec", "tomita2", "--check", report["certificate"]).status == 0
    assert cli("train", "dyck1", "--until-proved", "-o", path).status == 2
