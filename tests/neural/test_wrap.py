import copy

import numpy as np
import pytest
import torch
from torch import nn

from automata.errors import InputError, OracleError, UnknownSymbolError
from neural import wrap
from neural.protocols import Inspectable, RecurrentSource
from tests.neural.matching import WORDS, assert_matches
from tests.neural.user_models import Cells, Classifier, Packed, Transformer, own_margin, seeded


@pytest.mark.parametrize("layer", [nn.RNN, nn.GRU, nn.LSTM])
@pytest.mark.parametrize(
    "options",
    [{}, {"embed": False, "logits": 2}, {"num_layers": 3, "learned": True}, {"bias": False, "num_layers": 2}],
)
def test_ordinary_modules(layer, options):
    module = seeded(Classifier, layer, **options)
    network = wrap(module, "ab")
    assert isinstance(network, RecurrentSource)
    assert isinstance(network, Inspectable)
    assert_matches(network, module)


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize(
    ("layer", "options"),
    [(nn.RNN, {"nonlinearity": "relu"}), (nn.LSTM, {"proj_size": 2, "num_layers": 2, "learned": True})],
)
def test_relu_and_projections(layer, options):
    module = seeded(Classifier, layer, **options)
    assert_matches(wrap(module, "ab"), module, atol=1e-2 if layer is nn.RNN else 1e-4)


def test_cells_with_a_computed_start_state():
    module = seeded(Cells)
    network = wrap(module, "ab")
    assert_matches(network, module)
    assert network.margins([""])[0] == pytest.approx(own_margin(module, []), abs=1e-5)
    assert network.features(network.start(3)).shape == (3, 4 + 4 + 5)


@pytest.mark.parametrize("mlp", [False, True])
def test_packing_padding_and_any_head(mlp):
    module = seeded(Packed, nn.Sequential(nn.Linear(5, 5), nn.Tanh(), nn.Linear(5, 1)) if mlp else None)
    network = wrap(module, "ab")
    assert isinstance(network, RecurrentSource)
    assert isinstance(network, Inspectable) != mlp
    assert_matches(network, module, (1, 2), call=lambda x: module(x, [x.shape[1]]))


@pytest.mark.parametrize(
    ("logits", "finish", "provable"),
    [
        (1, torch.sigmoid, True),
        (1, lambda x: x.sigmoid().clamp(1e-7, 1 - 1e-7), False),
        (1, lambda x: 1 / (1 + (-x).exp()), False),
        (1, lambda x: (x.sigmoid(), torch.ones(4).softmax(0)), True),
        (1, lambda x: {"logits": x}, True),
        (1, nn.LogSigmoid(), True),
        (2, lambda x: x.log_softmax(1)[:, 1], True),
        (2, nn.Softmax(1), True),
        (2, nn.LogSoftmax(1), True),
        (1, torch.squeeze, True),
        (1, lambda x: (x, None), True),
    ],
)
def test_probabilities_are_not_read_as_logits(logits, finish, provable):
    network = wrap(seeded(Classifier, logits=logits, finish=finish), "ab")
    assert isinstance(network, RecurrentSource)
    assert isinstance(network, Inspectable) == provable
    assert_matches(network, seeded(Classifier, logits=logits))


def test_outputs_that_may_not_be_logits_are_not_guessed():
    with pytest.raises(InputError, match="probabilities=True"):
        wrap(seeded(Classifier, finish=lambda x: (x.tanh() + 1) / 2), "ab")


def test_logits_between_0_and_1_are_logits():
    module = seeded(Classifier)
    module.fc.weight.data.mul_(0.05)
    module.fc.bias.data.fill_(0.4)
    assert_matches(wrap(module, "ab"), module)


