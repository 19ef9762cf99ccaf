"""Extraction against AALpy on one GRU of 32 units."""

from __future__ import annotations

import argparse
import random
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from aalpy import SUL, RandomWMethodEqOracle, run_Lstar
from torch import Tensor, nn

from automata.dfa import DFA
from automata.equivalence import RandomEquivalence
from automata.interop import from_aalpy
from automata.languages import tomita
from automata.learning import lstar
from benchmarks._timing import machine, print_table, same_answer, side_by_side
from extract import extract_dfa
from neural import Network, train, wrap

_HIDDEN = 32


class _Gru(nn.Module):
    """A classifier as a user would write it."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(2, 2)
        self.gru = nn.GRU(2, _HIDDEN, batch_first=True)
        self.head = nn.Linear(_HIDDEN, 1)

    def forward(self, tokens: Tensor) -> Tensor:
        logits: Tensor = self.head(self.gru(self.embedding(tokens))[1][0])
        return logits[:, 0]


def _trained(language: DFA) -> _Gru:
    network: Any = train(language, cell="gru", hidden_size=_HIDDEN, seed=0).network
    weights = network.weights().map(torch.from_numpy)
    tensors = {f"gru.{name}_l0": tensor for name, tensor in weights.layers[0].tensors.items()}
    tensors |= {
        "embedding.weight": weights.inputs,
        "head.weight": weights.head_weight,
        "head.bias": weights.head_bias,
    }
    module = _Gru()
    module.load_state_dict(tensors)
    return module.eval().requires_grad_(False)


class _Stepper(SUL):  # type: ignore[misc]
    """The network as AALpy wants it, a symbol at a time, through torch's cheapest call for one step."""

    def __init__(self, module: _Gru) -> None:
        super().__init__()
        self._head, self._weights = module.head, module.gru.all_weights[0]
        self._inputs = dict(zip("01", module.embedding.weight[:, None], strict=True))

    def pre(self) -> None:
        self._state = torch.zeros(1, _HIDDEN)

    def post(self) -> None:
        pass

    def step(self, letter: str | None) -> bool:
        if letter is not None:
            self._state = torch.gru_cell(self._inputs[letter], self._state, *self._weights)
        return bool(self._head(self._state).item() > 0)


def _aalpy(module: _Gru, walks: int, length: int) -> tuple[DFA, int]:
    random.seed(0)
    system = _Stepper(module)
    teacher = RandomWMethodEqOracle(["0", "1"], system, walks_per_state=walks, walk_len=length)
    learned, counts = run_Lstar(["0", "1"], system, teacher, "dfa", return_data=True, print_level=0)
    return from_aalpy(learned, "01"), counts["queries_learning"] + counts["queries_eq_oracle"]


def _extract(network: Network, **options: Any) -> tuple[DFA, int]:
    found = extract_dfa(network, **options)
    return found.dfa, found.membership_queries


def _bare_lstar(network: Network, epsilon: float, max_length: int) -> tuple[DFA, int]:
    run = lstar(network, RandomEquivalence(epsilon, 0.05, max_length=max_length))
    return run.dfa, run.membership_queries


def _extraction(number: int, rounds: int) -> list[list[object]]:
    module = _trained(tomita(number))
    network = wrap(module, "01")
    ours = {
        "lstar, few random tests": partial(_bare_lstar, network, 0.02, 20),
        "lstar, many random tests": partial(_bare_lstar, network, 0.001, 40),
        "extract_dfa, lstar, no proof": partial(_extract, network, method="lstar", prove=False),
        "extract_dfa, defaults": partial(_extract, network),
    }
    theirs = [partial(_aalpy, module, 25, 12), partial(_aalpy, module, 1000, 25)]
    answers = [contender() for contender in (*theirs, *ours.values())]
    for dfa, _ in answers:
        same_answer(dfa.counterexample(answers[0][0]) is None, f"the DFA of Tomita {number}")
    light, thorough, *seconds = side_by_side(*theirs, *ours.values(), rounds=rounds)
    names = ["AALpy, 25 walks of 12 (its defaults)", "AALpy, 1,000 walks of 25", *ours]
    return [
        [number, name, f"{words:,}", f"{time:.4f}", f"{light / time:.2f}x", f"{thorough / time:.1f}x"]
        for name, (_, words), time in zip(names, answers, [light, thorough, *seconds], strict=True)
    ]


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks extraction", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one language and one round")
    quick = parser.parse_args(arguments).quick
    rounds = 1 if quick else 5
    torch.set_num_threads(1)
    print(machine("torch", "aalpy"))
    print_table(
        "Extraction of the same DFA",
        ["Tomita", "Contender", "Words asked", "Seconds", "Against AALpy's defaults", "Against 1,000 walks"],
        [row for number in ((3,) if quick else (3, 5, 6)) for row in _extraction(number, rounds)],
    )
