"""A network, its extracted DFA and a language, held against each other on any words."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from automata._shared.arrays import IntArray
from automata._shared.clock import Deadline
from automata._shared.results import Result
from automata.alphabet import Word
from automata.datasets._internal import class_samplers
from automata.dfa import DFA
from automata.errors import OracleError, WordLengthError
from automata.languages import Dyck
from automata.oracles import ask
from automata.words import Words
from extract._extraction import Share
from extract._network import Labelled, ObservedNetwork, longest_readable, own_margins

LONGEST_WORD = 4096
"""No longer word is drawn, so that one word cannot take all the time."""

_BIN_ENDS = (5, 10, 20, 50, 100, 200, 500, 1000)
_WORDS_A_BIN = 1000
_SYMBOLS_A_BIN = 100_000
_ENUMERATED_SYMBOLS = 2**22
_CONFIRMATIONS = 4
_SECONDS_TO_REACH = 3
_SURELY_QUICK = 64


@dataclass(frozen=True)
class PairwiseShares(Result):
    """How often, on one batch of words, each two of the three agree.

    Attributes:
        fidelity: The DFA and the network.
        accuracy: The network and the language, or None without a language.
        dfa_accuracy: The DFA and the language, or None without a language.
    """

    fidelity: Share
    accuracy: Share | None
    dfa_accuracy: Share | None


@dataclass(frozen=True)
class LengthBin(Result):
    """The scores on words of some lengths, of which the share ``members`` is in the reference language."""

    min_length: int
    max_length: int
    members: float
    scores: PairwiseShares


class Comparison:
    """Every word that is asked is also a chance to find a shorter witness.

    Attributes:
        reference: The language, or without one the DFA.
        counterexample: The shortest word known on which network and reference differ.
        disagreement: The shortest word known on which network and DFA differ.
        max_length: The longest word to draw.
        length_limit: The same, if that is because the network can take no longer one.
    """

    def __init__(self, network: Any, dfa: DFA, language: DFA | Dyck | None) -> None:
        self.observed, self.dfa, self.language = ObservedNetwork(network), dfa, language
        self.reference = dfa if language is None else language
        self.counterexample: Word | None = None
        self.disagreement: Word | None = None
        self.max_length, self.length_limit = self._reach()

    def _reach(self) -> tuple[int, int | None]:
        """Ask ever longer words, until one fails or the network turns slow."""
        read, alphabet = partial(ask, self.observed.network), self.observed.alphabet
        works, deadline = 0, Deadline(_SECONDS_TO_REACH)
        with suppress(OracleError):  # NaN depends on the word, so it is left to the step that meets it.
            while works < LONGEST_WORD and not (deadline.expired and works >= _SURELY_QUICK):
                length = min(4 * works + 16, LONGEST_WORD)
                try:
                    read(Words.random([length], alphabet))
                except WordLengthError:
                    limit = longest_readable(read, alphabet, works, length)
                    return limit, limit
                works = length
            return works, None
        return LONGEST_WORD, None

    def label(self, words: Words, deadline: Deadline) -> Labelled:
        """The network's answers for as many leading words as the time allows."""
        known = self.observed.label(Words.of(words, self.observed.alphabet), deadline)
        self.disagreement = self._witness(known, self.dfa, self.disagreement)
        self.counterexample = self._witness(known, self.reference, self.counterexample)
        return known

    def _witness(self, known: Labelled, language: DFA | Dyck, best: Word | None) -> Word | None:
        rows = np.flatnonzero(language.query(known.words) != known.labels)
        lengths = known.words.lengths[rows]
        for row in rows[np.argsort(lengths, kind="stable")][:_CONFIRMATIONS]:
            word: Word = known.words[row]
            if best is not None and len(best) <= len(word):
                break
            if self.accepts(word) == known.labels[row]:
                return word
        return best

    def accepts(self, word: Word) -> bool:
        """The answer of the network's own forward pass on the word alone, which has the last word."""
        return bool(own_margins(self.observed.network, Words.of([word], self.observed.alphabet))[0] > 0)

    def consider(self, word: Word | None) -> None:
        """Try one word that was found elsewhere."""
        if word is None:
            return
        try:
            accepted = self.accepts(word)
        except WordLengthError:
            return
        if accepted != self.dfa.accepts(word):
            self.disagreement = _shorter(self.disagreement, word)
        if accepted != self.reference.accepts(word):
            self.counterexample = _shorter(self.counterexample, word)

    def scores(self, known: Labelled) -> PairwiseShares:
        guesses = self.dfa.query(known.words)
        fidelity = Share.of(guesses == known.labels)
        if self.language is None:
            return PairwiseShares(fidelity, None, None)
        truth = self.language.query(known.words)
        return PairwiseShares(fidelity, Share.of(known.labels == truth), Share.of(guesses == truth))

    def exhaust(self, settled: int, deadline: Deadline) -> int:
        """Try all words, from one longer than ``settled``. Return the length up to which all are right."""
        alphabet = self.observed.alphabet
        while settled < self.max_length and not deadline.expired:
            length = settled + 1
            if self.counterexample is not None and len(self.counterexample) <= length:
                break
            if length * len(alphabet) ** min(length, 64) > _ENUMERATED_SYMBOLS:
                break
            words = Words.up_to(length, alphabet, min_length=length)
            known = self.label(words, deadline)
            if len(known) < len(words) or (self.reference.query(words) != known.labels).any():
                break
            settled = length
        return settled if self.counterexample is None else min(settled, len(self.counterexample) - 1)

    def by_length(self, rng: np.random.Generator, deadline: Deadline) -> Iterator[LengthBin]:
        """Scores in bins of growing length, as far as the network can read and the time allows."""
        ends = sorted({min(end, self.max_length) for end in _BIN_ENDS})
        urn = BalancedWords(self.reference, ends[-1])
        for number, (before, end) in enumerate(zip([-1, *ends], ends, strict=False)):
            if number and deadline.expired:
                return
            words = urn.draw(min(_WORDS_A_BIN, _SYMBOLS_A_BIN // max(end, 1)), before + 1, end, rng)
            known = self.label(words, deadline.share(2 / (len(ends) - number + 1)))
            members = float(self.reference.query(known.words).mean())
            yield LengthBin(before + 1, end, members, self.scores(known))


def _shorter(known: Word | None, word: Word) -> Word:
    return word if known is None or len(word) < len(known) else known


class BalancedWords:
    """Independent words: a fair coin picks the class, and then a length that the class has is drawn evenly.

    Within a length a DFA's words are uniform. Dyck's rejected words are one edit from being balanced.
    """

    def __init__(self, language: DFA | Dyck, max_length: int) -> None:
        self._classes = class_samplers(language, max_length)

    def draw(self, n: int, min_length: int, max_length: int, rng: np.random.Generator) -> Words:
        offers: list[tuple[Any, IntArray]] = [
            (source, min_length + np.flatnonzero(supply))
            for source in self._classes
            if (supply := source.supply(1)[min_length : max_length + 1]).any()
        ]
        counts = rng.multinomial(n, [1 / len(offers)] * len(offers))
        parts = [
            source.draw(rng.choice(lengths, count), rng)
            for (source, lengths), count in zip(offers, counts, strict=True)
        ]
        return Words.stack(parts)[rng.permutation(n)]
