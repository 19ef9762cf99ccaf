"""What running any network takes: tokens, devices, outputs, and shared prefixes."""

from neural._running.failures import ForwardError
from neural._running.prefixes import PrefixTree

__all__ = ["ForwardError", "PrefixTree"]
