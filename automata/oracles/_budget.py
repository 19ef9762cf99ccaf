"""The user's oracle as a run sees it: counted, and within the limits on time and queries."""

from collections import deque

import numpy as np

from automata._shared import clock
from automata._shared.arrays import BoolArray
from automata._splice import BATCH_VOLUME
from automata.equivalence._evidence import Limit, LimitReached
from automata.errors import OracleError
from automata.oracles import MembershipOracle, ask, name_word, oracle_alphabet
from automata.words import Words

_FIRST_CALL = 8


class BudgetedOracle:
    """Passes a batch on whole, unless the oracle's pace says that it would overrun the deadline.

    ``recent`` holds the latest batches with their answers, up to a fixed volume.
    """

    def __init__(self, oracle: MembershipOracle, time_limit: float | None, max_queries: int | None) -> None:
        self.alphabet = oracle_alphabet(oracle)
        self.deadline = clock.Deadline(time_limit)
        self.queries = self.calls = 0
        self.reached: Limit | None = None
        self.recent: deque[tuple[Words, BoolArray]] = deque()
        self._oracle, self._max_queries, self._timed = oracle, max_queries, time_limit is not None
        self._recent_volume = 0
        self._pace: tuple[float, float] | None = None  # Words and volume a second, in the last call.

    def check_time(self) -> None:
        if self._timed and self.deadline.expired:
            self.reached = "time_limit"
            raise LimitReached(self.reached)

    def query(self, words: Words) -> BoolArray:
        if self._max_queries is not None and self.queries + len(words) > self._max_queries:
            self.reached = "query_limit"
            raise LimitReached(self.reached)
        parts = []
        while True:
            self.check_time()
            size = self._affordable(words) if self._timed else len(words)
            if size >= len(words):
                parts.append(self._call(words))
                return np.concatenate(parts) if len(parts) > 1 else parts[0]
            parts.append(self._call(words[:size]))
            words = words[size:]

    def audit(self, size: int) -> None:
        """Ask some recent words again, and refuse an oracle whose answers change.

        One change is let pass, because rounding can tip a word that lies on a network's threshold.
        """
        if not self.recent:
            return
        words = Words.stack([batch for batch, _ in self.recent])
        before = np.concatenate([answers for _, answers in self.recent])
        rows = np.arange(0, len(words), 1 + len(words) // size)
        if self._max_queries is not None:
            rows = rows[: self._max_queries - self.queries]
        if not len(rows):
            return
        changed = rows[self.query(words[rows]) != before[rows]]
        if len(set(words[changed])) > 1:
            row = int(changed[words.lengths[changed].argmin()])
            first, then = ("accepted", "rejected") if before[row] else ("rejected", "accepted")
            raise OracleError(
                f"the oracle contradicts itself: it {first} {name_word(words, row)} and later {then} it "
                f"({len(changed)} of {len(rows)} repeated queries changed); "
                "turn off dropout and other randomness, or compute in higher precision"
            )

    def _affordable(self, words: Words) -> int:
        """How many leading words fit in half of the time that is left, whether words or symbols cost."""
        if self._pace is None:
            return _FIRST_CALL
        seconds = self.deadline.remaining / 2 + 0.01
        count, volume = self._pace[0] * seconds, self._pace[1] * seconds
        if len(words) <= count and _volume(words) <= volume:
            return len(words)
        fitting = np.searchsorted(words.offsets + np.arange(len(words) + 1), volume, side="right") - 1
        return max(1, int(min(count, int(fitting))))

    def _call(self, words: Words) -> BoolArray:
        started = clock.now()
        answers = ask(self._oracle, words)
        seconds = max(clock.now() - started, 1e-6)
        self._pace = len(words) / seconds, _volume(words) / seconds
        self.queries += len(words)
        self.calls += 1
        self.recent.append((words, answers))
        self._recent_volume += _volume(words)
        while len(self.recent) > 1 and (self._recent_volume > BATCH_VOLUME or len(self.recent) > 1024):
            self._recent_volume -= _volume(self.recent.popleft()[0])
        return answers


def _volume(words: Words) -> int:
    return len(words.symbols) + len(words)
