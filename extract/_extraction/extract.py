"""``extract_dfa`` and ``extract_moore``: from a network to its minimal machine."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from automata._shared.checks import real_number, whole_number
from automata._shared.clock import Deadline
from automata.alphabet import Word
from automata.dfa import DFA
from automata.errors import InputError
from automata.moore import Moore
from automata.words import Words, WordsLike
from extract._extraction.choice import CLEAR_GAP, FEW_WORDS, Pool
from extract._extraction.domain import DEFAULT_LENGTH, SampledDomain
from extract._extraction.fitting import worth_fitting
from extract._extraction.machines import Machine, shortest_error
from extract._extraction.methods import ExtractionRun
from extract._extraction.result import Extraction, StopReason, agreement, by_class, by_length
from extract._extraction.sample import draw_sample
from extract._network import ObservedNetwork
from neural.network import Network, as_oracle

# The share of the remaining time that a method may take: in its turn in ``auto``, and otherwise.
_SHARES = {"merge": 0.12, "kmeans": 0.12, "som": 0.12, "lstar": 0.25, "kv": 0.8}
_FULL_SHARE = 0.85
_SAMPLING_SHARE = 0.4


def extract_dfa(
    network: Any,
    method: str = "auto",
    max_states: int | None = None,
    time_limit: float | None = 30,
    seed: int = 0,
    *,
    words: WordsLike | None = None,
    within: DFA | None = None,
    min_length: int = 0,
    max_length: int = DEFAULT_LENGTH,
    max_queries: int | None = None,
    clusters: Iterable[int] | None = None,
    tolerance: float = 0.005,
    prove: bool = True,
    progress: Callable[[str], object] | None = None,
) -> Extraction:
    """Extract the minimal DFA that a network has learned, and say how far it can be trusted.

    Each method proposes DFAs of growing size. The result is the one whose fidelity best repays its states,
    so a rare disagreement is reported and does not blow up the DFA. One seed gives one result, unless the
    time limit cuts a step short.

    Args:
        network: A ``neural.Network``, any ``RecurrentSource``, or any ``MembershipOracle``.
        method: ``lstar`` or ``kv``; ``kmeans``, ``som`` or ``merge``, which need hidden states; or ``auto``
            for all that apply.
        max_states: Return the best DFA of at most this size.
        time_limit: Seconds for everything, verification included, or None.
        seed: Of every random choice.
        words: Your own words. Half build the clusters, a quarter choose the DFA, and a quarter measure it.
            By default words of both classes are generated.
        within, min_length, max_length: Only the words of this language and these lengths count, and the
            result says nothing of others. Unless ``max_length`` is given, longer words than the 50 symbols
            of the generated ones count too.
        max_queries: The most words that ``lstar`` or ``kv`` may ask, beside the sample. With it, ``auto``
            takes only the local search from ``kv``.
        clusters: The numbers of clusters that ``kmeans`` and ``som`` try. By default they grow from 2 to
            144, until more would not help.
        tolerance: The fidelity that each doubling of the states must buy, and each 16 states besides. With
            0, a smaller DFA may give up only sampling error, and one with no known disagreement wins
            whatever its size.
        prove: End by trying to prove or refute the DFA.
        progress: Called with a few words on the step in hand.

    >>> from automata.languages import tomita
    >>> found = extract_dfa(tomita(4))
    >>> found.dfa == tomita(4).minimize(), found.fidelity
    (True, 1.0)
    """
    deadline = Deadline(time_limit)
    observed = network if isinstance(network, ObservedNetwork) else _accepting(network)
    _check_method(method, observed)
    max_states = None if max_states is None else whole_number("max_states", max_states, 1)
    max_queries = None if max_queries is None else whole_number("max_queries", max_queries)
    tolerance = real_number("tolerance", tolerance, 0, 1)
    clusters = None if clusters is None else _sizes(clusters)
    progress = progress or (lambda _: None)
    notes, own = [], None
    if whole_number("min_length", min_length) < getattr(observed.network, "min_length", 0):
        min_length = observed.network.min_length
        notes.append(f"the network has no answer for the empty word, so min_length is {min_length}")
    domain = SampledDomain.checked(observed.alphabet, within, min_length, max_length)
    if words is not None:
        given = Words.of(getattr(words, "words", words), observed.alphabet)
        own = domain.select(given)
        if len(own) < len(given):
            notes.append(
                f"left out {len(given) - len(own):,} of your {len(given):,} words, as outside the domain"
            )

    progress("sampling words")
    rng = np.random.default_rng(whole_number("seed", seed))
    sample = draw_sample(observed, domain, own, rng, deadline.share(_SAMPLING_SHARE))
    pool = Pool(observed, domain, sample, max_states, tolerance)
    run = ExtractionRun(
        observed, domain, sample, pool, deadline, seed, max_queries, clusters, prove, progress
    )
    if method == "auto":
        _run_all(run)
    else:
        run.apply(method, deadline.share(_FULL_SHARE))
    return _conclude(run, notes)


def extract_moore(
    network: Any, max_states: int | None = None, time_limit: float | None = 30, seed: int = 0, **options: Any
) -> Extraction:
    """Extract the minimal Moore machine of a network with many classes. It is the result's ``machine``.

    The network comes from ``neural.wrap(..., task="classes")``, or is any object with an ``alphabet`` and a
    ``query`` that returns integers or strings. One that accepts or rejects gives the outputs 1 and 0.
    ``options`` are ``method`` and the keywords of ``extract_dfa``, and all that holds there holds here.

    >>> from automata.oracles import FunctionOracle
    >>> count = FunctionOracle(lambda word: word.count("a") % 3, "ab", output_alphabet=range(3))
    >>> machine = extract_moore(count).machine
    >>> machine.n_states, machine.output("abab")
    (3, 2)
    """
    oracle = as_oracle(network)
    is_binary = not has_many_classes(oracle) and isinstance(oracle, DFA | Network)
    observed = ObservedNetwork(oracle, many_classes=not is_binary)
    found = extract_dfa(observed, max_states=max_states, time_limit=time_limit, seed=seed, **options)
    convert: Callable[[Any], Machine] = Moore.from_dfa if is_binary else observed.named
    curve = tuple(replace(candidate, dfa=convert(candidate.dfa)) for candidate in found.curve)
    return replace(found, dfa=convert(found.dfa), curve=curve)


def has_many_classes(oracle: Any) -> bool:
    task = getattr(oracle, "task", "classes" if hasattr(oracle, "logits_at") else "accept")
    if task == "next_symbol":
        raise InputError("this network is a language model, not a classifier; use extract_chain")
    return task == "classes" or getattr(oracle, "output_alphabet", None) is not None


def _accepting(network: Any) -> ObservedNetwork:
    if has_many_classes(as_oracle(network)):
        raise InputError(
            "this network has many classes, and a DFA only accepts or rejects; use extract_moore"
        )
    return ObservedNetwork(network)


def _run_all(run: ExtractionRun) -> None:
    cut_short = []
    for name in ("merge", "kmeans", "som", "lstar") if run.observed.source is not None else ("lstar",):
        # Clustering cannot beat a DFA that is as good as perfect, but L* may still find an exact one.
        if not run.proved and not (name in ("kmeans", "som") and run.pool.settled):
            run.apply(name, run.deadline.share(_SHARES[name]))
            if run.limit == "time_limit":
                cut_short.append(name)
    limit: StopReason | None = None if run.limit == "time_limit" else run.limit
    # If a limit stopped L*, its last hypothesis may be untested, and only more queries can test it.
    seems_exact = not run.pool.choice().flawed and run.limit in (None, "query_limit")
    if not run.proved and not seems_exact and worth_fitting(run.sample, run.pool):
        if run.max_queries is None:
            run.apply("kv", run.deadline.share(_SHARES["kv"]))
        else:
            run.limit = run.fitting.edit(run.sample.training, run.deadline.share(_SHARES["kv"]))
        limit = limit or run.limit
    # What time is left goes back to the methods that ran out of theirs. The cache spares L* its questions.
    for name in reversed(cut_short):
        if not run.proved and (name == "lstar" or not run.pool.settled):
            run.apply(name, run.deadline.share(_FULL_SHARE))
            limit = limit or run.limit
    run.limit = limit


def _sizes(clusters: Iterable[int] | int) -> list[int]:
    listed = list(clusters) if isinstance(clusters, Iterable) else [clusters]
    if not listed:
        raise InputError("clusters is empty; give at least one number, or None for the default")
    return [whole_number("a number of clusters", n, 1) for n in listed]


def _check_method(method: str, observed: ObservedNetwork) -> None:
    if method != "auto" and method not in _SHARES:
        raise InputError(f"method must be auto, lstar, kv, kmeans, som or merge, not {method!r}")
    if not observed.alphabet:
        raise InputError("the alphabet is empty")
    if observed.source is None and method not in ("auto", "lstar", "kv"):
        raise InputError(
            f"{method} needs the hidden state at every prefix, and this network only answers whole words; "
            "use the method lstar"
        )


def _conclude(run: ExtractionRun, notes: list[str]) -> Extraction:
    pool, sample, classes = run.pool, run.sample, run.observed.classes
    pool.simplify(run.deadline)
    pool.prune_to_budget(sample.training, run.deadline)
    pool.cross_examine()
    # A refutation can take away the one reason for choosing a larger candidate, so choose again after it.
    entry = None
    while entry is not (choice := pool.choice()):
        entry = choice
        check = run.verified(choice.machine, share=0.8)
    machine = choice.machine
    if choice.method == "constant":
        pool.add(machine, "constant")

    agrees = machine.query(sample.test.words) == sample.test.labels
    overall = agreement("all", agrees)
    disagreement = _disagreement(run, machine)
    exhaustive = max(sample.short_length, -1 if check is None else check.exhaustive_length)
    exhaustive = exhaustive if disagreement is None else min(exhaustive, len(disagreement) - 1)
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
        dfa=machine,
        stop_reason=reason,
        method=choice.method,
        fidelity=overall.fidelity,
        fidelity_interval=(overall.lower, overall.upper),
        fidelity_by_class=by_class(agrees, sample.test.labels, None if classes is None else classes.outputs),
        fidelity_by_length=by_length(agrees, sample.test.words.lengths),
        sample=sample.description,
        exhaustive_length=exhaustive if exhaustive >= run.domain.min_length else -1,
        disagreement=disagreement,
        verification=check,
        curve=tuple(pool.curve),
        membership_queries=run.observed.counter.queries,
        equivalence_queries=run.equivalence_queries,
        seconds=run.deadline.elapsed,
        assumptions=tuple(getattr(run.observed.network, "assumptions", ())),
        notes=(*notes, *_notes(run, machine, reason)),
        domain=None if run.domain.is_everything else str(run.domain),
    )


def _disagreement(run: ExtractionRun, machine: Machine) -> Word | None:
    """The shortest error so far. Words that were bred or thinned out of the sample count too."""
    wrong = [shortest_error(machine, known) for known in (run.pool.known, *run.observed.labelled)]
    if machine in run.verifications:
        wrong.append(run.verifications[machine].counterexample)
    return min((word for word in wrong if word is not None), key=len, default=None)


def _notes(run: ExtractionRun, machine: Machine, reason: StopReason) -> Iterator[str]:
    """Where the sample was too poor to choose or to measure well, and what was passed over."""
    labels, choosers = run.sample.test.labels, len(run.pool.validation)
    if reason != "proved" and (labels == labels[0]).all():
        if run.observed.classes is None:
            does, other = ("accepts", "rejected") if labels[0] else ("rejects", "accepted")
            yield f"the network {does} every word measured, so the fidelity says nothing about {other} words"
        else:
            yield "the network gives one class to every word measured, so the fidelity says nothing of others"
    if reason not in ("proved", "tested") and choosers < FEW_WORDS:
        yield (
            f"a larger machine must be right on {CLEAR_GAP} more words to be clearly more faithful, and the "
            f"choice rests on only {choosers}; give more words, or none"
        )
    rival = run.pool.flawless()
    if rival is not None and rival.machine != machine and _disagreement(run, rival.machine) is None:
        size = rival.machine.n_states
        room = f" and room for {size:,} states" if size > run.pool.max_states else ""
        yield f"a {size:,}-state candidate has no known disagreement; it wins with a tolerance of 0{room}"
    elif (better := run.pool.passed_over()) is not None:
        gain = run.pool.fidelity(better) - run.pool.fidelity(run.pool.choice())
        yield (
            f"a {better.machine.n_states:,}-state candidate is more faithful by {gain:.3f} on the validation "
            "words; a tolerance of 0 puts fidelity before size"
        )
