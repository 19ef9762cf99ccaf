"""What the methods do alike for DFAs and Moore machines.

An answer is a Boolean, or the number of a class. A table with Boolean outputs is a DFA.
"""

from typing import TypeAlias

import numpy as np

from automata._shared.arrays import IntArray
from automata.alphabet import Alphabet, Word
from automata.dfa import DFA
from automata.moore import Moore
from extract._network import Answers, Labelled

Machine: TypeAlias = DFA | Moore


def machine_of(table: IntArray, outputs: Answers, alphabet: Alphabet, start: int = 0) -> Machine:
    if outputs.dtype == np.bool_:
        return DFA._adopt(table, outputs, alphabet, start)
    return Moore._adopt(table, outputs.astype(np.int64), alphabet, start)


def outputs_of(machine: Machine) -> Answers:
    return machine.accepting if isinstance(machine, DFA) else machine.outputs


def majority(states: IntArray, answers: Answers, otherwise: Answers) -> Answers:
    """The commonest answer at each state. ``otherwise`` decides a tie, and a state that has no answer."""
    n, classes = len(otherwise), int(max(answers.max(initial=1), otherwise.max())) + 1
    votes = 2 * np.bincount(states.astype(np.int64) * classes + answers, minlength=n * classes)
    votes[np.arange(n) * classes + otherwise] += 1
    return np.asarray(votes.reshape(n, classes).argmax(1), otherwise.dtype)


def relabelled(machine: Machine, known: Labelled) -> Machine:
    """The same transitions, with the outputs that get the most of these words right."""
    outputs = majority(machine.run(known.words), known.labels, outputs_of(machine))
    return machine_of(machine.transitions, outputs, machine.alphabet, machine.start)


def shortest_error(machine: Machine, known: Labelled) -> Word | None:
    wrong = np.flatnonzero(machine.query(known.words) != known.labels)
    return known.words[wrong[known.words.lengths[wrong].argmin()]] if len(wrong) else None
