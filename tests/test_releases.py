"""What a release offered and what it stored still work. The samples are never regenerated."""

import json

import numpy as np
import pytest

import extract
import neural
from automata.formats import read_dfa
from tests.conftest import SAMPLES
from tools.public_surface import REQUIRED, surface

PROOFS = SAMPLES / "proofs-1"
CASES = json.loads((PROOFS / "cases.json").read_text(encoding="utf-8"))


def breaks(old, new):
    """Each way in which a call that fitted the old parameters no longer means the same."""
    now = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    for place, (name, kind, default) in enumerate(old):
        if name not in now:
            yield f"{name} is gone"
            continue
        new_place, new_kind, new_default = now.pop(name)
        if new_kind not in (kind, "POSITIONAL_OR_KEYWORD"):
            yield f"{name} is now {new_kind}"
        elif kind.startswith("POSITIONAL") and new_place != place:
            yield f"{name} has moved"
        if default not in (REQUIRED, new_default):
            yield f"the default of {name} has changed"
    for name, (_, kind, default) in now.items():
        if default == REQUIRED and not kind.startswith("VAR"):
            yield f"{name} is new and required"


@pytest.mark.parametrize("release", sorted(SAMPLES.glob("surface-*.json")), ids=lambda path: path.stem)
def test_a_released_program_still_runs(release):
    released, current = json.loads(release.read_text(encoding="utf-8")), surface()
    assert not released.keys() - current.keys()
    assert not [(name, fault) for name in released for fault in breaks(released[name], current[name])]


def test_a_break_is_noticed():
    a, b = ["a", "POSITIONAL_OR_KEYWORD", REQUIRED], ["b", "POSITIONAL_OR_KEYWORD", "1"]
    assert not list(breaks([a], [a, b]))
    assert list(breaks([a, b], [a])) == ["b is gone"]
    assert list(breaks([b], [b, a])) == ["a is new and required"]
    assert list(breaks([a], [b, a])) == ["a has moved"]
    assert list(breaks([b], [["b", "KEYWORD_ONLY", "2"]])) == [
        "b is now KEYWORD_ONLY",
        "the default of b has changed",
    ]


def test_protocols_ask_for_nothing_new():
    """They are checked at run time, so a new method would disqualify users' own classes."""
    released, current = json.loads((SAMPLES / "surface-1.json").read_text(encoding="utf-8")), surface()
    for protocol in ("Inspectable", "RecurrentSource", "Scorer"):
        assert not [name for name in current.keys() - released.keys() if f".{protocol}." in name]


@pytest.mark.parametrize("name", CASES)
def test_a_released_checkpoint_answers_the_same_and_its_certificate_checks(name):
    case = CASES[name]
    network = neural.load_network(PROOFS / f"{name}.safetensors", **case["options"])
    np.testing.assert_allclose(
        network.margins(list(case["margins"])), list(case["margins"].values()), atol=1e-4
    )
    certificate = extract.read_certificate(PROOFS / f"{name}.json")
    assert extract.check_certificate(certificate, network, read_dfa(PROOFS / f"{name}.dot"))
