"""Which of a checkpoint's matrices make its head, and in what order."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from itertools import pairwise

from torch import Tensor

from automata.errors import InputError

EMBEDDING = re.compile("emb|encoder|lookup|wte|tok", re.IGNORECASE)
WRAP_IT = "build the module yourself and pass it to wrap, or name it as file.py:factory"

_HEAD = re.compile("fc|out|head|class|cls|lin|decoder|dense|proj|pred", re.IGNORECASE)
_NUMBERED = re.compile(r"(?P<owner>.*\.|)(?P<place>[0-9]+)\.weight")


def bias_of(name: str) -> str:
    return name.removesuffix("weight") + "bias"


def head_names(tensors: Mapping[str, Tensor], width: int, input_width: int) -> list[str]:
    """The weights of the linear layers that lead on from a state of ``width`` units."""
    shapes = {name: t.shape for name, t in tensors.items() if t.ndim == 2 and name.endswith("weight")}
    # An embedding looks like a linear layer with no bias, and its name may tell.
    tables = {name for name in shapes if shapes[name][1] == input_width and bias_of(name) not in tensors}
    tables -= {name for name in tables if len(tensors[name]) == 1}
    linear = [name for name in shapes if name not in tables]
    if not any(shapes[name][1] == width for name in linear):
        fitting = [name for name in shapes if name in tables and shapes[name][1] == width]
        linear += _bare_heads(fitting, lambda name: shapes[name][0])

    chain: list[str] = []
    while following := [name for name in linear if name not in chain and shapes[name][1] == width]:
        square = [name for name in following if shapes[name][0] == width]
        if not square and len(following) > 1:
            listed = ", ".join(f"{name} {list(shapes[name])}" for name in following)
            raise InputError(
                f"it needs one linear head from {width} units, and has {listed}; name the others in ignore"
            )
        chain.append((square or following)[0])
        width = shapes[chain[-1]][0]
    if not chain:
        raise InputError(f"it needs one linear head from {width} units, and has none; {WRAP_IT}")
    return chain


def _bare_heads(names: list[str], rows: Callable[[str], int]) -> list[str]:
    """Of matrices that could as well be the embedding, those that are likelier the head."""
    named_so = [name for name in names if _HEAD.search(name) and not EMBEDDING.search(name)]
    pairs = [name for name in names if rows(name) == 2]
    others = [name for name in names if _HEAD.search(name) or not EMBEDDING.search(name)]
    likeliest = [name for name in named_so if name in pairs] or named_so or pairs or others
    if len(likeliest) > 1:
        raise InputError(f"cannot tell which of {' and '.join(likeliest)} is the linear head; {WRAP_IT}")
    return likeliest


def are_adjacent(names: list[str]) -> bool:
    """Whether layers are numbered as in an ``nn.Sequential`` that has nothing between them."""
    return all(_successor(name) == following for name, following in pairwise(names))


def _successor(name: str) -> str | None:
    match = _NUMBERED.fullmatch(name)
    return match and f"{match['owner']}{int(match['place']) + 1}.weight"
