"""Tests that list their words systematically: all words to a length, the W-method and the Wp-method."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from automata._algorithms.characterizing import CharacterizingSet, access_words
from automata._shared.checks import whole_number
from automata._state_machine import StateMachine
from automata.alphabet import Alphabet
from automata.equivalence._evidence import MAX_TEST_WORDS, Evidence, WordTest, check_size
from automata.words import BATCH_VOLUME, Slices, Words, offsets_of, product, product_in_parts, spans, splice

_MEAN_WALK = 16
_MAX_DEPTH = 100  # Only an alphabet of one symbol comes near it.

_BLOCK = 4096


class ExhaustiveEquivalence(WordTest):
    """Compares every word of at most ``max_length`` symbols, so a counterexample is a shortest one.

    That is about ``k ** max_length`` words. More than ``max_words`` raises ``LimitError``.
    """

    def __init__(self, max_length: int, *, max_words: int = MAX_TEST_WORDS) -> None:
        self.max_length = whole_number("max_length", max_length)
        self.max_words = whole_number("max_words", max_words, 1)

    def _plan(self, hypothesis: StateMachine) -> Iterator[Words | Evidence]:
        alphabet = hypothesis.alphabet
        check_size(_count_up_to(self.max_length, len(alphabet)), self.max_words, "lower max_length")
        for length in range(self.max_length + 1 if alphabet else 1):
            yield from _words_of_length(length, alphabet)
            yield Evidence(exhaustive_length=length)


class _ConformanceTest(WordTest):
    def __init__(self, extra_states: int = 1, *, max_words: int = MAX_TEST_WORDS) -> None:
        self.extra_states = whole_number("extra_states", extra_states)
        self.max_words = whole_number("max_words", max_words, 1)

    def _plan(self, hypothesis: StateMachine) -> Iterator[Words | Evidence]:
        machine = hypothesis.minimize()
        access, fringe = _spanning_tree(machine)
        suffixes = _suffixes(machine)
        middles = _count_up_to(self.extra_states, len(machine.alphabet))
        size = middles * (len(access) * len(suffixes.words) + len(fringe) * self._fringe_width(suffixes))
        check_size(size, self.max_words, "lower extra_states")
        for extra in range(self.extra_states + 1):
            for prefixes in _extended(access, extra):
                yield from product_in_parts(prefixes, suffixes.words)
            for prefixes in _extended(fringe, extra):
                yield from self._fringe_tests(machine, prefixes, suffixes)
            yield Evidence(state_bound=machine.n_states + extra)

    def _fringe_width(self, suffixes: CharacterizingSet) -> int:
        return len(suffixes.words)

    def _fringe_tests(
        self, machine: StateMachine, prefixes: Words, suffixes: CharacterizingSet
    ) -> Iterator[Words]:
        return product_in_parts(prefixes, suffixes.words)


class WMethodEquivalence(_ConformanceTest):
    """Chow's W-method: finds a difference if the target has at most ``extra_states`` more states.

    Each transition of the minimal hypothesis is followed by every middle part of at most
    ``extra_states`` symbols, and then by each of a set of suffixes that tell all its states apart.
    That is O(n² k^(extra_states + 1)) words. More than ``max_words`` raises ``LimitError``.
    """


class WpMethodEquivalence(_ConformanceTest):
    """The partial W-method of Fujiwara and others: the W-method's guarantee from fewer words.

    Access words get every suffix. Any other transition gets only the suffixes that identify the state
    that the hypothesis is in *after* the middle part.
    """

    def _fringe_width(self, suffixes: CharacterizingSet) -> int:
        return int(suffixes.counts.max())

    def _fringe_tests(
        self, machine: StateMachine, prefixes: Words, suffixes: CharacterizingSet
    ) -> Iterator[Words]:
        states = machine.run(prefixes)
        counts = suffixes.counts[states]
        for first, last in spans(counts * (prefixes.lengths + suffixes.words.lengths.max() + 1)):
            rows = np.repeat(np.arange(first, last), counts[first:last])
            ranks = np.arange(len(rows)) - offsets_of(counts[first:last])[rows - first]
            chosen = suffixes.identifiers[suffixes.starts[states[rows]] + ranks]
            yield splice(prefixes.alphabet, Slices.of(prefixes, rows), Slices.of(suffixes.words, chosen))


class RandomWalks(WordTest):
    """From a random state, a random word and then a suffix that identifies the state reached.

    These find states that uniform words rarely reach, and that lie too deep for the Wp-method. Every other
    word repeats a block of one to three symbols, as it takes to fill a counter.
    """

    def __init__(self, count: int) -> None:
        self._count, self._rng = count, np.random.default_rng(1)

    def _plan(self, hypothesis: StateMachine) -> Iterator[Words | Evidence]:
        machine, rng, rows = hypothesis.minimize(), self._rng, np.arange(self._count)
        if not machine.alphabet:
            return
        access, suffixes = _spanning_tree(machine)[0], _suffixes(machine)
        drawn = Words.random(rng.geometric(1 / _MEAN_WALK, len(rows)), machine.alphabet, seed=rng)
        periods = np.where(rows % 2, rng.integers(1, 4, len(rows)), drawn.lengths).repeat(drawn.lengths)
        firsts = drawn.offsets[:-1].repeat(drawn.lengths)
        symbols = drawn.symbols[firsts + (np.arange(len(firsts)) - firsts) % periods]
        walks = Words._adopt(symbols, drawn.offsets, machine.alphabet)
        starts = Slices.of(access, rng.integers(len(access), size=len(rows)))
        prefixes = splice(machine.alphabet, starts, Slices.of(walks, rows))
        states = machine.run(prefixes)
        chosen = suffixes.identifiers[suffixes.starts[states] + rng.integers(suffixes.counts[states])]
        yield splice(machine.alphabet, Slices.of(prefixes, rows), Slices.of(suffixes.words, chosen))


def _suffixes(minimal: StateMachine) -> CharacterizingSet:
    return CharacterizingSet(minimal.transitions, minimal._outputs, minimal.alphabet)


def _spanning_tree(machine: StateMachine) -> tuple[Words, Words]:
    """A shortest word to each state, and a word for each transition that those leave out."""
    alphabet, table = machine.alphabet, machine.transitions.tolist()
    access = access_words(machine.transitions, machine.start)
    fringe = [
        (*word, column)
        for state, word in access.items()
        for column, successor in enumerate(table[state])
        if access[successor] != (*word, column)
    ]
    return Words._from_columns(list(access.values()), alphabet), Words._from_columns(fringe, alphabet)


def _extended(prefixes: Words, length: int) -> Iterator[Words]:
    """Each prefix followed by each word of the given length."""
    for middles in _words_of_length(length, prefixes.alphabet):
        yield from product_in_parts(prefixes, middles)


def _words_of_length(length: int, alphabet: Alphabet) -> Iterator[Words]:
    """All the words of one length in the alphabet's order, a block at a time."""
    k, tail = len(alphabet), length
    while tail > 1 and k**tail > _BLOCK:
        tail -= 1
    tails = Words.up_to(tail, alphabet, min_length=tail)
    if tail == length:
        yield tails
        return
    heads = itertools.product(range(k), repeat=length - tail)
    while some := list(itertools.islice(heads, 1 + BATCH_VOLUME // (16 * length * len(tails)))):
        yield product(Words._from_columns(some, alphabet), tails)


def deepest(words: int, k: int) -> int:
    """The greatest length up to which there are at most this many words, or else 0."""
    fitting = (length for length in range(_MAX_DEPTH + 1) if _count_up_to(length, k) <= words)
    return max(fitting, default=0)


def _count_up_to(length: int, k: int) -> int:
    """How many words have at most this length, or a number past every limit."""
    return length + 1 if k == 1 else sum(k**n for n in range(min(length, 128) + 1))
