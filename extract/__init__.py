"""Extraction of a DFA from a network, and verification of a network against a DFA.

Names load on first use. Networks are reached through protocols alone, so nothing here imports torch.
"""

from typing import TYPE_CHECKING

from automata._extras import lazy_exports

if TYPE_CHECKING:
    from extract._extraction import extract_dfa as extract_dfa
    from extract._findings import Extraction as Extraction
    from extract._stability import Stability as Stability
    from extract._stability import fixed_point_error as fixed_point_error
    from extract._stability import stability as stability

_HOMES = {
    "Extraction": "_findings",
    "Stability": "_stability",
    "extract_dfa": "_extraction",
    "fixed_point_error": "_stability",
    "stability": "_stability",
}

__all__ = sorted(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
