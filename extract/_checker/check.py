"""The checker. A proof rests on this file and on what it imports, and none of that searches.

The induction: every word leads the network either to the start, into a box, or into one of the sets along
the trees, and in each case with the claim's state that is recorded there. So it is enough to compute the
image of each of those sets under each symbol, to see that its outputs are as that state demands, and to see
that the images at the trees' leaves lie in boxes. With ellipsoids, every tree is one symbol deep.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray, IntArray
from automata._shared.results import Result
from automata.dfa import DFA
from automata.errors import InputError
from automata.moore import Moore
from extract._checker.affine import Affine
from extract._checker.blas import one_blas_thread
from extract._checker.certificate import BLOCKS, FREE, OPEN, Certificate, digest
from extract._checker.claim import Claim, Relation
from extract._checker.ellipsoids import Ellipsoids, Regions
from extract._checker.images import Images, Logits, block_at, obstacle
from extract._checker.network import graph_of_network, link_of, why_no_graph
from extract._checker.rounding import LEAST_MARGIN
from extract._checker.statement import statement_about
from neural._graph import StepGraph

_NUMBERS_AT_ONCE = 2**21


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
    certificate: Certificate,
    network: Any,
    dfa: DFA | Moore,
    *,
    relation: Relation = "equal",
    within: DFA | None = None,
    min_length: int = 0,
    max_length: int | None = None,
    threshold: float | None = None,
) -> CertificateCheck:
    """Confirm, from the network's arithmetic, the claim that ``verify`` makes of the same arguments.

    It takes one step of affine arithmetic, cubic in the hidden size, for each of the certificate's edges.
    For a wrapped module, the link between its forward pass and its recurrence is tested anew as well.
    A refusal says nothing about the network, only that this certificate is no proof.
    """
    if not isinstance(certificate, Certificate):
        raise InputError(f"{certificate!r} is not a certificate; open a file with read_certificate")
    graph = graph_of_network(network)
    if graph is None:
        raise InputError(f"no certificate can be checked, because {why_no_graph(network)}")
    subject = network if hasattr(network, "alphabet") else graph
    statement = statement_about(subject, dfa, relation, within, min_length, max_length, threshold)
    with one_blas_thread():
        for fault in faults(certificate, graph, Claim.of(statement)):
            if fault is not None:
                return CertificateCheck(False, fault)
    link = link_of(network, thorough=True)
    if link.doubt is not None:
        return CertificateCheck(False, f"it holds for {link.subject}, but {link.doubt}")
    evidence = f" ({link.evidence})" if link.evidence else ""
    return CertificateCheck(True, f"{link.subject} {statement}{evidence}")


def faults(certificate: Certificate, graph: StepGraph, claim: Claim) -> Iterator[str | None]:
    """Yield None after each batch that holds, so that a caller can stop, and the fault of one that fails."""
    statement, alphabet, longest = claim.statement, claim.machine.alphabet, claim.statement.domain.max_length
    if certificate.dfa.alphabet != alphabet:
        yield f"the certificate is for the alphabet {certificate.dfa.alphabet}, not {alphabet}"
    elif certificate.dfa != statement.specification:
        yield "the certificate is for another language"
    elif certificate.relation != statement.relation:
        yield f"the certificate is for the relation {certificate.relation!r}, not {statement.relation!r}"
    elif certificate.scope != statement.scope or (certificate.states >= len(claim.table)).any():
        made, wanted = (scope or "on all words" for scope in (certificate.scope, statement.scope))
        yield f"the certificate was made for a claim {made}, and not {wanted}"
    elif certificate.network != digest(graph) or certificate.lower.size != certificate.n_boxes * graph.width:
        yield "the certificate is for another network"
    elif graph.task != statement.task:
        yield f"the network's task is {graph.task!r}, which does not fit the machine"
    elif (length := covered_length(certificate)) < (math.inf if longest is None else longest):
        yield f"the certificate covers only the words of up to {length:,} symbols"
    elif reason := obstacle(graph):
        yield reason
    elif not empty_word_holds(images := Images(graph), claim):
        yield "the margin of the empty word may have the wrong sign"
    elif certificate.ellipsoids is None:
        yield from _induction_on_boxes(certificate, images, claim)
    else:
        yield from _induction_on_ellipsoids(certificate, certificate.ellipsoids, images, claim)


def covered_length(certificate: Certificate) -> float:
    """The greatest length at which no word has taken an open edge."""
    edges, length = certificate.edges, 0
    if not (edges == OPEN).any():
        return math.inf
    seen, rows = np.zeros(len(edges), np.bool_), np.array([certificate.n_boxes])
    while len(rows) and not (edges[rows] == OPEN).any():
        seen[rows], targets = True, np.unique(edges[rows])
        rows, length = targets[(targets != FREE) & ~seen[targets]], length + 1
    return length if len(rows) else math.inf


def _induction_on_boxes(certificate: Certificate, images: Images, claim: Claim) -> Iterator[str | None]:
    n, graph = certificate.n_boxes, images.graph
    lower = np.vstack([certificate.lower.reshape(n, graph.width), images.start.low])
    upper = np.vstack([certificate.upper.reshape(n, graph.width), images.start.high])
    tags = np.append(certificate.states, claim.machine.start)
    halves = certificate.halves.reshape(n, 2)
    whole = np.flatnonzero(halves[:, 0] >= 0)
    if not _covered(lower, upper, tags, whole, *halves[whole].T):
        yield "a box is not covered by its halves"
    roots = np.setdiff1d(np.arange(n + 1), whole)
    waiting = [(0, roots, tags[roots], Affine.box(lower[roots], upper[roots]))]
    most = _rows_at_once(graph, claim, BLOCKS * graph.width)
    while waiting:
        depth, rows, states, sets = waiting.pop()
        if len(rows) > most:
            waiting += [(depth, rows[part], states[part], sets[part]) for part in np.s_[most:, :most]]
            continue
        sets = sets.with_errors_as_noise(block_at(depth))
        deeper = []
        for symbol in range(len(graph.alphabet)):
            image, targets = images.step(sets, symbol), claim.table[states, symbol]
            edges = certificate.edges[rows, symbol]
            box = np.clip(edges, 0, n)
            is_inside = image.inside(lower[box], upper[box]) & (tags[box] == targets)
            symbols = np.full(len(rows), symbol)
            yield _fault(images.logits(image), claim, rows, symbols, targets, edges, (edges > n) | is_inside)
            if (inner := edges > n).any():
                deeper.append((edges[inner], targets[inner], image[inner]))
        if deeper:
            edge_parts, target_parts, parts = zip(*deeper, strict=True)
            joined = np.concatenate(edge_parts), np.concatenate(target_parts), Affine.join(list(parts), 0)
            waiting.append((depth + 1, *joined))


def _induction_on_ellipsoids(
    certificate: Certificate, ellipsoids: Ellipsoids, images: Images, claim: Claim
) -> Iterator[str | None]:
    n, graph = certificate.n_boxes, images.graph
    regions = Regions(ellipsoids, certificate.lower, certificate.upper)
    tags = np.append(certificate.states, claim.machine.start)
    start = Affine.box(images.start.low, images.start.high).with_errors_as_noise(0)
    followed = np.flatnonzero((certificate.edges[:n] != OPEN).any(axis=1))
    most = _rows_at_once(graph, claim, graph.width)
    for rows, sets in chain([(np.array([n]), start)], regions.batches(followed, most)):
        pairs = np.argwhere(certificate.edges[rows] != OPEN)
        for first in range(0, len(pairs), most):
            places, symbols = pairs[first : first + most].T
            sources, image = rows[places], images.step(sets[places], symbols)
            edges, targets = certificate.edges[sources, symbols], claim.table[tags[sources], symbols]
            is_inside = (edges != FREE) & (tags[edges] == targets)
            for row in np.flatnonzero(is_inside).tolist():
                is_inside[row] = regions.holds(
                    edges[row], image[[row]], ellipsoids.weights[sources[row], symbols[row]]
                )
            yield _fault(images.logits(image), claim, sources, symbols, targets, edges, is_inside)


def _rows_at_once(graph: StepGraph, claim: Claim, n_terms: int) -> int:
    return int(1 + _NUMBERS_AT_ONCE // ((graph.step.n_registers + claim.demand.shape[1]) * n_terms))


def _fault(
    logits: Logits,
    claim: Claim,
    rows: IntArray,
    symbols: IntArray,
    targets: IntArray,
    edges: IntArray,
    is_held: BoolArray,
) -> str | None:
    """What is wrong with the images of some rows under some symbols, if anything is."""
    tests = {
        "may have a margin of the wrong sign": _demands_hold(logits, claim, targets),
        "is not followed, though the language still matters": (edges != FREE) | claim.free[targets],
        "is not inside a box of its DFA state": (edges == FREE) | is_held,
    }
    for fault, holds in tests.items():
        if not holds.all():
            first = holds.argmin()
            image = f"the image of row {rows[first]} on {claim.machine.alphabet[symbols[first]]!r}"
            hint = "" if claim.statement.domain.within is None else "; was it made for another domain?"
            return f"{image} {fault}{hint}"
    return None


def _covered(
    lower: FloatArray, upper: FloatArray, tags: IntArray, whole: IntArray, first: IntArray, second: IntArray
) -> bool:
    """Whether the halves share their box's DFA state and far corners, and fall short only where they meet."""
    short = (upper[first] < upper[whole]) | (lower[second] > lower[whole])
    corners = (lower[first] <= lower[whole]) & (upper[second] >= upper[whole])
    meet = ~short | (upper[first] >= lower[second])
    same = (tags[first] == tags[whole]) & (tags[second] == tags[whole])
    return bool((corners & meet).all() and (same & (short.sum(axis=1) <= 1)).all())


def empty_word_holds(images: Images, claim: Claim) -> bool:
    return bool(_demands_hold(images.empty_logits(), claim, np.array([claim.machine.start]))[0])


def _demands_hold(logits: Logits, claim: Claim, states: IntArray) -> BoolArray:
    """Whether each output that a row's state asks for is on, or off, over the whole of its set."""
    demand, holds = claim.demand[states], np.ones(len(states), np.bool_)
    for output in np.flatnonzero(demand.any(axis=0)).tolist():
        rows = demand[:, output] != 0
        low, high = logits.leads(output, rows)
        with np.errstate(invalid="ignore"):
            worst = np.where(demand[rows, output] > 0, claim.score(high), -claim.score(low))
        holds[rows] &= worst > LEAST_MARGIN
    return holds
