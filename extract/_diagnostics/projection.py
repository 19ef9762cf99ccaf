"""Hidden states in two dimensions, each with the DFA state of its prefix."""

from dataclasses import dataclass, field

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.results import Result
from automata.dfa import DFA
from automata.moore import Moore
from automata.words import Words
from extract._network import finite, hidden_states
from neural.protocols import RecurrentSource

_POINTS = 1200


@dataclass(frozen=True, eq=False)
class Projection(Result):
    """The first two principal components of some hidden states.

    Attributes:
        dimensions: The numbers in a hidden state.
        variance: The share of the variance along each of the two axes.
        compressed: Whether some coordinates left [-1, 1], and so went through arsinh first.
        points: One row a prefix.
        states: The DFA's state at each point.
        path: The points at the recorded prefixes of the counterexample, in order. The axes are not fitted
            to them.
    """

    dimensions: int
    variance: tuple[float, float]
    compressed: bool
    points: FloatArray = field(metadata={"json": False})
    states: IntArray = field(metadata={"json": False})
    path: FloatArray = field(metadata={"json": False})
    _recorded: FloatArray


def project(
    source: RecurrentSource,
    dfa: DFA | Moore,
    words: Words,
    recorded: FloatArray,
    path: IntArray,
    rng: np.random.Generator,
) -> Projection:
    """Project the states at the prefixes of ``words``, which are thinned so as to keep rare DFA states.

    The ``recorded`` states are placed in the same plane, and ``path`` names the counterexample's among them.
    """
    tree, features, _ = hidden_states(source, words)
    states = np.full(len(tree), dfa.start)
    for node in range(1, len(tree)):
        states[node] = dfa.transitions[states[tree.parent[node]], tree.symbol[node]]
    crowding = np.sqrt(np.bincount(states)[states])
    kept = rng.permutation(np.argsort(rng.random(len(tree)) * crowding)[:_POINTS])
    along = finite(recorded) if len(recorded) else features[:0]

    table = np.concatenate([features[kept], along]).astype(np.float64)
    unbounded = np.abs(table).max(axis=0) > 1 + 1e-6
    table[:, unbounded] = np.arcsinh(table[:, unbounded])
    table -= table[: len(kept)].mean(axis=0)
    _, spread, directions = np.linalg.svd(table[: len(kept)], full_matrices=False)
    # A singular vector's sign is arbitrary, and differs between linear algebra libraries.
    axes = [axis * np.sign(axis[np.abs(axis).argmax()]) for axis in directions[:2]]
    plane = np.pad(table @ np.transpose(axes), ((0, 0), (0, 2 - len(axes))))
    first, second = np.pad(spread**2 / ((spread**2).sum() or 1), (0, 1))[:2].tolist()
    return Projection(
        dimensions=table.shape[1],
        variance=(first, second),
        compressed=bool(unbounded.any()),
        points=plane[: len(kept)],
        states=states[kept],
        path=plane[len(kept) + path],
        _recorded=plane[len(kept) :],
    )
