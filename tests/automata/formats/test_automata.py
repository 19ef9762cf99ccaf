import json
import re

import pytest

from automata.dfa import DFA
from automata.errors import FormatError, InputError, InputWarning, LimitError, UnknownSymbolError
from automata.formats import read_dfa, to_dot, write_dfa
from automata.languages import tomita
from tests.automata.formats.conftest import quietly
from tests.automata.formats.dialects import AUTOMATA, SAVINGS
from tests.conftest import SAMPLES

pytestmark = quietly

EXPECTED = DFA([[1, 2, 2], [2, 1, 1], [2, 2, 2]], [False, True, False], "abc")


def drawing(body):
    return f"digraph {{\n__start0 -> p\n{body}\n}}"


def labelled(label):
    return drawing(f'q [shape=doublecircle]\np -> q [label="{label}"]')


def jflap(read, kind="fa", more=""):
    return (
        f'<structure><type>{kind}</type><state id="0"><initial/></state><state id="1"><final/></state>\n'
        f"<transition><from>0</from><to>1</to><read>{read}</read>{more}</transition></structure>"
    )


@pytest.mark.parametrize("dialect", AUTOMATA)
def test_each_dialect_gives_the_language_however_it_was_saved(saved, dialect):
    for name, save in SAVINGS.items():
        assert read_dfa(saved(save(AUTOMATA[dialect]))).minimize() == EXPECTED, name