def test_a_start_state_that_the_caller_passes_in():
    class Passed(Classifier):
        def forward(self, tokens, hidden=None):
            return self.fc(self.rnn(self.embedding(tokens), hidden)[1][-1])

    class Offered(Passed):
        def initHidden(self, batch):
            return self.h0.repeat(1, batch, 1)

    assert_matches(wrap(seeded(Offered, learned=True), "ab"), seeded(Classifier, learned=True))
    assert "the forward pass has no use for h0" in wrap(seeded(Passed, learned=True), "ab").assumptions


def test_a_forward_function_keeps_the_hidden_states():
    class Masked(Classifier):
        def forward(self, tokens, gain):
            return super().forward(tokens * gain)

    module = seeded(Masked)
    with pytest.raises(InputError, match=r"'gain'.*give forward"):
        wrap(module, "ab")
    network = wrap(module, "ab", forward=lambda tokens: module(tokens, torch.ones_like(tokens)))
    assert isinstance(network, Inspectable)
    assert_matches(network, seeded(Classifier))


def test_a_negated_logit_is_not_taken_for_the_linear_head():
    module = seeded(Classifier, finish=torch.neg)
    assert_matches(wrap(module, "ab", probabilities=False), module)


@pytest.mark.parametrize(("scale", "finish"), [(1, lambda x: x - 1e-4), (1e-4, torch.neg)])
def test_a_small_change_after_the_head_rules_out_a_proof(scale, finish):
    module = seeded(Classifier, finish=finish)
    for tensor in module.fc.parameters():
        tensor.data.mul_(scale)
    network = wrap(module, "ab", probabilities=False)
    assert not isinstance(network, Inspectable)
    np.testing.assert_allclose(network.margins(WORDS), network.forward_margins(WORDS), atol=1e-5 * scale)


@pytest.mark.parametrize("squeeze", [False, True])
def test_one_hot_input_with_an_output_at_every_step(squeeze):
    class Tagger(Classifier):
        def forward(self, vectors, hidden):
            states, hidden = self.rnn(vectors, hidden)
            return self.fc(states).squeeze(-1) if squeeze else self.fc(states), hidden

    assert_matches(wrap(seeded(Tagger, embed=False), "ab"), seeded(Classifier, embed=False))


def test_begin_and_empty_tokens():
    module = seeded(Classifier, rows=6)
    network = wrap(module, "ab", token_ids={"b": 5, "a": 4}, bos=2)
    assert_matches(network, module, (4, 5), [2])
    assert network.margins([""])[0] == pytest.approx(own_margin(module, [2]), abs=1e-5)
    network = wrap(module, "ab", token_ids=[4, 5], empty_token=0)
    assert_matches(network, module, (4, 5))
    assert network.margins([""])[0] == pytest.approx(own_margin(module, [0]), abs=1e-5)


def test_a_begin_token_that_the_module_adds():
    class Begins(Classifier):
        def forward(self, tokens):
            return super().forward(nn.functional.pad(tokens, (1, 0)))

    module = seeded(Begins, rows=3)
    network = wrap(module, "ab")
    assert_matches(network, module, (1, 2))
    assert network.margins([""])[0] == pytest.approx(own_margin(module, []), abs=1e-5)


def test_the_empty_word_and_no_words():
    module = seeded(Classifier, nn.LSTM, learned=True)
    network = wrap(module, "01")
    together = network.margins(["", "1", "101"])
    np.testing.assert_allclose(together, [network.margins([word])[0] for word in ("", "1", "101")], atol=1e-5)
    assert together[0] == pytest.approx(module.fc(module.h0[-1]).item(), abs=1e-5)
    assert network.query([]).shape == (0,)


def test_batch_first_makes_no_difference():
    states = []
    for batch_first in (True, False):
        module = seeded(Classifier, num_layers=2, batch_first=batch_first)
        network = wrap(module, "01")
        state = network.step(network.step(network.start(2), np.array([0, 1])), np.array([1, 1]))
        states.append(network.features(state))
    with torch.no_grad():
        for row, word in enumerate([[0, 1], [1, 1]]):
            h = None
            for token in word:
                h = module.rnn(module.embedding(torch.tensor([[token]])), h)[1]
            np.testing.assert_allclose([side[row] for side in states], [h.flatten()] * 2, atol=1e-5)


