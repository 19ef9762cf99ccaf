"""No false proof: the checker's arithmetic, its refusals, and the verdicts on networks of known behaviour."""

import dataclasses
import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from automata.dfa import DFA
from automata.errors import FormatError, InputError
from automata.languages import parity, tomita
from automata.strategies import dfas
from automata.words import Words
from extract import Certificate, check_certificate, read_certificate, verify, write_certificate
from extract._checker.affine import Affine
from extract._checker.certificate import FREE, digest
from extract._checker.images import Images
from extract._checker.rounding import SQUASH_ERROR
from neural._graph import graph_of
from tests.conftest import SAMPLES
from tests.extract.proof_networks import KINDS, drifting, network_of, random_weights, second_order, shifted

EVERYTHING = DFA([[0, 0]], [True], "01")


def settle(network, dfa, effort=0.3, **options):
    return verify(network, dfa, None, effort=effort, **options)


def forged(certificate, network, **changes):
    """The certificate with the digest that this network has, so that only the arithmetic can refuse it."""
    return dataclasses.replace(certificate, network=digest(network._graph()), **changes)


@pytest.fixture(scope="module")
def proof():
    network = network_of(second_order(tomita(4)))
    return network, tomita(4), settle(network, tomita(4)).certificate


def restarted(weights, point):
    layers, at = [], 0
    for layer in weights.layers:
        middle = at + len(layer.h0)
        end = middle + (0 if layer.c0 is None else len(layer.c0))
        c0 = None if layer.c0 is None else point[middle:end]
        layers.append(dataclasses.replace(layer, h0=point[at:middle], c0=c0))
        at = end
    return dataclasses.replace(weights, layers=tuple(layers))


@given(
    st.lists(st.sampled_from(KINDS), min_size=1, max_size=2),
    st.sampled_from([0.3, 1.5, 6.0]),
    st.sampled_from([0.0, 1e-3, 0.1, 1.0]),
    st.integers(0, 10**6),
)
def test_the_checkers_sets_hold_what_torch_computes(kinds, scale, radius, seed):
    weights, rng = network_of(random_weights(kinds, scale, seed)).weights(), np.random.default_rng(seed)
    images = Images(graph_of(weights))
    middle = images.start.low[0] * 0.4
    low, high = ((middle + way * radius / 2).astype(np.float32).astype(float)[None] for way in (-1, 1))
    word, sets = rng.integers(2, size=6), [Affine.box(low, high)]
    for depth, symbol in enumerate(word):
        noisy = sets[-1].with_errors_as_noise(min(depth, 1 + depth % 2))
        sets.append(images.step(noisy, symbol))
    for share in (*rng.integers(2, size=(3, len(middle))), rng.random(len(middle))):
        network = network_of(
            restarted(weights, np.where(share == 1, high[0], (low + share * (high - low))[0]))
        )
        state = network.start(1)
        for symbol, bounds in zip(word, sets[1:], strict=True):
            state = network.step(state, np.array([symbol]))
            reached = network.features(state)
            assert (bounds.low <= reached).all()
            assert (reached <= bounds.high).all()


def test_torchs_sigmoid_and_tanh_are_as_exact_as_proofs_assume():
    x = torch.linspace(-40, 40, 400_001)
    for function, floor in ((torch.sigmoid, 0), (torch.tanh, -1)):
        assert (function(x) - function(x.double())).abs().max() < SQUASH_ERROR / 4
        assert floor <= function(x).min() <= function(x).max() <= 1
    # nn.LSTM has functions of its own. With these weights c is sigmoid(x) * tanh(y).
    lstm = torch.nn.LSTM(2, 1, bias=False)
    for pair in ((x, x * 0 + 40), (x * 0 + 40, x)):
        with torch.no_grad():
            lstm.weight_ih_l0.copy_(torch.tensor([[1.0, 0], [0, 0], [0, 1], [0, 0]]))
            c = lstm(torch.stack(pair, 1)[None])[1][1].flatten()
        assert (c - pair[0].double().sigmoid() * pair[1].double().tanh()).abs().max() < SQUASH_ERROR / 4
        assert c.abs().max() <= 1


