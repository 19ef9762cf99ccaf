"""``audit``: each step in turn, with a share of the time that is left."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Literal, TypeVar, get_args

import numpy as np

from automata._shared.checks import real_number, whole_number
from automata._shared.clock import Deadline
from automata._shared.files import PathLike
from automata.alphabet import WordLike
from automata.dfa import DFA
from automata.errors import InputError, NerodeError
from automata.formats import Samples
from automata.languages import Dyck
from automata.markov._internal import ShiftKind
from automata.moore import Moore
from extract._diagnostics import Comparison, LengthBin, record
from extract._extraction import DEFAULT_LENGTH
from extract._verification import hints_from_labels
from nerode._audit import inputs, sections
from nerode._audit.findings import Workings
from nerode._audit.question import Question
from nerode._audit.result import Audit
from nerode._audit.shift import study_shift

_Section = TypeVar("_Section")
_DOING = {
    "candidates": "trying the other methods",
    "difference": "comparing the two machines",
    "chain": "extracting a chain",
    "data": "scoring your words",
    "lengths": "measuring by length",
    "pumping": "pumping a word",
    "shift": "shifting the distribution",
    "exhaustive_length": "trying all short words",
    "recording": "recording the network's steps",
    "projection": "projecting the hidden states",
}


def audit(
    network: Any,
    spec: DFA | Moore | Dyck | PathLike | None = None,
    data: Any = None,
    *,
    name: str | None = None,
    words: Iterable[WordLike] = (),
    max_states: int | None = None,
    within: DFA | PathLike | None = None,
    min_length: int | None = None,
    max_length: int = DEFAULT_LENGTH,
    threshold: float | None = None,
    shift: ShiftKind = "loops",
    epsilon: float = 0.8,
    time_limit: float = 45,
    seed: int = 0,
    progress: Callable[[str], object] | None = None,
) -> Audit:
    """Extract a network's automaton, verify the network, and measure it by length and under shift.

    The result shows as a page in a notebook, and ``save`` writes that page. A section that cannot be
    made is left out with its reason. One seed gives one result, unless the time limit cuts a step short.

    Args:
        network: A ``neural.Network`` of any task, any ``RecurrentSource``, or any ``MembershipOracle``.
        spec: The intended language or machine: a DFA, a Moore machine, a Dyck language, a built-in name, a
            file or a pattern. Without one, the network is verified against its own extracted automaton.
        data: Words to score and to fit the chain to: a file, a list, or labelled words as for ``train``.
        name: What the page calls the network.
        words: More words that the page can step the network through. Text is read by ``Alphabet.parse``.
        max_states: As for ``extract_dfa``.
        within, min_length: The domain. Only words of this language, and at least this long, count.
        max_length: Of the words that the automaton is extracted from. Given with ``within`` or
            ``min_length``, which may be 0, it also ends the domain.
        threshold: For a language model, as for ``verify``.
        shift: Where the shift moves probability: ``"loops"``, ``"random"``, ``"longer"`` or ``"shorter"``.
        epsilon: The largest shift, as the L1 change of each state's probabilities.
        time_limit: Seconds for all the steps together, not counting compilation. Each step does a little
            work even when none is left.
        seed: Of every random choice.
        progress: Called with a few words on the step in hand.

    >>> from automata.oracles import FunctionOracle
    >>> tired = FunctionOracle(lambda word: "0" not in word and len(word) < 9, "01")
    >>> report = audit(tired, "tomita1")
    >>> report.verdict, "".join(report.counterexample), report.exhaustive_length
    ('refuted', '111111111', 8)
    """
    if shift not in get_args(ShiftKind):
        raise InputError(f"shift must be one of {', '.join(get_args(ShiftKind))}, not {shift!r}")
    epsilon, seed = real_number("epsilon", epsilon, 0.001, 2), whole_number("seed", seed)
    deadline, rng = Deadline(time_limit), np.random.default_rng([seed, 8])
    question = Question.of(network, spec, within, min_length, max_length, threshold)
    view, domain, network = question.view, question.domain, question.view.network
    samples, given = (
        inputs.given_words_of(data, view.alphabet, view.task),
        inputs.words_of(words, view.alphabet),
    )
    settings = {
        "network": inputs.model_name(network) if name is None else str(name),
        "specification": inputs.argument_name(spec),
        "data": inputs.argument_name(data),
        "device": str(getattr(network, "device", None) or "") or None,
        "max_states": max_states,
        "within": inputs.argument_name(within),
        "min_length": min_length,
        "max_length": question.sample_length,
        "threshold": view.threshold,
        "shift": shift,
        "epsilon": epsilon,
        "time_limit": time_limit,
        "seed": seed,
        "sha256": inputs.digests(spec, data, within),
    }
    say = progress or (lambda _: None)
    omitted: dict[str, str] = {}

    def attempt(key: str, make: Callable[[], _Section]) -> _Section | None:
        say(_DOING[key])
        try:
            return make()
        except NerodeError as error:
            omitted[key] = str(error)
            return None

    extract = question.extractor(max_states=max_states, seed=seed)
    found = extract(time_limit=0.45 * deadline.remaining, progress=lambda step: say(f"extracting: {step}"))
    if samples is not None and view.task == "accept":
        found = replace(found, notes=(*found.notes, *hints_from_labels(network, Samples(*samples))))
    comparison = Comparison(view, found.machine, question.specification, domain, deadline.share(0.05))
    algebra = sections.algebra(comparison, time_limit)
    others = attempt(
        "candidates", lambda: sections.other_methods(comparison, extract, found, deadline.share(0.15))
    )

    say("verifying")
    check = sections.verification(comparison, domain, found, seed, deadline.share(0.5))
    proved = check is not None and check.verdict == "proved"
    difference = None if check is None else attempt("difference", comparison.difference)
    if check is not None and check.counterexample is not None and check._long_logits is not None:
        comparison.known[check.counterexample] = check._long_logits
    for word in (None if check is None else check.counterexample, found.disagreement, difference, *given):
        comparison.consider(word)

    chain = None
    if view.task == "next_symbol":
        chain = attempt("chain", lambda: sections.chain(network, max_states, seed, deadline.share(0.4)))
    scored = data_words = None
    if samples is not None:
        data_words = samples.words
        scored = attempt("data", lambda: sections.data_scores(comparison, samples, rng, deadline.share(0.2)))
    lengths: list[LengthBin] = []  # The bins that were finished stay, even if a later one fails.
    attempt("lengths", lambda: lengths.extend(comparison.by_length(rng, deadline.share(0.3))))
    pumping = attempt("pumping", lambda: sections.margin_curve(comparison, check, rng, deadline.share(0.2)))
    study = attempt(
        "shift", lambda: study_shift(comparison, data_words, shift, epsilon, seed, deadline.share(0.7))
    )
    is_compared = check is not None and "difference" not in omitted
    settled = sections.tried_length(comparison, found if is_compared else None, check, difference)
    if not proved and sections.proved_length(comparison, check) <= settled:
        further = attempt("exhaustive_length", lambda: comparison.exhaust(settled, deadline.share(0.5)))
        settled = settled if further is None else further
    stepped = sections.stepped_words(comparison, [*given, difference])
    recording = attempt("recording", lambda: record(comparison, stepped, deadline.share(0.6)))
    projection = attempt("projection", lambda: sections.hidden_states(comparison, recording, rng, deadline))

    settled = max(settled, sections.proved_length(comparison, check))
    verdict: Literal["proved", "refuted", "unknown"] = "proved" if proved else "unknown"
    answers: tuple[Any, Any] = None, None
    if (wrong := comparison.counterexample) is not None:
        verdict, settled, answers = "refuted", min(settled, len(wrong) - 1), comparison.answers_on(wrong)
    own: Any = "extracted machine" if view.task == "classes" else "extracted DFA"
    return Audit(
        verdict=verdict,
        against="specification" if comparison.is_specified else own,
        counterexample=comparison.counterexample,
        exhaustive_length=settled,
        disagreement=comparison.disagreement,
        specification=question.specification,
        difference=difference,
        extraction=found,
        verification=check,
        candidates=(*found.curve, *(others or ())),
        data=scored,
        lengths=tuple(lengths),
        projection=projection,
        pumping=pumping,
        shift=study,
        omitted=omitted,
        has_states=view.source is not None,
        length_limit=comparison.length_limit,
        settings=settings,
        versions=inputs.versions(),
        seconds=deadline.elapsed,
        task=view.task,
        threshold=view.threshold,
        domain="" if domain.is_everything else str(domain),
        network_output=answers[0],
        expected_output=answers[1],
        algebra=algebra,
        chain=chain,
        _workings=Workings(domain, comparison.extracted, comparison.reference, recording),
    )
