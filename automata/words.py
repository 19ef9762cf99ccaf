"""Words: an immutable ragged batch.

All the words stand end to end in ``symbols`` (int32 columns of the alphabet), and word ``i`` is
``symbols[offsets[i]:offsets[i + 1]]`` (int64 offsets). Both arrays are read-only and validated once,
so kernels may index with them.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain, pairwise
from typing import Any, NamedTuple, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from automata._shared.arrays import BoolArray, IntArray, flat_array, frozen
from automata._shared.checks import whole_number
from automata._shared.jit import kernel
from automata.alphabet import Alphabet, LongWord, Symbol, Word, WordLike, alphabet_of, brief
from automata.errors import InputError, LimitError

__all__ = ["Words", "WordsLike"]

MAX_ENUMERATED_SYMBOLS = 2**29

# Batches are cut at about this many symbols and words together. That bounds their memory, and the
# time between two looks at the clock.
BATCH_VOLUME = 2**22


class Words(Sequence[Word]):
    """A batch of words over one alphabet. It reads like a list of tuples of symbols.

    >>> words = Words.of(["", "ba"], "ab")
    >>> list(words), words.lengths.tolist()
    ([(), ('b', 'a')], [0, 2])
    """

    __slots__ = ("_alphabet", "_offsets", "_symbols")

    def __init__(self, symbols: ArrayLike, offsets: ArrayLike, alphabet: Iterable[Symbol]) -> None:
        self._alphabet = Alphabet(alphabet)
        flat, cuts = flat_array("symbols", symbols), flat_array("offsets", offsets)
        for name, array in (("symbols", flat), ("offsets", cuts)):
            if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
                raise InputError(f"{name} must be a flat array of integers")
        if not cuts.size or cuts[0] != 0 or cuts[-1] != flat.size or np.any(cuts[1:] < cuts[:-1]):
            raise InputError(f"offsets must rise from 0 to the number of symbols, {flat.size}")
        if flat.size and not 0 <= flat.min() <= flat.max() < len(self._alphabet):
            raise InputError(f"symbols must be columns of the alphabet, from 0 to {len(self._alphabet) - 1}")
        self._symbols = frozen(flat.astype(np.int32))
        self._offsets = frozen(cuts.astype(np.int64))

    @classmethod
    def _adopt(cls, symbols: IntArray, offsets: IntArray, alphabet: Alphabet) -> Words:
        """Take over arrays that our own code made, with no check and no copy."""
        self = object.__new__(cls)
        self._symbols = frozen(np.ascontiguousarray(symbols, dtype=np.int32))
        self._offsets = frozen(np.ascontiguousarray(offsets, dtype=np.int64))
        self._alphabet = alphabet
        return self

    @classmethod
    def of(cls, words: WordsLike, alphabet: Iterable[Symbol] | None = None) -> Words:
        """Encode strings or sequences of symbols. A batch over another alphabet is translated.

        Without an alphabet a batch keeps its own, and other words get the symbols that they use, sorted.
        """
        if isinstance(words, Words):
            if alphabet is None or alphabet is words._alphabet:
                return words
            return words._over(Alphabet(alphabet))
        if isinstance(words, str) or not isinstance(words, Iterable):
            raise InputError(f"expected a list of words, not {words!r}; put a single word in a list")
        listed = list(words)
        alphabet = alphabet_of(listed) if alphabet is None else Alphabet(alphabet)
        lengths = _plain_lengths(listed, alphabet)
        if lengths is not None:
            try:
                columns = map(alphabet._columns.__getitem__, chain.from_iterable(listed))
                return cls._adopt(np.fromiter(columns, np.int32), offsets_of(lengths), alphabet)
            except (KeyError, TypeError):
                pass  # The general path names the symbol.
        return cls._from_columns([alphabet.encode(word) for word in listed], alphabet)

    @classmethod
    def _from_columns(cls, rows: Sequence[Sequence[int]], alphabet: Alphabet) -> Words:
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        return cls._adopt(np.fromiter(chain.from_iterable(rows), np.int32), offsets_of(lengths), alphabet)

    @classmethod
    def up_to(cls, max_length: int, alphabet: Iterable[Symbol], *, min_length: int = 0) -> Words:
        """Every word of at most ``max_length`` symbols, by length and then in the alphabet's order."""
        alphabet = Alphabet(alphabet)
        k = len(alphabet)
        max_length = whole_number("max_length", max_length)
        span = range(whole_number("min_length", min_length), (max_length if k else 0) + 1)
        total = 0
        for length in span:
            total += length * k ** min(length, 64)
            if total > MAX_ENUMERATED_SYMBOLS:
                raise LimitError(
                    f"the words up to length {max_length} over {k} symbols hold more than "
                    f"{MAX_ENUMERATED_SYMBOLS:,} symbols; ask for a shorter length"
                )
        offsets = offsets_of(np.repeat(np.array(span, np.int64), np.array([k**n for n in span], np.int64)))
        return cls._adopt(_count_up(offsets, k), offsets, alphabet)

    @classmethod
    def random(
        cls, lengths: ArrayLike, alphabet: Iterable[Symbol], *, seed: int | np.random.Generator = 0
    ) -> Words:
        """One word of each given length, with every symbol drawn uniformly."""
        alphabet, offsets = Alphabet(alphabet), offsets_of(checked_lengths(lengths))
        if offsets[-1] and not alphabet:
            raise InputError("an empty alphabet has only the empty word")
        symbols = generator(seed).integers(max(len(alphabet), 1), size=offsets[-1], dtype=np.int32)
        return cls._adopt(symbols, offsets, alphabet)

    @classmethod
    def stack(cls, batches: Sequence[Words]) -> Words:
        """One batch that holds the words of several, in order, over the first one's alphabet."""
        if not batches:
            raise InputError("there are no batches to stack")
        alphabet = batches[0].alphabet
        symbols = np.concatenate([batch._over(alphabet)._symbols for batch in batches])
        return cls._adopt(symbols, offsets_of(np.concatenate([batch.lengths for batch in batches])), alphabet)

    @property
    def symbols(self) -> IntArray:
        """The columns of all the words, end to end."""
        return self._symbols

    @property
    def offsets(self) -> IntArray:
        """Where each word starts in ``symbols``, and where the last one ends."""
        return self._offsets

    @property
    def alphabet(self) -> Alphabet:
        return self._alphabet

    @property
    def lengths(self) -> IntArray:
        return self._offsets[1:] - self._offsets[:-1]

    def _over(self, alphabet: Alphabet) -> Words:
        if alphabet == self._alphabet:
            return self
        columns = np.zeros(len(self._alphabet), np.int32)
        for used in np.flatnonzero(np.bincount(self._symbols)):
            columns[used] = alphabet.column(self._alphabet[used])
        return Words._adopt(columns[self._symbols], self._offsets, alphabet)

    def __len__(self) -> int:
        return len(self._offsets) - 1

    @overload
    def __getitem__(self, index: int | np.integer[Any]) -> Word: ...
    @overload
    def __getitem__(self, index: slice | IntArray | BoolArray | list[int]) -> Words: ...
    def __getitem__(self, index: Any) -> Word | Words:
        """One word for an integer; a batch for a slice, a mask or an array of rows."""
        if isinstance(index, slice) and index.step in (None, 1):
            first, last, _ = index.indices(size := len(self))
            if last - first == size:
                return self
            cuts = self._offsets[first : max(first, last) + 1]
            return Words._adopt(self._symbols[cuts[0] : cuts[-1]], cuts - cuts[0], self._alphabet)
        starts, ends = self._offsets[:-1][index], self._offsets[1:][index]
        if starts.ndim == 0:
            return self._alphabet.decode(self._symbols[starts:ends].tolist())
        return splice(self._alphabet, Slices(self._symbols, starts.copy(), ends.copy()))

    def __iter__(self) -> Iterator[Word]:
        table: NDArray[np.object_] = np.array(self._alphabet, dtype=object)
        for first in range(0, len(self), 4096):
            block = self[first : first + 4096]
            flat = tuple(table[block.symbols].tolist())
            for start, end in pairwise(block.offsets.tolist()):
                yield flat[start:end]

    def __eq__(self, other: object) -> bool:
        """Two batches are equal if they hold the same words in the same order."""
        if not isinstance(other, Words):
            return NotImplemented
        if self._alphabet != other._alphabet:
            return list(self) == list(other)
        return np.array_equal(self._offsets, other._offsets) and np.array_equal(self._symbols, other._symbols)

    def __hash__(self) -> int:
        return hash(self._offsets.tobytes())

    def __reduce__(self) -> tuple[Any, ...]:
        return Words, (self._symbols, self._offsets, tuple(self._alphabet))

    def __repr__(self) -> str:
        shown = [brief(word, self._alphabet, 40) for word in self[:5]]
        return f"<{len(self):,} words: {', '.join([*shown, '...'] if len(self) > 5 else shown)}>"


