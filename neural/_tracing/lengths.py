"""Looking for a forward pass that is a recurrence on short words, and something else on long ones.

No method can rule that out for Python code. Three are combined, and any doubt withholds a proof:

- ``sizes`` and ``variables`` watch short passes for a decision that will change as words grow.
- The numbers within reach of the code are tried as lengths, and so is one long word.
- At each such length, ``call_profile`` compares the calls that the pass makes with those of a recurrence.
"""

from __future__ import annotations

import pickle
import random
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
import torch

from neural._running.failures import summary
from neural._running.forward import Forward
from neural._tracing.call_profile import SHORT_LENGTHS, CallProfile, first_surprise
from neural._tracing.sizes import SizeWatch
from neural._tracing.user_code import Site
from neural._tracing.variables.watch import SETTLED_POSITION, VariableWatch

LONG_WORD = 8200
_LONG_WORD_FOR_A_FILE = 260  # A file hides no code, and its loops are slow to interpret.
_LONGEST_TEST = 2**15 + 2
_QUICK_PRODUCTS = 2 * 10**9  # The multiplications that the tests may take when a module is wrapped.
_MOST_CALLS = 2002
_WATCHED = 21  # The length of the watched passes.
_BETWEEN = range(SHORT_LENGTHS.stop, _WATCHED + 1)  # No smaller number is a suspect, so each is tried.


@runtime_checkable
class Interpreter(Protocol):
    """Our own module that runs a file. There is no user's code to watch, so it watches the file itself."""

    length_doubt: str | None
    no_bound: int
    """In the file's format, numbers from this one on mean "to the end"."""


class _Watched(NamedTuple):
    sizes: SizeWatch
    variables: VariableWatch

    @classmethod
    def run(cls, forward: Forward, length: int, batch: int, again: bool = False) -> _Watched:
        watched = cls(SizeWatch(forward, length, batch, again), VariableWatch(_LONGEST_TEST - 2))
        with watched.variables.watching():
            watched.sizes.run()
        return watched

    @property
    def numbers(self) -> set[int]:
        return self.sizes.numbers | self.variables.numbers

    @property
    def path(self) -> set[object]:
        return {*self.sizes.totals, *self.variables.lines}


