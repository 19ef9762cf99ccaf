"""The subset construction, on an automaton given as arrays of edges.

The subsets stand end to end in one pool, unsorted: their hash is a sum, and two are compared by
marking the members of one. So the time is linear in the edges followed, plus k steps for each member.
"""

from typing import NamedTuple

import numpy as np

from automata._algorithms.hashing import MIX, empty_slots, grown
from automata._algorithms.tables import EMPTY_MOVE, NFATables, Tables
from automata._shared.arrays import BoolArray, IntArray
from automata._shared.checks import whole_number
from automata._shared.jit import kernel
from automata.errors import LimitError
from automata.words import offsets_of

MAX_SUBSET_STATES = 1_000_000
# Few states can still fill the memory if their subsets or the alphabet are large.
_CELLS_PER_STATE = 128


class _Moves(NamedTuple):
    """State s has the edges ``first[s]:first[s + 1]``, empty moves first and then by column."""

    first: IntArray
    columns: IntArray
    targets: IntArray
    kept: BoolArray  # The states that a subset must hold.


class _Subsets(NamedTuple):
    """Subset i is ``pool[cuts[i]:cuts[i + 1]]``. Its hash is ``codes[i]``, its successors ``table[i]``."""

    table: IntArray
    pool: IntArray
    cuts: IntArray
    codes: IntArray


def determinize(graph: NFATables, max_states: int | None = None) -> Tables:
    """The DFA of the reachable subsets, numbered breadth-first."""
    n, k = len(graph.accepting), len(graph.alphabet)
    usual = max(MAX_SUBSET_STATES, n + 1)
    limit = usual if max_states is None else min(whole_number("max_states", max_states, 1), 2**30)
    max_cells = _CELLS_PER_STATE * max(limit, usual)
    moves = _by_source(graph)

    # Subset 0 is a made-up state n that goes to the starts on column 0. It is dropped at the end.
    table, pool = np.empty((0, max(k, 1)), np.int32), np.array([n], np.int32)
    cuts, codes = np.array([0, 1], np.int64), np.zeros(1, np.int64)
    done, count = 0, 1
    while done < count:
        used = int(cuts[count])
        room = min(max(4 * count, 64), limit + 1, max_cells // max(k, 1)) + 1
        table, codes = grown(table[:done], room), grown(codes[:count], room)
        cuts = grown(cuts[: count + 1], room + 1)
        pool = grown(pool[:used], min(4 * used + 1024, max_cells) + n + 1)
        done, count = _expand(moves, k, _Subsets(table, pool, cuts, codes), empty_slots(room), done, count)
        if count - 1 > limit:
            raise LimitError(f"determinizing gives more than {limit:,} states; raise max_states to go on")
        if cuts[count] + count * k > max_cells:
            raise LimitError(
                f"determinizing needs more than {max_cells:,} table entries and subset members, "
                f"{_CELLS_PER_STATE} for each state allowed; raise max_states to go on"
            )
    finals = np.flatnonzero(np.append(graph.accepting, False)[pool[: cuts[count]]])
    accepting = np.diff(np.searchsorted(finals, cuts[1 : count + 1])) > 0
    return Tables(table[1:count, :k] - 1, accepting, graph.alphabet)


def _by_source(graph: NFATables) -> _Moves:
    n = len(graph.accepting)
    entries = np.column_stack([np.full_like(graph.starts, n), np.zeros_like(graph.starts), graph.starts])
    sources, columns, targets = np.concatenate([graph.edges, entries], dtype=np.int64).T
    order = np.argsort(sources * (len(graph.alphabet) + 2) + columns, kind="stable")
    # A state that only passes on by empty moves would just tell apart subsets that behave alike.
    kept = np.ones(n + 1, np.bool_)
    kept[sources[columns == EMPTY_MOVE]] = False
    kept[sources[columns != EMPTY_MOVE]] = True
    kept[:n] |= graph.accepting
    first = offsets_of(np.bincount(sources, minlength=n + 1))
    return _Moves(first, columns[order].astype(np.int32), targets[order].astype(np.int32), kept)


@kernel
def _expand(
    moves: _Moves, k: int, subsets: _Subsets, slots: IntArray, done: int, count: int
) -> tuple[int, int]:
    """Go on expanding subsets until none is left or an array is full. ``slots`` starts empty."""
    first, columns, targets, kept = moves
    table, pool, cuts, codes = subsets
    n, mask, stamp = len(kept), len(slots) - 1, 0
    seen, cursor, found = np.zeros(n, np.int64), np.zeros(n, np.int64), np.zeros(n, np.int64)
    for subset in range(1, count):
        slot = codes[subset] & mask
        while slots[slot]:
            slot = (slot + 1) & mask
        slots[slot] = subset
    while done < count:
        for at in range(cuts[done], cuts[done + 1]):
            cursor[pool[at]] = first[pool[at]]
        for column in range(k if done else 1):
            if count == len(table) or cuts[count] + n > len(pool):
                return done, count  # The next call does this row again and finds its subsets in place.
            stamp += 1
            n_found = 0
            for at in range(cuts[done], cuts[done + 1]):
                edge = cursor[pool[at]]
                while edge < first[pool[at] + 1] and columns[edge] <= column:
                    if columns[edge] == column and seen[targets[edge]] != stamp:
                        seen[targets[edge]], found[n_found] = stamp, targets[edge]
                        n_found += 1
                    edge += 1
                cursor[pool[at]] = edge
            end, code = cuts[count], 0
            while n_found:
                n_found -= 1
                state = found[n_found]
                if kept[state]:
                    pool[end] = state
                    end += 1
                    mixed = (state + 1) * MIX
                    code += ((mixed ^ (mixed >> 29)) * MIX) >> 32
                edge = first[state]
                while edge < first[state + 1] and columns[edge] == EMPTY_MOVE:
                    if seen[targets[edge]] != stamp:
                        seen[targets[edge]], found[n_found] = stamp, targets[edge]
                        n_found += 1
                    edge += 1
            slot = code & mask
            while slots[slot]:
                at, stop = cuts[slots[slot]], cuts[slots[slot] + 1]
                if codes[slots[slot]] == code and stop - at == end - cuts[count]:
                    while at < stop and seen[pool[at]] == stamp:
                        at += 1
                    if at == stop:
                        break
                slot = (slot + 1) & mask
            if slots[slot] == 0:
                slots[slot], codes[count], cuts[count + 1] = count, code, end
                count += 1
            table[done, column] = slots[slot]
        done += 1
    return done, count
