import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from automata import strategies
from automata._algorithms import minimize
from automata.dfa import DFA
from automata.errors import InputError, LimitError, UnknownSymbolError
from automata.languages import mod
from automata.words import Words
from tests.conftest import ROOT

PARTIAL = "DFA.from_dict({0: {'x': 1}, 1: {'y': 2}, 2: {'x': 3}}, 0, [1, 3])"


def naive_minimal(dfa):
    """Moore's algorithm on lists, and then a breadth-first walk over the classes."""
    table, classes = dfa.transitions.tolist(), dfa.accepting.tolist()
    while True:
        names = {}
        signatures = [(own, *(classes[t] for t in row)) for own, row in zip(classes, table, strict=True)]
        refined = [names.setdefault(signature, len(names)) for signature in signatures]
        if len(names) == len(set(classes)):
            break
        classes = refined
    members, number = [dfa.start], {classes[dfa.start]: 0}
    for state in members:
        for target in table[state]:
            if number.setdefault(classes[target], len(number)) == len(members):
                members.append(target)
    rows = [[number[classes[target]] for target in table[state]] for state in members]
    return DFA(rows, dfa.accepting[members], dfa.alphabet)


def disguised(dfa, rng):
    """The same language with three copies of each state, in random order."""
    n = dfa.n_states
    table = np.tile(dfa.transitions, (3, 1)) + n * rng.integers(3, size=(3 * n, len(dfa.alphabet)))
    order = rng.permutation(3 * n)
    place = np.argsort(order)
    return DFA(place[table[order]], np.tile(dfa.accepting, 3)[order], dfa.alphabet, place[dfa.start])


@given(strategies.dfas(max_states=20), st.integers(0, 100))
def test_minimize_matches_the_naive_reference(dfa, seed):
    expected = naive_minimal(dfa)
    assert dfa.minimize() == expected
    assert disguised(dfa, np.random.default_rng(seed)).minimize() == expected


@pytest.mark.parametrize("slow_passes", [0, 1, 3, 10**6], ids=["Hopcroft", "early", "default", "Moore"])
def test_either_algorithm_can_do_any_share_of_the_work(monkeypatch, slow_passes):
    monkeypatch.setattr(minimize, "_SLOW_PASSES", slow_passes)
    rng = np.random.default_rng(0)
    for _ in range(150):
        n, k = rng.integers(1, 30), rng.integers(1, 4)
        table = rng.integers(n, size=(n, k)) * (rng.random((n, k)) < rng.choice([0.1, 1]))
        table[:, 0] = np.roll(np.arange(n), -1)  # A long cycle makes the rounds slow.
        dfa = disguised(DFA(table, rng.random(n) < rng.choice([0.1, 0.5]), "abc"[:k]), rng)
        assert dfa.minimize() == naive_minimal(dfa)


def test_minimize_on_sizes_that_a_quadratic_method_would_not_finish():
    assert mod(300_000).minimize().n_states == 300_000
    dfa, rng = DFA.random(20_000, range(5), minimal=True), np.random.default_rng(0)
    assert disguised(dfa, rng).minimize() == dfa


def test_an_empty_alphabet_has_two_languages():
    dfa = DFA([[], []], [False, True], "", start=1)
    assert dfa.minimize() == DFA([[]], [True], "")
    assert dfa.counterexample(~dfa) == ()
    assert dfa.counterexample(dfa.minimize()) is None
    assert (list(dfa.words()), dfa.count(), dfa.count(1), (dfa + dfa).star().count()) == ([()], 1, 0, 1)


def test_minimizing_a_partial_dfa_keeps_its_language():
    dfa = DFA.from_dict({0: {"x": 1}, 1: {"y": 2}, 2: {"x": 3}}, 0, [1, 3]).minimize()
    assert dfa.n_states == 5
    assert ["".join(word) for word in dfa.words()] == ["x", "xyx"]
    assert not dfa.accepts("xyxyx")


def test_an_install_with_nowhere_to_cache_still_minimizes(tmp_path):
    # Permissions do not stop root, so a file stands wherever Numba would make its folder.
    shutil.copytree(ROOT / "automata", tmp_path / "automata", ignore=shutil.ignore_patterns("__pycache__"))
    for package in list(tmp_path.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))}
    code = f"from automata import dfa; print(dfa.__file__, dfa.{PARTIAL}.minimize().n_states)"
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        env=kept | {"HOME": str(tmp_path / "home")},
        capture_output=True,
        text=True,
    )
    assert (done.stdout, done.stderr) == (f"{tmp_path / 'automata' / 'dfa.py'} 5\n", "")
    assert not list(tmp_path.rglob("*.nbi"))


@given(strategies.dfas(max_states=6, alphabet="ba"), strategies.dfas(max_states=6, alphabet="ab"), st.data())
def test_counterexample_is_the_first_word_that_differs(dfa, unrelated, data):
    flipped = dfa.accepting ^ (np.arange(dfa.n_states) == data.draw(st.integers(0, dfa.n_states - 1)))
    close = DFA(dfa.transitions, flipped, "ba", dfa.start).with_alphabet("ab")
    words = Words.up_to(10, "ba")  # DFAs that differ do so within n + m - 2 symbols.
    for other in (unrelated, close, dfa.minimize()):
        wrong = words[dfa.query(words) != other.query(words)]
        assert dfa.counterexample(other) == (wrong[0] if len(wrong) else None)


