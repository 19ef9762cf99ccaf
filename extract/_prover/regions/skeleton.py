"""A deterministic graph that refines the claim's machine. Each of its nodes will get a region.

A node has an *anchor*, a state that the network really reaches. An edge goes to the anchor that is nearest to
the image of its own, and misses it by a *gap*. The graph is refined by making such an image an anchor, as in
Gonzalez's farthest-point clustering. Node 0 is the start, and no edge enters it. A *cloud* of a few more
reached states shows how wide each node is.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray, IntArray
from extract._checker.certificate import FREE
from extract._prover.regions.stepping import Stepper

_CLOUD = 8  # Its points are extreme in opposite pairs of directions, but the first has the least safety.
_FIRST_GAP, _FIRST_NODES = 0.5, 500  # The first graph has no wider gap in each unit, unless it is this large.
_FIRST_STIRS, _STIRS = 20, 4
_REFINED_SHARE = 0.2
_BLAME_STEPS, _BLAME_DECAY = 30, 0.97
_TRUST = 0.4  # Blame is a rough estimate, so a gap is weighed by this power of it.

# Estimated microseconds: for a new node, and for each edge that is copied then; in each unit, for a distance
# and for a point of a cloud.
_NODE_COST, _EDGE_COST, _DISTANCE_COST, _CLOUD_POINT_COST = 150, 3e-3, 1e-3, 0.02


class Skeleton:
    def __init__(self, stepper: Stepper, start: FloatArray, tag: int, rng: np.random.Generator) -> None:
        self._stepper, self._work = stepper, 0.0
        directions = rng.normal(size=(stepper.width, _CLOUD // 2)).astype(np.float32)
        self._directions = np.repeat(directions, 2, axis=1) * np.resize([1, -1], _CLOUD).astype(np.float32)
        self._tags, self._depths = [tag], [0]
        self._anchors, self._clouds = [stepper.features(start)], [np.tile(start, (_CLOUD, 1))]
        self._nodes_of: dict[int, list[int]] = {}  # By tag, without the start.
        self._edges_to: dict[int, list[int]] = {}  # By the tag that they lead to.
        # An edge is one that is not free. Its target is -1, and its gap infinite, until its tag has a node.
        self._sources, self._symbols, self._targets = np.empty((3, 0), np.int64)
        self._gaps = np.empty(0)
        self._images: list[FloatArray] = []
        self._features: list[FloatArray] = []
        self._lay_edges(0, start)

    def complete(self, most_nodes: int) -> Iterator[float]:
        """Make the first graph, unless it takes over ``most_nodes``. Yield the work of each step."""
        first_gap = _FIRST_GAP * self._stepper.width**0.5
        while (self._gaps > (first_gap if len(self) < _FIRST_NODES else np.finfo(float).max)).any():
            self._found_node(int(self._gaps.argmax()))
            if len(self) > most_nodes:
                return
            yield self.take_work()
        for _ in range(_FIRST_STIRS):
            self._stir(1)
            yield self.take_work()

    def take_work(self) -> float:
        """The estimated microseconds of the changes since the last call."""
        work, self._work = self._work, 0.0
        return work

    def __len__(self) -> int:
        return len(self._tags)

    def graph(self) -> tuple[IntArray, IntArray]:
        """Each node's tag and its row of successors, with the nodes in the order of their anchors' depths."""
        order = np.argsort(self._depths, kind="stable")
        successors = np.full((len(self), self._stepper.n_symbols), FREE)
        successors[self._sources, self._symbols] = np.argsort(order)[self._targets]
        return np.array(self._tags)[order], successors[order]

    def refine(self, matters: BoolArray) -> bool:
        """Close the gaps that do most harm in the tags that matter. Say whether there were any."""
        weights, size = self._harm_of_gaps(matters) ** _TRUST, len(self)
        for _ in range(max(2, int(_REFINED_SHARE * matters[self._tags].sum()))):
            scores = self._gaps * weights[self._targets]
            if not (scores > 0).any():
                break
            edge = int(scores.argmax())
            weights = np.append(weights, weights[self._targets[edge]])
            self._found_node(edge)
        self._stir(_STIRS)
        return len(self) > size

    def _step(self, states: FloatArray, tags: list[int]) -> tuple[FloatArray, FloatArray]:
        reached, safety = self._stepper.step(states, np.array(tags))
        self._work += max(safety.size, 32) * (self._stepper.point_cost + _CLOUD_POINT_COST * states.shape[2])
        return reached, safety

    def _found_node(self, edge: int) -> None:
        """Make an edge's image an anchor, which takes over the edges that it is nearest to."""
        source, node, anchor = self._sources[edge], len(self), self._images[edge]
        tag = int(self._stepper.goal.table[self._tags[source], self._symbols[edge]])
        self._tags.append(tag)
        self._depths.append(self._depths[source] + 1)
        self._anchors.append(self._features[edge])
        self._clouds.append(np.tile(anchor, (_CLOUD, 1)))
        self._nodes_of.setdefault(tag, []).append(node)
        rivals = np.array(self._edges_to[tag])
        gaps = self._distances(self._features[edge], [self._features[rival] for rival in rivals])
        is_nearer = gaps < self._gaps[rivals]
        self._targets[rivals[is_nearer]], self._gaps[rivals[is_nearer]] = node, gaps[is_nearer]
        self._lay_edges(node, anchor)
        self._work += _NODE_COST + _EDGE_COST * len(self._gaps)

    def _lay_edges(self, node: int, anchor: FloatArray) -> None:
        goal, images = self._stepper.goal, self._step(anchor[None, None], [self._tags[node]])[0][0, :, 0]
        tags, features = goal.table[self._tags[node]], self._stepper.features(images)
        symbols, targets, gaps = np.flatnonzero(~goal.free[tags]), [], []
        for symbol, tag in zip(symbols, tags[symbols].tolist(), strict=True):
            self._edges_to.setdefault(tag, []).append(len(self._images))
            self._images.append(images[symbol])
            self._features.append(features[symbol])
            nodes = self._nodes_of.get(tag, [])
            distances = self._distances(features[symbol], [self._anchors[other] for other in nodes])
            targets.append(nodes[distances.argmin()] if nodes else -1)
            gaps.append(distances.min(initial=np.inf))
        self._sources = np.append(self._sources, np.full(len(symbols), node))
        self._symbols = np.append(self._symbols, symbols)
        self._targets = np.append(self._targets, np.array(targets, np.int64))
        self._gaps = np.append(self._gaps, gaps)

    def _distances(self, point: FloatArray, others: list[FloatArray]) -> FloatArray:
        self._work += 15 + len(others) * (0.3 + _DISTANCE_COST * len(point))
        return np.asarray(np.linalg.norm(np.reshape(others, (-1, len(point))) - point, axis=1), np.float64)

    def _along_edges(self, clouds: FloatArray) -> tuple[FloatArray, FloatArray]:
        reached, safety = self._step(clouds, self._tags)
        return reached[self._sources, self._symbols], safety[self._sources, self._symbols]

    def _stir(self, times: int) -> None:
        """Each cloud keeps the most extreme of the points that enter its node."""
        clouds, slots = np.array(self._clouds), np.arange(_CLOUD)
        last_edges = np.cumsum(np.bincount(self._targets))[1:] - 1
        for _ in range(times if len(self._targets) else 0):
            reached, safety = self._along_edges(clouds)
            scores = self._stepper.features(reached) @ self._directions
            scores[..., 0] = np.where(np.isfinite(safety), -safety, scores[..., 0])
            by_node = np.column_stack([np.lexsort((best, self._targets)) for best in scores.max(axis=1).T])
            edges = by_node[last_edges]
            clouds[1:] = reached[edges, scores.argmax(axis=1)[edges, slots]]
        self._clouds = list(clouds)

    def _harm_of_gaps(self, matters: BoolArray) -> FloatArray:
        """For each node, how much a unit of its width makes the step bend its cloud and later ones."""
        features, sources, targets, gaps = self._stepper.features, self._sources, self._targets, self._gaps
        clouds, n = np.array(self._clouds), len(self)
        reached, middles = self._along_edges(clouds)[0], self._along_edges(_middles(clouds))[0]
        bends = np.zeros(n)
        np.maximum.at(
            bends, sources, abs(features(_middles(reached)) - features(middles)).sum(axis=2).max(axis=1)
        )
        own = (bends + 1e-9) * matters[self._tags]

        # A node is as wide as the clouds that enter it, and the gaps by which they miss its anchor.
        offsets = features(reached) - np.array(self._features)[:, None]
        widths = np.linalg.norm(offsets, axis=2).max(axis=1) + gaps + 1e-9
        totals = np.bincount(targets, widths**4, n) + 1e-36
        passed_back = _BLAME_DECAY * widths**4 / totals[targets] * (1 - gaps / widths)
        blame = own
        for _ in range(_BLAME_STEPS):
            blame = own + np.bincount(sources, blame[targets] * passed_back, n)
        return np.asarray(blame / totals**0.25)


def _middles(clouds: FloatArray) -> FloatArray:
    return (clouds[:, 0::2] + clouds[:, 1::2]) / 2
