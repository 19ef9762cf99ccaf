"""The user's oracle as a run sees it: counted, and within the limits on time and queries."""

from collections import deque

import numpy as np

from automata._algorithms.outputs import OutputArray
from automata._shared import clock
from automata.equivalence._evidence import Limit, LimitReached
from automata.oracles import MembershipOracle, Pace, ask, oracle_alphabet, refuse_contradictions
from automata.oracles._answers import declared_outputs
from automata.oracles._log import AnswerLog
from automata.words import BATCH_VOLUME, Words


class BudgetedOracle:
    """Passes a batch on whole, unless the oracle's pace says that it would overrun the deadline.

    ``recent`` holds the latest batches with their answers, up to a fixed volume. A ``log``, if one is set,
    gets every answer but those of an audit.
    """

    def __init__(self, oracle: MembershipOracle, time_limit: float | None, max_queries: int | None) -> None:
        self.alphabet = oracle_alphabet(oracle)
        self.output_alphabet = declared_outputs(oracle)
        self.log: AnswerLog | None = None
        self.deadline = clock.Deadline(time_limit)
        self.queries = self.calls = 0
        self.reached: Limit | None = None
        self.recent: deque[tuple[Words, OutputArray]] = deque()
        self._oracle, self._max_queries, self._timed = oracle, max_queries, time_limit is not None
        self._recent_volume = 0
        self._pace = Pace()

    def check_time(self) -> None:
        if self._timed and self.deadline.expired:
            self.reached = "time_limit"
            raise LimitReached(self.reached)

    def query(self, words: Words) -> OutputArray:
        answers = self._within_limits(words)
        if self.log is not None:
            self.log.add(words, answers)
        return answers

    def _within_limits(self, words: Words) -> OutputArray:
        if self._max_queries is not None and self.queries + len(words) > self._max_queries:
            self.reached = "query_limit"
            raise LimitReached(self.reached)
        parts = []
        while True:
            self.check_time()
            size = len(words)
            if self._timed:
                size = self._pace.affordable(words, self.deadline.remaining / 2 + 0.01)
            if size >= len(words):
                parts.append(self._call(words))
                return np.concatenate(parts) if len(parts) > 1 else parts[0]
            parts.append(self._call(words[:size]))
            words = words[size:]

    def audit(self, size: int) -> None:
        """Ask some recent words again, and refuse an oracle whose answers change."""
        if not self.recent:
            return
        words = Words.stack([batch for batch, _ in self.recent])
        before = np.concatenate([answers for _, answers in self.recent])
        rows = np.arange(0, len(words), 1 + len(words) // size)
        if self._max_queries is not None:
            rows = rows[: self._max_queries - self.queries]
        if not len(rows):
            return
        changed = rows[self._within_limits(words[rows]) != before[rows]]
        refuse_contradictions(words[changed], before[changed], len(rows))

    def _call(self, words: Words) -> OutputArray:
        started = clock.now()
        answers = ask(self._oracle, words, self.output_alphabet)
        self._pace.record(len(words), len(words.symbols), started)
        self.queries += len(words)
        self.calls += 1
        self.recent.append((words, answers))
        self._recent_volume += _volume(words)
        while len(self.recent) > 1 and (self._recent_volume > BATCH_VOLUME or len(self.recent) > 1024):
            self._recent_volume -= _volume(self.recent.popleft()[0])
        return answers


def _volume(words: Words) -> int:
    return len(words.symbols) + len(words)
