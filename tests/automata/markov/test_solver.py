import numpy as np
import pytest

from automata.dfa import DFA
from automata.errors import LimitError
from automata.markov import _solver
from automata.markov._solver import Solver


def graph(shape):
    states = np.arange(900)
    if shape == "random":
        return DFA.random(900, "ab").transitions
    if shape == "line":
        return np.column_stack([np.minimum(states + 1, 899), np.maximum(states - 1, 0)])
    if shape == "cycle":
        return np.column_stack([(states + 1) % 900, states])
    return np.column_stack([(states + 30) % 900, states // 30 * 30 + (states + 1) % 30])


def problem(shape, stop):
    rng = np.random.default_rng(0)
    stops = stop * rng.random(900) * (np.arange(900) % 3 == 0)
    return graph(shape), np.outer(1 - stops, [0.5, 0.5]), stops


@pytest.mark.parametrize("shape", ["random", "line", "cycle", "torus"])
@pytest.mark.parametrize("iterate", [True, False])
def test_iteration_and_sparse_elimination_match_a_dense_solve(shape, iterate, monkeypatch):
    monkeypatch.setattr(_solver, "_SMALL", 20)
    if not iterate:
        monkeypatch.setattr(_solver, "gmres", lambda moves, diagonal, rhs, reduction: 0 * rhs)
    table, emit, stop = problem(shape, 1e-3)
    system = np.eye(900)
    np.subtract.at(system, (np.arange(900)[:, None], table), emit)
    inverse, rewards = np.linalg.inv(system), stop * (np.arange(900) % 2)
    assert Solver(table, emit, stop).visits() == pytest.approx(inverse[0], rel=1e-9, abs=1e-11)
    assert Solver(table, emit, stop).values(rewards) == pytest.approx(inverse @ rewards, abs=1e-11)


@pytest.mark.parametrize("shape", ["random", "line", "cycle", "torus"])
@pytest.mark.parametrize("stop", [1e-10, 1e-30])
def test_rare_stopping_costs_no_accuracy(shape, stop, monkeypatch):
    table, emit, stops = problem(shape, stop)
    ends, values = Solver(table, emit, stops).visits() * stops, Solver(table, emit, stops).values(stops)
    monkeypatch.setattr(_solver, "_SMALL", 900)
    assert np.abs(ends - Solver(table, emit, stops).visits() * stops).sum() < 1e-12
    assert ends.sum() == pytest.approx(1, abs=1e-12)
    assert values == pytest.approx(1, abs=1e-12)


def test_an_unconverged_answer_is_never_returned(monkeypatch):
    for name in ("_SMALL", "_DENSE", "_MAX_FILL"):
        monkeypatch.setattr(_solver, name, 10)
    monkeypatch.setattr(_solver, "gmres", lambda moves, diagonal, rhs, reduction: rhs / 2)
    with pytest.raises(LimitError, match="did not converge"):
        Solver(*problem("random", 1e-3)).visits()
