"""The learner of Kearns and Vazirani (1994), splitting first where labelled words show the most errors.

A tree of suffixes sorts every transition's word into a leaf, which is its target. For a word that the
hypothesis gets wrong, a binary search (Rivest and Schapire, 1993) finds a transition to blame, and a suffix
that tells that transition's word from its target's. That suffix splits the target's leaf.

Unlike TTT, it keeps the suffix whole. States then differ on the endings that words really have, which counts
when there are too few states to get every word right. A round blames many words and splits many leaves, so
its batches widen as the machine grows. Transition ``q k + a`` leaves state ``q`` on symbol ``a``.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from automata._shared.arrays import IntArray
from automata.words import Slices, Words, splice
from extract._extraction.machines import Machine, machine_of
from extract._network import Answers, Labelled

_GROWTH = 0.1  # The share of the states that a round splits.
_WORDS_A_SPLIT, _FEWEST_WORDS = 16, 512  # Those that a round blames.
_WINDOW = 4096  # The words that are searched for errors at a time.
_ROOT = 0


class SplittingLearner:
    """Asks an oracle that never changes an answer, and that gave the ``known`` words their labels."""

    def __init__(self, oracle: Any, known: Labelled) -> None:
        self._oracle, self._known, self._alphabet = oracle, known, known.words.alphabet
        self._k, self._next_word = len(self._alphabet), 0
        self._letters = Words.up_to(1, self._alphabet, min_length=1)
        # By state:
        self._access = Words.of([()], self._alphabet)
        self._outputs: Answers = oracle.query(self._access)
        self._leaf_of = [1]
        # By node. A suffix is a stretch of the known words' symbols, and the root's is empty.
        self._suffixes = [(0, 0), (0, 0)]
        self._state_at = [-1, 0]
        self._children = {(_ROOT, self._outputs[0].item()): 1}
        # By transition:
        self._targets = [0] * self._k

    def hypotheses(self, max_states: int) -> Iterator[Machine]:
        """One a round, until it has this many states or gets every known word right."""
        self._sift([(transition, _ROOT) for transition in range(self._k)])
        while True:
            table = np.array(self._targets, np.int32).reshape(-1, self._k)
            yield (machine := machine_of(table, self._outputs, self._alphabet))
            splits = min(1 + int(_GROWTH * len(table)), max_states - len(table))
            if splits <= 0 or not len(wrong := self._errors(machine, _WORDS_A_SPLIT * splits)):
                return
            self._split(*self._blame(machine, wrong), splits)

    def _errors(self, machine: Machine, n: int) -> IntArray:
        """The rows of the next wrong words. Each call goes on where the last one stopped."""
        n, known, found = max(n, _FEWEST_WORDS), self._known, np.empty(0, np.int64)
        for rows in np.array_split(
            np.roll(np.arange(len(known)), -self._next_word), 1 + len(known) // _WINDOW
        ):
            found = np.append(found, rows[machine.query(known.words[rows]) != known.labels[rows]])
            if len(found) >= n:
                self._next_word = int(found[n - 1]) + 1
                break
        return found[:n]

    def _blame(self, machine: Machine, rows: IntArray) -> tuple[IntArray, Slices]:
        """For each wrong word, a transition that it takes, and the rest of the word.

        Replace a word's first symbols by the access word of the state that they lead to. With ``low`` of
        them replaced the network still gives the word's label, and with ``high`` it does not.
        """
        words, labels = self._known.words[rows], self._known.labels[rows]
        states, firsts = machine.trace(words), words.offsets[:-1] + np.arange(len(words))
        low, high = np.zeros(len(words), np.int64), words.lengths.astype(np.int64)
        while len(open_rows := np.flatnonzero(high - low > 1)):
            middle = (low + high)[open_rows] // 2
            heads = Slices.of(self._access, states[firsts[open_rows] + middle])
            answers = self._ask(heads, Slices.of(words, open_rows, middle))
            is_same = answers == labels[open_rows]
            low[open_rows[is_same]], high[open_rows[~is_same]] = middle[is_same], middle[~is_same]
        transitions = (
            states[firsts + low].astype(np.int64) * self._k + words.symbols[words.offsets[:-1] + low]
        )
        return transitions, Slices.of(self._known.words, rows, high)

    def _split(self, blamed: IntArray, suffixes: Slices, most: int) -> None:
        """Split the targets of the transitions with the most blame, each by one of its suffixes."""
        targets = np.array(self._targets)
        order = np.argsort(-np.bincount(blamed)[blamed], kind="stable")
        chosen = order[np.sort(np.unique(targets[blamed[order]], return_index=True)[1])[:most]]
        states, forks = targets[blamed[chosen]], {}
        suffixes = Slices(suffixes.symbols, suffixes.starts[chosen], suffixes.ends[chosen])
        answers = self._ask(Slices.of(self._access, states), suffixes)
        for state, start, end, answer in zip(
            states.tolist(), suffixes.starts.tolist(), suffixes.ends.tolist(), answers.tolist(), strict=True
        ):
            forks[state] = fork = self._leaf_of[state]
            self._suffixes[fork], self._state_at[fork] = (start, end), -1
            self._leaf_of[state] = self._add_leaf(fork, answer, state)
        # The blamed transitions go first, so that their words become the new states' access words.
        entering = dict.fromkeys(
            [*blamed[chosen].tolist(), *np.flatnonzero(np.isin(targets, states)).tolist()]
        )
        self._sift([(transition, forks[self._targets[transition]]) for transition in entering])

    def _sift(self, moving: list[tuple[int, int]]) -> None:
        """Send transitions down the tree from these nodes together, one call a level."""
        while moving:
            transitions = np.array([transition for transition, _ in moving])
            starts, ends = np.array([self._suffixes[node] for _, node in moving]).T.copy()
            answers = self._ask(*self._words_of(transitions), Slices(self._known.words.symbols, starts, ends))
            arrivals, moving, founders = zip(moving, answers.tolist(), strict=True), [], []
            for (transition, fork), answer in arrivals:
                if (fork, answer) not in self._children:
                    state = len(self._leaf_of)
                    self._leaf_of.append(self._add_leaf(fork, answer, state))
                    founders.append(transition)
                    moving += [(state * self._k + symbol, _ROOT) for symbol in range(self._k)]
                node = self._children[fork, answer]
                if self._state_at[node] < 0:
                    moving.append((transition, node))
                else:
                    self._targets[transition] = self._state_at[node]
            if founders:
                access = splice(self._alphabet, *self._words_of(np.array(founders)))
                self._access = Words.stack([self._access, access])
                self._outputs = np.append(self._outputs, self._oracle.query(access))
                self._targets += [0] * (self._k * len(founders))

    def _add_leaf(self, fork: int, answer: int, state: int) -> int:
        self._children[fork, answer] = len(self._state_at)
        self._state_at.append(state)
        self._suffixes.append((0, 0))
        return len(self._state_at) - 1

    def _words_of(self, transitions: IntArray) -> tuple[Slices, Slices]:
        """The access word of each one's source, and its symbol."""
        sources, symbols = np.divmod(transitions, self._k)
        return Slices.of(self._access, sources), Slices.of(self._letters, symbols)

    def _ask(self, *parts: Slices) -> Answers:
        return np.asarray(self._oracle.query(splice(self._alphabet, *parts)))
