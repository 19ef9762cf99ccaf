"""A rebuilt network whose head is more than one linear layer."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from neural._wrapping.rebuilt import Rebuilt
from neural.weights import Weights

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "none": nn.Identity,
    "relu": nn.ReLU,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "elu": nn.ELU,
    "leaky_relu": nn.LeakyReLU,
}


class DeepHead(nn.Module):
    """It reads columns of the alphabet. ``weights`` end with the head's first layer, and ``later`` follow."""

    def __init__(
        self, weights: Weights[Tensor], later: Sequence[tuple[Tensor, Tensor]], activations: Sequence[str]
    ) -> None:
        super().__init__()
        dtype = getattr(torch, weights.precision)
        self.body = Rebuilt(weights.map(lambda tensor: tensor.to(dtype, copy=True)))
        self.head = nn.Sequential(ACTIVATIONS[activations[0]]())
        for (weight, bias), name in zip(later, activations[1:], strict=True):
            linear = nn.Linear(weight.shape[1], len(weight), device="meta")
            linear.weight, linear.bias = (nn.Parameter(part.to(dtype, copy=True)) for part in (weight, bias))
            self.head.extend([linear, ACTIVATIONS[name]()])

    def forward(self, columns: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.body(columns))
        return outputs
