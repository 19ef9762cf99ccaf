"""Speed comparisons and the studies of the two papers. Run `python -m benchmarks --help`."""
