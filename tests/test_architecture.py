"""The packages import each other in one direction, and the light ones stay light."""

import ast
import subprocess
import sys

import pytest

from tests.conftest import ROOT

BUILDS_ON = {
    "automata": set(),
    "bounds": {"automata"},
    "neural": {"automata"},
    "extract": {"automata", "neural"},
    "nerode": {"automata", "bounds", "neural", "extract"},
    "benchmarks": {"automata", "bounds", "neural", "extract", "nerode"},
}


def imported_packages(path):
    """The top-level names that a file imports, by a statement or through `require`."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "require":
            yield from (name.value.partition(".")[0] for name in node.args if isinstance(name, ast.Constant))


def loaded_by(code):
    script = f"{code}\nimport sys\nprint(*sys.modules, file=sys.stderr)"
    run = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True)
    return {name.partition(".")[0] for name in run.stderr.split()}


def module_names(*packages):
    files = [path.relative_to(ROOT) for package in packages for path in (ROOT / package).rglob("*.py")]
    return [".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in files]


@pytest.mark.parametrize("package", BUILDS_ON)
def test_import_direction(package):
    forbidden = {*BUILDS_ON, "tests"} - BUILDS_ON[package] - {package}
    if package in ("automata", "bounds"):
        forbidden |= {"torch", "sklearn"}
    files = list((ROOT / package).rglob("*.py"))
    assert files
    assert not {(path.name, name) for path in files for name in imported_packages(path) if name in forbidden}


def test_automata_and_bounds_never_load_torch_or_scikit_learn():
    loaded = loaded_by("import " + ", ".join(module_names("automata", "bounds")))
    assert {"automata", "bounds"} <= loaded
    assert not loaded & {"torch", "sklearn"}


def test_optional_libraries_load_on_first_use():
    public = [name for name in module_names("automata", "bounds") if "._" not in name]
    loaded = loaded_by("import " + ", ".join(name for name in public if name != "automata.strategies"))
    assert not loaded & {"matplotlib", "pygraphviz", "networkx", "aalpy", "hypothesis"}


def test_a_numpy_network_needs_no_torch():
    assert not loaded_by("from neural import wrap\nfrom extract import extract_dfa, verify") & {
        "torch",
        "sklearn",
    }


def test_help_loads_nothing_heavy():
    assert not loaded_by("from nerode._cli import main\nmain(['--help'])") & {"torch", "numba", "numpy"}


def test_no_module_clashes_with_automata_lib():
    assert not {path.stem for path in (ROOT / "automata").iterdir()} & {"base", "fa", "pda", "regex", "tm"}
