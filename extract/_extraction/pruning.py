"""Cutting a DFA down to a budget of states, for when the methods' own sizes jump past it."""

import numpy as np

from automata.dfa import DFA
from automata.words import Words, _gather, offsets_of
from extract._extraction.clustering import nearest
from extract._network import Labelled

_SUFFIXES = 256


def prune(dfa: DFA, n_states: int, training: Labelled) -> DFA:
    """Keep the most visited states, and send each other one to the kept state that behaves most like it."""
    words = training.words
    visits = np.bincount(dfa.trace(words), minlength=dfa.n_states)
    visits[dfa.start] = visits.max() + 1
    kept = np.argsort(-visits, kind="stable")[:n_states]

    some = words[:_SUFFIXES]
    lengths = np.minimum(some.lengths, np.arange(len(some)) % 16)
    offsets = offsets_of(lengths)
    suffixes = Words._adopt(_gather(some.symbols, some.offsets[1:] - lengths, offsets), offsets, dfa.alphabet)
    starts = (
        DFA._adopt(dfa.transitions, dfa.accepting, dfa.alphabet, state) for state in range(dfa.n_states)
    )
    behaviour = np.array([started.query(suffixes) for started in starts], np.float32)
    image = nearest(behaviour, behaviour[kept])
    image[kept] = np.arange(len(kept))

    table = image[dfa.transitions[kept]]
    ends = DFA._adopt(table, dfa.accepting[kept], dfa.alphabet).run(words)
    votes = np.bincount(ends, 2 * training.labels - 1, len(kept))
    return DFA._adopt(table, np.where(votes == 0, dfa.accepting[kept], votes > 0), dfa.alphabet)
