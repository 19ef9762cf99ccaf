import networkx as nx
import pytest
from aalpy.automata import Dfa, MealyMachine, MooreMachine, MooreState
from hypothesis import given

from automata import interop, strategies
from automata.dfa import DFA
from automata.errors import InputError
from automata.fa.dfa import DFA as PeerDFA
from automata.fa.gnfa import GNFA
from automata.fa.nfa import NFA as PeerNFA
from automata.words import Words


@given(strategies.dfas())
def test_round_trips_keep_every_state(dfa):
    assert interop.from_networkx(interop.to_networkx(dfa)) == dfa
    assert interop.from_aalpy(interop.to_aalpy(dfa)) == dfa
    assert interop.from_automata_lib(interop.to_automata_lib(dfa), dfa.alphabet) == dfa


@given(strategies.dfas())
def test_the_peers_accept_the_same_words(dfa):
    aalpy, automata_lib = interop.to_aalpy(dfa), interop.to_automata_lib(dfa)
    for word in Words.up_to(3, dfa.alphabet):
        assert automata_lib.accepts_input([str(symbol) for symbol in word]) == dfa.accepts(word)
        assert aalpy.compute_output_seq(aalpy.initial_state, word)[-1] == dfa.accepts(word)


@given(strategies.moore_machines())
def test_aalpy_gives_a_moore_machines_outputs(machine):
    peer = interop.to_aalpy(machine)
    assert interop.from_aalpy(peer) == machine
    for word in Words.up_to(3, machine.alphabet, min_length=1):
        assert peer.compute_output_seq(peer.initial_state, word)[-1] == machine.output(word)


def test_a_mealy_machine_gives_each_word_its_last_output():
    peer = MealyMachine.from_state_setup(
        {"p": {"a": ("x", "q"), "b": (7, "p")}, "q": {"b": ("y", "p"), "a": (7, "q")}}
    )
    machine = interop.from_aalpy(peer, "ba")
    assert machine.output("") == ""
    for word in Words.up_to(5, "ab", min_length=1):
        assert peer.compute_output_seq(peer.initial_state, word)[-1] == machine.output(word)


def test_partial_and_nondeterministic_automata_are_read():
    expected = DFA.from_regex("ab*")
    aalpy = Dfa.from_state_setup({"p": (False, {"a": "q"}), "q": (True, {"b": "q"})})
    for state in aalpy.states:
        state.state_id = "the same"
    nfa = PeerNFA.from_regex("a|abb*", input_symbols={"a", "b"})
    graph = nx.DiGraph([("p", "q", {"label": "a"}), ("q", "r", {"label": None}), ("r", "r", {"label": "b"})])
    for found in (
        interop.from_aalpy(aalpy),
        interop.from_automata_lib(nfa),
        interop.from_automata_lib(PeerDFA.from_nfa(nfa)),
        interop.from_networkx(graph, "p", ["r"], attribute="label"),
    ):
        assert found.minimize() == expected


PATH = nx.DiGraph([(0, 1, {"symbol": "a"})])
MOORE = MooreState("s", 3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: interop.from_networkx(PATH.to_undirected(), 0, [1]), "DiGraph"),
        (lambda: interop.from_networkx(PATH), "start="),
        (lambda: interop.from_networkx(PATH, 0), "accepting="),
        (lambda: interop.from_networkx(PATH, "0", [1]), "not a node"),
        (lambda: interop.from_networkx(PATH, 0, [1], attribute="label"), "no 'label'"),
        (lambda: interop.from_aalpy(MOORE), "not a MooreState"),
        (lambda: interop.from_aalpy(MooreMachine(MOORE, [MOORE]), "a"), "'s' has no transition on 'a'"),
        (lambda: interop.from_automata_lib(GNFA.from_nfa(PeerNFA.from_regex("ab"))), "GNFA"),
        (lambda: interop.to_automata_lib(DFA([[0, 0]], [True], [1, "1"])), "distinct"),
    ],
)
def test_other_things_are_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
