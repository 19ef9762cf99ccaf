"""The measurements behind the audit's figures."""

from extract._checker.domain import Domain
from extract._checker.statement import statement_about
from extract._diagnostics.balanced import BalancedWords
from extract._diagnostics.comparison import Comparison, LengthBin, PairwiseShares
from extract._diagnostics.generated import generated_language
from extract._diagnostics.margin_curve import Pumping, Shape, pump
from extract._diagnostics.projection import Projection, project
from extract._diagnostics.recording import Recording, record
from extract._diagnostics.tasks import (
    Acceptance,
    Classification,
    Prediction,
    Specification,
    TaskView,
    continuations,
)
