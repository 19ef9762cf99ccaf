"""An ONNX graph as a torch module from token ids to logits: what to feed it, and which output to read."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from automata._shared.arrays import IntArray
from automata.errors import InputError
from neural._onnx import shapes
from neural._onnx.interpreter import NodeFailure, OnnxGraph, OnnxNode, OnnxPass, run
from neural._onnx.layers import GATE_ORDERS
from neural._onnx.lengths import NO_BOUND, WATCHED_LENGTHS, WatchedPass, length_doubt
from neural._onnx.limits import MAX_ROWS, TooLarge, check_size
from neural._onnx.read import OnnxFile, Port
from neural._running.outputs import Readout
from neural._running.tokens import Tokens

_LENGTHS = re.compile("len(s|gths?)?($|[^a-z])", re.IGNORECASE)
_MASK = re.compile("mask", re.IGNORECASE)
_STATE = re.compile(r"state|hidden|(^|[^a-z])[hc][x0]?($|[^a-z])", re.IGNORECASE)

_PROBE_BATCH = 5
_OTHER_WORDS = 8
_PROBE_LENGTHS = (4, 1, 2, 3, 7, 13)
_FREE_THE_LENGTH = (
    "export it with a free time axis. In torch, pass a batch of one word, dynamo=False, input_names=['x'] "
    "and dynamic_axes={'x': {0: 'batch', 1: 'time'}}, and put a model with a Python loop through "
    "torch.jit.script first. For Keras, load the .keras file here to be shown the line"
)


@dataclass(frozen=True)
class _Outlet:
    """Where the words' logits are: in which output, how many, and which axis runs over time, if any."""

    output: int
    width: int
    time_axis: int | None = None


class _TrialPass(OnnxPass):
    """A pass over a few short words, in which all the results together must keep to the limit."""

    _numbers = 0

    def ran(self, node: OnnxNode, arguments: Sequence[Any], results: Sequence[Any], steps: int) -> None:
        self._numbers += sum(result.numel() for result in results if isinstance(result, Tensor))
        check_size([self._numbers])


