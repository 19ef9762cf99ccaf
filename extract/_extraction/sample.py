"""The words on which candidates are fitted, chosen and finally measured."""

from dataclasses import dataclass

import numpy as np

from automata._shared.clock import Deadline
from automata.alphabet import Word
from automata.errors import InputError, WordLengthError
from automata.words import Words
from extract._extraction.domain import SampledDomain
from extract._extraction.generation import WordGenerator
from extract._network import Labelled, ObservedNetwork

_SHORT_WORDS = 8192  # The most that are enumerated.
_FEWEST_OWN_WORDS = 4
_GENERATED_WORDS = 5000
_BREEDING_SHARE = 0.4  # Of the time.


@dataclass(frozen=True)
class Sample:
    """``test`` is drawn with the others but looked at only once, when the machine has been chosen."""

    short: Labelled
    """Every word of the domain up to ``short_length``, shortest first."""
    short_length: int
    training: Labelled
    validation: Labelled
    test: Labelled
    generator: WordGenerator | None
    """Where more such words come from, or None if they are the user's."""

    @property
    def description(self) -> str:
        return "your words, held out" if self.generator is None else str(self.generator)


def draw_sample(
    observed: ObservedNetwork,
    domain: SampledDomain,
    own: Words | None,
    rng: np.random.Generator,
    deadline: Deadline,
) -> Sample:
    """Label the user's words or generated ones, and all the short words."""
    max_length, generator = domain.longest, None
    while True:
        try:
            short, short_length = _short_words(observed, domain, max_length, deadline.share(0.2))
            if own is None:
                breeding = deadline.share(_BREEDING_SHARE)
                generator = WordGenerator(observed, domain, short, max_length, rng, breeding)
                drawn = generator.draw(_GENERATED_WORDS, deadline)
            else:
                drawn = _shuffled(observed, domain, own, rng, deadline)
            break
        except WordLengthError as error:
            if not 2 < error.length <= max_length or (own is not None and error.length <= own.lengths.max()):
                raise
            max_length = error.length // 2  # A learner joins two words, and needs room for both.
            if not len(domain.lengths(max_length)):
                max_length = error.length - 1
            if not len(domain.lengths(max_length)):
                raise
    observed.audit(drawn)
    if own is None:
        first, second = len(drawn) // 5, 3 * len(drawn) // 5
    else:
        first, second = len(drawn) // 2, 3 * len(drawn) // 4
    parts = drawn[:first], drawn[first:second], drawn[second:]
    return Sample(short, short_length, *parts, generator)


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
