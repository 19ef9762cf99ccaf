"""Verdicts on networks of the sizes that people publish: a grid that is trained here, and others' files."""

from __future__ import annotations

import json
import statistics
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

import extract
import neural
from automata.datasets import Dataset, make_splits
from automata.dfa import DFA
from automata.formats import read_dfa
from automata.languages import language
from benchmarks._timing import print_table, same_answer
from neural.network import Network

CELLS = {"elman": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}
SIZES = (32, 64, 128)
LANGUAGES = ("tomita1", "tomita2", "tomita3", "tomita4", "tomita7", "parity", "mod3")

_STEPS, _VALIDATE_EVERY, _BATCH = 2000, 50, 64
_MARGIN = 4.0  # A network has converged when every prefix of a validation word is this far on the right side.


class Design(NamedTuple):
    cell: str
    size: int
    layers: int
    seed: int
    language: str

    def __str__(self) -> str:
        return f"{self.cell}{self.size}x{self.layers}-{self.language}-{self.seed}"

    @property
    def learning_rate(self) -> float:
        return 0.5 / self.size


class Case(NamedTuple):
    name: str
    group: str
    network: Network
    dfa: DFA


class TwoLayers(nn.Module):
    """A classifier as its user would write it, with one logit at every position."""

    def __init__(self, cell: str, size: int, n_symbols: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(n_symbols, 8)
        self.layers = CELLS[cell](8, size, num_layers=2, batch_first=True)
        self.head = nn.Linear(size, 1)

    def forward(self, tokens: Tensor) -> Tensor:
        logits: Tensor = self.head(self.layers(self.embedding(tokens))[0])
        return logits


def designs(seeds: Iterable[int], sizes: Sequence[int]) -> Iterator[Design]:
    """Every cell, size and depth once for each seed. The languages take turns."""
    shapes = list(product(CELLS, SIZES, (1, 2)))
    for seed, (turn, (cell, size, layers)) in product(seeds, enumerate(shapes)):
        if size in sizes:
            yield Design(cell, size, layers, seed, LANGUAGES[(seed * len(shapes) + turn) % len(LANGUAGES)])


def trained(wanted: Iterable[Design], folder: Path) -> Iterator[Case]:
    """The networks that converge. Each is trained once: the folder keeps it, or a mark that it failed."""
    folder.mkdir(parents=True, exist_ok=True)
    for design in wanted:
        path, failed = folder / f"{design}.safetensors", folder / f"{design}.failed"
        dfa = language(design.language)
        if not (path.exists() or failed.exists()):
            train = _train_one_layer if design.layers == 1 else _train_two_layers
            if not train(design, dfa, path):
                failed.touch()
        if failed.exists():
            print(f"{design}: did not converge", flush=True)
        elif design.layers == 1:
            group = "One layer, Elman" if design.cell == "elman" else "One layer, gated"
            yield Case(str(design), group, neural.load_network(path), dfa)
        else:
            model = TwoLayers(design.cell, design.size, len(dfa.alphabet))
            model.load_state_dict(safetensors.torch.load_file(path))
            network = neural.wrap(model, dfa.alphabet, accepts_empty=dfa.accepts(()))
            yield Case(str(design), "Two layers", network, dfa)


def _train_one_layer(design: Design, dfa: DFA, path: Path) -> bool:
    recipe = neural.Recipe(
        learning_rate=design.learning_rate, max_steps=_STEPS, validate_every=_VALIDATE_EVERY, margin=_MARGIN
    )
    run = neural.train(dfa, design.cell, design.size, design.seed, recipe=recipe)
    if run.stop_reason == "converged":
        neural.save_network(run.network, path)
    return run.stop_reason == "converged"


def _train_two_layers(design: Design, dfa: DFA, path: Path) -> bool:
    data = make_splits(dfa, tests=(), seed=design.seed)
    tokens, signs = _padded(data.train)
    held_out, held_out_signs = _padded(data.validation)
    torch.manual_seed(design.seed)
    model = TwoLayers(design.cell, design.size, len(dfa.alphabet))
    optimizer = torch.optim.Adam(model.parameters(), design.learning_rate, betas=(0.9, 0.99))
    weights = 1 / torch.arange(2, tokens.shape[1] + 2)  # Short prefixes lead off the plateau.
    for step in range(1, _STEPS + 1):
        rows = torch.randint(len(tokens), (_BATCH,))
        losses = nn.functional.softplus(-signs[rows] * model(tokens[rows])[..., 0]) * signs[rows].abs()
        optimizer.zero_grad()
        (losses @ weights).mean().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        if step % _VALIDATE_EVERY == 0 and _is_clear(model, held_out, held_out_signs):
            safetensors.torch.save_file(model.state_dict(), path)
            return True
    return False


@torch.no_grad()
def _is_clear(model: TwoLayers, tokens: Tensor, signs: Tensor) -> bool:
    return bool((signs * model(tokens)[..., 0] >= _MARGIN * signs.abs()).all())


def _padded(data: Dataset) -> tuple[Tensor, Tensor]:
    """The words as rows, and after each symbol 1 for a member, -1 for any other word, and 0 past the end."""
    words = data.words
    inside = np.arange(words.lengths.max()) < words.lengths[:, None]
    tokens, signs = np.zeros(inside.shape, np.int64), np.zeros(inside.shape, np.float32)
    tokens[inside] = words.symbols
    empty_prefixes = words.offsets[:-1] + np.arange(len(words))
    signs[inside] = np.where(np.delete(data.prefix_labels, empty_prefixes), 1, -1)
    return torch.from_numpy(tokens), torch.from_numpy(signs)


def published(folder: Path) -> Iterator[Case]:
    """The checkpoints that ``models.json`` lists. Its paths start from the folder above."""
    for entry in json.loads((folder / "models.json").read_text()):
        path = folder.parent / entry["file"]
        network = neural.load_network(path, entry["alphabet"], entry["token_ids"], empty_token=0)
        yield Case(path.stem, "Published", network, read_dfa(folder.parent / entry["target"]))


def run(cases: Iterable[Case], time_limit: float) -> None:
    """Each verdict is printed as it comes, after a check that is independent of the search."""
    groups: dict[str, list[extract.Verification]] = {}
    for name, group, network, dfa in cases:
        check = extract.verify(network, dfa, time_limit)
        if check.certificate is not None:
            same_answer(extract.check_certificate(check.certificate, network, dfa), f"the proof of {name}")
        if (word := check.counterexample) is not None:
            same_answer((network.forward_margins([word])[0] > 0) != dfa.accepts(word), f"the fault of {name}")
        print(f"{name}: {check.seconds:.1f} s, {str(check).splitlines()[0]}", flush=True)
        groups.setdefault(group, []).append(check)
    everything = [check for checks in groups.values() for check in checks]
    rows = [[group, *_figures(checks)] for group, checks in (*sorted(groups.items()), ("All", everything))]
    header = ["Networks", "Number", "Proved", "Refuted", "Unknown", "Decided", "Proved, of those not refuted"]
    header += ["Median seconds to decide", "Unknown: median proved length over exhaustive length"]
    print_table(f"Verdicts at {time_limit:g} s each", header, rows)


def _figures(checks: Sequence[extract.Verification]) -> list[object]:
    verdicts: list[str] = [check.verdict for check in checks]
    proved, refuted, unknown = map(verdicts.count, ("proved", "refuted", "unknown"))
    seconds = [check.seconds for check in checks if check.verdict != "unknown"]
    gains = [
        (check.proved_length or 0) / max(check.exhaustive_length, 1)
        for check in checks
        if check.verdict == "unknown"
    ]
    shares = _share(proved + refuted, len(checks)), _share(proved, proved + unknown)
    return [len(checks), proved, refuted, unknown, *shares, _median(seconds), _median(gains)]


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.0%}" if whole else "-"


def _median(values: Sequence[float]) -> str:
    return f"{statistics.median(values):.1f}" if values else "-"
