"""The network as a search for a wrong word sees it: every question is charged, counted and paced."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from automata._shared import clock
from automata._shared.arrays import BoolArray, FloatArray, IntArray
from automata.errors import OracleError, WordLengthError
from automata.oracles import Pace, ask
from automata.oracles._internal import OutputAlphabet
from automata.words import Words, offsets_of
from extract._budget import Budget
from extract._checker.claim import Claim
from extract._classes import ask_outputs
from extract._network import longest_readable, own_margins
from neural._running import ForwardError
from neural.network import Network
from neural.protocols import RecurrentSource

MAX_LENGTH = 2**18
BATCH_WORK = 2e5  # A batch of this much work hides the cost of the call.

# Estimated microseconds: a batched step before any row is computed, and a symbol put in the prefix tree.
STEP_COST, _SYMBOL_COST = 50.0, 0.02
_ORACLE_CALL, _SOURCE_CALL = 100, 200  # A call, whatever it holds.
_ORACLE_ROW = 0.3  # A symbol for a bare oracle, of which nothing is known.
_ROW, _ROW_UNIT, _ROW_WEIGHT = 0.1, 0.01, 4e-5  # One row's step: at all, for each unit, and for each weight.

_SURELY_SHORT = 16
_CALL_SECONDS = 0.05
_CONFIRMATIONS = 16


def length_note(limit: int) -> str:
    return f"the network takes no word of more than {limit:,} symbols"


def columns_of(words: Words, row: int) -> IntArray:
    return np.array(words.symbols[words.offsets[row] : words.offsets[row + 1]])


class ClaimTester:
    """Asks the network about words, and knows which answers contradict the claim."""

    def __init__(self, network: Any, claim: Claim, n_weights: int = 0) -> None:
        self.network, self.claim, self.alphabet = network, claim, claim.machine.alphabet
        self.domain = claim.statement.domain
        self.source = network if isinstance(network, RecurrentSource) else None
        self.max_length = (
            MAX_LENGTH if self.domain.max_length is None else min(self.domain.max_length, MAX_LENGTH)
        )
        self.words_tested = self.longest_tested = 0
        self.notes: dict[str, str] = {}
        self.long_fault: tuple[IntArray, FloatArray] | None = None
        """A word that ``confirms_alone`` found wrong, with its logits. It is too dear to ask again."""
        self._doubtful: set[bytes] = set()
        self._work, self._seconds = 0.0, 0.0
        self._calls = Pace()
        self.row_cost = _ORACLE_ROW
        if self.source is not None:
            width = np.shape(self.source.features(self.source.start(1)))[1]
            self.row_cost = _ROW + _ROW_UNIT * width + _ROW_WEIGHT * (n_weights or 2 * width**2)

    def batch(self, rows: Sequence[IntArray]) -> Words:
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        symbols = np.concatenate([np.empty(0, np.int32), *rows])
        return Words._adopt(symbols, offsets_of(lengths), self.alphabet)

    def cost(self, longest: float, symbols: float, prefixes: float | None = None) -> float:
        """The work of a batch, if its words have so many symbols in all and so many distinct prefixes."""
        if self.source is None:
            return _ORACLE_CALL + symbols * self.row_cost
        steps = symbols if prefixes is None else prefixes
        return _SOURCE_CALL + longest * STEP_COST + steps * self.row_cost + symbols * _SYMBOL_COST

    @property
    def pace(self) -> float:
        """The seconds that a unit of work has taken so far."""
        return (self._seconds + 0.01) / (self._work + 1e4)

    def affords(self, work: float, budget: Budget) -> bool:
        return not budget.spent and work <= budget.left and work * self.pace < budget.deadline.remaining

    def confirmable(self, budget: Budget) -> int:
        """The length of the longest word that is worth finding, as there would be time to confirm it."""
        work = min(budget.left, budget.deadline.remaining / self.pace)
        symbol_cost = self.cost(1000, 3000) / 1000  # ``confirms`` asks three words of the length together.
        return int(min(self.max_length, 64 + work / (3 * symbol_cost)))

    def count(self, words: int, longest: int) -> None:
        self.words_tested += words
        self.longest_tested = max(self.longest_tested, longest)

    def wrong(self, words: Words, budget: Budget, prefixes: float | None = None) -> BoolArray:
        """Whether each word's answer is wrong, for as many leading words as time and the network allow."""
        longest = int(words.lengths.max(initial=0))
        work, started = self.cost(longest, len(words.symbols) + len(words), prefixes), clock.now()
        budget.charge(work)
        # Nothing is known of a bare oracle's speed, so its batches start small and follow the clock.
        paced = self.source is None and math.isfinite(budget.deadline.remaining)
        answers, done = [np.empty(0, np.bool_)], 0
        while done < len(words) and not (done and budget.deadline.expired):
            part, before = words[done:], clock.now()
            if paced:
                part = part[: self._calls.affordable(part, _CALL_SECONDS)]
            try:
                answers.append(self._are_wrong(part))
            except OracleError as error:
                self.retreat(error, int(part.lengths.max()))
                break
            self._calls.record(len(part), len(part.symbols), before)
            done += len(part)
            self.count(len(part), int(part.lengths.max()))
        self._work += work * (words.offsets[done] + done + 1) / (len(words.symbols) + len(words) + 1)
        self._seconds += clock.now() - started
        return np.concatenate(answers)

    def _are_wrong(self, words: Words) -> BoolArray:
        """A word whose length is outside the domain is not asked, since the network may not take it."""
        counts = self.domain.holds_lengths(words.lengths)
        asked, wrong = words if counts.all() else words[counts], np.zeros(len(words), np.bool_)
        if len(asked):
            wrong[counts] = self.broken(asked, self.logits(asked))
        return wrong

    def broken(self, words: Words, logits: FloatArray) -> BoolArray:
        return self.claim.broken(self.claim.machine.run(words), logits)

    def logits(self, words: Words) -> FloatArray:
        """By the fastest route. Where only the answer is known, these are logits that give it."""
        statement = self.claim.statement
        if statement.task == "accept":
            return np.where(ask(self.network, words), 1.0, -1.0)[:, None]
        if isinstance(self.network, Network):
            return self.network.logits(words)
        answers = ask_outputs(self.network, words)
        known = OutputAlphabet(output for output in statement.classes if output is not None)
        return np.eye(len(statement.classes))[known.encode(answers)]

    def own_logits(self, words: Words) -> FloatArray:
        """From the network's own forward pass."""
        if self.long_fault and len(words) == 1 and np.array_equal(words.symbols, self.long_fault[0]):
            return self.long_fault[1]
        if self.claim.statement.task == "accept":
            return own_margins(self.network, words)[:, None]
        return self.network.forward_logits(words) if isinstance(self.network, Network) else self.logits(words)

    def retreat(self, error: OracleError, length: int) -> None:
        """Keep below a length at which the network failed. Any other failure is the user's to see."""
        if isinstance(error, WordLengthError) and length > 0:
            works = longest_readable(self.own_logits, self.alphabet, 0, min(error.length or length, length))
            self.max_length = min(self.max_length, works)
            self.notes["length"] = length_note(self.max_length)
        elif length > _SURELY_SHORT and not isinstance(error, ForwardError):
            self.max_length = min(self.max_length, length // 2)
            self.notes["length"] = f"the search kept to {self.max_length:,} symbols, because {error}"
        else:
            raise error

    def confirms(self, word: IntArray, budget: Budget) -> bool:
        """Whether the network's own forward pass is wrong on the word alone, and stays so among others."""
        key, k = word.astype(np.int32).tobytes(), len(self.alphabet)
        if key in self._doubtful or not self.domain.holds_lengths(np.array([len(word)]))[0]:
            return False
        company = [
            word,
            *((word + shift) % k for shift in range(1, min(k, 3))),
            word[: self.domain.min_length],
        ]
        alone, among = self.batch([word]), self.batch(company)
        budget.charge(2 * self.cost(len(word), len(among.symbols)))
        try:
            if self.broken(alone, self.own_logits(alone))[0] and self.broken(among, self.logits(among))[0]:
                return True
        except OracleError as error:
            self.retreat(error, len(word))
            return False
        self._doubtful.add(key)
        self.notes["doubtful"] = (
            f"{len(self._doubtful):,} of the words looked wrong in a batch or in simulation, "
            "but not in every way of asking"
        )
        return False

    def confirms_alone(self, word: IntArray) -> bool:
        """Whether one forward pass is wrong on a word that is too long to step."""
        if not self.domain.holds_lengths(np.array([len(word)]))[0]:
            return False
        alone = self.batch([word])
        logits = self.own_logits(alone)
        self.count(1, len(word))
        if is_wrong := bool(self.broken(alone, logits)[0]):
            self.long_fault = word, logits
        return is_wrong

    def first_confirmed(self, words: Words, wrong: BoolArray, budget: Budget) -> IntArray | None:
        """The shortest of the wrong words that is confirmed. A few are tried."""
        rows = np.flatnonzero(wrong)
        for tried, row in enumerate(rows[np.argsort(words.lengths[rows], kind="stable")][:_CONFIRMATIONS]):
            if tried and budget.deadline.expired:
                break
            if self.confirms(word := columns_of(words, row), budget):
                return word
        return None
