"""The report in a real browser."""

import os
import shutil

import pytest

from automata.languages import tomita, tomita3_adjacent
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


def test_it_reads_without_scripts(show):
    page = show(audits.different(), scripts=False)
    assert "different automaton" in page.text("h1")
    assert "100110" in page.text(".answer")
    assert "needs scripts" in page.text(".box")
    heights = page.value(
        "[...document.querySelectorAll('.diagram > svg, .plot > svg')].map(s => s.clientHeight)"
    )
    assert len(heights) == 9
    assert min(heights) > 100


def test_the_box_steps_both_automata(show):
    page, dfas = show(audits.different()), (tomita3_adjacent().minimize(), tomita(3).minimize())
    assert page.value("document.querySelector('#word').value") == "100110"
    assert "needs scripts" not in page.text(".box")
    word = "1001111101"
    page.type("#word", "100 1^5 01")
    page.click("#rewind")
    for read in range(len(word) + 1):
        states = [int(dfa.run([word[:read]])[0]) for dfa in dfas]
        answers = [
            f"state {s}, {'accepts' if d.accepting[s] else 'rejects'}"
            for s, d in zip(states, dfas, strict=True)
        ]
        assert page.text("#outcome").splitlines() == [
            f"Read {read} of {len(word)}",
            f"Extracted DFA: {answers[0]}",
            f"Specification: {answers[1]}",
        ]
        assert page.value("[...document.querySelectorAll('.now')].map(node => +node.textContent)") == states
        page.click("#forward")
    page.click("#back")
    assert "Read 9 of 10" in page.text("#outcome")

    for text, complaint in (
        ("012", "“2” is not in the alphabet."),
        ("1^99999999999", "That word is too long."),
    ):
        page.type("#word", text)
        page.click("#forward")
        assert page.text("#outcome") == complaint


def test_symbols_and_names_stay_text(show):
    page = show(audits.awkward())
    shown = [symbol.replace("a b", "'a b'") for symbol in audits.AWKWARD]
    assert page.value("document.title") == f"Audit of {audits.AWKWARD_NAME}: refuted"
    assert audits.AWKWARD_NAME in page.text(".subject")
    assert page.value("document.scripts.length") == 2
    assert page.text(".answer .word") == "</script> </script>"
    assert page.value("[...document.querySelectorAll('#keys button')].map(key => key.textContent)") == shown
    drawn = page.value("document.querySelector('.diagram').textContent")
    assert all(symbol in drawn for symbol in shown)

    page.type("#word", " ".join(shown))
    page.click("#keys button")
    assert page.text("#tape").splitlines() == [*shown, "</script>"]
    assert "Extracted DFA: state 0, accepts\nSpecification: state 2, rejects" in page.text("#outcome")
