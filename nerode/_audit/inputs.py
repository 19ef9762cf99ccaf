"""The arguments of ``audit``: what they mean, and what it takes to repeat a run with them."""

import hashlib
import os
import platform
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import metadata
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from automata.alphabet import Alphabet, Word, WordLike
from automata.errors import InputError
from automata.formats import Samples, read_samples
from automata.formats._internal import UNLABELLED, quoted
from automata.languages import Dyck
from automata.oracles._internal import output_array
from automata.words import Words
from neural._graph import Task

_LIBRARIES = ("nerode", "numpy", "numba", "scipy", "torch", "scikit-learn", "minisom")


class GivenWords(NamedTuple):
    """The user's words, each with a class, or 1 or 0, or ``UNLABELLED``."""

    words: Words
    labels: NDArray[Any]


def given_words_of(data: Any, alphabet: Alphabet, task: Task) -> GivenWords | None:
    if data is None:
        return None
    if isinstance(data, Mapping):
        data = list(data), list(data.values())
    elif isinstance(data, str | os.PathLike):
        return _checked(read_samples(data, alphabet=alphabet), argument_name(data), alphabet, task)
    if isinstance(data, tuple) and len(data) == 2 and not isinstance(data[1], str):
        data = GivenWords(*data)
    return _checked(data, "the data", alphabet, task)


def _checked(data: Any, name: str | None, alphabet: Alphabet, task: Task) -> GivenWords:
    if not len(words := Words.of(getattr(data, "words", data), alphabet)):
        raise InputError(f"{name} holds no words")
    labels = getattr(data, "labels", np.full(len(words), UNLABELLED))
    if task != "classes":
        return GivenWords(words, Samples(words, labels).labels)
    if len(classes := output_array("labels", labels)) != len(words):
        raise InputError(f"there are {len(words):,} words, but {len(classes):,} labels")
    return GivenWords(words, classes)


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
