"""What our other packages use of the oracles beyond the public names. It may change."""

from automata._algorithms.outputs import OutputArray, output_array
from automata.equivalence._evidence import LimitReached
from automata.oracles._answers import OutputAlphabet, checked_answers, declared_outputs
from automata.oracles._budget import BudgetedOracle
