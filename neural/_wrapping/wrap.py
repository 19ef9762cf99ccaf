"""``wrap``: any model as a ``Network``."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from automata.alphabet import Symbol
from automata.errors import InputError
from neural._running.failures import summary
from neural._running.outputs import require_logits, to_numpy
from neural._running.tokens import TokenIds, checked_alphabet, resolve_tokens
from neural._wrapping.step_functions import FunctionSource
from neural.network import Network, RecurrentNetwork


def wrap(
    module: Any,
    alphabet: Iterable[Symbol],
    *,
    token_ids: TokenIds | None = None,
    bos: int | None = None,
    empty_token: int | None = None,
    device: Any = None,
    start: Callable[[int], Any] | None = None,
    step: Callable[[Any, Any], Any] | None = None,
    output: Callable[[Any], Any] | None = None,
    forward: Callable[..., Any] | None = None,
    probabilities: bool | None = None,
    accepts_empty: bool | None = None,
) -> Network:
    """Make a model a membership oracle and, if it is recurrent, a source of hidden states.

    An ordinary torch module needs only its alphabet. Its wiring is read from one forward pass, and the
    result is checked against that pass. The module is never changed, and the network follows later
    changes to its weights.

    Args:
        module: A torch module. With ``step`` or ``forward`` it may be None.
        alphabet: The symbols.
        token_ids: Each symbol's id, in the alphabet's order or as a dict. By default k input rows mean
            0 to k - 1, and k + 1 rows mean all but the padding token, which is 0 unless the model says.
        bos: A token to feed before every word.
        empty_token: A token to feed in place of the empty word.
        device: Where to run. On another device than the module's own, a copy runs.
        start, step, output: For any other recurrent model: ``start(n)`` gives ``n`` start states,
            ``step(state, ids)`` the next ones, and ``output(state)`` one or two logits a row. A state is
            a torch, NumPy or JAX array, or a tuple of them, with the batch first.
        forward: For a model that is called in its own way: a function from a LongTensor of ids
            ``[batch, time]``, never padded, to one or two logits a word. Unless it turns out to run the
            module's layers as a plain recurrence, the network is a membership oracle alone.
        probabilities: Whether the outputs are probabilities. A final torch sigmoid or softmax is noticed.
        accepts_empty: The answer for the empty word, for a model without prefix states.
    """
    alphabet = checked_alphabet(alphabet)
    steps = (start, step, output)
    if any(part is not None for part in steps) and not all(map(callable, steps)):
        raise InputError(
            "start, step and output go together, and each is a function; start(n) gives n states"
        )
    if not hasattr(module, "state_dict"):
        if callable(module) and forward is None and step is None:
            forward = module
        elif forward is None and step is None:
            raise InputError(f"cannot wrap a {type(module).__name__}; give a torch module, step or forward")
        module = None
    elif device is not None and (step or forward):
        _require_in_place(module, device)

    if start and step and output:
        _refuse_accepts_empty(accepts_empty)
        rows, padding = _embedding_rows(module, token_ids)
        tokens = resolve_tokens(alphabet, rows, token_ids, bos, empty_token, padding)
        return _stepped(FunctionSource(alphabet, tokens, start, step, output), module, forward, probabilities)

    from neural._models.classifier import Classifier
    from neural._running.devices import on_device, resolve_device
    from neural._wrapping import from_module
    from neural._wrapping.call_forward import Forward
    from neural._wrapping.from_weights import Rebuilt

    where = None if device is None else resolve_device(device)
    module = None if module is None else on_device(module, where)
    special = (token_ids, bos, empty_token)
    if forward is None and isinstance(module, Classifier | Rebuilt):
        _refuse_accepts_empty(accepts_empty)
        if any(option is not None for option in special):
            raise InputError("this model knows its own tokens; leave out token_ids, bos and empty_token")
        return from_module.described_network(module, alphabet)

    rows, padding = from_module.input_rows(module, len(alphabet), token_ids is not None)
    plain = Forward(forward or module, module, resolve_tokens(alphabet, rows, *special, padding), where)
    oracle_only = partial(from_module.forward_network, alphabet=alphabet, accepts_empty=accepts_empty)
    traced = partial(from_module.traced_network, alphabet=alphabet)
    recurrent = module is not None and from_module.has_prefix_states(module)
    if forward is not None:
        try:
            call = from_module.check_batches(alphabet, plain.calibrated(probabilities))
        except Exception as error:
            if forward is not module:
                raise _unusable(error) from error
        else:
            if recurrent and accepts_empty is None:
                with suppress(InputError):
                    return traced(call)
            return oracle_only(call)
    attempt = partial(from_module.first_that_works, plain, rows, probabilities)
    if forward is not None or not recurrent:
        return attempt(oracle_only, "give a forward function from token ids [batch, time] to logits")
    _refuse_accepts_empty(accepts_empty)
    return attempt(
        traced, "give start, step and output functions, or forward=module for membership queries alone"
    )


def _unusable(error: Exception) -> InputError:
    return InputError(
        f"cannot use the forward function: {summary(error)}; it must take a LongTensor of ids [batch, time] "
        "to logits, and a function of one word goes to automata.oracles.FunctionOracle instead"
    )


def _refuse_accepts_empty(accepts_empty: bool | None) -> None:
    if accepts_empty is not None:
        raise InputError("a recurrent network judges the empty word itself; leave out accepts_empty")


def _require_in_place(module: Any, device: Any) -> None:
    from neural._running.devices import placement, resolve_device

    wanted = resolve_device(device)
    if placement(module, wanted)[0] != wanted:
        raise InputError(f"your functions call the module itself, so move it to {wanted} before you wrap it")


def _embedding_rows(module: Any, token_ids: TokenIds | None) -> tuple[int | None, int | None]:
    """The rows and padding of the module's one embedding. Without one, the functions get the columns."""
    parts = () if module is None or token_ids is not None else module.modules()
    tables = [part for part in parts if hasattr(part, "num_embeddings")]
    return (tables[0].num_embeddings, tables[0].padding_idx) if len(tables) == 1 else (None, None)


