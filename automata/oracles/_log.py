"""The words that a run has asked, with their answers. The cache keeps only their fingerprints."""

import numpy as np

from automata._algorithms.outputs import OutputArray
from automata._shared.arrays import IntArray
from automata._state_machine import StateMachine
from automata.alphabet import Word
from automata.words import Words, offsets_of

MAX_LOG_BYTES = 2**29
_BATCHES_A_BLOCK = 256
_SYMBOLS_A_BLOCK = 2**16


class AnswerLog:
    """Blocks of words in the narrowest integers that hold them. ``dropped`` counts those past the limit."""

    def __init__(self) -> None:
        self.dropped = self._bytes = 0
        self._blocks: list[tuple[IntArray, IntArray, OutputArray]] = []
        self._waiting: list[tuple[Words, OutputArray]] = []

    def add(self, words: Words, answers: OutputArray) -> None:
        self._waiting.append((words, answers))
        if len(self._waiting) == _BATCHES_A_BLOCK or len(words.symbols) > _SYMBOLS_A_BLOCK:
            self._pack()

    def contradiction(self, hypothesis: StateMachine) -> Word | None:
        """A shortest word whose answer the hypothesis, which has the run's alphabet, gets wrong."""
        self._pack()
        found = []
        for symbols, lengths, answers in self._blocks:
            words = Words._adopt(symbols, offsets_of(lengths.astype(np.int64)), hypothesis.alphabet)
            wrong = np.flatnonzero(hypothesis.query(words) != answers)
            if len(wrong):
                found.append(words[int(wrong[lengths[wrong].argmin()])])
        return min(found, key=len, default=None)

    def _pack(self) -> None:
        if not self._waiting:
            return
        batches, answers = zip(*self._waiting, strict=True)
        self._waiting = []
        if self._bytes >= MAX_LOG_BYTES:
            self.dropped += sum(map(len, batches))
            return
        narrow = np.min_scalar_type(len(batches[0].alphabet))
        symbols = np.concatenate([batch.symbols for batch in batches], dtype=narrow, casting="unsafe")
        lengths = np.concatenate([batch.lengths for batch in batches])
        block = symbols, lengths.astype(np.min_scalar_type(lengths.max())), np.concatenate(answers)
        self._blocks.append(block)
        self._bytes += sum(array.nbytes for array in block)
