"""Queries, extraction and training on an accelerator, each against the same work on one thread of the CPU."""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from automata.errors import InputError
from automata.languages import tomita
from automata.words import Words
from benchmarks._timing import machine, print_table, same_answer, side_by_side
from extract import extract_dfa
from neural import Network, Recipe, load_network, train, wrap

_LANGUAGE = tomita(4)
_TIMED_STEPS = 20
_LEAST_UNITS = 64  # A matrix with a shorter side is a head, or reads the symbol.
_WIDE = 256


class _Products(TorchFunctionMode):
    """Notes the rows of each product with a recurrent matrix. The module's own layers hide theirs."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[int] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.addmm and min(args[2].shape) >= _LEAST_UNITS:
            self.rows.append(len(args[1]))
        return func(*args, **(kwargs or {}))


def _batches(name: str, network: Network) -> list[object]:
    with _Products() as products:
        found = extract_dfa(network)
    if not products.rows:
        raise InputError(f"{name} is small enough for the CPU's kernel, so the device gets no batch")
    rows = np.array(products.rows)
    sizes = [f"{len(rows):,}", f"{np.median(rows):,.0f}", f"{rows[rows >= _WIDE].sum() / rows.sum():.0%}"]
    return [name, found.dfa.n_states, f"{found.fidelity:.4f}", *sizes]


def _row(size: int, task: str, work: Sequence[Callable[[], object]], rounds: int) -> list[object]:
    on_cpu, on_device = side_by_side(*work, rounds=rounds)
    return [size, task, f"{on_cpu:.4f}", f"{on_device:.4f}", f"{on_cpu / on_device:.2f}x"]


def _trained(size: int, steps: int, device: str) -> Network:
    recipe = Recipe(learning_rate=min(0.01, 1.5 / size), max_steps=steps)
    return train(_LANGUAGE, "lstm", size, recipe=recipe, backend="torch", device=device).network


def _rows(size: int, device: str, rounds: int, steps: int) -> list[list[object]]:
    """Every call ends with numbers on the host, so none needs a synchronization of its own."""
    module = _trained(size, steps, device).module
    networks = [wrap(module, "01", device=place) for place in ("cpu", device)]
    rows = []
    for n in (4, 4096):
        words = Words.random(np.full(n, 50), "01")
        here, there = (network.margins(words) for network in networks)
        same_answer(np.allclose(here, there, atol=0.05), f"the margins of {n:,} words")
        queries = [partial(network.margins, words) for network in networks]
        rows.append(_row(size, f"{n:,} words of length 50", queries, rounds))

    extractions = [partial(extract_dfa, network, max_states=8, time_limit=None) for network in networks]
    same_answer(extractions[0]().dfa == extractions[1]().dfa, "the extracted DFA")
    rows.append(_row(size, "extract_dfa", extractions, rounds))

    trainings = [partial(_trained, size, _TIMED_STEPS, place) for place in ("cpu", device)]
    here, there = (training().margins(Words.up_to(6, "01")) for training in trainings)
    same_answer(np.allclose(here, there, atol=0.05), "the trained network")
    return [*rows, _row(size, f"{_TIMED_STEPS} steps of training in torch", trainings, rounds)]


def _count(chosen: argparse.Namespace) -> None:
    networks = {path: load_network(path, device=chosen.device) for path in chosen.networks}
    largest = max(chosen.sizes)
    networks[f"LSTM of {largest} units"] = _trained(largest, chosen.steps, chosen.device)
    print_table(
        f"The steps of extract_dfa on {chosen.device}",
        ["Network", "States", "Fidelity", "Steps", "Median rows", f"Rows in steps of {_WIDE} or more"],
        [_batches(name, network) for name, network in networks.items()],
    )


def _time(chosen: argparse.Namespace) -> None:
    measure = partial(_rows, device=chosen.device, rounds=chosen.rounds, steps=chosen.steps)
    rows = [row for size in chosen.sizes for row in measure(size)]
    card = torch.cuda.get_device_name(chosen.device) if chosen.device.startswith("cuda") else chosen.device
    print(f"{card}; {machine('torch')}")
    print_table("An LSTM on Tomita 4", ["Units", "Task", "CPU (s)", "Device (s)", "Speed-up"], rows)


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks gpu", description=__doc__)
    parser.add_argument("--device", default="mps" if torch.backends.mps.is_available() else "cuda")
    parser.add_argument("--sizes", type=int, nargs="+", default=[32, 512], help="of the LSTM")
    parser.add_argument("--steps", type=int, default=300, help="of its training")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--batches", action="store_true", help="time nothing; count the rows of each step")
    parser.add_argument("--networks", nargs="+", default=[], help="checkpoints to add to --batches")
    chosen = parser.parse_args(arguments)
    torch.set_num_threads(1)
    try:
        (_count if chosen.batches else _time)(chosen)
    except InputError as error:
        parser.error(str(error))
