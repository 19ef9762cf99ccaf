import re

import pytest
from hypothesis import Phase, given, settings

from automata import strategies
from automata.alphabet import Alphabet
from automata.dfa import DFA
from automata.markov import EdgeMarkovChain, Mixture
from automata.moore import Moore

NAMES = {kind.__name__: kind for kind in (Alphabet, DFA, EdgeMarkovChain, Mixture, Moore)}


@pytest.mark.parametrize(
    "strategy",
    [
        strategies.alphabets(),
        strategies.words(["open", 1]),
        strategies.dfas(),
        strategies.moore_machines(),
        strategies.chains(),
        strategies.chains(length=3),
        strategies.mixtures(),
    ],
    ids=["alphabets", "words", "dfas", "moore_machines", "chains", "fixed_chains", "mixtures"],
)
def test_a_failure_prints_as_code_that_gives_the_case_back(strategy):
    seen = []

    @settings(phases=[Phase.generate])
    @given(strategy)
    def fails_on_the_fifth(case):
        if case not in seen:
            seen.append(case)
        assert seen.index(case) != 4

    with pytest.raises(AssertionError) as failure:
        fails_on_the_fifth()
    (code,) = re.findall(r"case=(.*),\n\)", "\n".join(failure.value.__notes__), re.DOTALL)
    assert eval(code, NAMES) == seen[4]
