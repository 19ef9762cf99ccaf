"""Training speed against torch: single steps, the size at which torch wins, and whole calls of ``train``.

A step is a forward pass, a backward pass and an update. Each peer starts from the same weights and sees the
same words, and must report the same losses. The peers get their batches ready-made; ours gathers its own.
"""

import argparse
import statistics
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from automata.datasets import Dataset
from automata.languages import parity, tomita
from automata.words import Words
from benchmarks._timing import machine, print_table, same_answer, side_by_side, timed
from neural import Classifier, Recipe, train
from neural._models import Architecture
from neural._training import TORCH_WINS_FROM, FusedEngine, TorchEngine, TrainingLoss, make_task

_TORCH_LAYERS = {"elman": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}
_PAPER_CELLS = ("lstm", "gru", "o2rnn", "mirnn")
_DEFAULT = Recipe()

_Steps = Callable[[int], Sequence[float]]


class _Problem:
    """One model and one batch of equally long words, with each contender's way to take steps on it."""

    def __init__(self, architecture: Architecture, length: int, recipe: Recipe) -> None:
        language, self.recipe, self.length = parity(), recipe, length
        self.data = Dataset.labelled(Words.random([length] * recipe.batch_size, language.alphabet), language)
        self.task = make_task(self.data, language.alphabet, ["prefix" if recipe.prefixes else "end"])
        self.build: Callable[[], Classifier] = partial(architecture.build, language.alphabet)

    def ours(self, fused: bool = True) -> _Steps:
        objective, recipe = TrainingLoss(self.build(), self.task, torch.Generator()), self.recipe
        engine = (
            FusedEngine(objective, self.task, recipe, self.length)
            if fused
            else TorchEngine([objective], [self.task], recipe, torch.device("cpu"))
        )

        def steps(n: int) -> Sequence[float]:
            order, cuts = np.tile(np.arange(recipe.batch_size), n), np.arange(n + 1) * recipe.batch_size
            return list(engine.advance([order], cuts, np.full(n, recipe.learning_rate))[0])

        return steps

    def peer(self) -> _Steps:
        """The training loop that one would write in torch, around its own layer where it has one."""
        model, recipe = self.build(), self.recipe
        tokens = torch.tensor(self.data.words.symbols).long().view(recipe.batch_size, -1)
        labels = torch.tensor(self.data.prefix_labels).float().view(recipe.batch_size, -1)
        start, one_hot = torch.zeros(len(tokens), 1, model.head.in_features), model.inputs.detach()[tokens]
        layer = _TORCH_LAYERS.get(model._architecture.cell)
        if layer is not None:
            weights = {f"{name}_l0": tensor for name, tensor in model.cell.named_parameters()}
            model.cell = layer(model.inputs.shape[1], model.head.in_features, batch_first=True)
            model.cell.load_state_dict(weights)
        tensors = list(model.parameters())
        optimizer = (
            torch.optim.Adam(tensors, recipe.learning_rate, (recipe.momentum, recipe.beta2))
            if recipe.optimizer == "adam"
            else torch.optim.SGD(tensors, recipe.learning_rate)
        )

        def loss() -> Tensor:
            inputs = nn.functional.embedding(tokens, model.inputs) if model.inputs.requires_grad else one_hot
            if layer is None:
                states = [model.start(len(tokens))]
                for x in inputs.unbind(1):
                    states.append(model.cell(x, states[-1]))
                hidden = torch.stack(states, 1)
            else:
                hidden = model.cell(inputs)[0]
            if not recipe.prefixes:
                return binary_cross_entropy_with_logits(model.head(hidden[:, -1]), labels[:, -1:])
            hidden = hidden if layer is None else torch.cat([start, hidden], 1)
            return binary_cross_entropy_with_logits(model.head(hidden)[..., 0], labels)

        def step() -> float:
            optimizer.zero_grad()
            value = loss()
            value.backward()
            if recipe.clip is not None:
                nn.utils.clip_grad_norm_(tensors, recipe.clip)
            optimizer.step()
            return value.item()

        return lambda n: [step() for _ in range(n)]


def _race(first: _Steps, second: _Steps, n: int, rounds: int) -> tuple[float, float]:
    """The seconds that a step takes on each side."""
    same_answer(np.allclose(first(3), second(3), rtol=2e-3), "the losses of three steps")
    times = side_by_side(partial(first, n), partial(second, n), rounds=rounds)
    return times[0] / n, times[1] / n


