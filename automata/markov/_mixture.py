"""Mixtures of chains, such as the paper's even mix of positive and negative words."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.checks import whole_number
from automata.alphabet import Alphabet, union_of
from automata.errors import InputError
from automata.markov._chain import JSON_FORMAT, JSON_VERSION, EdgeMarkovChain
from automata.markov._joint import same_edges
from automata.markov._lengths import Lengths, length_shares, refuse_missing
from automata.markov._rows import EPS, numbers
from automata.markov._sampling import check_room, with_states
from automata.markov._shifts import ShiftKind
from automata.words import Words, WordsLike


class Mixture:
    """Pick one of ``chains`` by ``weights``, which default to equal, and draw the word from it.

    The chains may have different DFAs and lengths, and may share words.

    >>> from automata.languages import parity
    >>> positive = EdgeMarkovChain.from_matrix(parity(), [[0.2, 0.8, 0], [0.7, 0.2, 0.1]])
    >>> negative = EdgeMarkovChain.from_matrix(parity(), [[0.7, 0.2, 0.1], [0.8, 0.2, 0]])
    >>> Mixture([positive, negative]).probability(["", "0"]).round(9).tolist()
    [0.05, 0.04]
    """

    def __init__(self, chains: Iterable[EdgeMarkovChain], weights: ArrayLike | None = None) -> None:
        listed = list(chains) if isinstance(chains, Iterable) else []
        if not listed or not all(isinstance(chain, EdgeMarkovChain) for chain in listed):
            raise InputError("a mixture takes a list of one or more edge Markov chains")
        alphabet = union_of(*(chain.alphabet for chain in listed))
        self._chains = tuple(chain._over(alphabet) for chain in listed)
        m = len(listed)
        shares, tolerance = numbers("weights", np.full(m, 1 / m) if weights is None else weights, (m,))
        if not ((shares >= 0).all() and (shares <= 2).all() and abs(shares.sum() - 1) <= tolerance):
            raise InputError(f"the weights must be from 0 to 1 and sum to 1, not {shares.tolist()}")
        if abs(shares.sum() - 1) > m * EPS:
            shares /= shares.sum()
        self._weights: tuple[float, ...] = tuple(shares.tolist())

    @property
    def chains(self) -> tuple[EdgeMarkovChain, ...]:
        return self._chains

    @property
    def weights(self) -> tuple[float, ...]:
        return self._weights

    @property
    def alphabet(self) -> Alphabet:
        return self._chains[0].alphabet

    @property
    def mean_length(self) -> float:
        return sum(weight * chain.mean_length for weight, chain in parts_of(self))

    def sample(self, n: int, seed: int = 0) -> Words:
        """``n`` independent words. Each picks its own chain, so the chains' counts vary."""
        n, rng = whole_number("n", n), np.random.default_rng(whole_number("seed", seed))
        check_room(n, self.mean_length + 2, copies=3)
        counts = rng.multinomial(n, self._weights).tolist()
        seeds = rng.integers(2**63, size=len(counts)).tolist()
        draws = zip(self._chains, counts, seeds, strict=True)
        return Words.stack([chain.sample(count, own) for chain, count, own in draws])[rng.permutation(n)]

    def sample_with_states(self, n: int, seed: int = 0) -> tuple[Words, list[IntArray]]:
        """The words of ``sample``, and for each its state sequence. The chains must walk the same edges."""
        dfa = self._chains[0].dfa
        if not all(same_edges(dfa, chain.dfa) for chain in self._chains):
            raise InputError(
                "the chains are on different DFAs; trace the words of sample on the one you mean"
            )
        check_room(whole_number("n", n), self.mean_length + 16, copies=3)
        return with_states(self.sample(n, seed), dfa)

    def log_probability(self, words: WordsLike) -> FloatArray:
        """The natural logarithm of each word's probability: -inf if it has none."""
        batch = Words.of(words, self.alphabet)
        logs = [np.log(weight) + chain.log_probability(batch) for weight, chain in parts_of(self)]
        return np.asarray(np.logaddexp.reduce(logs))

    def probability(self, words: WordsLike) -> FloatArray:
        """Each word's probability."""
        return np.exp(self.log_probability(words))

    def length_distribution(self, max_length: int) -> FloatArray:
        """The probability of each length from 0 to ``max_length``."""
        return np.asarray(sum(w * chain.length_distribution(max_length) for w, chain in parts_of(self)))

    def shifted(self, epsilon: float, kind: ShiftKind = "loops", seed: int = 0) -> Mixture:
        """The mixture of each chain's ``shifted``, with the same weights."""
        return Mixture([chain.shifted(epsilon, kind, seed) for chain in self._chains], self._weights)

    def with_lengths(self, lengths: Lengths) -> Mixture:
        """The mixture of each chain's ``with_lengths``, so an even mix of two classes stays even.

        Where only some chains have words of a length, they share it by their weights.
        """
        weights, chains = zip(*parts_of(self), strict=True)
        shares = length_shares(lengths, max((c._by_step[0] for c in chains), key=lambda dfa: dfa.n_states))
        walks = [chain._conditioning(shares) for chain in chains]
        claims = np.array([weight * walk.possible for weight, walk in zip(weights, walks, strict=True)])
        refuse_missing(shares, np.asarray(claims.any(axis=0)), "mixture")
        masses = shares * claims / np.where(shares > 0, claims.sum(axis=0), 1.0)
        used = np.flatnonzero(masses.any(axis=1)).tolist()
        # Summing would round the weights, and bounds that go chain by chain need them to be equal.
        totals = weights if claims[:, shares > 0].all() else masses[used].sum(axis=1)
        return Mixture([chains[i]._conditioned(walks[i], masses[i]) for i in used], totals)

    def to_dict(self) -> dict[str, Any]:
        """The mixture in the versioned JSON format that ``write_chain`` saves."""
        head = {"format": JSON_FORMAT, "version": JSON_VERSION, "weights": list(self._weights)}
        return head | {"chains": [chain.to_dict() for chain in self._chains]}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mixture):
            return NotImplemented
        return self._weights == other._weights and self._chains == other._chains

    def __hash__(self) -> int:
        return hash((self._weights, self._chains))

    def __repr__(self) -> str:
        return f"Mixture({list(self._chains)}, weights={list(self._weights)})"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Without this, Hypothesis prints the private call that built the mixture."""
        printer.text(repr(self))

    def __str__(self) -> str:
        return f"<Mixture over {self.alphabet}: weights {', '.join(f'{w:g}' for w in self._weights)}>"


Distribution: TypeAlias = EdgeMarkovChain | Mixture
Parts: TypeAlias = list[tuple[float, EdgeMarkovChain]]


def parts_of(distribution: Distribution) -> Parts:
    """The chains of positive weight. A lone chain is a mixture of one."""
    if isinstance(distribution, EdgeMarkovChain):
        return [(1.0, distribution)]
    if not isinstance(distribution, Mixture):
        raise InputError(f"expected an EdgeMarkovChain or a Mixture, not {type(distribution).__name__}")
    return [(w, chain) for w, chain in zip(distribution.weights, distribution.chains, strict=True) if w > 0]


def parts_of_both(p: Distribution, q: Distribution) -> tuple[Parts, Parts]:
    """The ``parts_of`` each, over one alphabet."""
    sides = parts_of(p), parts_of(q)
    alphabet = union_of(p.alphabet, q.alphabet)
    ours, theirs = ([(weight, chain._over(alphabet)) for weight, chain in parts] for parts in sides)
    return ours, theirs
