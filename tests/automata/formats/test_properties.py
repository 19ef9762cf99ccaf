"""Round trips, and damaged files, from which only our own errors may escape."""

import contextlib
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from automata.dfa import DFA
from automata.errors import FormatError, InputError
from automata.formats import Samples, read_dfa, read_samples, write_dfa, write_samples
from automata.strategies import dfas
from tests.automata.formats.conftest import quietly
from tests.automata.formats.dialects import AUTOMATA, TABLES

pytestmark = quietly

AWKWARD = [
    *"\"\\,'&<>/:;#=+-@?0ε \t\n\r\0\ud800\ufeff\u0301",
    *[
        "",
        "<s>",
        "<eps>",
        "a-c",
        "a,b",
        "p/q",
        "x y",
        "a:a",
        "0.5",
        "&amp;",
        "\\n",
        "\\\n",
        "start",
        "fin:",
        "True",
    ],
]
symbols = st.sampled_from(AWKWARD) | st.text(max_size=3) | st.integers(-3, 12) | st.sampled_from("abé")
alphabets = st.lists(symbols, min_size=1, max_size=4, unique=True)
plain_alphabets = st.lists(st.sampled_from("012abéλ(.,"), min_size=1, max_size=4, unique=True)


@st.composite
def samples_over(draw, alphabets):
    alphabet = draw(alphabets)
    words = draw(st.lists(st.lists(st.sampled_from(alphabet), max_size=4), max_size=6))
    return Samples(words, [draw(st.sampled_from([1, 0, -1])) for _ in words], alphabet)


@pytest.mark.parametrize("suffix", [".json", ".dot", ".jff", ".att"])
@given(alphabets.flatmap(lambda alphabet: dfas(alphabet=alphabet)))
def test_a_dfa_survives_or_is_refused_on_writing(scratch, suffix, dfa):
    path = scratch / f"dfa{suffix}"
    path.write_text("old")
    try:
        write_dfa(dfa, path)
    except FormatError:
        clash = len(set(map(str, dfa.alphabet))) < len(dfa.alphabet)
        assert suffix in (".jff", ".att") or (clash and suffix == ".dot")
        assert path.read_text() == "old"
    else:
        read = read_dfa(path)
        assert (read.with_alphabet(dfa.alphabet) if suffix == ".att" else read) == dfa


@given(plain_alphabets.flatmap(lambda alphabet: dfas(alphabet=alphabet)))
def test_ordinary_dfas_are_never_refused(scratch, dfa):
    write_dfa(dfa, scratch / "plain.jff")
    write_dfa(dfa, scratch / "plain.att", symbol_table=scratch / "symbols")
    assert read_dfa(scratch / "plain.jff") == dfa
    assert read_dfa(scratch / "plain.att", symbol_table=scratch / "symbols") == dfa


@pytest.mark.parametrize("suffix", [".json", ".dot", ".jff", ".att"])
@pytest.mark.parametrize("accepts", [False, True])
def test_the_empty_alphabet_survives(scratch, suffix, accepts):
    dfa = DFA([[]], [accepts], [])
    write_dfa(dfa, scratch / f"empty{suffix}")
    assert read_dfa(scratch / f"empty{suffix}") == dfa


@pytest.mark.parametrize("format", ["json", "abbadingo", "tsv", "csv", "colon"])
@given(samples_over(alphabets))
def test_words_survive_or_are_refused_on_writing(scratch, format, samples):
    path = scratch / "words"
    try:
        write_samples(samples, path, format=format)
    except FormatError:
        assert format != "json"
    else:
        read = read_samples(path)
        spell = tuple if format == "json" else lambda word: tuple(map(str, word))
        assert list(read.words) == list(map(spell, samples.words))
        assert read.labels.tolist() == samples.labels.tolist()


@pytest.mark.parametrize("format", ["abbadingo", "tsv", "csv"])
@given(samples_over(st.sampled_from([["0", "1"], ["a", "é", "(", "-"], ["0", "1", "10"], ["up", "down"]])))
def test_ordinary_words_are_never_refused(scratch, format, samples):
    write_samples(samples, scratch / "plain", format=format)
    assert read_samples(scratch / "plain") == samples


PIECES = [bytes([byte]) for byte in b'"\\{}[]<>,;:=-&#01 \t\n\r\0\xff']
PIECES += [b"->", b"-1", b"99999999999", b"1e999", b"null", b"[]", b"{}", b'""', "²".encode(), "é".encode()]


def mutate(data, rng):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(data) + 1)
        end = start + rng.choice([0, 1, 1, 3, 12, len(data)])
        elsewhere = rng.randrange(len(data) + 1)
        data = (
            data[:start]
            + rng.choice([b"", rng.choice(PIECES), data[elsewhere : elsewhere + 15]])
            + data[end:]
        )
    return data


@pytest.mark.parametrize(
    ("read", "texts"), [(read_dfa, AUTOMATA), (read_samples, TABLES)], ids=["dfa", "words"]
)
def test_only_our_errors_escape_from_a_damaged_file(scratch, capfd, read, texts):
    rng, path, accepted = random.Random(0), scratch / "damaged", 0
    for text in texts.values():
        for _ in range(100):
            path.write_bytes(mutate(text.encode(), rng))
            with contextlib.suppress(InputError):
                read(path)
                accepted += 1
            path.unlink()
    assert 0 < accepted < 100 * len(texts)
    assert capfd.readouterr() == ("", "")
