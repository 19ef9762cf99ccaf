"""One word a line: bare lists, and the data sets that keep their labels or targets in a second file."""

import os
import re
from itertools import chain, islice

from automata.alphabet import Alphabet
from automata.formats._delimited import NAME_THE_COLUMNS, WORD_HEADINGS
from automata.formats._empty_moves import EMPTY_WORD_SIGNS
from automata.formats._machine import texts_of
from automata.formats._text import GLANCE, MAX_TITLE_LINES, Source, quoted, read_source, unquote
from automata.formats._word_text import Rows

_BHATTAMISHRA = re.compile(r"(.*[-_.])(src|tgt)((?:_bin[0-9]+)?\.txt)", re.DOTALL)
_GLUED_LABEL = re.compile(r"(?:.*\W)?(?:true|false)", re.IGNORECASE)
_PROBABILITY = re.compile(r"[0-9]\.[0-9]+|[0-9.]+e-[0-9]+")
_SCORE = re.compile(r".*(?:%|[eE]-[0-9]+)|[-+]?[0-9]*\.0*[1-9][0-9]*")
_JSON_OBJECT = re.compile(r'\[?\s*+\{\s*+"[^"]++"\s*+:')
_BLANK_LINE = re.compile(r"^[^\S\n]*+\n", re.MULTILINE)
_NUMBER = re.compile(r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?%?")


def flare_words_file(name: str) -> str | None:
    """FLaRe's file of words, if the name is that file's, its folder's, or that of the labels beside it."""
    if name.lower().endswith(".tok"):
        return name
    words = (
        os.path.join(name, "main.tok")
        if os.path.isdir(name)
        else name.removesuffix("labels.txt") + "main.tok"
    )
    return words if os.path.isfile(words) and (os.path.isdir(name) or name.endswith("labels.txt")) else None


def _flare_labels_file(name: str) -> str | None:
    """``labels.txt`` beside ``main.tok``, or the like beside a renamed copy."""
    stem = os.path.splitext(name)[0]
    names = [stem.removesuffix("main") + "labels.txt"] if stem.endswith("main") else []
    names += [stem + ending for ending in (".labels.txt", "-labels.txt", "_labels.txt", ".labels")]
    return next(filter(os.path.isfile, names), None)


def read_flare(source: Source, max_bytes: int) -> Rows:
    """Spaces separate tokens, a blank line is the empty word, and ``labels.txt`` runs in parallel."""
    words = [text.split() for text in source.text.removesuffix("\n").split("\n")] if source.text else []
    name = _flare_labels_file(source.name)
    if name is None:
        rows = Rows(source)
        for line, word in enumerate(words, 1):
            rows.add(line, word)
        return rows
    labels = Rows(read_source(name, max_bytes))
    for line, text in labels.source.lines():
        labels.add(line, "", text.strip())
    count = len(labels.labels)
    if len(words) < count or any(words[count:]):
        raise source.error(
            f"there are {len(words):,} lines, but {name} has {count:,} labels; they must pair up"
        )
    return Rows(source, [*words[:count]], labels.labels, list(range(1, count + 1)))


def read_list(source: Source, alphabet: Alphabet | None, max_bytes: int, guessed: bool) -> Rows:
    """A word a line. ``guessed`` says that no other format fitted, so a damaged table may have come here."""
    lines = [(line, text.strip()) for line, text in source.lines()]
    titles = _count_titles([text for _, text in lines], texts_of(alphabet))
    skipped, lines = [line for line, text in lines[:titles] if not _is_heading(text)], lines[titles:]
    if '"' not in texts_of(alphabet) and all(unquote(text) is not None for _, text in lines if '"' in text):
        lines = [(line, unquote(text) or "" if '"' in text else text) for line, text in lines]
    if guessed:
        _check_bare(source, lines, alphabet)
    label = "1" if _has_targets(source, lines, max_bytes) else "?"
    rows = Rows(source)
    for line, text in lines:
        rows.add(line, text, label)
    source.warn_skipped(skipped, "to keep a word, give an alphabet that spells it")
    if (blank := _BLANK_LINE.search(source.text)) and EMPTY_WORD_SIGNS.isdisjoint(map(str, rows.words)):
        source.warn("blank lines are left out; write the empty word as ε", source.line_at(blank.start()))
    return rows


def _count_titles(texts: list[str], known: frozenset[str]) -> int:
    """A title is a known heading, a comment or a phrase, made of characters that the words do not have."""
    count = 0
    has_letters = any(re.search(r"[^\W\d]", text) for text in texts[len(texts) // 2 :])
    for text in texts[: min(MAX_TITLE_LINES, len(texts) - 1)]:
        may_be_prose = " " in text or not has_letters or re.match("[A-Z][a-z]{3}", text)
        is_phrase = may_be_prose and re.search(r"[^\W\d]{3}", text)
        if not (is_phrase or re.match(r"#+(\s|[^\W\d]{3})", text) or _is_heading(text)):
            break
        count += 1
    if not count or known.issuperset(texts[0].split()) or known.issuperset(texts[0]):
        return 0
    characters = set(chain.from_iterable(texts[count:]))
    if " " in characters and any(re.search(r"[^\W\d]{3}", text) for text in texts[count:]):
        return 0
    single = [text for text in texts[:count] if " " not in text and not _is_heading(text)]
    # Several single words, or one that is much like the rest, are more likely the start of the list.
    if len(single) > 1 or any(2 * len(characters.intersection(text)) > len(set(text)) for text in single):
        return 0
    if single and has_letters and any(map(str.isupper, characters)):
        return 0
    return 0 if any(characters.issuperset(text) for text in texts[:count]) else count


def _is_heading(text: str) -> bool:
    return len(text) > 1 and text.lower().strip('"') in WORD_HEADINGS


def _check_bare(source: Source, lines: list[tuple[int, str]], alphabet: Alphabet | None) -> None:
    delimiters = set("\t,;:") - set("".join(texts_of(alphabet)))
    glued = alphabet is None and all(_GLUED_LABEL.fullmatch(text) for _, text in lines)
    if len(lines) > 1 and lines[0][1] == str(len(lines) - 1) and _PROBABILITY.fullmatch(lines[1][1]):
        raise source.error("these are the probabilities of a PAutomaC solution, not words", lines[1][0])
    for line, text in lines:
        if not delimiters.isdisjoint(text) and _JSON_OBJECT.match(text):
            raise source.error(
                f"{quoted(text)} is JSON, but the lines above it are not; remove them, or start them with #",
                line,
            )
        if glued or not delimiters.isdisjoint(text):
            cause = ", but no column holds labels, such as 1 and 0, beside a column of words"
            if any(text.count(delimiter) > 1 for delimiter in delimiters):
                cause = f"; {NAME_THE_COLUMNS}"
            raise source.error(
                f"{quoted(text)} looks like a row of a table{cause}; "
                "for a bare list of such words, give the format 'words'",
                line,
            )
    if lines and lines[-1][0] - lines[0][0] >= len(lines) and any(" " in text for _, text in lines):
        blank = next(
            lines[0][0] + index for index, (line, _) in enumerate(lines) if line != lines[0][0] + index
        )
        raise source.error(
            "in a list of tokens, a blank line may be the empty word; "
            "give the format 'flare' if it is, or 'words' if it is not",
            blank,
        )


def check_numbers(source: Source, alphabet: Alphabet | None, is_list: bool) -> None:
    """A column of scores or of classes must pass neither for the words nor for a symbol of each."""
    if any("." in symbol for symbol in texts_of(alphabet)):
        return
    head = list(islice(source.lines(), GLANCE))
    rows = [re.split(r"[\s,;:|=]+", text.strip()) for _, text in head]
    for edge, rest in ((-1, slice(None, -1)), (0, slice(1, None))):
        numbered = [row for row in rows if len(row) > 1 and _NUMBER.fullmatch(row[edge])]
        if 2 * len(numbered) <= len(rows):
            continue
        line, text = head[rows.index(numbered[0])]
        numbers, others = {row[edge] for row in numbered}, {t for row in numbered for t in row[rest]}
        if any(map(_SCORE.fullmatch, numbers)) and not any(map(_SCORE.fullmatch, others)):
            raise source.error(
                f"{quoted(text)} looks like a word and a score; turn the scores into the labels 1 and 0, "
                "or give the format if the number belongs to the word",
                line,
            )
        in_pairs = all(len(row) <= 2 for row in rows) and max(map(len, others)) > max(map(len, numbers))
        if is_list and in_pairs and alphabet is None and len(text.split()) == 2:
            source.warn(f"{quoted(text)} is read as one word; if its number is a class, use 1 and 0", line)


def _has_targets(source: Source, lines: list[tuple[int, str]], max_bytes: int) -> bool:
    """Whether this is one of Bhattamishra's lists of members, known by the file of targets beside it."""
    match = _BHATTAMISHRA.fullmatch(source.name)
    if match is None:
        return False
    other = match[1] + ("tgt" if match[2] == "src" else "src") + match[3]
    if not os.path.isfile(other):
        return False
    here = [text for _, text in lines]
    there = [text.strip() for _, text in read_source(other, max_bytes).lines()]
    words, targets = (here, there) if match[2] == "src" else (there, here)
    if len(words) != len(targets) or not words or not words[0]:
        return False
    width = len(targets[0]) // len(words[0])
    if any(len(target) != width * len(word) for word, target in zip(words, targets, strict=True)):
        return False
    if match[2] == "tgt":
        raise source.error(f"this holds a target for each position of the words in {other}; read that file")
    return True
