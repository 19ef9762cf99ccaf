"""Checking an oracle's reply: yes or no for each word, or one of the outputs that it declares."""

import reprlib
from collections.abc import Iterable, Iterator
from itertools import islice, repeat
from numbers import Real
from typing import Any, Self

import numpy as np

from automata._algorithms.outputs import Output, OutputArray, output_array
from automata._shared.arrays import BoolArray, IntArray
from automata._shared.results import counted
from automata.alphabet import Word
from automata.errors import InputError, LimitError, OracleError
from automata.words import Words

MAX_OUTPUTS = 2**20


class OutputAlphabet(tuple[Output, ...]):
    """The distinct outputs that an oracle declares. An output's position is its code."""

    values: OutputArray
    _codes: dict[object, int]
    _counts_up: bool

    def __new__(cls, outputs: Iterable[Output]) -> Self:
        if isinstance(outputs, cls):
            return outputs
        listed = list(islice(outputs, MAX_OUTPUTS + 1)) if isinstance(outputs, Iterable) else []
        if not listed:
            raise InputError(f"output_alphabet must list the outputs, as range(5) does, not be {outputs!r}")
        if len(listed) > MAX_OUTPUTS:
            raise LimitError(f"an oracle may have at most {MAX_OUTPUTS:,} outputs")
        values = output_array("output_alphabet", listed)
        self = super().__new__(cls, dict.fromkeys(values.tolist()))
        self.values = np.array(self, values.dtype)
        self._codes = {output: code for code, output in enumerate(self)}
        self._counts_up = self == tuple(range(len(self)))
        return self

    def encode(self, answers: OutputArray) -> IntArray:
        """The code of each answer, or -1 where it is none of these outputs."""
        if self._counts_up and answers.dtype == np.int64:
            return np.where((answers >= 0) & (answers < len(self)), answers, -1)
        listed = answers.tolist()
        try:
            return np.fromiter(map(self._codes.get, listed, repeat(-1)), np.int64)
        except TypeError:  # An answer such as a list cannot be looked up.
            return np.array([self._codes.get(a, -1) if isinstance(a, str | Real) else -1 for a in listed])


def declared_outputs(oracle: object) -> OutputAlphabet | None:
    """An oracle's ``output_alphabet``, or None if it answers yes or no."""
    outputs = getattr(oracle, "output_alphabet", None)
    return None if outputs is None else OutputAlphabet(outputs)


def name_word(words: Words, row: int = 0) -> str:
    """One word of a batch, for a message. The middle of a long word is left out."""
    word: Word = words[row]
    show = words.alphabet.show
    if len(word) > 60:
        return f"the word '{show(word[:30])} ... {show(word[-20:])}' ({len(word):,} symbols)"
    return f"the word '{show(word)}'" if word else "the empty word"


def checked_answers(reply: Any, words: Words, outputs: OutputAlphabet | None) -> OutputArray:
    """A reply as an array of our own: Booleans, or else some of the ``outputs``."""
    if isinstance(reply, Iterator):
        reply = list(reply)
    elif not isinstance(reply, np.ndarray) and hasattr(reply, "tolist"):  # A tensor, on any device.
        reply = reply.tolist()
    try:
        answers = np.asarray(reply)
    except ValueError:  # Ragged.
        answers = np.fromiter(reply, object)
    if answers.shape not in ((len(words),), (len(words), 1)):
        got = f"answers of shape {answers.shape}" if answers.ndim else reprlib.repr(reply)
        raise OracleError(
            f"the oracle was asked about {counted(len(words), 'word')} and returned {got}; "
            f"it must return one {'True or False' if outputs is None else 'output'} for each word"
        )
    if outputs is None:
        return _yes_or_no(answers.reshape(-1), reply, words)
    if answers.dtype.kind not in "biu":  # NumPy turns the integers beside a string into strings.
        answers = np.fromiter(reply, object) if answers.ndim == 1 else np.array(reply, object)
    codes = outputs.encode(answers.reshape(-1))
    if codes.min() < 0:
        row = int(codes.argmin())
        raise OracleError(
            f"the oracle answered {name_word(words, row)} with {reprlib.repr(answers.item(row))}, "
            f"which is not in its output_alphabet {reprlib.repr(list(outputs))}"
        )
    return outputs.values[codes]


def _yes_or_no(answers: OutputArray, reply: Any, words: Words) -> BoolArray:
    if answers.dtype.kind == "b" or (answers.dtype.kind in "iuf" and ((answers == 0) | (answers == 1)).all()):
        return answers.astype(np.bool_)
    # NumPy turns a list that holds one string into strings throughout, so look at the list itself.
    for row, answer in enumerate(reply if isinstance(reply, list | tuple) else answers.tolist()):
        if not (isinstance(answer, Real | np.bool_) and answer in (0, 1)):
            raise OracleError(f"the oracle answered {name_word(words, row)} with {_fault(answer)}")
    return answers.astype(np.bool_)


def _fault(answer: object) -> str:
    if not isinstance(answer, Real):
        return f"{reprlib.repr(answer)}, not True or False; return bool(...), or give an output_alphabet"
    if answer != answer:
        return "NaN, which neither accepts nor rejects; check the model's weights and inputs"
    return (
        f"{answer}, not True or False; compare a score with its threshold first, or give an output_alphabet"
    )
