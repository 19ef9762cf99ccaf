"""Alphabets: an ordered set of symbols, and the spelling of one word over it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, Self, TypeAlias

import numpy as np

from automata._shared.arrays import IntArray
from automata._shared.notation import Notation, Power, factored
from automata.errors import InputError, UnknownSymbolError

__all__ = ["Alphabet", "Symbol", "Word", "WordLike", "alphabet_of"]

Symbol: TypeAlias = str | int
Word: TypeAlias = tuple[Symbol, ...]
WordLike: TypeAlias = str | Sequence[Symbol]

LONG_WORD = 100_000
"""From this length on, a result holds a word as a ``LongWord``."""

_WIDEST, _BEGINNING = 10_000, 200  # In characters: of a word in a message, and of what a wider one keeps.


class Alphabet(tuple[Symbol, ...]):
    """A tuple of distinct symbols, each a string or an integer. A symbol's position is its column.

    In a word, ``1`` and ``"1"`` name the same symbol, unless the alphabet holds both. A word given as
    a string has one symbol a character. Where some symbol is longer, spaces may separate the symbols.

    >>> Alphabet("ab").encode("bba")
    [1, 1, 0]
    >>> Alphabet(["open", "close"]).encode("open close")
    [0, 1]
    """

    _columns: dict[object, int]
    _characters: bool

    def __new__(cls, symbols: Iterable[Symbol]) -> Self:
        if isinstance(symbols, cls):
            return symbols
        if not isinstance(symbols, Iterable):
            raise InputError(f"an alphabet is a list of symbols, such as ['a', 'b'], not {symbols!r}")
        checked = [_symbol(symbol) for symbol in symbols]
        if isinstance(symbols, set | frozenset):  # A set's order changes from run to run.
            checked.sort(key=lambda symbol: (isinstance(symbol, str), symbol))
        self = super().__new__(cls, checked)
        columns: dict[object, int] = {}
        for column, symbol in enumerate(self):
            if columns.setdefault(symbol, column) != column:
                raise InputError(f"the symbol {symbol!r} is in the alphabet twice")
        for column, symbol in enumerate(self):
            columns.setdefault(_other_spelling(symbol), column)
        self._columns = columns
        self._characters = all(len(str(symbol)) == 1 for symbol in self)
        return self

    def column(self, symbol: Symbol) -> int:
        """The position of a symbol."""
        try:
            return self._columns[symbol]
        except (KeyError, TypeError):
            raise UnknownSymbolError(f"the symbol {symbol!r} is not in the alphabet {self}") from None

    def encode(self, word: WordLike) -> list[int]:
        """The column of each symbol of a word."""
        if isinstance(word, str):
            symbols: Iterable[Symbol] = word if self._characters else self._split(word)
        elif isinstance(word, Iterable) and not isinstance(word, set | frozenset | dict):
            symbols = word.tolist() if hasattr(word, "tolist") else word
        else:
            raise InputError(f"a word is a string or a sequence of symbols, not {word!r}")
        return [self.column(symbol) for symbol in symbols]

    def decode(self, columns: Iterable[int] | IntArray) -> Word:
        """The word with the given columns."""
        return tuple([self[column] for column in columns])

    def show(self, word: Iterable[Symbol], *, short: bool = False) -> str:
        """A word as text that ``parse`` reads back. The empty word is ``ε``.

        The short form, which the commands print, writes the repetitions in a long word as powers.

        >>> Alphabet("01").show("100" + "1" * 39, short=True)
        '100 1^39'
        """
        if short and isinstance(word, LongWord) and word.alphabet == self:
            return word.text
        return self._notation().write(word, short)

    def parse(self, text: str) -> Word:
        """The word that a text spells, with its powers, groups, quoted symbols and ``ε``.

        Text that is nothing but symbols is that word, whatever signs it holds.

        >>> "".join(Alphabet("01").parse("1 0^3 (01)^2"))
        '10000101'
        >>> Alphabet(["a b", "c"]).parse("'a b'^2 c")
        ('a b', 'a b', 'c')
        """
        if not isinstance(text, str):
            raise InputError(f"expected the text of a word, not {text!r}")
        return self.decode(self._notation().read(text))

    def _notation(self) -> Notation:
        return Notation(self, self._columns, self._characters)

    def columns_in(self, other: Alphabet) -> IntArray:
        """Where each of these symbols stands in an alphabet that has the same ones in any order."""
        columns = [other._columns.get(symbol, -1) for symbol in self]
        if sorted(columns) != list(range(len(other))):
            raise InputError(f"the alphabets differ: {self} and {other}")
        return np.array(columns, dtype=np.int32)

    def _split(self, text: str) -> Sequence[Symbol]:
        readings = [list(text), text.split() or [text]]
        known = [parts for parts in readings if all(part in self._columns for part in parts)]
        if text and len(known) == 2 and known[0] != known[1]:
            raise InputError(
                f"{text!r} can be read as {known[0]} or as {known[1]}; give the word as a list of symbols"
            )
        return known[0] if known else readings[1]

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Without this, Hypothesis prints the private call that built the alphabet."""
        printer.text(f"Alphabet({list(self)})")

    def __str__(self) -> str:
        shown = ", ".join(map(repr, self[:12]))
        return f"[{shown}]" if len(self) <= 12 else f"[{shown}, ... {len(self)} in all]"


