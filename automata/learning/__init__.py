"""Learning DFAs: from queries with L* and TTT, and from labelled words with RPNI and EDSM."""

from automata.learning._lstar import lstar
from automata.learning._merging import MergingResult, edsm, rpni
from automata.learning._run import LearningResult
from automata.learning._ttt import ttt

__all__ = ["LearningResult", "MergingResult", "edsm", "lstar", "rpni", "ttt"]
