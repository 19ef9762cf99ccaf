"""``nerode shift``: the exact size of a distribution shift, and its effect on a classifier."""

from __future__ import annotations

import math
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nerode._console import emit, status
from nerode._options import SPEC_HELP, Json, Seed, TimeLimit

if TYPE_CHECKING:
    from automata.dfa import DFA
    from automata.markov import Distribution
    from bounds import WrongWord

_PICTURES = {".png": "png", ".svg": "svg", ".pdf": "pdf"}
_EPSILON = 0.2
_SHOWN_ERRORS = 5
_SHOWN_END = 12  # Symbols at each end of a long word.
_MAX_SHOWN_LENGTH = 10_000


class Kind(StrEnum):
    loops = "loops"
    random = "random"
    longer = "longer"
    shorter = "shorter"


def command(
    p: Annotated[
        Path | None,
        typer.Argument(
            metavar="P",
            help="The training distribution: a chain file, or words to fit a chain to on the DFA of --spec. "
            "By default, an even mix of the language's words and its complement's.",
        ),
    ] = None,
    q: Annotated[
        Path | None,
        typer.Argument(
            metavar="Q", help="The shifted distribution, likewise. By default, P after --epsilon."
        ),
    ] = None,
    spec: Annotated[
        str | None, typer.Option(metavar="LANGUAGE", help=f"The true language. {SPEC_HELP}")
    ] = None,
    classifier: Annotated[
        str | None, typer.Option(metavar="LANGUAGE", help="The DFA to judge, such as an extracted one.")
    ] = None,
    alphabet: Annotated[
        str | None, typer.Option(metavar="a,b,c", help="The symbols, if a pattern does not show them all.")
    ] = None,
    epsilon: Annotated[
        float | None,
        typer.Option(
            min=0, max=2, metavar="E", help=f"Make Q: move each row this far in L1. [default: {_EPSILON}]"
        ),
    ] = None,
    kind: Annotated[
        Kind | None, typer.Option(help="What gains probability in Q. By default the first that changes P.")
    ] = None,
    length: Annotated[
        int | None,
        typer.Option(
            min=0, metavar="T", help="Make P all words of this length, as the paper's theorems need."
        ),
    ] = None,
    worst_case: Annotated[
        bool, typer.Option("--worst-case", help="Also find the largest risk of any shift as large.")
    ] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Plot the way from P to Q: .png, .svg or .pdf.")
    ] = None,
    steps: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="The stages of the plot.")] = 20,
    save: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Save the chains there as p.json, q.json, worst.json."),
    ] = None,
    tol: Annotated[float, typer.Option(min=0, metavar="WIDTH", help="Of the distance's interval.")] = 1e-6,
    time_limit: TimeLimit = 30.0,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Show an exact distance and risk beside every bound.

    The distance is between two distributions of words, and the risk is a classifier's under each.
    The time limit applies to the distance, the worst case and the plot, each.

    Example: nerode shift --spec tomita3 --classifier tomita3-adjacent --epsilon 0.4 --plot shift.png
    """
    from automata._shared.extras import require
    from automata._shared.files import write_atomically
    from automata.errors import InputError
    from automata.formats._internal import choose_format
    from bounds import shift_curve, shift_report, worst_case_risk
    from nerode._destinations import check_destination, protect_inputs

    if q is not None and (epsilon is not None or kind is not None):
        raise InputError("--epsilon and --kind make Q from P, so leave out either them or Q")
    if p is not None and length is not None:
        raise InputError("--length makes P, so leave out either it or P")
    if worst_case and classifier is None:
        raise InputError("--worst-case needs a --classifier to judge")
    if plot is not None:
        check_destination(plot)
        protect_inputs(plot, "plot", p, q, spec, classifier)
        picture_format, canvas = choose_format(plot, None, _PICTURES), require("automata._shared.figure")
    if save is not None:
        if save.exists() and not save.is_dir():
            raise InputError(f"{save} is a file; --save takes a folder")
        for name in ("p", "q", "worst"):
            protect_inputs(save / f"{name}.json", "saved chain", p, q, spec, classifier)

    with status("Reading the distributions") as say:
        judged, truth = _languages(classifier, spec, alphabet, [p, q])
        first, origin_p = _default(truth, length) if p is None else _read(p, truth)
        second, origin_q = _shifted(first, epsilon, kind, seed) if q is None else _read(q, truth)
        radius = _radius(first, second, epsilon, q) if worst_case else 0.0
        pair = (judged, truth) if judged else (None, None)
        say("Narrowing the distance")
        report = shift_report(first, second, *pair, tol=tol, time_limit=time_limit, seed=seed)
        result: dict[str, Any] = {"p": origin_p, "q": origin_q, **report.to_dict()}
        lines, chains = [f"P: {origin_p}", f"Q: {origin_q}", str(report)], {"p": first, "q": second}
        if judged and truth and second.mean_length <= _MAX_SHOWN_LENGTH:
            result["likeliest_errors"], shown = _errors(judged, truth, second)
            lines.append(f"\nLikeliest wrong words under Q: {shown}")
        if judged and truth and worst_case:
            say("Searching for the worst shift")
            result["worst_case"] = worst = worst_case_risk(
                judged, truth, first, radius, time_limit=time_limit
            )
            lines.append(f"\n{worst}")
            chains["worst"] = worst.chain
        if plot is not None:
            say("Plotting")
            result["curve"] = curve = shift_curve(first, second, *pair, steps=steps, time_limit=time_limit)
            write_atomically(plot, canvas.encode(curve.plot(), picture_format))
            lines.append(f"\nWrote {plot}")
        if save is not None:
            lines.append("\nWrote " + ", ".join(_save(chains, save)))
    emit(result, as_json, "\n".join(lines))


def _languages(
    classifier: str | None, spec: str | None, alphabet: str | None, files: list[Path | None]
) -> tuple[DFA | None, DFA | None]:
    """The classifier and the truth. A pattern's symbols are those of the chain files, if not given."""
    from automata.errors import InputError
    from automata.markov import read_chain
    from automata.markov._internal import joint_alphabet
    from nerode._models import split_symbols
    from nerode._spec import is_pattern, read_pair, read_regular

    if spec is None:
        if classifier is not None:
            raise InputError("--classifier needs --spec, the true language to judge it against")
        return None, None
    symbols: Any = None if alphabet is None else split_symbols(alphabet)
    chains = [path for path in files if path and _holds_chain(path)]
    if symbols is None and chains and is_pattern(spec):
        symbols = joint_alphabet([read_chain(path).alphabet for path in chains])
    if classifier is None:
        return None, read_regular(spec, symbols)
    truth, judged = read_pair(spec, classifier, symbols)
    return judged, truth


