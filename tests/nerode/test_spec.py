import pytest

from automata.errors import InputError, InputWarning
from automata.formats import write_dfa, write_machine
from automata.languages import Dyck, tomita
from automata.moore import Moore
from nerode._spec import read_language, read_pair, read_regular, read_specification


def test_a_name_a_file_and_a_pattern_give_the_same_language(tmp_path):
    write_dfa(tomita(2), tmp_path / "a (1).dot")
    for text in ("Tomita-2", str(tmp_path / "a (1).dot"), "(10)*"):
        dfa = read_language(text, [1, 0, 2])
        assert dfa.alphabet == (1, 0, 2)
        assert list(dfa.words(4)) == [(), (1, 0), (1, 0, 1, 0)]


@pytest.mark.parametrize("alphabet", [None, "abcdefghijklmnopqrstuvwxyz0123456789"])
@pytest.mark.parametrize(
    "text", ["partiy", "tomtia3", "tomita", "tomita8", "mod", "spec.dot", "run (1).json", "specs/even", ""]
)
def test_a_mistyped_name_does_not_become_a_pattern(text, alphabet):
    with pytest.raises(InputError, match=r"no such file|neither a file|numbered 1 to 7"):
        read_language(text, alphabet)


def test_one_word_is_a_pattern_in_parentheses_or_over_a_known_alphabet():
    assert list(read_language("(ab)").words()) == list(read_language("ab", "ab").words()) == [("a", "b")]


@pytest.mark.parametrize("text", ["1^39", "(01)^9", "1 0 0 1^39", "[01]^3", "0|1^2"])
def test_a_power_does_not_pass_for_the_empty_language(text):
    with pytest.raises(InputError, match=r"write a power as \{\d+\}"):
        read_language(text)


@pytest.mark.parametrize("text", ["^1$", "(^1)", "0|^1", "(?:^1)", "[^0]", "[0^1]", r"1\^0|1"])
def test_other_carets_keep_their_meaning(text):
    assert "1" in read_language(text, "01^")


def test_epsilon_alone_is_the_empty_word_unless_it_is_a_symbol():
    assert list(read_language("ε", "ab").words()) == [()]
    assert list(read_language("ε", "aε").words()) == [("ε",)]
    with pytest.warns(InputWarning, match="ε is a symbol"):
        assert "" not in read_language("ε|a")


def test_the_alphabet_must_hold_the_language():
    assert isinstance(read_language("dyck1", ")("), Dyck)
    for text in ("parity", "dyck1"):
        with pytest.raises(InputError, match="but the alphabet is"):
            read_language(text, "ab")
    with pytest.raises(InputError, match="not a regular language"):
        read_regular("dyck1")


def test_a_moore_machine_is_a_specification_but_no_language(tmp_path):
    machine, path = Moore([[0, 1], [1, 0]], ["even", "odd"], "01"), str(tmp_path / "parity.dot")
    write_machine(machine, path)
    assert read_specification(path, [1, 0]) == Moore([[1, 0], [0, 1]], ["even", "odd"], [1, 0])
    assert read_specification("tomita2") == tomita(2)
    for read in (read_language, read_regular, lambda text: read_pair(text, "parity")):
        with pytest.raises(InputError, match="is a Moore machine, but this needs a language"):
            read(path)


def test_a_task_is_named_unless_its_name_is_a_word_of_the_alphabet():
    assert read_specification("a5").n_states == 60
    assert list(read_specification("a5", "a5").words()) == [("a", "5")]


def test_a_pair_shares_one_alphabet():
    assert [dfa.alphabet for dfa in read_pair("a*", "b*")] == [("a", "b")] * 2
    everything, ones = read_pair(".*", "tomita1")
    assert (everything.accepts("01"), ones.accepts("01")) == (True, False)


def test_dots_are_a_pattern_and_no_folder():
    assert list(read_regular("..", "a").words()) == [("a", "a")]
