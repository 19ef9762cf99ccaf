"""Reading the tensors of a checkpoint without running any code from it."""

from __future__ import annotations

import argparse
import pickle
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from automata.errors import FormatError
from neural._running.failures import summary

_MAX_NESTING = 8

# Plain data that training scripts save beside the weights. Building these runs no code from the file.
_SCALAR = np.float64(0).__reduce__()[0]
_ARRAY = np.empty(0).__reduce__()[0]
_HARMLESS: list[Any] = [
    argparse.Namespace,
    torch.torch_version.TorchVersion,
    type(Path()),
    np.dtype,
    np.ndarray,
    _ARRAY,
    (_ARRAY, "numpy.core.multiarray._reconstruct"),
    _SCALAR,
    (_SCALAR, "numpy.core.multiarray.scalar"),
    *(type(np.dtype(code)) for code in "?BiIlfd"),
]


def is_safetensors(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(64)
    if head.startswith(b"version https://git-lfs"):
        raise FormatError(f"{path} is a Git LFS pointer, not the checkpoint; run git lfs pull")
    if head[8:9] == b"{" and head[5:8] == bytes(3):
        return True
    if head.startswith((b"PK", b"\x80")):
        return False
    raise FormatError(f"{path} is {'neither a safetensors nor a torch checkpoint' if head else 'empty'}")


def read_metadata(path: Path) -> dict[str, str]:
    """The metadata of a safetensors file."""
    try:
        with safe_open(path, "pt") as file:
            return dict(file.metadata() or {})
    except SafetensorError as error:
        raise _damaged(path, error) from None


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Every tensor under its dotted name, on the CPU. An optimizer's state is left out."""
    if is_safetensors(path):
        try:
            with safe_open(path, "pt") as file:
                return {name: file.get_tensor(name) for name in sorted(file.keys(), key=_natural)}
        except SafetensorError as error:
            raise _damaged(path, error) from None
    return dict(_flatten(_torch_load(path), "", _MAX_NESTING))


def _torch_load(path: Path) -> Any:
    if _is_torchscript(path):
        raise FormatError(
            f"{path} is a TorchScript program, which is not run; save model.state_dict() instead"
        )
    already = torch.serialization.get_safe_globals()
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            torch.serialization.safe_globals([kind for kind in _HARMLESS if kind not in already]),
            path.open("rb") as file,
        ):
            return torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        if held := re.search(r"GLOBAL (\S+)", str(error)):
            raise FormatError(
                f"{path} holds a pickled Python object ({held[1]}), and loading it could run code; "
                "save model.state_dict() instead"
            ) from None
        raise FormatError(
            f"{path} is truncated, damaged, or a pickle that torch.save did not write"
        ) from None
    except Exception as error:  # A cut-off file fails anywhere in torch's reader.
        raise _damaged(path, error) from None


def _is_torchscript(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith("/constants.pkl") for name in archive.namelist())
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        return False


def _damaged(path: Path, error: Exception) -> FormatError:
    return FormatError(f"{path} is truncated or damaged ({summary(error)[:110]}); save or download it again")


def _flatten(content: Any, name: str, depth: int) -> Iterator[tuple[str, Tensor]]:
    if isinstance(content, Tensor):
        yield name, content.detach()
    elif depth and isinstance(content, Mapping | list | tuple):
        if isinstance(content, Mapping) and "param_groups" in content:
            return
        for key, value in content.items() if isinstance(content, Mapping) else enumerate(content):
            yield from _flatten(value, f"{name}.{key}" if name else str(key), depth - 1)


def _natural(name: str) -> list[Any]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split("([0-9]+)", name))]
