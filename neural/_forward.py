"""Calling a user's forward pass: what to feed it, how to read its answer, and leaving it as it was."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from automata._arrays import FloatArray, IntArray
from automata.errors import InputError, OracleError, WordLengthError
from automata.words import Words
from neural._outputs import margins_of, to_numpy
from neural._stepping import indices
from neural._tokens import Tokens

_BATCH_TOKENS = 2**16
_BATCH_TOKEN_PAIRS = 2**24  # Attention takes memory in the square of the length.


@contextmanager
def borrowed(module: nn.Module | None) -> Iterator[None]:
    """Use a module in evaluation mode, then put back every attribute of every submodule.

    That covers each one's own mode, and a hidden state that the forward pass keeps on ``self``.
    """
    before = [(part, dict(vars(part))) for part in (() if module is None else module.modules())]
    try:
        for part, _ in before:
            part.training = False
        with torch.no_grad():
            yield
    finally:
        for part, attributes in before:
            vars(part).clear()
            vars(part).update(attributes)


def placement(
    module: nn.Module | None, device: torch.device | None = None
) -> tuple[torch.device, torch.dtype]:
    """The device and the floating-point type of a module's inputs."""
    for tensor in () if module is None else (*module.parameters(), *module.buffers()):
        if tensor.is_floating_point():
            return tensor.device, tensor.dtype
    return device or torch.device("cpu"), torch.get_default_dtype()


class Squashes(TorchFunctionMode):
    """Watches a pass for sigmoids and softmaxes, to tell whether its outputs are probabilities."""

    def __init__(self) -> None:
        super().__init__()
        self._last: Tensor | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if getattr(func, "__name__", "") in ("sigmoid", "sigmoid_", "softmax", "special_expit"):
            self._last = result
        return result

    def made(self, outputs: Any) -> bool:
        if self._last is None or not isinstance(outputs, Tensor) or not outputs.is_floating_point():
            return False
        return bool(np.isin(to_numpy(outputs), to_numpy(self._last)).all())


