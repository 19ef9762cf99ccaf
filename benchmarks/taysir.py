"""Fidelity on two classifiers of the TAYSIR competition, against AALpy's KV learner, which won it.

Both sides get half of the competition's validation words, and the same limits on states and time. They are
measured on the other half. KV's teacher offers those words as counterexamples, and then uniform ones.
With our defaults, KV may have as many states as we chose.
"""

import argparse
import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from aalpy import SUL, Oracle, run_KV
from safetensors.torch import load_file
from torch import Tensor, nn

from automata._shared.clock import Deadline
from automata.dfa import DFA
from automata.interop import from_aalpy
from automata.words import Words
from benchmarks._timing import machine, print_table
from extract import Extraction, extract_dfa
from neural import Network, wrap

_CORPUS = Path(__file__).parents[2] / "shared" / "corpus" / "taysir"
_BUDGETS = {"1.9": (20, 200, 1000), "1.2": (8, 20)}
_UNIFORM_WORDS = 20_000


class _Classifier(nn.Module):
    """With k symbols, token k begins a word and k + 1 ends it. The outputs are the head's logits."""

    def __init__(self, name: str) -> None:
        super().__init__()
        if name == "1.9":
            self.k, layers = 5, [nn.RNN(7, 32, batch_first=True), nn.RNN(32, 32, batch_first=True)]
            head = [nn.Linear(32, 2)]
        else:
            self.k, layers = 16, [nn.RNN(18, 32, batch_first=True, bidirectional=True)]
            head = [nn.Linear(64, 16), nn.Linear(16, 2)]
        self.layers, self.head = nn.ModuleList(layers), nn.Sequential(*head)
        self.load_state_dict(load_file(_CORPUS / f"{name}.safetensors"))

    def forward(self, ids: Tensor) -> Tensor:
        states = nn.functional.one_hot(ids, self.k + 2).float()
        for layer in self.layers:
            states, last = layer(states)
        return self.head(last.transpose(0, 1).flatten(1))  # type: ignore[no-any-return]


class _WholeWords(SUL):  # type: ignore[misc]
    """KV reads only the last output of a query, so a query is one forward pass."""

    def __init__(self, module: _Classifier) -> None:
        super().__init__()
        self._module = module

    def query(self, word: Sequence[int]) -> list[bool]:
        k = self._module.k
        return [bool(self._module(torch.tensor([[k, *word, k + 1]])).argmax())]

    pre = post = step = None


class _Enough(Exception):
    pass


class _Teacher(Oracle):  # type: ignore[misc]
    """Keeps each hypothesis with its errors on the given words. Its own time does not count."""

    def __init__(self, network: Network, given: Words, max_states: int, seconds: float, seed: int) -> None:
        super().__init__(list(network.alphabet), None)
        rng = np.random.default_rng(seed)
        uniform = Words.random(rng.choice(given.lengths, _UNIFORM_WORDS), network.alphabet, seed=rng)
        self._pools = [(words, network.query(words)) for words in (given, uniform)]
        self._max_states, self._seconds, self._clock = max_states, seconds, Deadline()
        self.seen: list[tuple[int, DFA]] = []

    def find_cex(self, hypothesis: Any) -> Sequence[Any] | None:
        if len(hypothesis.states) > self._max_states or self._clock.elapsed > self._seconds:
            raise _Enough
        own = Deadline()
        dfa = from_aalpy(hypothesis, self.alphabet)
        wrong = [words[dfa.query(words) != labels] for words, labels in self._pools]
        self.seen.append((len(wrong[0]), dfa.minimize()))
        self._seconds += own.elapsed
        return next((words[0] for words in wrong if len(words)), None)

    def best(self, max_states: int) -> DFA:
        """The last of those that get the most of the given words right."""
        return min(
            (pair for pair in self.seen[::-1] if pair[1].n_states <= max_states), key=lambda pair: pair[0]
        )[1]


def _rows(name: str, budgets: Sequence[int], seconds: float, seed: int) -> list[list[object]]:
    module = _Classifier(name).eval().requires_grad_(False)
    network = wrap(module, range(module.k), bos=module.k, eos=module.k + 1)
    lines = (_CORPUS / f"{name}.words").read_text().splitlines()[1:]
    words = Words.of([[int(token) for token in line.split()[2:-1]] for line in lines], network.alphabet)
    given, held_out = (
        words[rows] for rows in np.array_split(np.random.default_rng(seed).permutation(len(words)), 2)
    )
    answers = network.query(held_out)

    def score(dfa: DFA) -> list[object]:
        error = float(np.mean(dfa.query(held_out) != answers))
        return [dfa.n_states, f"{error:.2%} ± {math.sqrt(error * (1 - error) / len(held_out)):.2%}"]

    teacher = _Teacher(network, given, max(budgets), seconds, seed)
    with suppress(_Enough):
        run_KV(
            teacher.alphabet,
            _WholeWords(module),
            teacher,
            "dfa",
            cache_and_non_det_check=False,
            print_level=0,
        )
    extractions: dict[object, Extraction] = {
        budget: extract_dfa(network, "auto", budget, seconds, seed, words=given, tolerance=0)
        for budget in budgets
    }
    extractions["defaults"] = extract_dfa(network, seed=seed, words=given)
    rows = []
    for budget, found in extractions.items():
        peer = teacher.best(budget if isinstance(budget, int) else max(found.dfa.n_states, 2))
        rows.append([name, seed, budget, *score(found.dfa), f"{found.seconds:.0f}", *score(peer)])
    return rows


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks taysir", description=__doc__)
    parser.add_argument("--networks", nargs="+", choices=_BUDGETS, default=list(_BUDGETS))
    parser.add_argument("--states", nargs="+", type=int, help="in place of each network's own budgets")
    parser.add_argument("--seconds", type=float, default=100)
    parser.add_argument(
        "--seeds", nargs="+", type=int, default=[201, 202, 203, 204, 205], help="each splits the words anew"
    )
    options = parser.parse_args(arguments)
    if not _CORPUS.is_dir():
        parser.error(f"the competition's networks and words belong in {_CORPUS}")
    torch.set_num_threads(1)
    print(machine("torch", "aalpy"))
    for name in options.networks:
        budgets = options.states or _BUDGETS[name]
        print_table(
            f"Error on the held-out words, with its standard error, within {options.seconds:g} s",
            ["Network", "Seed", "Budget", "States", "Error", "Seconds", "KV's states", "KV's error"],
            [row for seed in options.seeds for row in _rows(name, budgets, options.seconds, seed)],
        )