def _stepped(
    source: FunctionSource, module: Any, forward: Callable[..., Any] | None, probabilities: bool | None
) -> Network:
    """The network of a user's step functions, checked against a forward pass if there is one to call."""
    assumed = source.tokens.assumptions
    if forward is None and "torch" not in sys.modules:
        return RecurrentNetwork(_numpy_calibrated(source, probabilities), assumptions=assumed)

    from neural._wrapping import from_module
    from neural._wrapping.call_forward import Forward, borrowed
    from neural._wrapping.watching import Watcher

    source = replace(source, context=partial(borrowed, module))
    state = source.start(7)
    for symbols in np.random.default_rng(0).integers(len(source.alphabet), size=(4, 7)):
        state = source.step(state, symbols)
    with Watcher() as watcher:
        outputs = source.outputs(state)
    if probabilities is None and hasattr(outputs, "element_size"):
        source = replace(source, probabilities=watcher.saw_probabilities(outputs))
    else:
        source = _numpy_calibrated(source, probabilities)

    if forward is not None or module is not None:
        call = Forward(forward or module, module, source.tokens)
        try:
            call = from_module.check_batches(source.alphabet, call.calibrated(probabilities))
        except Exception as error:
            if forward is not None:
                raise _unusable(error) from error
            assumed += (
                "the step function is right; the module's forward pass does not take token ids [batch, time]",
            )
        else:
            return from_module.recurrent_network(source, call)
    return RecurrentNetwork(source, module=module, assumptions=assumed)


def _numpy_calibrated(source: FunctionSource, probabilities: bool | None) -> FunctionSource:
    """Outside torch a sigmoid cannot be seen, so only the range of the outputs can tell."""
    if probabilities is None:
        rng, state, seen = np.random.default_rng(0), source.start(64), []
        for _ in range(12):
            seen.append(to_numpy(source.outputs(state)))
            state = source.step(state, rng.integers(len(source.alphabet), size=64))
        if seen[0].size == 64:
            require_logits(np.array(seen))
    return replace(source, probabilities=bool(probabilities))
