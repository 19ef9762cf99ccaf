"""Many more labelled words like a sample's: from its generator, or else lookalikes of the user's own."""

from collections.abc import Callable

import numpy as np

from automata._shared.clock import Deadline
from automata.words import Words
from extract._extraction.domain import SampledDomain
from extract._extraction.generation import WordGenerator
from extract._extraction.lookalikes import Lookalikes
from extract._network import Labelled, ObservedNetwork

_MOST_SYMBOLS, _BATCH_SYMBOLS = 2**23, 2**17


class MoreWords:
    """Without a generator, the words are copied from ``models``."""

    def __init__(
        self,
        observed: ObservedNetwork,
        domain: SampledDomain,
        generator: WordGenerator | None,
        models: Words,
        rng: np.random.Generator,
    ) -> None:
        self._nothing, self._symbols_a_word = observed.nothing, float(models.lengths.mean()) + 1
        self._batch: Callable[[int, Deadline], Labelled]
        if generator is None:
            lookalikes = Lookalikes(models)
            self._batch = lambda n, deadline: observed.label(domain.select(lookalikes.draw(n, rng)), deadline)
        else:
            self._batch = generator.draw

    def draw(self, n: int, deadline: Deadline) -> Labelled:
        """Up to ``n`` words, as far as there is time and room for them."""
        n = min(n, int(_MOST_SYMBOLS / self._symbols_a_word))
        size, parts = 1 + int(_BATCH_SYMBOLS / self._symbols_a_word), [self._nothing]
        for done in range(0, n, size):
            if not deadline.expired:
                parts.append(self._batch(min(size, n - done), deadline))
        labels = np.concatenate([part.labels for part in parts])
        return Labelled(Words.stack([part.words for part in parts]), labels)
