"""Stepping a graph in torch, on any device."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from operator import itemgetter
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from automata._shared.arrays import FloatArray, IntArray
from neural._graph import Instruction, Output, Program, StepGraph, Task
from neural._running.borrowing import without_autocast
from neural._running.compiled import CompiledGraph, is_compilable
from neural._running.devices import indices
from neural._running.outputs import standardized, to_numpy

# The numbers in a batch's widest result. On a CPU they should stay in its cache; a GPU wants them many.
_CPU_BATCH_FLOATS = 2**17
_GPU_BATCH_FLOATS = 2**25
_MOST_STRETCHES = 6  # An operand in more pieces than this is gathered by index.

_Reader: TypeAlias = Callable[[list[Tensor]], Tensor]

_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "mix": lambda gate, fresh, kept: torch.lerp(fresh, kept, gate),
    "where": lambda condition, chosen, other: torch.where(condition != 0, chosen, other),
    "lt": lambda left, right: (left < right).to(left.dtype),
    "eq": lambda left, right: (left == right).to(left.dtype),
    "logsigmoid": torch.nn.functional.logsigmoid,
}


@dataclass
class Place:
    """Where a program's numbers become tensors."""

    device: torch.device
    dtype: torch.dtype

    def tensor(self, array: FloatArray) -> Tensor:
        return torch.from_numpy(np.array(array)).to(self.dtype).to(self.device)


class TorchProgram:
    """A program on batches. Its inputs and its outputs come in parts, each a tensor with one row a word."""

    def __init__(self, program: Program, inputs: Sequence[int], outputs: Sequence[int], place: Place) -> None:
        self._place = place
        self._widths = np.array([*inputs, *(instruction.width for instruction in program.instructions)])
        self._firsts = np.cumsum(self._widths) - self._widths
        self._owners = np.repeat(np.arange(len(self._widths)), self._widths)
        self._steps = [self._compile(instruction) for instruction in program.instructions]
        self._outputs = [self._reader(part) for part in np.split(program.outputs, np.cumsum(outputs)[:-1])]

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        values = list(inputs)
        for step in self._steps:
            values.append(step(values))
        return [read(values) for read in self._outputs]

    def _compile(self, instruction: Instruction) -> _Reader:
        readers = [self._reader(operand.ravel()) for operand in instruction.operands]
        if instruction.operation == "constant":
            constant = self._place.tensor(instruction.values)
            return lambda values: constant.expand(len(values[0]), -1)
        if instruction.operation == "linear":
            bias, matrix = self._place.tensor(instruction.values), self._place.tensor(instruction.matrix).T
            return lambda values: torch.addmm(bias, readers[0](values), matrix)
        if instruction.operation == "sum":
            return lambda values: readers[0](values).unflatten(1, instruction.operands[0].shape).sum(2)
        function = _FUNCTIONS.get(instruction.operation) or getattr(torch, instruction.operation)
        return lambda values: function(*[read(values) for read in readers])

    def _reader(self, registers: IntArray) -> _Reader:
        if not len(registers):
            return lambda values: values[0][:, :0]
        owners = self._owners[registers]
        cuts = np.flatnonzero((np.diff(registers) != 1) | (np.diff(owners) != 0)) + 1
        if len(cuts) >= _MOST_STRETCHES:
            sources = np.unique(owners).tolist()
            joined = np.flatnonzero(np.isin(self._owners, sources))
            chosen = indices(np.searchsorted(joined, registers), self._place.device)
            return lambda values: torch.cat([values[source] for source in sources], 1).index_select(1, chosen)
        if len(cuts):
            stretches = [self._reader(stretch) for stretch in np.split(registers, cuts)]
            return lambda values: torch.cat([read(values) for read in stretches], 1)
        owner, first = int(owners[0]), int(registers[0] - self._firsts[owners[0]])
        if len(registers) == self._widths[owner]:
            return itemgetter(owner)
        return lambda values: values[owner].narrow(1, first, len(registers))


