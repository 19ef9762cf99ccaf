"""Labelled words in files: the content chooses the reader, and the file's name the writer."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from automata._shared.files import PathLike
from automata.alphabet import Alphabet, Symbol
from automata.errors import FormatError, InputError
from automata.formats import _competitions, _delimited, _records, _word_lists
from automata.formats._json import check_document, member, parse_json
from automata.formats._labelled_words import SAMPLES_FORMAT, SAMPLES_VERSION, UNLABELLED, Samples
from automata.formats._machine import spellings, texts_of
from automata.formats._text import (
    MAX_BYTES,
    Source,
    choose_format,
    path_name,
    quoted,
    read_source,
    unquote,
    write_text,
)
from automata.formats._word_text import Rows

SUFFIXES = {
    ".tsv": "tsv",
    ".csv": "csv",
    ".abbadingo": "abbadingo",
    ".dat": "abbadingo",
    ".txt": "abbadingo",
    ".colon": "colon",
    ".json": "json",
}
_READ_FORMATS = ("abbadingo", "colon", "csv", "flare", "json", "jsonl", "pautomac", "stamina", "tsv", "words")
_AUTOMATON = re.compile(r"^\s*(strict\s+)?digraph\b.*\s*\{|^\s*<\?xml", re.MULTILINE)


def read_samples(
    path: PathLike,
    *,
    label: int | None = None,
    alphabet: Iterable[Symbol] | None = None,
    format: str | None = None,
    max_bytes: int = MAX_BYTES,
) -> Samples:
    """Read words and their labels in file order, in time linear in the file.

    The content tells the format: Abbadingo, PAutomaC, StaMinA, a table (TSV, CSV, ``word:True``), our
    JSON, JSON Lines, or a bare list. For FLaRe, name ``main.tok`` or its folder. ``format`` settles a doubt:
    ``"abbadingo"``, ``"pautomac"``, ``"stamina"``, ``"tsv"``, ``"csv"``, ``"colon"``, ``"flare"``,
    ``"json"``, ``"jsonl"`` or ``"words"``.

    ``label`` (1 or 0) goes to every word that has none. The alphabet is the symbols that occur, as sorted
    strings, unless ``alphabet`` gives it. A damaged or ambiguous file raises ``FormatError``. A line that
    is left out, other than a table's header, and a guess give an ``InputWarning``.
    """
    if label is not None and (not isinstance(label, int | np.integer | np.bool_) or label not in (0, 1)):
        raise InputError(f"label must be 1 or 0, not {label!r}")
    if format is not None and format not in _READ_FORMATS:
        raise InputError(f"format must be one of {', '.join(_READ_FORMATS)}, not {format!r}")
    name = path_name(path)
    if format in (None, "flare") and (words_file := _word_lists.flare_words_file(name)):
        name, format = words_file, "flare"
    given = None if alphabet is None else Alphabet(alphabet)
    samples = _parse(read_source(name, max_bytes), format, given, max_bytes)
    if label is None:
        return samples
    return Samples(samples.words, np.where(samples.labels == UNLABELLED, int(label), samples.labels))


def _parse(source: Source, format: str | None, alphabet: Alphabet | None, max_bytes: int) -> Samples:
    if format == "jsonl" or (format is None and _records.looks_like_records(source)):
        return _records.read_records(source).samples(alphabet)
    if format == "json" or (format is None and re.match(r'\s*\{\s*"\w+"\s*:', source.text)):
        return _from_json(source, alphabet)
    return _rows(source, format, alphabet, max_bytes).samples(alphabet)


def _rows(source: Source, format: str | None, alphabet: Alphabet | None, max_bytes: int) -> Rows:
    if format == "flare":
        return _word_lists.read_flare(source, max_bytes)
    if next(source.lines(), None) is None:
        raise source.error("the file is empty; write the empty word as ε")
    if format is None and _AUTOMATON.search(source.text[:2000]):
        raise source.error("this is an automaton, not a file of words")
    if '"' not in texts_of(alphabet) and all(unquote(text) for _, text in source.lines()):
        # A spreadsheet has held each line in one cell.
        source = replace(source, text="\n".join(unquote(text) or "" for text in source.text.split("\n")))
    if format in ("abbadingo", "pautomac") or (format is None and _competitions.looks_counted(source)):
        return _competitions.read_counted(source, alphabet, format)
    if format == "stamina" or (format is None and _competitions.looks_signed(source)):
        return _competitions.read_signed(source, alphabet)
    layout = None if format == "words" else _delimited.find_layout(source, format)
    # Short binary words look like labels, and then their scores would be the words.
    if format is None and (layout is None or (layout.header is None and layout.label < layout.word)):
        _word_lists.check_numbers(source, alphabet, is_list=layout is None)
    if layout is not None:
        return _delimited.read_table(source, layout, alphabet)
    if format not in (None, "words"):
        raise source.error(f"read as {format}, no column of labels was found; {_delimited.NAME_THE_COLUMNS}")
    return _word_lists.read_list(source, alphabet, max_bytes, guessed=format is None)


def _from_json(source: Source, alphabet: Alphabet | None) -> Samples:
    document = check_document(parse_json(source), SAMPLES_FORMAT, SAMPLES_VERSION, source.name)
    symbols, words, labels = (
        member(document, key, list, source.name) for key in ("alphabet", "words", "labels")
    )
    if {type(word) for word in words} - {list} or {type(s) for word in words for s in word} - {str, int}:
        raise source.error('"words" must hold a list of symbols for each word')
    if {type(label) for label in labels} - {int, bool}:
        raise source.error('"labels" must hold 1, 0 or -1 for each word')
    try:
        return Samples(words, labels, symbols if alphabet is None else alphabet)
    except InputError as error:
        raise source.error(str(error)) from None


def write_samples(samples: Samples, path: PathLike, *, format: str | None = None) -> None:
    """Save labelled words atomically.

    ``format`` is ``"tsv"``, ``"csv"``, ``"abbadingo"``, ``"colon"`` (``word:True``) or ``"json"``, and
    defaults to the one that the suffix names; ``.txt`` is Abbadingo. The text is read back first, and
    words that would not survive raise ``FormatError``. Only JSON holds every symbol, and keeps integers
    apart from strings. No cell of a table can run as a spreadsheet formula.
    """
    if not isinstance(samples, Samples):
        raise InputError(f"write_samples takes Samples and then a path, not {quoted(samples)} first")
    format = choose_format(path, format, SUFFIXES)
    if format == "json":
        text = json.dumps(samples.to_dict()) + "\n"
    else:
        texts = spellings(samples.alphabet, format)
        if format == "abbadingo":
            text = _competitions.to_abbadingo(samples)
        elif format == "colon":
            text = _delimited.to_colon(samples)
        else:
            text = _delimited.to_table(samples, "\t" if format == "tsv" else ",")
        _check_round_trip(samples, texts, text, format)
    write_text(path, text)


def _check_round_trip(samples: Samples, symbols: list[str], text: str, format: str) -> None:
    used = [symbols[column] for column in np.flatnonzero(np.bincount(samples.words.symbols))]
    for symbol in used:
        if symbol.split() != [symbol] or not symbol.isprintable():
            raise FormatError(f"{format} cannot hold the symbol {symbol!r}; write JSON")
    try:
        read = _parse(Source("in the text", text, warns=False), None, None, len(text))
        same = Samples(read.words, read.labels, samples.alphabet) == samples
        cause = "they would read back as other words"
    except InputError as error:
        same, cause = False, str(error)
    if not same:
        raise FormatError(f"{format} cannot hold these words over {samples.alphabet} ({cause}); write JSON")
