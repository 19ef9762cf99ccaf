"""Random chains, and language models that compute one or are trained on one.

With k symbols, token k begins a word and its logit ends one.
"""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from automata.dfa import DFA
from automata.markov import EdgeMarkovChain
from automata.words import Words
from neural import wrap
from neural.network import Network

_STOP = 0.05
_BATCH = 64
LONGEST = 32
"""Training words are cut here."""


def random_chain(n: int, k: int, seed: int, distinct_rows: int | None = None) -> EdgeMarkovChain:
    """On a random minimal DFA, with rows uniform on the simplex. Words have 19 symbols on average."""
    rng = np.random.default_rng(seed)
    rows = rng.dirichlet(np.ones(k), distinct_rows or n)
    emit = (1 - _STOP) * rows[rng.permutation(n) % len(rows)]
    return EdgeMarkovChain(DFA.random(n, range(k), seed=seed, minimal=True), emit, np.full(n, _STOP))


class LSTMModel(nn.Module):
    def __init__(self, k: int) -> None:
        super().__init__()
        self.embedding, self.lstm = nn.Embedding(k + 1, 16), nn.LSTM(16, 64, batch_first=True)
        self.head = nn.Linear(64, k + 1)

    def forward(self, ids: Tensor) -> Tensor:
        return self.head(self.lstm(self.embedding(ids))[0])  # type: ignore[no-any-return]


class TransformerModel(nn.Module):
    longest = LONGEST

    def __init__(self, k: int) -> None:
        super().__init__()
        self.embedding, self.position = nn.Embedding(k + 1, 32), nn.Embedding(LONGEST + 1, 32)
        layer = nn.TransformerEncoderLayer(32, 4, 64, dropout=0.0, batch_first=True)
        self.layers, self.head = nn.TransformerEncoder(layer, 2), nn.Linear(32, k + 1)

    def forward(self, ids: Tensor) -> Tensor:
        inputs = self.embedding(ids) + self.position(torch.arange(ids.shape[1]))
        mask = nn.Transformer.generate_square_subsequent_mask(ids.shape[1])
        return self.head(self.layers(inputs, mask, is_causal=True))  # type: ignore[no-any-return]


def trained(kind: type[nn.Module], chain: EdgeMarkovChain, steps: int, seed: int) -> nn.Module:
    """Adam on new words of the chain at every step, with a learning rate that rises and then falls to 0."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = kind(len(chain.alphabet))
    optimizer = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.004, total_steps=steps, pct_start=0.1)
    words = chain.sample(steps * _BATCH, seed)
    for first in range(0, len(words), _BATCH):
        inputs, targets = (part[:, : LONGEST + 1] for part in padded(words[first : first + _BATCH]))
        loss = nn.functional.cross_entropy(model(inputs).transpose(1, 2), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return model.eval()


def padded(words: Words) -> tuple[Tensor, Tensor]:
    """The tokens to feed, and those to predict. Past a word's end the latter are -100, which torch skips."""
    k, lengths = len(words.alphabet), words.lengths[:, None]
    places = np.arange(lengths.max() + 1)
    tokens = np.full((len(words), len(places)), k)
    tokens[places < lengths] = words.symbols
    return torch.from_numpy(np.roll(tokens, 1, axis=1)), torch.from_numpy(
        np.where(places > lengths, -100, tokens)
    )


def computing(chain: EdgeMarkovChain) -> Network:
    """A recurrent model whose hidden state is the chain's state, one-hot."""
    table, one_hot = chain.dfa.transitions, np.eye(chain.dfa.n_states, dtype=np.float32)
    with np.errstate(divide="ignore"):
        logits = np.log(np.column_stack([chain.emit, chain.stop]))
    return wrap(
        None,
        chain.alphabet,
        task="next_symbol",
        eos=len(chain.alphabet),
        start=lambda n: one_hot[[chain.dfa.start] * n],
        step=lambda states, symbols: one_hot[table[states.argmax(axis=1), symbols]],
        output=lambda states: logits[states.argmax(axis=1)],
    )


def without_hidden_states(network: Network) -> Network:
    return Network(network.alphabet, network.logits, task="next_symbol")


class TaysirModel(nn.Module):
    """Model 2.4 of the TAYSIR competition. It has 20 symbols; token 20 begins a word, and 21 ends it."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.layers = nn.ModuleList([nn.GRU(22, 32, batch_first=True)])
        self.head = nn.Sequential(nn.Linear(32, 16), nn.Linear(16, 22), nn.Sigmoid())
        self.load_state_dict(load_file(path))

    def forward(self, ids: Tensor) -> Tensor:
        states = self.layers[0](nn.functional.one_hot(ids, 22).float())[0]
        return self.head(states).softmax(-1)  # type: ignore[no-any-return]
