"""Edge Markov chains: probability distributions over words that follow the edges of a DFA."""

from automata.markov._building import default_chain, default_mixture
from automata.markov._chain import EdgeMarkovChain
from automata.markov._fitting import fit_chain
from automata.markov._mixture import Distribution, Mixture
from automata.markov._storage import read_chain, write_chain

__all__ = [
    "Distribution",
    "EdgeMarkovChain",
    "Mixture",
    "default_chain",
    "default_mixture",
    "fit_chain",
    "read_chain",
    "write_chain",
]
