"""Filling the page's templates. They escape every value, except what is marked safe here."""

import base64
import functools
import hashlib
from importlib import resources

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from automata._shared.notation import show_symbol
from automata._shared.results import counted
from automata.alphabet import brief, show_pumped
from automata.dfa import DFA
from automata.moore import Moore
from extract._refutation import length_note
from nerode._audit import wording
from nerode._audit.findings import Findings
from nerode._audit.page import figures
from nerode._audit.page.downloads import Download, checks
from nerode._audit.page.pictures import Picture
from nerode._audit.page.stepping import stepper
from nerode._phrases import METHODS

_WIDEST_IN_A_COLUMN = 650  # Pixels, of a diagram.
_SCRIPTS = ("buttons.js", "notation.js", "stepper.js")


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
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _asset(name: str) -> Markup:
    return Markup(resources.files(__package__).joinpath(name).read_text(encoding="utf-8"))


def _verifier_notes(audit: Findings) -> list[str]:
    """All but the one that repeats the length limit which the page states itself."""
    stated = None if audit.length_limit is None else length_note(audit.length_limit)
    return [] if audit.verification is None else [note for note in audit.verification.notes if note != stated]


def render(audit: Findings, files: list[Download]) -> str:
    specification, workings = audit.specification, audit._workings
    witness = "disagreement" if specification is None else "wrong word"
    pictures = [Picture.of(audit, "Extracted automaton", audit.extraction.machine, workings.extracted)]
    if isinstance(specification, DFA | Moore) and isinstance(workings.reference, DFA | Moore):
        pictures.insert(0, Picture.of(audit, "Specification", specification, workings.reference))
    plane = None if audit.projection is None else figures.hidden_states(audit.projection, witness)
    script = Markup("\n").join(map(_asset, _SCRIPTS))
    text = (
        _environment()
        .get_template("page.html")
        .render(
            audit=audit,
            witness=witness,
            noun=wording.machine_noun(audit),
            notes=_verifier_notes(audit),
            regular=isinstance(specification, DFA | Moore),
            pictures=pictures,
            stacked=len(pictures) == 1 or any(picture.width > _WIDEST_IN_A_COLUMN for picture in pictures),
            plane=plane,
            stepper=stepper(audit, pictures, plane),
            files=files,
            checks=checks(audit, files),
            style=_asset("page.css"),
            script=script,
            script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )
    # A file name that is not UTF-8 holds lone surrogates, which no page can.
    return text.lstrip().encode(errors="backslashreplace").decode()
