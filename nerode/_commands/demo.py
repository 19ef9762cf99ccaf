"""``nerode demo``."""

from typing import Annotated

import typer

from nerode import _options as options
from nerode._console import emit, status, table

_METHODS = ("lstar", "kmeans", "som", "merge")
_SECONDS_A_METHOD = 5


def command(
    language: Annotated[str, typer.Option(metavar="NAME", help=options.SPEC_HELP)] = "tomita3",
    cell: Annotated[str, typer.Option(metavar="NAME", help="elman, gru, lstm, o2rnn or mirnn.")] = "gru",
    device: options.Device = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Train a small network, extract its DFA by every method, and compare the results.

    Example: nerode demo --language tomita5 --cell o2rnn
    """
    from extract import extract_dfa
    from nerode._spec import read_regular
    from neural import train

    target = read_regular(language).minimize()
    with status(f"training the {cell} on {language}") as say:
        network = train(target, cell=cell, seed=seed, device=device).network
        found = {}
        for method in _METHODS:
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
        f"Trained a {cell} network on {language}, whose minimal DFA has {target.n_states} states.\n",
        table(["method", "states", "fidelity", f"is {language}", "stop reason", "seconds"], rows),
        "\nFidelity is agreement with the network on fresh words. The first result in full:\n",
        str(found[_METHODS[0]]),
    ]
    result = {"language": language, "cell": cell, "is_target": matches, "extractions": found}
    emit(result, as_json, "\n".join(text))
