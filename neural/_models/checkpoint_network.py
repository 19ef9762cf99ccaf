"""The network of someone else's checkpoint, under the wiring that its tensors and the options suggest."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from automata._shared.arrays import FloatArray
from automata._shared.results import counted
from automata.alphabet import Alphabet
from automata.errors import FormatError, InputError
from automata.words import Words
from neural._models.deep_head import DeepHead
from neural._models.guess_architecture import Layout
from neural._models.guess_head import WRAP_IT, are_adjacent
from neural._models.other_readings import FileOptions, OtherReadings
from neural._models.stored_weights import listed, model_tensors
from neural._models.tensor_files import kind_of_file, read_tensors
from neural._running.devices import resolve_device
from neural._running.forward import Forward
from neural._running.outputs import Readout
from neural._running.tokens import Tokens
from neural._wrapping.from_forward import ForwardScores, network_of
from neural._wrapping.rebuilt import from_weights
from neural.network import ASSUMED_WIRING, Network


def checkpoint_network(
    path: Path, alphabet: Alphabet | None, options: FileOptions, ignore: list[str], device: Any
) -> Network:
    tensors, assumed = model_tensors(read_tensors(path), ignore, str(path))
    layout = Layout(tensors, str(path), in_order=kind_of_file(path) != "safetensors")
    if layout.unused:
        raise FormatError(
            f"{path}: cannot tell what part {listed(layout.unused)} would play; {WRAP_IT}; "
            "if it plays none, list it in ignore"
        )
    if alphabet is None:
        raise InputError(
            f"{path} does not hold its alphabet; give the symbols (it has {layout.rows} input rows)"
        )
    if layout.rows == 1 and len(alphabet) > 1:
        layout.feed_numbers()
    wiring = _Wiring(layout, alphabet, options)
    network = wiring.network(device)
    network.assumptions = (
        f"the wiring is {wiring}; weights cannot show pooling, or anything else between the layers",
        *wiring.tokens.assumptions,
        *layout.assumptions,
        *wiring.open_choices(),
        *assumed,
        *wiring.empty_word(network),
        *network.assumptions,
    )
    if options.task == "accept":
        network._other_readings = OtherReadings(
            partial(_margins, layout, alphabet),
            options,
            wiring.tokens,
            layout.rows,
            layout.has_elman_layers,
            head_depth=len(layout.head),
        )
    return network


def _margins(layout: Layout, alphabet: Alphabet, options: FileOptions, words: Words) -> FloatArray:
    return _Wiring(layout, alphabet, options).margins(words)


class _Wiring:
    """A checkpoint's parts, put together as some options say. As text, it says how."""

    def __init__(self, layout: Layout, alphabet: Alphabet, options: FileOptions) -> None:
        self._layout, self._alphabet, self._options = layout, alphabet, options
        self._width = len(layout.head[-1].bias)
        self._check_logits(Readout(options.task))  # First, as the task decides what the tokens mean.
        self.tokens = options.tokens(alphabet, layout.rows)
        self._readout = options.readout(self.tokens)
        self._check_logits(self._readout)
        self._activations = self._settled_activations()
        self._is_plain = self._activations == ("none",)

    def _check_logits(self, readout: Readout) -> None:
        try:
            readout.check_width(self._width)
        except InputError as error:
            raise FormatError(f"{self._layout.place}: {error}") from None

    def _settled_activations(self) -> tuple[str, ...]:
        """One for each layer of the head."""
        names, given = [layer.name for layer in self._layout.head], self._options.activations
        if not given and are_adjacent(names):
            return ("none",) * len(names)
        if not given:
            example = ",".join(["relu"] * (len(names) - 1))
            raise FormatError(
                f"{self._layout.place}: the head seems to be {' and then '.join(names)}, and weights cannot "
                f"show what lies between; give activations, as in --activations {example}, "
                f"or name a layer that plays no part in ignore, or {WRAP_IT}"
            )
        if len(given) not in (len(names) - 1, len(names)):
            raise InputError(
                f"the head of {self._layout.place} has {counted(len(names), 'linear layer')}, so give the "
                f"activation after each, or each but the last, and not {len(given)}"
            )
        return (*given, "none")[: len(names)]

    def _head(self) -> list[tuple[Tensor, Tensor]]:
        """Its layers. A language model keeps the logits of the symbols, and then that for stopping."""
        layers = [(layer.weight, layer.bias) for layer in self._layout.head]
        if (columns := self._readout.columns) is not None:
            layers[-1] = layers[-1][0][list(columns)], layers[-1][1][list(columns)]
        return layers

    def _plain_network(self, device: Any = None) -> Network:
        ((weight, bias),) = self._head()
        if self._options.accept_class == 0:
            weight, bias = (part.flip(0) if len(part) == 2 else -part for part in (weight, bias))
        weights = self._layout.weights(self._alphabet, self.tokens, self._options.nonlinearity, weight, bias)
        return from_weights(weights, device, subject=self._subject, task=self._options.task)

    def _deep_forward(self, device: Any = None) -> Forward:
        first, *later = self._head()
        options, where = self._options, resolve_device(device)
        weights = self._layout.weights(self._alphabet, self.tokens, options.nonlinearity, *first)
        module = DeepHead(weights, later, self._activations).to(where).eval()
        k = len(self._alphabet)
        columns = Tokens(tuple(range(k)), stop=None if self.tokens.stop is None else k)
        readout = Readout.of(options.task, options.accept_class, columns)
        is_probability = self._width == 1 and self._activations[-1] == "sigmoid"
        return Forward(module, module, self._alphabet, columns, where, readout).calibrated(is_probability)

    def network(self, device: Any) -> Network:
        if self._is_plain:
            return self._plain_network(device)
        return network_of(self._deep_forward(device), None, self._subject)

    def margins(self, words: Words) -> FloatArray:
        if self._is_plain:
            return self._plain_network().margins(words)
        return ForwardScores(self._deep_forward())(words)[:, 0]

    @property
    def _subject(self) -> str:
        return f"{ASSUMED_WIRING} ({self})"

    def __str__(self) -> str:
        head = "a linear head on the last state"
        if not self._is_plain:
            steps = ("linear" if name == "none" else f"linear, {name}" for name in self._activations)
            head = f"a head [{', '.join(steps)}] on the last state"
        return ", ".join([*self._layout.parts(self.tokens, self._options.nonlinearity), head])

    def open_choices(self) -> Iterator[str]:
        layout, options, tokens = self._layout, self._options, self.tokens
        if len(layout.head) > 1 and not options.activations:
            yield "nothing lies between the head's linear layers; if something does, give activations"
        if options.task == "next_symbol":
            last = "linear layer" if self._activations[-1] == "none" else self._activations[-1]
            cure = "" if options.activations else "; if a function comes between, give activations"
            yield f"the probabilities are the softmax of the head's last {last}{cure}"
            yield from self._readout.assumptions(self._width)
        elif options.task == "accept" and self._width == 2:
            yield f"the {'second' if options.accept_class else 'first'} of the two logits means accept"
        elif options.accept_class == 0:
            yield "a logit below 0 means accept"
        if layout.has_elman_layers and options.nonlinearity == "tanh":
            yield "the Elman layers use tanh; the weights cannot tell it from relu"
        table = layout.embedding
        if tokens.guessed and table is not None and table[0].any() and not table[tokens.ids[-1]].any():
            yield f"row {tokens.ids[-1]} of the embedding is a symbol's, though it is zero like padding"

    def empty_word(self, network: Network) -> list[str]:
        """Say how the empty word is judged, and whether feeding the spare token would change the answer."""
        tokens, rows = self.tokens, self._layout.rows
        if tokens.before(0) or tokens.after:
            return []
        sentence = "there is no begin token, and the empty word is judged from the start state"
        if self._options.task == "accept" and rows == len(tokens.ids) + 1:
            (spare,) = set(range(len(tokens.ids) + 1)) - set(tokens.ids)
            padded = replace(self._options, token_ids=tokens.ids, empty_token=spare)
            (margin,) = _margins(self._layout, self._alphabet, padded, Words.of([()], self._alphabet))
            if (margin > 0) != network.accepts(()):
                sentence += f" (with {spare} as the empty token, the answer for it would be the opposite)"
        return [sentence]
