"""Finished jobs on disk: a folder with one JSON file a job, named by a digest of its settings.

A success is written in one step, and no failure can replace it. So a kill loses nothing that had finished,
and sweeps may share a folder without locks. Changed settings are another file.
"""

import contextlib
import dataclasses
import hashlib
import json
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from automata._shared.files import PathLike, write_atomically
from automata.errors import FormatError, LimitError
from automata.formats._internal import check_document, member, parse_json, read_source

FORMAT = "nerode-job"
VERSION = 1

Settings = Mapping[str, Any]
ResultCheck = Callable[[Settings, Any], bool]  # Whether a stored result has all that its job returns.

_RECORD_NAME = re.compile(r"[0-9a-f]{24}\.json")
_DRAFT_NAME = re.compile(r"\.[0-9a-f]{16}\.tmp")
_DRAFT_SECONDS = 60  # A younger draft may be another shard's write in progress.


def key_of(settings: Settings) -> str:
    """The name of a job, which does not depend on the order of its settings."""
    return hashlib.sha256(json.dumps(settings, sort_keys=True, allow_nan=False).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Record:
    """How one job ended: with a ``result`` or an ``error``. ``nerode`` and ``host`` are the worker's."""

    settings: Settings
    result: Any = None
    error: str | None = None
    traceback: str | None = None
    attempts: int = 1
    cpu_seconds: float = 0.0
    nerode: str | None = None
    host: str | None = None


def has_result(settings: Settings, result: Any) -> bool:
    return result is not None


class Store:
    def __init__(self, folder: PathLike, is_whole: ResultCheck = has_result) -> None:
        self.folder, self._is_whole = Path(folder), is_whole

    def prepare(self) -> None:
        """Make the folder, and remove the drafts of writers that were killed."""
        self.folder.mkdir(parents=True, exist_ok=True)
        for path in self.folder.iterdir():
            with contextlib.suppress(FileNotFoundError):
                if _DRAFT_NAME.fullmatch(path.name) and time.time() - path.stat().st_mtime > _DRAFT_SECONDS:
                    path.unlink()

    def stored_keys(self) -> set[str]:
        return {path.stem for path in self.folder.glob("*.json") if _RECORD_NAME.fullmatch(path.name)}

    def save(self, record: Record) -> None:
        """Store a record, unless it is a failure and the job has a success."""
        document = {"format": FORMAT, "version": VERSION, **dataclasses.asdict(record)}
        key, text = key_of(record.settings), json.dumps(document, allow_nan=False) + "\n"
        if record.error is None:
            write_atomically(self._path(key), text)
            return
        # A success that arrives after this line replaces the open file, and what is written to that is lost.
        with self._path(key).open("ab") as file:
            if not self.has_success(key):
                file.truncate(0)
                file.write(text.encode())

    def has_success(self, key: str) -> bool:
        record = self.load(key)
        return record is not None and record.error is None

    def load(self, key: str) -> Record | None:
        """A job's record, or None if it is absent or damaged. A newer version is an error, not damage."""
        try:
            source = read_source(self._path(key))
            document = parse_json(source)
        except (FileNotFoundError, FormatError, LimitError):
            return None
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            return None
        check_document(document, FORMAT, VERSION, source.name)
        try:
            member(document, "cpu_seconds", float, source.name)
            json.dumps(document, allow_nan=False)
            document.setdefault("host", None)  # Release 0.1.0 stored none.
            record = Record(**{field.name: document[field.name] for field in dataclasses.fields(Record)})
        except (KeyError, ValueError):
            return None
        texts = record.error, record.nerode, record.host
        if key_of(record.settings) != key or not all(isinstance(text, str | None) for text in texts):
            return None
        return record if record.error is not None or self._is_whole(record.settings, record.result) else None

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.json"
