"""``nerode demo``."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from nerode import _options as options
from nerode._commands import option
from nerode._console import emit, status, table
from nerode._phrases import METHODS

_SECONDS_A_METHOD = 5

# Where to look for each verdict. A GRU's gates tend to leak on long words, and an O2RNN's units saturate.
_REPORTS = {"refuted": ("tomita3", "gru"), "proved": ("tomita4", "o2rnn")}
_REPORT_SEEDS = 10
_SECONDS_A_REPORT = 30


def command(
    language: Annotated[str, option("NAME", options.SPEC_HELP)] = "tomita3",
    cell: Annotated[str, option("NAME", "elman, gru, lstm, o2rnn or mirnn.")] = "gru",
    reports: Annotated[
        Path | None,
        option(
            "FOLDER",
            "End by writing the audits of two networks here: "
            "one that scores 100% and is still refuted, and one that is proved.",
        ),
    ] = None,
    device: options.Device = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Train small networks, extract their automata, and prove or refute them.

    The first is Nerode's own, and is extracted by every method; --language and --cell choose it. An ordinary
    torch module and a state tracker with three classes follow.

    Example: nerode demo --reports demo-output
    """
    from extract import extract_dfa
    from nerode._demo_modules import classifier, state_tracker
    from nerode._spec import read_regular
    from neural import train

    target = read_regular(language).minimize()
    if reports is not None:
        reports.mkdir(parents=True, exist_ok=True)
    with status(f"training the {cell} on {language}") as say:
        network = train(target, cell=cell, seed=seed, device=device).network
        found = {}
        for method in METHODS:
            say(f"extracting by {method}")
            found[method] = extract_dfa(network, method, time_limit=_SECONDS_A_METHOD, seed=seed)
    matches = {method: result.dfa.counterexample(target) is None for method, result in found.items()}
    rows = [
        [
            method,
            run.dfa.n_states,
            f"{run.fidelity:.4f}",
            "yes" if matches[method] else "no",
            run.stop_reason,
            f"{run.seconds:.2f}",
        ]
        for method, run in found.items()
    ]
    text = [
        _heading("One network, extracted by every method"),
        f"Trained the {cell} on {language}, whose minimal DFA has {target.n_states} states.\n",
        table(["method", "states", "fidelity", f"is {language}", "stop reason", "seconds"], rows),
        "\nFidelity is agreement with the network on fresh words. A result is approximate if the network",
        "still differs from it on some word. In a word, x^n is n copies of x. The first result in full:\n",
        str(next(iter(found.values()))),
    ]

    def show(*lines: object) -> None:
        if not as_json:
            print(*lines, sep="\n", flush=True)

    show(*text)

    with status("training an ordinary torch module"):
        module = classifier(seed, device)
    show("", _heading("An ordinary torch module: wrap, extract_dfa, verify"), module)
    with status("training a state tracker"):
        tracker = state_tracker(seed, device)
    show("", _heading("Many classes: wrap, extract_moore, verify"), tracker)

    written = {}
    if reports is not None:
        for verdict in _REPORTS:
            with status(f"looking for a network that is {verdict}") as say:
                written[verdict], story = _report(verdict, reports, seed, device, say)
            show("", _heading(f"An audit of a network that is {verdict}"), story)
    if as_json:
        result = {"language": language, "cell": cell, "is_target": matches, "extractions": found}
        emit(result | {"module": module, "tracker": tracker, "reports": written}, as_json)


def _heading(title: str) -> str:
    return f"{title}\n{'-' * len(title)}"


def _report(
    verdict: str, folder: Path, first_seed: int, device: str | None, say: Callable[[str], None]
) -> tuple[dict[str, Any] | None, str]:
    """Train until a network with a perfect test score gets this verdict, and audit it from its files."""
    from automata.datasets import make_splits
    from automata.formats import Samples, write_samples
    from automata.formats._internal import stack
    from extract import verify
    from nerode._audit.files import audit_file
    from nerode._spec import read_regular
    from neural import save_network, train

    language, cell = _REPORTS[verdict]
    target = read_regular(language)
    for seed in range(first_seed, first_seed + _REPORT_SEEDS):
        say(f"training the {cell} on {language} with seed {seed}")
        splits = make_splits(target, seed=seed)
        network = train(splits, cell=cell, seed=seed, device=device).network
        test = stack([Samples(part.words, part.labels) for part in splits.tests])
        perfect = (network.query(test.words) == test.labels).all()
        if not perfect or verify(network, target, None, effort=1).verdict != verdict:
            continue
        model, data, page = (folder / f"{verdict}{end}" for end in (".safetensors", "-test.tsv", ".html"))
        save_network(network, model)
        write_samples(test, data)
        report = audit_file(
            str(model), say, spec=language, data=data, device=device, time_limit=_SECONDS_A_REPORT
        )
        report.save(page)
        story = f"Trained the {cell} on {language} with seed {seed}. {report}\nWrote {page}."
        return {"page": page, "language": language, "cell": cell, "seed": seed, "audit": report}, story
    return None, (
        f"None of {_REPORT_SEEDS} {cell} networks both scored 100% and was {verdict}, "
        "so there is no such report. Try another --seed."
    )
