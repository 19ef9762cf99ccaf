"""Chains and mixtures as versioned JSON."""

from typing import Any

from automata._shared.files import PathLike, write_atomically
from automata.errors import FormatError, InputError
from automata.formats._json import check_document, dfa_from_dict, laid_out, member, read_document
from automata.formats._text import path_name, quoted
from automata.markov._chain import JSON_FORMAT, JSON_VERSION, EdgeMarkovChain
from automata.markov._mixture import Distribution, Mixture, parts_of


def read_chain(path: PathLike) -> Distribution:
    """The chain or mixture in a file. It is checked as if it had been built by hand."""
    document, place = read_document(path, JSON_FORMAT, JSON_VERSION), path_name(path)
    if "chains" not in document:
        return _chain(document, place)
    _refuse_other_keys(document, ("chains", "weights"), place)
    entries = member(document, "chains", list, place)
    chains = [_chain(entry, f"{place}, chain {number}") for number, entry in enumerate(entries, 1)]
    try:
        return Mixture(chains, document.get("weights"))
    except InputError as error:
        raise FormatError(f"{place}: {error}") from None


def write_chain(chain: Distribution, path: PathLike) -> None:
    """Save a chain or a mixture so that it reads back equal, to the last bit."""
    parts_of(chain)
    write_atomically(path_name(path), laid_out(chain.to_dict()) + "\n")


def _chain(document: Any, place: str) -> EdgeMarkovChain:
    check_document(document, JSON_FORMAT, JSON_VERSION, place)
    dfa = dfa_from_dict(member(document, "dfa", dict, place), f'{place}, "dfa"')
    by_states = "matrix" in document
    _refuse_other_keys(document, ("dfa", "length", *(["matrix"] if by_states else ["emit", "stop"])), place)
    rows, length = member(document, "matrix" if by_states else "emit", list, place), document.get("length")
    try:
        if by_states:
            return EdgeMarkovChain.from_matrix(dfa, rows, length=length)
        return EdgeMarkovChain(dfa, rows, document.get("stop"), length=length)
    except InputError as error:
        raise FormatError(f"{place}: {error}") from None


def _refuse_other_keys(document: dict[str, Any], known: tuple[str, ...], place: str) -> None:
    """A misspelt "weights" must not quietly give an even mixture."""
    for key in document:
        if key not in ("format", "version", *known):
            raise FormatError(f"{place}: {quoted(key)} does not belong here; the keys are {', '.join(known)}")
