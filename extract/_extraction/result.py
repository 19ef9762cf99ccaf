"""What an extraction returns."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from automata._shared.arrays import BoolArray, IntArray
from automata._shared.checks import whole_number
from automata._shared.results import Result, counted
from automata.alphabet import Word, brief
from automata.dfa import DFA
from automata.errors import InputError
from automata.moore import Moore
from extract._network import Answers
from extract._verification.result import Verification

StopReason: TypeAlias = Literal[
    "proved", "tested", "approximate", "time_limit", "state_limit", "query_limit", "length_limit"
]

_OUTCOMES: dict[StopReason, str] = {
    "proved": "proved equal to the network on every word",
    "tested": "no disagreement with the network was found, which is not a proof",
    "approximate": "it differs from the network, and no larger candidate gained enough for its size",
    "time_limit": "not finished: stopped at the time limit",
    "state_limit": "not finished: stopped at the state limit",
    "query_limit": "not finished: stopped at the query limit",
    "length_limit": "not finished: the model cannot take the long words that a learner needed",
}
_Z_95 = 1.959963984540054
_LENGTH_BINS = 5
_SHOWN_CLASSES = 8


@dataclass(frozen=True)
class Share(Result):
    """A share of some sampled words, with Wilson's 95% interval."""

    value: float
    lower: float
    upper: float
    words: int

    @classmethod
    def of(cls, holds: BoolArray) -> Share:
        share, pull = float(holds.mean()), _Z_95**2 / len(holds)
        half = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
        lower, upper = ((share + pull / 2 + sign * half) / (1 + pull) for sign in (-1, 1))
        return cls(share, max(0.0, min(lower, share)), min(1.0, max(upper, share)), len(holds))

    def complement(self) -> Share:
        return Share(1 - self.value, 1 - self.upper, 1 - self.lower, self.words)


@dataclass(frozen=True)
class Agreement(Result):
    """The share of some fresh words on which a DFA agrees with the network, and Wilson's 95% interval."""

    group: str
    words: int
    fidelity: float
    lower: float
    upper: float

    def __str__(self) -> str:
        interval = f"95% interval {self.lower:.4f} to {self.upper:.4f}"
        return f"{self.fidelity:.4f} ({interval}; {counted(self.words, 'word')})"


def agreement(group: str, agrees: BoolArray) -> Agreement:
    share = Share.of(agrees)
    return Agreement(group, share.words, fidelity=share.value, lower=share.lower, upper=share.upper)


def by_class(agrees: BoolArray, labels: Answers, outputs: Sequence[object] | None) -> tuple[Agreement, ...]:
    """``outputs`` names the classes of a network that has many."""
    if outputs is None:
        classes = [("accepted", labels), ("rejected", ~labels)]
    else:
        named = sorted(enumerate(outputs), key=lambda pair: (isinstance(pair[1], str), pair[1]))
        classes = [(f"class {output}", labels == number) for number, output in named]
    return tuple(agreement(name, agrees[rows]) for name, rows in classes if rows.any())


def by_length(agrees: BoolArray, lengths: IntArray) -> tuple[Agreement, ...]:
    width = max(1, math.ceil(lengths.max() / _LENGTH_BINS))
    bins = np.maximum(lengths - 1, 0) // width
    groups = [bins == number for number in np.unique(bins)]
    return tuple(agreement(f"length {lengths[g].min()} to {lengths[g].max()}", agrees[g]) for g in groups)


@dataclass(frozen=True)
class Candidate(Result):
    """One point on the curve of states against fidelity.

    Attributes:
        method: The method that proposed it.
        n_states: The size of the minimal ``dfa``.
        fidelity: On the validation words. The choice was made on those, so for the chosen one it flatters.
        clusters: For k-means and SOM, the clusters in use.
        quantization_error: For k-means and SOM, the mean distance from a hidden state to its centre.
    """

    method: str
    n_states: int
    fidelity: float
    dfa: DFA | Any = field(metadata={"json": False})
    clusters: int | None = None
    quantization_error: float | None = None

    @property
    def machine(self) -> DFA | Moore:
        """The same as ``dfa``, by a name that also suits a Moore machine."""
        return self.dfa


