"""Local search on a machine: redirect transitions, split states and remove them, to fit labelled words.

The loss is the Gini impurity of the labels of the words that end in each state. Unlike the number of errors,
it rewards a step that only prepares a later gain.

A round has two passes. The first goes backwards through a sample of the words, with the loss that the rest of
the word would have from each state. That estimates, for every transition at once, what each other target
would gain, in O(states) a symbol. The second tries the best edits in turn, on just the words that take those
transitions, and keeps those that really gain. Transition ``q k + a`` leaves state ``q`` on symbol ``a``.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.clock import Deadline
from automata._shared.jit import kernel, subroutine
from extract._extraction.machines import Machine, machine_of, majority, outputs_of
from extract._network import Labelled

_MAX_ESTIMATES = 2**24  # Transitions, times states.
_MAX_BITS = 2**30  # Transitions, times words.
_SAMPLED_WORDS = 10_000
_LEAST_GAIN = 7.0  # One wrong word among many right ones adds 2 to the loss.
_STANDARD_ERRORS = 2  # An edit is the best of many, so it must gain by this much, or it only fits noise.
_STATE_PULL = 0.01  # The weight, in choosing a transition's new target, of those that share its old one.


class _Edit(NamedTuple):
    transitions: IntArray
    targets: IntArray
    least_gain: float


class _Runs(NamedTuple):
    """Labelled words, and where a machine takes them."""

    symbols: IntArray
    offsets: IntArray
    labels: IntArray
    ends: IntArray
    counts: IntArray
    """By state and class, of the words that end there."""
    users: NDArray[np.uint64]
    """For each transition, a bit for each word that takes it or once did."""


def most_states(k: int, n_words: int, n_classes: int) -> int:
    """The size of the largest machine over ``k`` symbols that can be edited on so many words."""
    return min(math.isqrt(_MAX_ESTIMATES // k), _MAX_ESTIMATES // (k * n_classes), _MAX_BITS // (k * n_words))


class Editor:
    """Takes minimal machines, and returns minimal ones. Past the deadline it makes no more edits."""

    def __init__(self, known: Labelled, rng: np.random.Generator, deadline: Deadline) -> None:
        self._known, self._rng, self._deadline = known, rng, deadline
        self._labels = known.labels.astype(np.int64)

    def refit(self, machine: Machine) -> Machine:
        """Send transitions to better targets."""
        if self._deadline.expired:
            return machine
        gains = self._estimates(machine)[0]
        best, targets = gains.max(axis=1), gains.argmax(axis=1)
        edits = [_Edit(row, targets[row], _LEAST_GAIN) for row in _promising(best)[:, None]]
        return self._edited(machine, edits)

    def split(self, machine: Machine, max_states: int) -> Machine:
        """Give some transitions their own copy of their target, changed to suit their words. Then refit."""
        if self._deadline.expired or machine.n_states >= max_states:
            return machine
        table, (n, k) = machine.transitions, machine.transitions.shape
        stakes = np.maximum(self._estimates(machine)[0], 0).max(axis=1) + self._errors_by_last_transition(
            machine
        )
        watched = np.argsort(-stakes, kind="stable")[: _MAX_ESTIMATES // (n * k)]
        onward = self._estimates(machine, watched)[1].reshape(len(watched), k, n)
        helps, originals = onward.max(axis=2) > _LEAST_GAIN, table.ravel()[watched]
        rows = np.where(helps, onward.argmax(axis=2), table[originals])
        gains = (onward.max(axis=2) * helps).sum(axis=1) + self._gains_at_the_end(machine)[watched]
        chosen = _promising(gains)[: max_states - n]
        outputs = outputs_of(machine)
        with_copies = machine_of(
            np.vstack([table, rows[chosen]]), np.append(outputs, outputs[originals[chosen]]), machine.alphabet
        )
        edits = [
            _Edit(watched[row : row + 1], np.array([n + copy]), _LEAST_GAIN)
            for copy, row in enumerate(chosen)
        ]
        return self.refit(self._edited(with_copies, edits))

    def shrink(self, machine: Machine, max_states: int) -> Machine:
        """Remove the states that matter least, at a price in loss that rises until enough go. Then refit."""
        price = _LEAST_GAIN / 2
        while machine.n_states > max_states and not self._deadline.expired:
            removals, estimate = self._removals(machine, machine.n_states - max_states)
            price = max(2 * price, estimate)
            machine = self._edited(machine, [edit._replace(least_gain=-price) for edit in removals])
        return self.refit(machine)

    def _removals(self, machine: Machine, most: int) -> tuple[list[_Edit], float]:
        """The cheapest, and the estimated cost of the last. Each transition finds its own new target."""
        (n, k), old = machine.transitions.shape, machine.transitions.ravel()
        gains, everyone = self._estimates(machine)[0], np.arange(n * k)
        by_state = np.array([gains[old == state].sum(axis=0) for state in range(n)])
        appeal = gains + _STATE_PULL * by_state[old]
        appeal[everyone, old] = -np.inf
        targets, entering = appeal.argmax(axis=1), everyone // k != old
        costs = np.bincount(old, np.maximum(-gains[everyone, targets], 0) * entering, n)
        needed, removed = np.arange(n) == machine.start, np.zeros(n, np.bool_)
        edits: list[_Edit] = []
        for state in np.argsort(costs, kind="stable"):
            rows = np.flatnonzero((old == state) & entering)
            if len(edits) < most and not needed[state] and not removed[targets[rows]].any():
                removed[state] = needed[targets[rows]] = True
                edits.append(_Edit(rows, targets[rows], 0.0))
        return edits, float(costs[removed].max())

    def _counts(self, ends: IntArray, n: int, machine: Machine) -> IntArray:
        classes = int(max(self._labels.max(), outputs_of(machine).max(), 1)) + 1
        return np.bincount(ends.astype(np.int64) * classes + self._labels, minlength=n * classes).reshape(
            n, -1
        )

    def _last_counts(self, machine: Machine) -> IntArray:
        """By last transition and class. The last row is for the empty word."""
        words, size = self._known.words, machine.transitions.size
        return self._counts(
            _last_transitions(machine.transitions, words.symbols, words.offsets), size + 1, machine
        )

    def _errors_by_last_transition(self, machine: Machine) -> FloatArray:
        return _impurity(self._last_counts(machine)[:-1])

    def _gains_at_the_end(self, machine: Machine) -> FloatArray:
        """For each transition, from setting apart the words that end with it."""
        own = self._last_counts(machine)[:-1]
        shared = self._counts(machine.run(self._known.words), machine.n_states, machine)[
            machine.transitions.ravel()
        ]
        return _impurity(shared) - _impurity(own) - _impurity(shared - own)

    def _estimates(
        self, machine: Machine, watched: Sequence[int] | IntArray = ()
    ) -> tuple[FloatArray, FloatArray]:
        """The gain of each target for each transition, and for each that follows a ``watched`` one."""
        words, n = self._known.words, machine.n_states
        ends = machine.run(words)
        counts = self._counts(ends, n, machine).astype(np.float64)
        counts[np.arange(n), outputs_of(machine).astype(np.int64)] += 0.5
        shares = counts / counts.sum(axis=1, keepdims=True)
        losses = 1 - 2 * shares + (shares**2).sum(axis=1, keepdims=True)  # Brier's, by state and class.
        # Half of the sample goes by loss, so that it holds most of the wrong words.
        own = losses[ends, self._labels]
        chances = np.minimum(_SAMPLED_WORDS / 2 * (own / (own.sum() or 1) + 1 / len(own)), 1)
        rows = np.flatnonzero(self._rng.random(len(own)) < chances)
        slots = np.full(machine.transitions.size, -1)
        slots[np.asarray(watched, np.int64)] = np.arange(len(watched))
        sample = words[rows]
        return _backward(
            machine.transitions,
            np.ascontiguousarray(losses.T, np.float32),
            sample.symbols,
            sample.offsets,
            self._labels[rows],
            (1 / chances[rows]).astype(np.float32),
            slots,
        )

    def _edited(self, machine: Machine, edits: Sequence[_Edit]) -> Machine:
        words, table = self._known.words, np.array(machine.transitions, np.int32)
        ends = machine.run(words).astype(np.int64)
        users = np.zeros((table.size, -(-len(words) // 64)), np.uint64)
        runs = _Runs(
            words.symbols, words.offsets, self._labels, ends, self._counts(ends, len(table), machine), users
        )
        _mark_users(table, runs, np.arange(len(words)))
        for edit in edits:
            if self._deadline.expired:
                break
            _try_edit(table, runs, edit.transitions, edit.targets, edit.least_gain)
        outputs = majority(ends, self._known.labels, outputs_of(machine))
        return machine_of(table, outputs, machine.alphabet).minimize()


def _promising(gains: FloatArray) -> IntArray:
    return np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > _LEAST_GAIN)]


def _impurity(counts: IntArray) -> FloatArray:
    totals = counts.sum(axis=1)
    return np.asarray(totals - (counts**2).sum(axis=1) / np.maximum(totals, 1))


@kernel
def _last_transitions(table: IntArray, symbols: IntArray, offsets: IntArray) -> IntArray:
    last = np.full(len(offsets) - 1, table.size)
    for word in range(len(last)):
        state = 0
        for at in range(offsets[word], offsets[word + 1]):
            last[word] = state * table.shape[1] + symbols[at]
            state = table[state, symbols[at]]
    return last


@kernel(fastmath=True)
def _backward(
    table: IntArray,
    losses: FloatArray,
    symbols: IntArray,
    offsets: IntArray,
    labels: IntArray,
    weights: FloatArray,
    slots: IntArray,
) -> tuple[FloatArray, FloatArray]:
    n, k = table.shape
    columns = np.ascontiguousarray(table.T).astype(
        np.uint32
    )  # Unsigned, so that no index is checked for a sign.
    gains, onward = np.zeros((n * k, n), np.float32), np.zeros(((slots.max() + 1) * k, n), np.float32)
    path = np.empty(len(symbols), np.int64)
    ahead, earlier = np.empty(n, np.float32), np.empty(n, np.float32)
    for word in range(len(labels)):
        state = 0
        for at in range(offsets[word], offsets[word + 1]):
            path[at], state = state * k + symbols[at], table[state, symbols[at]]
        loss = losses[labels[word]]
        for other in range(n):
            ahead[other] = weights[word] * (loss[state] - loss[other])
        for at in range(offsets[word + 1] - 1, offsets[word] - 1, -1):
            row, column, spread = gains[path[at]], columns[symbols[at]], np.float32(0)
            for other in range(n):
                row[other] += ahead[other]
                spread += abs(ahead[other])
            if spread == 0:  # From here the word ends alike whatever the state, so nothing earlier matters.
                break
            if at > offsets[word] and slots[path[at - 1]] >= 0:
                row = onward[slots[path[at - 1]] * k + symbols[at]]
                for other in range(n):
                    row[other] += ahead[other]
            for other in range(n):
                earlier[other] = ahead[column[other]]
            ahead, earlier = earlier, ahead
    return gains, onward


@kernel
def _mark_users(table: IntArray, runs: _Runs, words: IntArray) -> None:
    for word in words:
        state, bit = 0, np.uint64(1) << np.uint64(word % 64)
        for at in range(runs.offsets[word], runs.offsets[word + 1]):
            runs.users[state * table.shape[1] + runs.symbols[at], word // 64] |= bit
            state = table[state, runs.symbols[at]]


@kernel
def _try_edit(
    table: IntArray, runs: _Runs, transitions: IntArray, targets: IntArray, least_gain: float
) -> None:
    """Keep the edit, and bring ``runs`` up to date, if it lowers the loss by at least so much."""
    flat, touched = table.reshape(-1), np.zeros(runs.users.shape[1], np.uint64)
    for transition in transitions:
        touched |= runs.users[transition]
    words, n = np.empty(len(runs.ends), np.int64), 0
    for word in range(len(words)):
        words[n] = word
        n += (touched[word >> 6] >> np.uint64(word & 63) & np.uint64(1)) != 0
    words = words[:n]
    old_targets, old_ends = flat[transitions], runs.ends[words]
    gain, variance, done = 0.0, 0.0, 0
    flat[transitions] = targets
    for user in words:
        state = 0
        for at in range(runs.offsets[user], runs.offsets[user + 1]):
            state = table[state, runs.symbols[at]]
        step = _move(runs, int(user), state)
        gain, variance, done = gain + step, variance + step**2, done + 1
        if step < 0 and gain < least_gain * done / n - _STANDARD_ERRORS * math.sqrt(variance) - _LEAST_GAIN:
            break  # It is too far behind to make it.
    if (
        done == n
        and gain >= least_gain
        and (least_gain < 0 or gain >= _STANDARD_ERRORS * math.sqrt(variance))
    ):
        _mark_users(table, runs, words)
    else:
        flat[transitions] = old_targets
        for row in range(done):
            _move(runs, words[row], old_ends[row])


@subroutine
def _move(runs: _Runs, word: int, state: int) -> float:
    """Let a word end in this state, and return by how much the loss falls."""
    old = runs.ends[word]
    if old == state:
        return 0.0
    before = _purity(runs.counts, old) + _purity(runs.counts, state)
    runs.counts[old, runs.labels[word]] -= 1
    runs.counts[state, runs.labels[word]] += 1
    runs.ends[word] = state
    return _purity(runs.counts, old) + _purity(runs.counts, state) - before


@subroutine
def _purity(counts: IntArray, state: int) -> float:
    """The words that end in a state, less their impurity."""
    total = squares = 0
    for label in range(counts.shape[1]):
        total += counts[state, label]
        squares += counts[state, label] ** 2
    return squares / max(total, 1)
