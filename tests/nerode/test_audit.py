import html
import json
import math
import re
import shlex
import sys
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import quote

import numpy as np
import pytest

from automata._shared import clock
from automata._shared.clock import Deadline
from automata.dfa import DFA
from automata.drawing import _diagram
from automata.errors import InputError, LimitError, WordLengthError
from automata.formats import Samples, write_samples
from automata.languages import Dyck, mod, parity, tomita, tomita3_adjacent
from automata.markov import fit_chain
from automata.oracles import FunctionOracle
from automata.words import Words
from extract import read_certificate
from extract._diagnostics import Acceptance, Comparison, Domain
from nerode import audit
from nerode._audit import sections, shift, wording
from nerode._audit.page import downloads
from neural import o2rnn_from_dfa, save_network
from neural.network import Network
from tests.extract.toy_networks import OneHot
from tests.nerode import audits
from tests.nerode.audits import prose


def test_a_proof():
    report = audits.proved()
    assert (report.verdict, report.counterexample, report.omitted) == ("proved", None, {})
    assert report.dfa == tomita(4).minimize()
    assert {candidate.method for candidate in report.candidates} == {"lstar", "kmeans", "som", "merge"}
    assert {one.scores.accuracy.value for one in report.lengths} == {1}
    assert "accepts exactly the specified language" in prose(report)
    assert "It does not cover TF32" in prose(report)
    assert report.to_html().count('class="diagram"') == 2


def test_a_different_language_keeps_fidelity_and_accuracy_apart():
    report, data = audits.different(), audits.labelled_words()
    assert (report.verdict, "".join(report.counterexample)) == ("refuted", "100110")
    assert (report.exhaustive_length, report.disagreement) == (5, None)
    assert report.data.scores.fidelity.value == 1
    assert (
        report.data.label_accuracy.value == (tomita3_adjacent().query(data.words) == data.labels).mean() < 1
    )
    assert {one.scores.fidelity.value for one in report.lengths} == {1}
    assert report.lengths[0].scores.accuracy.value == 1 > report.lengths[2].scores.accuracy.value
    assert "learned a different automaton" in prose(report)
    assert "The network accepts this word of 6 symbols; the specification rejects it. No shorter" in str(
        report
    )


def test_the_shift_agrees_with_a_sum_over_words_and_with_sampling():
    study = audits.different().shift
    assert [stage.epsilon for stage in study.stages] == pytest.approx(np.linspace(0, 0.8, 9))
    chain = fit_chain(tomita(3), audits.labelled_words().words, match_lengths=True)
    words = Words.up_to(9, "01")
    wrong = tomita(3).query(words) != tomita3_adjacent().query(words)
    for stage in study.stages:
        exact, sampled = stage.report.risk_q, stage.scores.accuracy.complement()
        mass = chain.shifted(stage.epsilon).probability(words)
        assert exact == pytest.approx(mass[wrong].sum(), abs=1e-12)
        assert abs(sampled.value - exact) < 4 * math.sqrt(exact / sampled.words)
        assert exact <= stage.worst_case.risk + 1e-9


def test_data_that_no_chain_describes_are_flagged_and_a_large_product_is_left_out(monkeypatch):
    words = Words.stack([Words.random([20] * 10, "01")] * 30)
    comparison = Comparison(Acceptance(mod(3)), mod(3), tomita(3), Domain(words.alphabet), Deadline(0))
    study = shift.study_shift(comparison, words, "loops", 0.8, 0, Deadline(0))
    report = replace(audits.different(), shift=study)
    assert study.fit.risk.measured == np.mean(mod(3).query(words) != tomita(3).query(words))
    assert {round(stage.report.mean_length_q, 6) for stage in study.stages} == {20}
    assert "not the data" in str(report)
    assert "does not describe your data" in prose(report)

    monkeypatch.setattr(shift, "MAX_UNROLLED_TRANSITIONS", 250)
    study = shift.study_shift(comparison, words, "loops", 0.8, 0, Deadline(0))
    assert {(stage.report.risk_q, stage.worst_case) for stage in study.stages} == {(None, None)}
    assert "both errors are sampled" in prose(replace(report, shift=study))


def test_exact_figures_that_would_outlast_the_time_are_left_out():
    def study(n_states):
        extracted, specified = DFA.random(300, "01", seed=1), DFA.random(n_states, "01", seed=2)
        domain, no_time = Domain(extracted.alphabet), Deadline(0)
        comparison = Comparison(Acceptance(extracted), extracted, specified, domain, no_time)
        return shift.study_shift(comparison, None, "loops", 0.8, 0, no_time)

    assert {stage.report.risk_q for stage in study(300).stages} == {None}
    with pytest.raises(LimitError, match="raise the time limit"):
        study(9000)


def test_the_right_automaton_with_a_leaking_margin():
    report = audits.leaky()
    assert report.dfa == tomita(1).minimize()
    assert (report.verdict, report.counterexample) == ("refuted", ("1",) * 21)
    assert report.pumping.margins == tuple(20.5 - min(n, 30) for n in report.pumping.counts)
    assert len(report.projection.path) == 22
    # Too many words lie below length 21 to try them all, so the page must not call this one the shortest.
    assert report.exhaustive_length < 20
    assert "Shortest wrong word found" in prose(report)
    assert "A shorter one may exist" in prose(report)
    assert "1^21" in report.to_html()


