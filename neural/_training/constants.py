"""The constants on which the fused kernels and the torch path must agree."""

# The kinds of loss: of one logit, of a softmax, a squared error, and the squared distance to a centre.
BINARY, CLASSES, VALUE, CLUSTER = range(4)

# As in torch.optim.Adam and torch.nn.utils.clip_grad_norm_.
ADAM_EPSILON = 1e-8
CLIP_EPSILON = 1e-6
