"""A machine on the page: a diagram, or else a table, or else a summary."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from markupsafe import Markup

from automata._shared.arrays import IntArray
from automata.dfa import DFA
from automata.drawing import summary, to_svg
from automata.drawing._internal import MAX_STATES, too_large
from automata.errors import MissingExtraError
from automata.moore import Moore
from nerode._audit.findings import Findings
from nerode._audit.wording import answer

_TABLE_STATES = 200
_TABLE_SYMBOLS = 32
_LEGIBLE_ON_PAPER = 1200  # Pixels. A larger diagram is shrunk so far that its table is printed too.


def coded(audit: Findings, outputs: list[object]) -> tuple[list[str], list[int]]:
    """The distinct outputs in words, and the number of each output among them."""
    numbers = {output: number for number, output in enumerate(dict.fromkeys(outputs))}
    return [answer(audit, output) for output in numbers], [numbers[output] for output in outputs]


@dataclass(frozen=True)
class Picture:
    """A machine, and the counterexample's way through it.

    Attributes:
        answers, codes: The distinct answers in words, and which of them each state gives.
        path: The states along the counterexample.
        reason: Why there is no diagram.
    """

    title: str
    machine: DFA | Moore
    answers: list[str]
    codes: list[int]
    path: IntArray
    svg: Markup | None
    reason: str | None

    @classmethod
    def of(cls, audit: Findings, title: str, machine: DFA | Moore, answering: DFA | Moore) -> Self:
        word, svg, reason = audit.counterexample, None, too_large(machine, MAX_STATES)
        if reason is None:
            try:
                svg = Markup(to_svg(machine, word))
            except MissingExtraError as error:
                reason = str(error)
        path = np.zeros(0, np.int64) if word is None else machine.trace([word])
        return cls(title, machine, *coded(audit, answering._outputs.tolist()), path, svg, reason)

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

    @property
    def steps(self) -> set[tuple[int, int]]:
        return set(pairwise(self.path.tolist()))

    @property
    def fits_a_table(self) -> bool:
        return self.machine.n_states <= _TABLE_STATES and len(self.machine.alphabet) <= _TABLE_SYMBOLS

    @property
    def summary(self) -> str:
        return summary(self.machine)
