"""Writes docs/reference/api.md from the docstrings of the public names: ``python -m tools.api_reference``."""

import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from automata._state_machine import StateMachine

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "reference" / "api.md"
PACKAGES = ("automata", "bounds", "neural", "extract", "nerode")


def public_modules() -> Iterator[ModuleType]:
    """The modules that have ``__all__`` and no private part in their name."""
    for package in PACKAGES:
        paths = [path.relative_to(ROOT).with_suffix("") for path in (ROOT / package).rglob("*.py")]
        for name in sorted(".".join(path.parts).removesuffix(".__init__") for path in paths):
            if "._" not in name and hasattr(module := importlib.import_module(name), "__all__"):
                yield module


def _signature(function: Any) -> str:
    """Names and defaults. Annotations are left out, since their text varies with the libraries' versions."""
    signature = inspect.signature(function)
    parameters = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    return str(signature.replace(parameters=parameters, return_annotation=signature.empty))


def _markdown(docstring: str | None) -> str:
    paragraphs = []
    for paragraph in inspect.cleandoc(docstring or "").split("\n\n"):
        heading, _, body = paragraph.partition("\n")
        if paragraph.startswith(">>>"):
            paragraphs.append(f"```pycon\n{paragraph}\n```")
        elif heading in ("Args:", "Attributes:", "Returns:", "Raises:"):
            items = re.split(r"\n(?! )", textwrap.dedent(body))
            lines = [re.sub(r"^([\w, *]+):", r"`\1`:", " ".join(item.split())) for item in items]
            paragraphs.append("\n".join([heading, "", *(f"- {line}" for line in lines)]).replace("``", "`"))
        else:
            paragraphs.append(paragraph.replace("``", "`"))
    return "\n\n".join(paragraphs)


def _members(owner: type) -> Iterator[str]:
    inherited = vars(StateMachine) if issubclass(owner, StateMachine) else {}  # That base has no entry.
    for name, member in {**inherited, **vars(owner)}.items():
        if name.startswith("_"):
            continue
        if isinstance(member, property | cached_property):
            yield f"#### `{owner.__name__}.{name}`\n\n{_markdown(member.__doc__)}"
        elif inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
            method = getattr(owner, name)
            yield f"#### `{owner.__name__}.{name}{_signature(method)}`\n\n{_markdown(method.__doc__)}"


def _entries(module: ModuleType) -> Iterator[str]:
    yield f"## `{module.__name__}`\n\n{_markdown(module.__doc__)}"
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.isclass(value):
            built_by_users = "__init__" in vars(value) and not hasattr(value, "to_json")
            arguments = (
                _signature(value.__init__) if built_by_users and not getattr(value, "_is_protocol", 0) else ""
            )
            yield f"### `{name}{arguments}`\n\n{_markdown(value.__doc__)}"
            yield from _members(value)
        elif inspect.isfunction(value):
            yield f"### `{name}{_signature(value)}`\n\n{_markdown(value.__doc__)}"
        else:
            yield f"### `{name}`"


def reference() -> str:
    modules = list(public_modules())
    index = ", ".join(f"[`{m.__name__}`](#{m.__name__.replace('.', '')})" for m in modules)
    head = "# API reference\n\n`make docs` writes this page from the docstrings. Other names are private."
    entries = [entry.strip() for module in modules for entry in _entries(module)]
    return "\n\n".join([head, index, *entries]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
