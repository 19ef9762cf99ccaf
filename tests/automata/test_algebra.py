import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from automata import strategies
from automata._algorithms.product import reachable_product
from automata.dfa import DFA
from automata.errors import InputError, LimitError
from automata.fa.nfa import NFA as PeerNFA
from automata.interop import from_automata_lib, to_automata_lib
from automata.languages import mod
from automata.nfa import NFA
from automata.words import Words

small = strategies.dfas(max_states=5, alphabet="ab")
swapped = strategies.dfas(max_states=5, alphabet="ba")
WORDS = Words.up_to(7, "ab")


def peer_nfa(dfa):
    return PeerNFA.from_dfa(to_automata_lib(dfa))


@given(small, swapped)
def test_set_operations_match_automata_lib(left, right):
    theirs = to_automata_lib(left), to_automata_lib(right)
    for rule in (operator.and_, operator.or_, operator.sub, operator.xor):
        assert rule(left, right) == from_automata_lib(rule(*theirs)).minimize()
    assert to_automata_lib(~left) == ~theirs[0]
    for other in (right, left | right, left.minimize()):
        for rule in (operator.le, operator.lt, operator.ge, operator.gt):
            assert rule(left, other) == rule(theirs[0], to_automata_lib(other))
        assert left.is_equivalent(other) == (theirs[0] == to_automata_lib(other))


@given(small, swapped)
def test_regular_operations_match_automata_lib(left, right):
    for ours, theirs in [
        (left + right, peer_nfa(left) + peer_nfa(right)),
        (left.star(), peer_nfa(left).kleene_star()),
        (left.reverse(), peer_nfa(left).reverse()),
    ]:
        expected = to_automata_lib(ours).from_nfa(theirs)
        assert ours == from_automata_lib(expected).minimize()


@given(strategies.dfas(max_states=12))
def test_minimize_matches_brzozowski(dfa):
    assert dfa.reverse().reverse() == dfa.minimize()


@given(small, swapped)
def test_witnesses_are_the_first_words(left, right):
    for witness, holds in [
        (left.word_outside(right), left.query(WORDS) & ~right.query(WORDS)),
        (left.shortest_word(), left.query(WORDS)),
    ]:
        assert witness == WORDS[holds.argmax()] if holds.any() else witness is None or len(witness) > 7


def test_the_product_holds_each_reachable_pair_once():
    left, right = DFA.random(60, "ab", 1), DFA.random(70, "ba", 2)
    pairs = [(0, 0)]
    number = {(0, 0): 0}
    rows = []
    for p, q in pairs:
        rows.append([])
        for target in zip(left.transitions[p].tolist(), right.transitions[q, ::-1].tolist(), strict=True):
            rows[-1].append(number.setdefault(target, len(number)))
            if len(number) > len(pairs):
                pairs.append(target)
    found = reachable_product(left, right)
    assert list(zip(found.left, found.right, strict=True)) == pairs
    assert found.transitions.tolist() == rows


def test_a_late_witness_is_found_and_an_early_one_needs_no_whole_product():
    def all_but_last(n):
        return DFA(mod(n).transitions, np.arange(n) != n - 1, "01")

    assert (~all_but_last(30)).word_outside(all_but_last(31)) == ("0",) * 929
    large = DFA.random(5000, "ab", 1), DFA.random(5000, "ab", 2)
    word = large[0].word_outside(large[1], max_states=1000)
    assert (word in large[0], word in large[1]) == (True, False)


def test_operands_may_have_different_alphabets():
    a, b = DFA.from_regex("a*"), DFA.from_regex("b*")
    assert a + b == DFA.from_regex("a*b*")
    assert list((a & b).words()) == [()]
    assert a < a | b
    assert a.is_equivalent(a.with_alphabet("ba"))
    assert (DFA.from_words([[0]]) | DFA.from_words(["0", "1"])).alphabet == (0, "1")
    assert (DFA.from_words([[1]]) | DFA.from_words([["1"]], [1, "1"])).count() == 2
    assert (DFA.from_words([[1], ["1"], [2]]) | DFA.from_words(["1", "2"])).count() == 3


