"""Sweeps. `runner`, `store`, `worker`, `cluster` and `tidy` know nothing of what a job does."""
