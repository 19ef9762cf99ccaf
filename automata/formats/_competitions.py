"""The formats of the learning competitions: Abbadingo, PAutomaC (and TAYSIR) and StaMinA."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from automata.alphabet import Alphabet
from automata.formats._labelled_words import Samples
from automata.formats._machine import texts_of
from automata.formats._text import GLANCE, MAX_TITLE_LINES, Source, quoted
from automata.formats._word_text import Rows, is_label

# A spreadsheet that saved the file has put its own separator between the numbers.
_HEADER = re.compile(r"\s*(0|[1-9][0-9]{0,17})(:\S++)?(\s++|[,;])([0-9]{1,18})(:\S++)?([\s,;]*+)")
_ANNOTATED = re.compile(r"([^/:]+)[/:].+")
_SIGNED = re.compile(r"\s*[-+?]( |\s*$)")


def looks_counted(source: Source) -> bool:
    """Whether the lines give their own lengths, as Abbadingo's and PAutomaC's do."""
    head = list(islice(_uncommented(source), GLANCE))
    at, header = _find_header(head)
    if header is None:  # It may be lost or damaged, and the lengths must not pass for symbols.
        rows = [text.split() for _, text in head[1:]]
        fit = any(all(_fits(row, skip) for row in rows) for skip in (0, 1))
        return fit and len(rows) > 1 and max(map(len, rows)) > 3 and not looks_signed(source)
    rows = [row for _, text in head[at + 1 :] if (row := _tokens(text, header))]
    fitting = [row for row in rows if _fits(row, 0) or _fits(row, 1)]
    if 2 * len(fitting) > len(rows) and any(len(row) > 2 for row in fitting):
        return True
    # Rows of two numbers may be words and labels, the more so under a heading.
    may_be_table = all(len(row) <= 2 for row in rows) and (at > 0 or len(fitting) < len(rows))
    if " " not in header[3] or may_be_table:
        return False
    return not rows or int(header[1]) == sum(1 for _ in _uncommented(source)) - at - 1


def read_counted(source: Source, alphabet: Alphabet | None, format: str | None) -> Rows:
    """A header of the numbers of words and symbols; then for each word a label or none, a length, symbols."""
    lines = list(_uncommented(source))
    at, header = _find_header(lines)
    if header is None:
        cause = (
            "Abbadingo starts with the number of words and the number of symbols, and that line is missing"
        )
        raise source.error(cause, lines[0][0] if lines else None)
    body = [(line, row) for line, text in lines[at + 1 :] if (row := _tokens(text, header))]
    with_labels, without = (sum(_fits(row, skip) for _, row in body) for skip in (1, 0))
    labelled = with_labels >= without if format is None else format == "abbadingo"
    rows = Rows(source)
    for line, row in body:
        if not _fits(row, labelled):
            length, *symbols = row[labelled:] or ["missing"]
            raise source.error(f"the length is {quoted(length)}, but {len(symbols)} symbols follow it", line)
        label = row[0].partition(":")[0] if header[2] else row[0]  # FlexFringe's label:attributes.
        rows.add(line, row[labelled + 1 :], label if labelled else "?")
    if len(body) != int(header[1]):
        raise source.error(
            f"the header counts {int(header[1]):,} words, but the file has {len(body):,}; "
            "if none is lost, correct the header",
            lines[at][0],
        )
    _drop_annotations(rows, int(header[4]), bool(header[5]), alphabet)
    if alphabet is not None and not labelled and int(header[4]) == len(alphabet) + 2:
        _drop_frames(rows, alphabet)
    return rows


def _uncommented(source: Source) -> Iterator[tuple[int, str]]:
    return ((line, text) for line, text in source.lines() if not text.startswith("#"))


def _find_header(lines: list[tuple[int, str]]) -> tuple[int, re.Match[str] | None]:
    """The header and its index, if only titles and empty rows stand above it."""
    for at, (_, text) in enumerate(lines[:MAX_TITLE_LINES]):
        if header := _HEADER.fullmatch(text):
            return at, header
        if text.strip(",; ") and not re.search(r"[^\W\d]{2}", text):
            break
    return 0, None


def _tokens(text: str, header: re.Match[str]) -> list[str]:
    """The cells of a row, which is separated and padded as the header is."""
    separator, padding = header[3], header[6].strip()
    if not separator.isspace():
        return text.replace(separator, " ").split()
    return text.rstrip().removesuffix(padding).split()


def _fits(row: list[str], skip: int) -> bool:
    """Whether a length stands after ``skip`` labels, and that many symbols follow."""
    return len(row) > skip and row[skip] == str(len(row) - skip - 1)


def _drop_annotations(rows: Rows, size: int, announced: bool, alphabet: Alphabet | None) -> None:
    """FlexFringe allows ``symbol:attributes`` and ``symbol/data``; the header tells them from odd symbols."""
    tokens = set(chain.from_iterable(rows.words))
    bare = {t: match[1] for t in tokens - texts_of(alphabet) if (match := _ANNOTATED.fullmatch(t))}
    if not bare:
        return
    if announced or alphabet is not None or len({bare.get(t, t) for t in tokens}) <= size < len(tokens):
        rows.source.warn(f"symbols such as {quoted(min(bare))} lose the data after their / or :")
        rows.words = [[bare.get(token, token) for token in word] for word in rows.words]
    elif len(bare) == len(tokens) or len(tokens) > size:
        line, token = next(
            (at, t) for at, word in zip(rows.lines, rows.words, strict=True) for t in word if t in bare
        )
        raise rows.source.error(
            f"{quoted(token)} may be a symbol, or a symbol with data; give the alphabet", line
        )


def _drop_frames(rows: Rows, alphabet: Alphabet) -> None:
    """With k symbols, TAYSIR writes the token k before each word and k + 1 after it."""
    begin, end = str(len(alphabet)), str(len(alphabet) + 1)
    is_framed = all(word[:1] == [begin] and word[-1:] == [end] for word in rows.words)
    if rows.words and is_framed and texts_of(alphabet).isdisjoint((begin, end)):
        rows.source.warn(f"the tokens {begin} and {end}, which begin and end every word, are left out")
        rows.words = [word[1:-1] for word in rows.words]


def looks_signed(source: Source) -> bool:
    """Whether the lines start with a sign and a space, as StaMinA's do."""
    head = [text for _, text in islice(source.lines(), GLANCE)]
    signed = [text for text in head if _SIGNED.match(text)]
    is_table = any(
        is_label(re.split("[\t,;:]", text)[-1].strip()) for text in signed if len(text.strip()) > 1
    )
    return 2 * len(signed) > len(head) and not is_table


