"""Lets the command line hear that a kernel is compiling, without importing Numba to ask."""

from collections.abc import Callable

_waiting: list[Callable[[], None]] = []


def on_first_compile(callback: Callable[[], None]) -> None:
    _waiting[:] = [callback]


def compiling() -> None:
    while _waiting:
        _waiting.pop()()
