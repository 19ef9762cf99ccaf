"""From a forward pass to its step graph."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from automata._shared.arrays import FloatArray, IntArray
from neural._graph import Builder, Output, Program, StepGraph, graph_of
from neural._running.forward import Forward
from neural._tracing.expressions import COUNTER, TABLE, Expressions, NotRecurrent
from neural._tracing.passes import Pass, Tracer
from neural._tracing.plain_layers import plain_weights
from neural._tracing.recurrence import Recurrence, find_recurrence
from neural._tracing.terms import Terms
from neural._tracing.vectorize import vectorize

# The age at which to read the step, and the longest word to trace. The first serves a model that looks
# back over 4 symbols, as a short convolution does, and the second one that looks back over 17.
_ATTEMPTS = ((4, 10), (17, 36))
_SMALL_TRACE = 2**19  # After a failure with more nodes than this, no longer words are traced.
_COUNT = "a count of the symbols"


@dataclass(frozen=True)
class Recovery:
    """A graph that is the forward pass's own expression for all the words of 1 to ``length`` symbols.

    ``doubts`` are the reasons to think that other words, or later calls, go otherwise.
    """

    graph: StepGraph
    length: int
    doubts: tuple[str, ...]
    parameters: tuple[torch.Tensor, ...]


def recover(forward: Forward, with_empty_word: bool) -> Recovery:
    """The step graph of a forward pass. Raises ``NotRecurrent`` with the reason if it has none."""
    tracer, passes = Tracer(forward), dict[int, Pass]()
    for age, longest in _ATTEMPTS:
        for length in range(longest, -1 if with_empty_word else 0, -1):
            if length not in passes:
                passes[length] = tracer.trace(length)
        try:
            graph = _graph(tracer, passes, age)
            break
        except NotRecurrent:
            if (age, longest) == _ATTEMPTS[-1] or len(tracer.expressions) > _SMALL_TRACE:
                raise
    length = longest if len(tracer.expressions) <= _SMALL_TRACE else 3
    among = tracer.trace(length, batch=3)
    for logits in among.logits, among.last_logits:
        if not tracer.expressions.are_same(logits, passes[length].logits):
            raise NotRecurrent("what it computes for a word depends on the other words of the batch")
    return Recovery(graph, longest, tuple(_doubts(tracer, passes, graph)), tuple(tracer.parameters.values()))


def _doubts(tracer: Tracer, passes: dict[int, Pass], graph: StepGraph) -> Iterator[str]:
    try:
        forgets = tracer.expressions.are_same(tracer.trace(3, again=True).logits, passes[3].logits)
    except NotRecurrent:
        forgets = False
    if not forgets:
        yield (
            "it keeps a state from one call to the next, and each word starts from the one that it holds "
            "now; give forward, a function that resets that state and then calls the module"
        )
    yield from tracer.operators.blind_spots.escapes
    if _COUNT not in graph.inexact:
        longest = max(passes)
        changes = passes[longest].fixed_work ^ passes[longest - 1].fixed_work
        yield from sorted({f"{site} computes with the length" for site, _ in changes})


def _graph(tracer: Tracer, passes: dict[int, Pass], age: int) -> StepGraph:
    e, flipped = tracer.expressions, tracer.forward.readout.accept_class == 0
    precisions = sorted(
        tracer.operators.precisions or ["float32"], key=lambda name: getattr(torch, name).itemsize
    )
    weights = plain_weights(tracer, passes, precisions[0]) if len(precisions) == 1 else None
    if weights is not None:
        weight, bias = _oriented(weights.head_weight, weights.head_bias, flipped)
        return graph_of(replace(weights, head_weight=weight, head_bias=bias), tracer.forward.readout.task)

    # The layers' own states keep their usual order.
    states = [
        state for run in passes[max(passes)].layers for state in run.states if e.ages[state].max() == age
    ]
    logits = {length: each.logits for length, each in passes.items() if length}
    recurrence = find_recurrence(e, logits, age, np.concatenate([np.empty(0, np.int32), *states]))
    start, step = _with_bookkeeping(e, recurrence)
    used = e.reachable(step)
    columns = np.unique(e.operands(used[e.kinds(used) == TABLE])[:, 1]).tolist()
    inexact = [f"arithmetic in both {' and '.join(precisions)}"] if len(precisions) > 1 else []

    def program(nodes: IntArray, n_slots: int, columns: Sequence[int] = ()) -> Program:
        terms = Terms(e, nodes)
        inexact.extend(terms.inexact)
        return vectorize(terms, n_slots, columns)

    output = _split_head(program(recurrence.output, len(step)), flipped)
    return StepGraph(
        alphabet=tracer.forward.alphabet,
        inputs=np.reshape([e.columns[column] for column in columns], (-1, len(e.columns[0]))).T,
        start=program(start, 0),
        step=program(step, len(step), columns),
        output=output,
        empty=_split_head(program(passes[0].logits, len(step)), flipped) if 0 in passes else output,
        precision=precisions[-1],
        inexact=tuple(dict.fromkeys(inexact)),
        task=tracer.forward.readout.task,
    )


def _with_bookkeeping(e: Expressions, recurrence: Recurrence) -> tuple[IntArray, IntArray]:
    """The start and the step, with a slot that says whether a step was taken, and one that counts them."""
    start, step, one = recurrence.start, recurrence.step, e.constant(1)
    if recurrence.first is not None:
        has_started = e.apply("lt", e.constant(0.5), e.slot(np.array(len(step))))
        step = np.append(e.apply("where", has_started, step, recurrence.first), one)
    if (e.kinds(e.reachable(np.append(step, recurrence.output))) == COUNTER).any():
        count = e.apply("add", e.slot(np.array(len(step))), one)
        step = np.append(step, e.fused(count, _COUNT))
    if not len(step):
        raise NotRecurrent("its answer does not depend on the word")
    return np.append(start, e.constant(np.zeros(len(step) - len(start)))), step


def _split_head(program: Program, flipped: bool) -> Output:
    """The program with its last linear layer set apart, or with the identity for one."""
    for instruction, filled in list(program)[-1:]:
        if instruction.operation == "linear" and np.array_equal(program.outputs, np.r_[filled]):
            rest = Program(program.n_inputs, program.instructions[:-1], instruction.operands[0])
            return Output(rest, *_oriented(instruction.matrix, instruction.values, flipped))
    n = len(program.outputs)
    return Output(program, *_oriented(np.eye(n), np.zeros(n), flipped))


def _oriented(weight: FloatArray, bias: FloatArray, flipped: bool) -> tuple[FloatArray, FloatArray]:
    if not flipped:
        return weight, bias
    return (weight[::-1], bias[::-1]) if len(bias) == 2 else (-weight, -bias)


def with_empty_logits(graph: StepGraph, logits: FloatArray) -> StepGraph:
    """The same graph, with these logits for the empty word."""
    builder = Builder(graph.width)
    empty = Output(builder.finish(builder.constant(logits)), np.eye(len(logits)), np.zeros(len(logits)))
    return replace(graph, empty=empty, weights=None)
