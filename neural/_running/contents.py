"""What a module holds, to notice a change to it or to undo one. Every batch of queries takes this look."""

from collections import deque
from collections.abc import Iterator, Sequence, Sized
from contextlib import suppress
from functools import partial
from itertools import chain
from logging import Logger
from operator import is_
from queue import Queue
from threading import Thread
from types import BuiltinMethodType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.nn.modules.module import _global_forward_hooks, _global_forward_pre_hooks

MOST_SETTINGS = 256  # A larger collection is data, such as a vocabulary.
_DEPTH = 3  # As far down as a field of a configuration object.
_TORCHS_OWN = frozenset({*vars(nn.Module()), "_flat_weights", "_flat_weight_refs"})
_SCALARS = (int, float, str, np.number, np.bool_)
_SEQUENCES = (list, tuple, deque, bytearray)
_MAPPINGS = (dict, MappingProxyType)
_COLLECTIONS = (*_SEQUENCES, *_MAPPINGS, set)
# These belong to the whole program, and other threads may be changing them.
_SHARED = (type, FunctionType, MethodType, ModuleType, Logger, Queue, Thread)


class Contents:
    """A module at one moment, but for the numbers in its tensors.

    Attributes:
        settings: Each part's class, children, hooks and own attributes, and the members of those classes.
        tensors: All that it holds.
        reads_outside: Whether it has a hook of the user's, or a method of some other object.
        has_data: Whether it holds a collection that is too large to be looked into.
    """

    def __init__(self, module: nn.Module | None) -> None:
        parts = [] if module is None else list(module.modules())
        held = Attributes(parts)
        self._arrays, self._digests = held.arrays, _digests(held.arrays)
        hooks = [_global_forward_hooks, _global_forward_pre_hooks]
        hooks += [table for part in parts for table in (part._forward_hooks, part._forward_pre_hooks)]
        has_hooks = any(_is_users(type(hook)) for table in hooks for hook in table.values())
        self.reads_outside, self.has_data = has_hooks or held.has_foreign_methods, held.has_data
        kinds = [*map(type, parts), *map(type, held.helpers), *held.classes]
        classes = {id(base): base for kind in kinds for base in kind.__mro__}.values()
        tables: list[Any] = [*hooks, *map(vars, filter(_is_users, classes))]
        tables += [part._modules for part in parts]
        self.settings: list[Any] = [held.settings, self._digests, *map(type, parts)]
        self.settings += [[(name, _Itself(value)) for name, value in table.items()] for table in tables]
        tensors: list[Tensor | None] = [*held.tensors]
        holders: list[Any] = [*tables, *held.holders]
        for part in parts:
            for name, tensor in (*part._parameters.items(), *part._buffers.items()):
                self.settings.append((name, tensor is None))
                tensors.append(tensor)
            # A recurrent layer runs on its own list of weights, in which a user may replace one.
            flat_weights = vars(part).get("_flat_weights", ())
            for weight in flat_weights:
                if type(weight) is nn.Parameter:
                    self.settings.append(_Itself(weight))
                else:
                    tensors.append(weight)
            holders += [vars(part), part._parameters, part._buffers, flat_weights]
        self.tensors = [tensor for tensor in tensors if tensor is not None]
        # TorchScript's tables make their members anew at each look.
        is_listable = not held.has_data and all(isinstance(holder, _COLLECTIONS) for holder in holders)
        self._members = _Members([*parts, *held.helpers], holders) if is_listable else None

    def is_untouched(self) -> bool:
        """If so, a new ``Contents`` would equal this one, and take several times as long to say so."""
        if self._members is None or not self._members.are_same():
            return False
        return _digests(self._arrays) == self._digests


def _digests(arrays: list[np.ndarray[Any, Any]]) -> list[int]:
    return [hash(array.tobytes()) for array in arrays]


def _is_users(kind: type) -> bool:
    return kind is not object and not str(kind.__module__).startswith("torch.")


