"""The search for a wrong word, on oracles whose faults are known, and repair."""

import json
import re

import numpy as np
import pytest

import neural
from automata.dfa import DFA
from automata.errors import InputError, WordLengthError
from automata.formats import read_dfa
from automata.languages import Dyck, parity, tomita
from automata.oracles import FunctionOracle
from extract import check_certificate, repair, verify
from neural.network import Network


def faulty(dfa, pattern):
    """The DFA, flipped on the words that match."""
    return FunctionOracle(lambda word: dfa.accepts(word) != bool(re.fullmatch(pattern, word)), dfa.alphabet)


def settle(network, dfa, effort=3.0, **options):
    return verify(network, dfa, None, effort=effort, **options)


class Tally:
    """A bare source that accepts all words until it has seen ``0110`` forty times."""

    alphabet = ("0", "1")

    def start(self, n):
        return np.zeros((n, 2), int)

    def step(self, state, symbols):
        recent = (2 * state[:, 0] + symbols) % 16
        return np.column_stack([recent, state[:, 1] + (recent == 6)])

    def select(self, state, rows):
        return state[rows]

    def features(self, state):
        return state.astype(float)

    def margin(self, state):
        return 39.5 - state[:, 1]


def test_the_empty_word_is_a_counterexample_like_any_other():
    check = settle(faulty(parity(), ""), parity())
    assert (check.verdict, check.counterexample, check.exhaustive_length) == ("refuted", (), -1)


def test_a_single_wrong_word_is_found_exhaustively_and_has_no_family():
    check = settle(faulty(parity(), "011010001"), parity())
    assert ("".join(check.counterexample), check.exhaustive_length, check.family) == ("011010001", 8, None)


def test_a_pumped_fault_is_shrunk_and_its_family_is_right():
    dfa = DFA.from_regex("[abc]*a")
    check = settle(faulty(dfa, "bc{30,}ba"), dfa, effort=30)
    assert "".join(check.counterexample) == "b" + "c" * 30 + "ba"
    assert str(check.family) == "b c^n ba, n >= 30 (checked for n = 0 to 1000)"
    assert json.loads(check.to_json())["family"]["first"] == 30


def test_a_family_may_end_and_may_skip():
    check = settle(faulty(tomita(1), "(11){20,40}"), tomita(1))
    family = check.family
    members = {len(family.word(n)) for n in range(family.first, family.last + 1, family.step)}
    assert members == set(range(40, 81, 2))
    assert ">=" not in str(family)


def test_two_pumped_parts_are_found():
    check = settle(faulty(tomita(7), "0{25,}1{25,}"), tomita(7))
    assert "".join(check.counterexample) == "0" * 25 + "1" * 25


def test_a_bare_source_is_refuted_and_the_word_is_shrunk():
    check = settle(Tally(), DFA([[0, 0]], [True], "01"))
    assert len(re.findall("(?=0110)", "000" + "".join(check.counterexample))) == 40
    assert len(check.counterexample) <= 125


def test_unknown_tells_its_evidence_and_can_be_repeated():
    check = settle(tomita(3), tomita(3), 0.1)
    assert (check.verdict, check.stop_reason, check.counterexample) == ("unknown", "effort_limit", None)
    assert check.words_tested >= 2 ** (check.exhaustive_length + 1) - 1 > 100
    assert check == settle(tomita(3), tomita(3), 0.1)
    assert verify(tomita(3), tomita(3), 0).stop_reason == "time_limit"


@pytest.mark.parametrize("alone", [1e-7, -1e-7])
def test_a_word_whose_answer_depends_on_the_batch_refutes_nothing(alone):
    def forward(words):
        touchy = alone if len(words) == 1 else -alone
        return np.where([word == ("0", "1") for word in words], touchy, 1.0)

    assert settle(Network("01", forward), DFA([[0, 0]], [True], "01"), 0.02).verdict == "unknown"


def test_the_search_keeps_within_the_length_that_a_model_takes():
    def forward(words):
        if words.lengths.max() > 20:
            raise WordLengthError("too long", int(words.lengths.max()))
        return np.where(parity().query(words), 1.0, -1.0)

    check = settle(Network("01", forward), parity(), 0.2)
    assert check.verdict == "unknown"
    assert check.longest_tested == 20
    assert "more than 20 symbols" in str(check)


def test_inclusion_ignores_the_other_kind_of_error():
    assert settle(tomita(1), tomita(4), 0.05, relation="subset").verdict == "unknown"
    assert settle(tomita(4), tomita(1), relation="subset").counterexample == ("0",)


@pytest.mark.parametrize(
    ("dfa", "options", "message"),
    [
        (Dyck(1), {}, "against a DFA"),
        (DFA.from_regex("a*"), {}, "same symbols"),
        (parity(), {"relation": "same"}, "relation"),
        (parity(), {"effort": -1}, "effort"),
        (parity(), {"time_limit": float("nan")}, "time_limit"),
    ],
)
def test_bad_arguments_are_named(dfa, options, message):
    with pytest.raises(InputError, match=message):
        verify(parity(), dfa, **options)


def test_a_published_lstm_is_refuted(corpus):
    network = neural.load_network(corpus / "models/learnnify-a-13.pt", "abcde", empty_token=0)
    dfa = read_dfa(corpus / "dot/learnnify-a-13.dot")
    word = settle(network, dfa, 10).counterexample
    assert (network.forward_margins([word])[0] > 0) != dfa.accepts(word)
    assert len(word) <= 20


def test_repair_ends_in_a_proof_and_leaves_the_first_network_alone():
    first = neural.train(tomita(4), "gru", recipe=neural.Recipe(max_steps=5)).network
    before = first.margins(["0001", "01"])
    fixed = repair(first, tomita(4))
    assert (fixed.verdicts[0], fixed.stop_reason) == ("refuted", "proved")
    assert check_certificate(fixed.verification.certificate, fixed.network, tomita(4))
    assert np.array_equal(first.margins(["0001", "01"]), before)
    assert repair(first, tomita(4), max_rounds=0).stop_reason == "round_limit"
