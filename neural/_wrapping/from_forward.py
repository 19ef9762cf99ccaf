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
from neural._graph import Task
from neural._running.borrowing import borrowed
from neural._running.devices import placement
from neural._running.failures import summary
from neural._running.forward import Forward
from neural._running.layout import OutputAxes
from neural._running.outputs import Readout
from neural._running.tokens import Tokens
from neural._tracing.expressions import NotRecurrent
from neural._wrapping.agreement import check_batches
from neural._wrapping.module_source import ModuleNetwork, module_network
from neural.network import NO_STATES, Network


@dataclass(frozen=True)
class ForwardScores:
    """The logits of a forward pass. ``otherwise`` scores the empty word if the pass cannot."""

    forward: Forward
    accepts_empty: bool | None = None
    otherwise: Callable[[], FloatArray] | None = None

    def __call__(self, words: Words) -> FloatArray:
        return self.forward.logits(words, self._empty_logits)

    def _empty_logits(self) -> FloatArray:
        if self.accepts_empty is not None:
            return np.array([1.0 if self.accepts_empty else -1.0])
        if (logits := self.forward.empty_logits()) is not None:
            return logits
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


def network_of(forward: Forward, accepts_empty: bool | None, subject: str | None = None) -> Network:
    """A recurrent network if the recurrence can be recovered, and otherwise an oracle that says why not."""
    try:
        if forward.module is None:  # Nothing would tell when the function's weights change.
            raise NotRecurrent("it is a function with no module; pass the module that it calls too")
        with torch.random.fork_rng(devices=[]):
            network = module_network(forward, accepts_empty, subject=subject)
    except NotRecurrent as reason:
        assumed = (*forward.assumptions, f"{NO_STATES}{reason}")
        return Network(
            forward.alphabet,
            ForwardScores(forward, accepts_empty),
            module=forward.module,
            assumptions=assumed,
            task=forward.readout.task,
            min_length=int(accepts_empty is None and forward.empty_logits() is None),
        )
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
    module: Any,
    alphabet: Alphabet,
    assumptions: tuple[str, ...] = (),
    subject: str | None = None,
    task: Task = "accept",
) -> ModuleNetwork:
    """The network of one of our own modules, which reads the columns of its own alphabet.

    As a language model, it has a logit for each of those columns, and then perhaps one for stopping.
    """
    own = Alphabet(module.alphabet)
    ids = tuple(alphabet.columns_in(own).tolist())
    with borrowed(module):
        width = module(torch.zeros(1, 1, dtype=torch.int64, device=placement(module)[0])).numel()
    tokens = Tokens(ids, stop=len(own) if width > len(own) else None)
    forward = Forward(
        module, module, alphabet, tokens, readout=Readout.of(task, 1, tokens), layout=OutputAxes(width=width)
    )
    try:
        forward.readout.check_width(width)
        return module_network(forward, None, assumptions, subject)
    except InputError as error:
        raise InputError(f"cannot wrap {type(module).__name__}: {error}") from None
    except NotRecurrent as reason:
        raise InputError(f"cannot wrap {type(module).__name__}: {reason}; give forward=module") from None
