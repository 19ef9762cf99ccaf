"""Proofs by ellipsoids, for every length and up to one."""

import dataclasses
import io
import math
import zipfile
from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits
from torch import nn

from automata._shared.clock import Deadline
from automata.dfa import DFA
from automata.errors import FormatError, InputError
from automata.languages import tomita
from automata.oracles import FunctionOracle
from automata.strategies import dfas
from automata.words import Words
from extract import check_certificate, extract_dfa, read_certificate, verify, write_certificate
from extract._budget import Budget
from extract._checker import affine
from extract._checker.affine import Affine
from extract._checker.blas import one_blas_thread
from extract._checker.certificate import OPEN, digest
from extract._checker.claim import Claim
from extract._checker.ellipsoids import Regions, _is_in_unit_ball
from extract._checker.images import Images
from extract._checker.statement import statement_about
from extract._prover.circuit import compile_step
from extract._prover.regions.search import RegionProver
from extract._verification.proof_search import ProofSearch
from neural import wrap
from neural.weights import Layer, Weights
from tests.conftest import SAMPLES
from tests.extract.proof_networks import KINDS, drifting, network_of, random_weights, second_order, shifted

EVERYTHING = DFA([[0, 0]], [True], "01")
WORDS = Words.stack([Words.up_to(8, "01"), Words.random([60] * 50, "01", seed=0)])


def prover_of(graph, claim):
    start = Images(graph).start
    box = np.column_stack([start.low[0], start.high[0]])
    return RegionProver(compile_step(graph, start), box, claim, np.random.default_rng(0))


def by_ellipsoids(network, dfa, **domain):
    """What the prover of regions alone finds, unchecked."""
    graph, claim = network._graph(), Claim.of(statement_about(network, dfa, **domain))
    draft = prover_of(graph, claim).attempt(Budget(Deadline(), 1.5e5))
    return draft and draft.certificate(graph, claim)


@pytest.fixture(scope="module")
def proof():
    network = network_of(second_order(tomita(4), noise=0.3))
    return network, by_ellipsoids(network, tomita(4))


@settings(max_examples=10)
@given(st.lists(st.sampled_from(KINDS), min_size=1, max_size=2), st.integers(0, 1000))
def test_every_word_leads_into_its_region_and_a_margin_that_fails_is_refused(kinds, seed):
    weights = random_weights(kinds, 0.3, seed)
    least = network_of(weights).margins(WORDS).min()
    network = network_of(shifted(weights, 0.3 - least))
    assume(certificate := by_ellipsoids(network, EVERYTHING))
    assert check_certificate(certificate, network, EVERYTHING)
    regions = Regions(certificate.ellipsoids, certificate.lower, certificate.upper)
    state, rows = network.start(20), np.full(20, certificate.n_boxes)
    for symbols in np.random.default_rng(seed).integers(2, size=(15, 20)):
        state, rows = network.step(state, symbols), certificate.edges[rows, symbols]
        for point, region in zip(network.features(state), rows, strict=True):
            assert ((certificate.lower[region] <= point) & (point <= certificate.upper[region])).all()
            offset = (point - certificate.ellipsoids.centres[region])[certificate.ellipsoids.tight[region]]
            assert np.linalg.norm(np.linalg.solve(regions._shape(region), offset)) <= 1
    wrong = network_of(shifted(weights, -1e-3 - least))
    forged = dataclasses.replace(certificate, network=digest(wrong._graph()))
    assert "margin" in check_certificate(forged, wrong, EVERYTHING).reason


@settings(max_examples=15)
@given(dfas(max_states=4, alphabet="01"), st.sampled_from([0.0, 1.5, 3.0]), st.integers(0, 1000))
def test_only_right_networks_get_a_certificate(dfa, noise, seed):
    network = network_of(second_order(dfa, 12.0, noise, seed))
    certificate = by_ellipsoids(network, dfa)
    is_proved = certificate is not None and check_certificate(certificate, network, dfa)
    assert is_proved or noise
    assert not is_proved or np.array_equal(network.query(WORDS), dfa.query(WORDS))


