"""Pictures of machines and of any oracle's language. All but ``summary`` need the ``plot`` extra."""

from automata.drawing._diagram import draw, to_svg
from automata.drawing._rings import rings
from automata.drawing._summary import summary

__all__ = ["draw", "rings", "summary", "to_svg"]
