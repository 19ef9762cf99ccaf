"""``extract_dfa``: from a network to its minimal DFA."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from automata._shared.checks import real_number, whole_number
from automata._shared.clock import Deadline
from automata.alphabet import Word
from automata.dfa import DFA
from automata.errors import InputError
from automata.words import Words, WordsLike
from extract._extraction.choice import CLEAR_GAP, FEW_WORDS, Pool, shortest_error
from extract._extraction.methods import ExtractionRun
from extract._extraction.result import Extraction, StopReason, agreement, by_class, by_length
from extract._extraction.sample import draw_sample
from extract._network import ObservedNetwork

# The order in which ``auto`` runs the methods, and the share of the remaining time that each may take.
# L* comes last because only it can use any amount of time.
_SHARES = {"merge": 0.12, "kmeans": 0.12, "som": 0.12, "lstar": 0.85}
_SAMPLING_SHARE = 0.4
_MAX_LENGTH = 10_000


def extract_dfa(
    network: Any,
    method: str = "auto",
    max_states: int | None = None,
    time_limit: float | None = 30,
    seed: int = 0,
    *,
    words: WordsLike | None = None,
    max_length: int = 50,
    max_queries: int | None = None,
    clusters: Iterable[int] | None = None,
    tolerance: float = 0.005,
    prove: bool = True,
    progress: Callable[[str], object] | None = None,
) -> Extraction:
    """Extract the minimal DFA that a network has learned, and say how far it can be trusted.

    Each method proposes DFAs of growing size. The result is the smallest whose fidelity is not clearly
    below the best, so a rare disagreement is reported and does not blow up the DFA. One seed gives one
    result, unless the time limit cuts a step short.

    Args:
        network: A ``neural.Network``, any ``RecurrentSource``, or any ``MembershipOracle``.
        method: ``lstar``; ``kmeans``, ``som`` or ``merge``, which need hidden states; or ``auto`` for all
            that apply.
        max_states: Return the best DFA of at most this size.
        time_limit: Seconds for everything, verification included, or None.
        seed: Of every random choice.
        words: Your own words. Half build the clusters, a quarter choose the DFA, and a quarter measure it.
            By default words of both classes are generated.
        max_length: Of the generated words.
        max_queries: The most words that L* may ask.
        clusters: The numbers of clusters that ``kmeans`` and ``som`` try. By default they grow from 2 to
            144, until more would not help.
        tolerance: The fidelity that each doubling of the states must buy. With 0, a smaller DFA may give
            up only sampling error, and one with no known disagreement wins whatever its size.
        prove: End by trying to prove or refute the DFA.
        progress: Called with a few words on the step in hand.

    >>> from automata.languages import tomita
    >>> found = extract_dfa(tomita(4))
    >>> found.dfa == tomita(4).minimize(), found.fidelity
    (True, 1.0)
    """
    deadline = Deadline(time_limit)
    observed = ObservedNetwork(network)
    method = _applicable(method, observed)
    max_states = None if max_states is None else whole_number("max_states", max_states, 1)
    max_queries = None if max_queries is None else whole_number("max_queries", max_queries)
    tolerance = real_number("tolerance", tolerance, 0, 1)
    clusters = None if clusters is None else _sizes(clusters)
    if whole_number("max_length", max_length, 1) > _MAX_LENGTH:
        raise InputError(f"max_length may be at most {_MAX_LENGTH:,}, not {max_length:,}")
    own = None if words is None else Words.of(getattr(words, "words", words), observed.alphabet)
    progress = progress or (lambda _: None)

    progress("sampling words")
    rng = np.random.default_rng(whole_number("seed", seed))
    sample = draw_sample(observed, own, max_length, rng, deadline.share(_SAMPLING_SHARE))
    pool = Pool(observed, sample, max_states, tolerance)
    run = ExtractionRun(observed, sample, pool, deadline, seed, max_queries, clusters, prove, progress)
    if method == "auto":
        _run_all(run)
    else:
        run.apply(method, deadline.share(_SHARES["lstar"]))
    return _conclude(run)


def _run_all(run: ExtractionRun) -> None:
    cut_short = []
    for name, share in _SHARES.items():
        # Clustering cannot beat a DFA that is as good as perfect, but L* may still find an exact one.
        if not run.proved and not (name in ("kmeans", "som") and run.pool.settled):
            run.apply(name, run.deadline.share(share))
            if name != "lstar" and run.limit == "time_limit":
                cut_short.append(name)
    # What time L* leaves goes back to the methods that ran out of theirs.
    for done, name in enumerate(cut_short):
        if not run.proved and not run.pool.settled:
            limit = run.limit
            run.apply(name, run.deadline.share(_SHARES["lstar"] / (len(cut_short) - done)))
            run.limit = limit or run.limit


def _sizes(clusters: Iterable[int] | int) -> list[int]:
    listed = list(clusters) if isinstance(clusters, Iterable) else [clusters]
    if not listed:
        raise InputError("clusters is empty; give at least one number, or None for the default")
    return [whole_number("a number of clusters", n, 1) for n in listed]


def _applicable(method: str, observed: ObservedNetwork) -> str:
    """The method to run. Without hidden states, ``auto`` is L* alone."""
    if method != "auto" and method not in _SHARES:
        raise InputError(f"method must be auto, lstar, kmeans, som or merge, not {method!r}")
    if not observed.alphabet:
        raise InputError("the alphabet is empty")
    if observed.source is None and method not in ("auto", "lstar"):
        raise InputError(
            f"{method} needs the hidden state at every prefix, and this network only answers whole words; "
            "use the method lstar"
        )
    return "lstar" if observed.source is None else method


def _conclude(run: ExtractionRun) -> Extraction:
    pool, sample = run.pool, run.sample
    pool.prune_to_budget(sample.training)
    pool.cross_examine()
    # A refutation can take away the one reason for choosing a larger candidate, so choose again after it.
    entry = None
    while entry is not (choice := pool.choice()):
        entry = choice
        check = run.verified(choice.dfa, share=0.8)
    dfa = choice.dfa
    if choice.method == "constant":
        pool.add(dfa, "constant")

    agrees = dfa.query(sample.test.words) == sample.test.labels
    overall = agreement("all", agrees)
    disagreement = _disagreement(run, dfa)
    exhaustive = max(sample.short_length, -1 if check is None else check.exhaustive_length)
    reason: StopReason
    if check is not None and check.verdict == "proved" and disagreement is None:
        reason = "proved"
    elif run.limit is not None:
        reason = run.limit
    elif pool.choice(within_budget=False) is not choice:
        reason = "state_limit"
    elif run.observed.cut_short:
        reason = "time_limit"
    else:
        reason = "tested" if disagreement is None else "approximate"
    return Extraction(
        dfa=dfa,
        stop_reason=reason,
        method=choice.method,
        fidelity=overall.fidelity,
        fidelity_interval=(overall.lower, overall.upper),
        fidelity_by_class=by_class(agrees, sample.test.labels),
        fidelity_by_length=by_length(agrees, sample.test.words.lengths),
        sample=sample.description,
        exhaustive_length=exhaustive if disagreement is None else min(exhaustive, len(disagreement) - 1),
        disagreement=disagreement,
        verification=check,
        curve=tuple(pool.curve),
        membership_queries=run.observed.counter.queries,
        equivalence_queries=run.equivalence_queries,
        seconds=run.deadline.elapsed,
        assumptions=tuple(getattr(run.observed.network, "assumptions", ())),
        notes=tuple(_notes(run, dfa, reason)),
    )


def _disagreement(run: ExtractionRun, dfa: DFA) -> Word | None:
    """The shortest error so far. Words that were bred or thinned out of the sample count too."""
    wrong = [shortest_error(dfa, known) for known in (run.pool.known, *run.observed.labelled)]
    if dfa in run.verifications:
        wrong.append(run.verifications[dfa].counterexample)
    return min((word for word in wrong if word is not None), key=len, default=None)


def _notes(run: ExtractionRun, dfa: DFA, reason: StopReason) -> Iterator[str]:
    """Where the sample was too poor to choose or to measure well, and what was passed over."""
    labels, choosers = run.sample.test.labels, len(run.sample.validation)
    if reason != "proved" and (labels.all() or not labels.any()):
        does, other = ("accepts", "rejected") if labels[0] else ("rejects", "accepted")
        yield f"the network {does} every word measured, so the fidelity says nothing about {other} words"
    if reason == "approximate" and choosers < FEW_WORDS:
        yield (
            f"a larger DFA must be right on {CLEAR_GAP} more words to be clearly more faithful, and the "
            f"choice rests on only {choosers}; give more words, or none"
        )
    rival = run.pool.flawless()
    if rival is not None and rival.dfa != dfa and _disagreement(run, rival.dfa) is None:
        size = rival.dfa.n_states
        room = f" and room for {size:,} states" if size > run.pool.max_states else ""
        yield f"a {size:,}-state candidate has no known disagreement; it wins with a tolerance of 0{room}"
