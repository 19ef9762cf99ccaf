"""Verdicts on networks with many classes, on language models, and within domains."""

import numpy as np
import pytest

from automata.dfa import DFA
from automata.errors import InputError
from automata.languages import tomita
from automata.moore import Moore
from automata.oracles import FunctionOracle
from automata.words import Words
from extract import check_certificate, read_certificate, verify, write_certificate
from neural import wrap
from neural.protocols import RecurrentSource
from tests.extract.task_networks import classifier_of, language_model_of

SUM = Moore([[q, (q + 1) % 3, (q + 2) % 3] for q in range(3)], range(3), "012")
DYCK = DFA.from_regex("(a(ab)*b)*")
WORDS = Words.up_to(3, "012", min_length=1)


def settle(network, machine, **options):
    return verify(network, machine, None, effort=0.5, **options)


def language_model(dfa=DYCK, **options):
    return wrap(language_model_of(dfa, **options), dfa.alphabet, task="next_symbol", bos=2, eos=2)


@pytest.mark.parametrize(
    "finish",
    [
        lambda logits: logits,
        lambda logits: logits[:, -1],
        lambda logits: logits.softmax(-1),
        lambda logits: logits.log_softmax(-1).flatten(0, 1),
        lambda logits: logits.transpose(0, 1),
        lambda logits: logits.transpose(1, 2),
    ],
)
def test_classes_are_read_in_any_layout_and_proved(finish):
    network = wrap(classifier_of(SUM, finish=finish), "012", task="classes")
    assert isinstance(network, RecurrentSource)
    assert network.query(WORDS).tolist() == SUM.query(WORDS).tolist()
    np.testing.assert_allclose(network.logits(WORDS), 4 * np.eye(3)[SUM.query(WORDS)] - 4, atol=1e-3)
    np.testing.assert_allclose(network.forward_logits(WORDS), network.logits(WORDS), atol=1e-4)
    assert "of length 1 or more" in str(check := settle(network, SUM))
    assert check.verdict == "proved"


def test_logits_that_are_nearly_one_hot_do_not_pass_for_probabilities():
    network = wrap(
        classifier_of(SUM, finish=lambda logits: (8 * logits - 16).sigmoid()), "012", task="classes"
    )
    assert settle(network, SUM).verdict == "proved"


def test_a_row_that_is_taken_for_padding_is_named():
    network = wrap(language_model_of(DYCK), "a", task="next_symbol", bos=2)
    assert any("input row 0, which is taken for padding" in sentence for sentence in network.assumptions)


def test_an_altered_machine_is_refuted_and_its_certificate_refused(tmp_path):
    network = wrap(classifier_of(SUM), "012", task="classes")
    altered = Moore([[0, 1, 2], [1, 2, 0], [2, 0, 2]], range(3), "012")
    check = settle(network, altered)
    assert (check.counterexample, check.network_output, check.expected_output) == (("2", "2"), 1, 2)
    assert "gives 1 for 22, and the machine 2" in str(check)
    write_certificate(settle(network, SUM).certificate, tmp_path / "proof.json")
    certificate = read_certificate(tmp_path / "proof.json")
    assert check_certificate(certificate, network, SUM)
    assert not check_certificate(certificate, network, altered)
    object.__setattr__(certificate, "dfa", relabelled := Moore(SUM.transitions, [0, 2, 1], "012"))
    assert "wrong sign" in check_certificate(certificate, network, relabelled).reason


def test_a_late_fault_among_classes_is_pumped():
    class Tired:
        alphabet = SUM.alphabet

        def query(self, words):
            return ["lost" if word.count("2") > 40 else SUM.output(word) for word in words]

    check = settle(Tired(), SUM)
    assert (check.counterexample, check.network_output, check.family.first) == (("2",) * 41, "lost", 41)


@pytest.mark.parametrize("finish", [lambda logits: logits, lambda logits: logits.log_softmax(-1)])
def test_a_language_model_is_proved_at_a_threshold_between_its_probabilities(finish):
    network = language_model(finish=finish)
    check = settle(network, DYCK)
    assert check.verdict == "proved"
    assert check_certificate(check.certificate, network, DYCK)
    # What is not allowed has 1 / (e^8 + 2) at most, and what is has e^8 / (2 e^8 + 1) at least.
    for threshold, verdict in [(3.3e-4, "refuted"), (3.5e-4, "proved"), (0.49, "proved"), (0.5, "refuted")]:
        assert settle(network, DYCK, threshold=threshold).verdict == verdict
    for threshold in (3.3e-4, 0.5):
        object.__setattr__(check.certificate, "scope", f"where a probability above {threshold} allows")
        assert "wrong sign" in check_certificate(check.certificate, network, DYCK, threshold=threshold).reason


