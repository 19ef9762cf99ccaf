"""``load_network``: a network from a checkpoint, ours or anyone's."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from torch import Tensor

from automata._shared.files import PathLike
from automata.alphabet import Alphabet, Symbol
from automata.errors import FormatError, InputError
from neural._models.guess_architecture import Layout, start_state_name
from neural._models.own_checkpoint import is_native, read_native
from neural._models.stored_weights import effective_weights
from neural._models.tensor_files import kind_of_file, read_tensors
from neural._running.tokens import TokenIds, Tokens, checked_alphabet, resolve_tokens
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
    device: Any = None,
    ignore: Iterable[str] = (),
) -> Network:
    """Rebuild a network from a safetensors or ``torch.save`` file, without running any code from it.

    Nerode's own checkpoints need only the path. Any other must hold an optional embedding, torch's Elman,
    GRU or LSTM layers, optional start states, and a linear head. ``network.assumptions`` lists what the
    weights could not tell. A tensor that fits nowhere is an error.

    Args:
        path: The checkpoint. The weights may be bare or under a key such as ``model_state_dict``.
        alphabet: The symbols.
        token_ids: Each symbol's id, in the alphabet's order. By default k input rows mean 0 to k - 1,
            k + 1 rows mean 1 to k, and any other count is refused.
        bos: A token to feed before every word.
        empty_token: A token to feed in place of the empty word.
        nonlinearity: ``tanh`` or ``relu``, for Elman layers.
        device: Where to run; the CPU by default.
        ignore: Names, or patterns such as ``aux.*``, of tensors that play no part in classifying.
    """
    path, alphabet = Path(path), None if alphabet is None else checked_alphabet(alphabet)
    if nonlinearity not in _NONLINEARITIES:
        raise InputError(f"nonlinearity must be 'tanh' or 'relu', not {nonlinearity!r}")
    if is_native(path):
        if (token_ids, bos, empty_token) != (None, None, None):
            raise InputError(f"{path} knows its own tokens; leave out token_ids, bos and empty_token")
        return _over(read_native(path, device), alphabet, path)

    stored, ignored = _without(read_tensors(path), [ignore] if isinstance(ignore, str) else list(ignore))
    effective, combined = effective_weights(stored, str(path))
    tensors = _without_bookkeeping(effective)
    left_out = [*ignored, *(name for name in effective if name not in tensors)]
    layout = Layout(tensors, str(path), _NONLINEARITIES[nonlinearity], kind_of_file(path) != "safetensors")
    if layout.unused:
        raise FormatError(
            f"{path}: cannot tell what part {_listed(layout.unused)} would play; build the module "
            "yourself and pass it to wrap, or name it as file.py:factory; if it plays none, list it in ignore"
        )
    if alphabet is None:
        raise InputError(
            f"{path} does not hold its alphabet; give the symbols (it has {layout.rows} input rows)"
        )
    if layout.rows == 1 and len(alphabet) > 1:
        layout.feed_numbers()
    tokens = resolve_tokens(alphabet, layout.rows, token_ids, bos, empty_token)
    assumed = [*tokens.assumptions, *combined, *layout.assumptions]
    if any(layer.kind == "tanh" for layer in layout.layers):
        assumed.append("the Elman layers use tanh; the weights cannot tell it from relu")
    table = layout.embedding
    if tokens.guessed and table is not None and table[0].any() and not table[tokens.ids[-1]].any():
        assumed.append(f"row {tokens.ids[-1]} of the embedding is a symbol's, though it is zero like padding")
    if left_out:
        assumed.append(f"{_listed(left_out)} {'plays' if len(left_out) == 1 else 'play'} no part")
    network = from_weights(layout.weights(alphabet, tokens), device)
    network.assumptions = (*assumed, *_empty_word(network, layout, tokens, device))
    return network


def _over(network: Network, wanted: Alphabet | None, path: Path) -> Network:
    if wanted is None or wanted == network.alphabet:
        return network
    try:
        wanted.columns_in(network.alphabet)
    except InputError:
        raise InputError(f"{path} has the alphabet {network.alphabet}, not {wanted}; leave it out") from None
    return described_network(network.module, wanted) if hasattr(network, "weights") else network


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


def _empty_word(network: Network, layout: Layout, tokens: Tokens, device: Any) -> list[str]:
    """Say how the empty word is judged, and whether feeding the spare token would change the answer."""
    if tokens.bos is not None or tokens.empty is not None:
        return []
    sentence = "there is no begin token, and the empty word is judged from the start state"
    if layout.rows is None:
        return [sentence]
    if layout.rows == len(tokens.ids) + 1:
        (spare,) = set(range(layout.rows)) - set(tokens.ids)
        padded = from_weights(layout.weights(network.alphabet, Tokens(tokens.ids, empty=spare)), device)
        if padded.accepts(()) != network.accepts(()):
            sentence += f" (with {spare} as the empty token, the answer for it would be the opposite)"
    elif unused := layout.rows - len(tokens.ids):
        sentence += f" ({unused:,} input rows are no symbol's; if one begins every word, give it as bos)"
    return [sentence]
