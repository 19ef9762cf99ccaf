"""Looking for a forward pass that is a recurrence on short words, and something else on long ones.

No method can rule that out for Python code. Three are combined, and any doubt withholds a proof:

- ``sizes`` and ``variables`` watch short passes for a decision that will change as words grow.
- The numbers within reach of the code are tried as lengths, and so is one long word.
- At each such length, ``call_profile`` compares the calls that the pass makes with those of a recurrence.
"""

from __future__ import annotations

from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np
import torch
from torch import nn

from neural._running.failures import summary
from neural._running.forward import Forward
from neural._tracing.call_profile import SHORT_LENGTHS, CallProfile, first_surprise
from neural._tracing.sizes import SizeWatch
from neural._tracing.variables import VariableWatch

LONG_WORD = 8200
_LONG_WORD_FOR_A_FILE = 260  # A file hides no code, and its loops are slow to interpret.
_LONGEST_TEST = 2**15 + 2
_QUICK_PRODUCTS = 2 * 10**9  # The multiplications that the tests may take when a module is wrapped.
_WATCHED = 21  # The length of the watched passes.


@runtime_checkable
class Interpreter(Protocol):
    """Our own module that runs a file. There is no user's code to watch, so it watches the file itself."""

    length_doubt: str | None
    no_bound: int
    """In the file's format, numbers from this one on mean "to the end"."""


class LengthTest:
    """``doubt`` is the first finding, and ``longest`` the longest word that made the expected calls.

    ``suspicious`` holds the numbers in the code that may be lengths.
    """

    def __init__(self, forward: Forward) -> None:
        self._forward, self.longest = forward, 0
        self._sign = self._departure = _hidden_code(forward)
        self._suspects: set[int] = set()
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
        self._try({number for number in self._suspects - sizes if number <= affordable})

    @property
    def doubt(self) -> str | None:
        return self._departure or self._sign

    def finish(self) -> None:
        """Try the lengths that take a while."""
        is_file = isinstance(self._forward.function, Interpreter)
        self._try(self._suspects, _LONG_WORD_FOR_A_FILE if is_file else LONG_WORD)

    def _watch(self) -> None:
        watches = []
        for length, batch in ((_WATCHED, 2), (_WATCHED + 1, 2), (_WATCHED, 3)):
            sizes, variables = SizeWatch(self._forward, length, batch), VariableWatch(_LONGEST_TEST - 2)
            with variables.watching():
                sizes.run()
            watches.append((sizes, variables))
        (sizes, variables), longer, wider = watches
        for larger, size in ((longer, "the length"), (wider, "the size of the batch")):
            for site, sign in (*sizes.signs(larger[0]), *variables.signs(larger[1], _WATCHED + 1)):
                self._sign = self._sign or f"{site} {sign} {size}"
        # A number that changes from pass to pass is no limit.
        constant = set.intersection(*(a.numbers | b.numbers for a, b in watches))
        harmless = {number for number in sizes.fillers if number > _LONGEST_TEST}
        self._suspects = {number for number in constant - harmless if number >= _WATCHED}

    @cached_property
    def _short(self) -> list[CallProfile]:
        return [CallProfile(self._forward, length).run() for length in SHORT_LENGTHS]

    def _try(self, numbers: set[int], *others: int) -> None:
        """A limit may act at its own length alone, or only once a word has passed it."""
        lengths = {*numbers, *(number + 2 for number in numbers), *others}
        self._suspects = self._suspects - numbers
        for length in sorted(length for length in lengths if length <= _LONGEST_TEST):
            if self._departure is None:
                self._departure = self._departure_at(length)

    def _departure_at(self, length: int) -> str | None:
        try:
            site = first_surprise(self._short, CallProfile(self._forward, length).run(), length)
        except Exception as error:
            return self._limit(length, error)
        if site is not None:
            return f"on a word of {length:,} symbols, {site} does not do what it does on short words"
        self.longest = max(self.longest, length)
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


def _hidden_code(forward: Forward) -> str | None:
    parts: list[nn.Module] = [] if forward.module is None else list(forward.module.modules())
    for part in (forward.function, *parts):
        if isinstance(part, torch.jit.ScriptModule | torch.jit.ScriptFunction):
            return "it is compiled with TorchScript, whose branches cannot be watched"
        if hasattr(part, "_torchdynamo_orig_callable") or getattr(part, "_compiled_call_impl", None):
            return (
                "it is compiled with torch.compile, which may round in other ways; wrap the original module"
            )
    return None
