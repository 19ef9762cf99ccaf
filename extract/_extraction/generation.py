"""Labelled words of every class, for a user who gives none.

Uniform words often miss a class: nearly none is in ``(10)*``. Then words of the rare classes are bred
by cutting and joining the known ones, which uses the network alone and so favours no method. Once the stock
is fixed, draws from it are independent, which is what a confidence interval needs.
"""

from dataclasses import dataclass

import numpy as np

from automata._shared.arrays import BoolArray
from automata._shared.clock import Deadline
from automata.words import Slices, Words, splice
from extract._extraction.domain import SampledDomain
from extract._network import Answers, Labelled, ObservedNetwork

_COMMON = 0.2  # A class with less than this much of an even share of the uniform words is bred,
_GENERATION, _GENERATIONS = 512, 5  # with so many words at a time, so many times.
_CLIMBS = 24
_REPEATED_WORDS, _LONGEST_POWER = 16, 64
_DRAWS = 2


class WordGenerator:
    """A fixed distribution of words. Making one breeds its stock, starting from the ``short`` words."""

    def __init__(
        self,
        observed: ObservedNetwork,
        domain: SampledDomain,
        short: Labelled,
        max_length: int,
        rng: np.random.Generator,
        deadline: Deadline,
    ) -> None:
        self._observed, self._domain, self._max_length, self._rng = observed, domain, max_length, rng
        first = observed.label(domain.uniform(_GENERATION, max_length, rng), deadline)
        longer = first.labels[first.words.lengths >= np.median(first.words.lengths)]
        counts = np.bincount(longer, minlength=observed.n_classes)
        self._rare = counts * observed.n_classes < _COMMON * len(longer)
        self._breeder = _Breeder(observed, domain, self._rare, max_length, rng, deadline)
        self._stock = self._breeder.breed(short + first) if self._rare.any() else observed.nothing.words
        self._only_uniform = self._rare.any() and not len(self._stock)

    def draw(self, size: int, deadline: Deadline) -> Labelled:
        """At most ``size`` words, in equal shares for the classes as far as two draws can fill them."""
        if self._only_uniform:
            return self._mixture(size, deadline)
        drawn = self._observed.nothing
        for _ in range(_DRAWS):
            quota = size // self._observed.n_classes
            fewest = int(np.bincount(drawn.labels, minlength=self._observed.n_classes).min())
            if len(drawn) and (fewest >= 0.9 * quota or deadline.expired):
                break
            # A second draw is as large as the rarest class's yield in the first says that it must be.
            n = min(size, len(drawn) * (quota - fewest) // fewest) if fewest else size
            drawn += self._mixture(n, deadline)
        classes = np.unique(drawn.labels)
        quota = max(size // max(len(classes), 2), 1)
        rows = np.concatenate([np.flatnonzero(drawn.labels == label)[:quota] for label in classes])
        return drawn[self._rng.permutation(rows)]

    def _mixture(self, n: int, deadline: Deadline) -> Labelled:
        """Uniform words, or a quarter of those and for the rest the stock's offspring."""
        words = self._domain.uniform(max(n // 4, 1) if len(self._stock) else n, self._max_length, self._rng)
        if len(self._stock):
            words = Words.stack([words, self._breeder.offspring(self._stock, n - len(words))])
        return self._observed.label(words[self._rng.permutation(len(words))], deadline)

    def __str__(self) -> str:
        lengths = f"of length {self._domain.min_length} to {self._max_length}"
        if self._domain.within is not None:
            lengths += " in the given language"
        if self._only_uniform:
            return f"uniform words {lengths}"
        if self._observed.classes is None:
            bred, thinned = "accepted words" if self._rare[1] else "rejected words", "class"
        else:
            bred, thinned = "those of rare classes", "classes"
        splices = f" and splices of {bred}," if len(self._stock) else ""
        return f"uniform words{splices} {lengths}, the commoner {thinned} thinned out"


@dataclass(frozen=True)
class _Breeder:
    """Finds words of the classes that are ``rare``."""

    observed: ObservedNetwork
    domain: SampledDomain
    rare: BoolArray
    max_length: int
    rng: np.random.Generator
    deadline: Deadline

    def breed(self, known: Labelled) -> Words:
        """Words of the rare classes, of as many lengths as can be reached."""
        uniform = known.words[-_GENERATION:]
        powers = self.domain.select(self._powers(known.words[1:_REPEATED_WORDS]))
        known += self.observed.label(powers, self.deadline)
        if not self._is_rare(known.labels).any():
            known += self._climb(uniform)
        stock: Words = known.words[self._is_rare(known.labels)]
        for _ in range(_GENERATIONS):
            if len(stock) and not self.deadline.expired:
                children = self.observed.label(self.offspring(stock, _GENERATION), self.deadline)
                stock = Words.stack([stock, children.words[self._is_rare(children.labels)]])
        return stock

    def _is_rare(self, labels: Answers) -> BoolArray:
        """A class that has turned up only since is rare too."""
        return ~np.isin(labels, np.flatnonzero(~self.rare))

    def _powers(self, words: Words) -> Words:
        """Each word repeated up to every length, which finds languages such as ``(a^13)*``."""
        lengths = range(1, min(self.max_length, _LONGEST_POWER) + 1)
        rows = [words.alphabet.encode(word) * _LONGEST_POWER for word in words if word]
        return Words._from_columns([row[:length] for row in rows for length in lengths], words.alphabet)

    def _climb(self, words: Words) -> Labelled:
        """Look for a first word of a rare class by breeding the words whose scores lean towards it."""
        for _ in range(_CLIMBS):
            if self.deadline.expired or (scores := self.observed.scores(words)) is None:
                break
            rare = self._is_rare(np.arange(scores.shape[1]))
            leaning = scores[:, rare].max(1) - scores[:, ~rare].max(1)
            best = words[np.argsort(-leaning, kind="stable")[:32]]
            if leaning.max() > 0:
                return self.observed.label(best, self.deadline)
            words = Words.stack([best, self.offspring(best, _GENERATION // 2)])
        return self.observed.nothing

    def offspring(self, stock: Words, n: int) -> Words:
        """Up to ``n`` words, each a head, a middle and a tail.

        Half join a word's head to another's tail, a quarter put one word inside another, and a quarter
        insert or replace one symbol. Each length in the stock is drawn equally often.
        """
        rng, lengths = self.rng, stock.lengths
        weights = 1 / np.bincount(lengths)[lengths]
        one, other = rng.choice(len(stock), size=(2, n), p=weights / weights.sum())
        cut, other_cut = rng.integers(lengths[one] + 1), rng.integers(lengths[other] + 1)
        kind = rng.integers(4, size=n)
        joins, nests, edits = kind < 2, kind == 2, kind == 3
        resume = np.minimum(cut + edits * rng.integers(2, size=n), lengths[one])
        letter = len(stock) + rng.integers(len(stock.alphabet), size=n)
        pool = Words.stack([stock, Words.up_to(1, stock.alphabet, min_length=1)])
        heads = Slices.of(pool, one, stop=cut)
        middles = Slices.of(pool, np.where(nests, other, letter), stop=np.where(nests, lengths[other], edits))
        tails = Slices.of(pool, np.where(joins, other, one), start=np.where(joins, other_cut, resume))
        words = splice(stock.alphabet, heads, middles, tails)
        return self.domain.select(words[words.lengths <= self.max_length])
