"""Minimization against OpenFst (through pynini) and automata-lib.

Only the minimizing call is timed, never the building of a peer's input. Every peer's result is
converted back and must have the same language and the same number of states as ours.
"""

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np

from automata._shared.extras import require
from automata.dfa import DFA
from automata.interop import from_automata_lib, to_automata_lib
from benchmarks._process import in_fresh_process, peak_megabytes
from benchmarks._timing import print_table, same_answer, side_by_side, timed


def random_table(n: int) -> DFA:
    """Two symbols, with every target uniform. About four fifths of the states are reachable."""
    rng = np.random.default_rng(0)
    return DFA(rng.integers(n, size=(n, 2), dtype=np.int32), rng.random(n) < 0.5, "ab")


def redundant(n: int) -> DFA:
    """Ten interchangeable copies of each state of a random DFA, so that most states merge."""
    base, rng = random_table(n // 10), np.random.default_rng(1)
    table = np.tile(base.transitions, (10, 1))
    table += base.n_states * rng.integers(10, size=table.shape, dtype=np.int32)
    return DFA(table, np.tile(base.accepting, 10), "ab")


def chain(n: int) -> DFA:
    """One long word: Moore's algorithm needs a round for each state."""
    states = np.arange(n, dtype=np.int32)
    return DFA(np.minimum(states + 1, n - 1)[:, None], states == n - 2, "a")


def fibonacci_cycle(n: int) -> DFA:
    """A cycle that accepts along the first Fibonacci word of n or more letters: Hopcroft's worst case."""
    shorter, word = np.array([False]), np.array([False, True])
    while len(word) < n:
        shorter, word = word, np.concatenate([word, shorter])
    return DFA(np.roll(np.arange(len(word), dtype=np.int32), -1)[:, None], word, "a")


CASES: dict[str, Callable[[int], DFA]] = {
    "random": random_table,
    "redundant": redundant,
    "chain": chain,
    "Fibonacci cycle": fibonacci_cycle,
}


def run(quick: bool, large: bool) -> None:
    """Compare at a million states (``quick``: 20,000). ``large`` adds ours alone at ten times the size."""
    n = 20_000 if quick else 1_000_000
    _warm_up()
    rows = []
    for name, build in CASES.items():
        dfa = build(n)
        ours, (seconds,) = dfa.minimize(), side_by_side(dfa.minimize)
        peers = [
            _against(_openfst, dfa, ours, seconds) if find_spec("pynini") else "not installed",
            _against(_automata_lib, dfa, ours, seconds) if name == "random" else "not run",
        ]
        rows.append([name, f"{dfa.n_states:,}", f"{ours.n_states:,}", f"{seconds:.3g} s", *peers])
    header = ["DFA", "States", "Minimal", "Nerode", "OpenFst", "automata-lib"]
    print_table("Minimization (Nerode: median of 5 calls; peers: one call)", header, rows)

    sizes, names = (n, 10 * n) if large else (n,), ["random"] if quick else list(CASES)
    rows = [in_fresh_process(_measure, name, size) for size in sizes for name in names]
    header = ["DFA", "States", "Time", "Process peak before the call", "Process peak after it"]
    print_table("Minimization in a fresh process", header, rows)
    if not quick:
        print(f"\nCompiling the minimizer takes {in_fresh_process(_warm_up, cold=True):.1f} s, once.")


def _against(peer: Callable[[DFA], tuple[float, DFA]], dfa: DFA, ours: DFA, our_seconds: float) -> str:
    seconds, theirs = peer(dfa)
    same_answer(ours.counterexample(theirs) is None, "the language of the minimal DFA")
    # The peers may leave out the dead state.
    same_answer(ours.live_states().sum() == theirs.live_states().sum(), "the number of states")
    return f"{seconds:.3g} s ({seconds / our_seconds:.1f}x)"


def _openfst(dfa: DFA) -> tuple[float, DFA]:
    pynini = require("pynini")
    fst, one = pynini.Fst(), pynini.Weight.one("tropical")
    fst.add_states(dfa.n_states)
    fst.set_start(dfa.start)
    live = dfa.live_states().tolist()
    for state, row in enumerate(dfa.transitions.tolist()):
        for label, target in enumerate(row, start=1):
            if live[target]:  # Without a dead state, OpenFst can use its faster method for acyclic input.
                fst.add_arc(state, pynini.Arc(label, label, one, target))
    for state in np.flatnonzero(dfa.accepting).tolist():
        fst.set_final(state)
    seconds, _ = timed(fst.minimize)
    n = fst.num_states()
    table = np.full((n + 1, len(dfa.alphabet)), n, np.int32)
    for state in range(n):
        for arc in fst.arcs(state):
            table[state, arc.ilabel - 1] = arc.nextstate
    accepting = [fst.final(state) == one for state in range(n)]
    return seconds, DFA(table, [*accepting, False], dfa.alphabet, fst.start())


def _automata_lib(dfa: DFA) -> tuple[float, DFA]:
    seconds, result = timed(to_automata_lib(dfa).minify)
    return seconds, from_automata_lib(result)


def _warm_up() -> float:
    """The seconds that the first calls take. Between them they use every kernel."""
    return timed(chain(100).minimize)[0] + timed(redundant(100).minimize)[0]


def _measure(name: str, n: int) -> list[str]:
    _warm_up()
    dfa = CASES[name](n)
    before = peak_megabytes()
    seconds, _ = timed(dfa.minimize)
    return [name, f"{dfa.n_states:,}", f"{seconds:.3g} s", f"{before:.0f} MB", f"{peak_megabytes():.0f} MB"]
