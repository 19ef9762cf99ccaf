"""What ``nerode verify`` and ``nerode train --until-proved`` share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import extract
import neural
from automata._shared.clock import Deadline
from automata.dfa import DFA
from automata.errors import FormatError, InputError
from nerode import _console

STATUS = {"proved": 0, "refuted": 1, "unknown": 3}


def _proof_path(checkpoint: Path) -> Path:
    return checkpoint.with_name(f"{checkpoint.stem}.proof.json")


def goal_of(language: object, checkpoints: Iterable[Path]) -> DFA:
    """The DFA to prove. Refuses, before the work, a certificate that would replace another kind of file."""
    if not isinstance(language, DFA):
        raise InputError("--until-proved needs a regular language to prove; name one, such as tomita3")
    for path in filter(Path.exists, map(_proof_path, checkpoints)):
        try:
            extract.read_certificate(path)
        except FormatError:
            raise InputError(f"the certificate would replace {path}; choose another --output") from None
    return language


def repair_and_save(
    run: "neural.Training", dfa: DFA, checkpoint: Path, rounds: int, deadline: Deadline
) -> tuple[dict[str, Any], str, int]:
    """Repair a trained network, and save it with its proof. Return the report, its text, and a status."""
    with _console.status("Verifying") as update:
        fixed = extract.repair(run.network, dfa, rounds, deadline.remaining, run.seed, progress=update)
    neural.save_network(fixed.network, checkpoint)
    report, text = {"repair": fixed, "certificate": None}, f"{fixed}\nsaved to {checkpoint}"
    if (certificate := fixed.verification.certificate) is not None:
        extract.write_certificate(certificate, proof := _proof_path(checkpoint))
        return {**report, "certificate": proof}, f"{text}, and its certificate to {proof}", 0
    return report, text, STATUS[fixed.verification.verdict]
