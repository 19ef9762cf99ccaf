"""Which token id stands for which symbol."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from automata._shared.checks import whole_number
from automata.alphabet import Alphabet, Symbol
from automata.errors import InputError

TokenIds: TypeAlias = Iterable[int] | Mapping[Symbol, int] | Mapping[str, int]


@dataclass(frozen=True)
class Tokens:
    """The id of each column of the alphabet, the special tokens, and what was assumed about them."""

    ids: tuple[int, ...]
    bos: int | None = None
    empty: int | None = None
    eos: int | None = None
    assumptions: tuple[str, ...] = ()
    guessed: bool = False
    """The symbols' ids were not given."""
    stop: int | None = None
    """A language model's output for stopping, which is never fed."""

    @property
    def highest(self) -> int:
        return max([*self.ids, *self.before(0), *self.after])

    def before(self, length: int) -> list[int]:
        """The tokens that are fed before a word of this length."""
        return [token for token in (self.bos, None if length else self.empty) if token is not None]

    @property
    def after(self) -> list[int]:
        return [] if self.eos is None else [self.eos]


def checked_alphabet(symbols: Iterable[Symbol]) -> Alphabet:
    """A vocabulary is refused, since as a list of symbols it would lose its ids and keep its padding."""
    if isinstance(symbols, Mapping):
        raise InputError(
            "the alphabet is a list of symbols, without special tokens; "
            "give your vocabulary beside it, as in ['a', 'b'], token_ids=vocabulary"
        )
    return Alphabet(symbols)


def resolve_tokens(
    alphabet: Alphabet,
    rows: int | None,
    token_ids: TokenIds | None,
    bos: int | None,
    empty_token: int | None,
    padding: int | None = None,
    *,
    eos: int | None = None,
    feeds_eos: bool = True,
) -> Tokens:
    """Check or choose the ids for a model with ``rows`` input rows, if that is known."""
    if not alphabet:
        raise InputError("the alphabet is empty")
    given = {"bos": bos, "empty_token": empty_token, "eos": eos}
    bos, empty, eos = (None if token is None else whole_number(name, token) for name, token in given.items())
    special = [token for token in (bos, empty, eos) if token is not None]
    ids = _default(alphabet, rows, special, padding) if token_ids is None else _given(alphabet, token_ids)
    if token_ids is None and (taken := set(special) & set(ids)):
        raise InputError(
            f"token {taken.pop()} cannot be both a special token and one of the {len(ids)} symbols; "
            "check the alphabet, or give each symbol's id in token_ids"
        )
    fed = [token for token in (bos, empty, eos if feeds_eos else None) if token is not None]
    if not feeds_eos and eos in ids:
        raise InputError(f"token {eos} cannot be both a symbol's and the one for stopping")
    if rows is not None and (highest := max([*ids, *fed])) >= rows:
        raise InputError(f"there is no token id {highest}: the model's input rows are 0 to {rows - 1}")
    assumptions = []
    unused = sorted(set(range(rows or 0)) - {*ids, *special, padding})
    if token_ids is None:
        pairs = _listed([f"{symbol}={token}" for symbol, token in zip(alphabet, ids, strict=True)])
        spare = "" if rows in (None, len(ids)) else f"; the model has {rows} input rows"
        assumptions.append(f"token ids are {pairs}{spare}")
        if unused:
            assumptions.append(
                f"no symbol or option uses the input row {unused[0]}, which is taken for padding; "
                "if a token begins or ends every word, give it as bos or eos"
            )
    elif unused:
        assumptions.append(
            f"no symbol or option uses the input rows {_listed(unused)}; if the model was trained with "
            "a begin or an end token that it does not add itself, give bos or eos"
        )
    tokens = Tokens(ids, bos, empty, eos, tuple(assumptions), guessed=token_ids is None)
    return tokens if feeds_eos else replace(tokens, eos=None, stop=eos)


def _listed(items: Sequence[object]) -> str:
    return ", ".join(map(str, items if len(items) <= 12 else [*items[:12], "..."]))


def _given(alphabet: Alphabet, token_ids: TokenIds) -> tuple[int, ...]:
    listed: list[object]
    if isinstance(token_ids, Mapping):
        by_name = {str(symbol): token for symbol, token in token_ids.items()}
        if missing := [symbol for symbol in alphabet if str(symbol) not in by_name]:
            raise InputError(f"token_ids has no id for the symbol {missing[0]!r}")
        listed = [by_name[str(symbol)] for symbol in alphabet]
    else:
        listed = token_ids.tolist() if hasattr(token_ids, "tolist") else list(token_ids)
    ids = tuple(whole_number("a token id", token) for token in listed)
    if len(ids) != len(alphabet):
        raise InputError(f"there are {len(ids)} token ids, but the alphabet has {len(alphabet)} symbols")
    if len(set(ids)) != len(ids):
        raise InputError(f"two symbols have the same token id in {list(ids)}")
    return ids


def _default(
    alphabet: Alphabet, rows: int | None, special: list[int], padding: int | None
) -> tuple[int, ...]:
    """The rows that are no special token's, but for one that may be left for padding."""
    k = len(alphabet)
    if rows is None or rows == k:
        return tuple(range(k))
    free = [row for row in range(rows) if row not in special]
    if len(free) == k + 1:
        free.remove(padding if padding is not None and padding in free else free[0])
    if len(free) != k:
        cure = "check the alphabet"
        if rows > k:
            cure += ", name a begin and an end token in bos and eos, or give each symbol's id in token_ids"
        raise InputError(f"the alphabet has {k} symbols, but the model has {rows} input rows; {cure}")
    return tuple(free)
