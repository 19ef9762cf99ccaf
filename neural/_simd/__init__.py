"""Explicit vector arithmetic in float32, for the kernels that train and that run networks. No torch."""