@dataclass(frozen=True)
class Forward:
    """One way to call a forward function on words of equal length."""

    function: Callable[..., Any]
    module: nn.Module | None
    tokens: Tokens
    device: torch.device | None = None
    time_first: bool = False
    one_hot: int | None = None
    """The width of the one-hot vectors to feed in place of ids."""
    every_step: bool = False
    """The output has a time axis, whose last entry is the word's."""
    probabilities: bool = False

    def describe(self) -> str:
        axes = "[time, batch" if self.time_first else "[batch, time"
        return f"token ids {axes}]" if self.one_hot is None else f"one-hot vectors {axes}, {self.one_hot}]"

    def encode(self, columns: IntArray) -> Tensor:
        """The ids that are fed for a table of the alphabet's columns, special tokens included."""
        ids = np.asarray(self.tokens.ids)[columns]
        special = [self.tokens.bos, None if columns.shape[1] else self.tokens.empty]
        lead = np.array([token for token in special if token is not None], np.int64)
        return indices(np.hstack([np.tile(lead, (len(ids), 1)), ids]), placement(self.module, self.device)[0])

    def outputs(self, columns: IntArray) -> Tensor:
        """The one or two outputs at the end of each word."""
        return self._last_step(*self._call(columns))

    def _call(self, columns: IntArray) -> tuple[Tensor, int, int]:
        ids = self.encode(columns)
        fed = ids.T.contiguous() if self.time_first else ids
        if self.one_hot is not None:
            fed = torch.eye(self.one_hot, device=ids.device, dtype=placement(self.module)[1])[fed]
        with borrowed(self.module):
            result = self.function(fed, **_companions(self.function, ids))
        return _first_tensor(result), len(ids), ids.shape[1]

    def _has_time_axis(self, result: Tensor, batch: int, time: int) -> bool:
        steps = (time, batch) if self.time_first else (batch, time)
        return result.shape[:2] == steps and result.shape[2:] in ((), (1,), (2,))

    def _last_step(self, result: Tensor, batch: int, time: int) -> Tensor:
        shape = tuple(result.shape)
        if self.every_step and result.numel() in (batch * time, 2 * batch * time):
            if self.time_first:
                return result.reshape(time, batch, -1)[-1]
            return result.reshape(batch, time, -1)[:, -1]
        if result.numel() in (batch, 2 * batch) and (batch == 1 or result.squeeze().shape[0] == batch):
            return result.reshape(batch, -1)
        raise OracleError(
            f"for {batch} words of {time} tokens its output has the shape {list(shape)}, "
            "which is not one or two logits a word"
        )

    def calibrated(self, probabilities: bool | None) -> Forward:
        """This call, knowing whether its outputs have a time axis and whether they are probabilities."""
        columns = np.random.default_rng(0).integers(len(self.tokens.ids), size=(7, 4))
        with Squashes() as squashes:
            called = self._call(columns)
        shaped = replace(self, every_step=self._has_time_axis(*called))
        squashed = squashes.made(shaped._last_step(*called))
        return replace(shaped, probabilities=squashed if probabilities is None else probabilities)

    def empty_margin(self) -> float | None:
        """The margin of the empty word, if the forward pass has one."""
        try:
            margin = margins_of(self.outputs(np.zeros((3, 0), np.int32)), self.probabilities)[0]
        except Exception:  # Models refuse a length of 0 in every way there is.
            return None
        return None if np.isnan(margin) else float(margin)

    def margins(self, words: Words, empty: Callable[[], float] | None = None) -> FloatArray:
        """Each word's margin. Words run in groups of equal length, so padding never plays a part."""
        margins, lengths = np.empty(len(words)), words.lengths
        order = np.argsort(lengths, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
            length = int(lengths[group[0]])
            if length == 0:
                margin = self.empty_margin()
                margins[group] = (empty or _no_empty_word)() if margin is None else margin
                continue
            rows = max(1, min(_BATCH_TOKENS // length, _BATCH_TOKEN_PAIRS // length**2))
            for first in range(0, len(group), rows):
                part = group[first : first + rows]
                columns = words.symbols[words.offsets[part, None] + np.arange(length)]
                margins[part] = self._margins(columns)
        return margins

    def _margins(self, columns: IntArray) -> FloatArray:
        try:
            return margins_of(self.outputs(columns), self.probabilities)
        except (RuntimeError, IndexError, AssertionError) as error:
            length = columns.shape[1]
            message = f"the forward pass failed on words of {length:,} symbols ({summary(error)})"
            raise WordLengthError(message, length) from error


def _no_empty_word() -> float:
    raise OracleError(
        "the forward pass gives no answer for the empty word (it fails, or gives NaN); "
        "pass accepts_empty=True or False to wrap, or the model's bos or empty_token"
    )


def _companions(function: Callable[..., Any], ids: Tensor) -> dict[str, Any]:
    """The arguments after the first that a forward function cannot do without."""
    try:
        signature = inspect.signature(function.forward if isinstance(function, nn.Module) else function)
    except (TypeError, ValueError):
        return {}
    arguments: dict[str, Any] = {}
    for name, parameter in list(signature.parameters.items())[1:]:
        if parameter.default is not parameter.empty or parameter.kind in (
            parameter.VAR_POSITIONAL,
            parameter.VAR_KEYWORD,
        ):
            continue
        if "len" in name.lower() or name.lower() in ("l", "n", "ls", "sizes"):
            arguments[name] = torch.full((len(ids),), ids.shape[1], dtype=torch.int64)
        elif name.lower().startswith(("h", "state")):
            fresh = getattr(function, "init_hidden", None)
            arguments[name] = None if fresh is None else fresh(len(ids))
        else:
            raise InputError(
                f"it needs an argument {name!r}, which is neither the lengths nor a hidden state"
            )
    return arguments


def _first_tensor(result: Any) -> Tensor:
    if isinstance(result, dict) and "logits" in result:
        result = result["logits"]
    while isinstance(result, tuple | list) and result and isinstance(result[0], Tensor | tuple):
        result = result[0]
    return torch.as_tensor(result)


def summary(error: Exception) -> str:
    """A foreign error in one line."""
    line = next(iter(str(error).splitlines()), "")[:200]
    return line if isinstance(error, InputError | OracleError) else f"{type(error).__name__}: {line}"
