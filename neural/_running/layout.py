"""Where, in what a forward pass returns, the outputs at the end of each word are."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from automata.errors import OracleError

TRIAL_BATCH = 7


@dataclass(frozen=True)
class OutputAxes:
    """The order of the axes, and the number of outputs a word. These come last unless ``axes`` names them.

    Axes of one entry are ignored, since models squeeze them at will.
    """

    axes: Literal["batch", "batch, time", "time, batch", "batch, outputs, time"] = "batch"
    width: int = 1

    @classmethod
    def of(cls, shape: Sequence[int], longer: Sequence[int], time_first: bool) -> OutputAxes:
        """From the shapes for ``TRIAL_BATCH`` words, and for as many that are one symbol longer."""
        shape, longer = ([size for size in sizes if size != 1] for sizes in (shape, longer))
        growth = [after - before for before, after in zip(shape, longer, strict=False)]
        if shape == longer and shape[:1] == [TRIAL_BATCH] and len(shape) <= 2:
            return cls("batch", math.prod(shape[1:]))
        if growth in ([TRIAL_BATCH], [TRIAL_BATCH, 0]):  # The words and their positions are flattened.
            return cls("time, batch" if time_first else "batch, time", math.prod(shape[1:]))
        if growth in ([0, 1], [0, 1, 0]) and shape[0] == TRIAL_BATCH:
            return cls("batch, time", math.prod(shape[2:]))
        if growth in ([1, 0], [1, 0, 0]) and shape[1] == TRIAL_BATCH:
            return cls("time, batch", math.prod(shape[2:]))
        if growth == [0, 0, 1] and shape[0] == TRIAL_BATCH:
            return cls("batch, outputs, time", shape[1])
        raise OracleError(
            f"for {TRIAL_BATCH} words its output has the shape {shape}, "
            "which is not the logits of each word, or of each of its positions"
        )

    def last_step(self, result: Tensor, batch: int) -> Tensor:
        """A table with one row a word."""
        positions, rest = divmod(result.numel(), batch * self.width)
        if rest or not positions or (self.axes == "batch" and positions > 1):
            raise OracleError(
                f"for {batch} words its output has the shape {list(result.shape)}, "
                f"which is not {self.width} to a word"
            )
        if self.axes == "time, batch":
            return result.reshape(positions, batch, self.width)[-1]
        if self.axes == "batch, outputs, time":
            return result.reshape(batch, self.width, positions)[..., -1]
        return result.reshape(batch, positions, self.width)[:, -1]
