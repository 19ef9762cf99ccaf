"""A language as concentric rings, after Watrous and Kuhn (1991)."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray
from automata._shared.checks import whole_number
from automata._shared.extras import require
from automata._shared.files import PathLike, write_atomically
from automata.drawing._diagram import PICTURES
from automata.errors import LimitError
from automata.formats._text import choose_format
from automata.oracles import MembershipOracle, ask, oracle_alphabet
from automata.words import Words

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_RINGS = 64
MAX_RING_WORDS = 2**20
_DEFAULT_RINGS = 8
_DEFAULT_RING_WORDS = 4096
_PIXELS = 1000
_REJECTED, _ACCEPTED, _OUTLINE = "#1e3a6e", "white", "#8a96a8"


def rings(
    oracle: MembershipOracle,
    max_length: int | None = None,
    *,
    path: PathLike | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw every word up to a length: white if the oracle accepts it, and dark blue if not.

    The centre is the empty word. Ring ``n`` holds the words of length ``n`` in the alphabet's order,
    clockwise from the top, so a word lies directly outside its prefixes. Where words are narrower than a
    pixel, the shade is the share accepted. Each word costs one query; by default there are up to 8 rings,
    of at most 4,096 words each.

    Draws into ``ax`` or a new figure, and saves that as SVG, PNG or PDF if there is a ``path``.
    """
    alphabet = oracle_alphabet(oracle)
    format = None if path is None else choose_format(path, None, PICTURES)
    longest = _longest(len(alphabet), max_length)
    canvas = require("automata._shared.figure")
    answers = [ask(oracle, Words.up_to(n, alphabet, min_length=n)) for n in range(longest + 1)]
    axes = canvas.NotebookFigure(figsize=(5, 5)).add_axes((0, 0, 1, 1)) if ax is None else ax
    _show(shares(answers, _PIXELS), len(answers), axes)
    figure = cast("Figure", axes.figure.figure)  # A subfigure's figure is the whole one.
    if path is not None:
        write_atomically(path, canvas.encode(figure, format))
    return figure


def _show(image: FloatArray, count: int, ax: Axes) -> None:
    colours = require("matplotlib.colors").LinearSegmentedColormap.from_list("rings", [_REJECTED, _ACCEPTED])
    ax.imshow(image, cmap=colours, vmin=0, vmax=1, extent=(-1, 1, -1, 1), origin="upper")
    circle = require("matplotlib.patches").Circle
    for ring in range(1, count + 1):
        ax.add_patch(circle((0, 0), ring / count, fill=False, edgecolor=_OUTLINE, linewidth=0.6))
    ax.set(xlim=(-1.02, 1.02), ylim=(-1.02, 1.02), aspect="equal")
    ax.set_axis_off()


def _longest(k: int, max_length: int | None) -> int:
    if max_length is None:
        max_length = max(n for n in range(1, _DEFAULT_RINGS + 1) if n == 1 or k**n <= _DEFAULT_RING_WORDS)
    if whole_number("max_length", max_length) > MAX_RINGS or k ** int(max_length) > MAX_RING_WORDS:
        raise LimitError(
            f"the picture has at most {MAX_RINGS} rings of at most {MAX_RING_WORDS:,} words, and length "
            f"{max_length} over {k} symbols is past that; ask for a shorter length"
        )
    return int(max_length) if k else 0


def shares(answers: list[BoolArray], pixels: int) -> FloatArray:
    """A square image: at each pixel the share of accepted words along its arc, and NaN outside the rings."""
    centres = (np.arange(pixels) + 0.5) * 2 / pixels - 1
    x, y = centres[None, :], -centres[:, None]
    radius, turn = np.hypot(x, y), np.arctan2(x, y) / (2 * np.pi) % 1
    ring = (radius * len(answers)).astype(np.int64)
    image = np.full((pixels, pixels), np.nan)
    for length, accepted in enumerate(answers):
        inside = ring == length
        half = 1 / (2 * np.pi * pixels * np.maximum(radius[inside], 1 / pixels))
        low, high = np.maximum(turn[inside] - half, 0), np.minimum(turn[inside] + half, 1)
        cuts = np.linspace(0, 1, len(accepted) + 1)
        so_far = np.append(0, np.cumsum(accepted)) / len(accepted)
        image[inside] = (np.interp(high, cuts, so_far) - np.interp(low, cuts, so_far)) / (high - low)
    return image