class OnnxModule(nn.Module):
    """It takes token ids [batch, time], whatever the file takes, and gives a row of outputs for each word.

    Attributes:
        rows: How many tokens the file tells apart, if it shows that.
        length_doubt: A sign that the file treats long words otherwise than short ones, once it is settled.
    """

    no_bound = NO_BOUND

    def __init__(self, file: OnnxFile) -> None:
        super().__init__()
        self._graph, self._ports, self._names = file.graph, file.ports, tuple(file.constants)
        for place, tensor in enumerate(file.constants.values()):
            self.register_buffer(f"constant_{place}", tensor)
        self._has_half_precision = file.has_half_precision
        self.length_doubt: str | None = None
        self._words = _port_of_words(file.ports)
        self._roles = [_role(port) if port != self._words else "words" for port in file.ports]
        self._time_first, self._one_word_at_a_time, self._outlet = False, False, _Outlet(0, 1)
        self._width = self._words.shape[2] if len(self._words.shape) == 3 else None
        """That of the vector for each token. One number is the id itself, and more are one-hot."""
        if self._width is None:
            self.rows = _rows_looked_up(file.graph, file.constants, {self._words.name})
        else:
            self.rows = self._width if self._width > 1 else None
        if self.rows is not None and self.rows > MAX_ROWS:
            raise TooLarge(f"it has {self.rows:,} input rows, and the limit is {MAX_ROWS:,}")

    def forward(self, ids: Tensor) -> Tensor:
        batch = self._fixed_batch
        if batch is None:
            return self._logits(ids)
        filled = torch.cat([ids, ids[:1].expand(-len(ids) % batch, -1)])
        return torch.cat([self._logits(part) for part in filled.split(batch)])[: len(ids)]

    @property
    def _fixed_batch(self) -> int | None:
        declared = 1 if len(self._words.shape) == 1 else self._words.shape[1 if self._time_first else 0]
        return declared or (1 if self._one_word_at_a_time else None)

    def _outputs(self, ids: Tensor, steps: OnnxPass) -> list[Any]:
        inputs = [self._fed(port, role, ids) for port, role in zip(self._ports, self._roles, strict=True)]
        return run(self._graph, inputs, dict(zip(self._names, self._buffers.values(), strict=True)), steps)

    def _fed(self, port: Port, role: str, ids: Tensor) -> Tensor:
        batch, time = ids.shape
        if role in ("lengths", "state"):
            shape = [size or batch for size in port.shape]
            return torch.full(shape, time if role == "lengths" else 0, dtype=port.dtype, device=ids.device)
        fed = ids[0] if len(port.shape) == 1 else ids.T if self._time_first else ids
        if role == "mask":
            return torch.ones_like(fed, dtype=port.dtype)
        if self._width == 1:
            fed = fed[..., None]
        elif self._width:
            check_size([batch, time, self._width])
            fed = fed[..., None] == torch.arange(self._width, device=ids.device)
        return fed.to(port.dtype)

    def _logits(self, ids: Tensor) -> Tensor:
        output: Tensor = self._outputs(ids, OnnxPass(ids.shape[1]))[self._outlet.output]
        if (axis := self._outlet.time_axis) is not None:
            if output.shape[axis] != ids.shape[1]:  # The axes of the batch and of time are one.
                output = output.unflatten(axis, ids.T.shape if self._time_first else ids.shape)
                axis += 0 if self._time_first else 1
            output = output.select(axis, -1)
        return output.reshape(len(ids), -1)

    def settle(self, tokens: Tokens, readout: Readout) -> list[str]:
        """Find the time axis and the logits by running words of these tokens, and say what is assumed."""
        sizes, faults = self._words.shape[:2], []
        # A model that calls len(x) is exported with its example's batch built in, whatever the file declares.
        for singly, axis in product((False, True), reversed(range(len(sizes)))):
            self._one_word_at_a_time, self._time_first = singly, axis == 0
            if sizes[axis] is not None:
                faults.append(f"its input {self._words} takes words of one length only; {_FREE_THE_LENGTH}")
            elif fault := self._try_axis(tokens, readout):
                faults.append(fault)
            elif misfit := _misfit(readout, self._outlet.width):
                faults.insert(0, misfit)  # The file runs in this way, so this is the real cause.
            else:
                self.length_doubt = self._watch_lengths(tokens)
                return list(self._assumptions())
        raise InputError(faults[0])

    def _try_axis(self, tokens: Tokens, readout: Readout) -> str | None:
        """Choose the output to read, or say why the file does not run along the chosen axis."""
        rng, batch = np.random.default_rng(0), self._fixed_batch or _PROBE_BATCH
        probes = [_framed(rng.choice(tokens.ids, (batch, length)), tokens) for length in _PROBE_LENGTHS]
        lengths, outputs, steps = [ids.shape[1] for ids in probes], [], set()
        for ids, length in zip(probes, lengths, strict=True):
            count = _TrialPass(length)
            try:
                outputs.append(self._outputs(ids, count))
            except NodeFailure as error:
                return f"on {length} tokens {error}. If it is unrolled to one length, {_FREE_THE_LENGTH}"
            steps.add(count.taken)
        if len(steps) == 1 and steps != {0}:
            return f"its loops take the same number of steps at every length; {_FREE_THE_LENGTH}"

        outlets = [
            found
            for place, results in enumerate(zip(*outputs, strict=True))
            if (found := _outlet_of(place, results, batch, lengths))
        ]
        if not outlets:
            sizes = ", ".join(str(list(x.shape)) for x in outputs[0] if isinstance(x, Tensor))
            return (
                f"for {batch} words of {lengths[0]} tokens its outputs have the shapes {sizes}, and none is "
                "floating-point scores for each word; export the model with its logits as an output"
            )
        states = _states_of(self._graph)

        def unlikeliness(outlet: _Outlet) -> tuple[bool, bool, bool, int]:
            name, misfit = self._graph.outputs[outlet.output], _misfit(readout, outlet.width)
            return name in states, bool(misfit), bool(_STATE.search(name)), max(outlet.width, 2)

        self._outlet = min(outlets, key=unlikeliness)
        # Some broken exports mix up the axes of batch and time, and so run on one word, and read one token.
        if (steps == {0} or self._one_word_at_a_time) and self._positions_read(tokens.ids, lengths[0]) == 1:
            return f"it is unrolled to one step, and reads one token of any word; {_FREE_THE_LENGTH}"
        return None

    def _positions_read(self, tokens: Sequence[int], length: int) -> int:
        """At how many positions a change of token is seen to change the logits."""
        ids = torch.from_numpy(np.random.default_rng(0).choice(tokens, (2, 16, length)))
        changed = (torch.where(torch.arange(length, device="cpu") == at, *ids) for at in range(length))
        return sum(not torch.equal(self(words), self(ids[1])) for words in changed)

    def _watch_lengths(self, tokens: Tokens) -> str | None:
        def watched(word: Sequence[int]) -> WatchedPass:
            ids = _framed(np.tile(word, (self._fixed_batch or 1, 1)), tokens)
            self._outputs(ids, seen := WatchedPass(ids.shape[1]))
            return seen

        (shorter, longer), first = WATCHED_LENGTHS, tokens.ids[0]
        words = np.random.default_rng(0).choice(tokens.ids, (_OTHER_WORDS, longer)).tolist()
        others = [watched(word) for word in words] if len(tokens.ids) > 1 else []
        return length_doubt(watched([first] * shorter), watched([first] * longer), others)

    def _assumptions(self) -> Iterator[str]:
        if self._has_half_precision:
            yield "the file is in half precision, and runs in float32"
        if any(node.operator == "Loop" for node in self._graph.walk()):
            yield "its loops count exactly, though a count in float32 would stall after 2²⁴ steps"
        fed = {"lengths": "the word's length", "mask": "all ones", "state": "a start state of zeros"}
        for port, role in zip(self._ports, self._roles, strict=True):
            if role in fed:
                yield f"the input {port.name} is {fed[role]}"
        if self._width is not None and self._words.dtype.is_floating_point:
            yield f"tokens are fed as {'one-hot vectors' if self._width > 1 else 'one number each, the id'}"
        if len(self._graph.outputs) > 1:
            yield f"the output {self._graph.outputs[self._outlet.output]} decides"
        if self._outlet.time_axis is not None:
            yield "a word's output is that at its last token"


