"""Auditing a network that a command names, so that the page can give the command that repeats it."""

import inspect
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from nerode._audit.inputs import digests
from nerode._audit.result import Audit
from nerode._audit.run import audit
from nerode._models import open_network


def audit_file(
    model: str, progress: Callable[[str], object], alphabet: str | None = None, **options: Any
) -> Audit:
    """``options`` are those of ``open_network`` and of ``audit``, which are also the command's flags."""
    loading, auditing = (inspect.signature(function).parameters for function in (open_network, audit))
    network = open_network(model, alphabet, **{key: options[key] for key in options if key in loading})
    settings = {key: options[key] for key in options if key in auditing and options[key] is not None}
    report = audit(network, name=model, progress=progress, **settings)

    def flags(parameters: Mapping[str, inspect.Parameter]) -> Iterator[str]:
        for key, value in ({"alphabet": alphabet} | options).items():
            if key not in parameters or value is None:
                continue
            # A max_length that is given can end the domain, even if it equals the default.
            if value != parameters[key].default or key == "max_length":
                for item in value if isinstance(value, list) else [value]:
                    yield from ("--word" if key == "words" else f"--{key.replace('_', '-')}", str(item))

    opening = shlex.join([model, *flags(loading)])
    repeating = {
        "command": f"nerode audit {opening} {shlex.join([*flags(auditing), '-o', 'report.html'])}",
        "model_arguments": opening,
        "sha256": digests(model, model.rpartition(":")[0]) | report.settings["sha256"],
    }
    return replace(report, settings=report.settings | repeating)
