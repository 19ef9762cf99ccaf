"""Angluin's L*, with Rivest and Schapire's analysis of counterexamples.

The observation table is one array. Row 0 is the empty word, and row ``1 + s k + a`` is the access word
of state ``s`` followed by symbol ``a``. Column 0 is the empty suffix. A state is the first row seen
with its content, so the states' rows all differ and the table is always consistent.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from automata._algorithms.outputs import OutputArray
from automata._shared.arrays import IntArray, with_room
from automata._shared.jit import kernel
from automata.equivalence import EquivalenceOracle
from automata.learning._run import ActiveRun, LearningResult
from automata.oracles import MembershipOracle
from automata.words import Slices, Words, product, product_in_parts, splice

# A call costs a network far more than a word, so a counterexample is cut in this many places at once.
_PROBES = 16
_FIRST_PROBES = np.concatenate([np.arange(1, _PROBES), _PROBES << np.arange(40)])


def lstar(
    oracle: MembershipOracle,
    equivalence: EquivalenceOracle | None = None,
    max_states: int | None = None,
    time_limit: float | None = None,
    max_queries: int | None = None,
    *,
    on_hypothesis: Callable[[Any], object] | None = None,
) -> LearningResult:
    """Learn the minimal DFA of an oracle's language with L*, in few large batches.

    An oracle with an ``output_alphabet`` gives a Moore machine instead, as the result's ``machine``.

    For n states, k symbols and counterexamples of length m, it asks O(k n² + n log m) words, and about
    ``2 k n log₂ n`` for a random DFA. A word keeps its first answer for the whole run.

    Args:
        oracle: Any object with an ``alphabet`` and ``query(words)``.
        equivalence: The teacher, from ``automata.equivalence`` or your own. By default a DFA or a Moore
            machine is compared exactly, and any other oracle is tested on thousands of words.
        max_states: Stop once the language is known to need more states than this.
        time_limit: Stop after about this many seconds, even within a round.
        max_queries: Never ask the oracle about more words than this, the teacher's tests included.
        on_hypothesis: Called with every hypothesis. Each has more states than the one before.

    A limit returns the best hypothesis so far, and ``stop_reason`` names the limit. With no limit, a
    language that is not regular may keep the learner going for ever. Oracles that contradict themselves
    or each other raise ``OracleError``.

    >>> from automata.languages import tomita
    >>> run = lstar(tomita(4))
    >>> run.dfa.n_states, run.stop_reason
    (4, 'proved')
    """
    run = ActiveRun(oracle, equivalence, max_states, time_limit, max_queries, on_hypothesis)
    return run.learn(_ObservationTable)


class _Sorter(NamedTuple):
    """A decision tree that finds the one state a row can equal.

    State s > 0 brings node s, which goes on to ``nodes[s, 1]`` if column ``nodes[s, 2]`` holds the code
    ``nodes[s, 3]``, and else to ``nodes[s, 0]``. Node 0 leads to the root, and a negative link ``~s`` is the
    leaf of state s.
    """

    nodes: IntArray
    state_rows: IntArray
    row_states: IntArray


class _ObservationTable:
    def __init__(self, run: ActiveRun) -> None:
        self._run, self._k = run, len(run.alphabet)
        self._letters = Words._adopt(np.arange(self._k), np.arange(self._k + 1), run.alphabet)
        self._suffixes = Words._from_columns([[]], run.alphabet)
        self._rows = Words.stack([self._suffixes, self._letters])
        self._cells: OutputArray = np.zeros((64, 8), run.code_type)
        self._n = 1
        self._sorter = _Sorter(np.full((64, 4), ~0, np.int64), np.zeros(64, np.int64), np.zeros(64, np.int32))
        # For each suffix, its bytes, and the column of the longest other suffix that it ends with.
        self._spellings, self._endings = [b""], [0]
        self._close(0)

    def refine(self, counterexample: Words, answer: int) -> bool:
        suffix = self._distinguishing_suffix(0, counterexample, len(counterexample.symbols))
        if suffix is None:
            return False
        while suffix is not None:
            self._add_column(suffix)
            suffix = self._suffix_from_table()
        return True

    def _add_column(self, suffix: Words) -> None:
        column, spelling, ending = len(self._suffixes), suffix.symbols.tobytes(), 0
        for other, text in enumerate(self._spellings):
            if spelling.endswith(text) and len(text) > len(self._spellings[ending]):
                ending = other
            if text.endswith(spelling) and len(spelling) > len(self._spellings[self._endings[other]]):
                self._endings[other] = column
        self._spellings.append(spelling)
        self._endings.append(ending)
        self._suffixes = Words.stack([self._suffixes, suffix])
        self._close(column)

    def _close(self, first_column: int) -> None:
        """Fill the columns from this one on, then the rows of each generation of new states; propose."""
        first_row, width = 0, len(self._suffixes)
        while first_row < len(self._rows):
            height = len(self._rows)
            self._cells = with_room(with_room(self._cells, height), width, axis=1)
            if height > len(self._sorter.nodes):
                self._sorter = _Sorter(*(with_room(array, height) for array in self._sorter))
            batches = product_in_parts(self._rows[first_row:], self._suffixes[first_column:])
            answers = np.concatenate([self._run.codes(batch) for batch in batches])
            self._cells[first_row:height, first_column:width] = answers.reshape(height - first_row, -1)
            known = self._n
            self._n = _match_rows(
                self._cells, self._sorter, (first_row, height), (first_column, width), known
            )
            if self._n > known:
                self._run.admit(self._n)
                access = self._rows[self._sorter.state_rows[known : self._n]]
                self._rows = Words.stack([self._rows, product(access, self._letters)])
            first_row, first_column = height, 0
        transitions = self._sorter.row_states[1 : len(self._rows)].reshape(self._n, self._k).copy()
        self._hypothesis = self._run.propose(transitions, self._cells[self._sorter.state_rows[: self._n], 0])

    def _suffix_from_table(self) -> Words | None:
        """A new suffix, if the hypothesis contradicts its own table. If it does not, it is minimal."""
        suffixes, table = self._suffixes, self._hypothesis.transitions
        state, column, head = _contradiction(
            self._cells,
            self._sorter.state_rows,
            table,
            suffixes.symbols,
            suffixes.offsets,
            np.array(self._endings),
        )
        return None if state < 0 else self._distinguishing_suffix(state, suffixes[column : column + 1], head)

    def _distinguishing_suffix(self, start: int, word: Words, end: int) -> Words | None:
        """A suffix of the word that splits a state, or None if the answers at 0 and ``end`` agree.

        The *answer at i* is the oracle's once the first ``i`` symbols, read from state ``start``, are
        replaced by the access word of the state they reach. Where two neighbours differ, the rest of
        the word tells a transition from its target. Every later row pays for the length of that rest,
        so the first probes crowd the end of the word, and the last change is the one pursued.
        """
        hypothesis = self._hypothesis
        states = hypothesis.with_start(start).trace(word)

        def answers_at(cuts: IntArray) -> OutputArray:
            heads = Slices.of(self._rows, self._sorter.state_rows[states[cuts]])
            tails = Slices.of(word, np.zeros(len(cuts), np.int64), start=cuts)
            return self._run.codes(splice(word.alphabet, heads, tails))

        cuts = np.concatenate([[end], end - _FIRST_PROBES[end > _FIRST_PROBES], [0]])
        answers = answers_at(cuts)
        if answers[0] == answers[-1]:
            return None
        while True:
            change = int((answers != answers[0]).argmax())
            high, low = int(cuts[change - 1]), int(cuts[change])
            if high - low == 1:
                return Words._adopt(
                    word.symbols[high:], np.array([0, len(word.symbols) - high]), word.alphabet
                )
            steps = min(high - low, 2 * _PROBES)
            cuts = high - np.arange(steps + 1) * (high - low) // steps
            answers = answers_at(cuts)


@kernel
def _match_rows(
    cells: OutputArray, sorter: _Sorter, rows: tuple[int, int], columns: tuple[int, int], n: int
) -> int:
    """Give each row the state with the same content, or make it a new state. Returns the new count.

    ``rows`` and ``columns`` are ranges. Each row is known to equal some state in the columns before those.
    """
    nodes, state_rows, row_states = sorter
    first_column, width = columns
    for row in range(rows[0], rows[1]):
        node, side = 0, 0
        while nodes[node, side] >= 0:
            node = nodes[node, side]
            side = 1 if cells[row, nodes[node, 2]] == nodes[node, 3] else 0
        state = ~nodes[node, side]
        twin, column = state_rows[state], first_column
        while column < width and cells[row, column] == cells[twin, column]:
            column += 1
        if column < width:
            nodes[node, side] = n
            nodes[n, 0], nodes[n, 1], nodes[n, 2], nodes[n, 3] = ~state, ~n, column, cells[row, column]
            state_rows[n] = row
            state = n
            n += 1
        row_states[row] = state
    return n


@kernel
def _contradiction(
    cells: OutputArray,
    state_rows: IntArray,
    transitions: IntArray,
    symbols: IntArray,
    offsets: IntArray,
    endings: IntArray,
) -> tuple[int, int, int]:
    """A state and a column whose cell the hypothesis gets wrong, and how much of the suffix it took.

    A suffix is followed only until what is left of it is another column, whose own check covers the rest.
    """
    for column in range(len(endings) - 1, 0, -1):
        ending = endings[column]
        stop = offsets[column + 1] - (offsets[ending + 1] - offsets[ending])
        for start in range(len(transitions)):
            state = start
            for at in range(offsets[column], stop):
                state = transitions[state, symbols[at]]
            if cells[state_rows[start], column] != cells[state_rows[state], ending]:
                return start, column, stop - offsets[column]
    return -1, 0, 0
