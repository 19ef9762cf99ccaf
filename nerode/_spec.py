"""A language or a Moore machine as the command line names it: a built-in name, a file, or a pattern."""

import difflib
import os
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TypeVar

from automata import languages
from automata.alphabet import Alphabet, Symbol, union_of
from automata.dfa import DFA
from automata.errors import InputError, InputWarning, LimitError
from automata.languages import Dyck
from automata.moore import Moore

_FILE_SUFFIX = re.compile(r"\.(json|dot|gv|att|fsm|fst|dfa|jff|jflap|xml|txt|csv|tsv|pt|safetensors)$", re.I)
_FOLDER = re.compile(r"[\w.~-]*/|[A-Za-z]:\\")
_OPERATORS = frozenset("*+?|()[]{}^$\\")
_CLASS_OR_ESCAPE = re.compile(r"\[\^?\]?(?:\\.|[^]\\])*+\]|\\.|<[^<>]*+>")
_POWER = re.compile(r"[^(|:]\^(\d+)")
_NAME_STEMS = ("tomita", "tomitaadjacent", "parity", "mod", "dyck")

_Language = TypeVar("_Language", bound=DFA | Dyck)


def read_specification(
    text: str, alphabet: Iterable[Symbol] | None = None, **options: Any
) -> DFA | Dyck | Moore:
    """The built-in of that name, else the machine in that file, else the pattern's language.

    A file, or a word over ``alphabet``, goes before a built-in Moore machine of the same name.

    A DFA comes over ``alphabet``, in its order, and rejects words with symbols that it lacks. A Moore machine
    has no output for those, so ``alphabet`` only orders its symbols. ``Dyck`` keeps its own order, so
    ``alphabet`` must hold just its brackets. ``options`` are ``read_dfa``'s, for a file.
    """
    symbols = None if alphabet is None else Alphabet(alphabet)
    found = languages._lookup(text)
    is_file = _exists(text) if found is None else isinstance(found, Moore) and os.path.isfile(text)
    if is_file or "symbol_table" in options:
        from automata.formats._internal import read_automaton  # The parsers take a while to load.

        return read_automaton(text, alphabet=symbols, **options)
    if found is None or (isinstance(found, Moore) and _spells_a_word(text, symbols)):
        return _pattern(text, symbols, options.get("max_states"))
    if symbols is None or (isinstance(found, Dyck) and set(found.alphabet) == set(symbols)):
        return found
    if not isinstance(found, Dyck):
        with suppress(InputError):
            return found.with_alphabet(symbols)
    kind = "Moore machine" if isinstance(found, Moore) else "language"
    raise InputError(f"{text} is a {kind} over {found.alphabet}, but the alphabet is {symbols}")


def read_finite(text: str, alphabet: Iterable[Symbol] | None = None, **options: Any) -> DFA | Moore:
    """Like ``read_specification``, for work that needs a table of states."""
    found = read_specification(text, alphabet, **options)
    if isinstance(found, Dyck):
        raise InputError(f"{text} is not a regular language, so it has no DFA")
    return found


def read_language(text: str, alphabet: Iterable[Symbol] | None = None, **options: Any) -> DFA | Dyck:
    """Like ``read_specification``, for work that needs words to be accepted or rejected."""
    return _language(read_specification(text, alphabet, **options), text)


def read_regular(text: str, alphabet: Iterable[Symbol] | None = None) -> DFA:
    """Like ``read_specification``, for work that needs a DFA."""
    return _language(read_finite(text, alphabet), text)


def read_machines(
    first: str, second: str, alphabet: Iterable[Symbol] | None = None, **options: Any
) -> tuple[DFA | Moore, DFA | Moore]:
    """Two machines over the symbols of both. A pattern's ``.`` ranges over the other's symbols."""
    if alphabet is not None:
        return read_finite(first, alphabet, **options), read_finite(second, alphabet, **options)
    if is_pattern(first) and not is_pattern(second):
        return read_machines(second, first, **options)[::-1]
    left = read_finite(first, **options)
    try:
        right = read_finite(second, **options)
    except InputError:
        if is_pattern(first) or not is_pattern(second):
            raise
        right = read_finite(second, left.alphabet, **options)
    symbols = union_of(left.alphabet, right.alphabet)
    for text, machine in ((first, left), (second, right)):
        if isinstance(machine, Moore) and len(machine.alphabet) < len(symbols):
            raise InputError(
                f"{text} is a Moore machine over {machine.alphabet}, and has no outputs over {symbols}"
            )
    return left.with_alphabet(symbols), right.with_alphabet(symbols)


def read_pair(first: str, second: str, alphabet: Iterable[Symbol] | None = None) -> tuple[DFA, DFA]:
    """Like ``read_machines``, for two regular languages."""
    left, right = read_machines(first, second, alphabet)
    return _language(left, first), _language(right, second)


def _language(found: _Language | Moore, text: str) -> _Language:
    if isinstance(found, Moore):
        raise InputError(
            f"{text} is a Moore machine, but this needs a language, which accepts or rejects a word"
        )
    return found


def is_pattern(text: str) -> bool:
    """Whether the text names neither a file nor a built-in language."""
    return not _exists(text) and languages._lookup(text) is None


def _exists(text: str) -> bool:
    """``.`` and ``..`` are patterns too, and as folders they could hold no machine."""
    return text not in (".", "..") and os.path.exists(text)


def _pattern(text: str, alphabet: Alphabet | None, max_states: int | None) -> DFA:
    # Nearly any text is a valid pattern, so a mistyped name would pass as the language of one word.
    if _FILE_SUFFIX.search(text) or (_FOLDER.match(text) and "/" not in (alphabet or ())):
        raise InputError(f"{text}: there is no such file; if this is a pattern, put it in parentheses")
    if text == "ε" and text not in (alphabet or ()):
        return DFA.from_regex("()", alphabet)
    if _OPERATORS.isdisjoint(text) and not _spells_a_word(text, alphabet):
        raise InputError(
            f"{text!r} is neither a file nor a built-in language ({languages._NAMES}); "
            "if this is a pattern, put it in parentheses"
        )
    # Printed words have powers and ε. In a pattern, both would silently mean something else.
    if power := _POWER.search(_CLASS_OR_ESCAPE.sub(".", text)):
        raise InputError(
            f"{text!r} is read as a pattern, where ^ is the start of the word; "
            f"write a power as {{{power[1]}}}, with no spaces between symbols, and the symbol as \\^"
        )
    if "ε" in text and alphabet is None:
        warnings.warn(f"in {text!r}, ε is a symbol; the empty word is ()", InputWarning, stacklevel=2)
    try:
        return DFA.from_regex(text, alphabet, max_states=max_states)
    except LimitError:
        raise
    except InputError as error:
        raise InputError(f"{text!r} is no file or built-in language, and as a pattern: {error}") from None


def _spells_a_word(text: str, alphabet: Alphabet | None) -> bool:
    if not text or alphabet is None or not set(text) <= {".", *map(str, alphabet)}:
        return False
    return not difflib.get_close_matches(re.sub("[^a-z]", "", text.lower()), _NAME_STEMS)