@pytest.mark.parametrize(
    ("label", "symbols"),
    [
        ("a-c,x,0-2", "0 1 2 a b c x"),
        ("(,),a-c", "( ) a b c"),
        ("+,-,*,/", "* + - /"),
        (",,a", ", a"),
        ("a\\nb", "a b"),
        ("10c", "10c"),
        ("10, 9", "9 10"),
        ("SYN(V,0)", "SYN(V,0)"),
        ("</s>", "</s>"),
        ("e\u0301", "é"),
        ("-1", "-1"),
    ],
)
def test_a_label_gives_its_symbols(saved, label, symbols):
    dfa = read_dfa(saved(labelled(label)))
    assert list(dfa.words(2)) == [(symbol,) for symbol in symbols.split()]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (labelled("coin / beep"), "line 4: .*Mealy"),
        (labelled("0/1"), "Mealy"),
        (labelled("a:0.25"), "probabilistic"),
        (labelled("a:1"), "probabilistic"),
        (labelled("0.5"), "probabilistic"),
        (labelled("a (0.5)"), "probabilistic"),
        (labelled("a\\n1e-05"), "probabilistic"),
        (labelled("a:b"), "transducer"),
        (labelled("a, Z -> AZ"), "pushdown"),
        (labelled("a,Z;AZ"), "pushdown"),
        (labelled("a,ε,A"), "pushdown"),
        (labelled("ab*"), "regular expression"),
        (labelled("a|b"), "regular expression"),
        (labelled("[a-z]"), "regular expression"),
        (labelled("Σ"), "condition"),
        (labelled("p & !q"), "condition"),
        (labelled("a,...,z"), "range"),
        (labelled("a-zA-Z"), "range"),
        (labelled("α-γ"), "range"),
        (labelled("0 1"), "one symbol or several"),
        (labelled("ab,"), "empty item"),
        (labelled("α,ε"), "Greek"),
        (labelled(""), "line 4: .*no label"),
        (drawing('p [shape=doublecircle]; p -> p [label="a-c"]'), "range or one symbol"),
        (drawing("p -> p [label=<a<br/>x>]"), "Mealy"),
        (drawing("p -> q [label=a, dir=both]"), "each end"),
        (drawing('p [shape=record, label="p|0"]; p -> p [label=a]'), "Moore"),
        (drawing('p [label="p / 0"]; p -> p [label=a]'), "Moore"),
        (drawing("p [label=x]; q [label=x]; p -> q [label=a]"), "Moore"),
        (drawing('p [label="p\\n0"]; p -> p [label=a]'), "Moore"),
        (drawing("p [xlabel=on]; p -> p [label=a]"), "Moore"),
        (drawing('p -> "q/1" [label=a]'), "Moore"),
        (drawing("s1 [label=x]; p -> s1 [label=a]"), "Moore"),
        (drawing('p [label="0 #25"]; p -> p [label=a]'), "no state is marked as accepting"),
        (drawing('p -> q [label="a,0"]; q -> p [label="a,1"]'), "line 3: .*Mealy"),
        (drawing('p -> p [label="?coin !beep"]'), "Mealy"),
        (labelled("a,Z,AZ"), "pushdown"),
        (labelled("a,~a"), "condition"),
        (labelled("else"), "condition"),
        (drawing("q [style=filled]; p -> q [label=a]"), "drawn differently"),
        (drawing("p [style=bold]; p -> q [label=a]"), "drawn differently"),
        (drawing("q [color=red]; p -> q [label=a]"), "drawn differently"),
        (drawing("q [shape=box]; p -> q [label=a]"), "drawn differently"),
        (drawing("q [root=true]; p -> q [label=a]"), "flagged as start"),
        (drawing('p [label="fin: 0:1 , 1:2 , path: "]'), "class counts"),
        (drawing('p [label="fin: 2:1 , path: "]'), "class counts"),
        (drawing('p [label="fin: 1:2 , \n path: 1:3 , \n3 2"]'), "probabilistic"),
        (drawing('p [label="fin: 1:2 , path: "]; p -> p [label="a 7"]'), "probabilistic"),
        ("strict " + drawing("p -> p [label=a]\np -> p [label=b]"), "line 4: .*strict"),
        ("digraph { p -> q [label=a] }", "no start state"),
        ("digraph { node [style=bold]; p -> q [label=a] }", "all look like the start"),
        ("graph { p -- q }", "undirected"),
        (drawing("p -- q"), "line 3: not valid DOT"),
        (drawing('p [label="p]'), "line 3: .*never closed"),
        (labelled("a")[:-1], "ends before"),
        (labelled("a") * 2, "one graph"),
        (drawing("nerode_version=2"), "upgrade"),
        (drawing('nerode_alphabet="[1, 1]"'), "distinct symbols"),
        ("0 1 a a\n1 1 a b\n1", "line 2: the labels 'a' and 'b' differ"),
        ("0 1 1 2\n1", "transducer"),
        ("0 1 a/x\n1 0 b/y\n1", "line 1: .*Mealy"),
        ("0 1 a 0.5\n1", "weighted"),
        ("0 1 a\n1 2.5", "line 2: .*weighted"),
        ("0 1 a\n1 q b", "line 2: expected the number of a state"),
        ("0 1 @_IDENTITY_SYMBOL_@\n1", "wildcard"),
        ("0 1 97\n1 2 0\n2 3 98\n3", "line 2: the label 0 may be"),
        ("0011\n01\n", "list of words"),
        ("0 1 a\n#REF! 1 b\n1\n", "line 2: expected the number of a state"),
        ("0011\n", "list of words"),
        ("id,word,label\n0,11,1\n1,10,0\n", "a table, not an automaton"),
        ("from,symbol,to\n0,1,2\n2\n", "does not start an automaton"),
        ("O 1 abc\n1 2 b\n2\n", "does not start an automaton"),
        ("0,1,a\n1,,b\n1\n", "line 2: a cell is empty"),
        ("2 2\n1 1 0\n0 2 0 1\n", "no automaton"),
        (jflap("a", "pda"), "pushdown"),
        (jflap("a", "mealy"), "Mealy"),
        (jflap("a", more="<pop>Z</pop>"), "line 2: .*stack"),
        (jflap("a+b"), "line 2: .*regular expression"),
        (jflap("0-9"), "range"),
        (jflap("ab,c"), "may be one symbol"),
        (jflap("a").replace("<to>1", "<to>7"), "no state with the id '7'"),
        (jflap("a").replace('id="1"', 'id="0"'), "id of its own"),
        (jflap("a").replace("<initial/>", ""), "start state"),
        (jflap("a").replace("<final/>", "<initial/>"), "second start state"),
        (jflap("a")[:-5], "line 2: not valid XML"),
        ('<!DOCTYPE s [<!ENTITY a "a">]>' + jflap("&a;"), "entities are never expanded"),
        (AUTOMATA["jflap8"].replace(">b</input", ">0..9</input"), "line 9: .*range"),
        (AUTOMATA["jflap8"].replace(">b</input", ">bb</input"), "not in the alphabet"),
        (AUTOMATA["jflap8"].replace('"fsa"', '"pda"'), "pushdown"),
        ("<html>\n<body/></html>", "not JFLAP's"),
        (AUTOMATA["json"].replace('"version": 1', '"version": 2'), "version 2 .* upgrade"),
        (AUTOMATA["json"].replace("false, true, false", "0, 1, 0"), "true or false"),
        (AUTOMATA["json"].replace("[2, 2, 2]", "[2, 2, 3]"), "goes to 3"),
        (AUTOMATA["json"].replace("[2, 2, 2]", "[2, 2, true]"), "state numbers"),
        (AUTOMATA["json"].replace('"start": 0', '"start": 0, "start": 1'), "twice"),
        (AUTOMATA["json"][:-9], "line 2: not valid JSON"),
        ("[]", '"format"'),
        (" \n", "empty"),
        ("ab\tTRUE", "does not start an automaton"),
        (b"0 1 \xce\xb5\n1 1 \xe9\n1", "mixes UTF-8"),
        (b"0 1 a\n1 1 \x81\n1", "not text in Unicode"),
        (b"0 1 a\n1 1 \x00\n1\n", "line 2: .*NUL"),
        ("0 1 a\n1 2 λ\n2", "line 2: the label λ may be"),
        ("0 1 a <eps>\n1 2 b b\n2", "line 1: .*transducer"),
        (labelled("a").replace("__start0 -> p", "__start0 -> P"), "line 2: .*'P', which occurs nowhere else"),
        (drawing("p [label=a shape]"), r"line 3: not valid DOT: unexpected '\]' at column 17"),
        (b"\xd6\xfd\xb2\x7e....", "fstprint"),
        (b"\x80\x04\x95", "pickle"),
    ],
    ids=lambda value: None if len(value) < 24 and isinstance(value, str) else "file",
)
def test_what_is_not_surely_a_dfa_is_refused_with_the_cause(saved, capfd, text, cause):
    with pytest.raises(FormatError, match=cause):
        read_dfa(saved(text))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("dialect", ["aalpy", "automatalib", "weiss", "dfa-inductor", "peripheries"])
