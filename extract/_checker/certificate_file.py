"""A certificate's file: JSON for boxes alone, and NumPy's ``.npz`` with ellipsoids, which are far larger."""

from __future__ import annotations

import io
import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from automata._shared.files import PathLike, write_atomically
from automata.errors import FormatError, InputError, LimitError
from automata.formats._internal import check_document, dfa_from_dict, member, moore_from_dict, read_document
from extract._checker.certificate import ARRAYS, FORMAT, VERSION, Certificate
from extract._checker.ellipsoids import Ellipsoids

MAX_BYTES = 2**30


def file_content(certificate: Certificate) -> bytes:
    if certificate.ellipsoids is None:
        members = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in certificate.to_dict().items())
        return ("{\n  " + ",\n  ".join(members) + "\n}\n").encode()
    content, head = io.BytesIO(), json.dumps(certificate._head()).encode()
    np.savez(content, head=np.frombuffer(head, np.uint8), **certificate._arrays())
    return content.getvalue()


def write_certificate(certificate: Certificate, path: PathLike) -> None:
    """Save a certificate, with every bound exact. One with ellipsoids is binary, and any other is JSON."""
    if not isinstance(certificate, Certificate):
        raise InputError(f"{certificate!r} is not a certificate; only the verdict 'proved' comes with one")
    write_atomically(path, file_content(certificate))


def read_certificate(path: PathLike) -> Certificate:
    """Open a saved certificate. It proves nothing until ``check_certificate`` has accepted it."""
    place, is_binary = str(path), _is_archive(Path(path))
    document = _read_archive(path) if is_binary else read_document(path, FORMAT, VERSION)
    network, relation = (member(document, key, str, place) for key in ("network", "relation"))
    machine = member(document, "dfa", dict, place)
    dfa = moore_from_dict(machine, place) if "outputs" in machine else dfa_from_dict(machine, place)
    scope = member(document, "scope", str, place) if document["version"] > 1 else ""
    arrays = {name: document[name] if is_binary else member(document, name, list, place) for name in ARRAYS}
    try:
        ellipsoids = (
            Ellipsoids(*(document[field.name] for field in fields(Ellipsoids))) if is_binary else None
        )
        return Certificate(network, dfa, relation, scope=scope, ellipsoids=ellipsoids, **arrays)
    except InputError as error:
        raise FormatError(f"{place}: {error}; run verify again for a new certificate") from None


def _is_archive(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def _read_archive(path: PathLike) -> dict[str, Any]:
    names = [*ARRAYS, *(field.name for field in fields(Ellipsoids))]
    try:
        with open(path, "rb") as file, np.load(file, allow_pickle=False) as archive:
            if sum(entry.file_size for entry in archive.zip.infolist()) > MAX_BYTES:
                raise LimitError(f"{path}: a certificate may hold at most {MAX_BYTES:,} bytes")
            head = check_document(json.loads(archive["head"].tobytes()), FORMAT, VERSION, str(path))
            return head | {name: archive[name] for name in names}
    except (InputError, LimitError):
        raise
    except Exception as error:  # Damage surfaces in zipfile, in a decompressor or in NumPy, in many ways.
        raise FormatError(f"{path}: this is no certificate, or a damaged one ({error})") from None
