import json
from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from automata import strategies
from automata.dfa import DFA
from automata.errors import LimitError
from automata.languages import language, mod, tomita
from automata.moore import Moore


def then(f, g):
    return tuple(g[point] for point in f)


def generated(maps, n):
    found = frontier = {tuple(range(n))}
    while frontier := {then(f, g) for f in frontier for g in maps} - found:
        found = found | frontier
    return found


def tracker(*maps):
    """The machine that outputs its state, with one symbol for each map."""
    return Moore(np.transpose(maps), range(len(maps[0])), range(len(maps)))


def is_solvable(group, n):
    while len(group) > 1:
        inverse = {g: tuple(np.argsort(g).tolist()) for g in group}
        derived = generated({then(then(g, h), then(inverse[g], inverse[h])) for g in group for h in group}, n)
        if derived == group:
            return False
        group = derived
    return True


@given(strategies.dfas(max_states=4) | strategies.moore_machines(max_states=4))
def test_the_monoid_matches_brute_force(machine):
    minimal, monoid = machine.minimize(), machine.syntactic_monoid()
    maps = generated([tuple(column) for column in minimal.transitions.T.tolist()], minimal.n_states)
    assert sorted(map(tuple, monoid.elements.tolist())) == sorted(maps)
    groups = []
    for unit in (f for f in maps if then(f, f) == f):
        local = [f for f in maps if then(unit, f) == f == then(f, unit)]
        groups.append([f for f in local if len(set(f)) == len(set(unit))])
    assert (len(monoid), monoid.largest_group) == (len(maps), max(map(len, groups)))
    assert monoid.is_aperiodic == (monoid.largest_group == 1) == (monoid.cycling_word is None)
    assert monoid.is_group == all(len(set(f)) == minimal.n_states for f in maps)
    if not monoid.is_aperiodic:
        powers = [monoid.cycling_word * 4, monoid.cycling_word * 5]
        assert any(len(set(minimal.with_start(state).run(powers))) == 2 for state in range(minimal.n_states))


def test_the_size_is_the_number_of_classes_of_words_by_their_contexts():
    words = ["".join(word) for length in range(6) for word in product("01", repeat=length)]
    for dfa in map(tomita, (1, 2, 4, 5, 6, 7)):
        contexts = {dfa.query([u + w + v for u in words[:15] for v in words[:15]]).tobytes() for w in words}
        assert len(contexts) == len(dfa.syntactic_monoid())


def test_four_of_tomitas_languages_are_star_free():
    assert [n for n in range(1, 8) if tomita(n).syntactic_monoid().is_aperiodic] == [1, 2, 4, 7]


@pytest.mark.parametrize(
    ("name", "size", "solvable"), [("s4", 24, True), ("a5", 60, False), ("s5", 120, False)]
)
def test_word_problems(name, size, solvable):
    for machine in (language(name), language(name).to_dfa(0)):
        monoid = machine.syntactic_monoid()
        assert (monoid.size, monoid.is_group, monoid.is_solvable) == (size, True, solvable)


@given(st.lists(st.permutations(range(5)), min_size=1, max_size=2).map(lambda maps: [*map(tuple, maps)]))
def test_solvability_matches_the_derived_series_where_a_group_hides_in_a_monoid(maps):
    shift = (1, 2, 3, 4, 0)
    group = generated([shift, *maps], 5)
    # State 5 is the start, and no word but the empty one is a permutation.
    machine = tracker(*((*f, 0) for f in (shift, *maps))).with_start(5)
    monoid = machine.syntactic_monoid()
    assert (monoid.is_group, monoid.largest_group) == (False, len(group))
    assert monoid.is_solvable == (len(group) < 60)  # The others are A5 and S5.


@pytest.mark.parametrize(
    "maps",
    [
        [(1, 2, 0, 3, 4, 5), (1, 0, 2, 3, 4, 5), (3, 4, 5, 0, 1, 2)],
        [(1, 0, 2, 3, 4, 5, 6, 7), (2, 3, 0, 1, 4, 5, 6, 7), (4, 5, 6, 7, 0, 1, 2, 3)],
        [(1, 2, 3, 4, 5, 6, 0), (0, 1, 4, 3, 2, 6, 5)],
    ],
    ids=["S3 wr C2", "order 128", "PSL(3, 2)"],
)
def test_larger_groups_match_the_derived_series(maps):
    group, monoid = generated(maps, len(maps[0])), tracker(*maps).syntactic_monoid()
    assert len(monoid) == len(group) > 60
    assert monoid.is_solvable == is_solvable(group, len(maps[0]))


def test_all_maps_of_five_points_and_a_solvable_group_with_a_long_series():
    every = tracker((1, 2, 3, 4, 0), (1, 0, 2, 3, 4), (0, 0, 2, 3, 4)).syntactic_monoid()
    assert str(every) == "3,125 elements, with groups of up to 120, not all solvable"
    s4_wr_c2 = tracker(*((*p, 4, 5, 6, 7) for p in permutations(range(4))), (4, 5, 6, 7, 0, 1, 2, 3))
    assert str(s4_wr_c2.syntactic_monoid()) == "a solvable group of 1,152 elements"
    assert json.loads(every.to_json())["size"] == 5**5


def test_the_limit():
    assert len(mod(7).syntactic_monoid(max_size=7)) == 7
    for dfa, limit, cause in [
        (mod(7), 6, "more than 6 elements"),
        (DFA.random(30, "ab"), 500, "more than 500 elements"),
        (mod(20_000), 100_000, "too many to list for 20,000 states"),
    ]:
        with pytest.raises(LimitError, match=cause):
            dfa.syntactic_monoid(limit)
