"""Distances between distributions over words: certified intervals, and exact divergences."""

from automata.distance._divergences import hellinger_distance, kl_divergence
from automata.distance._interval import Distance, l1_distance, total_variation

__all__ = ["Distance", "hellinger_distance", "kl_divergence", "l1_distance", "total_variation"]
