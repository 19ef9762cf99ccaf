"""The options that say how a model file is read, and whether other options fit some labelled words better."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from itertools import product

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray
from automata.alphabet import Alphabet
from automata.errors import InputError, OracleError
from automata.words import Words
from neural._graph import Task
from neural._running.outputs import Readout
from neural._running.tokens import TokenIds, Tokens, resolve_tokens
from neural.weights import Kind

_LEAST_OF_A_CLASS = 8  # With fewer members or non-members, one of many readings may fit by luck.
_MOST_OF_A_CLASS = 64
_SYMBOLS_OF_A_CLASS = 2**11
_POOR_FIT, _GOOD_FIT = 0.15, 0.1  # Shares of wrong answers, with both classes weighted alike.
_FAR_BETTER = 5
_SPARE_ROWS_TRIED = 4


@dataclass(frozen=True)
class FileOptions:
    token_ids: TokenIds | None = None
    bos: int | None = None
    eos: int | None = None
    empty_token: int | None = None
    nonlinearity: Kind = "tanh"
    accept_class: int = 1
    task: Task = "accept"
    activations: tuple[str, ...] = ()

    def tokens(self, alphabet: Alphabet, rows: int | None) -> Tokens:
        return resolve_tokens(
            alphabet,
            rows,
            self.token_ids,
            self.bos,
            self.empty_token,
            eos=self.eos,
            feeds_eos=self.task != "next_symbol",
        )

    def readout(self, tokens: Tokens) -> Readout:
        return Readout.of(self.task, self.accept_class, tokens)


@dataclass(frozen=True)
class OtherReadings:
    """``margins`` scores words under any options. ``rows`` is the number of the model's input rows."""

    margins: Callable[[FileOptions, Words], FloatArray]
    options: FileOptions
    tokens: Tokens
    rows: int | None
    has_elman_layers: bool = False
    head_depth: int = 1

    def hint(self, words: Words, labels: BoolArray, source: str) -> str | None:
        """The flags to try, if they fit the labels far better. ``source`` says where those come from."""
        classes = [_few(words[(labels == label) & (words.lengths > 0)]) for label in (False, True)]
        if min(map(len, classes)) < _LEAST_OF_A_CLASS:
            return None
        if (own := self._error(self.options, classes)) is None or own < _POOR_FIT:
            return None
        errors: dict[str, float] = {}
        for options in self._alternatives():
            if (error := own if options is self.options else self._error(options, classes)) is not None:
                flipped = replace(options, accept_class=1 - options.accept_class)
                errors |= {self._flags(options): error, self._flags(flipped): 1 - error}
        best = min(errors, key=lambda flags: (round(errors[flags], 2), flags.count("--")))
        if errors[best] > min(_GOOD_FIT, own / _FAR_BETTER):
            return None
        return (
            f"try {best}, which gets {1 - errors[best]:.0%} of "
            f"{sum(map(len, classes))} words right by {source}, where this reading gets {1 - own:.0%}"
        )

    def _error(self, options: FileOptions, classes: list[Words]) -> float | None:
        try:
            outside, inside = (self.margins(options, words) > 0 for words in classes)
        except (InputError, OracleError):  # The tokens clash, or the model cannot run in this way.
            return None
        return float(outside.mean() + 1 - inside.mean()) / 2

    def _alternatives(self) -> Iterator[FileOptions]:
        options, rows = self.options, self.rows or 0
        spare = [row for row in range(rows) if row not in self.tokens.ids]
        if self.tokens.guessed and spare:  # The symbols' ids then move to make room.
            spare = list(dict.fromkeys([*spare, 0, rows - 1]))
        half = _SPARE_ROWS_TRIED // 2
        special = [None, *(spare if len(spare) <= _SPARE_ROWS_TRIED else spare[:half] + spare[-half:])]
        kinds: list[Kind] = ["tanh", "relu"] if self.has_elman_layers else [options.nonlinearity]
        begins, ends = (special if given is None else [given] for given in (options.bos, options.eos))
        heads = [options.activations]
        if self.head_depth > 1:
            heads += [(name,) * (self.head_depth - 1) for name in ("relu", "tanh")]
        for kind, bos, eos, head in product(kinds, begins, ends, dict.fromkeys(heads)):
            other = replace(options, nonlinearity=kind, bos=bos, eos=eos, activations=head)
            yield options if not self._flags(other) else other

    def _flags(self, other: FileOptions) -> str:
        names = [field.name for field in fields(other) if field.name != "token_ids"]
        changed = [name for name in names if getattr(other, name) != getattr(self.options, name)]
        values = vars(other) | {"activations": ",".join(other.activations)}
        return " ".join(f"--{name.replace('_', '-')} {values[name]}" for name in changed)


def _few(words: Words) -> Words:
    chosen = words[np.random.default_rng(0).permutation(len(words))[:_MOST_OF_A_CLASS]]
    return chosen[: max(_LEAST_OF_A_CLASS, int((chosen.lengths.cumsum() <= _SYMBOLS_OF_A_CLASS).sum()))]
