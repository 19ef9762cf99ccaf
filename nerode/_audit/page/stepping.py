"""What ``stepper.js`` needs to take the machines and the recorded network through a word."""

from typing import Any

import numpy as np

from automata._shared.notation import MAX_LENGTH, show_symbol
from automata.alphabet import Alphabet
from extract._diagnostics import Recording
from nerode._audit.findings import Findings
from nerode._audit.page.charts import Chart
from nerode._audit.page.pictures import Picture, coded

MAX_STEPPED_TRANSITIONS = 200_000  # Of one machine.

_LARGEST_MARGIN = 1e30  # JSON has no infinity.


def stepper(audit: Findings, pictures: list[Picture], plane: Chart | None) -> dict[str, Any]:
    """``plane`` is the chart of the hidden states."""
    alphabet, recording = audit.extraction.dfa.alphabet, audit._workings.recording
    offered = [] if audit.counterexample is None else [audit.counterexample]
    if recording is not None:
        offered += recording.words[: recording.chosen]
    return {
        "alphabet": alphabet_data(alphabet),
        "offered": [alphabet.show(word, short=True) for word in dict.fromkeys(offered)],
        "machines": [_machine(picture) for picture in pictures],
        "reference": audit.against,
        "network": None if recording is None else _network(audit, recording, plane),
    }


def alphabet_data(alphabet: Alphabet) -> dict[str, Any]:
    """What ``notation.js`` needs to know of an alphabet."""
    return {
        "symbols": [str(symbol) for symbol in alphabet],
        "numbers": [column for column, symbol in enumerate(alphabet) if isinstance(symbol, int)],
        "shown": [show_symbol(symbol) for symbol in alphabet],
        "maxLength": MAX_LENGTH,
    }


def _machine(picture: Picture) -> dict[str, Any]:
    machine = picture.machine
    if machine.transitions.size > MAX_STEPPED_TRANSITIONS:
        return {"name": picture.title}
    return {
        "name": picture.title,
        "start": machine.start,
        "transitions": machine.transitions.tolist(),
        "answers": picture.answers,
        "codes": picture.codes,
    }


def _network(audit: Findings, recording: Recording, plane: Chart | None) -> dict[str, Any]:
    words, margins, points = recording.words, None, None
    answers, codes = coded(audit, recording.outputs.tolist() + recording.expected.tolist())
    if recording.margins is not None:
        bounded = np.clip(recording.margins, -_LARGEST_MARGIN, _LARGEST_MARGIN)
        margins = [float(f"{margin:.4g}") for margin in bounded]
    if plane is not None and audit.projection is not None:
        points = [plane.place(*point) for point in audit.projection._recorded.tolist()]
    given, expected = np.reshape(codes, (2, -1)).tolist()
    return {
        "words": [words.alphabet.show(word, short=True) for word in words],
        "rows": recording.rows.tolist(),
        "stops": recording.stops.tolist(),
        "answers": answers,
        "codes": given,
        "expected": expected,
        "inside": recording.inside.astype(int).tolist(),
        "margins": margins,
        "points": points,
    }
