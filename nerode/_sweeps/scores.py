"""The columns that describe a trained network and an extracted DFA, the same in every study."""

from typing import TYPE_CHECKING, Any

import numpy as np

from automata._shared.arrays import BoolArray
from automata.dfa import DFA

if TYPE_CHECKING:
    from neural import Training


class BinScores:
    """Accuracy is agreement with the language, and fidelity with the network, on each test bin."""

    def __init__(self, run: "Training") -> None:
        self._run = run
        self._labels = [test.labels for test in run.data.tests]
        self._answers = [run.network.query(test.words) for test in run.data.tests]

    def of_network(self) -> dict[str, Any]:
        return {
            "parameters": self._run.n_parameters,
            "steps": self._run.steps,
            "training_stop": self._run.stop_reason,
            "validation_accuracy": self._run.accuracy,
            **_agreements("network_accuracy", self._answers, self._labels),
        }

    def of_dfa(self, dfa: DFA) -> dict[str, Any]:
        language = self._run.data.language
        answers = [dfa.query(test.words) for test in self._run.data.tests]
        return {
            "states": dfa.n_states,
            "equals_language": isinstance(language, DFA) and dfa.counterexample(language) is None,
            **_agreements("accuracy", answers, self._labels),
            **_agreements("fidelity", answers, self._answers),
        }


def _agreements(name: str, ours: list[BoolArray], theirs: list[BoolArray]) -> dict[str, float]:
    pairs = enumerate(zip(ours, theirs, strict=True))
    return {f"{name}_bin{number}": float(np.mean(left == right)) for number, (left, right) in pairs}
