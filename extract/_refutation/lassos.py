"""The pieces of pumped words ``u vⁿ w``: short words, and paths and cycles of the DFA. Words are columns."""

from collections.abc import Iterator
from itertools import count, islice, product
from typing import NamedTuple, TypeAlias

import numpy as np

from automata.words import Words
from extract._checker.claim import Claim

Columns: TypeAlias = tuple[int, ...]

_STATES_KNOWN = 2048  # The states of the DFA that get an access word.
_LONGEST_WALK = 64
_CLOSE_CYCLE = 0.8  # The chance that a walk ends when it meets a state again.


class Lasso(NamedTuple):
    prefix: Columns
    loop: Columns

    def simplest(self) -> "Lasso":
        """The same endless word, with the shortest loop and the shortest prefix."""
        prefix, loop = self
        loop = next(loop[:n] for n in range(1, len(loop) + 1) if loop[:n] * (len(loop) // n) == loop)
        while prefix and prefix[-1] == loop[-1]:
            prefix, loop = prefix[:-1], (loop[-1], *loop[:-1])
        return Lasso(prefix, loop)


class LassoSampler:
    """Draws pieces at random, and the short ones most often."""

    def __init__(self, claim: Claim, rng: np.random.Generator) -> None:
        self._claim, self._rng, self._k = claim, rng, claim.table.shape[1]
        self._sinks = (claim.table == np.arange(len(claim.table))[:, None]).all(axis=1)
        access: dict[int, Columns] = {0: ()}
        # A minimal DFA is numbered breadth-first, so each state is met before its turn comes.
        for state in range(min(len(claim.table), _STATES_KNOWN)):
            for symbol, target in enumerate(claim.table[state].tolist()):
                if target not in access and target < _STATES_KNOWN:
                    access[target] = (*access[state], symbol)
        self.access = list(access.values())

    def short(self, n: int) -> list[Columns]:
        """The first ``n`` words, from the empty one on."""
        lengths = count() if self._k else [0]
        return list(islice((word for size in lengths for word in product(range(self._k), repeat=size)), n))

    def random(self, mean: float, least: int = 0) -> Columns:
        length = least + int(self._rng.geometric(1 / (1 + mean))) - 1
        return tuple(self._rng.integers(self._k, size=length).tolist())

    def walk(self, state: int) -> Iterator[tuple[int, int]]:
        """Symbols and states of a random path that stays out of the sinks while it can."""
        for draw in self._rng.random(_LONGEST_WALK).tolist():
            targets = self._claim.table[state]
            symbols = np.flatnonzero(~self._sinks[targets])
            symbol = int(symbols[int(draw * len(symbols))] if len(symbols) else draw * self._k)
            state = int(targets[symbol])
            yield symbol, state

    def lasso(self) -> Lasso:
        """A word ``u``, and a word ``v`` that mostly leads the DFA from there back to the same state."""
        state = int(self._rng.integers(len(self.access)))
        prefix, loop = self.lasso_from(state)
        return Lasso(self.access[state] + prefix, loop)

    def lasso_from(self, state: int) -> Lasso:
        """The same, for a word that has already led to this state."""
        path, seen = [], {state: 0}
        for symbol, target in self.walk(state):
            path.append(symbol)
            if target in seen and self._rng.random() < _CLOSE_CYCLE:
                return Lasso(tuple(path[: seen[target]]), tuple(path[seen[target] :]))
            seen.setdefault(target, len(path))
        return Lasso((), tuple(path))

    def pumps(self, n: int) -> list[Lasso]:
        """Up to ``n`` distinct lassos. The first repeat one symbol at each state of the DFA."""
        singles = (Lasso(u, (symbol,)) for u in self.access for symbol in range(self._k))
        pairs: dict[Lasso, None] = dict.fromkeys(islice(singles, (n + 1) // 2))
        for draw in self._rng.random(2 * n).tolist():
            if len(pairs) == n:
                break
            if draw < 0.4:  # A cycle of the DFA, or else a random loop, sometimes past an access word.
                pairs[self.lasso()] = None
            else:
                access = self.access[int(self._rng.integers(len(self.access)))] if draw < 0.6 else ()
                pairs[Lasso((*access, *self.random(2)), self.random(0.7, least=1))] = None
        return list(pairs)

    def patterns(self, n: int) -> Words:
        """About ``n`` words to repeat: single symbols, short words, cycles, and long random paths."""
        found = [(symbol,) for symbol in range(self._k)] * (1 + n // (4 * self._k))
        for _ in range(n // 8):
            found += [self.lasso().loop, self.lasso().loop]
            found += [self.random(1, least=2), self.random(3, least=2), self.random(30, least=4)]
            state = int(self._rng.integers(len(self.access)))
            found.append((*self.access[state], *(symbol for symbol, _ in islice(self.walk(state), 24))))
        return Words._from_columns(found, self._claim.machine.alphabet)