def test_a_dfa_with_no_accepting_state_is_legal(saved, dialect):
    text = AUTOMATA[dialect].replace("double", "").replace("green", "black").replace("peripheries=2", "")
    dfa = read_dfa(saved(text))
    assert dfa.is_empty()
    assert dfa.alphabet == ("a", "b", "c")


def test_an_empty_language_may_have_lists_of_symbols_and_compound_names(saved):
    dfa = read_dfa(saved(drawing('p -> "(q, 1)" [label="a,b"]; "(q, 1)" -> p [label="a,b"]')))
    assert dfa == DFA([[1, 1], [0, 0]], [False, False], "ab")


def test_a_graph_name_may_be_a_path_without_quotes(saved):
    assert read_dfa(saved(AUTOMATA["aalpy"].replace('"runs/1"', "runs/model-1.v2"))) == EXPECTED


def test_the_alphabet_settles_a_doubtful_label_and_the_order(saved):
    dfa = read_dfa(saved(labelled("p/q")), alphabet=["z", "p/q"])
    assert dfa.alphabet == ("z", "p/q")
    assert list(dfa.words(2)) == [("p/q",)]
    assert read_dfa(saved(labelled("a,Z,AZ")), alphabet=["a,Z,AZ"]).accepts(["a,Z,AZ"])
    with pytest.raises(UnknownSymbolError, match="'a'"):
        read_dfa(saved(labelled("a")), alphabet="xy")


