import json
import subprocess
import sys

import pytest

from automata.dfa import DFA
from automata.formats import Samples, read_dfa, read_machine, write_machine, write_samples
from automata.languages import tomita
from automata.moore import Moore
from automata.words import Words
from tests.conftest import ROOT


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_info(cli):
    assert json.loads(cli("dfa", "info", "ab?", "--json").out) == {
        "alphabet": ["a", "b"],
        "states": 4,
        "accepting_states": 2,
        "reachable_states": 4,
        "minimal_states": 4,
        "finite": True,
        "shortest_accepted": ["a"],
        "shortest_rejected": [],
        "star_free": True,
        "solvable": True,
        "cycling_word": None,
        "monoid": DFA.from_regex("ab?").syntactic_monoid().to_dict(),
    }
    assert "infinite" in cli("dfa", "info", "parity").out


@pytest.mark.parametrize(
    ("arguments", "star_free", "solvable"),
    [
        ("tomita4", "yes", "yes"),
        ("parity", "no: it counts repeats of 0", "yes"),
        ("a5", "no: it counts repeats of 1", "no"),
        ("tomita4 --max-monoid 5", "unknown", "unknown"),
        ("a{40}(a{7})* --max-monoid 5", "no: it counts repeats of a", "unknown"),
        ("a{40}a* --max-monoid 5", "unknown", "unknown"),
        ("(abab)* --max-monoid 5", "unknown", "unknown"),
    ],
)
def test_info_says_what_the_monoid_settles(cli, arguments, star_free, solvable):
    out = cli("dfa", "info", *arguments.split()).out
    assert f"star-free          {star_free}\nsolvable groups    {solvable}\n" in out
    assert ("--max-monoid" in out) == (solvable == "unknown")


def test_convert_passes_through_every_format(cli):
    assert cli("dfa", "convert", "tomita3", "-o", "a.jff").status == 0
    assert cli("dfa", "convert", "a.jff", "b", "--to", "att", "--write-symbols", "symbols").status == 0
    assert cli("dfa", "convert", "b", "c.dot", "--symbol-table", "symbols").status == 0
    assert json.loads(cli("dfa", "convert", "c.dot", "d.json", "--json").out) == {
        "states": 5,
        "output": "d.json",
    }
    assert read_dfa("d.json") == tomita(3)


def test_minimize(cli, tmp_path):
    (tmp_path / "in.att").write_text("0 1 a\n1 2 a\n2 1 a\n1\n2\n")
    assert cli("dfa", "minimize", "in.att", "-o", "out.dot").out.startswith(
        "3 states; the minimal DFA has 2."
    )
    assert read_dfa("out.dot").transitions.tolist() == [[1], [1]]


def test_compare(cli):
    equal = cli("dfa", "compare", "tomita7", "0*1*0*1*")
    assert (equal.status, equal.out) == (0, "The languages are equal.\n")
    run = cli("dfa", "compare", "tomita3", "tomita3-adjacent", "--json")
    found = json.loads(run.out)
    assert (run.status, found["equivalent"], "".join(found["counterexample"])) == (1, False, "100110")
    assert (found["only_in_first"], found["only_in_second"]) == (None, list("100110"))
    assert "Shortest word only in (a|b)*: b" in cli("dfa", "compare", "a*", "(a|b)*").out


def test_run(cli):
    assert cli("dfa", "run", "tomita3", "1100", "10", "").out.split()[2:] == [
        *("1100", "accepted", "10", "rejected", "ε", "accepted")
    ]
    assert json.loads(cli("dfa", "run", "dyck1", "()", ")", "--json").out)["outputs"] == [True, False]


