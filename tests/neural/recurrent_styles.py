"""Recurrent classifiers in many styles. Tokens 0 and 1 are the symbols, unless a class says otherwise."""

import torch
import torch.nn.functional as F
from hypothesis import strategies as st
from torch import nn

N = 4


class Loop(nn.Module):
    """Calls ``cell`` on each embedded symbol. The head reads the first part of the state."""

    parts = 1

    def __init__(self, gates=1):
        super().__init__()
        self.embedding, self.head = nn.Embedding(2, N), nn.Linear(N, 1)
        self.wx, self.wh = nn.Linear(N, gates * N), nn.Linear(N, gates * N, bias=False)

    def forward(self, tokens):
        inputs = self.embedding(tokens)
        state = [inputs.new_zeros(len(tokens), N)] * self.parts
        for t in range(inputs.shape[1]):
            state = self.cell(inputs[:, t], *state)
        return self.head(state[0])


class Elman(Loop):
    def __init__(self, activation=torch.tanh):
        super().__init__()
        self.activation = activation

    def cell(self, x, h):
        return [self.activation(self.wx(x) + self.wh(h) / 4)]


class Gru(Loop):
    def __init__(self):
        super().__init__(3)

    def cell(self, x, h):
        (xr, xz, xn), (hr, hz, hn) = self.wx(x).chunk(3, 1), self.wh(h).chunk(3, 1)
        keep = torch.sigmoid(xz + hz)
        return [(1 - keep) * torch.tanh(xn + torch.sigmoid(xr + hr) * hn) + keep * h]


