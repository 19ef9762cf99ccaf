"""Extraction by merging the states of a prefix tree (Merrill and Tsilivis, 2022).

Two prefixes merge if the network gives them the same answer and the cosine of their hidden states is above
``1 - dissimilarity``. The tree is that of all words, grown breadth-first from the prefixes that stay, so
the automaton is complete and deterministic, and needs no sample.
"""

from collections import deque

import numpy as np

from automata._shared.arrays import FloatArray
from automata._shared.clock import Deadline
from automata.alphabet import Alphabet
from extract._extraction.machines import Machine, machine_of
from extract._network import answers_at, finite
from neural.protocols import RecurrentSource

DISSIMILARITIES = tuple(0.8 * 0.6**step for step in range(22))
_MAX_KEPT = 2000
_MAX_EDGES = 2**16
_CHILDREN_A_STEP = 2**13
_ROWS_A_LOOK = 64  # At the clock.


def merge_states(source: RecurrentSource, dissimilarity: float, deadline: Deadline) -> Machine | None:
    """The merged automaton, or None if it grows too large or the time runs out."""
    alphabet = Alphabet(source.alphabet)
    k = len(alphabet)
    first = source.start(1)
    start = _directions(source.features(first))
    kept = np.empty((max(min(_MAX_KEPT, _MAX_EDGES // k), 16), start.shape[1]))
    kept[0], outputs = start[0], np.repeat(answers_at(source, first), len(kept))
    targets: list[int] = []
    # The states that stay, in batches whose children the network can step at once.
    waiting, n, at_once = deque([(first, 1)]), 1, max(_CHILDREN_A_STEP // k, 1)
    while waiting:
        frontier, width = waiting.popleft()
        parents, symbols = np.divmod(np.arange(width * k), k)
        children = source.step(source.select(frontier, parents), symbols)
        staying = []
        answers = answers_at(source, children)
        for row, direction in enumerate(_directions(source.features(children))):
            cosines = np.where(outputs[:n] == answers[row], kept[:n] @ direction, -1)
            twin = int(cosines.argmax())
            if row % _ROWS_A_LOOK == 0 and deadline.expired:
                return None
            if cosines[twin] <= 1 - dissimilarity:
                if n == len(kept):
                    return None
                kept[n], outputs[n], twin = direction, answers[row], n
                staying.append(row)
                n += 1
            targets.append(twin)
        for rows in (staying[at : at + at_once] for at in range(0, len(staying), at_once)):
            waiting.append((source.select(children, np.array(rows)), len(rows)))
    return machine_of(np.reshape(targets, (n, k)), outputs[:n], alphabet)


def _directions(features: FloatArray) -> FloatArray:
    """Unit vectors. A small constant coordinate gives the zero state a direction too."""
    vectors = np.column_stack([finite(features), np.full(len(features), 0.01)])
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