def test_memory_is_not_quadratic_in_the_alphabet():
    one = DFA.from_words([[7]], range(100_000))
    assert list((one | one + one).words()) == [(7,), (7, 7)]


def nth_from_end(n):
    return NFA(
        [(0, "a", 0), (0, "b", 0), (0, "a", 1), *((i, s, i + 1) for i in range(1, n) for s in "ab")], 0, n
    )


def test_limits_are_exact_and_adjustable():
    assert mod(30).intersection(mod(31), max_states=930) == mod(930)
    with pytest.raises(LimitError, match=r"more than 929 states.*max_states"):
        mod(30).intersection(mod(31), max_states=929)
    assert nth_from_end(12).determinize(max_states=4096).minimize().n_states == 4096
    with pytest.raises(LimitError, match=r"more than 4,095 states.*max_states"):
        nth_from_end(12).determinize(max_states=4095)
    front, anything = DFA.from_regex("[ab]{40}a[ab]*"), DFA.from_regex("[ab]*")
    for call in (
        lambda: front.reverse(max_states=100),
        lambda: anything.concatenate(DFA.from_regex("a[ab]{40}"), max_states=100),
        lambda: DFA.from_regex("a|b|a[ab]{40}c").star(max_states=100),
        lambda: DFA.from_regex("[ab]*a[ab]{40}", max_states=100),
        lambda: mod(30).word_outside(mod(31) | mod(30), max_states=100),
    ):
        with pytest.raises(LimitError):
            call()


def test_large_subsets_count_against_the_limit(monkeypatch):
    monkeypatch.setattr("automata._algorithms.determinize.MAX_SUBSET_STATES", 1000)
    with pytest.raises(LimitError, match="subset members"):
        DFA.random(900, "ab").reverse()


state = st.integers(0, 5)


@given(
    st.lists(st.tuples(state, st.sampled_from(["a", "b", None]), state), min_size=4, max_size=20),
    st.sets(state, max_size=3),
    st.sets(state, max_size=3),
)
@pytest.mark.filterwarnings("ignore:the state .* is on no edge")
def test_determinize_matches_automata_lib(edges, starts, finals):
    rows = {source: {} for source in range(6)} | {"start": {"": starts}}
    for source, symbol, target in edges:
        rows[source].setdefault(symbol or "", set()).add(target)
    peer = PeerNFA(
        states=set(rows),
        input_symbols={"a", "b"},
        transitions=rows,
        initial_state="start",
        final_states=finals,
    )
    nfa = NFA(edges, starts, finals, "ab")
    dfa = nfa.determinize()
    assert to_automata_lib(dfa) == to_automata_lib(dfa).from_nfa(peer)
    assert [nfa.accepts(word) for word in WORDS[:31]] == dfa.query(WORDS[:31]).tolist()
    single = all(symbol and len(targets) == 1 for s in range(6) for symbol, targets in rows[s].items())
    assert nfa.is_deterministic == (single and len(starts) == 1)


def test_a_deterministic_nfa_keeps_its_states():
    nfa = NFA([("q0", "a", "q1"), ("q0", "a", "q1"), ("q0", "b", "q2")], "q0", "q1")
    assert (nfa.states, nfa.is_deterministic) == (("q0", "q1", "q2"), True)
    assert nfa.determinize().transitions.tolist() == [[1, 2], [3, 3], [3, 3], [3, 3]]


@pytest.mark.parametrize("edges", [[(0, "a")], ["0a1"], [(0, "a", [1])], [(0, 0.5, 1)], [(0, "", 1)], 3])
def test_bad_edges_are_refused(edges):
    with pytest.raises(InputError):
        NFA(edges, 0, [1])


def test_an_nfa_state_named_by_the_wrong_type_is_refused():
    with pytest.raises(InputError, match="'1' is on no edge, but 1 is"):
        NFA([(0, "a", 1)], 0, ["1"])
    assert NFA([(0, "a", 1)], 2, [2]).accepts("")


def test_an_nfa_does_not_start_in_none():
    with pytest.raises(InputError, match="start must name a state"):
        NFA([(0, "a", 1)], None, 1)
