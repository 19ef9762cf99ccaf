"""Training Nerode's own classifiers. Sweeps and benchmarks use these names, which load on first use."""

from typing import TYPE_CHECKING

from automata._shared.extras import lazy_exports

if TYPE_CHECKING:
    from neural._training.fused.engine import FusedEngine as FusedEngine
    from neural._training.loss import TrainingLoss as TrainingLoss
    from neural._training.prepare import is_continued as is_continued
    from neural._training.retraining import RETRAINED_LENGTH as RETRAINED_LENGTH
    from neural._training.retraining import retrained as retrained
    from neural._training.supervision import make_task as make_task
    from neural._training.supervision import parse as parse
    from neural._training.torch_engine import TorchEngine as TorchEngine
    from neural._training.train import TORCH_WINS_FROM as TORCH_WINS_FROM

_HOMES = {
    "FusedEngine": "fused.engine",
    "RETRAINED_LENGTH": "retraining",
    "TORCH_WINS_FROM": "train",
    "TorchEngine": "torch_engine",
    "TrainingLoss": "loss",
    "is_continued": "prepare",
    "make_task": "supervision",
    "parse": "supervision",
    "retrained": "retraining",
}
__getattr__ = lazy_exports(__name__, _HOMES)
