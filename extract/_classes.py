"""An oracle with many outputs, as one that answers with their numbers."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from automata._shared.arrays import IntArray
from automata.errors import InputError, OracleError
from automata.oracles import ask, oracle_alphabet
from automata.oracles._internal import OutputAlphabet, OutputArray, checked_answers, declared_outputs
from automata.words import Words

_MOST_UNDECLARED = 4096
_STEPPING = ("start", "step", "select", "features", "logits_at")


def ask_outputs(oracle: Any, words: Words, declared: OutputAlphabet | None = None) -> OutputArray:
    """The answers of an oracle with many outputs, whether or not it declares them."""
    if declared := declared or declared_outputs(oracle):
        return ask(oracle, words, declared)
    reply = oracle.query(words)
    reply = list(reply) if isinstance(reply, Iterator) else reply
    try:
        met = OutputAlphabet(np.array(reply.tolist() if hasattr(reply, "tolist") else reply, object).ravel())
    except InputError:
        raise OracleError(
            f"the oracle must answer each word with an integer or a string, not with {reply!r:.60}"
        ) from None
    return checked_answers(reply, words, met)


class NumberedClasses:
    """Numbers the outputs in the order of the oracle's ``output_alphabet``, of its logits, or of its answers.

    Attributes:
        outputs: Those that are known so far.
        steps: Whether the oracle also has hidden states, and logits at each.
    """

    def __init__(self, oracle: Any) -> None:
        self.alphabet, self._oracle = oracle_alphabet(oracle), oracle
        self.steps = all(hasattr(oracle, name) for name in _STEPPING)
        declared = declared_outputs(oracle)
        if declared is None and self.steps:
            declared = OutputAlphabet(range(np.shape(oracle.logits_at(oracle.start(1)))[1]))
        self.outputs: Any = declared or ()
        self._declared = declared
        self.output_alphabet = range(len(self.outputs) or _MOST_UNDECLARED)

    def query(self, words: Words) -> IntArray:
        answers = ask_outputs(self._oracle, words, self._declared)
        if self._declared is None:
            self.outputs = OutputAlphabet([*self.outputs, *answers])
            if len(self.outputs) > _MOST_UNDECLARED:
                raise OracleError(
                    f"the oracle has given over {_MOST_UNDECLARED:,} different outputs; "
                    "if they are meant as classes, list them all in its output_alphabet"
                )
        return np.asarray(self.outputs.encode(answers))
