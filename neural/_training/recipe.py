"""Recipes: how a network is initialized and optimized, and when its training stops."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from automata._shared.arrays import FloatArray
from automata._shared.checks import real_number, whole_number
from automata._shared.results import Result
from automata.errors import InputError

_CHOICES = {
    "optimizer": ("adam", "sgd"),
    "schedule": ("constant", "one-cycle"),
    "initialization": ("xavier", "torch"),
}


@dataclass(frozen=True, kw_only=True)
class Recipe(Result):
    """The settings of an optimization. ``Recipe()`` is the default one, and ``named`` gives the papers'.

    Attributes:
        optimizer: ``"adam"`` or ``"sgd"``, each as in torch.
        learning_rate: The rate of the first step.
        schedule: ``"constant"``, or ``"one-cycle"``: up to 25 times the rate over the first 30% of the
            steps, and then down to almost 0.
        momentum: SGD's momentum, or Adam's β₁.
        beta2: Adam's β₂.
        clip: The largest norm of the gradient, or None.
        batch_size: Words a step.
        initialization: ``"torch"``'s own, or ``"xavier"`` weights with biases of 1.
        prefixes: Whether ``train`` labels every prefix when it is not told and a language is known.
        prefix_decay: Within a word, the label of the prefix of length ``t`` has a weight proportional to
            ``(t + 1) ** -prefix_decay``. Short prefixes are learned first, and lead off the plateau.
        max_steps, epochs: Training ends at whichever comes first. One of them may be None.
        validate_every: Steps between validations, or None for once an epoch.
        margin: Stop once every labelled validation logit is this far on the right side of 0. None goes on.
        patience: Stop after this many steps without progress on validation, and keep the best weights.
            None goes on, and keeps the last weights.

    >>> Recipe.named("robustness", epochs=8).batch_size
    1
    """

    optimizer: str = "adam"
    learning_rate: float = 0.03
    schedule: str = "constant"
    momentum: float = 0.9
    beta2: float = 0.99
    clip: float | None = 1.0
    batch_size: int = 64
    initialization: str = "torch"
    prefixes: bool = True
    prefix_decay: float = 1.0
    max_steps: int | None = 15_000
    epochs: int | None = None
    validate_every: int | None = 100
    margin: float | None = 6.0
    patience: int | None = 3_000

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be {' or '.join(choices)}, not {getattr(self, name)!r}")
        real_number("learning_rate", self.learning_rate, 0, 1e30)
        real_number("prefix_decay", self.prefix_decay, 0, 2)
        whole_number("batch_size", self.batch_size, 1)
        for name in ("momentum", "beta2"):
            if real_number(name, getattr(self, name), 0, 1) == 1:
                raise InputError(f"{name} must be less than 1")
        for name in ("clip", "margin"):
            if getattr(self, name) is not None:
                real_number(name, getattr(self, name))
        for name in ("max_steps", "epochs", "validate_every", "patience"):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name), 1)
        if self.clip == 0:
            raise InputError("a clip of 0 would erase every gradient; use None for no clipping")
        if self.max_steps is None and self.epochs is None:
            raise InputError("a recipe needs max_steps or epochs, or training might never end")

    @staticmethod
    def named(name: str, **changes: Any) -> Recipe:
        """The recipe ``"default"``, ``"stability"`` or ``"robustness"``, with any changes."""
        if not isinstance(name, str) or name not in _NAMED:
            raise InputError(f"there is no recipe called {name!r}; choose from {', '.join(_NAMED)}")
        return dataclasses.replace(_NAMED[name], **changes)

    def _total_steps(self, steps_per_epoch: int) -> int:
        limits = (self.max_steps, None if self.epochs is None else self.epochs * steps_per_epoch)
        return min(limit for limit in limits if limit is not None)

    def _rates(self, first: int, last: int, total: int) -> FloatArray:
        """The learning rates of some of ``total`` steps. The cycle is torch's ``OneCycleLR``."""
        if self.schedule == "constant":
            return np.full(last - first, float(self.learning_rate))
        steps, top = np.arange(first, last), max(0.3 * total - 1, 1.0)
        phase = np.where(steps <= top, 1 - steps / top, (steps - top) / max(total - 1 - top, 1.0))
        low = np.where(steps <= top, 1.0, 1e-4)
        rates: FloatArray = self.learning_rate * (low + (25 - low) * (1 + np.cos(math.pi * phase)) / 2)
        return rates


_NAMED = {
    "default": Recipe(),
    "stability": Recipe(
        optimizer="sgd",
        learning_rate=0.01,
        schedule="one-cycle",
        clip=None,
        batch_size=2048,
        initialization="xavier",
        prefix_decay=0.0,
        validate_every=10,
        margin=None,
        patience=1000,
    ),
    "robustness": Recipe(
        optimizer="sgd",
        learning_rate=0.01,
        momentum=0.0,
        clip=None,
        batch_size=1,
        prefixes=False,
        prefix_decay=0.0,
        max_steps=None,
        epochs=20,
        validate_every=None,
        margin=None,
        patience=None,
    ),
}