def test_the_commands_take_a_moore_machine(cli, tmp_path):
    count = Moore([[0, 1], [1, 2], [2, 3], [3, 1]], [0, 1, 2, 0], "ab")  # Of b, mod 3, with a state to spare.
    write_machine(count, "count.dot")
    facts = json.loads(cli("dfa", "info", "count.dot", "--json").out)
    assert (facts["outputs"], facts["states"], facts["minimal_states"]) == ([0, 1, 2], 4, 3)
    assert cli("dfa", "convert", "count.dot", "count.json").status == 0
    assert read_machine("count.json") == count
    (tmp_path / "result.json").write_text(cli("dfa", "minimize", "count.json", "--json").out)
    assert read_machine("result.json").n_states == 3
    assert cli("dfa", "compare", "result.json", "count.dot").status == 0
    run = cli("dfa", "compare", "a*b.*", "count.dot")
    assert (run.status, run.out.split("\n")[1:3]) == (
        1,
        ["Shortest word: bb", "a*b.* outputs 1, and count.dot outputs 2."],
    )
    assert json.loads(cli("dfa", "run", "count.dot", "abab", "bbb", "--json").out)["outputs"] == [2, 0]
    assert cli("dfa", "draw", "count.dot", "--word", "bb", "-o", "a.svg").status == 0
    assert "bb outputs 2" in (tmp_path / "a.svg").read_text()
    for arguments, cause in [
        ("convert count.dot a.jff", "JSON or DOT"),
        ("convert count.dot a.dot --write-symbols s", "cannot hold a Moore machine"),
        ("draw count.dot --rings -o b.svg", "needs a language"),
        ("draw count.dot --hide-dead -o b.svg", "no dead states"),
        ("compare count.dot parity", "has no outputs over"),
        ("info count.dot --alphabet a,b,c", "only be reordered"),
    ]:
        run = cli("dfa", *arguments.split())
        assert (run.status, cause in run.err) == (2, True), run.err


def test_flags_move_the_readers_limits(cli, tmp_path):
    (tmp_path / "nfa.att").write_text("0 0 a\n0 0 b\n0 1 a\n1 2 a\n1 2 b\n2\n")
    assert "limit of 10 bytes" in cli("dfa", "info", "nfa.att", "--max-bytes", 10).err
    assert "holds an NFA" in cli("dfa", "minimize", "nfa.att", "--max-states", 3).err
    assert cli("dfa", "compare", "nfa.att", ".*a.", "--max-states", 9, "--max-bytes", 99).status == 0


def test_draw(cli, tmp_path):
    assert cli("dfa", "draw", "tomita3", "--word", "10", "-o", "a.svg").status == 0
    assert "10 is rejected" in (tmp_path / "a.svg").read_text()
    assert json.loads(cli("dfa", "draw", "mod200", "-o", "b.svg", "--json").out)["picture"] == "summary"
    assert cli("dfa", "draw", "dyck1", "--rings", "--max-length", "2", "-o", "c.png").status == 0
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("method", ["edsm", "rpni"])
def test_learn(cli, tmp_path, method):
    words = Words.up_to(7, "01")
    write_samples(Samples(words, tomita(4).query(words)), "train.csv")
    (tmp_path / "test.txt").write_text("0000:False\n0101:False\n12:False\n11:?\n")
    run = cli("dfa", "learn", "train.csv", "--method", method, "--test", "test.txt", "-o", "a.json", "--json")
    assert read_dfa("a.json").is_equivalent(tomita(4))
    assert json.loads(run.out)["test_accuracy"] == 2 / 3


def test_learn_from_bare_lists(cli, tmp_path):
    (tmp_path / "yes").write_text("ε\na\naa\n")
    (tmp_path / "no").write_text("b\nab\nba\nbb\n")
    assert cli("dfa", "learn", "--positive", "yes", "--negative", "no", "-o", "a.dot").status == 0
    assert cli("dfa", "compare", "a.dot", "a*").status == 0
    assert "no word has a label" in cli("dfa", "learn", "yes").err


def test_a_warning_is_one_line_beside_the_result(cli, tmp_path):
    (tmp_path / "yes").write_text("x\n")
    (tmp_path / "no").write_text("\ny\nxy\n")
    run = cli("dfa", "learn", "--positive", "yes", "--negative", "no", "--json")
    assert run.err == "warning: no, line 1: blank lines are left out; write the empty word as ε\n"
    assert (run.status, json.loads(run.out)["output"]) == (0, None)


