"""A DFA in a few lines of text."""

from collections.abc import Iterable
from dataclasses import dataclass

from automata._algorithms.minimize import reachable
from automata._algorithms.product import require_dfa
from automata._shared.results import Result
from automata.alphabet import Alphabet, Symbol, Word
from automata.dfa import DFA

_SHOWN_SYMBOLS = 60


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
            "shortest accepted": show_word(self.shortest_accepted, self.alphabet),
            "shortest rejected": show_word(self.shortest_rejected, self.alphabet),
        }
        return "\n".join(f"{name:<19}{value}" for name, value in rows.items())


def summary(dfa: DFA) -> str:
    """The DFA's size and the outline of its language, at the cost of one minimization.

    >>> print(summary(DFA.from_regex("a+b")))
    alphabet           ['a', 'b']
    states             4 (1 accepting)
    minimal states     4
    language           infinite
    shortest accepted  ab
    shortest rejected  ε
    """
    return str(Facts.of(dfa))


def show_symbol(symbol: Symbol) -> str:
    """A symbol as it is, or in quotes if it would be invisible or pass for something else."""
    text = str(symbol)
    plain = text.isprintable() and text.split() == [text] and "," not in text and text != "ε"
    return text if plain else repr(text)


def show_word(word: Iterable[Symbol] | None, alphabet: Alphabet) -> str:
    """A word in one line of bounded length."""
    if word is None:
        return "none"
    symbols = list(word)
    joint = "" if all(len(show_symbol(symbol)) == 1 for symbol in alphabet) else " "
    text = joint.join(map(show_symbol, symbols[:_SHOWN_SYMBOLS])) or "ε"
    return text if len(symbols) <= _SHOWN_SYMBOLS else f"{text}... ({len(symbols):,} symbols)"
