"""Versioned JSON: what all our stored formats share, and the automata's own."""

import json
from collections.abc import Mapping
from typing import Any

from automata import moore
from automata._shared.files import PathLike
from automata.dfa import DFA, JSON_FORMAT, JSON_VERSION
from automata.errors import FormatError, InputError, LimitError
from automata.formats._text import MAX_BYTES, Source, quoted, read_source


def read_document(path: PathLike, format: str, version: int, max_bytes: int = MAX_BYTES) -> dict[str, Any]:
    """The JSON object in a file, which must say that it is ``format``, in ``version`` or an older one."""
    source = read_source(path, max_bytes)
    return check_document(parse_json(source), format, version, source.name)


def parse_json(source: Source, line: int | None = None) -> Any:
    """Any JSON value. A key that occurs twice in one object is refused, as one value would be lost.

    ``line`` is the text's place, if it is one line of a file.
    """

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for key, value in pairs:
            if key in members:
                raise source.error(f"the key {quoted(key)} occurs twice in one object; keep one", line)
            members[key] = value
        return members

    try:
        return json.loads(source.text, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise source.error(
            f"not valid JSON at column {error.colno}: {error.msg}", line or error.lineno
        ) from None
    except RecursionError:
        raise LimitError(f"{source.name}: the JSON is nested too deeply") from None
    except FormatError:
        raise
    except ValueError:
        raise LimitError(f"{source.name}: a number in the JSON has too many digits") from None


def check_document(document: Any, format: str, version: int, place: str) -> dict[str, Any]:
    """Return a parsed object, once its ``format`` and ``version`` are seen to be readable."""
    if not isinstance(document, dict) or "format" not in document:
        raise FormatError(f'{place}: expected a JSON object with "format": "{format}"')
    if document["format"] != format:
        raise FormatError(f"{place}: the format is {quoted(document['format'])}, not {format!r}")
    check_version(document.get("version"), format, version, place)
    return document


def check_version(found: object, format: str, version: int, place: str) -> None:
    """Refuse a version that this release cannot read."""
    if type(found) is not int or found < 1:
        raise FormatError(f"{place}: the version must be a whole number from 1, not {quoted(found)}")
    if found > version:
        raise FormatError(
            f"{place}: this is version {quoted(found)} of {format}, "
            f"and this Nerode reads up to version {version}; upgrade Nerode"
        )


def member(document: Mapping[str, Any], key: str, kind: type, place: str) -> Any:
    """A required member of a JSON object, whose type is exactly ``kind``."""
    if key not in document:
        raise FormatError(f'{place}: "{key}" is missing')
    if type(document[key]) is not kind:
        raise FormatError(f'{place}: "{key}" must be of type {kind.__name__}, not {quoted(document[key])}')
    return document[key]


def _machine_members(document: Any, outputs_key: str, place: str) -> tuple[Any, Any, Any, int, Any]:
    """The transitions, each state's answer, the alphabet, the start state and any names."""
    rows, outputs, alphabet = (
        member(document, k, list, place) for k in ("transitions", outputs_key, "alphabet")
    )
    if {type(row) for row in rows} - {list} or {type(state) for row in rows for state in row} - {int}:
        raise FormatError(f'{place}: "transitions" must hold a list of state numbers for each state')
    names = member(document, "state_names", list, place) if "state_names" in document else None
    if {type(name) for name in names or ()} - {str}:
        raise FormatError(f'{place}: "state_names" must hold a string for each state')
    return rows, outputs, alphabet, member(document, "start", int, place), names


def dfa_from_dict(document: Any, place: str) -> DFA:
    """The inverse of ``DFA.to_dict``."""
    check_document(document, JSON_FORMAT, JSON_VERSION, place)
    rows, accepting, alphabet, start, names = _machine_members(document, "accepting", place)
    # [0, 1] could be flags or the numbers of the accepting states.
    if {type(flag) for flag in accepting} - {bool}:
        raise FormatError(f'{place}: "accepting" must hold true or false for each state')
    try:
        return DFA(rows, accepting, alphabet, start).with_state_names(names)
    except InputError as error:
        raise FormatError(f"{place}: {error}") from None


def moore_from_dict(document: Any, place: str) -> moore.Moore:
    """The inverse of ``Moore.to_dict``."""
    check_document(document, moore.JSON_FORMAT, moore.JSON_VERSION, place)
    rows, outputs, alphabet, start, names = _machine_members(document, "outputs", place)
    if {type(output) for output in outputs} - {int, str}:
        raise FormatError(f'{place}: "outputs" must hold an integer or a string for each state')
    try:
        return moore.Moore(rows, outputs, alphabet, start).with_state_names(names)
    except InputError as error:
        raise FormatError(f"{place}: {error}") from None


def read_json(source: Source) -> DFA | moore.Moore:
    """A saved DFA or Moore machine, or the one under ``"dfa"`` or ``"machine"`` in a saved result."""
    document = parse_json(source)
    if isinstance(document, dict) and "format" not in document:
        inner = (document.get(key) for key in ("dfa", "machine"))
        document = next((each for each in inner if isinstance(each, dict)), document)
    is_moore = isinstance(document, dict) and document.get("format") == moore.JSON_FORMAT
    return (moore_from_dict if is_moore else dfa_from_dict)(document, source.name)


def laid_out(value: Any, indent: str = "") -> str:
    """JSON with one line for each member and each row of a table of numbers, so that files compare well."""
    inner = indent + "  "
    if isinstance(value, dict):
        lines, brackets = [f'"{key}": {laid_out(item, inner)}' for key, item in value.items()], "{}"
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        lines, brackets = [laid_out(item, inner) for item in value], "[]"
    elif isinstance(value, list) and value and isinstance(value[0], list):
        lines, brackets = [json.dumps(value)[1:-1].replace("], [", f"],\n{inner}[")], "[]"
    else:
        return json.dumps(value)
    return f"{brackets[0]}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{brackets[1]}"
