"""Moves an objective's tensors into the kernel's layout and back, and calls the kernel."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from automata._shared.arrays import FloatArray, IntArray
from automata.errors import LimitError
from automata.words import Words
from neural._simd.vectors import Matrix, aligned_zeros, padded
from neural._training.fused import layout
from neural._training.fused.layout import Examples, Optimizer, Tape, Tensors
from neural._training.fused.steps import run as run_kernel
from neural._training.loss import TrainingLoss
from neural._training.recipe import Recipe
from neural._training.supervision import Task

# For each cell: its code, the blocks of v, the blocks of ``Tape.gates``, and where its vectors go.
_CELLS: dict[str, tuple[int, int, int, tuple[str, ...], tuple[str, ...]]] = {
    "elman": (layout.ELMAN, 1, 1, ("bias_ih", "bias_hh"), ()),
    "lstm": (layout.LSTM, 4, 4, ("bias_ih", "bias_hh"), ()),
    "gru": (layout.GRU, 3, 4, ("bias_ih",), ("bias_hh",)),
    "o2rnn": (layout.O2RNN, 1, 1, (), ("bias",)),
    "mirnn": (layout.MIRNN, 1, 1, (), ("alpha", "beta1", "beta2", "bias")),
}
_TAPE_FLOATS = 2**24  # Past this, groups of long words get narrower.
_MAX_TAPE_FLOATS = 2**30
_WORK_AT_ONCE = 2e8  # Multiplications between two looks at the clock and at Ctrl-C.


class FusedEngine:
    """Trains a copy of one objective's parameters. No word it is shown may be longer than ``longest``."""

    def __init__(self, objective: TrainingLoss, task: Task, recipe: Recipe, longest: int) -> None:
        self._objective, self._longest, self._steps = objective, longest, 0
        model = objective.model
        self._cell, self._blocks, self._saved, self._biases, self._gains = _CELLS[model._architecture.cell]
        self._hidden, self._pitch = model.head.in_features, padded(model.head.in_features)
        self._logits = model.head.out_features
        self._parts = 2 if self._cell == layout.LSTM else 1
        self._net, self._gradient = self._allocate(), self._allocate()
        self._views = self._name(self._net)
        for name, tensor in objective.named_parameters():
            self._views[name][...] = tensor.detach().numpy().reshape(self._views[name].shape)
        self._tape = self._make_tape(len(task.heads))
        size = self._net.flat.shape[1]
        self._optimizer = Optimizer(
            float(recipe.momentum),
            float(recipe.beta2),
            math.inf if recipe.clip is None else float(recipe.clip),
            aligned_zeros(1, size),
            aligned_zeros(int(recipe.optimizer == "adam"), size),
        )
        self._examples = Examples(
            task.words.symbols,
            task.words.offsets,
            np.ascontiguousarray(task.targets),
            np.ascontiguousarray(task.weights),
            np.array([head.loss for head in task.heads], np.int64),
            np.cumsum([0, *(head.outputs for head in task.heads)], dtype=np.int64),
        )
        prefixes = min(recipe.batch_size, len(task.words)) * task.targets.shape[1] / len(task.words)
        work = size + prefixes * self._pitch * (self._blocks * (self._hidden + 20) + len(self._net.heads))
        self.steps_at_once = 1 + int(_WORK_AT_ONCE / work)

    def _allocate(self) -> Tensors:
        model, h, p = self._objective.model, self._hidden, self._pitch
        symbols, n_inputs = model.inputs.shape
        second_order, outputs = self._cell == layout.O2RNN, self._logits + len(self._objective.bias)
        columns = (h if second_order else self._blocks) * p
        shapes = [
            (0 if model._architecture.embedding_size is None else symbols, padded(n_inputs)),
            (n_inputs, columns),
            (len(self._biases), columns),
            (0 if second_order else h, columns),
            (len(self._gains) * self._blocks, p),
            (outputs, p),
            (1, padded(outputs)),
            (len(self._objective.centres), self._parts * p),
        ]
        ends = np.cumsum([rows * width for rows, width in shapes])
        flat = aligned_zeros(1, int(ends[-1]))
        return Tensors(flat, *map(np.reshape, np.split(flat[0], ends[:-1]), shapes))

    def _name(self, tensors: Tensors) -> dict[str, Any]:
        """A view for each of the objective's parameters, with its entries in torch's order."""
        h, n_inputs = self._hidden, self._objective.model.inputs.shape[1]

        def blocks(matrix: Matrix) -> Matrix:
            return matrix.reshape(len(matrix), matrix.shape[1] // self._pitch, self._pitch)[..., :h]

        cell = dict(zip(self._biases, blocks(tensors.biases), strict=True))
        cell |= zip(self._gains, tensors.gains.reshape(-1, self._blocks, self._pitch)[..., :h], strict=True)
        if self._cell == layout.O2RNN:
            cell["weight"] = blocks(tensors.weight_in).transpose(2, 0, 1)
        else:
            cell["weight_ih"] = blocks(tensors.weight_in).transpose(1, 2, 0)
            cell["weight_hh"] = blocks(tensors.weight_hidden).transpose(1, 2, 0)
        return {f"model.cell.{name}": view for name, view in cell.items()} | {
            "model.inputs": tensors.embedding[:, :n_inputs],
            "model.head.weight": tensors.heads[: self._logits, :h],
            "model.head.bias": tensors.head_biases[0, : self._logits],
            "weight": tensors.heads[self._logits :, :h],
            "bias": tensors.head_biases[0, self._logits : len(tensors.heads)],
            "centres": blocks(tensors.centres),
        }

    def _make_tape(self, n_heads: int) -> Tape:
        model, net, h, p = self._objective.model, self._net, self._hidden, self._pitch
        per_row = (2 * self._parts + self._saved) * p + len(net.heads) + 2 * n_heads
        prefixes = self._longest + 1
        rows = padded(max(prefixes, min(layout.GROUP * prefixes, _TAPE_FLOATS // per_row)))
        if rows * per_row > _MAX_TAPE_FLOATS:
            raise LimitError(
                f"a word of {self._longest:,} symbols needs more than 4 GiB at this hidden size; "
                "train on shorter words"
            )
        start = aligned_zeros(self._parts, p)
        start[:, :h] = [getattr(model.cell, name).numpy() for name in ("h0", "c0")[: self._parts]]
        table, d_table = (aligned_zeros(len(model.alphabet), net.weight_in.shape[1]) for _ in range(2))
        recurrent, d_recurrent = net.weight_hidden, self._gradient.weight_hidden
        if self._cell == layout.O2RNN:
            recurrent, d_recurrent = table.reshape(-1, p), d_table.reshape(-1, p)
        return Tape(
            cell=self._cell,
            hidden=h,
            pitch=p,
            n_inputs=model.inputs.shape[1],
            start=start.reshape(1, -1),
            table=table,
            d_table=d_table,
            recurrent=recurrent,
            d_recurrent=d_recurrent,
            transposed=aligned_zeros(recurrent.size // h, p),
            symbols=np.zeros(rows, np.int32),
            states=aligned_zeros(rows, self._parts * p),
            d_states=aligned_zeros(rows, self._parts * p),
            gates=aligned_zeros(rows, self._saved * p),
            scores=aligned_zeros(len(net.heads), rows),
            targets=aligned_zeros(n_heads, rows),
            weights=aligned_zeros(n_heads, rows),
        )

    def _run(
        self, examples: Examples, order: IntArray, cuts: IntArray, rates: FloatArray, size: int
    ) -> Matrix:
        out = np.empty(size, np.float32)
        arrays = self._tape, self._net, self._gradient, self._optimizer
        run_kernel(*arrays, examples, order, cuts, rates, self._steps, out)
        self._steps += len(rates)
        return out

    def advance(self, orders: Sequence[IntArray], cuts: IntArray, rates: FloatArray) -> FloatArray:
        return self._run(self._examples, orders[0], cuts, rates, len(rates))[None]

    def logits(self, run: int, words: Words) -> FloatArray:
        lengths = words.lengths
        if lengths.max() > self._longest:
            raise LimitError(
                f"the tape holds words of up to {self._longest:,} symbols, not {lengths.max():,}"
            )
        examples = self._examples._replace(
            symbols=words.symbols, offsets=words.offsets, losses=np.empty(0, np.int64)
        )
        order, cuts = np.argsort(-lengths), np.array([0, len(words)], np.int64)
        prefixes = len(words.symbols) + len(words)
        return self._run(examples, order, cuts, np.empty(0), prefixes * self._logits).reshape(prefixes, -1)

    def state(self, run: int) -> dict[str, torch.Tensor]:
        return self._objective.state_dict() | {
            name: torch.from_numpy(self._views[name].copy()).reshape(tensor.shape)
            for name, tensor in self._objective.named_parameters()
        }
