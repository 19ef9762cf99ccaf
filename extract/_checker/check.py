"""The checker. A proof rests on this file and on what it imports, and none of that searches.

The induction: every word leads the network either to the start, into a box, or into one of the sets along
the trees, and in each case with the DFA's state that is recorded there. So it is enough to compute the image
of each of those sets under each symbol, to see that its margin has the sign that the DFA demands, and to see
that the images at the trees' leaves lie in boxes.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray, IntArray
from automata._shared.results import Result
from automata.dfa import DFA
from automata.errors import InputError
from extract._checker.affine import Affine
from extract._checker.certificate import BLOCKS, FREE, Certificate, digest
from extract._checker.claim import WORDING, Claim, Relation
from extract._checker.rounding import (
    CELL_LIMIT,
    LARGEST_PRODUCT,
    LEAST_MARGIN,
    allowance,
    obstacle,
    roundings,
)
from extract._checker.weights import start_state, weights_of
from neural.protocols import Inspectable
from neural.weights import Layer, Weights

_NUMBERS_AT_ONCE = 2**16
_KNOWN = "pass a network from wrap, load_network or train(...).network, with plain layers and a linear head"


@dataclass(frozen=True)
class CertificateCheck(Result):
    """Whether a certificate proves its claim, and why. It is true in an ``if`` only when it does."""

    accepted: bool
    reason: str

    def __bool__(self) -> bool:
        return self.accepted

    def __str__(self) -> str:
        return f"{'accepted' if self.accepted else 'refused'}: {self.reason}"


def check_certificate(
    certificate: Certificate, network: Any, dfa: DFA, *, relation: Relation = "equal"
) -> CertificateCheck:
    """Confirm from the weights alone that the network's language stands in ``relation`` to the DFA's.

    It takes one step of affine arithmetic, cubic in the hidden size, for each of the certificate's edges.
    A refusal says nothing about the network, only that this certificate is no proof.
    """
    if not isinstance(certificate, Certificate):
        raise InputError(f"{certificate!r} is not a certificate; open a file with read_certificate")
    if not isinstance(network, Inspectable):
        raise InputError(f"the weights of a {type(network).__name__} are not known; {_KNOWN}")
    weights = weights_of(network)
    claim = Claim.of(dfa, weights.alphabet, relation)
    for fault in faults(certificate, weights, claim):
        if fault is not None:
            return CertificateCheck(False, fault)
    return CertificateCheck(True, f"the network {WORDING[relation]}")


def faults(certificate: Certificate, weights: Weights[FloatArray], claim: Claim) -> Iterator[str | None]:
    """Yield None after each batch that holds, so that a caller can stop, and the fault of one that fails."""
    n, width = certificate.n_boxes, len(start_state(weights))
    if certificate.dfa.alphabet != claim.dfa.alphabet:
        yield f"the certificate is for the alphabet {certificate.dfa.alphabet}, not {claim.dfa.alphabet}"
    elif certificate.dfa != claim.dfa:
        yield "the certificate is for another language"
    elif certificate.relation != claim.relation:
        yield f"the certificate is for the relation {certificate.relation!r}, not {claim.relation!r}"
    elif certificate.network != digest(weights) or (n and certificate.lower.shape[1] != width):
        yield "the certificate is for another network"
    elif reason := obstacle(weights):
        yield reason
    elif not empty_word_holds(weights, claim):
        yield "the margin of the empty word may have the wrong sign"
    else:
        yield from _induction(certificate, weights, claim)


def _induction(certificate: Certificate, weights: Weights[FloatArray], claim: Claim) -> Iterator[str | None]:
    n, start = certificate.n_boxes, opening(weights)
    width = start.low.shape[1]
    lower = np.vstack([certificate.lower.reshape(n, width), start.low])
    upper = np.vstack([certificate.upper.reshape(n, width), start.high])
    tags = np.append(certificate.states, claim.dfa.start)
    halves = certificate.halves.reshape(n, 2)
    whole = np.flatnonzero(halves[:, 0] >= 0)
    if not _covered(lower, upper, tags, whole, *halves[whole].T):
        yield "a box is not covered by its halves"
    roots = np.setdiff1d(np.arange(n + 1), whole)
    waiting = [(0, roots, tags[roots], Affine.box(lower[roots], upper[roots]))]
    most = 1 + _NUMBERS_AT_ONCE // width**2
    while waiting:
        depth, rows, states, sets = waiting.pop()
        if len(rows) > most:
            waiting += [(depth, rows[part], states[part], sets[part]) for part in np.s_[most:, :most]]
            continue
        sets = sets.with_errors_as_noise(_block(depth))
        deeper = []
        for symbol, fed in enumerate(weights.inputs):
            image, targets = step(weights, sets, fed), claim.table[states, symbol]
            edges = certificate.edges[rows, symbol]
            box = np.clip(edges, 0, n)
            tests = {
                "may have a margin of the wrong sign": _signs_hold(weights, image, claim.demand[targets]),
                "is not followed, though the language still matters": (edges != FREE) | claim.free[targets],
                "is not inside a box of its DFA state": (edges == FREE)
                | (edges > n)
                | (image.inside(lower[box], upper[box]) & (tags[box] == targets)),
            }
            for fault, holds in tests.items():
                if not holds.all():
                    yield f"the image of row {rows[holds.argmin()]} on {weights.alphabet[symbol]!r} {fault}"
            yield None
            if (inner := edges > n).any():
                deeper.append((edges[inner], targets[inner], image[inner]))
        if deeper:
            edge_parts, target_parts, images = zip(*deeper, strict=True)
            joined = np.concatenate(edge_parts), np.concatenate(target_parts), Affine.join(list(images), 0)
            waiting.append((depth + 1, *joined))


def _block(depth: int) -> int:
    """Where a set at this depth puts its new noise terms. Those of the root are kept."""
    return 1 + (depth - 1) % (BLOCKS - 1) if depth else 0


def _covered(
    lower: FloatArray, upper: FloatArray, tags: IntArray, whole: IntArray, first: IntArray, second: IntArray
) -> bool:
    """Whether the halves share their box's DFA state and far corners, and fall short only where they meet."""
    short = (upper[first] < upper[whole]) | (lower[second] > lower[whole])
    corners = (lower[first] <= lower[whole]) & (upper[second] >= upper[whole])
    meet = ~short | (upper[first] >= lower[second])
    same = (tags[first] == tags[whole]) & (tags[second] == tags[whole])
    return bool((corners & meet).all() and (same & (short.sum(axis=1) <= 1)).all())


