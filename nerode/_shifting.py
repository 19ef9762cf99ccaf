"""The parts of ``nerode shift``. A distribution comes with a phrase that says where it is from."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from automata.dfa import DFA
from automata.errors import InputError, LimitError
from automata.formats import read_samples
from automata.formats._internal import read_source
from automata.markov import Distribution, EdgeMarkovChain, default_mixture, fit_chain, read_chain, write_chain
from automata.markov._internal import ShiftKind, joint_alphabet
from bounds import WrongWord, likeliest_errors, row_distance
from nerode._models import split_symbols
from nerode._spec import is_pattern, read_pair, read_regular

_SHOWN_ERRORS = 5
_SHOWN_END = 12  # Symbols at each end of a long word.


def read_languages(
    classifier: str | None, spec: str | None, alphabet: str | None, files: list[Path | None]
) -> tuple[DFA | None, DFA | None]:
    """The classifier and the truth. A pattern's symbols are those of the chain files, if not given."""
    if spec is None:
        if classifier is not None:
            raise InputError("--classifier needs --spec, the true language to judge it against")
        return None, None
    symbols: Any = split_symbols(alphabet)
    chains = [path for path in files if path and _holds_chain(path)]
    if symbols is None and chains and is_pattern(spec):
        symbols = joint_alphabet([read_chain(path).alphabet for path in chains])
    if classifier is None:
        return None, read_regular(spec, symbols)
    truth, judged = read_pair(spec, classifier, symbols)
    return judged, truth


def _holds_chain(path: Path) -> bool:
    """Whether a file is meant as a chain rather than as words, which may be JSON too."""
    text = read_source(path).text if not path.is_dir() else ""
    return text.lstrip().startswith("{") and any(
        key in text for key in ('"nerode-chain"', '"dfa"', '"chains"')
    )


def read_distribution(path: Path, truth: DFA | None) -> tuple[Distribution, str]:
    if _holds_chain(path) or (truth is None and path.suffix.lower() == ".json"):
        return read_chain(path), str(path)
    if truth is None:
        raise InputError(
            f"{path} is not a chain file; to fit a chain to its words, give their DFA with --spec"
        )
    words = read_samples(path, alphabet=truth.alphabet).words
    if not len(words):
        raise InputError(f"{path}: there are no words to fit a chain to")
    return fit_chain(truth, words), f"a chain fitted to the {len(words):,} words of {path}"


def default_distribution(truth: DFA | None, length: int | None) -> tuple[Distribution, str]:
    if truth is None:
        raise InputError("give a chain file, or a language: nerode shift --spec parity")
    if length is None:
        return default_mixture(truth), "an even mix of the default chains of the language and its complement"
    even = np.ones(truth.transitions.shape) / max(len(truth.alphabet), 1)
    return EdgeMarkovChain(truth, even, length=length), f"all words of length {length:,}, equally likely"


def shifted(
    p: Distribution, epsilon: float, kinds: Iterable[ShiftKind], seed: int
) -> tuple[Distribution, str]:
    """P after the first of these kinds of shift that changes it."""
    for kind in kinds:
        if (q := p.shifted(epsilon, kind, seed)) != p:
            return q, f'P after a "{kind}" shift of up to {epsilon:g} in each state'
    return p, "P itself, as this shift changes none of its states"


def worst_case_radius(p: Distribution, q: Distribution) -> float:
    """How far the worst case may move a row, when Q is given."""
    try:
        return min(row_distance(p, q), 2.0)
    except InputError as error:
        raise InputError(
            f"--worst-case takes its size from Q, but {error}; give --epsilon in place of Q"
        ) from None


def wrong_words(classifier: DFA, truth: DFA, q: Distribution) -> tuple[list[WrongWord] | None, str]:
    """The likeliest wrong words, and their line of text. A limit here spares the rest of the report."""
    try:
        errors = likeliest_errors(classifier, truth, q, _SHOWN_ERRORS)
    except LimitError as error:
        return None, f"not listed, as {error}"
    return errors, ", ".join(_describe(error, truth) for error in errors) or "none"


def _describe(error: WrongWord, truth: DFA) -> str:
    word, show = error.word, truth.alphabet.show
    chance = f"{error.probability:.3g}"
    if error.probability < 1e-300:
        chance = f"10^{error.log_probability / math.log(10):.1f}"
    if len(word) <= 3 * _SHOWN_END:
        return f"{show(word)} ({chance})"
    return f"{show(word[:_SHOWN_END])}...{show(word[-_SHOWN_END:])} ({len(word):,} symbols, {chance})"


def save_chains(chains: dict[str, Distribution], folder: Path) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    for name, chain in chains.items():
        write_chain(chain, folder / f"{name}.json")
    return [str(folder / f"{name}.json") for name in chains]
