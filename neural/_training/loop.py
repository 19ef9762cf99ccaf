"""The one training loop: batches, validation, history and the reasons to stop.

It drives an *engine*, which is the fused kernel or torch, and which trains one or more runs in step.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

import numpy as np
from torch import Tensor

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.clock import Deadline
from automata._shared.results import Result
from automata.errors import NerodeError
from automata.words import Words
from neural._training.recipe import Recipe
from neural._training.supervision import Task, ends_of

# Patience starts again when the validation loss falls by this fraction.
_PROGRESS = 0.01
# No working classifier has a loss near this. Bounded activations can keep it finite however far weights fly.
_HOPELESS_LOSS = 1e6
_NEGLIGIBLE = 40  # A logit this far behind adds nothing to a sum of exponentials.


class DivergenceError(NerodeError, ArithmeticError):
    """Training blew up: the loss or a weight is no longer a usable number."""


@dataclass(frozen=True)
class Validation(Result):
    """One entry of a training history.

    Attributes:
        seed: The run that this belongs to.
        step, epoch: How far training had come. An epoch is one pass over the training words.
        train_loss: The mean loss of the steps since the last entry, with every head's share.
        loss: The labels' loss on the validation words.
        accuracy: The share of the validation words that the network gets right.
        margin: The least distance of a labelled validation logit from 0, negative if one is wrong. With
            many classes, it is the least lead of the right class's logit over any other.
        watched: The accuracy on each data set of ``train``'s ``watch``.
    """

    seed: int
    step: int
    epoch: float
    train_loss: float
    loss: float
    accuracy: float
    margin: float
    watched: Mapping[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"step {self.step:,}: loss {self.loss:.3g}, validation accuracy {percent(self.accuracy)}"


# Hears of each validation, and of the most steps that there can be.
Report: TypeAlias = Callable[[Validation, int], object]


def percent(share: float) -> str:
    """Rounded down, so that 100% means no mistake."""
    return f"{math.floor(round(share * 1e4, 6)) / 100:g}%"


class Engine(Protocol):
    steps_at_once: int

    def advance(self, orders: Sequence[IntArray], cuts: IntArray, rates: FloatArray) -> FloatArray:
        """Take a step for each rate and return the losses ``[runs, steps]``.

        Run ``r`` learns in step ``i`` from the words ``orders[r][cuts[i]:cuts[i + 1]]``, longest first.
        """

    def logits(self, run: int, words: Words) -> FloatArray:
        """The label's logits, with a row for every prefix of every word."""

    def state(self, run: int) -> dict[str, Tensor]:
        """A copy of the ``state_dict`` of the classifier and its auxiliary heads."""


@dataclass
class SeedRun:
    """One seed's data, and what has become of it. The ``extra`` words count towards the margin."""

    seed: int
    rng: np.random.Generator
    task: Task
    validation: Task
    extra: Task | None
    watch: Mapping[str, Task]
    history: list[Validation] = field(default_factory=list)
    losses: list[FloatArray] = field(default_factory=list)
    kept: tuple[Validation, dict[str, Tensor]] | None = None
    stop_reason: str | None = None
    best_loss: float = math.inf
    best_accuracy: float = -1.0
    progress_step: int = 0

    @property
    def longest(self) -> int:
        tasks = (self.task, self.validation, *self.watch.values())
        return max(int(task.words.lengths.max()) for task in tasks)


