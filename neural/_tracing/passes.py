"""Running a forward pass once for all the words of one length."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves

from automata._shared.arrays import IntArray
from neural._running.devices import precision_of
from neural._running.failures import summary
from neural._running.forward import Forward
from neural._tracing.call_profile import leaves
from neural._tracing.expressions import Expressions, NotRecurrent
from neural._tracing.layers import KINDS, LayerRun, LayerTracer
from neural._tracing.logits import logits_of
from neural._tracing.operators import OperatorTracer

_EXITS = frozenset({"tolist", "numpy", "__array__", "__dlpack__"})
"""The ways out of torch that no operator shows."""


@dataclass(frozen=True)
class Pass:
    """The nodes of the first word's logits, and what torch's own recurrent layers did on the way."""

    logits: IntArray
    layers: list[LayerRun]


class Tracer(TorchFunctionMode):
    """Traces one model. As a mode, it catches the functions that would reach ``operators`` too late."""

    def __init__(self, forward: Forward) -> None:
        super().__init__()
        self.forward, self.expressions = forward, Expressions()
        self.operators = OperatorTracer(self.expressions)
        self.layers = LayerTracer(self.expressions, self.operators.memory)
        self.parameters: dict[int, Tensor] = {}
        """Those that a pass has used, wherever they are kept."""
        self._ids = self.expressions.column(np.array(forward.tokens.ids))

    def trace(self, length: int, batch: int = 1) -> Pass:
        """The pass really runs, on a word that lists the alphabet over and over.

        Further words of the batch are given other positions' nodes, so that they show in the first word's
        logits if the pass lets words affect each other.
        """
        e, forward, memory = self.expressions, self.forward, self.operators.memory
        positions = (np.arange(length) + np.arange(batch)[:, None]) % max(length, 1)
        ids = forward.encode(positions % len(forward.tokens.ids))
        nodes, lead = memory.read(ids), len(forward.tokens.before(length))
        nodes[:, lead : lead + length] = e.table(positions, self._ids)
        memory.write(ids, nodes)
        self.operators.arithmetic.length, self.layers.runs = length, {}
        try:
            with self, self.operators:
                outputs = forward.outputs_of(ids)
            nodes = memory.read(outputs)[0]
        except NotRecurrent:
            raise
        except Exception as error:  # The pass is known to run, so this is something that we cannot follow.
            raise NotRecurrent(f"tracing it at length {length} failed with {summary(error)}") from error
        finally:
            memory.forget()
        if reason := e.why_opaque(nodes):
            raise NotRecurrent(reason)
        return Pass(logits_of(e, nodes, forward.readout), list(self.layers.runs.values()))

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs, memory = getattr(func, "__name__", ""), kwargs or {}, self.operators.memory
        self.parameters |= {id(leaf): leaf for leaf in leaves(args) if isinstance(leaf, nn.Parameter)}
        if name == "one_hot":
            # The real one reads the ids to check their range, and may count the classes from them.
            named = dict(zip(("input", "num_classes"), args, strict=False)) | kwargs
            ids, classes = named["input"], named.get("num_classes", -1)
            if classes >= 0:
                return (ids[..., None] == torch.arange(classes, device=ids.device)).long()
        if name in _EXITS:
            with _disable_current_modes():
                if not memory.is_fixed(args[0]):
                    self.operators.escapes.add(f"the word, through .{name}()")
                return func(*args, **kwargs)
        if name.removesuffix("_cell") in KINDS and not kwargs:
            with _disable_current_modes():
                result = func(*args)
                outputs: list[Tensor] = tree_leaves(result)
                self.layers.follow(name, args, outputs)
            self.operators.precisions.add(precision_of(outputs[0]))
            return result
        return func(*args, **kwargs)
