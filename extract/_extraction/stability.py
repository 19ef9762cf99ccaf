"""How much the extracted automaton varies with the seed, and how still its states hold."""

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from automata._shared.checks import whole_number
from automata._shared.results import Result, counted
from automata.alphabet import Alphabet
from automata.dfa import DFA
from automata.errors import InputError
from extract._extraction.extract import extract_dfa, extract_moore, has_many_classes
from extract._extraction.result import Extraction
from neural.network import as_oracle
from neural.protocols import RecurrentSource


@dataclass(frozen=True)
class Stability(Result):
    """A summary of several extractions.

    Attributes:
        distinct_languages: How many different languages came out.
        commonest: The machine that came out most often, and ``commonest_share`` of the runs that gave it.
        sizes: Each run's number of states, with their minimum, mode, maximum and standard deviation.
        fidelity_mean, fidelity_deviation: Over the runs. Both deviations divide by their number.
        fixed_point_error: The mean of ``fixed_point_error`` over the runs that have one, or None.
        stop_reasons: How many runs ended for each reason.
        runs: The extractions themselves.
    """

    distinct_languages: int
    commonest: DFA | Any
    commonest_share: float
    sizes: tuple[int, ...]
    min_states: int
    mode_states: int
    max_states: int
    states_deviation: float
    fidelity_mean: float
    fidelity_deviation: float
    fixed_point_error: float | None
    stop_reasons: dict[str, int]
    runs: tuple[Extraction, ...] = field(repr=False)

    def __str__(self) -> str:
        lines = [
            f"{counted(len(self.runs), 'run')}, {counted(self.distinct_languages, 'distinct language')}",
            f"the commonest has {self.commonest.n_states:,} states, from {self.commonest_share:.0%} of runs",
            f"states: minimum {self.min_states:,}, mode {self.mode_states:,}, maximum {self.max_states:,}, "
            f"deviation {self.states_deviation:.3g}",
            f"fidelity: mean {self.fidelity_mean:.4f}, deviation {self.fidelity_deviation:.4f}",
            "stop reasons: " + ", ".join(f"{reason} {n}" for reason, n in self.stop_reasons.items()),
        ]
        if self.fixed_point_error is not None:
            lines.append(f"fixed-point RMS error: {self.fixed_point_error:.3g}")
        lines += dict.fromkeys(f"note: {note}" for run in self.runs for note in run.notes)
        lines += dict.fromkeys(f"assumed: {sentence}" for run in self.runs for sentence in run.assumptions)
        return "\n".join(lines)


def stability(networks: Any, seeds: int | Iterable[int] | None = None, **options: Any) -> Stability:
    """Extract from each network with each seed, and summarize. ``options`` go to ``extract_dfa``.

    Give one network to see what the extraction's own randomness does (5 seeds by default), or a list of
    networks trained with different seeds, as the stability paper does (one extraction each by default).
    Networks with many classes go to ``extract_moore``.
    """
    several = isinstance(networks, Sequence)
    oracles = [as_oracle(network) for network in (networks if several else [networks])]
    seeds = (1 if several else 5) if seeds is None else seeds
    numbers = list(seeds if isinstance(seeds, Iterable) else range(whole_number("seeds", seeds, 1)))
    if not oracles or not numbers:
        raise InputError("stability needs at least one network and one seed")
    if "seed" in options:
        raise InputError("stability takes seeds, not seed")
    alphabet = Alphabet(oracles[0].alphabet)
    for oracle in oracles:
        alphabet.columns_in(Alphabet(oracle.alphabet))

    extract: Any = extract_moore if any(map(has_many_classes, oracles)) else extract_dfa
    pairs = [(oracle, extract(oracle, seed=seed, **options)) for oracle in oracles for seed in numbers]
    runs = tuple(run for _, run in pairs)
    languages = Counter(run.dfa.with_alphabet(alphabet).minimize() for run in runs)
    ((commonest, count),) = languages.most_common(1)
    sizes, fidelities = [run.dfa.n_states for run in runs], [run.fidelity for run in runs]
    measured = [fixed_point_error(o, run.dfa) for o, run in pairs if isinstance(o, RecurrentSource)]
    errors = [error for error in measured if error is not None]
    return Stability(
        distinct_languages=len(languages),
        commonest=commonest,
        commonest_share=count / len(runs),
        sizes=tuple(sizes),
        min_states=min(sizes),
        mode_states=min(statistics.multimode(sizes)),
        max_states=max(sizes),
        states_deviation=statistics.pstdev(sizes),
        fidelity_mean=statistics.fmean(fidelities),
        fidelity_deviation=statistics.pstdev(fidelities),
        fixed_point_error=statistics.fmean(errors) if errors else None,
        stop_reasons=dict(Counter(run.stop_reason for run in runs)),
        runs=runs,
    )


def fixed_point_error(network: Any, dfa: DFA, steps: int = 100) -> float | None:
    """The RMS error of Definition 3.5 in the stability paper, or None if the DFA has no loop.

    For each state q and symbol a with δ(q, a) = q, the network reads q's shortest word and then ``steps``
    more a's. The error is the root mean square distance of these hidden states from their own mean, over
    all such loops. It is 0 if every loop sits on a fixed point.
    """
    source = as_oracle(network)
    if not isinstance(source, RecurrentSource):
        raise InputError(
            "the fixed-point error needs hidden states, and this network only answers whole words"
        )
    steps = whole_number("steps", steps, 1)
    table = dfa.transitions[:, Alphabet(source.alphabet).columns_in(dfa.alphabet)]
    k = table.shape[1]
    hidden, states = source.start(1), np.array([dfa.start])
    seen = np.arange(len(table)) == dfa.start
    variances: list[float] = []
    while len(states):
        rows, symbols = np.nonzero(table[states] == states[:, None])
        if len(rows):
            orbit = source.select(hidden, rows)
            points = [source.features(orbit)]
            for _ in range(steps):
                orbit = source.step(orbit, symbols)
                points.append(source.features(orbit))
            variances += np.var(points, axis=0, dtype=np.float64).sum(1).tolist()
        reached, edges = np.unique(table[states], return_index=True)
        edges = np.sort(edges[~seen[reached]])
        states = table[states].ravel()[edges]
        seen[states] = True
        if len(edges):
            hidden = source.step(source.select(hidden, edges // k), edges % k)
    return float(np.sqrt(np.mean(variances))) if variances else None
