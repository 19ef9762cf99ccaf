"""A network as a proof reads it."""

from __future__ import annotations

from neural._graph import GATES, HasGraph, Link, StepGraph, graph_of, weights_of
from neural.network import NO_STATES
from neural.protocols import Inspectable


def graph_of_network(network: object) -> StepGraph | None:
    """What the network computes now, if that is known."""
    if isinstance(network, HasGraph):
        return network._graph()
    if not isinstance(network, Inspectable):
        return None
    weights = weights_of(network)
    return graph_of(weights) if all(layer.kind in GATES for layer in weights.layers) else None


def why_no_graph(network: object) -> str:
    if isinstance(network, Inspectable):
        kinds = [layer.kind for layer in network.weights().layers if layer.kind not in GATES]
        return f"proofs do not cover layers of the kind {kinds[0]!r}"
    reasons = [sentence for sentence in getattr(network, "assumptions", ()) if sentence.startswith(NO_STATES)]
    return reasons[0] if reasons else "the network's arithmetic is not known"


def link_of(network: object, thorough: bool) -> Link:
    """What a proof about the network's latest graph is about."""
    if isinstance(network, HasGraph):
        return network._link(thorough)
    return Link("the network that weights() describes")
