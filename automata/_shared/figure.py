"""Matplotlib figures that never touch pyplot's global state. Load this through ``require``."""

import io

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    """A figure that a notebook shows even though pyplot did not make it."""

    def _repr_png_(self) -> bytes:
        return encode(self, "png")


def encode(figure: Figure, format: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=format, dpi=200)
    return buffer.getvalue()
