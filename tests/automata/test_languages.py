import itertools
import re

import numpy as np
import pytest

from automata.errors import InputError
from automata.languages import Dyck, language, mod, parity, tomita, tomita3_adjacent
from automata.words import Words


def odd_runs(word):
    return "".join(symbol if len(list(run)) % 2 else "-" for symbol, run in itertools.groupby(word))


DEFINITIONS = {
    "tomita1": (2, lambda w: "0" not in w),
    "tomita2": (3, lambda w: w == "10" * (len(w) // 2)),
    "tomita3": (5, lambda w: not re.search("1.*0", odd_runs(w))),
    "tomita3-adjacent": (5, lambda w: "10" not in odd_runs(w)),
    "tomita4": (4, lambda w: "000" not in w),
    "tomita5": (4, lambda w: w.count("0") % 2 == w.count("1") % 2 == 0),
    "tomita6": (3, lambda w: (w.count("0") - w.count("1")) % 3 == 0),
    "tomita7": (5, lambda w: bool(re.fullmatch("0*1*0*1*", w))),
    "parity": (2, lambda w: w.count("0") % 2 == 1),
    "mod1": (1, lambda w: True),
    "Mod_4": (4, lambda w: w.count("0") % 4 == 0),
}


@pytest.mark.parametrize("name", DEFINITIONS)
def test_regular_languages_match_their_definitions(name):
    size, definition = DEFINITIONS[name]
    dfa, words = language(name), Words.up_to(10, "01")
    assert dfa.query(words).tolist() == [definition("".join(word)) for word in words]
    assert dfa.n_states == dfa.minimize().n_states == size


def test_the_two_tomita_3s_first_differ_on_100110():
    assert "".join(tomita(3).counterexample(tomita3_adjacent())) == "100110"


def cancelled(word):
    while (shorter := word.replace("()", "").replace("[]", "")) != word:
        word = shorter
    return word


def test_dyck_matches_cancelling_pairs():
    words = Words.up_to(6, Dyck(2).alphabet)
    texts = ["".join(word) for word in words]
    assert Dyck(2).query(words).tolist() == [not cancelled(text) for text in texts]
    rests = [cancelled(text[:end]) for text in texts for end in range(len(text) + 1)]
    tops = [3 if set(rest) & set(")]") else ["", "(", "["].index(rest[-1:]) for rest in rests]
    assert Dyck(2).trace(words).tolist() == tops
    assert Dyck(2).query([]).tolist() == []
    assert language("dyck2") == Dyck(2) != parity()


def evaluated(word):
    text = "".join(word)
    return eval(text) % 5 if re.fullmatch(r"\d([-+*]\d)*", text) else 5


def composed(n, even=False):
    elements = [p for p in itertools.permutations(range(n)) if not even or np.linalg.det(np.eye(n)[[*p]]) > 0]

    def product(word):
        order = tuple(range(n))
        for symbol in word:
            order = tuple(order[i] for i in elements[int(symbol)])
        return elements.index(order)

    return product


def nests_three_deep_at_most(word):
    depths = itertools.accumulate((1 if symbol in "([" else -1 for symbol in word), initial=0)
    return not cancelled("".join(word)) and max(depths) <= 3


TASKS = {
    "sum-mod5": (4, lambda w: sum(map(int, w)) % 5),
    "S3": (4, composed(3)),
    "s5": (2, composed(5)),
    "a5": (2, composed(5, even=True)),
    "flip-flop": (5, lambda w: int(("0" + "".join(w).replace("0", ""))[-1])),
    "cycle-navigation": (6, lambda w: (w.count("2") - w.count("0")) % 5),
    "modular-arithmetic": (5, evaluated),
    "dyck2-depth3": (8, nests_three_deep_at_most),
}


@pytest.mark.parametrize("name", TASKS)
def test_tasks_match_their_definitions(name):
    (length, definition), machine = TASKS[name], language(name)
    words = Words.up_to(length, machine.alphabet)
    assert machine.query(words).tolist() == [definition(word) for word in words]
    assert machine.n_states == machine.minimize().n_states


def test_two_numbers_in_a_name_stay_apart():
    assert language("dyck2-3") == language("dyck2-depth3")
    assert language("mod1_000") == mod(1000)
    for name in ("mod2-3", "tomita0_3", "sum1 2", "dyck2-3-4", "dyck2-999999999", "sum999999"):
        with pytest.raises(InputError):
            language(name)


@pytest.mark.parametrize(
    "call", [lambda: tomita(8), lambda: mod(0), lambda: mod(10**9), lambda: Dyck(31), lambda: language("x")]
)
def test_unknown_languages_are_refused(call):
    with pytest.raises(InputError):
        call()
