"""What an audit returns."""

from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from automata._shared.files import PathLike, write_atomically
from automata._shared.results import plain
from automata.dfa import DFA
from automata.languages import Dyck
from automata.moore import Moore
from nerode._audit import wording
from nerode._audit.findings import Findings
from nerode._audit.page.downloads import downloads
from nerode._audit.page.render import render


@dataclass(frozen=True, repr=False, eq=False)
class Audit(Findings):
    """The findings of ``audit``. It prints as a summary, shows as the page in a notebook, and can ``save``.

    Attributes:
        verdict: ``"proved"``, ``"refuted"`` or ``"unknown"``: whether the network agrees with
            ``against`` on every word of the domain.
        against: ``"specification"``, or without one ``"extracted DFA"`` or ``"extracted machine"``.
        task, threshold: The network's task, and for a language model the probability above which it allows.
        domain: The words that count, unless all do. Everything below is about those alone.
        counterexample: The shortest word found, by any step, on which the network's own forward pass differs
            from ``against``. It may be empty, so compare it with None.
        network_output, expected_output: The two answers on that word, as in ``Verification``.
        exhaustive_length: They agree on every word of the domain up to this length, which says nothing
            below ``min_length``; -1 if not even on the empty word.
        disagreement: The shortest word found on which network and extracted DFA differ, or None.
        specification: The minimal machine over the network's alphabet, a Dyck language, or None.
        algebra: Whether ``against`` is star-free, and its groups solvable. None for a Dyck language.
        difference: A shortest word on which a regular specification and the extracted DFA differ, or None.
        extraction: The result of ``extract_dfa`` or ``extract_moore``. For a language model, it is about the
            words that the model generates.
        chain: For a language model, the result of ``extract_chain``.
        verification: The result of ``verify``, or None for a Dyck language.
        candidates: The DFAs of every method, also of those that the extraction did not need.
        data, lengths, projection, pumping, shift: The other sections of the page.
        omitted: For each of those that is missing or incomplete, the reason.
        has_states: Whether the network shows its hidden state at every prefix.
        length_limit: The longest word that the network can read, if it has such a limit.
        settings, versions: What it takes to repeat the run.
    """

    @property
    def dfa(self) -> DFA:
        """The extracted DFA."""
        return self.extraction.dfa

    @property
    def machine(self) -> DFA | Moore:
        """The same, by a name that also suits a Moore machine."""
        return self.extraction.machine

    def to_dict(self) -> dict[str, Any]:
        """The findings as plain lists, dicts, strings and numbers."""
        language = self.specification
        shown = repr(language) if isinstance(language, Dyck) else plain(language)
        return super().to_dict() | {"specification": shown}

    def to_html(self) -> str:
        """The report: one page that loads nothing else."""
        return render(self, downloads(self))

    def save(self, path: PathLike) -> list[Path]:
        """Write the report, atomically. Return the files that were too large to embed, and lie beside it."""
        page = Path(path)
        has_folder = page.is_file() or not page.exists()  # A pipe has none.
        files = downloads(self, page.stem if has_folder else None)
        beside = {page.with_name(file.name): file.content for file in files if file.is_beside}
        for place, content in beside.items():
            write_atomically(place, content)
        write_atomically(path, render(self, files))
        return list(beside)

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and script apart from the notebook's, and "$" from its mathematics.
        return (
            '<iframe title="Nerode audit" sandbox="allow-scripts allow-downloads" '
            'style="width:100%;height:760px;border:1px solid #ddd" '
            f'srcdoc="{escape(self.to_html())}"></iframe>'
        )

    def __repr__(self) -> str:
        return wording.summary(self)
