"""A torch module as a source of hidden states, through a step graph that follows changes to it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
from torch import Tensor, nn

from automata._shared.arrays import FloatArray
from automata.errors import InputError, OracleError
from automata.words import Words
from neural._graph import Link, StepGraph, graph_of
from neural._running.borrowing import MODULE_LOCK, same_tensors
from neural._running.contents import Contents
from neural._running.devices import placement, reduced_precision
from neural._running.forward import Forward
from neural._running.graph_source import GraphSource, Machine
from neural._running.long_words import bytes_a_symbol
from neural._running.outputs import to_numpy
from neural._running.prefixes import run_logits
from neural._tracing.expressions import NotRecurrent
from neural._tracing.lengths import LengthTest
from neural._tracing.recover import recover, with_empty_logits
from neural._wrapping.agreement import difference_from_stepping
from neural.network import RecurrentNetwork
from neural.weights import Weights

_TRIAL_LENGTHS = np.full(16, 10)


@runtime_checkable
class SelfDescribing(Protocol):
    """One of our own modules, which states its weights and reads the columns of its own alphabet."""

    def describe(self) -> Weights[Tensor]: ...

    def _is_as_described(self) -> bool:
        """Whether the forward pass is still ours, and the description complete."""


def is_unaltered(module: nn.Module) -> bool:
    """Whether no hook, parametrization or replaced method stands between a module and its class."""
    everywhere = nn.modules.module._global_forward_hooks, nn.modules.module._global_forward_pre_hooks
    return not any(everywhere) and not any(
        part._forward_hooks
        or part._forward_pre_hooks
        or hasattr(part, "parametrizations")
        or any(callable(getattr(type(part), name, None)) for name in vars(part))
        for part in module.modules()
    )


class Reading(GraphSource):
    """What a module computed at one moment."""

    def __init__(self, forward: Forward, accepts_empty: bool | None) -> None:
        self.alphabet, self._forward = forward.alphabet, forward
        self._lengths: LengthTest | None = None
        self._traced_length = 0
        self._doubt: str | None = None
        self.assumptions: tuple[str, ...] = ()
        self.min_length = 0
        self._outside: list[Tensor] = []
        """The parameters that the pass uses and the module does not list."""
        module = forward.module
        if forward.function is module and isinstance(module, SelfDescribing) and module._is_as_described():
            weights = module.describe().map(lambda tensor: to_numpy(tensor).copy())
            inputs = weights.inputs[list(forward.tokens.ids)]
            rows = forward.readout.chosen(np.arange(len(weights.head_bias)))
            head = {"head_weight": weights.head_weight[rows], "head_bias": weights.head_bias[rows]}
            weights = replace(weights, alphabet=forward.alphabet, inputs=inputs, **head)
            self._adopt(graph_of(weights, forward.readout.task))
        else:
            self._trace(accepts_empty)
        self._contents = Contents(module)
        self._tensors = [tensor.detach().clone() for tensor in self._contents.tensors + self._outside]
        self._first_trial = self._trial_logits() if self._contents.reads_outside else None

    def _trial_logits(self) -> bytes:
        """A change outside the module is noticed by its effect on a few words."""
        words = Words.random(_TRIAL_LENGTHS, self.alphabet, seed=0)
        return self._forward.logits(words, lambda: self._machine.empty_logits).tobytes()

    def _adopt(self, graph: StepGraph) -> None:
        self.graph = graph
        self._machine = Machine(graph, placement(self._forward.module, self._forward.device)[0])

    def machine(self) -> Machine:
        return self._machine

    def _trace(self, accepts_empty: bool | None) -> None:
        forward = self._forward
        reads_empty_word = accepts_empty is None and forward.empty_logits() is not None
        recovery = recover(forward, reads_empty_word)
        listed = set(map(id, Contents(forward.module).tensors))
        self._outside = [tensor for tensor in recovery.parameters if id(tensor) not in listed]
        self._adopt(recovery.graph)
        if accepts_empty is not None:
            self._adopt(with_empty_logits(self.graph, np.array([1.0 if accepts_empty else -1.0])))
        elif not reads_empty_word:
            self._settle_empty_word()
        if difference := difference_from_stepping(self, forward, reads_empty_word, self.graph.inexact):
            raise NotRecurrent(difference)
        self._traced_length, self._lengths = recovery.length, LengthTest(forward)
        self._doubt = next(iter(recovery.doubts), None)

    def _settle_empty_word(self) -> None:
        """The forward pass has no answer for it. A classifier of words may still have one at its start."""
        logits = self._machine.empty_logits
        if self.graph.task == "accept" and (self.graph.weights is not None or 0 < abs(logits[0]) < np.inf):
            self.assumptions = ("the empty word is judged from the start state",)
            return
        self.min_length = 1
        if self.graph.task == "accept":
            self._adopt(with_empty_logits(self.graph, -np.ones(1)))
            self.assumptions = ("the empty word has no answer, and counts as rejected; see accepts_empty",)
        else:
            self.assumptions = ("the empty word has no answer, and does not count",)
            if np.isnan(logits).any():
                self._adopt(with_empty_logits(self.graph, np.zeros(len(logits))))

    @property
    def doubt(self) -> str | None:
        return None if self._lengths is None else self._doubt or self._lengths.doubt

    @property
    def needs_forward_pass(self) -> bool:
        """Whether only the pass itself is sure to give the module's present answers."""
        return self._contents.reads_outside or self.doubt is not None

    @property
    def suspicious_lengths(self) -> tuple[int, ...]:
        return () if self._lengths is None else self._lengths.suspicious

    def evidence(self, thorough: bool) -> str:
        if self._lengths is None:
            return ""
        if thorough and self.doubt is None:
            self._lengths.finish()
        return (
            f"forward is the same expression on every word up to length {self._traced_length}, makes the "
            f"expected calls at length {self._lengths.longest:,}, and shows no sign of reading the length"
        )

    def is_current(self) -> bool:
        if not self._contents.is_untouched():
            contents = Contents(self._forward.module)
            if contents.settings != self._contents.settings:
                return False
            self._contents = contents
        if not same_tensors(self._contents.tensors + self._outside, self._tensors):
            return False
        # A pass that is in doubt may answer differently each time.
        return self._first_trial is None or bool(self.doubt) or self._trial_logits() == self._first_trial


