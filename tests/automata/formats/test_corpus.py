"""Files that other people wrote, against answers that other tools computed."""

import json

import pytest

from automata.errors import FormatError
from automata.formats import read_dfa, read_samples
from tests.automata.formats.conftest import quietly
from tests.conftest import SHARED

pytestmark = quietly


def entries(name, key):
    index = SHARED / "corpus" / name
    found = json.loads(index.read_text(encoding="utf-8")) if index.exists() else []
    return [pytest.param(entry, id=entry["file"]) for entry in found if key in entry]


@pytest.mark.parametrize("entry", entries("expected.json", "minimal_states"))
def test_automata(corpus, entry):
    dfa = read_dfa(corpus / entry["file"])
    assert sorted(dfa.alphabet) == sorted(entry["alphabet"])
    assert dfa.minimize().n_states == entry["minimal_states"]
    assert dfa.query(entry["accepted"]).all()
    assert not dfa.query(entry["rejected"]).any()


@pytest.mark.parametrize("entry", entries("expected.json", "count"))
def test_labelled_words(corpus, entry):
    samples = read_samples(corpus / entry["file"])
    found = {
        "count": len(samples),
        "positives": (samples.labels == 1).sum(),
        "unlabelled": (samples.labels == -1).sum(),
        "empty_words": (samples.words.lengths == 0).sum(),
        "distinct_words": len(set(samples.words)),
        "alphabet": sorted(samples.alphabet),
    }
    assert found == {key: entry[key] for key in found}
    if entry["automaton"]:
        answers = read_dfa(corpus / entry["automaton"]).query(samples.words)
        assert (answers != samples.labels).sum() == entry["disagreements"]


@pytest.mark.parametrize("entry", entries("not_dfa.json", "why"))
def test_other_machines_are_refused(corpus, entry):
    with pytest.raises(FormatError):
        read_dfa(corpus / entry["file"])


@pytest.mark.parametrize(("name", "table"), [("04.04.SL.6.1.3", "alph4"), ("64.64.SL.2.1.0", "alph64")])
def test_symbol_tables(corpus, name, table):
    path = corpus / "att" / f"{name}.att"
    assert read_dfa(path, symbol_table=corpus / "att" / f"{table}.txt").is_equivalent(read_dfa(path))
