"""The manual lists every public name and every reference page. ``make docs`` checks the rest of the site."""

import dataclasses
import inspect
import re

import pytest

from tests.conftest import ROOT
from tools import api_pages
from tools.public_surface import public_modules, surface

REFERENCE = ROOT / "docs" / "reference"


def test_the_list_of_public_names_is_current():
    lines = (REFERENCE / "api.md").read_text(encoding="utf-8").splitlines()
    rows = [re.findall(r"`([\w.]+)`", line) for line in lines if line.startswith("| `")]
    listed = {module: sorted(names) for module, *names in rows}
    assert listed == {module.__name__: sorted(module.__all__) for module in public_modules()}


def entries(page):
    """The dotted paths that a page of autodoc's directives describes."""
    owner = ""
    for indent, name in re.findall(r"^( *)\.\. (?:auto\w+|py:type):: ([\w.]+)", page, re.MULTILINE):
        if indent:
            yield f"{owner}.{name}"
        else:
            owner = name
            yield name


def test_every_public_name_and_member_has_an_entry():
    pages, public = api_pages.pages(), surface()
    missing = []
    for module in public_modules():
        described = set(entries(pages[f"{module.__name__}.rst"]))
        for name in module.__all__:
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            if not described & {path, name}:
                missing.append(path)
            if inspect.isclass(value):
                members = {member for member in public if re.fullmatch(rf"{path}\.[a-z]\w*", member)}
                fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
                in_signature = {f"{path}.{field.name}" for field in fields}
                missing += members - described - in_signature
    assert not missing


@pytest.mark.parametrize("page", sorted({path.name for path in REFERENCE.glob("*.md")} - {"index.md"}))
def test_the_table_of_reference_pages_is_complete(page):
    assert f"]({page}) |" in (REFERENCE / "index.md").read_text(encoding="utf-8")
