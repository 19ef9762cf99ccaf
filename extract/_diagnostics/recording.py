"""What the network does at the prefixes of some words, so that a page can step through them without it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray, IntArray
from automata._shared.clock import Deadline
from automata.alphabet import Word
from automata.dfa import DFA
from automata.languages import Dyck
from automata.moore import Moore
from automata.words import Slices, Words, spans, splice
from extract._diagnostics.comparison import LONGEST_WORD, Comparison
from extract._diagnostics.tasks import Replies
from extract._network import Answers
from neural._running import PrefixTree
from neural.protocols import RecurrentSource

_SHORT_WORDS = 512  # All words up to some length are recorded, if there are no more than this.
_SHORT_LENGTH = 16
_SYMBOLS_A_WORD = 2**20  # Without hidden states, each prefix is read anew.
_FEWEST_PREFIXES = 16
_STEPS_WITHOUT_TIME = 32
_MOST_STEPS = 2**20


@dataclass(frozen=True, eq=False)
class Recording:
    """Entry ``i`` is the prefix ``words[rows[i]][: stops[i]]``.

    Attributes:
        words: The words that were asked for, and then all the short ones.
        chosen: How many were asked for.
        outputs, expected: The answers of the network and of the reference.
        inside: Whether the prefix is in the domain.
        margins: The network's scores, or None if it has none.
        features: The hidden states of as many leading entries as have one. There are none if the network
            shows none, or if they are not its forward pass's.
    """

    words: Words
    chosen: int
    rows: IntArray
    stops: IntArray
    outputs: Answers
    expected: Answers
    inside: BoolArray
    margins: FloatArray | None
    features: FloatArray

    @property
    def wrong(self) -> BoolArray:
        return np.asarray((self.outputs != self.expected) & self.inside)

    @property
    def short_length(self) -> int:
        """Every word up to this length has an entry."""
        lengths = self.words.lengths[self.chosen :]
        missing = np.setdiff1d(np.arange(len(lengths)), self.rows - self.chosen)
        return int(lengths[missing].min(initial=lengths.max() + 1)) - 1

    def along(self, word: Word) -> IntArray:
        """The entries with hidden states for the prefixes of a word, from the shortest."""
        columns, shared = Words.of([word], self.words.alphabet).symbols, []
        for row in range(len(self.words)):
            other = self.words[row : row + 1].symbols[: len(columns)]
            shared.append(np.argmin(np.append(other == columns[: len(other)], False)))
        entries = np.flatnonzero((self.stops <= np.array(shared)[self.rows])[: len(self.features)])
        return entries[np.unique(self.stops[entries], return_index=True)[1]]


class _Entries(NamedTuple):
    rows: IntArray
    stops: IntArray
    replies: Replies
    features: FloatArray


def record(comparison: Comparison, chosen: list[Word], deadline: Deadline) -> Recording:
    """Record the chosen words' prefixes and all short words. The shortest wrong one is a witness too."""
    view, alphabet = comparison.view, comparison.alphabet
    totals = np.cumsum(float(len(alphabet)) ** np.arange(min(_SHORT_LENGTH, comparison.max_length) + 1))
    short = Words.up_to(int((totals <= _SHORT_WORDS).sum()) - 1, alphabet)
    chosen = [word[: comparison.length_limit] for word in chosen]
    words = Words.stack([Words.of(chosen, alphabet), short])
    ends = {row: comparison.known[word] for row, word in enumerate(chosen) if word in comparison.known}

    entries = None
    if view.source is not None:
        entries = _by_stepping(comparison, view.source, words, len(chosen), deadline.share(0.7))
    if entries is None or not _is_the_forward_pass(comparison, words, entries, ends):
        entries = _by_asking(comparison, words, len(chosen), deadline)
    rows, stops, replies, features = _with_ends(words, entries, ends)

    expected, inside = (
        _answers(comparison.reference, words, rows, stops),
        comparison.domain.holds_lengths(stops),
    )
    if comparison.domain.within is not None:
        inside &= _answers(comparison.domain.within, words, rows, stops)
    recording = Recording(
        words=words,
        chosen=len(chosen),
        rows=rows,
        stops=stops,
        outputs=view.answers(replies),
        expected=expected,
        inside=inside,
        margins=view.margins(replies, expected) if view.has_margins else None,
        features=features,
    )
    if len(wrong := np.flatnonzero(recording.wrong)):
        first = wrong[stops[wrong].argmin()]
        comparison.consider(words[rows[first]][: stops[first]])
    return recording


