import itertools
import re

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


@pytest.mark.parametrize(
    "call", [lambda: tomita(8), lambda: mod(0), lambda: mod(10**9), lambda: Dyck(31), lambda: language("x")]
)
def test_unknown_languages_are_refused(call):
    with pytest.raises(InputError):
        call()
