"""The complete arithmetic of a recurrent classifier, as plain arrays.

With ``x`` a layer's input, ``h`` its state, ``u = weight_ih @ x + bias_ih`` and
``v = weight_hh @ h + bias_hh``, the kinds of layer are:

- ``tanh``, ``relu``: ``h' = f(u + v)``.
- ``gru``: ``u`` and ``v`` have blocks r, z, n, as in torch. ``r = σ(u_r + v_r)``, ``z = σ(u_z + v_z)``,
  ``n = tanh(u_n + r * v_n)``, ``h' = (1 - z) * n + z * h``.
- ``lstm``: ``u + v`` has blocks i, f, g, o, as in torch. ``c' = σ(f) * c + σ(i) * tanh(g)``,
  ``h' = σ(o) * tanh(c')``, times ``weight_hr`` where the layer has that projection.
- ``o2rnn``: ``h'[i] = σ(sum(weight[i, j, k] * x[j] * h[k]) + bias[i])``.
- ``mirnn``: with no ``bias_ih`` or ``bias_hh``, ``h' = tanh(alpha * u * v + beta1 * u + beta2 * v + bias)``.

Every tensor named for a kind is present; a layer built without biases holds zeros. Each layer reads the
new ``h`` of the one below, and the head reads the top ``h``.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, Literal, TypeAlias, TypeVar

from automata.alphabet import Alphabet

__all__ = ["Layer", "Weights"]

Kind: TypeAlias = Literal["tanh", "relu", "gru", "lstm", "o2rnn", "mirnn"]

_Array = TypeVar("_Array")
_Other = TypeVar("_Other")


@dataclass(frozen=True, eq=False)
class Layer(Generic[_Array]):
    """One recurrent layer: its tensors by name, and its start state (``c0`` for an LSTM alone)."""

    kind: Kind
    tensors: Mapping[str, _Array]
    h0: _Array
    c0: _Array | None = None


@dataclass(frozen=True, eq=False)
class Weights(Generic[_Array]):
    """A whole classifier.

    ``inputs[c]`` is the vector fed for the alphabet's column ``c``. ``begin``, if present, is fed before
    every word. ``empty``, if present, is fed in place of the empty word (after ``begin``), and has no part
    in any other word. ``end``, if present, is fed after every word. The head has one row, whose logit is
    the margin, or two, and then the margin is the second logit less the first. ``precision`` names the type
    in which the network computes.
    """

    alphabet: Alphabet
    inputs: _Array
    layers: tuple[Layer[_Array], ...]
    head_weight: _Array
    head_bias: _Array
    begin: _Array | None = None
    empty: _Array | None = None
    precision: str = "float32"
    end: _Array | None = None

    def map(self, convert: Callable[[_Array], _Other]) -> Weights[_Other]:
        """The same network with every array converted."""

        def optional(array: _Array | None) -> _Other | None:
            return None if array is None else convert(array)

        layers = tuple(
            Layer(
                layer.kind,
                {name: convert(tensor) for name, tensor in layer.tensors.items()},
                convert(layer.h0),
                optional(layer.c0),
            )
            for layer in self.layers
        )
        return Weights(
            self.alphabet,
            convert(self.inputs),
            layers,
            convert(self.head_weight),
            convert(self.head_bias),
            optional(self.begin),
            optional(self.empty),
            self.precision,
            optional(self.end),
        )
