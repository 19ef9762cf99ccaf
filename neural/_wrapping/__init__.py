"""Making a network of a user's module, functions or weights."""

from automata._shared.extras import lazy_exports

__getattr__ = lazy_exports(__name__, {"from_weights": "rebuilt"})
