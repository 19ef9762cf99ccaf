"""Where output goes: results on stdout, and progress on stderr when that is a terminal."""

import io
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any


def accept_any_text() -> None:
    """Let no character fail a command, although Windows gives files and pipes a code page that lacks ε.

    They get UTF-8, like every file that Nerode writes. A terminal gets escapes for what it cannot show.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def emit(result: Any, as_json: bool, text: str | None = None) -> None:
    """Print a result as JSON, or for people as ``text``, which defaults to ``str(result)``."""
    if as_json:
        from automata._shared.results import plain

        print(json.dumps(plain(result), allow_nan=False))
    else:
        print(result if text is None else text)


def note(message: str) -> None:
    """Say something about the work in hand, if a person is watching."""
    if sys.stderr.isatty():
        print(message, file=sys.stderr)


@contextmanager
def status(message: str) -> Iterator[Callable[[str], None]]:
    """Show a spinner, and give the function that changes its text."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(message)) as spinner:
        yield lambda text: spinner.update(Text(text))


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Rows as aligned plain text."""
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
