"""Labelled words for training: drawn from a language or from chains, or split from the user's own."""

from automata.datasets._dataset import Dataset, Splits, from_chains
from automata.datasets._generate import Bin, make_splits
from automata.datasets._partition import split_words

__all__ = ["Bin", "Dataset", "Splits", "from_chains", "make_splits", "split_words"]
