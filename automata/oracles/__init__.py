"""Membership oracles: anything that says which words of a batch are in a language.

A DFA is one, and so is a wrapped network. Caching and counting are wrappers around another oracle.
"""

import reprlib
from collections.abc import Callable, Iterable, Iterator
from numbers import Real
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from automata._shared import clock
from automata._shared.arrays import BoolArray
from automata._shared.results import counted
from automata.alphabet import Alphabet, Symbol, Word
from automata.errors import InputError, OracleError
from automata.oracles._cache import AnswerTable
from automata.words import Words, WordsLike

__all__ = ["CachedOracle", "CountingOracle", "FunctionOracle", "MembershipOracle"]

_FIRST_CALL = 8  # The words that an oracle of unknown pace is asked.


@runtime_checkable
class MembershipOracle(Protocol):
    """Any object with an ``alphabet`` and a ``query`` method."""

    @property
    def alphabet(self) -> Iterable[Symbol]:
        """The symbols, in a fixed order. A list or a string will do."""

    def query(self, words: Words, /) -> ArrayLike:
        """One True or False (or 1 or 0) for each word. ``words`` reads like a list of tuples."""


class FunctionOracle:
    """A Python function as a membership oracle.

    The function gets a ``str`` if every symbol is a string of one character, and a tuple of symbols
    otherwise; ``word_type=str`` or ``tuple`` overrides that. With ``batched=True`` it gets a list of
    such words and returns one answer for each.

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
    ) -> None:
        if not callable(function):
            raise InputError(f"FunctionOracle takes a function and then an alphabet, not {function!r} first")
        if word_type not in (None, str, tuple):
            raise InputError(f"word_type must be str or tuple, not {word_type!r}")
        self.alphabet = Alphabet(alphabet)
        self._function, self._batched = function, batched
        if word_type is None:
            self._as_text = all(isinstance(symbol, str) and len(symbol) == 1 for symbol in self.alphabet)
        else:
            self._as_text = word_type is str
        self._spelling = Alphabet(map(str, self.alphabet)) if self._as_text else self.alphabet

    def query(self, words: WordsLike) -> BoolArray:
        """The function's answer for each word."""
        batch = Words.of(words, self.alphabet)
        if not len(batch):
            return np.zeros(0, np.bool_)
        spelled: Iterable[Any] = Words._adopt(batch.symbols, batch.offsets, self._spelling)
        arguments = map("".join, spelled) if self._as_text else spelled
        if self._batched:
            return _checked(self._function(list(arguments)), batch)
        answers: list[object] = []
        try:
            for argument in arguments:
                answers.append(self._function(argument))
        except Exception as error:
            error.add_note(f"The oracle's function was asked about {name_word(batch, len(answers))}.")
            raise
        return _checked(answers, batch)


class CountingOracle:
    """Counts the ``calls``, words (``queries``) and ``symbols`` that pass through to another oracle."""

    def __init__(self, oracle: MembershipOracle) -> None:
        self.alphabet = oracle_alphabet(oracle)
        self.oracle = oracle
        self.calls = self.queries = self.symbols = 0

    def query(self, words: WordsLike) -> BoolArray:
        """The other oracle's answers."""
        batch = Words.of(words, self.alphabet)
        self.calls += len(batch) > 0
        self.queries += len(batch)
        self.symbols += len(batch.symbols)
        return ask(self.oracle, batch)


