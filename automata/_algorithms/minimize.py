"""Minimizing DFAs and Moore machines: O(k n log n) time and O(k n) memory for n states and k symbols.

The reachable states are numbered breadth-first, and start with one block for each output. Moore's rounds
then split every block by its states' signatures (own block, successors' blocks). A round streams through
the table, so it is far kinder to the cache than Hopcroft's algorithm, and a few rounds finish most
machines. A chain would need n of them, so once rounds stop paying, Hopcroft's algorithm (1971) takes over
the partition they reached.

Hashes only choose where to look: two states share a block after their signatures were compared.
"""

from typing import NamedTuple

import numpy as np

from automata._algorithms.hashing import MIX
from automata._algorithms.outputs import OutputArray, numbered
from automata._shared.arrays import IntArray, frozen
from automata._shared.jit import kernel

# Rounds that fail to double the number of blocks may visit this many times n states in all. At most
# log n rounds do double it, so the rounds stay within Hopcroft's bound.
_SLOW_PASSES = 3
_STEPS_PER_CALL = 2**18  # Python notices Ctrl-C only between calls of a kernel.


def minimal(table: IntArray, outputs: OutputArray, start: int) -> tuple[IntArray, OutputArray]:
    """The tables of the minimal machine, numbered breadth-first from state 0."""
    table, order = reachable(table, start)
    outputs = outputs[order]
    blocks, count = _equivalence_classes(table, outputs)
    if count == len(table):
        return table, outputs
    # A block's first state has its least access word, so this order is the quotient's breadth-first one.
    table, firsts = _quotient(table, blocks, count)
    return table, outputs[firsts]


def _equivalence_classes(table: IntArray, outputs: OutputArray) -> tuple[IntArray, int]:
    n = len(table)
    blocks = numbered(outputs)
    count = 1 + int(blocks.max())
    crowded = np.arange(n, dtype=np.int32)  # The states that may still share their block.
    allowance = _SLOW_PASSES * n
    while len(crowded) and allowance > 0:
        # There are at most count^(k + 1) signatures, and a small hash table stays in the cache.
        signatures = min(len(crowded), count ** min(table.shape[1] + 1, 32))
        bits = min((2 * signatures - 1).bit_length(), 31)
        refined, left = _split_by_signature(table, blocks, count, crowded, bits)
        if refined == count:
            return blocks, count
        if refined < 2 * count:
            allowance -= len(crowded)
        count, crowded = refined, crowded[:left]
    if len(crowded):
        count = _hopcroft(table, crowded, blocks, count)
    return blocks, count


def reachable(table: IntArray, start: int) -> tuple[IntArray, IntArray]:
    """The reachable part of a DFA's table, numbered breadth-first, and each state's old number."""
    renumbered, order = np.empty(table.shape, np.int32), np.empty(len(table), np.int32)
    count = _breadth_first(frozen(table.view()), start, np.zeros(len(table), np.int32), renumbered, order)
    if 2 * count < len(table):  # A view would keep all the unused rows alive.
        return renumbered[:count].copy(), order[:count]
    return renumbered[:count], order[:count]


@kernel
def _breadth_first(table: IntArray, start: int, number: IntArray, out: IntArray, order: IntArray) -> int:
    order[0], number[start] = start, 1  # Numbers are stored plus one, so that 0 is "not seen".
    done, count = 0, 1
    while done < count:
        state = order[done]
        for column in range(table.shape[1]):
            target = table[state, column]
            if number[target] == 0:
                order[count] = target
                count += 1
                number[target] = count
            out[done, column] = number[target] - 1
        done += 1
    return count


@kernel
def _split_by_signature(
    table: IntArray, blocks: IntArray, count: int, crowded: IntArray, bits: int
) -> tuple[int, int]:
    """One round, in place. Returns the number of blocks and of states left at the front of ``crowded``."""
    k, mask = table.shape[1], (1 << bits) - 1
    slots = np.zeros(1 << bits, np.int32)
    signatures = np.empty((len(crowded), k + 1), np.int32)
    groups = np.empty(len(crowded), np.int32)  # For each state, the first one with its signature.
    shared = np.zeros(len(crowded), np.int32)
    for row in range(len(crowded)):
        state = crowded[row]
        signatures[row, k] = blocks[state]
        for column in range(k):
            signatures[row, column] = blocks[table[state, column]]
    for row in range(len(crowded)):
        code = 0
        for column in range(k + 1):
            code = (code + signatures[row, column]) * MIX
            code ^= (code >> 32) & 0xFFFF
        groups[row] = (code >> (64 - bits)) & mask  # Its first slot, for now.
    for row in range(len(crowded)):
        slot, groups[row] = groups[row], row
        while slots[slot]:
            other, column = slots[slot] - 1, 0
            while column <= k and signatures[row, column] == signatures[other, column]:
                column += 1
            if column > k:
                groups[row] = other
                shared[other] = 1
                break
            slot = (slot + 1) & mask
        if groups[row] == row:
            slots[slot] = row + 1
    taken = np.zeros(count, np.int32)  # A block's first part keeps its number.
    left = 0
    for row in range(len(crowded)):
        state, group = crowded[row], groups[row]
        if group == row:
            if taken[signatures[row, k]]:
                signatures[row, k] = count
                count += 1
            else:
                taken[signatures[row, k]] = 1
        blocks[state] = signatures[group, k]
        if shared[group]:
            crowded[left] = state
            left += 1
    return count, left


