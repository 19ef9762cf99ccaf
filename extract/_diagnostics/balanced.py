"""Random words of a domain, from inside and outside a language alike."""

import numpy as np

from automata._shared.arrays import IntArray
from automata.datasets._internal import class_samplers
from automata.dfa import DFA
from automata.languages import Dyck
from automata.words import Words
from extract._checker.domain import Domain
from extract._diagnostics.tasks import Specification
from extract._extraction import SampledDomain

_COUNTING_WORK = 2**23  # Transitions times lengths, to count the words of a class.
_MINIMIZING_WORK = 200  # To make the classes, in lengths.


class BalancedWords:
    """Independent words: a fair coin picks the class, and then a length that the class has is drawn evenly.

    Within a length a DFA's words are uniform. Dyck's rejected words are one edit from being balanced. For a
    Moore machine, or a DFA that is too large to count, the whole domain is one class.

    Attributes:
        max_length: Less than was asked for, if the domain itself is too large to count so far.
    """

    def __init__(self, language: Specification, domain: SampledDomain, max_length: int) -> None:
        self._domain, within = domain, Domain(domain.alphabet, domain.within).without_end()
        self.max_length = min(max_length, max(_COUNTING_WORK // within.transitions.size, domain.min_length))
        if isinstance(language, Dyck):
            self._classes = class_samplers(language, self.max_length)
            return
        classes, transitions = [within], language.transitions.size * within.n_states
        if isinstance(language, DFA) and transitions * (self.max_length + _MINIMIZING_WORK) <= _COUNTING_WORK:
            classes = [language & within, within - language]
        self._classes = [class_samplers(one, self.max_length)[0] for one in classes]

    def draw(self, n: int, min_length: int, max_length: int, rng: np.random.Generator) -> Words:
        """There are none if the domain has no word of these lengths."""
        min_length = max(min_length, self._domain.min_length)
        lengths: list[IntArray] = [
            min_length + np.flatnonzero(source.supply(1)[min_length : max_length + 1])
            for source in self._classes
        ]
        offers = [offer for offer in zip(self._classes, lengths, strict=True) if len(offer[1])]
        if not offers:
            return Words.of([], self._domain.alphabet)
        counts = rng.multinomial(n, [1 / len(offers)] * len(offers))
        parts = [
            source.draw(rng.choice(choices, count), rng)
            for (source, choices), count in zip(offers, counts, strict=True)
        ]
        return self._domain.select(Words.stack(parts)[rng.permutation(n)])
