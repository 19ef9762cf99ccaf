"""Extraction by merging the states of a prefix tree (Merrill and Tsilivis, 2022).

Two prefixes merge if the network gives them the same answer and the cosine of their hidden states is above
``1 - dissimilarity``. The tree is that of all words, grown breadth-first from the prefixes that stay, so
the automaton is complete and deterministic, and needs no sample.
"""

import numpy as np

from automata._shared.arrays import FloatArray
from automata._shared.clock import Deadline
from automata.alphabet import Alphabet
from automata.dfa import DFA
from extract._network import finite
from neural.protocols import RecurrentSource

DISSIMILARITIES = tuple(0.8 * 0.6**step for step in range(22))
_MAX_KEPT = 2000
_MAX_EDGES = 2**16


def merge_states(source: RecurrentSource, dissimilarity: float, deadline: Deadline) -> DFA | None:
    """The merged automaton, or None if it grows too large or the time runs out."""
    alphabet = Alphabet(source.alphabet)
    k = len(alphabet)
    frontier = source.start(1)
    start = _directions(source.features(frontier))
    kept = np.empty((max(min(_MAX_KEPT, _MAX_EDGES // k), 16), start.shape[1]))
    accepting = np.empty(len(kept), np.bool_)
    kept[0], accepting[0] = start[0], source.margin(frontier)[0] > 0
    targets: list[int] = []
    n = width = 1
    while width:
        parents, symbols = np.divmod(np.arange(width * k), k)
        children = source.step(source.select(frontier, parents), symbols)
        staying = []
        answers = source.margin(children) > 0
        for row, direction in enumerate(_directions(source.features(children))):
            cosines = np.where(accepting[:n] == answers[row], kept[:n] @ direction, -1)
            twin = int(cosines.argmax())
            if cosines[twin] <= 1 - dissimilarity:
                if n == len(kept) or deadline.expired:
                    return None
                kept[n], accepting[n], twin = direction, answers[row], n
                staying.append(row)
                n += 1
            targets.append(twin)
        width = len(staying)
        frontier = source.select(children, np.array(staying)) if staying else None
    return DFA._adopt(np.reshape(targets, (n, k)), accepting[:n], alphabet)


def _directions(features: FloatArray) -> FloatArray:
    """Unit vectors. A small constant coordinate gives the zero state a direction too."""
    vectors = np.column_stack([finite(features), np.full(len(features), 0.01)])
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
