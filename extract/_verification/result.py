"""The result of ``verify``, and how it reads."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.results import Result, counted
from automata.alphabet import Word, brief
from automata.moore import Moore
from extract._checker.certificate import Certificate
from extract._checker.claim import Relation
from extract._classes import ask_outputs
from extract._refutation import ClaimTester, Family
from neural.network import ASSUMED_WIRING, Network


@dataclass(frozen=True)
class Verification(Result):
    """A verdict on a claim about a network, and what it rests on. It is true in an ``if`` only when proved.

    Attributes:
        verdict: ``"proved"``, ``"refuted"`` or ``"unknown"``.
        relation: The claim: the network's language is ``"equal"`` to the DFA's, a ``"subset"`` of it, or a
            ``"superset"``.
        stop_reason: ``"proved"``, ``"refuted"``, ``"time_limit"``, ``"effort_limit"``, or ``"exhausted"``
            if every word of a finite domain was tried, of a network that can have no certificate.
        counterexample: If refuted, a word on which the network's own forward pass is wrong. It may be
            empty, so compare it with None. From 100,000 symbols on, its ``repr`` and JSON are its short form.
        network_accepts: For the task ``"accept"``, the network's answer on that word.
        family: Wrong words that pump the counterexample, if there are any.
        certificate: If proved, the proof, which the checker has accepted.
        exhaustive_length: The network is right on every word of the domain up to this length; -1 if
            none was tried.
        words_tested: Words that the network was asked, with repeats.
        longest_tested: The length of the longest of them.
        simulated_steps: Symbols read on the tour of the hidden states, which runs from the step graph.
        boxes: The boxes in the certificate, or in the last attempt at one.
        effort: The work done, in the unit of the argument ``effort``.
        notes: What kept a proof or the search from going further.
        subject: What a proof is about, such as the recurrence traced from a module.
        link: With a proof, how far that was held against the model's own forward pass.
        claim: What was to be shown of the subject, with its domain.
        domain: The words that count, unless all do.
        mistake: If refuted, what the network does wrong on the counterexample.
        network_output, expected_output: The answer that it gives there, and the right one: yes or no, a
            class, or the symbols that are allowed next, with None for stopping.
        proved_length: Unless the verdict is ``"proved"``, the network is right on every word of the domain
            up to this length. Beyond ``exhaustive_length``, that rests on a proof which the checker accepted.
        assumptions: What was assumed when the network was loaded or wrapped. Every verdict rests on it.
    """

    verdict: Literal["proved", "refuted", "unknown"]
    relation: Relation
    stop_reason: str
    counterexample: Word | None
    network_accepts: bool | None
    family: Family | None
    certificate: Certificate | None = field(metadata={"json": False})
    exhaustive_length: int
    words_tested: int
    longest_tested: int
    simulated_steps: int
    boxes: int
    effort: float
    seconds: float = field(compare=False)
    notes: tuple[str, ...]
    subject: str = "the network"
    link: str = ""
    claim: str = ""
    domain: str = ""
    mistake: str = ""
    network_output: Any = None
    expected_output: Any = None
    proved_length: int | None = None
    assumptions: tuple[str, ...] = ()
    _long_logits: FloatArray | None = field(default=None, compare=False, repr=False)
    """The forward pass's, on a counterexample that is too dear to ask again."""

    def __bool__(self) -> bool:
        return self.verdict == "proved"

    def __str__(self) -> str:
        if self.verdict == "proved":
            boxes = counted(self.boxes, "box")
            lines = [f"proved: {self.subject} {self.claim} ({boxes}, checked)"]
            if self.link:
                lines.append(f"tested, not proved: {self.link}")
        elif self.counterexample is not None:
            proviso = f", under {self.subject}" if self.subject.startswith(ASSUMED_WIRING) else ""
            lines = [f"refuted: {self.mistake}{proviso}"]
            if self.family is not None:
                lines.append(f"it is wrong on {self.family}")
        else:
            limit = "time" if self.stop_reason == "time_limit" else "effort"
            tried = f"{self.words_tested:,} words tried, of up to {self.longest_tested:,} symbols"
            if self.simulated_steps:
                tried += f"; {self.simulated_steps:,} more steps simulated"
            where = "in the whole domain" if self.stop_reason == "exhausted" else f"within the {limit} limit"
            lines = [f"unknown: no proof and no wrong word {where}", tried]
        of_domain = " of the domain" if self.domain else ""
        if self.proved_length is not None and self.proved_length > self.exhaustive_length:
            lines.append(
                f"{self.subject} is proved right on every word{of_domain} up to length {self.proved_length:,}"
            )
        elif self.exhaustive_length >= 0 and self.verdict != "proved":
            lines.append(f"it is right on every word{of_domain} up to length {self.exhaustive_length}")
        lines += [f"note: {note}" for note in self.notes]
        return "\n".join(lines + [f"assumed: {sentence}" for sentence in self.assumptions])


class Mistake(NamedTuple):
    """What the network does on a wrong word, what it should do, and both in a sentence."""

    given: Any
    expected: Any
    text: str


def mistake_on(tester: ClaimTester, columns: IntArray, symbols: Word) -> Mistake:
    """For a word that is known to be wrong, in both its forms."""
    words, claim = tester.batch([columns]), tester.claim
    statement, word = claim.statement, brief(symbols, tester.alphabet)
    if len(columns) > 8:
        word += f" ({len(columns):,} symbols)"
    if statement.task == "accept":
        accepts = not statement.specification.query(words)[0]
        does, should = ("accepts", "is not") if accepts else ("rejects", "is")
        return Mistake(accepts, not accepts, f"the network {does} {word}, which {should} in the language")
    if isinstance(statement.specification, Moore):
        if isinstance(tester.network, Network):
            given = statement.classes[int(tester.own_logits(words).argmax())]
        else:
            given = ask_outputs(tester.network, words).item(0)
        expected, gives = (
            statement.specification.query(words).item(0),
            "another output" if given is None else repr(given),
        )
        return Mistake(given, expected, f"the network gives {gives} for {word}, and the machine {expected!r}")

    logits, demand = tester.own_logits(words), claim.demand[claim.machine.run(words)[0]]
    allowed, choices = claim.answers(logits)[0], (*tester.alphabet, None)
    wrong = demand == np.where(allowed, -1, 1)
    first = int(wrong.argmax())
    probability = np.exp(logits[0, first] - np.logaddexp.reduce(logits[0]))
    if choices[first] is None:
        what, reason = "stopping", f"the word is {'not ' if allowed[first] else ''}in the language"
    else:
        what = tester.alphabet.show([tester.alphabet[first]])
        reason = f"{'no' if allowed[first] else 'a'} word of the language goes on so"
    return Mistake(
        tuple(choices[column] for column in np.flatnonzero(allowed)),
        tuple(choices[column] for column in np.flatnonzero(allowed ^ wrong)),
        f"after {word} the model gives {what} a probability of {probability:.3g}, though {reason}",
    )
