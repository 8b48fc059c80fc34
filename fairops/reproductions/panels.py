"""The thesis's six-panel figure (5.3), and what all the experiments' figures share."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from PIL import Image

from .models import NINE
from .results import ModelResult, figures
from .tables import Table

BLUE, ORANGE, GREEN, RED, PURPLE = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#8E6BBF"
_KINDS = {
    "coupled": BLUE,
    "decoupled": ORANGE,
    "unconstrained": GREEN,
    "c = 0": RED,
    "adversarial": PURPLE,
}
_COLOURS = [*[BLUE, ORANGE] * 3, GREEN, RED, PURPLE]
_PLACES = np.array([-0.2, 0.2, 0.8, 1.2, 1.8, 2.2, 2.8, 3.2, 4])
_FAMILIES = ("logistic", "MLP", "SVM", "covariance", "adversarial")
_IDEAL: dict[str, Any] = {"color": "#2BB5E8", "linewidth": 1.6}
_DATA: dict[str, Any] = {"color": "#8A6D00", "linewidth": 1.6, "linestyle": "--"}
_FOLD: dict[str, Any] = {"color": "#222222", "marker": ".", "markersize": 3, "linestyle": ""}


@dataclass(frozen=True)
class BarPanel:
    title: str
    figure: str
    ideal: float
    lines: int = 0  # the first marks the ideal, and the second the data set's own labels

    def distance(self, value: float) -> float:
        """From the ideal. A ratio of 2 is as far as one of 1/2."""
        is_inverted = self.figure.endswith("_ratio") and value > 1
        return abs(self.ideal - (1 / value if is_inverted else value))


PANELS = (
    BarPanel("Accuracy", "accuracy", 1),
    BarPanel("Joint loss", "joint_loss", 0),
    BarPanel("Equalized odds, Y = 0", "directed_false_positive_rate_ratio", 1, 1),
    BarPanel("Equalized odds, Y = 1", "directed_true_positive_rate_ratio", 1, 1),
    BarPanel("Demographic parity", "directed_selection_rate_ratio", 1, 2),
    BarPanel("Bias score", "bias_score", 0.5, 2),
)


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
    """With the footnote under it, in few enough colours to be a small file."""
    wrapped = textwrap.fill(footnote, int(16 * figure.get_figwidth()))
    figure.text(0.5, 0.01, wrapped, fontsize=8.5, color="#555555", ha="center", va="bottom")
    drawn, packed = BytesIO(), BytesIO()
    figure.savefig(drawn, format="png", dpi=100, pil_kwargs={"compress_level": 0})
    Image.open(drawn).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(packed, "png")
    return packed.getvalue()


def six_panels(table: Table, models: Mapping[str, ModelResult]) -> Figure:
    title = f"{table.title}, {len(table.rows):,} rows. {table.ratio_in_words}"
    figure, grid = sheet(title, 3, 2, (11, 8))
    labels = figures(table.truth)
    for axes, panel in zip(grid.flat, PANELS, strict=True):
        lines = (panel.ideal, _IDEAL), (labels[panel.figure], _DATA)
        for value, style in lines[: panel.lines]:
            axes.axhline(value, **style)
        _bars(axes, panel, [models[name] for name in NINE])
    legend(
        figure,
        [
            *(Patch(color=colour, label=kind) for kind, colour in _KINDS.items()),
            Line2D([], [], label="a fold", **_FOLD),
            Line2D([], [], label="ideal", **_IDEAL),
            Line2D([], [], label="data set", **_DATA),
        ],
    )
    return figure


def _bars(axes: Axes, panel: BarPanel, results: Sequence[ModelResult]) -> None:
    """A bar for all the folds' decisions together, and a dot for each fold that has a value."""
    pooled = np.array([result.pooled[panel.figure] for result in results])
    folds = np.array([result.by_fold[panel.figure] for result in results])
    axes.bar(_PLACES, np.nan_to_num(pooled), 0.38, color=_COLOURS, alpha=0.75)
    across = _PLACES[:, None] + np.linspace(-0.1, 0.1, folds.shape[1])
    axes.plot(across.ravel(), folds.ravel(), **_FOLD)
    style: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "ha": "center", "fontsize": 8}
    for place, value in zip(_PLACES, pooled, strict=True):
        if math.isnan(value):
            axes.text(place, 0.06, "undefined", rotation=90, backgroundcolor="white", **style)
        else:
            axes.text(place, 1.02, f"{value:.{3 if value < 10 else 1}f}", **style)
    if panel.figure == "accuracy":  # from 0, no difference would show
        axes.set_ylim(max(folds.min() - 0.02, 0), min(folds.max() + 0.01, 1.002))
    else:
        axes.set_ylim(0, 1.08 * max(axes.dataLim.ymax, 0.01))
    axes.set_xticks(range(len(_FAMILIES)), _FAMILIES)
    axes.set_title(panel.title, fontsize=10.5, pad=15, loc="left")
