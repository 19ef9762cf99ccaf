"""The part of the ring picture that needs matplotlib. It never touches pyplot's global state."""

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from automata._shared.arrays import FloatArray
from automata._shared.figure import NotebookFigure

_REJECTED, _ACCEPTED, _OUTLINE = "#1e3a6e", "white", "#8a96a8"


def show_rings(image: FloatArray, count: int, ax: Axes | None) -> Figure:
    if ax is None:
        ax = NotebookFigure(figsize=(5, 5)).add_axes((0, 0, 1, 1))
    colours = LinearSegmentedColormap.from_list("rings", [_REJECTED, _ACCEPTED])
    ax.imshow(image, cmap=colours, vmin=0, vmax=1, extent=(-1, 1, -1, 1), origin="upper")
    for ring in range(1, count + 1):
        ax.add_patch(Circle((0, 0), ring / count, fill=False, edgecolor=_OUTLINE, linewidth=0.6))
    ax.set(xlim=(-1.02, 1.02), ylim=(-1.02, 1.02), aspect="equal")
    ax.set_axis_off()
    figure = ax.figure
    while not isinstance(figure, Figure):
        figure = figure.figure
    return figure
