"""TTT, in the lazy form of Howar and Steffen (TTT-lambda, 2022).

Three trees hold what is known. The *short* prefixes form a spanning tree, and lead to states that are
known to differ. A discrimination tree sorts them and their one-symbol extensions into leaves, which are
the states of the hypothesis. Each of its suffixes is one symbol in front of an earlier suffix, so no
part of a long counterexample is ever kept.

A counterexample only makes a prefix short. Its leaf is then *crowded*, and splits as soon as two of its
short prefixes have successors in different leaves. Until then the suffix that set the prefix apart is
itself a counterexample, which yields the next short prefix.

Prefix 0 is the empty word, and prefix ``1 + s k + a`` is the ``s``-th short prefix followed by ``a``.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np

from automata._algorithms.outputs import OutputArray
from automata._shared.arrays import IntArray, with_room
from automata.equivalence import EquivalenceOracle
from automata.learning._run import ActiveRun, LearningResult
from automata.oracles import MembershipOracle
from automata.words import Words

# A word as the bytes of its int32 columns, so that joining words is a copy of memory.
_Packed: TypeAlias = bytes
_WIDTH = 4


def ttt(
    oracle: MembershipOracle,
    equivalence: EquivalenceOracle | None = None,
    max_states: int | None = None,
    time_limit: float | None = None,
    max_queries: int | None = None,
    *,
    on_hypothesis: Callable[[Any], object] | None = None,
) -> LearningResult:
    """Learn the minimal DFA of an oracle's language with TTT, for oracles whose every word is costly.

    It asks about half the words that ``lstar`` does (``k n log₂ n`` for a random DFA of n states and k
    symbols), but in small batches, and with up to one equivalence query for each state. The arguments,
    limits and errors are those of ``lstar``. To save a query a round, the teacher's word that a
    counterexample is one gets only spot checks, where answers are yes or no.

    >>> from automata.languages import tomita
    >>> ttt(tomita(7)).dfa.n_states
    5
    """
    run = ActiveRun(oracle, equivalence, max_states, time_limit, max_queries, on_hypothesis)
    return run.learn(_DiscriminationTree)


@dataclass(eq=False, slots=True)
class _Node:
    """A leaf until it gets a suffix, and a child for each answer to that suffix."""

    parent: _Node | None
    depth: int
    suffix: _Packed = b""
    children: dict[int, _Node] = field(default_factory=dict)
    prefixes: list[int] = field(default_factory=list)
    shorts: list[int] = field(default_factory=list)
    output: int = 0
    state: int = -1

    def child(self, answer: int) -> _Node:
        """The child for an answer, which is a new leaf the first time. The root's answers are the outputs."""
        if answer not in self.children:
            output = answer if self.parent is None else self.output
            self.children[answer] = _Node(self, self.depth + 1, output=output)
        return self.children[answer]


