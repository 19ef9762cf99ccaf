"""``load_network``: a network from a model file, ours or anyone's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from automata._shared.extras import require
from automata._shared.files import PathLike
from automata.alphabet import Alphabet, Symbol
from automata.errors import InputError
from neural._models.checkpoint_network import checkpoint_network
from neural._models.deep_head import ACTIVATIONS
from neural._models.other_readings import FileOptions
from neural._models.own_checkpoint import is_native, read_native
from neural._models.tensor_files import kind_of_file
from neural._running.outputs import checked_task
from neural._running.tokens import TokenIds, checked_alphabet
from neural._wrapping.from_forward import described_network
from neural.network import Network
from neural.weights import Kind

_NONLINEARITIES: dict[str, Kind] = {"tanh": "tanh", "relu": "relu"}


def load_network(
    path: PathLike,
    alphabet: Iterable[Symbol] | None = None,
    token_ids: TokenIds | None = None,
    bos: int | None = None,
    empty_token: int | None = None,
    nonlinearity: str = "tanh",
    *,
    eos: int | None = None,
    accept_class: int = 1,
    task: str = "accept",
    activations: Iterable[str] = (),
    device: Any = None,
    ignore: Iterable[str] = (),
) -> Network:
    """Rebuild a network from a safetensors, ``torch.save``, ``.npz`` or ONNX file, running no code from it.

    Nerode's own checkpoints need only the path, and an ONNX file holds its own wiring. Any other must hold
    an optional embedding, torch's Elman, GRU or LSTM layers, optional start states, and linear layers; a
    tensor that fits nowhere is an error. ``network.assumptions`` lists what the file could not tell.

    Args:
        path: The file. Weights may be bare or under a key such as ``model_state_dict``.
        alphabet: The symbols.
        token_ids: Each symbol's id, in the alphabet's order. By default they are the input rows that are
            no special token's. If that leaves one too many, the first is taken for padding.
        bos: A token to feed before every word.
        eos: A token to feed after every word. For a language model, it is the logit for stopping instead.
        empty_token: A token to feed in place of the empty word.
        accept_class: The class that means a member. With 0, a single logit accepts when it is below 0.
        task: What the logits mean, as in ``wrap``: ``"accept"``, ``"classes"`` or ``"next_symbol"``.
        activations: What follows each linear layer of a checkpoint's head, such as ``["relu"]`` for two
            layers, or ``["none", "sigmoid"]``. Leave out a final softmax.
        nonlinearity: ``tanh`` or ``relu``, for Elman layers.
        device: Where to run; the CPU by default.
        ignore: Names, or patterns such as ``aux.*``, of tensors that play no part in classifying.
    """
    path, alphabet = Path(path), None if alphabet is None else checked_alphabet(alphabet)
    if nonlinearity not in _NONLINEARITIES:
        raise InputError(f"nonlinearity must be 'tanh' or 'relu', not {nonlinearity!r}")
    if isinstance(token_ids, Iterator):
        token_ids = list(token_ids)
    functions, patterns = (
        (given,) if isinstance(given, str) else tuple(given) for given in (activations, ignore)
    )
    if unknown := [name for name in functions if name not in ACTIVATIONS]:
        raise InputError(f"an activation is one of {', '.join(ACTIVATIONS)}, and not {unknown[0]!r}")
    kind = _NONLINEARITIES[nonlinearity]
    options = FileOptions(token_ids, bos, eos, empty_token, kind, accept_class, checked_task(task), functions)
    if is_native(path):
        return _native_network(path, alphabet, options, device)
    if kind_of_file(path) != "onnx":
        return checkpoint_network(path, alphabet, options, list(patterns), device)
    if patterns or functions or nonlinearity != "tanh":
        raise InputError(
            f"{path} is an ONNX file, which holds its wiring; leave out ignore, nonlinearity and activations"
        )
    require("onnx")
    from neural._models.onnx_network import onnx_network

    return onnx_network(path, alphabet, options, device)


def _native_network(path: Path, wanted: Alphabet | None, options: FileOptions, device: Any) -> Network:
    tokens = (options.token_ids, options.bos, options.eos, options.empty_token)
    if any(token is not None for token in tokens) or options.accept_class != 1 or options.activations:
        raise InputError(
            f"{path} knows its own tokens and classes; "
            "leave out token_ids, bos, eos, empty_token, accept_class and activations"
        )
    network = read_native(path, device)
    if options.task not in ("accept", network.task):
        raise InputError(f"{path} has the task {network.task!r}, not {options.task!r}; leave out task")
    if wanted is None or wanted == network.alphabet:
        return network
    try:
        wanted.columns_in(network.alphabet)
    except InputError:
        raise InputError(f"{path} has the alphabet {network.alphabet}, not {wanted}; leave it out") from None
    return (
        described_network(network.module, wanted, task=network.task)
        if hasattr(network, "weights")
        else network
    )
