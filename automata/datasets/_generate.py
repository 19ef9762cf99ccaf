"""Balanced bins of words from a language, with no word in two bins."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from automata._algorithms.counting import UniformSampler
from automata._shared.arrays import BoolArray, IntArray
from automata._shared.checks import whole_number
from automata._shared.results import counted
from automata.datasets._dataset import Dataset, Labeller, Splits, checked_language, split_names
from automata.datasets._dyck import Balanced, NearMisses
from automata.datasets._partition import word_keys
from automata.datasets._quotas import WordRequest, deal
from automata.dfa import DFA
from automata.errors import InputError, LimitError
from automata.languages import Dyck
from automata.moore import Moore
from automata.words import Words, generator

MAX_LENGTH = 1_000_000
MAX_SYMBOLS = 2**28
_PLENTY = 2**40  # More words than any bin can ask for.
_BALANCING_WORK = 2**22  # Classes, times transitions. Each class needs a sampler of its own.


@dataclass(frozen=True)
class Bin:
    """A request for ``size`` words whose lengths run from ``min_length`` to ``max_length``, inclusive."""

    size: int
    min_length: int
    max_length: int

    def __post_init__(self) -> None:
        for name, minimum in (("size", 1), ("min_length", 0), ("max_length", self.min_length)):
            object.__setattr__(self, name, whole_number(name, getattr(self, name), minimum))
        if (
            self.max_length > MAX_LENGTH
            or self.size * (self.min_length + self.max_length + 2) > 2 * MAX_SYMBOLS
        ):
            raise LimitError(
                f"a bin may hold about {MAX_SYMBOLS:,} symbols, in words of at most {MAX_LENGTH:,}; "
                f"{self} asks for more"
            )


_TRAIN, _HELD_OUT, _LONG = Bin(10_000, 2, 50), Bin(2_000, 2, 50), Bin(2_000, 51, 100)


class _WordSampler(Protocol):
    def supply(self, cap: int) -> IntArray: ...
    def draw(self, lengths: IntArray, rng: np.random.Generator) -> Words: ...


def class_samplers(language: DFA | Dyck, max_length: int) -> list[_WordSampler]:
    """A source of accepted words and one of rejected words."""
    if isinstance(language, DFA):
        return [UniformSampler(language, max_length), UniformSampler(~language, max_length)]
    balanced = Balanced(language, max_length)
    return [balanced, NearMisses(balanced)]


def _named_samplers(language: Labeller, max_length: int, notes: list[str]) -> dict[str, _WordSampler]:
    """A source for each class, under what a note calls one of its words."""
    if not isinstance(language, Moore):
        return dict(
            zip(("accepted word", "rejected word"), class_samplers(language, max_length), strict=True)
        )
    outputs = language.output_alphabet
    if len(outputs) * language.transitions.size > _BALANCING_WORK:
        notes.append(
            f"the words are uniform, as the machine is too large to balance {len(outputs):,} classes"
        )
        return {"word": UniformSampler(~DFA.from_words([], language.alphabet), max_length)}
    return {f"class-{output} word": UniformSampler(language.to_dfa(output), max_length) for output in outputs}


def make_splits(
    language: Labeller,
    train: Bin = _TRAIN,
    validation: Bin = _HELD_OUT,
    tests: Iterable[Bin] = (_HELD_OUT, _LONG),
    seed: int | np.random.Generator = 0,
) -> Splits:
    """Draw shuffled bins that are half accepted and half rejected. The defaults are the stability paper's.

    A Moore machine's classes get equal shares too. Each class is spread as evenly as possible over the
    lengths at which it has words. Within a length, a machine's words and Dyck's accepted words are uniform;
    Dyck's rejected words are one edit from balanced.

    No word is ever in two bins. Where a class has too few words, they are dealt among the bins and each
    bin repeats its own; a bin that gets none is filled from other classes. ``notes`` reports both.
    A share is always kept for tests, so ``train`` and ``validation`` do not depend on ``tests``.

    >>> from automata.languages import tomita
    >>> print(make_splits(tomita(5), Bin(100, 10, 10), Bin(20, 10, 10), tests=[]))
    train: 100 words of length 10 to 10, 50 accepted
    validation: 20 words of length 10 to 10, 10 accepted
    """
    checked_language(language)
    bins = [train, validation, *(tests if isinstance(tests, Iterable) else [tests])]
    for request in bins:
        if not isinstance(request, Bin):
            raise InputError(f"expected a Bin(size, min_length, max_length), not {request!r}")
    shortest = min(train.min_length, validation.min_length)
    reserve = Bin(validation.size, shortest, max(train.max_length, validation.max_length))
    longest = max(request.max_length for request in bins)
    rng = generator(seed)
    names, notes = split_names(len(bins) - 2), list[str]()
    samplers = _named_samplers(language, longest, notes)
    urns = [_Urn(source, rng) for source in samplers.values()]

    quotas = _quotas(urns, [train, validation, reserve], rng)[:2]
    data = []
    for index, (name, request) in enumerate(zip(names, bins, strict=True)):
        if index == 2:
            quotas += _quotas(urns, bins[2:], rng)
        distinct = {kind: int(quota.sum()) for kind, quota in zip(samplers, quotas[index], strict=True)}
        sizes = _class_sizes(name, request, distinct, notes)
        parts = [urn.take(quota) for urn, quota in zip(urns, quotas[index], strict=True)]
        data.append(_shuffled(parts, sizes, language, rng))
    return Splits(data[0], data[1], tuple(data[2:]), tuple(notes))


class _Urn:
    """One class of words, drawn without replacement."""

    def __init__(self, source: _WordSampler, rng: np.random.Generator) -> None:
        self._source, self._rng = source, rng
        self._supply = source.supply(_PLENTY)
        self._seen: set[bytes] = set()
        self.left = self._supply.copy()

    def take(self, quota: IntArray) -> Words:
        """``quota[l]`` words of each length l, none of which was taken before."""
        missing, parts = quota.tolist(), [self._source.draw(np.zeros(0, np.int64), self._rng)]
        while any(missing):
            wanted, left = np.array(missing), self.left[: len(missing)]
            # The coupon collector's expected number of draws, so that a few rounds finish.
            tries = -self._supply[: len(missing)] * np.log1p(-wanted / (left + 0.5))
            lengths = np.repeat(np.arange(len(missing)), np.maximum(tries.round().astype(np.int64), wanted))
            drawn, fresh = self._source.draw(lengths, self._rng), []
            for row, (length, key) in enumerate(zip(lengths.tolist(), word_keys(drawn), strict=True)):
                if missing[length] and key not in self._seen:
                    self._seen.add(key)
                    missing[length] -= 1
                    fresh.append(row)
            left -= wanted - missing
            parts.append(drawn[np.array(fresh, np.int64)])
        return Words.stack(parts)


def _quotas(urns: Sequence[_Urn], bins: Sequence[Bin], rng: np.random.Generator) -> list[list[IntArray]]:
    """For each bin and class, how many distinct words to draw of each length."""
    end = max(request.max_length for request in bins) + 1

    def dealt(label: int, sizes: Sequence[int]) -> IntArray:
        requests = [
            WordRequest(size, b.min_length, b.max_length) for size, b in zip(sizes, bins, strict=True)
        ]
        return deal(urns[label].left[:end], requests, rng)

    everyone = np.ones(len(urns), np.bool_)
    shares = np.transpose([_even_shares(b.size, everyone) for b in bins]).tolist()
    quotas = [dealt(label, sizes) for label, sizes in enumerate(shares)]
    present = np.array([quota.any(axis=1) for quota in quotas])
    for label in range(len(urns)):
        sharing = present.T | (np.arange(len(urns)) == label)
        if not sharing.all():
            sizes = [int(_even_shares(b.size, row)[label]) for b, row in zip(bins, sharing, strict=True)]
            quotas[label] = dealt(label, sizes)
    return [list(of_bin) for of_bin in zip(*quotas, strict=True)]


def _even_shares(size: int, sharing: BoolArray) -> IntArray:
    """Equal shares for some of the classes. The first ones get what is left over."""
    n, shares = int(sharing.sum()), np.zeros(len(sharing), np.int64)
    shares[sharing] = (size + np.arange(n)[::-1]) // n
    return shares


def _class_sizes(name: str, request: Bin, distinct: dict[str, int], notes: list[str]) -> IntArray:
    """How many rows each class fills. Any departure from the request is added to ``notes``."""
    span = f"of length {request.min_length} to {request.max_length}"
    present = np.array(list(distinct.values())) > 0
    if not present.any():
        raise InputError(f"no word {span} is left for the {name} bin; give the bins a wider range of lengths")
    wanted, sizes = _even_shares(request.size, np.ones_like(present)), _even_shares(request.size, present)
    for kind, share in zip(distinct, wanted, strict=True):
        if share and not distinct[kind]:
            notes.append(f"{name} is not balanced: there is no {kind} {span} for it")
    for kind, size in zip(distinct, sizes, strict=True):
        if distinct[kind] < size:
            words = counted(distinct[kind], f"distinct {kind}")
            notes.append(f"{name} repeats {words} to fill {size:,} rows: there are too few {span}")
    return sizes


def _shuffled(
    parts: Sequence[Words], sizes: IntArray, language: Labeller, rng: np.random.Generator
) -> Dataset:
    firsts = np.cumsum([0, *map(len, parts[:-1])])
    rows = [
        first + np.resize(rng.permutation(len(part)), size)
        for first, part, size in zip(firsts, parts, sizes, strict=True)
    ]
    return Dataset.labelled(Words.stack(parts)[rng.permutation(np.concatenate(rows))], language)