class ModuleSource(GraphSource):
    """Reads the module again whenever a run starts and it has changed. Raises ``NotRecurrent`` at first."""

    def __init__(self, forward: Forward, accepts_empty: bool | None = None) -> None:
        self.alphabet, self.forward, self._accepts_empty = forward.alphabet, forward, accepts_empty
        with MODULE_LOCK:
            self._reading: Reading | None = Reading(forward, accepts_empty)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_reading": None}

    def reading(self, afresh: bool = False) -> Reading:
        with MODULE_LOCK:
            if afresh or self._reading is None or not self._reading.is_current():
                try:
                    self._reading = Reading(self.forward, self._accepts_empty)
                except NotRecurrent as reason:
                    raise OracleError(f"the module has changed, and now {reason}; wrap it again") from None
            return self._reading

    def machine(self) -> Machine:
        return self.reading().machine()

    @property
    def batch_rows(self) -> int:
        return (self._reading or self.reading()).machine().batch_rows

    def forward_logits(self, words: Words) -> FloatArray:
        return self.forward.logits(words, self._empty_logits)

    def _empty_logits(self) -> FloatArray:
        own = self.forward.empty_logits() if self._accepts_empty is None else None
        return self.machine().empty_logits if own is None else own


class ModuleNetwork(RecurrentNetwork):
    """A recurrent network that has a step graph. ``_subject`` says what a proof of that graph is about."""

    _source: ModuleSource

    def __init__(
        self, source: ModuleSource, assumptions: tuple[str, ...] = (), subject: str | None = None
    ) -> None:
        forward, reading = source.forward, source.reading()
        assumed = [*assumptions, *forward.assumptions, *reading.assumptions]
        if reading.doubt:
            assumed.append(f"the hidden states may not hold for every word, because {reading.doubt}")
        super().__init__(
            source,
            source.forward_logits,
            module=forward.module,
            assumptions=assumed,
            task=forward.readout.task,
            min_length=reading.min_length,
        )
        self._subject = subject

    def _fastest(self, words: Words) -> FloatArray:
        reading = self._source.reading()
        if reading.needs_forward_pass:
            return self._forward(words)
        compiled = reading.machine().compiled
        return run_logits(reading, words) if compiled is None else compiled.logits(words)

    def _graph(self) -> StepGraph:
        graph = self._source.reading(afresh=True).graph
        return replace(graph, precision=self._precision(graph))

    def _bytes_a_symbol(self) -> float:
        """The memory that the forward pass takes for each symbol of one long word."""
        return bytes_a_symbol(lambda length: self._source.forward.outputs(np.zeros((1, length), np.int32)))

    def _precision(self, graph: StepGraph) -> str:
        device = placement(self.module, self._source.forward.device)[0]
        return "tf32" if graph.precision == "float32" and reduced_precision(device) else graph.precision

    def _link(self, thorough: bool) -> Link:
        with MODULE_LOCK:
            reading = self._source.reading()
            evidence = reading.evidence(thorough)
        if not evidence:
            return Link(self._subject or "the network")
        forward = self._source.forward
        name = type(forward.module).__name__ if forward.function is forward.module else "the forward function"
        subject = self._subject or f"the recurrence traced from {name}"
        return Link(subject, evidence, reading.doubt, reading.suspicious_lengths)


class LayeredNetwork(ModuleNetwork):
    """A network of plain layers under a linear head, which is also ``Inspectable``."""

    def weights(self) -> Weights[FloatArray]:
        """A float64 copy of the weights, which holds each of them exactly."""
        graph = self._source.reading().graph
        if graph.weights is None:
            raise InputError("the module has changed, and is no longer plain layers under a linear head")
        weights: Weights[FloatArray] = graph.weights.map(lambda array: np.array(array, np.float64))
        return replace(weights, precision=self._precision(graph))


def module_network(
    forward: Forward,
    accepts_empty: bool | None = None,
    assumptions: tuple[str, ...] = (),
    subject: str | None = None,
) -> ModuleNetwork:
    source = ModuleSource(forward, accepts_empty)
    is_layered = source.reading().graph.weights is not None and forward.readout.task == "accept"
    kind = LayeredNetwork if is_layered else ModuleNetwork
    return kind(source, assumptions, subject)