@settings(max_examples=30)
@given(dfas(max_states=5, alphabet="01"), st.sampled_from([0.0, 0.5, 1.5, 3.0]), st.integers(0, 1000))
def test_verdicts_on_perturbed_networks_agree_with_brute_force(dfa, noise, seed):
    network = network_of(second_order(dfa, 10.0, noise, seed))
    check = settle(network, dfa, 0.1)
    if check.verdict == "proved":
        words = Words.stack([Words.up_to(10, "01"), Words.random([80] * 100, "01", seed=seed)])
        assert np.array_equal(network.query(words), dfa.query(words))
    elif check.verdict == "refuted":
        word = check.counterexample
        assert (network.forward_margins([word])[0] > 0) == check.network_accepts != dfa.accepts(word)
    assert noise > 0 or check.verdict == "proved"


@pytest.mark.parametrize("kinds", [[kind] for kind in KINDS] + [["gru", "gru"], ["lstm", "o2rnn"]], ids=str)
def test_a_margin_that_just_holds_is_proved_and_one_that_just_fails_is_not(kinds):
    weights = random_weights(kinds, 0.35, 1, tokens=True, logits=2)
    least = network_of(weights).margins(Words.up_to(11, "01")).min()
    safe, unsafe = (network_of(shifted(weights, gap - least)) for gap in (0.05, -1e-4))
    certificate = settle(safe, EVERYTHING, 1).certificate
    assert check_certificate(certificate, safe, EVERYTHING)
    assert "margin" in check_certificate(forged(certificate, unsafe), unsafe, EVERYTHING).reason
    assert settle(unsafe, EVERYTHING).verdict == "refuted"


@pytest.mark.parametrize("kind", ["gru", "lstm", "relu"])
def test_a_drift_that_fails_after_ten_thousand_symbols_is_never_proved(kind):
    network = network_of(drifting(kind, 10_500))
    assert (network.forward_margins(["1" * 10_000, "1" * 11_000]) > 0).tolist() == [True, False]
    assert settle(network, EVERYTHING).verdict != "proved"
    assert settle(network_of(drifting(kind, 10**7)), EVERYTHING).verdict == "unknown"


def test_a_late_failure_is_found():
    network = network_of(drifting("lstm", 10_500))
    check = settle(network, EVERYTHING, 8)
    assert len(check.counterexample) > 10_000
    assert network.forward_margins([check.counterexample])[0] <= 0


def test_an_unbounded_cell_state_is_proved():
    assert settle(network_of(shifted(drifting("lstm", 2), 1.5)), EVERYTHING).verdict == "proved"


def test_inclusion_is_proved_in_one_direction_only():
    network = network_of(second_order(tomita(1)))
    check = settle(network, tomita(7), relation="subset")
    assert check_certificate(check.certificate, network, tomita(7), relation="subset")
    assert not check_certificate(check.certificate, network, tomita(7))
    assert not check_certificate(dataclasses.replace(check.certificate, relation="equal"), network, tomita(7))
    assert settle(network, tomita(7), relation="superset").counterexample == ("0",)
    assert settle(network, EVERYTHING, relation="subset").verdict == "proved"


def test_only_a_proof_passes_an_assertion():
    network = network_of(second_order(parity()))
    assert settle(network, parity())
    assert not settle(network, tomita(1))
    assert not settle(network, parity(), 0)


def test_a_precision_without_an_allowance_gives_unknown():
    check = settle(
        network_of(dataclasses.replace(second_order(parity()), precision="bfloat16")), parity(), 0.02
    )
    assert check.verdict == "unknown"
    assert "bfloat16" in check.notes[0]


def test_a_margin_within_the_rounding_error_is_not_proved():
    weights = dataclasses.replace(second_order(EVERYTHING), head_weight=np.zeros((1, 1)))
    assert settle(network_of(shifted(weights, 1e-7)), EVERYTHING, 0.02).verdict == "unknown"


def test_a_certificate_is_for_one_network_and_one_language(proof):
    network, dfa, certificate = proof
    assert check_certificate(certificate, network, dfa.with_alphabet("10"))
    assert "another language" in check_certificate(certificate, network, tomita(7)).reason
    swapped = network_of(second_order(dfa.with_alphabet("10")))
    assert "alphabet" in check_certificate(certificate, swapped, dfa).reason
    other = network_of(second_order(dfa, 11.0))
    assert "another network" in check_certificate(certificate, other, dfa).reason


