"""Reading an ONNX file. It holds no code: only nodes, each of which needs a rule of ours."""

from __future__ import annotations

import inspect
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
import torch
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto
from torch import Tensor

from automata.errors import InputError
from neural._onnx.interpreter import (
    REORDER_GATES,
    RULES,
    NodeFailure,
    OnnxGraph,
    OnnxNode,
    OnnxPass,
    context,
    run_node,
)
from neural._onnx.layers import GATE_ORDERS
from neural._onnx.limits import MAX_NODES, TooLarge, check_size
from neural._running.failures import summary

_OLDEST_OPSET = 7  # Before it, operators broadcast in another way.
_HALF_TYPES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
_TYPES: dict[int, torch.dtype] = {
    **dict.fromkeys((TensorProto.FLOAT, *_HALF_TYPES), torch.float32),
    TensorProto.DOUBLE: torch.float64,
    TensorProto.BOOL: torch.bool,
    TensorProto.UINT8: torch.uint8,
    TensorProto.INT8: torch.int8,
    TensorProto.INT16: torch.int16,
    TensorProto.INT32: torch.int32,
    TensorProto.INT64: torch.int64,
}


@dataclass(frozen=True)
class Port:
    """An input as the file declares it. A size that is left open is None."""

    name: str
    dtype: torch.dtype
    shape: tuple[int | None, ...]

    def __str__(self) -> str:
        return f"{self.name} [{', '.join('any' if size is None else str(size) for size in self.shape)}]"


@dataclass(frozen=True)
class OnnxFile:
    graph: OnnxGraph
    constants: dict[str, Tensor]
    ports: tuple[Port, ...]
    has_half_precision: bool


def read_onnx(path: Path) -> OnnxFile:
    """The file's graph, with all that does not depend on the inputs computed once."""
    model = _parse(path)
    opset = next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), 0)
    if opset < _OLDEST_OPSET:
        raise InputError(f"it has opset {opset}; export it with opset {_OLDEST_OPSET} or later")
    nodes = list(_all_nodes(model.graph.node))
    if missing := sorted({_operator(node) for node in nodes} - {*RULES, "Constant"}):
        raise InputError(
            f"there is no rule for the ONNX operator {', '.join(missing)}; export the model without it, "
            "or pass wrap a forward function that runs the file"
        )
    reader = _GraphReader(opset)
    graph = reader.graph(model.graph, {"": ""}, "")
    ports = tuple(reader.port(value) for value in model.graph.input if value.name in graph.inputs)
    used = {*graph.outputs}
    for node in graph.walk():
        used.update(node.inputs, *(body.outputs for body in node.bodies))
    constants = {name: tensor for name, tensor in reader.constants.items() if name in used}
    return OnnxFile(graph, constants, ports, reader.has_half_precision)


def _parse(path: Path) -> ModelProto:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError:
        raise InputError("it is truncated or damaged; export or download it again") from None
    if not model.graph.output:
        raise InputError("it is truncated, or is no ONNX model: it has no graph with an output")
    try:
        # This refuses any path or link that leaves the folder.
        onnx.load_external_data_for_model(model, str(path.resolve().parent))
    except (onnx.checker.ValidationError, ValueError, OSError) as error:
        raise InputError(
            f"its weights are in another file, which cannot be read ({summary(error)}); "
            "that must be a plain file in the same folder"
        ) from None
    _count_nodes(model)
    try:
        return onnx.inliner.inline_local_functions(model) if model.functions else model
    except (onnx.checker.ValidationError, RuntimeError) as error:
        raise InputError(f"its functions are damaged ({summary(error)}); export it again") from None


def _count_nodes(model: ModelProto) -> None:
    """Refuse a graph that is too large once its functions, which may call each other, are written out."""
    functions = {(entry.domain, entry.name, entry.overload): entry.node for entry in model.functions}
    pending, total = [model.graph.node], 0
    while pending:
        for node in _all_nodes(pending.pop()):
            if (total := total + 1) > MAX_NODES:
                raise TooLarge(f"it has over {MAX_NODES:,} nodes; was a loop unrolled?")
            if (called := functions.get((node.domain, node.op_type, node.overload))) is not None:
                pending.append(called)