def test_learn_neither_loses_nor_overrules_a_file(cli, tmp_path):
    (tmp_path / "words").write_text("a,1\nb,0\n")
    (tmp_path / "bare").write_text("aa\n")
    assert "bare: no word has a label" in cli("dfa", "learn", "words", "bare").err
    assert "otherwise than --positive" in cli("dfa", "learn", "--positive", "words").err
    assert "would replace" in cli("dfa", "learn", "words", "-o", "words", "--to", "dot").err
    assert (tmp_path / "words").read_text() == "a,1\nb,0\n"


def test_no_command_writes_one_kind_of_file_over_another(cli, tmp_path):
    inputs = {tmp_path / "a.svg": "0 1 a\n1\n", tmp_path / "table.att": "<eps> 0\na 1\n"}
    for path, text in inputs.items():
        path.write_text(text)
    for arguments in (
        "convert a.svg b.att --write-symbols a.svg",
        "convert a.svg table.att --symbol-table table.att",
        "minimize a.svg -o table.att --symbol-table table.att",
        "draw a.svg -o a.svg",
    ):
        assert "would replace" in cli("dfa", *arguments.split()).err
    assert {path: path.read_text() for path in tmp_path.iterdir()} == inputs


def test_learn_splits_every_file_into_the_same_symbols(cli, tmp_path):
    (tmp_path / "train").write_text("up down,0\nup,1\ndown,0\n")
    (tmp_path / "test").write_text("up,1\ndown,0\n")
    assert json.loads(cli("dfa", "learn", "train", "--test", "test", "--json").out)["test_accuracy"] == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("info missing.dot", "no such file"),
        ("info dyck2", "not a regular language"),
        ("info (a", "as a pattern"),
        ("info ./", "Is a directory"),
        ("convert parity", "name one file"),
        ("convert parity a.xyz", "tells no format"),
        ("convert parity nowhere/a.dot", "no folder nowhere"),
        ("convert parity a.att --write-symbols nowhere/s", "no folder nowhere"),
        ("draw parity -o nowhere/a.svg", "no folder nowhere"),
        ("info runs/model(1)", "no such file"),
        ("convert <up>* a.jff --alphabet up,down", "single printable characters"),
        ("draw parity -o a.svg --word 2", "not in the alphabet"),
        ("draw parity -o a.svg --max-length 2", "goes with --rings"),
        ("learn", "name a file"),
    ],
)
def test_bad_input_gives_one_line(cli, tmp_path, arguments, cause):
    run = cli("dfa", *arguments.split())
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert cause in run.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["", "info", "convert", "minimize", "compare", "run", "draw", "learn"])
def test_help_has_an_example(cli, name):
    assert f"Example: nerode dfa {name}" in cli("dfa", *([name, "--help"] if name else [])).out


def test_the_commands_need_no_extra(tmp_path):
    (tmp_path / "words.csv").write_text("a,1\nb,0\n")
    code = f"""
import sys
sys.path.insert(0, {str(ROOT)!r})
sys.modules.update(dict.fromkeys(["torch", "sklearn", "matplotlib", "pygraphviz"]))
from nerode._cli import main
lines = ["learn words.csv -o a.dot", "convert a.dot a.jff --alphabet a,b", "draw a.dot -o a.svg"]
print([main(["dfa", *line.split()]) for line in lines])
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.stdout.endswith("[0, 0, 2]\n")
    assert "install the plot extra" in run.stderr


@pytest.mark.parametrize(
    ("pattern", "symbols"), [("1001{39}", "0,1"), ("(<a b>c){9}", "a b,c"), ("()", "0,1")]
)
def test_a_printed_word_reads_back_in_every_flag(cli, tmp_path, pattern, symbols):
    over = "--alphabet", symbols
    word = cli("dfa", "info", pattern, *over).out.split("shortest accepted  ")[1].splitlines()[0]
    assert word in ("100 1^39", "('a b' c)^9", "ε")
    assert cli("dfa", "run", pattern, word, *over).out.endswith(f"{word:<4}  accepted\n")
    assert cli("dfa", "draw", pattern, "--word", word, *over, "-o", tmp_path / "a.svg").status == 0
    assert "is accepted" in (tmp_path / "a.svg").read_text(encoding="utf-8")
