"""Membership oracles: anything that says which words of a batch are in a language.

A DFA is one, and so is a wrapped network. One with an ``output_alphabet``, such as a Moore machine, gives
each word one of those outputs instead. Caching and counting are wrappers around another oracle.
"""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from automata._algorithms.outputs import Output, OutputArray
from automata._shared import clock
from automata.alphabet import Alphabet, Symbol, Word
from automata.errors import InputError, OracleError
from automata.oracles._answers import OutputAlphabet, checked_answers, declared_outputs, name_word
from automata.oracles._cache import AnswerTable
from automata.words import Words, WordsLike

__all__ = ["CachedOracle", "CountingOracle", "FunctionOracle", "MembershipOracle", "SULOracle"]

_FIRST_CALL = 8  # The words that an oracle of unknown pace is asked.


@runtime_checkable
class MembershipOracle(Protocol):
    """Any object with an ``alphabet`` and a ``query`` method.

    If it also has an ``output_alphabet``, a list of integers or strings, it answers with those.
    """

    @property
    def alphabet(self) -> Iterable[Symbol]:
        """The symbols, in a fixed order. A list or a string will do."""

    def query(self, words: Words, /) -> ArrayLike:
        """For each word, True or False (or 1 or 0) or an output. ``words`` reads like a list of tuples."""


class FunctionOracle:
    """A Python function as a membership oracle.

    The function gets a ``str`` if every symbol is a string of one character, and a tuple of symbols
    otherwise; ``word_type=str`` or ``tuple`` overrides that. With ``batched=True`` it gets a list of
    such words and returns one answer for each. An answer is True or False or, given an
    ``output_alphabet``, one of its integers or strings.

    >>> FunctionOracle(lambda word: "ab" in word, "ab").query(["aab", "ba"]).tolist()
    [True, False]
    >>> FunctionOracle(lambda word: sum(word) == 3, [1, 2]).query([(1, 2), ()]).tolist()
    [True, False]
    """

    def __init__(
        self,
        function: Callable[[Any], Any],
        alphabet: Iterable[Symbol],
        *,
        batched: bool = False,
        word_type: type[str] | type[tuple[Symbol, ...]] | None = None,
        output_alphabet: Iterable[Output] | None = None,
    ) -> None:
        if not callable(function):
            raise InputError(f"FunctionOracle takes a function and then an alphabet, not {function!r} first")
        if word_type not in (None, str, tuple):
            raise InputError(f"word_type must be str or tuple, not {word_type!r}")
        self.alphabet = Alphabet(alphabet)
        self.output_alphabet = None if output_alphabet is None else OutputAlphabet(output_alphabet)
        self._function, self._batched = function, batched
        if word_type is None:
            self._as_text = all(isinstance(symbol, str) and len(symbol) == 1 for symbol in self.alphabet)
        else:
            self._as_text = word_type is str
        self._spelling = Alphabet(map(str, self.alphabet)) if self._as_text else self.alphabet

    def query(self, words: WordsLike) -> OutputArray:
        """The function's answer for each word."""
        batch = Words.of(words, self.alphabet)
        if not len(batch):
            return _no_answers(self.output_alphabet)
        spelled: Iterable[Any] = Words._adopt(batch.symbols, batch.offsets, self._spelling)
        arguments = map("".join, spelled) if self._as_text else spelled
        if self._batched:
            return checked_answers(self._function(list(arguments)), batch, self.output_alphabet)
        answers: list[object] = []
        try:
            for argument in arguments:
                answers.append(self._function(argument))
        except Exception as error:
            error.add_note(f"The oracle's function was asked about {name_word(batch, len(answers))}.")
            raise
        return checked_answers(answers, batch, self.output_alphabet)


class SULOracle(FunctionOracle):
    """One of AALpy's systems under learning as a membership oracle. A word gets its last step's output.

    Give the ``output_alphabet`` unless the outputs are True and False. The empty word is asked as
    ``step(None)``, as AALpy does. A Mealy system has no such output, so give it an ``empty_output``.
    """

    def __init__(
        self,
        sul: Any,
        alphabet: Iterable[Symbol],
        *,
        output_alphabet: Iterable[Output] | None = None,
        empty_output: Output | None = None,
    ) -> None:
        if not _is_sul(sul):
            raise InputError(f"SULOracle takes an instance of AALpy's SUL and an alphabet, not {sul!r} first")
        if output_alphabet is not None and empty_output is not None:
            output_alphabet = [*OutputAlphabet(output_alphabet), empty_output]
        super().__init__(self._last_output, alphabet, word_type=tuple, output_alphabet=output_alphabet)
        self.sul, self._empty_output = sul, empty_output

    def _last_output(self, word: Word) -> object:
        if word:
            return self.sul.query(word)[-1]
        if self._empty_output is not None:
            return self._empty_output
        try:
            return self.sul.query(word)[-1]
        except Exception as error:
            error.add_note("If the system has no output before its first input, pass empty_output=.")
            raise


def _is_sul(candidate: object) -> bool:
    methods = (getattr(candidate, name, None) for name in ("pre", "step", "post", "query"))
    return not isinstance(candidate, type) and all(map(callable, methods))


