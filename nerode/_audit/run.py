"""``audit``: each step in turn, with a share of the time that is left."""

from __future__ import annotations

import hashlib
import os
import platform
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from importlib import metadata
from typing import Any, Literal, get_args

import numpy as np

from automata._shared.checks import real_number, whole_number
from automata._shared.clock import Deadline
from automata._shared.files import PathLike
from automata.alphabet import Alphabet, Word
from automata.datasets import Dataset
from automata.dfa import DFA
from automata.errors import InputError, NerodeError, UnknownSymbolError
from automata.formats import Samples, read_samples
from automata.formats._internal import UNLABELLED, quoted
from automata.languages import Dyck
from automata.markov._internal import ShiftKind
from automata.words import Words
from extract import Extraction, extract_dfa
from extract._diagnostics import LONGEST_WORD, BalancedWords, Comparison, LengthBin, Share, project, pump
from extract._extraction import Candidate
from extract._verification.verify import Verification, verify
from nerode._audit.result import Audit, DataScores
from nerode._audit.shift import study_shift
from nerode._phrases import METHODS
from nerode._spec import read_language
from neural.network import as_oracle
from neural.protocols import Scorer

_LIBRARIES = ("nerode", "numpy", "numba", "scipy", "torch", "scikit-learn", "minisom")
_PROJECTED_WORDS = 160
_PROJECTED_LENGTH = 40


def audit(
    network: Any,
    spec: DFA | Dyck | PathLike | None = None,
    data: Any = None,
    *,
    name: str | None = None,
    max_states: int | None = None,
    max_length: int = 50,
    shift: ShiftKind = "loops",
    epsilon: float = 0.8,
    time_limit: float = 45,
    seed: int = 0,
    progress: Callable[[str], object] | None = None,
) -> Audit:
    """Extract a network's DFA, verify the network, and measure it by length and under shift.

    The result shows as a page in a notebook, and ``save`` writes that page. A section that cannot be
    made is left out with its reason. One seed gives one result, unless the time limit cuts a step short.

    Args:
        network: A ``neural.Network``, any ``RecurrentSource``, or any ``MembershipOracle``.
        spec: The intended language: a DFA, a Dyck language, a built-in name, a file or a pattern.
            Without one, the network is verified against its own extracted DFA.
        data: Words to score and to fit the chain to: a file, a list, or labelled words as for ``train``.
        name: What the page calls the network.
        max_states, max_length: As for ``extract_dfa``.
        shift: Where the shift moves probability: ``"loops"``, ``"random"``, ``"longer"`` or ``"shorter"``.
        epsilon: The largest shift, as the L1 change of each state's probabilities.
        time_limit: Seconds for all the steps together, not counting compilation. Each step does a little
            work even when none is left.
        seed: Of every random choice.
        progress: Called with a few words on the step in hand.

    >>> from automata.oracles import FunctionOracle
    >>> tired = FunctionOracle(lambda word: "0" not in word and len(word) < 9, "01")
    >>> report = audit(tired, "tomita1")
    >>> report.verdict, "".join(report.counterexample), report.exhaustive_length
    ('refuted', '111111111', 8)
    """
    if shift not in get_args(ShiftKind):
        raise InputError(f"shift must be one of {', '.join(get_args(ShiftKind))}, not {shift!r}")
    epsilon, seed = real_number("epsilon", epsilon, 0.001, 2), whole_number("seed", seed)
    network = as_oracle(network)
    alphabet = Alphabet(network.alphabet)
    language, samples = _language(spec, alphabet), _samples(data, alphabet)
    settings = {
        "network": _described(network) if name is None else str(name),
        "specification": _named(spec),
        "data": _named(data),
        "device": str(getattr(network, "device", None) or "") or None,
        "max_states": max_states,
        "max_length": max_length,
        "shift": shift,
        "epsilon": epsilon,
        "time_limit": time_limit,
        "seed": seed,
        "sha256": digests(spec, data),
    }
    deadline, say = Deadline(time_limit), progress or (lambda _: None)
    rng, omitted = np.random.default_rng([seed, 8]), dict[str, str]()

    @contextmanager
    def section(key: str, doing: str) -> Iterator[None]:
        say(doing)
        try:
            yield
        except NerodeError as error:
            omitted[key] = str(error)

    extract = partial(extract_dfa, network, max_states=max_states, seed=seed, max_length=max_length)
    found = extract(time_limit=0.45 * deadline.remaining, progress=lambda step: say(f"extracting: {step}"))
    comparison = Comparison(network, found.dfa, language)
    candidates, source = list(found.curve), comparison.observed.source
    with section("candidates", "trying the other methods"):
        candidates += _other_methods(extract, found, deadline.share(0.15)) if source is not None else []

    say("verifying")
    check = _verify(comparison, found, seed, deadline.share(0.5))
    difference = found.dfa.counterexample(language) if isinstance(language, DFA) else None
    for word in (None if check is None else check.counterexample, found.disagreement, difference):
        comparison.consider(word)

    scored = projection = pumping = study = None
    lengths: list[LengthBin] = []
    if samples is not None:
        with section("data", "scoring your words"):
            scored = _score(comparison, samples, rng, deadline.share(0.2))
    with section("lengths", "measuring by length"):
        lengths.extend(comparison.by_length(rng, deadline.share(0.3)))
    with section("pumping", "pumping a word"):
        if not isinstance(network, Scorer):
            raise InputError("this network gives answers but no scores, so it has no margin")
        pumping = pump(comparison, None if check is None else check.family, rng)
    with section("shift", "shifting the distribution"):
        words = None if samples is None else samples.words
        study = study_shift(comparison, words, shift, epsilon, seed, deadline.share(0.7))

    settled = _settled(found, check, difference)
    with section("exhaustive_length", "trying all short words"):
        if check is None or check.verdict != "proved":
            settled = comparison.exhaust(settled, deadline.share(0.8))
    wrong = comparison.counterexample
    with section("projection", "projecting the hidden states"):
        if source is None:
            raise InputError(
                "this network only answers whole words, so it has no hidden state at each prefix"
            )
        drawn = BalancedWords(found.dfa, _PROJECTED_LENGTH).draw(_PROJECTED_WORDS, 0, _PROJECTED_LENGTH, rng)
        traced = wrong if wrong is not None and len(wrong) <= LONGEST_WORD else None
        projection = project(source, found.dfa, drawn, traced, rng)

    verdict: Literal["proved", "refuted", "unknown"] = "unknown"
    if wrong is not None:
        verdict, settled = "refuted", min(settled, len(wrong) - 1)
    elif check is not None and check.verdict == "proved":
        verdict = "proved"
    return Audit(
        verdict=verdict,
        against="extracted DFA" if language is None else "specification",
        counterexample=wrong,
        exhaustive_length=settled,
        disagreement=comparison.disagreement,
        specification=language,
        difference=difference,
        extraction=found,
        verification=check,
        candidates=tuple(candidates),
        data=scored,
        lengths=tuple(lengths),
        projection=projection,
        pumping=pumping,
        shift=study,
        omitted=omitted,
        has_states=source is not None,
        length_limit=comparison.length_limit,
        settings=settings,
        versions=_versions(),
        seconds=deadline.elapsed,
    )


