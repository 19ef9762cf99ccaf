"""Extraction of a machine from a network, and verification of a network against one.

Names load on first use. Networks are reached through protocols alone, so nothing here imports torch.
"""

from typing import TYPE_CHECKING

from automata._shared.extras import lazy_exports

if TYPE_CHECKING:
    from extract._chains.extract import extract_chain as extract_chain
    from extract._chains.result import ChainExtraction as ChainExtraction
    from extract._checker.certificate import Certificate as Certificate
    from extract._checker.certificate_file import read_certificate as read_certificate
    from extract._checker.certificate_file import write_certificate as write_certificate
    from extract._checker.check import check_certificate as check_certificate
    from extract._extraction.extract import extract_dfa as extract_dfa
    from extract._extraction.extract import extract_moore as extract_moore
    from extract._extraction.result import Extraction as Extraction
    from extract._extraction.stability import Stability as Stability
    from extract._extraction.stability import fixed_point_error as fixed_point_error
    from extract._extraction.stability import stability as stability
    from extract._verification.repair import Repair as Repair
    from extract._verification.repair import repair as repair
    from extract._verification.result import Verification as Verification
    from extract._verification.verify import verify as verify

_HOMES = {
    "Certificate": "_checker.certificate",
    "ChainExtraction": "_chains.result",
    "Extraction": "_extraction.result",
    "Repair": "_verification.repair",
    "Stability": "_extraction.stability",
    "Verification": "_verification.result",
    "check_certificate": "_checker.check",
    "extract_chain": "_chains.extract",
    "extract_dfa": "_extraction.extract",
    "extract_moore": "_extraction.extract",
    "fixed_point_error": "_extraction.stability",
    "read_certificate": "_checker.certificate_file",
    "repair": "_verification.repair",
    "stability": "_extraction.stability",
    "verify": "_verification.verify",
    "write_certificate": "_checker.certificate_file",
}

__all__ = sorted(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
