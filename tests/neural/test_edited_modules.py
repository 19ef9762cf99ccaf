"""A network follows what happens to its module after ``wrap``."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from neural import wrap
from tests.neural.matching import WORDS, assert_matches
from tests.neural.user_models import Classifier, seeded


def test_the_network_follows_further_training():
    module = seeded(Classifier)
    network = wrap(module, "ab")
    module.rnn.weight_hh_l0.data.mul_(-1)
    module.fc.bias.data.add_(3)
    assert_matches(network, module)


class Scattered(Classifier):
    """Its answer depends on things that are neither parameters nor buffers."""

    def __init__(self):
        super().__init__()
        self.spare, self.alias = nn.Linear(5, 1), self.fc
        self.table, self.nested = {"bias": torch.ones(1)}, [[torch.ones(1)]]
        self.config, self.flags = SimpleNamespace(bias=torch.ones(1)), set()

    def forward(self, tokens):
        bias = self.table["bias"] + self.nested[0][0] + self.config.bias + len(self.flags)
        return self.alias(self.rnn(self.embedding(tokens))[0][:, -1]) + bias


EDITS = {
    "an alias": lambda module: setattr(module, "alias", module.spare),
    "in a dict": lambda module: module.table["bias"].add_(1),
    "replaced in a dict": lambda module: module.table.update(bias=torch.zeros(1)),
    "in a nested list": lambda module: module.nested[0][0].add_(1),
    "in an object": lambda module: module.config.bias.add_(1),
    "a set": lambda module: module.flags.add("on"),
    "a layer's list": lambda module: module.rnn._flat_weights.__setitem__(
        1, nn.Parameter(-module.rnn.weight_hh_l0.detach())
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_the_network_follows_edits_outside_the_parameters(edit):
    module = seeded(Scattered)
    network = wrap(module, "ab")
    before = network.margins(WORDS)
    EDITS[edit](module)
    assert_matches(network, module)
    assert not np.allclose(network.margins(WORDS), before, atol=1e-3)


def test_the_network_follows_a_hook_on_all_modules():
    module = seeded(Classifier)
    network = wrap(module, "ab")
    before = network.margins(WORDS)
    with nn.modules.module.register_module_forward_hook(
        lambda part, _, output: -output if part is module.fc else None
    ):
        np.testing.assert_allclose(network.margins(WORDS), -before, atol=1e-5)
