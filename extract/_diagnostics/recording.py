"""What the network does at the prefixes of some words, so that a page can step through them without it."""

from dataclasses import dataclass

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray, IntArray
from automata._shared.clock import Deadline
from automata.alphabet import Word
from automata.dfa import DFA
from automata.words import Slices, Words, spans, splice
from extract._diagnostics.comparison import LONGEST_WORD, Comparison
from extract._network import own_margins
from neural._running import PrefixTree
from neural.protocols import RecurrentSource, Scorer

_SHORT_WORDS = 512  # All words up to some length are recorded, if there are no more than this.
_SHORT_LENGTH = 16
_SYMBOLS_A_WORD = 2**20  # Without hidden states, each prefix is read anew.
_FEWEST_PREFIXES = 16
_STEPS_WITHOUT_TIME = 64


@dataclass(frozen=True, eq=False)
class Recording:
    """Entry ``i`` is the prefix ``words[rows[i]][: stops[i]]``.

    Attributes:
        words: The words that were asked for, and then all the short ones.
        chosen: How many were asked for.
        outputs, expected: The answers of the network and of the reference.
        margins: The network's scores, or None if it has none.
        features: Its hidden states, or None if it shows none, or if they are not its forward pass's.
    """

    words: Words
    chosen: int
    rows: IntArray
    stops: IntArray
    outputs: BoolArray
    expected: BoolArray
    margins: FloatArray | None
    features: FloatArray | None

    @property
    def wrong(self) -> BoolArray:
        return np.asarray(self.outputs != self.expected)

    @property
    def short_length(self) -> int:
        """Every word up to this length has an entry."""
        lengths = self.words.lengths[self.chosen :]
        missing = np.setdiff1d(np.arange(len(lengths)), self.rows - self.chosen)
        return int(lengths[missing].min(initial=lengths.max() + 1)) - 1

    def along(self, word: Word) -> IntArray:
        """The entries for the prefixes of a word, from the shortest."""
        columns, shared = Words.of([word], self.words.alphabet).symbols, []
        for row in range(len(self.words)):
            other = self.words[row : row + 1].symbols[: len(columns)]
            shared.append(np.argmin(np.append(other == columns[: len(other)], False)))
        entries = np.flatnonzero(self.stops <= np.array(shared)[self.rows])
        return entries[np.unique(self.stops[entries], return_index=True)[1]]


def record(comparison: Comparison, chosen: list[Word], deadline: Deadline) -> Recording:
    """Record the chosen words' prefixes and all short words. The shortest wrong one is a witness too."""
    observed, size = comparison.observed, len(comparison.observed.alphabet)
    totals = np.cumsum(float(size) ** np.arange(min(_SHORT_LENGTH, comparison.max_length) + 1))
    short = Words.up_to(int((totals <= _SHORT_WORDS).sum()) - 1, observed.alphabet)
    longest = comparison.length_limit
    words = Words.stack([Words.of([word[:longest] for word in chosen], observed.alphabet), short])

    entries = None
    if observed.source is not None:
        entries = _by_stepping(observed.source, words, len(chosen), deadline.share(0.6))
    if entries is None or not _is_the_forward_pass(observed.network, words, len(chosen), entries):
        entries = _by_asking(observed.network, words, len(chosen), deadline)
    expected = _answers(comparison, words, entries)
    recording = Recording(
        words=words,
        chosen=len(chosen),
        rows=entries.rows,
        stops=entries.stops,
        outputs=entries.margins > 0,
        expected=expected,
        margins=entries.margins if isinstance(observed.network, Scorer) else None,
        features=entries.features,
    )
    if len(wrong := np.flatnonzero(recording.wrong)):
        first = wrong[recording.stops[wrong].argmin()]
        comparison.consider(words[recording.rows[first]][: recording.stops[first]])
    return recording


@dataclass(frozen=True)
class _Entries:
    rows: IntArray
    stops: IntArray
    margins: FloatArray
    features: FloatArray | None


def _places(words: Words, chosen: int, most: IntArray) -> tuple[IntArray, IntArray]:
    """The ends of all words, and up to ``most`` prefixes of each chosen one: evenly, and near its ends."""
    rows, stops = [np.arange(len(words))], [words.lengths]
    for row, (length, count) in enumerate(zip(words.lengths[:chosen], most, strict=True)):
        near = np.arange(count // 8)
        spread = np.arange(length) if length <= count else np.arange(count // 2) * length // (count // 2)
        stops.append(np.unique(np.concatenate([spread, near[:length], length - 1 - near[:length]]))[::-1])
        rows.append(np.full(len(stops[-1]), row))
    return np.concatenate(rows), np.concatenate(stops)


def _by_stepping(source: RecurrentSource, words: Words, chosen: int, deadline: Deadline) -> _Entries:
    rows, stops = _places(words, chosen, np.full(chosen, LONGEST_WORD))
    tree = PrefixTree.of(words)
    nodes, parents = tree.ends[rows], tree.parent.tolist()
    for row in range(chosen):
        path = [int(tree.ends[row])]
        while path[-1]:
            path.append(parents[path[-1]])
        nodes[rows == row] = np.array(path[::-1])[stops[rows == row]]
    wanted = np.zeros(len(tree), np.bool_)
    wanted[nodes] = True

    seen, margins, features = [], [], []
    for step, (first, last, state) in enumerate(tree.walk(source)):
        if len(kept := np.flatnonzero(wanted[first:last])):
            seen.append(first + kept)
            margins.append(source.margin(state)[kept])
            features.append(np.array(source.features(state)[kept]))
        if step >= _STEPS_WITHOUT_TIME and deadline.expired:
            break
    places = np.full(len(tree), -1)
    places[np.concatenate(seen)] = np.arange(sum(map(len, seen)))
    found = places[nodes] >= 0
    at = places[nodes][found]
    return _Entries(rows[found], stops[found], np.concatenate(margins)[at], np.concatenate(features)[at])


def _is_the_forward_pass(network: object, words: Words, chosen: int, entries: _Entries) -> bool:
    """Whether the network's own forward pass confirms the answers at the ends of the chosen words."""
    ends = np.flatnonzero((entries.rows < chosen) & (entries.stops == words.lengths[entries.rows]))
    return all(
        (own_margins(network, words[[entries.rows[end]]])[0] > 0) == (entries.margins[end] > 0)
        for end in ends
    )


def _by_asking(network: object, words: Words, chosen: int, deadline: Deadline) -> _Entries:
    most = np.maximum(_SYMBOLS_A_WORD // (words.lengths[:chosen] + 1), _FEWEST_PREFIXES)
    rows, stops = _places(words, chosen, most)
    prefixes = splice(words.alphabet, Slices.of(words, rows, stop=stops))
    margins, done = [], 0
    while done < len(prefixes) and not (done and deadline.expired):
        margins.append(own_margins(network, prefixes[done : done + max(chosen, _FEWEST_PREFIXES)]))
        done += len(margins[-1])
    return _Entries(rows[:done], stops[:done], np.concatenate(margins), None)


def _answers(comparison: Comparison, words: Words, entries: _Entries) -> BoolArray:
    """The reference's answers. A DFA reads each word once, and a Dyck language each prefix anew."""
    reference, rows, stops = comparison.reference, entries.rows, entries.stops
    if isinstance(reference, DFA):
        return reference.accepting[reference.trace(words)[words.offsets[rows] + rows + stops]]
    parts = (Slices.of(words, rows[first:last], stop=stops[first:last]) for first, last in spans(stops + 1))
    return np.concatenate([reference.query(splice(words.alphabet, part)) for part in parts])
