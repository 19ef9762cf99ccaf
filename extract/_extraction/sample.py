"""The words on which candidates are fitted, chosen and finally measured.

Uniform words often miss a class: nearly none is in ``(10)*``. Then words of the rare classes are bred
by cutting and joining the known ones, which uses the network alone and so favours no method. Once the stock
is fixed, draws from it are independent, which is what a confidence interval needs.
"""

from dataclasses import dataclass

import numpy as np

from automata._shared.arrays import BoolArray
from automata._shared.clock import Deadline
from automata.alphabet import Word
from automata.errors import InputError, WordLengthError
from automata.words import Slices, Words, splice
from extract._extraction.domain import SampledDomain
from extract._network import Answers, Labelled, ObservedNetwork

_SHORT_WORDS = 8192  # The most that are enumerated.
_COMMON = 0.2  # A class with less than this much of an even share of the uniform words is bred,
_GENERATION, _GENERATIONS = 512, 5  # with so many words at a time, so many times.
_CLIMBS = 24
_REPEATED_WORDS, _LONGEST_POWER = 16, 64
_DRAWS = 2
_FEWEST_OWN_WORDS = 4
_TRAINING, _VALIDATION, _TEST = 1000, 2000, 2000


@dataclass(frozen=True)
class Sample:
    """``test`` is drawn with the others but looked at only once, when the machine has been chosen."""

    short: Labelled
    """Every word of the domain up to ``short_length``, shortest first."""
    short_length: int
    training: Labelled
    validation: Labelled
    test: Labelled
    description: str
    is_own: bool
    """Whether the words are the user's."""


def draw_sample(
    observed: ObservedNetwork,
    domain: SampledDomain,
    own: Words | None,
    rng: np.random.Generator,
    deadline: Deadline,
) -> Sample:
    """Label the user's words or generated ones, and all the short words."""
    max_length = domain.longest
    while True:
        try:
            short, short_length = _short_words(observed, domain, max_length, deadline.share(0.2))
            if own is None:
                drawn, description = _generated(observed, domain, short, max_length, rng, deadline)
            else:
                drawn, description = _shuffled(observed, domain, own, rng, deadline), "your words, held out"
            break
        except WordLengthError as error:
            if own is not None or not 2 < error.length <= max_length:
                raise
            max_length = error.length // 2  # A learner joins two words, and needs room for both.
            if not len(domain.lengths(max_length)):
                max_length = error.length - 1
            if not len(domain.lengths(max_length)):
                raise
    observed.audit(drawn)
    if own is None:
        share = len(drawn) / (_TRAINING + _VALIDATION + _TEST)
        first, second = int(_TRAINING * share), int((_TRAINING + _VALIDATION) * share)
    else:
        first, second = len(drawn) // 2, 3 * len(drawn) // 4
    parts = drawn[:first], drawn[first:second], drawn[second:]
    return Sample(short, short_length, *parts, description, own is not None)


def _short_words(
    observed: ObservedNetwork, domain: SampledDomain, max_length: int, deadline: Deadline
) -> tuple[Labelled, int]:
    k = len(observed.alphabet)
    totals = np.cumsum([k**n for n in range(max_length + 1) if n < 2 or k ** min(n, 20) <= _SHORT_WORDS])
    length = max(int(np.searchsorted(totals, _SHORT_WORDS, side="right")) - 1, 1)
    words = domain.select(Words.up_to(length, observed.alphabet))
    short = observed.label(words, deadline)
    return short, length if len(short) == len(words) else int(words.lengths[len(short)]) - 1


def _shuffled(
    observed: ObservedNetwork, domain: SampledDomain, own: Words, rng: np.random.Generator, deadline: Deadline
) -> Labelled:
    """The words in random order. Repeats stay, or the test words would not be drawn as the user's are."""
    distinct: set[Word] = set()
    for word in own:
        distinct.add(word)
        if len(distinct) == _FEWEST_OWN_WORDS:
            return observed.label(own[rng.permutation(len(own))], deadline)
    raise InputError(
        f"words must hold at least {_FEWEST_OWN_WORDS} different {domain}, to be split three ways, "
        f"not {len(distinct)}"
    )


def _generated(
    observed: ObservedNetwork,
    domain: SampledDomain,
    short: Labelled,
    max_length: int,
    rng: np.random.Generator,
    deadline: Deadline,
) -> tuple[Labelled, str]:
    breeding = deadline.share(0.4)
    first = observed.label(domain.uniform(_GENERATION, max_length, rng), breeding)
    longer = first.labels[first.words.lengths >= np.median(first.words.lengths)]
    rare = np.bincount(longer, minlength=observed.n_classes) * observed.n_classes < _COMMON * len(longer)
    breeder = _Breeder(observed, domain, rare, max_length, rng, breeding)
    stock = breeder.breed(short + first) if rare.any() else observed.nothing.words
    only_uniform = rare.any() and not len(stock)

    size = _TRAINING + _VALIDATION + _TEST
    drawn = observed.nothing
    for _ in range(1 if only_uniform else _DRAWS):
        quota = size // observed.n_classes
        fewest = int(np.bincount(drawn.labels, minlength=observed.n_classes).min())
        if fewest >= 0.9 * quota or (len(drawn) and deadline.expired):
            break
        # A second draw is as large as the rarest class's yield in the first says that it must be.
        n = min(size, len(drawn) * (quota - fewest) // fewest) if fewest else size
        words = domain.uniform(n // 4 if len(stock) else n, max_length, rng)
        if len(stock):
            words = Words.stack([words, breeder.offspring(stock, n - len(words))])
        drawn += observed.label(words[rng.permutation(len(words))], deadline)
    lengths = f"of length {domain.min_length} to {max_length}"
    if domain.within is not None:
        lengths += " in the given language"
    if only_uniform:
        return drawn, f"uniform words {lengths}"
    classes = np.unique(drawn.labels)
    quota = size // max(len(classes), 2)
    rows = np.concatenate([np.flatnonzero(drawn.labels == label)[:quota] for label in classes])
    if observed.classes is None:
        bred, thinned = "accepted words" if rare[1] else "rejected words", "class"
    else:
        bred, thinned = "those of rare classes", "classes"
    splices = f" and splices of {bred}," if len(stock) else ""
    return drawn[
        rng.permutation(rows)
    ], f"uniform words{splices} {lengths}, the commoner {thinned} thinned out"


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
