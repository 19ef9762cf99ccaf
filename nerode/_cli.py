"""The ``nerode`` program: finds the commands, and turns errors into one line and an exit status."""

import importlib
import os
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from automata._shared import compile_notice
from automata._shared.extras import missing_extra
from automata.errors import InputWarning, NerodeError
from nerode import _commands
from nerode._console import note

BAD_INPUT = 2
CRASHED = 70  # Python's own 1 would read as the verdict "refuted".
INTERRUPTED = 130


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"nerode {version('nerode')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Turn a recurrent network into the automaton it learned, verify it, and measure distribution shift.

    Example: nerode demo
    """


def _application() -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for module in pkgutil.iter_modules(_commands.__path__):
        if not module.name.startswith("_"):
            command = importlib.import_module(f"{_commands.__name__}.{module.name}").command
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=module.name)
            else:
                app.command(module.name)(command)
    return app


def _complaint(error: BaseException) -> str | None:
    """The line that tells a user what was wrong with their input, or None for a fault of ours."""
    if isinstance(error, NerodeError):
        return str(error)
    if isinstance(error, ModuleNotFoundError) and (advice := missing_extra(error)):
        return str(advice)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    if hasattr(error, "format_message"):  # The argument parser's errors.
        return str(error.format_message())
    return None


def _show_warning(message: Warning | str, *_: object) -> None:
    print("warning:", " ".join(str(message).splitlines()), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    compile_notice.on_first_compile(lambda: note("Compiling kernels; later runs reuse them."))
    try:
        with warnings.catch_warnings(action="default", category=InputWarning):
            warnings.showwarning = _show_warning  # type: ignore[assignment]
            status = _application()(list(arguments) or ["--help"], prog_name="nerode", standalone_mode=False)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as raised:
        # Typer takes any EOFError for the user's end of input, but no command asks for input.
        error = (raised.__cause__ or raised) if isinstance(raised, typer.Abort) else raised
        complaint = _complaint(error)
        if complaint is None:
            sys.excepthook(type(error), error, error.__traceback__)
            return CRASHED
        print("error:", " ".join(complaint.splitlines()), file=sys.stderr)
        return BAD_INPUT
    return status if isinstance(status, int) else 0
