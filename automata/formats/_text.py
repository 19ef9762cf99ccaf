"""From bytes on disk to text: the one place that knows encodings, line ends and the size limit."""

import math
import os
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from charset_normalizer import from_bytes
from charset_normalizer.utils import any_specified_encoding

from automata._shared.checks import whole_number
from automata._shared.files import PathLike, write_atomically
from automata.errors import FormatError, InputError, InputWarning, LimitError

MAX_BYTES = 2**28
MAX_TITLE_LINES = 10  # Titles and headings may stand above the data.
GLANCE = 200  # The lines from which a format is told.

_UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_BINARY = {
    b"\x1f\x8b": "is compressed with gzip; unpack it first",
    b"\xfd7zXZ": "is compressed with xz; unpack it first",
    b"PK\x03\x04": "is a zip archive, a workbook or a checkpoint; unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "is an Office document; save the sheet as CSV",
    b"\xd6\xfd\xb2\x7e": "is a binary OpenFst file; turn it into text with fstprint",
    b"\x89PNG": "is a picture, not text",
    b"%PDF-": "is a PDF, not text",
    **{bytes([0x80, protocol]): "is a pickle, which is never opened" for protocol in range(2, 6)},
}
_PLAIN = re.compile(r"[ -~\t\n\r]")
_QUOTED_CELL = re.compile(r'=?"((?:[^"]++|"")*+)"')


