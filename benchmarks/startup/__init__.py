"""Three short commands, each from its start to its end, against the same commands of an earlier commit."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks._timing import machine, print_table, same_answer, side_by_side

_CLONE = Path(__file__).resolve().parents[2]
_TRAINING = "train tomita3 --cell o2rnn -o network.safetensors"
# Each command, with the field of its JSON that holds its answer.
_COMMANDS = {
    "dfa info tomita3": "states",
    "extract network.safetensors": "dfa",
    "verify network.safetensors --spec tomita3": "verdict",
}


@dataclass(frozen=True)
class _Program:
    """The ``nerode`` of one tree of sources."""

    sources: Path
    folder: Path

    def run(self, command: str, kernels: str) -> Any:
        """The command's report. Python keeps its bytecode, as it does for an installed package."""
        settings = {
            "PYTHONPATH": str(self.sources),
            "NUMBA_CACHE_DIR": kernels,
            "PYTHONDONTWRITEBYTECODE": "",
        }
        line = [sys.executable, "-m", "nerode", *command.split(), "--json"]
        done = subprocess.run(
            line, cwd=self.folder, env=os.environ | settings, capture_output=True, text=True
        )
        if not done.stdout:
            raise RuntimeError(f"nerode {command} failed in {self.sources}: {done.stderr}")
        return json.loads(done.stdout)

    def warm(self, command: str) -> Any:
        return self.run(command, str(self.folder / "kernels"))

    def cold(self, command: str) -> Any:
        with tempfile.TemporaryDirectory() as empty:
            return self.run(command, empty)


def _export(commit: str, folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", commit], cwd=_CLONE, stdout=subprocess.PIPE, check=True)
    folder.mkdir()
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder


def _rows(command: str, programs: Sequence[_Program], rounds: int, cold_rounds: int) -> list[list[object]]:
    earlier, ours = (program.warm(command)[_COMMANDS[command]] for program in programs)
    same_answer(earlier == ours, f"nerode {command}")
    rows: list[list[object]] = []
    for kernels, run, times in ("warm", _Program.warm, rounds), ("cold", _Program.cold, cold_rounds):
        if times:
            before, now = side_by_side(*(partial(run, each, command) for each in programs), rounds=times)
            rows.append([f"`{command}`", kernels, f"{before:.2f}", f"{now:.2f}", f"{now / before:.0%}"])
    return rows


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks startup", description=__doc__)
    parser.add_argument("--commit", default="a487f61", help="the one to compare with")
    parser.add_argument("--quick", action="store_true", help="fewer rounds, and none with a cold cache")
    chosen = parser.parse_args(arguments)
    rounds = (3, 0) if chosen.quick else (9, 1)
    print(machine("torch"), flush=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        programs = [_Program(tree, folder) for tree in (_export(chosen.commit, folder / "earlier"), _CLONE)]
        programs[0].warm(_TRAINING)
        rows = [row for command in _COMMANDS for row in _rows(command, programs, *rounds)]
    print_table(
        "Short commands, with the kernels compiled (warm) and not (cold)",
        ["Command", "Kernels", f"{chosen.commit} (s)", "Now (s)", "Share of its time"],
        rows,
    )
