"""Each rule for an ONNX operator, against onnxruntime."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import helper

from neural._onnx.interpreter import REORDER_GATES, RULES, OnnxPass, run
from neural._onnx.read import read_onnx

RNG = np.random.default_rng(0)
HUGE = 2**63 - 1


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def whole(*numbers):
    return np.array(numbers, np.int64)


def case(operator, *inputs, outputs=1, opset=20, **attributes):
    return pytest.param(operator, inputs, outputs, opset, attributes, id=f"{operator}{opset}")


X, Y, ROW, SMALL = normal(2, 3, 4), normal(3, 1), normal(4), np.tanh(normal(5))
INTEGERS, FLAGS = whole(-7, 7, 0, 3), X > 0
ONE, HALF = np.array(1), np.array(0.5, np.float32)

OF_ONE = """
    Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity LeakyRelu Mish Neg
    Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh Softplus Softsign Tan Tanh ThresholdedRelu
    Shape Size Flatten Transpose Softmax LogSoftmax ArgMax ArgMin GlobalAveragePool GlobalMaxPool
"""
OF_TWO = "Add Sub Mul Div Max Min Sum Mean Equal Greater GreaterOrEqual Less LessOrEqual PRelu"
REDUCTIONS = [
    f"Reduce{name}"
    for name in ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]
]

CASES = [
    *(case(name, 2 * X) for name in OF_ONE.split()),
    *(case(name, SMALL) for name in ("Acos", "Asin", "Atanh")),
    *(case(name, 1 + abs(X)) for name in ("Acosh", "Log", "Sqrt")),
    *(case(name, X.round(), Y.round() + 4 * (name == "Div")) for name in OF_TWO.split()),
    *(case(name, FLAGS, ROW > 0) for name in ("And", "Or", "Xor")),
    *(case(name, abs(X), whole(-1, 0), keepdims=0) for name in REDUCTIONS),
    *(case(name, abs(X), opset=11, axes=[1]) for name in REDUCTIONS),
    *(case(name, X, opset=11) for name in ("Softmax", "LogSoftmax", "ReduceSum")),
    *(case(name, X, alpha=0.3) for name in ("Celu", "Elu", "HardSigmoid", "LeakyRelu", "Selu")),
    *(case(name, np.float32([np.nan, np.inf, -np.inf, 0])) for name in ("IsNaN", "IsInf")),
    *(case("Pad", X, whole(0, 1, 2, 0, 0, 1), mode=mode) for mode in ("constant", "edge", "reflect", "wrap")),
    *(case("CumSum", X, ONE, exclusive=a, reverse=b) for a in (0, 1) for b in (0, 1)),
    *(case("Mod", INTEGERS, whole(-3), fmod=fmod) for fmod in (0, 1)),
    *(
        case("Slice", X, whole(start), whole(end), whole(-1), whole(step))
        for start, end, step in [
            (1, HUGE, 1),
            (-9, -1, 2),
            (-1, -HUGE, -1),
            (9, 0, -2),
            (-9, -9, -1),
            (2, 1, 1),
        ]
    ),
    *(
        case("Conv", X, normal(3, 1, 2), normal(3), group=3, **options)
        for options in ({"pads": [2, 0], "dilations": [2]}, {"auto_pad": "SAME_LOWER"}, {"strides": [2]})
    ),
    case("Conv", X[:, :, None], normal(2, 3, 1, 2), auto_pad="SAME_UPPER"),
    case("Not", FLAGS),
    case("Swish", X, opset=24, alpha=0.5),
    case("Gelu", X, approximate="tanh"),
    case("Div", INTEGERS, whole(2)),
    case("Pow", abs(X), np.array(3)),
    case("Clip", X, None, HALF),
    case("Clip", X, opset=9, min=-0.5, max=0.2),
    case("Where", FLAGS, X, ROW),
    case("MatMul", X, ROW),
    case("Gemm", X[0], X[1], ROW, transA=1, alpha=0.5, beta=2.0),
    case("Einsum", X, X, equation="bik,bjk->bij"),
    case("ReduceSum", X, whole(), noop_with_empty_axes=1),
    case("ReduceSum", INTEGERS.astype(np.int32)),
    case("ArgMax", X.round(), axis=-1, keepdims=0, select_last_index=1),
    case("TopK", X.round(), whole(2), outputs=2),
    case("LayerNormalization", X, normal(3, 4), normal(3, 4), axis=1, epsilon=0.1),
    case("RMSNormalization", X, ROW, opset=23),
    case("BatchNormalization", X, *normal(3, 3), abs(normal(3))),
    case("LpNormalization", X, p=1),
    case("Dropout", X, HALF),
    case("Cast", 3 * X, to=onnx.TensorProto.INT32),
    case("CastLike", FLAGS, X),
    case("Concat", X, X[:, :1], axis=-2),
    case("ConstantOfShape", whole(2, 3), value=onnx.numpy_helper.from_array(whole(7))),
    case("Expand", Y, whole(2, 1, 4)),
    case("Flatten", X, axis=-1),
    case("Gather", X, whole(-1, 0, 2, 2).reshape(2, 2), axis=1),
    case("Gather", X, ONE, axis=-1),
    case("GatherElements", X, RNG.integers(-3, 3, (2, 2, 4)), axis=1),
    case("GatherND", X, whole(2, 0, 1, 1).reshape(2, 2, 1), batch_dims=1),
    case("ScatterElements", X[0], whole(1, -1, 0, 0)[None], X[1, :1]),
    case("ScatterElements", ROW, whole(1, 1), ROW[:2], reduction="add"),
    case("Scatter", ROW, whole(3, 1), ROW[:2], opset=10),
    case("ScatterND", X, whole(1, 2, 0, 0).reshape(2, 2), normal(2, 4)),
    case("OneHot", whole(0, -1, 5, 2).reshape(2, 2), whole(3), ROW[:2], axis=1),
    case("Pad", X, whole(1, -1), HALF, whole(-1)),
    case("Pad", X, opset=10, pads=[0, 1, 0, 0, 0, 2], value=2.0),
    case("Range", np.array(9), ONE, np.array(-3)),
    case("Reshape", X, whole(0, -1)),
    case("ReverseSequence", X, whole(2, 3), batch_axis=0, time_axis=1),
    case("Shape", X, start=1, end=-1),
    case("Slice", X, opset=9, starts=[1, 0], ends=[2, -1]),
    case("Split", X, outputs=2, axis=1, num_outputs=2),
    case("Split", X, whole(1, 3), outputs=2, axis=2),
    case("Split", X, outputs=2, opset=11, axis=2),
    case("Squeeze", Y[None], opset=11, axes=[-1]),
    case("Unsqueeze", X, whole(-1, 1)),
    case("Tile", Y, whole(2, 3)),
    case("Trilu", X, ONE, upper=0),
]


def assert_same(model, feeds, path, peer=None):
    onnx.save(model, path)
    file = read_onnx(path)
    inputs = [torch.from_numpy(np.array(feeds[port.name])) for port in file.ports]
    ours = run(file.graph, inputs, dict(file.constants), OnnxPass(10))
    theirs = (peer or onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])).run(None, feeds)
    for mine, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(mine.numpy(), expected, atol=2e-5, rtol=2e-5, strict=True)


def model_of(operator, inputs, outputs, opset, attributes):
    names = ["" if value is None else f"x{place}" for place, value in enumerate(inputs)]
    feeds = {name: value for name, value in zip(names, inputs, strict=True) if name}
    node = helper.make_node(operator, names, [f"y{place}" for place in range(outputs)], **attributes)
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        for name, value in feeds.items()
    ]
    graph = helper.make_graph(
        [node], "one", ports, [helper.make_empty_tensor_value_info(y) for y in node.output]
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10), feeds


@pytest.mark.parametrize(("operator", "inputs", "outputs", "opset", "attributes"), CASES)
def test_operators(tmp_path, operator, inputs, outputs, opset, attributes):
    assert_same(*model_of(operator, inputs, outputs, opset, attributes), tmp_path / "one.onnx")


@pytest.mark.parametrize("lengths", [None, [5, 5, 5], [5, 2, 3]])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("RNN", {}),
        ("RNN", {"activations": ["Relu"]}),
        ("RNN", {"activations": ["LeakyRelu"], "activation_alpha": [0.3], "clip": 0.8}),
        ("GRU", {}),
        ("GRU", {"linear_before_reset": 1}),
        ("LSTM", {}),
        ("LSTM", {"peepholes": True}),
        ("LSTM", {"input_forget": 1}),
        (
            "LSTM",
            {
                "activations": ["HardSigmoid", "Softsign", "Tanh"],
                "activation_alpha": [0.3],
                "activation_beta": [0.4],
            },
        ),
    ],
)
def test_recurrent_layers(tmp_path, kind, options, direction, lengths):
    ways, gates = 1 + (direction == "bidirectional"), 4 * {"RNN": 1, "GRU": 3, "LSTM": 4}[kind]
    options = {key: value * ways if isinstance(value, list) else value for key, value in options.items()}
    inputs = [normal(5, 3, 2), normal(ways, gates, 2), normal(ways, gates, 4) / 2, normal(ways, 2 * gates)]
    inputs += [None if lengths is None else np.int32(lengths), *normal(1 + (kind == "LSTM"), ways, 3, 4)]
    if options.pop("peepholes", False):
        inputs.append(normal(ways, 12))
    attributes = {"hidden_size": 4, "direction": direction, **options}
    assert_same(*model_of(kind, inputs, 2 + (kind == "LSTM"), 14, attributes), tmp_path / "one.onnx")


def test_a_layer_with_the_batch_first(tmp_path):
    """onnxruntime has no such layer, so the peer is the onnx package's own evaluator."""
    from onnx.reference import ReferenceEvaluator

    inputs = [normal(3, 5, 2), normal(1, 16, 2), normal(1, 16, 4)]
    model, feeds = model_of("LSTM", inputs, 2, 14, {"hidden_size": 4, "layout": 1})
    assert_same(model, feeds, tmp_path / "one.onnx", ReferenceEvaluator(model))


