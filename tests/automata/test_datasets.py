import json
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from automata import strategies
from automata.datasets import Bin, Dataset, from_chains, make_splits, split_words
from automata.dfa import DFA
from automata.errors import InputError, LimitError
from automata.formats import Samples
from automata.languages import Dyck, parity, tomita
from automata.markov import default_chain
from automata.words import Words


def parts_of(splits):
    return [splits.train, splits.validation, *splits.tests]


def assert_disjoint(parts):
    distinct = [set(part.words) for part in parts]
    assert len(set().union(*distinct)) == sum(map(len, distinct))


def assert_sound(splits, bins):
    """Right labels, sizes and lengths, no leak, and a note exactly where the request was not met."""
    assert_disjoint(parts_of(splits))
    names = ["train", "validation", "test 0", "test 1"]
    for name, part, request in zip(names, parts_of(splits), bins, strict=False):
        assert np.array_equal(part.labels, splits.language.query(part.words))
        assert len(part) == request.size
        assert (
            request.min_length <= part.words.lengths.min() <= part.words.lengths.max() <= request.max_length
        )
        balanced = part.labels.sum() == (request.size + 1) // 2
        assert balanced != any(note.startswith(f"{name} is not balanced") for note in splits.notes)
        repeats = len(set(part.words)) < len(part)
        assert repeats == any(note.startswith(f"{name} repeats") for note in splits.notes)


@pytest.mark.parametrize("language", [tomita(3), tomita(5), tomita(7), Dyck(1), Dyck(3)], ids=repr)
def test_the_papers_bins(language):
    splits = make_splits(language)
    assert_sound(splits, [Bin(10_000, 2, 50), Bin(2_000, 2, 50), Bin(2_000, 2, 50), Bin(2_000, 51, 100)])
    assert splits.notes == ()
    for part in parts_of(splits):
        assert 0.3 < part.labels[:200].mean() < 0.7
        for label in (True, False):
            counts = np.bincount(part.words.lengths[part.labels == label])[20:]
            assert np.ptp(counts[counts > 0]) <= 1


bins = st.builds(
    lambda size, low, span: Bin(size, low, low + span),
    st.integers(1, 80),
    st.integers(0, 6),
    st.integers(4, 9),
)


@given(
    strategies.dfas() | st.builds(Dyck, st.integers(1, 2)),
    st.lists(bins, min_size=4, max_size=4),
    st.integers(0, 9),
)
def test_any_language_and_request(language, requests, seed):
    try:
        splits = make_splits(language, *requests[:2], requests[2:], seed)
    except InputError as error:
        assume("is left for" not in str(error))
        raise
    assert_sound(splits, requests)
    without_tests = make_splits(language, *requests[:2], [], seed)
    assert parts_of(without_tests) == parts_of(splits)[:2]


@pytest.mark.parametrize(("number", "members"), [(1, 49), (2, 25)])
def test_a_sparse_class_is_dealt_out_and_repeated(number, members):
    splits = make_splits(tomita(number), seed=number)
    assert_disjoint(parts_of(splits))
    copies = [Counter(part.words[part.labels]) for part in parts_of(splits)[:3]]
    assert sum(map(len, copies)) == members
    for counter, share in zip(copies, [5 / 7, 1 / 7, 1 / 7], strict=True):
        assert abs(len(counter) - share * members) < 2
        assert max(counter.values()) - min(counter.values()) <= 1
    assert [part.labels.mean() for part in parts_of(splits)] == [0.5] * 4
    assert f"train repeats {len(copies[0])} distinct accepted words" in str(splits)


@pytest.mark.parametrize(
    ("language", "accepted"),
    [
        (DFA([[0, 0]], [False], "ab"), [0, 0, 0]),
        (DFA([[0, 0]], [True], "ab"), [400, 20, 20]),
        (DFA.from_words(["ab"]), [200, 0, 0]),
        (DFA.from_words(["ab", "bbb"]), [200, 10, 0]),
        (DFA.from_words(["ab", "ba", "bbb"]), [200, 10, 10]),
        (DFA.from_regex("(aa)*"), [200, 10, 10]),
    ],
)
def test_degenerate_languages(language, accepted):
    requests = [Bin(400, 0, 12), Bin(20, 0, 12), Bin(20, 0, 12)]
    for seed in range(5):
        splits = make_splits(language, *requests[:2], requests[2:], seed)
        assert_sound(splits, requests)
        assert [part.labels.sum() for part in parts_of(splits)] == accepted


def test_a_request_that_just_fits_has_no_repeats():
    requests = [Bin(700, 10, 10), Bin(162, 10, 10), Bin(162, 10, 10)]
    splits = make_splits(parity(), *requests[:2], requests[2:])
    assert {word for part in parts_of(splits) for word in part.words} == set(
        Words.up_to(10, "01", min_length=10)
    )


@pytest.mark.parametrize(
    ("language", "length", "members"), [(tomita(7), 5, 26), (Dyck(1), 8, 14), (Dyck(2), 4, 8)]
)
def test_accepted_words_are_uniform_within_a_length(language, length, members):
    seen, rng = Counter(), np.random.default_rng(0)
    for _ in range(200):
        data = make_splits(language, Bin(6, length, length), Bin(2, length, length), [], rng).train
        seen.update(data.words[data.labels])
    expected = 600 / members
    assert len(seen) == members
    assert sum((n - expected) ** 2 / expected for n in seen.values()) < members + 4 * math.sqrt(2 * members)


