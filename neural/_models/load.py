"""``load_network``: a network from a model file, ours or anyone's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from automata._shared.arrays import FloatArray
from automata._shared.extras import require
from automata._shared.files import PathLike
from automata.alphabet import Alphabet, Symbol
from automata.errors import FormatError, InputError
from automata.words import Words
from neural._graph import Task
from neural._models.guess_architecture import Layout, start_state_name
from neural._models.other_readings import FileOptions, OtherReadings
from neural._models.own_checkpoint import is_native, read_native
from neural._models.stored_weights import effective_weights
from neural._models.tensor_files import kind_of_file, read_tensors
from neural._running.outputs import checked_task
from neural._running.tokens import TokenIds, Tokens, checked_alphabet
from neural._wrapping.from_forward import described_network
from neural._wrapping.rebuilt import from_weights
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
    device: Any = None,
    ignore: Iterable[str] = (),
) -> Network:
    """Rebuild a network from a safetensors, ``torch.save``, ``.npz`` or ONNX file, running no code from it.

    Nerode's own checkpoints need only the path, and an ONNX file holds its own wiring. Any other must hold
    an optional embedding, torch's Elman, GRU or LSTM layers, optional start states, and a linear head; a
    tensor that fits nowhere is an error. ``network.assumptions`` lists what the file could not tell.

    Args:
        path: The file. Weights may be bare or under a key such as ``model_state_dict``.
        alphabet: The symbols.
        token_ids: Each symbol's id, in the alphabet's order. By default they are the input rows that are
            no special token's. If that leaves one too many, the first is taken for padding.
        bos: A token to feed before every word.
        eos: A token to feed after every word.
        empty_token: A token to feed in place of the empty word.
        accept_class: The class that means a member. With 0, a single logit accepts when it is below 0.
        task: What the logits mean, as in ``wrap``. Nerode's own checkpoints know theirs.
        nonlinearity: ``tanh`` or ``relu``, for Elman layers.
        device: Where to run; the CPU by default.
        ignore: Names, or patterns such as ``aux.*``, of tensors that play no part in classifying.
    """
    path, alphabet = Path(path), None if alphabet is None else checked_alphabet(alphabet)
    if nonlinearity not in _NONLINEARITIES:
        raise InputError(f"nonlinearity must be 'tanh' or 'relu', not {nonlinearity!r}")
    if isinstance(token_ids, Iterator):
        token_ids = list(token_ids)
    options = FileOptions(
        token_ids, bos, eos, empty_token, _NONLINEARITIES[nonlinearity], accept_class, checked_task(task)
    )
    patterns = [ignore] if isinstance(ignore, str) else list(ignore)
    if is_native(path):
        if any(option is not None for option in (token_ids, bos, eos, empty_token)) or accept_class != 1:
            raise InputError(
                f"{path} knows its own tokens and classes; "
                "leave out token_ids, bos, eos, empty_token and accept_class"
            )
        network = read_native(path, device)
        if task not in ("accept", network.task):
            raise InputError(f"{path} has the task {network.task!r}, not {task!r}; leave out task")
        return _over(network, alphabet, path)
    if kind_of_file(path) != "onnx":
        return _checkpoint_network(path, alphabet, options, patterns, device)
    if patterns or nonlinearity != "tanh":
        raise InputError(f"{path} is an ONNX file, which holds its wiring; leave out ignore and nonlinearity")
    require("onnx")
    from neural._models.onnx_network import onnx_network

    return onnx_network(path, alphabet, options, device)


def _checkpoint_network(
    path: Path, alphabet: Alphabet | None, options: FileOptions, ignore: list[str], device: Any
) -> Network:
    layout, assumed = _layout_of(path, ignore, options.task)
    if alphabet is None:
        raise InputError(
            f"{path} does not hold its alphabet; give the symbols (it has {layout.rows} input rows)"
        )
    if layout.rows == 1 and len(alphabet) > 1:
        layout.feed_numbers()
    tokens = options.tokens(alphabet, layout.rows)
    wiring = layout.wiring(tokens, options)
    assumed = [
        f"the wiring is {wiring}; weights cannot show pooling, or anything else between the layers",
        *tokens.assumptions,
        *layout.assumptions,
        *_open_choices(layout, tokens, options),
        *assumed,
    ]
    weights = layout.weights(alphabet, tokens, options)
    network = from_weights(weights, device, subject=f"the assumed wiring ({wiring})", task=options.task)
    network.assumptions = (*assumed, *_empty_word(network, layout, tokens, options))
    if options.task == "accept":
        margins = partial(_margins, layout, alphabet)
        network._other_readings = OtherReadings(
            margins, options, tokens, layout.rows, layout.has_elman_layers
        )
    return network


def _layout_of(path: Path, ignore: list[str], task: Task) -> tuple[Layout, list[str]]:
    """The parts in a checkpoint, and what was assumed about the tensors that are none of them."""
    stored, ignored = _without(read_tensors(path), ignore)
    effective, assumed = effective_weights(stored, str(path))
    tensors = _without_bookkeeping(effective)
    layout = Layout(tensors, str(path), in_order=kind_of_file(path) != "safetensors", task=task)
    if layout.unused:
        raise FormatError(
            f"{path}: cannot tell what part {_listed(layout.unused)} would play; build the module "
            "yourself and pass it to wrap, or name it as file.py:factory; if it plays none, list it in ignore"
        )
    if left_out := [*ignored, *(name for name in effective if name not in tensors)]:
        assumed.append(f"{_listed(left_out)} {'plays' if len(left_out) == 1 else 'play'} no part")
    return layout, assumed


def _open_choices(layout: Layout, tokens: Tokens, options: FileOptions) -> Iterator[str]:
    if options.task != "accept":
        yield from options.readout(tokens).assumptions(len(layout.head_bias))
    elif len(layout.head_bias) == 2:
        yield f"the {'second' if options.accept_class else 'first'} of the two logits means accept"
    elif options.accept_class == 0:
        yield "a logit below 0 means accept"
    if layout.has_elman_layers and options.nonlinearity == "tanh":
        yield "the Elman layers use tanh; the weights cannot tell it from relu"
    table = layout.embedding
    if tokens.guessed and table is not None and table[0].any() and not table[tokens.ids[-1]].any():
        yield f"row {tokens.ids[-1]} of the embedding is a symbol's, though it is zero like padding"


def _margins(layout: Layout, alphabet: Alphabet, options: FileOptions, words: Words) -> FloatArray:
    weights = layout.weights(alphabet, options.tokens(alphabet, layout.rows), options)
    return from_weights(weights).margins(words)


def _over(network: Network, wanted: Alphabet | None, path: Path) -> Network:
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


def _without(tensors: dict[str, Tensor], ignore: list[str]) -> tuple[dict[str, Tensor], list[str]]:
    """The tensors that are not ignored, and the names of those that are."""
    for pattern in ignore:
        if not any(_matches(name, pattern) for name in tensors):
            raise InputError(f"no tensor is called {pattern!r}; the names are {_listed(tensors)}")
    kept = {name: tensor for name, tensor in tensors.items() if not any(_matches(name, p) for p in ignore)}
    return kept, [name for name in tensors if name not in kept]


def _without_bookkeeping(kept: dict[str, Tensor]) -> dict[str, Tensor]:
    """The model's tensors, without the counters and scores that were saved beside it."""
    homes = {name.partition(".")[0] for name in kept if "weight_hh" in name}
    whole = sorted(
        home for home in homes if any(n.startswith(f"{home}.") and n.endswith("weight") for n in kept)
    )
    if len(whole) > 1:
        raise FormatError(
            f"the file holds several models ({_listed(whole)}); ignore all but one, as in '{whole[-1]}.*'"
        )

    # Only where one key holds every weight is there a "beside the model".
    learned = {name for name, tensor in kept.items() if _is_learned(name, tensor)}
    nested = bool(whole) and all(n.startswith(f"{whole[0]}.") or start_state_name(n) for n in learned)

    def bookkeeping(name: str, tensor: Tensor) -> bool:
        if nested and name not in learned and not name.startswith(f"{whole[0]}."):
            return tensor.ndim < 2
        return tensor.ndim == 0 and not tensor.is_floating_point()

    return {name: tensor for name, tensor in kept.items() if not bookkeeping(name, tensor)}


def _is_learned(name: str, tensor: Tensor) -> bool:
    """A vector such as ``class_weights`` belongs to the loss, but a norm's ``weight`` is the model's."""
    weight = "weight" in name and (tensor.ndim > 1 or name.rpartition(".")[2] == "weight")
    return weight or "bias" in name or start_state_name(name) is not None


def _matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern) or fnmatchcase(name, f"*.{pattern}")


def _listed(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed[:8]) + (f" and {len(listed) - 8} more" if len(listed) > 8 else "")


def _empty_word(network: Network, layout: Layout, tokens: Tokens, options: FileOptions) -> list[str]:
    """Say how the empty word is judged, and whether feeding the spare token would change the answer."""
    if tokens.before(0) or tokens.after:
        return []
    sentence = "there is no begin token, and the empty word is judged from the start state"
    if options.task == "accept" and layout.rows == len(tokens.ids) + 1:
        (spare,) = set(range(len(tokens.ids) + 1)) - set(tokens.ids)
        padded = from_weights(layout.weights(network.alphabet, replace(tokens, empty=spare), options))
        if padded.accepts(()) != network.accepts(()):
            sentence += f" (with {spare} as the empty token, the answer for it would be the opposite)"
    return [sentence]
