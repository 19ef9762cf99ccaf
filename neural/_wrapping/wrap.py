"""``wrap``: any model as a ``Network``."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from automata.alphabet import Symbol
from automata.errors import InputError
from neural._running.outputs import Readout, checked_task
from neural._running.tokens import TokenIds, checked_alphabet, resolve_tokens
from neural._wrapping.step_functions import FunctionSource, numpy_calibrated
from neural.network import Network, RecurrentNetwork


def wrap(
    module: Any,
    alphabet: Iterable[Symbol],
    *,
    token_ids: TokenIds | None = None,
    bos: int | None = None,
    eos: int | None = None,
    empty_token: int | None = None,
    accept_class: int = 1,
    task: str = "accept",
    device: Any = None,
    start: Callable[[int], Any] | None = None,
    step: Callable[[Any, Any], Any] | None = None,
    output: Callable[[Any], Any] | None = None,
    forward: Callable[..., Any] | None = None,
    probabilities: bool | None = None,
    accepts_empty: bool | None = None,
) -> Network:
    """Make a model a membership oracle and, if it is recurrent, a source of hidden states.

    A torch module needs only its alphabet. Its recurrence is recovered by tracing the forward pass, and
    checked against that pass. If it has none, ``assumptions`` says why. The module is never changed, and
    the network follows later changes to its weights.

    Args:
        module: A torch module. With ``step`` or ``forward`` it may be None.
        alphabet: The symbols.
        token_ids: Each symbol's id, in the alphabet's order or as a dict. By default k input rows mean
            0 to k - 1. Further rows are the special tokens', and one may be for padding.
        bos: A token to feed before every word.
        eos: A token to feed after every word. For a language model, it is the logit for stopping instead.
        empty_token: A token to feed in place of the empty word.
        accept_class: The class that means a member. With 0, a single logit accepts when it is below 0.
        task: What the logits mean. ``"accept"``: one or two say whether the word is a member.
            ``"classes"``: the greatest, at the word's last position, names its class. ``"next_symbol"``:
            there is one for each token that could come next.
        device: Where to run. On another device than the module's own, a copy runs.
        start, step, output: For any other recurrent model: ``start(n)`` gives ``n`` start states,
            ``step(state, ids)`` the next ones, and ``output(state)`` the logits of each row. A state is
            a torch, NumPy or JAX array, or a tuple of them, with the batch first.
        forward: For a model that is called in its own way: a function from a LongTensor of ids
            ``[batch, time]``, never padded, to the logits. It is traced like a module.
        probabilities: Whether the outputs are probabilities. A final torch sigmoid or softmax is noticed.
        accepts_empty: The answer for the empty word, in place of the model's own.
    """
    alphabet, task = checked_alphabet(alphabet), checked_task(task)
    if accepts_empty is not None and task != "accept":
        raise InputError(f"accepts_empty has no meaning for the task {task!r}; leave it out")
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

    if token_ids is not None and not isinstance(token_ids, Mapping) and not hasattr(token_ids, "tolist"):
        token_ids = list(token_ids)
    tokens_for = partial(
        resolve_tokens,
        alphabet,
        token_ids=token_ids,
        bos=bos,
        empty_token=empty_token,
        eos=eos,
        feeds_eos=task != "next_symbol",
    )
    if start and step and output:
        _refuse_accepts_empty(accepts_empty)
        rows, padding = _embedding_rows(module, token_ids)
        tokens = tokens_for(rows, padding=padding)
        source = FunctionSource(alphabet, tokens, start, step, output, Readout.of(task, accept_class, tokens))
        return _stepped(source, module, forward, probabilities)

    # These need torch, which step functions do not.
    from neural._running.devices import on_device, resolve_device
    from neural._running.forward import Forward
    from neural._wrapping.calling import input_rows, way_to_call
    from neural._wrapping.from_forward import checked_function, described_network, network_of
    from neural._wrapping.module_source import SelfDescribing

    where, calls_module = (
        None if device is None else resolve_device(device),
        forward is None or forward is module,
    )
    module = None if module is None else on_device(module, where)
    if forward is None and isinstance(module, SelfDescribing):
        _refuse_accepts_empty(accepts_empty)
        if any(option is not None for option in (token_ids, bos, eos, empty_token)) or accept_class != 1:
            raise InputError("this model knows its own tokens; leave out token_ids, bos, eos and the like")
        return described_network(module, alphabet, task=task)

    if isinstance(module, sys.modules["torch"].nn.DataParallel) and calls_module:
        module = module.module  # It only spreads batches over devices, along an axis that it cannot know.
    rows, padding = input_rows(module, len(alphabet), token_ids is not None)
    function: Any = module if calls_module and module is not None else forward
    tokens = tokens_for(rows, padding=padding)
    call = Forward(function, module, alphabet, tokens, where, Readout.of(task, accept_class, tokens))
    if function is module:
        return network_of(way_to_call(call, rows, tokens_for, probabilities), accepts_empty)
    return network_of(checked_function(call, probabilities), accepts_empty)


def _refuse_accepts_empty(accepts_empty: bool | None) -> None:
    if accepts_empty is not None:
        raise InputError("this network judges the empty word itself; leave out accepts_empty")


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
    network = partial(RecurrentNetwork, task=source.readout.task)
    if forward is None and "torch" not in sys.modules:
        source = numpy_calibrated(source, probabilities)
        return network(source, assumptions=source.assumptions())

    from neural._running.borrowing import borrowed
    from neural._running.forward import Forward
    from neural._running.watching import Watcher
    from neural._wrapping.agreement import difference_from_stepping
    from neural._wrapping.from_forward import ForwardScores, checked_function

    source = replace(source, context=partial(borrowed, module))
    state = source.start(7)
    for symbols in np.random.default_rng(0).integers(len(source.alphabet), size=(4, 7)):
        state = source.step(state, symbols)
    with Watcher() as watcher:
        outputs = source.outputs(state)
    if hasattr(outputs, "element_size"):
        source = source.with_scale(watcher.scale_of(outputs, probabilities, source.readout.task))
    else:
        source = numpy_calibrated(source, probabilities)
    if forward is None and module is None:
        return network(source, assumptions=source.assumptions())

    call = Forward(forward or module, module, source.alphabet, source.tokens, None, source.readout)
    try:
        call = checked_function(call, probabilities)
    except InputError:
        if forward is not None:
            raise
        unchecked = (
            "the step function is right; the module's forward pass does not take token ids [batch, time]"
        )
        return network(source, module=module, assumptions=(*source.assumptions(), unchecked))
    assumed, reads_empty_word = call.assumptions, call.empty_logits() is not None
    if difference := difference_from_stepping(source, call, reads_empty_word):
        raise InputError(difference)
    if not reads_empty_word:
        assumed += ("the empty word is judged from the start state",)
    scores = ForwardScores(call, otherwise=source.empty_logits)
    return network(source, scores, module=module, assumptions=assumed)
