"""What the experiments' figures share."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from io import BytesIO
from typing import Any

from matplotlib.figure import Figure
from PIL import Image

BLUE, ORANGE, GREEN, RED, PURPLE = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#8E6BBF"


def sheet(title: str, rows: int, columns: int, size: tuple[float, float], **shared: Any) -> Any:
    """A figure and its grid of axes, with room below for a legend and a footnote."""
    figure, (width, height) = Figure(figsize=size), size
    figure.suptitle(title, y=1 - 0.1 / height, fontsize=12, fontweight="bold", parse_math=False)
    margins = {"left": 0.75 / width, "bottom": 1.25 / height, "top": 1 - 0.8 / height}
    figure.subplots_adjust(**margins, right=0.985, hspace=0.5, wspace=0.1 * columns - 0.04)
    grid = figure.subplots(rows, columns, squeeze=False, **shared)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="#E6E6E6")
        axes.set_axisbelow(True)
        axes.tick_params(labelsize=9)
    return figure, grid


def legend(figure: Figure, handles: Sequence[Any]) -> None:
    place: Any = {"loc": "center", "bbox_to_anchor": (0.5, 0.62 / figure.get_figheight())}
    figure.legend(handles=handles, ncols=len(handles), frameon=False, fontsize=9, **place)


def png(figure: Figure, footnote: str) -> bytes:
    """The figure as a PNG with the footnote under it, in few colours so that the file is small."""
    wrapped = textwrap.fill(footnote, int(16 * figure.get_figwidth()))
    figure.text(0.5, 0.01, wrapped, fontsize=8.5, color="#555555", ha="center", va="bottom")
    drawn, packed = BytesIO(), BytesIO()
    figure.savefig(drawn, format="png", dpi=100, pil_kwargs={"compress_level": 0})
    Image.open(drawn).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(packed, "png")
    return packed.getvalue()
