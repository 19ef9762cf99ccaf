"""The names of states, which are for people: no algorithm looks at them."""

from collections.abc import Hashable, Iterable
from typing import TypeAlias

Names: TypeAlias = tuple[str, ...]


def names_of(values: Iterable[Hashable], n_states: int) -> Names | None:
    """A printable name for each state. A state past the values is an added dead one.

    There are none if the values' texts are not distinct, or are just the states' numbers.
    """
    names = [name_of(value) for value in values]
    if len(set(names)) < len(names) or all(name == str(state) for state, name in enumerate(names)):
        return None
    if len(names) < n_states:
        taken, dead = set(names), "dead"
        while dead in taken:
            dead += "'"
        names.append(dead)
    return tuple(names)


def name_of(value: Hashable) -> str:
    if isinstance(value, frozenset):  # Its own text has an order that changes from run to run.
        return "{" + ", ".join(sorted(map(name_of, value))) + "}"
    if type(value) is tuple:
        return "(" + ", ".join(map(name_of, value)) + ")"
    text = str(value)
    return (text or "ε") if text.isprintable() and text == text.strip() else repr(text)
