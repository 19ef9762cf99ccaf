"""``nerode extract``."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from automata.errors import InputError
from nerode import _options as options
from nerode._commands import is_given, option
from nerode._console import emit, status, table
from nerode._destinations import check_destination, check_dfa_destination, protect_inputs
from nerode._models import open_network

if TYPE_CHECKING:
    from automata.dfa import DFA
    from automata.markov import EdgeMarkovChain
    from automata.moore import Moore

_SHOWN_STATES = 30
_SHOWN_SYMBOLS = 16
_MOORE_FILES = (".dot", ".gv", ".json")
_PICTURES = (".svg", ".png", ".pdf")


def command(
    context: typer.Context,
    model: options.Model,
    alphabet: options.AlphabetText = None,
    output: Annotated[
        Path | None,
        option(
            "FILE",
            "Save the machine (.dot, .json, .att, .jff) or draw it (.svg, .png, .pdf). A chain is .json.",
            "--output",
            "-o",
        ),
    ] = None,
    method: Annotated[str, option("NAME", "auto, lstar, kv, kmeans, som or merge.")] = "auto",
    max_states: Annotated[int | None, option("N", "The largest machine to return.", min=1)] = None,
    time_limit: options.TimeLimit = 30,
    data: Annotated[Path | None, option("FILE", "Your own words, in place of generated ones.")] = None,
    within: Annotated[str | None, option("SPEC", f"Only its words count. {options.SPEC_HELP}")] = None,
    min_length: Annotated[int, option("N", "Shorter words do not count.", min=0)] = 0,
    max_length: Annotated[
        int, option("N", "Of the generated words. If it is given, longer words do not count.", min=1)
    ] = 50,
    tolerance: Annotated[
        float, option("X", "The price of more states, in fidelity or divergence.", min=0, max=1)
    ] = 0.005,
    seeds: Annotated[int, option("N", "Extract with this many seeds, and report the stability.", min=1)] = 1,
    token_ids: options.TokenIds = None,
    bos: options.Bos = None,
    eos: options.Eos = None,
    empty_token: options.EmptyToken = None,
    accept_class: options.AcceptClass = 1,
    task: options.Task = "accept",
    nonlinearity: options.Nonlinearity = "tanh",
    activations: options.Activations = None,
    ignore: options.Ignore = None,
    device: options.Device = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Extract the DFA, Moore machine or Markov chain that a network has learned.

    Example: nerode extract model.pt --alphabet a,b,c -o model.dot
    """
    from automata import formats
    from extract import extract_dfa, extract_moore, stability
    from extract._extraction import SampleLength, has_many_classes
    from extract._verification import hints_from_labels
    from nerode._spec import read_regular

    is_picture = output is not None and output.suffix.lower() in _PICTURES
    (check_destination if is_picture else check_dfa_destination)(output)
    protect_inputs(output, "machine", model, data, within)
    if not is_given(context, "max_length"):
        max_length = SampleLength(max_length)
    with status("loading the network"):
        network = open_network(
            model,
            alphabet,
            token_ids,
            bos,
            empty_token,
            nonlinearity,
            device,
            ignore,
            eos,
            accept_class,
            task,
            activations,
        )
    if getattr(network, "task", None) == "next_symbol":
        given = {
            name: context.params[name] for name in ("max_length", "tolerance") if is_given(context, name)
        }
        _extract_chain(
            context,
            network,
            output,
            as_json,
            max_states=max_states,
            time_limit=time_limit,
            seed=seed,
            **given,
        )
        return
    with status("sampling words") as say:
        many_classes = has_many_classes(network)
        if many_classes and output is not None and output.suffix.lower() not in (*_PICTURES, *_MOORE_FILES):
            raise InputError(f"{output}: a Moore machine is saved as .dot or .json")
        samples = None if data is None else formats.read_samples(data, alphabet=network.alphabet)
        hints = [] if samples is None else hints_from_labels(network, samples)
        settings: dict[str, Any] = {
            "method": method,
            "max_states": max_states,
            "time_limit": time_limit,
            "words": None if samples is None else samples.words,
            "within": None if within is None else read_regular(within, network.alphabet),
            "min_length": min_length,
            "max_length": max_length,
            "tolerance": tolerance,
            "progress": say,
        }
        result: object
        if seeds == 1:
            found = (extract_moore if many_classes else extract_dfa)(network, seed=seed, **settings)
            machine, result = found.machine, replace(found, notes=(*found.notes, *hints))
        else:
            runs = stability(network, range(seed, seed + seeds), **settings)
            hinted = tuple(replace(run, notes=(*run.notes, *hints)) for run in runs.runs)
            machine, result = runs.commonest, replace(runs, runs=hinted)
    if output is not None and is_picture:
        machine.draw(output)
    elif output is not None:
        write: Any = formats.write_machine if many_classes else formats.write_dfa
        write(machine, output)
    emit(result, as_json, f"{result}\n\n{_transitions(machine) if output is None else f'Wrote {output}.'}")


def _extract_chain(
    context: typer.Context, network: Any, output: Path | None, as_json: bool, **settings: Any
) -> None:
    from automata.markov import write_chain
    from extract import extract_chain

    for name in ("method", "data", "within", "min_length", "seeds"):
        if is_given(context, name):
            raise InputError(f"--{name.replace('_', '-')} is for classifiers, and this is a language model")
    if output is not None and output.suffix.lower() != ".json":
        raise InputError(f"{output}: a Markov chain is saved as .json")
    with status("sampling words") as say:
        found = extract_chain(network, progress=say, **settings)
    if output is not None:
        write_chain(found.chain, output)
    emit(
        found, as_json, f"{found}\n\n{_probabilities(found.chain) if output is None else f'Wrote {output}.'}"
    )


def _probabilities(chain: EdgeMarkovChain) -> str:
    dfa = chain.dfa
    if dfa.n_states > _SHOWN_STATES or len(dfa.alphabet) > _SHOWN_SYMBOLS // 2:
        return "Save the chain with -o FILE."
    rows = []
    for state, targets in enumerate(dfa.transitions.tolist()):
        name = f"{state} (start)" if state == dfa.start else state
        edges = [f"{p:.3f} to {target}" for p, target in zip(chain.emit[state], targets, strict=True)]
        rows.append([name, f"{chain.stop[state]:.3f}", *edges])
    return table(["state", "stop", *map(str, dfa.alphabet)], rows)


def _transitions(machine: DFA | Moore) -> str:
    from automata.dfa import DFA

    if isinstance(machine, DFA):
        kind, heading, outputs = "DFA", "accepts", ["yes" if flag else "no" for flag in machine.accepting]
    else:
        kind, heading, outputs = "machine", "output", machine.outputs.tolist()
    if machine.n_states > _SHOWN_STATES or len(machine.alphabet) > _SHOWN_SYMBOLS:
        return f"Save the {kind} with -o FILE."
    rows = []
    for state, targets in enumerate(machine.transitions.tolist()):
        name = f"{state} (start)" if state == machine.start else state
        rows.append([name, outputs[state], *targets])
    return table(["state", heading, *map(str, machine.alphabet)], rows)