class Machine:
    """A graph made ready to run. What depends on the symbol alone is computed once, into a table."""

    def __init__(self, graph: StepGraph, device: torch.device) -> None:
        self._place = Place(device, getattr(torch, graph.precision))
        self.device, self._parts, self._graph = device, _parts_of_state(graph.step), graph
        with without_autocast(device):
            self.table, self.step = self._prepare(graph.step, graph.inputs, self._parts)
            nothing = np.empty((1, 0))
            self.start = TorchProgram(graph.start, [0], self._parts, self._place)(self._place.tensor(nothing))
            self.logits = self._logits(graph.output, graph.task)
            self.empty_logits: FloatArray = self._logits(graph.empty, graph.task)(self.start)[0]
        widest = max([graph.width, *(instruction.width for instruction in graph.step.instructions)])
        floats = _CPU_BATCH_FLOATS if device.type == "cpu" else _GPU_BATCH_FLOATS
        self.batch_rows = int(np.clip(floats // widest, min(512, 1 + _GPU_BATCH_FLOATS // widest), 2**17))

    @cached_property
    def compiled(self) -> CompiledGraph | None:
        """For the CPU's kernel, wherever the module lives, if the graph is small and of common operations."""
        if not is_compilable(self._graph):
            return None
        with without_autocast(self.device):
            constants = self._prepare(self._graph.output.whole(), np.empty((1, 0)), [1])[0]
        start, table = to_numpy(torch.cat(self.start, 1)), to_numpy(self.table)
        return CompiledGraph(self._graph, start, table, to_numpy(constants), self.empty_logits)

    def _prepare(
        self, program: Program, inputs: FloatArray, outputs: list[int]
    ) -> tuple[Tensor, TorchProgram]:
        """The table of what does not depend on the state, and the rest of the program."""
        fixed, varying = program.split(sum(self._parts))
        width = len(fixed.outputs)
        (table,) = TorchProgram(fixed, [fixed.n_inputs], [width], self._place)(self._place.tensor(inputs))
        return table.contiguous(), TorchProgram(varying, [*self._parts, width], outputs, self._place)

    def _logits(self, output: Output, task: Task) -> Callable[[list[Tensor]], FloatArray]:
        return partial(_logits, task, *self._prepare(output.whole(), np.empty((1, 0)), [len(output.bias)]))


def _logits(task: Task, fixed: Tensor, program: TorchProgram, parts: list[Tensor]) -> FloatArray:
    return standardized(to_numpy(program(*parts, fixed.expand(len(parts[0]), -1))[0]), task)


def _parts_of_state(step: Program) -> list[int]:
    """The sizes of the tensors in which to keep a state, so that a step need not join its results."""
    firsts = [filled.start for _, filled in step]
    cuts = np.flatnonzero(np.diff(np.searchsorted(firsts, step.outputs, side="right"))) + 1
    return np.diff([0, *(cuts if len(cuts) < 32 else ()), len(step.outputs)]).tolist()  # type: ignore[no-any-return]


class State(NamedTuple):
    """A batch of hidden states, with the machine as it stood when their run began."""

    machine: Machine
    parts: list[Tensor]
    fresh: bool
    """No symbol has been read, so the logits are the empty word's."""


class GraphSource:
    """The methods of a ``RecurrentSource``, for a subclass that says which machine to run."""

    def machine(self) -> Machine:
        raise NotImplementedError

    def start(self, n: int) -> State:
        machine = self.machine()
        return State(machine, [part.expand(n, -1) for part in machine.start], True)

    def step(self, state: State, symbols: IntArray) -> State:
        machine = state.machine
        fed = machine.table.index_select(0, indices(symbols, machine.device))
        with without_autocast(machine.device):
            return State(machine, machine.step(*state.parts, fed), False)

    def select(self, state: State, rows: IntArray) -> State:
        chosen = indices(rows, state.machine.device)
        return State(state.machine, [part.index_select(0, chosen) for part in state.parts], state.fresh)

    def features(self, state: State) -> FloatArray:
        return to_numpy(torch.cat(state.parts, 1))

    def logits_at(self, state: State) -> FloatArray:
        if state.fresh:
            return np.tile(state.machine.empty_logits, (len(state.parts[0]), 1))
        with without_autocast(state.machine.device):
            return state.machine.logits(state.parts)

    def margin(self, state: State) -> FloatArray:
        return self.logits_at(state)[:, 0]
