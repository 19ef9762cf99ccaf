"""The expressions of a function that compare or round, read from its bytecode."""

from __future__ import annotations

import dis
from functools import cache
from itertools import islice, pairwise
from types import CodeType
from typing import Any, NamedTuple, TypeAlias

from neural._tracing.call_profile import leaves

_ROUNDING = ("%", "//", "&", ">>", "%=", "//=")
_CURVED = (*_ROUNDING, "*", "/", "**", "<<")
_STEPPING = frozenset({"min", "max", "int", "round", "floor", "ceil", "trunc"})
NUMERIC_CALLS = frozenset({"math", "np", "numpy", "divmod", "round", "float", "pow", "str", "islice"})

_Span: TypeAlias = tuple[tuple[int, int], tuple[int, int]]
"""The line and column at which an expression starts, and those at which it ends."""


class Decision(NamedTuple):
    """An expression that compares or rounds, with what it mentions outside any subscript."""

    span: _Span
    names: frozenset[str]
    constants: tuple[Any, ...]
    is_curved: bool
    """It does more than add, subtract and compare."""

    @property
    def line(self) -> int:
        return self.span[0][0]

    def holds(self, code: CodeType, offset: int) -> bool:
        """Whether the instruction at an offset is part of it."""
        positions = next(islice(code.co_positions(), offset // 2, None))
        return None not in positions and _is_inside(_span(positions), self.span)


@cache
def decisions_in(code: CodeType) -> list[Decision]:
    instructions = [
        each for each in dis.get_instructions(code) if each.positions and None not in each.positions
    ]
    subscripts = [
        each for each in instructions if each.opname.endswith(("SUBSCR", "SLICE")) or each.argrepr == "[]"
    ]
    tested = [
        each
        for each, following in pairwise(instructions)
        if following.opname.endswith(("IF_FALSE", "IF_TRUE", "TO_BOOL"))
    ]
    tested_for_zero = [each for each in tested if each.opname.startswith("LOAD") or each in subscripts]
    # Of a call that is tested, the result counts and the arguments do not.
    calls = [each for each in tested if each.opname.startswith("CALL")]
    found = [Decision(_span(each.positions), frozenset(), (), False) for each in calls]
    for instruction in instructions:
        compares = instruction.opname in ("COMPARE_OP", "CONTAINS_OP") or instruction in tested_for_zero
        if not (compares or instruction.opname.startswith(("BINARY_OP", "CALL"))):
            continue
        inside = [each for each in instructions if _holds(instruction, each)]
        loads = [each for each in inside if each.opname.startswith("LOAD") and each.opname != "LOAD_CONST"]
        callee = [each.argval for each in loads] if instruction.opname.startswith("CALL") else []
        callee = callee[1:2] if callee[:1] in (["math"], ["np"]) else callee[:1]
        if not (compares or instruction.argrepr in _ROUNDING or _STEPPING.intersection(callee)):
            continue
        nested = [each for each in subscripts if _holds(instruction, each)]
        names = {name for each in loads for name in leaves(each.argval) if isinstance(name, str)}
        keys = {
            each.argval for each in inside if each.opname == "LOAD_CONST" and isinstance(each.argval, str)
        }
        contents = {f"{name}[]" for name in names}
        if not names & NUMERIC_CALLS:
            inside = [each for each in inside if not any(_holds(subscript, each) for subscript in nested)]
            names = {
                name
                for each in loads
                if each in inside
                for name in leaves(each.argval)
                if isinstance(name, str)
            }
        constants = tuple(each.argval for each in inside if each.opname in ("LOAD_CONST", "LOAD_SMALL_INT"))
        is_curved = bool(names & NUMERIC_CALLS) or any(each.argrepr in _CURVED for each in inside)
        is_curved |= instruction.opname == "CONTAINS_OP"
        found.append(
            Decision(_span(instruction.positions), frozenset(names | keys | contents), constants, is_curved)
        )
    return found


def _span(positions: Any) -> _Span:
    first_line, last_line, first_column, last_column = positions
    return (first_line, first_column), (last_line, last_column)


def _is_inside(inner: _Span, outer: _Span) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def _holds(outer: dis.Instruction, inner: dis.Instruction) -> bool:
    return _is_inside(_span(inner.positions), _span(outer.positions))
