"""The measurements behind the audit's figures."""

from extract._diagnostics.comparison import BalancedWords, Comparison, LengthBin, PairwiseShares
from extract._diagnostics.margin_curve import Pumping, Shape, pump
from extract._diagnostics.projection import Projection, project
from extract._diagnostics.recording import Recording, record
