"""What an audit found, before it is put into words or a page."""

from dataclasses import dataclass, field
from typing import Any, Literal

from automata._shared.results import Result
from automata.alphabet import Word
from automata.dfa import DFA
from automata.drawing._internal import Algebra
from automata.languages import Dyck
from automata.moore import Moore
from extract import ChainExtraction, Extraction, Verification
from extract._diagnostics import Domain, LengthBin, PairwiseShares, Projection, Pumping, Recording
from extract._extraction import Candidate, Share
from nerode._audit.shift import ShiftStudy
from neural._graph import Task


@dataclass(frozen=True)
class DataScores(Result):
    """The network on the user's words, which play no part in the extraction.

    Attributes:
        words: How many there are. ``scores`` counts those in the domain that length and time allowed.
        label_accuracy: The network's agreement with their labels, or None if they have none.
        mislabelled: The shortest word on which the network differs from the label, or None.
        conflicts: The labels that the specification contradicts.
    """

    words: int
    min_length: int
    max_length: int
    scores: PairwiseShares
    label_accuracy: Share | None
    mislabelled: Word | None
    conflicts: int


@dataclass(frozen=True)
class Workings:
    """What only the page needs. The two machines give answers, as in ``Comparison``."""

    domain: Domain
    extracted: DFA | Moore
    reference: DFA | Moore | Dyck
    recording: Recording | None


@dataclass(frozen=True, repr=False, eq=False)
class Findings(Result):
    """The fields of ``Audit``, whose docstring describes them."""

    verdict: Literal["proved", "refuted", "unknown"]
    against: Literal["specification", "extracted DFA", "extracted machine"]
    counterexample: Word | None
    exhaustive_length: int
    disagreement: Word | None
    specification: DFA | Moore | Dyck | None = field(metadata={"json": False})
    difference: Word | None
    extraction: Extraction
    verification: Verification | None
    candidates: tuple[Candidate, ...]
    data: DataScores | None
    lengths: tuple[LengthBin, ...]
    projection: Projection | None
    pumping: Pumping | None
    shift: ShiftStudy | None
    omitted: dict[str, str]
    has_states: bool
    length_limit: int | None
    settings: dict[str, Any]
    versions: dict[str, str]
    seconds: float
    task: Task = "accept"
    threshold: float | None = None
    domain: str = ""
    network_output: Any = None
    expected_output: Any = None
    algebra: Algebra | None = None
    chain: ChainExtraction | None = None
    _workings: Workings = field(kw_only=True)