class LongWord(tuple[Symbol, ...]):
    """A word like any other, except that its ``repr``, its JSON and its pickle hold only its short form."""

    alphabet: Alphabet
    text: str

    def __new__(cls, alphabet: Alphabet, text: str) -> Self:
        self = super().__new__(cls, alphabet.parse(text))
        self.alphabet, self.text = alphabet, text
        return self

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.alphabet, self.text

    def to_dict(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<word of {len(self):,} symbols: {brief(self, self.alphabet)}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


def found_word(columns: IntArray, alphabet: Alphabet) -> Word:
    """A word that a search has found, as a result holds it."""
    word = alphabet.decode(columns.tolist())
    return word if len(word) < LONG_WORD else LongWord(alphabet, alphabet.show(word, short=True))


def alphabet_of(words: Iterable[Iterable[Symbol]]) -> Alphabet:
    """The symbols that the words use, sorted. A string has one symbol a character.

    >>> alphabet_of(["ba", "", "ac"])
    ('a', 'b', 'c')
    """
    symbols: set[Symbol] = set()
    for word in words:
        try:
            symbols.update(word.tolist() if hasattr(word, "tolist") else word)
        except TypeError:
            raise InputError(f"expected symbols, each a string or an integer, not {word!r}") from None
    return Alphabet(symbols)


def union_of(*alphabets: Alphabet) -> Alphabet:
    """The first alphabet, and then the symbols that only the others have.

    ``1`` and ``"1"`` are one symbol, unless one of the alphabets holds both.
    """
    told_apart: set[Symbol] = set()
    for alphabet in alphabets:
        texts = {symbol for symbol in alphabet if isinstance(symbol, str)}
        told_apart |= texts & {str(symbol) for symbol in alphabet if isinstance(symbol, int)}
    symbols: dict[Symbol, Symbol] = {}
    for alphabet in alphabets:
        for symbol in alphabet:
            symbols.setdefault(symbol if str(symbol) in told_apart else str(symbol), symbol)
    return Alphabet(symbols.values())


def brief(word: Sequence[Symbol], alphabet: Alphabet, width: int = _WIDEST) -> str:
    """A word for a message: its short form, or only the beginning of that if it is wider than ``width``."""
    text = alphabet.show(word, short=True)
    return text if len(text) <= width else f"{text[: min(width, _BEGINNING)]}... ({len(word):,} symbols)"


def show_pumped(parts: Iterable[tuple[Word, bool]], alphabet: Alphabet) -> str:
    """A family of words, such as ``b c^n ba``. Each part comes with whether it is repeated ``n`` times."""
    powers = []
    for part, repeated in parts:
        columns = np.array(alphabet.encode(part), np.int32)
        powers += [Power(columns, "n")] if repeated else factored(columns)
    return show_powers(powers, alphabet)


def show_powers(powers: Iterable[Power], alphabet: Alphabet) -> str:
    """A word from its factors, without spelling it out."""
    return alphabet._notation().write_powers(powers)


def _symbol(value: object) -> Symbol:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    raise InputError(f"a symbol is a string or an integer, not {value!r}")


def _other_spelling(symbol: Symbol) -> Symbol:
    if isinstance(symbol, int):
        return str(symbol)
    try:
        return int(symbol) if str(int(symbol)) == symbol else symbol
    except ValueError:
        return symbol
