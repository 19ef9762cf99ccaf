"""Nerode's own checkpoints.

A checkpoint is a safetensors file that holds a ``Classifier``'s ``state_dict``. Its one metadata entry,
``nerode``, is a JSON object with the format's ``version``, the ``architecture`` and the ``alphabet``.
One entry, because safetensors writes several in no fixed order, and equal networks should give equal files.

Version 2 adds ``classes`` to the architecture. A network of one logit is still written as version 1.
It also adds a second form, for any other network with ``weights()``: ``layers`` lists the kind of each layer
in place of ``architecture``, and the tensors are those of ``weights_checkpoint``.
"""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.torch
import torch

from automata._shared.files import PathLike, write_atomically
from automata.alphabet import Alphabet
from automata.errors import FormatError, InputError
from neural._graph import HasGraph, weights_of
from neural._models.classifier import Architecture, Classifier, network_of
from neural._models.tensor_files import kind_of_file, read_metadata, read_tensors
from neural._models.weights_checkpoint import tensors_of, weights_from
from neural._running.devices import resolve_device
from neural._running.outputs import to_numpy
from neural._wrapping.rebuilt import from_weights
from neural.protocols import Inspectable

if TYPE_CHECKING:
    from neural.network import Network

VERSION = 2
_KEY = "nerode"

_Contents = tuple[dict[str, Any], dict[str, torch.Tensor]]


def save_network(network: Network | Classifier | Inspectable, path: PathLike) -> None:
    """Write a network exactly, in one atomic step. ``load_network(path)`` reads it.

    That is one that Nerode trained or built, or any that has ``weights()``, such as a wrapped module of plain
    layers. A certificate of the network also holds of the loaded one.
    """
    model = network if isinstance(network, Classifier) else getattr(network, "module", None)
    if isinstance(model, Classifier) and _computes_as(network, model):
        header, tensors = _classifier_contents(model)
    elif isinstance(network, Inspectable):
        header, tensors = _weights_contents(network)
    else:
        raise InputError(
            "save_network takes a network that Nerode made, such as train(...).network, or one with "
            "weights(), such as a wrapped module of plain layers under a linear head; "
            "save any other module's state_dict with safetensors"
        )
    write_atomically(path, safetensors.torch.save(tensors, {_KEY: json.dumps(header)}))


def _computes_as(network: object, model: Classifier) -> bool:
    """``wrap`` may have given the classifier other symbols, tokens or a class that accepts."""
    if not (isinstance(network, Inspectable) and model._built_in):
        return True
    given, own = network.weights(), model.describe().map(to_numpy)
    return given.alphabet == own.alphabet and all(
        np.array_equal(getattr(given, name), getattr(own, name))
        for name in ("inputs", "head_weight", "begin", "empty", "end")
    )


def _classifier_contents(model: Classifier) -> _Contents:
    version, architecture = VERSION, dataclasses.asdict(model._architecture)
    if architecture["classes"] is None:
        version = 1
        del architecture["classes"]
    header = {"version": version, "architecture": architecture, "alphabet": list(model.alphabet)}
    return header, {name: tensor.cpu().contiguous().clone() for name, tensor in model.state_dict().items()}


def _weights_contents(network: Inspectable) -> _Contents:
    weights = weights_of(network)
    if isinstance(network, HasGraph) and (doubt := network._link(True).doubt):
        raise InputError(
            f"the weights may not be all that the module computes, as {doubt}; save its state_dict"
        )
    kinds = [layer.kind for layer in weights.layers]
    return {"version": VERSION, "layers": kinds, "alphabet": list(weights.alphabet)}, tensors_of(weights)


def is_native(path: Path) -> bool:
    """Whether a checkpoint is one of ours."""
    return kind_of_file(path) == "safetensors" and _KEY in read_metadata(path)


def read_native(path: Path, device: str | torch.device | None) -> Network:
    """Read one of our checkpoints. A registered cell must have been registered in this process too."""
    header, tensors = read_metadata(path)[_KEY], read_tensors(path)
    try:
        description, alphabet = _parsed(header)
        if isinstance(description, Architecture):
            _fill(model := description.build(alphabet), tensors)
        else:
            weights = weights_from(tensors, description, alphabet)
    except InputError as error:
        raise FormatError(f"{path}: {error}") from None
    if isinstance(description, Architecture):
        return network_of(model.to(resolve_device(device)))
    return from_weights(weights, device)


def _parsed(header: str) -> tuple[Architecture | list[Any], Alphabet]:
    """The architecture or else the kinds of the layers, and the alphabet."""
    try:
        fields = json.loads(header)
        if fields["version"] > VERSION:
            raise InputError(
                f"the checkpoint has version {fields['version']}, and this Nerode reads up to {VERSION}; "
                "upgrade Nerode"
            )
        description = list(fields["layers"]) if "layers" in fields else Architecture(**fields["architecture"])
        return description, Alphabet(fields["alphabet"])
    except (json.JSONDecodeError, KeyError, TypeError, RecursionError):
        raise InputError("the checkpoint's description of its network is damaged; save it again") from None


def _fill(model: Classifier, tensors: dict[str, torch.Tensor]) -> None:
    expected = model.state_dict()
    for name in sorted(expected.keys() | tensors.keys()):
        if name not in tensors:
            fault = "is missing"
        elif name not in expected:
            fault = f"is no part of a {model._architecture.cell} network"
        elif tensors[name].shape != expected[name].shape:
            fault = f"has shape {list(tensors[name].shape)} in place of {list(expected[name].shape)}"
        elif tensors[name].is_floating_point() != expected[name].is_floating_point():
            fault = f"holds {tensors[name].dtype} in place of {expected[name].dtype}"
        elif not tensors[name].double().isfinite().all():
            fault = "holds NaN or infinity"
        else:
            continue
        raise InputError(f"the tensor {name!r} {fault}; save the network again")
    model.to(tensors["head.weight"].dtype).load_state_dict(tensors)