class CachedOracle:
    """Asks another oracle about each word once, so that a word keeps its first answer.

    The new words of a batch go out in one call. ``misses`` counts them and ``hits`` counts the rest.
    Words are known by 125-bit fingerprints, so each takes 21 to 43 bytes whatever its length. Do not
    share a cache between threads.

    >>> cache = CachedOracle(FunctionOracle(str.islower, "aB"))
    >>> cache.query(["a", "aB", "a"]).tolist(), cache.misses, cache.hits
    ([True, False, True], 2, 1)
    """

    def __init__(self, oracle: MembershipOracle) -> None:
        self.alphabet = oracle_alphabet(oracle)
        self.oracle = oracle
        self.hits = self.misses = 0
        self._table = AnswerTable()

    def query(self, words: WordsLike) -> BoolArray:
        """The first answer that each word got, in time linear in the words' total length."""
        batch = Words.of(words, self.alphabet)
        places, missing = self._table.find(batch)
        if len(missing):
            new = batch if len(missing) == len(batch) else batch[missing]
            lookups = self._table.lookups
            answers = ask(self.oracle, new)
            if self._table.lookups == lookups:
                self._table.write(places[missing], answers)
            else:  # A recursive oracle has asked this cache, which moves slots and may answer some of these.
                self._assume(new, answers)
                places = self._table.find(batch)[0]
        self.misses += len(missing)
        self.hits += len(batch) - len(missing)
        return self._table.read(places)

    def _assume(self, words: Words, answers: BoolArray) -> None:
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


def refuse_contradictions(changed: Words, before: BoolArray, repeated: int) -> None:
    """Refuse an oracle that changed its answers on these words. One is let pass, as rounding can tip it."""
    if len(set(changed)) > 1:
        row = int(changed.lengths.argmin())
        first, then = ("accepted", "rejected") if before[row] else ("rejected", "accepted")
        raise OracleError(
            f"the oracle contradicts itself: it {first} {name_word(changed, row)} and later {then} it "
            f"({len(changed)} of {repeated} repeated queries changed); "
            "turn off dropout and other randomness, or compute in higher precision"
        )


def oracle_alphabet(oracle: MembershipOracle) -> Alphabet:
    """An oracle's alphabet, or advice if the object is no oracle."""
    if hasattr(oracle, "alphabet") and callable(getattr(oracle, "query", None)):
        return Alphabet(oracle.alphabet)
    raise InputError(
        f"a membership oracle has an alphabet and a query(words) method, and {type(oracle).__name__} "
        "does not; use FunctionOracle(function, alphabet) for a function or neural.wrap for a torch module"
    )


def ask(oracle: MembershipOracle, words: Words) -> BoolArray:
    """An oracle's answers, checked, in an array of our own. No words make no call."""
    return _checked(oracle.query(words), words) if len(words) else np.zeros(0, np.bool_)


def name_word(words: Words, row: int = 0) -> str:
    """One word of a batch, for a message. The middle of a long word is left out."""
    word: Word = words[row]
    show = words.alphabet.show
    if len(word) > 60:
        return f"the word '{show(word[:30])} ... {show(word[-20:])}' ({len(word):,} symbols)"
    return f"the word '{show(word)}'" if word else "the empty word"


def _checked(reply: Any, words: Words) -> BoolArray:
    if isinstance(reply, Iterator):
        reply = list(reply)
    elif not isinstance(reply, np.ndarray) and hasattr(reply, "tolist"):  # A tensor, on any device.
        reply = reply.tolist()
    try:
        answers = np.asarray(reply)
    except ValueError:  # Ragged.
        answers = np.fromiter(reply, object)
    if answers.shape not in ((len(words),), (len(words), 1)):
        got = f"answers of shape {answers.shape}" if answers.ndim else reprlib.repr(reply)
        raise OracleError(
            f"the oracle was asked about {counted(len(words), 'word')} and returned {got}; "
            "it must return one True or False for each word"
        )
    answers = answers.reshape(-1)
    if answers.dtype.kind == "b" or (answers.dtype.kind in "iuf" and ((answers == 0) | (answers == 1)).all()):
        return answers.astype(np.bool_)
    # NumPy turns a list that holds one string into strings throughout, so look at the list itself.
    for row, answer in enumerate(reply if isinstance(reply, list | tuple) else answers.tolist()):
        if not (isinstance(answer, Real | np.bool_) and answer in (0, 1)):
            raise OracleError(f"the oracle answered {name_word(words, row)} with {_fault(answer)}")
    return answers.astype(np.bool_)


def _fault(answer: object) -> str:
    if not isinstance(answer, Real):
        return f"{reprlib.repr(answer)}, not True or False; return bool(...) if that is what it means"
    if answer != answer:
        return "NaN, which neither accepts nor rejects; check the model's weights and inputs"
    return f"{answer}, not True or False; compare a score with its threshold first"
