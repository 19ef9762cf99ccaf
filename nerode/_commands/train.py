"""``nerode train``."""

import os
import sys
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

from automata.errors import InputError
from nerode import _console, _options
from nerode._commands import option
from nerode._destinations import check_destination, protect_inputs
from nerode._models import open_cell, split_symbols


def command(
    language: Annotated[
        str | None,
        typer.Argument(metavar="LANGUAGE", help=f"{_options.SPEC_HELP} Also dyck2, sum-mod5, s3 and so on."),
    ] = None,
    spec: Annotated[str | None, option("LANGUAGE", "The language, as the other commands name it.")] = None,
    data: Annotated[Path | None, option("FILE", "Train on these labelled words.")] = None,
    validation: Annotated[Path | None, option("FILE", "Validate on these, not on a tenth of --data.")] = None,
    alphabet: Annotated[str | None, option("a,b,c", "The symbols, if the language shows only some.")] = None,
    output: Annotated[
        str | None,
        option("FILE", "By default network.safetensors. {seed} stands for the seed.", "--output", "-o"),
    ] = None,
    state_head: Annotated[
        str | None, option("FILE", "With ssas, also save the network whose classes are the states.")
    ] = None,
    cell: Annotated[str, option("NAME", "elman, lstm, gru, o2rnn, mirnn, or file.py:function.")] = "gru",
    hidden_size: Annotated[int | None, option("N", "By default twice the minimal DFA's states.")] = None,
    embedding_size: Annotated[int | None, option("N", "Learn an embedding, in place of one-hot.")] = None,
    input_size: Annotated[int | None, option("N", "Pad the one-hot inputs to this width.")] = None,
    supervision: Annotated[
        str | None, option("KINDS", "end or prefix, ssas, count, or several, as in prefix+ssas.")
    ] = None,
    recipe: Annotated[str, option("NAME", "default, stability or robustness.")] = "default",
    learning_rate: Annotated[float | None, option("RATE", "In place of the recipe's.")] = None,
    batch_size: Annotated[int | None, option("N", "In place of the recipe's.")] = None,
    max_steps: Annotated[int | None, option("N", "In place of the recipe's length.")] = None,
    epochs: Annotated[int | None, option("N", "In place of the recipe's length.")] = None,
    patience: Annotated[int | None, option("STEPS", "Stop after this long without progress.")] = None,
    stop_accuracy: Annotated[float | None, option("0.85", "Stop at this validation accuracy.")] = None,
    initial: Annotated[Path | None, option("FILE", "Go on from one of Nerode's checkpoints.")] = None,
    tighten: Annotated[float, option("WEIGHT", "Pull together the hidden states of a DFA state.")] = 0.0,
    until_proved: Annotated[
        bool, typer.Option("--until-proved", help="Then repair until proved. Exit as nerode verify does.")
    ] = False,
    rounds: Annotated[int, option("N", "The most rounds of repair.", min=0)] = 12,
    backend: Annotated[str, option("NAME", "auto, fused or torch.")] = "auto",
    device: _options.Device = None,
    time_limit: Annotated[float | None, option("SECONDS", "Stop after this long.")] = None,
    seed: _options.Seed = 0,
    seeds: Annotated[int, option("N", "Train N seeds, from --seed.", min=1, max=10**6)] = 1,
    as_json: _options.Json = False,
) -> int:
    """Train a network on a language, a Moore machine or labelled words.

    With both a language and --data, the words come from the file, and the language labels their prefixes.

    Example: nerode train tomita3 --cell o2rnn -o tomita3.safetensors
    """
    import neural
    from automata._shared.clock import Deadline
    from nerode import _proving

    if language is not None and spec is not None:
        raise InputError("name the language once, with or without --spec")
    paths = _paths(output, range(seed, seed + seeds))
    spec = spec if language is None else language
    state_paths = {} if state_head is None else _paths(state_head, range(seed, seed + seeds))
    if state_paths and until_proved:
        raise InputError("repair does not train the state head; give --state-head or --until-proved")
    if state_paths and "ssas" not in (supervision or "").lower():
        raise InputError("--state-head needs --supervision ssas, or prefix+ssas")
    if {*map(Path.resolve, paths.values())} & {*map(Path.resolve, state_paths.values())}:
        raise InputError("--state-head and --output name the same file; choose two")
    for path in (*paths.values(), *state_paths.values()):
        protect_inputs(path, "network", spec, data, validation, cell if ":" in cell else None)
    source, options = _source(spec, data, validation, alphabet)
    changes = {"learning_rate": learning_rate, "batch_size": batch_size, "patience": patience}
    changes = {name: value for name, value in changes.items() if value is not None}
    if max_steps is not None or epochs is not None:
        changes |= {"max_steps": max_steps, "epochs": epochs}
    options |= {
        "recipe": neural.Recipe.named(recipe, **changes),
        "supervision": supervision,
        "embedding_size": embedding_size,
        "input_size": input_size,
        "stop_accuracy": stop_accuracy,
        "tighten": tighten,
        "backend": backend,
        "device": device,
        "time_limit": time_limit,
        "progress": sys.stderr.isatty(),
    }
    cell = open_cell(cell)
    options["initial"] = None if initial is None else neural.load_network(initial)
    goal = _proving.goal_of(getattr(source, "language", source), paths.values()) if until_proved else None
    deadline = Deadline(time_limit)
    runs = neural.train_many(source, cell, hidden_size, list(paths), **options)
    for run in runs:
        neural.save_network(run.network, paths[run.seed])
    reports = [run.to_dict() | {"checkpoint": str(paths[run.seed])} for run in runs]
    texts, statuses = [f"{run}\nsaved to {paths[run.seed]}" for run in runs], set()
    if goal is not None:
        for row, run in enumerate(runs):
            report, text, status = _proving.repair_and_save(run, goal, paths[run.seed], rounds, deadline)
            reports[row], texts[row] = reports[row] | report, f"{run}\n{text}"
            statuses.add(status)
    for row, run in enumerate(runs if state_paths else ()):
        if run.state_network is None:
            raise InputError(f"{spec} has one state, so there is no state head to save")
        neural.save_network(run.state_network, path := state_paths[run.seed])
        reports[row]["state_head"], texts[row] = str(path), f"{texts[row]}\nits state head saved to {path}"
    _console.emit(reports[0] if seeds == 1 else reports, as_json, "\n\n".join(texts))
    return min(statuses - {0}, default=0)


