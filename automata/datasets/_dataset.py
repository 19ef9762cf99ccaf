"""Labelled words with targets at every prefix, and a set of such splits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from automata._shared.arrays import BoolArray, IntArray, flat_array, frozen
from automata._shared.checks import whole_number
from automata._shared.results import Result, counted
from automata.alphabet import Alphabet, Symbol, brief
from automata.dfa import DFA
from automata.errors import InputError
from automata.languages import Dyck
from automata.moore import Moore
from automata.words import Words, WordsLike, generator

if TYPE_CHECKING:
    from automata.markov import Distribution

MAX_CLASSES = 10_000

Labeller: TypeAlias = DFA | Dyck | Moore


class Dataset:
    """Immutable words with a label each, and the language behind them if that is known.

    The ``prefix_`` arrays are laid out like ``DFA.trace``: word ``i`` has one entry more than it has
    symbols, from ``words.offsets[i] + i`` on, and its first is for the empty prefix. They come from the
    language, even where ``labels`` are noisy. With a Moore machine in place of a language, a label is a
    class, and the machine's outputs must be classes too: whole numbers from 0.

    >>> from automata.languages import parity
    >>> data = Dataset.labelled(["01", "1"], parity())
    >>> data.labels.tolist(), data.prefix_states.tolist()
    ([True, False], [0, 1, 1, 0, 0])
    """

    def __init__(self, words: WordsLike, labels: ArrayLike, language: Labeller | None = None) -> None:
        self._language = None if language is None else checked_language(language)
        self._words = Words.of(words, None if language is None else language.alphabet)
        checked = checked_labels(labels, len(self._words), range(self.n_classes or 2))
        self._labels: NDArray[Any] = frozen(checked.astype(np.int64 if self.n_classes else np.bool_))

    @classmethod
    def labelled(cls, words: WordsLike, language: Labeller) -> Dataset:
        """The words, with the labels that the language gives them."""
        batch = Words.of(words, checked_language(language).alphabet)
        return cls(batch, language.query(batch), language)

    @property
    def words(self) -> Words:
        return self._words

    @property
    def labels(self) -> NDArray[Any]:
        return self._labels

    @property
    def language(self) -> Labeller | None:
        return self._language

    @property
    def alphabet(self) -> Alphabet:
        return self._words.alphabet

    @property
    def n_classes(self) -> int | None:
        """For a Moore machine, one more than its largest output, and at least 2. None for yes and no."""
        return max(int(self._language.outputs.max()) + 1, 2) if isinstance(self._language, Moore) else None

    @property
    def n_states(self) -> int:
        """How many values ``prefix_states`` can take."""
        language = self._known_language()
        return language.k + 2 if isinstance(language, Dyck) else language.n_states

    @cached_property
    def prefix_states(self) -> IntArray:
        """The machine's state at each prefix. For Dyck it is the top of the stack, as in ``Dyck.trace``."""
        return frozen(self._known_language().trace(self._words))

    @cached_property
    def prefix_labels(self) -> NDArray[Any]:
        """Whether each prefix is in the language or, for a Moore machine, its class."""
        language = self._known_language()
        if isinstance(language, Moore):
            return frozen(language.outputs[self.prefix_states])
        if isinstance(language, DFA):
            return frozen(language.accepting[self.prefix_states])
        return frozen(np.asarray(self.prefix_states == 0))

    @cached_property
    def prefix_depths(self) -> IntArray:
        """For Dyck, the opening brackets minus the closing ones in each prefix. It can be negative."""
        if not isinstance(self._language, Dyck):
            raise InputError("only the words of a Dyck language have depths; use prefix_counts")
        return frozen(self._running_sums(1 - 2 * (self._words.symbols & 1)))

    def prefix_counts(self, symbol: Symbol | None = None) -> IntArray:
        """How often a symbol occurs in each prefix. The default is the alphabet's first."""
        column = 0 if symbol is None else self.alphabet.column(symbol)
        return self._running_sums(self._words.symbols == column)

    def _running_sums(self, steps: IntArray | BoolArray) -> IntArray:
        starts = self._words.offsets[:-1]
        totals: IntArray = np.cumsum(np.insert(steps, starts, 0), dtype=np.int32)
        totals -= np.repeat(totals[starts + np.arange(len(starts))], self._words.lengths + 1)
        return totals

    def _known_language(self) -> Labeller:
        if self._language is None:
            raise InputError(
                "the labels and states of prefixes need the language, and these words came without one; "
                "give it, or use the labels of whole words"
            )
        return self._language

    def __len__(self) -> int:
        return len(self._words)

    def __getitem__(self, rows: slice | IntArray | BoolArray | list[int]) -> Dataset:
        """The data set of some rows: a slice, a mask or an array of row numbers."""
        if isinstance(rows, int | np.integer):
            raise TypeError("a data set is indexed by several rows; for one, use words[i] and labels[i]")
        return Dataset(self._words[rows], self._labels[rows], self._language)

    def __eq__(self, other: object) -> bool:
        """Two data sets are equal if they hold the same words and labels in the same order."""
        if not isinstance(other, Dataset):
            return NotImplemented
        return self._words == other._words and np.array_equal(self._labels, other._labels)

    def __hash__(self) -> int:
        return hash(self._words)

    def to_dict(self) -> dict[str, Any]:
        """The alphabet, the words and the labels, as plain lists."""
        words = [list(word) for word in self._words]
        return {"alphabet": list(self.alphabet), "words": words, "labels": self._labels.tolist()}

    def __str__(self) -> str:
        lengths = self._words.lengths
        span = f" of length {lengths.min():,} to {lengths.max():,}" if len(self) else ""
        if self.n_classes is not None:
            return f"{counted(len(self), 'word')}{span}, in {len(np.unique(self._labels)):,} of the classes"
        return f"{counted(len(self), 'word')}{span}, {int(self._labels.sum()):,} accepted"

    def __repr__(self) -> str:
        return f"<Dataset over {self.alphabet}: {self}>"


