"""Queries, extraction and training on an accelerator, each against the same work on one thread of the CPU."""

import argparse
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch

from automata.errors import InputError
from automata.languages import tomita
from automata.words import Words
from benchmarks._timing import machine, print_table, same_answer, side_by_side
from extract import extract_dfa
from neural import Network, Recipe, train, wrap

_LANGUAGE = tomita(4)
_TIMED_STEPS = 20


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


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks gpu", description=__doc__)
    parser.add_argument("--device", default="mps" if torch.backends.mps.is_available() else "cuda")
    parser.add_argument("--sizes", type=int, nargs="+", default=[32, 512], help="of the LSTM")
    parser.add_argument("--steps", type=int, default=300, help="of its training")
    parser.add_argument("--rounds", type=int, default=3)
    chosen = parser.parse_args(arguments)
    torch.set_num_threads(1)
    measure = partial(_rows, device=chosen.device, rounds=chosen.rounds, steps=chosen.steps)
    try:
        rows = [row for size in chosen.sizes for row in measure(size)]
    except InputError as error:
        parser.error(str(error))
    card = torch.cuda.get_device_name(chosen.device) if chosen.device.startswith("cuda") else chosen.device
    print(f"{card}; {machine('torch')}")
    print_table("An LSTM on Tomita 4", ["Units", "Task", "CPU (s)", "Device (s)", "Speed-up"], rows)