def _paths(output: str | None, seeds: range) -> dict[int, Path]:
    """Where each seed's network goes. A bad place is refused before the work, not after it."""
    if output is None:  # A file that the user did not name is never replaced.
        tries = (_paths(f"network{n if n > 1 else ''}.safetensors", seeds) for n in count(1))
        return next(paths for paths in tries if not any(map(os.path.lexists, paths.values())))
    if not Path(output).name:
        raise InputError(f"--output {output!r} names no file; give one, such as network.safetensors")
    if len(seeds) > 1 and "{seed}" not in output:
        output = str(Path(output).with_stem(Path(output).stem + "-{seed}"))
    paths = {seed: Path(output.replace("{seed}", str(seed))) for seed in seeds}
    for path in paths.values():
        check_destination(path)
        if not os.access(path.parent, os.W_OK) and not path.exists():
            raise InputError(f"cannot write in {path.parent}; choose another place with --output")
    return paths


def _source(
    spec: str | None, data: Path | None, validation: Path | None, alphabet: str | None
) -> tuple[Any, dict[str, Any]]:
    """What to train on, and the options of ``train`` that go with it."""
    from automata.alphabet import union_of
    from automata.datasets import Dataset
    from automata.formats import read_samples
    from automata.moore import Moore
    from nerode._spec import read_specification

    symbols: Any = split_symbols(alphabet)
    if data is None:
        if spec is None:
            raise InputError("name a language, as in 'nerode train tomita3', or give words with --data")
        if validation is not None:
            raise InputError("--validation goes with --data; a language's words are drawn and split for you")
        return read_specification(spec, symbols), {}
    files = {path: read_samples(path, alphabet=symbols) for path in (data, validation) if path is not None}
    language = None if spec is None else read_specification(spec, symbols)
    if isinstance(language, Moore):
        for path, samples in files.items():
            if len(samples.labelled()):
                raise InputError(f"{path} holds labels, but {spec} gives each word its class; leave them out")
        labelled = {path: Dataset.labelled(samples.words, language) for path, samples in files.items()}
        return labelled[data], {"validation": None if validation is None else labelled[validation]}
    for path, samples in files.items():
        if not len(samples.labelled()):
            raise InputError(f"{path} holds no labelled words; label each with 1 or 0")
    held_out = None if validation is None else files[validation]
    if language is None:
        symbols = union_of(*(samples.alphabet for samples in files.values()))
        return files[data], {"validation": held_out, "alphabet": symbols}
    known = files[data].labelled()
    return Dataset(known.words, known.labels, language), {"validation": held_out}
