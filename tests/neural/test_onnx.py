"""ONNX files as networks.

tests/samples/keras holds exports by Keras 3.16, made with the line that ``load_network`` gives for a
``.keras`` file, on TensorFlow 2.22 or on JAX 0.10. Each is an embedding of 3 rows, a layer of 4 units and a
sigmoid. ``expected.json`` has what ``model.predict`` gave, with a = 1 and b = 2.
"""

import json
import pickle
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from torch import Tensor, nn

from automata.dfa import DFA
from automata.errors import FormatError, InputError
from extract import verify
from neural import load_network
from neural._onnx.module import OnnxModule
from neural._onnx.read import read_onnx
from neural._running.outputs import Readout
from neural._running.tokens import Tokens
from neural.protocols import RecurrentSource
from tests.conftest import ROOT
from tests.neural.matching import assert_matches
from tests.neural.user_models import Cells, Classifier, Packed, seeded

KERAS = ROOT / "tests/samples/keras"
FREE = {"x": {0: "batch", 1: "time"}}
EXAMPLE = torch.ones(1, 6, dtype=torch.long)


@pytest.fixture
def exported(tmp_path):
    def export(module, *inputs, names=("x",), axes=FREE, **options):
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                module.eval(),
                inputs or (EXAMPLE,),
                tmp_path / "model.onnx",
                dynamo=False,
                input_names=list(names),
                dynamic_axes=axes,
                **options,
            )
        return tmp_path / "model.onnx"

    return export


@pytest.fixture
def latch(tmp_path):
    """The file of a network that accepts the words with a b. Further nodes make ``fed`` from ``all``."""

    def write(nodes="fed = Identity(all)", imports="", functions="", head="y = Sub(last, half)"):
        model = onnx.parser.parse_model(f"""
            <ir_version: 10, opset_import: ["": 18 {imports}]>
            latch (int64[B,T] x) => (float[1,B,1] y)
            <float[2,1] table = {{0, 1}}, float[1,1,1] w = {{10}}, float[1,1,1] r = {{4}},
             float[1,2] b = {{-1, 0}}, float half = {{0.5}}, int64[1] zero = {{0}}, int64[1] one = {{1}},
             int64[1] far = {{50000}}, int64[1] back = {{-50000}}, int64[1] end = {{{2**63 - 1}}}> {{
                ids = Transpose(x)
                all = Gather(table, ids)
                length = Shape<start = 1>(x)
                {nodes}
                states, last = RNN<hidden_size = 1>(fed, w, r, b)
                {head}
            }} {functions}""")
        onnx.save(model, tmp_path / "latch.onnx")
        return tmp_path / "latch.onnx"

    return write


@pytest.mark.parametrize(("name", "expected"), json.loads((KERAS / "expected.json").read_text()).items())
def test_keras_exports(name, expected):
    network = load_network(KERAS / f"{name}.onnx", "ab")
    assert isinstance(network, RecurrentSource)
    assert network.features(network.start(1)).shape == (1, 8 if "lstm" in name else 4)
    assert network.module.length_doubt is None
    long = np.random.default_rng(0).integers(1, 3, (1, 1000), np.int32)
    peer = onnxruntime.InferenceSession(KERAS / f"{name}.onnx", providers=["CPUExecutionProvider"])
    (at_length,) = peer.run(None, {peer.get_inputs()[0].name: long})[0][0]
    margins = network.margins([*expected, [" ab"[token] for token in long[0]]])
    np.testing.assert_allclose(1 / (1 + np.exp(-margins)), [*expected.values(), at_length], atol=2e-6)


@pytest.mark.parametrize(
    ("layer", "options", "opset"),
    [
        (nn.RNN, {"nonlinearity": "relu"}, 9),
        (nn.GRU, {"embed": False, "logits": 2}, 11),
        (nn.LSTM, {"num_layers": 2, "learned": True, "finish": torch.sigmoid}, 17),
    ],
)
def test_torch_exports(exported, layer, options, opset):
    module = seeded(Classifier, layer, **options)
    network = load_network(exported(module, opset_version=opset), "ab")
    module.finish = lambda logits: logits
    assert isinstance(network, RecurrentSource)
    assert_matches(network, module, atol=1e-3)
    assert_matches(pickle.loads(pickle.dumps(network)), module, atol=1e-3)