class Lstm(Loop):
    parts = 2

    def __init__(self, norm=lambda gates: gates):
        super().__init__(4)
        self.norm = norm

    def cell(self, x, h, c):
        i, f, g, o = self.norm(self.wx(x) + self.wh(h)).chunk(4, 1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        return o.sigmoid() * c.tanh(), c


class StabilizedLstm(Lstm):
    """The sLSTM, with exponential gates."""

    parts = 4

    def cell(self, x, h, c, n, m):
        i, f, z, o = (self.wx(x) + self.wh(h) / 4).chunk(4, 1)
        top = torch.maximum(F.logsigmoid(f) + m, i)
        i, f = torch.exp(i - top), torch.exp(F.logsigmoid(f) + m - top)
        c, n = f * c + i * z.tanh(), f * n + i
        return o.sigmoid() * c / n, c, n, top


class MinGru(Loop):
    def __init__(self):
        super().__init__(2)

    def cell(self, x, h):
        gate, value = self.wx(x).chunk(2, 1)
        return [torch.lerp(h, value, gate.sigmoid())]


class Rwkv(Loop):
    parts = 4

    def __init__(self):
        super().__init__(3)
        self.decay, self.shift = nn.Parameter(torch.zeros(N)), nn.Parameter(torch.zeros(N))

    def cell(self, x, out, top, bottom, last):
        r, k, v = self.wx(x * self.shift + last * (1 - self.shift)).chunk(3, 1)
        decay = torch.exp(-torch.exp(self.decay))
        top, bottom = decay * top + k.exp() * v, decay * bottom + k.exp()
        return r.sigmoid() * top / bottom, top, bottom, x


class MatrixMemory(Loop):
    """Gated linear attention, with a delta rule."""

    def __init__(self):
        super().__init__(4)

    def forward(self, tokens):
        q, k, v, gate = self.wx(self.embedding(tokens)).chunk(4, -1)
        k, memory = F.normalize(k, dim=-1), q.new_zeros(len(tokens), N, N)
        for t in range(tokens.size(1)):
            miss = v[:, t] - (memory @ k[:, t].unsqueeze(-1)).squeeze(-1)
            memory = gate[:, t, :, None].sigmoid() * memory + miss[:, :, None] * k[:, t, None, :]
        return self.head(torch.einsum("bij,bj->bi", memory, q[:, -1]))


class Rotation(Loop):
    """A linear recurrent unit, on complex numbers."""

    def forward(self, tokens):
        factor = torch.polar(self.wh.weight[0].sigmoid(), self.wh.weight[1])
        h = torch.zeros(len(tokens), N, dtype=factor.dtype)
        for x in self.wx(self.embedding(tokens)).unbind(1):
            h = factor * h + x
        return self.head(h.real + h.imag)


class ResidualStack(nn.Module):
    """Blocks of a norm, a causal convolution, a recurrent layer and a feed-forward part."""

    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(2, N), nn.Linear(N, 2)
        self.blocks = nn.ModuleList(
            nn.ModuleList(
                [
                    nn.LayerNorm(N),
                    nn.Conv1d(N, N, 2, dilation=d),
                    nn.GRU(N, N, batch_first=True),
                    nn.Linear(N, 2 * N),
                ]
            )
            for d in (1, 2)
        )

    def forward(self, tokens):
        x = self.embedding(tokens)
        for norm, convolution, rnn, wide in self.blocks:
            mixed = convolution(F.pad(norm(x).mT, (convolution.dilation[0], 0))).mT
            x = x + rnn(mixed / 4)[0]
            x = x + F.glu(wide(x))
        return self.head(x[:, -1])


class Pooled(nn.Module):
    def __init__(self, pool=lambda states: states[:, -1], head=None, inputs=N):
        super().__init__()
        self.embedding, self.rnn = nn.Embedding(2, inputs), nn.GRU(inputs, N, batch_first=True)
        self.pool, self.head = pool, head or nn.Linear(N, 1)

    def forward(self, tokens):
        return self.head(self.pool(self.rnn(self.embedding(tokens))[0]))


class Bits(nn.Module):
    """Each symbol is fed as one number."""

    def __init__(self):
        super().__init__()
        self.rnn, self.head = nn.LSTM(1, N, batch_first=True), nn.Linear(N, 1)

    def forward(self, bits):
        return self.head(self.rnn(bits)[0][:, -1])


class OneStep(nn.Module):
    def __init__(self):
        super().__init__()
        self.to_hidden, self.to_output = nn.Linear(2 + N, N), nn.Linear(N, 2)

    def init_hidden(self):
        return torch.zeros(1, N)

    def forward(self, one_hot, hidden):
        hidden = torch.tanh(self.to_hidden(torch.cat([one_hot, hidden / 4], 1)))
        return F.log_softmax(self.to_output(hidden), 1), hidden


class WeightDropped(Pooled):
    """The recurrent weights are a raw parameter, which each pass puts through dropout."""

    def __init__(self):
        super().__init__()
        self.rnn.weight_hh_l0_raw = self.rnn.weight_hh_l0
        del self.rnn._parameters["weight_hh_l0"]

    def forward(self, tokens):
        self.rnn.weight_hh_l0 = F.dropout(self.rnn.weight_hh_l0_raw, 0.5, self.training) * 1
        return super().forward(tokens)


BOUNDED = {
    "linear": lambda cell, a: cell.wh(a),
    "tanh": lambda cell, a: a.tanh(),
    "sigmoid": lambda cell, a: a.sigmoid(),
    "relu": lambda cell, a: a.relu(),
    "negative": lambda cell, a: 1 - a,
    "clamp": lambda cell, a: a.clamp(-0.5, 0.7),
    "sum": lambda cell, a: a.sum(1, keepdim=True) - a.flip(1),
    "add": lambda cell, a, b: a + b,
    "multiply": lambda cell, a, b: a * b,
    "divide": lambda cell, a, b: a / (1 + b.abs()).sqrt(),
    "exp": lambda cell, a: torch.exp(-a * a),
    "minimum": lambda cell, a, b: torch.minimum(a, b),
    "lerp": lambda cell, a, b, c: torch.lerp(a, b, c.sigmoid()),
    "gate": lambda cell, a, b, c: c.sigmoid() * a + (1 - c.sigmoid()) * b,
    "where": lambda cell, a, b, c: torch.where(c > 0.1, a, b),
}
OTHERS = {
    "gelu": lambda cell, a: F.gelu(a),
    "norm": lambda cell, a: F.layer_norm(a, [N], eps=0.1),
    "softmax": lambda cell, a: a.softmax(1),
    "outer": lambda cell, a, b: torch.einsum("bi,bj,ij->bi", a, b, cell.wh.weight),
}


def formulas(operations=(*BOUNDED, *OTHERS)):
    """Each line is an operation, and the places of its operands among the symbol, the state and the lines."""
    return st.lists(st.tuples(st.sampled_from(operations), *[st.integers(0, 9)] * 3), min_size=1, max_size=6)


class RandomCell(Loop):
    def __init__(self, formula):
        super().__init__()
        self.formula = formula

    def cell(self, x, h):
        values = [self.wx(x), h]
        for name, *places in self.formula:
            operation = (BOUNDED | OTHERS)[name]
            operands = [values[-1 - place % len(values)] for place in places]
            values.append(operation(self, *operands[: operation.__code__.co_argcount - 1]))
        return [torch.tanh(values[-1] + x) + h / 4]
