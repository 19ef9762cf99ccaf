"""A Sphinx extension that gives autodoc one page for each public module, and links names to their entries.

The pages are written to ``docs/api``, which git ignores.
"""

import ast
import dataclasses
import inspect
import pkgutil
import re
import sys
import textwrap
import typing
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.util.typing import stringify_annotation

from automata._shared.arrays import FloatArray
from tools.public_surface import PACKAGES, ROOT, public_modules

NAME_LIST = "docs/reference/api"
PLAIN_ALIASES = ("BoolArray", "FloatArray", "IntArray", "OutputArray", "PathLike")
"""Private aliases that read better than their expansions."""

RESULT_PARTS = (
    "extract._extraction.result.Agreement",
    "automata.drawing._summary.Algebra",
    "extract._extraction.result.Candidate",
    "extract._checker.check.CertificateCheck",
    "extract._chains.result.ChainCandidate",
    "nerode._audit.findings.DataScores",
    "extract._checker.ellipsoids.Ellipsoids",
    "extract._refutation.families.Family",
    "extract._diagnostics.comparison.LengthBin",
    "extract._diagnostics.comparison.PairwiseShares",
    "extract._diagnostics.projection.Projection",
    "extract._diagnostics.margin_curve.Pumping",
    "nerode._audit.shift.ShiftStudy",
    "nerode._audit.shift.Stage",
)
"""Classes that results hold, and that nobody needs to import."""


class _TypeText:
    """An annotation that autodoc prints as it is. It would evaluate a string, and so expand every alias."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text


def _alias_text(alias: Any) -> str:
    text = stringify_annotation(alias, "smart")
    return text.replace(stringify_annotation(FloatArray, "smart"), "FloatArray")


def _type_text(annotation: ast.expr, module: str) -> _TypeText:
    """The annotation as it was written, with private aliases spelled out."""

    def spell_out(match: re.Match[str]) -> str:
        name = match.group()
        if name == "StateMachine":
            return "DFA | Moore"
        value = getattr(sys.modules[module], name, None)
        if typing.get_origin(value) is None or name in (*PLAIN_ALIASES, *_paths(), "ArrayLike", "NDArray"):
            return name
        if not typing.get_args(value):
            return name
        return _alias_text(value)

    is_quoted = isinstance(annotation, ast.Constant) and isinstance(annotation.value, str)
    text = ast.literal_eval(annotation) if is_quoted else ast.unparse(annotation)
    return _TypeText(re.sub(r"\b_?[A-Z]\w+", spell_out, text))


def _source(value: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]


def _annotate_function(function: Any) -> None:
    tree = _source(function)
    written = {node.arg: node.annotation for node in ast.walk(tree.args) if isinstance(node, ast.arg)}
    written["return"] = tree.returns
    function.__annotations__ = {
        name: _type_text(annotation, function.__module__)
        for name, annotation in written.items()
        if annotation is not None
    }


def _annotate_dataclass(owner: Any) -> None:
    """Put the public fields, and their types, in the signature of the generated constructor."""
    types = {
        ast.unparse(node.target): _type_text(node.annotation, base.__module__)
        for base in reversed(_our_bases(owner))
        for node in _source(base).body
        if isinstance(node, ast.AnnAssign)
    }
    signature = inspect.signature(owner.__init__)
    owner.__init__.__annotations__ = types
    owner.__init__.__signature__ = inspect.Signature(
        [parameter for name, parameter in signature.parameters.items() if not name.startswith("_")]
    )


def _our_bases(owner: type) -> list[type]:
    return [base for base in owner.__mro__ if base.__module__.partition(".")[0] in PACKAGES]


def _is_in_our_source(function: Any) -> bool:
    """Dataclasses and protocols get methods that nobody wrote."""
    return any(Path(function.__code__.co_filename).is_relative_to(ROOT / package) for package in PACKAGES)


def _functions(owner: type) -> dict[str, Any]:
    """The function behind each method and property that our source gives a class, inherited ones last."""
    found: dict[str, Any] = {}
    for base in _our_bases(owner):
        for name, member in vars(base).items():
            if isinstance(member, property):
                member = member.fget
            elif isinstance(member, cached_property):
                member = member.func
            function = inspect.unwrap(member) if callable(member) or hasattr(member, "__func__") else None
            if inspect.isfunction(function) and _is_in_our_source(function):
                found.setdefault(name, function)
    return found


def _annotate_everything(app: Sphinx) -> None:
    """Replace the annotations of all that has an entry, in this process, by their text."""
    for path in _paths().values():
        value = pkgutil.resolve_name(path)
        if inspect.isclass(value):
            functions = _functions(value)
            for function in functions.values():
                _annotate_function(function)
            if dataclasses.is_dataclass(value) and "__init__" not in functions:
                _annotate_dataclass(value)
        elif inspect.isfunction(value):
            _annotate_function(value)


def _class_entry(path: str, owner: type) -> Iterator[str]:
    if issubclass(owner, BaseException):
        yield f".. autoexception:: {path}\n   :show-inheritance:"
    elif typing.Protocol in owner.__bases__:
        yield f".. autoclass:: {path}()"
    else:
        yield f".. autoclass:: {path}"
    for name, function in _functions(owner).items():
        is_described_operator = name.startswith("__") and name != "__init__" and function.__doc__
        if is_described_operator or not name.startswith("_"):
            is_property = isinstance(inspect.getattr_static(owner, name), property | cached_property)
            yield f"\n   .. {'autoproperty' if is_property else 'automethod'}:: {name}"


def _entry(module: ModuleType, name: str) -> str:
    value, path = getattr(module, name), f"{module.__name__}.{name}"
    if typing.get_origin(value) is not None:
        return f".. py:type:: {name}\n   :canonical: {_alias_text(value)}"
    if inspect.isclass(value):
        return "\n".join(_class_entry(path, value))
    return f".. autofunction:: {path}"


def _page(title: str, entries: list[str]) -> str:
    return "\n\n".join([f"{title}\n{'=' * len(title)}", *entries]) + "\n"


def pages() -> dict[str, str]:
    """The text of each page, by its file's name."""
    found = {}
    for module in public_modules():
        # Functions come first, since most classes are their results.
        names = sorted(module.__all__, key=lambda name: not inspect.isfunction(getattr(module, name)))
        entries = [_entry(module, name) for name in names]
        found[f"{module.__name__}.rst"] = _page(
            module.__name__, [f".. automodule:: {module.__name__}", *entries]
        )
    parts = ["\n".join(_class_entry(path, pkgutil.resolve_name(path))) for path in RESULT_PARTS]
    found["parts.rst"] = _page(
        "Parts of results", ["Results hold these. They have no public import.", *parts]
    )
    return found


