import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from automata.dfa import DFA
from automata.equivalence import Deadline
from automata.errors import InputError, LimitError
from automata.formats import Samples
from automata.learning import _merging, _prefix_tree, edsm, rpni
from automata.words import Words

both = pytest.mark.parametrize("learn", [rpni, edsm])
labelled_words = st.dictionaries(st.text("abc", max_size=6), st.booleans(), min_size=1, max_size=25)


def merged(blocks, one, other):
    """The finest partition of the prefixes that joins two of them and is still deterministic."""
    blocks, pending = dict(blocks), [(one, other)]
    while pending:
        keep, drop = (blocks[prefix] for prefix in pending.pop())
        blocks = {prefix: keep if block == drop else block for prefix, block in blocks.items()}
        edges = {}
        for prefix in filter(None, blocks):
            twin = edges.setdefault((blocks[prefix[:-1]], prefix[-1]), prefix)
            if blocks[twin] != blocks[prefix]:
                pending = [(twin, prefix)]
    return blocks


def by_partitions(labels, by_evidence):
    """Both learners as the textbook states them, on partitions of the sample's prefixes."""
    blocks, reds = {word[:n]: word[:n] for word in labels for n in range(len(word) + 1)}, [""]

    def evidence(partition):
        classes = {(partition[word], label) for word, label in labels.items()}
        return len(labels) - len(classes) if len(dict(classes)) == len(classes) else -1

    window = []
    while True:
        edges = {(blocks[prefix[:-1]], prefix[-1]): prefix for prefix in blocks if prefix}
        children = [edges.get((blocks[red], symbol)) for red in reds for symbol in "abc"]
        taken = {blocks[prefix] for prefix in reds + window}
        blues = [child for child in children if child is not None and blocks[child] not in taken]
        window += blues if by_evidence else blues[:1]
        if not window:
            break
        scores = {(red, blue): evidence(merged(blocks, red, blue)) for blue in window for red in reds}
        stranded = [blue for blue in window if all(scores[red, blue] < 0 for red in reds)]
        if stranded:
            reds.append(blue := stranded[0])
        else:
            red, blue = (
                max(scores, key=scores.get) if by_evidence else next(p for p in scores if scores[p] >= 0)
            )
            blocks = merged(blocks, red, blue)
        window.remove(blue)
    table = {block: {} for block in blocks.values()}
    for (block, symbol), prefix in edges.items():
        table[block][symbol] = blocks[prefix]
    accepting = {blocks[word] for word, label in labels.items() if label}
    return DFA.from_dict(table, blocks[""], accepting, "abc").minimize()


@both
@given(labelled_words, st.sampled_from(["abc", "a0123456b78c", ["a", *range(90), "b", "c", *range(90, 999)]]))
def test_against_merging_by_partitions(learn, labels, alphabet):
    fit = learn([tuple(word) for word in labels], list(labels.values()), alphabet=alphabet)
    assert fit.dfa.query(map(tuple, labels)).tolist() == list(labels.values())
    assert fit.dfa == by_partitions(labels, by_evidence=learn is edsm).with_alphabet(alphabet).minimize()


def sparse_sample(size):
    target = DFA.random(50, "01", minimal=True)
    lengths = np.maximum(16 - np.random.default_rng(0).geometric(0.5, size), 0)
    words = Words.random(lengths, "01")
    return target, Samples(words, target.query(words))


def test_edsm_needs_fewer_words_than_rpni():
    target, samples = sparse_sample(2500)
    unseen = Words.random([20] * 1000, "01", seed=1)
    greedy, careful = (
        np.mean(learn(samples).dfa.query(unseen) == target.query(unseen)) for learn in (rpni, edsm)
    )
    assert greedy < 0.9 < 0.98 < careful


