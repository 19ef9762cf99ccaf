"""Auditing a network that a command names, so that the page can give the command that repeats it."""

import inspect
import shlex
from collections.abc import Callable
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
    settings = {key: options[key] for key in options if key in auditing}
    report = audit(network, name=model, progress=progress, **settings)

    words = ["nerode", "audit", model]
    for key, value in ({"alphabet": alphabet} | options).items():
        if value is not None and value != {**loading, **auditing}[key].default:
            for item in value if isinstance(value, list) else [value]:
                words += [f"--{key.replace('_', '-')}", str(item)]
    files = digests(model, model.rpartition(":")[0]) | report.settings["sha256"]
    command = shlex.join([*words, "-o", "report.html"])
    return replace(report, settings=report.settings | {"command": command, "sha256": files})
