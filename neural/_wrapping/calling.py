"""Finding out how a module wants to be called."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product

import torch
from torch import nn

from automata.errors import InputError
from neural._running.arguments import Arguments, roles
from neural._running.devices import CPU, placement
from neural._running.failures import summary
from neural._running.forward import Forward
from neural._running.outputs import Readout
from neural._running.tokens import Tokens
from neural._wrapping.agreement import check_batches, ignores_the_word, reads_one_position

_ADAPT = "if it is called in another way, give forward, a function from token ids [batch, time] to logits"
_SPARE_ROWS = 4  # One-hot inputs may have this many rows beyond the tokens that are fed.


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
    if widths == [1]:  # Such a layer is fed the id itself.
        return None, None
    projections = [part for part in parts if isinstance(part, nn.Linear) and [part.out_features] == widths]
    if any(part.in_features == 1 for part in projections):
        return None, None
    widths += [part.in_features for part in projections if k <= part.in_features <= k + _SPARE_ROWS]
    fitting = [width for width in widths if width in (k, k + 1)]
    return next(iter(fitting or widths[::-1]), None), None


def _feeds(plain: Forward, rows: int | None, tokens_for: Callable[[int], Tokens]) -> Iterator[Forward]:
    """The forms in which the module may want its symbols."""
    assert plain.module is not None
    yield plain
    if any(isinstance(part, nn.Embedding) for part in plain.module.modules()):
        return
    least = plain.tokens.highest + 1
    for width in range(least, least + _SPARE_ROWS) if rows is None else [rows]:
        with suppress(InputError):
            tokens = tokens_for(width)
            readout = Readout.of(plain.readout.task, plain.readout.accept_class, tokens)
            yield replace(plain, feed="one-hot vectors", one_hot_width=width, tokens=tokens, readout=readout)
    if rows is None:
        yield replace(plain, feed="numbers with an axis of 1")
        yield replace(plain, feed="numbers")


def _calls(plain: Forward, rows: int | None, tokens_for: Callable[[int], Tokens]) -> Iterator[Forward]:
    """The ways in which a module may want to be called, the likeliest first."""
    assert plain.module is not None
    layers = [part for part in plain.module.modules() if isinstance(part, nn.RNNBase)]
    time_first = bool(layers) and not layers[0].batch_first
    named, feeds = roles(plain.function), list(_feeds(plain, rows, tokens_for))
    places = dict.fromkeys([CPU, placement(plain.module)[0]])
    masks: list[bool | float] = [True]
    for name in (name for name, role in named.items() if role == "mask"):
        masks = [False, 0.0, True, 1.0] if "pad" in name else [True, 1.0, False, 0.0]
    for mask, feed, axis, place in product(masks, feeds, (time_first, not time_first), places):
        yield replace(feed, time_first=axis, arguments=Arguments(place, mask))
    if "state" in named.values():
        yield from (replace(feed, stepwise=True) for feed in feeds)


def _word_by_word(calls: list[Forward]) -> Iterator[Forward]:
    """The same ways, for a module that takes one word at a time."""
    yield from (replace(call, batching="in batches of one") for call in calls)
    whole_words = [call for call in calls if not (call.time_first or call.stepwise)]
    yield from (replace(call, batching="with no batch axis") for call in whole_words)


def way_to_call(
    plain: Forward, rows: int | None, tokens_for: Callable[[int], Tokens], probabilities: bool | None
) -> Forward:
    """The first way of calling the module that gives each word an answer of its own."""
    failures: list[tuple[Forward | None, Exception]] = []
    with torch.random.fork_rng(devices=[]):
        try:
            calls = list(_calls(plain, rows, tokens_for))
        except InputError as error:
            calls, failures = [], [(None, error)]
        for call in (*calls, *_word_by_word(calls)):
            fed, is_batched = None, call.batching == "together"
            if not is_batched and any(ran for ran, _ in failures):
                break  # It takes batches, and mixes them up.
            try:
                fed = call.calibrated(probabilities)
                if "mask" in roles(fed.function).values() and ignores_the_word(fed):
                    raise InputError("with its mask filled in, it gives every word the same answer")
                if not is_batched and reads_one_position(fed):
                    continue  # It has taken the symbols for so many words.
                return check_batches(fed)
            except Exception as error:  # A module that is fed the wrong thing may raise anything.
                if is_batched or isinstance(error, InputError):
                    failures.append((fed, error))
    # A call that ran says more than one that we stopped, and that more than one that the module refused.
    fed, cause = min(
        failures, key=lambda failure: (failure[0] is None, not isinstance(failure[1], InputError))
    )
    how = "" if fed is None else f" when fed {fed.describe()}"
    raise InputError(f"cannot wrap {type(plain.module).__name__}{how}: {summary(cause)}; {_ADAPT}") from cause