def test_tokens_and_classes(exported):
    module = seeded(Classifier, rows=4, logits=2, finish=lambda logits: logits.softmax(-1))
    network = load_network(exported(module), "ab", bos=0, eos=1, accept_class=0)
    module.finish = lambda logits: -logits
    assert_matches(network, module, (2, 3), [0], lambda ids: module(nn.functional.pad(ids, (0, 1), value=1)))


def test_lengths(exported):
    module = seeded(Packed)
    path = exported(module, EXAMPLE, torch.tensor([6]), names=["x", "n"], axes=FREE | {"n": {0: "batch"}})
    network = load_network(path, "ab")
    assert isinstance(network, RecurrentSource)
    assert_matches(network, module, (1, 2), call=lambda ids: module(ids, [ids.shape[1]]))


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("axes", [{0: "time"}, {0: "time", 1: "batch"}])
def test_vectors_with_time_first_a_start_state_and_an_output_at_each_step(exported, width, axes):
    class Tagger(nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn, self.fc = nn.GRU(width, 5), nn.Linear(5, 2)

        def forward(self, h0, x):
            states, last = self.rnn(x, h0)
            return last, self.fc(states)

    def call(ids):
        fed = nn.functional.one_hot(ids.T, 2)[..., -width:].float()
        return module(torch.zeros(1, 1, 5), fed)[1][-1]

    module = seeded(Tagger)
    free = {"x": axes, "h0": {1: "batch"} if 1 in axes else {}}
    path = exported(module, torch.zeros(1, 3, 5), torch.zeros(6, 3, width), names=["h0", "x"], axes=free)
    network = load_network(path, "ab")
    assert isinstance(network, RecurrentSource)
    assert "the input h0 is a start state of zeros" in network.assumptions
    assert_matches(network, module, call=call)


@pytest.mark.parametrize("batch_first", [True, False])
def test_a_batch_size_that_the_exporter_built_in(exported, batch_first):
    class Model(nn.Module):
        def __init__(self, logits):
            super().__init__()
            self.embedding, self.rnn = nn.Embedding(2, 3), nn.GRU(3, 4, batch_first=batch_first)
            self.h0, self.fc = nn.Parameter(torch.zeros(4)), nn.Linear(4, logits)

        def forward(self, x):
            start = self.h0.repeat(1, len(x if batch_first else x[0]), 1)
            return self.fc(self.rnn(self.embedding(x), start)[1][0])

    def arranged(ids):
        return ids if batch_first else ids.T

    network = load_network(exported(module := seeded(Model, 1), arranged(EXAMPLE)), "ab")
    assert isinstance(network, RecurrentSource)
    assert_matches(network, module, call=lambda ids: module(arranged(ids)))
    with pytest.raises(FormatError, match="3 logits a word"):
        load_network(exported(seeded(Model, 3), arranged(EXAMPLE)), "ab")


def test_a_scripted_loop(exported):
    class Elman(nn.Module):
        def __init__(self):
            super().__init__()
            self.embedding, self.cell, self.fc = nn.Embedding(2, 4), nn.Linear(4, 4), nn.Linear(4, 1)

        def forward(self, x: Tensor):
            h = torch.zeros(x.size(0), 4)
            for t in range(x.size(1)):
                h = torch.tanh(self.cell(h) + self.embedding(x[:, t]))
            return self.fc(h)

    module = seeded(Elman)
    with warnings.catch_warnings(action="ignore"):
        network = load_network(exported(torch.jit.script(module)), "ab")
    assert isinstance(network, RecurrentSource)
    assert_matches(network, module)


def test_a_bidirectional_file_is_an_oracle(exported):
    module = seeded(Classifier, bidirectional=True)
    network = load_network(exported(module), "ab")
    assert not isinstance(network, RecurrentSource)
    assert_matches(network, module)


@pytest.mark.parametrize(
    ("make", "length", "axes"),
    [(Cells, 6, FREE), (Cells, 1, FREE), (Classifier, 6, None), (Classifier, 6, {"x": {0: "batch"}})],
)
def test_a_file_of_one_length_is_refused_with_the_cure(exported, make, length, axes):
    path = exported(seeded(make), EXAMPLE[:, :length], axes=axes)
    with pytest.raises(FormatError, match="export it with a free time axis"):
        load_network(path, "ab")


@pytest.mark.parametrize(
    "nodes", ["fed = Slice(all, zero, end, zero)", "n = Max(length, one)  fed = Slice(all, zero, n, zero)"]
)
def test_a_proof_is_about_the_file(latch, nodes):
    network = load_network(latch(nodes), "ab")
    assert "about the ONNX file alone" in network.assumptions[0]
    result = verify(network, DFA.from_regex("a*b[ab]*"))
    assert str(result).startswith("proved: the recurrence in latch.onnx (the file alone")


@pytest.mark.parametrize(
    "nodes",
    [
        "fed = Slice(all, back, end, zero)",
        "fed = Slice(all, zero, far, zero)",
        "n = Min(length, far)  fed = Slice(all, zero, n, zero)",
        "n = Mod(length, far)  fed = Slice(all, zero, n, zero)",
        "both = Concat<axis = 0>(length, far)  n = ReduceMin(both)  fed = Slice(all, zero, n, zero)",
        "small = Cast<to = 5>(length)  n = Cast<to = 7>(small)  fed = Slice(all, zero, n, zero)",
        "is = Equal(length, far)  fed = Where(is, half, all)",
        "mask = Less(ids, far)  ones = Cast<to = 7>(mask)  n = ReduceSum(ones, zero)  m = ReduceMax(n)"
        "  is = Less(m, far)  fed = Where(is, all, half)",
        "bits = ConstantOfShape<value = float[1] {0.00001}>(length)  sum = ReduceSum(bits)"
        "  is = Less(sum, half)  fed = Where(is, all, half)",
        "n = Squeeze(far)  chunks = SplitToSequence(all, n)  i = Squeeze(zero)  fed = SequenceAt(chunks, i)",
        """yes = Constant<value = bool {1}>()
        fed = Loop<body = copy (int64 i, bool go) => (bool more, float[B,1] row) {
            row = Gather(all, i)  next = Add(i, one)  more = Less(next, length)
        }>(far, yes)""",
    ],
)
def test_a_file_that_treats_long_words_otherwise_is_doubted(latch, nodes):
    network = load_network(latch(nodes), "ab")
    assert network.module.length_doubt is not None


def test_such_a_doubt_withholds_the_proof(latch):
    network = load_network(latch("fed = Slice(all, back, end, zero)"), "ab")
    result = verify(network, DFA.from_regex("a*b[ab]*"), effort=0.02)
    assert result.verdict == "unknown"
    assert "its Slice node keeps at most 50,000 positions" in str(result)


def test_rounding_noise_is_not_taken_for_a_count(exported):
    """Keras writes a layer norm so. The mean of the centred state is often exactly 0, and otherwise tiny."""

    class Norm(nn.Module):
        def forward(self, h):
            centred = h - h.mean(-1, keepdim=True)
            variance = centred.square().mean(-1, keepdim=True) - centred.mean(-1, keepdim=True).square()
            return centred / (variance + 1e-3).sqrt()

    for seed in range(6):
        module = seeded(Classifier, seed=seed)
        module.dropout = Norm()
        onnx_module = OnnxModule(read_onnx(exported(module)))
        onnx_module.settle(Tokens((0, 1)), Readout())
        assert onnx_module.length_doubt is None


def test_a_file_that_runs_on_one_word_and_reads_one_token_is_refused(latch):
    head = "first = Slice(states, zero, one, zero)  y = Reshape(first, one)"
    with pytest.raises(FormatError, match="Reshape node fails"):
        load_network(latch(head=head), "ab")


def test_a_refutation_hints_at_the_other_class(latch):
    result = verify(load_network(latch(head="y = Sub(half, last)"), "ab"), DFA.from_regex("a*b[ab]*"))
    assert "try --accept-class 0, which gets 100%" in str(result)


def test_outputs_between_0_and_1(latch):
    head = "gain = Div(r, w)  product = MatMul(last, gain)  logit = Add(product, half)"
    network = load_network(latch(head=f"{head}  y = Identity(logit)"), "ab")
    np.testing.assert_allclose(network.margins(["aa", "ab"]), [0.1, 0.9], atol=1e-3)
    with pytest.raises(FormatError, match="export the model with its logits"):
        load_network(latch(head=f"{head}  y = HardSigmoid(logit)"), "ab")


FOREVER = 'fed = Loop<body = spin (int64 i, bool go, float h) => (bool go, float h) {}>(end, "", all)'


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("fed = Det(all)", "no rule for the ONNX operator Det"),
        ("fed = ai.onnx.contrib.PyOp(all)", "no rule for the ONNX operator ai.onnx.contrib.PyOp"),
        ("fed = Tanh<gain = 2.0>(all)", "kind of Tanh node"),
        ("fed = Identity(nothing)", "reads 'nothing' before"),
        ("shape = Concat<axis = 0>(far, far)  fed = ConstantOfShape(shape)", "2,500,000,000 numbers"),
        ("shape = Concat<axis = 0>(length, far, far)  fed = Expand(half, shape)", "numbers at once"),
        ("n = Range(zero, far, one)  m = Unsqueeze(n, one)  fed = Add(n, m)", "numbers at once"),
        ("pair = Concat<axis = 0>(zero, one)  fed = Cast<to = 8>(pair)", "type STRING"),
        ("fed = Concat<axis = 2>(all, all)", r"the shape \[1, 1, 1\] in place of \[1, 1, 2\]"),
        (FOREVER, "loops take over"),
    ],
)
def test_what_cannot_run_is_refused_by_name(latch, nodes, cause):
    with pytest.raises(FormatError, match=cause):
        load_network(latch(nodes), "ab")


