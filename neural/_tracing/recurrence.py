"""From the expressions for the words of lengths 1 to n, to a start, a step and an output.

1. Pair each node with the one that plays its part a position later, in the next longer word.
2. The state after some symbols is what later nodes still read. A minimum cut makes it as small as it can be.
3. Where two consecutive steps agree, they are one pattern, with slots for the state.
4. Match that pattern against every traced word, from the last symbol back to the first. What the slots hold
   at the end is the start state, with any begin token already read.

The first three only guess. The fourth shows that the recurrence, unrolled, is the very expression that was
traced, for every word of every traced length.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from automata._shared.arrays import BoolArray, IntArray
from automata._shared.extras import require
from neural._tracing.expressions import COUNTER, SLOT, TABLE, Expressions, NotRecurrent
from neural._tracing.numbering import Numbering

_UNKNOWN = -1
_UNBOUNDED = "no fixed number of values holds what it needs of a prefix"


@dataclass(frozen=True)
class Recurrence:
    """Patterns whose tables are at position 0. ``first`` is the step from the start, if that is special."""

    start: IntArray
    step: IntArray
    output: IntArray
    first: IntArray | None = None


def find_recurrence(e: Expressions, logits: Mapping[int, IntArray], age: int, order: IntArray) -> Recurrence:
    """The recurrence that gives the ``logits`` of each length. Its step is read after ``age`` symbols.

    Those nodes of the state that are in ``order`` come first, and in that order.
    """
    longest = max(logits)
    later = _one_position_later(e, logits, age)
    read = e.reachable(np.concatenate([logits[length] for length in range(age, longest - 1)]))
    state = _narrowest(e, _still_read(e, read, logits[age], age), age)
    state = np.append(order[np.isin(order, state)], state[~np.isin(state, order)])
    state = state[np.sort(np.unique(state, return_index=True)[1])]
    following = later[state]
    if (following == _UNKNOWN).any() or (later[following] == _UNKNOWN).any():
        raise NotRecurrent(_UNBOUNDED)
    step = _pattern(e, following, later[following], state, age)
    output = _pattern(e, logits[age], logits[age + 1], state, age)

    held = np.full(len(state), _UNKNOWN)
    for length in range(longest, 0, -1):
        if not _match(e, output, logits[length], held, length):
            raise NotRecurrent(
                f"what it computes for words of length {length} is not what it does for longer ones"
            )
        after, held = held, np.full(len(state), _UNKNOWN)
        matches = _match(e, step, after, held, length - 1)
        if length > 1 and not matches:
            raise NotRecurrent(f"its step at position {length} is not the one that it takes later")
    zero = e.constant(0)
    start = np.where(held == _UNKNOWN, zero, held)
    if matches and e.are_fixed(start) and not np.isinf(e.values[start]).any():
        return Recurrence(start, step, output)
    first = np.where(after == _UNKNOWN, zero, after)
    if e.ages[first].max() > 1:
        raise NotRecurrent(_UNBOUNDED)
    return Recurrence(np.full(len(state), zero), step, output, first)


def are_one_function(e: Expressions, sequences: list[list[IntArray]]) -> bool:
    """Whether the nodes at every position of some words are the same function of that position's symbol."""
    longest, no_state = max(sequences, key=len), np.empty(0, np.int32)
    try:
        pattern = _pattern(e, longest[-2], longest[-1], no_state, len(longest) - 2)
    except NotRecurrent:
        return False
    if (e.kinds(e.reachable(pattern)) == COUNTER).any():
        return False
    distinct = {(age, nodes.tobytes()): nodes for sequence in sequences for age, nodes in enumerate(sequence)}
    return all(_match(e, pattern, nodes, no_state, age) for (age, _), nodes in distinct.items())


