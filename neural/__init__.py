"""Any network as an oracle or a source of hidden states; cells, training and checkpoints.

Names load on first use, so importing this package does not import torch.
"""

from typing import TYPE_CHECKING

from automata._extras import lazy_exports

if TYPE_CHECKING:
    from neural._loading import load_network as load_network
    from neural._wrap import wrap as wrap
    from neural.network import Network as Network

_HOMES = {
    "Network": "network",
    "load_network": "_loading",
    "wrap": "_wrap",
}

__all__ = sorted(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
