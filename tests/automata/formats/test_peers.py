"""Our files in other people's tools, and theirs in ours."""

import pytest

from automata.dfa import DFA
from automata.errors import FormatError, InputWarning
from automata.formats import read_dfa, to_dot, write_dfa
from automata.formats._dot.syntax import parse_dot
from automata.formats._text import Source
from automata.languages import tomita
from tests.automata.formats.dialects import AUTOMATA

pygraphviz = pytest.importorskip("pygraphviz")

GRAMMAR_TOUR = r"""# 1 "from a preprocessor"
DiGraph "a" + "b" {
    early; NODE [shape=box; color=red,] [style=bold]; edge [label=e]
    node1, edges -> -1.5:port:n -> .5 [label="x" + "y\
z"]
    subgraph cluster { node [shape=point]; edge [label=f]; inner -> early; { deep } }
    subgraph cluster { again }
    late -> { one two } -> subgraph { three } /* } */ [color=blue]
    early [label="say \"hi\"", comment="// kept"]; é -> "graph"
}"""


@pytest.mark.parametrize("text", [GRAMMAR_TOUR, *(text for text in AUTOMATA.values() if "digraph" in text)])
def test_dot_parses_as_graphviz_parses_it(text):
    def chosen(get):
        values = [get(key) or "" for key in ("label", "shape", "color", "style", "comment", "peripheries")]
        return tuple(value.replace('\\"', '"').replace("\\N", "") for value in values)

    theirs, ours = pygraphviz.AGraph().from_string(text), parse_dot(Source("text", text))
    assert {name: chosen(node.get) for name, node in ours.nodes.items()} == {
        str(node): chosen(node.attr.get) for node in theirs.nodes()
    }
    assert sorted((edge.source, edge.target, chosen(edge.attributes.get)) for edge in ours.edges) == sorted(
        (*map(str, edge), chosen(edge.attr.get)) for edge in theirs.edges(keys=False)
    )


def test_awkward_symbols_pass_through_graphviz_and_back(tmp_path):
    word = ["<s>", '"', "\\", ",", "a-c", "p/q", "x y", "é"]
    dfa, path = DFA.from_words([word], word), tmp_path / "chain.dot"
    write_dfa(dfa, path, name="runs/1")
    graph = pygraphviz.AGraph(filename=str(path))
    assert (graph.name, graph.number_of_edges()) == ("runs/1", 81)
    graph.write(str(tmp_path / "rewritten.dot"))
    for name in ("chain.dot", "rewritten.dot"):
        read = read_dfa(tmp_path / name)
        assert (read.alphabet, read.n_states) == (tuple(word), 10)
        assert list(read.words()) == [tuple(word)]


def test_aalpy_reads_our_dot_and_we_read_its(tmp_path):
    aalpy = pytest.importorskip("aalpy.utils")
    (tmp_path / "ours.dot").write_text(to_dot(tomita(3)))
    machine = aalpy.load_automaton_from_file(str(tmp_path / "ours.dot"), "dfa")
    aalpy.save_automaton_to_file(machine, str(tmp_path / "theirs"))
    assert read_dfa(tmp_path / "theirs.dot").minimize() == tomita(3).minimize()


@pytest.mark.parametrize("acceptor", [True, False])
def test_pyninis_empty_move_never_becomes_a_symbol(tmp_path, acceptor):
    pynini = pytest.importorskip("pynini")
    fst = pynini.accep("x") + pynini.accep("y")
    fst.draw(str(tmp_path / "drawn"), acceptor=acceptor)
    (tmp_path / "printed").write_text(fst.print(acceptor=acceptor))
    for path in (tmp_path / "drawn", tmp_path / "printed"):
        with pytest.raises(FormatError, match="the label 0 may be"):
            read_dfa(path)
        assert list(read_dfa(path, alphabet=b"xy").words()) == [tuple(b"xy")]


def test_the_symbol_zero_comes_with_a_table_for_openfst(tmp_path):
    openfst = pytest.importorskip("pywrapfst")
    with pytest.warns(InputWarning, match=r"ours\.att\.syms"):
        write_dfa(tomita(3), tmp_path / "ours.att")
    table = openfst.SymbolTable.read_text(str(tmp_path / "ours.att.syms"))
    compiler = openfst.Compiler(isymbols=table, osymbols=table)
    compiler.write((tmp_path / "ours.att").read_text())
    (tmp_path / "theirs.att").write_text(compiler.compile().rmepsilon().print(table, table))
    assert read_dfa(tmp_path / "theirs.att").is_equivalent(tomita(3))
    assert read_dfa(tmp_path / "ours.att") == tomita(3)


def test_openfst_compiles_our_text_and_we_read_what_it_prints(tmp_path):
    openfst = pytest.importorskip("pywrapfst")
    dfa = DFA([[0, 0], [2, 0], [0, 1]], [False, True, False], ["up", "é"], start=1)
    write_dfa(dfa, tmp_path / "ours.att", symbol_table=tmp_path / "symbols")
    table = openfst.SymbolTable.read_text(str(tmp_path / "symbols"))
    compiler = openfst.Compiler(isymbols=table, osymbols=table)
    compiler.write((tmp_path / "ours.att").read_text())
    (tmp_path / "theirs.att").write_text(compiler.compile().closure(closure_type="plus").print())
    assert read_dfa(tmp_path / "theirs.att", symbol_table=tmp_path / "symbols").minimize() == dfa.minimize()
