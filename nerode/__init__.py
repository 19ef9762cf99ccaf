"""The command line and the audit. The algorithms are in `automata`, `bounds`, `neural` and `extract`.

Names load on first use, so that the command line starts at once.
"""

from typing import TYPE_CHECKING

from automata._shared.extras import lazy_exports

if TYPE_CHECKING:
    from nerode._audit.result import Audit as Audit
    from nerode._audit.run import audit as audit

_HOMES = {"Audit": "_audit.result", "audit": "_audit.run"}

__all__ = sorted(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
