"""Cutting a machine of any size down to a budget, in one step."""

import numpy as np

from automata.words import Slices, splice
from extract._extraction.machines import Machine, machine_of, outputs_of, relabelled
from extract._network import Labelled

_SUFFIXES, _SUFFIX_LENGTHS = 256, 16  # States are compared on so many suffixes, all shorter than this.


def prune(machine: Machine, n_states: int, training: Labelled) -> Machine:
    """Keep the most visited states, and send each other one to the kept state that behaves most like it."""
    words = training.words
    visits = np.bincount(machine.trace(words), minlength=machine.n_states)
    visits[machine.start] = visits.max() + 1
    kept = np.argsort(-visits, kind="stable")[:n_states]

    some = words[:_SUFFIXES]
    rows = np.arange(len(some))
    starts = np.maximum(some.lengths - rows % _SUFFIX_LENGTHS, 0)
    suffixes = splice(machine.alphabet, Slices.of(some, rows, starts))
    behaviour = np.array([machine.with_start(state).query(suffixes) for state in range(machine.n_states)])
    image, kept_behaviour = np.zeros(machine.n_states, np.int32), behaviour[kept]
    for state in np.setdiff1d(machine.transitions[kept], kept):
        image[state] = np.count_nonzero(kept_behaviour != behaviour[state], axis=1).argmin()
    image[kept] = np.arange(len(kept))
    table = image[machine.transitions[kept]]
    return relabelled(machine_of(table, outputs_of(machine)[kept], machine.alphabet), training)
