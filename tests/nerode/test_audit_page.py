"""The report in a real browser."""

import json
import os
import re
import shlex
import shutil
from dataclasses import replace
from importlib import resources
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings

from automata.alphabet import Alphabet
from automata.dfa import DFA
from automata.formats import read_dfa
from automata.languages import mod, tomita, tomita3_adjacent
from nerode._audit.page import stepping
from neural import o2rnn_from_dfa, save_network
from tests.automata.test_notation import FAULTS, READINGS, alphabets_and_words
from tests.nerode import audits
from tests.nerode.browser import Browser


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None or os.name != "posix":
        pytest.skip("chromium is not on PATH")
    running = Browser(program, tmp_path_factory.mktemp("profile"))
    yield running
    running.close()


@pytest.fixture
def show(browser, tmp_path):
    def opened(report, **options):
        report.save(tmp_path / "report.html")
        browser.open(tmp_path / "report.html", **options)
        return browser

    return opened


@pytest.mark.parametrize("width", [360, 1280])
@pytest.mark.parametrize("make", [audits.leaky, audits.awkward])
def test_it_fits_the_screen_and_loads_nothing(show, make, width):
    page = show(make(), width=width)
    page.value("document.querySelectorAll('details').forEach(part => part.open = true)")
    assert page.value("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
    addresses = [event["request"]["url"] for event in page.seen("Network.requestWillBeSent")]
    assert [address for address in addresses if not address.startswith("data:")] == [
        page.value("location.href")
    ]
    assert not page.seen("Log.entryAdded") + page.seen("Runtime.exceptionThrown")


def each(page, selector, expression):
    """The value of an expression in `it`, for each element."""
    return page.value(f"[...document.querySelectorAll({selector!r})].map(it => {expression})")


def cards(page):
    """Of each machine and then the network: its name, its answer and the details."""
    return each(page, "#outcome div", "[...it.children].map(part => part.textContent)")


def with_specification(machine, make=audits.different):
    """A finished report with another machine drawn in it, which saves an audit."""
    return replace(make(), specification=machine, _workings=replace(make()._workings, reference=machine))


def test_it_reads_without_scripts(show):
    page = show(audits.different(), scripts=False)
    assert "different automaton" in page.text("h1")
    assert "100110" in page.text(".answer")
    assert "needs scripts" in page.text("#automata")
    assert not any(each(page, "button", "it.checkVisibility()"))
    heights = each(page, ".diagram > svg, .plot > svg:not(#margins)", "it.clientHeight")
    assert len(heights) == 9
    assert min(heights) > 100


def test_the_wrong_word_copies_as_itself(show):
    page = show(audits.leaky())
    for button, text in ((1, "1" * 21), (2, "1^21")):
        page.click(f".actions button:nth-child({button})")
        assert page.paste() == text
    page.value("getSelection().selectAllChildren(document.querySelector('.answer .word'))")
    page.value("document.execCommand('copy')")
    assert Alphabet("01").parse(page.paste()) == ("1",) * 21


def test_the_saved_files_pass_the_commands_on_the_page(show, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_network(o2rnn_from_dfa(tomita(4)), "model.safetensors")
    page = show(audits.proved())
    saved = [page.download(f".files li:nth-child({n}) a", tmp_path) for n in (1, 2, 3)]
    assert [path.name for path in saved] == ["extracted.json", "specification.json", "certificate.json"]
    assert read_dfa(saved[0]) == tomita(4).minimize()
    page.click("#files button")
    lines = each(page, "#files pre", "it.textContent")
    assert page.paste() == lines[0]
    assert "--check certificate.json" in lines[0]
    for line in lines:
        assert cli(*shlex.split(line.replace("MODEL", "model.safetensors"))[1:]).status == 0, line


def test_the_box_steps_both_automata(show):
    page, dfas = show(audits.different()), (tomita(3).minimize(), tomita3_adjacent().minimize())
    assert page.value("document.querySelector('#word').value") == "100110"
    assert "needs scripts" not in page.text("#automata")
    assert each(page, ".diagram .now", "+it.textContent") == [dfa.run(["100110"])[0] for dfa in dfas]
    word = "1001111101"
    page.type("#word", "100 1^5 01")
    page.click("#rewind")
    for read in range(len(word) + 1):
        states = [int(dfa.run([word[:read]])[0]) for dfa in dfas]
        answers = ["accepts" if dfa.accepts(word[:read]) else "rejects" for dfa in dfas]
        specified, extracted, network = cards(page)
        assert specified == ["Specification", answers[0], f"state {states[0]}"]
        assert extracted == ["Extracted automaton", answers[1], f"state {states[1]}"]
        assert network[1].removesuffix(" ✗") == (answers[1] if read <= 8 else "not recorded")
        assert each(page, ".diagram .now", "+it.textContent") == states
        page.click("#forward")
    page.click("#back")
    assert page.text("#progress") == "9 of 10"

    for text, complaint in (
        ("012", "“2” is not in the alphabet."),
        ("1^99999999999", "That word is too long."),
    ):
        page.type("#word", text)
        assert (page.text("#complaint"), cards(page)) == (complaint, [])


def test_stepping_shows_the_moment_at_which_the_network_goes_wrong(show):
    page, places = show(audits.leaky()), []
    page.type("#word", "1^30")
    page.click("#rewind")
    for read in range(21):
        assert cards(page)[2] == ["Network", "accepts", f"margin +{20.5 - read}"]
        places += each(page, "#projection .here", "it.cx.baseVal.value")
        page.click("#forward")
    steps = np.diff(places)  # The hidden state counts, so it moves along a line.
    assert steps == pytest.approx([steps[0]] * 20, rel=0.05)
    assert abs(steps[0]) > 5
    page.click("#rewind")
    page.click("#mistake")
    assert page.text("#progress") == "21 of 30"
    assert [card[1] for card in cards(page)] == ["accepts", "accepts", "rejects ✗"]
    assert each(page, "#projection .here.wrong, #margins .here", "1") == [1, 1]


def test_stepping_shows_classes_and_allowed_symbols(show):
    assert [card[1] for card in cards(show(audits.stuck()))] == ["outputs 0", "outputs 2", "outputs 2 ✗"]
    page = show(audits.lenient())
    assert [card[1] for card in cards(page)] == [
        "allows 1, the end",
        "allows 0, 1, the end",
        "allows 0, 1, the end ✗",
    ]
    page.type("#word", "000")
    assert cards(page)[2] == ["Network", "allows 1, the end", "not judged on this word"]


def test_a_machine_too_large_to_embed_is_not_stepped(show, monkeypatch):
    monkeypatch.setattr(stepping, "MAX_STEPPED_TRANSITIONS", 10)
    answers = [card[1] for card in cards(show(with_specification(mod(6))))]
    assert answers == ["too large to run here", "accepts", "accepts ✗"]


@pytest.fixture(scope="module")
def read_in_script(browser):
    """The columns that the page's reader finds in a text, or None if it refuses."""
    source = resources.files("nerode._audit.page").joinpath("notation.js").read_text(encoding="utf-8")

    def read(alphabet, text):
        call = f"wordReader({json.dumps(stepping.alphabet_data(alphabet))})({json.dumps(text)})"
        return browser.value(f"(() => {{ {source}; try {{ return {call} }} catch {{ return null }} }})()")

    return read


def test_the_box_reads_and_refuses_what_python_does(read_in_script):
    for symbols, text, word in READINGS:
        assert read_in_script(Alphabet(symbols), text) == [list(symbols).index(one) for one in word], text
    for symbols, text, *_ in FAULTS:
        assert read_in_script(Alphabet(symbols), text) is None, text


@settings(max_examples=60)
@given(alphabets_and_words())
def test_the_box_reads_whatever_is_printed(read_in_script, case):
    alphabet, word = case
    for short in (False, True):
        assert read_in_script(alphabet, alphabet.show(word, short=short)) == list(alphabet.encode(word))


def test_symbols_and_names_stay_text(show):
    page = show(audits.awkward())
    shown = [symbol.replace("a b", "'a b'") for symbol in audits.AWKWARD]
    assert page.value("document.title") == f"Audit of {audits.AWKWARD_NAME}: refuted"
    assert audits.AWKWARD_NAME in page.text(".subject")
    assert page.value("document.scripts.length") == 2
    assert page.text(".answer .word") == "</script> </script>"
    assert each(page, "#keys button", "it.textContent") == shown
    drawn = page.value("document.querySelector('.diagram').textContent")
    assert all(symbol in drawn for symbol in shown)

    page.type("#word", " ".join(shown))
    page.click("#keys button")
    assert page.text("#tape").splitlines() == ["ε", *shown, "</script>"]
    assert [card[1:] for card in cards(page)[:2]] == [["rejects", "state 2"], ["accepts", "state 0"]]


def test_no_two_labels_overlap(show):
    row = DFA([[s, min(s + 1, 3), *[s] * 6] for s in range(4)], [0, 0, 0, 1], audits.AWKWARD)
    page = show(with_specification(row, audits.awkward))
    boxes = each(page, ".diagram .edge text", "it.getBoundingClientRect().toJSON()")
    assert len(boxes) >= 10
    for one, other in combinations(boxes, 2):
        across = min(one["right"], other["right"]) - max(one["left"], other["left"])
        down = min(one["bottom"], other["bottom"]) - max(one["top"], other["top"])
        assert across < 0 or down < 5  # The lines of one label share their leading.


def test_on_a_phone_labels_stay_legible_and_the_current_state_in_view(show):
    page = show(with_specification(mod(21)), width=360)
    assert min(each(page, ".diagram text", "it.getAttribute('font-size') * it.getScreenCTM().a")) >= 12
    for word in ("1^10", "1^20", "ε"):
        page.type("#word", word)
        for left, right in each(
            page, ".diagram .now", "['left', 'right'].map(s => it.getBoundingClientRect()[s])"
        ):
            assert 0 <= left < right <= 360
        assert len(each(page, ".diagram .now", "1")) == 2


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_text_has_contrast_in_both_themes(show, theme):
    def luminance(colour):
        channels = np.array(re.findall(r"\d+", colour)[:3], float) / 255
        return channels**2.2 @ [0.2126, 0.7152, 0.0722] + 0.05

    page = show(audits.different(), theme=theme)
    (paper,) = map(luminance, each(page, "body", "getComputedStyle(it).backgroundColor"))
    assert (paper > 0.5) == (theme == "light")
    inks = each(page, "h1, p, dd, a, small", "getComputedStyle(it).color")
    inks += each(page, "svg text", "getComputedStyle(it).fill")
    assert all(max(ink / paper, paper / ink) >= 4.5 for ink in map(luminance, set(inks)))


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on PATH")
def test_it_prints_whole(show):
    table = DFA.random(108, "01", minimal=True)
    printed = show(with_specification(table), theme="dark").print()
    rows = re.findall(r"^\s*(\d+)(?: \(start\))?\s+(?:accepts|rejects)\s+(\d+)\s+(\d+)\s*$", printed, re.M)
    assert [list(map(int, row)) for row in rows] == [[n, *row] for n, row in enumerate(table.transitions)]
    assert "Bound: Lemma 4.1" in printed  # It is folded on the screen.

    page = show(with_specification(mod(21)))
    diagram = page.print().partition("21 states")[2].partition("Answer")[0].rpartition("21 states")[2]
    assert set(range(21)) <= set(map(int, re.findall(r"\d+", diagram)))
    assert not any(each(page, "details", "it.open"))