def test_the_module_and_the_random_state_are_left_alone():
    class Remembers(Classifier):
        def forward(self, tokens):
            self.last = tokens
            return super().forward(tokens)

    module = seeded(Remembers).train()
    module.fc.eval()
    before, random = copy.deepcopy(module), torch.get_rng_state()
    network = wrap(module, "ab")
    assert np.array_equal(network.forward_margins(WORDS), network.forward_margins(WORDS))
    assert [part.training for part in module.modules()] == [part.training for part in before.modules()]
    assert all(map(torch.equal, module.parameters(), before.parameters()))
    assert not hasattr(module, "last")
    assert not module.rnn._forward_hooks
    assert torch.equal(random, torch.get_rng_state())


@pytest.mark.parametrize(("dtype", "atol"), [(torch.float64, 1e-12), (torch.bfloat16, 0.1)])
def test_other_float_types(dtype, atol):
    module = seeded(Classifier).to(dtype)
    network = wrap(module, "ab")
    assert_matches(network, module, atol=atol)
    assert network.weights().precision == str(dtype).removeprefix("torch.")


def test_narrow_products_are_declared():
    network = wrap(seeded(Classifier), "ab")
    with torch.autocast("cpu"):
        assert network.weights().precision != "float32"


class Pools(Classifier):
    def forward(self, tokens):
        return self.fc(self.rnn(self.embedding(tokens))[0].mean(1))


class Truncates(Classifier):
    def forward(self, tokens):
        return super().forward(tokens[:, :2048])


class Reverses(Classifier):
    def forward(self, tokens):
        return super().forward(tokens.flip(1))


class RandomStart(Classifier):
    def forward(self, tokens):
        return self.fc(self.rnn(self.embedding(tokens), torch.randn(1, len(tokens), 5))[0][:, -1])


class Tires(Classifier):
    def forward(self, tokens):
        return super().forward(tokens) - float(tokens.shape[1] > 50)


class Forgets(Classifier):
    def forward(self, tokens):
        h = None
        for part in self.embedding(tokens).split(64, 1):
            h = self.rnn(part, None if h is None else h * 0.5)[1]
        return self.fc(h[-1])


class SwappedAxes(Classifier):
    def forward(self, tokens):
        return self.fc(self.rnn(self.embedding(tokens).transpose(0, 1))[0][-1])


@pytest.mark.parametrize(
    ("kind", "cause"), [(RandomStart, "in a batch differs"), (SwappedAxes, "batch_first")]
)
def test_a_forward_pass_that_gives_a_word_no_answer_of_its_own_is_refused(kind, cause):
    with pytest.raises(InputError, match=cause):
        wrap(seeded(kind), "ab")


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        (Truncates, "not hold for every word"),
        (Tires, "not hold for every word"),
        (Forgets, "not hold for every word"),
        (Reverses, "no hidden states"),
    ],
)
def test_a_forward_pass_that_is_no_recurrence_is_explained_and_answers_for_itself(kind, said):
    module = seeded(kind).eval()
    network, ids = wrap(module, "ab"), torch.arange(2100).square().remainder(7).remainder(2)
    assert any(said in sentence for sentence in network.assumptions)
    word = ["ab"[token] for token in ids]
    assert network.margins([word])[0] == pytest.approx(module(ids[None]).item(), abs=1e-5)


def test_mean_pooling_is_a_recurrence():
    module = seeded(Pools)
    network = wrap(module, "ab")
    assert isinstance(network, RecurrentSource)
    assert_matches(network, module)


