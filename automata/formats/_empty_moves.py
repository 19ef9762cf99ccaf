"""How files spell the empty move, and when such a spelling is a symbol after all."""

import re
from collections.abc import Collection, Hashable, Mapping, Sequence

from automata.formats._text import Source, quoted

EPSILONS = "εϵɛ𝜀𝜖"
EMPTY_WORD_SIGNS = frozenset({*EPSILONS, "λ", "Λ", "<eps>", "<EPS>", "<epsilon>", "\\epsilon", "\\lambda"})

# Any case and any wrapping: <eps>, EPSILON, $\varepsilon$, *e*, and foma's and HFST's two names.
_EPSILON = re.compile(rf"(?i:[\W_]*(?:var)?eps(?:ilon)?(?:_symbol)?[\W_]*)|[{EPSILONS}]|@0@|<e>|\*e\*")
_LAMBDA = re.compile(r"(?i:[\W_]*lambda[\W_]*)|[λΛ]")
# These are symbols for some authors, and the empty move for others.
_OTHER_HABIT = re.compile(r"""(?i)[\W_]*(?:null|nil|none|empty)[\W_]*|00?|[-e_#$&~]|""|''""")
_NEIGHBOURS = {"0": "1", "e": "d", "E": "D"}  # Beside these, they are a digit or a letter like any other.

Arc = tuple[Hashable, str | None, Hashable]


def is_epsilon(label: str) -> bool:
    return _EPSILON.fullmatch(label) is not None


def is_empty_move(label: str) -> bool:
    """In a drawing, where λ is as usual as ε."""
    return is_epsilon(label) or _LAMBDA.fullmatch(label) is not None


def may_be_empty_move(label: str) -> bool:
    return is_empty_move(label) or _OTHER_HABIT.fullmatch(label) is not None


def check_doubtful_symbols(
    arcs: Sequence[Arc], lines: Mapping[str, int], source: Source, *, zero_is_empty: bool
) -> None:
    """Report each symbol that may have been meant as the empty move, unless the arcs rule that out.

    ``lines`` has the first line of each symbol. ``zero_is_empty`` says that OpenFst may have written the
    file. Its 0 and a λ are refused where no arc speaks for a symbol; the other habits are rarer.
    """
    doubtful = [symbol for symbol in lines if may_be_empty_move(symbol)]
    numbered = all(map(str.isdigit, lines))
    for symbol, neighbour in _NEIGHBOURS.items():
        if symbol in doubtful and (neighbour in lines or numbered) and not (numbered and zero_is_empty):
            doubtful.remove(symbol)
    if not doubtful:
        return
    arcs = [arc for arc in arcs if arc[1] in lines]
    moves = {(state, symbol) for state, symbol, _ in arcs}
    deterministic = len(moves) == len(set(arcs))
    states = {state for arc in arcs for state in arc[::2]}
    if deterministic and (len(moves) == len(states) * len(lines) or lines.keys() == {"0", "1"}):
        return  # No NFA has an empty move and every symbol, once each, in every state.
    for symbol in doubtful:
        is_usual = is_empty_move(symbol) or (symbol == "0" and numbered)
        plausible = _acts_as_a_symbol(symbol, arcs, moves, deterministic)
        if is_usual and not plausible:
            raise source.error(
                f"the label {symbol} may be a symbol or the empty move; "
                "give the alphabet, which lists it if it is a symbol",
                lines[symbol],
            )
        if is_usual or not plausible:
            source.warn(
                f"the label {quoted(symbol)} is read as a symbol; if it is the empty move, write ε, "
                "and if not, give the alphabet",
                lines[symbol],
            )


def _acts_as_a_symbol(
    symbol: str, arcs: Sequence[Arc], moves: Collection[tuple[Hashable, str | None]], deterministic: bool
) -> bool:
    """Whether it is a bit, is on a loop, or in a deterministic file is in every row or beside a symbol."""
    symbols = {label for _, label in moves}
    ends = {(state, target) for state, label, target in arcs if label == symbol}
    if symbols <= {"0", "1"} or any(state == target for state, target in ends):
        return True
    full_rows = len(moves) == len(symbols) * len({state for state, _ in moves})
    in_a_class = any((state, target) in ends for state, label, target in arcs if label != symbol)
    return deterministic and (full_rows or in_a_class)


def transducing(pairs: Collection[tuple[str, str]]) -> tuple[str, str] | None:
    """An input and an output that show a transducer, if any do. An acceptor repeats all inputs, or none."""

    def is_silent(label: str) -> bool:
        return label == "0" or is_epsilon(label)

    if all(is_silent(output) for _, output in pairs):
        return None
    differing = (pair for pair in pairs if pair[0] != pair[1] and not all(map(is_epsilon, pair)))
    return next(differing, None)