def _one_position_later(e: Expressions, logits: Mapping[int, IntArray], age: int) -> IntArray:
    later = np.full(len(e), _UNKNOWN, np.int32)
    for length in range(max(logits) - 1, age - 1, -1):
        early, late = logits[length], logits[length + 1]
        while len(early):
            alike = (e.kinds(early) == e.kinds(late)) & (e.ages[late] == e.ages[early] + 1)
            chosen = alike & (e.ages[early] > 0) & (later[early] == _UNKNOWN)
            early, places = np.unique(early[chosen], return_index=True)
            later[early] = late = late[chosen][places]
            inner = ~e.is_leaf(early)
            early, late = e.operands(early[inner]).ravel(), e.operands(late[inner]).ravel()
    return later


def _still_read(e: Expressions, nodes: IntArray, logits: IntArray, age: int) -> IntArray:
    """The numbers that depend on the first ``age`` symbols alone, and are read after them."""
    found, frontier = [], np.append(logits, e.operands(nodes[(e.ages[nodes] > age) & ~e.is_leaf(nodes)]))
    while len(frontier):
        frontier = np.unique(frontier[(e.ages[frontier] > 0) & (e.ages[frontier] <= age)])
        is_list = e.is_a("list", frontier)
        found.append(frontier[~is_list])
        frontier = e.operands(frontier[is_list]).ravel()
    return np.unique(np.concatenate(found))


def _narrowest(e: Expressions, needed: IntArray, age: int) -> IntArray:
    """The fewest numbers from which the needed ones follow, and among those the latest.

    ``U @ h`` reads no new symbol, so it seems to belong to the step that made ``h``. A minimum vertex cut
    moves it to the next. Node ``i`` is an edge from ``2i + 2`` to ``2i + 3``; 0 is the source, 1 the sink.
    """
    nodes = e.reachable(needed)
    nodes = nodes[e.ages[nodes] == age]
    operands = np.where(e.is_leaf(nodes)[:, None], 0, e.operands(nodes))
    ages, places = e.ages[operands], np.searchsorted(nodes, operands)
    reads_older = np.asarray(((ages > 0) & (ages < age)).any(axis=1))
    # What the newest symbol decides alone is never put off: a convolution's padding is no symbol's value.
    enters = reads_older | ~_downstream(reads_older, places, ages == age)
    wide, entries = len(needed) + 1, 2 * np.arange(len(nodes)) + 2
    readers, columns = np.nonzero(ages == age)
    last = entries[np.isin(nodes, needed)]
    edges: list[tuple[ArrayLike, ...]] = [
        (entries, entries + 1, np.where(e.is_a("list", nodes), wide, 1)),
        (0, entries[enters], wide),
        (2 * places[readers, columns] + 3, entries[readers], wide),
        (last + 1, 1, wide),
    ]
    tails, heads, capacities = np.concatenate(
        [np.broadcast_arrays(*edge) for edge in edges], 1, dtype=np.int32
    )
    sparse, graphs = require("scipy.sparse"), require("scipy.sparse.csgraph")
    network = sparse.csr_array((capacities, (tails, heads)), shape=(2 * len(nodes) + 2,) * 2)
    residual = network - graphs.maximum_flow(network, 0, 1).flow
    near_sink = np.zeros(network.shape[0], np.bool_)
    near_sink[graphs.breadth_first_order((residual > 0).T, 1, return_predecessors=False)] = True
    return np.append(nodes[near_sink[entries + 1] & ~near_sink[entries]], needed[e.ages[needed] < age])


def _downstream(marked: BoolArray, places: IntArray, inside: BoolArray) -> BoolArray:
    """The marked nodes, and all that read them."""
    while True:
        more = marked | (marked[np.where(inside, places, 0)] & inside).any(axis=1)
        if (more == marked).all():
            return marked
        marked = more


