"""Extraction from partly trained networks: the default's size, and ``auto`` against each single method."""

import statistics
from itertools import product

import numpy as np

from automata.datasets import Bin, make_splits
from automata.languages import tomita
from benchmarks._timing import print_table
from extract import extract_dfa
from neural import train

_SINGLE = ("lstar", "kmeans", "som", "merge", "kv")
_CELLS = ("lstm", "gru", "o2rnn", "mirnn")
_SECONDS = 2
_SEEDS = (800, 801)  # Of the networks. The choice of size was developed on 700 and 701.
_LARGE = 100


def run(quick: bool) -> None:
    _defaults(quick)
    _at_equal_budgets(quick)


def _defaults(quick: bool) -> None:
    """Each network is extracted twice, with other seeds."""
    grid = product((2, 4), ["gru"], _SEEDS[:1]) if quick else product(range(1, 8), _CELLS, _SEEDS)
    networks = (train(tomita(n), cell=cell, seed=seed, stop_accuracy=0.85).network for n, cell, seed in grid)
    pairs = [[extract_dfa(network, seed=seed) for seed in (0, 1)] for network in networks]
    sizes = np.array([[found.dfa.n_states for found in pair] for pair in pairs])
    fidelities = [found.fidelity for pair in pairs for found in pair]
    figures = {
        "Networks": len(pairs),
        "Median states": f"{np.median(sizes):g}",
        "Most states": sizes.max(),
        f"Extractions over {_LARGE} states": np.count_nonzero(sizes > _LARGE),
        "Networks whose two sizes differ by over twofold": np.count_nonzero(sizes.max(1) > 2 * sizes.min(1)),
        "Mean fidelity": f"{statistics.fmean(fidelities):.3f}",
        "Lowest fidelity": f"{min(fidelities):.3f}",
    }
    print_table("The defaults, on networks stopped at 85% accuracy", list(figures), [list(figures.values())])


def _at_equal_budgets(quick: bool) -> None:
    """Every method gets the same words, and is then measured on 4,000 others from the same source."""
    cells = ("gru",) if quick else _CELLS
    rows = []
    for budget in (10,) if quick else (10, 50):
        fidelity: dict[str, list[float]] = {method: [] for method in ("auto", *_SINGLE)}
        for number in (3, 7) if quick else (3, 5, 6, 7):
            bins = make_splits(tomita(number), tests=(Bin(4000, 2, 50),), seed=1)
            given, words = bins.train.words, bins.tests[0].words
            for cell in cells:
                network = train(tomita(number), cell=cell, seed=_SEEDS[0], stop_accuracy=0.85).network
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
