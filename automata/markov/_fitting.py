"""The chain under which some words are most likely."""

from typing import NamedTuple

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.checks import real_number
from automata._shared.extras import require
from automata._shared.jit import kernel
from automata.dfa import DFA
from automata.errors import InputError
from automata.markov._chain import EdgeMarkovChain, chain_by_step, checked_dfa
from automata.markov._lengths import Conditioning, logarithms
from automata.markov._steps import check_unrolling
from automata.words import Words, WordsLike

_CLOSE = 2e-3  # The climb ends when every count is matched to this many standard deviations,
_MOST_ROUNDS = 300  # or after so many rounds,
_MOST_WORK = 10**9  # or so many steps × edges in all.


def fit_chain(
    dfa: DFA,
    words: WordsLike,
    *,
    smoothing: float = 0.0,
    fixed_length: bool = False,
    match_lengths: bool = False,
) -> EdgeMarkovChain:
    """The chain over ``dfa`` under which the words are most likely. ``bounds.check_fit`` tests such a fit.

    ``smoothing`` is added to the count of every symbol, and of stopping, in every state; above 0 it
    makes every word possible. A state that no word visits gets an even row. With ``fixed_length``
    the words must all be of one length, which becomes the chain's.

    A plain chain has roughly geometric lengths, whatever the words. With ``match_lengths`` each length
    has exactly its share of the words, and the rows are fitted to the words given their lengths. If the
    words call for it, as when they were balanced, each length also keeps its share of accepted words.
    The result is on the unrolled DFA, as that of ``with_lengths`` is.

    >>> from automata.languages import parity
    >>> words = ["0", "10", "0", "01"]
    >>> fit_chain(parity(), words).stop.tolist()
    [0.0, 0.8]
    >>> fit_chain(parity(), words, match_lengths=True).length_distribution(3).round(9).tolist()
    [0.0, 0.5, 0.5, 0.0]
    """
    batch = Words.of(words, checked_dfa("dfa", dfa).alphabet)
    smoothing = real_number("smoothing", smoothing, 0, 1e100)
    if not len(batch):
        raise InputError("there are no words to fit a chain to")
    if fixed_length and match_lengths:
        raise InputError("give fixed_length or match_lengths, not both")
    counts = _count_outcomes(dfa.transitions, dfa.start, batch.symbols, batch.offsets) + smoothing
    if match_lengths:
        return _fit_given_lengths(dfa, batch, counts, smoothing)
    if fixed_length:
        if batch.lengths.min() != batch.lengths.max():
            raise InputError(
                f"the words have lengths from {batch.lengths.min()} to {batch.lengths.max()}, so they do "
                "not fit a chain of fixed length; use match_lengths"
            )
        return EdgeMarkovChain(dfa, _shares(counts[:, :-1]), length=int(batch.lengths[0]))
    rows = _shares(counts)
    return EdgeMarkovChain(dfa, rows[:, :-1], rows[:, -1])


def _shares(counts: FloatArray) -> FloatArray:
    rows = np.where(counts.any(axis=1, keepdims=True), counts, 1.0)
    return np.asarray(rows / rows.sum(axis=1, keepdims=True))


class _Fit(NamedTuple):
    """Rows, and the words of each length and class that their walk is held to."""

    log_rows: FloatArray
    walk: Conditioning
    cells: FloatArray
    score: float
    """Akaike's criterion: the log-likelihood, less one for each cell that the words could have filled."""


def _fit_given_lengths(dfa: DFA, words: Words, counts: FloatArray, smoothing: float) -> EdgeMarkovChain:
    check_unrolling(dfa, int(words.lengths.max()) + 2)
    lasts = dfa.run(words)
    fit = _climb(dfa, counts, logarithms(_shares(counts)), words.lengths, lasts, np.zeros(dfa.n_states, int))
    if 0 < dfa.accepting[lasts].sum() < len(words):
        by_class = _climb(dfa, counts, fit.log_rows, words.lengths, lasts, dfa.accepting.astype(int))
        fit = max(fit, by_class, key=lambda one: one.score)
    # Smoothing moves words between the classes of a length, and never between lengths.
    cells = (fit.cells + smoothing) * (fit.walk.log_masses > -np.inf)
    masses = _shares(cells) * fit.cells.sum(axis=1, keepdims=True) / len(words)
    return chain_by_step(dfa, fit.walk.rows(masses), np.exp(fit.log_rows))


def _climb(
    dfa: DFA, counts: FloatArray, start: FloatArray, lengths: IntArray, lasts: IntArray, classes: IntArray
) -> _Fit:
    """The likeliest rows given each word's length and class, by L-BFGS from the log-rows ``start``.

    Counting is not enough here: words that were picked for their length are those that did not stop, and
    so have avoided the states that do. The family is exponential, so every local maximum is the maximum,
    and there the expected counts are the observed ones.
    """
    cells = np.zeros((lengths.max() + 1, classes.max() + 1))
    np.add.at(cells, (lengths, classes[lasts]), 1)
    seen, filled = counts > 0, cells > 0
    deviations = np.sqrt(counts[seen])  # In these units the likelihood is about equally steep every way.

    def rows_after(moves: FloatArray) -> tuple[FloatArray, Conditioning]:
        logs = start.copy()
        logs[seen] += moves / deviations
        logs -= np.logaddexp.reduce(logs, axis=1, keepdims=True)
        return logs, Conditioning(dfa, logs[None], len(cells) - 1, classes)

    def likelihood(logs: FloatArray, walk: Conditioning) -> float:
        return float(np.sum(counts[seen] * logs[seen]) - np.sum(cells[filled] * walk.log_masses[filled]))

    def loss_and_slope(moves: FloatArray) -> tuple[float, FloatArray]:
        logs, walk = rows_after(moves)
        excess = walk.expected_counts(cells) - counts
        slope = excess - np.exp(logs) * excess.sum(axis=1, keepdims=True)
        return -likelihood(logs, walk), slope[seen] / deviations

    rounds = min(_MOST_ROUNDS, _MOST_WORK // (len(cells) * counts.size))
    options = {"gtol": _CLOSE, "ftol": 1e-14, "maxfun": rounds, "maxcor": 30}
    found = require("scipy.optimize").minimize(
        loss_and_slope, np.zeros(len(deviations)), jac=True, method="L-BFGS-B", options=options
    )
    logs, walk = rows_after(found.x)
    of_cells = float(np.sum(cells[filled] * np.log(cells[filled] / len(lengths))))
    free_cells = int((walk.log_masses[filled.any(axis=1)] > -np.inf).sum())
    return _Fit(logs, walk, cells, likelihood(logs, walk) + of_cells - free_cells)


@kernel
def _count_outcomes(table: IntArray, start: int, symbols: IntArray, offsets: IntArray) -> FloatArray:
    """How often each state emits each symbol, and stops."""
    counts = np.zeros((len(table), table.shape[1] + 1))
    for word in range(len(offsets) - 1):
        state = start
        for at in range(offsets[word], offsets[word + 1]):
            counts[state, symbols[at]] += 1
            state = table[state, symbols[at]]
        counts[state, -1] += 1
    return counts