class _Itself:
    """Equal only for the very same object. It keeps that alive, or a new one could take its ``id``."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Itself) and other._value is self._value


def _name(key: Any) -> Any:
    """A key may be a tensor, whose ``==`` gives no truth value."""
    return key if isinstance(key, _SCALARS) else _Itself(key)


class _Members:
    """The class and the ``__dict__`` of some objects, and the very keys and items in some collections."""

    def __init__(self, owners: list[Any], holders: list[Any]) -> None:
        self._owners, self._holders, self._sizes = owners, holders, list(map(len, holders))
        self._filled = [holder for holder in holders if holder]
        self._dicts = [holder for holder in self._filled if isinstance(holder, _MAPPINGS)]
        self._members = list(self._now())

    def _now(self) -> Iterator[Any]:
        values = [holder.values() for holder in self._dicts]
        return chain(map(type, self._owners), map(vars, self._owners), *self._filled, *values)

    def are_same(self) -> bool:
        return list(map(len, self._holders)) == self._sizes and all(map(is_, self._now(), self._members))


class Attributes:
    """What the parts of a module keep in plain attributes, where torch does not look.

    Attributes:
        tensors, arrays: Those found, in collections and helper objects too.
        holders: The collections that can change, among them each helper object's ``__dict__``.
        helpers: Those objects.
        classes: Those that are themselves held.
        has_foreign_methods: Whether a method of an object that is no part is held. That is not looked into.
        has_data: Whether a collection was too large to be looked into.
        settings: A copy of all else, to compare with a later one.
    """

    def __init__(self, parts: list[nn.Module]) -> None:
        self.tensors: list[Tensor] = []
        self.arrays: list[np.ndarray[Any, Any]] = []
        self.holders: list[Any] = []
        self.helpers: list[Any] = []
        self.classes: list[type] = []
        self.has_data = self.has_foreign_methods = False
        self._parts = set(map(id, parts))
        self.settings = [
            [
                (name, self._snapshot(value, _DEPTH))
                for name, value in vars(part).items()
                if name not in _TORCHS_OWN
            ]
            for part in parts
        ]

    def _snapshot(self, value: Any, depth: int) -> Any:
        if value is None or isinstance(value, _SCALARS):
            return repr(value)
        if isinstance(value, _SEQUENCES):
            return self._sequence(value, depth) if depth else _Itself(value)
        if isinstance(value, Tensor):
            self.tensors.append(value)
            return Tensor
        if isinstance(value, np.ndarray | np.void):
            self.arrays.append(np.asarray(value))
            return np.ndarray
        if isinstance(value, set) and not self._is_data(value):
            self.holders.append(value)
            return frozenset(value)
        owner = value.__self__ if isinstance(value, MethodType | BuiltinMethodType) else None
        self.has_foreign_methods |= not self._ends_the_walk(owner)
        self.classes += [each for each in (value, owner) if isinstance(each, type)]
        if not depth or self._ends_the_walk(value):
            return _Itself(value)
        pieces = (value.func, value.args, value.keywords) if isinstance(value, partial) else ()
        return self._fields(value, depth), [self._snapshot(piece, depth) for piece in pieces]

    def _ends_the_walk(self, value: Any) -> bool:
        return value is None or isinstance(value, _SHARED) or id(value) in self._parts

    def _fields(self, value: Any, depth: int) -> Any:
        tables = [value] if isinstance(value, dict) else []
        look_up: Any = type(value).__getattribute__  # A ``__getattr__`` of its own may raise anything.
        with suppress(AttributeError):
            tables.append(look_up(value, "__dict__"))
        if not tables or any(map(self._is_data, tables)):
            return _Itself(value)
        self.holders += tables
        if tables[-1] is not value:
            self.helpers.append(value)
        # What a callable does need not show in its fields.
        kind = _Itself(value) if callable(value) else type(value)
        items = chain.from_iterable(table.items() for table in tables)
        return kind, [(_name(key), self._snapshot(item, depth - 1)) for key, item in items]

    def _is_data(self, collection: Sized) -> bool:
        is_large = len(collection) > MOST_SETTINGS
        self.has_data |= is_large
        return is_large

    def _sequence(self, items: Sequence[Any], depth: int) -> Any:
        if self._is_data(items):
            self.tensors += [
                item for item in items if not isinstance(item, _SCALARS) and isinstance(item, Tensor)
            ]
            return _Itself(items)
        if not isinstance(items, tuple):
            self.holders.append(items)
        return type(items), [self._snapshot(item, depth - 1) for item in items]
