"""Labelled words as JSON objects, one a line (JSON Lines) or in one list."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from automata.formats._delimited import LABEL_HEADINGS, WORD_HEADINGS, heading
from automata.formats._json import parse_json
from automata.formats._text import Source, quoted
from automata.formats._word_text import Rows

_COMMENT = re.compile(r"^[ \t]*+(?:#|//).*", re.MULTILINE)


def looks_like_records(source: Source) -> bool:
    """Whether the text starts, below any comments, with a JSON object that is not one of our documents."""
    starts_with_object = re.match(r'\s*+\[?\s*+\{\s*+"[^"\n]+"\s*:', _COMMENT.sub("", source.text))
    return bool(starts_with_object) and not re.search(r'"format"\s*:\s*"nerode-', source.text)


def read_records(source: Source) -> Rows:
    """The keys are those that may head a table's columns. A word is a string or a list of symbols."""
    rows = Rows(source)
    minus_one = None
    for line, record in _records(_without_comments(source)):
        if not isinstance(record, dict):
            raise source.error(f'expected {{"word": ..., "label": ...}}, not {quoted(record)}', line)
        words, labels = _values(record, WORD_HEADINGS), _values(record, LABEL_HEADINGS)
        if len(words) != 1 or len(labels) > 1 or (not labels and len(record) > 1):
            raise source.error(
                f'of the keys {quoted([*record])}, one must be "word" and one "label", or the like', line
            )
        word, label = words[0], str(labels[0]) if labels else "?"
        if isinstance(word, list) and {type(symbol) for symbol in word} <= {str, int}:
            word = list(map(str, word))
        elif not isinstance(word, str):
            raise source.error(f"a word is a string or a list of symbols, not {json.dumps(word)[:60]}", line)
        if rows.words and type(word) is not type(rows.words[0]):
            raise source.error("some words are strings and others are lists; use one form", line)
        rows.add(line, word, label)
        minus_one = minus_one or (line if label.startswith("-1") else None)
    rows.check_minus_one(minus_one)
    return rows


def _without_comments(source: Source) -> Source:
    """No line of JSON starts with ``#`` or ``//``, so such a line is never a record. It becomes blank."""
    comments = [line for line, text in source.lines() if _COMMENT.match(text)]
    source.warn_skipped(comments, "JSON itself has no comments")
    return replace(source, text=_COMMENT.sub("", source.text))


def _records(source: Source) -> Iterator[tuple[int, Any]]:
    """Each record and its line. Those of one list or one object that spans lines all get the first line."""
    lines = list(source.lines())
    if lines and (lines[0][1].lstrip().startswith("[") or not lines[0][1].rstrip().endswith("}")):
        document = parse_json(source)
        yield from ((lines[0][0], each) for each in (document if isinstance(document, list) else [document]))
    else:
        yield from ((line, parse_json(Source(source.name, text), line)) for line, text in lines)


def _values(record: dict[str, Any], keys: Collection[str]) -> list[Any]:
    return [value for key, value in record.items() if heading(key) in keys]
