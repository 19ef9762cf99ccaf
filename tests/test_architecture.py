"""The layout of docs/reference/architecture.md: who may import whom, and what stays light."""

import ast
import subprocess
import sys
from collections import Counter, defaultdict
from functools import cache
from typing import NamedTuple

import networkx as nx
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
LIBRARY = [package for package in BUILDS_ON if package != "benchmarks"]

# A folder may import those in earlier rows, and none in its own row or a later one.
FOLDER_ORDER = {
    "neural": [
        ["_graph", "_simd"],
        ["_running"],
        ["_tracing", "_onnx"],
        ["_wrapping"],
        ["_models"],
        ["_training"],
    ],
    "extract": [
        ["_checker"],
        ["_prover", "_refutation"],
        ["_verification"],
        ["_extraction"],
        ["_chains", "_diagnostics"],
    ],
}

# Convenience methods that call up to the code which draws their object. Each imports when it is called.
UPWARD_CALLS = {
    ("automata._state_machine", "automata.drawing"),  # DFA.draw and Moore.draw
    ("automata._state_machine", "automata.drawing._diagram"),  # What a notebook shows.
    ("bounds._report", "bounds._plot"),  # ShiftCurve.plot
}
MAX_FILES = 20

FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in BUILDS_ON
    for path in sorted((ROOT / package).rglob("*.py"))
}


class Import(NamedTuple):
    source: str
    line: int
    target: str
    name: str = ""  # What is taken from the target, unless that is the whole module.

    def __str__(self):
        return f"{place(self.source, self.line)} imports {self.target} {self.name}"


def place(module, line):
    return f"{FILES[module].relative_to(ROOT)}:{line}"


def within(module, *folders):
    return any(f"{module}.".startswith(f"{folder}.") for folder in folders)


def module_names(*folders):
    return [module for module in FILES if within(module, *folders)]


@cache
def nodes(module):
    return list(ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))))


def imports_of(module):
    """Every import: at the top, in a function, for type checking only, or through `require`."""
    for node in nodes(module):
        if isinstance(node, ast.Import):
            yield from (Import(module, node.lineno, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{place(module, node.lineno)}: write the import's full path"
            for alias in node.names:
                if f"{node.module}.{alias.name}" in FILES:
                    yield Import(module, node.lineno, f"{node.module}.{alias.name}")
                else:
                    yield Import(module, node.lineno, node.module, alias.name)
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "require":
            yield from (
                Import(module, node.lineno, a.value) for a in node.args if isinstance(a, ast.Constant)
            )


def imports_in(*folders):
    return [found for module in module_names(*folders) for found in imports_of(module)]


def loaded_by(code):
    script = f"{code}\nimport sys\nprint(*sys.modules, file=sys.stderr)"
    run = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True)
    return set(run.stderr.split())


def assert_none(violations):
    if lines := sorted(set(map(str, violations))):
        pytest.fail("\n".join(lines), pytrace=False)


@pytest.mark.parametrize("package", BUILDS_ON)
def test_packages_import_in_one_direction(package):
    forbidden = {*BUILDS_ON, "tests"} - BUILDS_ON[package] - {package}
    if package in ("automata", "bounds"):
        forbidden |= {"torch", "sklearn"}
    imports = imports_in(package)
    assert imports
    assert_none(found for found in imports if within(found.target, *forbidden))


@pytest.mark.parametrize("package", FOLDER_ORDER)
def test_folders_import_in_one_direction(package):
    rank = {f"{package}.{name}": i for i, row in enumerate(FOLDER_ORDER[package]) for name in row}
    folders = {f"{package}.{path.parent.name}" for path in (ROOT / package).glob("*/__init__.py")}
    assert_none(f"{folder} has no place in FOLDER_ORDER" for folder in folders - rank.keys())
    assert_none(
        found
        for folder in folders
        for found in imports_in(folder)
        if within(found.target, *(other for other in rank if other != folder and rank[other] >= rank[folder]))
    )


@pytest.mark.parametrize(
    ("folder", "allowed"),
    [
        ("automata._shared", ["automata.errors"]),
        (
            "automata._algorithms",
            ["automata._shared", "automata.alphabet", "automata.errors", "automata.words"],
        ),
    ],
)
def test_the_lowest_folders_know_no_dfa(folder, allowed):
    ours = [found for found in imports_in(folder) if within(found.target, *BUILDS_ON)]
    assert_none(found for found in ours if not within(found.target, folder, *allowed))


def test_the_checker_imports_no_search_code():
    imports = imports_in("extract._checker")
    assert imports
    ours = [found for found in imports if within(found.target, "extract")]
    assert_none(found for found in ours if not within(found.target, "extract._checker"))
    assert_none(
        found for found in imports if within(found.target, "automata.learning", "automata.equivalence")
    )


def test_what_a_proof_rests_on_needs_no_torch():
    trusted = module_names("neural._graph", "extract._checker")
    assert not loaded_by("import " + ", ".join(trusted)) & {"torch", "sklearn"}


def test_no_modules_import_each_other_in_a_circle():
    imports = [found for found in imports_in(*LIBRARY) if found.target in FILES]
    graph = nx.DiGraph((found.source, found.target) for found in imports)
    assert_none(f"{call} is in UPWARD_CALLS, but is gone" for call in UPWARD_CALLS - set(graph.edges))
    graph.remove_edges_from(UPWARD_CALLS)
    knots = [graph.subgraph(part) for part in nx.strongly_connected_components(graph) if len(part) > 1]
    shortest = [min(nx.chordless_cycles(knot), key=len) for knot in knots]
    assert_none(" -> ".join([*circle, circle[0]]) for circle in shortest)


def is_open_to_other_packages(found):
    """A public path, `automata._shared`, or the `__init__` of a private folder; and no private name."""
    *above, last = found.target.split(".")
    if found.name.startswith("_") and not found.name.startswith("__"):
        return False
    if within(found.target, "automata._shared"):
        return True
    is_folder = FILES[found.target].name == "__init__.py"
    return not any(part.startswith("_") for part in above) and (is_folder or not last.startswith("_"))


@pytest.mark.parametrize("package", BUILDS_ON)
def test_no_package_reaches_into_another(package):
    foreign = [found for found in imports_in(package) if within(found.target, *BUILDS_ON[package])]
    assert_none(found for found in foreign if not is_open_to_other_packages(found))


def test_no_folder_is_crowded():
    sizes = Counter(path.parent.relative_to(ROOT) for path in FILES.values() if path.name != "__init__.py")
    assert_none(f"{folder} has {size} modules" for folder, size in sizes.items() if size > MAX_FILES)


def test_a_class_name_means_one_thing():
    places = defaultdict(list)
    for module in FILES:
        for node in nodes(module):
            if isinstance(node, ast.ClassDef) and within(module, *LIBRARY):
                places[node.name.lstrip("_")].append(place(module, node.lineno))
    assert_none(f"{name}: {', '.join(found)}" for name, found in places.items() if len(found) > 1)


def is_sequence(node):
    if isinstance(node, ast.IfExp):
        return is_sequence(node.body)
    is_text = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
    return is_text or isinstance(node, ast.JoinedStr | ast.List | ast.Tuple | ast.ListComp)


def is_condition(node):
    if isinstance(node, ast.Call):
        return getattr(node.func, "id", "") in ("all", "any", "bool", "isinstance")
    if isinstance(node, ast.BoolOp):  # `n or 1` is a count.
        return any(map(is_condition, node.values))
    return isinstance(node, ast.Compare) or isinstance(getattr(node, "op", None), ast.Not)


def is_prose(node):
    """Text with a word or a value in it, which nobody means to repeat."""
    is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
    return isinstance(node, ast.JoinedStr) or (is_text and sum(map(str.isalpha, node.value)) > 1)


def multiplies_by_a_condition(node):
    """Only what the syntax shows: in `[line] * flag` the flag looks like a count, and passes."""
    if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)):
        return False
    sides = node.left, node.right
    return any(map(is_prose, sides)) or (any(map(is_sequence, sides)) and any(map(is_condition, sides)))


