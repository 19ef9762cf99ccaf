"""The sections of an audit. One that cannot be made raises a ``NerodeError`` with the reason."""

from collections.abc import Callable, Iterable

import numpy as np

from automata._shared.clock import Deadline
from automata.alphabet import Word
from automata.drawing._internal import Algebra
from automata.errors import InputError
from automata.formats._internal import UNLABELLED
from automata.languages import Dyck
from automata.monoid import MAX_SIZE
from automata.words import Slices, Words, splice
from extract import ChainExtraction, Extraction, Verification, extract_chain, verify
from extract._diagnostics import (
    BalancedWords,
    Comparison,
    Domain,
    Projection,
    Pumping,
    Recording,
    project,
    pump,
)
from extract._extraction import Candidate, Share
from nerode._audit.findings import DataScores
from nerode._audit.inputs import GivenWords
from nerode._phrases import METHODS
from neural.network import Network

_PROJECTED_WORDS, _FEWEST_PROJECTED_WORDS = 160, 16
_PROJECTED_LENGTH = 40
_SAMPLE_LENGTH = 20
_CHAIN_SYMBOLS = 50_000
_FEWEST_ELEMENTS, _ELEMENTS_A_SECOND = 1000, 500  # Of a monoid, for each second of the whole time limit.


def other_methods(
    comparison: Comparison, extract: Callable[..., Extraction], found: Extraction, deadline: Deadline
) -> list[Candidate]:
    """The candidates of the methods that a proof, or the clock, kept from their turn."""
    if comparison.view.source is None:
        return []
    tried = {candidate.method for candidate in found.curve}
    # KV runs only where the others leave many errors, and elsewhere has nothing to add.
    missing = [method for method in METHODS if method not in tried and method != "kv"]
    candidates: list[Candidate] = []
    for number, method in enumerate(missing):
        if not deadline.expired:
            seconds = deadline.remaining / (len(missing) - number)
            candidates += extract(method=method, time_limit=seconds, prove=False).curve
    return candidates


def verification(
    comparison: Comparison, domain: Domain, found: Extraction, seed: int, deadline: Deadline
) -> Verification | None:
    """The verdict against the reference, unless that is a Dyck language. An earlier proof is reused."""
    view, machine, earlier = comparison.view, comparison.specified, found.verification
    if isinstance(machine, Dyck):
        return None
    if (
        earlier
        and machine == found.machine
        and earlier.domain == ("" if domain.is_everything else str(domain))
    ):
        return earlier
    return verify(
        view.network,
        machine,
        deadline.remaining,
        seed,
        within=domain.within,
        min_length=domain.min_length,
        max_length=domain.max_length,
        threshold=view.threshold,
    )


def tried_length(
    comparison: Comparison, found: Extraction | None, check: Verification | None, difference: Word | None
) -> int:
    """The length up to which the verifier, or the extraction through its machine, found no fault."""
    length = -1 if check is None else check.exhaustive_length
    if found is None or comparison.view.task == "next_symbol":
        return length
    if difference is None:
        return max(length, found.exhaustive_length)
    is_exact, shorter = found.stop_reason == "proved" and comparison.disagreement is None, len(difference) - 1
    return max(length, shorter if is_exact else min(found.exhaustive_length, shorter))


def proved_length(comparison: Comparison, check: Verification | None) -> int:
    """The verifier's, unless a wrong word that short shows that its proof is not about the forward pass."""
    if check is None or check.proved_length is None:
        return -1
    wrong = comparison.counterexample
    return check.proved_length if wrong is None or check.proved_length < len(wrong) else -1


def algebra(comparison: Comparison, time_limit: float) -> Algebra | None:
    """Of the reference, unless that is a Dyck language."""
    if isinstance(machine := comparison.specified, Dyck):
        return None
    return Algebra.of(machine, int(np.clip(_ELEMENTS_A_SECOND * time_limit, _FEWEST_ELEMENTS, MAX_SIZE)))


