"""Modules as users write them."""

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence


def seeded(make, *arguments, seed=0, **options):
    """A module with weights large enough for its answers to depend on the whole word."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        module = make(*arguments, **options)
        with torch.no_grad():
            for parameter in module.parameters():
                parameter.normal_(0, 0.7)
    return module


class Classifier(nn.Module):
    def __init__(self, layer=nn.GRU, rows=2, logits=1, embed=True, learned=False, finish=None, **options):
        super().__init__()
        self.rows, self.finish = rows, finish or (lambda x: x)
        self.embedding = nn.Embedding(rows, 3) if embed else None
        self.rnn = layer(3 if embed else rows, 5, **{"batch_first": True, **options})
        depth, width = self.rnn.num_layers, self.rnn.proj_size or 5
        self.h0 = nn.Parameter(torch.zeros(depth, 1, width)) if learned else None
        self.c0 = nn.Parameter(torch.zeros(depth, 1, 5)) if learned and layer is nn.LSTM else None
        self.dropout = nn.Dropout(0.5)
        self.fc = nn.Linear(width * (1 + self.rnn.bidirectional), logits)

    def forward(self, tokens):
        x = self.embedding(tokens) if self.embedding else nn.functional.one_hot(tokens, self.rows).float()
        batch = tokens.shape[0 if self.rnn.batch_first else 1]
        start = None if self.h0 is None else self.h0.repeat(1, batch, 1)
        if self.c0 is not None:
            start = (start, self.c0.repeat(1, batch, 1))
        states, _ = self.rnn(x, start)
        return self.finish(self.fc(self.dropout(states[:, -1] if self.rnn.batch_first else states[-1])))


class Packed(nn.Module):
    def __init__(self, head=None):
        super().__init__()
        self.embedding = nn.Embedding(3, 4, padding_idx=0)
        self.lstm = nn.LSTM(4, 5, num_layers=2, dropout=0.3, batch_first=True)
        self.head = head or nn.Linear(5, 2)

    def forward(self, tokens, lengths):
        packed = pack_padded_sequence(self.embedding(tokens), lengths, batch_first=True, enforce_sorted=False)
        return self.head(self.lstm(packed)[1][0][-1])


class Cells(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(2, 3)
        self.lower = nn.LSTMCell(3, 4)
        self.upper = nn.GRUCell(4, 5)
        self.h0 = nn.Parameter(torch.zeros(5))
        self.fc = nn.Linear(5, 1)

    def forward(self, tokens):
        below, above = None, self.h0.tanh().expand(len(tokens), -1)
        for x in self.embedding(tokens).unbind(1):
            below = self.lower(x, below)
            above = self.upper(below[0], above)
        return self.fc(above).squeeze(-1)


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.position = nn.Embedding(2, 8), nn.Embedding(64, 8)
        self.encoder = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.fc = nn.Linear(8, 1)

    def forward(self, tokens):
        x = self.embedding(tokens) + self.position(torch.arange(tokens.shape[1], device=tokens.device))
        return self.fc(self.encoder(x).mean(1))


def own_margin(module, ids, call=None):
    """The margin of one word, from the module alone."""
    module.eval()
    with torch.no_grad():
        tokens = torch.tensor([ids], dtype=torch.long)
        logits = (module(tokens) if call is None else call(tokens)).reshape(-1).double()
    return float(logits[0] if len(logits) == 1 else logits[1] - logits[0])


class Tagger(nn.Module):
    """Four logits at each position, for four tokens."""

    def __init__(self):
        super().__init__()
        self.embedding, self.rnn, self.head = (
            nn.Embedding(4, 5),
            nn.GRU(5, 5, batch_first=True),
            nn.Linear(5, 4),
        )

    def forward(self, ids):
        return self.head(self.rnn(self.embedding(ids))[0])
