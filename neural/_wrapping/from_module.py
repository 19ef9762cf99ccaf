"""Making a network of a torch module, and holding it against the module's own forward pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from automata._shared.arrays import FloatArray, IntArray
from automata.alphabet import Alphabet
from automata.errors import InputError, OracleError
from automata.words import Words
from neural._running.devices import CPU, placement
from neural._running.failures import summary
from neural._running.outputs import margins_of, to_numpy
from neural._running.prefixes import run_margins
from neural._running.tokens import Tokens
from neural._wrapping.call_forward import Forward
from neural._wrapping.cell_source import CellNetwork, CellSource
from neural._wrapping.dataflow import is_plain
from neural._wrapping.read_layers import Trace, linear_heads, recurrent_parts, spliced_head, trace_weights
from neural.network import Network, RecurrentNetwork
from neural.protocols import RecurrentSource
from neural.weights import Weights

# Short, because a chaotic network blows rounding up along a long word. No length equals the batch size.
_PROBE_LENGTHS = (1, 2, 3, 4, 7)
_PROBE_BATCH = 6
_ADAPT = "if it is called in another way, give forward, a function from token ids [batch, time] to logits"
_FROM_START = "the empty word is judged from the start state"


def input_rows(module: nn.Module | None, k: int, ids_given: bool) -> tuple[int | None, int | None]:
    """How many tokens the module tells apart, and its padding token, where these can be seen."""
    parts = [] if module is None else list(module.modules())
    tables = [
        part for part in parts if isinstance(part, nn.Embedding) and part.num_embeddings > min(1, k - 1)
    ]
    if tables:
        # Positions and token types have tables too. The tokens' one usually comes first.
        table = max(tables, key=lambda table: table.num_embeddings) if ids_given else tables[0]
        return table.num_embeddings, table.padding_idx
    widths = [part.input_size for part in parts if isinstance(part, nn.RNNBase | nn.RNNCellBase)][:1]
    projections = [part for part in parts if isinstance(part, nn.Linear) and [part.out_features] == widths]
    widths += [part.in_features for part in projections if part.in_features in (k, k + 1)]
    fitting = [width for width in widths if width in (k, k + 1)]
    # A layer of width 1 is fed the id itself.
    return next(iter(fitting or [width for width in widths if width > 1]), None), None


def _probes(alphabet: Alphabet) -> Words:
    return Words.random(np.repeat(_PROBE_LENGTHS, _PROBE_BATCH), alphabet, seed=0)


def _calls(plain: Forward, rows: int | None, probabilities: bool | None) -> Iterator[Callable[[], Forward]]:
    """The ways in which a module may want to be called, the likeliest first."""
    assert plain.module is not None
    layers = [part for part in plain.module.modules() if isinstance(part, nn.RNNBase)]
    time_first = bool(layers) and not layers[0].batch_first
    embeds = any(isinstance(part, nn.Embedding) for part in plain.module.modules())
    widths = [None] if embeds or rows is None else [None, rows]
    places = dict.fromkeys([CPU, placement(plain.module)[0]])
    for one_hot, axis, place in product(widths, (time_first, not time_first), places):
        call = replace(plain, one_hot=one_hot, time_first=axis, lengths_on=place)
        yield partial(call.calibrated, probabilities)


def _apart(ours: FloatArray, theirs: FloatArray, forward: Forward, same_states: bool = False) -> IntArray:
    """The rows in which two sets of margins differ by more than rounding can explain.

    Where both come from the very same hidden states, only the head has rounded.
    """
    device, dtype = placement(forward.module, forward.device)
    left, right = (np.tanh(side / 2) if forward.probabilities else side for side in (ours, theirs))
    largest, eps = np.abs(right[np.isfinite(right)]).max(initial=0), torch.finfo(dtype).eps
    narrow = 2 * eps * (largest + forward.probabilities) if same_states else 16 * eps * (1 + largest)
    # A GPU may multiply float32 with ten bits of mantissa.
    slack = max(narrow, (2e-4 if device.type == "cpu" else 5e-3) * (1 + largest))
    return np.flatnonzero(~np.isclose(left, right, rtol=0, atol=slack, equal_nan=True))


def _difference(words: Words, ours: FloatArray, theirs: FloatArray, forward: Forward) -> str | None:
    wrong = _apart(ours, theirs, forward)
    if not len(wrong):
        return None
    at = wrong[0]
    return f"on the word {words.alphabet.show(words[at])} the margins are {theirs[at]:.6g} and {ours[at]:.6g}"


def check_against(source: RecurrentSource, forward: Forward) -> None:
    """Raise unless stepping gives the margins of the forward pass."""
    words = _probes(source.alphabet)
    if forward.empty_margin() is not None:
        words = Words.stack([words, Words.of([()], words.alphabet)])
    if difference := _difference(words, run_margins(source, words), forward.margins(words), forward):
        raise InputError(f"its forward pass differs from stepping through the word: {difference}")


def check_batches(alphabet: Alphabet, forward: Forward) -> Forward:
    """Raise unless a word has the same margin alone as in a batch."""
    words = _probes(alphabet)[-2 * _PROBE_BATCH :]
    alone = np.concatenate([forward.margins(words[row : row + 1]) for row in range(len(words))])
    if difference := _difference(words, alone, forward.margins(words), forward):
        raise InputError(
            f"a word's answer in a batch differs from its answer alone: {difference} "
            "(are the batch and time axes swapped, or is the pass random?)"
        )
    return forward


def first_that_works(
    plain: Forward,
    rows: int | None,
    probabilities: bool | None,
    build: Callable[[Forward], Network],
    cure: str,
) -> Network:
    """Try each way of calling the module until ``build`` accepts one."""
    failures = []
    with torch.random.fork_rng(devices=[]):
        for call in _calls(plain, rows, probabilities):
            fed = None
            try:
                fed = call()
                return build(fed)
            except Exception as error:  # A module that is fed the wrong thing may raise anything.
                failures.append((fed, error))
    # A call that ran says more than one that we stopped, and that more than one that the module refused.
    fed, cause = min(
        failures, key=lambda failure: (failure[0] is None, not isinstance(failure[1], InputError))
    )
    cure = cure if fed is not None else _ADAPT
    how = "" if fed is None else f" when fed {fed.describe()}"
    raise InputError(f"cannot wrap {type(plain.module).__name__}{how}: {summary(cause)}; {cure}") from cause


def forward_network(forward: Forward, alphabet: Alphabet, accepts_empty: bool | None) -> Network:
    """A membership oracle and no more."""
    check_batches(alphabet, forward)

    def margins(words: Words) -> FloatArray:
        if accepts_empty is None:
            return forward.margins(words)
        scores = forward.margins(words, lambda: 0.0)
        return np.where(words.lengths == 0, 1.0 if accepts_empty else -1.0, scores)

    return Network(alphabet, margins, module=forward.module, assumptions=forward.assumptions)


def recurrent_network(
    source: RecurrentSource, forward: Forward, kind: type[RecurrentNetwork] = RecurrentNetwork
) -> RecurrentNetwork:
    """A source with the forward pass that it agrees with."""
    check_against(source, forward)
    margins = partial(forward.margins, empty=lambda: float(source.margin(source.start(1))[0]))
    assumed = (*forward.assumptions, *[_FROM_START] * (forward.empty_margin() is None))
    return kind(source, margins, module=forward.module, assumptions=assumed)


def described_network(module: Any, alphabet: Alphabet, assumptions: tuple[str, ...] = ()) -> RecurrentNetwork:
    """The network of a module that states its own weights, and reads columns of its own alphabet."""
    ids = alphabet.columns_in(Alphabet(module.alphabet))
    order = None if np.array_equal(ids, np.arange(len(ids))) else ids.tolist()

    def describe() -> Weights[Tensor]:
        weights: Weights[Tensor] = module.describe()
        return replace(
            weights, alphabet=alphabet, inputs=weights.inputs if order is None else weights.inputs[order]
        )

    def call(columns: Tensor) -> Any:
        return module(columns, torch.full((len(columns),), columns.shape[1], device=columns.device))

    source = CellSource(alphabet, describe)
    forward = Forward(call, module, Tokens(tuple(ids.tolist()), assumptions=assumptions))
    return recurrent_network(source, forward, CellNetwork)


class _Watched:
    """The traced weights of a user's module, traced again if the module has changed since."""

    def __init__(
        self, module: nn.Module, trace: Callable[[], Weights[Tensor]], weights: Weights[Tensor]
    ) -> None:
        self._module, self._trace, self._weights = module, trace, weights
        self._seen = [tensor.detach().clone() for tensor in self._tensors()]

    def _tensors(self) -> list[Tensor]:
        return [*self._module.parameters(), *self._module.buffers()]

    def __call__(self) -> Weights[Tensor]:
        now = self._tensors()
        if len(now) != len(self._seen) or not all(map(_same, now, self._seen)):
            self._weights = self._trace()
            self._seen = [tensor.detach().clone() for tensor in now]
        return self._weights


