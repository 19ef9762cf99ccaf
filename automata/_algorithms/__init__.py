"""The algorithms behind ``DFA``. They take and return arrays."""
