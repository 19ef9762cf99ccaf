"""``nerode shift``: the exact size of a distribution shift, and its effect on a classifier."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from automata._shared.extras import require
from automata.errors import InputError
from nerode._commands import option
from nerode._console import emit, status
from nerode._destinations import check_destination, protect_inputs
from nerode._options import SPEC_HELP, Json, Seed, TimeLimit

_PICTURES = {".png": "png", ".svg": "svg", ".pdf": "pdf"}
_EPSILON = 0.2
_FITTED_TOLERANCE = 1e-4  # Sampling moves a fit by far more.
_MAX_SHOWN_LENGTH = 10_000


class Kind(StrEnum):
    loops = "loops"
    random = "random"
    longer = "longer"
    shorter = "shorter"


def command(
    context: typer.Context,
    p: Annotated[
        Path | None,
        typer.Argument(
            metavar="P",
            help="The training distribution: a chain file, or words, to which a chain with their lengths is "
            "fitted on the DFA of --spec. By default, an even mix of the language's words and its "
            "complement's.",
        ),
    ] = None,
    q: Annotated[
        Path | None,
        typer.Argument(
            metavar="Q", help="The shifted distribution, likewise. By default, P after --epsilon."
        ),
    ] = None,
    spec: Annotated[str | None, option("LANGUAGE", f"The true language. {SPEC_HELP}")] = None,
    classifier: Annotated[
        str | None, option("LANGUAGE", "The DFA to judge, such as an extracted one.")
    ] = None,
    alphabet: Annotated[
        str | None, option("a,b,c", "The symbols, if a pattern does not show them all.")
    ] = None,
    epsilon: Annotated[
        float | None,
        option(
            "E", f"Move each row this far in L1, for Q or the worst case. [default: {_EPSILON}]", min=0, max=2
        ),
    ] = None,
    kind: Annotated[
        Kind | None, typer.Option(help="What gains probability in Q. By default the first that changes P.")
    ] = None,
    length: Annotated[
        int | None, option("T", "Make P all words of this length, as the paper's theorems need.", min=0)
    ] = None,
    q_lengths: Annotated[
        str | None, option("A-B", "Make Q: P with these lengths, such as 31-50, or 32-50:2 for even ones.")
    ] = None,
    worst_case: Annotated[
        bool, typer.Option("--worst-case", help="Also find the largest risk of any shift as large.")
    ] = False,
    plot: Annotated[Path | None, option("FILE", "Plot the way from P to Q: .png, .svg or .pdf.")] = None,
    steps: Annotated[int, option("N", "The stages of the plot.", min=1, max=1000)] = 20,
    save: Annotated[
        Path | None, option("FOLDER", "Save the chains there as p.json, q.json, worst.json.")
    ] = None,
    tol: Annotated[
        float, option("WIDTH", "Of the distance's interval. For words, 0.0001 unless given.", min=0)
    ] = 1e-6,
    time_limit: TimeLimit = 30.0,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Show the distance and risk of two chains beside every bound.

    The distance is between two distributions of words, and the risk is a classifier's under each.
    A chain that is fitted to a file is checked on held-out words, and the first lines say if it fails.
    The time limit applies to the distance, the worst case and the plot, each.

    Example: nerode shift --spec tomita3 --classifier tomita3-adjacent --epsilon 0.4 --plot shift.png
    """
    from bounds import shift_curve, shift_report, worst_case_risk
    from nerode import _shifting

    if q is not None and q_lengths is not None:
        raise InputError("--q-lengths makes Q from P, so leave out either it or Q")
    if (q or q_lengths) and (kind is not None or (epsilon is not None and not worst_case)):
        other = "Q" if q else "--q-lengths"
        raise InputError(f"--epsilon and --kind make Q from P, so leave out either them or {other}")
    lengths = None if q_lengths is None else _shifting.read_lengths(q_lengths)
    if p is not None and length is not None:
        raise InputError("--length makes P, so leave out either it or P")
    if worst_case and classifier is None:
        raise InputError("--worst-case needs a --classifier to judge")
    write_plot = None if plot is None else _plot_writer(plot, [p, q, spec, classifier])
    if save is not None:
        _check_folder(save, [p, q, spec, classifier])

    with status("Reading the distributions") as say:
        judged, truth = _shifting.read_languages(classifier, spec, alphabet, [p, q])
        if p is None:
            before = _shifting.default_distribution(truth, length)
        else:
            before = _shifting.read_distribution(p, truth, judged, seed)
        first, radius = before.distribution, _EPSILON if epsilon is None else epsilon
        if q is not None:
            after = _shifting.read_distribution(q, truth, judged, seed)
        elif lengths is not None:
            after = _shifting.with_lengths(first, lengths)
        else:
            kinds: list[Any] = [kind.value] if kind else [each.value for each in Kind]
            after = _shifting.shifted(first, radius, kinds, seed)
        second, sides, fitted = after.distribution, {"p": before, "q": after}, before.fit or after.fit
        if worst_case and q is not None and epsilon is None and not fitted:
            radius = _shifting.worst_case_radius(first, second)
        if fitted and (source := context.get_parameter_source("tol")) and source.name == "DEFAULT":
            tol = _FITTED_TOLERANCE
        pair = (judged, truth) if judged else (None, None)

        say("Narrowing the distance")
        report = shift_report(first, second, *pair, tol=tol, time_limit=time_limit, seed=seed)
        result: dict[str, Any] = {"warnings": _shifting.warnings(sides.values())}
        result |= {"p": before.origin, "q": after.origin, "fit_p": before.fit, "fit_q": after.fit}
        result |= report.to_dict()
        paragraphs = [_shifting.heading(sides), str(report)]
        chains = {"p": first, "q": second}
        if judged and truth and second.mean_length <= _MAX_SHOWN_LENGTH:
            result["likeliest_errors"], shown = _shifting.wrong_words(judged, truth, second)
            paragraphs.append(f"Likeliest wrong words under Q: {shown}")
        if judged and truth and worst_case:
            say("Searching for the worst shift")
            worst = worst_case_risk(judged, truth, first, radius, time_limit=time_limit)
            result["worst_case"], chains["worst"] = worst, worst.chain
            paragraphs.append(str(worst))
        if write_plot is not None:
            say("Plotting")
            result["curve"] = shift_curve(first, second, *pair, steps=steps, time_limit=time_limit)
            write_plot(result["curve"].plot())
            paragraphs.append(f"Wrote {plot}")
        if save is not None:
            paragraphs.append("Wrote " + ", ".join(_shifting.save_chains(chains, save)))
    emit(result, as_json, "\n\n".join(paragraphs))


def _plot_writer(path: Path, inputs: list[Path | str | None]) -> Callable[[Any], None]:
    """The function that writes a figure there. A bad place or a missing extra is refused before the work."""
    from automata._shared.files import write_atomically
    from automata.formats._internal import choose_format

    check_destination(path)
    protect_inputs(path, "plot", *inputs)
    picture_format, canvas = choose_format(path, None, _PICTURES), require("automata._shared.figure")
    return lambda figure: write_atomically(path, canvas.encode(figure, picture_format))


def _check_folder(folder: Path, inputs: list[Path | str | None]) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; --save takes a folder")
    for name in ("p", "q", "worst"):
        protect_inputs(folder / f"{name}.json", "saved chain", *inputs)