@dataclass(frozen=True)
class Splits(Result):
    """Data sets that share no word. ``notes`` lists every way in which they depart from the request."""

    train: Dataset
    validation: Dataset
    tests: tuple[Dataset, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def language(self) -> Labeller | None:
        return self.train.language

    def __str__(self) -> str:
        parts = zip(split_names(len(self.tests)), (self.train, self.validation, *self.tests), strict=True)
        return "\n".join([*(f"{name}: {data}" for name, data in parts), *(f"note: {n}" for n in self.notes)])


def split_names(n_tests: int) -> list[str]:
    return ["train", "validation", *(f"test {number}" for number in range(n_tests))]


def checked_language(language: object) -> Labeller:
    if not isinstance(language, Labeller):
        raise InputError(
            f"the language must be a DFA or a Dyck, such as tomita(3), or a Moore machine, not {language!r}"
        )
    for output in language.output_alphabet if isinstance(language, Moore) else ():
        if output not in range(MAX_CLASSES):
            raise InputError(
                f"the machine has the output {output!r}, but a class is a whole number from 0 to "
                f"{MAX_CLASSES - 1:,}; give the machine such numbers as its outputs"
            )
    return language


def checked_labels(labels: ArrayLike, n: int, allowed: Sequence[int]) -> IntArray:
    values = flat_array("labels", labels)
    if values.shape != (n,):
        raise InputError(
            f"there must be one label for each of the {n:,} words, not an array of {values.shape}"
        )
    if values.dtype != np.bool_:
        wrong = np.flatnonzero(~np.isin(values, allowed)) if values.dtype.kind in "iufO" else np.arange(n)
        if len(wrong):
            cure = "True and False, or 1 and 0" if allowed[-1] == 1 else f"a class from 0 to {allowed[-1]}"
            raise InputError(f"word {wrong[0]} has the label {values.item(wrong[0])!r}; use {cure}")
    return values.astype(np.int64)


def from_chains(
    positive: Distribution,
    negative: Distribution,
    size: int,
    seed: int | np.random.Generator = 0,
    language: DFA | Dyck | None = None,
) -> Dataset:
    """Independent words, half from each chain and labelled by it, in random order.

    Words repeat as often as the chains repeat them, also across calls: removing repeats would change the
    distribution. A ``language`` gives the targets at prefixes, and must agree with every label.
    """
    size, rng = whole_number("size", size, 1), generator(seed)
    counts, seeds = (size - size // 2, size // 2), rng.integers(2**63, size=2).tolist()
    for chain in (positive, negative):
        if not hasattr(chain, "log_probability"):
            raise InputError(f"expected an EdgeMarkovChain or a Mixture, not {chain!r}")
    words = Words.stack([positive.sample(counts[0], seeds[0]), negative.sample(counts[1], seeds[1])])
    data = Dataset(words, np.repeat([True, False], counts), language)
    if language is not None:
        for row in np.flatnonzero(language.query(data.words) != data.labels)[:1]:
            name, verdict = ("positive", "rejects") if data.labels[row] else ("negative", "accepts")
            raise InputError(
                f"the {name} chain drew {brief(data.words[row], data.alphabet)}, which the language "
                f"{verdict}; to label by the language, use Dataset.labelled(chain.sample(size), language)"
            )
    return data[rng.permutation(size)]
