"""The cells against torch's, the papers' equations and Table 4; and the O2RNN that is built from a DFA."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from torch import nn

from automata.dfa import DFA
from automata.errors import InputError, LimitError
from automata.languages import mod, tomita
from automata.strategies import dfas
from automata.words import Words
from neural import Classifier, o2rnn_from_dfa, register_cell
from neural.cells import GRU, LSTM, MIRNN, O2RNN, Elman

# The stability paper's Table 4: symbols, input width, hidden size, then LSTM, GRU, O2RNN and MIRNN.
TABLE_4 = [
    (2, 4, 2, 67, 51, 21, 23),
    (2, 4, 10, 651, 491, 421, 191),
    (2, 4, 3, 112, 85, 43, 37),
    (2, 4, 25, 3126, 2351, 2551, 851),
    (4, 7, 2, 91, 69, 33, 29),
    (6, 9, 15, 1576, 1186, 2056, 436),
    (12, 15, 6, 559, 421, 553, 157),
    (16, 19, 40, 9801, 7361, 30481, 2561),
]


@pytest.mark.parametrize("row", TABLE_4)
def test_parameter_counts_are_the_papers(row):
    k, width, hidden, *counts = row
    models = [Classifier(range(k), c, hidden, input_size=width) for c in ("lstm", "gru", "o2rnn", "mirnn")]
    assert [sum(tensor.numel() for tensor in model.parameters()) for model in models] == counts


@pytest.mark.parametrize(("ours", "theirs"), [(Elman, nn.RNNCell), (LSTM, nn.LSTMCell), (GRU, nn.GRUCell)])
def test_first_order_cells_are_torchs(ours, theirs):
    cell, reference = ours(3, 5), theirs(3, 5)
    reference.load_state_dict(dict(cell.named_parameters()))
    state, expected = cell.start(4), None
    for x in torch.linspace(-2, 2, 72).view(6, 4, 3):
        state, expected = cell(x, state), reference(x, expected)
        torch.testing.assert_close(state, expected)


@torch.no_grad()
def test_second_order_cells_follow_their_equations():
    x, h = torch.tensor([0.3, -1.0]), torch.tensor([0.5, -0.2, 0.9])
    cell = O2RNN(2, 3)
    sums = [sum(cell.weight[i, j, k] * x[j] * h[k] for j in range(2) for k in range(3)) for i in range(3)]
    torch.testing.assert_close(cell(x[None], h[None])[0], torch.sigmoid(torch.stack(sums) + cell.bias))
    assert cell.start(1).tolist() == [[1, 0, 0]]

    cell = MIRNN(2, 3)
    cell.alpha[:], cell.beta1[:], cell.beta2[:] = 2, 3, 5
    u, v = cell.weight_ih @ x, cell.weight_hh @ h
    torch.testing.assert_close(cell(x[None], h[None])[0], torch.tanh(2 * u * v + 3 * u + 5 * v + cell.bias))


@pytest.mark.parametrize("cell", ["elman", "lstm", "gru", "o2rnn", "mirnn"])
def test_padding_and_the_empty_word(cell):
    model, tokens = (
        Classifier("ab", cell, 4, embedding_size=3),
        torch.tensor([[1, 0, 1], [1, 1, 1], [0, 1, 1]]),
    )
    alone = [model(tokens[row : row + 1, :length]) for row, length in enumerate([3, 0, 1])]
    torch.testing.assert_close(model(tokens, torch.tensor([3, 0, 1])), torch.cat(alone))
    torch.testing.assert_close(alone[1], model.output(model.start(1)))


@settings(max_examples=20)
@given(dfas())
def test_the_built_o2rnn_simulates_its_dfa(dfa):
    network = o2rnn_from_dfa(dfa)
    words = Words.random([0, 1, 1, 2, 2, 3, 3, 4, 5, 8, 13, 60], dfa.alphabet)
    assert network.query(words).tolist() == dfa.query(words).tolist()
    assert network.features(network.start(1)).shape == (1, dfa.n_states + 1)


@pytest.mark.parametrize("dfa", [tomita(3), mod(40), DFA(np.zeros((60, 1), int), np.arange(60) > 0, "a")])
def test_the_stated_strength_keeps_the_neurons_near_0_and_1(dfa):
    """The last DFA sends every state to one, which adds up the most error."""
    n = dfa.n_states
    network, word = o2rnn_from_dfa(dfa, 4 * math.log(4 * n)), Words.random([500], dfa.alphabet)
    state = network.start(1)
    for symbol, reached in zip(word.symbols, dfa.trace(word)[1:], strict=True):
        state = network.step(state, [symbol])
        ideal = [dfa.accepting[reached], *(np.arange(n) == reached)]
        assert np.abs(network.features(state)[0] - ideal).max() <= 1 / (4 * n)


def test_a_weak_o2rnn_drifts():
    words = Words.up_to(8, "01")
    assert (o2rnn_from_dfa(tomita(3), strength=2).query(words) != tomita(3).query(words)).any()


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: Classifier("ab", "transformer", 4), InputError, "choose from elman, lstm"),
        (lambda: Classifier("ab", "gru", 0), InputError, "hidden_size"),
        (lambda: Classifier("", "gru", 4), InputError, "at least one symbol"),
        (lambda: Classifier("abc", "gru", 4, input_size=2), InputError, "at least 3"),
        (lambda: Classifier("ab", "gru", 4, input_size=2, embedding_size=2), InputError, "not both"),
        (lambda: Classifier("ab", "gru", 10**6), LimitError, "smaller hidden size"),
        (lambda: o2rnn_from_dfa(mod(20_000)), LimitError, "20,001 hidden units"),
        (lambda: register_cell("GRU", nn.GRUCell), InputError, "built-in"),
        (lambda: register_cell("mine", nn.GRUCell(2, 2)), InputError, "class or function"),
    ],
)
def test_bad_architectures_are_refused(build, error, message):
    with pytest.raises(error, match=message):
        build()