def opening(weights: Weights[FloatArray]) -> Affine:
    """The state before a word's first symbol."""
    start = start_state(weights)[None]
    state = Affine.box(start, start)
    return state if weights.begin is None else step(weights, state, weights.begin)


def empty_word_holds(weights: Weights[FloatArray], claim: Claim) -> bool:
    state = opening(weights)
    if weights.empty is not None:
        state = step(weights, state, weights.empty)
    return bool(_signs_hold(weights, state, claim.demand[[claim.dfa.start]])[0])


def margin_bounds(weights: Weights[FloatArray], word: Iterable[int]) -> tuple[float, float]:
    """Enclose the margin of one word that is not empty, given as columns."""
    state = opening(weights)
    for depth, symbol in enumerate(word):
        state = step(weights, state.with_errors_as_noise(_block(depth)), weights.inputs[symbol])
    low, high = _margins(weights, state)
    return float(low[0]), float(high[0])


def _signs_hold(weights: Weights[FloatArray], state: Affine, demand: IntArray) -> BoolArray:
    low, high = _margins(weights, state)
    return np.asarray((demand == 0) | (np.where(demand > 0, low, -high) > LEAST_MARGIN))


@np.errstate(all="ignore")
def _margins(weights: Weights[FloatArray], state: Affine) -> tuple[FloatArray, FloatArray]:
    """Bounds on the margins that the network can compute in these states, or NaN if a logit may overflow."""
    top = weights.layers[-1]
    end = state.low.shape[1] - (0 if top.c0 is None else top.c0.size)
    h = state[:, end - top.h0.size : end]
    logits = h.linear(weights.head_weight, weights.head_bias)
    signs = np.array([[-1.0, 1.0]] if len(weights.head_bias) == 2 else [[1.0]])
    margin = h.linear(signs @ weights.head_weight, signs @ weights.head_bias)
    finite = np.isfinite(logits.rounded(1).low).all(axis=1)
    off = np.where(finite, allowance(top.h0.size + 8) * logits.size.sum(axis=1), np.nan)
    return margin.low[:, 0] - off, margin.high[:, 0] + off


