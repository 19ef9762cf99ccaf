"""One module a command. Each defines ``command``: a function, or a Typer group of subcommands.

``nerode --help`` imports them all, so they import the library inside their functions.
"""

from typing import Any

import typer


def option(metavar: str, text: str, *names: str, **limits: Any) -> Any:
    """A flag that takes a value, with its help text. By default it is named after its parameter."""
    return typer.Option(*names, metavar=metavar, help=text, **limits)


def is_given(context: typer.Context, name: str) -> bool:
    """Whether the user gave a flag, even if with its default."""
    return getattr(context.get_parameter_source(name), "name", None) != "DEFAULT"
