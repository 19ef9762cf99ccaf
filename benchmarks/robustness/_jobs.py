"""The jobs of the robustness study. Each is a pure function of its settings, and gives rows of the CSV.

A seed fixes the words and the first weights, whatever the supervision, so models of one seed are paired.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, SupportsFloat

import numpy as np
from scipy.special import expit

import bounds
from automata._shared.arrays import FloatArray
from automata.datasets import Dataset, Splits, from_chains
from automata.dfa import DFA
from automata.distance import l1_distance
from automata.languages import mod, parity
from automata.markov import EdgeMarkovChain, Mixture
from automata.words import Words

Row = dict[str, Any]

# A chain's delta is its probability of a 1, which in these languages is a loop in every state.
DELTAS = tuple(percent / 100 for percent in range(20, 90, 5))
UNSHIFTED, SHIFTED = DELTAS[0], DELTAS[-1]
CALIBRATED = (0.2, 0.4, 0.6, 0.8)
LANGUAGES = {"parity": parity(), "mod3": mod(3), "mod4": mod(4), "mod5": mod(5)}

_STOP = 0.1
_NEGATIVE_LOOPS = {"printed": 0.7, "mirrored": UNSHIFTED}
_EXTRACTED_STATES, _EXTRACTION_QUERIES = 64, 50_000
_STEPWISE_STEPS = 2_000  # Fewer than one word in 1e40 is longer.
_TRAIN, _DEV, _NEGATIVES, _POSITIVES, _SHIFTED_NEGATIVES, _EXTRACTION = range(6)


@dataclass(frozen=True)
class Job:
    """The settings of one model, or with ``kind="bounds"`` of one repetition of the estimators.

    ``kind`` says how much is measured: ``"ends"`` is the smallest and the largest shift, ``"curves"`` is
    every shift and every epoch, and ``"all"`` adds calibration and extraction. Sizes count both classes.
    """

    kind: str
    language: str
    cell: str | None
    hidden_size: int | None
    training: str | None
    seed: int
    train_size: int | None
    test_size: int
    epochs: int | None
    train_delta: float
    negatives: str | None

    @staticmethod
    def of(row: Mapping[str, Any]) -> "Job":
        """The job that a row of the CSV came from."""
        return Job(**{field.name: row[field.name] for field in fields(Job)})

    def stream(self, purpose: int, delta: float = 0.0) -> int:
        """A seed that no other sample of this job has."""
        return int(np.random.SeedSequence([self.seed, purpose, round(100 * delta)]).generate_state(1)[0])


COLUMNS = (*(field.name for field in fields(Job)), "metric", "delta", "epoch", "value")


def chain(dfa: DFA, delta: float, accepting_delta: float | None = None) -> EdgeMarkovChain:
    """The paper's chains: a 1 with probability ``delta``, a stop with 0.1 where it accepts, or else a 0."""
    ones = np.where(dfa.accepting, delta if accepting_delta is None else accepting_delta, delta)
    stop = _STOP * dfa.accepting
    return EdgeMarkovChain(dfa, np.column_stack([1 - ones - stop, ones]), stop)


def negative_chain(dfa: DFA, negatives: str) -> EdgeMarkovChain:
    """The negatives as the paper prints them, or with as few 1s as the positives."""
    return chain(~dfa, UNSHIFTED, _NEGATIVE_LOOPS[negatives])


def measure(settings: Mapping[str, Any]) -> list[Row]:
    """Every measurement of one job, without its settings."""
    job = Job(**settings)
    return list(_distances(job) if job.kind == "bounds" else _Model(job).measurements())


def _row(metric: str, value: SupportsFloat, delta: float | None = None, epoch: int | None = None) -> Row:
    return {"metric": metric, "delta": delta, "epoch": epoch, "value": float(f"{float(value):.6g}")}


def _distances(job: Job) -> Iterator[Row]:
    """From the training positives to each shifted chain: the paper's estimates, and the exact values."""
    dfa = LANGUAGES[job.language]
    p = chain(dfa, job.train_delta)
    for delta in DELTAS:
        q, seed, n = chain(dfa, delta), job.stream(_POSITIVES, delta), job.test_size
        values = {
            "mean_length": q.mean_length,
            "l1_exact": l1_distance(p, q, tol=1e-7, time_limit=None).upper,
            "l1_importance": bounds.importance_estimate(p, q, n, seed).value,
            "l1_bounded": bounds.bounded_estimate(p, q, n, seed).value,
            # Both chains end in the one accepting state, so Theorem 4.7's last term is 0.
            "stepwise_exact": float(bounds.stepwise_distances(p, q, _STEPWISE_STEPS)[1].sum()),
            "stepwise_pooled": bounds.stepwise_estimate(p, q, n, seed, pool=True).value,
        }
        yield from (_row(metric, value, delta) for metric, value in values.items())


