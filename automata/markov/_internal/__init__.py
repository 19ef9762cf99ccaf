"""What our other packages use of the chains beyond the public names. It may change."""

from automata._algorithms.search import reached, renumbered, steps_to
from automata.markov._chain import checked_dfa
from automata.markov._joint import (
    joint_rows,
    paired_rows,
    same_edges,
    side_by_side,
    step_walk_beside,
    unrolled,
    walk_beside,
)
from automata.markov._mixture import Parts, parts_of, parts_of_both
from automata.markov._rows import EPS
from automata.markov._shifts import FLOOR, ShiftKind
from automata.markov._solver import Solver
from automata.markov._steps import StepWalk, folded_dfa
from automata.markov._walk import Walk, check_entries
