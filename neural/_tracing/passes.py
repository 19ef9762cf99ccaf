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
from neural._tracing.user_code import Site

_EXITS = frozenset({"tolist", "numpy", "__array__", "__dlpack__"})
"""The ways out of torch that no operator shows."""

_SPARSE = (torch.sparse_coo, torch.sparse_csr, torch.sparse_csc)
_SPARSE_PRODUCTS = frozenset({"mm", "mv", "matmul", "__matmul__", "_sparse_mm"})


@dataclass(frozen=True)
class Pass:
    """The nodes of the first word's logits, and what torch's own recurrent layers did on the way.

    ``fixed_work`` is as in ``BlindSpots``, and ``last_logits`` are those of the batch's last word.
    """

    logits: IntArray
    layers: list[LayerRun]
    fixed_work: set[tuple[Site, object]]
    last_logits: IntArray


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

    def trace(self, length: int, batch: int = 1, again: bool = False) -> Pass:
        """The pass really runs, on a word that lists the alphabet over and over.

        Every second word of the batch is given other positions' nodes, so that it shows in the logits of its
        neighbours if the pass lets words affect each other. With ``again``, the module has just been
        called on a shorter word, a longer one, and another of this length.
        """
        e, forward, memory = self.expressions, self.forward, self.operators.memory
        positions = (np.arange(length) + np.arange(batch)[:, None] % 2) % max(length, 1)
        ids = forward.encode(positions % len(forward.tokens.ids))
        nodes, lead = memory.read(ids), len(forward.tokens.before(length))
        nodes[:, lead : lead + length] = e.table(positions, self._ids)
        memory.write(ids, nodes)
        self.operators.arithmetic.length, self.layers.runs = length, {}
        fixed_work = self.operators.blind_spots.fixed_work = set()
        try:
            with self, self.operators:
                earlier = [ids[:, :-1], torch.cat([ids, ids], 1), ids.flip(1)] if again else []
                outputs = forward.outputs_of(ids, earlier)
            nodes = memory.read(outputs)
        except NotRecurrent:
            raise
        except Exception as error:  # The pass is known to run, so this is something that we cannot follow.
            raise NotRecurrent(f"tracing it at length {length} failed with {summary(error)}") from error
        finally:
            memory.forget()
        if reason := e.why_opaque(nodes):
            raise NotRecurrent(reason)
        first, last = (logits_of(e, nodes[row], forward.readout) for row in (0, -1))
        return Pass(first, list(self.layers.runs.values()), fixed_work, last)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs, memory = getattr(func, "__name__", ""), kwargs or {}, self.operators.memory
        self.parameters |= {id(leaf): leaf for leaf in leaves(args) if isinstance(leaf, nn.Parameter)}
        if name == "one_hot":
            # The real one reads the ids to check their range, and may count the classes from them.
            named = dict(zip(("input", "num_classes"), args, strict=False)) | kwargs
            ids, classes = named["input"], named.get("num_classes", -1)
            if classes >= 0:
                return (ids[..., None] == torch.arange(classes, device=ids.device)).long()
        if name in _SPARSE_PRODUCTS and any(getattr(factor, "layout", None) in _SPARSE for factor in args):
            with _disable_current_modes():
                factors = [factor.to_dense() if factor.layout in _SPARSE else factor for factor in args]
            return torch.matmul(*factors)
        if name == "__deepcopy__":  # The real one copies bytes.
            return args[0].clone()
        if name == "embedding" and kwargs.get("max_norm") is not None:
            # The real one rescales the rows that the word looks up, in place.
            with _disable_current_modes():
                rows = func(torch.arange(len(args[1]), device=args[1].device), args[1].clone(), **kwargs)
            return func(args[0], rows)
        if name in _EXITS:
            with _disable_current_modes():
                if not memory.is_fixed(args[0]):
                    self.operators.blind_spots.escape(f"the word through .{name}()")
                elif name != "tolist":
                    self.operators.blind_spots.share(args[0])
                return func(*args, **kwargs)
        if name.removesuffix("_cell") in KINDS and not kwargs:
            with _disable_current_modes():
                result = func(*args)
                outputs: list[Tensor] = tree_leaves(result)
                self.layers.follow(name, args, outputs)
            self.operators.precisions.add(precision_of(outputs[0]))
            if torch.amp.is_autocast_available(kind := outputs[0].device.type) and torch.is_autocast_enabled(
                kind
            ):
                self.operators.precisions.add(str(torch.get_autocast_dtype(kind)).removeprefix("torch."))
            return result
        return func(*args, **kwargs)
