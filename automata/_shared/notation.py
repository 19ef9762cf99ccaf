"""The one notation for words, such as ``100 1^39``, ``(01)^9``, ``ε`` and ``'a b' c``.

Text that is nothing but symbols of the alphabet is that word, whatever signs it holds. So is each stretch
between two spaces. The writer therefore reads its own text back, and quotes more if that gives another word.
``nerode/_audit/page/notation.js`` is the same reader for the audit's page.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from automata._shared.arrays import IntArray
from automata._shared.jit import kernel
from automata.errors import InputError, LimitError, UnknownSymbolError

MAX_LENGTH = 50_000_000

_PLAIN_LENGTH = 16  # A word up to this long has no powers.
_SHORTEST_POWER, _FEWEST_REPEATS = 6, 3
_SHORT_LOOP, _LONG_LOOP = 64, 4096  # The longest loops that are looked for everywhere, and now and then.
_SIGNS = frozenset("()'\"^")
_STRETCH = re.compile(r"(?<!\S)\S+")
_POWERED = re.compile(r"(.+)\^[0-9]+")
_TOKEN = re.compile(
    r"""\s+ | \^(?P<power>[0-9]+) | (?P<open>\() | (?P<close>\))(?=\^)
    | (?P<quoted>'(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*") | (?P<bare>[^\s()'"^]+)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)", re.DOTALL)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_STRAY = {
    "^": "a power follows a symbol or a group, and is a whole number, as in 1^39",
    "(": "a group ends with a power, as in (01)^9; write a bracket that is a symbol in quotes",
    "'": "a quote is never closed",
}


def show_symbol(symbol: str | int) -> str:
    """A symbol as it is, or in quotes if it would be invisible or pass for something else."""
    text = str(symbol)
    plain = text.isprintable() and text.split() == [text] and "," not in text and text != "ε"
    return text if plain else repr(text)


class Power(NamedTuple):
    """A stretch of columns, repeated. The exponent 1 is not written, and it may be a name such as ``n``."""

    columns: IntArray
    exponent: int | str


