"""Automata from named states, from word lists, from Mealy tables and at random."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from automata._algorithms.determinize import determinize
from automata._algorithms.minimize import minimal, reachable
from automata._algorithms.names import Names, names_of
from automata._algorithms.outputs import OutputArray, distinct, numbered
from automata._algorithms.tables import NFATables, Tables
from automata._shared.arrays import IntArray
from automata._shared.checks import whole_number
from automata._shared.jit import kernel
from automata.alphabet import Alphabet, Symbol, alphabet_of
from automata.errors import InputError, LimitError
from automata.words import Words

MAX_RANDOM_TRANSITIONS = 2**30
MAX_MEALY_TRANSITIONS = 2**27


def state_names(role: str, names: object, known: Collection[Hashable]) -> list[Hashable]:
    """The states meant by one name or by a collection of names. A string is always one name."""
    if isinstance(names, Mapping):
        raise InputError(f"{role} must be a state or a list of states, not a dict")
    single = isinstance(names, tuple | frozenset) and _hashable(names) and names in known
    listed = [names] if single or isinstance(names, str) or not isinstance(names, Iterable) else list(names)
    for name in listed:
        if isinstance(name, bool | np.bool_) and not any(isinstance(other, bool) for other in known):
            # True == 1, so a list of flags would silently name the states 0 and 1.
            raise InputError(f"{role} must hold the names of states, not flags such as {name}")
        if not _hashable(name):
            raise InputError(f"{role} holds {name!r}, which cannot name a state; use a string or a number")
    return listed


def _hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def from_dict(
    rows: Mapping[Any, Mapping[Any, Any]],
    start: Hashable,
    accepting: object,
    symbols: Iterable[Symbol] | None,
) -> tuple[Tables, Names | None]:
    if not isinstance(rows, Mapping) or not all(isinstance(row, Mapping) for row in rows.values()):
        raise InputError("transitions must be a dict of dicts, as in {'even': {'a': 'odd'}, 'odd': {}}")
    alphabet = alphabet_of(rows.values()) if symbols is None else Alphabet(symbols)
    number = {name: state for state, name in enumerate(rows)}
    edges: dict[tuple[int, int], int] = {}
    for name, row in rows.items():
        for symbol, target in row.items():
            if not _hashable(target):
                raise InputError(
                    f"state {name!r} goes to {target!r} on {symbol!r}; for several targets use an NFA"
                )
            place = number[name], alphabet.column(symbol)
            if place in edges:
                raise InputError(f"state {name!r} has two transitions on {alphabet[place[1]]!r}")
            edges[place] = number.setdefault(target, len(number))
    finals = state_names("accepting", accepting, number)
    for role, names in (("start", [start]), ("accepting", finals)):
        for name in names:
            if not _hashable(name) or name not in number:
                raise InputError(f"the {role} state {name!r} is not in transitions; give it a row, even {{}}")
    dead = len(number)
    table = np.full((dead + (len(edges) < dead * len(alphabet)), len(alphabet)), dead, np.int32)
    sources, columns = np.array(list(edges), np.int64).reshape(-1, 2).T
    table[sources, columns] = list(edges.values())
    flags = np.zeros(len(table), np.bool_)
    flags[[number[name] for name in finals]] = True
    return Tables(table, flags, alphabet, number[start]), names_of(number, len(table))


def from_words(words: Words, max_states: int | None) -> Tables:
    """The prefix tree, as the subsets of an NFA with one chain for each word."""
    rows = np.arange(len(words))
    sources = np.arange(len(words.symbols)) + np.repeat(rows, words.lengths)
    accepting = np.zeros(len(words.symbols) + len(words), np.bool_)
    accepting[words.offsets[1:] + rows] = True
    edges = np.column_stack([sources, words.symbols, sources + 1])
    return determinize(NFATables(edges, words.offsets[:-1] + rows, accepting, words.alphabet), max_states)


def random_tables(
    n: int, k: int, choices: OutputArray, rng: np.random.Generator, must_be_minimal: bool
) -> tuple[IntArray, OutputArray]:
    """A table whose states are all reachable, and one of ``choices`` as each state's output."""
    n = whole_number("n_states", n, 1)
    if n > 1 and not k:
        raise InputError("over an empty alphabet only one state can be reached")
    if n > 1 and must_be_minimal and len(distinct(choices)) < 2:
        raise InputError("with only one output, a minimal machine has only one state")
    if n * k > MAX_RANDOM_TRANSITIONS:
        raise LimitError(
            f"{n:,} states and {k} symbols make more than {MAX_RANDOM_TRANSITIONS:,} transitions"
        )
    while True:  # About half of the draws or more are minimal, whatever the size.
        cells = rng.integers(n, size=n * k, dtype=np.int32)
        _plant_tree(cells, k, rng.integers(np.arange(1, n) * (k - 1) + 1), np.empty(n * k, np.int32))
        table = reachable(cells.reshape(n, k), 0)[0]
        outputs = choices[(rng.random(n) * len(choices)).astype(np.int64)]
        if not must_be_minimal or len(minimal(table, outputs, 0)[0]) == n:
            return table, outputs


def from_mealy(
    table: IntArray, edge_outputs: OutputArray, start: int, empty_output: OutputArray
) -> tuple[IntArray, OutputArray]:
    """A Moore machine whose state 0 is the start, and whose others pair a target with the output on the way.

    ``edge_outputs`` is flat, in the order of the table's cells. ``empty_output`` holds one output.
    """
    pairs = numbered(edge_outputs).astype(np.int64) * len(table) + table.ravel()
    _, firsts, successors = np.unique(pairs, return_index=True, return_inverse=True)
    if len(firsts) * table.shape[1] > MAX_MEALY_TRANSITIONS:
        raise LimitError(
            f"as a Moore machine this has {len(firsts):,} states over {table.shape[1]:,} symbols, "
            f"which is more than {MAX_MEALY_TRANSITIONS:,} transitions"
        )
    rows = (successors + 1).astype(np.int32).reshape(table.shape)
    return rows[np.append(start, table.ravel()[firsts])], np.concatenate([empty_output, edge_outputs[firsts]])


@kernel
def _plant_tree(cells: IntArray, k: int, picks: IntArray, free: IntArray) -> None:
    """Make state i + 1 the target of one of the transitions of states 0 to i that the tree has not used."""
    n_free = 0
    for state in range(len(picks)):
        for column in range(k):
            free[n_free] = state * k + column
            n_free += 1
        cells[free[picks[state]]] = state + 1
        n_free -= 1
        free[picks[state]] = free[n_free]
