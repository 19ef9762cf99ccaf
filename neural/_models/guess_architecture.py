"""Working out a network's architecture from the names and shapes of its tensors."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import reduce
from itertools import groupby, pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from automata._shared.results import counted
from automata.alphabet import Alphabet
from automata.errors import FormatError, InputError
from neural._models.guess_head import EMBEDDING, WRAP_IT, bias_of, head_names
from neural._running.devices import CPU, precision_of
from neural._running.tokens import Tokens
from neural.weights import Kind, Layer, Weights

_RECURRENT = re.compile(r"(?P<owner>.*?)weight_hh(?P<layer>_l[0-9]+)?")
_START = re.compile(
    r"(?:(?:rnn|lstm|gru)_)?_?"
    r"(?P<before>(?:init|initial|start|learned|learnable|trainable|first)_?)?"
    r"(?:(?:hidden|state)[._](?=[hc]))?"
    r"(?P<part>hidden|hid|hx|h|state|cell|cx|c)(?:_?state)?s?"
    r"(?P<after>_?(?:0s?|zero|init|initial|start))?(?:_(?:param|rnn|lstm|gru))?(?:[._]l?(?P<layer>[0-9]+))?"
)
_BACKWARD = re.compile(r"(^|[._])(reverse|backward|bwd?)([._]|$)")
_ONE_HOT = "tokens are fed as one-hot vectors"


class HeadLayer(NamedTuple):
    name: str
    weight: Tensor
    bias: Tensor


class Layout:
    """The parts found in a state dict. Each takes its tensors out of ``unused``.

    ``in_order`` says that the tensors stand as the module registered them, which safetensors does not keep.
    Elman layers have the kind ``tanh`` here, and get their real one in ``weights``.
    """

    def __init__(self, tensors: dict[str, Tensor], place: str, in_order: bool) -> None:
        self.place = place
        self.unused = dict(tensors)
        self.assumptions: list[str] = []
        self.layers = self._layers(in_order)
        self._take_start_states()
        self.head = self._head()
        self.embedding = self._embedding()
        self.rows: int | None = self._input_width if self.embedding is None else len(self.embedding)
        """How many tokens the network tells apart, unless it is fed numbers."""
        if any(tensor.element_size() == 2 for name, tensor in tensors.items() if name not in self.unused):
            self.assumptions.append("the weights are only stored in half precision, and run in float32")

    def feed_numbers(self) -> None:
        """Take an input of width 1 for the token's id, since one-hot it could not tell symbols apart."""
        if self.embedding is None:
            self.rows = None
            self.assumptions[self.assumptions.index(_ONE_HOT)] = (
                "each symbol is fed as one number, its token id"
            )

    @property
    def _input_width(self) -> int:
        return self.layers[0].tensors["weight_ih"].shape[1]

    @property
    def has_elman_layers(self) -> bool:
        return any(layer.kind == "tanh" for layer in self.layers)

    def parts(self, tokens: Tokens, nonlinearity: Kind) -> list[str]:
        """What lies below the head, in words."""
        if self.embedding is not None:
            parts = ["embedding"]
        else:
            parts = ["one number a symbol" if self.rows is None else "one-hot input"]
        special = {"begin": tokens.bos, "end": tokens.eos}
        parts += [f"{name} token {token}" for name, token in special.items() if token is not None]
        for kind, layers in groupby(layer.kind for layer in self.layers):
            name = f"{nonlinearity} RNN" if kind == "tanh" else kind.upper()
            parts.append(counted(len(list(layers)), f"{name} layer"))
        return parts

    def weights(
        self, alphabet: Alphabet, tokens: Tokens, nonlinearity: Kind, weight: Tensor, bias: Tensor
    ) -> Weights[Tensor]:
        """The network under one linear layer."""
        begin, empty, end = (
            None if token is None else self._vectors([token])[0]
            for token in (tokens.bos, tokens.empty, tokens.eos)
        )
        inputs = self._vectors(list(tokens.ids))
        layers = tuple(
            replace(layer, kind=nonlinearity) if layer.kind == "tanh" else layer for layer in self.layers
        )
        types = [inputs.dtype, weight.dtype, self.layers[0].tensors["weight_hh"].dtype]
        precision = precision_of(inputs.to(reduce(torch.promote_types, types)))
        return Weights(alphabet, inputs, layers, weight, bias, begin, empty, precision, end)

    def _vectors(self, ids: list[int]) -> Tensor:
        if self.embedding is not None:
            return self.embedding[ids]
        if self.rows is None:
            return self.head[0].weight.new_tensor(ids)[:, None]
        hot = torch.nn.functional.one_hot(torch.tensor(ids, device=CPU), self.rows)
        return hot.to(self.head[0].weight.dtype)

    def _error(self, message: str) -> FormatError:
        return FormatError(f"{self.place}: {message}")

    def _take(self, name: str, *shape: int | None) -> Tensor:
        if name not in self.unused:
            raise self._error(f"the tensor {name} is missing")
        tensor = self.unused.pop(name)
        sizes = zip(shape, tensor.shape, strict=False)
        if (
            tensor.ndim != len(shape)
            or not tensor.numel()
            or any(want not in (None, got) for want, got in sizes)
        ):
            raise self._error(
                f"{name} has the shape {list(tensor.shape)}, which does not fit the other tensors"
            )
        if not tensor.is_floating_point() or tensor.element_size() < 2 or tensor.layout != torch.strided:
            raise self._error(f"{name} is not a dense tensor of floating-point numbers; {WRAP_IT}")
        if not torch.isfinite(tensor).all():
            raise self._error(
                f"{name} holds NaN or infinity, so the outputs would be NaN; did training diverge?"
            )
        # As load_state_dict does. In half precision, two orders of summing differ in the second decimal.
        return tensor.to(torch.promote_types(tensor.dtype, torch.float32))

    def _layers(self, in_order: bool) -> list[Layer[Tensor]]:
        if any(_BACKWARD.search(name.lower()) for name in self.unused if "weight_hh" in name):
            raise self._error(
                f"the network is bidirectional, and its weights do not tell how it is read; {WRAP_IT}"
            )
        found = [match for name in self.unused if (match := _RECURRENT.fullmatch(name))]
        if not found:
            raise self._error(
                f"it holds no weights of nn.RNN, nn.GRU, nn.LSTM or their Cell forms; {WRAP_IT}"
            )
        owners = list(dict.fromkeys(match["owner"] for match in found))
        if not in_order and len({re.sub("[0-9]+", "", owner) for owner in owners}) > 1:
            raise self._error(f"the file does not tell the order of {' and '.join(owners)}; {WRAP_IT}")
        found.sort(key=lambda match: (owners.index(match["owner"]), int((match["layer"] or "_l0")[2:])))
        self._owners = [match["owner"] for match in found]
        layers = [self._layer(match["owner"], match["layer"] or "") for match in found]
        for (below, above), match in zip(pairwise(layers), found[1:], strict=True):
            if above.tensors["weight_ih"].shape[1] != len(below.h0):
                raise self._error(f"the layer of {match[0]} does not fit on the one before it; {WRAP_IT}")
        if len(owners) > 1:
            self.assumptions.append(
                f"the layers are stacked in the order {', '.join(o.rstrip('.') for o in owners)}"
            )
        return layers

    def _layer(self, owner: str, suffix: str) -> Layer[Tensor]:
        def named(role: str) -> str:
            return owner + role + suffix

        tensors = {"weight_hh": self._take(named("weight_hh"), None, None)}
        gates, width = tensors["weight_hh"].shape
        size = width
        if named("weight_hr") in self.unused:
            tensors["weight_hr"] = self._take(named("weight_hr"), width, gates // 4)
            size = gates // 4
        kinds: dict[int, Kind] = {size: "tanh", 3 * size: "gru", 4 * size: "lstm"}
        if gates not in kinds:
            raise self._error(
                f"{named('weight_hh')} has the shape {[gates, width]}, which is no cell of torch's"
            )
        zeros = tensors["weight_hh"].new_zeros
        tensors["weight_ih"] = self._take(named("weight_ih"), gates, None)
        biased = named("bias_ih") in self.unused or named("bias_hh") in self.unused
        for role in ("bias_ih", "bias_hh"):
            tensors[role] = self._take(named(role), gates) if biased else zeros(gates)
        return Layer(kinds[gates], tensors, zeros(width), zeros(size) if kinds[gates] == "lstm" else None)

    def _take_start_states(self) -> None:
        taken: dict[tuple[int, str], str] = {}
        for name in list(self.unused):
            match = start_state_name(name)
            if match is None:
                continue
            part = "c0" if match["part"].startswith("c") else "h0"
            depths = self._depths(name, match)
            if not depths:
                continue
            zero = getattr(self.layers[depths[0]], part) if depths[0] < len(self.layers) else None
            if zero is None or any((depth, part) in taken for depth in depths):
                continue
            rows = self._start_rows(name, len(depths), len(zero))
            for depth, row in zip(depths, rows, strict=True):
                layer = self.layers[depth]
                if getattr(layer, part) is None or getattr(layer, part).shape != row.shape:
                    raise self._error(f"the start state {name} does not fit layer {depth}; {WRAP_IT}")
                self.layers[depth] = replace(layer, h0=row) if part == "h0" else replace(layer, c0=row)
                taken[depth, part] = name
        names = list(dict.fromkeys(taken.values()))
        parts = sum(1 + (layer.c0 is not None) for layer in self.layers)
        rest = ", and zero where that leaves a layer's h or c open" if 0 < len(taken) < parts else ""
        self.assumptions.append(f"the start state is {' and '.join(names) or 'zero'}{rest}")

    def _depths(self, name: str, match: re.Match[str]) -> list[int]:
        """The layers that a start state is for, or none if its name leaves that open."""
        owner = name.rpartition(".")[0] + "."
        if match["layer"] is None:
            own = [depth for depth, other in enumerate(self._owners) if other == owner]
            return own or list(range(len(self.layers)))
        # An LSTM's state.0 and state.1 may as well be its h and c as two layers.
        if match["part"] == "state" and self.layers[0].kind == "lstm":
            return []
        return [int(match["layer"])]

    def _start_rows(self, name: str, depth: int, width: int) -> Tensor:
        tensor = self._take(name, *self.unused[name].shape)
        if tensor.numel() == width:
            if depth > 1:
                self.assumptions.append(f"every layer starts from the one vector {name}")
            return tensor.reshape(1, width).expand(depth, width)
        if tensor.numel() == depth * width and tensor.shape[-1] == width:
            return tensor.reshape(depth, width)
        # A start state that was saved once for each row of a batch.
        if tensor.ndim == 3 and tensor.shape[::2] == (depth, width) and (tensor == tensor[:, :1]).all():
            return tensor[:, 0]
        raise self._error(
            f"the start state {name} has the shape {list(tensor.shape)}, not [{depth}, 1, {width}]"
        )

    def _head(self) -> list[HeadLayer]:
        try:
            names = head_names(self.unused, len(self.layers[-1].h0), self._input_width)
        except InputError as error:
            raise self._error(str(error)) from None
        layers = []
        for name in names:
            weight = self._take(name, None, None)
            is_biased = bias_of(name) in self.unused
            bias = self._take(bias_of(name), len(weight)) if is_biased else weight.new_zeros(len(weight))
            layers.append(HeadLayer(name, weight, bias))
        return layers

    def _embedding(self) -> Tensor | None:
        names = [name for name, tensor in self.unused.items() if tensor.shape[1:] == (self._input_width,)]
        names = [name for name in names if bias_of(name) not in self.unused]
        names = [name for name in names if name.endswith("weight") or "emb" in name.lower()]
        # A wrapper that drops rows in training lists the one table under a second name.
        if names and all(self.unused[name].equal(self.unused[names[0]]) for name in names[1:]):
            if not EMBEDDING.search(names[0]):
                self.assumptions.append(f"{names[0]} is an embedding, with one row a token")
            if len(names) > 1:
                self.assumptions.append(f"{' and '.join(names)} are one table, as they are equal")
            table, *_ = (self._take(name, None, self._input_width) for name in names)
            return table
        self.assumptions.append(_ONE_HOT)
        return None


def start_state_name(name: str) -> re.Match[str] | None:
    """Whether a tensor is named like a start state, such as ``h0``, ``rnn.c_0`` or ``init_hidden.1``."""
    pieces = name.lower().split(".")
    member = pieces[-1].isdigit() or pieces[-1] in ("h", "c")
    match = _START.fullmatch(".".join(pieces[-2:] if member else pieces[-1:]))
    return match if match and (match["before"] or match["after"]) else None
