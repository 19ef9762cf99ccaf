"""The study's words. A language has one data set, as in the paper: seeds vary the networks alone."""

import functools

import numpy as np

from automata import languages
from automata.datasets import Bin, Dataset, Splits, make_splits
from automata.words import Words, offsets_of


@functools.cache
def data_of(language: str, size: int, random_negatives: bool = False) -> Splits:
    """The words of ``make_splits``, whose rejected Dyck words are near misses, or those with random ones."""
    if random_negatives:
        return _with_random_negatives(data_of(language, size))
    short, long = Bin(size // 5, 2, 50), Bin(size // 5, 51, 100)
    return make_splits(languages.language(language), Bin(size, 2, 50), short, (short, long), seed=0)


def _with_random_negatives(splits: Splits) -> Splits:
    """Replace each rejected word by a uniform rejected word of its length. None is drawn twice."""
    rng, language, alphabet = np.random.default_rng(0), splits.language, splits.train.alphabet
    assert language is not None
    seen = set()

    def redrawn(data: Dataset) -> Dataset:
        words, missing = list(data.words), np.flatnonzero(~data.labels)
        while len(missing):
            offsets = offsets_of(data.words.lengths[missing])
            drawn = Words(rng.integers(len(alphabet), size=offsets[-1]), offsets, alphabet)
            again = []
            for row, word, accepted in zip(missing, drawn, language.query(drawn), strict=True):
                if accepted or word in seen:
                    again.append(row)
                else:
                    seen.add(word)
                    words[row] = word
            missing = np.array(again, np.int64)
        return Dataset.labelled(Words.of(words, alphabet), language)

    return Splits(redrawn(splits.train), redrawn(splits.validation), tuple(map(redrawn, splits.tests)))