def test_a_length_that_rests_on_a_proof_says_so_unless_a_wrong_word_is_shorter():
    report = audits.leaky()
    check = replace(report.verification, exhaustive_length=5, proved_length=19, link="its forward pass")
    text = prose(replace(report, verification=check, exhaustive_length=19))
    assert "they are proved to agree on every word of up to 19 symbols" in text
    assert "Tested, not proved: its forward pass" in text
    for length, trusted in ((20, 19), (19, -1)):
        assert sections.proved_length(SimpleNamespace(counterexample=("1",) * length), check) == trusted


def test_unknown_is_not_proved_and_missing_sections_give_reasons():
    report = audit(FunctionOracle(lambda word: "000" not in word, "01"), "tomita4", time_limit=0.3)
    assert report.verdict == "unknown"
    assert {"projection", "pumping"} == set(report.omitted)
    for reason in ("not proved right", "no hidden state", "no margin", "needs hidden states", "no data were"):
        assert reason in prose(report)


def test_without_a_specification_nothing_is_called_accuracy_or_wrong():
    report = audit(o2rnn_from_dfa(parity()), max_length=6, time_limit=audits.AMPLE)
    assert (report.verdict, report.against) == ("proved", "extracted DFA")
    assert {(one.scores.accuracy, one.scores.dfa_accuracy) for one in report.lengths} == {(None, None)}
    assert {stage.report.risk_q for stage in report.shift.stages} == {None}
    assert "does not say that the network is right" in prose(report)
    assert "wrong word" not in prose(report)


def test_a_dyck_specification():
    shallow = DFA.from_regex(r"(\((\(\))*\))*")
    report = audit(o2rnn_from_dfa(shallow), Dyck(1), max_length=8, time_limit=audits.AMPLE)
    assert (report.verdict, "".join(report.counterexample), report.exhaustive_length) == (
        "refuted",
        "((()))",
        5,
    )
    assert [margin > 0 for margin in report.pumping.margins[:5]] == [True, True, True, False, False]
    assert "no exact error" in prose(report)
    assert json.loads(report.to_json())["specification"] == "Dyck(1)"


def test_a_model_with_few_positions():
    def margins(words):
        if words.lengths.max() > 24:
            raise WordLengthError("out of positions", int(words.lengths.max()))
        return np.where(tomita(4).query(words), 1.0, -1.0)

    data = Samples(["000", "01" * 12, "01" * 13], [1, 1, 1])
    report = audit(Network("01", margins, assumptions=["a guess"]), "tomita4", data, time_limit=0.3)
    assert (report.verdict, report.length_limit, list(report.omitted)) == ("unknown", 24, ["projection"])
    assert (report.data.label_accuracy.words, report.data.mislabelled) == (2, ("0",) * 3)
    assert report.shift.stages[0].scores.accuracy.lower < 1 - report.shift.stages[0].unread < 1
    for words in ("reads at most 24 symbols", "too long to run", "contradicts 1 label", "loaded: a guess"):
        assert words in prose(report)
    unprovable, too_long = report.verification.notes
    assert unprovable in prose(report)
    assert too_long not in prose(report)
    assert too_long in prose(replace(report, length_limit=20))


@pytest.mark.parametrize(
    ("language", "spec", "wrong", "words"),
    [
        (DFA([[0, 0]], [False], "01"), DFA([[0, 0]], [False], "01"), None, "rejects every word"),
        (DFA([[0, 0]], [False], "01"), mod(100), (), "100 states are more than the 50"),
        (DFA([[0] * 300], [True], range(300)), DFA([[0] * 299], [True], range(299)), (299,), "300 in all"),
        (DFA([[0]], [True], "a"), "(aa)*", ("a",), "would leave this chain as it is"),
    ],
    ids=["empty", "large", "wide", "unary"],
)
def test_extreme_languages(language, spec, wrong, words):
    report = audit(OneHot(language), spec, time_limit=0.2)
    assert report.counterexample == wrong
    assert words in prose(report)


class Slow:
    """It never settles, and its clock runs as for an LSTM of 1,000 units, a hundred times over."""

    alphabet, seconds = "01", 0.0

    def start(self, n):
        return np.full((n, 1), 0.3)

    def step(self, state, symbols):
        self.seconds += 0.2 + 0.01 * len(state)
        return (3.1 * state + 0.37 * symbols[:, None]) % 1

    def select(self, state, rows):
        return state[rows]

    def features(self, state):
        return state

    def margin(self, state):
        return state[:, 0] - 0.5


@pytest.mark.parametrize("spec", [tomita(3), mod(100_000)], ids=["small", "large"])
def test_the_time_limit_holds_for_a_slow_network(spec, monkeypatch):
    network = Slow()
    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=lambda: network.seconds))
    report = audit(network, spec, Words.random([30] * 5000, "01"), max_states=8, time_limit=500)
    assert 250 < network.seconds < 600
    assert report.verdict == "refuted"
    assert report.data.scores.fidelity.words < 5000