@dataclass(frozen=True)
class Source:
    """A file's text, with ``\\n`` for every line end, and the name by which errors call it."""

    name: str
    text: str
    warns: bool = True

    def place(self, line: int | None = None) -> str:
        return self.name if line is None else f"{self.name}, line {line}"

    def error(self, message: str, line: int | None = None) -> FormatError:
        return FormatError(f"{self.place(line)}: {message}")

    def warn(self, message: str, line: int | None = None) -> None:
        if self.warns:
            warnings.warn(f"{self.place(line)}: {message}", InputWarning, stacklevel=2)

    def warn_skipped(self, lines: Sequence[int], cure: str) -> None:
        """Say which lines were taken for titles or comments."""
        if lines:
            text = self.text.split("\n", lines[0])[lines[0] - 1]
            more = f", and so are {len(lines) - 1:,} more" if len(lines) > 1 else ""
            self.warn(f"{quoted(text)} is left out as a title or a comment{more}; {cure}", lines[0])

    def line_at(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def lines(self) -> Iterator[tuple[int, str]]:
        """The lines that are not blank, each with its number. Reading the first few costs little."""
        number, start = 1, 0
        while start < len(self.text):
            end = self.text.find("\n", start + 2**16)
            end = len(self.text) if end < 0 else end
            for line in self.text[start:end].split("\n"):
                if line and not line.isspace():
                    yield number, line
                number += 1
            start = end + 1


def read_source(path: PathLike, max_bytes: int = MAX_BYTES) -> Source:
    """Read Unicode, the code page that the file declares or else Windows' Western one, and any line ends."""
    name = path_name(path)
    max_bytes = whole_number("max_bytes", max_bytes)
    with open(name, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        blocks: list[bytes] = []
        read = 0
        while max(size, read) <= max_bytes and (block := file.read(2**22)):  # A pipe has no size.
            blocks.append(block)
            read += len(block)
    if max(size, read) > max_bytes:
        raise LimitError(f"{name}: the file is larger than the limit of {max_bytes:,} bytes; raise max_bytes")
    text = _decode(b"".join(blocks), name).replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # Joining files leaves a mark at the start of a later line, and DOS ends a file with Ctrl-Z.
    source = Source(name, text.lstrip("\ufeff").replace("\n\ufeff", "\n").removesuffix("\x1a"))
    if "\0" in source.text:
        raise source.error(
            "there is a NUL byte, so this is not text", source.line_at(source.text.index("\0"))
        )
    return source


def write_text(path: PathLike, text: str) -> None:
    """Save a file atomically, and say so if its reader will need a higher limit."""
    write_atomically(path, text)
    if (size := os.path.getsize(path)) > MAX_BYTES:
        Source(path_name(path), text).warn(f"to read it back, raise max_bytes to {size}")


def path_name(path: PathLike) -> str:
    """A path as a string, or an error for anything else."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fsdecode(path):
        raise InputError(f"expected the path of a file, not {quoted(path)}")
    return os.fsdecode(path)


def choose_format(path: PathLike, format: str | None, suffixes: Mapping[str, str]) -> str:
    """The format to write: the one asked for, or else the one that the file's suffix names."""
    name = path_name(path)
    if format is None:
        format = suffixes.get(os.path.splitext(name)[1].lower())
        if format is None:
            raise InputError(f"{name}: the name tells no format; end it in one of {', '.join(suffixes)}")
    if format not in suffixes.values():
        raise InputError(
            f"format must be one of {', '.join(dict.fromkeys(suffixes.values()))}, not {format!r}"
        )
    return format


def composed(text: str) -> str:
    """The text with each accent joined to its letter, since some editors store the two apart."""
    if text.isascii() or not any(map(unicodedata.combining, set(text))):
        return text
    return unicodedata.normalize("NFC", text)


def unquote(cell: str) -> str | None:
    """The text of a cell that a spreadsheet has put in quotes, or ``None`` if this is not one."""
    match = _QUOTED_CELL.fullmatch(cell.strip())
    return None if match is None else match[1].replace('""', '"')


def split_quoted(text: str, delimiter: str) -> list[str] | None:
    """The cells of a row of CSV, or ``None`` if its quotes do not pair up.

    The ``csv`` module refuses long cells, and its limit can only be raised for the whole process.
    """
    cell = re.compile(rf' *+(?:"((?:[^"]++|"")*+)" *+|(?!")([^{delimiter}]*+))(?:([{delimiter}])|\Z)')
    cells, at = [], 0
    while match := cell.match(text, at):
        cells.append(match[2] if match[1] is None else match[1].replace('""', '"'))
        if not match[3]:
            return cells
        at = match.end()
    return None


def quoted(value: object) -> str:
    """A piece of a user's file, short enough for a message."""
    text = repr(value[:80] if isinstance(value, str) else value)
    return text if len(text) <= 60 else text[:57] + "..."


def _decode(data: bytes, name: str) -> str:
    for magic, what in _BINARY.items():
        if data.startswith(magic):
            raise FormatError(f"{name}: the file {what}")
    declared = any_specified_encoding(data) or "utf_8"
    code_page = "cp1252" if declared.startswith(("utf", "ascii")) else declared
    readings = from_bytes(
        data, cp_isolation=[*_UNICODE, code_page], threshold=math.inf, preemptive_behaviour=False
    )
    # The library ranks readings by how much they look like prose. Ours are rows of ASCII with a few symbols.
    best = max(readings, key=lambda each: (_plain_share(str(each)), each.encoding == "utf_8"), default=None)
    if best is None or (best.encoding.startswith("utf_16_") and b"\0" not in data):
        raise FormatError(f"{name}: the file is not text in Unicode or {code_page}; save it as UTF-8")
    source = Source(name, str(best))
    if best.encoding not in (*_UNICODE, declared) and (odd := re.search(r"[^\0-\x7f]", source.text)):
        if not data.decode(errors="ignore").isascii():
            raise source.error("the file mixes UTF-8 with another encoding; save it as UTF-8")
        source.warn(
            f"the file is not Unicode, and is read as Windows-1252, in which this line has {odd[0]!r}; "
            "if that is wrong, save it as UTF-8",
            source.line_at(odd.start()),
        )
    return source.text


def _plain_share(text: str) -> float:
    """The share of ASCII in the start of a text. A NUL counts against it."""
    start = text[:4096]
    return (len(_PLAIN.findall(start)) - start.count("\0")) / max(len(start), 1)
