import pytest

from benchmarks import shift


@pytest.mark.parametrize("sampler", [shift.plain_sample, shift.tuned_sample])
def test_the_check_accepts_a_peer_only_for_the_right_chain(sampler):
    p, q = shift.random_pair(10, 2, 0)
    words = sampler(p, 2000)
    shift.check_sample(p, words)
    with pytest.raises(RuntimeError, match="disagree"):
        shift.check_sample(q, words)