def test_no_text_or_list_is_multiplied_by_a_condition():
    def flagged(code):
        return multiplies_by_a_condition(ast.parse(code, mode="eval").body)

    assert all(
        map(flagged, ["'s' * (n != 1)", "[line] * any(flags)", "(not done) * '!'", "' (vacuous)' * flag"])
    )
    assert not any(map(flagged, ["'-' * width", "[0] * (n or 1)", "rows * (rows > 0)"]))
    assert_none(
        f"{place(module, node.lineno)}: {ast.unparse(node)}"
        for module in FILES
        for node in nodes(module)
        if within(module, *LIBRARY) and multiplies_by_a_condition(node)
    )


def test_automata_and_bounds_never_load_torch_or_scikit_learn():
    loaded = loaded_by("import " + ", ".join(module_names("automata", "bounds")))
    assert {"automata", "bounds"} <= loaded
    assert not loaded & {"torch", "sklearn"}


def test_optional_libraries_load_on_first_use():
    public = [name for name in module_names("automata", "bounds") if "._" not in name]
    loaded = loaded_by("import " + ", ".join(name for name in public if name != "automata.strategies"))
    assert not loaded & {"matplotlib", "pygraphviz", "networkx", "aalpy", "hypothesis"}


def test_a_numpy_network_needs_no_torch():
    loaded = loaded_by("from neural import wrap\nfrom extract import extract_dfa, verify")
    assert not loaded & {"torch", "sklearn"}


def test_help_loads_nothing_heavy():
    assert not loaded_by("from nerode._cli import main\nmain(['--help'])") & {"torch", "numba", "numpy"}


def test_a_built_in_language_loads_no_parser():
    loaded = loaded_by("from nerode._cli import main\nmain(['dfa', 'info', 'tomita3'])")
    assert "automata.dfa" in loaded
    assert "automata.formats._automaton_files" not in loaded


def test_a_wrapped_module_loads_no_part_of_scipy_until_it_needs_one():
    assert not loaded_by("import neural._wrapping.module_source") & {"scipy.special", "scipy.sparse"}


def test_no_module_clashes_with_automata_lib():
    assert not {path.stem for path in (ROOT / "automata").iterdir()} & {"base", "fa", "pda", "regex", "tm"}
