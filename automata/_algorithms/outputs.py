"""Arrays of outputs: Booleans for a DFA, int64 where every output is an integer, and objects otherwise."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from automata.errors import InputError

Output: TypeAlias = int | str
OutputArray: TypeAlias = NDArray[Any]

_INT64 = range(-(2**63), 2**63)


def output_array(name: str, outputs: Iterable[Output]) -> OutputArray:
    """A checked copy of the argument ``name``. True and False become 1 and 0."""
    if isinstance(outputs, np.ndarray) and outputs.ndim == 1 and np.can_cast(outputs.dtype, np.int64):
        return outputs.astype(np.int64)
    listed = outputs.tolist() if hasattr(outputs, "tolist") else outputs
    if not isinstance(listed, Iterable) or isinstance(listed, set | frozenset | dict):
        raise InputError(f"{name} must be a list of integers or strings, not {outputs!r:.60}")
    checked = [_output(name, output) for output in listed]
    numeric = all(isinstance(output, int) and output in _INT64 for output in checked)
    return np.array(checked, np.int64 if numeric else object)


def _output(name: str, output: object) -> Output:
    if isinstance(output, str):
        return str(output)
    if isinstance(output, Integral | np.bool_):
        return int(output)
    raise InputError(f"{name} holds {output!r:.60}, but an output is an integer or a string")


def distinct(outputs: OutputArray) -> tuple[Output, ...]:
    """The outputs that occur, sorted, integers before strings."""
    return tuple(sorted(set(outputs.tolist()), key=lambda output: (isinstance(output, str), output)))


def comparable(outputs: OutputArray) -> OutputArray:
    """Numbers that a kernel can compare, equal just where the outputs are."""
    if outputs.dtype != object:
        return outputs
    numbers: dict[Output, int] = {}
    return np.array([numbers.setdefault(output, len(numbers)) for output in outputs.tolist()], np.int64)


def numbered(outputs: OutputArray) -> NDArray[np.int32]:
    """The outputs as the numbers from 0 up, with none left out."""
    if outputs.dtype == np.bool_:  # No need to sort.
        return np.asarray(outputs != outputs[0], np.int32)
    return np.unique(comparable(outputs), return_inverse=True)[1].astype(np.int32)
