import pytest

from benchmarks.training import _Problem, _race
from neural import Recipe
from neural._models.classifier import Architecture


@pytest.mark.parametrize("cell", ["elman", "lstm", "gru", "o2rnn", "mirnn"])
@pytest.mark.parametrize("recipe", [Recipe(batch_size=5), Recipe.named("robustness")])
def test_the_peers_do_the_same_work(cell, recipe):
    problem = _Problem(Architecture(cell, 4, 3), 6, recipe)
    assert problem.ours()(4) == pytest.approx(problem.peer()(4), rel=1e-4)


def test_a_race_between_different_models_is_stopped():
    small, large = (_Problem(Architecture("gru", size), 6, Recipe(batch_size=5)) for size in (2, 3))
    with pytest.raises(RuntimeError, match="disagree"):
        _race(small.ours(), large.peer(), 1, 1)
