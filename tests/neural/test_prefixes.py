import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from automata.alphabet import Alphabet
from automata.words import Words
from neural._running import prefixes


class Numeral:
    """Its state is the word read so far as a number, so any mix-up of rows shows."""

    alphabet = Alphabet("abc")

    def __init__(self, batch_rows):
        self.batch_rows, self.widths = batch_rows, []

    def start(self, n):
        return np.ones(n)

    def step(self, state, symbols):
        self.widths.append(len(symbols))
        return state * 3 + symbols

    def select(self, state, rows):
        return state[rows]

    def margin(self, state):
        return state


def numerals(words):
    return [int("1" + word.translate(str.maketrans("abc", "012")), 3) for word in words]


@given(st.lists(st.text("abc", max_size=6), min_size=1, max_size=30), st.integers(1, 8))
def test_each_prefix_is_stepped_once_in_bounded_batches(words, rows):
    source = Numeral(rows)
    assert prefixes.run_logits(source, Words.of(words, "abc"))[:, 0].tolist() == numerals(words)
    assert sum(source.widths) == len({word[: n + 1] for word in words for n in range(len(word))})
    assert max(source.widths, default=0) <= rows


def test_batches_larger_than_a_block(monkeypatch):
    monkeypatch.setattr(prefixes, "_BLOCK_SYMBOLS", 5)
    words = ["", "abcabcabc", "a", "", "cc", "cab", "bbbbbb"]
    assert prefixes.run_logits(Numeral(4), Words.of(words, "abc"))[:, 0].tolist() == numerals(words)