def test_label_zero_is_a_symbol_only_on_evidence(saved):
    doubtful = saved("0 1 97\n1 2 0\n2")
    assert list(read_dfa(doubtful, alphabet=[0, 97]).words(3)) == [(97, 0)]
    assert list(read_dfa(doubtful, alphabet=[97]).words(3)) == [(97,)]
    assert list(read_dfa(saved("0 1 0\n0 2 0\n1 2 1\n2")).words(3)) == [("0",), ("0", "1")]
    assert list(read_dfa(saved("0 1 0\n0 1 97\n1 2 98\n2")).words(3)) == [("0", "98"), ("97", "98")]


def test_a_symbol_table_names_numbers_and_gives_the_alphabet(saved):
    table = saved("<EPS>\t0\nb 98\na 97\nz 3\n", "symbols")
    for text in ("0 1 97\n1 2 0\n2 3 98\n3", "0 1 a\n1 2 <EPS>\n2 3 b\n3"):
        dfa = read_dfa(saved(text), symbol_table=table)
        assert dfa.alphabet == ("z", "a", "b")
        assert list(dfa.words(3)) == [("a", "b")]
    with pytest.raises(FormatError, match="line 2: the label 'c' is not in the symbol table"):
        read_dfa(saved("0 1 a\n1 1 c"), symbol_table=table)


@pytest.mark.parametrize(
    ("text", "table", "cause"),
    [
        ("0 1 open\n1 0 close\n0", "open 0\nclose 1", "gives it to 'open'"),
        ("0 1 0\n1 0 1\n0", "( 0\n) 1", "gives it to '.'"),
        ("0 1 a\n0 0 <rho>\n1", "<eps> 0\na 1\n<rho> 2", "line 2: .*wildcard"),
        ("0 1 1\n0 0 2\n1", "<eps> 0\na 1\n<rho> 2", "line 2: .*wildcard"),
    ],
)
def test_a_symbol_table_hides_neither_a_symbol_nor_a_wildcard(saved, text, table, cause):
    with pytest.raises(FormatError, match=cause):
        read_dfa(saved(text), symbol_table=saved(table, "symbols"))


@pytest.mark.parametrize(
    ("table", "alphabet", "word"),
    [
        ("- 0\na 1\n@_UNKNOWN_SYMBOL_@ 3\n@_SPACE_@ 2", "a ", "a "),
        ("a 1\n<eps> 2", "a", "a"),
        ("<eps> 0\nδ 1\nε 2", "δε", "δε"),
        ("<pad> 0\na 1\nb 2", "ab", "ab"),
    ],
)
def test_the_special_names_of_a_symbol_table(saved, table, alphabet, word):
    dfa = read_dfa(saved("0 1 1\n1 2 2\n2"), symbol_table=saved(table, "symbols"))
    assert dfa.minimize() == DFA.from_words([word], alphabet)


def test_tikz_styles_and_empty_moves(saved):
    body = 'node [style="state,accepting"]; s -> t [label="$\\epsilon$"]; t -> t [label=a]'
    assert read_dfa(saved(f"digraph {{ __start0; {body}; __start0 -> s }}")).minimize() == DFA(
        [[0]], [1], "a"
    )


@pytest.mark.parametrize("sign", ["<EPSILON>", "Eps", "@0@", "@_EPSILON_SYMBOL_@", "*e*", "ɛ", "[epsilon]"])
def test_each_spelling_of_epsilon_is_the_empty_move_in_each_format(saved, sign):
    for text in (f"0 1 {sign}\n1", labelled(sign), jflap(sign.replace("<", "&lt;"))):
        assert list(read_dfa(saved(text)).words()) == [()]


def test_jflaps_ranges_are_read_and_spell_the_bracket(saved, tmp_path):
    assert read_dfa(saved(jflap("[a-c]"))).minimize() == DFA.from_regex("[a-c]")
    dfa, path = DFA.from_words(["[]"]), tmp_path / "brackets.jff"
    write_dfa(dfa, path)
    assert set(re.findall("<read>(.*?)</read>", path.read_text())) == {"[[-[]", "]"}
    assert read_dfa(path) == dfa


