"""Tidy CSV: one row a measurement, and no text that a spreadsheet would run as a formula."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from automata._shared.files import PathLike, write_atomically
from automata.formats._internal import read_source

# A leading apostrophe marks a cell as text. Text that has one of its own gets another, so none is lost.
_NEEDS_MARK = re.compile(r"['\t\r\n]|\s*[=+\-@＝＋－＠]")
_NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]')
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?")


def write_csv(path: PathLike, rows: Iterable[Mapping[str, Any]], columns: Sequence[str] = ()) -> None:
    """Write ``columns``, then every other key as it first occurs. None and absent keys are empty cells."""
    rows = list(rows)
    header = list(dict.fromkeys([*columns, *(key for row in rows for key in row)]))
    lines: list[Sequence[Any]] = [header, *([row.get(column) for column in header] for row in rows)]
    write_atomically(path, "".join(",".join(map(_cell, line)) + "\n" for line in lines))


def read_csv(path: PathLike) -> list[dict[str, Any]]:
    """The rows that `write_csv` wrote, with numbers, booleans and None as such."""
    rows = csv.DictReader(io.StringIO(read_source(path).text), restval="")
    return [{key.removeprefix("'"): _value(text) for key, text in row.items() if key} for row in rows]


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool | int | float):
        return str(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # Text that looks like a number is marked too, or the pattern 0110 would open as 110.
    if _NEEDS_MARK.match(text) or text.isdigit() or (text and _value(text) != text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _value(text: str) -> Any:
    if _NUMBER.fullmatch(text) and text.isascii():
        return json.loads(text)
    return {"": None, "True": True, "False": False}.get(text, text.removeprefix("'"))
