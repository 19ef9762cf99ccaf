"""Training in torch, for GPUs, registered cells and large networks.

Several runs become one: each parameter gets a leading axis with one entry a run, and ``vmap`` carries that
axis through the model. Adam and SGD treat entries independently, so only clipping has to know of it.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from automata._shared.arrays import FloatArray, IntArray
from automata.words import Words
from neural._models.classifier import seeded
from neural._training.constants import ADAM_EPSILON, CLIP_EPSILON
from neural._training.loss import TrainingLoss, padded_batch, padded_tokens
from neural._training.recipe import Recipe
from neural._training.supervision import Task, starts_of

_STATES_AT_ONCE = 2**22


def _stacked_loss(objective: TrainingLoss) -> Callable[..., Tensor]:
    """The loss of each run, as a function of stacked parameters, buffers and batches."""

    def one_run(parameters: dict[str, Tensor], buffers: dict[str, Tensor], *batch: Tensor) -> Any:
        # The operator behind nn.LSTM cannot be vectorized over weights, so the cell goes step by step.
        return torch.func.functional_call(objective, (parameters, buffers), batch, {"stepwise": True})

    return torch.func.vmap(one_run, randomness="different")


def can_stack(objective: TrainingLoss, task: Task) -> bool:
    """Whether ``vmap`` can run an objective's cell. It cannot run ``nn.LSTMCell``, for one."""
    if objective.model._built_in:
        return True
    batch = [torch.stack([part, part]) for part in padded_batch(task, np.zeros(2, np.int64), 2)]
    try:
        with seeded(0), warnings.catch_warnings():
            warnings.filterwarnings("error", "There is a performance drop")
            _stacked_loss(objective)(*torch.func.stack_module_state([objective, objective]), *batch)
    except (RuntimeError, UserWarning):
        return False
    return True


class TorchEngine:
    """Trains objectives of one architecture side by side, in place."""

    steps_at_once = 4

    def __init__(
        self, objectives: Sequence[TrainingLoss], tasks: Sequence[Task], recipe: Recipe, device: torch.device
    ) -> None:
        self._objectives = [objective.to(device).train() for objective in objectives]
        self._tasks, self._clip, self._device = tasks, recipe.clip, device
        self._parameters: dict[str, Tensor] = dict(objectives[0].named_parameters())
        if len(objectives) > 1:
            self._parameters, self._buffers = torch.func.stack_module_state(self._objectives)
            for run, objective in enumerate(objectives):
                for name, tensor in (*objective.named_parameters(), *objective.named_buffers()):
                    tensor.data = (self._parameters | self._buffers)[name].data[run]
        tensors, rate = self._parameters.values(), recipe.learning_rate
        self._optimizer = (
            torch.optim.Adam(tensors, rate, (recipe.momentum, recipe.beta2), ADAM_EPSILON)
            if recipe.optimizer == "adam"
            else torch.optim.SGD(tensors, rate, recipe.momentum)
        )

    @torch.enable_grad()
    def advance(self, orders: Sequence[IntArray], cuts: IntArray, rates: FloatArray) -> FloatArray:
        losses = []
        for first, last, rate in zip(cuts, cuts[1:], rates.tolist(), strict=False):
            loss = self._losses([order[first:last] for order in orders])
            self._optimizer.zero_grad()
            loss.sum().backward()
            self._clip_each_run()
            self._optimizer.param_groups[0]["lr"] = rate
            self._optimizer.step()
            losses.append(loss.detach())
        return torch.stack(losses, 1).cpu().numpy()

    def _losses(self, batches: Sequence[IntArray]) -> Tensor:
        pairs = list(zip(self._tasks, batches, strict=True))
        time = max(int(task.words.offsets[rows[0] + 1] - task.words.offsets[rows[0]]) for task, rows in pairs)
        padded = [padded_batch(task, rows, time) for task, rows in pairs]
        arguments = [torch.stack(column).to(self._device) for column in zip(*padded, strict=True)]
        if len(pairs) == 1:
            loss: Tensor = self._objectives[0](*(argument[0] for argument in arguments))[None]
            return loss
        return _stacked_loss(self._objectives[0])(self._parameters, self._buffers, *arguments)

    def _clip_each_run(self) -> None:
        if self._clip is None:
            return
        runs = len(self._objectives)
        gradients = [tensor.grad for tensor in self._parameters.values() if tensor.grad is not None]
        norms = torch.cat([g.reshape(runs, g.numel() // runs) for g in gradients], 1).norm(dim=1)
        scales = (self._clip / (norms + CLIP_EPSILON)).clamp(max=1.0)
        for gradient in gradients:
            gradient.mul_(scales[0] if runs == 1 else scales.view(runs, *[1] * (gradient.dim() - 1)))

    @torch.no_grad()
    def logits(self, run: int, words: Words) -> FloatArray:
        model, lengths, starts = self._objectives[run].model.eval(), words.lengths, starts_of(words)
        logits = np.empty((len(words.symbols) + len(words), model.head.out_features), np.float32)
        waiting = np.argsort(-lengths, kind="stable")
        while len(waiting):
            time = int(lengths[waiting[0]])
            rows, waiting = np.split(
                waiting, [1 + _STATES_AT_ONCE // ((time + 1) * max(model.head.weight.shape))]
            )
            scores = model.head(model._unroll(padded_tokens(words, rows, time).to(self._device)))
            live = np.arange(time + 1) <= lengths[rows, None]
            logits[(starts[rows, None] + np.arange(time + 1))[live]] = scores.cpu().numpy()[live]
        model.train()
        return logits

    def state(self, run: int) -> dict[str, Tensor]:
        return {name: tensor.clone() for name, tensor in self._objectives[run].state_dict().items()}