def test_the_images_of_an_ellipsoid_hold_those_of_its_points():
    rng = np.random.default_rng(0)
    for kind in KINDS:
        network = network_of(random_weights([kind], 1.0, 1))
        images, n = Images(network._graph()), network._graph().width
        shape, centre = rng.normal(0, 0.05, (n, n)), images.start.centre * 0.3
        reach = np.linalg.norm(shape, axis=1) * (1 + 1e-12)
        image = images.step(Affine(centre, shape[None], 0 * centre, centre - reach, centre + reach, n), 1)
        noise = rng.normal(size=(200, n))
        noise /= np.linalg.norm(noise, axis=1, keepdims=True)
        points = images.step(Affine.box(*[centre + noise @ shape.T] * 2), 1).centre
        assert ((image.low - 1e-12 <= points) & (points <= image.high + 1e-12)).all()
        assert (abs(points - image.centre - noise @ image.generators[0].T) <= image.error).all()


def test_the_cholesky_test_is_safe_against_its_own_rounding(monkeypatch):
    def passes(column):
        try:
            return _is_in_unit_ball(column[:, None], 1, np.ones(1))
        except np.linalg.LinAlgError:
            return False

    columns = np.random.default_rng(0).normal(size=(200, 5))
    columns /= np.linalg.norm(columns, axis=1, keepdims=True)
    too_long = [column for column in columns if sum(Fraction(x) ** 2 for x in column) > 1]
    assert not any(map(passes, too_long))
    assert all(passes(column * (1 - 1e-12)) for column in columns)
    monkeypatch.setattr(affine, "OURS", 0.0)
    assert any(map(passes, too_long))


@pytest.mark.parametrize(
    ("member", "change", "reason"),
    [
        ("shapes", lambda shapes: shapes * 0.9, "not inside"),
        ("shapes", lambda shapes: shapes * 0, "not inside"),
        ("centres", lambda centres: centres + 0.01, "not inside"),
        ("weights", lambda weights: weights[..., ::-1], "not inside"),
        ("edges", lambda edges: edges[:, ::-1], "not inside"),
        ("edges", lambda edges: np.where(edges == edges.max(), -1, edges), "not followed"),
        ("edges", lambda edges: np.where(edges == edges.max(), OPEN, edges), "covers only"),
        ("states", lambda states: states[::-1], "DFA state|margin"),
    ],
)
def test_each_part_of_a_certificate_is_checked(proof, member, change, reason):
    network, certificate = proof
    assert check_certificate(certificate, network, tomita(4))
    owner = certificate if hasattr(certificate, member) else certificate.ellipsoids
    changed = dataclasses.replace(owner, **{member: change(getattr(owner, member))})
    forged = changed if owner is certificate else dataclasses.replace(certificate, ellipsoids=changed)
    check = check_certificate(forged, network, tomita(4))
    assert not check
    assert any(part in check.reason for part in reason.split("|"))


@pytest.mark.parametrize(
    ("member", "change"),
    [("weights", np.negative), ("shapes", lambda shapes: shapes[1:]), ("centres", lambda c: c * np.nan)],
)
def test_ellipsoids_of_the_wrong_form_are_refused(proof, member, change):
    ellipsoids = proof[1].ellipsoids
    with pytest.raises(InputError):
        dataclasses.replace(
            proof[1],
            ellipsoids=dataclasses.replace(ellipsoids, **{member: change(getattr(ellipsoids, member))}),
        )


