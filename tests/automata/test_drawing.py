import itertools
import math
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from automata.dfa import DFA
from automata.drawing import _diagram, draw, rings, summary, to_svg
from automata.errors import InputError, LimitError, MissingExtraError, UnknownSymbolError
from automata.languages import Dyck, mod, tomita
from automata.oracles import FunctionOracle
from tests.conftest import ROOT

SVG = "{http://www.w3.org/2000/svg}"


def texts(svg, kind, marked=False):
    """The text of each node or edge in a picture."""
    groups = [group for group in ElementTree.fromstring(svg).iter(f"{SVG}g") if group.get("class") == kind]
    found = [[t.text for t in group.iter(f"{SVG}text") if t.get("fill") or not marked] for group in groups]
    return sorted(" ".join(lines) for lines in found if lines)


def test_the_diagram_has_each_state_and_joins_parallel_edges():
    svg = to_svg(tomita(1))
    assert svg.startswith("<svg")
    assert " id=" not in svg
    assert (texts(svg, "node"), texts(svg, "edge")) == (["0", "1"], ["0", "0, 1", "1"])
    assert svg.count("<ellipse") == 3
    assert texts(to_svg(tomita(1), hide_dead=True), "edge") == ["1"]
    assert texts(to_svg(DFA([[0] * 7], [True], "abcdexy")), "edge") == ["a–e, x, y"]


def test_a_word_marks_its_path():
    svg = to_svg(tomita(3), "110")
    assert (texts(svg, "node", marked=True), texts(svg, "edge", marked=True)) == (["0", "1"], ["0", "1", "1"])
    assert "110 is accepted" in svg
    assert texts(to_svg(tomita(1), "0", hide_dead=True), "node", marked=True) == ["0", "1"]
    with pytest.raises(UnknownSymbolError):
        to_svg(tomita(3), "2")


def test_symbols_stay_text():
    word = ["<script>", '"]', "\\N", "&amp;", "<!--", "&#10;", "\0"]
    svg = to_svg(DFA.from_words([word]), word, hide_dead=True)
    assert "<script" not in svg
    assert texts(svg, "edge") == sorted([*word[:-1], "'\\x00'"])


@pytest.mark.parametrize(("suffix", "magic"), [(".svg", b"<svg"), (".PNG", b"\x89PNG"), (".pdf", b"%PDF")])
def test_pictures_are_saved_by_suffix(tmp_path, suffix, magic):
    tomita(2).draw(tmp_path / f"a{suffix}")
    assert (tmp_path / f"a{suffix}").read_bytes().startswith(magic)
    with pytest.raises(InputError, match="tells no format"):
        draw(tomita(2), tmp_path / "a.bmp")


def test_the_first_picture_is_whole_and_silent_with_no_graphviz_on_the_path():
    code = "from automata import drawing, languages; print(drawing.to_svg(languages.parity()))"
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, env={"PATH": ""}, capture_output=True, text=True
    )
    assert run.stderr == ""
    assert texts(run.stdout, "node") == ["0", "1"]


def test_a_notebook_gets_a_diagram_or_a_summary(monkeypatch):
    assert mod(50)._repr_mimebundle_()["image/svg+xml"].count('class="node"') == 51
    dense = DFA(np.tile(np.arange(20), (20, 1)), np.arange(20) == 1, range(20))
    for large in (mod(51), dense):
        assert large._repr_mimebundle_() == {"text/plain": summary(large)}
        assert "No diagram" in to_svg(large)
    assert "No diagram" not in to_svg(mod(51), max_states=51)

    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    _diagram._load.cache_clear()
    assert "plot extra" in mod(2)._repr_mimebundle_()["text/plain"]
    with pytest.raises(MissingExtraError):
        to_svg(mod(2))


def test_the_summary_of_an_empty_language():
    lines = summary(DFA([[0], [1]], [False, True], "a")).splitlines()
    assert [line[19:] for line in lines] == [
        "['a']",
        "2 (1 accepting, 1 unreachable)",
        "1",
        "empty",
        "none",
        "ε",
    ]


@pytest.mark.parametrize(
    ("oracle", "length"),
    [(tomita(3), 5), (Dyck(2), 2), (FunctionOracle(lambda word: "ca" in word, "cab"), 3)],
)
def test_each_word_has_its_place_in_the_rings(oracle, length):
    image = rings(oracle, length).axes[0].images[0].get_array()
    half = len(image) / 2
    for n in range(length + 1):
        words = list(itertools.product(oracle.alphabet, repeat=n))
        for index, accepted in enumerate(oracle.query(words)):
            radius, angle = half * (n + 0.5) / (length + 1), 2 * math.pi * (index + 0.5) / len(words)
            pixel = image[int(half - radius * math.cos(angle)), int(half + radius * math.sin(angle))]
            assert pixel == pytest.approx(int(accepted), abs=1e-6)


def test_rings_are_saved_and_bounded(tmp_path):
    figure = rings(tomita(6), path=tmp_path / "rings.png")
    assert len(figure.axes[0].patches) == 9
    assert (tmp_path / "rings.png").read_bytes().startswith(b"\x89PNG")
    for length in (21, 10**9):
        with pytest.raises(LimitError, match="shorter length"):
            rings(tomita(6), length)
    with pytest.raises(InputError, match="an alphabet and a query"):
        rings("tomita6")