def _framed(ids: IntArray, tokens: Tokens) -> Tensor:
    """Words with their begin and end tokens."""
    return torch.tensor([[*tokens.before(1), *word, *tokens.after] for word in ids.tolist()], device="cpu")


def _role(port: Port) -> str:
    """What an input is for, if not for the words."""
    is_whole = not port.dtype.is_floating_point
    if len(port.shape) <= 2 and _MASK.search(port.name):
        return "mask"
    if (is_whole and len(port.shape) <= 1) or (len(port.shape) <= 2 and _LENGTHS.search(port.name)):
        return "lengths"
    if not is_whole and len(port.shape) >= 2 and port.shape.count(None) <= 1:
        return "state"
    raise InputError(
        f"its input {port} is not the words, their lengths, a mask or a start state; "
        "export the model without it"
    )


def _port_of_words(ports: Sequence[Port]) -> Port:
    def is_named_otherwise(port: Port) -> bool:
        return any(pattern.search(port.name) for pattern in (_LENGTHS, _MASK, _STATE))

    if not ports:
        raise InputError("it has no input")
    port = min(
        ports, key=lambda port: (is_named_otherwise(port), -port.shape.count(None), len(port.shape) < 2)
    )
    if not 1 <= len(port.shape) <= 3 or port.shape[2:] == (None,):
        raise InputError(
            f"its input {port} is neither token ids [batch, time] nor vectors [batch, time, width]"
        )
    return port


def _misfit(readout: Readout, width: int) -> str | None:
    try:
        readout.check_width(width)
    except InputError as error:
        return str(error)
    return None


def _states_of(graph: OnnxGraph) -> set[str]:
    """The values that only rearrange the states of recurrent layers, and so are no logits."""
    states: set[str] = set()
    for node in graph.nodes:
        if node.operator in GATE_ORDERS or (
            node.operator in shapes.RULES and node.inputs[:1] and node.inputs[0] in states
        ):
            states.update(node.outputs)
    return states


def _outlet_of(place: int, results: Sequence[Any], batch: int, lengths: Sequence[int]) -> _Outlet | None:
    """How an output, given for each length, holds numbers for each word, and how many."""
    if not all(
        isinstance(x, Tensor) and x.is_floating_point() and x.ndim == results[0].ndim for x in results
    ):
        return None
    sizes = np.array([x.shape for x in results], np.int64)
    varying = np.flatnonzero((sizes != sizes[0]).any(axis=0)).tolist()
    shape = sizes[0].tolist()
    if varying:
        if len(varying) > 1 or sizes[:, varying[0]].tolist() not in (lengths, [batch * n for n in lengths]):
            return None
        shape[varying[0]] //= lengths[0]
    proper = [size for size in shape if size != 1]
    if batch > 1 and proper[:1] != [batch]:
        return None
    return _Outlet(place, int(np.prod(shape)) // batch, *varying)


def _rows_looked_up(graph: OnnxGraph, constants: dict[str, Tensor], from_tokens: set[str]) -> int | None:
    """The size of the first embedding or one-hot code that the tokens reach."""
    for node in graph.nodes:
        if node.operator in ("Shape", "Size") or not (node.bodies or from_tokens.intersection(node.inputs)):
            continue
        first, second = (constants.get(name) for name in (*node.inputs, "", "")[:2])
        if node.operator == "Gather" and first is not None:
            return first.shape[int(node.attributes.get("axis", 0))]
        if node.operator == "OneHot" and second is not None and second.numel() == 1:
            return int(second)
        ids = second if first is None else first
        if node.operator == "Equal" and ids is not None and _counts_from_zero(ids):
            return ids.numel()
        for body in node.bodies:
            handed = {
                inner for outer, inner in zip(node.inputs, body.inputs, strict=False) if outer in from_tokens
            }
            if rows := _rows_looked_up(body, constants, from_tokens | handed):
                return rows
        from_tokens.update(node.outputs)
    return None


def _counts_from_zero(ids: Tensor) -> bool:
    return ids.numel() > 1 and ids.flatten().tolist() == list(range(ids.numel()))
