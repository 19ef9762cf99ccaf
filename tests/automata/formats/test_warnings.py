"""What a reader leaves out or guesses, the user hears of; and of a plain file, nothing."""

import pytest

from automata.dfa import DFA
from automata.errors import InputWarning
from automata.formats import read_dfa, read_samples, write_dfa
from automata.nfa import NFA
from tests.automata.formats.dialects import AUTOMATA, TABLES
from tests.automata.formats.test_automata import drawing, jflap, labelled

pytestmark = pytest.mark.filterwarnings("error")

LATIN = labelled("é").replace("{", "{ charset=latin1;")


@pytest.mark.parametrize(
    ("text", "message", "words"),
    [
        ("1 2 y y\n0 1 x x\n2", "state 0 cannot be reached", ["y"]),
        ("0 1 x\n2 3 y\n3", "start state 0 leads to no accepting state", []),
        ("0 1 x\n1\n11", "accepting state 11 is on no edge", ["x"]),
        ("0 1 x\n1 2 y\n", "no state is marked as accepting", []),
        ("Target\n0 1 x\n1", "line 1: 'Target' is left out", ["x"]),
        ("0 1 a\n1 2 0\n2", "line 2: the label '0' is read as a symbol", ["a0"]),
        ("0 1 0\n0 1 7\n1", "the label '0' is read as a symbol", ["0", "7"]),
        (labelled("e").replace("}", "q -> r [label=a]}"), "line 4: the label 'e' is read as a", ["e"]),
        (jflap("ae"), "line 2: the label 'e' is read as a symbol", ["ae"]),
        (drawing("p; q [shape=doublecircle]; P -> q [label=a]"), "start state 'p' is on no edge", []),
        (drawing("p [label=0]; q [label=1]; p -> q [label=a]"), "use read_machine", []),
        (labelled("é").encode("cp1252"), "line 4: .*Windows-1252.*'é'", ["é"]),
        (("// café\n" + labelled("a")).encode("cp1252"), "line 1: .*Windows-1252", ["a"]),
    ],
    ids=range(13),
)
def test_a_doubt_about_an_automaton_is_reported(saved, text, message, words):
    with pytest.warns(InputWarning, match=message):
        assert list(map("".join, read_dfa(saved(text)).words())) == words


@pytest.mark.parametrize(
    ("text", "message", "words"),
    [
        ("\ny\nxy\n", "line 1: blank lines are left out; write the empty word as ε", ["y", "xy"]),
        ("y\nxy\n \n", "line 3: blank lines", ["y", "xy"]),
        ("a,1\n#a,\nb,0\n#b\n", "line 2: '#a,' is left out .* 1 more", ["a", "b"]),
        ("#abc\n01\n1\n", "line 1: '#abc' is left out", ["01", "1"]),
        ("Run 7\n+ 0 1\n- 1\n", "line 1: 'Run 7' is left out", ["01", "1"]),
        ("word,label\n,-\nab,1\nb,0\n", "line 2: ',-' is left out", ["ab", "b"]),
        ("0,1\nab,1\nb,0\n", "line 1: '0,1' is left out", ["ab", "b"]),
        ("0,1\n01,1\n1,0\n", "line 1: .*as pandas does", ["0", "01", "1"]),
        ("0\nab\nba\n", "line 1: '0' is read as a word", ["0", "ab", "ba"]),
        ("01,1\n10,0\nsum,1\n", "line 3: 'sum' is read as a word", ["01", "10", "sum"]),
        ("01 2\n110 3\n", "if its number is a class", ["012", "1103"]),
        ("eps,1\n01,0\n1,0\n", "line 1: 'eps' is read as the empty word", ["", "01", "1"]),
        ('a,1\n"a"a,0\n', "line 2: the quotes", ["a", '"a"a']),
        ("word,label\n,1\n,0\n,1\n", "every word is empty", ["", "", ""]),
        (
            '# run 7\n{"word": "#a"}\n // end\n{"word": "b"}',
            "line 1: '# run 7' is left .* 1 more",
            ["#a", "b"],
        ),
        ('// run 7\n[{"word": "a"},\n{"word": "b"}]\n', "line 1: '// run 7' is left out", ["a", "b"]),
        ("01,1\n1^39,0\n1^39,0\n", "line 2: .*files have no powers", ["01", "1^39", "1^39"]),
        ("2 1\n1 1 a/x\n0 1 a/y\n", "lose the data", ["a", "a"]),
    ],
)
def test_a_doubt_about_words_is_reported(saved, text, message, words):
    with pytest.warns(InputWarning, match=message):
        assert list(map("".join, read_samples(saved(text)).words)) == words


def test_plain_files_are_read_in_silence(saved, tmp_path):
    for dialect in AUTOMATA.keys() - {"att-titles", "att-spreadsheet"}:
        assert read_dfa(saved(AUTOMATA[dialect])).accepts("abc")
    for format in ("abbadingo", "stamina", "csv", "colon", "pandas", "spaces", "zeros-kept", "json-lines"):
        assert len(read_samples(saved(TABLES[format]))) == 5
    assert len(read_samples(saved("word\nε\n\nab\nba\n"))) == 3
    assert read_samples(saved("#abc\nab\n"), alphabet="#abc").words[0] == tuple("#abc")
    assert read_dfa(saved(labelled("e")), alphabet="e").accepts("e")
    assert read_dfa(saved(labelled("d,e"))).accepts("e")
    write_dfa(DFA([[0]], [False], "e"), tmp_path / "nothing.dot")
    assert read_dfa(tmp_path / "nothing.dot").is_empty()


def test_a_declared_code_page_is_no_guess(saved):
    polish = '<?xml version="1.0" encoding="ISO-8859-2"?>' + jflap("ł")
    assert read_dfa(saved(polish.encode("iso-8859-2"))).alphabet == ("ł",)
    assert read_dfa(saved(LATIN.encode("latin-1"))).alphabet == ("é",)
    assert read_dfa(saved(LATIN.encode("utf-8"))).alphabet == ("é",)


def test_an_nfa_reports_a_state_on_no_edge():
    with pytest.warns(InputWarning, match="'qo' is on no edge"):
        assert not NFA([("q0", "a", "q1")], "qo", "q1").accepts("a")
