"""Audits of classifiers with many classes and of language models, and audits within a domain."""

import base64
import html
import json
import re
import shlex
from dataclasses import replace

import pytest

from automata.dfa import DFA
from automata.errors import InputError
from automata.languages import Dyck, language, parity, tomita, tomita3_adjacent
from automata.moore import Moore
from automata.oracles import FunctionOracle
from automata.words import Words
from extract._diagnostics import generated_language
from nerode import audit
from neural import o2rnn_from_dfa, wrap
from neural.network import Network
from tests.extract.task_networks import Tracker
from tests.nerode import audits
from tests.nerode.audits import AMPLE, STUCK_SUM, SUM, prose


def test_a_classifier_is_proved_against_a_moore_machine():
    data = {"11": 2, "1": 1, "0": 2}
    report = audit(audits.classifier(SUM), SUM, data, max_length=8, time_limit=AMPLE)
    assert (report.verdict, report.task, report.machine, report.omitted) == ("proved", "classes", SUM, {})
    assert (report.data.label_accuracy.value, report.data.conflicts) == (2 / 3, 1)
    assert report.pumping.margins == pytest.approx([4] * len(report.pumping.margins), abs=0.01)
    assert "gives exactly the specified outputs" in prose(report)
    assert "DFA" not in prose(report).replace("chain's DFA", "")


def test_a_wrong_class():
    report = audits.stuck()
    assert (report.verdict, report.counterexample, report.machine) == ("refuted", ("1",) * 3, STUCK_SUM)
    assert (report.network_output, report.expected_output) == (2, 0)
    assert "the network outputs 2; the specification outputs 0. No shorter word" in prose(report)
    assert json.loads(report.to_json())["specification"] == SUM.to_dict()


def test_the_error_of_a_moore_machine_under_a_chain_is_the_closed_form():
    """Ones are geometric, and the machine is wrong where they number over 2, and not 2 modulo 3."""
    ratio, first = 10 / 11, audits.stuck().shift.stages[0]  # Half of a mean length of 20 are ones.
    exact = ratio**3 - (1 - ratio) * ratio**5 / (1 - ratio**3)
    assert first.report.risk_q == pytest.approx(exact)
    assert first.scores.accuracy.complement().value == pytest.approx(exact, abs=0.05)


def test_an_oracle_whose_classes_are_strings():
    last = Moore([[1, 2], [1, 2], [1, 2]], ["none", "<a>", "b"], "ab")
    oracle = FunctionOracle(
        lambda w: "b" if len(w) > 3 else last.output(w), "ab", output_alphabet=last.output_alphabet
    )
    report = audit(oracle, last, time_limit=0.3)
    assert (len(report.counterexample), report.network_output, report.expected_output) == (4, "b", "<a>")
    assert "the specification outputs <a>" in prose(report)


def test_a_language_model_that_allows_too_much():
    report = audits.lenient()
    assert (report.verdict, report.counterexample, report.threshold) == ("refuted", ("0", "0"), 0.01)
    assert (report.network_output, report.expected_output) == (("0", "1", None), ("1", None))
    assert report.dfa == ~DFA.from_regex("[01]*0000[01]*")
    assert "the network allows 0, 1, the end; the specification allows 1, the end" in prose(report)
    assert {one.scores.fidelity.value for one in report.lengths} == {1}
    assert 0.7 < report.lengths[-1].scores.accuracy.value < 0.95  # About a sixth of the words end in 00.


def test_a_language_model_gets_its_chain():
    """The model shares the probability evenly among what it allows."""
    found = audits.lenient().chain
    assert found.chain.probability(["", "0", "000"]) == pytest.approx([1 / 3, 1 / 9, 1 / 54], rel=0.01)
    assert "nats a symbol, sampled" in prose(audits.lenient())
    assert "nerode shift chain.json" in prose(audits.lenient())


def test_a_language_model_that_cannot_stop_is_proved_on_the_prefixes():
    dfa = DFA.from_regex("(01)*")
    report = audit(audits.language_model(dfa, eos=None), dfa, max_length=6, threshold=0.1, time_limit=AMPLE)
    assert (report.verdict, report.dfa, report.difference) == ("proved", DFA.from_regex("(01)*0?"), None)
    assert "It answers every word as the specification does" in str(report)
    assert "--task next_symbol --threshold 0.1 --spec specification.json --check" in prose(report)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"threshold": 0.9}, "lower the threshold"), ({"spec": "1*", "within": "0+"}, "there are no words")],
)
def test_a_language_model_with_nothing_to_judge(options, cause):
    with pytest.raises(InputError, match=cause):
        audit(audits.language_model(tomita(1)), time_limit=0, **options)


def test_the_generated_language_is_the_same_without_hidden_states():
    model, words = audits.language_model(tomita(3)), Words.up_to(6, "01")
    stateless = Network("01", model.forward_logits, task="next_symbol")
    for network in (model, stateless):
        assert (generated_language(network, 0.01).query(words) == tomita(3).query(words)).all()


