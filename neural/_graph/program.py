"""Straight-line programs over vectors of numbers.

Numbers live in registers. The inputs fill the first ones, and each instruction appends its results. An
operand is an array of registers, so slicing, joining and repeating need no instruction.

| Operation | Result |
|---|---|
| ``constant`` | ``values`` |
| ``linear`` | ``matrix @ a + values`` |
| ``sum`` | the sum of each row of ``a``, which is a table of registers |
| ``mix`` | ``(1 - a) * b + a * c`` |
| ``where`` | ``b`` where ``a`` is not 0, and ``c`` elsewhere |
| ``lt``, ``eq`` | 1 where the comparison holds, and 0 elsewhere |
| any other | torch's elementwise function of that name, such as ``add``, ``maximum`` or ``tanh`` |
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Instruction:
    """One vector operation. At most ``roundings`` roundings touch any one of its terms in the network."""

    operation: str
    operands: tuple[IntArray, ...] = ()
    matrix: FloatArray = field(default_factory=lambda: np.empty((0, 0)))
    values: FloatArray = field(default_factory=lambda: np.empty(0))
    roundings: int = 1

    @property
    def width(self) -> int:
        return len(self.values if self.operation in ("constant", "linear") else self.operands[0])


@dataclass(frozen=True, eq=False)
class Program:
    n_inputs: int
    instructions: tuple[Instruction, ...]
    outputs: IntArray

    def __iter__(self) -> Iterator[tuple[Instruction, slice]]:
        """Each instruction with the registers that it fills."""
        first = self.n_inputs
        for instruction in self.instructions:
            yield instruction, slice(first, first + instruction.width)
            first += instruction.width

    @property
    def n_registers(self) -> int:
        return self.n_inputs + sum(instruction.width for instruction in self.instructions)

    @property
    def n_weights(self) -> int:
        return sum(instruction.matrix.size + instruction.values.size for instruction in self.instructions)

    def split(self, n_varying: int) -> tuple[Program, Program]:
        """The part that reads none of the first ``n_varying`` inputs, and the rest.

        The first program takes the other inputs. The second takes the varying inputs and then the first
        one's outputs. For a step, this sets apart what can be computed once for each symbol.
        """
        varies = self._readers_of(np.arange(self.n_registers) < n_varying)
        varying = [(instruction, filled) for instruction, filled in self if varies[filled].all()]
        fixed = [(instruction, filled) for instruction, filled in self if not varies[filled].all()]
        needed = np.zeros(self.n_registers, np.bool_)
        needed[self.outputs] = True
        for instruction, _ in varying:
            for operand in instruction.operands:
                needed[operand] = True
        handed_over = np.flatnonzero(needed & ~varies)
        return (
            self._part(np.arange(n_varying, self.n_inputs), fixed, handed_over),
            self._part(np.append(np.arange(n_varying), handed_over), varying, self.outputs),
        )

    def _readers_of(self, marked: BoolArray) -> BoolArray:
        for instruction, filled in self:
            marked[filled] = any(marked[operand].any() for operand in instruction.operands)
        return marked

    def _part(self, inputs: IntArray, chosen: list[tuple[Instruction, slice]], outputs: IntArray) -> Program:
        builder, renamed = Builder(len(inputs)), np.full(self.n_registers, -1)
        renamed[inputs] = builder.inputs
        for instruction, filled in chosen:
            operands = tuple(renamed[operand] for operand in instruction.operands)
            renamed[filled] = builder.append(replace(instruction, operands=operands))
        return builder.finish(renamed[outputs])


class Builder:
    """Writes a program. Each method returns the registers of its result."""

    def __init__(self, n_inputs: int) -> None:
        self.inputs: IntArray = np.arange(n_inputs)
        self._instructions: list[Instruction] = []
        self._n_registers = n_inputs

    def append(self, instruction: Instruction) -> IntArray:
        if instruction.width:
            self._instructions.append(instruction)
            self._n_registers += instruction.width
        return np.arange(self._n_registers - instruction.width, self._n_registers)

    def constant(self, values: FloatArray) -> IntArray:
        return self.append(Instruction("constant", values=values))

    def linear(self, x: IntArray, matrix: FloatArray, bias: FloatArray | None, roundings: int) -> IntArray:
        values = np.zeros(len(matrix)) if bias is None else bias
        return self.append(Instruction("linear", (x,), matrix, values, roundings))

    def apply(self, operation: str, *operands: IntArray, roundings: int = 1) -> IntArray:
        return self.append(Instruction(operation, operands, roundings=roundings))

    def inline(self, program: Program, *inputs: IntArray) -> IntArray:
        """Run another program on these registers."""
        renamed = np.empty(program.n_registers, np.int64)
        renamed[: program.n_inputs] = np.concatenate([np.empty(0, np.int64), *inputs])
        for instruction, filled in program:
            operands = tuple(renamed[operand] for operand in instruction.operands)
            renamed[filled] = self.append(replace(instruction, operands=operands))
        return renamed[program.outputs]

    def finish(self, outputs: IntArray) -> Program:
        return Program(len(self.inputs), tuple(self._instructions), outputs)
