"""What the readers of drawings and edge lists collect, and its way to a DFA."""

from collections import Counter

from automata.alphabet import Alphabet
from automata.errors import FormatError


def spellings(alphabet: Alphabet, format: str) -> list[str]:
    """Each symbol as text, for a format that has no other types."""
    texts = [str(symbol) for symbol in alphabet]
    for text, count in Counter(texts).items():
        if count > 1:
            raise FormatError(f"{format} cannot tell the symbols {text} and {text!r} apart; write JSON")
    return texts
