"""Words that take the rare edges of a table, which a sample of the model's own words leaves in doubt."""

import numpy as np

from automata._shared.clock import Deadline
from extract._chains.fit import FittedTable
from extract._chains.prefixes import PrefixForest
from extract._chains.sampling import ModelSampler

_ENOUGH_USES = 8
_WORDS_AN_EDGE = 4
_LEAST_USES = 1e-6  # An edge that is expected less often than this in the whole sample is left alone.


class EdgeProber:
    """A probe starts with a state's commonest prefix and the edge's symbol, and then the model goes on."""

    def __init__(self, sampler: ModelSampler, max_words: int) -> None:
        self._sampler, self._max_edges = sampler, max(max_words // _WORDS_AN_EDGE, 1)
        self._tried: set[tuple[int, ...]] = set()

    def probe(self, sample: PrefixForest, table: FittedTable, deadline: Deadline) -> PrefixForest | None:
        """New words for the likeliest rare edges. Together they weigh as much as the edge's expected uses."""
        k, taken = sample.n_symbols, sample.edges(table.targets)
        states, by_weight = table.targets[taken], np.argsort(-sample.weight, kind="stable")
        commonest = by_weight[np.unique(states[by_weight], return_index=True)[1]]
        access_words = [sample.columns(node) for node in commonest]
        expected = (np.bincount(states, sample.weight)[:, None] * sample.rows[commonest, :k]).ravel()
        uses = np.bincount(taken, sample.weight, len(table.targets))[:-1]
        rare = np.flatnonzero((uses < _ENOUGH_USES) & (expected > _LEAST_USES))
        probes: dict[tuple[int, ...], float] = {}
        for edge in rare[np.lexsort((-expected[rare], uses[rare] > 0))].tolist():
            if (start := (*access_words[edge // k], edge % k)) not in self._tried:
                probes[start] = min(expected[edge], 1) / _WORDS_AN_EDGE
            if len(probes) == self._max_edges:
                break
        if not probes:
            return None
        self._tried.update(probes)
        starts = [start for start in probes for _ in range(_WORDS_AN_EDGE)]
        return self._sampler.continue_from(starts, np.repeat(list(probes.values()), _WORDS_AN_EDGE), deadline)
