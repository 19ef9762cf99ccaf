"""How closely ``audit`` keeps its time limit on a large network and on large specifications."""

import argparse
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from automata.dfa import DFA
from automata.languages import tomita
from benchmarks._timing import machine, print_table
from nerode import audit
from neural import wrap

_SMALL_UNITS = 16
_GAIN = 4  # Of the initial weights, so that the network follows no small automaton.


class _Restless(nn.Module):
    """An untrained LSTM that accepts about half of all words. It reads the begin token 2."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.embedding, self.lstm = nn.Embedding(3, 16), nn.LSTM(16, units, batch_first=True)
        self.head = nn.Linear(units, 1)
        with torch.no_grad():
            for parameter in self.parameters():
                parameter.mul_(_GAIN)
            self.head.bias.sub_(self(torch.randint(2, (64, 10))).median())

    def forward(self, ids: torch.Tensor) -> Any:
        return self.head(self.lstm(self.embedding(ids))[0][:, -1])


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks audit", description=__doc__)
    parser.add_argument("--units", type=int, default=1000)
    parser.add_argument(
        "--states", type=int, default=126_000, help="of a random DFA; four fifths are reached"
    )
    parser.add_argument("--limits", type=float, nargs="+", default=[5, 15, 45])
    parser.add_argument("--seed", type=int, default=1000)
    options = parser.parse_args(arguments)
    torch.manual_seed(options.seed)
    large, medium = (
        DFA.random(n, "01", options.seed).minimize() for n in (options.states, options.states // 14)
    )
    rows = []
    for units, spec in (
        (options.units, tomita(3)),
        (_SMALL_UNITS, medium),
        (_SMALL_UNITS, large),
        (options.units, large),
    ):
        network = wrap(_Restless(units), "01", bos=2)
        shares = [audit(network, spec, time_limit=limit).seconds / limit for limit in options.limits]
        rows.append([f"{units:,}", f"{spec.n_states:,}", *(f"{share:.0%}" for share in shares)])
    print(machine("torch"))
    header = ["LSTM units", "States", *(f"{limit:g} s" for limit in options.limits)]
    print_table("The time taken, as a share of the limit", header, rows)
