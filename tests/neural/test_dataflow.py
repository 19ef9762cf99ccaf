import pytest
import torch
from torch import nn

from automata.dfa import DFA
from extract import verify
from neural import wrap
from neural.protocols import Inspectable


class Looped(nn.Module):
    def __init__(self, between, after):
        super().__init__()
        self.embedding, self.cell, self.head = nn.Embedding(2, 2), nn.LSTMCell(2, 3), nn.Linear(3, 1)
        self.between, self.after = between, after

    def forward(self, ids):
        state = None
        for fed in self.embedding(ids).unbind(1):
            h, c = self.cell(fed, state)
            state = h, self.between(c)
        return self.after(self.head(h), ids.shape[1])


def kept(value, length=None):
    return value


@pytest.mark.parametrize(
    ("between", "after", "provable"),
    [
        (kept, kept, True),
        (torch.clone, lambda logits, length: logits.sigmoid().squeeze(1), True),
        (lambda c: c.clamp(-300, 300), kept, True),
        (lambda c: c[:].clamp_(-300, 300), kept, True),
        (lambda c: -c if c.max() > 1e4 else c, kept, False),
        (kept, lambda logits, length: logits - 10 * (length > 5000), False),
    ],
)
@pytest.mark.usefixtures("brief_length_tests")
def test_a_branch_that_no_sample_word_takes_still_rules_out_a_proof(between, after, provable):
    module = Looped(between, after)
    nn.init.constant_(module.head.bias, 5)  # The head's weights are below 1, so it accepts every word.
    check = verify(wrap(module, "01"), DFA([[0, 0]], [True], "01"), None, effort=0.2 if provable else 0.005)
    assert (check.verdict == "proved") == provable
    assert provable or "can only be refuted" in check.notes[0]


class Packed(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.rnn = nn.Embedding(2, 2), nn.GRU(2, 3, 2, batch_first=True, dropout=0.5)
        self.drop, self.head = nn.Dropout(), nn.Linear(3, 2)

    def forward(self, ids, lengths):
        packed = nn.utils.rnn.pack_padded_sequence(self.embedding(ids), lengths, True, False)
        outputs, lengths = nn.utils.rnn.pad_packed_sequence(self.rnn(packed)[0], batch_first=True)
        return self.head(self.drop(outputs[torch.arange(len(ids)), lengths - 1])).log_softmax(1)


def test_packing_and_dropout_do_not_rule_out_a_proof():
    assert isinstance(wrap(Packed(), "01"), Inspectable)


def test_products_that_onednn_may_round_are_reported():
    network = wrap(Packed(), "01")
    if not hasattr(torch.backends.mkldnn, "rnn"):
        pytest.skip("this torch has no such setting")
    assert network.weights().precision == "float32"
    torch.backends.mkldnn.rnn.fp32_precision = "bf16"
    try:
        assert network.weights().precision == "tf32"
    finally:
        torch.backends.mkldnn.rnn.fp32_precision = "none"
