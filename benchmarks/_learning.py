"""L* and TTT against AALpy's L* and KV.

Both sides learn the same random minimal machine, from that machine as the membership oracle and from an
exact teacher that returns shortest counterexamples. Both cache their queries and use Rivest and Schapire's
analysis, which are AALpy's defaults. A learner's time includes its membership queries. The teacher is timed
apart, because it takes most of the time of a learner that needs a round for each state.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from automata.dfa import DFA
from automata.equivalence import ExactEquivalence
from automata.learning import lstar, ttt
from automata.moore import Moore
from benchmarks._process import in_fresh_process, peak_megabytes
from benchmarks._timing import print_table, same_answer, timed

_OURS = {"L*": lstar, "TTT": ttt}
_PEERS = {"L*": "AALpy L*", "TTT": "AALpy KV"}
_MOORE_OUTPUTS = 5
_HEADER = (
    "States × symbols",
    "Learner",
    "Learner's seconds",
    "Teacher's seconds",
    "Peak MB",
    "Added MB",
    "Queries",
    "Rounds",
    "Against AALpy",
)


@dataclass(frozen=True)
class Measurement:
    seconds: float
    teacher_seconds: float
    peak: float
    added: float
    queries: int
    rounds: int


class _Stopwatch:
    """A function that adds up the time of its calls."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.seconds = function, 0.0

    def __call__(self, *arguments: Any) -> Any:
        seconds, value = timed(partial(self._function, *arguments))
        self.seconds += seconds
        return value


def run(quick: bool, peers_at_ten_times: bool) -> None:
    """Compare at each size (``quick``: a tenth of it), and then run ours at ten times the size."""
    cold, warm = in_fresh_process(_first_calls, cold=True)
    print(
        f"\nThe first calls of L* and TTT compile for {cold - warm:.1f} s, once. No time below includes it."
    )
    scale = 10 if quick else 1
    for learner, sizes in (("L*", [(5000, 10)]), ("TTT", [(500, 10), (500, 2)])):
        rows = []
        for n, k in sizes:
            rows += _compare(learner, n // scale, k, with_peer=True)
            rows += [] if quick else _compare(learner, 10 * n, k, with_peer=peers_at_ten_times)
        print_table(f"{learner} on a random DFA, with an exact teacher", _HEADER, rows)
    rows = _compare("L*", 5000 // scale, 10, with_peer=True, kind="moore")
    print_table(
        f"L* on a random Moore machine of {_MOORE_OUTPUTS} outputs, with an exact teacher", _HEADER, rows
    )


def _target(n: int, k: int, kind: str) -> DFA | Moore:
    if kind == "moore":
        return Moore.random(n, range(k), _MOORE_OUTPUTS, minimal=True)
    return DFA.random(n, range(k), minimal=True)


def _compare(learner: str, n: int, k: int, with_peer: bool, kind: str = "dfa") -> list[tuple[str, ...]]:
    def row(name: str, found: Measurement, verdict: str = "") -> tuple[str, ...]:
        counts = (f"{value:,.0f}" for value in (found.peak, found.added, found.queries, found.rounds))
        return f"{n:,} × {k}", name, f"{found.seconds:.2f}", f"{found.teacher_seconds:.2f}", *counts, verdict

    ours = in_fresh_process(measure_ours, learner, n, k, kind)
    if not with_peer:
        return [row(f"Nerode {learner}", ours)]
    peer = in_fresh_process(measure_peer, learner, n, k, kind)
    together = (peer.seconds + peer.teacher_seconds) / (ours.seconds + ours.teacher_seconds)
    verdict = (
        f"{peer.seconds / ours.seconds:.1f}× the speed ({together:.1f}× with the teachers), "
        f"{ours.queries / peer.queries:.3f}× the queries"
    )
    return [row(f"Nerode {learner}", ours, verdict), row(_PEERS[learner], peer)]


def measure_ours(learner: str, n: int, k: int, kind: str = "dfa") -> Measurement:
    _learn_small()
    target = _target(n, k, kind)
    teacher: Any = ExactEquivalence(target)
    teacher.check = teaching = _Stopwatch(teacher.check)
    before = peak_megabytes()
    seconds, found = timed(lambda: _OURS[learner](target, teacher))
    peak = peak_megabytes()
    _check(found.machine, target)
    counts = found.membership_queries, found.equivalence_queries
    return Measurement(seconds - teaching.seconds, teaching.seconds, peak, peak - before, *counts)


def measure_peer(learner: str, n: int, k: int, kind: str = "dfa") -> Measurement:
    from aalpy import AutomatonSUL, PerfectKnowledgeEqOracle, run_KV, run_Lstar

    from automata.interop import from_aalpy, to_aalpy

    target, symbols = _target(n, k, kind), list(range(k))
    system = AutomatonSUL(to_aalpy(target))
    teacher = PerfectKnowledgeEqOracle(symbols, system, to_aalpy(target))
    teacher.find_cex = teaching = _Stopwatch(teacher.find_cex)
    learn: Callable[..., Any] = run_Lstar if learner == "L*" else run_KV
    before = peak_megabytes()
    seconds, (found, report) = timed(
        partial(learn, symbols, system, teacher, kind, return_data=True, print_level=0)
    )
    peak = peak_megabytes()
    _check(from_aalpy(found), target)
    counts = report["queries_learning"], report["learning_rounds"]
    return Measurement(seconds - teaching.seconds, teaching.seconds, peak, peak - before, *counts)


def _check(learned: DFA | Moore, target: DFA | Moore) -> None:
    same = learned.n_states == target.n_states and target.counterexample(learned) is None
    same_answer(same, "the learned machine")


def _first_calls() -> tuple[float, float]:
    return timed(_learn_small)[0], timed(_learn_small)[0]


def _learn_small() -> None:
    """Large enough to reach every kernel."""
    for target in (_target(50, 2, "dfa"), _target(50, 2, "moore")):
        for learn in _OURS.values():
            learn(target, ExactEquivalence(target))
