"""Telling the kinds of model file apart, and reading their tensors without running any code from them."""

from __future__ import annotations

import io
import pickle
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor

from automata.errors import FormatError
from neural._models.pickles import StandIn, simplified
from neural._running.failures import summary

_MAX_NESTING = 8
_MAX_ENTRIES = 2_000_000
_MAX_REPEATED_NUMBERS = 2**22  # As in a start state that was expanded to a batch, and is stored once.
_PICKLES_OF_OLD_FORMAT = 5  # Three headers, the content, and the order of its storages.


def kind_of_file(path: Path) -> Literal["safetensors", "torch", "npz", "onnx"]:
    """What a file holds, by its content. Files that cannot be read get the way to one that can."""
    with path.open("rb") as file:
        head = file.read(64)
    if head.startswith(b"version https://git-lfs"):
        raise FormatError(f"{path} is a Git LFS pointer, not the checkpoint; run git lfs pull")
    if head[8:9] == b"{" and head[5:8] == bytes(3):
        return "safetensors"
    if head.startswith(b"PK"):
        return _kind_of_archive(path)
    if head.startswith(b"\x80"):
        return "torch"
    if head.startswith(b"\x08"):  # The field that every ONNX file starts with: the version of its format.
        return "onnx"
    if head.startswith(b"\x89HDF"):
        raise _from_keras(path)
    raise FormatError(f"{path} is {'not a safetensors, torch, .npz or ONNX file' if head else 'empty'}")


def _kind_of_archive(path: Path) -> Literal["torch", "npz"]:
    with _reading(path), zipfile.ZipFile(path) as archive:
        names, unpacked = archive.namelist(), sum(member.file_size for member in archive.infolist())
    if any(name.endswith("/constants.pkl") for name in names):
        raise FormatError(
            f"{path} is a TorchScript program, which is not run; save model.state_dict() instead"
        )
    if "config.json" in names and any(name.startswith("model.weights.") for name in names):
        raise _from_keras(path)
    if unpacked > 2**28 + 100 * path.stat().st_size:
        raise FormatError(f"{path} would unpack to {unpacked:,} bytes; save it without compression")
    if any(name.endswith("/data.pkl") for name in names):
        return "torch"
    if all(name.endswith(".npy") for name in names):
        return "npz"
    raise FormatError(f"{path} is a zip archive, but not a torch or .npz checkpoint; unpack it first")


def _from_keras(path: Path) -> FormatError:
    if path.name.endswith(".weights.h5"):
        opening = f"build it as m, and run m.load_weights({str(path)!r})"
    else:
        opening = f"run import keras; m = keras.saving.load_model({str(path)!r}, compile=False)"
    # The signature frees the time axis, and spares the call that Keras otherwise wants before an export.
    return FormatError(
        f"{path} is a Keras file, which is read once it is exported to ONNX. With Keras 3 on TensorFlow and "
        f"tf2onnx, or on JAX and jax2onnx, {opening}; x = m.inputs[0]; "
        f"m.export({str(path.with_suffix('.onnx'))!r}, format='onnx', "
        "input_signature=[keras.InputSpec(x.dtype, (None, None, *x.shape[2:]))])"
    )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (FormatError, PermissionError):
        raise
    except Exception as error:  # A damaged file fails anywhere in these readers, and in every way.
        cause = summary(error)[:110]
        raise FormatError(f"{path} is truncated or damaged ({cause}); save or download it again") from None


def read_metadata(path: Path) -> dict[str, str]:
    """The metadata of a safetensors file."""
    with _reading(path), safe_open(path, "pt") as file:
        return dict(file.metadata() or {})


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Every tensor under its dotted name, on the CPU. An optimizer's state is left out."""
    kind = kind_of_file(path)
    with _reading(path):
        if kind == "safetensors":
            return _safetensors(path)
        return dict(_arrays(path) if kind == "npz" else _stored_tensors(path))


def _safetensors(path: Path) -> dict[str, Tensor]:
    with safe_open(path, "pt") as file:
        stored = {name: name for name in file.keys()}  # noqa: SIM118
        # ``save_model`` stores tied weights once, and notes each other name in the metadata.
        notes = (file.metadata() or {}).items()
        tied = {name: kept for name, kept in notes if name.endswith("weight") and kept in stored}
        sources = tied | stored
        return {name: file.get_tensor(sources[name]) for name in sorted(sources, key=_natural)}


def _natural(name: str) -> list[Any]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split("([0-9]+)", name))]


def _arrays(path: Path) -> Iterator[tuple[str, Tensor]]:
    """The arrays of numbers in an ``.npz`` file. Text, such as a saved alphabet, is left out."""
    with np.load(path, allow_pickle=False) as arrays:
        for name in arrays.files:
            try:
                array = arrays[name]
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                raise FormatError(
                    f"{path}: {name} is a pickled Python object, and loading it could run code; save each "
                    "tensor as an array, as in np.savez(path, **model.state_dict())"
                ) from None
            if array.dtype.kind in "biufc":
                yield name, torch.from_numpy(array.astype(array.dtype.newbyteorder("=")))


def _stored_tensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    for count, (name, entry) in enumerate(_entries(_torch_load(path), "", _MAX_NESTING)):
        if count > _MAX_ENTRIES:
            raise FormatError(f"{path} holds over {_MAX_ENTRIES:,} entries; save model.state_dict() alone")
        if not isinstance(entry, Tensor):
            continue
        if entry.is_meta:
            raise FormatError(f"{path}: {name} was saved from the meta device, and holds no values")
        if entry.layout == torch.strided:
            stored = entry.untyped_storage().nbytes() // entry.element_size()
            if entry.numel() > stored + _MAX_REPEATED_NUMBERS:
                raise FormatError(
                    f"{path}: {name} claims the shape {list(entry.shape)}, but the file holds {stored:,} of "
                    "its numbers; save it again with contiguous tensors"
                )
        yield name, entry.detach()


def _entries(content: Any, name: str, depth: int) -> Iterator[tuple[str, Any]]:
    yield name, content
    if depth and isinstance(content, Mapping | list | tuple):
        if isinstance(content, Mapping) and "param_groups" in content:
            return
        for key, value in content.items() if isinstance(content, Mapping) else enumerate(content):
            yield from _entries(value, f"{name}.{key}" if name else str(key), depth - 1)


def _torch_load(path: Path) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"), torch.serialization.safe_globals([StandIn]):
            return torch.load(_with_simple_pickle(path), map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        if held := re.search(r"GLOBAL (\S+)", str(error)):
            raise FormatError(
                f"{path} holds a pickled Python object ({held[1]}), and loading it could run code; "
                "save model.state_dict() instead"
            ) from None
        raise FormatError(
            f"{path} is truncated, damaged, or a pickle that torch.save did not write in protocol 2 or later"
        ) from None


def _with_simple_pickle(path: Path) -> io.BytesIO:
    content = path.read_bytes()
    if not content.startswith(b"PK"):
        return io.BytesIO(simplified(content, _PICKLES_OF_OLD_FORMAT))
    rewritten = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as archive, zipfile.ZipFile(rewritten, "w") as copy:
        for member in archive.infolist():
            if not member.CRC:  # torch can be told to write no checksums.
                del member.CRC
            data = archive.read(member)
            copy.writestr(
                member.filename, simplified(data) if member.filename.endswith("/data.pkl") else data
            )
    rewritten.seek(0)
    return rewritten
