"""A network follows what happens to its module after ``wrap``."""

import weakref
from collections import OrderedDict
from functools import partial, reduce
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


class Up:
    shift = 1.0


class Down:
    shift = -1.0


class Shifted(Classifier):
    def __init__(self, n_words):
        super().__init__()
        self.helper, self.named, self.added, self.taken = Up(), {"on": 1.0}, [1.0, 2.0], [3.0]
        self.array, self.vocabulary = np.ones(1), dict.fromkeys(range(n_words), 0.0)

    def forward(self, tokens):
        shift = self.helper.shift + self.named.get("on", 0) + sum(self.added) - sum(self.taken)
        return super().forward(tokens) + shift + float(self.array[0]) + len(self.vocabulary)


def assert_followed(module, edit):
    network = wrap(module, "ab")
    before = network.margins(WORDS)
    edit(module)
    np.testing.assert_allclose(network.margins(WORDS), network.forward_margins(WORDS), atol=1e-3)
    assert not np.allclose(network.margins(WORDS), before, atol=0.1)


QUIET_EDITS = {
    "a helper's class": lambda module: setattr(module.helper, "__class__", Down),
    "a helper's __dict__": lambda module: setattr(module.helper, "__dict__", {"shift": 5.0}),
    "a helper's first field": lambda module: setattr(module.helper, "shift", 5.0),
    "a key": lambda module: module.named.update(off=module.named.pop("on")),
    "from one list to the next": lambda module: module.taken.insert(0, module.added.pop()),
    "an array": lambda module: module.array.fill(2),
    "data that shrinks": lambda module: module.vocabulary.clear(),
    "a weight's data": lambda module: setattr(module.fc.bias, "data", module.fc.bias.data + 1),
}


@pytest.mark.parametrize("n_words", [1, 300])
@pytest.mark.parametrize("edit", QUIET_EDITS)
def test_the_network_follows_edits_that_replace_no_attribute_of_the_module(edit, n_words):
    assert_followed(seeded(Shifted, n_words), QUIET_EDITS[edit])


def test_an_equal_value_or_another_mode_is_no_edit():
    module = seeded(Scattered)
    network = wrap(module, "ab")
    reading = network._source.reading()
    module.table = {"bias": torch.ones(1)}
    module.train(not module.training)
    assert network._source.reading() is reading
    module.table["bias"].add_(1)
    assert_matches(network, module)


class Scale:
    def __init__(self):
        self.factor = 1.0

    def apply(self, logits):
        return self.factor * logits


class Options(dict):
    pass


def times(factor):
    return lambda logits: factor * logits


class Indirect(Classifier):
    sign = 1.0

    def __init__(self, n_words):
        super().__init__()
        self.bound, self.function = partial(torch.mul, other=1.0), times(1.0)
        self.stages = {"negate": torch.neg, "shift": partial(torch.add, other=2.0)}
        self.terms = {"added": torch.tensor(3.0), "taken": torch.tensor(1.0)}
        self.parts, self.options = nn.ModuleDict({"plain": nn.Identity()}), Options()
        self.record, self.options.shift = np.ones(1, [("shift", float)])[0], 0.0
        self.vocabulary, self.kind = list(range(n_words)), type("Settings", (), {"shift": 0.0})
        self.register_buffer("bonus", torch.tensor(2.0))
        self.register_buffer("penalty", None)

    def forward(self, tokens):
        logits = super().forward(tokens) + self.terms["added"] - self.terms["taken"] + self.options.shift
        logits = logits + (self.bonus if self.penalty is None else -self.penalty) + ("plain" in self.parts)
        logits = logits + self.kind.shift
        functions = self.bound, self.function, *self.stages.values()
        return self.sign * reduce(lambda x, f: f(x), functions, logits) + float(self.record["shift"])


def move_the_buffer(module):
    module.bonus, module.penalty = None, module.bonus


def replace_the_function_twice(module):
    module.function = times(2.0)
    module.function = times(-1.0)


