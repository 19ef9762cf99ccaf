"""Extraction of a DFA from a network, and verification of a network against a DFA."""
