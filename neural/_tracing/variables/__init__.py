"""Watching the plain Python values of a forward pass."""
