"""The checker's own arithmetic, held against exact fractions. Without its outward rounding these fail."""

from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extract._checker import affine
from extract._checker.affine import Affine

UNITS, TERMS = 4, 3
MATRIX, BIAS = (
    np.random.default_rng(0).normal(size=(UNITS, UNITS)),
    np.random.default_rng(1).normal(size=UNITS),
)

exact = np.vectorize(Fraction, otypes=[object])


@np.vectorize(otypes=[object])
def exact_tanh(x):
    with localcontext(prec=80):
        return Fraction(1 - 2 / (1 + (2 * Decimal(x.numerator) / x.denominator).exp()))


OPERATIONS = {
    "linear": (lambda a, b, c: a.linear(MATRIX, BIAS), lambda a, b, c: exact(MATRIX) @ a + exact(BIAS)),
    "sums": (lambda a, b, c: a.sums(2), lambda a, b, c: a.reshape(-1, 2).sum(1)),
    "add": (lambda a, b, c: a + -b, lambda a, b, c: a - b),
    "multiply": (lambda a, b, c: a * b, lambda a, b, c: a * b),
    "mix": (Affine.mix, lambda a, b, c: (1 - a) * b + a * c),
    "relu": (lambda a, b, c: a.relu(), lambda a, b, c: np.maximum(a, 0)),
    "tanh": (lambda a, b, c: a.tanh(1.0), lambda a, b, c: exact_tanh(a)),
    "sigmoid": (lambda a, b, c: a.tanh(0.5), lambda a, b, c: (1 + exact_tanh(a / 2)) / 2),
    "widened": (lambda a, b, c: a.widened(0.1), lambda a, b, c: a + Fraction(0.1)),
}


def member(rng, noise, scale, width):
    """A set, and the exact point of it at this noise. Its bounds are as tight as floats allow."""
    centre, generators = scale * rng.normal(size=UNITS), width * rng.normal(size=(UNITS, TERMS))
    error = width * rng.random(UNITS) * rng.integers(2)
    spread = abs(exact(generators)).sum(1) + exact(error)
    low, high = (
        np.nextafter((exact(centre) + way * spread).astype(float), way * np.inf) if width else centre
        for way in (-1, 1)
    )
    point = exact(centre) + exact(generators) @ noise + exact(error) * exact(rng.choice([-1.0, 1.0], UNITS))
    return Affine(*(array[None] for array in (centre, generators, error, low, high))), point


def encloses(name, scale, width, seed):
    rng = np.random.default_rng(seed)
    noise = exact(rng.choice([-1.0, 1.0, rng.random()], TERMS))
    sets, points = zip(*(member(rng, noise, scale, width) for _ in range(3)), strict=True)
    result, truth = OPERATIONS[name][0](*sets), OPERATIONS[name][1](*points)
    centre, generators, error, low, high = (exact(array[0]) for array in result.arrays)
    return bool(
        (abs(truth - centre - generators @ noise) <= error).all() and ((low <= truth) & (truth <= high)).all()
    )


@settings(max_examples=300)
@given(
    st.sampled_from(list(OPERATIONS)),
    st.sampled_from([1e-9, 1.0, 30.0]),
    st.sampled_from([0.0, 1e-15, 1e-7, 0.3, 10.0]),
    st.integers(0, 10**6),
)
def test_each_operation_encloses_the_exact_result(name, scale, width, seed):
    assert encloses(name, scale, width, seed)


@pytest.mark.parametrize("name", ["linear", "sums", "add", "multiply", "mix", "widened"])
def test_that_takes_the_outward_rounding(name, monkeypatch):
    assert all(encloses(name, 1.0, 0.0, seed) for seed in range(5))
    monkeypatch.setattr(affine, "OURS", 0.0)
    assert not all(encloses(name, 1.0, 0.0, seed) for seed in range(5))