@np.errstate(all="ignore")
def step(weights: Weights[FloatArray], state: Affine, fed: FloatArray) -> Affine:
    """Enclose the states that the network can compute from these on one input vector."""
    rows, _, m = state.generators.shape
    x = Affine.box(np.tile(fed, (rows, 1)), np.tile(fed, (rows, 1)), m)
    taken, parts = 0, list[Affine]()
    for layer in weights.layers:
        middle = taken + layer.h0.size
        end = middle + (0 if layer.c0 is None else layer.c0.size)
        parts += _cell(layer, x, state[:, taken:middle], state[:, middle:end], CELL_LIMIT[weights.precision])
        x, taken = parts[-2], end
    return Affine.join(parts, 1)


def _cell(layer: Layer[FloatArray], x: Affine, h: Affine, c: Affine, limit: float) -> tuple[Affine, Affine]:
    """The equations of ``neural.weights``, with a rounding wherever the network's may act."""
    w, n = layer.tensors, roundings(layer)
    if layer.kind == "o2rnn":
        # A product with an input that is exactly 0 adds nothing, in any arithmetic.
        used = np.flatnonzero(((x.low != 0) | (x.high != 0)).any(axis=0))
        used = used if len(used) else np.zeros(1, np.int64)
        units = np.arange(layer.h0.size)
        pairs = x[:, np.repeat(used, len(units))] * h[:, np.tile(units, len(used))]
        total = pairs.linear(w["weight"][:, used].reshape(len(units), -1), _guarded_bias(layer, x, h, 1))
        return total.rounded(n).sigmoid(), c
    if layer.kind == "mirnn":
        gain = x.linear(w["alpha"][:, None] * w["weight_ih"], w["beta2"])
        shift = x.linear(w["beta1"][:, None] * w["weight_ih"], _guarded_bias(layer, x, h, 3))
        return (gain * h.linear(w["weight_hh"]) + shift).rounded(n).tanh(), c
    u, v = x.linear(w["weight_ih"], w["bias_ih"]), h.linear(w["weight_hh"], w["bias_hh"])
    if layer.kind == "gru":
        r, z, _ = (u + v).rounded(n).sigmoid().split(3)
        fresh = (u.split(3)[2] + r * v.split(3)[2]).rounded(n).tanh()
        return z.mix(fresh, h).rounded(4, np.where(abs(layer.h0) <= 1, 1.0, np.inf)), c
    total = (u + v).rounded(n)
    if layer.kind == "lstm":
        i, f, g, o = total.split(4)
        c = (f.sigmoid() * c + i.sigmoid() * g.tanh()).rounded(4, limit)
        out = (o.sigmoid() * c.tanh()).rounded(4, 1.0)
        return (out.linear(w["weight_hr"]).rounded(n) if "weight_hr" in w else out), c
    return (total.relu() if layer.kind == "relu" else total.tanh()), c


def _guarded_bias(layer: Layer[FloatArray], x: Affine, h: Affine, degree: int) -> FloatArray:
    """The bias of a layer that multiplies ``x``, ``h`` and ``degree`` weights, or NaN where that is unsafe.

    A small term may have a part that overflows, or that underflows and is magnified afterwards.
    """
    weight = max(np.abs(tensor).max(initial=1) for tensor in layer.tensors.values())
    largest = roundings(layer) ** 2 * weight**degree * x.size.max(1, initial=1) * h.size.max(1, initial=1)
    return np.where(largest[:, None] < LARGEST_PRODUCT, layer.tensors["bias"], np.nan)
