"""From bytes on disk to text: the one place that knows encodings, line ends and the size limit."""

import codecs
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from automata._shared.checks import whole_number
from automata._shared.files import PathLike
from automata.errors import FormatError, InputError, LimitError

MAX_BYTES = 2**28
MAX_TITLE_LINES = 10  # Titles and headings may stand above the data.
GLANCE = 200  # The lines from which a format is told.

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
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
_XML_ENCODING = re.compile(rb"""<\?xml[^>]{0,60}?encoding=["']((?:iso-8859|windows)-\d+)""", re.IGNORECASE)
_QUOTED_CELL = re.compile(r'=?"((?:[^"]++|"")*+)"')


@dataclass(frozen=True)
class Source:
    """A file's text, with ``\\n`` for every line end, and the name by which errors call it."""

    name: str
    text: str

    def place(self, line: int | None = None) -> str:
        return self.name if line is None else f"{self.name}, line {line}"

    def error(self, message: str, line: int | None = None) -> FormatError:
        return FormatError(f"{self.place(line)}: {message}")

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
    """Read UTF-8 or UTF-16, with or without a byte-order mark, or marked UTF-32, and any line ends."""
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
        raise LimitError(f"{name}: the file is larger than the limit of {max_bytes:,} bytes (max_bytes)")
    text = _decode(b"".join(blocks), name).replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # Joining files leaves a mark at the start of a later line, and DOS ends a file with Ctrl-Z.
    source = Source(name, text.lstrip("\ufeff").replace("\n\ufeff", "\n").removesuffix("\x1a"))
    if "\0" in source.text:
        raise source.error(
            "there is a NUL byte, so this is not text", source.line_at(source.text.index("\0"))
        )
    return source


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


def quoted(value: object) -> str:
    """A piece of a user's file, short enough for a message."""
    text = repr(value[:80] if isinstance(value, str) else value)
    return text if len(text) <= 60 else text[:57] + "..."


def _decode(data: bytes, name: str) -> str:
    for magic, what in _BINARY.items():
        if data.startswith(magic):
            raise FormatError(f"{name}: the file {what}")
    encoding = _encoding(data)
    try:
        return data.decode(encoding)
    except LookupError:
        raise FormatError(f"{name}: the encoding {encoding} is unknown; save the file as UTF-8") from None
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise FormatError(
            f"{name}, line {line}: the byte 0x{data[error.start]:02x} is not valid {encoding.upper()}, "
            "and a guessed code page could change a symbol; save the file as UTF-8"
        ) from None


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    # Unmarked UTF-16 shows by the zero half of each ASCII character.
    even, odd = data[0:512:2], data[1:512:2]
    if odd.count(0) > len(odd) // 3 and even.count(0) <= len(even) // 8:
        return "utf-16-le"
    if even.count(0) > len(even) // 3 and odd.count(0) <= len(odd) // 8:
        return "utf-16-be"
    declared = _XML_ENCODING.match(data)
    return declared[1].decode() if declared else "utf-8"