def _steps(quick: bool) -> None:
    # A small rate keeps every gradient alive, so that neither side is timed on zeros or denormals.
    recipe = Recipe(learning_rate=1e-3)
    cases = [(Architecture(cell, 8), 50, recipe) for cell in ("o2rnn", "mirnn", "lstm", "gru", "elman")]
    cases += [
        (Architecture("lstm", 50, 50), n, Recipe.named("robustness", learning_rate=1e-5)) for n in (19, 50)
    ]
    rows = []
    for architecture, length, recipe in cases:
        problem, layer = _Problem(architecture, length, recipe), _TORCH_LAYERS.get(architecture.cell)
        n = (5 if quick else 20) * (8 if recipe.batch_size == 1 else 1)
        ours, theirs = _race(problem.ours(), problem.peer(), n, 3 if quick else 7)
        embedded = f", embedding {architecture.embedding_size}" if architecture.embedding_size else ""
        rows.append(
            [
                f"{architecture.cell} {architecture.hidden_size}{embedded}",
                length,
                recipe.batch_size,
                "step loop" if layer is None else f"nn.{layer.__name__}",
                f"{theirs * 1e3:.2f}",
                f"{ours * 1e3:.3f}",
                f"{theirs / ours:.1f}x",
            ]
        )
    header = ["Model", "Length", "Batch", "Peer", "Peer, ms", "Fused, ms", "Speed-up"]
    print_table("One training step", header, rows)


def _sizes(sizes: Sequence[int], rounds: int) -> None:
    rows = []
    for cell, switch in TORCH_WINS_FROM.items():
        ratios, wins = dict.fromkeys(sizes, ""), f"above {sizes[-1]}"
        for size in sizes:
            problem = _Problem(Architecture(cell, size), 50, Recipe(learning_rate=1e-4))
            fused, in_torch = _race(problem.ours(), problem.ours(fused=False), 1, rounds)
            ratios[size] = f"{in_torch / fused:.2f}x"
            if in_torch < fused:
                wins = str(size)
                break
        rows.append([cell, *ratios.values(), wins, switch])
    header = ["Cell", *map(str, sizes), "torch first wins at", "Default switches at"]
    print_table(
        "Speed-up of the fused path over the torch path, by hidden size (length 50, batch 64)", header, rows
    )


def _whole_runs(languages: Sequence[int], seeds: int) -> None:
    train("tomita1")  # Loads the kernels.
    rows, perfect, shares = [], 0, []
    for number in languages:
        size = 2 * tomita(number).n_states
        peer = _Problem(Architecture("lstm", size), 50, _DEFAULT).peer()
        peer(3)
        row: list[object] = [number]
        times, peer_times = [], []
        for cell in _PAPER_CELLS:
            calls = [timed(partial(train, tomita(number), cell, seed=seed)) for seed in range(seeds)]
            peer_times.append(timed(partial(peer, 25))[0] * 20)
            times += [seconds for seconds, _ in calls]
            right = sum(run.accuracy == 1 for _, run in calls)
            perfect += right
            row.append(f"{right}/{seeds}")
        budget = statistics.median(peer_times)
        rows.append([*row, f"{statistics.median(times):.2f}", f"{budget:.2f}"])
        shares += [seconds / budget for seconds in times if number in (3, 5, 6, 7)]
    header = ["Tomita", *_PAPER_CELLS, "Median train call, s", "500 nn.LSTM steps (from 100), s"]
    print_table("Runs with the defaults that reach 100% on validation", header, rows)
    print(f"\n{perfect} of {len(languages) * len(_PAPER_CELLS) * seeds} runs reached 100%.")
    hard = ", ".join(str(number) for number in languages if number in (3, 5, 6, 7))
    print(f"On Tomita {hard} the median call took {statistics.median(shares):.2f} of 500 nn.LSTM steps.")


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks training", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer sizes, languages and seeds")
    parser.add_argument("--only", choices=["steps", "sizes", "runs"], help="one of the three tables")
    options = parser.parse_args(arguments)
    torch.set_num_threads(1)
    print(machine("torch"))
    if options.only in (None, "steps"):
        _steps(options.quick)
    if options.only in (None, "sizes"):
        _sizes(*(([32, 128], 1) if options.quick else ([64, 128, 192, 224, 256, 384, 448, 512, 640, 768], 3)))
    if options.only in (None, "runs"):
        _whole_runs(*(([3], 1) if options.quick else (range(1, 8), 5)))
