"""A deterministic graph that refines the claim's machine. Each of its nodes will get a region.

A node has an *anchor*, a state that the network really reaches, and a radius. An edge goes to the nearest
anchor whose radius holds the image of its own anchor, and otherwise founds a node. Node 0 is the start, and
no edge enters it. A *cloud* of a few more reached states shows how wide each node is.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray, IntArray
from extract._checker.certificate import FREE
from extract._prover.regions.stepping import Stepper

_CLOUD = 8  # Its points are extreme in opposite pairs of directions, but the first has the least safety.
_FIRST_RADIUS = 0.5  # In each unit.
_INHERITED_RADIUS = 0.2  # A new node's radius is at least this share of the distance to its neighbour.
_FIRST_NODES = 500
_SHRINKING = 0.6
_REFINED_SHARE = 0.2
_BLAME_STEPS, _BLAME_DECAY = 30, 0.97

_EDGE_COST, _CLOUD_POINT_COST = 25, 0.02  # Estimated microseconds; the second is for each unit.


@dataclass
class _Anchored:
    tag: int
    anchor: FloatArray
    cloud: FloatArray
    radius: float


class Skeleton:
    """Attributes:
    tags: The claim's state at each node.
    successors: A row for each node, with ``FREE`` where nothing more is demanded.
    work: The estimated microseconds that all changes so far have taken.
    """

    def __init__(self, stepper: Stepper, start: FloatArray, tag: int, rng: np.random.Generator) -> None:
        self._stepper, self.work = stepper, 0.0
        directions = rng.normal(size=(stepper.width, _CLOUD // 2)).astype(np.float32)
        self._directions = np.repeat(directions, 2, axis=1) * np.resize([1, -1], _CLOUD).astype(np.float32)
        self._nodes = [_Anchored(tag, start, np.tile(start, (_CLOUD, 1)), -1.0)]
        self._connect(_FIRST_NODES)
        self._stir(20)

    def __len__(self) -> int:
        return len(self._nodes)

    def _step(self, states: FloatArray, tags: IntArray) -> tuple[FloatArray, FloatArray]:
        reached, safety = self._stepper.step(states, tags)
        self.work += max(safety.size, 32) * (self._stepper.point_cost + _CLOUD_POINT_COST * states.shape[2])
        return reached, safety

    def _images(self, nodes: list[_Anchored]) -> FloatArray:
        anchors, tags = np.array([node.anchor for node in nodes]), np.array([node.tag for node in nodes])
        return self._step(anchors[:, None], tags)[0][:, :, 0]

    def _connect(self, most_new: int) -> None:
        """Lay the edges anew, breadth first from the start, which drops the nodes that none enters."""
        stepper, nodes = self._stepper, self._nodes
        first_radius = _FIRST_RADIUS * stepper.width**0.5
        index, images = _Anchors(stepper, nodes), list(self._images(nodes))
        order, place_of, successors, gaps = [0], {0: 0}, [], []
        for number in order:
            tags = stepper.goal.table[nodes[number].tag].tolist()
            for tag, image, features in zip(
                tags, images[number], stepper.features(images[number]), strict=True
            ):
                if stepper.goal.free[tag]:
                    successors.append(FREE)
                    continue
                target, gap, fits = index.nearest(tag, features)
                if target is None or (not fits and most_new > 0):
                    radius = (
                        first_radius if target is None else max(nodes[target].radius, _INHERITED_RADIUS * gap)
                    )
                    nodes.append(_Anchored(tag, image, np.tile(image, (_CLOUD, 1)), radius))
                    target, gap, most_new = index.add(nodes[-1]), 0.0, most_new - 1
                    images.append(self._images(nodes[-1:])[0])
                if target not in place_of:
                    place_of[target] = len(order)
                    order.append(target)
                successors.append(place_of[target])
                gaps.append(gap)
        self._nodes = [nodes[number] for number in order]
        self.tags = np.array([node.tag for node in self._nodes])
        self.successors = np.reshape(successors, (len(order), -1))
        # From here on, an edge is one that is not free.
        self._sources, self._symbols = np.nonzero(self.successors != FREE)
        self._targets, self._gaps = self.successors[self._sources, self._symbols], np.array(gaps)
        self.work += len(successors) * (_EDGE_COST + len(order) * stepper.width * 1e-3)

    def _along_edges(self, clouds: FloatArray) -> tuple[FloatArray, FloatArray]:
        reached, safety = self._step(clouds, self.tags)
        return reached[self._sources, self._symbols], safety[self._sources, self._symbols]

    def _stir(self, times: int) -> None:
        """Each cloud keeps the most extreme of the points that enter its node."""
        clouds, slots = np.array([node.cloud for node in self._nodes]), np.arange(_CLOUD)
        last_edges = np.cumsum(np.bincount(self._targets))[1:] - 1
        for _ in range(times if len(self._targets) else 0):
            reached, safety = self._along_edges(clouds)
            scores = self._stepper.features(reached) @ self._directions
            scores[..., 0] = np.where(np.isfinite(safety), -safety, scores[..., 0])
            by_node = np.column_stack([np.lexsort((best, self._targets)) for best in scores.max(axis=1).T])
            edges = by_node[last_edges]
            clouds[1:] = reached[edges, scores.argmax(axis=1)[edges, slots]]
        for node, cloud in zip(self._nodes, clouds, strict=True):
            node.cloud = cloud

    def tags_before(self, node: int) -> BoolArray:
        """Which tags lie on the way to a node."""
        upstream = np.arange(len(self)) == node
        while not upstream[sources := self._sources[upstream[self._targets]]].all():
            upstream[sources] = True
        return np.isin(np.arange(len(self._stepper.goal.table)), self.tags[upstream])

    def refine(self, matters: BoolArray) -> None:
        """Split the nodes whose clouds the step bends most, or earlier ones that made those clouds wide."""
        features, sources, targets, gaps = self._stepper.features, self._sources, self._targets, self._gaps
        clouds, n = np.array([node.cloud for node in self._nodes]), len(self)
        reached, middles = self._along_edges(clouds)[0], self._along_edges(_middles(clouds))[0]
        bends = np.zeros(n)
        np.maximum.at(
            bends, sources, abs(features(_middles(reached)) - features(middles)).sum(axis=2).max(axis=1)
        )
        own = (bends + 1e-9) * matters[self.tags]

        # A node is as wide as the clouds that enter it, and the gaps by which they miss its anchor.
        centres = features(self._images(self._nodes)[sources, self._symbols])
        widths = np.linalg.norm(features(reached) - centres[:, None], axis=2).max(axis=1) + gaps + 1e-9
        shares = widths**4 / np.bincount(targets, widths**4, n)[targets]
        blame = own
        for _ in range(_BLAME_STEPS):
            blame = own + _BLAME_DECAY * np.bincount(
                sources, blame[targets] * shares * (1 - gaps / widths), n
            )
        scores = blame[targets] * shares * gaps / widths

        count = max(2, int(_REFINED_SHARE * matters[self.tags].sum()))
        for edge in np.argsort(-scores)[:count]:
            if scores[edge] > scores.max() / 10:
                node = self._nodes[targets[edge]]
                node.radius = min(node.radius, _SHRINKING * gaps[edge])
        self._connect(2 * count)
        self._stir(4)


def _middles(clouds: FloatArray) -> FloatArray:
    return (clouds[:, 0::2] + clouds[:, 1::2]) / 2


class _Anchors:
    """The nodes of each tag, for finding the nearest."""

    def __init__(self, stepper: Stepper, nodes: list[_Anchored]) -> None:
        self._stepper, self._count = stepper, len(nodes)
        tags, radii = np.array([node.tag for node in nodes]), np.array([node.radius for node in nodes])
        features, tags[0] = stepper.features(np.array([node.anchor for node in nodes])), -1
        groups = {tag: np.flatnonzero(tags == tag) for tag in np.unique(tags).tolist()}
        self._groups = {tag: (numbers, features[numbers], radii[numbers]) for tag, numbers in groups.items()}

    def nearest(self, tag: int, point: FloatArray) -> tuple[int | None, float, bool]:
        """The nearest node whose radius holds a point, or else the nearest; its distance; and which it is."""
        if tag not in self._groups:
            return None, np.inf, False
        numbers, features, radii = self._groups[tag]
        distances = np.sqrt(np.square(features - point).sum(axis=1))
        fits = distances <= radii
        best = np.where(fits, distances, np.inf).argmin() if fits.any() else distances.argmin()
        return int(numbers[best]), float(distances[best]), bool(fits[best])

    def add(self, node: _Anchored) -> int:
        new = np.array([self._count]), self._stepper.features(node.anchor[None]), np.array([node.radius])
        numbers, features, radii = self._groups.get(node.tag) or [part[:0] for part in new]
        self._groups[node.tag] = (
            np.append(numbers, new[0]),
            np.vstack([features, new[1]]),
            np.append(radii, new[2]),
        )
        self._count += 1
        return self._count - 1