class _Model:
    """One trained network and its test words. Every test set has the same, unshifted, negatives."""

    def __init__(self, job: Job) -> None:
        from neural import Recipe, train

        assert job.cell is not None
        assert job.train_size is not None
        assert job.negatives is not None
        self.job, self.dfa = job, LANGUAGES[job.language]
        self.negative = negative_chain(self.dfa, job.negatives)
        half, deltas = job.test_size // 2, (UNSHIFTED, SHIFTED) if job.kind == "ends" else DELTAS
        self.negatives = self.negative.sample(half, job.stream(_NEGATIVES))
        self.positives = {d: chain(self.dfa, d).sample(half, job.stream(_POSITIVES, d)) for d in deltas}
        self.labels = np.repeat([True, False], half)

        positive, sizes = chain(self.dfa, job.train_delta), {_TRAIN: job.train_size, _DEV: half // 5}
        data = [from_chains(positive, self.negative, n, job.stream(s), self.dfa) for s, n in sizes.items()]
        shifted = Dataset(Words.stack([self.positives[SHIFTED], self.negatives]), self.labels)
        self.run = train(
            Splits(data[0], data[1]),
            job.cell,
            job.hidden_size,
            job.seed,
            supervision=job.training,
            recipe=Recipe.named("robustness", epochs=job.epochs),
            embedding_size=job.hidden_size,
            watch=None if job.kind == "ends" else {"shifted": shifted},
            backend="fused",
        )

    def measurements(self) -> Iterator[Row]:
        for epoch, entry in enumerate(self.run.history, 1):
            if entry.watched:
                yield _row("epoch_dev_accuracy", entry.accuracy, self.job.train_delta, epoch)
                yield _row("epoch_accuracy", entry.watched["shifted"], SHIFTED, epoch)
        network, seen = self.run.network, self.run.data.train
        yield _row("train_accuracy", np.mean(network.query(seen.words) == seen.labels), self.job.train_delta)

        # A network that accepts whatever has many 1s passes the paper's test, but not this one.
        hard = chain(~self.dfa, SHIFTED).sample(len(self.negatives), self.job.stream(_SHIFTED_NEGATIVES))
        stacked = Words.stack([hard, self.negatives, *self.positives.values()])
        on_hard, on_negatives, *on_positives = network.margins(stacked).reshape(-1, len(hard))
        yield _row("shifted_negatives_accuracy", np.mean(on_hard <= 0), SHIFTED)
        yield _row("negatives_accuracy", np.mean(on_negatives <= 0))
        for delta, margins in zip(self.positives, on_positives, strict=True):
            yield from self._scores(np.concatenate([margins, on_negatives]), delta)
        if self.job.kind == "all":
            yield from self._predictions("plain", None)
            everywhere = Mixture([self.negative, *(chain(self.dfa, delta) for delta in DELTAS)])
            yield from self._predictions(
                "guided", everywhere.sample(2 * self.job.test_size, self.job.stream(_EXTRACTION))
            )

    def _scores(self, margins: FloatArray, delta: float) -> Iterator[Row]:
        yield _row("accuracy", np.mean((margins > 0) == self.labels), delta)
        if self.job.kind == "all" and delta in CALIBRATED:
            outcomes = expit(margins), self.labels
            yield _row("brier", bounds.brier_score(*outcomes), delta)
            yield _row("ece", bounds.expected_calibration_error(*outcomes), delta)
            yield _row("ece_top_label", bounds.expected_calibration_error(*outcomes, top_label=True), delta)

    def _predictions(self, name: str, words: Words | None) -> Iterator[Row]:
        """The exact accuracy under each shift of a DFA that is extracted once, and sees no true label."""
        from extract import extract_dfa

        found = extract_dfa(
            self.run.network,
            "lstar",
            _EXTRACTED_STATES,
            time_limit=None,
            seed=self.job.seed,
            words=words,
            max_queries=_EXTRACTION_QUERIES,
            tolerance=0,
            prove=False,
        )
        yield _row(f"{name}_states", found.dfa.n_states)
        yield _row(f"{name}_fidelity", found.fidelity)
        for delta in DELTAS:
            risk = bounds.exact_risk(found.dfa, self.dfa, Mixture([chain(self.dfa, delta), self.negative]))
            yield _row(f"{name}_prediction", 1 - risk, delta)
