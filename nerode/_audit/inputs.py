"""The arguments of ``audit``: what they mean, and what it takes to repeat a run with them."""

import hashlib
import os
import platform
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import metadata
from typing import Any

import numpy as np

from automata.alphabet import Alphabet, Word, WordLike
from automata.datasets import Dataset
from automata.dfa import DFA
from automata.errors import InputError, UnknownSymbolError
from automata.formats import Samples, read_samples
from automata.formats._internal import UNLABELLED, quoted
from automata.languages import Dyck
from automata.words import Words
from nerode._spec import read_language

_LIBRARIES = ("nerode", "numpy", "numba", "scipy", "torch", "scikit-learn", "minisom")


def language_of(spec: object, alphabet: Alphabet) -> DFA | Dyck | None:
    if spec is None:
        return None
    if isinstance(spec, os.PathLike):
        os.stat(spec)  # A path must not pass for a pattern.
    if isinstance(spec, str | os.PathLike):
        spec = read_language(os.fspath(spec), alphabet)
    if not isinstance(spec, DFA | Dyck):
        raise InputError(
            f"spec must be a DFA, a Dyck language, a name, a file or a pattern, not {quoted(spec)}"
        )
    with suppress(UnknownSymbolError):
        if isinstance(spec, DFA):
            return spec.with_alphabet(alphabet).minimize()
        if set(spec.alphabet) == set(alphabet):
            return spec
    raise InputError(f"the specification is over {spec.alphabet}, but the network reads {alphabet}")


def samples_of(data: Any, alphabet: Alphabet) -> Samples | None:
    if data is None:
        return None
    if isinstance(data, Mapping):
        data = list(data), list(data.values())
    if isinstance(data, tuple) and len(data) == 2 and not isinstance(data[1], str):
        data = Dataset(Words.of(data[0], alphabet), data[1])
    if isinstance(data, str | os.PathLike):
        samples = read_samples(data, alphabet=alphabet)
    else:
        words = Words.of(getattr(data, "words", data), alphabet)
        samples = Samples(words, getattr(data, "labels", np.full(len(words), UNLABELLED)))
    if not len(samples):
        raise InputError(f"{argument_name(data)} holds no words")
    return samples


def words_of(words: Iterable[WordLike], alphabet: Alphabet) -> list[Word]:
    if isinstance(words, str):
        raise InputError(f"words must be a list of words, not {quoted(words)}; put a single word in a list")
    return list(
        Words.of([alphabet.parse(word) if isinstance(word, str) else word for word in words], alphabet)
    )


def model_name(network: Any) -> str:
    module = getattr(network, "module", None)
    return type(network if module is None else module).__name__


def argument_name(argument: object) -> str | None:
    if isinstance(argument, str | os.PathLike):
        return str(os.fspath(argument))
    if isinstance(argument, Dyck):
        return f"Dyck-{argument.k}"
    return None if argument is None else f"the given {type(argument).__name__}"


def digests(*arguments: object) -> dict[str, str]:
    """The SHA-256 of each argument that names a file."""
    found = {}
    for path in arguments:
        if isinstance(path, str | os.PathLike) and os.path.isfile(path):
            with open(path, "rb") as file:
                found[str(os.fspath(path))] = hashlib.file_digest(file, "sha256").hexdigest()
    return found


def versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "system": f"{platform.system()} {platform.machine()}"}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found
