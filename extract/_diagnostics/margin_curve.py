"""The network's margin along a pumped word, which shows an answer drifting towards the threshold."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from automata._shared.results import Result
from automata.alphabet import Word
from automata.dfa import DFA
from automata.words import Words
from extract._checker.claim import Claim
from extract._checker.statement import statement_about
from extract._diagnostics.comparison import Comparison
from extract._refutation import Family, LassoSampler

Shape: TypeAlias = tuple[tuple[Word, bool], ...]
"""The parts of a word, each with whether it is repeated ``n`` times."""

_LOOPS = 100  # The largest n, where no family says how far to go.
_POINTS = 120  # On the curve.
_RIVALS = 24  # Lassos, of which the weakest is shown.


@dataclass(frozen=True)
class Pumping(Result):
    """The margin on a word for several numbers ``n`` of repetitions.

    Attributes:
        origin: ``"family"`` if the verifier found wrong words of this shape; ``"weakest"`` if it came
            nearest to a wrong answer among some loops of the DFA; or ``"nesting"`` for brackets.
        members: Whether each word is in the reference language.
    """

    shape: Shape
    origin: Literal["family", "weakest", "nesting"]
    counts: tuple[int, ...]
    margins: tuple[float, ...]
    members: tuple[bool, ...]


def pump(comparison: Comparison, family: Family | None, rng: np.random.Generator) -> Pumping:
    """Follow the family of wrong words if there is one. The network must be a ``Scorer``."""
    reference, longest = comparison.reference, comparison.max_length
    origin: Literal["family", "weakest", "nesting"]
    shape: Shape
    marks = []
    if family is not None:
        origin, shape = "family", ((family.prefix, False), (family.loop, True), (family.suffix, False))
        marks = [max(family.first - 1, 0), family.first]
        reach = min(max(2 * family.first, 40), family.checked[1])
    else:
        if isinstance(reference, DFA):
            origin, shape = "weakest", _weakest(comparison, reference, rng)
        else:
            origin, shape = "nesting", ((reference.alphabet[:1], True), (reference.alphabet[1:2], True))
        reach = _fitting(shape, longest)
    spaced = np.linspace(0, reach, _POINTS if reach < 100 * _POINTS else _POINTS // 10).round()
    counts = np.unique([*spaced, *marks]).astype(int).tolist()
    words = Words.of([_spelled(shape, n) for n in counts], comparison.observed.alphabet)
    margins = comparison.observed.network.margins(words)
    members = reference.query(words)
    if (wrong := (margins > 0) != members).any():
        comparison.consider(words[wrong.argmax()])
    return Pumping(shape, origin, tuple(counts), tuple(margins.tolist()), tuple(members.tolist()))


def _spelled(shape: Shape, n: int) -> Word:
    return sum((part * (n if repeated else 1) for part, repeated in shape), ())


def _fitting(shape: Shape, longest: int) -> int:
    fixed = len(_spelled(shape, 0))
    return min(_LOOPS, (longest - fixed) // (len(_spelled(shape, 1)) - fixed))


def _weakest(comparison: Comparison, dfa: DFA, rng: np.random.Generator) -> Shape:
    """Among some words ``u vⁿ``, the one whose margin, signed by the right answer, ends lowest."""
    alphabet, longest = comparison.observed.alphabet, comparison.max_length
    pairs = LassoSampler(Claim.of(statement_about(comparison.observed.network, dfa)), rng).pumps(_RIVALS)
    shapes: list[Shape] = [
        ((alphabet.decode(prefix), False), (alphabet.decode(loop), True))
        for prefix, loop in pairs
        if len(prefix) + len(loop) <= max(longest, 1)
    ]
    words = Words.of([_spelled(shape, _fitting(shape, longest)) for shape in shapes], alphabet)
    safety = comparison.observed.network.margins(words) * np.where(dfa.query(words), 1, -1)
    return shapes[int(safety.argmin())]
