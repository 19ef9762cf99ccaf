"""Moore and Mealy machines in files."""

import contextlib
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from automata.errors import FormatError, InputError, InputWarning
from automata.formats import read_dfa, read_machine, write_dfa, write_machine
from automata.languages import tomita
from automata.moore import Moore
from automata.words import Words
from tests.automata.formats.conftest import quietly
from tests.automata.formats.test_automata import drawing
from tests.automata.formats.test_properties import alphabets, mutate, symbols
from tests.conftest import SAMPLES

LAST = Moore([[1, 2], [1, 2], [1, 2]], ["", "x", "y"], "ab")  # The last symbol, renamed.
MOVES = "p -> q [label=a]; q -> q [label=a]; r -> q [label=a]; {p q r} -> r [label=b]"
DRAWINGS = {
    "aalpy-moore": 'node [shape=record]; p [label="p|"]; q [label="q|x"]; r [label="r|y"]; ' + MOVES,
    "wiki-moore": 'node [shape=record]; p [label="{ p | }"]; q [label="{ q | x }"]; r [label="r|y"]; '
    + MOVES,
    "learnlib-moore": 'p [label="0 / "]; q [label="1 / x"]; r [label="2 / y"]; ' + MOVES,
    "aalpy-mealy": 'p -> p [label="a/x"]; p -> p [label="b/y"]',
    "learnlib-mealy": '{p q} -> q [label="a / x"]; {p q} -> p [label="b / y"]',
    "wiki-mealy": "p -> p [label=<a<br />x>];"
    "p -> p [label=<<table><tr><td>b</td><td>/</td><td>y</td></tr></table>>]",
}


@pytest.mark.parametrize("dialect", DRAWINGS)
def test_each_dialect_gives_the_machine_and_is_no_dfa(saved, dialect):
    path = saved(drawing(DRAWINGS[dialect]))
    assert read_machine(path) == LAST
    assert read_machine(path, alphabet="ba") == LAST.with_alphabet("ba")
    with pytest.raises(FormatError, match="read_machine"):
        read_dfa(path)


def test_bare_labels_are_outputs_with_a_warning(saved):
    with pytest.warns(InputWarning, match="each whole label"):
        machine = read_machine(saved(drawing("p [label=0]; q [label=7]; r [label=-1]; " + MOVES)))
    assert machine.query(["", "a", "b"]).tolist() == [0, 7, -1]


def test_outputs_are_not_lost_where_states_also_accept(saved):
    assert read_machine(saved(drawing(DRAWINGS["learnlib-moore"] + "; q [shape=doublecircle]"))) == LAST


def test_slashes_belong_to_the_output_unless_the_alphabet_has_them(saved):
    path = saved(drawing('p -> p [label="GET/a / 01"]'))
    assert read_machine(path).output(["GET"]) == "a / 01"
    assert read_machine(path, alphabet=["GET/a"]).output(["GET/a"]) == "01"


def test_a_dfa_reads_as_a_machine(tmp_path):
    for name in ("a.dot", "a.json", "a.jff"):
        write_dfa(tomita(3), tmp_path / name)
        assert read_machine(tmp_path / name) == Moore.from_dfa(tomita(3))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (drawing('p -> q [label="a/x"]'), "'q' has no move on 'a'"),
        (drawing('p -> p [label="a/x"]\np -> p [label="a/y"]'), "line 4: .*second output"),
        (drawing('{p q} -> {p q} [label="a/x"]'), "choice of moves"),
        (drawing('p -> p [label="a/x"]; p -> p [label=b]'), "'b' is not one input and one output"),
        (drawing('p -> p [label="a/x:0.5"]'), "not one input and one output"),
        (drawing('p -> p [label="a/x, b/y"]'), "not one input and one output"),
        (drawing('p -> p [label="a / push(A)"]'), "not one input and one output"),
        (drawing('p [label=x]; p -> p [label="a:1.0"]'), "probabilistic"),
        (drawing('p [shape=doublecircle]; p -> p [label="a/x"]'), "transducer"),
        (drawing('p [shape=record, label="p|x|y"]; p -> p [label=a]'), "two fields"),
        (drawing('p [shape=record, label="p|x"]; {p q} -> q [label=a]'), "'q' needs a label"),
        (drawing('p [label="p/x"]; {p q} -> q [label=a]'), "output in 'q' is not certain"),
        (json.dumps(LAST.to_dict() | {"version": 2}), "upgrade"),
        (json.dumps(LAST.to_dict() | {"outputs": [0, 1.5, True]}), "an integer or a string"),
        (json.dumps(LAST.to_dict() | {"outputs": [0]}), "each of the 3 states"),
    ],
    ids=range(15),
)
def test_what_gives_a_word_no_one_output_is_refused(saved, text, cause):
    with pytest.raises(FormatError, match=cause):
        read_machine(saved(text))


