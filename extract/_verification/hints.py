"""Hints that a model file was read with the wrong options, which only a network from a file can give."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from automata.alphabet import Alphabet
from automata.dfa import DFA
from automata.moore import Moore
from automata.words import Words

if TYPE_CHECKING:
    from automata.formats import Samples

MISREAD = "the file may be misread"
"""How every hint starts."""

_WORDS_OF_A_CLASS = 64
_LENGTHS = 12  # Short words, on which even a network that generalizes badly is right.
_LONGEST = 64


def hints_from_labels(network: Any, samples: Samples) -> list[str]:
    """The flags to try, if the labels fit another reading of the network's file far better."""
    return _hints(network, samples.labelled().words, samples.labelled().labels == 1, "your labels")


def hints_from_language(network: Any, dfa: DFA | Moore) -> list[str]:
    """The same for a language, over the network's alphabet, whose members and non-members are sampled."""
    if getattr(network, "_other_readings", None) is None or not isinstance(dfa, DFA):
        return []
    classes = [dfa, ~dfa]
    lengths = [_first_lengths(language) for language in classes]
    if not all(lengths):
        return []
    samples = [
        language.sample(np.resize(sizes, _WORDS_OF_A_CLASS))
        for language, sizes in zip(classes, lengths, strict=True)
    ]
    words = Words.stack(samples)
    return _hints(network, words, dfa.query(words), "the language")


def _first_lengths(dfa: DFA) -> list[int]:
    """The first few lengths, from 1 on, at which the language has a word."""
    lengths, states = [], np.array([dfa.start])
    for length in range(1, _LONGEST + 1):
        states = np.unique(dfa.transitions[states])
        if dfa.accepting[states].any():
            lengths.append(length)
        if len(lengths) == _LENGTHS:
            break
    return lengths


def _hints(network: Any, words: Words, labels: Any, source: str) -> list[str]:
    if (readings := getattr(network, "_other_readings", None)) is None:
        return []
    hint = readings.hint(Words.of(words, Alphabet(network.alphabet)), labels, source)
    return [] if hint is None else [f"{MISREAD}: {hint}"]