def _same(left: Tensor, right: Tensor) -> bool:
    return left.device == right.device and left.dtype == right.dtype and torch.equal(left, right)


def _is_head(candidate: Weights[Tensor], trace: Trace, forward: Forward) -> bool:
    """Whether a linear layer gives the traced margins from the traced states, but for its own rounding.

    A proof is about this layer, so a threshold or a sign after it must not pass, however small the logits.
    """
    top, weight, bias = trace.outputs()[-1], candidate.head_weight, candidate.head_bias
    ours = margins_of(nn.functional.linear(top, weight, bias), False)
    if len(_apart(ours, trace.margins, forward, same_states=True)):
        return False
    sizes = to_numpy(nn.functional.linear(top.abs(), weight.abs(), bias.abs())).sum(axis=1)
    eps = max(torch.finfo(top.dtype).eps, torch.finfo(torch.float32).eps)
    left, right = (np.tanh(side / 2) if forward.probabilities else side for side in (ours, trace.margins))
    # Where a state has overflowed, the comparison is with NaN, and says nothing.
    with np.errstate(invalid="ignore"):
        return not (np.abs(left - right) > eps * ((top.shape[1] + 8) * sizes + 8)).any()


def _with_linear_head(forward: Forward, weights: Weights[Tensor], trace: Trace) -> Weights[Tensor] | None:
    """The weights with the head that gives the module's margins, on short words and the traced ones."""
    assert forward.module is not None
    for candidate in linear_heads(forward.module, weights) if is_plain(forward) else ():
        if _is_head(candidate, trace, forward):
            with suppress(InputError):
                check_against(CellSource(weights.alphabet, partial(replace, candidate)), forward)
                return candidate
    return None


def traced_network(forward: Forward, alphabet: Alphabet) -> RecurrentNetwork:
    """The network of an ordinary recurrent module."""
    assert forward.module is not None
    weights, trace = trace_weights(forward, alphabet)
    linear = _with_linear_head(forward, weights, trace)

    def retrace() -> Weights[Tensor]:
        fresh = trace_weights(forward, alphabet)
        found = fresh[0] if linear is None else _with_linear_head(forward, *fresh)
        if found is None:
            raise OracleError("the module has changed, and no longer has a linear head; wrap it again")
        return found

    watched = _Watched(forward.module, retrace, linear or weights)
    if linear is not None:
        return recurrent_network(CellSource(alphabet, watched), forward, CellNetwork)
    head = spliced_head(forward, trace.parts)
    network = recurrent_network(CellSource(alphabet, watched, head), forward)
    if len(_apart(to_numpy(head(trace.final_state())), trace.margins, forward, same_states=True)):
        raise InputError("on long words its output depends on more than the final hidden state")
    return network


def has_prefix_states(module: nn.Module) -> bool:
    parts = recurrent_parts(module)
    return bool(parts) and not any(getattr(part, "bidirectional", False) for part in parts)
