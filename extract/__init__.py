"""Extraction of a DFA from a network, and verification of a network against a DFA.

Names load on first use. Networks are reached through protocols alone, so nothing here imports torch.
"""

from typing import TYPE_CHECKING

from automata._extras import lazy_exports

if TYPE_CHECKING:
    from extract._certificate import Certificate as Certificate
    from extract._certificate import read_certificate as read_certificate
    from extract._certificate import write_certificate as write_certificate
    from extract._checker import check_certificate as check_certificate
    from extract._extraction import extract_dfa as extract_dfa
    from extract._findings import Extraction as Extraction
    from extract._repair import Repair as Repair
    from extract._repair import repair as repair
    from extract._stability import Stability as Stability
    from extract._stability import fixed_point_error as fixed_point_error
    from extract._stability import stability as stability
    from extract._verification import Verification as Verification
    from extract._verification import verify as verify

_HOMES = {
    "Certificate": "_certificate",
    "Extraction": "_findings",
    "Repair": "_repair",
    "Stability": "_stability",
    "Verification": "_verification",
    "check_certificate": "_checker",
    "extract_dfa": "_extraction",
    "fixed_point_error": "_stability",
    "read_certificate": "_certificate",
    "repair": "_repair",
    "stability": "_stability",
    "verify": "_verification",
    "write_certificate": "_certificate",
}

__all__ = sorted(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