@dataclass(frozen=True)
class Extraction(Result):
    """A machine, and how far it can be trusted. Fidelity is agreement with the network, not with any truth.

    Attributes:
        dfa: The chosen DFA, minimal. From ``extract_moore`` it is a Moore machine; see ``machine``.
        stop_reason: ``"proved"``; ``"tested"`` if no disagreement was found; ``"approximate"`` if one was,
            but no larger DFA gained enough for its size; or ``"time_limit"``, ``"state_limit"``,
            ``"query_limit"`` or ``"length_limit"``, with the best DFA so far.
        method: The method that first proposed ``dfa``, or ``"constant"`` if none beat a one-state guess.
        fidelity: On fresh words, drawn apart from those that built and chose the DFA. Among your own
            words, each repeat counts as a draw.
        fidelity_interval: Its 95% interval.
        fidelity_by_class: By the network's answer. A class that the sample lacks is left out.
        fidelity_by_length: In up to five bins.
        sample: Where the fresh words came from.
        exhaustive_length: DFA and network were compared on every word up to this length, and agree. It is
            -1 if that does not hold even for the domain's least length.
        disagreement: The shortest known word on which they differ, or None. ``()`` is the empty word.
        verification: The attempt to prove or refute ``dfa``, or None if none was made.
        curve: Every candidate, in the order in which they were found.
        membership_queries: The words that the network was asked, apart from those of ``verification``.
        equivalence_queries: The hypotheses of ``lstar`` and ``kv`` that were tested.
        seconds: The time taken, not counting compilation and imports.
        assumptions: What was assumed when the network was loaded or wrapped.
        notes: Warnings about the sample, and word of a larger candidate that is more faithful.
        domain: The words that count, or None if all do. Everything above is about those alone.
    """

    dfa: DFA | Any
    stop_reason: StopReason
    method: str
    fidelity: float
    fidelity_interval: tuple[float, float]
    fidelity_by_class: tuple[Agreement, ...]
    fidelity_by_length: tuple[Agreement, ...]
    sample: str
    exhaustive_length: int
    disagreement: Word | None
    verification: Verification | None
    curve: tuple[Candidate, ...] = field(repr=False)
    membership_queries: int
    equivalence_queries: int
    seconds: float
    assumptions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    domain: str | None = None

    @property
    def machine(self) -> DFA | Moore:
        """The same as ``dfa``, by a name that also suits a Moore machine."""
        return self.dfa

    def to_dict(self) -> dict[str, Any]:
        """The result as plain lists, dicts, strings and numbers. A Moore machine is under ``"machine"``."""
        fields = super().to_dict()
        return {"machine": fields.pop("dfa"), **fields} if isinstance(self.dfa, Moore) else fields

    @property
    def converged(self) -> bool:
        """Whether the work ran to its end and found no word on which DFA and network differ."""
        return self.stop_reason in ("proved", "tested")

    def best(self, max_states: int) -> Candidate:
        """The most faithful candidate on the curve with at most this many states."""
        limit = whole_number("max_states", max_states, 1)
        fitting = [candidate for candidate in self.curve if candidate.n_states <= limit]
        if not fitting:
            raise InputError(f"every candidate has more than {limit} states; extract with max_states={limit}")
        return max(fitting, key=lambda candidate: (candidate.fidelity, -candidate.n_states))

    def __str__(self) -> str:
        words = sum(group.words for group in self.fidelity_by_class)
        overall = Agreement("", words, self.fidelity, *self.fidelity_interval)
        kind = "Moore machine" if isinstance(self.dfa, Moore) else "DFA"
        there = "" if self.domain is None else " of the domain"
        outcome = _OUTCOMES[self.stop_reason] + (there if self.stop_reason == "proved" else "")
        lines = [f"{self.dfa.n_states:,}-state {kind} by {self.method}: {outcome}"]
        if self.domain is not None:
            lines.append(f"domain: {self.domain}; nothing is claimed of other words")
        lines.append(f"fidelity: {overall}")
        classes = self.fidelity_by_class
        if len(classes) > _SHOWN_CLASSES:
            worst = min(classes, key=lambda part: part.fidelity)
            classes = (replace(worst, group=f"{worst.group}, the lowest of {len(classes):,}"),)
        lines += [f"  {part.group + ':':<17} {part}" for part in classes + self.fidelity_by_length]
        lines.append(f"  on {self.sample}")
        if self.exhaustive_length >= 0 and self.stop_reason != "proved":
            lines.append(f"agrees on every word{there} up to length {self.exhaustive_length}")
        if (word := self.disagreement) is not None:
            if isinstance(self.dfa, Moore):
                answer = f"to which the machine gives {self.dfa.output(word)!r}, and the network does not"
            else:
                answer = f"which the network {'rejects' if self.dfa.accepts(word) else 'accepts'}"
            lines.append(f"shortest known disagreement: {brief(word, self.dfa.alphabet)}, {answer}")
        lines += [f"note: {note}" for note in self.notes]
        if self.verification is not None and self.verification.verdict == "unknown":
            lines += [f"no proof: {note}" for note in self.verification.notes]
        lines.append(
            f"{self.membership_queries:,} membership and {self.equivalence_queries:,} equivalence queries, "
            f"{counted(len(self.curve), 'candidate')}, {self.seconds:.2f} s"
        )
        return "\n".join(lines + [f"assumed: {sentence}" for sentence in self.assumptions])
