"""Chains worked out the slow way, in rational arithmetic, and the examples that several tests share."""

from collections import defaultdict
from fractions import Fraction

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from automata.dfa import DFA
from automata.languages import parity
from automata.markov import EdgeMarkovChain, Mixture
from automata.strategies import chains, dfas

# For properties whose examples are slow to check.
fewer = settings(max_examples=25)

LOOP = DFA([[0]], [True], "a")
COIN = DFA([[0, 0]], [True], "ab")


def paper_chain(delta):
    return EdgeMarkovChain.from_matrix(parity(), [[delta, 1 - delta, 0], [0.9 - delta, delta, 0.1]])


def paper_negatives():
    return EdgeMarkovChain.from_matrix(parity(), [[0.7, 0.2, 0.1], [0.8, 0.2, 0]])


def geometric(stop):
    return EdgeMarkovChain(LOOP, [[1 - stop]], [stop])


def random_chain(dfa, seed, stop=0.05):
    rows = np.random.default_rng(seed).dirichlet(np.ones(len(dfa.alphabet)), dfa.n_states)
    return EdgeMarkovChain(dfa, rows * (1 - stop), np.full(dfa.n_states, stop))


def _parts(p):
    return zip(p.weights, p.chains, strict=True) if isinstance(p, Mixture) else [(1, p)]


def word_masses(p, max_length):
    """The exact probability of each possible word up to a length."""
    masses, total = defaultdict(Fraction), sum(Fraction(weight) for weight, _ in _parts(p))
    for weight, chain in _parts(p):
        rows = [list(map(Fraction, row)) for row in np.column_stack([chain.emit, chain.stop]).tolist()]
        rows = [[entry / sum(row) for entry in row] for row in rows]
        pending = [((), chain.dfa.start, Fraction(weight) / total)]
        while pending:
            word, state, mass = pending.pop()
            ending = mass if len(word) == chain.length else mass * rows[state][-1]
            if ending:
                masses[word] += ending
            if len(word) not in (chain.length, max_length):
                edges = zip(chain.alphabet, chain.dfa.transitions[state], rows[state], strict=False)
                pending += [((*word, symbol), to, mass * share) for symbol, to, share in edges if share]
    return dict(masses)


def l1_range(p, q, max_length):
    """Rational bounds on the L1 distance, which are equal if either has no longer word."""
    ours, theirs = word_masses(p, max_length), word_masses(q, max_length)
    seen = sum(abs(ours.get(word, 0) - theirs.get(word, 0)) for word in ours.keys() | theirs.keys())
    rest_p, rest_q = 1 - sum(ours.values()), 1 - sum(theirs.values())
    return seen + abs(rest_p - rest_q), seen + rest_p + rest_q


def brief(chain):
    """The chain with three quarters of each row moved to stopping."""
    return EdgeMarkovChain(chain.dfa, chain.emit / 4, 0.75 + chain.stop / 4)


@st.composite
def finite_chains(draw, alphabet="ab"):
    """Chains that stop at random but within 4 symbols, with probabilities of wildly different sizes."""
    n, k = draw(st.integers(1, 5)), len(alphabet)
    weight = st.sampled_from([0, 1, 1, 2, 3, 1 + 1e-9, 1 + 2**-50, 1e-7, 1e-40, 1e-310]) | st.floats(0.01, 1)
    table = [[draw(st.integers(min(s + 1, n - 1), n - 1)) for _ in range(k)] for s in range(n)]
    rows = np.array([[draw(weight) for _ in range(k + 1)] for _ in range(n)], float)
    rows[-1] = 0
    rows[~rows.any(axis=1), -1] = 1
    rows /= rows.sum(axis=1, keepdims=True)
    return EdgeMarkovChain(DFA(table, np.ones(n, bool), alphabet), rows[:, :-1], rows[:, -1])


def bounded_chains(alphabet="ab"):
    """Chains whose words have at most 5 symbols."""
    fixed = st.integers(0, 5).flatmap(lambda length: chains(dfas(1, 4, alphabet), length=length))
    return finite_chains(alphabet) | fixed


@st.composite
def pairs_on_one_dfa(draw, lengths):
    dfa, length = draw(dfas(1, 4, "ab")), draw(lengths)
    return draw(chains(dfa, length=length)), draw(chains(dfa, length=length))
