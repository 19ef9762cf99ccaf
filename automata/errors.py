"""The errors that Nerode raises on purpose. Each message names the place, the cause and the cure."""

__all__ = [
    "FormatError",
    "InputError",
    "InputWarning",
    "LimitError",
    "MissingExtraError",
    "NerodeError",
    "OracleError",
    "UnknownSymbolError",
    "WordLengthError",
]


class NerodeError(Exception):
    """Base of every error below."""


class InputError(NerodeError, ValueError):
    """An argument cannot be used as given."""


class UnknownSymbolError(InputError):
    """A word holds a symbol that is not in the alphabet."""


class FormatError(InputError):
    """A file is damaged, ambiguous, or holds something other than what was asked for."""


class LimitError(InputError):
    """The input or the result would pass a stated size limit."""


class InputWarning(UserWarning):
    """The input was used, but a part of it was left out or guessed at, or looks like a slip."""


class OracleError(NerodeError, ValueError):
    """An oracle or a network gave an unusable answer: NaN, the wrong shape, or a contradiction."""


class WordLengthError(OracleError):
    """A model cannot take words as long as ``length``, say because it has too few positions."""

    def __init__(self, message: str, length: int = 0) -> None:
        super().__init__(message)
        self.length = length


class MissingExtraError(NerodeError, ImportError):
    """An optional library is not installed."""