WordsLike: TypeAlias = Words | Iterable[WordLike]


class Slices(NamedTuple):
    """Stretches of a batch's symbols. Nothing checks that they lie inside it."""

    symbols: IntArray
    starts: IntArray
    ends: IntArray

    @classmethod
    def of(
        cls, words: Words, rows: IntArray, start: IntArray | None = None, stop: IntArray | None = None
    ) -> Slices:
        """Stretch ``i`` is ``words[rows[i]][start[i] : stop[i]]``."""
        first = words._offsets[rows]
        ends = words._offsets[1:][rows] if stop is None else first + stop
        return cls(words._symbols, first if start is None else first + start, ends)


def splice(alphabet: Alphabet, *parts: Slices) -> Words:
    """Word ``i`` is stretch ``i`` of each part in turn. No Python object is made for a word."""
    offsets = offsets_of(reduce(np.add, [part.ends - part.starts for part in parts]))
    symbols, filled = np.empty(offsets[-1], np.int32), offsets[:-1].copy()
    for part in parts:  # A kernel for all of them would be compiled again for each number of parts.
        _append(symbols, filled, *part)
    return Words._adopt(symbols, offsets, alphabet)


def product(heads: Words, tails: Words) -> Words:
    """Each head in turn, followed by each tail."""
    head_rows, tail_rows = np.divmod(np.arange(len(heads) * len(tails)), max(len(tails), 1))
    return splice(heads.alphabet, Slices.of(heads, head_rows), Slices.of(tails, tail_rows))