CONTROL = """
<ir_version: 10, opset_import: ["": 18, "mine": 1]>
all (float[2,3] x, int64 n)
=> (float[2] a, float[2,3] b, float[2,3] c, float[N,2,3] d, float[M,3] e, int64 f) {
    zero = Constant<value_floats = [0.0, 0.0]>()
    a, b = Scan<
        num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
        scan_output_axes = [1], scan_output_directions = [1],
        body = step (float[2] h, float[2] fed) => (float[2] new, float[2] shown) {
            t = Add(h, fed)
            new = mine.Squash(t)
            shown = Neg(new)
        }
    >(zero, x)
    yes = Constant<value = bool {1}>()
    c, d = Loop<
        body = trip (int64 i, bool go, float[2,3] h) => (bool more, float[2,3] new, float[2,3] shown) {
            more = Less(i, n)
            new = If<
                then_branch = early () => (float[2,3] t) { k = Constant<value_float = 2.0>() t = Mul(h, k) },
                else_branch = late () => (float[2,3] t) { k = Constant<value_float = 5.0>() t = Add(x, k) }
            >(more)
            shown = Identity(h)
        }
    >("", yes, x)
    rows = SplitToSequence(x)
    last = Constant<value_int = -1>()
    row = SequenceAt(rows, last)
    none = SequenceEmpty()
    one = SequenceInsert(none, row)
    two = SequenceConstruct(row, x)
    three = SequenceInsert(two, c, last)
    e = ConcatFromSequence<axis = 0>(three)
    f = SequenceLength(one)
}
<domain: "mine", opset_import: ["": 18]>
Squash (x) => (y) { y = Tanh(x) }
"""


def test_loops_branches_sequences_and_functions(tmp_path):
    assert_same(
        onnx.parser.parse_model(CONTROL), {"x": normal(2, 3), "n": np.array(3)}, tmp_path / "all.onnx"
    )


def test_every_rule_is_tested():
    elsewhere = {"RNN", "GRU", "LSTM", REORDER_GATES, "Erfc"}  # The last is in no version of the standard.
    tested = {entry.values[0] for entry in CASES} | {name for name in RULES if f"= {name}" in CONTROL}
    assert set(RULES) == tested | elsewhere
    torch.testing.assert_close(RULES["Erfc"](torch.from_numpy(X)), torch.from_numpy(X).erfc())
