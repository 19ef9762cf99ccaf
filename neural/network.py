"""A network as a membership oracle. Nothing here needs torch."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata.alphabet import Alphabet, Symbol, WordLike
from automata.errors import InputError, OracleError
from automata.words import Words, WordsLike
from neural._graph import Task
from neural._running.copying import copied, pickled
from neural._running.failures import shown
from neural._running.prefixes import batch_rows, logits_at, run_logits
from neural.protocols import RecurrentSource

__all__ = ["Network", "RecurrentNetwork"]

NO_STATES = "it has no hidden states, because "
"""The start of the assumption in which a wrapped model says so."""

ASSUMED_WIRING = "the assumed wiring"
"""The start of the subject of a verdict on a checkpoint, whose forward pass is our guess."""

_INSTEAD = {
    "classes": "gives classes and not yes or no; use query, logits or extract_moore",
    "next_symbol": "predicts symbols and does not judge words; use logits or extract_chain",
}

_Scoring: TypeAlias = Callable[[Words], FloatArray]


class Network:
    """A model that reads words, as made by ``wrap``, ``load_network`` and ``train``.

    Attributes:
        alphabet: The symbols.
        module: The torch module behind the network, or None.
        assumptions: One sentence for each thing that was assumed because the model could not tell it.
        task: ``"accept"``, ``"classes"`` or ``"next_symbol"``, as in ``wrap``.
        min_length: 1 if the model itself has no answer for the empty word, and otherwise 0.
    """

    _other_readings: Any = None
    """For a network from someone else's file, the other options that it could have been read with."""

    def __init__(
        self,
        alphabet: Iterable[Symbol],
        forward: _Scoring,
        *,
        module: Any = None,
        assumptions: Iterable[str] = (),
        task: Task = "accept",
        min_length: int = 0,
    ) -> None:
        self.task, self.min_length = task, min_length
        self.alphabet = Alphabet(alphabet)
        self.module = module
        self.assumptions = tuple(assumptions)
        self._forward = forward

    def _fastest(self, words: Words) -> FloatArray:
        return self._forward(words)

    def __getstate__(self) -> bytes:
        return pickled(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))

    def __deepcopy__(self, memo: dict[int, Any]) -> Network:
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(copied(vars(self), self.module, memo))
        return twin

    @property
    def device(self) -> Any:
        """The torch device that the module is on, or None without a module."""
        parameters = () if self.module is None else (*self.module.parameters(), *self.module.buffers())
        return parameters[0].device if parameters else None

    @property
    def output_alphabet(self) -> range | None:
        """The classes that ``query`` gives, or None unless the task is ``"classes"``."""
        return range(self.logits([]).shape[1]) if self.task == "classes" else None

    def query(self, words: WordsLike) -> Any:
        """Whether the network accepts each word or, for the task ``"classes"``, each word's class."""
        if self.task == "classes":
            return self.logits(words).argmax(axis=1)
        return self.margins(words) > 0

    def accepts(self, word: WordLike) -> bool:
        """Whether the network accepts one word. Use ``query`` for many."""
        return bool(self.margins([word])[0] > 0)

    def margins(self, words: WordsLike) -> FloatArray:
        """The logit of each word, or the second logit less the first. Above 0 accepts."""
        self._require_acceptor()
        return self.logits(words)[:, 0]

    def forward_margins(self, words: WordsLike) -> FloatArray:
        """The margins from the model's own forward pass, with no padding and no shared prefixes."""
        self._require_acceptor()
        return self.forward_logits(words)[:, 0]

    def logits(self, words: WordsLike) -> FloatArray:
        """A table with one row a word.

        For the task ``"accept"``, its one column is the margin. Otherwise there is a column for each class,
        or for each symbol of the alphabet and then one for stopping if the model has ``eos``, and each row
        is shifted so that its greatest entry is 0.
        """
        return self._score(self._fastest, words)

    def forward_logits(self, words: WordsLike) -> FloatArray:
        """The same from the model's own forward pass."""
        return self._score(self._forward, words)

    def _score(self, scoring: _Scoring, words: WordsLike) -> FloatArray:
        batch = Words.of(words, self.alphabet)
        if not len(batch):
            return (
                self._score(scoring, [self.alphabet[:1]])[:0] if self.task != "accept" else np.empty((0, 1))
            )
        logits = np.asarray(scoring(batch)).reshape(len(batch), -1)
        if np.count_nonzero(np.isnan(logits)):
            broken = np.flatnonzero(np.isnan(logits).any(axis=1))
            word = shown(self.alphabet, batch[broken[batch.lengths[broken].argmin()]])
            raise OracleError(f"the network's output is NaN on the word {word}; check its weights and inputs")
        return logits

    def _require_acceptor(self) -> None:
        if self.task != "accept":
            raise InputError(f"the network's task is {self.task!r}, so it {_INSTEAD[self.task]}")

    def __repr__(self) -> str:
        kind = "" if self.module is None else f" {type(self.module).__name__}"
        return f"<{type(self).__name__}{kind} over {self.alphabet}>"


