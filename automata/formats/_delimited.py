"""Tables of words and labels: TSV, CSV and ``word:True``, as programs and spreadsheets save them."""

import re
from itertools import islice
from typing import NamedTuple

from automata.alphabet import Alphabet
from automata.errors import FormatError
from automata.formats._labelled_words import UNLABELLED, Samples
from automata.formats._text import GLANCE, MAX_TITLE_LINES, Source, quoted, split_quoted
from automata.formats._word_text import SPELLED_EMPTY, Rows, is_label

WORD_HEADINGS = {
    *("word", "words", "string", "strings", "sequence", "sequences", "seq", "tokens", "symbols"),
    *("input", "inputs", "text", "trace", "sample", "example", "x", "src", "str", "sentence"),
}
LABEL_HEADINGS = {
    *("label", "labels", "class", "target", "output", "result", "y"),
    *("accept", "accepts", "accepted", "accepting", "member", "membership", "valid", "in_language"),
}
NAME_THE_COLUMNS = "head the column of words 'word', and that of labels, such as 1 and 0, 'label'"
# Labels that may as well be the heading of a column of labels.
_VERDICT = re.compile(r"(?i)(accept|reject)(ed|ing)?|pos(itive)?|neg(ative)?|y|n")
_DELIMITERS = {"tsv": "\t", "csv": ",;", "colon": ":"}

# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@]")
_TEXT_FORMULA = re.compile(r'="([^"]*)"')


class ColumnLayout(NamedTuple):
    """The columns of the word and the label, and where the data start."""

    delimiter: str
    word: int
    label: int
    first_line: int
    header: list[str] | None = None


def find_layout(source: Source, format: str | None) -> ColumnLayout | None:
    """The delimiter and the columns that put a label in most rows, if any do."""
    head = list(islice(source.lines(), GLANCE))
    best: tuple[int, ColumnLayout] | None = None
    delimiters = _DELIMITERS[format] if format else "\t,;:|"
    if not format and _is_spaced(head):
        delimiters += " "
    for delimiter in delimiters:
        rows = [
            (line, _cells(text, delimiter)) for line, text in head if delimiter in text or delimiter == " "
        ]
        layout = _by_header(rows, delimiter) or _by_content(rows, delimiter)
        if layout is None:
            continue
        labelled = sum(_has_label(cells, layout) for _, cells in rows)
        data = sum(line >= layout.first_line and bool(text.strip(delimiter + " ")) for line, text in head)
        # A word beside an empty cell is unlabelled, which does not speak against a table.
        data -= sum(
            line >= layout.first_line and any(cells) and cells[layout.label : layout.label + 1] == [""]
            for line, cells in rows
        )
        score = labelled + (layout.header is not None)
        if (layout.header is not None or 2 * labelled >= data) and (best is None or score > best[0]):
            best = score, layout
    return None if best is None else best[1]


def read_table(source: Source, layout: ColumnLayout, alphabet: Alphabet | None) -> Rows:
    rows = Rows(source)
    above: list[tuple[int, list[str]]] = []
    skipped: list[int] = []
    spelled: list[str] = []
    stray_quote = None
    for line, text in source.lines():
        cells = _cells(text, layout.delimiter, layout.label)
        if not any(cells) or cells == layout.header:
            continue
        if line < layout.first_line:
            above.append((line, cells))
            if not _is_header(cells, layout) and not text.startswith("sep="):
                skipped.append(line)
        elif text.startswith("#") and not _has_label(cells, layout):
            skipped.append(line)
        else:
            word, label = _word_and_label(cells, layout, source, line)
            rows.add(line, word, label or "?")
            spelled.append(label)
            if '"' in word and not stray_quote and split_quoted(text, layout.delimiter) is None:
                stray_quote = line
    if len(spelled) > 1 and _heads_the_columns(rows, spelled, layout):
        skipped.append(rows.lines[0])
        del rows.words[0], rows.labels[0], rows.lines[0], spelled[0]
    if layout.header is None:
        _check_first_row(rows, spelled, alphabet)
        _check_skipped(above, layout, rows)
    else:
        name = heading(layout.header[layout.word])
        rows.spaced = name == "tokens" or (name == "symbols" and any(" " in w for w in rows.words))
    rows.check_minus_one(next((at for at, s in zip(rows.lines, spelled, strict=True) if s[:2] == "-1"), None))
    source.warn_skipped(sorted(skipped), "to keep a word, give it a label, or ? for none")
    if len(rows.words) > 2 and not any(rows.words):
        source.warn("every word is empty; has the column of words been lost?")
    if stray_quote and alphabet is None:
        source.warn("the quotes of this row do not pair up, so they are read as symbols", stray_quote)
    return rows