def _language(spec: object, alphabet: Alphabet) -> DFA | Dyck | None:
    if spec is None:
        return None
    if isinstance(spec, os.PathLike):
        os.stat(spec)  # A path must not pass for a pattern.
    if isinstance(spec, str | os.PathLike):
        spec = read_language(os.fspath(spec), alphabet)
    if not isinstance(spec, DFA | Dyck):
        raise InputError(
            f"spec must be a DFA, a Dyck language, a name, a file or a pattern, not {quoted(spec)}"
        )
    with suppress(UnknownSymbolError):
        if isinstance(spec, DFA):
            return spec.with_alphabet(alphabet).minimize()
        if set(spec.alphabet) == set(alphabet):
            return spec
    raise InputError(f"the specification is over {spec.alphabet}, but the network reads {alphabet}")


def _samples(data: Any, alphabet: Alphabet) -> Samples | None:
    if data is None:
        return None
    if isinstance(data, Mapping):
        data = list(data), list(data.values())
    if isinstance(data, tuple) and len(data) == 2 and not isinstance(data[1], str):
        data = Dataset(Words.of(data[0], alphabet), data[1])
    if isinstance(data, str | os.PathLike):
        samples = read_samples(data, alphabet=alphabet)
    else:
        words = Words.of(getattr(data, "words", data), alphabet)
        samples = Samples(words, getattr(data, "labels", np.full(len(words), UNLABELLED)))
    if not len(samples):
        raise InputError(f"{_named(data)} holds no words")
    return samples


def _described(network: Any) -> str:
    module = getattr(network, "module", None)
    return type(network if module is None else module).__name__


def _named(argument: object) -> str | None:
    if isinstance(argument, str | os.PathLike):
        return str(os.fspath(argument))
    if isinstance(argument, Dyck):
        return f"Dyck-{argument.k}"
    return None if argument is None else f"the given {type(argument).__name__}"


def digests(*arguments: object) -> dict[str, str]:
    """The SHA-256 of each argument that names a file."""
    found = {}
    for path in arguments:
        if isinstance(path, str | os.PathLike) and os.path.isfile(path):
            with open(path, "rb") as file:
                found[str(os.fspath(path))] = hashlib.file_digest(file, "sha256").hexdigest()
    return found


def _versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "system": f"{platform.system()} {platform.machine()}"}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found


def _other_methods(
    extract: Callable[..., Extraction], found: Extraction, deadline: Deadline
) -> list[Candidate]:
    """The candidates of the methods that a proof, or the clock, kept from their turn."""
    tried = {candidate.method for candidate in found.curve}
    missing = [method for method in METHODS if method not in tried]
    runs = [
        extract(method, time_limit=deadline.remaining / (len(missing) - number), prove=False)
        for number, method in enumerate(missing)
    ]
    return [candidate for run in runs for candidate in run.curve]


def _verify(comparison: Comparison, found: Extraction, seed: int, deadline: Deadline) -> Verification | None:
    reference, earlier = comparison.reference, found.verification
    if not isinstance(reference, DFA):
        return None
    if earlier is not None and earlier.verdict == "proved" and reference == found.dfa:
        return earlier
    return verify(comparison.observed.network, reference, deadline.remaining, seed)


def _settled(found: Extraction, check: Verification | None, difference: Word | None) -> int:
    """The length up to which the earlier steps have shown the network right on every word."""
    if check is None:
        return -1
    by_dfa = found.exhaustive_length
    if difference is not None:
        shorter = len(difference) - 1
        by_dfa = shorter if found.stop_reason == "proved" else min(by_dfa, shorter)
    return max(by_dfa, check.exhaustive_length)


def _score(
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
