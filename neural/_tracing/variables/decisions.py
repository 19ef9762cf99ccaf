"""The expressions of a function that compare or round, read from its bytecode."""

from __future__ import annotations

import dis
from functools import cache
from itertools import pairwise
from types import CodeType
from typing import Any, NamedTuple

from neural._tracing.call_profile import leaves

_ROUNDING = ("%", "//", "&", ">>", "%=", "//=")
_CURVED = (*_ROUNDING, "*", "/", "**", "<<")
_STEPPING = frozenset({"min", "max", "int", "round", "floor", "ceil", "trunc"})
NUMERIC_CALLS = frozenset({"math", "np", "numpy", "divmod", "round", "float", "pow", "str", "islice"})


class Decision(NamedTuple):
    """An expression that compares or rounds, with what it mentions outside any subscript."""

    line: int
    names: frozenset[str]
    constants: tuple[Any, ...]
    is_curved: bool
    """It does more than add, subtract and compare."""


@cache
def decisions_in(code: CodeType) -> list[Decision]:
    instructions = [
        each for each in dis.get_instructions(code) if each.positions and None not in each.positions
    ]
    subscripts = [
        each for each in instructions if each.opname.endswith(("SUBSCR", "SLICE")) or each.argrepr == "[]"
    ]
    tested_for_zero = [
        each
        for each, following in pairwise(instructions)
        if (each.opname.startswith("LOAD") or each in subscripts)
        and following.opname.endswith(("IF_FALSE", "IF_TRUE", "TO_BOOL"))
    ]
    found = []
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
            Decision(_span(instruction)[0][0], frozenset(names | keys | contents), constants, is_curved)
        )
    return found


def _span(instruction: dis.Instruction) -> tuple[tuple[int, int], tuple[int, int]]:
    """The line and column at which an instruction's expression starts, and those at which it ends."""
    first_line, last_line, first_column, last_column = instruction.positions  # type: ignore[misc]
    return (first_line, first_column), (last_line, last_column)  # type: ignore[return-value]


def _holds(outer: dis.Instruction, inner: dis.Instruction) -> bool:
    return _span(outer)[0] <= _span(inner)[0] and _span(inner)[1] <= _span(outer)[1]
