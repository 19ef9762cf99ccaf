"""Tensors that a module keeps in holders of its own, where torch does not look for them."""

import copy
import logging
from collections import Counter, OrderedDict, UserDict, deque
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_sequence

from neural import wrap
from tests.neural.matching import WORDS, assert_matches
from tests.neural.stand_in_gpu import GPU, StandInGPU
from tests.neural.user_models import Classifier, seeded


@dataclass(slots=True)
class Slotted:
    item: object


class Called:
    def __init__(self, item):
        self.item = item

    def __call__(self):
        return self.item


def in_a_cycle(item):
    holder = {"item": item}
    holder["again"] = [holder]
    return holder


def in_a_hidden_module(item):
    part = nn.Module()
    part.register_buffer("item", item)
    return [part]


# How to hold a tensor, and how to get it back.
HOLDERS = {
    "dict": (lambda item: {"item": item}, lambda holder: holder["item"]),
    "nested list": (lambda item: [[item]], lambda holder: holder[0][0]),
    "nested tuple": (lambda item: ((item, None),), lambda holder: holder[0][0]),
    "deque": (lambda item: deque([item], maxlen=2), lambda holder: holder[0]),
    "object": (lambda item: SimpleNamespace(item=item), lambda holder: holder.item),
    "slots": (Slotted, lambda holder: holder.item),
    "callable": (Called, lambda holder: holder()),
    "cycle": (in_a_cycle, lambda holder: holder["again"][0]["item"]),
    "hidden module": (in_a_hidden_module, lambda holder: holder[0].item),
    "deep": (lambda item: UserDict(a=[Slotted({"b": [item]})]), lambda holder: holder["a"][0].item["b"][0]),
}
ONLY_COPIED = ("slots", "deep")
every_holder = pytest.mark.parametrize("kind", HOLDERS)
every_watched_holder = pytest.mark.parametrize("kind", [kind for kind in HOLDERS if kind not in ONLY_COPIED])


class Holds(Classifier):
    """It adds a held tensor to its logit."""

    def __init__(self, kind):
        super().__init__()
        hold, self.get = HOLDERS[kind]
        self.holder = hold(torch.ones(1))

    def forward(self, tokens):
        return super().forward(tokens) + self.get(self.holder).expand(len(tokens), 1)


def holding_part_of_a_graph(kind):
    module = seeded(Holds, kind)
    module.holder = HOLDERS[kind][0](module.fc.bias * 2)
    return module


@every_holder
def test_a_copy_has_held_tensors_of_its_own(kind):
    module = holding_part_of_a_graph(kind)
    network = wrap(module, "ab")
    twin, before = copy.deepcopy(network), network.margins(WORDS)
    np.testing.assert_allclose(twin.margins(WORDS), before, atol=1e-5)
    twin.module.get(twin.module.holder).add_(3)
    np.testing.assert_allclose(twin.forward_margins(WORDS), before + 3, atol=1e-5)
    if kind not in ONLY_COPIED:
        np.testing.assert_allclose(twin.margins(WORDS), before + 3, atol=1e-5)
    np.testing.assert_allclose(network.forward_margins(WORDS), before, atol=1e-5)
    assert module.get(module.holder).grad_fn is not None


def test_a_copy_takes_states_in_a_buffer_a_hook_and_a_long_log():
    class Recorder:
        def __call__(self, part, inputs, output):
            self.output = output

    module = seeded(Classifier)
    module.fc.register_forward_hook(Recorder())
    logits = module(torch.zeros(1, 1, dtype=torch.long))
    module.register_buffer("last", logits + 1)
    module.log = {step: (logits + step,) for step in range(300)}
    twin = copy.deepcopy(wrap(module, "ab"))
    assert torch.equal(twin.module.log[299][0], logits + 299)
    assert_matches(twin, module)


@every_holder
def test_held_tensors_move_with_the_module(kind):
    module = holding_part_of_a_graph(kind)
    with StandInGPU():
        network = wrap(module, "ab", device=GPU)
        margins = network.forward_margins(WORDS)
        assert module.get(network.module.holder).device == GPU
        assert module.get(module.holder).device != GPU
    np.testing.assert_allclose(margins, wrap(module, "ab").margins(WORDS), atol=1e-4)


def test_unlisted_weights_move_and_the_sizes_of_a_packed_sequence_stay():
    module = seeded(Classifier)
    module.spare = {"layer": nn.Linear(1, 1), "weight": nn.Parameter(torch.ones(1))}
    module.packed = [pack_sequence([module.fc.bias * 2])]
    with StandInGPU():
        moved = wrap(module, "ab", device=GPU).module
        assert isinstance(moved.spare["weight"], nn.Parameter)
        assert moved.spare["layer"].weight.device == moved.spare["weight"].device == GPU
        assert moved.packed[0].data.device == GPU != moved.packed[0].batch_sizes.device


@every_watched_holder
def test_a_held_tensor_that_the_pass_changes_is_put_back(kind):
    class Counts(Holds):
        def forward(self, tokens):
            self.get(self.holder).add_(1)
            return super().forward(tokens)

    module = seeded(Counts, kind)
    network = wrap(module, "ab")
    assert np.array_equal(network.forward_margins(WORDS), network.forward_margins(WORDS))
    assert module.get(module.holder).item() == 1


def test_the_holders_themselves_are_put_back():
    class Busy(Classifier):
        def forward(self, tokens):
            kept = self.kept
            kept.new, kept.ordered["state"] = tokens, tokens
            kept.recent.append(tokens)
            kept.lists[0].append(tokens)
            kept.lengths.add(len(kept.lengths))
            kept.counts["calls"] += 1
            kept.array += 1
            kept.raw.append(1)
            kept.view[0] += 1
            kept.resized.data = torch.ones(len(tokens), 3)
            self.words.setdefault("unknown", 0)
            return super().forward(tokens)

    def fresh():
        return SimpleNamespace(
            ordered=OrderedDict(state=None),
            recent=deque([1, 2], maxlen=2),
            lists=[[1]],
            lengths={0},
            counts=Counter(calls=2),
            array=np.zeros(1),
            raw=bytearray(2),
            viewed=(viewed := bytearray(2)),
            view=memoryview(viewed),
            resized=torch.zeros(1),
        )

    module = seeded(Busy)
    module.kept, module.words = fresh(), dict.fromkeys(range(1000))
    wrap(module, "ab").forward_margins(WORDS)
    assert module.kept == fresh()
    assert list(module.words) == list(range(1000))


def test_what_the_whole_program_shares_is_not_put_back():
    class Logs(Classifier):
        def forward(self, tokens):
            self.logger.setLevel(logging.ERROR)
            return super().forward(tokens)

    module = seeded(Logs)
    module.logger = logging.Logger("model")
    wrap(module, "ab")
    assert module.logger.level == logging.ERROR


def test_queries_do_not_read_through_a_vocabulary():
    looks = []

    class Entry:
        def __getattribute__(self, name):
            looks.append(name)
            return super().__getattribute__(name)

    def trie(depth):
        return {letter: trie(depth - 1) for letter in "abcdefgh"} if depth else Entry()

    module = seeded(Classifier)
    module.tokenizer = SimpleNamespace(entries={number: Entry() for number in range(1000)}, trie=trie(5))
    network = wrap(module, "ab")
    looks.clear()
    assert_matches(network, module)
    assert not looks
