"""Reading a study file into jobs. Everything is checked here, before the first job starts."""

import contextlib
import dataclasses
import difflib
import itertools
import math
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from automata._shared.checks import real_number, whole_number
from automata._shared.extras import require
from automata._shared.files import PathLike
from automata.datasets import Bin
from automata.dfa import DFA
from automata.errors import FormatError, InputError, LimitError
from automata.formats._internal import check_version, quoted, read_source
from nerode._models import split_factory
from nerode._phrases import METHODS
from nerode._spec import read_language
from nerode._sweeps.experiment import registered
from nerode._sweeps.store import Settings, key_of
from neural import Recipe
from neural._training import parse

VERSION = 1
MAX_JOBS = 100_000
_MAX_BYTES = 2**20

_METHODS = ("auto", *METHODS)
_GRID = {
    "languages": None,
    "cells": ["gru"],
    "hidden_sizes": ["2n"],
    "supervision": None,
    "seeds": 1,
    "methods": ["auto"],
}
_DATA = {
    "train": {"size": 10_000, "min_length": 2, "max_length": 50},
    "validation": {"size": 2_000, "min_length": 2, "max_length": 50},
    "tests": [
        {"size": 2_000, "min_length": 2, "max_length": 50},
        {"size": 2_000, "min_length": 51, "max_length": 100},
    ],
}
_OPTIONS = {"stop_accuracy": None, "embedding_size": None, "tighten": 0.0, "device": "auto"}
_RECIPE = {field.name: str(field.type) for field in dataclasses.fields(Recipe)}
_EXTRACTION = {"max_states": 200, "max_queries": 200_000, "clusters": None, "tolerance": 0.005, "prove": True}
_KEYS: dict[str, Sequence[str]] = {
    "": ["version", *_GRID, "data", "training", "extraction"],
    "data": [*_DATA],
    "training": ["recipe", *_RECIPE, *_OPTIONS],
    "extraction": [*_EXTRACTION],
}
_NULLABLE = {"stop_accuracy", "embedding_size", *(key for key, kind in _RECIPE.items() if "None" in kind)}
_TOML_HINTS = {
    "Invalid value": '; write text in straight quotes, as in "tomita3", and true or false in lower case',
    "Invalid statement": "; a line holds key = value, a [table] or a # comment, and no code fence",
}


@dataclass(frozen=True)
class Study:
    jobs: list[Settings]
    varied: list[str]  # The keys of [training] that have several values.


def read_study(path: PathLike) -> Study:
    source = read_source(path, _MAX_BYTES)
    try:  # Text pasted from a web page has no-break spaces.
        document = tomllib.loads(source.text.replace("\xa0=", " =").replace("=\xa0", "= "))
    except ValueError as error:
        hint = next((hint for symptom, hint in _TOML_HINTS.items() if symptom in str(error)), "")
        raise source.error(f"not valid TOML: {error}{hint}") from None
    except RecursionError:
        raise LimitError(f"{source.name}: the TOML is nested too deeply") from None
    check_version(document.get("version", VERSION), "a study file", VERSION, source.name)
    with _place(source.name):
        return _study(document, Path(source.name).parent)


