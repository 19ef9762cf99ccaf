"""Holds a wrapped network against its module's own forward pass."""

import numpy as np

from automata.words import Words
from tests.neural.user_models import own_margin

WORDS = [*Words.up_to(3, "ab", min_length=1), tuple("abbabaabbb")]


def assert_matches(network, module, ids=(0, 1), lead=(), call=None, atol=1e-4):
    expected = [own_margin(module, [*lead, *(ids["ab".index(s)] for s in word)], call) for word in WORDS]
    assert np.ptp(expected) > 0.01
    np.testing.assert_allclose(network.margins(WORDS), expected, atol=atol)
    np.testing.assert_allclose(network.forward_margins(WORDS), expected, atol=atol)
