"""What ``extract_chain`` returns, and the measurement behind it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from automata._shared.results import Result, counted
from automata.markov import EdgeMarkovChain
from extract._chains.prefixes import PrefixForest

ChainStop: TypeAlias = Literal["tested", "approximate", "state_limit", "time_limit"]

_OUTCOMES: dict[ChainStop, str] = {
    "tested": "equal to the network up to rounding on every sampled prefix, which is not a proof",
    "approximate": "it differs from the network, and no larger chain was clearly closer",
    "state_limit": "not finished: stopped at the state limit",
    "time_limit": "not finished: stopped at the time limit",
}
_SHOWN_POINTS = 8


@dataclass(frozen=True)
class ChainCandidate(Result):
    """The best chain found of one size, with its divergence on the fresh words and its standard error."""

    n_states: int
    divergence: float
    standard_error: float
    chain: EdgeMarkovChain = field(repr=False, metadata={"json": False})


@dataclass(frozen=True)
class ChainExtraction(Result):
    """The Markov chain of a language model.

    Attributes:
        chain: The chosen chain. Its DFA accepts in the states that can stop.
        stop_reason: ``"tested"`` if it matched the network up to rounding on every sampled prefix,
            ``"approximate"``, ``"state_limit"`` or ``"time_limit"``.
        divergence: The KL divergence from the network to the chain, in nats per symbol, on fresh words of the
            network's own. Stopping counts as a symbol. It is infinite if the chain rules out a next symbol
            that the network allows.
        standard_error: Of ``divergence``. It cannot show prefixes that were too rare to be drawn.
        curve: For growing sizes, the best chain found: its ``n_states``, ``divergence``, ``standard_error``
            and ``chain``.
        words: How many fresh words were measured. They played no part in building or choosing a chain.
        queries: How many prefixes the network was asked about.
        hidden_states: Whether the network's hidden states were used.
        seconds: The time taken, not counting the compilation of kernels.
        assumptions: Those of the network.
        notes: Whatever limits the result.
    """

    chain: EdgeMarkovChain
    stop_reason: ChainStop
    divergence: float
    standard_error: float
    curve: tuple[ChainCandidate, ...]
    words: int
    queries: int
    hidden_states: bool
    seconds: float
    assumptions: tuple[str, ...]
    notes: tuple[str, ...]

    def __str__(self) -> str:
        n, sizes = self.chain.dfa.n_states, np.array([point.n_states for point in self.curve])
        shown = {
            n,
            *(sizes[np.abs(sizes - size).argmin()] for size in np.geomspace(1, sizes[-1], _SHOWN_POINTS)),
        }
        curve = ", ".join(f"{p.n_states:,}: {p.divergence:.2g}" for p in self.curve if p.n_states in shown)
        error = f" ± {self.standard_error:.1g}" if 0 < self.standard_error < math.inf else ""
        words = counted(self.words, "fresh word")
        source = "queries and hidden states" if self.hidden_states else "queries alone"
        return "\n".join(
            [
                f"{n:,}-state chain, {_OUTCOMES[self.stop_reason]}",
                f"KL divergence: {self.divergence:.3g}{error} nats per symbol, on {words}",
                f"by states: {curve}",
                f"from {source}: {self.queries:,} prefixes, {self.seconds:.3g} s",
                *(f"assumed: {assumption}" for assumption in self.assumptions),
                *(f"note: {note}" for note in self.notes),
            ]
        )


def measured(chain: EdgeMarkovChain, fresh: PrefixForest) -> ChainCandidate:
    """Each prefix adds the divergence of its whole row, which varies less than that of one drawn symbol."""
    dfa, width = chain.dfa, fresh.rows.shape[1]
    rows = np.column_stack([chain.emit, chain.stop])[:, :width]
    states = fresh.states(np.append(dfa.transitions, dfa.start).astype(np.int64))
    logs, lacking = np.log(np.where(rows > 0, rows, 1)), rows == 0
    if lacking.any() and any(fresh.rows[tree][lacking[states[tree]]].any() for tree in fresh.trees):
        return ChainCandidate(dfa.n_states, math.inf, math.nan, chain)
    matches = np.concatenate([np.einsum("ij,ij->i", fresh.rows[t], logs[states[t]]) for t in fresh.trees])
    gaps = np.maximum(-matches - fresh.entropy, 0)
    symbols = fresh.weight.sum()
    divergence = float(fresh.weight @ gaps / symbols)
    # Words are independent, and the symbols of one word are not.
    error = math.sqrt(fresh.ending @ fresh.along_paths(gaps - divergence) ** 2) / float(symbols)
    return ChainCandidate(dfa.n_states, divergence, error, chain)
