"""A recurrent source made of a user's three functions, on torch, NumPy or JAX arrays."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata.alphabet import Alphabet
from automata.errors import InputError, OracleError
from neural._running.outputs import Readout, Scale, are_shares, require_logits, to_numpy
from neural._running.tokens import Tokens


@dataclass(frozen=True)
class FunctionSource:
    """A state here is the user's state, its number of rows, and whether no symbol has been read yet."""

    alphabet: Alphabet
    tokens: Tokens
    begin: Callable[[int], Any]
    advance: Callable[[Any, Any], Any]
    output: Callable[[Any], Any]
    readout: Readout
    context: Callable[[], AbstractContextManager[Any]] = nullcontext

    def start(self, n: int) -> tuple[Any, int, bool]:
        with self.context():
            state = self.begin(n)
        _check_rows("start", state, n)
        return (state if self.tokens.bos is None else self._feed(state, np.full(n, self.tokens.bos))), n, True

    def _feed(self, state: Any, ids: IntArray) -> Any:
        with self.context():
            state = self.advance(state, _indices(ids, next(_arrays(state))))
        _check_rows("step", state, len(ids))
        return state

    def step(self, state: tuple[Any, int, bool], symbols: IntArray) -> tuple[Any, int, bool]:
        # The user's step may write into the state that it is given, so it gets a copy.
        own = self.select(state, np.arange(state[1]))[0]
        return self._feed(own, np.asarray(self.tokens.ids)[symbols]), state[1], False

    def select(self, state: tuple[Any, int, bool], rows: IntArray) -> tuple[Any, int, bool]:
        return _map(lambda array: array[_indices(rows, array)], state[0]), len(rows), state[2]

    def features(self, state: tuple[Any, int, bool]) -> FloatArray:
        parts = [to_numpy(array).reshape(state[1], -1) for array in _arrays(state[0])]
        return np.hstack(parts, dtype=np.result_type(np.float32, *parts))

    def outputs(self, state: tuple[Any, int, bool]) -> Any:
        own, n, fresh = state
        for token in (self.tokens.empty if fresh else None, self.tokens.eos):
            if token is not None:
                own = self._feed(self.select((own, n, fresh), np.arange(n))[0], np.full(n, token))
        with self.context():
            outputs = self.output(own)
        shape = tuple(np.shape(outputs))
        if len(shape) > 2 or (shape[:1] != (n,) and not (n == 1 and len(shape) < 2)):
            raise OracleError(
                f"output must give the logits of each row, but for {n} rows its shape is {shape}"
            )
        try:
            self.readout.check_width(math.prod(shape) // max(n, 1) or 2)
        except InputError as error:
            raise InputError(f"cannot use the output function: {error}") from None
        return outputs

    def with_scale(self, scale: Scale) -> FunctionSource:
        return replace(self, readout=replace(self.readout, scale=scale))

    def assumptions(self) -> tuple[str, ...]:
        width = math.prod(np.shape(self.outputs(self.start(1))))
        return (*self.tokens.assumptions, *self.readout.assumptions(width))

    def empty_logits(self) -> FloatArray:
        return np.asarray(self.logits_at(self.start(1))[0])

    def logits_at(self, state: tuple[Any, int, bool]) -> FloatArray:
        return self.readout.logits(to_numpy(self.outputs(state)).reshape(state[1], -1))

    def margin(self, state: tuple[Any, int, bool]) -> FloatArray:
        return self.logits_at(state)[:, 0]


def _check_rows(name: str, state: Any, n: int) -> None:
    shapes = [tuple(np.shape(array)) for array in _arrays(state)]
    if not shapes or any(shape[:1] != (n,) for shape in shapes):
        raise OracleError(
            f"{name} must give an array, or a tuple of arrays, with the batch as the first axis; "
            f"for {n} words it gave the shapes {shapes}"
        )


def _arrays(state: Any) -> Iterator[Any]:
    if isinstance(state, tuple | list):
        for part in state:
            yield from _arrays(part)
    else:
        yield state


def _map(function: Callable[[Any], Any], state: Any) -> Any:
    if not isinstance(state, tuple | list):
        return function(state)
    parts = [_map(function, part) for part in state]
    return getattr(state, "_make", type(state))(parts)


def _indices(values: IntArray, like: Any) -> Any:
    """Integers as the kind of array, and on the device, that a state uses."""
    torch, wide = sys.modules.get("torch"), values.astype(np.int64)
    return torch.from_numpy(wide).to(like.device) if torch and isinstance(like, torch.Tensor) else wide


def numpy_calibrated(source: FunctionSource, probabilities: bool | None) -> FunctionSource:
    """Outside torch a sigmoid cannot be seen, so only the range of the outputs can tell."""
    if probabilities is None:
        rng, state, seen = np.random.default_rng(0), source.start(64), []
        for _ in range(12):
            seen.append(to_numpy(source.outputs(state)))
            state = source.step(state, rng.integers(len(source.alphabet), size=64))
        if seen[0].size == 64:
            require_logits(np.array(seen))
        probabilities = source.readout.task != "accept" and are_shares(np.array(seen))
    return source.with_scale("probabilities" if probabilities else "logits")
