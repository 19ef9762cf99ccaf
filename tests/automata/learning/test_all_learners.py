"""What every learner must do: find the right language, at its minimal size."""

import json

import numpy as np
import pytest
from hypothesis import given

from automata.dfa import DFA
from automata.equivalence import ExactEquivalence, WMethodEquivalence, WpMethodEquivalence
from automata.errors import InputError
from automata.interop import from_aalpy, to_aalpy
from automata.languages import language, mod, tomita, tomita3_adjacent
from automata.learning import edsm, lstar, rpni, ttt
from automata.moore import Moore
from automata.oracles import CountingOracle, SULOracle
from automata.strategies import dfas, moore_machines
from automata.words import Words


def from_queries(learner, teacher):
    return lambda target: learner(target, teacher(target))


def from_all_short_words(learner):
    def learn(target):
        words = Words.up_to(2 * target.minimize().n_states - 1, target.alphabet)
        return learner(words, target.query(words))

    return learn


def wp(target):
    return WpMethodEquivalence(target.minimize().n_states - 1)


every_learner = pytest.mark.parametrize(
    "learn",
    [
        pytest.param(from_queries(lstar, ExactEquivalence), id="lstar"),
        pytest.param(from_queries(ttt, ExactEquivalence), id="ttt"),
        pytest.param(from_queries(lstar, wp), id="lstar-wp"),
        pytest.param(from_queries(ttt, wp), id="ttt-wp"),
        pytest.param(from_all_short_words(rpni), id="rpni"),
        pytest.param(from_all_short_words(edsm), id="edsm"),
    ],
)


@every_learner
def test_known_languages(learn):
    edge_cases = [
        DFA([[0, 0]], [False], "ab"),
        DFA([[0, 0]], [True], "ab"),
        DFA([[1], [1]], [True, False], [7]),
        DFA([[1, 2], [2, 0], [2, 2]], [True, False, False], ["open", "close"]),
        DFA(np.zeros((1, 0), int), [True], []),
    ]
    for target in [*map(tomita, range(1, 8)), tomita3_adjacent(), mod(6), *edge_cases]:
        assert learn(target).dfa == target.minimize()


@every_learner
@given(dfas(max_states=5))
def test_random_languages(learn, target):
    assert learn(target).dfa == target.minimize()


@pytest.mark.parametrize("learner", [lstar, ttt])
@given(moore_machines(max_states=5))
def test_random_moore_machines(learner, target):
    for teacher in (ExactEquivalence(target), wp(target), WMethodEquivalence(target.n_states - 1)):
        assert learner(target, teacher).machine == target.minimize()


@pytest.mark.parametrize("learner", [lstar, ttt])
def test_larger_moore_machines(learner):
    randoms = [Moore.random(150, "ab", outputs, seed=outputs) for outputs in (2, 3, 6, 40)]
    for target in [*map(language, ["s4", "flip-flop", "modular-arithmetic"]), *randoms]:
        assert learner(target, ExactEquivalence(target)).machine == target.minimize()


@pytest.mark.parametrize("learner", [lstar, ttt])
def test_the_default_teacher(learner):
    assert learner(language("s3")).stop_reason == "proved"
    rare = [DFA.from_regex(pattern) for pattern in ("[ab]*a{25}[ab]*", "abbabaabbba[ab]*", "(a{70})*", "")]
    for target in [*rare, *map(language, ["tomita2", "dyck2-3", "a5"]), DFA.random(4, range(1000))]:
        run = learner(CountingOracle(target))
        assert (run.machine, run.stop_reason) == (target.minimize(), "tested")


@pytest.mark.parametrize("learner", [lstar, ttt])
def test_aalpys_systems_under_learning(learner):
    aalpy = pytest.importorskip("aalpy")
    for target in (tomita(3), Moore.random(12, ["on", "off"], ["x", "y", 3])):
        sul, outputs = aalpy.AutomatonSUL(to_aalpy(target)), getattr(target, "output_alphabet", None)
        run = learner(SULOracle(sul, target.alphabet, output_alphabet=outputs), ExactEquivalence(target))
        assert (run.machine, run.membership_queries) == (target.minimize(), sul.num_queries)
    with pytest.raises(InputError, match=r"use SULOracle\(sul, alphabet\)"):
        learner(sul)
    mealy = aalpy.MealyMachine.from_state_setup({"p": {"a": ("x", "q")}, "q": {"a": ("y", "p")}})
    sul = aalpy.AutomatonSUL(mealy)
    run = learner(SULOracle(sul, "a", output_alphabet="xy", empty_output=""))
    assert run.machine == from_aalpy(mealy)
    with pytest.raises(KeyError, match="pass empty_output="):
        learner(SULOracle(sul, "a", output_alphabet="xy"))


@every_learner
def test_results_print_and_convert(learn):
    result = learn(tomita(4))
    assert str(result).startswith("4-state DFA")
    saved = json.loads(result.to_json())
    assert (saved["dfa"], saved["stop_reason"]) == (result.dfa.to_dict(), result.stop_reason)
