"""Modules that look right on short words, or to a careless reading, and their harmless twins."""

import copy
import math
import warnings
from collections import deque

import pytest
import torch
from torch import nn
from torch.nn.utils import prune
from torch.nn.utils.rnn import pack_padded_sequence

from automata.dfa import DFA
from automata.errors import OracleError
from extract import check_certificate, verify
from neural import wrap

HOLDS_B = DFA.from_regex("[ab]*b[ab]*")
EVERYTHING = DFA([[0, 0]], [True], "ab")


def filled(module, *values):
    for tensor, value in zip(module.parameters(), values, strict=True):
        tensor.data = torch.tensor(value, dtype=torch.float32).expand_as(tensor).clone()
    return module


class Latch(nn.Module):
    """With ``last`` for its pass, it accepts the words that hold a b."""

    limit = 700

    def __init__(self, run=None, rows=2):
        super().__init__()
        self.run = run or last
        self.embedding = filled(nn.Embedding(rows, 1), [[0], [1], [0], [0]][:rows])
        self.rnn = filled(nn.RNN(1, 1, batch_first=True), 10, 4, -1, 0)
        self.cell, self.head = filled(nn.RNNCell(1, 1), 10, 4, -1, 0), filled(nn.Linear(1, 1), 3, -0.5)

    def forward(self, x):
        return self.head(self.run(self, x))


def last(m, x, start=None):
    return m.rnn(m.embedding(x), start)[0][:, -1]


def looped(m, x, keeps=lambda t, h: h):
    h = None
    for t, fed in enumerate(m.embedding(x).unbind(1)):
        h = m.cell(fed, keeps(t, h))
    return h


def packed(m, x, most=None):
    lengths = torch.full((len(x),), x.size(1))
    lengths = lengths if most is None else lengths.clamp(max=most)
    return m.rnn(pack_padded_sequence(m.embedding(x), lengths, batch_first=True))[1][0]


def in_chunks(m, x):
    h = None
    for chunk in x.split(5000, 1):
        h = m.rnn(m.embedding(chunk), None if h is None else h.clamp(max=0))[1]
    return h[0]


def in_a_window(m, x):
    h = None
    for fed in deque(m.embedding(x).unbind(1), maxlen=3000):
        h = m.cell(fed, h)
    return h


def settle(module, dfa=HOLDS_B, effort=0.02, **options):
    return verify(wrap(module, "ab", **options), dfa, None, effort=effort)


@pytest.mark.parametrize("run", [last, looped, packed, lambda m, x: last(m, x[:, -x.size(1) :])])
def test_a_plain_latch_is_proved_and_says_how_far_forward_was_tested(run):
    check = settle(Latch(run))
    assert check.verdict == "proved"
    assert "traced from Latch" in str(check)
    assert "8,200" in check.link


@pytest.mark.parametrize(
    "run",
    [
        lambda m, x: last(m, x[:, -5000:]),
        lambda m, x: last(m, x[:, :5000]),
        lambda m, x: last(m, x[:, -(10**7) :]),
        lambda m, x: looped(m, x[:, -2048:]),
        lambda m, x: packed(m, x, 5000),
        in_chunks,
        in_a_window,
        lambda m, x: m.rnn(m.embedding(x) / x.size(1))[0][:, -1],
        lambda m, x: last(m, x, torch.full((1, len(x), 1), x.size(1) / 5000)),
        lambda m, x: looped(m, x, lambda t, h: None if t == m.limit else h),
        lambda m, x: looped(m, x, lambda t, h: None if t % 100_000 == 99_999 else h),
        lambda m, x: -last(m, x) if math.log(x.size(1)) > 20 else last(m, x),
        lambda m, x: -last(m, x) if x.sum(1).min() > 40 else last(m, x),
        lambda m, x: m.rnn(m.embedding(x))[0][:, min(x.shape[1], 5000) - 1],
    ],
)
def test_a_pass_that_changes_on_long_words_is_never_proved(run):
    check = settle(Latch(run))
    assert check.verdict == "refuted" or "only be refuted" in check.notes[0]