INDIRECT_EDITS = {
    "a partial's keyword": lambda module: module.bound.keywords.update(other=-1.0),
    "a class that is held": lambda module: setattr(module.kind, "shift", 5.0),
    "a function twice": replace_the_function_twice,
    "a class's number": lambda module: setattr(type(module), "sign", -1.0),
    "a class's method": lambda module: setattr(type(module), "forward", Classifier.forward),
    "the order of a dict": lambda module: module.stages.update(negate=module.stages.pop("negate")),
    "the keys of tensors": lambda module: setattr(
        module, "terms", dict(zip(reversed(module.terms), module.terms.values(), strict=True))
    ),
    "a child's name": lambda module: module.parts.update({"other": module.parts.pop("plain")}),
    "a buffer's name": move_the_buffer,
    "a dict's attribute": lambda module: setattr(module.options, "shift", 5.0),
    "a record": lambda module: module.record.__setitem__("shift", 5.0),
}


@pytest.mark.parametrize("n_words", [1, 300])
@pytest.mark.parametrize("edit", INDIRECT_EDITS)
def test_the_network_follows_names_orders_classes_and_what_callables_hold(edit, n_words):
    assert_followed(seeded(type("Own", (Indirect,), {}), n_words), INDIRECT_EDITS[edit])


def test_answers_and_states_follow_what_a_hook_reads():
    module, steering = seeded(Classifier), SimpleNamespace(shift=0.0)
    module.fc.register_forward_hook(lambda _, __, output: output + steering.shift)
    network = wrap(module, "ab")
    before = network.margins(["a"])
    steering.shift = 5.0
    np.testing.assert_allclose(network.margin(network.step(network.start(1), [0])), before + 5, atol=1e-5)
    steering.shift = -5.0
    np.testing.assert_allclose(network.margins(["a"]), before - 5, atol=1e-5)


def test_a_hook_that_only_records_is_no_edit():
    module, seen = seeded(Classifier), {}
    module.fc.register_forward_hook(lambda _, __, output: seen.update(output=output))
    network = wrap(module, "ab")
    reading = network._source.reading()
    logit = network.forward_margins(["ab"])[0]
    assert seen["output"].item() == pytest.approx(logit)
    assert network._source.reading() is reading


def test_torch_can_still_swap_the_weights():
    module = seeded(Classifier)
    network = wrap(module, "ab")
    torch.utils.swap_tensors(module.fc.bias, nn.Parameter(module.fc.bias.detach() + 3))
    assert_matches(network, module)


def test_answers_follow_the_object_of_a_stored_method():
    module, scale, factor = seeded(Classifier), Scale(), torch.ones(1)
    for module.finish, edit in (
        (scale.apply, lambda: setattr(scale, "factor", -1.0)),
        (factor.mul, factor.neg_),
    ):
        network = wrap(module, "ab")
        before = network.margins(["ab", "b"])
        edit()
        np.testing.assert_allclose(network.margins(["ab", "b"]), -before, atol=1e-5)


class Dotted(dict):
    __slots__ = ()
    __getattr__ = dict.__getitem__


def test_any_key_and_any_dict_can_be_held():
    module = seeded(Classifier)
    module.masks, module.options = {module.fc.weight: 1}, Dotted(size=3)
    network = wrap(module, "ab")
    module.fc.weight = nn.Parameter(-module.fc.weight.detach())
    module.masks = {module.fc.weight: 1}
    assert_matches(network, module)


def test_the_network_follows_an_object_behind_a_proxy():
    module, scale = seeded(Classifier), Scale()
    module.scale, module.finish = weakref.proxy(scale), lambda logits: scale.factor * logits
    network = wrap(module, "ab")
    scale.factor = -1.0
    assert_matches(network, module)


def test_the_order_of_a_dict_is_put_back():
    module = seeded(Classifier)
    module.recent = OrderedDict(a=1, b=2)
    module.finish = lambda logits: module.recent.move_to_end("a") or logits
    wrap(module, "ab").forward_margins(["ab"])
    assert list(module.recent) == ["a", "b"]