@pytest.mark.parametrize("suffix", [".json", ".dot"])
@given(alphabets, st.lists(symbols | st.text("|{}<> \\a", max_size=3), min_size=1, max_size=4))
def test_a_machine_survives_unless_two_symbols_are_spelled_alike(scratch, suffix, alphabet, outputs):
    machine = Moore(Moore.random(len(outputs), alphabet, 2).transitions, outputs, alphabet, len(outputs) - 1)
    if suffix == ".dot" and any(len({*map(str, each)}) < len({*each}) for each in (alphabet, outputs)):
        with pytest.raises(FormatError, match="apart"):
            write_machine(machine, scratch / "machine.dot")
    else:
        write_machine(machine, scratch / f"machine{suffix}")
        assert read_machine(scratch / f"machine{suffix}") == machine


@pytest.mark.parametrize("name", ["moore-1.json", "moore-1.dot"])
def test_version_1_stays_readable(name):
    assert read_machine(SAMPLES / name) == Moore([[1, 0], [2, 1], [0, 2]], [0, "1", "a|b"], [1, "b"], start=1)
    with pytest.raises(FormatError, match="read_machine"):
        read_dfa(SAMPLES / name)


def test_the_machine_in_a_saved_result_is_read(saved):
    assert read_machine(saved(json.dumps({"stop_reason": "proved", "machine": LAST.to_dict()}))) == LAST


def test_wrong_arguments_are_named(tmp_path):
    for call, cause in [
        (lambda: write_machine(LAST, tmp_path / "a.att"), "JSON or DOT"),
        (lambda: write_machine(tmp_path / "a.dot", LAST), "and then a path"),
        (lambda: write_dfa(LAST, tmp_path / "a.dot"), "write_machine"),
        (lambda: read_machine(SAMPLES / "moore-1.dot", alphabet="1bc"), "moore-1.dot: .*only be reordered"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()
    assert not list(tmp_path.iterdir())


@quietly
def test_only_our_errors_escape_from_a_damaged_file(saved):
    rng, accepted = random.Random(0), 0
    for text in [*map(drawing, DRAWINGS.values()), json.dumps(LAST.to_dict())]:
        for _ in range(100):
            with contextlib.suppress(InputError):
                read_machine(saved(mutate(text.encode(), rng)))
                accepted += 1
    assert 0 < accepted < 700


@pytest.mark.parametrize("kind", ["moore", "mealy"])
def test_we_answer_as_aalpy_does_on_its_files(tmp_path, monkeypatch, kind):
    aalpy = pytest.importorskip("aalpy.utils")
    monkeypatch.setattr("aalpy.utils.AutomatonGenerators.random", random.Random(3))
    theirs = aalpy.generate_random_deterministic_automata(kind, 9, 3, output_alphabet_size=4)
    aalpy.save_automaton_to_file(theirs, str(tmp_path / "theirs"))
    ours = read_machine(tmp_path / "theirs.dot")
    words = Words.up_to(5, ours.alphabet, min_length=1)
    assert ours.query(words).tolist() == [theirs.execute_sequence(theirs.initial_state, w)[-1] for w in words]


def test_aalpy_reads_our_dot(tmp_path):
    aalpy = pytest.importorskip("aalpy.utils")
    ours = Moore.random(9, "abc", [0, 12, "no reply"], seed=2).with_start(4)
    write_machine(ours, tmp_path / "ours.dot")
    theirs = aalpy.load_automaton_from_file(str(tmp_path / "ours.dot"), "moore")
    words = Words.up_to(5, "abc", min_length=1)
    assert ours.query(words).tolist() == [theirs.execute_sequence(theirs.initial_state, w)[-1] for w in words]


def test_graphviz_shows_an_awkward_output_in_one_field(tmp_path):
    pygraphviz = pytest.importorskip("pygraphviz")
    write_machine(Moore([[0]], ["{a|b}"], "a"), tmp_path / "ours.dot")
    assert b">{a|b}</text>" in pygraphviz.AGraph(str(tmp_path / "ours.dot")).draw(format="svg", prog="dot")


def test_the_corpus(corpus):
    coffee = read_machine(corpus / "dot" / "not-dfa-aalpy-coffee_mealy.dot")
    assert coffee.query(["", "button", "coin", "coin button"]).tolist() == ["", "init", "beep", "coffee"]
    last = read_machine(corpus / "dot" / "not-dfa-aalpy-simple_abc_moore.dot")
    assert last.query(["", "ca", "ab", "bc"]).tolist() == [0, 1, 2, 3]