class CountingOracle:
    """Counts the ``calls``, words (``queries``) and ``symbols`` that pass through to another oracle."""

    def __init__(self, oracle: MembershipOracle) -> None:
        self.alphabet = oracle_alphabet(oracle)
        self.output_alphabet = declared_outputs(oracle)
        self.oracle = oracle
        self.calls = self.queries = self.symbols = 0

    def query(self, words: WordsLike) -> OutputArray:
        """The other oracle's answers."""
        batch = Words.of(words, self.alphabet)
        self.calls += len(batch) > 0
        self.queries += len(batch)
        self.symbols += len(batch.symbols)
        return ask(self.oracle, batch, self.output_alphabet)


class CachedOracle:
    """Asks another oracle about each word once, so that a word keeps its first answer.

    The new words of a batch go out in one call. ``misses`` counts them and ``hits`` counts the rest.
    Words are known by 125-bit fingerprints, so each takes 21 to 43 bytes whatever its length (many
    outputs take about log₂ of their number from those bits). Do not share a cache between threads.

    >>> cache = CachedOracle(FunctionOracle(str.islower, "aB"))
    >>> cache.query(["a", "aB", "a"]).tolist(), cache.misses, cache.hits
    ([True, False, True], 2, 1)
    """

    def __init__(self, oracle: MembershipOracle) -> None:
        self.alphabet = oracle_alphabet(oracle)
        self.output_alphabet = declared_outputs(oracle)
        self.oracle = oracle
        self.hits = self.misses = 0
        self._table = AnswerTable(self.output_alphabet)

    def query(self, words: WordsLike) -> OutputArray:
        """The first answer that each word got, in time linear in the words' total length."""
        batch = Words.of(words, self.alphabet)
        places, missing = self._table.find(batch)
        if len(missing):
            new = batch if len(missing) == len(batch) else batch[missing]
            lookups = self._table.lookups
            answers = ask(self.oracle, new, self.output_alphabet)
            if self._table.lookups == lookups:
                self._table.write(places[missing], answers)
            else:  # A recursive oracle has asked this cache, which moves slots and may answer some of these.
                self._assume(new, answers)
                places = self._table.find(batch)[0]
        self.misses += len(missing)
        self.hits += len(batch) - len(missing)
        return self._table.read(places)

    def _assume(self, words: Words, answers: OutputArray) -> None:
        """Take these answers, unasked, for the words that have none yet."""
        places, missing = self._table.find(words)
        self._table.write(places[missing], answers[missing])


class Pace:
    """An oracle's speed in its latest call, which says how much the next call may hold."""

    def __init__(self) -> None:
        self._words = self._volume = 0.0  # Each second. Volume is words and symbols together.

    def record(self, words: int, symbols: int, started: float) -> None:
        seconds = max(clock.now() - started, 1e-6)
        self._words, self._volume = words / seconds, (words + symbols) / seconds

    def affordable(self, words: Words, seconds: float) -> int:
        """How many leading words fit in the time, whether it is words or symbols that cost. At least 1."""
        if not self._words:
            return _FIRST_CALL
        count, volume = self._words * seconds, self._volume * seconds
        if len(words) <= count and len(words) + len(words.symbols) <= volume:
            return len(words)
        fitting = np.searchsorted(words.offsets + np.arange(len(words) + 1), volume, side="right") - 1
        return max(1, int(min(count, int(fitting))))


def refuse_contradictions(changed: Words, before: OutputArray, repeated: int) -> None:
    """Refuse an oracle that changed its answers on these words. One is let pass, as rounding can tip it."""
    if len(set(changed)) > 1:
        row = int(changed.lengths.argmin())
        word = name_word(changed, row)
        if before.dtype == np.bool_:
            first, then = ("accepted", "rejected") if before[row] else ("rejected", "accepted")
            change = f"{first} {word} and later {then} it"
        else:
            change = f"gave {word} the output {before.item(row)!r} and later another"
        raise OracleError(
            f"the oracle contradicts itself: it {change} "
            f"({len(changed)} of {repeated} repeated queries changed); "
            "turn off dropout and other randomness, or compute in higher precision"
        )


def oracle_alphabet(oracle: MembershipOracle) -> Alphabet:
    """An oracle's alphabet, or advice if the object is no oracle."""
    if _is_sul(oracle) and not hasattr(oracle, "alphabet"):
        raise InputError("an AALpy SUL is not yet a membership oracle; use SULOracle(sul, alphabet)")
    if hasattr(oracle, "alphabet") and callable(getattr(oracle, "query", None)):
        return Alphabet(oracle.alphabet)
    raise InputError(
        f"a membership oracle has an alphabet and a query(words) method, and {type(oracle).__name__} "
        "does not; use FunctionOracle(function, alphabet) for a function or neural.wrap for a torch module"
    )


def ask(oracle: MembershipOracle, words: Words, outputs: OutputAlphabet | None = None) -> OutputArray:
    """An oracle's answers, checked to be yes or no or else among ``outputs``. No words make no call."""
    return checked_answers(oracle.query(words), words, outputs) if len(words) else _no_answers(outputs)


def _no_answers(outputs: OutputAlphabet | None) -> OutputArray:
    return np.zeros(0, np.bool_ if outputs is None else outputs.values.dtype)
