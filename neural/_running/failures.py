"""Quoting, inside an error of ours, what went wrong in torch or in a user's code."""

from automata.errors import InputError, OracleError


def summary(error: Exception) -> str:
    """An error in one line."""
    line = next(iter(str(error).splitlines()), "")[:300]
    return line if isinstance(error, InputError | OracleError) else f"{type(error).__name__}: {line}"
