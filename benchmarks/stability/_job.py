"""One network of the study, and its four extractions."""

import functools
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

import extract
import neural
from automata._shared.clock import Deadline
from automata.datasets import Splits
from automata.dfa import DFA
from automata.equivalence import ChainedEquivalence, WordListEquivalence
from automata.errors import OracleError
from automata.learning import lstar
from automata.oracles import CachedOracle, MembershipOracle
from automata.words import Words
from benchmarks.stability._data import data_of
from benchmarks.stability._design import ANNEALED, DIVERGED, IDENTITY, METHODS
from extract._extraction import Clustering, Quantizer, RefinementEquivalence, kmeans, som
from nerode._sweeps import BinScores, Settings
from neural.network import Network, RecurrentNetwork

_CLUSTERED_WORDS = 2_000  # They have about as many hidden states as the quantizer takes.
_CLUSTERINGS = {"kmeans": kmeans, "som": som}

Found = tuple[DFA, str]  # With the reason why the method stopped.


def measure(settings: Settings, methods: Sequence[str] = METHODS) -> list[dict[str, Any]]:
    """A row for each method."""
    data = data_of(settings["language"], settings["train_words"], settings["recipe"] == ANNEALED)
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
    scores, extractor, rows = BinScores(run), Extractor(run.network, data, settings), []
    for method in methods:
        dfa, reason = extractor.by(method)
        columns = {**scores.of_network(), "extraction_stop": reason, **scores.of_dfa(dfa)}
        rows.append({**identity, "method": method, **columns})
    return rows


class Extractor:
    """The four methods on one network. k-means and SOM cluster the same hidden states."""

    def __init__(self, network: Network, data: Splits, settings: Settings) -> None:
        assert isinstance(network, RecurrentNetwork)
        self._network, self._data, self._settings = network, data, settings

    def by(self, method: str) -> Found:
        if method in _CLUSTERINGS:
            return self._by_clustering(_CLUSTERINGS[method])
        return self._by_refinement() if method == "lstar" else self._by_auto()

    def _by_auto(self) -> Found:
        settings = self._settings
        words = self._data.train.words[: 2 * _CLUSTERED_WORDS]  # It clusters half of its words.
        found = extract.extract_dfa(
            self._network,
            max_states=settings["max_states"],
            time_limit=None,
            seed=settings["seed"],
            words=list(dict.fromkeys(words)),  # Tomita 1 and 2 repeat their few members.
            max_queries=settings["max_queries"],
            clusters=settings["auto_clusters"],
            prove=False,
        )
        return found.dfa, found.stop_reason

    @functools.cached_property
    def _quantizer(self) -> Quantizer:
        return Quantizer(self._network, self._data.train.words[:_CLUSTERED_WORDS])

    def _by_clustering(self, clustering: Clustering) -> Found:
        """The paper's rule: of five DFAs, the most accurate on the validation words, then the smallest."""
        validation, rng = self._data.validation, np.random.default_rng(self._settings["seed"])
        automata = self._quantizer.automata(clustering, self._settings["clusters"], rng, Deadline(None))

        def merit(dfa: DFA) -> tuple[int, int]:
            return int((dfa.query(validation.words) == validation.labels).sum()), -dfa.n_states

        return max((cast(DFA, dfa).minimize() for dfa, _, _ in automata), key=merit), "chosen"

    def _by_refinement(self) -> Found:
        """The method of Weiss et al., with none of the further tests and the choice that `extract_dfa` adds.

        It starts from the shortest training word of each answer, and the last hypothesis is the result.
        """
        network, train = self._network, self._data.train
        words = train.words[np.argsort(train.words.lengths, kind="stable")]
        firsts = WordListEquivalence(_first_of_each_answer(network, words))

        def learn(oracle: MembershipOracle) -> Found:
            teacher = ChainedEquivalence(firsts, RefinementEquivalence(network))
            run = lstar(oracle, teacher, self._settings["max_states"], None, self._settings["max_queries"])
            return run.dfa, run.stop_reason

        try:
            return learn(network)
        except OracleError:
            # A chaotic network magnifies rounding, which differs between batches. Keep its first answers.
            return learn(CachedOracle(network))


def _first_of_each_answer(network: Network, words: Words) -> Words:
    for some in (words[:500], words):  # The first few nearly always hold both.
        _, firsts = np.unique(network.query(some), return_index=True)
        if len(firsts) == 2:
            break
    return words[firsts]
