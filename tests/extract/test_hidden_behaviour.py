"""Forward passes that do more than their traced expressions show."""

import math
import random
from collections import UserDict, deque
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType, SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from neural import wrap
from tests.extract.test_false_verdicts import Latch, last, looped, packed, settle


@dataclass(slots=True)
class Settings:
    reset: int = 50_000


SETTINGS, OPTIONS = Settings(), {"reset": 1e5}
LIMITS, TABLE = [[1e5]], np.array([1e5])
GENERATORS = [random.Random(0), np.random.default_rng(0), np.random.RandomState(0)]
DRAW = np.random.default_rng(0).random


def at(m, x, lengths):
    return m.rnn(m.embedding(x))[0][torch.arange(len(x)), lengths - 1]


def weighted(m, x, weights):
    return m.rnn(m.embedding(x) * weights)[0][:, -1]


def counted(x):
    return (x >= 0).float().sum(1)


def blanks_old_symbols(m, x):
    x[:, :-300] = 0
    return last(m, x)


def remembers(m, x):
    states, m.kept = m.rnn(m.embedding(x), getattr(m, "kept", None))
    return states[:, -1]


def warms_up(m, x):
    m.warms_up = getattr(m, "warms_up", 0) + 1  # The function has this name too.
    return last(m, x) if m.warms_up < 1000 else -last(m, x)


def peeks_through_numpy(m, x):
    array = np.zeros(len(x), np.float32)
    torch.from_numpy(array).add_(x.sum(1))
    return -last(m, x) if array.max() > 300 else last(m, x)


@pytest.mark.parametrize(
    ("run", "reason"),
    [
        (blanks_old_symbols, "302 symbols"),
        (lambda m, x: at(m, x, counted(x).clamp(max=5000).long()), "computes with the length"),
        (lambda m, x: at(m, x, counted(x).long().clamp(max=300)), "302 symbols"),
        (lambda m, x: weighted(m, x, torch.ones(x.size(1), 1).triu(-5000)), "computes with the length"),
        (lambda m, x: -last(m, x) if x.size(1) == 17 else last(m, x), "17 symbols"),
        (lambda m, x: -last(m, x) if len(x) == 8 else last(m, x), "size of the batch"),
        (lambda m, x: last(m, x) if x.size(0) == 1 else packed(m, x, 300), "302 symbols"),
        (lambda m, x: last(m, x) + 1e-9 * x.float().sum(1, True).cumsum(0), "other words of the batch"),
        (
            lambda m, x: -last(m, x) if len(x[0].nonzero()) > 300 else last(m, x),
            "size that depends on the word",
        ),
        (lambda m, x: looped(m, x, lambda t, h: None if t == SETTINGS.reset else h), "decision"),
        (lambda m, x: looped(m, x, lambda t, h: None if t == OPTIONS["reset"] else h), "decision"),
        (lambda m, x: -last(m, x) if random.random() < 1e-9 else last(m, x), "random numbers"),
        *[
            (lambda m, x, rng=rng: -last(m, x) if rng.random() < 1e-9 else last(m, x), "random numbers")
            for rng in GENERATORS
        ],
        (lambda m, x: -last(m, x) if GENERATORS[1].random() < 1e-9 else last(m, x), "random numbers"),
        (lambda m, x: -last(m, x) if DRAW() < 1e-9 else last(m, x), "random numbers"),
        (lambda m, x: looped(m, x, lambda t, h: None if t == LIMITS[0][0] else h), "decision"),
        (lambda m, x: looped(m, x, lambda t, h: None if t == TABLE[0] else h), "decision"),
        (lambda m, x: looped(m, x, lambda t, h: None if t == max(TABLE) else h), "decision"),
        (lambda m, x: looped(m, x, lambda t, h: None if int(t / 1e5) else h), "decision"),
        (remembers, "from one call to the next"),
        (warms_up, "number of calls"),
        (peeks_through_numpy, "NumPy shares"),
    ],
)
def test_the_doubt_is_named(run, reason):
    assert reason in wrap(Latch(run), "ab").assumptions[-1]


def holding(held, run):
    latch = Latch(run)
    latch.held = held
    return latch


@pytest.mark.parametrize(
    ("held", "resets"),
    [
        ({1: 40_000}, lambda t, held: t == held[1]),
        ([Settings()], lambda t, held: t == held[0].reset),
        (UserDict(limit=40_000), lambda t, held: t == held["limit"]),
        (MappingProxyType({"limit": 40_000}), lambda t, held: t == held["limit"]),
        (
            SimpleNamespace(a=SimpleNamespace(b=SimpleNamespace(c=Settings()))),
            lambda t, held: t == held.a.b.c.reset,
        ),
    ],
)
def test_a_limit_is_found_in_any_holder(held, resets):
    latch = holding(held, lambda m, x: looped(m, x, lambda t, h: None if resets(t, m.held) else h))
    assert "may change with the length" in wrap(latch, "ab").assumptions[-1]


def counts_up(m, x):
    m.held[0] += 1
    return last(m, x) if m.held[0] < 50 else -last(m, x)


def counts_down(m, x):
    if m.held.left:
        m.held.left -= 1
        return last(m, x)
    return -last(m, x)


def fills_up(m, x):
    m.held.append(None)
    return -last(m, x) if len(m.held) == m.held.maxlen else last(m, x)


