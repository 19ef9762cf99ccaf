"""Ordinary torch modules whose answers are known, because they are built from a machine."""

import numpy as np
import torch
from torch import nn


class Tracker(nn.Module):
    """An Elman network with a unit for each transition, and the given logits in each state.

    With ``begins``, it reads a begin token after the symbols' tokens. Without, it cannot take the empty word.
    """

    def __init__(self, machine, logits, begins=False, finish=lambda logits: logits, gain=6.0):
        super().__init__()
        (n, k), self.finish = machine.transitions.shape, finish
        sources, symbols = np.append(np.repeat(np.arange(n), k), -1), np.append(np.tile(np.arange(k), n), k)
        targets = np.append(machine.transitions.ravel(), machine.start)
        self.embedding = nn.Embedding.from_pretrained(torch.eye(k + 1)[: k + begins])
        self.rnn, self.head = (
            nn.RNN(k + 1, len(targets), batch_first=True),
            nn.Linear(len(targets), len(logits[0])),
        )
        # A unit is 1 if its symbol was read in its source state, and otherwise -1.
        recurrent = gain * (sources[:, None] == targets)
        inputs = 2 * gain * (symbols[:, None] == np.arange(k + 1)) * np.where(sources < 0, 2, 1)[:, None]
        head = np.array(logits, float)[targets].T / 2
        values = inputs, recurrent, recurrent.sum(1) - 3 * gain, np.zeros(len(targets)), head, head.sum(1)
        for tensor, value in zip((*self.rnn.parameters(), *self.head.parameters()), values, strict=True):
            tensor.data = torch.tensor(value, dtype=torch.float32)
        self.register_buffer("h0", torch.tensor(np.where(sources < 0, 1.0, -1.0), dtype=torch.float32))

    def forward(self, ids):
        return self.finish(self.head(self.rnn(self.embedding(ids), self.h0.repeat(1, len(ids), 1))[0]))


def classifier_of(machine, **options):
    return Tracker(machine, 4 * np.eye(max(machine.outputs) + 1)[machine.outputs], **options)


def language_model_of(dfa, **options):
    """It has a logit for each symbol, and one for stopping, whose id is also the begin token's."""
    allowed = np.column_stack([dfa.live_states()[dfa.transitions], dfa.accepting])
    return Tracker(dfa, 8.0 * allowed, begins=True, **options)
