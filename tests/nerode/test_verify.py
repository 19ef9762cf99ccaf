import json

import pytest

import neural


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


@pytest.mark.parametrize(
    "options",
    [("--spec", "dyck1"), ("--spec", "1*", "--relation", "same"), ("--spec", "1*", "--check", "no.json")],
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
