"""A classifier with the heads that exist only during training, and its loss in plain torch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from automata._shared.arrays import IntArray
from automata.words import Words
from neural._models.classifier import Classifier, parts_of
from neural._training.constants import BINARY, CLASSES, CLUSTER
from neural._training.supervision import Task


class TrainingLoss(nn.Module):
    """The auxiliary heads share one linear layer. The centres of the clusters are parameters too."""

    def __init__(self, model: Classifier, task: Task, generator: torch.Generator) -> None:
        super().__init__()
        self.model, self.heads = model, task.heads
        hidden, outputs = model.head.in_features, sum(head.outputs for head in task.heads[1:])
        draw = torch.empty(outputs, hidden, dtype=torch.float32)
        draw.uniform_(-(hidden**-0.5), hidden**-0.5, generator=generator)
        self.weight, self.bias = nn.Parameter(draw), nn.Parameter(torch.zeros(outputs))
        self.centres = nn.Parameter(_mean_states(model, task))
        self.float()

    def auxiliary_head(self, index: int) -> tuple[Tensor, Tensor]:
        """The weight and the bias of ``heads[index]``."""
        first = sum(head.outputs for head in self.heads[1:index])
        rows = slice(first, first + self.heads[index].outputs)
        return self.weight[rows], self.bias[rows]

    def forward(self, tokens: Tensor, targets: Tensor, weights: Tensor, stepwise: bool = False) -> Tensor:
        """The loss of ``tokens[batch, time]``, given targets and weights ``[heads, batch, time + 1]``."""
        states = self.model._unroll(tokens, whole_state=len(self.centres) > 0, stepwise=stepwise)
        hidden = states[..., : self.model.head.in_features]
        scores = [self.model.head(hidden)]
        if len(self.heads) > 1:
            auxiliary = nn.functional.linear(hidden, self.weight, self.bias)
            scores += auxiliary.split([head.outputs for head in self.heads[1:]], -1)
        losses = []
        for head, score, target in zip(self.heads, scores, targets.unbind(), strict=True):
            if head.loss == BINARY:
                losses.append(binary_cross_entropy_with_logits(score[..., 0], target, reduction="none"))
            elif head.loss == CLASSES:
                losses.append(-score.log_softmax(-1).gather(-1, target.long()[..., None])[..., 0])
            elif head.loss == CLUSTER:
                losses.append(
                    (states - nn.functional.embedding(target.long(), self.centres)).square().sum(-1)
                )
            else:
                losses.append((score[..., 0] - target).square())
        return (torch.stack(losses) * weights).sum() / len(tokens)


def padded_tokens(words: Words, rows: IntArray, time: int) -> Tensor:
    """The given words as ``[len(rows), time]``, with column 0 past their ends."""
    live = np.arange(time) < (words.offsets[rows + 1] - words.offsets[rows])[:, None]
    tokens = np.zeros(live.shape, np.int64)
    tokens[live] = words.symbols[(words.offsets[rows, None] + np.arange(time))[live]]
    return torch.from_numpy(tokens)


def padded_batch(task: Task, rows: IntArray, time: int) -> Sequence[Tensor]:
    """The arguments of ``TrainingLoss.forward`` for the given words."""
    offsets = task.words.offsets
    live = np.arange(time + 1) <= (offsets[rows + 1] - offsets[rows])[:, None]
    at = ((offsets[rows] + rows)[:, None] + np.arange(time + 1)) * live
    targets, weights = task.targets[:, at], task.weights[:, at] * live
    return padded_tokens(task.words, rows, time), torch.from_numpy(targets), torch.from_numpy(weights)


@torch.no_grad()
def _mean_states(model: Classifier, task: Task) -> Tensor:
    """Where each cluster lies now, judged from the starts of some of the words."""
    if task.heads[-1].loss != CLUSTER:
        return torch.zeros(0, sum(part[0].numel() for part in parts_of(model.start(1))))
    rows = np.arange(0, len(task.words), -(-len(task.words) // 256))
    tokens, targets, weights = padded_batch(task, rows, min(int(task.words.lengths.max()), 64))
    live = weights[-1] > 0
    states, clusters = model.eval()._unroll(tokens, whole_state=True)[live], targets[-1][live].long()
    sums = states.new_zeros(task.heads[-1].size, states.shape[1]).index_add_(0, clusters, states)
    return sums / torch.bincount(clusters, minlength=len(sums)).clamp(min=1)[:, None]
