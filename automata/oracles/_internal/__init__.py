"""What our other packages use of the oracles beyond the public names. It may change."""

from automata._algorithms.outputs import OutputArray, output_array
from automata.oracles._answers import OutputAlphabet, checked_answers, declared_outputs
