"""Forward pass, loss, backward pass and optimizer of the built-in cells, fused into one Numba kernel.

For networks this small, torch spends nearly all its time between operations. Here many training steps run
without a return to Python. Hidden units lie along SIMD lanes, so a batch of one is as efficient as any.

- ``layout``: where each number lives.
- ``cells``: each cell's own arithmetic.
- ``heads``: the losses.
- ``steps``: the loop over time, batches and optimizer steps.
- ``engine``: the Python side, which the training driver talks to.

Only ``steps`` is cached on disk, and it holds the others' code.
"""
