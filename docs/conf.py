"""Sphinx settings of the manual. ``make docs`` builds it.

The source folder is the repository's root, so that a link to the README or to a study under ``benchmarks``
leads to a page. A link to any other file becomes a download.
"""

import sys
from importlib import metadata
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

project = "Nerode"
release = metadata.version("nerode")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "tools.api_pages"]

root_doc = "docs/index"
include_patterns = ["README.md", "docs/**", "benchmarks/**.md"]
exclude_patterns = [".*", "build", "**/__pycache__"]
myst_heading_anchors = 4
highlight_language = "text"

default_role = "literal"
autodoc_inherit_docstrings = False  # They would be torch's.
napoleon_numpy_docstring = False
napoleon_use_param = False  # Keeps "lower, upper: ..." as one entry. The types are in the signature.
napoleon_custom_sections = [("Attributes", "params_style")]
python_maximum_signature_line_length = 80
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "Nerode"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
templates_path = ["_templates"]
html_additional_pages = {"index": "front.html"}
html_copy_source = False
html_show_copyright = False


def _leave_out_of_the_menu(app, doctree):
    """Pages outside ``docs`` are reached by links alone."""
    if not app.env.docname.startswith("docs/"):
        app.env.metadata[app.env.docname]["orphan"] = True


def setup(app):
    app.connect("doctree-read", _leave_out_of_the_menu)
