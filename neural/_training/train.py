"""``train`` and ``train_many``."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from automata._shared.checks import real_number, whole_number
from automata._shared.clock import Deadline
from automata._shared.results import Result
from automata.alphabet import Alphabet, Symbol
from automata.datasets import Dataset, Splits
from automata.errors import InputError
from automata.words import Words
from neural._models.classifier import Architecture, Classifier, network_of, seeded, with_head
from neural._running.devices import CPU, resolve_device
from neural._training import prepare
from neural._training.fused.engine import FusedEngine
from neural._training.loop import Engine, Report, SeedRun, Validation, drive, percent
from neural._training.loss import TrainingLoss
from neural._training.recipe import Recipe
from neural._training.supervision import Auxiliary, Supervision, Task, make_task, parse
from neural._training.torch_engine import TorchEngine, can_stack
from neural.network import Network
from neural.protocols import Inspectable

# The hidden size from which torch is faster on one thread of a Xeon, by ``python -m benchmarks training``.
TORCH_WINS_FROM = {"elman": 512, "lstm": 256, "gru": 384, "o2rnn": 256, "mirnn": 512}

_WHY = {
    "converged": "converged",
    "accuracy": "reached the accuracy asked for",
    "patience": "stopped improving",
    "step_limit": "reached the recipe's last step",
    "time_limit": "ran out of time",
}


@dataclass(frozen=True, eq=False)
class Training(Result):
    """A trained network, and how it came about.

    Attributes:
        network: The network, without its auxiliary heads. ``network.module`` is a ``Classifier``.
        stop_reason: ``"converged"``, ``"accuracy"``, ``"patience"``, ``"step_limit"`` or ``"time_limit"``.
        accuracy: Its accuracy on the validation words. That is a sample: ``extract.verify`` can prove more.
        steps: The steps taken.
        kept_step: The step whose weights the network has. With ``patience`` it may be an earlier one.
        backend: ``"fused"`` or ``"torch"``.
        history: One entry for each validation.
        notes: How the data depart from the request, as they must for a sparse language.
        data: The training and validation words.
        state_network: With the supervision ``"ssas"``, the same recurrence under its state head: a network
            whose classes are the states of ``data.language``. Otherwise None.
    """

    network: Network = field(metadata={"json": False})
    cell: str
    hidden_size: int
    n_parameters: int
    seed: int
    stop_reason: str
    accuracy: float
    steps: int
    kept_step: int
    backend: str
    recipe: Recipe = field(repr=False)
    history: tuple[Validation, ...] = field(repr=False)
    notes: tuple[str, ...]
    data: Splits = field(repr=False, metadata={"json": False})
    state_network: Network | None = field(default=None, repr=False, metadata={"json": False})

    def __str__(self) -> str:
        kept = f" (kept step {self.kept_step:,})" if self.kept_step != self.steps else ""
        return (
            f"{self.cell} of hidden size {self.hidden_size} ({self.n_parameters:,} parameters), "
            f"seed {self.seed}: {_WHY[self.stop_reason]} after {self.steps:,} steps{kept}\n"
            f"validation accuracy {percent(self.accuracy)} on {len(self.data.validation):,} words"
        ) + "".join(f"\nnote: {note}" for note in self.notes)


def train(
    language: Any,
    cell: str = "gru",
    hidden_size: int | None = None,
    seed: int = 0,
    *,
    supervision: Supervision | None = None,
    recipe: str | Recipe = "default",
    embedding_size: int | None = None,
    input_size: int | None = None,
    alphabet: Iterable[Symbol] | None = None,
    validation: Any = None,
    watch: Mapping[str, Any] | None = None,
    stop_accuracy: float | None = None,
    initial: Network | Classifier | Inspectable | None = None,
    extra: Any = None,
    tighten: float = 0.0,
    backend: str = "auto",
    device: str | torch.device | None = None,
    time_limit: float | None = None,
    progress: bool | Callable[[Validation], object] = False,
) -> Training:
    """Train a recurrent classifier. Without a time limit, the same arguments give the same network.

    A step costs O(symbols in the batch × parameters). The first call on a machine compiles the kernel.

    Args:
        language: A DFA, a Dyck language, a Moore machine or a built-in name, from which the seed draws the
            words; ``Splits``; or labelled words, of which a tenth are held out: a ``Dataset``, ``Samples``,
            a pair ``(words, labels)`` or a dict. A Moore machine gives a network with many classes.
        cell: ``"elman"``, ``"lstm"``, ``"gru"``, ``"o2rnn"``, ``"mirnn"``, or a registered name.
        hidden_size: By default twice the states of the minimal DFA, at most 128; with no DFA, 32.
            A Moore machine gets twice its states too, but at least 32.
        seed: Fixes the words, the first weights and the order of the batches.
        supervision: ``"end"`` or ``"prefix"``, ``"ssas"``, ``"count"``, an ``Auxiliary``, or a list of
            these. The labels count only at the end of a word unless ``"prefix"`` is among them. By default
            the recipe decides.
        recipe: A ``Recipe``, or the name of one.
        embedding_size, input_size: As for ``Classifier``. Inputs are one-hot by default.
        alphabet: The symbols, if the words or the DFA do not show them all.
        validation: Labelled words to validate on, in place of held-out ones.
        watch: Labelled words by name. The history records the accuracy on each, and nothing else uses them.
        stop_accuracy: Stop as soon as the validation accuracy reaches this, for a partly trained network.
        initial: Go on from a copy of this network, with its cell and sizes and a new optimizer.
        extra: More words to train on, such as counterexamples: labelled, or a plain list if the language
            is known. Training does not count as converged until they are right too.
        tighten: The weight of a penalty on the squared distance of each hidden state from a centre that
            all prefixes with its DFA state share.
        backend: ``"fused"``, ``"torch"``, or ``"auto"`` for the faster of those that can do the job.
        device: Where to train, and where the network stays. By default the CPU.
        time_limit: Seconds, not counting compilation.
        progress: True for a bar on stderr, or a function that gets each entry of the history.

    >>> run = train("tomita4", cell="o2rnn")
    >>> run.stop_reason, run.network.query(["0010", "1000"]).tolist()
    ('converged', [True, False])
    """
    return _Request(
        language,
        cell,
        hidden_size,
        supervision=supervision,
        recipe=recipe,
        embedding_size=embedding_size,
        input_size=input_size,
        alphabet=alphabet,
        validation=validation,
        watch=watch,
        stop_accuracy=stop_accuracy,
        initial=initial,
        extra=extra,
        tighten=tighten,
        backend=backend,
        device=device,
        time_limit=time_limit,
        progress=progress,
    ).fulfil([seed])[0]


def train_many(
    language: Any,
    cell: str = "gru",
    hidden_size: int | None = None,
    seeds: Iterable[int] = range(10),
    **options: Any,
) -> list[Training]:
    """Train one network for each seed, with the options of ``train``. A time limit is for all together.

    In torch, and so on a GPU, the seeds train as one stacked batch. Each still has the words, first weights,
    batches and stopping point that ``train`` would give it, and so the same network up to rounding.
    """
    if not isinstance(seeds, Iterable):
        raise InputError(f"seeds must be a list of whole numbers, such as range(10), not {seeds!r}")
    return _Request(language, cell, hidden_size, **options).fulfil(list(seeds))


@dataclass
class _Trainee:
    data: Splits
    objective: TrainingLoss
    run: SeedRun


@dataclass
class _Request:
    """The arguments of ``train``, less the seed."""

    language: Any
    cell: str
    hidden_size: int | None
    supervision: Supervision | None = None
    recipe: str | Recipe = "default"
    embedding_size: int | None = None
    input_size: int | None = None
    alphabet: Iterable[Symbol] | None = None
    validation: Any = None
    watch: Mapping[str, Any] | None = None
    stop_accuracy: float | None = None
    initial: Network | Classifier | Inspectable | None = None
    extra: Any = None
    tighten: float = 0.0
    backend: str = "auto"
    device: str | torch.device | None = None
    time_limit: float | None = None
    progress: bool | Callable[[Validation], object] = False

    def __post_init__(self) -> None:
        self._deadline = Deadline(self.time_limit)
        self._recipe = self.recipe if isinstance(self.recipe, Recipe) else Recipe.named(self.recipe)
        self._kinds = None if self.supervision is None else parse(self.supervision)
        self._device = resolve_device(self.device)
        self.alphabet = None if self.alphabet is None else Alphabet(self.alphabet)
        real_number("tighten", self.tighten, 0, 1e30)
        if self.stop_accuracy is not None:
            real_number("stop_accuracy", self.stop_accuracy, 0, 1)
        if self.backend not in ("auto", "fused", "torch"):
            raise InputError(f"backend must be auto, fused or torch, not {self.backend!r}")
        if not isinstance(self.watch, Mapping | None):
            raise InputError("watch must be a dict from names to labelled words, such as {'test': data}")

    def fulfil(self, seeds: Sequence[int]) -> list[Training]:
        seeds = [whole_number("seed", seed) for seed in seeds]
        results: list[Training] = []
        with _reporting(self.progress) as report, torch.inference_mode(False):
            while len(results) < len(seeds):
                trainees = [self._prepare(seeds[len(results)])]
                first = trainees[0]
                if fused := self._fuses(first.objective.model):
                    engine = FusedEngine(first.objective, first.run.task, self._recipe, first.run.longest)
                    self._drive(engine, trainees, report)
                else:
                    trainees += map(self._prepare, seeds[len(results) + 1 :])
                    self._drive_in_torch(trainees, report)
                results += (self._finish(trainee, "fused" if fused else "torch") for trainee in trainees)
        return results

    def _drive(self, engine: Engine, trainees: Sequence[_Trainee], report: Report) -> None:
        runs = [trainee.run for trainee in trainees]
        drive(engine, runs, self._recipe, self.stop_accuracy, self._deadline, report)

    def _drive_in_torch(self, trainees: Sequence[_Trainee], report: Report) -> None:
        # Runs in one stack need batches of one size. Holding out repeated words can make the sizes differ.
        stacks: dict[int, list[_Trainee]] = {}
        together = len(trainees) > 1 and can_stack(trainees[0].objective, trainees[0].run.task)
        for index, trainee in enumerate(trainees):
            stacks.setdefault(len(trainee.run.task.words) if together else index, []).append(trainee)
        for stack in stacks.values():
            objectives = [trainee.objective for trainee in stack]
            tasks = [trainee.run.task for trainee in stack]
            draws = not objectives[0].model._built_in  # A registered cell may use dropout.
            with seeded(stack[0].run.seed % 2**63, self._device) if draws else nullcontext():
                self._drive(TorchEngine(objectives, tasks, self._recipe, self._device), stack, report)

    def _fuses(self, model: Classifier) -> bool:
        possible = model._built_in and self._device.type == "cpu"
        if self.backend == "fused" and not possible:
            raise InputError("the fused kernel trains built-in cells on the CPU; use backend='torch'")
        if self.backend == "auto":
            return possible and model.head.in_features < TORCH_WINS_FROM[model._architecture.cell]
        return self.backend == "fused"

    def _prepare(self, seed: int) -> _Trainee:
        data = prepare.splits_of(self.language, self.alphabet, self.validation, seed)
        # A stream of its own, which has nothing in common with the one that drew the words.
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(2**31,)))
        building, drawing = rng.integers(2**63, size=2).tolist()
        generator = torch.Generator().manual_seed(drawing)
        model = self._model(data.train, building, generator)

        known = data.train.language is not None
        kinds = self._kinds or (("prefix",) if self._recipe.prefixes and known else ("end",))
        labels = [kind for kind in kinds if kind == "prefix"]

        def task(given: Any, argument: str, kinds: Iterable[str | Auxiliary] = ()) -> Task:
            words = prepare.beside(data.train, given, argument)
            if not len(words):
                raise InputError(f"{argument} holds no labelled words")
            return make_task(words, model.alphabet, kinds)

        words = data.train
        extra = words[:0] if self.extra is None else prepare.beside(words, self.extra, "extra")
        if len(extra):
            stacked = Words.stack([words.words, extra.words])
            words = Dataset(stacked, np.append(words.labels, extra.labels), words.language)
        run = SeedRun(
            seed=seed,
            rng=rng,
            task=make_task(words, model.alphabet, kinds, self.tighten, self._recipe.prefix_decay),
            validation=task(data.validation, "validation", labels),
            extra=task(extra, "extra", labels) if len(extra) else None,
            watch={name: task(given, f"watch[{name!r}]") for name, given in (self.watch or {}).items()},
        )
        with CPU:
            return _Trainee(data, TrainingLoss(model, run.task, generator), run)

    def _model(self, data: Dataset, seed: int, generator: torch.Generator) -> Classifier:
        if self.initial is None:
            size = (
                prepare.default_hidden_size(data.language) if self.hidden_size is None else self.hidden_size
            )
            architecture = Architecture(self.cell, size, self.embedding_size, self.input_size, data.n_classes)
            model = architecture.build(Alphabet(self.alphabet or data.alphabet), seed).to(CPU, torch.float32)
            prepare.initialize(model, self._recipe.initialization, generator)
            return model
        model = prepare.continued(self.initial, data)
        if str(self.cell).lower() not in ("gru", model._architecture.cell):  # "gru" may be the default.
            raise InputError("the initial network has its own cell; leave that argument out")
        for name in ("hidden_size", "embedding_size", "input_size"):
            if getattr(self, name) not in (None, getattr(model._architecture, name)):
                raise InputError(f"the initial network has its own {name}; leave that argument out")
        return model

    def _finish(self, trainee: _Trainee, backend: str) -> Training:
        run, model = trainee.run, trainee.objective.model
        assert run.kept is not None
        assert run.stop_reason is not None
        entry, state = run.kept
        trainee.objective.load_state_dict(state, assign=True)
        model.zero_grad()
        state_network, head = None, run.task.state_head
        if head is not None and run.task.heads[head].size > 1:
            state_network = network_of(with_head(model, *trainee.objective.auxiliary_head(head)))
        return Training(
            network=network_of(model),
            cell=model._architecture.cell,
            hidden_size=model.head.in_features,
            n_parameters=sum(tensor.numel() for tensor in model.parameters()),
            seed=run.seed,
            stop_reason=run.stop_reason,
            accuracy=entry.accuracy,
            steps=run.history[-1].step,
            kept_step=entry.step,
            backend=backend,
            recipe=self._recipe,
            history=tuple(run.history),
            notes=trainee.data.notes,
            data=trainee.data,
            state_network=state_network,
        )


@contextmanager
def _reporting(progress: bool | Callable[[Validation], object]) -> Iterator[Report]:
    if callable(progress) or not progress:
        yield lambda entry, _: progress(entry) if callable(progress) else None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = BarColumn(24), TimeElapsedColumn(), "{task.description}"
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        line = bar.add_task("preparing", total=None)
        yield lambda entry, total: bar.update(
            line, completed=entry.step, total=total, description=f"seed {entry.seed}, {entry}"
        )
