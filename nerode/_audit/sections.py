"""The sections of an audit. One that cannot be made raises a ``NerodeError`` with the reason."""

from collections.abc import Callable, Iterable

import numpy as np

from automata._shared.clock import Deadline
from automata.alphabet import Word
from automata.dfa import DFA
from automata.errors import InputError
from automata.formats import Samples
from automata.formats._internal import UNLABELLED
from extract import Extraction, Verification, verify
from extract._diagnostics import BalancedWords, Comparison, Projection, Pumping, Recording, project, pump
from extract._extraction import Candidate, Share
from nerode._audit.findings import DataScores
from nerode._phrases import METHODS
from neural.protocols import Scorer

_PROJECTED_WORDS = 160
_PROJECTED_LENGTH = 40
_SAMPLE_LENGTH = 20


def other_methods(
    comparison: Comparison, extract: Callable[..., Extraction], found: Extraction, deadline: Deadline
) -> list[Candidate]:
    """The candidates of the methods that a proof, or the clock, kept from their turn."""
    if comparison.observed.source is None:
        return []
    tried = {candidate.method for candidate in found.curve}
    missing = [method for method in METHODS if method not in tried]
    runs = [
        extract(method, time_limit=deadline.remaining / (len(missing) - number), prove=False)
        for number, method in enumerate(missing)
    ]
    return [candidate for run in runs for candidate in run.curve]


def verification(
    comparison: Comparison, found: Extraction, seed: int, deadline: Deadline
) -> Verification | None:
    """The verdict against the reference, unless that is a Dyck language. An earlier proof is reused."""
    reference, earlier = comparison.reference, found.verification
    if not isinstance(reference, DFA):
        return None
    if earlier is not None and earlier.verdict == "proved" and reference == found.dfa:
        return earlier
    return verify(comparison.observed.network, reference, deadline.remaining, seed)


def settled_length(found: Extraction, check: Verification | None, difference: Word | None) -> int:
    """The length up to which the earlier steps have shown the network right on every word."""
    if check is None:
        return -1
    by_dfa = found.exhaustive_length
    if difference is not None:
        shorter = len(difference) - 1
        by_dfa = shorter if found.stop_reason == "proved" else min(by_dfa, shorter)
    return max(by_dfa, check.exhaustive_length)


def data_scores(
    comparison: Comparison, samples: Samples, rng: np.random.Generator, deadline: Deadline
) -> DataScores:
    lengths = samples.words.lengths
    limit = lengths.max() if comparison.length_limit is None else comparison.length_limit
    rows = rng.permutation(np.flatnonzero(lengths <= limit))
    if not len(rows):
        raise InputError(f"all your words are longer than the {limit:,} symbols that the network can read")
    known = comparison.label(samples.words[rows], deadline)
    labels = samples.labels[rows[: len(known)]]
    given = known[labels != UNLABELLED]
    right = given.labels == labels[labels != UNLABELLED]
    wrong, labelled, language = given.words[~right], samples.labelled(), comparison.language
    return DataScores(
        words=len(samples),
        min_length=int(lengths.min()),
        max_length=int(lengths.max()),
        scores=comparison.scores(known),
        label_accuracy=Share.of(right) if len(right) else None,
        mislabelled=wrong[wrong.lengths.argmin()] if len(wrong) else None,
        conflicts=0 if language is None else int((language.query(labelled.words) != labelled.labels).sum()),
    )


def margin_curve(comparison: Comparison, check: Verification | None, rng: np.random.Generator) -> Pumping:
    """The margin along the counterexample's family, if there is one."""
    if not isinstance(comparison.observed.network, Scorer):
        raise InputError("this network gives answers but no scores, so it has no margin")
    return pump(comparison, None if check is None else check.family, rng)


def stepped_words(comparison: Comparison, others: Iterable[Word | None]) -> list[Word]:
    """The words to step through: the witnesses and the given ones, or else a random one."""
    known = comparison.counterexample, *others, comparison.disagreement
    words = list(dict.fromkeys(word for word in known if word is not None))
    if words:
        return words
    length = min(_SAMPLE_LENGTH, comparison.max_length)
    return [BalancedWords(comparison.dfa, length).draw(1, length, length, np.random.default_rng(0))[0]]


def hidden_states(
    comparison: Comparison, recording: Recording | None, rng: np.random.Generator
) -> Projection:
    """The states on random words, and at the recorded prefixes."""
    source, dfa, wrong = comparison.observed.source, comparison.dfa, comparison.counterexample
    if source is None:
        raise InputError("this network only answers whole words, so it has no hidden state at each prefix")
    drawn = BalancedWords(dfa, _PROJECTED_LENGTH).draw(_PROJECTED_WORDS, 0, _PROJECTED_LENGTH, rng)
    features = None if recording is None else recording.features
    if recording is None or features is None or wrong is None:
        return project(source, dfa, drawn, features, np.zeros(0, np.int64), rng)
    return project(source, dfa, drawn, features, recording.along(wrong), rng)