def test_a_verdict_says_that_other_tokens_are_left_out():
    logits = np.log([[0.02, 0.02, 0.96]])  # The symbol, stopping, and a token that the alphabet lacks.
    model = wrap(
        None,
        "a",
        task="next_symbol",
        eos=1,
        start=np.zeros,
        step=lambda state, ids: state,
        output=lambda state: logits.repeat(len(state), 0),
    )
    check = settle(model, DFA.from_regex("aa*"), threshold=0.1)
    assert "gives stopping a probability of 0.5" in check.mistake
    assert "\nassumed: probabilities are shared out without the 1 other token" in str(check)


def test_a_language_model_that_stops_at_the_wrong_depth_is_refuted():
    deeper = DFA.from_regex("(a(a(ab)*b)*b)*")
    check = settle(language_model(), deeper)
    assert (check.counterexample, check.network_output, check.expected_output) == (
        ("a", "a"),
        ("b",),
        ("a", "b"),
    )
    assert settle(language_model(), DFA.from_regex("(ab)*"), relation="superset").verdict == "proved"
    assert "gives stopping a probability" in str(settle(language_model(), DYCK - DFA.from_words([""], "ab")))


def test_a_claim_within_a_domain_needs_to_hold_only_there():
    network = wrap(classifier_of(Moore.from_dfa(tomita(4))), "01")
    longer = tomita(4) ^ DFA.from_words(["11", "0110"], "01")
    assert settle(network, longer, min_length=3).counterexample == tuple("0110")
    check = settle(network, longer, min_length=5)
    assert "on words of length 5 or more" in str(check)
    assert check_certificate(check.certificate, network, longer, min_length=5)
    assert not check_certificate(check.certificate, network, longer)
    object.__setattr__(check.certificate, "scope", "")
    assert not check_certificate(check.certificate, network, longer)
    assert settle(network, longer, within=DFA.from_regex("(0|10)*")).verdict == "proved"
    assert settle(network, longer, within=DFA.from_regex("0.*", "01")).counterexample == tuple("0110")


def test_no_word_outside_the_lengths_is_asked():
    def fussy(word):
        assert 3 <= len(word) <= 20
        return len(word) != 20

    assert (
        len(
            settle(
                FunctionOracle(fussy, "01"), ~DFA.from_words([], "01"), min_length=3, max_length=20
            ).counterexample
        )
        == 20
    )
    assert (
        settle(FunctionOracle(fussy, "01"), ~DFA.from_words([], "01"), min_length=3, max_length=19).verdict
        != "refuted"
    )


def test_a_model_without_an_answer_for_the_empty_word_is_judged_on_the_others():
    network = wrap(lambda ids: ids.float().mean(1) * 4 - 2.1, "01")
    assert settle(network, DFA.from_regex("1*", "01")).counterexample == tuple("011")


def test_step_functions_take_a_task():
    table = np.array(SUM.transitions)
    network = wrap(
        None,
        "012",
        task="classes",
        start=lambda n: np.zeros(n, int),
        step=lambda q, ids: table[q, ids],
        output=lambda q: np.eye(3)[q],
    )
    assert network.query(WORDS).tolist() == SUM.query(WORDS).tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: wrap(classifier_of(SUM), "012"), "3 logits a word.*'classes'.*'next_symbol'"),
        (lambda: wrap(classifier_of(SUM), "012", task="class"), "task is 'accept'"),
        (lambda: wrap(classifier_of(SUM), "012", task="next_symbol", eos=3), "none for token 3"),
        (lambda: wrap(classifier_of(SUM), "012", task="classes").margins(["0"]), "extract_moore"),
        (lambda: language_model().query(["a"]), "extract_chain"),
        (lambda: verify(language_model(), Moore([[0, 0]], [2], "ab")), "against a DFA"),
        (lambda: verify(language_model(), DYCK, threshold=1), "below 1"),
        (
            lambda: verify(wrap(classifier_of(SUM), "012", task="classes"), Moore([[0] * 3], ["x"], "012")),
            "0 to 2",
        ),
        (lambda: verify(tomita(1), tomita(1), threshold=0.1), "for language models"),
        (lambda: verify(tomita(1), tomita(1), min_length=4, max_length=3), "there are no words"),
        (lambda: verify(tomita(1), tomita(1), min_length=10**9), "too large"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
