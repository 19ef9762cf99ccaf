"""Quoting, inside an error of ours, what went wrong in torch or in a user's code."""

from automata.alphabet import Alphabet, Word, brief
from automata.errors import InputError, OracleError

_SHOWN = 200


class ForwardError(OracleError):
    """A model's own code raised an error on some word, and not because of its length."""


def shown(alphabet: Alphabet, word: Word) -> str:
    """A word for a message, cut off if it is long."""
    return brief(word, alphabet, _SHOWN)


def summary(error: Exception) -> str:
    """An error in one line."""
    line = next(iter(str(error).splitlines()), "")[:300]
    return line if isinstance(error, InputError | OracleError) else f"{type(error).__name__}: {line}"
