"""Splitting the user's own labelled words."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from automata._shared.arrays import IntArray
from automata._shared.checks import real_number
from automata.alphabet import Symbol
from automata.datasets._dataset import Dataset, Splits, checked_labels, split_names
from automata.errors import InputError
from automata.words import Words, WordsLike, generator

if TYPE_CHECKING:
    from automata.formats import Samples


def split_words(
    words: WordsLike | Samples | Dataset,
    labels: ArrayLike | None = None,
    alphabet: Iterable[Symbol] | None = None,
    validation: float = 0.1,
    test: float = 0.1,
    seed: int | np.random.Generator = 0,
) -> Splits:
    """Split labelled words at random, giving each split its fraction of each class's distinct words.

    All the copies of a word go to one split. Words labelled -1 are unlabelled, and are left out.
    ``words`` may be the result of ``read_samples`` or a ``Dataset``, which bring their own labels.

    >>> splits = split_words(["a" * n for n in range(20)], [n % 2 for n in range(20)], test=0)
    >>> len(splits.train), splits.validation.labels.sum().item(), splits.tests
    (18, 1, ())
    """
    fractions = [real_number("validation", validation, 0, 1), real_number("test", test, 0, 1)]
    if sum(fractions) >= 1:
        raise InputError(f"validation and test take {sum(fractions):g} of the words; leave some to train on")
    rng, notes = generator(seed), list[str]()
    data = _labelled(words, labels, alphabet, notes)
    first_row: dict[bytes, int] = {}
    leaders = np.array([first_row.setdefault(key, row) for row, key in enumerate(word_keys(data.words))])
    both = "both labels" if data.n_classes is None else "two labels"
    if clashes := len(np.unique(leaders[data.labels != data.labels[leaders]])):
        notes.append(f"words that occur with {both}, which no model can fit: {clashes:,}")

    homes = np.zeros(len(data), np.int64)
    distinct = np.array(list(first_row.values()))
    for label in np.unique(data.labels)[::-1]:
        rows = rng.permutation(distinct[data.labels[distinct] == label])
        homes[rows] = np.repeat([0, 1, 2], _sizes(len(rows), fractions))
    parts = [data[rng.permutation(np.flatnonzero(homes[leaders] == home))] for home in range(2 + (test > 0))]
    for name, part, fraction in zip(split_names(1), parts, [1, *fractions], strict=False):
        if fraction and not len(part):
            raise InputError(
                f"{len(distinct)} distinct words leave none for the {name} split; give more words"
            )
        if fraction and part.labels.min() == part.labels.max():
            other = "rejected" if part.labels[0] else "accepted"
            notes.append(f"{name} has no {other} word" if data.n_classes is None else f"{name} has one class")
    return Splits(parts[0], parts[1], tuple(parts[2:]), tuple(notes))


def word_keys(words: Words) -> list[bytes]:
    """For each word, bytes that are equal exactly if the words are."""
    columns = words.symbols.astype(np.uint8) if len(words.alphabet) <= 256 else words.symbols
    raw = columns.tobytes()
    return [raw[start:end] for start, end in pairwise((words.offsets * columns.itemsize).tolist())]


def _labelled(
    words: WordsLike | Samples | Dataset,
    labels: ArrayLike | None,
    alphabet: Iterable[Symbol] | None,
    notes: list[str],
) -> Dataset:
    language = words.language if isinstance(words, Dataset) else None
    labels = getattr(words, "labels", None) if labels is None else labels
    if labels is None:
        raise InputError("the words have no labels; give one True or False for each")
    batch = Words.of(getattr(words, "words", words), alphabet)  # type: ignore[arg-type]
    values: IntArray = checked_labels(labels, len(batch), range(-1, getattr(words, "n_classes", None) or 2))
    known = values >= 0
    if not known.any():
        raise InputError("there is no labelled word to split")
    if not known.all():
        if values[known].all():
            raise InputError("the labels are 1 and -1, but -1 means unlabelled; label a rejected word 0")
        notes.append(f"unlabelled words left out: {np.count_nonzero(~known):,}")
    return Dataset(batch[known], values[known], language)


def _sizes(n: int, fractions: list[float]) -> list[int]:
    """The words of one class for each split. Each that wants some gets one, in order, while they last."""
    sizes = [min(n, 1)]
    for index, fraction in enumerate(fractions):
        later = sum(other > 0 for other in fractions[index + 1 :])
        left = n - sum(sizes)
        sizes.append(min(max(min(round(fraction * n), left - later), 1), left) if fraction else 0)
    return [n - sum(sizes[1:]), *sizes[1:]]