class LengthTest:
    """``doubt`` is the first finding, and ``longest`` the longest word that made the expected calls.

    ``suspicious`` holds the numbers in the code that may be lengths.
    """

    def __init__(self, forward: Forward) -> None:
        self._forward, self.longest = forward, 0
        parts = () if forward.module is None else forward.module.modules()
        self._sign = self._departure = _hidden_code([forward.function, *parts])
        self._suspects: set[int] = set()
        self._short: dict[int, list[CallProfile]] = {1: []}
        """For each size of batch that takes a path of its own through the code."""
        try:
            self._watch()
        except Exception as error:
            self._sign = f"its code could not be watched ({summary(error)})"
            self._suspects = {_WATCHED}
        if isinstance(forward.function, Interpreter):
            self._sign = forward.function.length_doubt or self._sign
            self._suspects = {number for number in self._suspects if number < forward.function.no_bound}
        parameters = [] if forward.module is None else list(forward.module.parameters())
        sizes = {size for tensor in parameters for size in tensor.shape}
        if huge := {number for number in self._suspects - sizes if number + 2 > _LONGEST_TEST}:
            self._sign = (
                self._sign or f"its code holds the number {min(huge):,}, too large to try as a length"
            )
        self.suspicious = tuple(sorted(number for number in self._suspects - sizes if number < _LONGEST_TEST))
        affordable = min(_QUICK_PRODUCTS // (1 + sum(map(torch.numel, parameters))), LONG_WORD)
        between = _BETWEEN if affordable == LONG_WORD else ()
        self._try({number for number in self._suspects - sizes if number <= affordable}, *between)

    @property
    def doubt(self) -> str | None:
        return self._departure or self._sign

    def finish(self) -> None:
        """Try the lengths that take a while, and many calls."""
        is_file = isinstance(self._forward.function, Interpreter)
        self._try(self._suspects, *_BETWEEN, _LONG_WORD_FOR_A_FILE if is_file else LONG_WORD)
        self._departure = self._departure or self._change_with_calls()

    def _change_with_calls(self) -> str | None:
        try:
            call = self._forward.first_other_answer(_MOST_CALLS)
        except Exception as error:
            return f"it fails after some number of calls ({summary(error)})"
        return (
            None if call is None else f"its answer changes with the number of calls, first at call {call:,}"
        )

    def _watch(self) -> None:
        run, random_state = partial(_Watched.run, self._forward), _random_state()
        pair, longer, wider, alone = (
            run(_WATCHED, 2),
            run(_WATCHED + 1, 2),
            run(_WATCHED, 3),
            run(_WATCHED, 1),
        )
        self._compare(pair, longer, "the length", SETTLED_POSITION)
        self._compare(pair, wider, "the size of the batch", 1)
        self._compare(pair, run(_WATCHED, 2, again=True), "the number of calls", 0)
        # A number that changes from pass to pass is no limit.
        constant = pair.numbers & longer.numbers & wider.numbers
        if alone.path != pair.path:
            self._short[2], longer = [], run(_WATCHED + 1, 1)
            self._compare(alone, longer, "the length", SETTLED_POSITION)
            constant |= alone.numbers & longer.numbers
        harmless = {number for number in pair.sizes.fillers | alone.sizes.fillers if number > _LONGEST_TEST}
        self._suspects = {number for number in constant - harmless if number >= _WATCHED}
        self._sign = self._sign or _hidden_code([*pair.variables.functions, *alone.variables.functions])
        if _random_state() != random_state or any(run.variables.drew_random_numbers for run in (pair, alone)):
            self._sign = "it draws random numbers from Python or NumPy"

    def _compare(self, one: _Watched, larger: _Watched, what: str, settled: int) -> None:
        """``settled`` is the largest number with which tracing has seen that size compared both ways."""
        decisions = one.variables.signs(larger.variables, _WATCHED + 1, settled)
        for site, sign in (*one.sizes.signs(larger.sizes), *decisions):
            self._sign = self._sign or f"{site} {sign} {what}"

    def _try(self, numbers: set[int], *others: int) -> None:
        """A limit may act at its own length alone, or only once a word has passed it."""
        lengths = {*numbers, *(number + 2 for number in numbers), *others}
        self._suspects = self._suspects - numbers
        for length in sorted(length for length in lengths if length <= _LONGEST_TEST):
            if self._departure is None:
                self._departure = self._departure_at(length)

    def _departure_at(self, length: int) -> str | None:
        try:
            site = self._surprise_at(length)
        except Exception as error:
            return self._limit(length, error)
        if site is not None:
            return f"on a word of {length:,} symbols, {site} does not do what it does on short words"
        self.longest = max(self.longest, length)
        return None

    def _surprise_at(self, length: int) -> Site | None:
        for batch, short in self._short.items():
            short[:] = short or [CallProfile(self._forward, size, batch).run() for size in SHORT_LENGTHS]
            if site := first_surprise(short, CallProfile(self._forward, length, batch).run(), length):
                return site
        return None

    def _limit(self, fails: int, error: Exception) -> str:
        if not self._forward.fails(np.zeros((1, fails), np.int32)):
            return f"it failed once on a word of {fails:,} symbols ({summary(error)})"
        works = 0
        while fails - works > 1:
            middle = (works + fails) // 2
            if self._forward.fails(np.zeros((1, middle), np.int32)):
                fails = middle
            else:
                works = middle
        word = f"{self._forward.alphabet[0]}^{fails}"
        return f"it fails on {word} ({summary(error)}), so it takes no more than {works:,} such symbols"


def _random_state() -> object:
    return random.getstate(), pickle.dumps(np.random.get_state())  # noqa: NPY002


def _hidden_code(functions: Iterable[object]) -> str | None:
    for part in functions:
        if isinstance(part, torch.jit.ScriptModule | torch.jit.ScriptFunction):
            return "it runs code that is compiled with TorchScript, whose branches cannot be watched"
        if hasattr(part, "_torchdynamo_orig_callable") or getattr(part, "_compiled_call_impl", None):
            return (
                "it is compiled with torch.compile, which may round in other ways; wrap the original module"
            )
    return None
