"""The networks of the TAYSIR competition, against torch's layers filled from the same files."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from automata.errors import FormatError, InputWarning
from automata.formats import read_samples
from neural import load_network
from tests.neural.user_models import seeded


def filled(path, layers, head):
    parts = seeded(lambda: nn.ModuleDict({"layers": nn.ModuleList(layers()), "head": nn.Sequential(*head())}))
    parts.load_state_dict(load_file(path))
    return parts.requires_grad_(False)


def last_state(network, words):
    state = network.start(len(words))
    for symbols in words.T:
        state = network.step(state, symbols)
    return state


def test_a_classifier_with_an_end_token(corpus):
    path = corpus / "taysir/1.9.safetensors"
    parts = filled(path, lambda: [nn.RNN(7, 32), nn.RNN(32, 32)], lambda: [nn.Linear(32, 2)])
    words = np.random.default_rng(0).integers(5, size=(8, 1000))
    lower = parts.layers[0](torch.eye(7)[[[5, *word, 6] for word in words], :].transpose(0, 1))[0]
    upper = parts.layers[1](lower)[0]

    network = load_network(path, range(5), bos=5, eos=6)
    states = network.features(last_state(network, words))
    np.testing.assert_allclose(states, torch.cat([lower[-2], upper[-2]], 1), rtol=0, atol=1e-5)
    np.testing.assert_allclose(network.margins(words.tolist()), parts.head(upper[-1]).diff()[:, 0], atol=1e-4)


@pytest.mark.parametrize("activations", [[], ["none", "sigmoid"]])
def test_a_language_model(corpus, activations):
    path = corpus / "taysir/2.4.safetensors"
    parts = filled(path, lambda: [nn.GRU(22, 32)], lambda: [nn.Linear(32, 16), nn.Linear(16, 22)])
    words = np.random.default_rng(0).integers(20, size=(8, 100))
    last = parts.layers[0](torch.eye(22)[[[20, *word] for word in words], :].transpose(0, 1))[0][-1]
    logits = parts.head(last)[:, [*range(20), 21]]
    logits = logits.sigmoid() if activations else logits

    network = load_network(path, range(20), bos=20, eos=21, task="next_symbol", activations=activations)
    state = last_state(network, words)
    np.testing.assert_allclose(network.features(state), last, atol=1e-5)
    np.testing.assert_allclose(network.logits_at(state), logits - logits.amax(1, keepdim=True), atol=1e-4)
    assert any("give activations" in sentence for sentence in network.assumptions) == (not activations)


def test_what_cannot_be_read_names_the_cause(corpus):
    with pytest.raises(FormatError, match="bidirectional"):
        load_network(corpus / "taysir/1.2.safetensors", range(16), bos=16, eos=17)
    with pytest.raises(FormatError, match=r"22 logits.*next_symbol"):
        load_network(corpus / "taysir/2.4.safetensors", range(20), bos=20, eos=21)


def test_the_words_of_a_network_lose_their_begin_and_end_tokens(corpus):
    with pytest.warns(InputWarning, match="the tokens 5 and 6"):
        bare = read_samples(corpus / "taysir/1.9.words", alphabet="01234").words
    framed = read_samples(corpus / "taysir/1.9.words").words
    assert list(bare) == [word[1:-1] for word in framed]
