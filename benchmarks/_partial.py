"""``auto`` against each single method on partly trained networks, at equal budgets."""

import statistics

import numpy as np

from automata.datasets import Bin, make_splits
from automata.languages import tomita
from benchmarks._timing import print_table
from extract import extract_dfa
from neural import train

_SINGLE = ("lstar", "kmeans", "som", "merge")
_SECONDS = 2


def run(quick: bool) -> None:
    """Every method gets the same words, and is then measured on 4,000 others from the same source."""
    cells = ("gru",) if quick else ("lstm", "gru", "o2rnn", "mirnn")
    rows = []
    for budget in (10,) if quick else (10, 50):
        fidelity: dict[str, list[float]] = {method: [] for method in ("auto", *_SINGLE)}
        for number in (3, 7) if quick else (3, 5, 6, 7):
            bins = make_splits(tomita(number), tests=(Bin(4000, 2, 50),), seed=1)
            given, words = bins.train.words, bins.tests[0].words
            for cell in cells:
                network = train(tomita(number), cell=cell, seed=0, stop_accuracy=0.85).network
                answers = network.query(words)
                for method, scores in fidelity.items():
                    dfa = extract_dfa(network, method, budget, _SECONDS, words=given, prove=False).dfa
                    scores.append(float((dfa.query(words) == answers).mean()))
        gaps = np.max([fidelity[method] for method in _SINGLE], axis=0) - fidelity["auto"]
        means = [f"{statistics.fmean(scores):.4f}" for scores in fidelity.values()]
        rows.append([budget, len(gaps), *means, f"{gaps.mean():.4f}", f"{gaps.max():.4f}"])
    print_table(
        f"Mean fidelity on networks stopped at 85% accuracy, {_SECONDS} s an extraction",
        ["States", "Networks", "auto", *_SINGLE, "Mean gap to each network's best", "Largest gap"],
        rows,
    )
