"""The network's margin along a pumped word, which shows an answer drifting towards the threshold."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray
from automata._shared.clock import Deadline
from automata._shared.results import Result
from automata.alphabet import Word
from automata.errors import InputError
from automata.languages import Dyck
from automata.words import Words
from extract._checker.claim import Claim
from extract._checker.statement import statement_about
from extract._diagnostics.comparison import Comparison
from extract._refutation import Family, LassoSampler

Shape: TypeAlias = tuple[tuple[Word, bool], ...]
"""The parts of a word, each with whether it is repeated ``n`` times."""

_LOOPS = 100  # The largest n, where no family says how far to go.
_POINTS, _FEWEST_POINTS = 120, 6  # On the curve.
_CURVE_SYMBOLS = 2**22
_RIVALS = 24  # Lassos, of which the weakest is shown.
_TRIES = 4  # For each of them, as not all are in the domain.


@dataclass(frozen=True)
class Pumping(Result):
    """The margin on a word for several numbers ``n`` of repetitions.

    Attributes:
        origin: ``"family"`` if the verifier found wrong words of this shape; ``"weakest"`` if it came
            nearest to a wrong answer among some loops of the DFA; or ``"nesting"`` for brackets.
        members: Whether each margin should be above 0: for an acceptor, whether the word is in the reference
            language, and for the other tasks always.
    """

    shape: Shape
    origin: Literal["family", "weakest", "nesting"]
    counts: tuple[int, ...]
    margins: tuple[float, ...]
    members: tuple[bool, ...]


def pump(
    comparison: Comparison, family: Family | None, rng: np.random.Generator, deadline: Deadline
) -> Pumping:
    """Follow the family of wrong words if there is one. The network must have margins."""
    origin: Literal["family", "weakest", "nesting"]
    shape: Shape
    marks = []
    if family is not None:
        origin, shape = "family", ((family.prefix, False), (family.loop, True), (family.suffix, False))
        marks = [max(family.first - 1, 0), family.first]
        reach = min(max(2 * family.first, 40), family.checked[1])
    else:
        if isinstance(dyck := comparison.reference, Dyck):
            origin, shape = "nesting", ((dyck.alphabet[:1], True), (dyck.alphabet[1:2], True))
        else:
            origin, shape = "weakest", _weakest(comparison, rng, deadline.share(0.5))
        reach = _fitting(shape, comparison)
    points = min(_POINTS, _CURVE_SYMBOLS // max(_length(shape, reach), 1))
    if points < _FEWEST_POINTS:
        raise InputError(
            f"the wrong words have {_length(shape, marks[-1]):,} symbols or more, too many to chart"
        )
    counts = np.unique([*np.linspace(0, reach, points).round(), *marks]).astype(int)
    words = Words.of([_spelled(shape, n) for n in counts.tolist()], comparison.alphabet)
    inside = comparison.domain.holds(words)
    margins, members = _margins(comparison, words[inside], deadline)
    if (wrong := (margins > 0) != members).any():
        comparison.consider(words[inside][wrong.argmax()])
    counts = counts[inside][: len(margins)]
    return Pumping(shape, origin, tuple(counts.tolist()), tuple(margins.tolist()), tuple(members.tolist()))


def _margins(comparison: Comparison, words: Words, deadline: Deadline) -> tuple[FloatArray, BoolArray]:
    """The margins of as many leading words as the time allows, and whether each should be above 0."""
    if not len(words):
        raise InputError("none of the pumped words that were tried is in the domain")
    view, replies = comparison.view, comparison.replies(words, deadline)
    expected = comparison.reference.query(words[: len(replies)])
    return view.margins(replies, expected), expected if view.task == "accept" else np.ones(len(replies), bool)


def _spelled(shape: Shape, n: int) -> Word:
    return sum((part * (n if repeated else 1) for part, repeated in shape), ())


def _length(shape: Shape, n: int) -> int:
    return sum(len(part) * (n if repeated else 1) for part, repeated in shape)


def _fitting(shape: Shape, comparison: Comparison) -> int:
    fixed = _length(shape, 0)
    period = _length(shape, 1) - fixed
    return min(_LOOPS + comparison.domain.min_length // period, (comparison.max_length - fixed) // period)


def _weakest(comparison: Comparison, rng: np.random.Generator, deadline: Deadline) -> Shape:
    """Among some words ``u vⁿ``, the one whose margin, signed by the right answer, ends lowest."""
    view, alphabet, machine = comparison.view, comparison.alphabet, comparison.specified
    assert not isinstance(machine, Dyck)
    statement = statement_about(
        view.network, machine, within=comparison.domain.within, threshold=view.threshold
    )
    shapes: list[Shape] = [
        ((alphabet.decode(prefix), False), (alphabet.decode(loop), True))
        for prefix, loop in LassoSampler(Claim.of(statement), rng).pumps(_RIVALS * _TRIES)
        if len(prefix) + len(loop) <= max(comparison.max_length, 1)
    ]
    words = Words.of([_spelled(shape, _fitting(shape, comparison)) for shape in shapes], alphabet)
    rows = rng.permutation(np.flatnonzero(comparison.domain.holds(words)))[:_RIVALS]
    margins, members = _margins(comparison, words[rows], deadline)
    return shapes[int(rows[np.where(members, margins, -margins).argmin()])]
