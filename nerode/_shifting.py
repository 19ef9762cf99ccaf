"""The parts of ``nerode shift``. They read P and Q, and say how far each can be trusted."""

import math
import re
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from automata._shared.results import counted
from automata.alphabet import brief, union_of
from automata.dfa import DFA
from automata.errors import InputError, LimitError
from automata.formats import read_samples
from automata.formats._internal import read_source
from automata.markov import Distribution, EdgeMarkovChain, default_mixture, read_chain, write_chain
from automata.markov._internal import ShiftKind
from bounds import FitCheck, WrongWord, check_fit, likeliest_errors, row_distance
from nerode._models import split_symbols
from nerode._spec import is_pattern, read_pair, read_regular

_SHOWN_ERRORS = 5
_WIDEST_WORD = 200  # In characters.
_WIDTH = 110


class Described(NamedTuple):
    """P or Q, and a phrase that says where it is from. ``fit`` is set if ``path`` held words."""

    distribution: Distribution
    origin: str
    fit: FitCheck | None = None
    path: Path | None = None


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
        symbols = union_of(*(read_chain(path).alphabet for path in chains))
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


def read_distribution(path: Path, truth: DFA | None, classifier: DFA | None, seed: int) -> Described:
    if _holds_chain(path) or (truth is None and path.suffix.lower() == ".json"):
        return Described(read_chain(path), str(path))
    if truth is None:
        raise InputError(
            f"{path} is not a chain file; to fit a chain to its words, give their DFA with --spec"
        )
    words = read_samples(path, alphabet=truth.alphabet).words
    if not len(words):
        raise InputError(f"{path}: there are no words to fit a chain to")
    shortest, longest = int(words.lengths.min()), int(words.lengths.max())
    try:
        fit = check_fit(truth, words, classifier, match_lengths=True, seed=seed)
    except LimitError as error:
        raise LimitError(f"{path} has words of up to {longest:,} symbols: {error}") from None
    origin = f"a chain fitted to the {counted(len(words), 'word')} of {path}, of {_span(shortest, longest)}"
    return Described(fit.chain, origin, fit, path)


def _span(shortest: int, longest: int) -> str:
    return f"length {longest:,}" if shortest == longest else f"lengths {shortest:,} to {longest:,}"


def default_distribution(truth: DFA | None, length: int | None) -> Described:
    if truth is None:
        raise InputError("give a chain file, or a language: nerode shift --spec parity")
    if length is None:
        origin = "an even mix of the default chains of the language and its complement"
        return Described(default_mixture(truth), origin)
    even = np.ones(truth.transitions.shape) / max(len(truth.alphabet), 1)
    return Described(
        EdgeMarkovChain(truth, even, length=length), f"all words of length {length:,}, equally likely"
    )


def shifted(p: Distribution, epsilon: float, kinds: Iterable[ShiftKind], seed: int) -> Described:
    """P after the first of these kinds of shift that changes it."""
    for kind in kinds:
        if (q := p.shifted(epsilon, kind, seed)) != p:
            return Described(q, f'P after a "{kind}" shift of up to {epsilon:g} in each state')
    return Described(p, "P itself, as this shift changes none of its states")


def read_lengths(text: str) -> range:
    found = re.fullmatch(r"(\d{1,18})(?:-(\d{1,18})(?::([1-9]\d{0,17}))?)?", text)
    lengths = range(int(found[1]), int(found[2] or found[1]) + 1, int(found[3] or 1)) if found else None
    if not lengths:
        raise InputError(
            f"--q-lengths must be like 40, 31-50 or, for every second length, 32-50:2, not {text!r}"
        )
    return lengths


def with_lengths(p: Distribution, lengths: range) -> Described:
    steps = "" if lengths.step == 1 else f" in steps of {lengths.step:,}"
    return Described(
        p.with_lengths(lengths), f"P, given {_span(lengths[0], lengths[-1])}{steps} in equal shares"
    )


def warnings(sides: Iterable[Described]) -> list[str]:
    """One for each file that its chain is not seen to describe."""
    failed = {side.path: side.fit for side in sides if side.fit and not side.fit.passed}
    return [
        f"The chain fitted to {path} {'does' if fit.held_out else 'may'} not describe its words: "
        f"{'; '.join(fit.problems)}. What is computed below holds for that chain, not for the file."
        for path, fit in failed.items()
    ]


def heading(sides: dict[str, Described]) -> str:
    """The first lines: any warning, where P and Q are from, and what was measured on their files."""
    lines = [
        textwrap.fill(f"WARNING: {text}", _WIDTH, break_long_words=False, break_on_hyphens=False) + "\n"
        for text in warnings(sides.values())
    ]
    for name, (_, origin, fit, _) in sides.items():
        lines.append(f"{name.upper()}: {origin}")
        if fit and fit.held_out:
            lines.append(f"   {fit.held_out}")
            lines.append(f"   chance alone puts fits to its two halves {fit.held_out.noise:.2f} apart in L1")
        if fit and fit.risk:
            lines.append(f"   error: {fit.risk}")
    return "\n".join(lines)


def worst_case_radius(p: Distribution, q: Distribution) -> float:
    """How far the worst case may move a row, when Q is a chain file."""
    try:
        return min(row_distance(p, q), 2.0)
    except InputError as error:
        raise InputError(f"--worst-case takes its size from Q, but {error}; give it with --epsilon") from None


def wrong_words(classifier: DFA, truth: DFA, q: Distribution) -> tuple[list[WrongWord] | None, str]:
    """The likeliest wrong words, and their line of text. A limit here spares the rest of the report."""
    try:
        errors = likeliest_errors(classifier, truth, q, _SHOWN_ERRORS)
    except LimitError as error:
        return None, f"not listed, as {error}"
    return errors, ", ".join(_describe(error, truth) for error in errors) or "none"


def _describe(error: WrongWord, truth: DFA) -> str:
    chance = f"{error.probability:.3g}"
    if error.probability < 1e-300:
        chance = f"10^{error.log_probability / math.log(10):.1f}"
    return f"{brief(error.word, truth.alphabet, _WIDEST_WORD)} ({chance})"


def save_chains(chains: dict[str, Distribution], folder: Path) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    for name, chain in chains.items():
        write_chain(chain, folder / f"{name}.json")
    return [str(folder / f"{name}.json") for name in chains]
