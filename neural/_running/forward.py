"""Calling a user's forward pass: what to feed it, and how to read its answer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from automata._shared.arrays import FloatArray, IntArray
from automata.alphabet import Alphabet
from automata.errors import OracleError, WordLengthError
from automata.words import Words
from neural._running.arguments import Arguments
from neural._running.borrowing import borrowed, same_tensors
from neural._running.contents import Contents
from neural._running.devices import CPU, checked_lookups, indices, placement
from neural._running.failures import ForwardError, shown, summary
from neural._running.layout import TRIAL_BATCH, OutputAxes
from neural._running.long_words import in_pieces_if_long
from neural._running.outputs import Readout
from neural._running.tokens import Tokens
from neural._running.watching import Watcher

Feed: TypeAlias = Literal["token ids", "one-hot vectors", "numbers", "numbers with an axis of 1"]
Batching: TypeAlias = Literal["together", "in batches of one", "with no batch axis"]

_BATCH_TOKENS = 2**16
_BATCH_TOKEN_PAIRS = 2**24  # Attention takes memory in the square of the length.
_BATCH_OUTPUTS = 2**25


@dataclass(frozen=True)
class Forward:
    """One way to call a forward function on words of equal length."""

    function: Callable[..., Any]
    module: nn.Module | None
    alphabet: Alphabet
    tokens: Tokens
    device: torch.device | None = None
    readout: Readout = Readout()  # noqa: RUF009
    feed: Feed = "token ids"
    one_hot_width: int = 0
    time_first: bool = False
    stepwise: bool = False
    """The function takes one symbol and a state, and returns its output and the next state."""
    batching: Batching = "together"
    arguments: Arguments = Arguments()  # noqa: RUF009
    layout: OutputAxes = OutputAxes()  # noqa: RUF009
    alters_weights: bool = False
    unused: tuple[str, ...] = ()
    """The module's parameters that play no part in this call."""

    @property
    def assumptions(self) -> tuple[str, ...]:
        sentences = [*self.tokens.assumptions, *self.arguments.assumptions(self.function)]
        if self.feed.startswith("numbers"):
            sentences.append("each symbol is fed as one number, its token id")
        if self.unused:
            sentences.append(f"the forward pass has no use for {', '.join(self.unused[:8])}")
        return (*sentences, *self.readout.assumptions(self.layout.width))

    def describe(self) -> str:
        axes = (
            ", one step at a time"
            if self.stepwise
            else " [time, batch]"
            if self.time_first
            else " [batch, time]"
        )
        return f"{self.feed}{axes}" + ("" if self.batching == "together" else f", {self.batching}")

    def encode(self, columns: IntArray) -> Tensor:
        """The ids that are fed for a table of the alphabet's columns, special tokens included."""
        before, after = (
            np.tile(np.array(special, np.int64), (len(columns), 1))
            for special in (self.tokens.before(columns.shape[1]), self.tokens.after)
        )
        ids = np.hstack([before, np.asarray(self.tokens.ids)[columns], after])
        return indices(ids, placement(self.module, self.device)[0])

    def outputs(self, columns: IntArray) -> Tensor:
        """The outputs at the end of each word."""
        return self.outputs_of(self.encode(columns))

    def outputs_of(self, ids: Tensor, earlier: Sequence[Tensor] = ()) -> Tensor:
        """The call finds the module as calls on the ``earlier`` batches, of as many words, have left it."""
        return self.layout.last_step(self._call(ids, earlier), len(ids))

    def _call(self, ids: Tensor, earlier: Sequence[Tensor] = ()) -> Tensor:
        results, calls = [], (*earlier, ids)
        turns = (
            [calls] if self.batching == "together" else zip(*(each.split(1) for each in calls), strict=True)
        )
        for *before, batch in turns:
            with (
                borrowed(self.module, self.alters_weights),
                checked_lookups(ids.device),
                in_pieces_if_long(ids.shape[1]),
            ):
                for other in before:
                    self._run(other.clone())
                # The result may be a tensor of the module's own, which is about to be put back.
                results.append(self._run(batch.clone()).clone())
        return results[0] if self.batching == "together" else torch.stack(results)

    def first_other_answer(self, most_calls: int) -> int | None:
        """The first of many calls on one word whose result differs, if nothing is put back between them.

        If the second call is seen to leave the module as the first did, no more are made.
        """
        ids = self.encode(np.arange(3)[None] % len(self.alphabet))
        with borrowed(self.module, self.alters_weights), checked_lookups(ids.device):
            first, left = self._run(ids.clone()).clone(), Contents(self.module)
            tensors = [tensor.clone() for tensor in left.tensors]
            for call in range(2, most_calls + 1):
                if not same_tensors([self._run(ids.clone())], [first]):
                    return call
                now = Contents(self.module) if call == 2 and not left.has_data else None
                if now and now.settings == left.settings and same_tensors(now.tensors, tensors):
                    break
        return None

    def _run(self, ids: Tensor) -> Tensor:
        fed, dtype = ids.T.contiguous() if self.time_first else ids, placement(self.module)[1]
        if self.feed == "one-hot vectors":
            fed = (fed[..., None] == torch.arange(self.one_hot_width, device=ids.device)).to(dtype)
        elif self.feed != "token ids":
            fed = fed.to(dtype) if self.feed == "numbers" else fed.to(dtype)[..., None]
        if self.batching == "with no batch axis":
            fed = fed[0]
        others = self.arguments.of(self.function, ids, self.time_first)
        if not self.stepwise:
            return _first_tensor(self.function(fed, **others))
        name = self.arguments.state_name(self.function)
        for step in fed.unbind(1):
            output, others[name] = _output_and_state(self.function(step, **others), others[name])
        return _first_tensor(output)

    def calibrated(self, probabilities: bool | None) -> Forward:
        """This call, knowing the axes of its outputs, and on what scale they are."""
        columns = np.random.default_rng(0).integers(len(self.tokens.ids), size=(TRIAL_BATCH, 5))
        weights = [] if self.module is None else list(self.module.parameters())
        with borrowed(self.module, alters_weights=True):
            before, longer = [weight.clone() for weight in weights], self._call(self.encode(columns))
            alters_weights = not same_tensors(weights, before)
            with Watcher() as watcher:
                result = self._call(self.encode(columns[:, :-1]))
        layout = OutputAxes.of(result.shape, longer.shape, self.time_first)
        self.readout.check_width(layout.width)
        scale = watcher.scale_of(layout.last_step(result, TRIAL_BATCH), probabilities, self.readout.task)
        unused = () if self.module is None else tuple(watcher.untouched(self.module))
        readout = replace(self.readout, scale=scale)
        return replace(self, layout=layout, readout=readout, alters_weights=alters_weights, unused=unused)

    def _logits(self, columns: IntArray) -> FloatArray:
        return self.readout.logits(self.outputs(columns))

    def empty_logits(self) -> FloatArray | None:
        """The logits of the empty word, if the forward pass has any."""
        try:
            logits = self._logits(np.zeros((3, 0), np.int32))[0]
        except Exception:  # Models refuse a length of 0 in every way there is.
            return None
        return None if np.isnan(logits).any() else np.asarray(logits)

    def logits(self, words: Words, empty: Callable[[], FloatArray]) -> FloatArray:
        """Each word's logits. Words run in groups of equal length, so padding never plays a part."""
        parts, lengths = [], words.lengths
        order = np.argsort(lengths, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
            length = int(lengths[group[0]])
            if length == 0:
                parts.append(np.tile(empty(), (len(group), 1)))
                continue
            numbers = length * self.layout.width if self.layout.axes != "batch" else 1
            rows = min(_BATCH_TOKENS // length, _BATCH_TOKEN_PAIRS // length**2, _BATCH_OUTPUTS // numbers)
            for part in np.split(group, range(max(rows, 1), len(group), max(rows, 1))):
                parts.append(self._in_parts(words.symbols[words.offsets[part, None] + np.arange(length)]))
        return np.concatenate(parts)[np.argsort(order)]

    def _in_parts(self, columns: IntArray) -> FloatArray:
        """A batch that fails is halved, since devices run out of memory with all kinds of errors."""
        try:
            return self._logits(columns)
        except OracleError:
            raise
        except Exception as error:
            failure = error.with_traceback(None) if len(columns) > 1 else error  # Its frames hold the memory.
        if not isinstance(failure, MemoryError | torch.OutOfMemoryError) and not self.fails(columns):
            raise self._failure_on(columns[0], "once, and not again, on a batch that starts with", failure)
        if len(columns) > 1:
            return np.concatenate([self._in_parts(half) for half in np.array_split(columns, 2)])
        length = columns.shape[1]
        others = [np.zeros_like(columns), np.full_like(columns, len(self.alphabet) - 1)]
        others.append(np.random.default_rng(0).integers(len(self.alphabet), size=columns.shape))
        if not all(map(self.fails, others)):
            raise self._failure_on(columns[0], "on the word", failure)
        message = f"the forward pass failed on words of {length:,} symbols ({summary(failure)})"
        raise WordLengthError(message, length) from failure

    def fails(self, columns: IntArray) -> bool:
        try:
            self.outputs(columns)
        except Exception:  # The caller reports the first failure.
            return True
        return False

    def _failure_on(self, columns: IntArray, where: str, cause: Exception) -> ForwardError:
        word = shown(self.alphabet, self.alphabet.decode(columns.tolist()))
        error = ForwardError(f"the forward pass failed {where} {word} ({summary(cause)})")
        error.__cause__ = cause
        return error


def _output_and_state(result: Any, state: Any) -> tuple[Any, Any]:
    """What a single step returns, in either order. The state is the part that has the old one's shape."""
    first, *rest = result
    second = rest[0] if len(rest) == 1 else tuple(rest)
    is_swapped = not isinstance(first, Tensor) or (
        isinstance(state, Tensor) and first.shape == state.shape != getattr(second, "shape", None)
    )
    return (second, first) if is_swapped else (first, second)


def _first_tensor(result: Any) -> Tensor:
    if isinstance(result, dict) and len(result) == 1:
        (result,) = result.values()
    result = result.get("logits", result) if isinstance(result, dict) else getattr(result, "logits", result)
    while isinstance(result, tuple | list) and result and not isinstance(result[0], Number | np.generic):
        result = result[0] if result[0] is not None else result[1:]
    if isinstance(result, dict):
        raise OracleError(f"it returns a dict of {list(result)}, with no entry 'logits'")
    return result if isinstance(result, Tensor) else torch.as_tensor(result, device=CPU)
