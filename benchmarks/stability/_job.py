"""One network of the study, and its four extractions."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

import extract
import neural
from automata import languages
from automata.datasets import Bin, Splits, make_splits
from automata.dfa import DFA
from automata.equivalence import ChainedEquivalence, WordListEquivalence
from automata.learning import lstar
from benchmarks.stability._design import DIVERGED, IDENTITY, METHODS
from extract._refinement import RefinementEquivalence
from nerode._sweeps.scores import Scores
from nerode._sweeps.store import Settings
from neural.network import Network, RecurrentNetwork

# Half of them are clustered, which is about as many hidden states as the quantizer takes.
_EXTRACTION_WORDS = 4_000

Found = tuple[DFA, str]  # With the reason why the method stopped.


def measure(settings: Settings, methods: Sequence[str] = METHODS) -> list[dict[str, Any]]:
    """A row for each method."""
    data = data_of(settings["language"], settings["train_words"])
    identity = {name: settings[name] for name in IDENTITY}
    try:
        run = neural.train(
            data,
            settings["cell"],
            settings["hidden_size"],
            settings["seed"],
            recipe=neural.Recipe(**settings["optimization"]),
            input_size=settings["input_size"],
            stop_accuracy=settings["stop_accuracy"],
        )
    except neural.DivergenceError:  # A result of the recipe, which a rerun would only repeat.
        return [{**identity, "method": method, "training_stop": DIVERGED} for method in methods]
    scores, rows = Scores(run), []
    for method in methods:
        dfa, reason = extract_by(method, run.network, data, settings)
        columns = {**scores.of_network(), "extraction_stop": reason, **scores.of_dfa(dfa)}
        rows.append({**identity, "method": method, **columns})
    return rows


@functools.cache
def data_of(language: str, size: int) -> Splits:
    """One data set a language, as in the paper: the seeds vary the networks alone."""
    short, long = Bin(size // 5, 2, 50), Bin(size // 5, 51, 100)
    return make_splits(languages.language(language), Bin(size, 2, 50), short, (short, long), seed=0)


def extract_by(method: str, network: Network, data: Splits, settings: Settings) -> Found:
    if method == "lstar":
        return _by_refinement(network, data, settings)
    if method != "auto":
        return _by_clustering(method, network, data, settings)
    found = extract.extract_dfa(
        network,
        max_states=settings["max_states"],
        time_limit=None,
        seed=settings["seed"],
        words=data.train.words[:_EXTRACTION_WORDS],
        max_queries=settings["max_queries"],
        clusters=settings["auto_clusters"],
        prove=False,
    )
    return found.dfa, found.stop_reason


def _by_clustering(method: str, network: Network, data: Splits, settings: Settings) -> Found:
    """The paper's rule: of five DFAs, the most accurate on the validation words. Ties go to the smallest."""
    found = extract.extract_dfa(
        network,
        method,
        time_limit=None,
        seed=settings["seed"],
        words=data.train.words[:_EXTRACTION_WORDS],
        clusters=settings["clusters"],
        prove=False,
    )

    def merit(dfa: DFA) -> tuple[int, int]:
        return int((dfa.query(data.validation.words) == data.validation.labels).sum()), -dfa.n_states

    return max((candidate.dfa for candidate in found.curve), key=merit), "chosen"


def _by_refinement(network: Network, data: Splits, settings: Settings) -> Found:
    """The method of Weiss et al., with none of the further tests and the choice that `extract_dfa` adds.

    It starts from the shortest training word of each answer, and the last hypothesis is the result.
    """
    assert isinstance(network, RecurrentNetwork)
    words = data.train.words[np.argsort(data.train.words.lengths, kind="stable")]
    _, firsts = np.unique(network.query(words), return_index=True)
    teacher = ChainedEquivalence(WordListEquivalence(words[firsts]), RefinementEquivalence(network))
    run = lstar(network, teacher, settings["max_states"], None, settings["max_queries"])
    return run.dfa, run.stop_reason
