"""The exhaustive search: all words by length."""

import numpy as np

from automata._shared.arrays import IntArray
from automata.words import Words
from extract._budget import Budget
from extract._refutation.tester import BATCH_WORK, ClaimTester

_FEWEST_WORDS, _MOST_WORDS = 64, 2**14  # In one batch.
_NEW_PREFIXES = 2  # Words in order share the rest, so each costs about this many steps.


class Enumeration:
    """Each call goes on where the last one stopped."""

    def __init__(self, tester: ClaimTester) -> None:
        self._tester, self._length, self._rank = tester, tester.domain.min_length, 0
        self._all_right = True
        self.exhaustive_length = -1

    def search(self, budget: Budget) -> IntArray | None:
        tester, k = self._tester, len(self._tester.alphabet)
        while self._length == 0 or (k and self._length <= tester.max_length and not budget.spent):
            words = self._next_words(budget)
            wrong = tester.wrong(words, budget, prefixes=_NEW_PREFIXES * len(words))
            if (word := tester.first_confirmed(words, wrong, budget)) is not None:
                return word
            self._all_right &= not wrong.any()
            self._rank += len(wrong)
            if self._rank == k**self._length:
                self.exhaustive_length = self._length if self._all_right else self.exhaustive_length
                self._length, self._rank = self._length + 1, 0
        return None

    def _next_words(self, budget: Budget) -> Words:
        """The word of rank ``r`` is ``r`` written in base ``k``."""
        tester, length, k = self._tester, self._length, len(self._tester.alphabet)
        word_cost = tester.cost(0, 1000 * (length + 1), 1000 * _NEW_PREFIXES) / 1000
        affordable = int(np.clip(budget.left, 0, BATCH_WORK) / word_cost)
        n = min(k**length - self._rank, _MOST_WORDS, _FEWEST_WORDS + affordable)
        place_values = np.array(
            [min(k ** min(place, 62), 2**62) for place in reversed(range(length))], np.int64
        )
        digits = np.arange(self._rank, self._rank + n)[:, None] // place_values % max(k, 1)
        return Words._adopt(digits.ravel(), np.arange(n + 1) * length, tester.alphabet)
