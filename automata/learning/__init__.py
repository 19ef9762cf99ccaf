"""Learning DFAs: from queries with L* and TTT, and from labelled words with RPNI and EDSM."""

from automata.learning._lstar import lstar
from automata.learning._run import LearningResult

__all__ = ["LearningResult", "lstar"]
