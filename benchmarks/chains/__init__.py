"""``extract_chain`` on known chains, on networks trained on chains, and on TAYSIR's model 2.4."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import rel_entr
from torch import nn

from automata._shared.arrays import BoolArray, FloatArray, IntArray
from automata.distance import l1_distance
from automata.markov import EdgeMarkovChain
from benchmarks import _language_models as models
from benchmarks._timing import machine, print_table
from benchmarks.chains._ngrams import LONGEST_CONTEXT, ContextTree
from extract import extract_chain
from neural import wrap
from neural.network import Network

_TAYSIR = Path(__file__).parents[3] / "shared" / "corpus" / "taysir" / "2.4.safetensors"
_TAYSIR_STATES = 105
_SYMBOLS = 4
_TRAINING_STEPS = {5: 2000, 10: 3000, 20: 6000}


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks chains", description=__doc__)
    parser.add_argument("--only", choices=["known", "lstm", "transformer", "taysir"], help="run one part")
    parser.add_argument("--quick", action="store_true", help="one seed and little training")
    parser.add_argument("--seeds", type=int, default=10, help="how many, counted from 200")
    parser.add_argument(
        "--sizes", type=int, nargs="+", choices=_TRAINING_STEPS, help="of the training chains"
    )
    parser.add_argument("--time-limit", type=float, default=30, help="of each extraction")
    parser.add_argument("--taysir", type=Path, default=_TAYSIR, help="the weights of model 2.4")
    chosen = parser.parse_args(arguments)
    seeds = range(200, 200 + (1 if chosen.quick else chosen.seeds))
    steps = {n: 50 if chosen.quick else _TRAINING_STEPS[n] for n in chosen.sizes or _TRAINING_STEPS}
    print(machine("torch"), flush=True)
    if chosen.only in (None, "known"):
        _known(seeds, chosen.time_limit)
    if chosen.only in (None, "lstm"):
        _trained(models.LSTMModel, steps, seeds, chosen.time_limit)
    if chosen.only in (None, "transformer"):
        _trained(models.TransformerModel, {min(steps): 2 * steps[min(steps)]}, seeds[:3], chosen.time_limit)
    if chosen.only in (None, "taysir"):
        _taysir(chosen.taysir, seeds[0], chosen.time_limit)


def _views(network: Network) -> dict[str, Network]:
    if not hasattr(network, "features"):
        return {"queries": network}
    return {"hidden states": network, "queries": models.without_hidden_states(network)}


def _span(values: Sequence[float], form: str = ".2g") -> str:
    return f"{np.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


class _Outcome(NamedTuple):
    states: int
    distance: float
    divergence: float
    seconds: float


def _extracted(source: EdgeMarkovChain, network: Network, time_limit: float, seed: int) -> _Outcome:
    found = extract_chain(network, time_limit=time_limit, seed=seed)
    distance = l1_distance(source, found.chain, tol=1e-4).upper
    outcome = _Outcome(found.chain.dfa.n_states, distance, found.divergence, found.seconds)
    print(f"seed {seed}, {source}: {outcome}", file=sys.stderr, flush=True)
    return outcome


def _summary(runs: Sequence[_Outcome], n: int, goal: float) -> list[str]:
    met = sum(run.distance <= goal and run.states <= 2 * n for run in runs)
    sizes, distances, divergences, seconds = zip(*runs, strict=True)
    return [
        f"{met} of {len(runs)}",
        _span(sizes, "g"),
        _span(distances),
        _span(divergences),
        _span(seconds, ".1f"),
    ]


def _header(goal: float) -> list[str]:
    met = f"Within {goal:g}, at twice the size or less"
    return ["From", met, "States", "L1 to the source", "KL per symbol from the model", "Seconds"]


def _known(seeds: range, time_limit: float) -> None:
    rows = []
    for k, distinct in ((4, 40), (4, 4), (2, 2), (10, 3)):
        runs: dict[str, list[_Outcome]] = {}
        for seed in seeds:
            source = models.random_chain(40, k, seed, distinct)
            for view, network in _views(models.computing(source)).items():
                runs.setdefault(view, []).append(_extracted(source, network, time_limit, seed))
        rows += [[k, distinct, view, *_summary(found, 40, 1e-3)] for view, found in runs.items()]
    title = "Models that compute a chain of 40 states: median (least to greatest)"
    print_table(title, ["Symbols", "Distinct rows", *_header(1e-3)], rows)


def _trained(kind: type[nn.Module], steps: dict[int, int], seeds: range, time_limit: float) -> None:
    for n in steps:
        runs: dict[str, list[_Outcome]] = {}
        own_distances = []
        for seed in seeds:
            source = models.random_chain(n, _SYMBOLS, seed)
            module = models.trained(kind, source, steps[n], seed)
            own_distances.append(_sampled_l1(source, module, seed))
            wrapped = wrap(module, source.alphabet, bos=_SYMBOLS, eos=_SYMBOLS, task="next_symbol")
            for view, network in _views(wrapped).items():
                runs.setdefault(view, []).append(_extracted(source, network, time_limit, seed))
        title = f"{kind.__name__} trained on {n} states, whose own L1 to the source is {_span(own_distances)}"
        print_table(title, _header(0.1), [[view, *_summary(found, n, 0.1)] for view, found in runs.items()])


def _sampled_l1(source: EdgeMarkovChain, module: nn.Module, seed: int) -> float:
    """Twice the mean of ``1 - Q/P`` where that is positive, over 2,000 new words of the source P."""
    words = source.sample(2000, seed + 1000)
    words = words[words.lengths <= getattr(module, "longest", np.inf)]
    inputs, targets = models.padded(words)
    with torch.no_grad():
        losses = nn.functional.cross_entropy(module(inputs).transpose(1, 2), targets, reduction="none")
    return float(2 * np.maximum(-np.expm1(-losses.sum(1).numpy() - source.log_probability(words)), 0).mean())


def _taysir(path: Path, seed: int, time_limit: float) -> None:
    """Every contender is measured on the same words, which torch draws here."""
    if not path.exists():
        print(f"\nTAYSIR is left out, because there is no {path}")
        return
    module = models.TaysirModel(path)
    tokens, rows, alive = _own_words(module, 20_000, seed + 1000)
    histories = _histories(tokens, alive)
    tokens, test_rows, alive = _own_words(module, 10_000, seed + 2000)
    test_histories = _histories(tokens, alive)

    def divergence(predicted: FloatArray) -> str:
        return f"{rel_entr(test_rows, predicted).sum(axis=1).mean():.5f}"

    table: list[list[object]] = []
    for size in (1, 21, _TAYSIR_STATES):
        predicted = ContextTree(histories, rows, size).predict(test_histories)
        table.append(["n-grams of variable order", size, divergence(predicted), "", ""])
    wrapped = wrap(module, range(20), token_ids=range(20), bos=20, eos=21, task="next_symbol")
    for view, network in _views(wrapped).items():
        found = extract_chain(network, _TAYSIR_STATES, time_limit, seed, tolerance=0)
        chain, states = found.chain, np.full(tokens.shape, found.chain.dfa.start)
        for place in range(1, tokens.shape[1]):
            states[:, place] = chain.dfa.transitions[states[:, place - 1], tokens[:, place] % 20]
        predicted = np.column_stack([chain.emit, chain.stop])[states[alive]]
        own = f"{found.divergence:.5f} ± {found.standard_error:.5f}"
        table.append(
            [
                f"extract_chain, from {view}",
                chain.dfa.n_states,
                divergence(predicted),
                own,
                f"{found.seconds:.1f}",
            ]
        )
    print_table("TAYSIR's model 2.4", ["Model", "States", "KL per symbol", "As it reports", "Seconds"], table)


def _own_words(module: models.TaysirModel, n: int, seed: int) -> tuple[IntArray, FloatArray, BoolArray]:
    """The tokens fed, the distribution after each prefix, and the places before the word's end."""
    generator = torch.Generator().manual_seed(seed)
    tokens, rows, hidden = [torch.full((n, 1), 20)], [], None
    with torch.no_grad():
        for _ in range(101):
            output, hidden = module.layers[0](nn.functional.one_hot(tokens[-1], 22).float(), hidden)
            rows.append(module.head(output)[..., [*range(20), 21]].softmax(-1))
            tokens.append(torch.multinomial(rows[-1][:, 0], 1, generator=generator))
    fed = torch.cat(tokens[:-1], 1).numpy()
    alive = np.cumsum(fed == 20, axis=1) == 1
    return fed, torch.cat(rows, 1).numpy()[alive].astype(np.float64), alive


def _histories(tokens: IntArray, alive: BoolArray) -> IntArray:
    padded = np.pad(tokens, ((0, 0), (LONGEST_CONTEXT - 1, 0)), constant_values=20)
    return np.lib.stride_tricks.sliding_window_view(padded, LONGEST_CONTEXT, axis=1)[..., ::-1][alive]
