"""Any network as an oracle or a source of hidden states; cells, training and checkpoints.

Names load on first use, so importing this package does not import torch.
"""

from typing import TYPE_CHECKING

from automata._shared.extras import lazy_exports

if TYPE_CHECKING:
    from neural._models.classifier import Classifier as Classifier
    from neural._models.classifier import o2rnn_from_dfa as o2rnn_from_dfa
    from neural._models.load import load_network as load_network
    from neural._models.own_checkpoint import save_network as save_network
    from neural._training.loop import DivergenceError as DivergenceError
    from neural._training.loop import Validation as Validation
    from neural._training.recipe import Recipe as Recipe
    from neural._training.supervision import Auxiliary as Auxiliary
    from neural._training.train import Training as Training
    from neural._training.train import train as train
    from neural._training.train import train_many as train_many
    from neural._wrapping.wrap import wrap as wrap
    from neural.cells import register_cell as register_cell
    from neural.network import Network as Network

_HOMES = {
    "Auxiliary": "_training.supervision",
    "Classifier": "_models.classifier",
    "DivergenceError": "_training.loop",
    "Network": "network",
    "Recipe": "_training.recipe",
    "Training": "_training.train",
    "Validation": "_training.loop",
    "load_network": "_models.load",
    "o2rnn_from_dfa": "_models.classifier",
    "register_cell": "cells",
    "save_network": "_models.own_checkpoint",
    "train": "_training.train",
    "train_many": "_training.train",
    "wrap": "_wrapping.wrap",
}

__all__ = sorted(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