@pytest.mark.parametrize("seed", range(2))
def test_narrow_floats_do_not_hide_pooling(seed):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        module = Pools().bfloat16()
    assert not isinstance(wrap(module, "ab"), Inspectable)


def test_forward_only_models():
    for module, options in [
        (seeded(Transformer), {}),
        (seeded(Classifier, bidirectional=True), {}),
        (reverses := seeded(Reverses), {"forward": reverses}),
        (reverses, {"forward": lambda tokens: reverses(tokens)}),
    ]:
        network = wrap(module, "ab", **options)
        assert not isinstance(network, RecurrentSource)
        assert_matches(network, module)
        with pytest.raises(OracleError, match="accepts_empty"):
            network.query([""])
        assert wrap(module, "ab", accepts_empty=True, **options).query([""]).tolist() == [True]


def test_a_forward_pass_that_mixes_the_batch_is_refused():
    with pytest.raises(InputError, match="in a batch differs"):
        wrap(lambda tokens: tokens.float().sum(1).cumsum(0), "ab")


def test_step_functions_are_checked_against_the_module():
    module = seeded(Classifier)
    functions = {
        "start": lambda n: torch.zeros(n, 5),
        "step": lambda h, ids: module.rnn(module.embedding(ids)[:, None], h[None])[1][0],
        "output": lambda h: module.fc(module.dropout(h)),
    }
    assert_matches(wrap(module.train(), "ab", **functions), module)
    with pytest.raises(InputError, match="differs from stepping"):
        wrap(module, "ab", **{**functions, "start": lambda n: torch.ones(n, 5)})
    with pytest.raises(OracleError, match="batch as the first axis"):
        wrap(module, "ab", **{**functions, "start": lambda n: torch.zeros(1, n, 5)})


def test_numpy_step_functions():
    def step(state, ids):
        state += ids[:, None]
        return state

    functions = {"start": lambda n: np.zeros((n, 1)), "step": step}
    network = wrap(None, "ab", output=lambda state: state % 2 - 0.5, **functions)
    assert network.query(WORDS).tolist() == [word.count("b") % 2 == 1 for word in WORDS]
    with pytest.raises(InputError, match="probabilities=True"):
        wrap(None, "ab", output=lambda state: state % 2 * 0.8 + 0.1, **functions)
    squashed = wrap(None, "ab", output=lambda state: state % 2 * 0.8 + 0.1, probabilities=True, **functions)
    assert np.array_equal(squashed.query(WORDS), network.query(WORDS))


def test_a_module_may_have_its_own_describe_and_alphabet():
    module = seeded(Classifier)
    module.alphabet, module.describe = "ab", lambda: "my GRU"
    assert_matches(wrap(module, "ab"), module)


def test_bad_input_names_its_cause():
    module = seeded(Classifier, rows=3)
    with pytest.raises(UnknownSymbolError, match="'x'"):
        wrap(module, "ab").query(["ax"])
    with pytest.raises(InputError, match="5 symbols, but the model has 3 input rows"):
        wrap(module, "abcde")
    with pytest.raises(InputError, match="token_ids=vocabulary"):
        wrap(module, {"a": 2, "b": 1})
    with pytest.raises(InputError, match="FunctionOracle"):
        wrap(lambda word: word.endswith("a"), "ab")
    with pytest.raises(InputError, match="no token id 7"):
        wrap(module, "ab", token_ids=[1, 7])
    with pytest.raises(InputError, match="device 'cuda:99'"):
        wrap(module, "ab", device="cuda:99")
    module.embedding.weight.data[2] = float("nan")
    with pytest.raises(OracleError, match="NaN on the word b"):
        wrap(module, "ab").query(["a", "ab", "b"])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_runs_a_copy():
    module = seeded(Classifier, nn.LSTM, learned=True)
    network = wrap(module, "ab", device="cuda")
    assert (network.device.type, module.fc.weight.device.type) == ("cuda", "cpu")
    assert_matches(network, module, atol=1e-2)