def _holds_chain(path: Path) -> bool:
    """Whether a file is meant as a chain rather than as words, which may be JSON too."""
    from automata.formats._internal import read_source

    text = read_source(path).text if not path.is_dir() else ""
    return text.lstrip().startswith("{") and any(
        key in text for key in ('"nerode-chain"', '"dfa"', '"chains"')
    )


def _read(path: Path, truth: DFA | None) -> tuple[Distribution, str]:
    from automata.errors import InputError
    from automata.formats import read_samples
    from automata.markov import fit_chain, read_chain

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


def _default(truth: DFA | None, length: int | None) -> tuple[Distribution, str]:
    import numpy as np

    from automata.errors import InputError
    from automata.markov import EdgeMarkovChain, default_mixture

    if truth is None:
        raise InputError("give a chain file, or a language: nerode shift --spec parity")
    if length is None:
        return default_mixture(truth), "an even mix of the default chains of the language and its complement"
    even = np.ones(truth.transitions.shape) / max(len(truth.alphabet), 1)
    return EdgeMarkovChain(truth, even, length=length), f"all words of length {length:,}, equally likely"


def _shifted(
    p: Distribution, epsilon: float | None, kind: Kind | None, seed: int
) -> tuple[Distribution, str]:
    epsilon = _EPSILON if epsilon is None else epsilon
    for tried in [kind] if kind else Kind:
        if (q := p.shifted(epsilon, tried.value, seed)) != p:
            return q, f'P after a "{tried}" shift of up to {epsilon:g} in each state'
    return p, "P itself, as this shift changes none of its states"


def _radius(p: Distribution, q: Distribution, epsilon: float | None, q_file: Path | None) -> float:
    """How far the worst case may move a row."""
    from automata.errors import InputError
    from bounds import row_distance

    if q_file is None:
        return _EPSILON if epsilon is None else epsilon
    try:
        return min(row_distance(p, q), 2.0)
    except InputError as error:
        raise InputError(
            f"--worst-case takes its size from Q, but {error}; give --epsilon in place of Q"
        ) from None


def _errors(classifier: DFA, truth: DFA, q: Distribution) -> tuple[list[WrongWord] | None, str]:
    """The likeliest wrong words, and their line of text. A limit here spares the rest of the report."""
    from automata.errors import LimitError
    from bounds import likeliest_errors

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


def _save(chains: dict[str, Distribution], folder: Path) -> list[str]:
    from automata.markov import write_chain

    folder.mkdir(parents=True, exist_ok=True)
    for name, chain in chains.items():
        write_chain(chain, folder / f"{name}.json")
    return [str(folder / f"{name}.json") for name in chains]
