"""Where a pass may do more than its expressions show."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neural._running.outputs import to_numpy
from neural._tracing.memory import address_of
from neural._tracing.user_code import Site

_LINEAR = frozenset({"add", "sub", "rsub", "neg", "sum", "cumsum", "_to_copy", "copy"})
_COUNTING_TYPES = (torch.int32, torch.int64, torch.float32, torch.float64)
_MOST_VALUES = 2**15


class BlindSpots:
    """Attributes:
    escapes: A sentence for each place where a value that depends on the word has reached Python.
    fixed_work: What the current pass has computed without the word, other than on integers. If that differs
        from one length to the next, a result that is constant so far, like ``relu(t - 5000)``, may change.
    """

    def __init__(self) -> None:
        self.escapes: dict[str, None] = {}
        self.fixed_work: set[tuple[Site, object]] = set()
        self._shared: dict[int, Tensor] = {}

    def escape(self, what: str) -> None:
        self.escapes[f"{_site('')} reads {what}, and may branch on it"] = None

    def share(self, tensor: Tensor) -> None:
        """Note that a NumPy array has the same memory, and can read whatever is written there later."""
        self._shared[address_of(tensor)] = tensor

    def write(self, tensor: Tensor) -> None:
        """Note that the tensor now depends on the word."""
        if address_of(tensor) in self._shared:
            self.escape("the word through memory that NumPy shares")

    def make(self, name: str, tensor: Tensor) -> None:
        """Note a fixed tensor whose numbers come about in a way that is not followed."""
        self.fixed_work.add((_site(name), tuple(tensor.shape)))

    def compute(self, name: str, args: Any, result: Tensor) -> None:
        """Note arithmetic on fixed floats. Counting is left out, since ``call_profile`` follows it."""
        operands = [
            np.unique(to_numpy(argument))
            for argument in args
            if isinstance(argument, float | int)
            or (isinstance(argument, Tensor) and argument.numel() <= _MOST_VALUES)
        ]
        counts = name in _LINEAR and result.dtype in _COUNTING_TYPES
        if not (
            counts and all((values == values.round()).all() for values in operands if values.dtype != bool)
        ):
            self.fixed_work.add((_site(name), tuple(values.tobytes() for values in operands)))


def _site(action: str) -> Site:
    return Site.of(sys._getframe(), action)
