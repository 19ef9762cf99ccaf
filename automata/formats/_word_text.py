"""How files of words spell a label, and how they spell a word."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

from automata.alphabet import Alphabet
from automata.errors import InputError, UnknownSymbolError
from automata.formats._empty_moves import EMPTY_WORD_SIGNS
from automata.formats._labelled_words import UNLABELLED, Samples, symbol_order
from automata.formats._machine import texts_of
from automata.formats._text import Source, composed, quoted
from automata.words import Words

# Spreadsheets translate TRUE and FALSE.
_POSITIVE = "1 +1 1.0 + true t yes y accept accepted accepting positive pos wahr vrai verdadero vero waar"
_NEGATIVE = "0 0.0 - − false f no n reject rejected rejecting negative neg falsch faux falso onwaar"
_UNKNOWN = "? -1 -1.0 na n/a nan none null unknown unlabelled unlabeled"
LABELS = (
    dict.fromkeys(_POSITIVE.split(), 1)
    | dict.fromkeys(_NEGATIVE.split(), 0)
    | dict.fromkeys(_UNKNOWN.split(), UNLABELLED)
    # As spreadsheets, printf and numpy.savetxt write these numbers.
    | {
        f"{label:.{digits}{form}}": label
        for label in (1, 0, UNLABELLED)
        for digits in range(19)
        for form in "ef"
    }
)

_SPREADSHEET_NUMBER = re.compile(r"\d([.,]\d+)?[Ee]\+\d\d+")
_POWER = re.compile(r"\S\^\d")
SPELLED_EMPTY = {"eps", "epsilon", "lambda", "empty", "<empty>", "(empty)"}
_NO_WORD = {
    *("nan", "NaN", "inf", "NA", "N/A", "n/a", "None", "NULL", "null", "Total"),
    *("#N/A", "#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!"),
}
# Where every word has one of these forms, the form comes from the program that wrote the file.
_WRAPPINGS = [
    (re.compile(pattern), cause)
    for pattern, cause in (
        (r"'[^']*'|\".*\"|'\d+", "has quotes that may be symbols; remove them, or give the alphabet"),
        (r"(\S* )?(->|=>|→|=|-)", "ends in a separator; put just a tab or a comma before the label"),
    )
]
# The same, where only some words show it: a form that every word has, and a sign of that form.
_AS_LIST = "looks like a list of symbols; separate them by spaces alone, or give an alphabet that spells this"
_PRINTED_FORMS = [
    (re.compile(form), re.compile(sign), cause)
    for form, sign, cause in (
        (
            r"\d+(\.0)?|[1-9]\d{0,2}([,.]\d{3})+",
            "[,.]",
            "has been read as a number, which loses leading zeros; read the column as text",
        ),
        (r"'?\d+", "'", "starts with a spreadsheet's mark of text; remove it, or give the alphabet"),
        (r"[^,](, ?[^,])+|.{1,2}", r"[^,], ?[^,]", _AS_LIST),
        (r"([^\s,]+, )*[^\s,]+", ", ", _AS_LIST),
        (
            r"""(\w+\()?[\[(]('[^']*'|"[^"]*"|[\w, -])*[\])]\)?""",
            r"""['"]|\w,|\w +\w+[\])]""",
            _AS_LIST,
        ),
    )
]


def is_label(text: str) -> bool:
    return text.lower() in LABELS


def _strangers(texts: list[str], names: set[str]) -> list[str]:
    """The names that stand among words which are spelled with other characters."""
    found = sorted(names.intersection(texts))
    others = set(texts) - {*found, ""} if found else set()
    if len(others) < 2 or any(" " in text for text in others):  # Among tokens, a name may be one.
        return []
    characters = set("".join(others))
    return [name for name in found if 2 * len(characters.intersection(name)) <= len(set(name))]


