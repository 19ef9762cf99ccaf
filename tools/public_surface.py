"""Describes what programs may rely on: ``python -m tools.public_surface > tests/samples/surface-N.json``.

Run it once for each release. ``tests/test_releases.py`` holds the library to every such file.
"""

import dataclasses
import importlib
import inspect
import json
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import typer

from nerode._cli import _application

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = ("automata", "bounds", "neural", "extract", "nerode")
REQUIRED = "required"
Parameter = list[str]
"""A name, a kind, and the text of the default."""


def public_modules() -> Iterator[ModuleType]:
    """The modules that have ``__all__`` and no private part in their name."""
    for package in PACKAGES:
        paths = [path.relative_to(ROOT).with_suffix("") for path in (ROOT / package).rglob("*.py")]
        for name in sorted(".".join(path.parts).removesuffix(".__init__") for path in paths):
            if "._" not in name and hasattr(module := importlib.import_module(name), "__all__"):
                yield module


def surface() -> dict[str, list[Parameter]]:
    """Every public name, member and command, with its parameters if it has any."""
    found = dict(_commands("nerode", typer.main.get_command(_application())))
    for module in public_modules():
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = _parameters(value)
            if inspect.isclass(value):
                found.update(_members(path, value))
    return found


def _parameters(value: Any) -> list[Parameter]:
    function = value.__init__ if inspect.isclass(value) else value
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return []
    return [
        [
            name,
            parameter.kind.name,
            REQUIRED if parameter.default is parameter.empty else repr(parameter.default),
        ]
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self" and not name.startswith("_")
    ]


def _members(path: str, owner: type) -> Iterator[tuple[str, list[Parameter]]]:
    ours = [base for base in owner.__mro__ if base.__module__.partition(".")[0] in PACKAGES]
    for name in sorted({name for base in ours for name in vars(base)}):
        is_operator = name.startswith("__") and inspect.isfunction(getattr(owner, name))
        if is_operator:
            yield f"{path}.{name}", []
        elif not name.startswith("_"):
            yield f"{path}.{name}", _parameters(getattr(owner, name))
    for field in dataclasses.fields(owner) if dataclasses.is_dataclass(owner) else ():
        if not field.name.startswith("_"):
            yield f"{path}.{field.name}", []


def _commands(path: str, command: Any) -> Iterator[tuple[str, list[Parameter]]]:
    parameters = []
    for parameter in command.params:
        default = REQUIRED if parameter.required else str(parameter.default)
        if parameter.param_type_name == "argument":
            parameters.append([parameter.name, "POSITIONAL_ONLY", default])
        else:
            flags = parameter.opts + parameter.secondary_opts
            parameters += [[flag, "KEYWORD_ONLY", default] for flag in flags]
    yield path, parameters
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from _commands(f"{path} {name}", subcommand)


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(parameters)}" for name, parameters in surface().items()]
    print("{\n" + ",\n".join(lines) + "\n}")
