"""The state-tracking tasks that ``automata.languages.language`` knows by name. Every machine is minimal."""

import itertools

import numpy as np

from automata._shared.arrays import IntArray
from automata._shared.checks import whole_number
from automata.errors import InputError
from automata.moore import Moore

MAX_TASK_TRANSITIONS = 2 * 10**7


def check_size(states: int, symbols: int) -> None:
    if states * symbols > MAX_TASK_TRANSITIONS:
        raise InputError(
            f"this task has more than {MAX_TASK_TRANSITIONS:,} transitions; choose a smaller one"
        )


def _tracker(table: IntArray) -> Moore:
    """The machine that outputs its state, over the symbols "0", "1" and so on."""
    return Moore(table, np.arange(len(table)), map(str, range(table.shape[1])))


def sum_mod(k: int) -> Moore:
    """The sum of the symbols 0 to k - 1, modulo k."""
    check_size(whole_number("the modulus", k, 1), k)
    return _tracker(np.add.outer(np.arange(k), np.arange(k)) % k)


def cycle_navigation(k: int = 5) -> Moore:
    """The position on a cycle of k, where 0 steps back, 1 stays and 2 steps on."""
    check_size(whole_number("the cycle's length", k, 1), 3)
    return _tracker(np.add.outer(np.arange(k), [-1, 0, 1]) % k)


def flip_flop(k: int = 2) -> Moore:
    """The value last written, or 0 before any. Symbol 0 reads, and 1 to k write themselves."""
    check_size(whole_number("the number of values", k, 1) + 1, k + 1)
    table = np.tile(np.arange(k + 1), (k + 1, 1))
    table[:, 0] = np.arange(k + 1)
    return _tracker(table)


def permutation_group(n: int, *, even: bool = False) -> Moore:
    """The product of permutations of n things, numbered in lexicographic order: (p q)[i] is p[q[i]]."""
    elements = np.array([p for p in itertools.permutations(range(n)) if not even or _is_even(p)])
    digits = n ** np.arange(n)[::-1]  # Read as numerals, the permutations are in rising order.
    return _tracker(np.searchsorted(elements @ digits, elements[:, elements] @ digits))


def _is_even(permutation: tuple[int, ...]) -> bool:
    return sum(a > b for a, b in itertools.combinations(permutation, 2)) % 2 == 0


def modular_arithmetic(k: int = 5) -> Moore:
    """The value modulo k of an expression in 0 to k - 1, +, - and *. Any other word gets the output k."""
    check_size(2 * whole_number("the modulus", k, 1) ** 2 + 1, k + 3)
    # A state holds the total of the finished terms, and the product so far of the current one.
    total, term = np.divmod(np.arange(k * k), k)

    def before_number(total: IntArray, term: IntArray | int) -> IntArray:
        return total % k * k + term % k

    dead = 2 * k * k
    table, outputs = np.full((dead + 1, k + 3), dead), np.full(dead + 1, k)
    after_number = slice(k * k, dead)
    table[: k * k, :k] = k * k + before_number(total[:, None], term[:, None] * np.arange(k))
    plus, minus = before_number(total + term, 1), before_number(total + term, -1)
    table[after_number, k:] = np.column_stack([plus, minus, before_number(total, term)])
    outputs[after_number] = (total + term) % k
    return Moore(table, outputs, [*map(str, range(k)), "+", "-", "*"], start=1 % k).minimize()
