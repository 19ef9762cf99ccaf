"""Every example in the docstrings and the manual runs."""

import doctest
import importlib
import json
import re

import pytest

from tests.conftest import ROOT
from tests.test_architecture import module_names
from tools.examples import commands, examples, notebook, run

DOCS = ROOT / "docs"
PAGES = {
    str(page.relative_to(ROOT)): page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
}
WITH_EXAMPLES = [
    name
    for name in module_names("automata", "bounds", "neural", "extract", "nerode")
    if any(
        path.is_file() and ">>> " in path.read_text(encoding="utf-8")
        for path in (ROOT / f"{name.replace('.', '/')}.py", ROOT / name.replace(".", "/") / "__init__.py")
    )
]


def verdicts(output):
    """The rest of an output changes with the processor and the clock."""
    return re.findall(r"^(?:proved|refuted|unknown):|^\d+-state|\b(?:True|False)\b", output, re.MULTILINE)


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_docstring_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, tried = doctest.testmod(importlib.import_module(name))
    assert tried
    assert not failed


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if any(examples(text))])
def test_examples_run_and_give_the_verdicts_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    namespace = {"__name__": "__main__"}
    for example in examples(PAGES[page]):
        printed = run(example, namespace)
        assert example.output is None or verdicts(printed) == verdicts(example.output)


def test_commands_for_a_cluster_have_real_flags(cli):
    scripts = re.findall(r"^```bash\n(.*?)^```", "".join(PAGES.values()), re.MULTILINE | re.DOTALL)
    used = {(name, word) for name, *rest in commands("".join(scripts)) for word in rest if word[:2] == "--"}
    assert used
    assert not [flag for name, flag in used if flag not in cli(name, "--help").out.split()]


def test_the_notebook_is_the_tutorial():
    tutorial, stored = PAGES["docs/tutorial.md"], (DOCS / "tutorial.ipynb").read_text(encoding="utf-8")
    code = ["".join(cell["source"]) for cell in json.loads(stored)["cells"] if cell["cell_type"] == "code"]
    assert [cell for cell in code if "display.Image" not in cell] == [
        example.code.strip() for example in examples(tutorial)
    ]
    assert stored == notebook(tutorial)


def test_a_newcomer_reads_under_8000_words():
    read = " ".join(text for page, text in PAGES.items() if "reference" not in page)
    assert sum(any(map(str.isalnum, word)) for word in read.split()) < 8000


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", PAGES[page], flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert not [target for target in targets if not ((ROOT / page).parent / target).exists()]