@contextlib.contextmanager
def _place(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise (LimitError if isinstance(error, LimitError) else FormatError)(f"{name}: {error}") from None


def _study(document: dict[str, Any], folder: Path) -> Study:
    grid = _GRID | _table(document, "")
    data, training, extraction = (_table(document.get(name, {}), name) for name in _KEYS if name)
    if grid["languages"] is None:
        raise InputError('there are no languages; add a line such as languages = ["tomita3"]')
    names, cells = _texts("languages", grid["languages"]), _texts("cells", grid["cells"])
    sizes, seeds = _axis("hidden_sizes", grid["hidden_sizes"]), _seeds(grid["seeds"])
    kinds = [None] if grid["supervision"] is None else _supervision(grid["supervision"])
    choices = {key: _axis(key, values) for key, values in training.items()}
    count = math.prod(map(len, (names, cells, sizes, kinds, seeds, *choices.values())))
    if count > MAX_JOBS:
        raise LimitError(f"the grid has {count:,} jobs, and the limit is {MAX_JOBS:,}; split the study")

    with _place("[data]"):
        common = {"data": _data(data)}
    with _place("[extraction]"):
        common["extraction"] = _extraction(extraction)
    with _place("[training]"):
        recipes = [
            _training(dict(zip(choices, v, strict=True))) for v in itertools.product(*choices.values())
        ]
    methods = _methods(grid["methods"])
    with _place("languages"):
        targets = {name: _language(name, folder) for name in names}
    widths = {name: [_hidden_size(size, targets[name][1]) for size in sizes] for name in names}
    with _place("cells"):
        units = [_cell(cell, folder) for cell in cells]
    jobs: list[Settings] = [
        {
            "language": name,
            "dfa": targets[name][0],
            **unit,
            "hidden_size": width,
            "training": kind or ("prefix" if recipe["recipe"]["prefixes"] else "end"),
            **recipe,
            "seed": seed,
            "methods": methods,
            **common,
        }
        for name in names
        for unit, width, kind, recipe, seed in itertools.product(units, widths[name], kinds, recipes, seeds)
    ]
    distinct = list({key_of(job): job for job in jobs}.values())
    return Study(distinct, [key for key, values in choices.items() if len(values) > 1])


def _table(table: Any, name: str, known: Sequence[str] | None = None) -> dict[str, Any]:
    """A table, once all its keys are seen to mean something."""
    if not isinstance(table, dict):
        raise InputError(f"{name} must be a table, not {quoted(table)}")
    known = _KEYS[name] if known is None else known
    for key in table:
        if key not in known:
            where = f" in [{name}]" if name else ""
            raise InputError(f"unknown key {quoted(key)}{where}; {_advice(key, known)}")
    return table


def _advice(key: str, known: Sequence[str]) -> str:
    if key == "time_limit":
        return "a limit in seconds would make results depend on the machine, so limit steps or queries"
    homes = {other: name for name, keys in _KEYS.items() for other in keys}
    close = difflib.get_close_matches(key.lower(), [*known, *homes], 1, cutoff=0.7)
    if not close:
        return f"the keys are {', '.join(known)}"
    (meant,) = close
    if meant in known:
        return f"did you mean {meant!r}?"
    place = f"in [{homes[meant]}]" if homes[meant] else "at the top of the file, above the first [table]"
    return f"{meant!r} belongs {place}"


def _axis(key: str, values: Any) -> list[Any]:
    if values == []:
        raise InputError(f"{key} is empty, so there would be no jobs; give at least one value")
    return values if isinstance(values, list) else [values]


def _texts(key: str, values: Any) -> list[str]:
    for value in (listed := _axis(key, values)):
        if not isinstance(value, str):
            raise InputError(f"{key} must hold text in quotes, not {quoted(value)}")
    return list(dict.fromkeys(listed))


def _seeds(seeds: Any) -> Sequence[int]:
    if isinstance(seeds, list):
        return [whole_number("each of seeds", seed) for seed in _axis("seeds", seeds)]
    if whole_number("seeds, unless it is a list,", seeds, 1) > MAX_JOBS:
        raise LimitError(f"seeds counts the seeds, and the limit is {MAX_JOBS:,}; for one, write a list")
    return range(seeds)


def _supervision(kinds: Any) -> list[Any]:
    return ["+".join(map(str, parse(kind))) for kind in _texts("supervision", kinds)]


def _methods(given: Any) -> list[str]:
    methods = [] if given == [] else _texts("methods", given)
    for method in methods:
        if method not in _METHODS:
            raise InputError(f"there is no method called {quoted(method)}; choose from {', '.join(_METHODS)}")
    return methods


def _hidden_size(size: Any, n: int) -> int:
    if not isinstance(size, str):
        return whole_number("each of hidden_sizes", size, 1)
    if not (match := re.fullmatch(r"([1-9][0-9]{0,5})?n", size)):
        raise InputError(f'hidden_sizes holds numbers, or multiples such as "2n", not {quoted(size)}')
    return int(match[1] or 1) * n


def _language(name: str, folder: Path) -> tuple[dict[str, Any] | None, int]:
    """The DFA as JSON (None for Dyck), and the ``n`` of hidden sizes. A file is sought beside the study."""
    with contextlib.chdir(folder):
        found = read_language(name)
    if not isinstance(found, DFA):
        return None, found.k
    unnamed = found.with_state_names(None)  # Names would change a job's key.
    return unnamed.to_dict(), found.minimize().n_states


def _cell(cell: str, folder: Path) -> dict[str, Any]:
    if cell.endswith(".py"):
        raise InputError(f"name the function that registers the cell too, as in {cell}:register")
    factory = split_factory(cell)
    source = None if factory is None else read_source(folder / factory[0], _MAX_BYTES).text
    require("neural.cells")._lookup(registered(cell, source))
    return {"cell": cell if source else cell.lower(), "cell_source": source}


def _data(given: Mapping[str, Any]) -> dict[str, Any]:
    def complete(name: str, request: Any, default: Any) -> dict[str, int]:
        changes = _table(request, f"data.{name}", default) if isinstance(request, dict) else {"size": request}
        with _place(name):
            return dataclasses.asdict(Bin(**default | changes))

    bins = _DATA | dict(given)
    tests: Iterable[Any] = bins["tests"] if isinstance(bins["tests"], list) else [bins["tests"]]
    defaults = itertools.chain(_DATA["tests"], itertools.repeat(_DATA["validation"]))
    return {
        **{name: complete(name, bins[name], _DATA[name]) for name in ("train", "validation")},
        "tests": [complete("tests", test, default) for test, default in zip(tests, defaults, strict=False)],
    }


def _training(given: dict[str, Any]) -> dict[str, Any]:
    """Defaults are written out, so that a release with other defaults does not reuse these results."""
    name = given.pop("recipe", "default")
    if not isinstance(given.get("prefixes", True), bool):
        raise InputError(f"prefixes must be true or false, not {quoted(given['prefixes'])}")
    # TOML has no null.
    given = {key: None if value is False and key in _NULLABLE else value for key, value in given.items()}
    changes = {key: value for key, value in given.items() if key in _RECIPE}
    if changes.get("max_steps") or changes.get("epochs"):  # One given limit replaces both of the recipe's.
        changes = {"max_steps": None, "epochs": None} | changes
    recipe = dataclasses.asdict(Recipe.named(name, **changes))
    for key, value in recipe.items():
        if _RECIPE[key].startswith("float") and value is not None:
            recipe[key] = real_number(key, value, 0, 1e30)  # 1 and 1.0 are one job.
    options = {key: given.get(key, default) for key, default in _OPTIONS.items()}
    options["tighten"] = real_number("tighten", options["tighten"], 0, 1e30)
    if options["stop_accuracy"] is not None:
        options["stop_accuracy"] = real_number("stop_accuracy", options["stop_accuracy"], 0, 1)
    if options["embedding_size"] is not None:
        whole_number("embedding_size", options["embedding_size"], 1)
    if options["device"] not in ("auto", "cpu"):
        raise InputError(f'device must be "auto" or "cpu", not {quoted(options["device"])}')
    return {"recipe_name": name, "recipe": recipe, "options": options}


def _extraction(given: Mapping[str, Any]) -> dict[str, Any]:
    options: dict[str, Any] = _EXTRACTION | dict(given)
    for key in ("max_states", "max_queries"):
        whole_number(key, options[key], 1)
    if options["clusters"] is not None:
        counts = _axis("clusters", options["clusters"])
        options["clusters"] = [whole_number("each of clusters", count, 1) for count in counts]
    options["tolerance"] = real_number("tolerance", options["tolerance"], 0, 1)
    if not isinstance(options["prove"], bool):
        raise InputError(f"prove must be true or false, not {quoted(options['prove'])}")
    return options