def _write_pages(app: Sphinx) -> None:
    folder = app.srcdir / "docs" / "api"
    folder.mkdir(exist_ok=True)
    for stale in folder.glob("*.rst"):
        stale.unlink()
    for name, text in pages().items():
        (folder / name).write_text(text, encoding="utf-8")


@cache
def _paths() -> dict[str, str]:
    """Where each name has its entry. Of two public paths, this is the shorter."""
    found = {path.rpartition(".")[2]: path for path in RESULT_PARTS}
    for module in public_modules():
        for name in module.__all__:
            found.setdefault(name, f"{module.__name__}.{name}")
    return found


def _link_names(app: Sphinx, doctree: nodes.document) -> None:
    """Make a link of inline code that names a public module, function or class, if its entry exists."""
    for literal in list(doctree.findall(nodes.literal)):
        if isinstance(literal.parent, addnodes.pending_xref | nodes.reference | nodes.title):
            continue
        name = literal.astext()
        # Names such as `words` and `train` are also those of arguments and commands.
        is_ordinary_word = name.isalpha() and name.islower()
        if is_ordinary_word and app.env.docname != NAME_LIST:
            continue
        if name.partition(".")[0] in (*PACKAGES, *_paths()):
            link = addnodes.pending_xref("", refdomain="py", reftype="obj", reftarget=name, refexplicit=True)
            literal.replace_self(link)
            link += literal


def _keep_summary_whole(
    app: Sphinx, kind: str, name: str, value: Any, options: Any, lines: list[str]
) -> None:
    """Start with an empty comment, as napoleon reads a property's first line as ``type: text``."""
    if kind == "property" and lines:
        lines[:0] = ["..", ""]


def _hide_private_modules(app: Sphinx, doctree: nodes.document) -> None:
    for prefix in list(doctree.findall(addnodes.desc_addname)):
        if "._" in prefix.astext():
            prefix.parent.remove(prefix)


def _resolve_short_name(app: Sphinx, env: Any, node: addnodes.pending_xref, text: nodes.Element) -> Any:
    """Find ``DFA`` or ``DFA.minimize`` under its public path."""
    first, dot, rest = node["reftarget"].partition(".")
    if node.get("refdomain") != "py" or first not in _paths():
        return None
    target = f"{_paths()[first]}{dot}{rest}"
    page = node.get("refdoc", env.docname)
    return env.domains.python_domain.resolve_xref(env, page, app.builder, "obj", target, node, text)


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", _annotate_everything)
    app.connect("builder-inited", _write_pages)
    app.connect("autodoc-process-docstring", _keep_summary_whole, priority=400)  # Napoleon has 500.
    app.connect("doctree-read", _link_names)
    app.connect("doctree-read", _hide_private_modules)
    app.connect("missing-reference", _resolve_short_name)