def drive(
    engine: Engine,
    runs: Sequence[SeedRun],
    recipe: Recipe,
    stop_accuracy: float | None,
    deadline: Deadline,
    report: Report,
) -> None:
    """Train runs that have equally many words, until each has a ``stop_reason`` and ``kept`` weights."""
    size = len(runs[0].task.words)
    cuts = np.append(np.arange(0, size, min(recipe.batch_size, size), dtype=np.int64), size)
    per_epoch = len(cuts) - 1
    total, every = recipe._total_steps(per_epoch), recipe.validate_every or per_epoch
    if stop_accuracy is not None and stop_accuracy < 1:
        # Accuracy can jump by 20 points in one step, so partial training looks about every 64 words.
        every = min(every, max(1, 64 // recipe.batch_size))
    step, orders = 0, []
    while any(run.stop_reason is None for run in runs):
        within = step % per_epoch
        if within == 0:
            orders = [_shuffled(run, recipe.batch_size) for run in runs]
        n = min(engine.steps_at_once, per_epoch - within, every - step % every, total - step)
        losses = engine.advance(orders, cuts[within : within + n + 1], recipe._rates(step, step + n, total))
        step += n
        limit = "step_limit" if step == total else "time_limit" if deadline.expired else None
        for index, run in enumerate(runs):
            if run.stop_reason is not None:
                continue
            run.losses.append(losses[index])
            if not (finite := np.isfinite(losses[index])).all():
                raise _divergence(run, step - n + int(finite.argmin()) + 1, recipe)
            if limit or step % every == 0:
                entry = _validate(engine, index, run, step, step / per_epoch)
                if not entry.loss < _HOPELESS_LOSS:
                    raise _divergence(run, step, recipe)
                run.history.append(entry)
                report(entry, total)
                run.stop_reason = _stop_reason(run, entry, recipe, stop_accuracy) or limit
                if _worth_keeping(run, entry, recipe):
                    run.kept = entry, engine.state(index)


def _shuffled(run: SeedRun, batch_size: int) -> IntArray:
    """The words in a new random order, but longest first within each batch."""
    order = run.rng.permutation(len(run.task.words))
    lengths = run.task.words.lengths[order]
    batches = np.arange(len(order)) // min(batch_size, len(order))
    return order[np.argsort(batches * (lengths.max() + 1) - lengths, kind="stable")]


def _divergence(run: SeedRun, step: int, recipe: Recipe) -> DivergenceError:
    or_clip = ", or clip the gradient" if recipe.clip is None else ""
    return DivergenceError(
        f"training with seed {run.seed} diverged by step {step:,}, where the loss blew up; "
        f"lower the learning rate from {recipe.learning_rate:g}{or_clip}"
    )


@np.errstate(all="ignore")
def _scored(engine: Engine, index: int, task: Task) -> tuple[FloatArray, FloatArray]:
    """At each prefix, the right answer's lead over the best other, and the cross-entropy."""
    logits, right = engine.logits(index, task.words), task.targets[0].astype(np.int64)
    if logits.shape[1] == 1:  # A logit of exactly 0 rejects.
        lead = log_odds = (logits[:, 0] - np.float32(1e-30)) * (2 * task.targets[0] - 1)
    else:
        rows = np.arange(len(right))
        own = logits[rows, right]
        logits[rows, right] = -np.inf
        best = logits.max(axis=1)
        lead = own - best
        log_odds = lead - np.log(np.exp(np.maximum(logits - best[:, None], -_NEGLIGIBLE)).sum(axis=1))
    return lead, np.maximum(-log_odds, 0) + np.log1p(np.exp(-np.minimum(np.abs(log_odds), _NEGLIGIBLE)))


def _accuracy(leads: FloatArray, task: Task) -> float:
    return float(np.mean(leads[ends_of(task.words)] > 0))


def _validate(engine: Engine, index: int, run: SeedRun, step: int, epoch: float) -> Validation:
    task = run.validation
    leads, losses = _scored(engine, index, task)
    labelled = task.weights[0] > 0
    loss = float((losses[labelled] * task.weights[0][labelled]).sum(dtype=np.float64)) / len(task.words)
    margin = leads[labelled].min()
    if run.extra is not None:
        margin = min(margin, _scored(engine, index, run.extra)[0][run.extra.weights[0] > 0].min())
    watched = {name: _accuracy(_scored(engine, index, other)[0], other) for name, other in run.watch.items()}
    train_loss = float(np.concatenate(run.losses).mean(dtype=np.float64))
    run.losses.clear()
    return Validation(
        seed=run.seed,
        step=step,
        epoch=epoch,
        train_loss=train_loss,
        loss=loss,
        accuracy=_accuracy(leads, task),
        margin=float(margin),
        watched=watched,
    )


def _stop_reason(run: SeedRun, entry: Validation, recipe: Recipe, stop_accuracy: float | None) -> str | None:
    if stop_accuracy is not None and entry.accuracy >= stop_accuracy:
        return "accuracy"
    if recipe.margin is not None and entry.margin > recipe.margin:
        return "converged"
    if entry.accuracy > run.best_accuracy or entry.loss < run.best_loss * (1 - _PROGRESS):
        run.best_accuracy = max(run.best_accuracy, entry.accuracy)
        run.best_loss = min(run.best_loss, entry.loss)
        run.progress_step = entry.step
    if recipe.patience is not None and entry.step - run.progress_step >= recipe.patience:
        return "patience"
    return None


def _worth_keeping(run: SeedRun, entry: Validation, recipe: Recipe) -> bool:
    if recipe.patience is None or run.kept is None or run.stop_reason in ("accuracy", "converged"):
        return True
    best = run.kept[0]
    return (entry.accuracy, -entry.loss) > (best.accuracy, -best.loss)
