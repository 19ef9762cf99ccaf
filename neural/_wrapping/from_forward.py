"""Making a network of a torch module or a forward function: with hidden states if it has any."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from automata._shared.arrays import FloatArray
from automata.alphabet import Alphabet
from automata.errors import InputError, OracleError
from automata.words import Words
from neural._running.failures import summary
from neural._running.forward import Forward
from neural._running.tokens import Tokens
from neural._tracing.expressions import NotRecurrent
from neural._wrapping.agreement import check_batches
from neural._wrapping.module_source import ModuleNetwork, module_network
from neural.network import NO_STATES, Network


@dataclass(frozen=True)
class ForwardScores:
    """The margins of a forward pass. ``otherwise`` scores the empty word if the pass cannot."""

    forward: Forward
    accepts_empty: bool | None = None
    otherwise: Callable[[], float] | None = None

    def __call__(self, words: Words) -> FloatArray:
        return self.forward.margins(words, self._empty_margin)

    def _empty_margin(self) -> float:
        if self.accepts_empty is not None:
            return 1.0 if self.accepts_empty else -1.0
        if (margin := self.forward.empty_margin()) is not None:
            return margin
        if self.otherwise is not None:
            return self.otherwise()
        raise OracleError(
            "the forward pass gives no answer for the empty word (it fails, or gives NaN); "
            "give the model's bos or empty token, or call wrap with accepts_empty=True or False "
            "(for the command line, in your factory)"
        )


def checked_function(forward: Forward, probabilities: bool | None) -> Forward:
    """A user's own forward function, once it has answered for some words."""
    try:
        return check_batches(forward.calibrated(probabilities))
    except Exception as error:
        raise InputError(
            f"cannot use the forward function: {summary(error)}; it must take a LongTensor of ids "
            "[batch, time] to logits, and a function of one word goes to automata.oracles.FunctionOracle"
        ) from error


def network_of(forward: Forward, accepts_empty: bool | None) -> Network:
    """A recurrent network if the recurrence can be recovered, and otherwise an oracle that says why not."""
    try:
        if forward.module is None:  # Nothing would tell when the function's weights change.
            raise NotRecurrent("it is a function with no module; pass the module that it calls too")
        with torch.random.fork_rng(devices=[]):
            network = module_network(forward, accepts_empty)
    except NotRecurrent as reason:
        assumed = (*forward.assumptions, f"{NO_STATES}{reason}")
        scores = ForwardScores(forward, accepts_empty)
        return Network(forward.alphabet, scores, module=forward.module, assumptions=assumed)
    _check_special_tokens(network, forward.tokens)
    return network


def _check_special_tokens(network: ModuleNetwork, tokens: Tokens) -> None:
    """Refuse guessed token ids among which is a token that the module adds itself."""
    weights = network._source.reading().graph.weights
    if weights is not None and tokens.guessed:
        for verb, token, given in (("begins", weights.begin, tokens.bos), ("ends", weights.end, tokens.eos)):
            if token is not None and given is None and np.isclose(weights.inputs, token).all(axis=1).any():
                raise InputError(
                    f"the module {verb} each word with a token that was taken for a symbol's; give token_ids"
                )


def described_network(
    module: Any, alphabet: Alphabet, assumptions: tuple[str, ...] = (), subject: str | None = None
) -> ModuleNetwork:
    """The network of one of our own modules, which reads the columns of its own alphabet."""
    ids = tuple(alphabet.columns_in(Alphabet(module.alphabet)).tolist())
    try:
        return module_network(Forward(module, module, alphabet, Tokens(ids)), None, assumptions, subject)
    except NotRecurrent as reason:
        raise InputError(f"cannot wrap {type(module).__name__}: {reason}; give forward=module") from None
