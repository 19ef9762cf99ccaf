"""What our other packages use of the distances beyond the public names. It may change."""

from automata.distance._terms import Term, separated
