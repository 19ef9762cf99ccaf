"""torch's own recurrent layers, which are fused kernels: their nodes come from the equations of the cells."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor

from automata._shared.arrays import FloatArray, IntArray
from neural._graph import Program, layer_program
from neural._running.outputs import to_numpy
from neural._tracing.expressions import Expressions
from neural._tracing.memory import Memory
from neural.weights import Kind, Layer

KINDS: dict[str, Kind] = {"lstm": "lstm", "gru": "gru", "rnn_tanh": "tanh", "rnn_relu": "relu"}
"""The functions behind the layers. Those behind the cells have ``_cell`` after their names."""


@dataclass
class LayerRun:
    """What one layer did for the first word of a batch, over all its calls in a pass.

    Attributes:
        identity: The same for two runs with equal weights.
        layer: Its weights, and the numbers that it started from.
        states: The nodes of its ``h`` and ``c`` at the start, and after each step.
        inputs: The nodes that it read at each step.
        fed: The numbers that it read at each step, if they came from outside a stack of layers.
        interrupted: Some call did not go on from the state in which the last one ended.
    """

    identity: tuple[object, ...]
    layer: Layer[FloatArray]
    states: list[IntArray]
    inputs: list[IntArray] = field(default_factory=list)
    fed: list[FloatArray] = field(default_factory=list)
    interrupted: bool = False


@dataclass(frozen=True)
class _Call:
    """A call of a layer or a cell, in one form. Arrays are [layer or time, batch, unit]."""

    kind: Kind
    inputs: Tensor
    starts: list[Tensor]
    weights: list[dict[str, Tensor]]
    batch_first: bool = False


class LayerTracer:
    def __init__(self, expressions: Expressions, memory: Memory) -> None:
        self._e, self._memory = expressions, memory
        self._vectors: dict[int, tuple[FloatArray, IntArray]] = {}
        self._steps: dict[object, IntArray] = {}
        """The results of earlier steps, since the passes over shorter words repeat them."""
        self.runs: dict[tuple[object, ...], LayerRun] = {}

    def follow(self, name: str, args: tuple[Any, ...], outputs: list[Tensor]) -> None:
        """Give nodes to the tensors that a layer or a cell has returned."""
        is_cell = name.endswith("_cell")
        call = _cell_call(name, *args) if is_cell else _layer_call(name, *args)
        if not isinstance(call, str) and not all(
            self._memory.is_fixed(tensor) for tensors in call.weights for tensor in tensors.values()
        ):
            call = "the weights of a recurrent layer depend on the word"
        if isinstance(call, str):
            for tensor in outputs:
                self._memory.write(tensor, self._e.opaque(call))
            return
        sequence, finals = self._memory.read(call.inputs), []
        for depth in range(len(call.weights)):
            sequence, final = self._run_layer(call, depth, sequence)
            finals.append(final)
        results = np.split(np.array(finals), [sequence.shape[-1]], -1)
        if not is_cell:
            results.insert(0, sequence.swapaxes(0, 1) if call.batch_first else sequence)
        for tensor, nodes in zip(outputs, results, strict=False):
            self._memory.write(tensor, nodes)

    def _run_layer(self, call: _Call, depth: int, sequence: IntArray) -> tuple[IntArray, IntArray]:
        """One layer's ``h`` at every step, and its last state."""
        tensors = {name: self._array(tensor) for name, tensor in call.weights[depth].items()}
        identity = call.kind, *map(id, tensors.values())
        for name in ("bias_ih", "bias_hh"):
            tensors.setdefault(name, np.zeros(len(tensors["weight_hh"]), tensors["weight_hh"].dtype))
        layer = Layer(call.kind, tensors, *(to_numpy(start[depth, 0]).copy() for start in call.starts))
        program = layer_program(layer, sequence.shape[-1])
        state = np.concatenate([self._memory.read(start[depth]) for start in call.starts], -1)
        run, outputs = self.runs.setdefault(identity, LayerRun(identity, layer, [state[0]])), []
        run.interrupted |= not np.array_equal(run.states[-1], state[0])
        for fed in sequence:
            given = np.concatenate([state, fed], -1)
            if (key := (identity, given.tobytes())) not in self._steps:
                self._steps[key] = self._run(program, given)
            state = self._steps[key]
            outputs.append(state[:, : len(layer.h0)])
            run.inputs.append(fed[0])
            run.states.append(state[0])
        if depth == 0:
            run.fed.extend(to_numpy(call.inputs[:, 0]).copy())
        return np.array(outputs), state

    def _array(self, tensor: Tensor) -> FloatArray:
        """A weight's numbers. Equal weights give the very same array, however often they are computed."""
        matrices = self._e.matrices
        array: FloatArray = self._memory.derived(
            tensor, "array", lambda: matrices[matrices.place(to_numpy(tensor))]
        )
        return array

    def _run(self, program: Program, inputs: IntArray) -> IntArray:
        """The nodes of a cell's program, for each row of inputs."""
        e = self._e
        registers = np.zeros((len(inputs), program.n_registers), np.int32)
        registers[:, : program.n_inputs] = inputs
        for instruction, filled in program:
            operands = [registers[:, operand] for operand in instruction.operands]
            if instruction.operation == "constant":
                registers[:, filled] = e.constant(instruction.values)
            elif instruction.operation == "linear":
                if id(matrix := instruction.matrix) not in self._vectors:
                    self._vectors[id(matrix)] = matrix, e.weight_vectors(matrix)
                products = e.apply("dot", e.vectors(operands[0])[:, None], self._vectors[id(matrix)][1])
                registers[:, filled] = e.apply("add", products, e.constant(instruction.values))
            else:
                registers[:, filled] = e.apply(instruction.operation, *operands)
        return registers[:, program.outputs]


def _as_list(state: Any) -> list[Tensor]:
    return [state] if isinstance(state, Tensor) else list(state)


def _cell_call(name: str, fed: Tensor, state: Any, *tensors: Tensor | None) -> _Call:
    named = zip(("weight_ih", "weight_hh", "bias_ih", "bias_hh"), tensors, strict=False)
    weights = {role: tensor for role, tensor in named if tensor is not None}
    return _Call(
        KINDS[name.removesuffix("_cell")], fed[None], [part[None] for part in _as_list(state)], [weights]
    )


def _layer_call(name: str, fed: Tensor, *rest: Any) -> _Call | str:
    """The call, or why it cannot be followed."""
    if isinstance(rest[2], bool):
        state, tensors, has_biases, depth, dropout, training, bidirectional, batch_first = rest
        fed = fed.transpose(0, 1) if batch_first else fed
    else:
        batch_sizes, state, tensors, has_biases, depth, dropout, training, bidirectional = rest
        if len(set(batch_sizes.tolist())) > 1:
            return "it packs words of one length as if their lengths differed"
        fed, batch_first = fed.unflatten(0, (len(batch_sizes), -1)), False
    if bidirectional:
        return "it has a bidirectional layer, whose state at one position depends on later symbols"
    if training and dropout and depth > 1:
        return "it draws random numbers (dropout)"
    roles = ["weight_ih", "weight_hh", *(["bias_ih", "bias_hh"] if has_biases else []), "weight_hr"]
    each = len(tensors) // depth
    weights = [dict(zip(roles, tensors[at : at + each], strict=False)) for at in range(0, len(tensors), each)]
    return _Call(KINDS[name], fed, _as_list(state), weights, batch_first)