def _places(words: Words, chosen: int, most: IntArray) -> tuple[IntArray, IntArray]:
    """The ends of all words, and up to ``most`` prefixes of each chosen one: evenly, and near its ends."""
    rows, stops = [np.arange(len(words))], [words.lengths]
    for row, (length, count) in enumerate(zip(words.lengths[:chosen], most, strict=True)):
        near = np.arange(count // 8)
        spread = np.arange(length) if length <= count else np.arange(count // 2) * length // (count // 2)
        stops.append(np.unique(np.concatenate([spread, near[:length], length - 1 - near[:length]])))
        rows.append(np.full(len(stops[-1]), row))
    return np.concatenate(rows), np.concatenate(stops)


def _by_stepping(
    comparison: Comparison, source: RecurrentSource, words: Words, chosen: int, deadline: Deadline
) -> _Entries:
    """One walk along all the words, as far as the time allows."""
    rows, stops = _places(words, chosen, np.full(chosen, LONGEST_WORD))
    rows, stops = rows[stops <= _MOST_STEPS], stops[stops <= _MOST_STEPS]
    heads = Slices.of(words, np.arange(len(words)), stop=np.minimum(words.lengths, _MOST_STEPS))
    tree = PrefixTree.of(splice(words.alphabet, heads))
    nodes, parents = tree.ends[rows], tree.parent.tolist()
    for row in range(chosen):
        path = [int(tree.ends[row])]
        while path[-1]:
            path.append(parents[path[-1]])
        nodes[rows == row] = np.array(path[::-1])[stops[rows == row]]
    wanted = np.zeros(len(tree), np.bool_)
    wanted[nodes] = True

    seen, replies, features = [], [], []
    for step, (first, last, state) in enumerate(tree.walk(source)):
        if len(kept := np.flatnonzero(wanted[first:last])):
            seen.append(first + kept)
            replies.append(comparison.view.replies_at(state)[kept])
            features.append(np.array(source.features(state)[kept]))
        if step >= _STEPS_WITHOUT_TIME and deadline.expired:
            break
    places = np.full(len(tree), -1)
    places[np.concatenate(seen)] = np.arange(sum(map(len, seen)))
    found = places[nodes] >= 0
    at = places[nodes][found]
    return _Entries(rows[found], stops[found], np.concatenate(replies)[at], np.concatenate(features)[at])


def _is_the_forward_pass(
    comparison: Comparison, words: Words, entries: _Entries, ends: dict[int, Replies]
) -> bool:
    """Whether stepping gave the answers that are known from the network's own forward pass."""
    answers = comparison.view.answers
    at_ends = entries.stops == words.lengths[entries.rows]
    return all(
        (answers(entries.replies)[at_ends & (entries.rows == row)] == answers(own)).all()
        for row, own in ends.items()
    )


def _by_asking(comparison: Comparison, words: Words, chosen: int, deadline: Deadline) -> _Entries:
    """The chosen words come first, each from its shortest prefix on."""
    most = np.maximum(_SYMBOLS_A_WORD // (words.lengths[:chosen] + 1), _FEWEST_PREFIXES)
    rows, stops = _places(words, chosen, most)
    order = np.lexsort((stops, rows >= chosen))
    order = order[stops[order] <= _SYMBOLS_A_WORD]
    replies, done = [], 0
    while done < len(order) and not (done and deadline.expired):
        part = order[done : done + _FEWEST_PREFIXES]
        prefixes = splice(words.alphabet, Slices.of(words, rows[part], stop=stops[part]))
        replies.append(comparison.view.own_replies(prefixes))
        done += len(part)
    return _Entries(rows[order[:done]], stops[order[:done]], np.concatenate(replies), np.zeros((0, 0)))


def _with_ends(words: Words, entries: _Entries, ends: dict[int, Replies]) -> _Entries:
    """Add the ends that the time did not reach, so that a wrong word always shows its mistake."""
    reached = set(entries.rows[entries.stops == words.lengths[entries.rows]].tolist())
    rows = np.array([row for row in ends if row not in reached], np.int64)
    return entries._replace(
        rows=np.concatenate([entries.rows, rows]),
        stops=np.concatenate([entries.stops, words.lengths[rows]]),
        replies=np.concatenate([entries.replies, *(ends[row] for row in rows.tolist())]),
    )


def _answers(machine: DFA | Moore | Dyck, words: Words, rows: IntArray, stops: IntArray) -> Answers:
    """At some prefixes. A machine reads each word once, and a Dyck language each prefix anew."""
    if not isinstance(machine, Dyck):
        return machine._outputs[machine.trace(words)[words.offsets[rows] + rows + stops]]
    parts = (Slices.of(words, rows[first:last], stop=stops[first:last]) for first, last in spans(stops + 1))
    return np.concatenate([machine.query(splice(words.alphabet, part)) for part in parts])
