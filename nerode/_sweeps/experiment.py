"""The job of ``nerode sweep``: train one network, and extract a DFA from it by each method.

The settings hold all that the job needs, down to the language's table and the source of a user's cell.
"""

import io
import linecache
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from automata import languages
from automata.datasets import Bin, make_splits
from automata.errors import InputError
from automata.formats._internal import dfa_from_dict
from nerode._models import open_cell, split_factory
from nerode._sweeps.devices import own_device
from nerode._sweeps.scores import BinScores
from nerode._sweeps.store import Record, Settings, key_of

AXES = ("language", "cell", "hidden_size", "training", "seed")


def run_experiment(settings: Settings) -> dict[str, Any]:
    import neural
    from extract import extract_dfa

    seed, bins = settings["seed"], settings["data"]
    language = (
        languages.language(settings["language"])
        if settings["dfa"] is None
        else dfa_from_dict(settings["dfa"], settings["language"])
    )
    data = make_splits(
        language, Bin(**bins["train"]), Bin(**bins["validation"]), [Bin(**b) for b in bins["tests"]], seed
    )
    options = dict(settings["options"])
    if options["device"] == "auto":
        options["device"] = own_device()
    run = neural.train(
        data,
        registered(settings["cell"], settings["cell_source"]),
        settings["hidden_size"],
        seed,
        supervision=settings["training"],
        recipe=neural.Recipe(**settings["recipe"]),
        **options,
    )
    scores, extractions = BinScores(run), {}
    for method in settings["methods"]:
        found = extract_dfa(run.network, method, time_limit=None, seed=seed, **settings["extraction"])
        check = found.verification
        columns = {"extraction_stop": found.stop_reason, "verdict": None if check is None else check.verdict}
        extractions[method] = {"columns": scores.of_dfa(found.dfa) | columns, "dfa": found.dfa}
    remarks = {"device": options["device"].partition(":")[0], "notes": " ".join(run.notes)}
    return {"network": scores.of_network() | remarks, "extractions": extractions}


def is_whole(settings: Settings, result: Any) -> bool:
    """Whether a stored result has all the columns of its rows."""
    try:
        parts = [result["network"], *(result["extractions"][name]["columns"] for name in settings["methods"])]
    except (KeyError, TypeError):
        return False
    return all(isinstance(part, dict) and part for part in parts)


def registered(cell: str, source: str | None) -> str:
    """The name by which ``train`` knows a cell. That of ``file.py:function`` is run from its ``source``."""
    if source is None or (factory := split_factory(cell)) is None:
        return cell
    file, function = factory
    search_path = list(sys.path)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, Path(file).name)
        copy.write_bytes(source.encode())
        # Tracebacks, debuggers and TorchScript look for the lines after the copy is gone.
        linecache.cache[str(copy)] = len(source), None, io.StringIO(source).readlines(), str(copy)
        try:
            return open_cell(f"{copy}:{function}")
        except InputError as error:
            message = str(error).replace(str(copy), file)
            if isinstance(error.__cause__, ModuleNotFoundError):
                message += "; the file is sent to the workers alone, so it can import only installed packages"
            raise InputError(message) from error
        finally:
            sys.path[:] = search_path


def point_of(settings: Settings, varied: Sequence[str]) -> dict[str, Any]:
    """A job's place in the grid. ``varied`` names the training settings that are axes too."""
    training = {**settings["recipe"], **settings["options"], "recipe": settings["recipe_name"]}
    return {axis: settings[axis] for axis in AXES} | {name: training[name] for name in varied}


def rows_of(records: Iterable[Record], varied: Sequence[str]) -> Iterator[dict[str, Any]]:
    """A row for each network and method."""
    for record in records:
        settings = record.settings
        for method in settings["methods"] or [None]:
            row = {
                **point_of(settings, varied),
                "method": method,
                "job": key_of(settings),
                "error": record.error,
            }
            if record.error is None:
                row |= record.result["network"]
                row |= record.result["extractions"][method]["columns"] if method else {}
            yield row
