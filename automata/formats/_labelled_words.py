"""Words with labels."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from automata._shared.arrays import flat_array, frozen
from automata._shared.results import Result, counted
from automata.alphabet import Alphabet, Symbol, alphabet_of, union_of
from automata.errors import InputError
from automata.words import Words, WordsLike

UNLABELLED = -1
SAMPLES_FORMAT = "nerode-samples"
SAMPLES_VERSION = 1


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Samples(Result):
    """Words in order, each labelled 1 (in the language), 0 (not in it) or -1 (unknown).

    Duplicates are kept. Without an ``alphabet``, it is the symbols that occur, sorted.

    >>> samples = Samples(["ab", "", "b"], [1, 0, -1])
    >>> samples
    <3 words over ['a', 'b']: 1 positive, 1 negative, 1 unlabelled>
    >>> list(samples.labelled().words)
    [('a', 'b'), ()]
    """

    words: Words
    labels: NDArray[np.int8]

    def __init__(self, words: WordsLike, labels: ArrayLike, alphabet: Iterable[Symbol] | None = None) -> None:
        if alphabet is None and isinstance(words, Iterable) and not isinstance(words, Words | str):
            words = list(words)
            alphabet = sorted(alphabet_of(words), key=symbol_order)
        batch, marks = Words.of(words, alphabet), flat_array("labels", labels)
        if marks.shape != (len(batch),) or not np.isin(marks, (1, 0, UNLABELLED)).all():
            raise InputError(f"labels must hold one of 1, 0 and -1 for each of the {len(batch):,} words")
        object.__setattr__(self, "words", batch)
        object.__setattr__(self, "labels", frozen(marks.astype(np.int8)))

    @property
    def alphabet(self) -> Alphabet:
        return self.words.alphabet

    def labelled(self) -> Samples:
        """The words whose label is known."""
        known = self.labels != UNLABELLED
        return self if known.all() else Samples(self.words[known], self.labels[known])

    def to_dict(self) -> dict[str, Any]:
        """The samples in the versioned JSON format that ``write_samples`` saves."""
        return {
            "format": SAMPLES_FORMAT,
            "version": SAMPLES_VERSION,
            "alphabet": list(self.alphabet),
            "words": [list(word) for word in self.words],
            "labels": self.labels.tolist(),
        }

    def __len__(self) -> int:
        return len(self.words)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Samples):
            return NotImplemented
        return self.words == other.words and np.array_equal(self.labels, other.labels)

    def __hash__(self) -> int:
        return hash(self.labels.tobytes())

    def __repr__(self) -> str:
        unknown, negative, positive = np.bincount(self.labels + 1, minlength=3).tolist()
        counts = f"{positive:,} positive, {negative:,} negative"
        if unknown:
            counts += f", {unknown:,} unlabelled"
        return f"<{counted(len(self), 'word')} over {self.alphabet}: {counts}>"


def stack(parts: Sequence[Samples]) -> Samples:
    """The words of several samples in order, over the symbols of them all."""
    alphabet = union_of(*(part.alphabet for part in parts))
    words = Words.stack([Words.of(part.words, alphabet) for part in parts])
    return Samples(words, np.concatenate([part.labels for part in parts]))


def symbol_order(symbol: Symbol) -> tuple[int, int, str]:
    """The key that sorts numbers by value, and other symbols after them by code point."""
    text = str(symbol)
    return (0, len(text), text) if text.isascii() and text.isdigit() else (1, 0, text)
