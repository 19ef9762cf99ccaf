import json
import random

import numpy as np
import pytest

from automata.dfa import DFA
from automata.errors import InputError, OracleError
from automata.languages import language, tomita
from automata.moore import Moore
from automata.oracles import FunctionOracle
from extract import extract_dfa, extract_moore, stability
from neural import wrap
from tests.extract.task_networks import classifier_of
from tests.extract.toy_networks import ManyClasses

SUM_MOD_3, SUM_MOD_5 = language("sum-mod3"), language("sum-mod5")


def extract(network, **options):
    return extract_moore(network, **{"time_limit": None, "prove": False, **options})


class Undeclared:
    """An oracle that does not list its outputs."""

    alphabet = "ab"

    def __init__(self, function):
        self.function = function

    def query(self, words):
        return [self.function("".join(word)) for word in words]


@pytest.mark.parametrize("method", ["lstar", "kmeans", "som", "merge", "auto"])
@pytest.mark.parametrize(
    "target", [SUM_MOD_5, Moore.random(12, "abc", 4, minimal=True)], ids=["sum", "random"]
)
def test_every_method_finds_the_machine(method, target):
    found = extract(ManyClasses(target, blur=0.05), method=method)
    assert found.machine == target.minimize()
    assert (found.stop_reason, found.fidelity) == ("tested", 1.0)
    assert [part.group for part in found.fidelity_by_class] == [f"class {n}" for n in target.output_alphabet]


@pytest.mark.parametrize("outputs", [(7, -1, 2025), ("none", "one", 2)])
def test_outputs_keep_their_names(outputs):
    target = Moore([[1, 0], [2, 1], [0, 2]], outputs, "ab")
    for oracle in (target, Undeclared(target.output)):
        found = extract(oracle)
        assert found.machine == found.best(3).machine == target
    assert json.loads(found.to_json())["machine"]["outputs"] == list(outputs)


def test_yes_and_no_become_one_and_zero():
    for oracle in (tomita(4), FunctionOracle(tomita(4).accepts, "01")):
        assert extract(oracle).machine == Moore.from_dfa(tomita(4).minimize())


def test_rare_classes_are_bred():
    repeats = DFA.from_regex("(ab)+", "ab")
    found = extract(Undeclared(lambda word: 2 if repeats.accepts(word) else len(word) % 2))
    assert found.converged
    assert min(part.words for part in found.fidelity_by_class) > 100
    assert len(found.fidelity_by_class) == 3


def test_a_disagreement_is_reported_with_the_machines_output():
    found = extract(Undeclared(lambda word: 1 if word == "b" * 12 else word.count("a") % 3))
    assert (found.machine.n_states, found.stop_reason, found.disagreement) == (3, "approximate", ("b",) * 12)
    assert "to which the machine gives 0" in str(found)


def test_a_state_limit_returns_the_best_within_it():
    target = Moore.random(12, "ab", 4, seed=1, minimal=True)
    found = extract(ManyClasses(target), max_states=6)
    assert found.machine.n_states <= 6
    assert found.stop_reason == "state_limit"
    assert found.machine.output(found.disagreement) != target.output(found.disagreement)


def test_many_classes_are_summed_up_in_one_line():
    ring = Moore((np.arange(20)[:, None] + [1, 7]) % 20, range(20), "ab")
    assert "the lowest of 20" in str(extract(ring))


def test_stability_takes_many_classes():
    summary = stability(ManyClasses(SUM_MOD_5), 2, method="merge", time_limit=None, prove=False)
    assert (summary.commonest, summary.distinct_languages) == (SUM_MOD_5, 1)


def test_the_machine_of_a_torch_module_is_proved():
    found = extract_moore(wrap(classifier_of(SUM_MOD_3), "012", task="classes"), time_limit=None)
    assert (found.machine, found.stop_reason) == (SUM_MOD_3, "proved")


def test_verification_refutes_a_machine_with_named_outputs():
    found = extract(Undeclared(lambda word: "tired" if len(word) >= 300 else "ab"[len(word) % 2]), prove=True)
    assert (found.machine.n_states, len(found.disagreement)) == (2, 300)
    assert found.verification.network_output == "tired"


def test_bad_input_names_its_cause():
    coin = random.Random(0)
    with pytest.raises(InputError, match="use extract_moore"):
        extract_dfa(SUM_MOD_5)
    with pytest.raises(InputError, match="needs the hidden state"):
        extract(SUM_MOD_5, method="merge")
    with pytest.raises(OracleError, match="an integer or a string"):
        extract(Undeclared(lambda word: 0.5))
    with pytest.raises(OracleError, match="different outputs"):
        extract(Undeclared(lambda word: word))
    with pytest.raises(OracleError, match="contradicts itself"):
        extract(Undeclared(lambda word: coin.randrange(3)))