def product_in_parts(heads: Words, tails: Words) -> Iterator[Words]:
    """The words of ``product`` in order, in parts of bounded size."""
    tail_volume = len(tails.symbols) + len(tails)
    if len(heads.symbols) * len(tails) + len(heads) * tail_volume <= BATCH_VOLUME:
        yield product(heads, tails)
        return
    for first, last in spans(heads.lengths * len(tails) + tail_volume):
        yield product(heads[first:last], tails)


def spans(volumes: IntArray) -> Iterator[tuple[int, int]]:
    """Cut a sequence into runs whose volumes sum to ``BATCH_VOLUME`` at most, or that hold one item."""
    totals = np.cumsum(volumes)
    first = 0
    while first < len(totals):
        room = totals[first] - volumes[first] + BATCH_VOLUME
        last = max(first + 1, int(np.searchsorted(totals, room, side="right")))
        yield first, last
        first = last


def offsets_of(lengths: IntArray) -> IntArray:
    """The offsets of words with the given lengths."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def checked_lengths(lengths: ArrayLike) -> IntArray:
    """The lengths of words that are about to be drawn, as a flat int64 array."""
    sizes = flat_array("lengths", lengths)
    if sizes.ndim != 1 or (sizes.size and (sizes.dtype.kind not in "iu" or sizes.min() < 0)):
        raise InputError("lengths must be a list of whole numbers, one for each word, such as [20] * 1000")
    if sizes.sum(dtype=np.float64) > MAX_ENUMERATED_SYMBOLS:
        raise LimitError(
            f"the words would hold more than {MAX_ENUMERATED_SYMBOLS:,} symbols; draw them in parts"
        )
    return sizes.astype(np.int64)


def generator(seed: int | np.random.Generator) -> np.random.Generator:
    """The random generator that a ``seed`` argument stands for."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed must be a whole number or a NumPy Generator, not {seed!r}") from None


def _plain_lengths(words: list[WordLike], alphabet: Alphabet) -> IntArray | None:
    """The words' lengths, if iterating over each word gives its symbols."""
    if set(map(type, words)) <= {tuple, list, LongWord, *([str] if alphabet._characters else [])}:
        return np.fromiter(map(len, words), np.int64, len(words))
    return None


@kernel
def _append(symbols: IntArray, filled: IntArray, source: IntArray, starts: IntArray, ends: IntArray) -> None:
    """Copy stretch ``i`` of the source to ``filled[i]``, and move that place past it."""
    for word in range(len(filled)):
        stretch, target = source[starts[word] : ends[word]], symbols[filled[word] :]
        for at in range(len(stretch)):
            target[at] = stretch[at]
        filled[word] += len(stretch)


@kernel
def _count_up(offsets: IntArray, k: int) -> IntArray:
    out = np.zeros(offsets[-1], np.int32)
    for word in range(1, len(offsets) - 1):
        length = offsets[word + 1] - offsets[word]
        if length == offsets[word] - offsets[word - 1]:
            carry = 1
            for at in range(offsets[word + 1] - 1, offsets[word] - 1, -1):
                digit = out[at - length] + carry
                carry = 1 if digit == k else 0
                out[at] = 0 if carry else digit
    return out
