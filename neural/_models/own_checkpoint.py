"""Nerode's own checkpoints.

A checkpoint is a safetensors file that holds a ``Classifier``'s ``state_dict``. Its one metadata entry,
``nerode``, is a JSON object with the format's ``version``, the ``architecture`` and the ``alphabet``.
One entry, because safetensors writes several in no fixed order, and equal networks should give equal files.

Version 2 adds ``classes`` to the architecture. A network of one logit is still written as version 1.
"""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING

import safetensors.torch
import torch

from automata._shared.files import PathLike, write_atomically
from automata.alphabet import Alphabet
from automata.errors import FormatError, InputError
from neural._models.classifier import Architecture, Classifier, network_of
from neural._models.tensor_files import kind_of_file, read_metadata, read_tensors
from neural._running.devices import resolve_device

if TYPE_CHECKING:
    from neural.network import Network

VERSION = 2
_KEY = "nerode"


def save_network(network: Network | Classifier, path: PathLike) -> None:
    """Write a network that Nerode trained or built, in one atomic step. ``load_network(path)`` reads it."""
    model = network if isinstance(network, Classifier) else getattr(network, "module", None)
    if not isinstance(model, Classifier):
        raise InputError(
            "save_network takes a network that Nerode made, such as train(...).network; "
            "save any other module's state_dict with safetensors"
        )
    version, architecture = VERSION, dataclasses.asdict(model._architecture)
    if architecture["classes"] is None:
        version = 1
        del architecture["classes"]
    header = {"version": version, "architecture": architecture, "alphabet": list(model.alphabet)}
    tensors = {name: tensor.cpu().contiguous().clone() for name, tensor in model.state_dict().items()}
    write_atomically(path, safetensors.torch.save(tensors, {_KEY: json.dumps(header)}))


def is_native(path: Path) -> bool:
    """Whether a checkpoint is one of ours."""
    return kind_of_file(path) == "safetensors" and _KEY in read_metadata(path)


def read_native(path: Path, device: str | torch.device | None) -> Network:
    """Read one of our checkpoints. A registered cell must have been registered in this process too."""
    header, tensors = read_metadata(path)[_KEY], read_tensors(path)
    try:
        model = _empty_model(header)
        _fill(model, tensors)
    except InputError as error:
        raise FormatError(f"{path}: {error}") from None
    return network_of(model.to(resolve_device(device)))


def _empty_model(header: str) -> Classifier:
    try:
        fields = json.loads(header)
        if fields["version"] > VERSION:
            raise InputError(
                f"the checkpoint has version {fields['version']}, and this Nerode reads up to {VERSION}; "
                "upgrade Nerode"
            )
        architecture, alphabet = Architecture(**fields["architecture"]), fields["alphabet"]
    except (json.JSONDecodeError, KeyError, TypeError, RecursionError):
        raise InputError("the checkpoint's description of its network is damaged; save it again") from None
    return architecture.build(Alphabet(alphabet))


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
