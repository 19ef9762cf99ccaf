"""The machines and the proof as files that a reader can save, and the commands that check them."""

import base64
import hashlib
import shlex
from dataclasses import dataclass
from urllib.parse import quote

from automata.dfa import DFA
from automata.formats._internal import laid_out
from automata.moore import Moore
from extract import Certificate
from extract._checker import file_content
from nerode._audit.findings import Findings

MAX_EMBEDDED_BYTES = 4_000_000

_WIDEST_ARGUMENT = 400


@dataclass(frozen=True)
class Download:
    """A file in the page, or beside it, or neither if it is too large and the page has no folder."""

    role: str
    title: str
    name: str
    content: bytes
    is_beside: bool

    @property
    def address(self) -> str | None:
        if self.is_beside:
            return quote(self.name, errors="surrogateescape")
        if len(self.content) > MAX_EMBEDDED_BYTES:
            return None
        return f"data:application/octet-stream;base64,{base64.b64encode(self.content).decode()}"

    @property
    def size(self) -> str:
        size = len(self.content)
        return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{max(size / 1e3, 1):.0f} kB"


def downloads(audit: Findings, stem: str | None = None) -> list[Download]:
    """``stem`` is that of the page's file, if it has one."""
    texts = {"extracted": ("the extracted automaton", laid_out(audit.extraction.dfa.to_dict()))}
    if isinstance(audit.specification, DFA | Moore):
        texts["specification"] = "the specification", laid_out(audit.specification.to_dict())
    if (within := audit._workings.domain.within) is not None:
        texts["domain"] = "the domain", laid_out(within.to_dict())
    if audit.chain is not None:
        texts["chain"] = "the extracted chain", laid_out(audit.chain.chain.to_dict())
    contents = {f"{role}.json": (title, f"{text}\n".encode()) for role, (title, text) in texts.items()}
    if (proof := _proof(audit)) is not None:
        suffix = "json" if proof[0].ellipsoids is None else "npz"
        contents[f"certificate.{suffix}"] = "the certificate", file_content(proof[0])
    files = []
    for name, (title, content) in contents.items():
        (role, suffix), is_beside = name.split("."), stem is not None and len(content) > MAX_EMBEDDED_BYTES
        # With the digest in its name, it replaces no other file, and no page finds a wrong one.
        beside = f"{stem}.{role}-{hashlib.sha256(content).hexdigest()[:8]}.{suffix}"
        files.append(Download(role, title, beside if is_beside else name, content, is_beside))
    return files


def _proof(audit: Findings) -> tuple[Certificate, str] | None:
    """The certificate that the page's claims rest on, and the role of the machine that it is about."""
    verdict, earlier = audit.verification, audit.extraction.verification
    if audit.verdict == "proved" and verdict is not None and verdict.certificate is not None:
        return verdict.certificate, "extracted" if audit.specification is None else "specification"
    if audit.disagreement is None and earlier and earlier.certificate and earlier.domain == audit.domain:
        return earlier.certificate, "extracted"
    return None


def _model_and_scope(audit: Findings, names: dict[str, str]) -> str:
    domain, task = audit._workings.domain, "" if audit.task == "accept" else f" --task {audit.task}"
    flags = {
        "--within": names.get("domain"),
        "--min-length": domain.min_length or None,
        "--max-length": domain.max_length,
        "--threshold": audit.threshold,
    }
    given = [f"{flag} {value}" for flag, value in flags.items() if value is not None]
    return " ".join([audit.settings.get("model_arguments", f"MODEL{task}"), *given])


def checks(audit: Findings, files: list[Download]) -> list[tuple[str, str]]:
    """What each command shows, and the command. A network that came from Python is ``MODEL``."""
    names = {file.role: shlex.quote(file.name) for file in files}
    titles = {file.role: file.title for file in files}
    verify = f"nerode verify {_model_and_scope(audit, names)} --spec"
    reference = names.get("extracted" if audit.specification is None else "specification")
    found = []
    if (proof := _proof(audit)) is not None:
        about = proof[1]
        found.append(
            (
                f"Check the proof that the network agrees with {titles[about]}, without any search",
                f"{verify} {names[about]} --check {names['certificate']}",
            )
        )
    if audit.verdict != "proved" and reference is not None:
        found.append(("Search again for a wrong word, or a proof", f"{verify} {reference}"))
    if "specification" in names:
        found.append(
            (
                f"Compare the two automata{', on all words' if audit.domain else ''}",
                f"nerode dfa compare {names['extracted']} {names['specification']}",
            )
        )
    if audit.counterexample is not None and reference is not None and audit.task != "next_symbol":
        word = audit.extraction.dfa.alphabet.show(audit.counterexample, short=True)
        if len(word) <= _WIDEST_ARGUMENT:
            run = f"nerode dfa run {reference} {'-- ' if word.startswith('-') else ''}{shlex.quote(word)}"
            found.append((f"Ask the {audit.against} about the word", run))
    if "chain" in names:
        found.append(
            (
                "Compute the chain's exact distance from another, such as the training distribution",
                f"nerode shift {names['chain']} OTHER",
            )
        )
    found.append(("Draw the extracted automaton", f"nerode dfa draw {names['extracted']} -o extracted.svg"))
    return found
