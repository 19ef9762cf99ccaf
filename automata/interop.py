"""Conversions to and from networkx, AALpy and automata-lib. Each library loads on first use.

State ``i`` of a DFA becomes node or state ``i``. In the other direction deterministic automata keep
their states, with a dead state added if a transition is missing, and the others are determinized.
"""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from automata._algorithms.builders import state_names
from automata._algorithms.names import names_of
from automata._algorithms.product import require_dfa
from automata._shared.extras import require
from automata._state_machine import require_machine
from automata.alphabet import Alphabet, Symbol
from automata.dfa import DFA
from automata.errors import InputError, MissingExtraError
from automata.moore import Moore
from automata.nfa import NFA

__all__ = ["from_aalpy", "from_automata_lib", "from_networkx", "to_aalpy", "to_automata_lib", "to_networkx"]


def to_networkx(dfa: DFA) -> Any:
    """A ``MultiDiGraph`` with one edge for each transition.

    The attributes are ``accepting`` on nodes, ``symbol`` on edges, and ``start`` and ``alphabet``.

    >>> graph = to_networkx(DFA.from_regex("a*"))
    >>> list(graph.nodes(data="accepting")), list(graph.edges(data="symbol"))
    ([(0, True)], [(0, 0, 'a')])
    """
    require_dfa(dfa)
    graph = require("networkx").MultiDiGraph(start=dfa.start, alphabet=list(dfa.alphabet))
    graph.add_nodes_from((state, {"accepting": flag}) for state, flag in enumerate(dfa.accepting.tolist()))
    for state, row in enumerate(_rows(dfa, dfa.alphabet)):
        graph.add_edges_from((state, target, {"symbol": symbol}) for symbol, target in row.items())
    return graph


def from_networkx(
    graph: Any,
    start: Hashable | Iterable[Hashable] | None = None,
    accepting: Hashable | Iterable[Hashable] | None = None,
    alphabet: Iterable[Symbol] | None = None,
    *,
    attribute: str = "symbol",
    max_states: int | None = None,
) -> DFA:
    """The DFA of a directed graph whose edges hold a symbol, or ``None`` for an empty move, in ``attribute``.

    ``start``, ``accepting`` and ``alphabet`` default to the attributes that ``to_networkx`` writes.
    """
    if not isinstance(graph, require("networkx").DiGraph):
        raise InputError(f"expected a networkx DiGraph or MultiDiGraph, not a {type(graph).__name__}")
    start = graph.graph.get("start") if start is None else start
    if start is None:
        raise InputError("the graph has no attribute 'start'; pass start=")
    if accepting is None:
        flags = {node: flag for node, flag in graph.nodes(data="accepting") if flag is not None}
        if not flags or any(flag not in (True, False) for flag in flags.values()):
            raise InputError("the nodes' attribute 'accepting' must be True or False; or pass accepting=")
        accepting = [node for node, flag in flags.items() if flag]
    starts, finals = state_names("start", start, graph), state_names("accepting", accepting, graph)
    for node in (*starts, *finals):
        if node not in graph:
            raise InputError(f"{node!r} is given as a start or accepting state, but is not a node")
    edges = []
    for source, target, data in graph.edges(data=True):
        if attribute not in data:
            raise InputError(
                f"the edge {source!r} -> {target!r} has no {attribute!r}; choose another attribute="
            )
        edges.append((source, data[attribute], target))
    nfa = NFA(edges, starts, finals, graph.graph.get("alphabet") if alphabet is None else alphabet)
    if not nfa.is_deterministic:
        return nfa.determinize(max_states)
    rows: dict[Hashable, dict[Symbol, Hashable]] = {node: {} for node in graph}
    for source, symbol, target in edges:
        rows[source][symbol] = target
    return DFA.from_dict(rows, starts[0], finals, nfa.alphabet)


def to_aalpy(dfa: DFA | Moore) -> Any:
    """AALpy's ``Dfa``, or its ``MooreMachine`` for a Moore machine, with states ``s0``, ``s1`` and so on."""
    require_machine(dfa)
    aalpy = require("aalpy.automata")
    is_dfa = isinstance(dfa, DFA)
    new_state, automaton = (aalpy.DfaState, aalpy.Dfa) if is_dfa else (aalpy.MooreState, aalpy.MooreMachine)
    states = [new_state(f"s{state}", output) for state, output in enumerate(dfa._outputs.tolist())]
    for state, row in zip(states, _rows(dfa, dfa.alphabet), strict=True):
        state.transitions = {symbol: states[target] for symbol, target in row.items()}
    return automaton(states[dfa.start], states)


