import pytest

from automata.languages import tomita
from benchmarks import _learning


@pytest.mark.parametrize(("learner", "allowance"), [("L*", 1.25), ("TTT", 1)])
@pytest.mark.parametrize(("n", "k"), [(60, 10), (200, 2)])
def test_query_counts_against_aalpy(learner, allowance, n, k):
    ours, peer = _learning.measure_ours(learner, n, k), _learning.measure_peer(learner, n, k)
    assert n * k < ours.queries <= allowance * peer.queries
    assert min(ours.teacher_seconds, peer.teacher_seconds) > 0  # Both stopwatches were called.


def test_a_wrong_dfa_stops_the_benchmark():
    with pytest.raises(RuntimeError, match="disagree"):
        _learning._check(tomita(3), tomita(7))
