"""Membership queries against the module's own forward pass, and against its bare matrix products."""

import argparse
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from automata._shared.arrays import FloatArray
from automata.words import Words
from benchmarks._timing import machine, print_table, same_answer, side_by_side, timed
from neural import wrap

_CELLS = {"GRU": nn.GRU, "LSTM": nn.LSTM}
_HIDDEN = 32
_BATCH_SIZES = (256, 1024, 4096)
_SYMBOLS_A_TIMING = 50_000  # A smaller batch is asked again and again.


class _Classifier(nn.Module):
    def __init__(self, cell: str) -> None:
        super().__init__()
        self.embedding, self.head = nn.Embedding(2, 2), nn.Linear(_HIDDEN, 1)
        self.layer = _CELLS[cell](2, _HIDDEN, batch_first=True)

    def forward(self, tokens: Tensor) -> Tensor:
        logits: Tensor = self.head(self.layer(self.embedding(tokens))[0][:, -1])
        return logits[:, 0]


def _plain_pass(module: nn.Module, tables: Sequence[Tensor], batch: int) -> FloatArray:
    with torch.inference_mode():
        return torch.cat([module(part) for table in tables for part in table.split(batch)]).numpy()


def _bare_products(matrix: Tensor, n_symbols: int) -> None:
    """One product with the recurrent matrix for each symbol, in blocks that stay in the cache."""
    states, out = torch.ones(_BATCH_SIZES[0], _HIDDEN), torch.empty(_BATCH_SIZES[0], len(matrix))
    transposed = matrix.T.contiguous()
    for _ in range(round(n_symbols / len(states))):
        torch.mm(states, transposed, out=out)


def _repeated(work: Callable[[], object], times: int) -> None:
    for _ in range(times):
        work()


def _row(cell: str, name: str, words: Words, rounds: int) -> list[object]:
    """The plain pass gets its words as ready tensors, grouped by length, at its best batch size."""
    torch.manual_seed(0)
    module = _Classifier(cell).eval().requires_grad_(False)
    network, lengths = wrap(module, "01"), words.lengths
    tables = [torch.tensor(words[lengths == n].symbols.reshape(-1, n)).long() for n in np.unique(lengths)]
    trial = [tables[-1][:8192]]
    batch = min(_BATCH_SIZES, key=lambda size: timed(partial(_plain_pass, module, trial, size))[0])
    plain = partial(_plain_pass, module, tables, batch)
    same_answer(np.allclose(plain(), network.margins(words), atol=1e-4), f"the logits of {name}")

    times = 1 + _SYMBOLS_A_TIMING // len(words.symbols)
    theirs, ours, bare = side_by_side(
        partial(_repeated, plain, times),
        partial(_repeated, partial(network.margins, words), times),
        partial(_bare_products, module.layer.weight_hh_l0, times * len(words.symbols)),
        rounds=rounds,
    )
    milliseconds = [f"{1e3 * seconds / times:,.2f}" for seconds in (theirs, ours)]
    return [cell, name, *milliseconds, f"{theirs / ours:.1f}x", f"{bare / ours:.0%}"]


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks queries", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one round and fewer words")
    rounds, longest = (1, 12) if parser.parse_args(arguments).quick else (5, 16)
    torch.set_num_threads(1)
    print(machine("torch"))
    many = 2**longest // 8
    batches = {
        "4 words of length 50": Words.random(np.full(4, 50), "01"),
        f"{many:,} words of length 100": Words.random(np.full(many, 100), "01"),
        f"all words of length 1 to {longest}": Words.up_to(longest, "01", min_length=1),
    }
    print_table(
        f"Queries to a network of {_HIDDEN} units",
        ["Cell", "Batch", "Forward pass (ms)", "Nerode (ms)", "Ratio", "Share of the bare products' speed"],
        [_row(cell, name, words, rounds) for cell in _CELLS for name, words in batches.items()],
    )