def test_a_language_model_without_a_begin_token_may_begin_with_anything():
    model = wrap(Tracker(tomita(1), [[0, 8], [0, 8]]), "01", task="next_symbol")
    stateless = Network("01", model.forward_logits, task="next_symbol", min_length=model.min_length)
    for network in (model, stateless):
        assert generated_language(network, 0.01).query(["0", "011", "10"]).tolist() == [True, True, False]


def test_a_network_is_proved_where_it_is_right():
    network = o2rnn_from_dfa(tomita3_adjacent())
    report = audit(network, "tomita3", within="0*1*0*", min_length=4, max_length=9, time_limit=AMPLE)
    assert (report.verdict, report.difference, report.omitted) == ("proved", None, {})
    assert [(one.min_length, one.max_length) for one in report.lengths] == [(4, 5), (6, 9)]
    assert {(stage.report.risk_q, stage.worst_case.risk) for stage in report.shift.stages} == {(0, 0)}
    assert "on words in the domain of length 4 to 9." in str(report).splitlines()[0]
    assert "every length" not in prose(report)
    assert "--within domain.json --min-length 4 --max-length 9 --spec" in prose(report)


def test_only_words_of_the_domain_are_wrong_or_scored():
    network, words = o2rnn_from_dfa(tomita3_adjacent()), Words.up_to(9, "01", min_length=8)
    report = audit(network, "tomita3", audits.labelled_words(), min_length=8, max_length=9, time_limit=AMPLE)
    wrong = tomita(3).query(words) != tomita3_adjacent().query(words)
    assert report.counterexample in list(words[wrong & (words.lengths == 8)])
    assert (report.data.label_accuracy.words, report.data.label_accuracy.value) == (768, 1 - wrong.mean())
    assert "No shorter word of the domain does this" in str(report)
    assert len(report.difference) == 8


def test_max_length_alone_leaves_longer_words_in_the_verdict():
    assert len(audits.leaky().counterexample) == 21 > audits.leaky().settings["max_length"]
    assert "Add --min-length 0" in str(audits.leaky())
    report = audit(audits.Leaky(), "tomita1", min_length=0, max_length=8, time_limit=0.3)
    assert (report.counterexample, report.domain) == (None, "words of length 0 to 8")
    assert "They agree on every word of the domain" in str(replace(report, exhaustive_length=8))


@pytest.mark.parametrize(
    ("name", "facts", "sentence"),
    [
        ("tomita4", (True, True), "specification is star-free"),
        ("parity", (False, True), "is a solvable group of 2"),
        ("s5", (False, False), "is a non-solvable group of 120"),
    ],
)
def test_it_says_whether_the_specification_is_star_free_and_solvable(name, facts, sentence):
    machine = language(name)
    report = audit(machine, machine, max_states=1, time_limit=0)
    assert (report.algebra.star_free, report.algebra.solvable) == facts
    assert sentence in str(report)
    assert sentence in prose(report)


@pytest.mark.parametrize(
    ("network", "options", "cause"),
    [
        (parity(), {"threshold": 0.1}, "threshold is for language models"),
        (parity(), {"min_length": 9, "max_length": 3}, "there are no words of length 9 to 3"),
        (parity(), {"within": 3}, "within must be a DFA"),
        (o2rnn_from_dfa(parity()), {"spec": SUM}, "needs a network with the task 'classes'"),
        (Moore([[0, 0]], [2], "()"), {"spec": Dyck(1)}, "a Dyck language has none"),
        (SUM, {"data": (["0", "1"], [0])}, "2 words, but 1 labels"),
    ],
)
def test_bad_arguments(network, options, cause):
    with pytest.raises(InputError, match=cause):
        audit(network, **options)


def test_the_command_takes_a_task_and_a_domain(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.py").write_text(
        "from automata.languages import tomita\n"
        "from tests.extract.task_networks import language_model_of\n"
        "make = lambda: language_model_of(tomita(4))\n"
    )
    model = "model.py:make --alphabet 0,1 --bos 2 --eos 2 --task next_symbol"
    scope = f"--within 1.* --max-length 50 --threshold 0.2 --time-limit {AMPLE}"
    run = cli("audit", *f"{model} --spec tomita4 {scope} --json -o page.html".split())
    found = json.loads(run.out)
    assert (found["verdict"], found["domain"]) == ("proved", "words in the domain of length 0 to 50")
    assert "--within '1.*' --max-length 50 --threshold 0.2" in found["settings"]["command"]

    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    for name, content in re.findall(r'download="(.+?)" href="data:.+?;base64,(.+?)"', page):
        (tmp_path / name).write_bytes(base64.b64decode(content))
    check = html.unescape(re.search(r">nerode (verify .*? --check .*?)<", page)[1])
    assert cli(*shlex.split(check)).status == 0
    assert cli("shift", "chain.json", "chain.json").status == 0
    assert cli(*shlex.split(check.replace("--threshold 0.2", ""))).status == 3
