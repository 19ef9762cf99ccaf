import html
import pickle
import re

import pytest
from aalpy.utils import load_automaton_from_file
from hypothesis import example, given
from hypothesis import strategies as st

from automata.dfa import DFA
from automata.drawing import to_svg
from automata.errors import FormatError, InputError
from automata.formats import read_dfa, read_machine, write_dfa, write_machine
from automata.interop import from_aalpy
from automata.languages import mod
from automata.moore import Moore
from tests.conftest import SAMPLES

DOOR = DFA.from_dict({"shut": {"o": "open"}, "open": {"s": "shut"}}, "shut", ["shut"])
NAMES = ("shut", "open", "dead")
PIECES = [*"\"\\&|{}<>/ \n\0Né'", "->", "fin:", "doublecircle", "__start0", "label=", "q0", "&amp;"]


def test_names_last_while_the_states_keep_their_numbers():
    moore = Moore.from_dfa(DOOR)
    kept = [
        DOOR,
        ~DOOR,
        DOOR.with_start("open"),
        DOOR.with_alphabet("so"),
        moore.with_alphabet("so"),
        moore.to_dfa(),
    ]
    assert {machine.state_names for machine in (*kept, *pickle.loads(pickle.dumps(kept)))} == {NAMES}
    assert DOOR.with_alphabet("osx").state_names == (*NAMES, "dead'")
    assert DOOR.minimize().state_names is None
    assert (DOOR.step("shut", "o"), DOOR.with_start("open").start) == (1, 1)
    assert len({DOOR, DOOR.with_state_names(None)}) == 1


@pytest.mark.parametrize(
    ("keys", "names"),
    [
        ([0, 1], None),
        ([1, "1"], None),
        ([1, 0], ("1", "0")),
        (["", "a\n"], ("ε", r"'a\n'")),
        ([frozenset("ba"), ("x", 1)], ("{a, b}", "(x, 1)")),
    ],
)
def test_a_name_is_printable_text(keys, names):
    assert DFA.from_dict({key: {"a": keys[0]} for key in keys}, keys[0], []).state_names == names


@pytest.mark.parametrize("names", [["a"], ["a", "a"], [1, "1"], {"a", "b"}, 2])
def test_each_state_needs_a_name_of_its_own(names):
    with pytest.raises(InputError, match="2 distinct names"):
        mod(2).with_state_names(names)


@given(
    st.lists(st.lists(st.sampled_from(PIECES), max_size=3).map("".join), min_size=2, max_size=2, unique=True),
    st.booleans(),
)
@example(names=["q0", "q1"], accepts=True)  # What the writers call states that have no names.
@example(names=["s0", "s1"], accepts=True)
def test_any_names_survive_our_files_and_mislead_no_reader(tmp_path_factory, names, accepts):
    folder = tmp_path_factory.mktemp("names")
    dfa = DFA([[1], [0]], [accepts, False], "a").with_state_names(names)
    for suffix in ("json", "dot", "jff"):
        write_dfa(dfa, folder / f"dfa.{suffix}")
        found = read_dfa(folder / f"dfa.{suffix}")
        assert (found, found.state_names) == (dfa, dfa.state_names)
    for suffix in ("json", "dot"):
        write_machine(Moore.from_dfa(dfa), folder / f"moore.{suffix}")
        found = read_machine(folder / f"moore.{suffix}")
        assert (found, found.state_names) == (Moore.from_dfa(dfa), dfa.state_names)
    assert from_aalpy(load_automaton_from_file(folder / "dfa.dot", "dfa")) == dfa


@pytest.mark.parametrize("suffix", ["json", "dot", "jff", "att"])
def test_unnamed_states_stay_so(tmp_path, suffix):
    write_dfa(DOOR.minimize().with_start(1), tmp_path / f"dfa.{suffix}")
    assert read_dfa(tmp_path / f"dfa.{suffix}").state_names is None


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("digraph { i [shape=point]; i -> shut; shut [peripheries=2]; shut -> open [label=o] }", NAMES),
        (
            'digraph { a [root=true, peripheries=2, label="no\\nkey"]; a -> b [label=o] }',
            ("no key", "b", "dead"),
        ),
        ("digraph { node [label=x]; a [root=true, peripheries=2]; a -> b [label=o] }", ("a", "b", "dead")),
        ('digraph { a [root=true, label="on / 1"]; a -> a [label=o] }', ("on",)),
        ("5 9 o\n9\n", ("5", "9", "dead")),
    ],
)
def test_other_tools_names_are_kept(tmp_path, text, names):
    (tmp_path / "file").write_text(text, encoding="utf-8")
    assert read_machine(tmp_path / "file").state_names == names


def test_the_stored_sample_keeps_its_names_and_bad_ones_are_refused(tmp_path):
    sample = SAMPLES / "dfa-1-named.json"
    assert (read_dfa(sample), read_dfa(sample).state_names) == (DOOR, NAMES)
    for bad in ('"shut"', "[]"):
        (tmp_path / "bad.json").write_text(sample.read_text("utf-8").replace('"open"', bad), "utf-8")
        with pytest.raises(FormatError, match=r"state.names"):
            read_dfa(tmp_path / "bad.json")


def test_a_drawing_shows_the_names_as_text():
    named = DOOR.with_state_names(["<b>&amp;", r"\N", 'a "long" name'])
    for machine, suffix in (
        (named, ""),
        (Moore(named.transitions, "xxx", "os").with_state_names(named.state_names), " / x"),
    ):
        texts = {html.unescape(text) for text in re.findall(r">([^<>]*)</text>", to_svg(machine))}
        assert texts >= {name + suffix for name in named.state_names}
