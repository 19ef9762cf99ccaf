"""What our other packages use of the learners beyond the public names. It may change."""

from automata.learning._run import ActiveRun
from automata.learning._ttt import DiscriminationTree
