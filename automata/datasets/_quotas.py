"""How many distinct words of each length each bin gets, when the bins compete for them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray, IntArray


class WordRequest(NamedTuple):
    size: int
    min_length: int
    max_length: int


def deal(supply: IntArray, requests: Sequence[WordRequest], rng: np.random.Generator) -> IntArray:
    """The quota of each request (row) at each length (column). No column sums to more than its supply.

    Each length's words are shared out in proportion to the requests on it. Each request then spreads itself
    as evenly over its lengths as its shares allow, and one that is still short takes what is left over.
    """
    lengths = np.arange(len(supply))
    covers = np.array([(low <= lengths) & (lengths <= high) & (supply > 0) for _, low, high in requests])
    sizes = np.array([request.size for request in requests])
    shares = _shares(supply, covers * (sizes / np.maximum(covers.sum(axis=1), 1))[:, None], rng)
    quotas = np.array([_spread(size, share, rng) for size, share in zip(sizes, shares, strict=True)])
    for row, size in enumerate(sizes):
        spare = (supply - quotas.sum(axis=0)) * covers[row]
        quotas[row] += _spread(size - quotas[row].sum(), spare, rng)
    for row in np.flatnonzero(sizes).tolist():
        if not quotas[row].any():
            _take_one(quotas, row, covers[row])
    return quotas


def _shares(supply: IntArray, demand: FloatArray, rng: np.random.Generator) -> IntArray:
    total = demand.sum(axis=0)
    exact = demand * np.divide(supply, total, out=np.zeros(len(total)), where=total > 0)
    shares: IntArray = exact.astype(np.int64)
    undealt = np.where(total > 0, supply - shares.sum(axis=0), 0).tolist()
    # Fractions carry over from length to length, so a language with one word a length is shared fairly.
    owed, fractions = rng.random(len(demand)).tolist(), (exact - shares).T.tolist()
    for length in np.flatnonzero(undealt).tolist():
        rivals = [row for row, fraction in enumerate(fractions[length]) if fraction > 0]
        for row in rivals:
            owed[row] += fractions[length][row]
        for row in sorted(rivals, key=owed.__getitem__, reverse=True)[: undealt[length]]:
            shares[row, length] += 1
            owed[row] -= 1
    return shares


def _spread(size: int, caps: IntArray, rng: np.random.Generator) -> IntArray:
    """Numbers under their caps, as equal as possible, that sum to ``size`` if the caps allow it."""
    low, high = 0, int(size)
    while low < high:
        level = (low + high + 1) // 2
        low, high = (level, high) if np.minimum(caps, level).sum() <= size else (low, level - 1)
    quota = np.minimum(caps, low)
    quota[rng.permutation(np.flatnonzero(caps > low))[: size - quota.sum()]] += 1
    return quota


def _take_one(quotas: IntArray, row: int, covered: BoolArray) -> None:
    """Give an empty request one word, from a request that has several or else from a later one."""
    totals = quotas.sum(axis=1)
    for donor in sorted(range(len(quotas)), key=lambda other: (totals[other], other), reverse=True):
        places = np.flatnonzero(quotas[donor] * covered)
        if len(places) and (totals[donor] > 1 or donor > row):
            quotas[donor, places[-1]] -= 1
            quotas[row, places[-1]] += 1
            return
