"""The three tasks in one form: a network gives each word an *answer*, and so does a machine.

An answer is yes or no, a class, or the set of what a language model allows next.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from automata._shared.arrays import BoolArray, FloatArray
from automata.alphabet import Alphabet, Symbol
from automata.dfa import DFA
from automata.languages import Dyck
from automata.moore import Moore
from automata.oracles import ask
from automata.words import Words
from extract._classes import ask_outputs
from extract._diagnostics.generated import continuation_scores
from extract._network import Answers, own_margins
from neural._graph import Task
from neural._running import logits_at
from neural.network import Network
from neural.protocols import RecurrentSource, Scorer

Specification: TypeAlias = DFA | Moore | Dyck
Replies: TypeAlias = NDArray[Any]
"""A row for each word: the network's logits or, if it shows none, its answer."""


class TaskView(ABC):
    """How a network's replies become answers.

    Attributes:
        source: The network, if it can be stepped.
        has_margins: Whether its replies are logits.
        threshold: For a language model, the probability above which it allows a symbol.
    """

    task: ClassVar[Task]
    threshold: float | None = None

    def __init__(self, network: Any, has_margins: bool, steps: bool) -> None:
        self.network, self.alphabet, self.has_margins = network, Alphabet(network.alphabet), has_margins
        self.source: RecurrentSource | None = network if steps else None

    def replies(self, words: Words) -> Replies:
        """By the fastest route."""
        return np.asarray(self.network.logits(words))

    def own_replies(self, words: Words) -> Replies:
        """From the network's own forward pass, which has the last word."""
        return np.asarray(self.network.forward_logits(words))

    def replies_at(self, state: Any) -> Replies:
        return logits_at(self.network, state)

    @abstractmethod
    def answers(self, replies: Replies) -> Answers: ...

    @abstractmethod
    def margins(self, replies: Replies, expected: Answers) -> FloatArray:
        """Above 0, an acceptor accepts, and any other network gives the expected answer."""

    def answering(self, machine: Any) -> Any:
        """The machine on the same states whose ``query`` gives answers."""
        return machine


class Acceptance(TaskView):
    task = "accept"

    def __init__(self, network: Any) -> None:
        super().__init__(network, isinstance(network, Scorer), isinstance(network, RecurrentSource))

    def replies(self, words: Words) -> Replies:
        if self.has_margins:
            return np.reshape(self.network.margins(words), (-1, 1))
        return np.where(ask(self.network, words), 1.0, -1.0)[:, None]

    def own_replies(self, words: Words) -> Replies:
        return own_margins(self.network, words)[:, None]

    def answers(self, replies: Replies) -> Answers:
        return np.asarray(replies[:, 0] > 0)

    def margins(self, replies: Replies, expected: Answers) -> FloatArray:
        return replies[:, 0]


class Classification(TaskView):
    task = "classes"

    def __init__(self, network: Any) -> None:
        has_logits = isinstance(network, Network)
        super().__init__(network, has_logits, has_logits and isinstance(network, RecurrentSource))

    def replies(self, words: Words) -> Replies:
        return super().replies(words) if self.has_margins else ask_outputs(self.network, words)[:, None]

    def own_replies(self, words: Words) -> Replies:
        return super().own_replies(words) if self.has_margins else self.replies(words)

    def answers(self, replies: Replies) -> Answers:
        return np.asarray(replies.argmax(axis=1) if self.has_margins else replies[:, 0])

    def margins(self, replies: Replies, expected: Answers) -> FloatArray:
        is_expected = np.arange(replies.shape[1]) == expected[:, None]
        return np.asarray(replies[is_expected] - np.where(is_expected, -np.inf, replies).max(axis=1))


class Prediction(TaskView):
    """An answer is a text of zeros and ones: a flag for each symbol, and perhaps one for stopping."""

    task = "next_symbol"
    threshold: float

    def __init__(self, network: Network, threshold: float) -> None:
        super().__init__(network, has_margins=True, steps=isinstance(network, RecurrentSource))
        self.threshold, self._choices = threshold, network.logits([]).shape[1]

    def answers(self, replies: Replies) -> Answers:
        return _flags(continuation_scores(replies, self.threshold) > 0)

    def margins(self, replies: Replies, expected: Answers) -> FloatArray:
        wanted = expected.astype(f"S{self._choices}").view(np.uint8).reshape(replies.shape) == ord("1")
        return np.asarray(
            (np.where(wanted, 1, -1) * continuation_scores(replies, self.threshold)).min(axis=1)
        )

    def answering(self, machine: DFA) -> Moore:
        allowed = np.column_stack([machine.live_states()[machine.transitions], machine.accepting])
        outputs = _flags(allowed[:, : self._choices])
        return Moore._adopt(machine.transitions, outputs, machine.alphabet, machine.start)


def _flags(allowed: BoolArray) -> Answers:
    digits = np.ascontiguousarray(allowed + np.uint8(ord("0")))
    return digits.view(f"S{allowed.shape[1]}")[:, 0].astype(str).astype(object)


def continuations(answer: str, alphabet: Alphabet) -> tuple[Symbol | None, ...]:
    """The symbols that a language model's answer allows, with None for stopping."""
    return tuple(choice for choice, flag in zip((*alphabet, None), answer, strict=False) if flag == "1")
