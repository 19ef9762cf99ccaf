"""Audits of networks whose languages are known exactly, each made once."""

import html
import re
from functools import cache

import numpy as np

from automata.dfa import DFA
from automata.formats import Samples
from automata.languages import tomita, tomita3_adjacent
from automata.moore import Moore
from automata.words import Words
from nerode import audit
from neural import o2rnn_from_dfa, wrap
from tests.extract.task_networks import classifier_of, language_model_of

AMPLE = 600  # These audits end by themselves, so no result hangs on the machine's speed.
AWKWARD = ["</script>", '"', "'", "$x$", "&amp;", "a b", "<b>", "{{7*7}}"]
AWKWARD_NAME = "</title><script>alert(1)</script> \"$&'.pt"


def prose(report):
    """The page's text, without its style, scripts and tags."""
    body = re.sub(r"<(style|script)\b.*?</\1>", "", report.to_html(), flags=re.DOTALL)
    return " ".join(html.unescape(re.sub("<[^>]*>", "", body)).split())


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


SUM = Moore([[0, 1], [1, 2], [2, 0]], [0, 1, 2], "01")
STUCK_SUM = Moore([[0, 1], [1, 2], [2, 2]], [0, 1, 2], "01")


def classifier(machine):
    return wrap(classifier_of(machine, begins=True), "01", bos=2, task="classes")


def language_model(dfa, eos=2):
    return wrap(language_model_of(dfa), "01", bos=2, eos=eos, task="next_symbol")


@cache
def stuck():
    """It should count ones modulo 3, and stays at 2."""
    return audit(classifier(STUCK_SUM), SUM, max_length=8, time_limit=AMPLE)


@cache
def lenient():
    """A language model that should forbid a third 0 in a row, and forbids only a fourth."""
    model = language_model(~DFA.from_regex("[01]*0000[01]*"))
    return audit(model, "tomita4", ["0100", "11"], max_length=8, time_limit=AMPLE)
