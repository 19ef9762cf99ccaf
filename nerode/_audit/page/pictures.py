"""A machine on the page: a diagram, or else a table, or else a summary."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

from markupsafe import Markup

from automata.alphabet import Word
from automata.dfa import DFA
from automata.drawing import summary, to_svg
from automata.drawing._internal import MAX_STATES, too_large
from automata.errors import MissingExtraError
from automata.moore import Moore
from nerode._audit.wording import answer

_TABLE_STATES = 200
_TABLE_SYMBOLS = 32
_LEGIBLE_ON_PAPER = 1200  # Pixels. A larger diagram is shrunk so far that its table is printed too.


@dataclass(frozen=True)
class Picture:
    """``path`` is the states along the counterexample, and ``reason`` says why there is no diagram."""

    title: str
    machine: DFA | Moore
    path: list[int]
    svg: Markup | None
    reason: str | None

    @classmethod
    def of(cls, title: str, machine: DFA | Moore, word: Word | None) -> Self:
        svg, reason = None, too_large(machine, MAX_STATES)
        if reason is None:
            try:
                svg = Markup(to_svg(machine, word))
            except MissingExtraError as error:
                reason = str(error)
        return cls(title, machine, [] if word is None else machine.trace([word]).tolist(), svg, reason)

    def _pixels(self, side: str) -> int:
        found = re.search(f'{side}="(\\d+)', self.svg or "")
        return int(found[1]) * 4 // 3 if found else 0

    @property
    def width(self) -> int:
        """Of the diagram at its natural size, in pixels."""
        return self._pixels("width")

    @property
    def is_legible_on_paper(self) -> bool:
        return max(self.width, self._pixels("height")) <= _LEGIBLE_ON_PAPER

    @cached_property
    def answers(self) -> list[str]:
        """What each state says of a word that ends in it."""
        return [answer(output) for output in self.machine._outputs.tolist()]

    @property
    def steps(self) -> set[tuple[int, int]]:
        return set(pairwise(self.path))

    @property
    def fits_a_table(self) -> bool:
        return self.machine.n_states <= _TABLE_STATES and len(self.machine.alphabet) <= _TABLE_SYMBOLS

    @property
    def summary(self) -> str:
        return summary(self.machine)
