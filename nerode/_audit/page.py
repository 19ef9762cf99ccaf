"""The report as one HTML page. The templates escape every value, except what is marked safe here."""

import base64
import functools
import hashlib
import re
from dataclasses import dataclass
from importlib import resources
from itertools import pairwise
from typing import Any, Self

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from automata._shared.notation import show_symbol
from automata._shared.results import counted
from automata.alphabet import Word, brief, show_pumped
from automata.dfa import DFA
from automata.drawing import summary, to_svg
from automata.drawing._internal import MAX_STATES, too_large
from automata.errors import MissingExtraError
from extract._refutation import length_note
from nerode._audit import figures, wording
from nerode._audit.findings import Findings
from nerode._phrases import METHODS

MAX_STEPPED_TRANSITIONS = 200_000

_TABLE_STATES = 200
_TABLE_SYMBOLS = 32
_WIDEST_IN_A_COLUMN = 700


@dataclass(frozen=True)
class _Picture:
    """A DFA as a diagram, or else as a table, or else as a summary. ``reason`` says why not a diagram."""

    title: str
    dfa: DFA
    path: list[int]
    svg: Markup | None
    reason: str | None

    @classmethod
    def of(cls, title: str, dfa: DFA, word: Word | None) -> Self:
        svg, reason = None, too_large(dfa, MAX_STATES)
        if reason is None:
            try:
                svg = Markup(to_svg(dfa, word))
            except MissingExtraError as error:
                reason = str(error)
        return cls(title, dfa, [] if word is None else dfa.trace([word]).tolist(), svg, reason)

    @property
    def width(self) -> int:
        """Of the diagram at its natural size, in pixels."""
        found = re.search(r'width="(\d+)', self.svg or "")
        return int(found[1]) * 4 // 3 if found else 0

    @property
    def steps(self) -> set[tuple[int, int]]:
        return set(pairwise(self.path))

    @property
    def fits_a_table(self) -> bool:
        return self.dfa.n_states <= _TABLE_STATES and len(self.dfa.alphabet) <= _TABLE_SYMBOLS

    @property
    def summary(self) -> str:
        return summary(self.dfa)


@functools.cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
    )
    environment.filters.update(
        percent=wording.percent,
        interval=wording.interval,
        counted=counted,
        symbol=show_symbol,
        number="{:,}".format,
    )
    environment.globals.update(
        brief=brief, show_pumped=show_pumped, wording=wording, figures=figures, METHODS=METHODS
    )
    return environment


def _asset(name: str) -> Markup:
    return Markup(resources.files(__package__).joinpath(name).read_text(encoding="utf-8"))


def _stepper(pictures: list[_Picture], word: Word | None) -> dict[str, Any] | None:
    """What the page's script needs to run the DFAs, unless they are too large to embed."""
    if sum(picture.dfa.transitions.size for picture in pictures) > MAX_STEPPED_TRANSITIONS:
        return None
    dfa = pictures[0].dfa
    first = word if word is not None else next(dfa.words(8, min_length=4), None) or dfa.shortest_word()
    return {
        "symbols": [show_symbol(symbol) for symbol in dfa.alphabet],
        "word": dfa.alphabet.show(first or (), short=True),
        "machines": [
            {
                "name": picture.title,
                "start": picture.dfa.start,
                "accepting": picture.dfa.accepting.astype(int).tolist(),
                "transitions": picture.dfa.transitions.tolist(),
            }
            for picture in pictures
        ],
    }


def _verifier_notes(audit: Findings) -> list[str]:
    """All but the one that repeats the length limit which the page states itself."""
    stated = None if audit.length_limit is None else length_note(audit.length_limit)
    return [] if audit.verification is None else [note for note in audit.verification.notes if note != stated]


def render(audit: Findings) -> str:
    word, specification, script = audit.counterexample, audit.specification, _asset("stepper.js")
    pictures = [_Picture.of("Extracted DFA", audit.extraction.dfa, word)]
    if isinstance(specification, DFA):
        pictures.append(_Picture.of("Specification", specification, word))
    text = (
        _environment()
        .get_template("page.html")
        .render(
            audit=audit,
            notes=_verifier_notes(audit),
            regular=isinstance(specification, DFA),
            pictures=pictures,
            stacked=len(pictures) == 1 or any(picture.width > _WIDEST_IN_A_COLUMN for picture in pictures),
            stepper=_stepper(pictures, word),
            style=_asset("page.css"),
            script=script,
            script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )
    # A file name that is not UTF-8 holds lone surrogates, which no page can.
    return text.lstrip().encode(errors="backslashreplace").decode()
