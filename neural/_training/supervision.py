"""Supervision: each kind becomes a head with a target and a weight at every prefix of every word.

A head's loss on a word is a mean over the prefixes that have a target. The loss of a batch is the mean over
its words of the sum over the heads. Both training paths see nothing but these arrays.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.checks import real_number, whole_number
from automata.alphabet import Alphabet
from automata.datasets import Dataset
from automata.datasets._internal import MAX_CLASSES
from automata.errors import InputError, LimitError
from automata.words import Words
from neural._training.constants import BINARY, CLASSES, CLUSTER, VALUE

COUNT_CLASSES = 10
_NAMES = ("end", "prefix", "ssas", "count")


@dataclass(frozen=True)
class Auxiliary:
    """A target of your own, which an extra linear head predicts from the hidden state during training.

    Attributes:
        function: Takes a word, as a string if every symbol is one character and else as a tuple. It
            returns one number for the whole word, one after each symbol, or one for each prefix with the
            empty one first. None or NaN stands for no target.
        classes: The targets are classes from 0 to ``classes - 1``, with cross-entropy as the loss. If this
            is None they are real numbers, with the squared error.
        weight: The loss's weight beside that of the labels, which is 1.

    >>> ones = Auxiliary(lambda word: word.count("1") % 3, classes=3)
    """

    function: Callable[[Any], Any]
    classes: int | None = None
    weight: float = 1.0

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"an auxiliary target needs a function of a word, not {self.function!r}")
        if self.classes is not None:
            whole_number("classes", self.classes, 2)
        real_number("weight", self.weight, 0, 1e30)


Supervision: TypeAlias = str | Auxiliary | Iterable[str | Auxiliary]


@dataclass(frozen=True)
class Head:
    """A kind of loss, and its number of outputs or of clusters."""

    loss: int
    size: int = 1

    @property
    def outputs(self) -> int:
        return 0 if self.loss == CLUSTER else self.size


@dataclass(frozen=True, eq=False)
class Task:
    """Words, and each head's row of targets and weights, laid out like ``DFA.trace``. Head 0 is the label."""

    words: Words
    heads: tuple[Head, ...]
    targets: NDArray[np.float32]
    weights: NDArray[np.float32]
    state_head: int | None = None
    """Which head predicts the machine's state, if one does."""


def starts_of(words: Words) -> IntArray:
    """Where each word's empty prefix stands among all the prefixes."""
    return words.offsets[:-1] + np.arange(len(words))


def ends_of(words: Words) -> IntArray:
    """Where each whole word stands among all the prefixes."""
    return words.offsets[1:] + np.arange(len(words))


def parse(supervision: Supervision) -> tuple[str | Auxiliary, ...]:
    """The kinds of supervision in a name, an ``Auxiliary``, a list of these, or ``"prefix+ssas"``."""
    if isinstance(supervision, str):
        kinds: list[Any] = [name.strip().lower() for name in supervision.replace("+", ",").split(",")]
    else:
        kinds = list(supervision) if isinstance(supervision, Iterable) else [supervision]
    for kind in kinds:
        if not isinstance(kind, Auxiliary) and kind not in _NAMES:
            raise InputError(f"supervision is {', '.join(_NAMES)} or an Auxiliary, not {kind!r}")
    if "end" in kinds and "prefix" in kinds:
        raise InputError("supervision 'end' labels only whole words and 'prefix' labels all; choose one")
    return tuple(dict.fromkeys(kinds)) or ("end",)


def make_task(
    data: Dataset,
    alphabet: Alphabet,
    kinds: Iterable[str | Auxiliary],
    tighten: float = 0,
    prefix_decay: float = 0,
) -> Task:
    """The heads and targets for a data set, over the network's own order of the symbols."""
    kinds = tuple(kinds)
    needs = [repr(kind) for kind in kinds if kind in ("prefix", "ssas")]
    if tighten > 0:
        needs.append("tighten")
    if needs and data.language is None:
        raise InputError(
            f"{needs[0]} needs the language behind the words; give Dataset(words, labels, language), "
            "or train with supervision='end'"
        )
    words = Words.of(data.words, alphabet)
    labels = np.full(len(words.symbols) + len(words), np.nan, np.float32)
    if "prefix" in kinds:
        labels[:] = data.prefix_labels
    labels[ends_of(words)] = data.labels
    label_head = Head(BINARY) if data.n_classes is None else Head(CLASSES, data.n_classes)
    rows: list[tuple[Head, Any, float]] = [(label_head, labels, 1.0)]
    state_head = None
    for kind in kinds:
        if isinstance(kind, Auxiliary):
            head = Head(VALUE) if kind.classes is None else Head(CLASSES, kind.classes)
            rows.append((head, _own_targets(kind, words), kind.weight))
        elif kind == "ssas":
            state_head = len(rows)
            rows.append((Head(CLASSES, data.n_states), data.prefix_states, 1.0))
        elif kind == "count":
            rows.append(
                (Head(CLASSES, COUNT_CLASSES), np.minimum(data.prefix_counts(), COUNT_CLASSES - 1), 1.0)
            )
    if tighten > 0:
        rows.append((Head(CLUSTER, data.n_states), data.prefix_states, tighten))
    heads, values, scales = zip(*rows, strict=True)
    if (largest := max(head.size for head in heads)) > MAX_CLASSES:
        raise LimitError(f"a head may tell apart {MAX_CLASSES:,} states or classes, not {largest:,}")
    targets = np.array(values, np.float32)
    unknown = np.isnan(targets)
    weights, starts, sizes = (~unknown).astype(np.float32), starts_of(words), words.lengths + 1
    targets[unknown] = 0
    if prefix_decay and "prefix" in kinds:
        decay = np.arange(1, sizes.max() + 1, dtype=np.float32) ** -prefix_decay
        weights[0] = decay[np.arange(len(labels)) - np.repeat(starts, sizes)]
    sums = np.maximum(np.add.reduceat(weights, starts, axis=1), 1)
    weights *= np.repeat(np.array(scales, np.float32)[:, None] / sums, sizes, axis=1)
    return Task(words, heads, targets, weights, state_head)


def _own_targets(auxiliary: Auxiliary, words: Words) -> FloatArray:
    targets = np.full(len(words.symbols) + len(words), np.nan)
    as_text = all(isinstance(symbol, str) and len(symbol) == 1 for symbol in words.alphabet)
    for word, end in zip(words, ends_of(words).tolist(), strict=True):
        answer = auxiliary.function("".join(map(str, word)) if as_text else word)
        try:
            values = np.array(answer, np.float64)
        except (TypeError, ValueError):
            values = np.empty((0, 0))
        if values.shape not in ((), (len(word),), (len(word) + 1,)):
            raise InputError(
                f"on the word {words.alphabet.show(word[:40])} the auxiliary function must return one "
                f"number, {len(word)} or {len(word) + 1}, but it gave {answer!r:.80}"
            )
        targets[end + 1 - values.size : end + 1] = values
    given = targets[~np.isnan(targets)]
    if auxiliary.classes is None:
        wrong, wanted = np.abs(given) > np.finfo(np.float32).max, "a finite float32"
    else:
        wrong = (given < 0) | (given >= auxiliary.classes) | (given != np.floor(given))
        wanted = f"a class from 0 to {auxiliary.classes - 1}"
    if wrong.any():
        raise InputError(f"the auxiliary function gave {given[wrong][0]:g}, which is not {wanted}")
    if not given.size:
        raise InputError("the auxiliary function gave no target for any word; does it return its answer?")
    return targets
