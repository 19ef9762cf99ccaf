"""The edge Markov chain."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from automata._algorithms.search import reached
from automata._shared.arrays import FloatArray, IntArray, frozen
from automata._shared.checks import real_number, whole_number
from automata._shared.jit import kernel
from automata._shared.results import counted
from automata._state_machine import MAX_SHOWN_ENTRIES
from automata.alphabet import Alphabet
from automata.dfa import DFA
from automata.errors import InputError, LimitError
from automata.markov._lengths import Conditioning, Lengths, conditioning_for, length_shares, refuse_missing
from automata.markov._rows import checked_rows, rows_of_matrix
from automata.markov._sampling import WalkSampler, check_room, with_states
from automata.markov._shifts import ShiftKind, shifted_rows
from automata.markov._steps import folded_dfa, unrolled_dfa
from automata.markov._walk import Walk, check_entries
from automata.words import Words, WordsLike

JSON_FORMAT = "nerode-chain"
JSON_VERSION = 1
_MAX_LENGTH = 10**18  # Kernels count steps in 64 bits.


class EdgeMarkovChain:
    """An immutable distribution over words: a random walk along the edges of a DFA.

    In state ``s`` the walk stops with probability ``stop[s]``, or emits the alphabet's symbol ``c``
    with probability ``emit[s, c]`` and follows that edge. Any state may stop: the DFA's accepting
    states play no part. With ``length`` in place of ``stop``, every word has that many symbols.
    ``with_lengths`` gives any other lengths. The ``repr`` is code, up to 10,000 probabilities.

    A row must sum to 1 within 1e-9 (1e-6 in float32), and stands for itself divided by its sum.
    The walk must be able to stop from every state that it can reach.

    >>> from automata.languages import parity
    >>> p = EdgeMarkovChain(parity(), [[0.8, 0.2], [0.7, 0.2]], [0, 0.1])
    >>> round(p.mean_length, 9), p.probability(["0", "1"]).round(9).tolist()
    (19.0, [0.08, 0.0])
    """

    def __init__(
        self, dfa: DFA, emit: ArrayLike, stop: ArrayLike | None = None, *, length: int | None = None
    ) -> None:
        self._dfa = checked_dfa("dfa", dfa)
        if stop is None and length is None:
            raise InputError("give stop, each state's probability of stopping, or length, that of every word")
        self._length = None if length is None else whole_number("length", length)
        if self._length is not None and self._length > _MAX_LENGTH:
            raise LimitError(f"length must be at most {_MAX_LENGTH:.0e}")
        self._rows = frozen(checked_rows(dfa, emit, stop, fixed=length is not None))

    @classmethod
    def from_matrix(cls, dfa: DFA, matrix: ArrayLike, *, length: int | None = None) -> EdgeMarkovChain:
        """The chain of a state-to-state matrix, as Dan, Bastani and Roth print them.

        Row ``s`` holds the probability of going to each state, and then that of stopping, which a
        fixed ``length`` may leave out. Symbols that join the same two states share that entry equally.

        >>> from automata.languages import parity
        >>> EdgeMarkovChain.from_matrix(parity(), [[0.2, 0.8, 0], [0.7, 0.2, 0.1]]).emit.tolist()
        [[0.8, 0.2], [0.7, 0.2]]
        """
        return cls(dfa, *rows_of_matrix(checked_dfa("dfa", dfa), matrix), length=length)

    @property
    def dfa(self) -> DFA:
        return self._dfa

    @property
    def alphabet(self) -> Alphabet:
        return self._dfa.alphabet

    @property
    def emit(self) -> FloatArray:
        return self._rows[:, :-1]

    @property
    def stop(self) -> FloatArray:
        """Each state's probability of stopping: all zeros if the length is fixed."""
        return self._rows[:, -1]

    @property
    def length(self) -> int | None:
        """The length of every word, or None for a chain that stops at random."""
        return self._length

    @property
    def mean_length(self) -> float:
        """The expected length of a word, by one linear solve."""
        if self._length is not None:
            return float(self._length)
        return float(self._flow[0] @ self.emit.sum(axis=1))

    def sample(self, n: int, seed: int = 0) -> Words:
        """``n`` independent words, in time linear in their total length.

        A sample that is expected to need more than half the memory is refused before it starts.
        """
        n, rng = whole_number("n", n), np.random.default_rng(whole_number("seed", seed))
        mean_length = self.mean_length
        check_room(n, mean_length)
        return Words._adopt(*self._sampler.draw(n, mean_length, rng), self.alphabet)

    def sample_with_states(self, n: int, seed: int = 0) -> tuple[Words, list[IntArray]]:
        """The words of ``sample``, and for each its state sequence, which is one longer."""
        check_room(whole_number("n", n), self.mean_length + 16, copies=2)
        return with_states(self.sample(n, seed), self._dfa)

    def log_probability(self, words: WordsLike) -> FloatArray:
        """The natural logarithm of each word's probability, stopping included: -inf if it has none."""
        batch = Words.of(words, self.alphabet)
        with np.errstate(divide="ignore"):
            logs = np.log(self._rows)
        if self._length is not None:
            logs[:, -1] = 0.0
        scores = _score(self._dfa.transitions, logs, self._dfa.start, batch.symbols, batch.offsets)
        return scores if self._length is None else np.where(batch.lengths == self._length, scores, -np.inf)

    def probability(self, words: WordsLike) -> FloatArray:
        """Each word's probability. That of a long word underflows; its logarithm does not."""
        return np.exp(self.log_probability(words))

    def length_distribution(self, max_length: int) -> FloatArray:
        """The probability of each length from 0 to ``max_length``, in O(max_length × edges)."""
        max_length = whole_number("max_length", max_length)
        if not self._ends_by_step:
            return self._walk.ends_by_length(np.ones(self._dfa.n_states), max_length)
        check_entries(max_length + 1)
        shares = self._flow[1].reshape(self._by_step[1].shape[:2]).sum(axis=1)[: max_length + 1]
        return np.pad(shares, (0, max_length + 1 - len(shares)))

    def expected_visits(self) -> FloatArray:
        """How often each state is expected in a word's state sequence. The sum is ``mean_length + 1``."""
        draws, ends = self._flow
        return draws.copy() if self._length is None else draws + ends

    def marginals(self, steps: int) -> FloatArray:
        """``[t, s]``: the probability of emitting ``t`` symbols and being in ``s`` then, for ``t <= steps``.

        Row ``t`` is the paper's ``P_{t+1}(s)``. It sums to the probability of a length of at least ``t``.
        """
        steps = whole_number("steps", steps)
        check_entries((steps + 1) * self._dfa.n_states)
        last = steps if self._length is None else min(steps, self._length)
        return np.vstack([*self._walk.marginals(last), np.zeros((steps - last, self._dfa.n_states))])

    def shifted(self, epsilon: float, kind: ShiftKind = "loops", seed: int = 0) -> EdgeMarkovChain:
        """A chain with the same possible words, whose every row is at most ``epsilon`` away in L1.

        Each state moves ``epsilon / 2`` of probability, or 99% of what the losing outcomes have:

        - ``"loops"``: to its self-loops from its other edges, as in the paper;
        - ``"random"``: to one symbol, picked by ``seed``, from the others;
        - ``"longer"``: from stopping to the symbols, and ``"shorter"`` the other way.

        A state that lacks one of the two sides stays as it is. On an unrolled DFA, the self-loops and the
        picked symbols are those of the DFA that was unrolled.
        """
        epsilon, seed = real_number("epsilon", epsilon, 0, 2), whole_number("seed", seed)
        dfa, by_step = self._by_step
        rows = shifted_rows(dfa.transitions, by_step, epsilon, kind, seed).reshape(self._rows.shape)
        return EdgeMarkovChain(self._dfa, rows[:, :-1], rows[:, -1], length=self._length)

    def with_lengths(self, lengths: Lengths) -> EdgeMarkovChain:
        """A chain whose words have these lengths, and within each length the odds that they have here.

        ``lengths`` is one length, a range or list in which each entry counts once, or ``{length: weight}``.
        A fixed length is simply replaced. A length of which the chain has no word is refused.

        The result is on the unrolled DFA, where state ``t * n + s`` is ``s`` after ``t`` symbols. Its last
        ``n`` states are never reached, and keep the rows that it was made from. Those take over if it is
        later given a length that it lacks. Time and memory are O(longest length × edges).

        >>> from automata.languages import parity
        >>> p = EdgeMarkovChain(parity(), [[0.8, 0.2], [0.7, 0.2]], [0, 0.1])
        >>> p.with_lengths({1: 3, 2: 1}).probability(["0", "01", "10", "11"]).round(9).tolist()
        [0.75, 0.125, 0.125, 0.0]
        """
        shares = length_shares(lengths, self._by_step[0])
        walk = self._conditioning(shares)
        refuse_missing(shares, walk.possible, "chain")
        return self._conditioned(walk, shares)

    def _conditioning(self, shares: FloatArray) -> Conditioning:
        return conditioning_for(*self._by_step, shares > 0)

    def _conditioned(self, walk: Conditioning, shares: FloatArray) -> EdgeMarkovChain:
        dfa, rows = self._by_step
        return chain_by_step(dfa, walk.rows(shares[:, None]), rows[-1])

    def to_dict(self) -> dict[str, Any]:
        """The chain in the versioned JSON format that ``write_chain`` saves."""
        ending = {"stop": self.stop.tolist()} if self._length is None else {"length": self._length}
        head = {"format": JSON_FORMAT, "version": JSON_VERSION, "dfa": self._dfa.to_dict()}
        return head | {"emit": self.emit.tolist()} | ending

    def _over(self, alphabet: Alphabet) -> EdgeMarkovChain:
        """The same distribution over these symbols, in their order. A new symbol is never emitted."""
        if alphabet == self.alphabet:
            return self
        columns = [alphabet.column(symbol) for symbol in self.alphabet]
        table = np.repeat(np.arange(self._dfa.n_states)[:, None], len(alphabet), axis=1)
        emit = np.zeros(table.shape)
        table[:, columns], emit[:, columns] = self._dfa.transitions, self.emit
        dfa = DFA._adopt(table, self._dfa.accepting, alphabet, self._dfa.start)
        return EdgeMarkovChain(dfa, emit, self.stop, length=self._length)

    @property
    def _walk(self) -> Walk:
        return Walk(self._dfa.transitions, self.emit, self.stop, self._dfa.start, self._length)

    @cached_property
    def _by_step(self) -> tuple[DFA, FloatArray]:
        """The DFA that was unrolled, and its rows at each step. Any other DFA has one step's rows."""
        dfa = folded_dfa(self._dfa) if self._length is None else self._dfa
        return dfa, self._rows.reshape(-1, dfa.n_states, self._rows.shape[1])

    @cached_property
    def _ends_by_step(self) -> bool:
        """Whether the DFA is unrolled, and no word goes on from its last copy."""
        dfa, rows = self._by_step
        if len(rows) == 1:
            return False
        states = reached(self._dfa.transitions, self.emit > 0, self._dfa.start)
        return not self.emit[states[states >= self._dfa.n_states - dfa.n_states]].any()

    @cached_property
    def _flow(self) -> tuple[FloatArray, FloatArray]:
        return self._walk.flow()

    @cached_property
    def _sampler(self) -> WalkSampler:
        return WalkSampler(self._walk)

    def __eq__(self, other: object) -> bool:
        """Whether the tables are the same. ``l1_distance`` compares the distributions."""
        if not isinstance(other, EdgeMarkovChain):
            return NotImplemented
        same_frame = self._dfa == other._dfa and self._length == other._length
        return same_frame and np.array_equal(self._rows, other._rows)

    def __hash__(self) -> int:
        return hash((self._dfa, self._length, self._rows.tobytes()))

    def __getstate__(self) -> dict[str, Any]:
        return {"_dfa": self._dfa, "_length": self._length, "_rows": self._rows}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _rows=frozen(state["_rows"]))

    def __repr__(self) -> str:
        if self._rows.size > MAX_SHOWN_ENTRIES:
            return str(self)
        ending = f"stop={self.stop.tolist()}" if self._length is None else f"length={self._length}"
        return f"EdgeMarkovChain({self._dfa._as_code()}, emit={self.emit.tolist()}, {ending})"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Without this, Hypothesis prints the private call that built the chain."""
        printer.text(repr(self))

    def __str__(self) -> str:
        states = counted(self._dfa.n_states, "state")
        ending = "stopping" if self._length is None else f"length {self._length:,}"
        return f"<EdgeMarkovChain over {self.alphabet}: {states}, {ending}>"


def chain_by_step(dfa: DFA, rows: FloatArray, source: FloatArray) -> EdgeMarkovChain:
    """The chain with ``rows[t]`` at step ``t``. One more copy of the states keeps the ``source`` rows."""
    whole = np.vstack([rows.reshape(-1, source.shape[1]), source])
    return EdgeMarkovChain(unrolled_dfa(dfa, len(rows) + 1), whole[:, :-1], whole[:, -1])


def checked_dfa(name: str, value: object) -> DFA:
    if not isinstance(value, DFA):
        raise InputError(f"{name} must be a DFA, not {type(value).__name__}")
    return value


@kernel
def _score(table: IntArray, logs: FloatArray, start: int, symbols: IntArray, offsets: IntArray) -> FloatArray:
    scores = np.empty(len(offsets) - 1)
    for word in range(len(scores)):
        state, total = np.uint32(start), 0.0
        for at in range(np.uint64(offsets[word]), np.uint64(offsets[word + 1])):
            total += logs[state, np.uint32(symbols[at])]
            state = np.uint32(table[state, np.uint32(symbols[at])])
        scores[word] = total + logs[state, table.shape[1]]
    return scores
