"""The arguments that a forward function takes after its input: lengths, a mask, a hidden state."""

from __future__ import annotations

import inspect
import re
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from automata.errors import InputError
from neural._running.devices import CPU, placement

_ROLES = {
    "lengths": re.compile(r"(?!max|min).*len(s|gths?)?|ls?|n|sizes"),
    "mask": re.compile(r"(\w+_)?masks?"),
    "state": re.compile(r"(\w+_)?(h|hc|hx|h_?0|hid|hidden|states?|carry|memory)(_\w+)?|s"),
}
_MAKES_STATE = re.compile(r"(get_)?(init|initial|begin|zero)_?(hidden|state|hidden_?state)s?")


@dataclass(frozen=True)
class Arguments:
    """How to fill them in. Words are never padded, so a mask has one value throughout."""

    lengths_on: torch.device = CPU
    """Packing wants the lengths on the CPU, and a mask wants them beside the words."""
    mask_value: bool | float = True

    def of(self, function: Any, ids: Tensor, time_first: bool) -> dict[str, Any]:
        batch, time = ids.shape
        arguments: dict[str, Any] = {}
        for name, role in roles(function).items():
            if role == "lengths":
                arguments[name] = torch.full((batch,), time, dtype=torch.int64, device=self.lengths_on)
            elif role == "mask":
                shape = (time, batch) if time_first else (batch, time)
                arguments[name] = torch.full(shape, self.mask_value, device=ids.device)
            else:
                arguments[name] = _fresh_state(_owner(function), batch)
        return arguments

    def assumptions(self, function: Any) -> list[str]:
        masks = [name for name, role in roles(function).items() if role == "mask"]
        return [f"{name} is {self.mask_value} at every symbol of a word" for name in masks]

    @staticmethod
    def state_name(function: Any) -> str:
        return next(name for name, role in roles(function).items() if role == "state")


def _owner(function: Any) -> Any:
    return function.module if isinstance(function, nn.DataParallel) else function


def roles(function: Any) -> dict[str, str]:
    """The role of each argument to fill in. An optional mask is left out, as that means no padding."""
    owner = _owner(function)
    try:
        signature = inspect.signature(owner.forward if isinstance(owner, nn.Module) else owner)
    except (TypeError, ValueError):
        return {}
    found = {}
    for name, parameter in list(signature.parameters.items())[1:]:
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        role = next((role for role, pattern in _ROLES.items() if pattern.fullmatch(name.lower())), None)
        required = parameter.default is parameter.empty
        if role is None and required:
            raise InputError(
                f"it needs an argument {name!r}, which is not the lengths, a mask or a hidden state"
            )
        if role is not None and (required or (parameter.default is None and role != "mask")):
            found[name] = role
    return found


def _fresh_state(module: Any, batch: int) -> Any:
    """What the module's own ``init_hidden`` or the like gives, or None if it has no such method."""
    names = [name for name in dir(type(module)) if _MAKES_STATE.fullmatch(name.lower())]
    make = getattr(module, names[0]) if names else None
    if not inspect.ismethod(make):
        return None
    device, parameters = placement(module)[0], inspect.signature(make).parameters
    options = {"device": device} if "device" in parameters else {}

    def widened(part: Tensor) -> Tensor:
        rows: Tensor = torch.atleast_2d(part)
        return rows[..., :1, :].expand(*rows.shape[:-2], batch, -1).contiguous()

    takes_batch = len(parameters) > len(options)
    state = make(batch, **options) if takes_batch else tree_map_only(Tensor, widened, make(**options))
    return tree_map_only(Tensor, lambda part: part.to(device), state)
