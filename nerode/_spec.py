"""A language as the command line names it: a built-in name, a file, or a pattern."""

import difflib
import os
import re
from collections.abc import Iterable

from automata import languages
from automata.alphabet import Alphabet, Symbol
from automata.dfa import DFA
from automata.errors import InputError, LimitError, UnknownSymbolError
from automata.formats import read_dfa
from automata.formats._internal import union_of
from automata.languages import Dyck

_FILE_SUFFIX = re.compile(r"\.(json|dot|gv|att|fsm|fst|dfa|jff|jflap|xml|txt|csv|tsv|pt|safetensors)$", re.I)
_FOLDER = re.compile(r"[\w.~-]*/|[A-Za-z]:\\")
_OPERATORS = frozenset("*+?|()[]{}^$\\")
_NAME_STEMS = ("tomita", "tomitaadjacent", "parity", "mod", "dyck")


def read_language(text: str, alphabet: Iterable[Symbol] | None = None) -> DFA | Dyck:
    """The built-in language of that name, else the automaton in that file, else the pattern's language.

    A DFA comes over ``alphabet``, in its order, and rejects words with symbols that it lacks.
    ``Dyck`` keeps its own order, so ``alphabet`` must hold just its brackets.
    """
    symbols = None if alphabet is None else Alphabet(alphabet)
    found = languages._lookup(text)
    if found is None:
        found = read_dfa(text, alphabet=symbols) if os.path.exists(text) else _pattern(text, symbols)
    if symbols is None:
        return found
    if isinstance(found, DFA):
        try:
            return found.with_alphabet(symbols)
        except UnknownSymbolError:
            pass
    elif set(found.alphabet) == set(symbols):
        return found
    raise InputError(f"{text} is a language over {found.alphabet}, but the alphabet is {symbols}")


def read_regular(text: str, alphabet: Iterable[Symbol] | None = None) -> DFA:
    """Like ``read_language``, for work that needs a DFA."""
    found = read_language(text, alphabet)
    if not isinstance(found, DFA):
        raise InputError(f"{text} is not a regular language, so it has no DFA")
    return found


def read_pair(first: str, second: str, alphabet: Iterable[Symbol] | None = None) -> tuple[DFA, DFA]:
    """Two regular languages over the symbols of both. A pattern's ``.`` ranges over the other's symbols."""
    if alphabet is not None:
        return read_regular(first, alphabet), read_regular(second, alphabet)
    if is_pattern(first) and not is_pattern(second):
        return read_pair(second, first)[::-1]
    left = read_regular(first)
    try:
        right = read_regular(second)
    except InputError:
        if is_pattern(first) or not is_pattern(second):
            raise
        right = read_regular(second, left.alphabet)
    symbols = union_of(left.alphabet, right.alphabet)
    return left.with_alphabet(symbols), right.with_alphabet(symbols)


def is_pattern(text: str) -> bool:
    """Whether the text names neither a file nor a built-in language."""
    return not os.path.exists(text) and languages._lookup(text) is None


def _pattern(text: str, alphabet: Alphabet | None) -> DFA:
    # Nearly any text is a valid pattern, so a mistyped name would pass as the language of one word.
    if _FILE_SUFFIX.search(text) or (_FOLDER.match(text) and "/" not in (alphabet or ())):
        raise InputError(f"{text}: there is no such file; if this is a pattern, put it in parentheses")
    if _OPERATORS.isdisjoint(text) and not _spells_a_word(text, alphabet):
        raise InputError(
            f"{text!r} is neither a file nor a built-in language ({languages._NAMES}); "
            "if this is a pattern, put it in parentheses"
        )
    try:
        return DFA.from_regex(text, alphabet)
    except LimitError:
        raise
    except InputError as error:
        raise InputError(f"{text!r} is no file or built-in language, and as a pattern: {error}") from None


def _spells_a_word(text: str, alphabet: Alphabet | None) -> bool:
    if not text or alphabet is None or not set(text) <= {".", *map(str, alphabet)}:
        return False
    return not difflib.get_close_matches(re.sub("[^a-z]", "", text.lower()), _NAME_STEMS)
