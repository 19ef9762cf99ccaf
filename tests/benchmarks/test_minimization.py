import pytest

from benchmarks import _minimization


@pytest.mark.parametrize("name", _minimization.CASES)
def test_openfst_finds_the_same_minimal_dfa(name):
    pytest.importorskip("pynini")
    dfa = _minimization.CASES[name](3000)
    assert _minimization._openfst(dfa)[1].minimize() == dfa.minimize()
    _minimization._against(_minimization._openfst, dfa, dfa.minimize(), 1.0)


def test_a_wrong_or_unminimized_answer_stops_the_benchmark():
    dfa = _minimization.redundant(100)
    for wrong in (~dfa.minimize(), dfa):
        with pytest.raises(RuntimeError, match="disagree"):
            _minimization._against(_minimization._automata_lib, dfa, wrong, 1.0)
