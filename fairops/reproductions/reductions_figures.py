"""The second paper's three figures."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from .claims import POINTS
from .grid import COMPARED, EQUALIZED_ODDS, NETWORK, NOTIONS, TIGHT, WIDE, Notion, curve
from .panels import BLUE, GREEN, PURPLE, RED, legend, sheet
from .results import ModelResult

Models = Mapping[str, ModelResult]
_COLOURS = dict(zip((*COMPARED, WIDE), (RED, BLUE, GREEN, PURPLE), strict=True))
_SERIES: dict[str, tuple[str, str, Any]] = {
    "error": ("the mixture's error", RED, "-"),
    "response_error": ("the newest classifier's error", RED, ":"),
    "mean_violation": ("the mixture's violation", GREEN, "-"),
    "response_mean_violation": ("the newest classifier's violation", GREEN, ":"),
    "duality_gap": ("duality gap", BLUE, "-"),
}


def iterations(models: Models) -> Figure:
    title = f"Adult by iteration at ε = {TIGHT}, on the training rows. A line for each fold"
    figure, grid = sheet(title, 2, 3, (11, 6), sharey=True)
    for row, notion in zip(grid, NOTIONS, strict=True):
        row[0].set_ylabel("per cent")
        for axes, learner in zip(row, COMPARED, strict=True):
            for fold in curve(models, learner, notion)[TIGHT].folds:
                for key, (_, colour, style) in _SERIES.items():
                    values = [POINTS * value for value in fold.history[key]]
                    axes.plot(range(1, len(values) + 1), values, style, color=colour, linewidth=1.2)
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            axes.set_title(f"{learner}, {notion.title}", fontsize=10.5, loc="left")
    for axes in grid[-1]:
        axes.set_xlabel("iteration")
    legend(figure, [Line2D([], [], color=c, linestyle=s, label=n) for n, c, s in _SERIES.values()])
    return figure


def trade_off(models: Models) -> Figure:
    figure, grid = sheet("Adult over ε: means over the held-out folds", 2, 3, (11, 6.4))
    for row, notion in zip(grid, NOTIONS, strict=True):
        for learner in COMPARED:
            _over_epsilon(row, models, learner, notion)
    legend(figure, grid[0, 0].get_legend_handles_labels()[0])
    return figure


def width(models: Models) -> Figure:
    figure, grid = sheet("Adult over ε: 16 hidden units against 512", 1, 3, (11, 3.6))
    for learner in (NETWORK, WIDE):
        _over_epsilon(grid[0], models, learner, EQUALIZED_ODDS)
    legend(figure, grid[0, 0].get_legend_handles_labels()[0])
    return figure


def _over_epsilon(row: list[Axes], models: Models, learner: str, notion: Notion) -> None:
    """Error by ε, violation by ε, and one against the other. Bands span the folds."""
    results, colour = curve(models, learner, notion), _COLOURS[learner]
    keys = {"error": "error", "violation": f"mean_violation{notion.suffix}"}
    means = [[POINTS * r.by_fold[key].mean() for r in results.values()] for key in keys.values()]
    for axes, (words, key), values in zip(row, keys.items(), means, strict=False):
        folds = [POINTS * result.by_fold[key] for result in results.values()]
        band = [own.min() for own in folds], [own.max() for own in folds]
        axes.plot(list(results), values, ".-", color=colour, label=learner)
        axes.fill_between(list(results), *band, color=colour, alpha=0.12, linewidth=0)
        axes.set(xscale="log", xlabel="ε; bands span the folds", ylabel=f"{words}, per cent")
        axes.set_xticks([0.002, 0.01, 0.02, 0.1], ["0.002", "0.01", "0.02", "0.1"])
    row[2].plot(means[1], means[0], ".-", color=colour)
    row[2].set(xlabel="violation, per cent", ylabel="error, per cent")
    row[0].set_title(notion.title.capitalize(), fontsize=10.5, loc="left")
