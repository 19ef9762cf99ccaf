"""Sampling against plain Python, the distance against Monte Carlo, how both scale, and a large data set."""

import argparse
import contextlib
import io
import json
import random
import runpy
import sys
import tempfile
import time
from bisect import bisect
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np

from automata._algorithms import reachable_product
from automata.dfa import DFA
from automata.distance import Distance, l1_distance
from automata.formats import write_dfa
from automata.markov import EdgeMarkovChain, fit_chain
from automata.words import Words
from benchmarks._process import in_fresh_process, peak_megabytes
from benchmarks._timing import machine, print_table, same_answer, side_by_side, timed
from bounds import bounded_estimate, exact_risk

MEAN_LENGTH = 19
TOLERANCE = 1e-6
FILES = ("train.txt", "test.txt", "truth.json", "classifier.json")


def random_pair(n: int, k: int, seed: int, mean_length: float = MEAN_LENGTH) -> tuple[EdgeMarkovChain, ...]:
    """A random chain on a random DFA, and one whose rows are 30% of the way to other random rows."""
    rng, dfa = np.random.default_rng(seed), DFA.random(n, range(k), seed=seed)
    rows, others = rng.dirichlet(np.ones(k), (2, n))
    stop = np.full(n, 1 / (mean_length + 1))
    return tuple(EdgeMarkovChain(dfa, r * (1 - stop[0]), stop) for r in (rows, 0.7 * rows + 0.3 * others))


def plain_sample(chain: EdgeMarkovChain, n: int) -> list[list[int]]:
    """The loop that one would write first."""
    rng, table, words = random.Random(0), chain.dfa.transitions.tolist(), []
    rows, stop = np.column_stack([chain.emit, chain.stop]).tolist(), len(chain.alphabet)
    outcomes = range(stop + 1)
    for _ in range(n):
        state, word = chain.dfa.start, []
        while (symbol := rng.choices(outcomes, rows[state])[0]) != stop:
            word.append(symbol)
            state = table[state][symbol]
        words.append(word)
    return words


def tuned_sample(chain: EdgeMarkovChain, n: int) -> list[list[int]]:
    """The same loop as fast as Python allows: running sums made once, and a binary search."""
    draw, table, words = random.Random(0).random, chain.dfa.transitions.tolist(), []
    sums, stop = [list(accumulate(row)) for row in chain.emit.tolist()], len(chain.alphabet)
    for _ in range(n):
        state, word = chain.dfa.start, []
        while (symbol := bisect(sums[state], draw())) != stop:
            word.append(symbol)
            state = table[state][symbol]
        words.append(word)
    return words


def check_sample(chain: EdgeMarkovChain, words: Words | list[list[int]]) -> None:
    """Every row that a sample suggests must be within six standard errors of the chain's."""
    fitted, draws = fit_chain(chain.dfa, words), len(words) * chain.expected_visits()
    same_answer((np.abs(fitted.emit - chain.emit).max(axis=1) * np.sqrt(draws) < 3).all(), "the distribution")


