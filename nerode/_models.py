"""Opening the network or the cell that a command names."""

from __future__ import annotations

import csv
import importlib.util
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from automata._shared.extras import require
from automata.errors import InputError, NerodeError


def open_network(
    model: str,
    alphabet: str | None,
    token_ids: str | None = None,
    bos: int | None = None,
    empty_token: int | None = None,
    nonlinearity: str = "tanh",
    device: str | None = None,
    ignore: list[str] | None = None,
    eos: int | None = None,
    accept_class: int = 1,
    task: str = "accept",
    activations: str | None = None,
) -> Any:
    """The network in a checkpoint, or the one that ``file.py:factory`` makes."""
    import neural

    symbols = split_symbols(alphabet)
    ids = None if token_ids is None else _split_ids(token_ids)
    tokens: dict[str, Any] = {"token_ids": ids, "bos": bos, "eos": eos, "empty_token": empty_token}
    shared = {**tokens, "accept_class": accept_class, "task": task, "device": device}
    if (factory := split_factory(model)) is None:
        if model.endswith(".py"):
            raise InputError(f"name the function that makes the model too, as in {model}:make_model")
        Path(model).stat()  # A mistyped name should not wait for torch to load.
        functions = [] if activations is None else [name.strip() for name in activations.split(",")]
        return neural.load_network(
            model, symbols, nonlinearity=nonlinearity, activations=functions, ignore=ignore or (), **shared
        )

    if ignore or activations or nonlinearity != "tanh":
        raise InputError(
            f"--ignore, --nonlinearity and --activations describe a checkpoint, and {model} is a program"
        )
    made = _call_factory(*factory)
    if hasattr(made, "state_dict"):
        known = symbols or getattr(made, "alphabet", None)
        if known is None:
            raise InputError(f"{model} gives a torch module, so give its symbols with --alphabet")
        return neural.wrap(made, known, **shared)
    network = require("neural.network").as_oracle(made)
    if any(option is not None for option in (*tokens.values(), device)) or accept_class != 1:
        raise InputError(f"{model} gives a finished network, so set its tokens, classes and device there")
    own_task = getattr(network, "task", "classes" if getattr(network, "output_alphabet", None) else "accept")
    if task not in ("accept", own_task):
        raise InputError(f"{model} gives a finished network, so set its task or its output_alphabet there")
    if symbols is not None and sorted(symbols) != sorted(map(str, network.alphabet)):
        raise InputError(f"{model} has the alphabet {list(network.alphabet)}, not {symbols}")
    return network


def keep_full_precision() -> None:
    """Stop torch from multiplying with ten bits of mantissa, as cuDNN does by default. No proof covers that.

    The settings are global, so the program makes them, and the library does not.
    """
    torch = require("torch")
    backends = torch.backends
    # The old settings come first. Torch refuses to read them unless they agree with the new ones.
    torch.set_float32_matmul_precision("highest")
    backends.cudnn.allow_tf32 = False
    if hasattr(backends, "fp32_precision"):  # Since torch 2.9, where cuDNN may inherit TF32 from above.
        backends.cudnn.rnn.fp32_precision = backends.cudnn.conv.fp32_precision = "ieee"


def open_cell(cell: str) -> str:
    """The name of a cell. ``file.py:function`` registers one, and returns its name."""
    if (factory := split_factory(cell)) is None:
        return cell
    name = _call_factory(*factory)
    if not isinstance(name, str):
        raise InputError(f"{cell} must call neural.register_cell and return the cell's name")
    return name


def split_symbols(text: str | None) -> list[str] | None:
    """The symbols of ``a,b,c``. One that holds a comma or an outer space stands in double quotes."""
    if text is None:
        return None
    try:
        symbols = next(csv.reader([text.strip()], skipinitialspace=True), [])
    except csv.Error:
        symbols = []
    run_together = symbols == [text.strip()] and len(symbols[0]) > 1
    if not symbols or not all(symbols) or run_together:
        raise InputError(f"--alphabet takes symbols between commas, such as a,b,c, not {text!r}")
    return symbols


def _split_ids(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise InputError(
            f"--token-ids takes whole numbers between commas, such as 1,2,3, not {text!r}"
        ) from None


def split_factory(text: str) -> tuple[str, str] | None:
    """The two parts of ``file.py:function``, if the text has that form."""
    file, _, name = text.rpartition(":")
    return (file, name) if file.endswith(".py") else None


def _call_factory(path: str, name: str) -> Any:
    file = Path(path)
    file.stat()
    spec = importlib.util.spec_from_file_location(f"_nerode_model_{file.stem}", file)
    assert spec is not None
    assert spec.loader is not None
    script = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # As Python does for a script, so that it finds its neighbours.
    sys.path.insert(0, str(file.resolve().parent))
    try:
        with redirect_stdout(sys.stderr):  # Standard output is for the result alone.
            spec.loader.exec_module(script)
            if not hasattr(script, name):
                raise InputError(f"{file} defines nothing called {name!r}")
            made = getattr(script, name)
            finished = not isinstance(made, type) and (
                hasattr(made, "state_dict") or hasattr(made, "alphabet")
            )
            return made if finished else made()
    except NerodeError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{file}:{name} failed with {type(error).__name__}: {error}") from error
