"""A DFA or a Moore machine in a few lines of text."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

from automata._algorithms.minimize import reachable
from automata._algorithms.product import require_dfa
from automata._shared.results import Result
from automata._state_machine import StateMachine
from automata.alphabet import Alphabet, Word, brief
from automata.dfa import DFA
from automata.errors import LimitError
from automata.monoid import MAX_SIZE, SyntacticMonoid, cycling_symbol
from automata.moore import Moore


@dataclass(frozen=True)
class Facts(Result):
    """What a DFA is like. A shortest word is ``None`` where there is no such word."""

    alphabet: Alphabet
    states: int
    accepting_states: int
    reachable_states: int
    minimal_states: int
    finite: bool
    shortest_accepted: Word | None
    shortest_rejected: Word | None

    @classmethod
    def of(cls, dfa: DFA) -> "Facts":
        require_dfa(dfa)
        minimal = dfa.minimize()
        return cls(
            alphabet=dfa.alphabet,
            states=dfa.n_states,
            accepting_states=int(dfa.accepting.sum()),
            reachable_states=len(reachable(dfa.transitions, dfa.start)[0]),
            minimal_states=minimal.n_states,
            finite=minimal.is_finite(),
            shortest_accepted=minimal.shortest_word(),
            shortest_rejected=minimal.complement().shortest_word(),
        )

    def __str__(self) -> str:
        unreachable = self.states - self.reachable_states
        size = "empty" if self.shortest_accepted is None else "finite" if self.finite else "infinite"
        rows = {
            "alphabet": self.alphabet,
            "states": f"{self.states:,} ({self.accepting_states:,} accepting"
            + (f", {unreachable:,} unreachable)" if unreachable else ")"),
            "minimal states": f"{self.minimal_states:,}",
            "language": size,
            "shortest accepted": _shortest(self.shortest_accepted, self.alphabet),
            "shortest rejected": _shortest(self.shortest_rejected, self.alphabet),
        }
        return _aligned(rows)


@dataclass(frozen=True)
class MooreFacts(Result):
    """What a Moore machine is like."""

    alphabet: Alphabet
    outputs: Alphabet
    states: int
    reachable_states: int
    minimal_states: int

    @classmethod
    def of(cls, machine: Moore) -> "MooreFacts":
        return cls(
            alphabet=machine.alphabet,
            outputs=Alphabet(machine.output_alphabet),
            states=machine.n_states,
            reachable_states=len(reachable(machine.transitions, machine.start)[0]),
            minimal_states=machine.minimize().n_states,
        )

    def __str__(self) -> str:
        unreachable = self.states - self.reachable_states
        rows = {
            "alphabet": self.alphabet,
            "outputs": self.outputs,
            "states": f"{self.states:,} ({unreachable:,} unreachable)" if unreachable else f"{self.states:,}",
            "minimal states": f"{self.minimal_states:,}",
        }
        return _aligned(rows)


@dataclass(frozen=True)
class Algebra(Result):
    """What the syntactic monoid says of a machine. What its size limit leaves open is ``None``."""

    star_free: bool | None
    solvable: bool | None
    cycling_word: Word | None
    monoid: SyntacticMonoid | None
    _alphabet: Alphabet

    @classmethod
    def of(cls, machine: StateMachine, max_size: int = MAX_SIZE) -> "Algebra":
        alphabet = machine.alphabet
        try:
            monoid = machine.syntactic_monoid(max_size)
        except LimitError:
            word = cycling_symbol(machine.minimize().transitions, alphabet)
            return cls(None if word is None else False, None, word, None, alphabet)
        return cls(monoid.is_aperiodic, monoid.is_solvable, monoid.cycling_word, monoid, alphabet)

    @property
    def rows(self) -> dict[str, str]:
        answers = {True: "yes", False: "no", None: "unknown"}
        star_free = answers[self.star_free]
        if self.cycling_word is not None:
            star_free += f": it counts repeats of {brief(self.cycling_word, self._alphabet)}"
        return {
            "syntactic monoid": "too large to list" if self.monoid is None else str(self.monoid),
            "star-free": star_free,
            "solvable groups": answers[self.solvable],
        }

    def __str__(self) -> str:
        return _aligned(self.rows)


def _aligned(rows: Mapping[str, object]) -> str:
    return "\n".join(f"{name:<19}{value}" for name, value in rows.items())


def summary(dfa: StateMachine) -> str:
    """The size of a DFA or a Moore machine and the outline of its answers, at the cost of one minimization.

    >>> print(summary(DFA.from_regex("a+b")))
    alphabet           ['a', 'b']
    states             4 (1 accepting)
    minimal states     4
    language           infinite
    shortest accepted  ab
    shortest rejected  ε
    """
    if isinstance(dfa, Moore):
        return str(MooreFacts.of(dfa))
    return str(Facts.of(cast(DFA, dfa)))


def _shortest(word: Word | None, alphabet: Alphabet) -> str:
    return "none" if word is None else brief(word, alphabet)