def test_a_very_long_wrong_word_stays_short_on_the_page():
    tired = Network("01", lambda words: np.where(tomita(1).query(words), 300_000.5 - words.lengths, -1))
    report = audit(tired, "tomita1", words=["1^300001"], time_limit=0)
    recording = report._workings.recording
    assert (report.verdict, recording.stops[recording.wrong].tolist()) == ("refuted", [300_001])
    assert "1^300001" in prose(report)
    assert max(len(report.to_html()), len(report.to_json())) < 200_000


def test_past_its_limit_the_shift_is_left_out(monkeypatch):
    monkeypatch.setattr(shift, "MAX_TRANSITIONS", 7)
    report = audit(tomita(4), tomita(4), time_limit=0.1)
    assert "Not shown: the chain would have 8 transitions" in prose(report)


def test_a_large_certificate_is_written_beside_the_page(monkeypatch, tmp_path):
    monkeypatch.setattr(downloads, "MAX_EMBEDDED_BYTES", 400)
    report = audits.proved()
    (beside,) = report.save(tmp_path / "my report.html")
    assert read_certificate(beside).to_dict() == report.verification.certificate.to_dict()
    text = (tmp_path / "my report.html").read_text(encoding="utf-8")
    assert f'href="{quote(beside.name)}"' in text
    assert f"--check {shlex.quote(beside.name)}" in html.unescape(text)
    assert "save writes it beside the page" in prose(report)


def test_without_the_plot_extra_the_diagrams_are_tables(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    _diagram._load.cache_clear()
    report = audits.different()
    assert "install the plot extra" in prose(report)
    assert report.to_html().count("<tr data-state") == 10
    assert "Path: 0 → 1 → 2 → 3 → 3 → 3 → 2" in prose(report)
    assert report.to_html().count('<figure class="chart') == 8


@pytest.mark.parametrize("data", [{"0": 0, "1": 1, "11": 0}, (["0", "1", "11"], [0, 1, 0])])
def test_labelled_words_as_train_takes_them(data):
    scored = audit(tomita(1), data=data, time_limit=0).data
    assert (scored.words, scored.label_accuracy.value, scored.mislabelled) == (3, 2 / 3, ("1", "1"))


def test_a_notebook_gets_the_page_in_a_frame():
    report = audits.awkward()
    (framed,) = re.fullmatch(r'<iframe [^<>]* srcdoc="([^"<>]*)"></iframe>', report._repr_html_()).groups()
    assert html.unescape(framed) == report.to_html()


def test_a_file_name_that_is_not_utf8(tmp_path):
    report = audits.proved()
    replace(report, settings=report.settings | {"network": "caf\udce9.pt"}).save(tmp_path / "page.html")
    assert "caf\\udce9.pt" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("share", "text"), [(0, "0%"), (1e-9, "<0.0001%"), (2e-5, "0.002%"), (0.999999, "99.99%"), (1, "100%")]
)
def test_rounding_never_hides_a_mistake(share, text):
    assert wording.percent(share) == text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"spec": 3}, "spec must be"),
        ({"spec": Dyck(1)}, "the network reads"),
        ({"spec": DFA.from_regex("ab")}, "the network reads"),
        ({"data": []}, "holds no words"),
        ({"data": ["012"]}, "not in the alphabet"),
        ({"shift": "sideways"}, "shift must be"),
        ({"epsilon": 3}, "epsilon must be"),
    ],
)
def test_bad_arguments(options, cause):
    with pytest.raises(InputError, match=cause):
        audit(parity(), **options)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_network(o2rnn_from_dfa(tomita(1)), "my $model.safetensors")
    write_samples(Samples(["1", "10", "11"], [1, 0, 1]), "words.tsv")
    return tmp_path


def test_the_command_on_the_page_repeats_the_run(cli, folder):
    options = ["--spec", "1*0?", "--data", "words.tsv", "--max-length", 6, "--time-limit", audits.AMPLE]
    run = cli("audit", "my $model.safetensors", *options, "--json")
    first = json.loads(run.out)
    assert (run.status, first["verdict"], first["counterexample"]) == (0, "refuted", ["0"])
    assert set(first["settings"]["sha256"]) == {"my $model.safetensors", "words.tsv"}
    assert not list(folder.glob("*.html"))

    again = json.loads(cli(*shlex.split(first["settings"]["command"])[1:], "--json").out)
    for key in ("settings", "lengths", "pumping", "data", "candidates"):
        assert again[key] == first[key]
    assert first["settings"]["command"] in html.unescape((folder / "report.html").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-o nowhere/report.html", "no folder nowhere"),
        ("--data words.tsv -o words.tsv", "would replace words.tsv"),
        ("--data missing.tsv", "missing.tsv"),
        ("--spec tomita9", "1 to 7"),
        ("--spec dyck1", "is a language over"),
        ("--shift sideways", "shift must be"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(cli, folder, arguments, cause):
    run = cli("audit", "my $model.safetensors", *arguments.split())
    assert (run.status, run.out) == (2, "")
    (line,) = run.err.splitlines()
    assert cause in line
