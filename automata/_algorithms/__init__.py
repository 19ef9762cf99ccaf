"""The algorithms behind ``DFA``, on plain arrays. Our other packages use only the names below."""

from automata._algorithms.counting import UniformSampler
from automata._algorithms.product import reachable_product

__all__ = ["UniformSampler", "reachable_product"]
