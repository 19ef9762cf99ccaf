"""The words on which candidates are fitted, chosen and finally measured.

Uniform words often fall in one class: nearly none is in ``(10)*``. Then words of the rare class are bred
by cutting and joining the known ones, which uses the network alone and so favours no method. Once the stock
is fixed, draws from it are independent, which is what a confidence interval needs.
"""

from dataclasses import dataclass

import numpy as np

from automata._shared.clock import Deadline
from automata.alphabet import Word
from automata.errors import InputError, WordLengthError
from automata.words import Slices, Words, splice
from extract._network import Labelled, ObservedNetwork
from neural.protocols import Scorer

_SHORT_WORDS = 8192  # The most that are enumerated.
_COMMON = 0.1  # A class with a smaller share of the uniform words is bred,
_GENERATION, _GENERATIONS = 512, 5  # with so many words at a time, so many times.
_CLIMBS = 24
_REPEATED_WORDS, _LONGEST_POWER = 16, 64
_DRAWS = 2
_FEWEST_OWN_WORDS = 4
_TRAINING, _VALIDATION, _TEST = 1000, 2000, 2000


@dataclass(frozen=True)
class Sample:
    """``test`` is drawn with the others but looked at only once, when the DFA has been chosen."""

    short: Labelled
    """Every word up to ``short_length``, shortest first."""
    short_length: int
    training: Labelled
    validation: Labelled
    test: Labelled
    description: str


def draw_sample(
    observed: ObservedNetwork,
    own: Words | None,
    max_length: int,
    rng: np.random.Generator,
    deadline: Deadline,
) -> Sample:
    """Label the user's words or generated ones, and all the short words."""
    while True:
        try:
            short, short_length = _short_words(observed, max_length, deadline.share(0.2))
            if own is None:
                drawn, description = _generated(observed, short, max_length, rng, deadline)
            else:
                drawn, description = _shuffled(observed, own, rng, deadline), "your words, held out"
            break
        except WordLengthError as error:
            if own is not None or not 2 < error.length <= max_length:
                raise
            max_length = error.length // 2  # A learner joins two words, and needs room for both.
    observed.audit(drawn)
    if own is None:
        share = len(drawn) / (_TRAINING + _VALIDATION + _TEST)
        first, second = int(_TRAINING * share), int((_TRAINING + _VALIDATION) * share)
    else:
        first, second = len(drawn) // 2, 3 * len(drawn) // 4
    return Sample(short, short_length, drawn[:first], drawn[first:second], drawn[second:], description)


def _short_words(observed: ObservedNetwork, max_length: int, deadline: Deadline) -> tuple[Labelled, int]:
    k = len(observed.alphabet)
    totals = np.cumsum([k**n for n in range(max_length + 1) if n < 2 or k ** min(n, 20) <= _SHORT_WORDS])
    length = max(int(np.searchsorted(totals, _SHORT_WORDS, side="right")) - 1, 1)
    short = observed.label(Words.up_to(length, observed.alphabet), deadline)
    return short, int(np.searchsorted(totals, len(short), side="right")) - 1


def _shuffled(
    observed: ObservedNetwork, own: Words, rng: np.random.Generator, deadline: Deadline
) -> Labelled:
    """The words in random order. Repeats stay, or the test words would not be drawn as the user's are."""
    distinct: set[Word] = set()
    for word in own:
        distinct.add(word)
        if len(distinct) == _FEWEST_OWN_WORDS:
            return observed.label(own[rng.permutation(len(own))], deadline)
    raise InputError(
        f"words must hold at least {_FEWEST_OWN_WORDS} different words, to be split three ways, "
        f"not {len(distinct)}"
    )


def _generated(
    observed: ObservedNetwork, short: Labelled, max_length: int, rng: np.random.Generator, deadline: Deadline
) -> tuple[Labelled, str]:
    def uniform(n: int) -> Words:
        return Words.random(rng.integers(max_length + 1, size=n), observed.alphabet, seed=rng)

    breeding = deadline.share(0.4)
    first = observed.label(uniform(_GENERATION), breeding)
    accepted = first.labels[first.words.lengths >= np.median(first.words.lengths)].mean()
    rare, balanced = bool(accepted < 0.5), min(accepted, 1 - accepted) >= _COMMON
    breeder = _Breeder(observed, rare, max_length, rng, breeding)
    stock = observed.nothing.words if balanced else breeder.breed(short + first)
    one_class = not balanced and not len(stock)

    size = _TRAINING + _VALIDATION + _TEST
    drawn = observed.nothing
    for _ in range(1 if one_class else _DRAWS):
        fewest = int(min(drawn.labels.sum(), (~drawn.labels).sum()))
        if fewest >= 0.45 * size or (len(drawn) and deadline.expired):
            break
        # A second draw is as large as the rare class's yield in the first says that it must be.
        n = min(size, len(drawn) * (size // 2 - fewest) // fewest) if fewest else size
        words = uniform(n // 4 if len(stock) else n)
        if len(stock):
            words = Words.stack([words, breeder.offspring(stock, n - len(words))])
        drawn += observed.label(words[rng.permutation(len(words))], deadline)
    lengths = f"of length 0 to {max_length}"
    if one_class:
        return drawn, f"uniform words {lengths}"
    rows = np.concatenate([np.flatnonzero(drawn.labels == label)[: size // 2] for label in (False, True)])
    splices = f" and splices of {'accepted' if rare else 'rejected'} words," if len(stock) else ""
    return drawn[rng.permutation(rows)], f"uniform words{splices} {lengths}, the commoner class thinned out"


@dataclass(frozen=True)
class _Breeder:
    """Finds words to which the network gives the ``rare`` answer."""

    observed: ObservedNetwork
    rare: bool
    max_length: int
    rng: np.random.Generator
    deadline: Deadline

    def breed(self, known: Labelled) -> Words:
        """Words of the rare class, of as many lengths as can be reached."""
        uniform = known.words[-_GENERATION:]
        known += self.observed.label(self._powers(known.words[1:_REPEATED_WORDS]), self.deadline)
        if self.rare not in known.labels and isinstance(self.observed.network, Scorer):
            known += self._climb(uniform)
        stock: Words = known.words[known.labels == self.rare]
        for _ in range(_GENERATIONS):
            if len(stock) and not self.deadline.expired:
                children = self.observed.label(self.offspring(stock, _GENERATION), self.deadline)
                stock = Words.stack([stock, children.words[children.labels == self.rare]])
        return stock

    def _powers(self, words: Words) -> Words:
        """Each word repeated up to every length, which finds languages such as ``(a^13)*``."""
        lengths = range(1, min(self.max_length, _LONGEST_POWER) + 1)
        rows = [words.alphabet.encode(word) * _LONGEST_POWER for word in words if word]
        return Words._from_columns([row[:length] for row in rows for length in lengths], words.alphabet)

    def _climb(self, words: Words) -> Labelled:
        """Look for a first word of the rare class by breeding the words whose margins lean towards it."""
        for _ in range(_CLIMBS):
            if self.deadline.expired:
                break
            leaning = self.observed.network.margins(words) * (1 if self.rare else -1)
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
        return words[words.lengths <= self.max_length]