def _all_nodes(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from _all_nodes(attribute.g.node)


def _require_text(names: Iterable[object]) -> None:
    """Protobuf gives bytes for a name that is not UTF-8."""
    if not all(isinstance(name, str) for name in names):
        raise InputError("it is damaged, as a name in it is not text; export or download it again")


def _operator(node: NodeProto) -> str:
    return str(node.op_type) if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"


class _GraphReader:
    """Reads a graph and those inside it, and collects the constants of them all.

    Two bodies may use one name for different things, so each name inside a body gets the body's number.
    """

    def __init__(self, opset: int) -> None:
        self.constants: dict[str, Tensor] = {}
        self.has_half_precision = False
        self._opset = opset
        self._bodies = self._numbers_computed = 0

    def graph(self, graph: GraphProto, outer: dict[str, str], suffix: str) -> OnnxGraph:
        """``outer`` has our name for each of the file's names that is in scope."""
        scope, nodes = dict(outer), []

        def defined(names: Collection[str]) -> tuple[str, ...]:
            _require_text(names)
            scope.update((name, name + suffix) for name in names if name)
            return tuple(scope[name] for name in names)

        def found(names: Iterable[str]) -> tuple[str, ...]:
            if unknown := [name for name in names if name not in scope]:
                raise InputError(f"it reads {unknown[0]!r} before any node has computed it; export it again")
            return tuple(scope[name] for name in names)

        stored = {tensor.name: tensor for tensor in graph.initializer}
        self.constants.update(zip(defined(stored), map(self._tensor, stored.values()), strict=True))
        inputs = defined([value.name for value in graph.input if value.name not in stored])
        for proto in graph.node:
            attributes = {entry.name: self._attribute(entry, scope) for entry in proto.attribute}
            _require_text(attributes)
            node = OnnxNode(proto.op_type, found(proto.input), defined(proto.output), attributes)
            nodes += [part for part in self._in_our_terms(node) if not self._fold(part)]
        return OnnxGraph(inputs, tuple(nodes), found([value.name for value in graph.output]))

    def port(self, value: ValueInfoProto) -> Port:
        declared = value.type.tensor_type
        shape = tuple(size.dim_value if size.dim_value > 0 else None for size in declared.shape.dim)
        check_size(size or 1 for size in shape)
        return Port(value.name, self._type(declared.elem_type), shape)

    def _type(self, code: int) -> torch.dtype:
        if code not in _TYPES:
            name = TensorProto.DataType.Name(code) if code in TensorProto.DataType.values() else code
            raise InputError(f"there is no rule for tensors of the type {name}; export a model of token ids")
        self.has_half_precision |= code in _HALF_TYPES
        return _TYPES[code]

    def _tensor(self, proto: TensorProto) -> Tensor:
        dtype = self._type(proto.data_type)
        check_size(size or 1 for size in proto.dims)
        if onnx.external_data_helper.uses_external_data(proto):
            raise InputError(f"the tensor {proto.name} is in another file; save the model as one file")
        try:
            array = onnx.numpy_helper.to_array(proto)
        except (ValueError, TypeError) as error:
            raise InputError(f"the tensor {proto.name} is damaged ({summary(error)})") from None
        return torch.from_numpy(np.array(array, np.float32 if dtype == torch.float32 else None))

    def _attribute(self, attribute: AttributeProto, scope: dict[str, str]) -> Any:
        match attribute.type:
            case AttributeProto.GRAPH:
                self._bodies += 1
                return self.graph(attribute.g, scope, f" in body {self._bodies}")
            case AttributeProto.TENSOR:
                return self._tensor(attribute.t)
            case AttributeProto.STRING:
                return attribute.s.decode(errors="replace")
            case AttributeProto.STRINGS:
                return [text.decode(errors="replace") for text in attribute.strings]
            case AttributeProto.INT if attribute.name == "to":
                return self._type(attribute.i)
            case AttributeProto.INT | AttributeProto.INTS | AttributeProto.FLOAT | AttributeProto.FLOATS:
                return onnx.helper.get_attribute_value(attribute)
        raise InputError(f"there is no rule for an attribute such as {attribute.name}")

    def _in_our_terms(self, node: OnnxNode) -> Iterator[OnnxNode]:
        """The nodes that do a node's work with our rules, in the file's opset."""
        if node.operator == "Constant":
            self._take_constant(node)
            return
        if node.operator == "Split":
            node = replace(node, attributes={"num_outputs": len(node.outputs), **node.attributes})
        elif node.operator in ("Softmax", "LogSoftmax") and self._opset < 13:
            node = replace(node, attributes={"axis": 1, **node.attributes, "with_later_axes": True})
        elif node.operator == "Scan" and self._opset < 9:
            raise InputError("there is no rule for the Scan of opset 8; export it with a later one")
        elif order := GATE_ORDERS.get(node.operator):
            inputs, both_biases = list(node.inputs), (*order, *(place + len(order) for place in order))
            for place, gates in enumerate((order, order, both_biases), 1):
                if any(inputs[place : place + 1]):
                    inputs[place] = f"{node.inputs[place]} with the gates {gates}"
                    yield OnnxNode(REORDER_GATES, (node.inputs[place],), (inputs[place],), {"order": gates})
            node = replace(node, inputs=tuple(inputs))
        try:
            arguments = (*context(node, {}, OnnxPass(0)), *node.inputs)
            inspect.signature(RULES[node.operator]).bind(*arguments, **node.attributes)
        except TypeError as error:
            raise InputError(f"there is no rule for its kind of {node.operator} node ({error})") from None
        yield node

    def _take_constant(self, node: OnnxNode) -> None:
        if len(node.attributes) != 1 or len(node.outputs) != 1:
            raise InputError("a Constant node is damaged; export it again")
        ((key, value),) = node.attributes.items()
        if key.startswith(("value_int", "value_float")):
            value = torch.tensor(value, dtype=torch.int64 if "int" in key else torch.float32, device="cpu")
        if not isinstance(value, Tensor):
            raise InputError(f"there is no rule for a Constant with a {key}; export a model of token ids")
        self.constants[node.outputs[0]] = value

    def _fold(self, node: OnnxNode) -> bool:
        """Compute a node now if it reads only constants, and say whether its outputs became constants."""
        values = {name: self.constants.get(name) for name in node.inputs if name}
        if node.bodies or any(value is None for value in values.values()):
            return False
        try:
            run_node(node, values, OnnxPass(0))
        except NodeFailure:  # It may lie in a branch that is never taken. If not, it fails again there.
            return False
        results = {name: value for name in node.outputs if isinstance(value := values.get(name), Tensor)}
        self._numbers_computed += sum(tensor.numel() for tensor in results.values())
        check_size([self._numbers_computed])
        self.constants.update({name: tensor.contiguous() for name, tensor in results.items()})
        return bool(results)
