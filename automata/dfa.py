"""The deterministic finite automaton."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from automata._algorithms import (
    builders,
    counting,
    determinize,
    elimination,
    operations,
    product,
    regex,
    search,
)
from automata._algorithms.names import names_of
from automata._algorithms.tables import NFATables
from automata._shared.arrays import BoolArray, IntArray
from automata._shared.checks import whole_number
from automata._shared.results import counted
from automata._state_machine import StateMachine, checked_state, checked_table, homomorphism
from automata.alphabet import Alphabet, Symbol, Word, WordLike, union_of
from automata.errors import InputError
from automata.words import Words, WordsLike, checked_lengths, generator

__all__ = ["DFA"]

JSON_FORMAT = "nerode-dfa"
JSON_VERSION = 1


class DFA(StateMachine):
    """An immutable, complete DFA.

    States are ``0`` to ``n - 1``. ``transitions[s, c]`` is the state after ``s`` on the alphabet's
    symbol ``c``: a read-only int32 table with no gaps, validated once. ``==`` compares tables;
    ``counterexample`` and ``is_equivalent`` compare languages.

    The operators ``~ & | - ^ <= <`` work as on sets of words, and ``+`` concatenates. Where the alphabets
    differ, they use the symbols of both. Their named forms take ``max_states``, past which they raise
    ``LimitError``: by default ten million states for a product and one million for a subset construction.

    >>> even = DFA([[1, 0], [0, 1]], [True, False], "ab")
    >>> even.accepts("aba"), even.query(["", "a"]).tolist()
    (True, [True, False])
    """

    __slots__ = ()
    _output_type = np.bool_

    def __init__(
        self, transitions: ArrayLike, accepting: ArrayLike, alphabet: Iterable[Symbol], start: int = 0
    ) -> None:
        alphabet = Alphabet(alphabet)
        table = checked_table(transitions, alphabet)
        self._hold(table, _flags(accepting, len(table)), alphabet, checked_state("start", start, len(table)))

    @classmethod
    def from_dict(
        cls,
        transitions: Mapping[Any, Mapping[Any, Any]],
        start: Hashable,
        accepting: Hashable | Iterable[Hashable],
        alphabet: Iterable[Symbol] | None = None,
    ) -> DFA:
        """A DFA from ``{state: {symbol: target}}``, with any hashable names.

        States are numbered in the dict's order, and ``state_names`` keeps the names as text. Missing
        transitions lead to a dead state, which comes last.

        >>> DFA.from_dict({"out": {"(": "in"}, "in": {")": "out"}}, "out", ["out"]).transitions.tolist()
        [[1, 2], [2, 0], [2, 2]]
        """
        tables, names = builders.from_dict(transitions, start, accepting, alphabet)
        return cls._adopt(*tables)._named(names)

    @classmethod
    def from_regex(
        cls, pattern: str, alphabet: Iterable[Symbol] | None = None, *, max_states: int | None = None
    ) -> DFA:
        """The minimal DFA of the words that ``re.fullmatch`` would match.

        The alphabet defaults to the characters that the pattern names, sorted. A symbol of several
        characters is written ``<name>``. Lookarounds, back references and flags are refused.

        >>> DFA.from_regex("(a|b)*abb").n_states
        4
        """
        return cls._adopt(*regex.compile_pattern(pattern, alphabet, max_states))

    @classmethod
    def from_words(
        cls, words: WordsLike, alphabet: Iterable[Symbol] | None = None, *, max_states: int | None = None
    ) -> DFA:
        """The minimal DFA that accepts just these words. The alphabet defaults to their symbols, sorted."""
        return cls._adopt(*builders.from_words(Words.of(words, alphabet), max_states)).minimize()

    @classmethod
    def random(
        cls,
        n_states: int,
        alphabet: Iterable[Symbol],
        seed: int | np.random.Generator = 0,
        *,
        minimal: bool = False,
    ) -> DFA:
        """A DFA whose states are all reachable: a random spanning tree, with the other targets uniform.

        Each state accepts with probability 1/2. With ``minimal``, no two states are equivalent.
        """
        alphabet, flags = Alphabet(alphabet), np.array([True, False])
        return cls._adopt(
            *builders.random_tables(n_states, len(alphabet), flags, generator(seed), minimal), alphabet
        )

    @property
    def accepting(self) -> BoolArray:
        return self._outputs

    def accepts(self, word: WordLike) -> bool:
        """Whether one word is in the language. Use ``query`` for many."""
        return bool(self._outputs[self._end_state(word)])

    def query(self, words: WordsLike) -> BoolArray:
        """Whether each word is in the language, in time linear in their total length."""
        return self._outputs[self.run(words)]

    def is_equivalent(self, other: DFA) -> bool:
        """Whether the two accept the same words, even if their alphabets differ."""
        left, right = _over_both(self, other)
        return left.counterexample(right) is None

    def word_outside(self, other: DFA, *, max_states: int | None = None) -> Word | None:
        """The first shortest word that this accepts and ``other`` rejects; ``None`` if ``self <= other``."""
        return product.first_outside(*_over_both(self, other), max_states)

    def complement(self) -> DFA:
        """The other words over this alphabet. The states keep their numbers."""
        return DFA._adopt(self._transitions, ~self._outputs, self._alphabet, self._start)._named(self._names)

    def intersection(self, other: DFA, *, max_states: int | None = None) -> DFA:
        """The minimal DFA of the words that both accept. The cost is that of the reachable product."""
        return _combine(self, other, np.logical_and, max_states)

    def union(self, other: DFA, *, max_states: int | None = None) -> DFA:
        """The minimal DFA of the words that either accepts."""
        return _combine(self, other, np.logical_or, max_states)

    def difference(self, other: DFA, *, max_states: int | None = None) -> DFA:
        """The minimal DFA of the words that this accepts and ``other`` rejects."""
        return _combine(self, other, np.greater, max_states)

    def symmetric_difference(self, other: DFA, *, max_states: int | None = None) -> DFA:
        """The minimal DFA of the words that just one accepts."""
        return _combine(self, other, np.logical_xor, max_states)

    def concatenate(self, other: DFA, *, max_states: int | None = None) -> DFA:
        """The minimal DFA of a word of this and then one of ``other``. It can be exponentially large."""
        left, right = _over_both(self, other)
        return _minimal(operations.concatenate(left.minimize(), right.minimize()), max_states)

    def star(self, *, max_states: int | None = None) -> DFA:
        """The minimal DFA of any number of these words in a row. It can be exponentially large."""
        return _minimal(operations.star(self.minimize()), max_states)

    def reverse(self, *, max_states: int | None = None) -> DFA:
        """The minimal DFA of these words read backwards. It can be exponentially large."""
        return _minimal(operations.reverse(self.minimize()), max_states)

    def left_quotient(self, prefix: DFA | WordLike, *, max_states: int | None = None) -> DFA:
        """The minimal DFA of what is left of these words once ``prefix`` is taken from their start.

        ``prefix`` is one word, or a DFA for any of its words. Then the result can be exponentially large.

        >>> DFA.from_regex("a*bc").left_quotient("ab").to_regex()
        'c'
        """
        if not isinstance(prefix, DFA):
            return super().left_quotient(prefix)
        ours, theirs = (dfa.minimize() for dfa in _over_both(self, prefix))
        pairs = product.reachable_product(ours, theirs, max_states)
        return _minimal(operations.from_states(ours, pairs.left[theirs.accepting[pairs.right]]), max_states)

    def right_quotient(self, suffix: DFA | WordLike, *, max_states: int | None = None) -> DFA:
        """The minimal DFA of what is left of these words once ``suffix`` is taken from their end.

        ``suffix`` is one word, or a DFA for any of its words. Then the cost is that of a product.

        >>> DFA.from_regex("a*bc").right_quotient(DFA.from_regex("b?c")).to_regex()
        'a*b?'
        """
        if not isinstance(suffix, DFA):
            return super().right_quotient(suffix)
        ours, theirs = (dfa.minimize() for dfa in _over_both(self, suffix))
        pairs = product.reachable_product(ours, theirs, max_states, everywhere=True)
        live = search.live_states(
            pairs.transitions, ours.accepting[pairs.left] & theirs.accepting[pairs.right]
        )
        return DFA._adopt(ours.transitions, live[: ours.n_states], ours.alphabet).minimize()

    def image(
        self,
        mapping: Mapping[Any, WordLike | int],
        alphabet: Iterable[Symbol] | None = None,
        *,
        max_states: int | None = None,
    ) -> DFA:
        """The minimal DFA of these words with each symbol replaced by a word. It can be exponentially large.

        The alphabet defaults to the symbols of the replacements, sorted. ``preimage`` is the inverse.

        >>> DFA.from_regex("a*b").image({"a": "xy", "b": ""}).to_regex()
        '(xy)*'
        """
        keys, words = homomorphism(mapping)
        for symbol in self._alphabet:
            if symbol not in keys._columns:
                raise InputError(f"the mapping lacks the symbol {symbol!r}; map it to itself to keep it")
        replacements = Words.of(words, alphabet)[np.array([*map(keys.column, self._alphabet)], np.int64)]
        return _minimal(operations.image(self.minimize(), replacements), max_states)

    def to_regex(self, max_length: int = 10_000) -> str:
        """A pattern for this language, which ``DFA.from_regex(pattern, dfa.alphabet)`` reads back.

        It is simplified, but need not be the shortest. It can be exponentially long, so ``LimitError`` is
        raised past ``max_length`` characters, or as many live states. The empty language is ``.^``.

        >>> DFA.from_regex("(a|b)*abb").to_regex()
        '[ab]*abb'
        """
        return elimination.to_pattern(self.minimize(), whole_number("max_length", max_length, 2))

    def shortest_word(self) -> Word | None:
        """The first shortest accepted word, or ``None`` if there is none. Near-linear time."""
        loops = np.zeros((1, len(self._alphabet)), np.int32)
        return self.counterexample(DFA._adopt(loops, np.zeros(1, np.bool_), self._alphabet))

    def is_empty(self) -> bool:
        """Whether no word is accepted."""
        return self.shortest_word() is None

    def is_finite(self) -> bool:
        """Whether finitely many words are accepted, in linear time."""
        return counting.is_finite(self)

    def live_states(self) -> BoolArray:
        """For each state, whether some word leads from it to acceptance. Linear time."""
        return search.live_states(self._transitions, self._outputs)

    def count(self, length: int | None = None) -> int:
        """The exact number of accepted words of one length, or of all lengths if the language is finite.

        It takes at most ``k n length`` additions of big integers. Work of more than a few minutes is refused.

        >>> DFA.from_regex("[xy]*").count(70)
        1180591620717411303424
        """
        if length is None:
            return counting.count_all(self)
        return counting.count(self, whole_number("length", length))

    def lengths(self, max_length: int) -> IntArray:
        """The lengths up to ``max_length`` at which some word is accepted.

        Each length costs O(k n) until they repeat. More than 2^27 lengths raise ``LimitError``.
        """
        return counting.lengths(self, whole_number("max_length", max_length))

    def words(self, max_length: int | None = None, *, min_length: int = 0) -> Iterator[Word]:
        """The accepted words, one at a time, by length and then in the alphabet's order.

        Each length costs O(k n) and each word O(k length). The iterator ends if the language is finite.

        >>> ["".join(word) for word in DFA.from_regex("a*b").words(3)]
        ['b', 'ab', 'aab']
        """
        longest = None if max_length is None else whole_number("max_length", max_length)
        return counting.enumerate_words(self, whole_number("min_length", min_length), longest)

    def sample(self, lengths: ArrayLike, seed: int | np.random.Generator = 0) -> Words:
        """One accepted word of each given length, drawn uniformly up to floating-point rounding.

        A table of counts costs O(k n) for each length up to the longest, and then each symbol costs O(k).

        >>> len(DFA.from_regex("[xy]{70}").sample([70] * 1000))
        1000
        """
        sizes = checked_lengths(lengths)
        return counting.UniformSampler(self, int(sizes.max(initial=0))).draw(sizes, generator(seed))

    def with_alphabet(self, alphabet: Iterable[Symbol]) -> DFA:
        """The same language over these symbols, in their order. A new symbol leads to a dead state."""
        alphabet = Alphabet(alphabet)
        if alphabet == self._alphabet:
            return self
        columns = [alphabet.column(symbol) for symbol in self._alphabet]
        if len(set(columns)) < len(columns):
            raise InputError(f"the alphabet {alphabet} does not tell apart the symbols of {self._alphabet}")
        n, dead = self.n_states, int(len(alphabet) > len(columns))
        table = np.full((n + dead, len(alphabet)), n, np.int32)
        table[:n, columns] = self._transitions
        names = None if self._names is None else names_of(self._names, len(table))
        return DFA._adopt(table, np.pad(self._outputs, (0, dead)), alphabet, self._start)._named(names)

    def to_dict(self) -> dict[str, Any]:
        """The DFA in the versioned JSON format that ``write_dfa`` saves."""
        return self._document(JSON_FORMAT, JSON_VERSION, "accepting")

    def __contains__(self, word: WordLike) -> bool:
        return self.accepts(word)

    def __invert__(self) -> DFA:
        return self.complement()

    def __and__(self, other: DFA) -> DFA:
        return self.intersection(other) if isinstance(other, DFA) else NotImplemented

    def __or__(self, other: DFA) -> DFA:
        return self.union(other) if isinstance(other, DFA) else NotImplemented

    def __sub__(self, other: DFA) -> DFA:
        return self.difference(other) if isinstance(other, DFA) else NotImplemented

    def __xor__(self, other: DFA) -> DFA:
        return self.symmetric_difference(other) if isinstance(other, DFA) else NotImplemented

    def __add__(self, other: DFA) -> DFA:
        return self.concatenate(other) if isinstance(other, DFA) else NotImplemented

    def __le__(self, other: DFA) -> bool:
        return self.word_outside(other) is None if isinstance(other, DFA) else NotImplemented

    def __lt__(self, other: DFA) -> bool:
        return self <= other and not self.is_equivalent(other) if isinstance(other, DFA) else NotImplemented

    def __repr__(self) -> str:
        states = counted(self.n_states, "state")
        return f"<DFA over {self._alphabet}: {states}, {int(self._outputs.sum()):,} accepting>"


def _over_both(left: DFA, right: DFA) -> tuple[DFA, DFA]:
    """The two over one alphabet: the symbols of ``left``, and then those that only ``right`` has."""
    product.require_dfa(right)
    if left.alphabet == right.alphabet:
        return left, right
    both = union_of(left.alphabet, right.alphabet)
    return left.with_alphabet(both), right.with_alphabet(both)


def _combine(
    left: DFA, right: DFA, rule: Callable[[BoolArray, BoolArray], BoolArray], max_states: int | None
) -> DFA:
    left, right = _over_both(left, right)
    pairs = product.reachable_product(left, right, max_states)
    accepting = rule(left.accepting[pairs.left], right.accepting[pairs.right])
    return DFA._adopt(pairs.transitions, accepting, left.alphabet).minimize()


def _minimal(nfa: NFATables, max_states: int | None) -> DFA:
    return DFA._adopt(*determinize.determinize(nfa, max_states)).minimize()


def _flags(accepting: ArrayLike, n: int) -> BoolArray:
    try:
        flags = np.asarray(accepting)
    except ValueError:  # Ragged rows.
        flags = np.zeros(0)
    if flags.shape != (n,) or (flags.dtype != np.bool_ and not np.isin(flags, (0, 1)).all()):
        raise InputError(f"accepting must hold one True or False for each of the {n} states")
    return flags.astype(np.bool_)