@kernel
def predecessors(table: IntArray, states: IntArray) -> tuple[IntArray, IntArray]:
    """Those of ``states`` that go to t on c are ``sources[first[t * k + c]:first[t * k + c + 1]]``."""
    n, k = table.shape
    first = np.zeros(n * k + 1, np.int64)
    sources = np.empty(len(states) * k, np.int32)
    for state in states:
        for column in range(k):
            first[table[state, column] * k + column] += 1
    for edge in range(n * k):
        first[edge + 1] += first[edge]
    for state in states:
        for column in range(k):
            edge = table[state, column] * k + column
            first[edge] -= 1
            sources[first[edge]] = state
    return first, sources


class _Partition(NamedTuple):
    """Block b is ``members[low[b]:high[b]]``. State s is ``members[place[s]]``, in block ``blocks[s]``."""

    blocks: IntArray
    members: IntArray
    place: IntArray
    low: IntArray
    high: IntArray


def _hopcroft(table: IntArray, crowded: IntArray, blocks: IntArray, count: int) -> int:
    """Refine ``blocks`` in place until it is stable, and return the number of blocks."""
    first, sources = predecessors(table, crowded)
    partition = _Partition(blocks, *np.zeros((4, len(table)), np.int32))
    sizes = np.bincount(blocks)
    partition.low[:count] = partition.high[:count] = sizes.cumsum()
    _arrange(partition)
    work, n_waiting = np.zeros((4, len(table)), np.int32), count - 1
    work[0, :n_waiting] = np.delete(np.arange(count), sizes.argmax())
    while n_waiting:
        count, n_waiting = _refine(first, sources, partition, work, count, n_waiting)
    return count


@kernel
def _arrange(partition: _Partition) -> None:
    """Sort the states by block, which moves each ``low`` from its block's end to its start."""
    blocks, members, place, low, _ = partition
    for state in range(len(blocks)):
        low[blocks[state]] -= 1
        place[state] = low[blocks[state]]
        members[place[state]] = state


@kernel
def _refine(
    first: IntArray, sources: IntArray, partition: _Partition, work: IntArray, count: int, n_waiting: int
) -> tuple[int, int]:
    """Split by waiting blocks for a while. Returns the number of blocks, and of those still waiting.

    The first ``marked[b]`` states of block b lead into the splitter. The smaller half of a split always
    gets the new number, so it alone has to join ``waiting``, the first row of ``work``.
    """
    blocks, members, place, low, high = partition
    waiting, marked, touched, found = work[0], work[1], work[2], work[3]
    k = (len(first) - 1) // len(blocks)
    steps = 0
    while n_waiting and steps < _STEPS_PER_CALL:
        n_waiting -= 1
        begin, end = low[waiting[n_waiting]], high[waiting[n_waiting]]
        steps += (end - begin) * k
        for column in range(k):
            # Marking reorders the members, so the predecessors are collected first.
            n_found, n_touched = 0, 0
            for at in range(begin, end):
                edge = members[at] * k + column
                for source in range(first[edge], first[edge + 1]):
                    found[n_found] = sources[source]
                    n_found += 1
            for at in range(n_found):
                state = found[at]
                block = blocks[state]
                if marked[block] == 0:
                    touched[n_touched] = block
                    n_touched += 1
                front = low[block] + marked[block]
                marked[block] += 1
                displaced = members[front]
                members[place[state]], place[displaced] = displaced, place[state]
                members[front], place[state] = state, front
            for at in range(n_touched):
                block = touched[at]
                cut = low[block] + marked[block]
                marked[block] = 0
                if cut == high[block]:
                    continue
                if cut - low[block] <= high[block] - cut:
                    low[count], high[count], low[block] = low[block], cut, cut
                else:
                    low[count], high[count], high[block] = cut, high[block], cut
                for moved in range(low[count], high[count]):
                    blocks[members[moved]] = count
                waiting[n_waiting] = count
                n_waiting += 1
                count += 1
    return count, n_waiting


@kernel
def _quotient(table: IntArray, blocks: IntArray, count: int) -> tuple[IntArray, IntArray]:
    number, firsts = np.zeros(count, np.int32), np.empty(count, np.int32)
    seen = 0
    for state in range(len(table)):
        if number[blocks[state]] == 0:
            firsts[seen] = state
            seen += 1
            number[blocks[state]] = seen
    out = np.empty((count, table.shape[1]), np.int32)
    for block in range(count):
        for column in range(table.shape[1]):
            out[block, column] = number[blocks[table[firsts[block], column]]] - 1
    return out, firsts