def test_dyck_negatives_are_one_edit_from_balanced():
    language, kinds = Dyck(2), Counter()
    data = make_splits(language, Bin(200, 9, 12), Bin(2, 9, 12), []).train
    for word in map("".join, data.words[~data.labels]):
        n = len(word)
        edits = {
            "replace": [word[:i] + s + word[i + 1 :] for i in range(n) for s in "()[]"],
            "insert": [word[:i] + s + word[i:] for i in range(n + 1) for s in "()[]"],
            "delete": [word[:i] + word[i + 1 :] for i in range(n)],
            "swap": [
                word[:i] + word[j] + word[i + 1 : j] + word[i] + word[j + 1 :]
                for j in range(n)
                for i in range(j)
            ],
        }
        cures = [kind for kind, words in edits.items() if language.query(words).any()]
        assert cures
        kinds.update(cures)
    assert min(kinds[kind] for kind in edits) >= 10


def test_seeds_decide_everything():
    def draw(seed):
        return make_splits(Dyck(2), Bin(50, 2, 20), Bin(10, 2, 20), [Bin(10, 21, 30)], seed)

    assert draw(1) == draw(1) != draw(2)
    assert len(json.loads(draw(1).to_json())["tests"][0]["words"]) == 10


@pytest.mark.parametrize("language", [tomita(3), Dyck(2)], ids=repr)
def test_targets_at_every_prefix(language):
    data = make_splits(language, Bin(60, 0, 8), Bin(2, 0, 8), []).train
    data = Dataset.labelled([(), *data.words, (), ()], language)
    prefixes = [word[:end] for word in data.words for end in range(len(word) + 1)]
    assert data.prefix_labels.tolist() == language.query(prefixes).tolist()
    assert data.prefix_states.tolist() == [language.trace([prefix])[-1] for prefix in prefixes]
    assert data.prefix_states.max() == data.n_states - 1
    for symbol in (None, language.alphabet[1]):
        assert data.prefix_counts(symbol).tolist() == [
            p.count(symbol or language.alphabet[0]) for p in prefixes
        ]
    if isinstance(language, Dyck):
        assert data.prefix_depths.tolist() == [sum(1 if s in "([" else -1 for s in p) for p in prefixes]
    assert data[:0].prefix_counts().tolist() == []


def test_chains_give_their_own_distribution():
    positive, negative = default_chain(parity(), 10), default_chain(~parity(), 30)
    data = from_chains(positive, negative, 4001, seed=3, language=parity())
    assert data == from_chains(positive, negative, 4001, seed=3)
    assert (len(data), data.labels.sum()) == (4001, 2001)
    assert data.words.lengths[data.labels].mean() == pytest.approx(10, rel=0.1)
    assert data.words.lengths[~data.labels].mean() == pytest.approx(30, rel=0.1)
    with pytest.raises(InputError, match=r"the positive chain drew .* rejects"):
        from_chains(negative, positive, 10, language=parity())


def test_own_words_are_split_by_class_with_their_copies():
    words = ["".join(word) for word in Words.up_to(8, "01")[:500]]
    labels = [int(row < 100) for row in range(500)]
    splits = split_words(words * 2, labels * 2, validation=0.2)
    assert_disjoint(parts_of(splits))
    assert [(len(part), part.labels.sum()) for part in parts_of(splits)] == [(700, 140), (200, 40), (100, 20)]
    kept = Counter(("".join(w), y) for p in parts_of(splits) for w, y in zip(p.words, p.labels, strict=True))
    assert kept == Counter(zip(words * 2, labels * 2, strict=True))
    assert splits.notes == ()
    assert splits == split_words(Samples(words * 2, labels * 2), validation=0.2)
    assert split_words(Dataset.labelled(words, parity())).language == parity()


def test_what_is_odd_about_own_words_is_noted():
    splits = split_words(["a", "b", "b", "aa", "ab", "bb"], [1, 0, 1, 0, 0, -1], test=0)
    assert_disjoint(parts_of(splits))
    assert sum(map(len, parts_of(splits))) == 5
    assert "unlabelled words left out: 1" in splits.notes
    assert any("both labels" in note for note in splits.notes)
    assert "validation has no accepted word" in split_words(["a", "b", "c"], [1, 0, 0], test=0).notes


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: Bin(10, 5, 4), InputError, "max_length"),
        (lambda: Bin(0, 0, 4), InputError, "size"),
        (lambda: Bin(10**9, 2, 50), LimitError, "symbols"),
        (lambda: make_splits("tomita3"), InputError, "DFA or a Dyck"),
        (lambda: make_splits(parity(), 100), InputError, "Bin"),
        (lambda: make_splits(parity(), Bin(2, 0, 0), Bin(2, 0, 0)), InputError, "left for the validation"),
        (lambda: Dataset(["a"], [1, 0]), InputError, "one label for each"),
        (lambda: Dataset(["a"], ["False"]), InputError, "'False'"),
        (lambda: Dataset(["a"], [0.5]), InputError, "0.5"),
        (lambda: Dataset(["a"], [1]).prefix_labels, InputError, "need the language"),
        (lambda: split_words(["a", "b"], [1, -1]), InputError, "-1 means unlabelled"),
        (lambda: split_words(["a", "b"]), InputError, "no labels"),
        (lambda: split_words(["a", "b"], [1, 0]), InputError, "more words"),
        (lambda: split_words(["a"], [1], validation=0.5, test=0.5), InputError, "train on"),
    ],
)
def test_bad_requests_are_named(call, error, cause):
    with pytest.raises(error, match=cause):
        call()
