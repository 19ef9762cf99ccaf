"""Any network as an oracle or a source of hidden states; cells, training and checkpoints.

Names load on first use, so importing this package does not import torch.
"""

from typing import TYPE_CHECKING

from automata._extras import lazy_exports

if TYPE_CHECKING:
    from neural._checkpoint import save_network as save_network
    from neural._classifier import Classifier as Classifier
    from neural._classifier import o2rnn_from_dfa as o2rnn_from_dfa
    from neural._driver import DivergenceError as DivergenceError
    from neural._driver import Validation as Validation
    from neural._loading import load_network as load_network
    from neural._recipe import Recipe as Recipe
    from neural._supervision import Auxiliary as Auxiliary
    from neural._training import Training as Training
    from neural._training import train as train
    from neural._training import train_many as train_many
    from neural._wrap import wrap as wrap
    from neural.cells import register_cell as register_cell
    from neural.network import Network as Network

_HOMES = {
    "Auxiliary": "_supervision",
    "Classifier": "_classifier",
    "DivergenceError": "_driver",
    "Network": "network",
    "Recipe": "_recipe",
    "Training": "_training",
    "Validation": "_driver",
    "load_network": "_loading",
    "o2rnn_from_dfa": "_classifier",
    "register_cell": "cells",
    "save_network": "_checkpoint",
    "train": "_training",
    "train_many": "_training",
    "wrap": "_wrap",
}

__all__ = sorted(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
