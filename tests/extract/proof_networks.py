"""Small networks whose behaviour at every length is known by construction."""

import dataclasses

import numpy as np

from automata.alphabet import Alphabet
from neural._wrapping.rebuilt import from_weights
from neural.weights import Layer, Weights

KINDS = ["tanh", "relu", "gru", "lstm", "projected", "o2rnn", "mirnn"]


def network_of(weights):
    return from_weights(weights)


def second_order(dfa, gain=12.0, noise=0.0, seed=0):
    """An O2RNN whose state is nearly one-hot over the DFA's states."""
    n, k = dfa.transitions.shape
    weight = np.zeros((n, k, n))
    for state, symbol in np.ndindex(n, k):
        weight[dfa.transitions[state, symbol], symbol, state] = gain
    weight += np.random.default_rng(seed).normal(0, noise, weight.shape)
    layer = Layer("o2rnn", {"weight": weight, "bias": np.full(n, -gain / 2)}, np.eye(n)[dfa.start])
    return Weights(dfa.alphabet, np.eye(k), (layer,), np.where(dfa.accepting, 4.0, -4.0)[None], np.zeros(1))


def drifting(kind, fails_at):
    """Accepts every short word. Each 1 moves its one unit a little, and about ``fails_at`` of them reject."""
    blocks = {"gru": 3, "lstm": 4, "relu": 1}[kind]
    w = {"weight_ih": np.zeros((blocks, 2)), "weight_hh": np.zeros((blocks, 1))}
    w |= {"bias_ih": np.zeros(blocks), "bias_hh": np.zeros(blocks)}
    if kind == "gru":
        w["bias_ih"][1], w["weight_ih"][2, 1] = np.log(fails_at / np.log(2)), 10
    elif kind == "lstm":
        w["bias_ih"][[0, 1, 3]], w["weight_ih"][2, 1] = 30, np.arctanh(0.5) / fails_at
    else:
        w["weight_hh"][0], w["weight_ih"][0, 1] = 1, 0.5 / fails_at
    layer = Layer(kind, w, np.zeros(1), np.zeros(1) if kind == "lstm" else None)
    return Weights(Alphabet("01"), np.eye(2), (layer,), np.array([[-2.0]]), np.ones(1))


def random_layer(kind, inputs, n, scale, rng):
    def draw(*shape):
        return rng.normal(0, scale, shape)

    width = n - 1 if kind == "projected" else n
    h0 = rng.uniform(-1.2, 1.2, width)
    if kind == "o2rnn":
        return Layer(kind, {"weight": draw(n, inputs, n), "bias": draw(n)}, h0)
    rows = n * {"gru": 3, "lstm": 4, "projected": 4}.get(kind, 1)
    w = {"weight_ih": draw(rows, inputs), "weight_hh": draw(rows, width)}
    vectors = ("alpha", "beta1", "beta2", "bias") if kind == "mirnn" else ("bias_ih", "bias_hh")
    w |= {name: draw(rows) for name in vectors}
    if kind == "projected":
        w["weight_hr"] = draw(width, n)
    return Layer("lstm", w, h0, draw(n)) if kind in ("lstm", "projected") else Layer(kind, w, h0)


def random_weights(kinds, scale, seed, tokens=False, logits=1):
    """Stacked layers with an embedding and start states of their own."""
    rng, layers, width = np.random.default_rng(seed), [], 2
    for kind in kinds:
        layers.append(random_layer(kind, width, 3, scale, rng))
        width = len(layers[-1].h0)
    begin, empty = rng.normal(size=(2, 2)) if tokens else (None, None)
    head = rng.normal(size=(logits, width)), rng.normal(size=logits)
    return Weights(Alphabet("01"), rng.normal(size=(2, 2)), tuple(layers), *head, begin, empty)


def shifted(weights, by):
    """The same network with every margin higher by this much."""
    bias = weights.head_bias.copy()
    bias[-1] += by
    return dataclasses.replace(weights, head_bias=bias)
