"""Calling a user's forward pass: what to feed it, how to read its answer, and leaving it as it was."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from automata._shared.arrays import FloatArray, IntArray
from automata.errors import InputError, OracleError, WordLengthError
from automata.words import Words
from neural._running.devices import CPU, checked_lookups, indices, placement
from neural._running.failures import summary
from neural._running.outputs import margins_of
from neural._running.tokens import Tokens
from neural._wrapping.watching import Watcher

_LENGTHS = re.compile(r"(?!max|min).*len(s|gths?)?|ls?|n|sizes")
_HIDDEN = re.compile(r"(\w+_)?(h|hc|hx|h_?0|hid|hidden|states?)(_\w+)?")
_MAKES_STATE = re.compile(r"(get_)?(init|initial|begin)_?(hidden|state|hidden_?state)s?")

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
    lengths_on: torch.device = CPU
    """Packing wants the lengths on the CPU, and a mask wants them beside the words."""
    every_step: bool = False
    """The output has a time axis, whose last entry is the word's."""
    probabilities: bool = False
    unused: tuple[str, ...] = ()
    """The module's parameters that play no part in this call."""

    @property
    def assumptions(self) -> tuple[str, ...]:
        idle = f"the forward pass has no use for {', '.join(self.unused[:8])}"
        read = "the outputs are probabilities, and above 0.5 accepts"
        return (*self.tokens.assumptions, *[idle] * bool(self.unused), *[read] * self.probabilities)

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
        with borrowed(self.module), checked_lookups(self.module, ids.device):
            result = self.function(fed, **_companions(self.function, ids, self.lengths_on))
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
        with Watcher() as watcher:
            called = self._call(columns)
        unused = () if self.module is None else tuple(watcher.untouched(self.module))
        shaped = replace(self, every_step=self._has_time_axis(*called), unused=unused)
        outputs = shaped._last_step(*called)
        return replace(
            shaped,
            probabilities=watcher.saw_probabilities(outputs) if probabilities is None else probabilities,
        )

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
        except (OracleError, MemoryError):
            raise
        except Exception as error:
            if isinstance(error, torch.OutOfMemoryError) and len(columns) > 1:
                error.__traceback__ = None  # Its frames hold the memory.
                return np.concatenate([self._margins(half) for half in np.array_split(columns, 2)])
            length = columns.shape[1]
            message = f"the forward pass failed on words of {length:,} symbols ({summary(error)})"
            raise WordLengthError(message, length) from error


def _no_empty_word() -> float:
    raise OracleError(
        "the forward pass gives no answer for the empty word (it fails, or gives NaN); "
        "give the model's bos or empty token, or call wrap with accepts_empty=True or False "
        "(for the command line, in your factory)"
    )


def _companions(function: Any, ids: Tensor, lengths_on: torch.device) -> dict[str, Any]:
    """The lengths and the hidden state, if a forward function takes them after its input."""
    owner = function.module if isinstance(function, nn.DataParallel) else function
    try:
        signature = inspect.signature(owner.forward if isinstance(owner, nn.Module) else owner)
    except (TypeError, ValueError):
        return {}
    arguments: dict[str, Any] = {}
    for name, parameter in list(signature.parameters.items())[1:]:
        required = parameter.default is parameter.empty
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if _LENGTHS.fullmatch(name.lower()) and (required or parameter.default is None):
            arguments[name] = torch.full((len(ids),), ids.shape[1], dtype=torch.int64, device=lengths_on)
        elif _HIDDEN.fullmatch(name.lower()) and (required or parameter.default is None):
            arguments[name] = _fresh_state(owner, len(ids))
        elif required:
            raise InputError(f"it needs an argument {name!r}, which is not the lengths or a hidden state")
    return arguments


def _fresh_state(module: Any, batch: int) -> Any:
    """What the module's own ``init_hidden`` or the like gives, or None if it has no such method."""
    names = [name for name in dir(type(module)) if _MAKES_STATE.fullmatch(name.lower())]
    make = getattr(module, names[0]) if names else None
    if not inspect.ismethod(make):
        return None
    parameters = inspect.signature(make).parameters
    options = {"device": placement(module)[0]} if "device" in parameters else {}
    if len(parameters) > len(options):
        return make(batch, **options)

    def widened(part: Tensor) -> Tensor:
        return part[..., :1, :].expand(*part.shape[:-2], batch, -1).contiguous()

    state = make(**options)
    return tuple(map(widened, state)) if isinstance(state, tuple | list) else widened(state)


def _first_tensor(result: Any) -> Tensor:
    result = result.get("logits", result) if isinstance(result, dict) else getattr(result, "logits", result)
    while isinstance(result, tuple | list) and result and not isinstance(result[0], Number | np.generic):
        result = result[0] if result[0] is not None else result[1:]
    if isinstance(result, dict):
        raise OracleError(f"it returns a dict of {list(result)}, with no entry 'logits'")
    return result if isinstance(result, Tensor) else torch.as_tensor(result, device=CPU)