def sampling(n: int) -> None:
    chain = random_pair(10, 2, 0)[0]
    for words in (chain.sample(n), plain_sample(chain, n // 10), tuned_sample(chain, n // 10)):
        check_sample(chain, words)
    ours, plain, tuned = side_by_side(
        lambda: EdgeMarkovChain(chain.dfa, chain.emit, chain.stop).sample(n),
        lambda: plain_sample(chain, n),
        lambda: tuned_sample(chain, n),
        rounds=3,
    )
    rows = [
        ("Nerode, building the chain included", ours),
        ("Python, random.choices", plain),
        ("Python, tuned", tuned),
    ]
    print_table(
        f"Sampling {n:,} words: 10 states, 2 symbols, mean length {MEAN_LENGTH}",
        ["sampler", "seconds", "ns a symbol", "times Nerode's"],
        [(name, f"{t:.4f}", f"{t / (n * MEAN_LENGTH) * 1e9:.1f}", f"{t / ours:.0f}") for name, t in rows],
    )


def against_monte_carlo(n: int, chains: int) -> None:
    warm = random_pair(10, 2, 0)
    l1_distance(warm[0], warm[1], 1e-8)
    bounded_estimate(warm[0], warm[1], 100)
    rows = []
    for seed in range(chains):
        p, q = random_pair(10, 2, seed)
        ours, found = timed(partial(l1_distance, p, q, TOLERANCE))
        theirs, guess = timed(partial(bounded_estimate, p, q, n, confidence=0.9999))
        low, high = guess.lower or 0.0, guess.upper or 2.0
        same_answer(found.converged and low <= found.lower and found.upper <= high, "the distance")
        widths = f"{found.width:.1e}", f"{high - low:.1e}"
        rows.append(
            (seed, f"{found.midpoint:.6f}", f"{ours:.3f}", f"{theirs:.3f}", f"{theirs / ours:.1f}", *widths)
        )
    print_table(
        f"L1 distance against Monte Carlo from {n:,} words: 10 states, 2 symbols, mean length {MEAN_LENGTH}",
        [
            "chain",
            "distance",
            "seconds",
            "Monte Carlo seconds",
            "ratio",
            "width",
            "Monte Carlo width (99.99%)",
        ],
        rows,
    )


def measure_distance(n: int, k: int, mean_length: float) -> tuple[float, float, float, Distance]:
    """Seconds, peak megabytes, those of them that the call added, and the interval."""
    warm = random_pair(101, 2, 0)
    l1_distance(warm[0], warm[1], 1e-2)
    p, q = random_pair(n, k, 0, mean_length)
    before = peak_megabytes()
    seconds, found = timed(lambda: l1_distance(p, q, TOLERANCE))
    return seconds, peak_megabytes(), peak_megabytes() - before, found


def growth(cases: Sequence[tuple[int, int, float]]) -> None:
    rows = []
    for n, k, mean_length in cases:
        seconds, peak, added, found = in_fresh_process(measure_distance, n, k, mean_length)
        figures = (
            f"{seconds:.3f}",
            f"{peak:.0f}",
            f"{added:.0f}",
            f"{found.midpoint:.6f}",
            f"{found.width:.1e}",
        )
        rows.append((f"{n:,}", k, f"{mean_length:g}", *figures))
    header = ["states", "symbols", "mean length", "seconds", "peak MB", "added MB", "distance", "width"]
    print_table(f"Growth of the L1 distance to a width of {TOLERANCE:g}, each in a new process", header, rows)


def risk_problem(shape: str, states: int) -> tuple[DFA, DFA]:
    """Two DFAs whose reachable product has about so many states, or somewhat more."""
    side = int(states**0.5) + 1

    def counter(n: int, column: int) -> DFA:
        table = np.column_stack([np.arange(n), np.arange(n)])
        table[:, column] = np.roll(table[:, column], -1)
        return DFA(table, np.arange(n) % 3 == 0, range(2))

    if shape == "random":  # About two thirds of the pairs are reached.
        return DFA.random(int(1.3 * side), range(2), seed=1), DFA.random(int(1.3 * side), range(2), seed=2)
    if shape == "random x cycle":
        return DFA.random(int(1.1 * side), range(2), seed=1), counter(side, 0)
    return (counter(states, 0), counter(2, 0)) if shape == "cycle" else (counter(side, 0), counter(side, 1))


def measure_risk(shape: str, states: int, mean_length: float) -> tuple[int, float, float, float]:
    """The size of the product, seconds, peak megabytes and the risk, which a sample must confirm."""
    chain = random_pair(1, 2, 0, mean_length)[0]
    exact_risk(*risk_problem(shape, 1000), chain)
    classifier, truth = risk_problem(shape, states)
    seconds, risk = timed(lambda: exact_risk(classifier, truth, chain))
    peak, words = peak_megabytes(), chain.sample(min(int(2e7 / mean_length), 10**5))
    check_risk(risk, classifier, truth, words)
    return len(reachable_product(classifier, truth).left), seconds, peak, risk


def risks(states: int, shapes: Sequence[str]) -> None:
    rows = []
    for shape in shapes:
        for mean_length in (MEAN_LENGTH, 10_000):
            size, seconds, peak, risk = in_fresh_process(measure_risk, shape, states, mean_length)
            rows.append(
                (shape, f"{size:,}", f"{mean_length:,}", f"{seconds:.2f}", f"{peak:.0f}", f"{risk:.9f}")
            )
    header = ["product", "states", "mean length", "seconds", "peak MB", "risk"]
    print_table("Exact risk, each in a new process", header, rows)


def data_sets(n: int, longest: int, states: int) -> tuple[DFA, DFA, Words, Words]:
    """A random classifier, the truth, and words of two chains: of any length, and of the upper half."""
    p, q = random_pair(states, 2, 0)
    spans = range(1, longest + 1), range(longest // 2, longest + 1)
    train, test = (chain.with_lengths(span).sample(n) for chain, span in zip((p, q), spans, strict=True))
    return DFA.random(states, range(2), seed=1), p.dfa, train, test


def check_risk(risk: float, classifier: DFA, truth: DFA, words: Words) -> None:
    sampled = np.mean(classifier.query(words) != truth.query(words))
    same_answer(abs(sampled - risk) < 3 / len(words) ** 0.5, "the risk")


def measure_library(n: int, longest: int, states: int) -> tuple[float, float, float, float]:
    """Process seconds, peak megabytes, the distance and the risk, for two fits of words in memory."""
    classifier, truth, train, test = data_sets(n, longest, states)
    started = time.process_time()
    p, q = (fit_chain(truth, words, match_lengths=True) for words in (train, test))
    distance, risk = l1_distance(p, q, 1e-4), exact_risk(classifier, truth, q)
    seconds = time.process_time() - started
    same_answer(distance.converged, "the distance")
    check_risk(risk, classifier, truth, test)
    return seconds, peak_megabytes(), distance.midpoint, risk


def measure_command(folder: Path) -> tuple[float, float, float, float]:
    """The same for the whole of ``nerode shift``, with its imports, its reading and its checks."""
    train, test, truth, classifier = (str(folder / name) for name in FILES)
    sys.argv = ["nerode", "shift", train, test, "--spec", truth, "--classifier", classifier, "--json"]
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
        runpy.run_module("nerode", run_name="__main__")
    result = json.loads(printed.getvalue())
    return time.process_time(), peak_megabytes(), result["distance"]["upper"], result["risk_q"]


def length_shift(n: int, longest: int, states: int) -> None:
    classifier, truth, train, test = data_sets(n, longest, states)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, words in zip(FILES, (train, test), strict=False):
            text = np.insert(words.symbols.astype(np.uint8) + ord("0"), words.offsets[1:], ord("\n"))
            (folder / file).write_bytes(text.tobytes())
        for file, dfa in zip(FILES[2:], (truth, classifier), strict=True):
            write_dfa(dfa, folder / file)
        library = in_fresh_process(measure_library, n, longest, states)
        command = in_fresh_process(measure_command, folder)
    same_answer(np.allclose(library[2:], command[2:], atol=1e-4), "the distance and the risk")
    rows = [
        (label, f"{seconds:.1f}", f"{peak:.0f}", f"{distance:.4f}", f"{risk:.6f}")
        for label, (seconds, peak, distance, risk) in (("library", library), ("nerode shift", command))
    ]
    print_table(
        f"Length shift: two sets of {n:,} words up to length {longest}, and two DFAs of {states} states",
        ["through", "process seconds", "peak MB", "distance", "risk"],
        rows,
    )


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks shift", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that everything runs")
    parser.add_argument(
        "--only", choices=["sampling", "distance", "growth", "risk", "lengths"], help="run one part"
    )
    chosen = parser.parse_args(arguments)
    quick = chosen.quick
    print(machine("scipy"), flush=True)
    if chosen.only in (None, "sampling"):
        sampling(10_000 if quick else 100_000)
    if chosen.only in (None, "distance"):
        against_monte_carlo(10**5 if quick else 10**7, 2 if quick else 5)
    if chosen.only in (None, "growth"):
        sizes = [(n, 2, MEAN_LENGTH) for n in ((10, 100) if quick else (10, 30, 100, 300, 1000))]
        growth(sizes if quick else [*sizes, (100, 4, MEAN_LENGTH), (1000, 4, MEAN_LENGTH), (100, 2, 200)])
    if chosen.only in (None, "risk"):
        risks(*((10**4, ["random"]) if quick else (10**5, ["random", "cycle", "torus", "random x cycle"])))
    if chosen.only in (None, "lengths"):
        length_shift(*((2000, 50, 10) if quick else (100_000, 500, 100)))