def from_aalpy(automaton: Any, alphabet: Iterable[Symbol] | None = None) -> Any:
    """The DFA of AALpy's ``Dfa``, or the Moore machine of its ``MooreMachine`` or ``MealyMachine``.

    The alphabet defaults to AALpy's order of the inputs. A Mealy machine is read by ``Moore.from_mealy``.
    Only a ``Dfa`` may lack transitions.
    """
    aalpy = require("aalpy.automata")
    if not isinstance(automaton, aalpy.Dfa | aalpy.MooreMachine | aalpy.MealyMachine):
        raise InputError(
            f"expected an AALpy Dfa, MooreMachine or MealyMachine, not a {type(automaton).__name__}"
        )
    states = list(automaton.states)
    if alphabet is None:
        alphabet = list(dict.fromkeys(symbol for state in states for symbol in state.transitions))
    # AALpy does not keep the states' names distinct, so the objects themselves are the names.
    rows = {state: state.transitions for state in states}
    if not all(target in rows for row in rows.values() for target in row.values()):
        raise InputError("a transition leads to a state that is not in the automaton's list of states")
    accepting = [state for state in states if state.is_accepting] if isinstance(automaton, aalpy.Dfa) else []
    graph = DFA.from_dict(rows, automaton.initial_state, accepting, alphabet)
    table, symbols = graph.transitions, graph.alphabet
    names = names_of([state.state_id for state in states], graph.n_states)
    if isinstance(automaton, aalpy.Dfa):
        return graph.with_state_names(names)
    if graph.n_states > len(states):  # A dead state was added.
        state, column = np.argwhere(table == len(states))[0]
        raise InputError(
            f"state {states[state].state_id!r} has no transition on {symbols[column]!r}, so some words have "
            "no output; complete the machine first with its make_input_complete()"
        )
    if isinstance(automaton, aalpy.MooreMachine):
        return Moore(table, [state.output for state in states], symbols, graph.start).with_state_names(names)
    outputs = [
        [state.output_fun.get(s) for s in sorted(state.transitions, key=symbols.column)] for state in states
    ]
    return Moore.from_mealy(table, outputs, symbols, graph.start)


def to_automata_lib(dfa: DFA) -> Any:
    """An ``automata.fa.dfa.DFA``. That library's symbols are strings, so integers are spelled out."""
    require_dfa(dfa)
    symbols = [str(symbol) for symbol in dfa.alphabet]
    if "" in symbols or len(set(symbols)) < len(symbols):
        raise InputError(f"automata-lib needs distinct, non-empty strings as symbols, not {dfa.alphabet}")
    return _automata_lib("dfa").DFA(
        states=set(range(dfa.n_states)),
        input_symbols=set(symbols),
        transitions=dict(enumerate(_rows(dfa, symbols))),
        initial_state=dfa.start,
        final_states=set(dfa.accepting.nonzero()[0].tolist()),
    )


def from_automata_lib(
    automaton: Any, alphabet: Iterable[Symbol] | None = None, *, max_states: int | None = None
) -> DFA:
    """The DFA of one of automata-lib's DFAs or NFAs. The alphabet defaults to its symbols, sorted."""
    deterministic = isinstance(automaton, _automata_lib("dfa").DFA)
    if not deterministic and not isinstance(automaton, _automata_lib("nfa").NFA):
        raise InputError(f"expected one of automata-lib's DFAs or NFAs, not a {type(automaton).__name__}")
    symbols = Alphabet(automaton.input_symbols if alphabet is None else alphabet)
    finals = list(automaton.final_states)
    if deterministic:
        return DFA.from_dict(automaton.transitions, automaton.initial_state, finals, symbols)
    edges = [
        (source, None if symbol == "" else symbol, target)
        for source, row in automaton.transitions.items()
        for symbol, targets in row.items()
        for target in targets
    ]
    return NFA(edges, [automaton.initial_state], finals, symbols).determinize(max_states)


def _rows(dfa: DFA | Moore, symbols: Iterable[Symbol]) -> list[dict[Symbol, int]]:
    return [dict(zip(symbols, row, strict=True)) for row in dfa.transitions.tolist()]


def _automata_lib(module: str) -> Any:
    try:
        return require(f"automata.fa.{module}")
    except ModuleNotFoundError:
        raise MissingExtraError("this needs automata-lib: pip install automata-lib") from None
