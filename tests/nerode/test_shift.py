import json
import math
from pathlib import Path

import pytest

from automata.languages import mod, parity
from automata.markov import read_chain, write_chain
from automata.words import Words
from bounds import exact_risk
from tests.automata.markov.reference import geometric, paper_chain


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, chain in (("p", paper_chain(0.2)), ("q", paper_chain(0.85)), ("other", geometric(0.5))):
        write_chain(chain, f"{name}.json")
    (tmp_path / "words.txt").write_text("0\n10\n0\n01\n")
    (tmp_path / "broken.json").write_text('{"format": "nerode-chain", ')


def test_two_chain_files(cli):
    run = cli("shift", "p.json", "q.json")
    assert run.status == 0
    assert "1.87969" in run.out
    assert "VACUOUS" in run.out
    assert "not applicable" in run.out
    assert "Risk" not in run.out


def test_a_language_alone_is_enough(cli, tmp_path):
    options = ["--length", 6, "--worst-case", "--save", "out", "--plot", "shift.svg", "--steps", 2, "--json"]
    result = json.loads(cli("shift", "--spec", "parity", "--classifier", "mod3", *options).out)
    assert result["epsilon"] == pytest.approx(0.2)
    assert result["risk_q"] == pytest.approx(exact_risk(mod(3), parity(), read_chain("out/q.json")))
    worst = result["worst_case"]["risk"]
    assert (
        result["risk_q"] < worst == pytest.approx(exact_risk(mod(3), parity(), read_chain("out/worst.json")))
    )
    by_name = {bound["name"]: bound for bound in result["bounds"]}
    assert by_name["Lemma 4.2"]["vacuous"]
    assert not by_name["Theorem 4.6"]["applicable"]
    assert len(result["curve"]["reports"]) == 3
    assert "<svg" in (tmp_path / "shift.svg").read_text()


def test_long_wrong_words_are_short_and_keep_their_probability(cli, monkeypatch):
    monkeypatch.setattr("bounds._report._MAX_SAMPLED_SYMBOLS", 0)
    run = cli("shift", "--spec", "parity", "--classifier", "mod3", "--length", 1500, "--time-limit", 0)
    assert f"1^1500 (10^{1500 * math.log10(0.6):.1f})" in run.out


def test_words_are_fitted_and_a_shift_is_found_without_loops(cli):
    assert cli("shift", "words.txt", "--spec", "parity", "--save", "out").status == 0
    assert read_chain("out/p.json").length_distribution(3) == pytest.approx([0, 0.5, 0.5, 0])
    assert '"random" shift' in cli("shift", "--spec", "tomita5").out


def write_words(name, words):
    Path(name).write_text("".join("".join(word) + "\n" for word in words))
    return words


def test_files_of_disjoint_lengths_are_at_distance_two(cli):
    write_words("short.txt", Words.random([*range(20, 30)] * 60, "01"))
    long = write_words("long.txt", Words.random([*range(31, 51)] * 30, "01"))
    arguments = ["shift", "short.txt", "long.txt", "--spec", "parity", "--classifier", "mod3", "--worst-case"]
    result = json.loads(cli(*arguments, "--epsilon", 0.1, "--json").out)
    assert result["distance"]["lower"] == pytest.approx(2, abs=1e-12)
    assert not result["warnings"]
    measured = (mod(3).query(long) != parity().query(long)).mean()
    assert result["fit_q"]["risk"]["measured"] == measured == pytest.approx(result["risk_q"], abs=0.06)
    assert all(31 <= len(error["word"]) <= 50 for error in result["likeliest_errors"])
    assert result["worst_case"]["epsilon"] == 0.1


def test_a_misfit_is_the_first_thing_said(cli):
    write_words("few.txt", list(Words.random([20] * 10, "01")) * 30)
    run = cli("shift", "few.txt", "--spec", "parity", "--classifier", "mod3")
    assert run.out.startswith("WARNING: The chain fitted to few.txt does not describe its words")
    assert "measured on the words" in run.out
    assert "for the two chains" in run.out


def test_p_is_given_other_lengths(cli):
    assert cli("shift", "p.json", "--q-lengths", "2-6:2", "--save", "out").status == 0
    assert read_chain("out/q.json") == paper_chain(0.2).with_lengths([2, 4, 6])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "--spec parity"),
        ("missing.json", "missing.json"),
        ("broken.json", "not valid JSON"),
        ("words.txt", "--spec"),
        ("p.json q.json --epsilon 0.1", "either"),
        ("p.json q.json --q-lengths 3", "either"),
        ("p.json --q-lengths 3 --epsilon 0.1", "either"),
        ("p.json --q-lengths 9-3", "31-50"),
        ("p.json --q-lengths 0-3", "no word of length 0"),
        ("p.json --length 3", "either"),
        ("p.json --classifier parity", "--spec"),
        ("p.json --worst-case", "--classifier"),
        ("p.json --plot shift.bmp", ".png"),
        ("p.json --save .", "would replace p.json"),
        ("--spec q.json --save .", "would replace q.json"),
        ("other.json --spec parity --classifier mod3", "the chain is over"),
        ("--spec dyck1", "not a regular"),
    ],
)
def test_bad_input_gets_one_line(cli, arguments, message):
    run = cli("shift", *arguments.split())
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert message in run.err
