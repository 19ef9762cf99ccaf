"""``nerode extract``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from nerode import _options as options
from nerode._commands import option
from nerode._console import emit, status, table
from nerode._destinations import check_dfa_destination, protect_inputs
from nerode._models import open_network

if TYPE_CHECKING:
    from automata.dfa import DFA

_SHOWN_STATES = 30
_SHOWN_SYMBOLS = 16


def command(
    model: options.Model,
    alphabet: options.AlphabetText = None,
    output: Annotated[
        Path | None, option("FILE", "Save the DFA: .dot, .json, .att or .jff.", "--output", "-o")
    ] = None,
    method: Annotated[str, option("NAME", "auto, lstar, kmeans, som or merge.")] = "auto",
    max_states: Annotated[int | None, option("N", "The largest DFA to return.", min=1)] = None,
    time_limit: options.TimeLimit = 30,
    data: Annotated[Path | None, option("FILE", "Your own words, in place of generated ones.")] = None,
    max_length: Annotated[int, option("N", "Of the generated words.", min=1)] = 50,
    tolerance: Annotated[
        float, option("X", "The fidelity that doubling the states must buy.", min=0, max=1)
    ] = 0.005,
    seeds: Annotated[int, option("N", "Extract with this many seeds, and report the stability.", min=1)] = 1,
    token_ids: options.TokenIds = None,
    bos: options.Bos = None,
    empty_token: options.EmptyToken = None,
    nonlinearity: options.Nonlinearity = "tanh",
    ignore: options.Ignore = None,
    device: options.Device = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Extract the minimal DFA that a network has learned.

    Example: nerode extract model.pt --alphabet a,b,c -o model.dot
    """
    from automata.formats import read_samples, write_dfa
    from extract import extract_dfa, stability

    check_dfa_destination(output)
    protect_inputs(output, "DFA", model, data)
    with status("loading the network") as say:
        network = open_network(model, alphabet, token_ids, bos, empty_token, nonlinearity, device, ignore)
        settings: dict[str, Any] = {
            "method": method,
            "max_states": max_states,
            "time_limit": time_limit,
            "words": None if data is None else read_samples(data, alphabet=network.alphabet).words,
            "max_length": max_length,
            "tolerance": tolerance,
            "progress": say,
        }
        result: object
        if seeds == 1:
            found = extract_dfa(network, seed=seed, **settings)
            dfa, result = found.dfa, found
        else:
            runs = stability(network, range(seed, seed + seeds), **settings)
            dfa, result = runs.commonest, runs
    if output is not None:
        write_dfa(dfa, output)
    emit(result, as_json, f"{result}\n\n{_transitions(dfa) if output is None else f'Wrote {output}.'}")


def _transitions(dfa: DFA) -> str:
    if dfa.n_states > _SHOWN_STATES or len(dfa.alphabet) > _SHOWN_SYMBOLS:
        return "Save the DFA with -o FILE."
    rows = []
    for state, targets in enumerate(dfa.transitions.tolist()):
        name = f"{state} (start)" if state == dfa.start else state
        rows.append([name, "yes" if dfa.accepting[state] else "no", *targets])
    return table(["state", "accepts", *map(str, dfa.alphabet)], rows)
