"""A network, its extracted machine and a specification, held against each other on the words of a domain."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from automata._algorithms import reachable_product
from automata._shared import clock
from automata._shared.clock import Deadline
from automata._shared.results import Result
from automata.alphabet import LONG_WORD, Word, found_word
from automata.dfa import DFA
from automata.errors import InputError, OracleError, WordLengthError
from automata.languages import Dyck
from automata.moore import Moore
from automata.oracles import Pace
from automata.words import Words
from extract._checker.domain import Domain
from extract._diagnostics.balanced import BalancedWords
from extract._diagnostics.tasks import Replies, Specification, TaskView, continuations
from extract._extraction import SampledDomain, Share
from extract._network import Labelled, longest_readable

LONGEST_WORD = 4096
"""No longer word is drawn, so that one word cannot take all the time."""

_BIN_ENDS = (5, 10, 20, 50, 100, 200, 500, 1000)
_WORDS_A_BIN = 1000
_SYMBOLS_A_BIN = 100_000
_ENUMERATED_SYMBOLS = 2**22
_CONFIRMATIONS = 4
_SURELY_QUICK = 64  # Symbols.
_FEWEST_WORDS = 16
_PRODUCT_TRANSITIONS = 2**20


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
    """The scores on words of some lengths.

    The share ``members`` of them is in the reference language. It is None unless the task is ``"accept"``.
    """

    min_length: int
    max_length: int
    members: float | None
    scores: PairwiseShares


class Comparison:
    """Every word that is asked is also a chance to find a shorter witness.

    Attributes:
        specified: The specification, or without one the extracted machine.
        extracted, reference: The machines that give the answers of the extracted one and of ``specified``.
        domain: The words that count. For a language model, they can all be completed in ``specified``.
        counterexample: The shortest word known on which network and reference differ.
        disagreement: The shortest word known on which network and extracted machine differ.
        max_length: The longest word to draw.
        length_limit: The same, if that is because the network can take no longer one.
        known: The replies of the network's own forward pass to the words that it was asked alone.
    """

    def __init__(
        self,
        view: TaskView,
        extracted: DFA | Moore,
        specification: Specification | None,
        domain: Domain,
        deadline: Deadline,
    ) -> None:
        self.view, self.alphabet, self.is_specified = view, view.alphabet, specification is not None
        self.specified = extracted if specification is None else specification
        self.extracted: DFA | Moore = view.answering(extracted)
        self.reference: Specification = view.answering(self.specified)
        if view.task == "next_symbol" and isinstance(self.specified, DFA):
            domain = _completable(self.specified, domain)
        self.domain = SampledDomain(self.alphabet, domain.within, domain.min_length, domain.max_length)
        self.counterexample: Word | None = None
        self.disagreement: Word | None = None
        self.known: dict[Word, Replies] = {}
        self.pace = Pace()
        self.max_length, self.length_limit = self._reach(deadline)

    def _reach(self, deadline: Deadline) -> tuple[int, int | None]:
        """Ask ever longer words, until one fails or the next would not end in time."""
        shortest, works, last_took = self.domain.min_length, 0, 0.0
        longest = max(LONGEST_WORD, 2 * shortest)
        if self.domain.max_length is not None:
            longest = min(longest, self.domain.max_length)
        with suppress(OracleError):  # NaN depends on the word, so it is left to the step that meets it.
            while works < longest and (works < _SURELY_QUICK or 4 * last_took < deadline.remaining):
                length, started = min(max(4 * works + 16, shortest), longest), clock.now()
                try:
                    self.view.replies(Words.random([length], self.alphabet))
                except WordLengthError:
                    limit = longest_readable(self.view.replies, self.alphabet, works, length)
                    return limit, limit
                self.pace.record(1, length, started)
                works, last_took = length, clock.now() - started
            return works, None
        return longest, None

    def replies(self, words: Words, deadline: Deadline) -> Replies:
        """For as many leading words as the time allows, and always for one, or a few short ones."""
        parts, done = [], 0
        while done < len(words) and not (done and deadline.expired):
            rest, started = words[done:], clock.now()
            few = int(np.searchsorted(rest.offsets[1 : _FEWEST_WORDS + 1], _SURELY_QUICK, side="right"))
            part = rest[: max(self.pace.affordable(rest, deadline.remaining / 2), few)]
            parts.append(self.view.replies(part))
            self.pace.record(len(part), len(part.symbols), started)
            done += len(part)
        return np.concatenate(parts)

    def label(self, words: Words, deadline: Deadline) -> Labelled:
        """The network's answers for some leading words, which must be in the domain."""
        answers = self.view.answers(self.replies(Words.of(words, self.alphabet), deadline))
        known = Labelled(words[: len(answers)], answers)
        self._seek_witness(known, self.extracted, self.disagreement)
        self._seek_witness(known, self.reference, self.counterexample)
        return known

    def _seek_witness(self, known: Labelled, machine: Specification, best: Word | None) -> None:
        rows = np.flatnonzero(machine.query(known.words) != known.labels)
        for row in rows[np.argsort(known.words.lengths[rows], kind="stable")][:_CONFIRMATIONS]:
            word: Word = known.words[row]
            if (best is not None and len(best) <= len(word)) or self.consider(word) == known.labels[row]:
                return

    def consider(self, word: Word | None) -> object:
        """Try one word in the network's own forward pass. Return its answer, if it was asked."""
        if word is None or not self.domain.holds(alone := Words.of([word], self.alphabet))[0]:
            return None
        if word not in self.known:
            try:
                self.known[word] = self.view.own_replies(alone)
            except WordLengthError:
                return None
        if len(word) >= LONG_WORD:
            word = found_word(alone.symbols, self.alphabet)
        answer = self.view.answers(self.known[word]).item(0)
        if answer != self.extracted.query(alone).item(0):
            self.disagreement = _shorter(self.disagreement, word)
        if answer != self.reference.query(alone).item(0):
            self.counterexample = _shorter(self.counterexample, word)
        return answer

    def answers_on(self, word: Word) -> tuple[object, object]:
        """The network's and the reference's, as in ``Verification``, for a word that was considered."""
        given, expected = self.view.answers(self.known[word]).item(0), self.reference.query([word]).item(0)
        if self.view.task == "next_symbol":
            return continuations(given, self.alphabet), continuations(str(expected), self.alphabet)
        return given, expected

    @cached_property
    def agreement(self) -> DFA:
        """All the words to which the two machines give one answer. Raises ``LimitError``."""
        assert not isinstance(self.reference, Dyck)
        pairs = reachable_product(self.extracted, self.reference, self._most_pairs)
        same = self.extracted._outputs[pairs.left] == self.reference._outputs[pairs.right]
        return DFA._adopt(pairs.transitions, same, self.alphabet).minimize()

    @property
    def _most_pairs(self) -> int:
        return _PRODUCT_TRANSITIONS // len(self.alphabet) + 1

    def difference(self) -> Word | None:
        """A shortest word of the domain on which the two machines differ. Raises ``LimitError``."""
        assert not isinstance(self.reference, Dyck)
        word = self.extracted.counterexample(self.reference)
        if word is not None and not self.domain.holds(Words.of([word], self.alphabet))[0]:
            word = self.domain.without_end().word_outside(self.agreement, max_states=self._most_pairs)
        return word if word is not None and self.domain.holds_lengths(np.array([len(word)]))[0] else None

    def scores(self, known: Labelled) -> PairwiseShares:
        guesses = self.extracted.query(known.words)
        fidelity = Share.of(guesses == known.labels)
        if not self.is_specified:
            return PairwiseShares(fidelity, None, None)
        truth = self.reference.query(known.words)
        return PairwiseShares(fidelity, Share.of(known.labels == truth), Share.of(guesses == truth))

    def exhaust(self, settled: int, deadline: Deadline) -> int:
        """Try all words, from one longer than ``settled``. Return the length up to which all are right."""
        settled = max(settled, self.domain.min_length - 1)
        while settled < self.max_length and not deadline.expired:
            length = settled + 1
            if self.counterexample is not None and len(self.counterexample) <= length:
                break
            if length * len(self.alphabet) ** min(length, 64) > _ENUMERATED_SYMBOLS:
                break
            if len(words := self.domain.select(Words.up_to(length, self.alphabet, min_length=length))):
                known = self.label(words, deadline)
                if len(known) < len(words) or (self.reference.query(words) != known.labels).any():
                    break
            settled = length
        return settled if self.counterexample is None else min(settled, len(self.counterexample) - 1)

    def by_length(self, rng: np.random.Generator, deadline: Deadline) -> Iterator[LengthBin]:
        """Scores in bins of growing length, as far as the network can read and the time allows."""
        shortest = self.domain.min_length
        urn = BalancedWords(
            self.reference, self.domain, min(max(_BIN_ENDS[-1], 2 * shortest), self.max_length)
        )
        ends = [*(end for end in _BIN_ENDS if shortest <= end < urn.max_length), urn.max_length]
        for number, (before, end) in enumerate(zip([shortest - 1, *ends], ends, strict=False)):
            if not len(
                words := urn.draw(min(_WORDS_A_BIN, _SYMBOLS_A_BIN // max(end, 1)), before + 1, end, rng)
            ):
                continue
            known = self.label(words, deadline.share(2 / (len(ends) - number + 1)))
            members = float(self.reference.query(known.words).mean()) if self.view.task == "accept" else None
            yield LengthBin(before + 1, end, members, self.scores(known))
            if deadline.expired:
                return


def _completable(dfa: DFA, domain: Domain) -> Domain:
    """The words of the domain that begin a word of the language. There must be some."""
    if dfa.is_empty():
        raise InputError(
            "no word was found that the language model generates; lower the threshold, raise the time limit, "
            "or give a specification"
        )
    prefixes = DFA._adopt(dfa.transitions, dfa.live_states(), dfa.alphabet, dfa.start)
    within = prefixes if domain.within is None else prefixes & domain.within
    return Domain.of(dfa.alphabet, within, domain.min_length, domain.max_length)


def _shorter(known: Word | None, word: Word) -> Word:
    return word if known is None or len(word) < len(known) else known
