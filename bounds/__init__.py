"""Generalization bounds, estimators, exact and worst-case risk, and calibration.

Numbered results are those of Dan, Bastani and Roth, "Understanding Robust Generalization in Learning
Regular Languages". Their TV is the L1 distance, from 0 to 2, and so is every distance here.
"""

from bounds._bound import Bound
from bounds._calibration import ReliabilityCurve, brier_score, expected_calibration_error, reliability_curve
from bounds._compositional import CompositionalFit, StepLosses, learn_compositional, stepwise_losses
from bounds._estimators import Estimate, bounded_estimate, importance_estimate, stepwise_estimate
from bounds._fit_check import FitCheck, HeldOut, MeasuredRisk, check_fit
from bounds._report import ShiftCurve, ShiftReport, shift_curve, shift_report
from bounds._risk import ClassRisk, WrongWord, exact_risk, likeliest_errors, risk_by_class, risk_by_length
from bounds._rows import row_distance, stepwise_distances
from bounds._theorems import (
    lemma_4_1,
    lemma_4_2,
    lemma_4_5,
    theorem_4_3,
    theorem_4_4,
    theorem_4_6,
    theorem_4_7,
)
from bounds._tighter import chain_rule_bound, hellinger_bound, total_variation_bound, union_bound
from bounds._worst_case import WorstCase, worst_case_risk

__all__ = [
    "Bound",
    "ClassRisk",
    "CompositionalFit",
    "Estimate",
    "FitCheck",
    "HeldOut",
    "MeasuredRisk",
    "ReliabilityCurve",
    "ShiftCurve",
    "ShiftReport",
    "StepLosses",
    "WorstCase",
    "WrongWord",
    "bounded_estimate",
    "brier_score",
    "chain_rule_bound",
    "check_fit",
    "exact_risk",
    "expected_calibration_error",
    "hellinger_bound",
    "importance_estimate",
    "learn_compositional",
    "lemma_4_1",
    "lemma_4_2",
    "lemma_4_5",
    "likeliest_errors",
    "reliability_curve",
    "risk_by_class",
    "risk_by_length",
    "row_distance",
    "shift_curve",
    "shift_report",
    "stepwise_distances",
    "stepwise_estimate",
    "stepwise_losses",
    "theorem_4_3",
    "theorem_4_4",
    "theorem_4_6",
    "theorem_4_7",
    "total_variation_bound",
    "union_bound",
    "worst_case_risk",
]