@both
def test_pausing_for_the_clock_changes_nothing(learn, monkeypatch):
    samples = sparse_sample(300)[1]
    whole = learn(samples).dfa
    scores = _prefix_tree.PrefixTreeAcceptor.scores
    monkeypatch.setattr(
        _prefix_tree.PrefixTreeAcceptor,
        "scores",
        lambda tree, reds, blues, stop: scores(tree, reds[:7], blues[:7], stop),
    )
    assert learn(samples).dfa == whole


def test_a_fringe_wider_than_the_window(monkeypatch):
    monkeypatch.setattr(_merging, "_WINDOW", 2)
    target, words = DFA.random(4, "abc", minimal=True), Words.up_to(7, "abc")
    assert edsm(words, target.query(words)).dfa == target.minimize()


@both
def test_a_time_limit_returns_a_dfa_that_still_fits(learn):
    samples = sparse_sample(300)[1]
    fit = learn(samples, time_limit=0)
    assert fit.stop_reason == "time_limit"
    assert "not finished" in str(fit)
    assert np.array_equal(fit.dfa.query(samples.words), samples.labels == 1)


@both
@pytest.mark.parametrize("k", [1, 2, 11, 1000])
@pytest.mark.parametrize("looks", [0, 30, 300])
def test_a_dfa_cut_short_fits_and_is_as_small_as_its_words(learn, k, looks, monkeypatch):
    words = Words.random(np.arange(3000) % 15, range(k))
    labels, clock = DFA.random(500, range(k)).query(words), itertools.count()
    monkeypatch.setattr(Deadline, "expired", property(lambda _: next(clock) >= looks))
    dfa = learn(words, labels).dfa
    assert np.array_equal(dfa.query(words), labels)
    assert dfa.transitions.size < 2 * len(words.symbols)


@both
def test_words_with_their_labels(learn):
    words, labels = ["", "a", "ab", "aa"], [True, False, False, True]
    whole = learn(words, labels).dfa
    pairs = list(zip(words, labels, strict=True))
    aalpys = [[tuple(word), np.bool_(label)] for word, label in pairs]
    assert all(learn(given).dfa == whole for given in (pairs, iter(pairs), dict(pairs), aalpys))
    for wrong in (["ab", "ba"], [(0, 1)], [("a", "b")], [(1, "a")], [("a", 1, 0)], [("a", None)]):
        with pytest.raises(InputError, match="is not a word and then 1 or 0"):
            learn(wrong)


@both
def test_unlabelled_words_and_repeats_change_nothing(learn):
    fit = learn(Samples(["", "a", "b", "aa", "a", "aaa"], [1, 0, -1, 1, 0, -1]))
    assert fit.dfa == learn(["", "a", "aa"], [True, False, True], alphabet="ab").dfa
    assert (fit.positives, fit.negatives, fit.unlabelled) == (2, 2, 2)


@both
def test_one_very_long_word(learn):
    assert learn(["ab" * 50_000, "a", "b", ""], [1, 0, 0, 1]).dfa.n_states <= 4


@both
def test_bad_samples(learn, monkeypatch):
    with pytest.raises(InputError, match="'ab' is labelled 1 as word number 4 and 0 as word number 2,"):
        learn(["ab", "ab", "b", "ab"], [-1, 0, 1, 1])
    with pytest.raises(InputError, match=r"the empty word .*1 more"):
        learn(["", "a", "", "a"], [1, 0, 0, 1])
    with pytest.raises(InputError, match="no word has a label"):
        learn(["a"], [-1])
    with pytest.raises(InputError, match="a label for each word"):
        learn(["a"])
    with pytest.raises(InputError, match="their own labels"):
        learn(Samples(["a"], [1]), [0])
    monkeypatch.setattr(_prefix_tree, "MAX_CELLS", 30)
    with pytest.raises(LimitError, match="different prefixes"):
        learn(["ab" * 10], [1])


def test_minus_one_is_never_silently_lost():
    with pytest.raises(InputError, match="-1 means unlabelled"):
        rpni(["a", "b"], [1, -1])
    assert "ignored as unlabelled (-1): 1" in str(edsm(["a", "b", ""], [1, -1, 0]))
