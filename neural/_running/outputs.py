"""Turning a model's outputs into logits. Nothing here needs torch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, cast, get_args

import numpy as np
from numpy.typing import NDArray

from automata._shared.arrays import FloatArray
from automata._shared.results import counted
from automata.errors import InputError
from neural._graph import Task
from neural._running.tokens import Tokens

Scale: TypeAlias = Literal["logits", "probabilities", "log-probabilities"]

LEAST_PROBABILITY = float(np.finfo(np.float32).tiny)

TASK_CHOICES = (
    "give task='classes' (--task classes) for a classifier with many classes, "
    "or task='next_symbol' (--task next_symbol) for a language model"
)


def to_numpy(array: Any) -> NDArray[Any]:
    """An array's values on the host. NumPy has no bfloat16, so torch's narrow floats are widened."""
    if not hasattr(array, "element_size"):
        return np.asarray(array)
    if array.is_floating_point() and array.element_size() < 4:
        array = array.float()
    return np.asarray(array.numpy(force=True))


@dataclass(frozen=True)
class Readout:
    """How to read a model's outputs.

    Attributes:
        columns: For a language model, the outputs that stand for the symbols, and then the one for stopping.
    """

    task: Task = "accept"
    accept_class: int = 1
    scale: Scale = "logits"
    columns: tuple[int, ...] | None = None

    @classmethod
    def of(cls, task: Task, accept_class: int, tokens: Tokens) -> Readout:
        if accept_class not in (0, 1):
            raise InputError(
                f"accept_class is the class that means a member, 0 or 1, and not {accept_class!r}"
            )
        if accept_class != 1 and task != "accept":
            raise InputError(f"accept_class has no meaning for the task {task!r}; leave it out")
        stop = () if tokens.stop is None else (tokens.stop,)
        return cls(task, int(accept_class), columns=(*tokens.ids, *stop) if task == "next_symbol" else None)

    def check_width(self, width: int) -> None:
        """Refuse a model that gives so many outputs a word, if the task needs another number."""
        if self.task == "accept" and width > 2:
            raise InputError(f"it gives {width:,} logits a word, and not one or two; {TASK_CHOICES}")
        if self.task == "classes" and width < 2:
            raise InputError("it gives one logit a word, so it has no classes; leave out task")
        if self.columns is not None and max(self.columns) >= width:
            raise InputError(
                f"it gives {width:,} logits a position, so there is none for token {max(self.columns)}; "
                "a token's id must be its column among the logits too"
            )

    def assumptions(self, width: int) -> list[str]:
        if self.task == "accept" and self.scale != "logits":
            return [f"the outputs are {self.scale}, and a probability above 0.5 accepts"]
        sentences = [] if self.scale == "logits" else [f"the outputs are {self.scale}"]
        if self.columns is not None and (others := width - len(self.columns)):
            sentences.append(
                f"probabilities are shared out without the {counted(others, 'other token')} "
                "that the model has a logit for, however likely it finds them"
            )
        return sentences

    def chosen(self, outputs: NDArray[Any]) -> NDArray[Any]:
        """The outputs that count, along the last axis."""
        return outputs if self.columns is None else outputs[..., list(self.columns)]

    def logits(self, outputs: Any) -> FloatArray:
        """A table of outputs with one row a word, in the form of ``Network.logits``."""
        values = self.chosen(to_numpy(outputs)).astype(np.float64)
        if self.scale == "log-probabilities" and values.shape[1] == 1:
            values = np.hstack([np.log(np.maximum(-np.expm1(values), LEAST_PROBABILITY)), values])
        elif self.scale == "probabilities":
            shares = values if values.shape[1] > 1 else np.hstack([1 - values, values])
            values = np.log(np.maximum(shares, LEAST_PROBABILITY))
        return standardized(values, self.task) * (1 if self.accept_class else -1)


def standardized(logits: FloatArray, task: Task) -> FloatArray:
    """Only the differences of logits have a meaning, so take the margin of two, or make the greatest 0."""
    if task == "accept" and logits.shape[1] == 1:
        return logits
    with np.errstate(invalid="ignore"):
        if task != "accept":
            return np.asarray(logits - logits.max(axis=1, keepdims=True))
        return logits[:, 1:] - logits[:, :1]


def checked_task(task: str) -> Task:
    if task not in get_args(Task):
        raise InputError(f"task is 'accept', 'classes' or 'next_symbol', and not {task!r}")
    return cast(Task, task)


class UnclearScale(InputError):
    """A model's outputs could be logits or probabilities."""


def require_logits(values: FloatArray) -> None:
    """Refuse single outputs that may be probabilities, which read as logits would accept every word."""
    if np.all((values >= 0) & (values <= 1)) and np.any((values > 0) & (values < 1)):
        raise UnclearScale("every output lies between 0 and 1; pass probabilities=True, or False for logits")


def are_shares(values: FloatArray) -> bool:
    """Whether every row is a distribution, as a softmax gives."""
    return bool(values.min() >= 0 and np.allclose(values.sum(axis=-1), 1, atol=0.02))
