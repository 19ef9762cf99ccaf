"""The languages of the two papers, and the usual state-tracking tasks. Every machine is minimal."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from automata import _tasks
from automata._shared.arrays import BoolArray, IntArray
from automata._shared.checks import whole_number
from automata._shared.jit import kernel
from automata.alphabet import Alphabet, WordLike
from automata.dfa import DFA
from automata.errors import InputError
from automata.moore import Moore
from automata.words import Words, WordsLike

__all__ = ["Dyck", "language", "mod", "parity", "tomita", "tomita3_adjacent"]

_BINARY = Alphabet("01")
_BRACKETS = "()[]{}<>" + "".join(letter + letter.upper() for letter in "abcdefghijklmnopqrstuvwxyz")
_MAX_MODULUS = 10**7

# The rows of each table, then its accepting states.
_TOMITA = {
    1: ([[1, 0], [1, 1]], [0]),
    2: ([[1, 2], [1, 1], [0, 1]], [0]),
    3: ([[0, 1], [2, 0], [3, 4], [2, 3], [4, 4]], [0, 1, 3]),
    4: ([[1, 0], [2, 0], [3, 0], [3, 3]], [0, 1, 2]),
    5: ([[1, 2], [0, 3], [3, 0], [2, 1]], [0]),
    6: ([[1, 2], [2, 0], [0, 1]], [0]),
    7: ([[0, 1], [2, 1], [2, 3], [4, 3], [4, 4]], [0, 1, 2, 3]),
}


def _binary(rows: list[list[int]], accepting: list[int]) -> DFA:
    return DFA(rows, np.isin(np.arange(len(rows)), accepting), _BINARY)


def tomita(number: int) -> DFA:
    """One of Tomita's seven languages.

    1. ``1*``
    2. ``(10)*``
    3. no odd run of 0s anywhere after an odd run of 1s (see also ``tomita3_adjacent``)
    4. no ``000``
    5. an even number of 0s and an even number of 1s
    6. the numbers of 0s and of 1s are equal modulo 3
    7. ``0*1*0*1*``
    """
    if number not in _TOMITA:
        raise InputError(f"the Tomita languages are numbered 1 to 7, not {number!r}")
    return _binary(*_TOMITA[number])


def tomita3_adjacent() -> DFA:
    """Bhattamishra's Tomita 3: no odd run of 0s directly after an odd run of 1s.

    It first differs from ``tomita(3)`` on ``100110``, which it accepts.
    """
    return _binary([[0, 1], [2, 0], [3, 4], [2, 1], [4, 4]], [0, 1, 3])


def parity() -> DFA:
    """An odd number of 0s."""
    return _binary([[1, 0], [0, 1]], [1])


def mod(k: int) -> DFA:
    """The number of 0s is a multiple of ``k``."""
    if whole_number("k", k, 1) > _MAX_MODULUS:
        raise InputError(f"k may be at most {_MAX_MODULUS:,}, not {k:,}")
    states = np.arange(k)
    return DFA(np.column_stack([(states + 1) % k, states]), states == 0, _BINARY)


class Dyck:
    """Balanced words over ``k`` kinds of bracket, as a membership oracle. It has no DFA.

    Column ``2i`` opens kind ``i`` and column ``2i + 1`` closes it. The kinds are ``()``, ``[]``, ``{}``,
    ``<>``, and then ``aA`` to ``zZ``.

    >>> Dyck(2).query(["([])", "([)]"]).tolist()
    [True, False]
    """

    def __init__(self, k: int) -> None:
        self.k = whole_number("k", k, 1)
        if 2 * k > len(_BRACKETS):
            raise InputError(f"Dyck has at most {len(_BRACKETS) // 2} kinds of bracket, not {k}")
        self.alphabet = Alphabet(_BRACKETS[: 2 * k])

    def accepts(self, word: WordLike) -> bool:
        """Whether one word is balanced. Use ``query`` for many."""
        return bool(self.query([word])[0])

    def query(self, words: WordsLike) -> BoolArray:
        """Whether each word is balanced."""
        batch = Words.of(words, self.alphabet)
        return np.asarray(self.trace(batch)[batch.offsets[1:] + np.arange(len(batch))] == 0)

    def trace(self, words: WordsLike) -> IntArray:
        """The top of the stack at every prefix, laid out like ``DFA.trace``.

        It is 0 for an empty stack, ``1 + i`` under an open bracket of kind ``i``, and ``k + 1`` from the
        first bracket that closes wrongly.
        """
        batch = Words.of(words, self.alphabet)
        tops = np.zeros(len(batch.symbols) + len(batch), np.int32)
        stack = np.zeros(batch.lengths.max(initial=0) + 1, np.int32)
        _stack_tops(batch.symbols, batch.offsets, self.k + 1, stack, tops)
        return tops

    def __eq__(self, other: object) -> bool:
        return self.k == other.k if isinstance(other, Dyck) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.alphabet)

    def __repr__(self) -> str:
        return f"Dyck({self.k})"


@kernel
def _stack_tops(symbols: IntArray, offsets: IntArray, broken: int, stack: IntArray, tops: IntArray) -> None:
    for word in range(len(offsets) - 1):
        depth = 0
        for at in range(offsets[word], offsets[word + 1]):
            kind = 1 + symbols[at] // 2
            if depth >= 0 and symbols[at] % 2 == 0:
                depth += 1
                stack[depth] = kind
            elif depth > 0 and stack[depth] == kind:
                depth -= 1
            else:
                depth = -1
            tops[at + word + 1] = stack[depth] if depth >= 0 else broken


def _dyck(k: int, depth: int | None = None) -> DFA | Dyck:
    """Dyck, or the DFA of its words that nest at most ``depth`` deep."""
    unbounded = Dyck(k)
    if depth is None:
        return unbounded
    # A state is a stack: pushing kind i on stack s gives s k + 1 + i. The dead state comes last.
    dead = depth + 1 if k == 1 else sum(k**level for level in range(min(depth, 64) + 1))
    _tasks.check_size(dead + 1, 2 * k)
    table, stacks = np.full((dead + 1, 2 * k), dead), np.arange(1, dead)
    below, top = np.divmod(stacks - 1, k)
    table[below, 2 * top], table[stacks, 2 * top + 1] = stacks, below
    return DFA(table, np.arange(dead + 1) == 0, unbounded.alphabet)


# Each name as a pattern, in which # is a number that goes to the function.
_BUILT_IN: dict[str, Callable[..., DFA | Dyck | Moore]] = {
    "tomita#": tomita,
    "tomita3adjacent": tomita3_adjacent,
    "parity": parity,
    "mod#": mod,
    "dyck#(?:(?:,|depth)#)?": _dyck,
    "sum(?:mod)?#": _tasks.sum_mod,
    "s([1-6])": _tasks.permutation_group,
    "a([1-6])": partial(_tasks.permutation_group, even=True),
    "flipflop#?": _tasks.flip_flop,
    "cycle(?:navigation)?#?": _tasks.cycle_navigation,
    "(?:modular)?arithmetic#?": _tasks.modular_arithmetic,
}
_NAMES = (
    "tomita1 to tomita7, tomita3-adjacent, parity, modK, dyckK, dyckK-depthD, sum-modK, s3 to s5, a5, "
    "flip-flop, cycle-navigation and modular-arithmetic"
)


def _lookup(name: str) -> DFA | Dyck | Moore | None:
    key = re.sub(r"(?<=[0-9])_(?=[0-9]{3}(?![0-9]))", "", name.lower())  # 10_000 is one number.
    key = re.sub(r"(?<=[0-9])[-_ ]+(?=[0-9])", ",", key)  # Any other separator keeps two numbers apart,
    key = re.sub(r"[-_ ]", "", key)  # and elsewhere means nothing.
    for pattern, build in _BUILT_IN.items():
        if match := re.fullmatch(pattern.replace("#", "([0-9]{1,9})"), key):
            return build(*(int(number) for number in match.groups() if number is not None))
    return None


def language(name: str) -> Any:
    """A built-in language by name, such as ``tomita3``, ``parity``, ``mod-4`` or ``dyck_2``.

    The name decides the type: a ``DFA``, ``Dyck``, or a ``Moore`` machine for a state-tracking task such as
    ``sum-mod5``, ``s3``, ``a5``, ``flip-flop``, ``cycle-navigation`` or ``modular-arithmetic``.
    """
    found = _lookup(name) if isinstance(name, str) else None
    if found is None:
        raise InputError(f"there is no language called {name!r}; the built-in ones are {_NAMES}")
    return found
