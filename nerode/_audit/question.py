"""What an audit asks: of which network, in which task, against what, and on which words."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from automata._shared.checks import whole_number
from automata.alphabet import Alphabet
from automata.dfa import DFA
from automata.errors import InputError
from automata.formats._internal import quoted
from automata.languages import Dyck
from automata.moore import Moore
from extract import Extraction, extract_dfa, extract_moore
from extract._diagnostics import (
    Acceptance,
    Classification,
    Domain,
    Prediction,
    Specification,
    TaskView,
    generated_language,
    statement_about,
)
from extract._extraction import DEFAULT_LENGTH, SampleLength, has_many_classes
from nerode._spec import read_regular, read_specification
from neural.network import as_oracle

_LONGEST_SAMPLED = 200  # A domain that ends later is extracted from shorter words, as if it had no end.


@dataclass(frozen=True)
class Question:
    """The checked arguments of ``audit``. The specification is minimal, and has the network's columns."""

    view: TaskView
    specification: Specification | None
    domain: Domain
    sample_length: int

    @classmethod
    def of(
        cls,
        network: Any,
        spec: object,
        within: object,
        min_length: int | None,
        max_length: int,
        threshold: float | None,
    ) -> Question:
        network = as_oracle(network)
        alphabet, longest = Alphabet(network.alphabet), whole_number("max_length", max_length, 1)
        specification = _specification(spec, alphabet)
        if isinstance(within, str | os.PathLike):
            within = _read(read_regular, within, alphabet)
        # Alone, max_length has always been the length of the sampled words, and longer ones have counted.
        has_end = (within is not None or min_length is not None) and max_length is not DEFAULT_LENGTH
        bounds: tuple[Any, int, int | None] = within, min_length or 0, longest if has_end else None

        machine = specification if isinstance(specification, DFA | Moore) else None
        every_word = DFA([[0] * len(alphabet)], [True], alphabet)
        statement = statement_about(network, machine or every_word, "equal", *bounds, threshold)
        view: TaskView
        if statement.threshold is not None:
            view = Prediction(network, statement.threshold)
        elif statement.task == "classes" or has_many_classes(network):
            view = Classification(network)
        else:
            view = Acceptance(network)
        if isinstance(specification, Dyck) and view.task != "accept":
            raise InputError(
                f"the task {view.task!r} needs a specification with states, and a Dyck language has none; "
                "bound its depth"
            )
        return cls(view, statement.specification if machine else specification, statement.domain, longest)

    def extractor(self, **options: Any) -> Callable[..., Extraction]:
        """What extracts this task's machine. A language model's is the DFA of the words that it generates."""
        view, domain = self.view, self.domain
        length = SampleLength(self.sample_length)
        if domain.max_length is not None and domain.max_length > _LONGEST_SAMPLED:
            length = DEFAULT_LENGTH
        if view.threshold is not None:
            language = generated_language(view.network, view.threshold)
            return partial(extract_dfa, language, max_length=length, prove=False, **options)
        return partial(
            extract_moore if view.task == "classes" else extract_dfa,
            view.network,
            within=domain.within,
            min_length=domain.min_length,
            max_length=domain.max_length if domain.max_length == length else length,
            **options,
        )


def _read(read: Callable[[str, Alphabet], Any], name: str | os.PathLike[str], alphabet: Alphabet) -> Any:
    if isinstance(name, os.PathLike):
        os.stat(name)  # A path must not pass for a pattern.
    return read(os.fspath(name), alphabet)


def _specification(spec: object, alphabet: Alphabet) -> Specification | None:
    if isinstance(spec, str | os.PathLike):
        spec = _read(read_specification, spec, alphabet)
    if spec is None or isinstance(spec, DFA | Moore):
        return spec
    if not isinstance(spec, Dyck):
        raise InputError(
            "spec must be a DFA, a Moore machine, a Dyck language, a name, a file or a pattern, "
            f"not {quoted(spec)}"
        )
    if set(spec.alphabet) != set(alphabet):
        raise InputError(f"the specification is over {spec.alphabet}, but the network reads {alphabet}")
    return spec
