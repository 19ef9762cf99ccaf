import csv

import numpy as np
import pytest

from automata.errors import FormatError, InputError, UnknownSymbolError
from automata.formats import Samples, read_samples, write_samples
from tests.automata.formats.conftest import quietly
from tests.automata.formats.dialects import AUTOMATA, LABELS, SAVINGS, TABLES, WORDS
from tests.conftest import SAMPLES

pytestmark = quietly


def rows(samples):
    return [
        (" ".join(word), label) for word, label in zip(samples.words, samples.labels.tolist(), strict=True)
    ]


@pytest.mark.parametrize("format", TABLES)
def test_each_format_gives_the_words_however_it_was_saved(saved, format):
    for name, save in SAVINGS.items():
        samples = read_samples(saved(save(TABLES[format])))
        assert (list(samples.words), samples.labels.tolist()) == (WORDS, LABELS), name
        assert samples.alphabet == ("0", "1")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3 12\r\n2 11 0\r\n0\r\n1 3\r\n", [("11 0", -1), ("", -1), ("3", -1)]),
        ("2 2\n-1 1 0\n1 0\n", [("0", -1), ("", 1)]),
        ("2 2\n1 0\n0 0\n", [("", 1), ("", 0)]),
        ("0 2\n", []),
        ("2 2\n1 1 p/q\n0 1 r\n", [("p/q", 1), ("r", 0)]),
        ("? 12 3\n?\n? 12\n", [("12 3", -1), ("", -1), ("12", -1)]),
        ("word label\n1 1\n0 0\n", [("1", 1), ("0", 0)]),
        ("01 1\n1 0\n", [("0 1", 1), ("1", 0)]),
        ("0,1\n1,0\n", [("0", 1), ("1", 0)]),
        ("1\t1\n0\t0\n", [("1", 1), ("0", 0)]),
        ("a,1\nb,0\nab,-1\nba,\nbb,?\n", [("a", 1), ("b", 0), ("a b", -1), ("b a", -1), ("b b", -1)]),
        ("a:b:True\n::False\n", [("a : b", 1), (":", 0)]),
        ('"a,b;",1\n"""",0\n', [("a , b ;", 1), ('"', 0)]),
        ("#a\t1\n+\t0\n", [("# a", 1), ("+", 0)]),
        ("x,accept\ny,reject\nxy,accept\n", [("x", 1), ("y", 0), ("x y", 1)]),
        ("open close\t1\nopen\t0\n", [("open close", 1), ("open", 0)]),
        ("e\u0301a\t1\n", [("é a", 1)]),
        ("001\n\n10\n0\n", [("0 0 1", -1), ("1 0", -1), ("0", -1)]),
        ("Members of the language\nword\n001\nε\n", [("0 0 1", -1), ("", -1)]),
        ("Members\n(())\n()\n", [("( ( ) )", -1), ("( )", -1)]),
        ("{}\n{{}}\n", [("{ }", -1), ("{ { } }", -1)]),
        ("0 1\n1 0 0\n1 1\n0\n", [("0 1", -1), ("1 0 0", -1), ("1 1", -1), ("0", -1)]),
        ('word\n""\n="01"\n"1"\n0\n', [("", -1), ("0 1", -1), ("1", -1), ("0", -1)]),
        ('a"\n"b"\n', [('a "', -1), ('" b "', -1)]),
        ("Members\nab\na\n", [("a b", -1), ("a", -1)]),
        ("#0\n01\n1\n", [("# 0", -1), ("0 1", -1), ("1", -1)]),
        ("abc\naab\n01\n1\n0\n", [("a b c", -1), ("a a b", -1), ("0 1", -1), ("1", -1), ("0", -1)]),
        ("eps,1\npe,0\ns,0\n", [("e p s", 1), ("p e", 0), ("s", 0)]),
        ("0,1\n01,1\n1,0\n", [("0", 1), ("0 1", 1), ("1", 0)]),
        ("word,positive\n01,1\n1,0\n", [("0 1", 1), ("1", 0)]),
        ("bits\taccepted\n01\tTrue\n1\tFalse\n", [("0 1", 1), ("1", 0)]),
        ("y,w\n1,01\n0,10\n", [("0 1", 1), ("1 0", 0)]),
        ("01\tTRUE\n11\t\n00\t\n", [("0 1", 1), ("1 1", -1), ("0 0", -1)]),
        ("c,y\nab,n\n", [("c", 1), ("a b", 0)]),
        ("label,bits\n1,0\n0,1\n", [("0", 1), ("1", 0)]),
        ("symbols,label\n01,1\n1,0\n", [("0 1", 1), ("1", 0)]),
        ("symbols,label\nup up,1\ndown,0\n", [("up up", 1), ("down", 0)]),
        ("tokens,label\nε,1\ndown,0\n", [("", 1), ("down", 0)]),
        ("empty,1\n01,0\n1,0\n", [("", 1), ("0 1", 0), ("1", 0)]),
        ("2 1\n1 1 e\u0301\n0 1 é\n", [("é", 1), ("é", 0)]),
        ("(a)\t1\n[b]\t0\n", [("( a )", 1), ("[ b ]", 0)]),
        ("( a , b )\t1\n( a b )\t0\n", [("( a , b )", 1), ("( a b )", 0)]),
        ("0,1\nab,1\nb,0\n", [("a b", 1), ("b", 0)]),
        ("0,1\n0,0\n1,1\n", [("0", 0), ("1", 1)]),
        ("3.14,1\n3.,0\n", [("3 . 1 4", 1), ("3 .", 0)]),
        ("ab,1.000000000000000000e+00\nb,0.000000000000000000e+00\n", [("a b", 1), ("b", 0)]),
        ("0110\t1E+00\n10\t0.00\n", [("0 1 1 0", 1), ("1 0", 0)]),
        (",-\na,+\n", [("", 0), ("a", 1)]),
        ("0.5 1.5\n1.5 0.5\n", [("0.5 1.5", -1), ("1.5 0.5", -1)]),
        ('{"word": "ab"}\n', [("a b", -1)]),
        ("x\nxy\ny\n", [("x", -1), ("x y", -1), ("y", -1)]),
    ],
)
def test_particular_files(saved, text, expected):
    assert rows(read_samples(saved(text))) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("3 2\n1 2 0 1\n0 1 1\n", "line 1: the header counts 3 words, but the file has 2"),
        ("3 2\n", "counts 3 words"),
        ("3 2\n1 2 0 1\n0 1 1\n0 3 1 1\n", "line 4: the length is '3', but 2 symbols"),
        ("2 2\n1 3 010\n0 2 11\n", "line 2: the length is '3', but 1 symbols"),
        ("2 2\n1 2 0 1\n2 1 1\n", "line 3: '2' is not a label"),
        ("1 2 0 1\n0 1 1\n1 3 0 0 0\n", "that line is missing"),
        ("2 1 0\n3 1 1 1\n0\n", "that line is missing"),
        ("2 2 9\n1 1 0\n0 2 1 1\n", "that line is missing"),
        ("2\n0.25\n1e-05\n", "PAutomaC solution"),
        ("word,label\n11.0,1\n,0\n101.0,0\n", "line 2: .*leading zeros"),
        ("'ab',1\n'',0\n'b',0\n", "line 1: .*quotes"),
        ("TRUE\nFALSE\n", "beside a column of words"),
        ("ab -> 1\nb -> 0\n", "separator"),
        ("ab=True\nb=False\n", "row of a table"),
        ("01,1\nnan,0\n1,0\n", "line 2: 'nan' looks like"),
        ("2 2\n1 1 a/x\n0 1 b/y\n", "line 2: .*symbol with data"),
        ("+ 0 1\n- 1\n0 0\n", "line 3: a line of StaMinA"),
        ("+ abab\n- ba\n", "one symbol or several"),
        ("ab,1\nba,maybe\nb,0\n", "line 2: 'maybe' is not a label"),
        ("abc,ture\nba,true\nb,false\n", "line 1: this row has no valid label"),
        ("ab\nba,true\nb,false\n", "line 1: this row has no valid label"),
        ("ab,1\nba,0\nb", "line 3: expected a word and a label"),
        ("ab,1\nba,-1\n", "line 2: -1 may mean"),
        ("ab,1\nb,0,a\n", "line 2: the row has more cells"),
        ("0,1,1\n1,1,0\n", "more cells"),
        ("ab,cat\nba,dog\n", "no column holds labels"),
        ("id,events,label\n7,ab,1\n8,ba,0\n", "head the column of words 'word'"),
        ("0011,1\n1.01E+11,0\n", "line 2: a spreadsheet has turned"),
        ("a b,1\nab,0\n", "line 1: spaces separate"),
        ("\"['a', 'b']\",1\n\"['a']\",0\n", "list of symbols"),
        ("a,b\t1\nb\t0\n", "list of symbols"),
        ("[1]\t1\n[]\t0\n[0, 1]\t0\n", "line 3: .*list of symbols"),
        ("[0 1],1\n[1],0\n", "line 1: .*list of symbols"),
        ("tensor([0, 1])\t1\ntensor([1])\t0\n", "list of symbols"),
        ("['(', ')']\t1\n['(']\t0\n", "list of symbols"),
        ("up, down\t1\nup, up\t0\ndown\t0\n", "list of symbols"),
        ("101\t1\n1,100\t0\n", "line 2: .*leading zeros"),
        ("0011,1\n101.0,0\n", "line 2: .*leading zeros"),
        ("01,1\n#DIV/0!,0\n1,0\n", "line 2: '#DIV/0!' looks like"),
        ("110,1\n'011,0\n", "line 2: .*mark of text"),
        ("11,1\n1.1e+22,0\n", "line 2: a spreadsheet has turned"),
        ("01 - accept\n11 - reject\n", "separator"),
        ("word,rejected\n01,1\n1,0\n", "line 1: .*label or the heading"),
        ("path,accepted\nhat,1\ntap,0\n", "line 1: .*label or the heading"),
        ("Tomita,1\n" + "01,0\n" * 20, "line 1: .*may be a title"),
        ("a\u200bb,1\n", "invisible character"),
        ("a b\n\nb a\n", "line 2: .*may be the empty word"),
        (TABLES["json"].replace('"version": 1', '"version": 2'), "upgrade"),
        (TABLES["json"].replace("[1, 0, 0, 1, 1]", "[1]"), "for each of the 5 words"),
        (AUTOMATA["weiss"], "an automaton"),
        (AUTOMATA["att"], "table"),
        ("\n", "empty"),
        ("01 0.98\n1 0.02\n", "line 1: .*a score"),
        ("word score\n0 1 1.0\n1 0.5\n1 1 1e-05\n", "a score"),
        ("0.98\tab\n0.5\tb\n", "a score"),
        ("0,0.98\n1,0.02\n", "a score"),
        ("ab|98%\nb|2%\n", "a score"),
        ('{"word": "a", "label": 1}\n{"word": "b", "label": 0.7}', "line 2: '0.7' is not a label"),
        ('{"word": "a", "label": 1}\n{"word": "b", "lab', "line 2: not valid JSON"),
        ('# run 7\n{"word": "a"}\n{"word', "line 3: not valid JSON"),
        ('Run 7\n{"word": "a", "label": 1}', "line 2: .* is JSON, but the lines above it are not"),
        ("word,label\n01,1\n11,2\n", "line 3: .*leave out a column of classes"),
        ('{"word": 101, "label": 1}', "a string or a list"),
        ('{"word": "a", "verdict": 1}', "of the keys"),
        ('{"word": "a", "label": 1}\n{"word": "b", "label": -1}', "line 2: -1 may mean"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_line_and_the_cause(saved, text, cause):
    with pytest.raises(FormatError, match=cause):
        read_samples(saved(text))


def test_a_quoted_word_may_be_of_any_length(saved):
    word = "ab" * 70_000
    assert read_samples(saved(f'"{word}",1\n"b",0\n')) == Samples([word, "b"], [1, 0])


@pytest.mark.parametrize("symbols", ["éè", "€a", "Ãñ", "αε", "中文"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_short_files_keep_their_symbols_in_each_encoding(saved, symbols, encoding):
    for words in ([symbols], [symbols[0], symbols], [symbols] * 30):
        data = "".join(f"{word},1\n" for word in words).encode(encoding, "replace")
        expected = [word.encode(encoding, "replace").decode(encoding) for word in words]
        assert list(map("".join, read_samples(saved(data)).words)) == expected


def test_options_settle_doubts(saved):
    assert rows(read_samples(saved("a b\n\nb\n"), format="flare")) == [("a b", -1), ("", -1), ("b", -1)]
    assert rows(read_samples(saved("a:1\n"), format="words", label=0)) == [("a : 1", 0)]
    assert rows(read_samples(saved("1 2\n1 0\n"), format="pautomac")) == [("0", -1)]
    assert rows(read_samples(saved("a b,1\nab,?\n"), alphabet="ba", label=0)) == [("a b", 1), ("a b", 0)]
    assert rows(read_samples(saved("+ ab\n"), alphabet="ab")) == [("a b", 1)]
    assert list(read_samples(saved("10\n2\n"), alphabet=[2, 10]).words) == [(10,), (2,)]
    with pytest.raises(UnknownSymbolError, match="line 2: the symbol 'c'"):
        read_samples(saved("ab,1\nac,0\n"), alphabet="ab")
    for options in ({"label": 2}, {"label": "1"}, {"format": "xlsx"}):
        with pytest.raises(InputError, match="must be"):
            read_samples(saved("ab\n"), **options)


def test_flare_is_found_by_either_file_or_their_folder(saved, tmp_path):
    words = saved("PUSH 1\n\n10\n\n", "main.tok")
    assert rows(read_samples(words)) == [("PUSH 1", -1), ("", -1), ("10", -1), ("", -1)]
    labels = saved("1\n0\n0\n1\n", "labels.txt")
    for path in (words, labels, tmp_path):
        assert rows(read_samples(path)) == [("PUSH 1", 1), ("", 0), ("10", 0), ("", 1)]
    saved("1\n0\n", "labels.txt")
    with pytest.raises(FormatError, match=r"4 lines, but .* has 2 labels"):
        read_samples(words)


def test_renamed_flare_files_keep_their_labels(saved):
    saved("0\n1\n", "parity.labels.txt")
    assert rows(read_samples(saved("\n1 0\n", "parity.tok"))) == [("", 0), ("1 0", 1)]


def test_targets_may_be_letters(saved):
    targets = saved("ccbT\ncT\n", "train_tgt.txt")
    assert rows(read_samples(saved("aabb\nab\n", "train_src.txt"))) == [("a a b b", 1), ("a b", 1)]
    with pytest.raises(FormatError, match="target for each position"):
        read_samples(targets)


def test_a_list_is_all_positive_only_beside_its_targets(saved):
    words = saved("11\n1\n", "val_src_bin0.txt")
    assert read_samples(words).labels.tolist() == [-1, -1]
    saved("0\n1\n", "val_tgt_bin0.txt")
    assert read_samples(words).labels.tolist() == [-1, -1]
    targets = saved("0101\n01\n", "val_tgt_bin0.txt")
    assert rows(read_samples(words)) == [("1 1", 1), ("1", 1)]
    with pytest.raises(FormatError, match="target for each position"):
        read_samples(targets)


@pytest.mark.parametrize(("suffix", "delimiter"), [(".csv", ","), (".tsv", "\t")])
def test_no_cell_can_run_as_a_formula(tmp_path, suffix, delimiter):
    samples = Samples(["=1+1", "+1", "-1", "@A", "'=1", "'", 'A,"=1', ""], [1, 0, -1, 1, 0, 1, 0, -1])
    path = tmp_path / f"words{suffix}"
    write_samples(samples, path)
    cells = [cell for row in csv.reader(path.read_text().splitlines(), delimiter=delimiter) for cell in row]
    assert len(cells) == 18
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    assert read_samples(path) == samples
    with pytest.raises(FormatError, match="formula"):
        write_samples(samples, path, format="colon")
    assert read_samples(path) == samples


def test_the_written_formats_are_the_usual_ones(tmp_path):
    samples, path = Samples(["01", ""], [True, False]), tmp_path / "words"
    for format, text in [
        ("abbadingo", "2 2\n1 2 0 1\n0 0\n"),
        ("tsv", "word\tlabel\n01\t1\n\t0\n"),
        ("colon", "01:True\n:False\n"),
    ]:
        write_samples(samples, path, format=format)
        assert path.read_text() == text


def test_version_1_stays_readable():
    assert read_samples(SAMPLES / "samples-1.json") == Samples([[1, "b"], [], ["b"]], [1, 0, -1])


def test_samples_are_checked_and_frozen():
    labels = np.array([1, 0], np.int8)
    samples = Samples(iter([[10], [9]]), labels)
    labels[0] = 0
    assert (samples.alphabet, samples.labels.tolist()) == ((9, 10), [1, 0])
    assert not samples.labels.flags.writeable
    for words, marks in ((["a"], [2]), (["a"], [1, 0]), (["a"], ["1"]), ("ab", [1, 0]), ([1], [1])):
        with pytest.raises(InputError):
            Samples(words, marks)
    with pytest.raises(InputError, match="flat list"):
        Samples(["a", "b"], [[0], 1])
