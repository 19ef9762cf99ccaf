"""Regular expressions that simplify themselves as they are built, and know their text.

For example, ``a|b`` is ``[ab]``, ``ab(ab)*`` is ``(ab)+``, ``ab|abc`` is ``abc?``.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import groupby


class Form(Enum):
    SYMBOL = auto()  # One that no class can hold, such as <name>.
    CHARACTERS = auto()
    SEQUENCE = auto()
    CHOICE = auto()
    REPEAT = auto()


@dataclass(frozen=True, slots=True)
class Expression:
    """Two with the same text are equal. ``depth`` bounds the nesting of its groups."""

    text: str
    form: Form = field(compare=False)
    parts: tuple[Expression, ...] = field(default=(), compare=False)
    depth: int = field(default=0, compare=False)
    characters: frozenset[str] = field(default=frozenset(), compare=False)
    least: int = field(default=1, compare=False)
    most: float = field(default=1, compare=False)

    @property
    def body(self) -> Expression:
        """What stands ``least`` to ``most`` times. Anything but a repeat stands once."""
        return self.parts[0] if self.form is Form.REPEAT else self

    @property
    def factors(self) -> tuple[Expression, ...]:
        return self.parts if self.form is Form.SEQUENCE else (self,)


EMPTY_WORD = Expression("", Form.SEQUENCE)
_QUANTIFIERS = {(0, 1): "?", (0, math.inf): "*", (1, math.inf): "+"}
_SHORTEST_RANGE = 4


def named(name: str) -> Expression:
    return Expression(f"<{name}>", Form.SYMBOL)


def one_of(characters: Iterable[str]) -> Expression:
    members = sorted(characters)
    if len(members) == 1:
        text = _escaped(members[0], "\\.^$*+?{}[]|()< ")
        return Expression(text, Form.CHARACTERS, characters=frozenset(members))
    runs = []
    for _, run in groupby(enumerate(members), lambda pair: ord(pair[1]) - pair[0]):
        texts = [_escaped(character, "\\[]^-&~|") for _, character in run]
        runs.append(f"{texts[0]}-{texts[-1]}" if len(texts) >= _SHORTEST_RANGE else "".join(texts))
    inside = "".join(runs).replace("<=>", "=<>")  # That would be refused as a <name> in a class.
    return Expression(f"[{inside}]", Form.CHARACTERS, characters=frozenset(members))


def _escaped(character: str, signs: str) -> str:
    if character in signs:
        return "\\" + character
    return character if character.isprintable() else character.encode("unicode_escape").decode()


def repeat(body: Expression, least: int, most: float) -> Expression:
    if body == EMPTY_WORD or (least, most) == (1, 1):
        return body
    # (a{1,2})? is a{0,2}, but (a{2})? would leave a gap.
    if body.form is Form.REPEAT and (least == most or body.least <= 1):
        return repeat(body.body, least * body.least, most * body.most)
    is_single = body.form in (Form.SYMBOL, Form.CHARACTERS)
    text = body.text if is_single else f"({body.text})"
    bounds = f"{least}" if least == most else f"{least}," if most == math.inf else f"{least},{most}"
    if len(text) == 1 and least == 2 and most in (2, math.inf):
        text += text if most == 2 else f"{text}+"
    else:
        text += _QUANTIFIERS.get((least, most), f"{{{bounds}}}")
    return Expression(text, Form.REPEAT, (body,), body.depth + (not is_single), least=least, most=most)


def concatenation(left: Expression, right: Expression) -> Expression:
    before, after = list(left.factors), list(right.factors)
    while before and after and (merged := _merged_at_seam(before, after)) is not None:
        before.append(merged)
    return _sequence([*before, *after])


def _merged_at_seam(before: list[Expression], after: list[Expression]) -> Expression | None:
    """One repeat for the end of one list and the start of the other, from which those are removed."""
    last, first = before[-1], after[0]
    if last.body == first.body:
        del before[-1], after[0]
        return repeat(last.body, last.least + first.least, last.most + first.most)
    if first.form is Form.REPEAT and tuple(before[-len(first.body.factors) :]) == first.body.factors:
        del before[-len(first.body.factors) :], after[0]
        return repeat(first.body, first.least + 1, first.most + 1)
    if last.form is Form.REPEAT:  # x(yx)*y is (xy)+, and x may be empty.
        loop = list(last.body.factors)
        cut = _common_length(loop, after)
        x, y = loop[cut:], loop[:cut]
        if y and before[-1 - len(x) : -1] == x:
            del before[-1 - len(x) :], after[:cut]
            return repeat(_sequence(x + y), last.least + 1, last.most + 1)
    return None


def _sequence(factors: Sequence[Expression]) -> Expression:
    if len(factors) == 1:
        return factors[0]
    text = "".join(f"({part.text})" if part.form is Form.CHOICE else part.text for part in factors)
    depth = max((part.depth + (part.form is Form.CHOICE) for part in factors), default=0)
    return Expression(text, Form.SEQUENCE, tuple(factors), depth)


def union(left: Expression, right: Expression) -> Expression:
    branches = _branches(left)
    for new in _branches(right):
        for place, old in enumerate(branches):
            if (merged := _merged_branches(old, new)) is not None:
                branches[place] = merged
                break
        else:
            branches.append(new)
    others = [branch for branch in branches if branch != EMPTY_WORD]
    if len(others) == len(branches) or any(branch.least == 0 for branch in others):
        return choice(others)
    return repeat(choice(others), 0, 1)


def choice(branches: Sequence[Expression]) -> Expression:
    """The branches as they are, shortest first."""
    if len(branches) <= 1:
        return branches[0] if branches else EMPTY_WORD
    ordered = tuple(sorted(branches, key=lambda branch: (len(branch.text), branch.text)))
    text = "|".join(branch.text for branch in ordered)
    return Expression(text, Form.CHOICE, ordered, max(branch.depth for branch in ordered))


def _branches(expression: Expression) -> list[Expression]:
    if (expression.least, expression.most) == (0, 1):
        return [EMPTY_WORD, *_branches(expression.body)]
    return list(expression.parts) if expression.form is Form.CHOICE else [expression]


def _merged_branches(old: Expression, new: Expression) -> Expression | None:
    """One branch for two, if it is no longer than they are."""
    if old.body == new.body and old.least <= new.most + 1 and new.least <= old.most + 1:
        return repeat(old.body, min(old.least, new.least), max(old.most, new.most))
    if old.characters and new.characters:
        return one_of(old.characters | new.characters)
    ours, theirs = old.factors, new.factors
    if not ours or not theirs or (ours[0].text != theirs[0].text and ours[-1].text != theirs[-1].text):
        return None
    head = _common_length(ours, theirs)
    tail = _common_length(ours[head:][::-1], theirs[head:][::-1])
    middle = union(_sequence(ours[head : len(ours) - tail]), _sequence(theirs[head : len(theirs) - tail]))
    merged = concatenation(concatenation(_sequence(ours[:head]), middle), _sequence(ours[len(ours) - tail :]))
    return merged if len(merged.text) <= len(old.text) + 1 + len(new.text) else None


def _common_length(ours: Sequence[Expression], theirs: Sequence[Expression]) -> int:
    differences = (at for at, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b)
    return next(differences, min(len(ours), len(theirs)))
