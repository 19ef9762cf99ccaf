"""From the arguments of ``verify`` and ``check_certificate`` to the statement that they make."""

from __future__ import annotations

from typing import Any, get_args

from automata._shared.checks import real_number
from automata.alphabet import Alphabet
from automata.dfa import DFA
from automata.errors import InputError
from automata.moore import Moore
from automata.oracles._internal import declared_outputs
from extract._checker.claim import Relation, Statement
from extract._checker.domain import Domain, over
from neural._graph import Task
from neural.network import Network

DEFAULT_THRESHOLD = 0.01


def statement_about(
    network: Any,
    specification: DFA | Moore,
    relation: Relation = "equal",
    within: DFA | None = None,
    min_length: int = 0,
    max_length: int | None = None,
    threshold: float | None = None,
) -> Statement:
    """A model that has no answer for the empty word gets a statement that leaves it out."""
    if not isinstance(specification, DFA | Moore):
        raise InputError(
            f"a network is verified against a DFA or a Moore machine, not against {specification!r}"
        )
    if relation not in get_args(Relation):
        raise InputError(f"relation must be 'equal', 'subset' or 'superset', not {relation!r}")
    alphabet, task = Alphabet(network.alphabet), _task_of(network, specification)
    if threshold is not None and task != "next_symbol":
        raise InputError("threshold is for language models, which are wrapped with task='next_symbol'")
    if min_length == 0 and isinstance(network, Network):
        min_length = network.min_length
    domain = Domain.of(alphabet, within, min_length, max_length)
    if task == "classes":
        if relation != "equal":
            raise InputError(f"the relation {relation!r} has no meaning for classes; leave it out")
        machine, classes = _with_classes(network, specification, alphabet)
        return Statement(task, machine, relation, domain, classes)
    dfa = over(alphabet, _as_dfa(specification, task), "the DFA").minimize()
    if task == "accept":
        return Statement(task, dfa, relation, domain)
    if dfa.is_empty():
        raise InputError("the language is empty, so there is no word for a language model to continue")
    threshold = DEFAULT_THRESHOLD if threshold is None else real_number("threshold", threshold)
    if not 0 < threshold < 1:
        raise InputError(f"threshold is a probability above 0 and below 1, and not {threshold}")
    stops = network.logits([]).shape[1] > len(alphabet)
    return Statement(task, dfa, relation, domain, threshold=threshold, stops=stops)


def _task_of(network: Any, specification: DFA | Moore) -> Task:
    if isinstance(network, Network):
        return network.task
    has_classes = isinstance(specification, Moore) and not {*specification.output_alphabet} <= {0, 1}
    return "classes" if has_classes or declared_outputs(network) is not None else "accept"


def _as_dfa(specification: DFA | Moore, task: Task) -> DFA:
    if isinstance(specification, DFA):
        return specification
    if task == "accept" and {*specification.output_alphabet} <= {0, 1}:
        return specification.to_dfa()
    raise InputError(
        f"the network's task is {task!r}, which is verified against a DFA; "
        "a Moore machine needs a network with the task 'classes'"
    )


def _with_classes(
    network: Any, specification: DFA | Moore, alphabet: Alphabet
) -> tuple[Moore, tuple[int | str | None, ...]]:
    """The machine, and its output that each class stands for. None is any other answer of a bare oracle."""
    if isinstance(specification, DFA):
        specification = Moore.from_dfa(over(alphabet, specification, "the DFA"))
    if set(specification.alphabet) != set(alphabet):
        raise InputError(
            f"the machine reads {specification.alphabet}, but the network reads {alphabet}; "
            "give both the same symbols"
        )
    machine = specification.with_alphabet(alphabet).minimize()
    if not isinstance(network, Network):
        return machine, (*machine.output_alphabet, None)
    classes = tuple(network.output_alphabet or ())
    if strange := [output for output in machine.output_alphabet if output not in classes]:
        raise InputError(
            f"the machine has the output {strange[0]!r}, but the network's classes are 0 to "
            f"{len(classes) - 1}; give the machine the classes' numbers as its outputs"
        )
    return machine, classes