def _heads_the_columns(rows: Rows, spelled: list[str], layout: ColumnLayout) -> bool:
    """Whether the first row is a heading that looks like data: ``bits,accepted``, pandas' ``0,1``, or units.

    Such a row spells its label in a way of its own, or has a word that the other rows speak against.
    """
    word, label = str(rows.words[0]), spelled[0]
    own_style = _style(label) not in map(_style, set(spelled[1:]))
    symbols = set("".join(map(str, rows.words[1:])))
    is_foreign = 2 * sum(character in symbols for character in word) < len(word)
    if layout.header is None and sorted((word, label)) == ["0", "1"] and layout.delimiter not in ": ":
        if label != "01"[layout.label > layout.word]:
            return False
        contradicted = (word, 1 - rows.labels[0]) in zip(rows.words, rows.labels, strict=True)
        if len(spelled) > 2 and (own_style or is_foreign or contradicted):
            return True
        rows.source.warn(
            "this row is read as a word and its label; remove it if it numbers the columns, as pandas does",
            rows.lines[0],
        )
    if label in ("-", "−"):
        return own_style and (is_foreign or not word) and any(spelled[1:])
    is_verdict = (
        _style(label) == "verdict" and own_style and rows.labels[0] == 1 and word not in SPELLED_EMPTY
    )
    return layout.header is None and is_verdict and (is_foreign or heading(word) in WORD_HEADINGS)


def _style(label: str) -> str:
    """A file spells all its labels in one style, as a rule."""
    if _VERDICT.fullmatch(label):
        return "verdict"
    return "sign" if label in ("+", "-", "−") else "number" if label[-1:].isdigit() else "other"


def _cells(text: str, delimiter: str, label: int = 1) -> list[str]:
    if delimiter in ": ":  # No quoting here, so only the delimiter next to the label counts.
        text = text.rstrip(",; \t").strip() if label and delimiter == ":" else text.strip()
        cells = text.rsplit(delimiter, 1) if label else text.split(delimiter, 1)
        if delimiter == " " and len(cells) == 1 and is_label(text):
            cells.insert(1 - label, "")
    elif '"' not in text:
        cells = text.split(delimiter)
    else:  # Where they do not pair up, the quote is a symbol, in a file that does not quote.
        cells = split_quoted(text, delimiter) or text.split(delimiter)
    return [cell.strip() for cell in cells]


def _is_spaced(head: list[tuple[int, str]]) -> bool:
    """Whether a space sets off the label. Usually spaces separate symbols, and 0 and 1 may be symbols."""
    rows = [text.split() for _, text in head]
    if _by_header([(line, text.split()) for line, text in head if text.split() != ["x", "y"]], " "):
        return True
    for edge, rest in ((-1, slice(None, -1)), (0, slice(1, None))):
        data = [row for row in rows if is_label(row[edge])]
        labels, symbols = {row[edge] for row in data}, {token for row in data for token in row[rest]}
        whole_words = all(len(row) <= 2 for row in data) and any(len(token) > 1 for token in symbols)
        set_apart = labels.isdisjoint(symbols) and (
            len(labels) > 1 or any(len(label) > 3 for label in labels)
        )
        if (
            symbols
            and len(data) >= max(len(rows) - MAX_TITLE_LINES, len(rows) / 2)
            and (whole_words or set_apart)
        ):
            return True
    return False


def heading(cell: str) -> str:
    return cell.lower().strip("# ").removeprefix("is_")


def _by_header(rows: list[tuple[int, list[str]]], delimiter: str) -> ColumnLayout | None:
    for line, cells in rows[:MAX_TITLE_LINES]:
        words = [i for i, cell in enumerate(cells) if heading(cell) in WORD_HEADINGS]
        labels = [i for i, cell in enumerate(cells) if heading(cell) in LABEL_HEADINGS]
        if len(words) == len(labels) == 1:
            layout = ColumnLayout(delimiter, words[0], labels[0], line + 1, cells)
            # The row "x,accept" may be data: it is, if it follows data or if other rows have its label.
            data = [(at, other) for at, other in rows if other != cells and _has_label(other, layout)]
            if not any(at < line or other[layout.label] == cells[layout.label] for at, other in data):
                return layout
    return None


def _by_content(rows: list[tuple[int, list[str]]], delimiter: str) -> ColumnLayout | None:
    if delimiter in ": ":  # These split in two, and where depends on the side of the label.
        texts = [(line, delimiter.join(cells)) for line, cells in rows]
        views = {label: [(line, _cells(text, delimiter, label)) for line, text in texts] for label in (1, 0)}
    else:
        # Empty columns may stand on the left; the empty word alone must not look like one.
        margin = min(
            (next(i for i, cell in enumerate(cells) if cell) for _, cells in rows if any(cells)), default=0
        )
        views = dict.fromkeys((margin + 1, margin), rows)
    best: tuple[int, ColumnLayout] | None = None
    for label, view in views.items():
        other = next(column for column in views if column != label)
        if other > label > 0 and not any(any(cells[other:]) for _, cells in view):
            other = label - 1
        layout = ColumnLayout(delimiter, other, label, 0)
        lines = [line for line, cells in view if _has_label(cells, layout) and len(cells) > other]
        # Where the words look like labels too, one known heading tells the columns apart.
        score = len(lines) + any(_is_header(cells, layout) for _, cells in view[:MAX_TITLE_LINES])
        if lines and (best is None or score > best[0]):
            best = score, layout._replace(first_line=lines[0])
    return None if best is None else best[1]