class _DiscriminationTree:
    def __init__(self, run: ActiveRun) -> None:
        self._run, self._k = run, len(run.alphabet)
        self._letters = [np.int32(symbol).tobytes() for symbol in range(self._k)]
        self._root = _Node(None, 0)
        # By prefix:
        self._words: list[_Packed] = [b""]
        self._short_of: dict[int, int] = {}
        self._state_of = np.zeros(64, np.int32)
        # By short prefix. A witness is a suffix, with an answer that no older one in the leaf gives.
        self._prefix_of: list[int] = []
        self._witnesses: dict[int, tuple[_Packed, int]] = {}
        # By state:
        self._leaves: list[_Node] = []
        self._oldest = np.zeros(64, np.int64)
        self._outputs: OutputArray = np.zeros(64, run.code_type)
        self._crowded: dict[_Node, None] = {}
        self._sift([0])
        self._propose()

    def refine(self, counterexample: Words, answer: int) -> bool:
        self._run.take_on_trust(counterexample, answer)
        predicted = self._outputs[self._hypothesis.run(counterexample)[0]]
        if answer == predicted or self._run.codes(counterexample)[0] != answer:
            return False
        self._analyse(0, counterexample.symbols.tobytes(), answer)
        while self._crowded:
            leaf = next(reversed(self._crowded))
            suffix, answer = self._witnesses[leaf.shorts[-1]]
            if self._outputs[self._trace(leaf.state, suffix)[-1]] != answer:
                self._analyse(leaf.shorts[-1], suffix, answer)
            else:
                oldest = leaf.shorts[0]  # Its answer differs, and is in the cache.
                self._analyse(oldest, suffix, self._ask([self._words[self._prefix_of[oldest]] + suffix])[0])
        return True

    def _analyse(self, short: int, word: _Packed, answer: int) -> None:
        """Find a new short prefix, given that the hypothesis gets ``short + word`` wrong.

        Rivest and Schapire's binary search. From ``low`` on, the word still gets ``answer`` after the
        prefix ``short``. From ``high`` on, it does so after no short prefix of the state reached there.
        """
        symbols = np.frombuffer(word, np.int32)
        states = self._trace(int(self._state_of[self._prefix_of[short]]), word)
        low, high = 0, len(symbols)
        while True:
            prefix = 1 + short * self._k + int(symbols[low])
            if prefix in self._short_of:
                short, low = self._short_of[prefix], low + 1
                continue
            if high - low == 1:
                break
            middle = (low + high) // 2
            rest, shorts = word[_WIDTH * middle :], self._leaves[states[middle]].shorts
            answers = self._ask([self._words[self._prefix_of[other]] + rest for other in shorts])
            if answer in answers:
                short, low = shorts[answers.index(answer)], middle
            else:
                high = middle
        self._witnesses[len(self._prefix_of)] = word[_WIDTH * high :], answer
        known = len(self._leaves)
        self._sift(self._promote(prefix, self._leaves[states[high]]))
        while any(self._split(leaf) for leaf in reversed(list(self._crowded))):
            pass
        if len(self._leaves) > known:
            self._propose()

    def _promote(self, prefix: int, leaf: _Node) -> list[int]:
        """Make a prefix short. Returns its extensions, which are in no leaf yet."""
        self._run.admit(len(self._prefix_of) + 1)
        self._short_of[prefix] = len(self._prefix_of)
        leaf.shorts.append(len(self._prefix_of))
        self._prefix_of.append(prefix)
        if len(leaf.shorts) > 1:
            self._crowded[leaf] = None
        else:
            self._name(leaf, len(self._leaves))
        first = len(self._words)
        self._words += [self._words[prefix] + letter for letter in self._letters]
        self._state_of = with_room(self._state_of, len(self._words))
        return list(range(first, len(self._words)))

    def _sift(self, prefixes: list[int]) -> None:
        """Send prefixes down the tree together, one call a level."""
        moving = [(prefix, self._root) for prefix in prefixes]
        while moving:
            answers = self._ask([self._words[prefix] + node.suffix for prefix, node in moving])
            arrivals, moving = zip(moving, answers, strict=True), []
            for (prefix, parent), answer in arrivals:
                node = parent.children.get(answer) or parent.child(answer)
                if node.children:
                    moving.append((prefix, node))
                    continue
                if not node.shorts:  # The first word to give this answer here.
                    moving += [(extension, self._root) for extension in self._promote(prefix, node)]
                node.prefixes.append(prefix)
                self._state_of[prefix] = node.state

    def _split(self, leaf: _Node) -> bool:
        """Split a leaf whose short prefixes disagree on a successor, by the shortest suffix that can."""
        successors = self._successors()[leaf.shorts]
        differs = successors != successors[0]
        symbols = np.flatnonzero(differs.any(axis=0))
        if not len(symbols):
            return False
        pairs = zip(successors[0, symbols], successors[differs.argmax(axis=0)[symbols], symbols], strict=True)
        suffixes = [
            self._letters[symbol] + _fork(self._leaves[one], self._leaves[other]).suffix
            for symbol, (one, other) in zip(symbols, pairs, strict=True)
        ]
        leaf.suffix = min(suffixes, key=len)
        answers = self._ask([self._words[prefix] + leaf.suffix for prefix in leaf.prefixes])
        sides = dict(zip(leaf.prefixes, answers, strict=True))
        for prefix, answer in sides.items():
            leaf.child(answer).prefixes.append(prefix)
        for short in leaf.shorts:
            leaf.children[sides[self._prefix_of[short]]].shorts.append(short)
        del self._crowded[leaf]
        extensions = []
        for _, child in sorted(leaf.children.items()):
            if child.shorts:
                self._name(child, leaf.state if child.shorts[0] == leaf.shorts[0] else len(self._leaves))
            else:  # With more than two outputs, a prefix may give an answer that no short one gives.
                extensions += self._promote(child.prefixes[0], child)
            self._state_of[child.prefixes] = child.state
            if len(child.shorts) > 1:
                self._crowded[child] = None
        leaf.prefixes, leaf.shorts = [], []
        self._sift(extensions)
        return True

    def _name(self, leaf: _Node, state: int) -> None:
        """Make a leaf the given state, which is an old one or the next."""
        leaf.state = state
        self._leaves[state : state + 1] = [leaf]
        self._oldest = with_room(self._oldest, state + 1)
        self._outputs = with_room(self._outputs, state + 1)
        self._oldest[state], self._outputs[state] = leaf.shorts[0], leaf.output

    def _successors(self) -> IntArray:
        """The state after each short prefix and symbol."""
        return self._state_of[1 : len(self._words)].reshape(len(self._prefix_of), self._k)

    def _propose(self) -> None:
        n = len(self._leaves)
        transitions = self._successors().take(self._oldest[:n], axis=0)
        self._hypothesis = self._run.propose(transitions, self._outputs[:n].copy())

    def _trace(self, start: int, word: _Packed) -> IntArray:
        return self._hypothesis.with_start(start).trace(self._unpack([word]))

    def _ask(self, words: Sequence[_Packed]) -> list[int]:
        answers: list[int] = self._run.codes(self._unpack(words)).tolist()
        return answers

    def _unpack(self, words: Sequence[_Packed]) -> Words:
        offsets = np.fromiter(accumulate(map(len, words), initial=0), np.int64, len(words) + 1) // _WIDTH
        return Words._adopt(np.frombuffer(b"".join(words), np.int32), offsets, self._run.alphabet)


def _fork(one: _Node, other: _Node) -> _Node:
    """The lowest common ancestor, whose suffix tells the two leaves apart."""
    while one is not other:
        if one.depth < other.depth:
            one, other = other, one
        assert one.parent is not None
        one = one.parent
    return one
