"""What extraction and verification ask of a network. Nothing here needs torch.

A network is at least a ``MembershipOracle``. Each protocol below adds something, and any object with
the right methods qualifies, whether it runs on torch, NumPy or JAX.
"""

from typing import Any, Protocol, runtime_checkable

from automata._shared.arrays import FloatArray, IntArray
from automata.alphabet import Alphabet
from automata.words import WordsLike
from neural.weights import Weights

__all__ = ["Inspectable", "RecurrentSource", "Scorer"]


@runtime_checkable
class RecurrentSource(Protocol):
    """A network that reads one symbol at a time.

    A *state* is an opaque batch of hidden states that stays on the network's device. No method changes
    a state that it is given.
    """

    @property
    def alphabet(self) -> Alphabet: ...

    def start(self, n: int) -> Any:
        """``n`` copies of the state before the first symbol."""

    def step(self, state: Any, symbols: IntArray) -> Any:
        """The state after row ``i`` reads the alphabet's column ``symbols[i]``."""

    def select(self, state: Any, rows: IntArray) -> Any:
        """The given rows of a state, in that order. A row may repeat."""

    def features(self, state: Any) -> FloatArray:
        """The state as a NumPy array with one row a word."""

    def margin(self, state: Any) -> FloatArray:
        """One score a row. Above 0 accepts."""


@runtime_checkable
class Scorer(Protocol):
    """A network that scores whole words."""

    def margins(self, words: WordsLike) -> FloatArray:
        """One score a word, by the fastest route. Above 0 accepts."""

    def forward_margins(self, words: WordsLike) -> FloatArray:
        """The same scores from the model's own forward pass, which has the last word in a dispute."""


@runtime_checkable
class Inspectable(Protocol):
    """A network whose arithmetic is known in full, so that a proof can reason about it."""

    def weights(self) -> Weights[FloatArray]:
        """A float64 copy of the weights, which holds each of them exactly."""