def test_the_binary_file_reads_back_and_a_damaged_one_is_refused(proof, tmp_path):
    write_certificate(proof[1], path := tmp_path / "proof.npz")
    assert read_certificate(path).to_dict() == proof[1].to_dict()
    content = path.read_bytes()
    for damaged in content[: len(content) // 2], content.replace(b"shapes", b"shaper"), b"PK":
        path.write_bytes(damaged)
        with pytest.raises(FormatError, match="damaged"):
            read_certificate(path)


def test_each_kind_of_damage_to_the_binary_file_is_a_format_error(tmp_path):
    def saved(save=np.savez, **changes):
        save(content := io.BytesIO(), **(members | changes))
        return content.getvalue()

    with np.load(SAMPLES / "certificate-2.npz") as archive:
        members = dict(archive)
    with zipfile.ZipFile(text := io.BytesIO(), "w") as archive:
        archive.writestr("head.npy", "no array")
    packed = saved(np.savez_compressed)
    for damaged in (
        text.getvalue(),
        packed[:58] + b"\xff" * 20 + packed[78:],
        saved(weights=np.ones(9999)).replace(b"(9999,)", b"(9999, "),
        saved(states=np.array(1)),
        saved(tight=np.empty((10**13, 0), bool)),
    ):
        (path := tmp_path / "proof.npz").write_bytes(damaged)
        with pytest.raises(FormatError, match=r"proof\.npz"):
            read_certificate(path)


@pytest.mark.parametrize(
    ("name", "domain"), [("certificate-2.npz", {}), ("certificate-2.json", {"min_length": 2})]
)
def test_the_second_format_still_opens(name, domain):
    network = network_of(second_order(tomita(4)))
    assert check_certificate(read_certificate(SAMPLES / name), network, tomita(4), **domain)


@pytest.mark.parametrize("kind", ["gru", "lstm", "relu"])
def test_a_drifting_network_is_proved_short_of_its_fault_and_no_further(kind):
    network = network_of(drifting(kind, 100))
    check = verify(network, EVERYTHING, None, effort=5)
    assert 0.9 * len(check.counterexample) < check.proved_length < len(check.counterexample)
    assert f"up to length {check.proved_length}" in str(check)
    certificate = verify(network, EVERYTHING, None, max_length=80, effort=1).certificate
    assert check_certificate(certificate, network, EVERYTHING, max_length=80)
    longer = dataclasses.replace(certificate, scope=certificate.scope.replace("80", "81"))
    assert "up to 80 symbols" in check_certificate(longer, network, EVERYTHING, max_length=81).reason


def wrong_between_its_states():
    """Unit 0 holds the last symbol as 1 or -1. A value near 0, which no word gives, would reject next."""
    tensors = {"weight_ih": np.array([[5.0, -5], [0, 0], [0, 0]]), "bias_ih": np.array([0.0, -4, -4])}
    tensors |= {"weight_hh": np.array([[0.0, 0, 0], [8, 0, 0], [-8, 0, 0]]), "bias_hh": np.zeros(3)}
    layer = Layer("tanh", tensors, np.array([1.0, 1, -1]))
    return network_of(Weights(EVERYTHING.alphabet, np.eye(2), (layer,), np.array([[0.0, 1, 1]]), np.ones(1)))


def test_pushing_keeps_more_regions_apart_when_their_hull_is_wrong():
    network = wrong_between_its_states()
    graph, claim = network._graph(), Claim.of(statement_about(network, EVERYTHING, max_length=50))
    pushing = prover_of(graph, claim).farthest(50, Budget(Deadline(), 1e6))
    assert pushing.breadth > 1
    assert check_certificate(pushing.draft.certificate(graph, claim), network, EVERYTHING, max_length=50)


def test_closing_keeps_regions_apart_when_their_hull_is_wrong():
    network = wrong_between_its_states()
    assert check_certificate(by_ellipsoids(network, EVERYTHING), network, EVERYTHING)


def test_the_empty_word_alone_is_proved_without_a_region(tmp_path):
    network = network_of(drifting("gru", 100))
    write_certificate(by_ellipsoids(network, EVERYTHING, max_length=0), path := tmp_path / "proof.npz")
    assert check_certificate(read_certificate(path), network, EVERYTHING, max_length=0)
    longer = dataclasses.replace(read_certificate(path), scope="on words of length 0 to 1")
    assert "up to 0 symbols" in check_certificate(longer, network, EVERYTHING, max_length=1).reason


class Departing:
    """It follows its weights, which fail after about 100 symbols, but rejects one run of zeros."""

    def __init__(self, zeros):
        self._network, self._zeros = network_of(drifting("gru", 100)), zeros
        self.alphabet, self.weights = self._network.alphabet, self._network.weights

    def query(self, words):
        return self._network.query(words) & np.array([word != ("0",) * self._zeros for word in words], bool)


def test_a_proof_up_to_a_length_is_held_against_the_forward_pass():
    assert verify(Departing(48), EVERYTHING, None, effort=2).proved_length < 48
    assert verify(Departing(40), EVERYTHING, None, effort=2, max_length=40).counterexample == ("0",) * 40


class Rotor(nn.Module):
    """A linear RNN in which each 1 turns the state by a fifth of a circle."""

    def __init__(self):
        super().__init__()
        cos, sin = math.cos(0.4 * math.pi), math.sin(0.4 * math.pi)
        self.turns = nn.Parameter(torch.tensor([[[1.0, 0], [0, 1]], [[cos, sin], [-sin, cos]]]))

    def forward(self, tokens):
        h = torch.tensor([[[1.0, 0]]]).expand(len(tokens), 1, 2)
        for turn in self.turns[tokens].unbind(1):
            h = h @ turn
        return 10 * h[:, 0, 0] - 7


@pytest.mark.usefixtures("brief_length_tests")
def test_a_rotation_is_proved_up_to_a_length():
    fives = DFA([[state, (state + 1) % 5] for state in range(5)], [True] + [False] * 4, "01")
    assert verify(wrap(Rotor(), "01"), fives, None, max_length=100, effort=3).verdict == "proved"


def test_a_proof_that_reaches_the_end_of_the_domain_is_a_verdict(monkeypatch):
    monkeypatch.setattr(ProofSearch, "prove", lambda *_: None)
    network = network_of(second_order(tomita(4), noise=0.3))
    check = verify(network, tomita(4), None, effort=1.6, max_length=40)
    assert check.verdict == "proved"
    assert check_certificate(check.certificate, network, tomita(4), max_length=40)


@pytest.mark.usefixtures("brief_length_tests")
def test_no_length_below_the_domain_is_reported():
    network = wrap(Counter(), "01")
    check = verify(network, EVERYTHING, None, effort=2, min_length=120)
    assert (check.verdict, check.exhaustive_length, check.proved_length) == ("refuted", -1, -1)
    assert extract_dfa(network, min_length=20, max_length=29, prove=False).exhaustive_length == -1


class Stopwatch(nn.Module):
    """It accepts words of under 20 symbols. Its first step adds exactly 0, in a sum that may be fused."""

    def __init__(self):
        super().__init__()
        self.rnn = nn.RNN(2, 1, nonlinearity="relu", bias=False, batch_first=True)
        for weight in self.rnn.parameters():
            nn.init.ones_(weight)

    def forward(self, ids):
        states, _ = self.rnn(nn.functional.one_hot(ids, 2).float())
        return 19.5 - states[:, -1].relu()


@pytest.mark.usefixtures("brief_length_tests")
@pytest.mark.parametrize(("longest", "verdict"), [(1, "proved"), (19, "proved"), (20, "refuted")])
def test_the_prover_allows_for_the_checkers_rounding_of_a_fused_sum(longest, verdict):
    assert verify(wrap(Stopwatch(), "01"), EVERYTHING, None, effort=2, max_length=longest).verdict == verdict


class Counter(nn.Module):
    """It rejects from the hundredth 1 on, and adds exactly 0 for a 0."""

    def __init__(self):
        super().__init__()
        self.steps = nn.Parameter(torch.tensor([[0.0], [1.0]]))

    def forward(self, tokens):
        h = torch.zeros(len(tokens), 1)
        for step in self.steps[tokens].unbind(1):
            h = h + step
        return 99.5 - h[:, 0]


@pytest.mark.usefixtures("brief_length_tests")
def test_the_checker_agrees_with_the_prover_that_adding_zero_is_exact():
    check = verify(wrap(Counter(), "01"), EVERYTHING, None, effort=2)
    assert check.exhaustive_length < check.proved_length < len(check.counterexample) == 100


def test_a_finite_domain_that_has_no_certificate_ends_when_it_is_exhausted():
    check = verify(FunctionOracle(lambda word: len(word) < 9, "01"), EVERYTHING, max_length=8)
    assert (check.verdict, check.stop_reason, check.proved_length) == ("unknown", "exhausted", 8)


def test_a_second_order_network_on_many_symbols_steps_rightly_and_is_proved():
    dfa = DFA.random(5, range(200), seed=1)
    network, words = network_of(second_order(dfa, noise=0.1)), Words.random([1, 5, 30], dfa.alphabet, seed=0)
    np.testing.assert_allclose(network.margins(words), network.forward_margins(words), atol=1e-5)
    assert verify(network, dfa, None, effort=10).verdict == "proved"


def test_a_claim_of_many_states_keeps_the_prover_to_its_budget():
    network = network_of(second_order(tomita(4), noise=0.3))
    claim, budget = Claim.of(statement_about(network, tomita(4), min_length=2000)), Budget(Deadline(), 1e4)
    assert prover_of(network._graph(), claim).attempt(budget) is None
    assert budget.used < 2e4


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_proving_and_checking_use_one_thread_and_give_the_others_back(proof, monkeypatch):
    (network, certificate), seen, step = proof, set(), Images.step
    monkeypatch.setattr(Images, "step", lambda *given: seen.update(blas_threads()) or step(*given))
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        assert check_certificate(certificate, network, tomita(4))
        assert verify(network, tomita(4), None, effort=3).verdict == "proved"
        assert (seen, blas_threads()) == ({1}, before)


def test_proofs_that_overlap_give_the_threads_back_after_the_last():
    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before
