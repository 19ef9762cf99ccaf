"""How much a file may ask for. A few bytes can describe a tensor of any size, or a loop without end."""

import math
from collections.abc import Iterable

from automata.errors import InputError

MAX_NUMBERS = 2**28
MAX_ROWS = 2**21
MAX_NODES = 200_000

_STEPS_FOR_ANY_WORD = 2_000
_STEPS_FOR_EACH_TOKEN = 100


class TooLarge(InputError):
    """A file asks for more memory or time than a classifier of words can need."""


def check_size(shape: Iterable[int]) -> None:
    if (count := math.prod(shape)) > MAX_NUMBERS:
        raise TooLarge(f"it asks for {count:,} numbers at once, and the limit is {MAX_NUMBERS:,}")


class StepCount:
    """The steps that loops and recurrent layers have taken in one pass over words of some length."""

    def __init__(self, length: int) -> None:
        self.taken = 0
        self._length = length

    def take(self, steps: int) -> None:
        self.taken += steps
        if self.taken > (most := _STEPS_FOR_ANY_WORD + _STEPS_FOR_EACH_TOKEN * self._length):
            raise TooLarge(f"its loops take over {most:,} steps for a word of length {self._length:,}")