def test_an_absurd_number_of_input_rows(latch):
    model = onnx.load(path := latch("fed = Identity(all)"))
    model.graph.node[1].CopyFrom(onnx.helper.make_node("OneHot", ["ids", "end", "b"], ["all"]))
    onnx.save(model, path)
    with pytest.raises(FormatError, match="input rows, and the limit"):
        load_network(path, "ab")


def test_a_name_that_is_not_text(latch):
    path = latch()
    path.write_bytes(path.read_bytes().replace(b"states", b"st\xffte\xff"))
    with pytest.raises(FormatError, match="damaged"):
        load_network(path, "ab")


def test_a_function_that_calls_itself(latch):
    function = '<domain: "mine", opset_import: ["mine": 1]> Again (x) => (y) { y = mine.Again(x) }'
    with pytest.raises(FormatError, match="nodes"):
        load_network(latch("fed = mine.Again(all)", ', "mine": 1', function), "ab")


@pytest.mark.parametrize("kept", [0.01, 0.5, 0.95])
def test_a_truncated_file(latch, kept):
    path = latch()
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(FormatError, match="truncated"):
        load_network(path, "ab")


def test_weights_are_read_from_the_same_folder_alone(latch, tmp_path):
    model, path = onnx.load(latch()), tmp_path / "inner" / "model.onnx"
    path.parent.mkdir()
    for folder in (tmp_path, path.parent):
        (folder / "table.bin").write_bytes(np.float32([0, 1]).tobytes())
    (path.parent / "link.bin").symlink_to(tmp_path / "table.bin")
    table = model.graph.initializer[0]
    table.ClearField("float_data")
    table.data_location = onnx.TensorProto.EXTERNAL
    location = table.external_data.add(key="location")
    for place in ("../table.bin", str(tmp_path / "table.bin"), "link.bin", "missing.bin"):
        location.value = place
        path.write_bytes(model.SerializeToString())
        with pytest.raises(FormatError, match="in the same folder"):
            load_network(path, "ab")
    location.value = "table.bin"
    path.write_bytes(model.SerializeToString())
    assert load_network(path, "ab").query(["aa", "aba"]).tolist() == [False, True]


def test_options_for_checkpoints_are_refused(latch):
    with pytest.raises(InputError, match="holds its wiring"):
        load_network(latch(), "ab", nonlinearity="relu")