def read_signed(source: Source, alphabet: Alphabet | None) -> Rows:
    rows = Rows(source)
    skipped = []
    for index, (line, text) in enumerate(source.lines()):
        sign, *symbols = text.split()
        is_title = not rows.words and index < MAX_TITLE_LINES and sign[0] not in "+-?" and not is_label(sign)
        if sign in ("+", "-", "?"):
            rows.add(line, symbols, sign)
        elif sign.startswith("#") or (is_title and re.search("[A-Za-z]{3}", text)):
            skipped.append(line)
        else:
            raise source.error(
                f"a line of StaMinA starts with +, - or ? and a space, not {quoted(sign)}", line
            )
    source.warn_skipped(skipped, "to keep a word, put +, - or ? before it")
    if alphabet is None and all(len(word) < 2 for word in rows.words):
        for word, line in zip(rows.words, rows.lines, strict=True):
            if word and len(word[0]) > 1:
                raise source.error(f"{quoted(word[0])} may be one symbol or several; give the alphabet", line)
    elif alphabet is not None and all(len(word) < 2 for word in rows.words):
        rows.words = ["".join(word) for word in rows.words]
    return rows


def to_abbadingo(samples: Samples) -> str:
    lines = [f"{len(samples)} {len(samples.alphabet)}"]
    for word, label in zip(samples.words, samples.labels.tolist(), strict=True):
        lines.append(" ".join(map(str, (label, len(word), *word))))
    return "\n".join(lines) + "\n"
