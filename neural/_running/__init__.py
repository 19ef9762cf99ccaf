"""What running any network takes: tokens, devices, outputs, and shared prefixes."""

from neural._running.failures import ForwardError
from neural._running.outputs import standardized
from neural._running.prefixes import PrefixTree, logits_at

__all__ = ["ForwardError", "PrefixTree", "logits_at", "standardized"]
