import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from automata.dfa import DFA
from automata.drawing import summary, to_svg
from automata.errors import InputError
from automata.moore import Moore
from automata.strategies import dfas, moore_machines
from automata.words import Words

LAST = Moore([[1, 2], [1, 2], [1, 2]], ["none", 1, "1"], "ab")


def outputs_by_hand(machine, words):
    table, outputs = machine.transitions.tolist(), machine.outputs.tolist()
    for word in words:
        state = machine.start
        for symbol in word:
            state = table[state][machine.alphabet.index(symbol)]
        yield outputs[state]


@given(moore_machines(max_states=6))
def test_the_minimal_machine_has_one_state_for_each_future(machine):
    words, minimal = Words.up_to(5, machine.alphabet), machine.minimize()
    expected = list(outputs_by_hand(machine, words))
    assert machine.query(words).tolist() == minimal.query(words).tolist() == expected
    assert machine.output(words[-1]) == expected[-1]
    futures = {tuple(machine.with_start(state).query(words)) for state in set(machine.run(words))}
    assert minimal.n_states == len(futures)


@given(moore_machines(max_states=20), st.integers(0, 99))
def test_the_minimal_form_does_not_depend_on_the_numbering(machine, seed):
    order = np.random.default_rng(seed).permutation(machine.n_states)
    new = np.argsort(order)
    shuffled = Moore(
        new[machine.transitions[order]], machine.outputs[order], machine.alphabet, new[machine.start]
    )
    assert len({shuffled.minimize(), machine.minimize()}) == 1


def test_a_long_cycle_folds_to_its_period():
    period = [*[0] * 200, 5, *[0] * 99, -3]
    cycle = Moore((np.arange(903)[:, None] + 1) % 903, period * 3, "a")
    assert cycle.minimize().outputs.tolist() == period


@given(moore_machines(max_states=5, alphabet="ab"), st.data())
def test_the_counterexample_is_the_first_word_with_different_outputs(machine, data):
    outputs = machine.outputs.tolist()
    outputs[data.draw(st.integers(0, machine.n_states - 1))] = data.draw(st.sampled_from([0, 1, "a", "0"]))
    other = Moore(machine.transitions, outputs, "ab", data.draw(st.integers(0, machine.n_states - 1)))
    words = Words.up_to(8, "ab")
    pairs = zip(words, outputs_by_hand(machine, words), outputs_by_hand(other, words), strict=True)
    first = next((word for word, ours, theirs in pairs if ours != theirs), None)
    assert machine.counterexample(other.with_alphabet("ba")) == first
    assert machine.is_equivalent(other) == (first is None)


@given(dfas())
def test_a_dfa_is_the_case_of_two_outputs(dfa):
    machine = Moore.from_dfa(dfa)
    assert machine.to_dfa() == dfa != machine
    assert machine.minimize().to_dfa() == dfa.minimize()
    assert machine.counterexample(dfa) is dfa.counterexample(machine) is None
    assert machine.counterexample(~dfa) == ()


def test_the_words_with_given_outputs_are_a_language():
    assert LAST.to_dfa("1").is_equivalent(DFA.from_regex("[ab]*b"))
    assert LAST.to_dfa([1, "none"]).is_equivalent(DFA.from_regex("([ab]*a)?"))


@given(dfas(), st.integers(0, 99))
def test_a_mealy_table_gives_each_word_its_last_output(graph, seed):
    outputs = np.random.default_rng(seed).integers(3, size=graph.transitions.shape)
    machine = Moore.from_mealy(graph.transitions, outputs, graph.alphabet, graph.start, empty_output=-1)
    words = Words.up_to(4, graph.alphabet, min_length=1)
    states = graph.run([word[:-1] for word in words])
    assert machine.query(words).tolist() == outputs[states, words.symbols[words.offsets[1:] - 1]].tolist()
    assert (machine.output(()), machine) == (-1, machine.minimize())


def test_outputs_keep_their_types_when_stored():
    huge = Moore([[1], [0]], [2**70, np.int8(3)], "a")
    for machine in (LAST, huge):
        saved = json.loads(json.dumps(machine.to_dict()))
        rebuilt = Moore(saved["transitions"], saved["outputs"], saved["alphabet"], saved["start"])
        assert pickle.loads(pickle.dumps(machine)) == rebuilt == machine
    assert (LAST.output_alphabet, huge.output("")) == ((1, "1", "none"), 2**70)
    assert not LAST.outputs.flags.writeable


def test_random_machines():
    machine = Moore.random(200, "ab", "xyz", seed=1, minimal=True)
    assert (machine.minimize(), machine.output_alphabet) == (machine, ("x", "y", "z"))
    assert Moore.random(200, "ab", 4).output_alphabet == (0, 1, 2, 3)


def test_pictures_show_the_outputs_as_text():
    machine = Moore([[1], [0]], ["<b>", 7], "a")
    svg = to_svg(machine, "a")
    assert all(text in svg for text in (">0 / &lt;b&gt;<", ">1 / 7<", "a outputs 7"))
    assert "[7, '<b>']" in summary(machine)
    assert "No diagram" in to_svg(Moore.random(60, "ab", 3))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Moore([[0]], [1, 2], "a"), "each of the 1 states"),
        (lambda: Moore([[0]], [0.5], "a"), "0.5"),
        (lambda: Moore([[0]], np.zeros((1, 1), int), "a"), "an integer or a string"),
        (lambda: Moore([[0]], {0: "x"}, "a"), "a list"),
        (lambda: Moore([[1]], [0], "a"), "goes to 1"),
        (lambda: Moore.from_mealy([[0, 0]], [[1]], "ab"), "shape"),
        (lambda: Moore.from_dfa(LAST), "expected a DFA"),
        (lambda: Moore.random(2, "a", 1, minimal=True), "one output"),
        (lambda: LAST.with_alphabet("abc"), "reordered"),
        (lambda: LAST.to_dfa("z"), "no state outputs 'z'"),
        (lambda: LAST.counterexample("ab"), "Moore machine"),
        (lambda: LAST.to_dfa().union(LAST), "expected a DFA"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