def _has_label(cells: list[str], layout: ColumnLayout) -> bool:
    return len(cells) > layout.label and is_label(cells[layout.label])


def _is_header(cells: list[str], layout: ColumnLayout) -> bool:
    """Whether the row is no data, and names at least one of the two columns."""
    if len(cells) <= max(layout.word, layout.label) or any(map(is_label, cells)):
        return False
    return heading(cells[layout.word]) in WORD_HEADINGS or heading(cells[layout.label]) in LABEL_HEADINGS


def _word_and_label(cells: list[str], layout: ColumnLayout, source: Source, line: int) -> tuple[str, str]:
    if len(cells) <= max(layout.word, layout.label):
        raise source.error(f"expected a word and a label, separated by {layout.delimiter!r}", line)
    word, label = cells[layout.word], cells[layout.label]
    if len(cells) > 2:
        named = len(layout.header or ())
        if any(cell for i, cell in enumerate(cells) if i >= named and i not in (layout.word, layout.label)):
            raise source.error(
                "the row has more cells than a word and a label; quote a word that holds "
                f"{layout.delimiter!r}, or name the columns in a header: word, label",
                line,
            )
    if word.startswith('="') and (match := _TEXT_FORMULA.fullmatch(word)):
        word = match[1]  # How people make a spreadsheet keep leading zeros.
    elif word.startswith("'") and layout.header is not None and _FORMULA.match(word):
        word = word[1:]
    return word, label


def _check_first_row(rows: Rows, spelled: list[str], alphabet: Alphabet | None) -> None:
    """A header such as ``word,rejected`` or a title such as ``Tomita,1`` must not pass for a word."""
    if len(rows.words) < 2 or (first := str(rows.words[0])) in SPELLED_EMPTY:
        return
    rest = "".join(map(str, rows.words[1:]))
    symbols = set(rest) if alphabet is None else set("".join(map(str, alphabet)))
    is_foreign = 2 * sum(character in symbols for character in first) < len(first)
    is_prose = re.search(r"[^\W\d]{3}", first)
    if _VERDICT.fullmatch(spelled[0]) and not any(map(_VERDICT.fullmatch, set(spelled[1:]))):
        if is_foreign or is_prose or heading(first) in WORD_HEADINGS:
            raise rows.source.error(
                f"{quoted(spelled[0])} may be this row's label or the heading of the labels; "
                "use the header word, label, and let 1 mean that a word is in the language",
                rows.lines[0],
            )
    # In a few rows, or among tokens, a word may well bring symbols of its own.
    elif is_foreign and is_prose and len(rows.words) > 10 + 2 * len(symbols) and " " not in rest:
        raise rows.source.error(
            f"{quoted(first)} is spelled unlike every other word, so this may be a title; "
            "remove it, or put the header word, label above it",
            rows.lines[0],
        )


def _check_skipped(above: list[tuple[int, list[str]]], layout: ColumnLayout, rows: Rows) -> None:
    """Titles and an unknown header may stand above the data, but a damaged row must not pass for one."""
    above = [(line, cells) for line, cells in above if any(cells) and not cells[0].startswith("#")]
    symbols = set("".join(map(str, rows.words))) if above else set()
    for index, (line, cells) in enumerate(above):
        word = cells[layout.word] if len(cells) > layout.word else cells[0]
        label = cells[layout.label] if len(cells) > layout.label else ""
        if heading(word) in WORD_HEADINGS or heading(label) in LABEL_HEADINGS:
            continue
        familiar = sum(character in symbols for character in word)
        is_wordlike = familiar == len(word) or (label and " " not in word and 2 * familiar >= len(word))
        if index >= MAX_TITLE_LINES or is_wordlike:
            raise rows.source.error(
                f"this row has no valid label ({quoted(label)}), and does not look like a title; "
                "correct it, or use the header: word, label",
                line,
            )


def to_table(samples: Samples, delimiter: str) -> str:
    """A header and a row for each word. The heading ``tokens`` says that spaces separate the symbols."""
    spaced = any(len(str(symbol)) != 1 for symbol in samples.alphabet)
    lines = [f"{'tokens' if spaced else 'word'}{delimiter}label"]
    for word, label in zip(samples.words, samples.labels.tolist(), strict=True):
        cell = (" " if spaced else "").join(map(str, word))
        if _FORMULA.match(cell):
            cell = "'" + cell
        if re.search('[",;\t]', cell):
            cell = '"' + cell.replace('"', '""') + '"'
        lines.append(f"{cell}{delimiter}{'?' if label == UNLABELLED else label}")
    return "\n".join(lines) + "\n"


def to_colon(samples: Samples) -> str:
    """``word:True`` lines, which have no header and no quoting."""
    joint = " " if any(len(str(symbol)) != 1 for symbol in samples.alphabet) else ""
    lines = []
    for word, label in zip(samples.words, samples.labels.tolist(), strict=True):
        text = joint.join(map(str, word))
        if re.search(r'(^|[,;\t])"?[=+\-@]', text):
            raise FormatError(f"a spreadsheet would run {quoted(text)} as a formula; write CSV or TSV")
        lines.append(f"{text}:{('False', 'True', '?')[label]}\n")
    return "".join(lines)