def tick(count, step=1):
    count[0] += step
    return count[0]


def caches_by_shape(m, x):
    return m.rnn(m.held.setdefault(tuple(map(int, x.shape)), m.embedding(x)))[0][:, -1]


def keeps_the_first_length(m, x):
    return last(m, x[:, : m.held.setdefault("length", x.size(1))])


def keeps_a_longer_words_tail(m, x):
    m.held["ids"] = torch.cat([x, m.held.get("ids", x)[:, x.size(1) :]], 1)
    return last(m, m.held["ids"])


@pytest.mark.parametrize(
    ("held", "run"),
    [
        ([0], counts_up),
        (nn.Buffer(torch.zeros(1)), counts_up),
        (SimpleNamespace(left=5), counts_down),
        (deque(maxlen=5), fills_up),
        ([0], lambda m, x: -last(m, x) if tick(m.held) > 50 else last(m, x)),
        ([50], lambda m, x: last(m, x) if tick(m.held, -1) else -last(m, x)),
        (partial(tick, [0]), lambda m, x: -last(m, x) if m.held() > 50 else last(m, x)),
        ({}, caches_by_shape),
        ({}, keeps_the_first_length),
        ({}, keeps_a_longer_words_tail),
    ],
)
def test_what_earlier_calls_leave_behind_is_a_doubt(held, run):
    assumed = " ".join(wrap(holding(held, run), "ab").assumptions)
    assert "number of calls" in assumed or "from one call to the next" in assumed


@pytest.mark.parametrize(
    "is_late",
    [
        lambda count: (tick(count), 0)[0] > 50,
        lambda count: torch.tensor(tick(count)) > 50,
        lambda count: not tick(count) - 50,
        lambda count: {50: True}.get(tick(count)),
        lambda count: math.isclose(tick(count), 50),
    ],
)
@pytest.mark.parametrize("size", [1, 300])
def test_no_spelling_of_a_counter_of_calls_is_proved(is_late, size):
    check = settle(holding([0] * size, lambda m, x: -last(m, x) if is_late(m.held) else last(m, x)))
    assert check.verdict == "unknown"
    assert "number of calls" in check.notes[0]


def test_a_log_and_a_count_that_decide_nothing_are_harmless():
    def run(m, x):
        m.held.calls[0] += 1
        m.held.log.append(last(m, x))
        return m.held.log[-1] if m.held.sizes[0] > 10 else None

    assert settle(holding(SimpleNamespace(calls=[0], log=[], sizes=[32, 64]), run)).verdict == "proved"


def test_a_decision_on_a_result_that_never_changes_is_harmless():
    def run(m, x):
        return looped(m, x, lambda t, h: h if tick(m.held, 0) and isinstance(t, int) else None)

    assert settle(holding([3], run)).verdict == "proved"


def test_a_count_of_training_steps_is_harmless():
    steps = nn.Buffer(torch.tensor(120_000))
    assert (
        settle(holding(steps, lambda m, x: None if m.training and m.held else last(m, x))).verdict == "proved"
    )


def test_lengths_from_a_mask_of_floats_are_harmless():
    assert settle(Latch(lambda m, x: at(m, x, counted(x).long()))).verdict == "proved"


def test_a_generator_that_only_training_uses_is_harmless():
    latch = Latch(lambda m, x: -last(m, x) if m.training and GENERATORS[0].random() < 0.5 else last(m, x))
    assert settle(latch).verdict == "proved"


def summed(step, dtype=torch.float32):
    def run(m, x):
        total = torch.zeros(len(x), 1, dtype=dtype)
        for fed in m.embedding(x).unbind(1):
            total = step(total, fed)
        return total.float()

    return run


@pytest.mark.parametrize(
    "step",
    [
        lambda total, fed: (torch.ones(1).half() - 1e-4).float() * total + 1e-3 * fed,
        lambda total, fed: (total + fed) - 41 * torch.floor((total + fed) / 41),
        lambda total, fed: (total + fed).index_put((total >= 40,), torch.tensor(0.0)),
    ],
)
def test_stepping_rounds_as_the_pass_does(step):
    network, words = wrap(Latch(summed(step)), "ab"), ["b" * 41, "b" * 300]
    assert not any("hidden states" in sentence for sentence in network.assumptions)
    np.testing.assert_allclose(network.margins(words), network.forward_margins(words), atol=1e-5)


def test_a_narrow_type_that_shows_in_no_operand_withholds_the_proof():
    def under_autocast(m, x):
        fed = m.embedding(x)
        with torch.autocast("cpu"):
            return m.gru(fed)[0][:, -1].float()

    autocasting = Latch(under_autocast)
    autocasting.gru = nn.GRU(1, 1, batch_first=True)
    for module in autocasting, Latch(summed(torch.Tensor.add_, torch.float16)):
        assert "float16 and float32" in wrap(module, "ab", probabilities=False)._graph().inexact[0]


def test_queries_follow_a_change_to_a_configuration():
    module = Latch(lambda m, x: m.options["signs"][0] * last(m, x))
    module.options = {"signs": [1]}
    network = wrap(module, "ab")
    assert network._source.reading() is network._source.reading()
    module.options["signs"][0] = -1
    assert network.query(["a", "b"]).tolist() == [True, False]
