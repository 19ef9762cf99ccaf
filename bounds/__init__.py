"""Generalization bounds, estimators, exact and worst-case risk, and calibration."""