class RecurrentNetwork(Network):
    """A network that is also a ``RecurrentSource``. Its queries compute each distinct prefix once."""

    def __init__(
        self,
        source: RecurrentSource,
        forward: _Scoring | None = None,
        *,
        module: Any = None,
        assumptions: Iterable[str] = (),
        task: Task = "accept",
        min_length: int = 0,
    ) -> None:
        self._source = source
        scoring = forward or partial(run_logits, source)
        super().__init__(
            source.alphabet, scoring, module=module, assumptions=assumptions, task=task, min_length=min_length
        )

    def _fastest(self, words: Words) -> FloatArray:
        return run_logits(self._source, words)

    @property
    def batch_rows(self) -> int:
        """How many words are stepped at once."""
        return batch_rows(self._source)

    def start(self, n: int) -> Any:
        """``n`` copies of the state before the first symbol."""
        return self._source.start(n)

    def step(self, state: Any, symbols: IntArray) -> Any:
        """The state after row ``i`` reads the alphabet's column ``symbols[i]``."""
        columns = np.asarray(symbols)
        if columns.size and (
            columns.dtype.kind not in "iu" or not 0 <= columns.min() <= columns.max() < len(self.alphabet)
        ):
            raise InputError(f"step takes columns of the alphabet, from 0 to {len(self.alphabet) - 1}")
        return self._source.step(state, columns)

    def select(self, state: Any, rows: IntArray) -> Any:
        """The given rows of a state, in that order."""
        return self._source.select(state, np.asarray(rows))

    def features(self, state: Any) -> FloatArray:
        """The state, with one row a word. For torch's layers it is each one's ``h``, and then its ``c``."""
        features = np.asarray(self._source.features(state))
        if np.isnan(features).any():
            raise OracleError("a hidden state of the network is NaN; check its weights and inputs")
        return features

    def margin(self, state: Any) -> FloatArray:
        """One score a row. Above 0 accepts."""
        self._require_acceptor()
        return self.logits_at(state)[:, 0]

    def logits_at(self, state: Any) -> FloatArray:
        """The ``logits`` of the words that led to a state."""
        logits = logits_at(self._source, state).astype(np.float64)
        if np.isnan(logits).any():
            raise OracleError("the network's output is NaN; check its weights and inputs")
        return logits


def as_oracle(network: Any) -> Any:
    """An object with ``alphabet`` and ``query``. A bare ``RecurrentSource`` gains them and stays a source."""
    if isinstance(network, Network) or (hasattr(network, "query") and hasattr(network, "alphabet")):
        return network
    if isinstance(network, RecurrentSource):
        _check_shapes(network)
        return RecurrentNetwork(network)
    if hasattr(network, "state_dict"):
        raise InputError("this is a bare torch module; pass neural.wrap(module, alphabet)")
    if hasattr(network, "network"):
        raise InputError("this is the result of training; pass its .network")
    if callable(network):
        raise InputError("this is a bare function; pass automata.oracles.FunctionOracle(function, alphabet)")
    raise InputError(
        f"a {type(network).__name__} is not a network: it needs an alphabet, and either query(words) "
        "or start, step, select, features and margin"
    )


def _check_shapes(source: RecurrentSource) -> None:
    state = source.select(source.start(2), np.array([0, 1, 0]))
    margin, features = np.shape(source.margin(state)), np.shape(source.features(state))
    if margin != (3,):
        raise OracleError(f"margin must give one number a row, but for 3 rows its shape is {margin}")
    if len(features) != 2 or features[0] != 3:
        raise OracleError(f"features must give one vector a row, but for 3 rows its shape is {features}")