class Notation:
    """Reads and writes the words over some symbols. ``columns`` finds a symbol by either of its spellings."""

    def __init__(self, symbols: Sequence[str | int], columns: Mapping[object, int], characters: bool) -> None:
        self._symbols, self._columns, self._characters = symbols, columns, characters
        self._empty = "ε^0" if "ε" in columns else "ε"

    def read(self, text: str) -> list[int]:
        """The columns of the word that the text spells."""
        if (plain := self._read_plainly(text)) is not None:
            return plain
        word: list[int] = []
        groups: list[int] = []  # Where each open group starts.
        base = None  # Where the stretch starts that a power would repeat.
        for kind, value, size in self._tokens(text):
            if kind == "symbols":
                word += value
                base = len(word) - size
            elif kind == "open":
                groups.append(len(word))
                base = None
            elif kind == "close":
                if not groups or groups[-1] == len(word):
                    raise _malformed(text, "(")
                base = groups.pop()
            elif base is None:
                raise _malformed(text, "^")
            elif base + (len(word) - base) * size > MAX_LENGTH:
                raise LimitError(f"the word {_excerpt(text)} has more than {MAX_LENGTH:,} symbols")
            else:
                word[base:], base = word[base:] * size, None
        if groups:
            raise _malformed(text, "(")
        return word

    def _read_plainly(self, text: str) -> list[int] | None:
        for parts in [text] if self._characters else [text.split() or text, text]:
            if self._columns.keys() >= set(parts):
                return list(map(self._columns.__getitem__, parts))
        return None

    def _tokens(self, text: str) -> Iterator[tuple[str, list[int], int]]:
        """Each token's kind, its columns, and its size: an exponent, or the symbols that a power repeats."""
        at = 0
        while at < len(text):
            if (stretch := _STRETCH.match(text, at)) and (head := self._symbols_in(stretch[0])):
                yield "symbols", self._unquoted(head), 1
                at += len(head)
                continue
            if (token := _TOKEN.match(text, at)) is None:
                raise _malformed(text, {")": "(", '"': "'"}.get(text[at], text[at]))
            if token["power"]:
                yield "power", [], int(token["power"].lstrip("0")[:12] or 0)
            elif token["quoted"]:
                columns = self._quoted(_ESCAPE.sub(_unescaped, token["quoted"][1:-1]))
                yield "symbols", columns, len(columns)
            elif token["bare"] == "ε" and "ε" not in self._columns:
                yield "symbols", [], 0
            elif token["bare"]:
                yield "symbols", self._unquoted(token["bare"]), 1
            elif token.lastgroup is not None:
                yield token.lastgroup, [], 0
            at = token.end()

    def _symbols_in(self, stretch: str) -> str | None:
        """A stretch that is nothing but symbols, or the one symbol before its power."""
        if stretch in self._names or (self._characters and self._names.keys() >= set(stretch)):
            return stretch
        powered = _POWERED.fullmatch(stretch)
        return powered[1] if powered and powered[1] in self._names else None

    @cached_property
    def _names(self) -> dict[str, int]:
        """The column of each symbol without quotes. Beside ``"1"``, that is the number's."""
        numbers_last = sorted(enumerate(self._symbols), key=lambda pair: isinstance(pair[1], int))
        return {str(symbol): column for column, symbol in numbers_last}

    def _unquoted(self, text: str) -> list[int]:
        return self._look_up(text if self._characters else [text], self._names)

    def _quoted(self, text: str) -> list[int]:
        return self._look_up(text if self._characters else [text], self._columns)

    def _look_up(self, names: Iterable[str], columns: Mapping[str, int] | Mapping[object, int]) -> list[int]:
        try:
            return [columns[name] for name in names]
        except KeyError as error:
            name = error.args[0]
            hint = "; a word that was cut short with ... is whole in --json" if name.endswith(".") else ""
            raise UnknownSymbolError(
                f"the symbol {_excerpt(name)} is not in the alphabet {self._symbols}{hint}"
            ) from None

    def write(self, word: Iterable[str | int], short: bool) -> str:
        """Text that ``read`` takes for this word. The short form has powers, and no invisible symbol."""
        symbols = word.tolist() if hasattr(word, "tolist") else tuple(word)
        try:
            columns = list(map(self._columns.__getitem__, symbols))
        except (KeyError, TypeError):  # No text reads back as this word, so any will do.
            return self._joined(map(str, symbols))
        for text in self._spellings(symbols, columns, short):
            try:
                if self.read(text) == columns:
                    return text
            except InputError:
                continue
        return self._joined(map(str, symbols))  # The alphabet holds every sign, so only plain text is left.

    def _spellings(self, symbols: Sequence[str | int], columns: list[int], short: bool) -> Iterator[str]:
        """From the most natural to the surest."""
        if not columns:
            yield self._empty
            return
        array = np.array(columns, np.int32)
        powers = factored(array) if short and len(array) > _PLAIN_LENGTH else [Power(array, 1)]
        if len(powers) == 1 and powers[0].exponent == 1:
            plain = self._joined(map(str, symbols))
            if not short or (plain.isprintable() and plain == plain.strip()):
                yield plain
        yield self.write_powers(powers)
        quoted = self._empty + self._write_in_quotes(powers)
        yield quoted
        yield "\N{EM SPACE}" + quoted  # For an alphabet that holds ε as well as every sign.

    def _joined(self, texts: Iterable[str]) -> str:
        return ("" if self._characters else " ").join(texts)

    def write_powers(self, powers: Iterable[Power], grouped: bool = False) -> str:
        texts = []
        for columns, exponent in powers:
            if exponent == 1:
                texts.append(self._write_symbols(columns, grouped))
            elif len(columns) == 1:
                texts.append(f"{self._write_symbols(columns, grouped)}^{exponent}")
            else:
                texts.append(f"({self.write_powers(factored(columns), grouped=True)})^{exponent}")
        return " ".join(texts)

    def _write_symbols(self, columns: IntArray, grouped: bool) -> str:
        listed = columns.tolist()
        names = {column: self._name(column, grouped) for column in set(listed)}
        if self._characters and any(len(name) > 1 for name in names.values()):
            return repr("".join(str(self._symbols[column]) for column in listed))
        return self._joined(map(names.__getitem__, listed))

    def _name(self, column: int, grouped: bool) -> str:
        text = str(self._symbols[column])
        if self._names[text] != column or (grouped and not _SIGNS.isdisjoint(text)):
            return repr(text)
        return show_symbol(text)

    def _write_in_quotes(self, powers: Iterable[Power]) -> str:
        """Every string in quotes, and no space between them, so that no stretch can pass for symbols."""
        texts = []
        for columns, exponent in powers:
            symbols = [self._symbols[column] for column in columns.tolist()]
            if self._characters and all(isinstance(symbol, str) for symbol in symbols):
                symbols = ["".join(map(str, symbols))]
            text = "".join(repr(symbol) if isinstance(symbol, str) else f"({symbol})^1" for symbol in symbols)
            texts.append(text if exponent == 1 else f"({text})^{exponent}")
        return "".join(texts)


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)


def _excerpt(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:60]}...")


def _malformed(text: str, sign: str) -> InputError:
    return InputError(f"cannot read the word {_excerpt(text)}: {_STRAY[sign]}")


def factored(word: IntArray) -> list[Power]:
    """A word as powers and the stretches between them, greedily from the left."""
    powers, done = [], 0
    shortest = max(_SHORTEST_POWER, 3 * len(word).bit_length() // 2)  # Longer than chance makes them.
    for start, period, repeats in _repetitions(word, shortest).tolist():
        if start > done:
            powers.append(Power(word[done:start], 1))
        powers.append(Power(word[start : start + period], repeats))
        done = start + period * repeats
    if done < len(word):
        powers.append(Power(word[done:], 1))
    return powers


@kernel
def _repetitions(word: IntArray, shortest: int) -> IntArray:
    """Rows of a start, a period and a number of repeats. The time is linear in the word's length."""
    found = np.empty((len(word) // shortest, 3), np.int64)
    count = at = steps = next_long_look = 0
    while at < len(word):
        longest = _SHORT_LOOP
        if steps >= next_long_look:  # Ever more seldom, so a long loop is met after a short lead.
            longest, next_long_look = _LONG_LOOP, steps + steps // _SHORT_LOOP
        best_period = covered = 0
        for period in range(1, min(longest, (len(word) - at) // _FEWEST_REPEATS) + 1):
            # By Fine and Wilf's theorem, a period this short would end where the best one does.
            if word[at + period] != word[at] or period + best_period <= covered:
                continue
            end = at + period
            while end < len(word) and word[end] == word[end - period]:
                end += 1
            if end - at >= _FEWEST_REPEATS * period and (end - at) // period * period > covered:
                best_period, covered = period, (end - at) // period * period
        if covered >= shortest:
            found[count, 0], found[count, 1], found[count, 2] = at, best_period, covered // best_period
            count, at = count + 1, at + covered
        else:
            at += 1
        steps += 1
    return found[:count]