def test_checking_a_certificate_tests_the_link_to_forward_too():
    certificate = settle(Latch()).certificate
    assert check_certificate(certificate, wrap(Latch(), "ab"), HOLDS_B)
    check = check_certificate(certificate, wrap(Latch(lambda m, x: last(m, x[:, -5000:])), "ab"), HOLDS_B)
    assert not check
    assert "5,00" in check.reason


@pytest.mark.parametrize("hide", [prune.identity, nn.utils.weight_norm])
def test_a_weight_that_a_hook_computes_is_read_after_training(hide):
    module = Latch()
    module.rnn = filled(nn.RNN(1, 1, nonlinearity="relu", batch_first=True), 0, 0.9995, 1e-4, 0)
    filled(module.head, -1, 1)
    with warnings.catch_warnings(action="ignore"):
        hide(module.rnn, "weight_hh_l0")
    network = wrap(module, "ab")
    next(tensor for name, tensor in module.named_parameters() if name.endswith(("_orig", "_g"))).data += 1e-3
    check = verify(network, EVERYTHING, None, effort=1)
    assert abs(len(check.counterexample) - math.log(6) / math.log(1.0005)) < 10


def test_an_edited_copy_is_judged_for_itself():
    twin = copy.deepcopy(wrap(Latch(), "ab"))
    twin.module.head.bias.data -= 100
    assert verify(twin, HOLDS_B, None, effort=0.02).counterexample == ("b",)


def test_a_function_that_calls_another_module_is_followed():
    other = Latch()
    network = wrap(Latch(), "ab", forward=lambda ids: other(ids))
    other.head.bias.data -= 100
    assert not network.query(["b"])[0]
    assert verify(network, HOLDS_B, None, effort=0.02).counterexample == ("b",)


def test_a_batch_that_runs_out_of_memory_hides_no_fault():
    def run(m, x):
        if x.numel() > 5000:
            raise RuntimeError("out of memory")
        return -last(m, x) if 100 < x.size(1) < 300 else last(m, x)

    assert 100 < len(settle(Latch(run), effort=1).counterexample) < 300


def test_an_error_on_some_words_is_reported_with_its_word():
    def run(m, x):
        if (x.sum(1) >= 20).any():
            raise KeyError("twenty")
        return last(m, x)

    with pytest.raises(OracleError, match=r"on the word .*b.* \(KeyError: 'twenty'\)"):
        settle(Latch(run), effort=1)


def test_a_limit_on_the_length_is_named():
    def run(m, x):
        assert x.size(1) <= 512
        return last(m, x)

    check = settle(Latch(run))
    assert check.verdict == "unknown"
    assert "no more than 512" in str(check)


def test_an_end_token_is_fed_and_its_absence_is_noted():
    module = Latch(lambda m, x: last(m, x) * (x[:, -1:] == 3), rows=4)
    assert settle(module, token_ids=[0, 1], bos=2, eos=3).verdict == "proved"
    assert "3" in wrap(module, "ab", token_ids=[0, 1], bos=2).assumptions[0]


def test_one_log_probability_is_read_against_a_half():
    class LogProbability(Latch):
        def forward(self, x):
            return torch.cat([-super().forward(x), super().forward(x)], 1).log_softmax(-1)[:, 1]

    assert settle(LogProbability()).verdict == "proved"


def test_a_module_is_judged_as_it_is_after_its_own_eval():
    class Switching(Latch):
        sign = 1

        def train(self, mode=True):
            self.sign = 1 if mode else -1
            return super().train(mode)

    module = Switching(lambda m, x: m.sign * last(m, x))
    assert settle(module).verdict == "refuted"
    assert (module.sign, module.training) == (1, True)