def chain(model: Network, max_states: int | None, seed: int, deadline: Deadline) -> ChainExtraction:
    """A language model's Markov chain."""
    return extract_chain(model, max_states, deadline.remaining, seed, sample_size=_CHAIN_SYMBOLS)


def data_scores(
    comparison: Comparison, samples: GivenWords, rng: np.random.Generator, deadline: Deadline
) -> DataScores:
    """A language model is scored after a random prefix of each word, and the labels play no part."""
    words, labels, lengths = samples.words, samples.labels, samples.words.lengths
    if comparison.view.task == "next_symbol":
        words = splice(
            words.alphabet, Slices.of(words, np.arange(len(words)), stop=rng.integers(lengths + 1))
        )
        labels = np.full(len(words), UNLABELLED)
    if not (inside := comparison.domain.holds(words)).any():
        raise InputError("none of your words is in the domain")
    limit = lengths.max() if comparison.length_limit is None else comparison.length_limit
    rows = rng.permutation(np.flatnonzero(inside & (words.lengths <= limit)))
    if not len(rows):
        raise InputError(f"all your words are longer than the {limit:,} symbols that the network can read")
    known, is_labelled = comparison.label(words[rows], deadline), inside & (labels != UNLABELLED)
    rows = rows[: len(known)]
    given = known[is_labelled[rows]]
    right = given.labels == labels[rows][is_labelled[rows]]
    wrong, conflicts = given.words[~right], 0
    if comparison.is_specified:
        conflicts = int((comparison.reference.query(words[is_labelled]) != labels[is_labelled]).sum())
    return DataScores(
        words=len(words),
        min_length=int(lengths.min()),
        max_length=int(lengths.max()),
        scores=comparison.scores(known),
        label_accuracy=Share.of(right) if len(right) else None,
        mislabelled=wrong[wrong.lengths.argmin()] if len(wrong) else None,
        conflicts=conflicts,
    )


def margin_curve(
    comparison: Comparison, check: Verification | None, rng: np.random.Generator, deadline: Deadline
) -> Pumping:
    """The margin along the counterexample's family, if there is one."""
    if not comparison.view.has_margins:
        raise InputError("this network gives answers but no scores, so it has no margin")
    return pump(comparison, None if check is None else check.family, rng, deadline)


def _random_words(comparison: Comparison, n: int, length: int, rng: np.random.Generator) -> Words:
    """Words of the domain, up to so much longer than its shortest."""
    longest = min(len(comparison.domain.without_end().shortest_word() or ()) + length, comparison.max_length)
    return BalancedWords(comparison.specified, comparison.domain, longest).draw(n, 0, longest, rng)


def stepped_words(comparison: Comparison, others: Iterable[Word | None]) -> list[Word]:
    """The words to step through: the witnesses and the given ones, or else a random one."""
    known = comparison.counterexample, *others, comparison.disagreement
    if words := list(dict.fromkeys(word for word in known if word is not None)):
        return words
    word = max(_random_words(comparison, 20, _SAMPLE_LENGTH, np.random.default_rng(0)), key=len, default=())
    comparison.consider(word)
    return [word]


def hidden_states(
    comparison: Comparison, recording: Recording | None, rng: np.random.Generator, deadline: Deadline
) -> Projection:
    """The states on random words, and at the recorded prefixes."""
    source, wrong = comparison.view.source, comparison.counterexample
    if source is None:
        raise InputError("this network only answers whole words, so it has no hidden state at each prefix")
    drawn = _random_words(comparison, _PROJECTED_WORDS, _PROJECTED_LENGTH, rng)
    drawn = drawn[: max(comparison.pace.affordable(drawn, deadline.remaining / 2), _FEWEST_PROJECTED_WORDS)]
    features = np.zeros((0, 0)) if recording is None else recording.features
    path = np.zeros(0, np.int64) if recording is None or wrong is None else recording.along(wrong)
    return project(source, comparison.extracted, drawn, features, path, rng)
