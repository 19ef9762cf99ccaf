"""Refusing an output path before the work, not after it."""

import os
from pathlib import Path

from automata.errors import InputError


def check_destination(path: Path | None) -> None:
    if path is None:
        return
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")


def protect_inputs(path: Path | None, what: str, *inputs: str | Path | None) -> None:
    """Refuse to write ``what`` over a file that the command reads. An input may be ``file.py:function``."""
    if path is None or not path.exists():
        return
    for name in map(str, filter(None, inputs)):
        for file in filter(os.path.exists, (name, name.rpartition(":")[0])):
            if path.samefile(file):
                raise InputError(f"the {what} would replace {file}; choose another name for it")


def check_dfa_destination(path: Path | None, format: str | None = None) -> None:
    check_destination(path)
    if path is not None:
        from automata.formats._internal import SUFFIXES, choose_format

        choose_format(path, format, SUFFIXES)