@pytest.mark.parametrize("suffix", [".json", ".dot", ".jff", ".att"])
def test_what_is_written_reads_back_under_a_limit_of_its_own_size(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("automata.formats._dot.syntax._MAX_IMPLIED_EDGES", 10)
    monkeypatch.setattr("automata.formats._text.MAX_BYTES", 100)
    dfa, path = DFA.random(30, "ab", seed=1), tmp_path / f"large{suffix}"
    with pytest.warns(InputWarning, match="raise max_bytes to") as caught:
        write_dfa(dfa, path)
    assert read_dfa(path, max_bytes=int(str(caught[0].message).split()[-1])) == dfa


def test_a_state_on_no_edge_is_not_confused_with_one_inside_a_word(saved):
    more = '<state id="3"><final/></state><transition><from>0</from><to>1</to><read/></transition>'
    text = jflap("ab").replace("</structure>", more + "</structure>")
    assert read_dfa(saved(text)).minimize() == DFA.from_words(["", "ab"])


def test_an_edge_added_by_hand_to_our_dot_is_understood(tmp_path):
    path = tmp_path / "edited.dot"
    write_dfa(DFA([[0]], [True], "b"), path)
    path.write_text(path.read_text().replace("}", 's0 -> s0 [label="a,c"]}'))
    assert read_dfa(path) == DFA([[0, 0, 0]], [True], "bac")


def test_the_dfa_in_a_saved_result_is_read(saved):
    assert read_dfa(saved(json.dumps({"stop_reason": "proved", "dfa": EXPECTED.to_dict()}))) == EXPECTED


@pytest.mark.parametrize("name", ["dfa-1.json", "dfa-1.dot"])
def test_version_1_stays_readable(name):
    assert read_dfa(SAMPLES / name) == tomita(3)


FAN = "{" + " ".join(map(str, range(2300))) + "}"
SMALL_FAN = "{" + " ".join(map(str, range(40))) + "}"
NTH_LAST = "0 0 a\n0 0 b\n0 1 a\n" + "".join(f"{i} {i + 1} {c}\n" for i in range(1, 12) for c in "ab") + "12"


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("digraph " + "{" * 10**6, {}, "nested more than 100"),
        (f"digraph {{ {FAN} -> {FAN} }}", {}, "more than 5,000,000 edges"),
        (
            drawing(f'p; {SMALL_FAN} -> {SMALL_FAN} [label="{"a-z," * 200}0"]'),
            {},
            "more than 5,000,000 edges",
        ),
        ("<structure>" + "<a>" * 10**6, {}, "nested more than 100"),
        ("[" * 10**6, {}, "nested too deeply"),
        ("[" + "9" * 10**4 + "]", {}, "too many digits"),
        ("0 2147483648 a", {}, "line 1: .*2,147,483,647"),
        ("".join(f"{i} {i + 1} s{i}\n" for i in range(17_000)), {}, "entries"),
        (NTH_LAST, {"max_states": 1000}, "holds an NFA"),
        (AUTOMATA["att"], {"max_bytes": 10}, "10 bytes"),
    ],
    ids=range(10),
)
def test_limits(saved, text, options, cause):
    with pytest.raises(LimitError, match=cause):
        read_dfa(saved(text), **options)


def test_large_state_numbers_cost_nothing(saved):
    assert read_dfa(saved("2147483647 5 a\n5")).n_states == 3


def test_wrong_arguments_are_named(tmp_path):
    path = tmp_path / "a.json"
    for call, cause in [
        (lambda: write_dfa(path, EXPECTED), "DFA and then a path"),
        (lambda: write_dfa(EXPECTED, tmp_path / "a.png"), "tells no format"),
        (lambda: write_dfa(EXPECTED, path, format="yaml"), "format must be"),
        (lambda: write_dfa(EXPECTED, path, symbol_table=path), "goes with AT&T"),
        (lambda: write_dfa(EXPECTED, path, format="att", symbol_table=path), "two files"),
        (lambda: to_dot("a*"), "expected a DFA"),
        (lambda: read_dfa(0), "path of a file"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()
    assert not list(tmp_path.iterdir())
