"""The algorithms behind ``DFA``, on plain arrays. The benchmarks time the one below by itself."""

from automata._algorithms.product import reachable_product as reachable_product
