"""Which token id stands for which symbol."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from automata._shared.checks import whole_number
from automata.alphabet import Alphabet, Symbol
from automata.errors import InputError

TokenIds: TypeAlias = Iterable[int] | Mapping[Symbol, int] | Mapping[str, int]


@dataclass(frozen=True)
class Tokens:
    """The id of each column of the alphabet, the two special tokens, and what was assumed about them."""

    ids: tuple[int, ...]
    bos: int | None = None
    empty: int | None = None
    assumptions: tuple[str, ...] = ()

    @property
    def highest(self) -> int:
        return max(*self.ids, self.bos or 0, self.empty or 0)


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
) -> Tokens:
    """Check or choose the ids for a model with ``rows`` input rows, if that is known."""
    if not alphabet:
        raise InputError("the alphabet is empty")
    bos = None if bos is None else whole_number("bos", bos)
    empty = None if empty_token is None else whole_number("empty_token", empty_token)
    if token_ids is not None:
        tokens = Tokens(_given(alphabet, token_ids), bos, empty)
    else:
        ids = _default(alphabet, rows, [token for token in (bos, empty, padding) if token is not None])
        if taken := {bos, empty} & set(ids):
            raise InputError(
                f"token {taken.pop()} cannot be both a special token and one of the {len(ids)} symbols; "
                "check the alphabet, or give each symbol's id in token_ids"
            )
        pairs = ", ".join(f"{symbol}={token}" for symbol, token in zip(alphabet[:12], ids, strict=False))
        spare = "" if rows in (None, len(ids)) else f"; the model has {rows} input rows"
        tokens = Tokens(ids, bos, empty, (f"token ids are {pairs}{', ...' * (len(ids) > 12)}{spare}",))
    if rows is not None and tokens.highest >= rows:
        raise InputError(f"there is no token id {tokens.highest}: the model's input rows are 0 to {rows - 1}")
    return tokens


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


def _default(alphabet: Alphabet, rows: int | None, special: list[int]) -> tuple[int, ...]:
    k = len(alphabet)
    if rows is None or rows == k:
        ids = tuple(range(k))
    elif rows == k + 1:
        spare = special[0] if special else 0
        ids = tuple(row for row in range(rows) if row != spare)[:k]
    else:
        cure = (
            "check the alphabet" if rows < k else "check the alphabet, or give each symbol's id in token_ids"
        )
        raise InputError(f"the alphabet has {k} symbols, but the model has {rows} input rows; {cure}")
    return ids