def _pattern(e: Expressions, early: IntArray, late: IntArray, state: IntArray, age: int) -> IntArray:
    """What two expressions, one position apart, share, in terms of the state after ``age`` symbols."""
    slot_of = np.full(len(e), _UNKNOWN, np.int32)
    slot_of[state] = np.arange(len(state))
    pairs = Numbering()
    roots = pairs.number(early, late)
    patterns, operands = np.empty(0, np.int32), np.empty((0, 3), np.int32)
    while len(patterns) < len(pairs):
        a, b = pairs.rows[len(patterns) :, :2].T
        leaves = _leaves(e, a, b, slot_of, age)
        inner, below = leaves == _UNKNOWN, np.zeros((len(a), 3), np.int32)
        if (e.is_leaf(a[inner]) | (e.kinds(a[inner]) != e.kinds(b[inner]))).any():
            fixed = e.are_fixed(a[inner & (e.is_leaf(a) | (e.kinds(a) != e.kinds(b)))])
            raise NotRecurrent("it has a value for each position or length" if fixed else _UNBOUNDED)
        below[inner] = pairs.number(e.operands(a[inner]), e.operands(b[inner]))
        patterns, operands = np.append(patterns, leaves), np.vstack([operands, below])

    # Building in the order of the trace keeps the numbers of one tensor side by side.
    waiting = np.argsort(pairs.rows[:, 0], kind="stable")
    while len(waiting := waiting[patterns[waiting] == _UNKNOWN]):
        ready = waiting[(patterns[operands[waiting]] != _UNKNOWN).all(axis=1)]
        patterns[ready] = e.combine(e.kinds(pairs.rows[ready, 0]), *patterns[operands[ready]].T)
    return patterns[roots]


def _leaves(e: Expressions, a: IntArray, b: IntArray, slot_of: IntArray, age: int) -> IntArray:
    """The pattern of each pair that needs no taking apart."""
    leaves = np.where((a == b) & (e.ages[a] == 0), a, _UNKNOWN)
    in_state = slot_of[a] != _UNKNOWN
    leaves[in_state] = e.slot(slot_of[a[in_state]])
    newest = (e.kinds(a) == TABLE) & (e.ages[a] == age + 1)
    leaves[newest] = e.table(0 * a[newest], e.operands(a[newest])[:, 1])
    with np.errstate(invalid="ignore"):
        value, rate = e.values[a], e.values[b] - e.values[a]
        counts = (e.ages[a] == 0) & (e.ages[b] == 0) & (value % 1 == 0) & (rate % 1 == 0) & (rate != 0)
    counts &= e.is_leaf(a) | (e.is_a("add", b) & (e.operands(b) == a[:, None]).any(axis=1))
    leaves[counts] = e.counter((value - age * rate)[counts], rate[counts])
    return leaves


def _match(e: Expressions, patterns: IntArray, nodes: IntArray, held: IntArray, age: int) -> bool:
    """Whether the known ones among ``nodes`` are the patterns, applied to a state after ``age`` symbols.

    ``held`` has the state's nodes as far as they are known, and gains those that the match reveals.
    """
    meaning = np.full(len(e), _UNKNOWN, np.int32)
    patterns, nodes = patterns[nodes != _UNKNOWN], nodes[nodes != _UNKNOWN]
    while len(patterns):
        fixed, counts = e.ages[patterns] == 0, e.kinds(patterns) == COUNTER
        offsets, rates = e.values[e.operands(patterns[counts])[:, :2]].T
        if (patterns != nodes)[fixed].any() or (e.values[nodes[counts]] != offsets + age * rates).any():
            return False
        patterns, nodes = patterns[~fixed & ~counts], nodes[~fixed & ~counts]
        fresh = np.flatnonzero(meaning[patterns] == _UNKNOWN)
        fresh = fresh[np.unique(patterns[fresh], return_index=True)[1]]
        meaning[patterns[fresh]] = nodes[fresh]
        if (meaning[patterns] != nodes).any():
            return False
        patterns, nodes = patterns[fresh], nodes[fresh]

        slots, tables = e.kinds(patterns) == SLOT, e.kinds(patterns) == TABLE
        places = e.operands(patterns[slots])[:, 0]
        if ((held[places] != _UNKNOWN) & (held[places] != nodes[slots])).any():
            return False
        held[places] = nodes[slots]
        if (e.kinds(patterns) != e.kinds(nodes))[~slots].any():
            return False
        if (e.operands(nodes[tables]) != e.operands(patterns[tables]) + np.array([age, 0, 0])).any():
            return False
        inner = ~slots & ~tables
        patterns, nodes = e.operands(patterns[inner]).ravel(), e.operands(nodes[inner]).ravel()
    return True
