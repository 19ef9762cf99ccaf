"""Audits of networks whose languages are known exactly, each made once."""

from functools import cache

import numpy as np

from automata.dfa import DFA
from automata.formats import Samples
from automata.languages import tomita, tomita3_adjacent
from automata.words import Words
from nerode import audit
from neural import o2rnn_from_dfa

AMPLE = 600  # These audits end by themselves, so no result hangs on the machine's speed.
AWKWARD = ["</script>", '"', "'", "$x$", "&amp;", "a b", "<b>", "{{7*7}}"]
AWKWARD_NAME = "</title><script>alert(1)</script> \"$&'.pt"


class Leaky:
    """Accepts `1*`, with a margin that falls by 1 a symbol and so crosses 0 at the 21st."""

    alphabet = "01"

    def start(self, n):
        return np.zeros((n, 2))

    def step(self, state, symbols):
        return np.column_stack([np.maximum(state[:, 0], symbols == 0), np.minimum(state[:, 1] + 1, 30)])

    def select(self, state, rows):
        return state[rows]

    def features(self, state):
        return state / [1, 30]

    def margin(self, state):
        return np.where(state[:, 0], -5, 20.5 - state[:, 1])


@cache
def proved():
    return audit(o2rnn_from_dfa(tomita(4)), "tomita4", max_length=10, time_limit=AMPLE)


def labelled_words():
    words = Words.up_to(9, "01")
    return Samples(words, tomita(3).query(words))


@cache
def different():
    """The other reading of Tomita 3, which first differs on 100110."""
    return audit(
        o2rnn_from_dfa(tomita3_adjacent()), tomita(3), labelled_words(), max_length=10, time_limit=AMPLE
    )


@cache
def leaky():
    return audit(Leaky(), "tomita1", max_length=12, max_states=2, time_limit=AMPLE)


@cache
def awkward():
    """The network counts `</script>` modulo 2, and should count it modulo 3."""
    counters = [DFA([[(s + 1) % n, *[s] * 7] for s in range(n)], np.arange(n) == 0, AWKWARD) for n in (2, 3)]
    return audit(o2rnn_from_dfa(counters[0]), counters[1], name=AWKWARD_NAME, max_length=4, time_limit=AMPLE)