@given(st.data())
def test_no_tampering_makes_a_certificate_prove_a_false_claim(proof, data):
    _, dfa, certificate = proof
    table = dfa.transitions.copy()
    state, symbol = data.draw(st.integers(0, 2)), data.draw(st.integers(0, 1))
    table[state, symbol] = (table[state, symbol] + data.draw(st.integers(1, 3))) % 4
    wrong = network_of(second_order(DFA(table, dfa.accepting, "01")))
    arrays = {name: getattr(certificate, name).copy() for name in ("states", "lower", "upper", "edges")}
    arrays["halves"], n = certificate.halves.copy(), certificate.n_boxes
    for name in data.draw(st.lists(st.sampled_from(sorted(arrays)), max_size=4)):
        row = data.draw(st.integers(0, n - 1))
        values = {"lower": [-1.0, 0.0], "upper": [1.0, 1e300], "edges": [FREE, 0, n - 1], "states": [0, 3]}
        arrays[name][row] = data.draw(st.sampled_from(values.get(name, [n - 1 if row < n - 1 else -1])))
    try:
        tampered = forged(certificate, wrong, **arrays)
    except InputError:
        return
    assert not check_certificate(tampered, wrong, dfa)


def test_each_condition_of_the_induction_is_checked(proof):
    network, dfa, certificate = proof
    middle = (certificate.lower + certificate.upper) / 2
    cut_off = np.full((certificate.n_boxes + 1, 2), FREE)
    for changes, reason in [
        ({"lower": middle, "upper": middle}, "not inside"),
        ({"lower": middle * 0, "upper": middle * 0 + 1}, "margin"),
        ({"states": np.roll(certificate.states, 1)}, "image"),
        ({"edges": cut_off}, "not followed"),
    ]:
        assert reason in check_certificate(dataclasses.replace(certificate, **changes), network, dfa).reason


@pytest.mark.parametrize(
    ("first", "second", "accepted"),
    [
        ([0, 0.5, 0, 1], [0.5, 1, 0, 1], True),
        ([0, 0.4, 0, 1], [0.5, 1, 0, 1], False),
        ([0, 0.5, 0, 0.5], [0.5, 1, 0.5, 1], False),
        ([0.1, 0.5, 0, 1], [0.5, 1, 0, 1], False),
    ],
)
def test_halves_must_cover_their_box(first, second, accepted):
    network = network_of(shifted(second_order(parity()), 20))
    boxes = np.reshape([[0, 1, 0, 1], first, second], (3, 2, 2)).astype(float)
    halves, edges = [[1, 2], [-1, -1], [-1, -1]], np.zeros((4, 2), int)
    certificate = Certificate("", EVERYTHING, "equal", [0] * 3, boxes[..., 0], boxes[..., 1], halves, edges)
    assert check_certificate(forged(certificate, network), network, EVERYTHING).accepted == accepted


def test_a_certificate_survives_its_file_and_the_first_format_still_opens(proof, tmp_path):
    network, dfa, certificate = proof
    write_certificate(certificate, tmp_path / "proof.json")
    assert read_certificate(tmp_path / "proof.json").to_dict() == certificate.to_dict()
    assert check_certificate(read_certificate(SAMPLES / "certificate-v1.json"), network, dfa)


@pytest.mark.parametrize(
    ("key", "row", "value", "message"),
    [
        ("version", None, 3, "upgrade"),
        ("lower", 0, [float("nan")] * 4, "NaN"),
        ("upper", 0, [float("inf")] * 4, "infinite"),
        ("upper", 0, [-1] * 4, "empty"),
        ("lower", 0, [0], "differ in length"),
        ("lower", 0, ["0"] * 4, "numbers"),
        ("states", 0, 9, "names a state"),
        ("states", 0, 0.5, "whole numbers"),
        ("halves", 0, [0, 0], "later boxes"),
        ("edges", 0, [10**6, 0], "forest"),
        ("edges", 0, [-2, 0], "forest"),
        ("edges", None, [], "row for each box"),
        ("relation", None, "same", "relation"),
    ],
)
def test_a_damaged_file_is_refused(proof, tmp_path, key, row, value, message):
    document = proof[2].to_dict()
    if row is None:
        document[key] = value
    else:
        document[key][row] = value
    (tmp_path / "proof.json").write_text(json.dumps(document))
    with pytest.raises(FormatError, match=message):
        read_certificate(tmp_path / "proof.json")