@dataclass
class Rows:
    """What a reader found: a word, its label and its line, for each row. A word is text or tokens."""

    source: Source
    words: list[str | list[str]] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    spaced: bool = False  # The file says that spaces separate the symbols of its texts.

    def add(self, line: int, word: str | list[str], label: str = "?") -> None:
        value = LABELS.get(label.lower())
        if value is None and label.isdecimal():
            raise self.source.error(
                f"{quoted(label)} is not a label; a file has only the labels 1 and 0, "
                "so leave out a column of classes",
                line,
            )
        if value is None:
            raise self.source.error(
                f"{quoted(label)} is not a label; use 1, + or true, 0, - or false, or ? for unknown", line
            )
        self.words.append(word)
        self.labels.append(value)
        self.lines.append(line)

    def check_minus_one(self, line: int | None) -> None:
        """``line`` is the first with the label -1, in a format that does not say what that means."""
        if line and 0 not in self.labels:
            raise self.source.error(
                "-1 may mean negative or unlabelled; write 0 for one and ? for the other", line
            )

    def samples(self, alphabet: Alphabet | None) -> Samples:
        """Encode the rows, over the given alphabet or else over the symbols that occur."""
        words: Sequence[Sequence[str]] = self.words
        if any(isinstance(word, str) for word in self.words):
            words = self._spell([composed(str(word).strip()) for word in self.words], alphabet)
            if alphabet is None:
                self._report_odd_ends(words)
        elif composed(self.source.text) != self.source.text:
            known = texts_of(alphabet)
            words = [[token if token in known else composed(token) for token in word] for word in self.words]
        if alphabet is None:
            alphabet = Alphabet(sorted(set(chain.from_iterable(words)), key=symbol_order))
        try:
            return Samples(Words.of(words, alphabet), self.labels)
        except InputError:
            for word, line in zip(words, self.lines, strict=True):
                try:
                    alphabet.encode(word)
                except InputError as error:
                    raise UnknownSymbolError(f"{self.source.place(line)}: {error}") from None
            raise

    def _report_odd_ends(self, words: Sequence[Sequence[str]]) -> None:
        """A heading or a total that passed for a word stands at an end, and brings symbols of its own."""
        counts = Counter(chain.from_iterable(words))
        for index in (0, -1):
            own = Counter(words[index])
            others = counts - own
            # Where no other symbol is seen just once, a true word seldom brings a new one (Good and Turing).
            if others and min(others.values()) > 1 and 2 * len(own.keys() - others.keys()) > len(own):
                self.source.warn(
                    f"{quoted(self.words[index])} is read as a word, though it is spelled unlike all others; "
                    "remove it if it is a heading or a note",
                    self.lines[index],
                )

    def _spell(self, texts: list[str], alphabet: Alphabet | None) -> Sequence[Sequence[str]]:
        """One symbol a character, unless spaces separate the symbols in this file."""
        known = texts_of(alphabet)
        for sign in EMPTY_WORD_SIGNS.intersection(texts) - known:
            if not any(sign in text and sign != text for text in texts):
                texts = ["" if text == sign else text for text in texts]
        if self.spaced:
            return [text.split() for text in texts]
        for name in _strangers(texts, SPELLED_EMPTY - known):
            if not known or not known.issuperset(name):
                self.source.warn(f"{quoted(name)} is read as the empty word", self.lines[texts.index(name)])
                texts = ["" if text == name else text for text in texts]
        if alphabet is not None:
            spaces = any(" " in symbol for symbol in known)
            return [text if spaces or " " not in text else text.split() for text in texts]
        self._refuse_damage(texts)
        if powered := next(filter(_POWER.search, texts), None):
            self.source.warn(
                f"in {quoted(powered)}, ^ is read as a symbol; files have no powers, so write such a word "
                "in full, or give an alphabet that has ^",
                self.lines[texts.index(powered)],
            )
        if not any(" " in text or "\xa0" in text for text in texts):
            return texts
        words = [text.split() for text in texts]
        tokens = {token for word in words if len(word) > 1 for token in word}
        joined = [
            i for i, word in enumerate(words) if len(word) == 1 < len(word[0]) and word[0] not in tokens
        ]
        if joined and (2 * len(joined) >= len(words) or any({*texts[i]} <= tokens for i in joined)):
            spaced = next(i for i, word in enumerate(words) if len(word) > 1)
            raise self.source.error(
                f"spaces separate the symbols of {quoted(texts[spaced])}, but not those of "
                f"{quoted(texts[joined[0]])} on line {self.lines[joined[0]]}; give the alphabet",
                self.lines[spaced],
            )
        return words

    def _refuse_damage(self, texts: list[str]) -> None:
        for text, line in zip(texts, self.lines, strict=True):
            if not text.isprintable() and not text.replace("\xa0", " ").isprintable():
                cure = "remove it, or give an alphabet that has it"
                raise self.source.error(f"{quoted(text)} holds an invisible character; {cure}", line)
            if "+" in text and _SPREADSHEET_NUMBER.fullmatch(text):
                cure = "import the column as text, and save it again"
                raise self.source.error(
                    f"a spreadsheet has turned a word into the number {text}; {cure}", line
                )
        for name in _strangers(texts, _NO_WORD):
            cure = "write the empty word as an empty cell or ε, or give an alphabet that spells this"
            cause = f"{quoted(name)} looks like a spreadsheet's or a program's note, not like the other words"
            raise self.source.error(f"{cause}; {cure}", self.lines[texts.index(name)])
        filled = [text for text in texts if text]
        for pattern, cause in _WRAPPINGS:
            if all(map(pattern.fullmatch, filled)) and len({text for text in filled if len(text) > 2}) > 1:
                line = self.lines[texts.index(filled[0])]
                raise self.source.error(f"like every word, {quoted(filled[0])} {cause}", line)
        for form, sign, cause in _PRINTED_FORMS:
            if all(map(form.fullmatch, filled)) and (shown := next(filter(sign.search, filled), None)):
                raise self.source.error(f"{quoted(shown)} {cause}", self.lines[texts.index(shown)])
