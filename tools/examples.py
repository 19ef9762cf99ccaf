"""Runs the examples of a page of the manual. ``python -m tools.examples PAGE...`` renews what they show.

The ``python`` and ``sh`` blocks of a page run in order, in one namespace and one folder. A ``text`` block
straight after one holds its output. A block that starts with a file name, as in ``# model.py``, is saved
under that name. Of shell commands, only ``nerode`` is run.
"""

import contextlib
import io
import json
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from nerode._cli import BAD_INPUT, CRASHED, main

_EXAMPLE = re.compile(
    r"^```(?P<language>python|sh|toml)\n(?P<code>.*?)^```\n(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)
_FILE_NAME = re.compile(r"# (\w+\.(?:py|toml))\n")
_PICTURE = re.compile(r"!\[[^\]]*\]\(([^)]+)\)")
_LINK = re.compile(r"\[([^\[\]]+)\]\([\w/-]+\.(?:md|ipynb)[^)]*\)")
_SHOW_PICTURE = '```python\nfrom IPython import display\n\ndisplay.Image("{}")\n```'


class Example(NamedTuple):
    language: str
    code: str
    output: str | None
    output_span: tuple[int, int]


def examples(text: str) -> Iterator[Example]:
    for found in _EXAMPLE.finditer(text):
        yield Example(found["language"], found["code"], found["output"], found.span("output"))


def commands(script: str) -> list[list[str]]:
    """The arguments of each call of ``nerode`` in a shell script."""
    lines = [shlex.split(line, comments=True) for line in script.replace("\\\n", " ").splitlines()]
    return [words[1:] for words in lines if words[:1] == ["nerode"]]


def run(example: Example, namespace: dict[str, Any]) -> str:
    """Run one example in the current folder, and return what it prints."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if example.language == "sh":
            for arguments in commands(example.code):
                if main(arguments) in (BAD_INPUT, CRASHED):
                    raise RuntimeError(f"this failed: nerode {shlex.join(arguments)}")
        elif name := _FILE_NAME.match(example.code):
            Path(name[1]).write_text(example.code, encoding="utf-8")
        elif example.language == "python":
            exec(example.code, namespace)
    return printed.getvalue()


def notebook(text: str) -> str:
    """A page of Python examples as a Jupyter notebook, which needs no other file."""
    text = _PICTURE.sub(lambda link: _SHOW_PICTURE.format(Path(link[1]).name), text)
    pieces = _EXAMPLE.split(_LINK.sub(r"\1", text))
    cells: list[dict[str, Any]] = []
    for prose, code in zip_longest(pieces[::4], pieces[2::4]):
        cells.append({"cell_type": "markdown", "source": prose})
        if code:
            cells.append({"cell_type": "code", "source": code, "outputs": [], "execution_count": None})
    for cell in cells:
        cell.update(source=cell["source"].strip().splitlines(keepends=True), metadata={})
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    whole = {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(whole, indent=1, ensure_ascii=False) + "\n"


def renew(page: Path) -> None:
    """Replace the outputs that the page shows, the pictures that it draws, and its notebook if it has one."""
    text = page.read_text(encoding="utf-8")
    namespace = {"__name__": "__main__"}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        sys.path.insert(0, folder)
        results = [(example, run(example, namespace)) for example in examples(text)]
        for link in _PICTURE.findall(text):
            if (drawn := Path(Path(link).name)).exists():
                shutil.copyfile(drawn, page.parent / link)
    for example, printed in reversed(results):
        if example.output is not None:
            start, end = example.output_span
            text = text[:start] + printed + text[end:]
    page.write_text(text, encoding="utf-8")
    if page.with_suffix(".ipynb").exists():
        page.with_suffix(".ipynb").write_text(notebook(text), encoding="utf-8")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        renew(Path(argument).resolve())
