import networkx as nx
import pytest
from aalpy.automata import Dfa, MooreMachine, MooreState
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
        (lambda: interop.from_aalpy(MooreMachine(MOORE, [MOORE])), "MooreMachine"),
        (lambda: interop.from_automata_lib(GNFA.from_nfa(PeerNFA.from_regex("ab"))), "GNFA"),
        (lambda: interop.to_automata_lib(DFA([[0, 0]], [True], [1, "1"])), "distinct"),
    ],
)
def test_other_things_are_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