def test_comparing_never_builds_the_product():
    def everything(n):
        return DFA(mod(n).transitions, np.ones(n, bool), "01")

    assert everything(200_000).counterexample(everything(200_001)) is None
    assert mod(50_000).counterexample(mod(50_001)) == ("0",) * 50_000


@given(strategies.dfas(), st.data())
def test_batches_agree_with_single_steps(dfa, data):
    words = data.draw(st.lists(strategies.words(dfa.alphabet), max_size=5))
    paths = [[dfa.start] for _ in words]
    for path, word in zip(paths, words, strict=True):
        for symbol in word:
            path.append(dfa.transitions[path[-1], dfa.alphabet.index(symbol)])
    assert dfa.trace(words).tolist() == [state for path in paths for state in path]
    assert (
        dfa.query(words).tolist() == [word in dfa for word in words] == [dfa.accepting[p[-1]] for p in paths]
    )
    assert pickle.loads(pickle.dumps(dfa)) == dfa


def test_from_dict_numbers_states_in_order_and_adds_a_dead_state_only_if_needed():
    rows = {"odd": {"a": "even"}, "even": {"a": "odd"}}
    assert DFA.from_dict(rows, "even", "odd") == DFA([[1], [0]], [True, False], "a", start=1)
    assert DFA.from_dict(rows, "even", [], "ab").transitions.tolist() == [[1, 2], [0, 2], [2, 2]]
    assert DFA.from_dict({(0, 1): {0: (0, 1)}}, (0, 1), (0, 1)).accepts("00")


@given(st.lists(strategies.words("abc", 6), max_size=12))
def test_from_words_accepts_just_those_words(words):
    dfa = DFA.from_words(words, "abc")
    assert list(dfa.words()) == sorted(set(words), key=lambda word: (len(word), word))
    assert dfa == naive_minimal(dfa)


@pytest.mark.parametrize(
    ("n", "alphabet"), [(1, ""), (1, "ab"), (2, "a"), (40, "a"), (40, "ab"), (9, "abcde")]
)
def test_random_dfas_are_seeded_reachable_and_minimal_on_request(n, alphabet):
    for seed in range(10):
        dfa = DFA.random(n, alphabet, seed)
        assert dfa == DFA.random(n, alphabet, seed)
        for state in range(n):
            assert not DFA(dfa.transitions, np.arange(n) == state, alphabet).is_empty()
        assert naive_minimal(DFA.random(n, alphabet, seed, minimal=True)).n_states == n


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: DFA([[0, 2], [0, 0]], [0, 1], "ab"), InputError, "state 0 goes to 2 on 'b'"),
        (lambda: DFA([[0], [0, 0]], [0, 1], "ab"), InputError, "differ in length"),
        (lambda: DFA([[0]], [1], "ab"), InputError, "1 columns"),
        (lambda: DFA([[0.5]], [1], "a"), InputError, "integers"),
        (lambda: DFA([[0], [0], [0]], [0, 1, 2], "a"), InputError, "accepting"),
        (lambda: DFA([[0]], [1], "a", start=1), InputError, "start"),
        (lambda: mod(2).accepts("02"), UnknownSymbolError, "'2'"),
        (lambda: mod(2).accepts({"0", "1"}), InputError, "a word is a string or a sequence"),
        (lambda: mod(2).sample([[1], 2]), InputError, "flat list"),
        (lambda: mod(2).counterexample(DFA([[0]], [1], "0")), InputError, "with_alphabet"),
        (lambda: mod(2).counterexample("0*"), InputError, "expected a DFA"),
        (lambda: DFA.from_dict({"p": {"a": "p"}}, "q", []), InputError, "start state 'q'"),
        (lambda: DFA.from_dict({"p": {"a": "p"}}, "p", ["P"]), InputError, "accepting state 'P'"),
        (lambda: DFA.from_dict({"p": {"a": {"p"}}}, "p", []), InputError, "NFA"),
        (lambda: DFA.from_dict({"p": {1: "p", "1": "q"}}, "p", [], "1"), InputError, "two transitions"),
        (lambda: DFA.from_dict({("p", "a"): "p"}, "p", []), InputError, "dict of dicts"),
        (lambda: DFA.from_dict({0: {"a": 1}}, 0, [False, True]), InputError, "not flags"),
        (lambda: DFA.from_words("ab"), InputError, "list of words"),
        (lambda: DFA.random(2, ""), InputError, "empty alphabet"),
        (lambda: DFA.random(10**12, "ab"), LimitError, "transitions"),
    ],
)
def test_bad_input_is_named(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


def test_ragged_accepting_flags_are_named():
    with pytest.raises(InputError, match="one True or False"):
        DFA([[1], [0]], [[1], [0, 1]], "a")


def test_with_start_reads_on_from_a_prefix():
    dfa, suffixes = DFA.random(12, "ab", seed=4), ["", "a", "ba", "abb", "bbab"]
    for prefix in ("", "b", "aab"):
        rest = dfa.with_start(dfa.run([prefix])[0])
        assert rest.query(suffixes).tolist() == [dfa.accepts(prefix + suffix) for suffix in suffixes]
    for state in (-1, 12, 0.5):
        with pytest.raises(InputError, match="state"):
            dfa.with_start(state)
