"""The front as a Matplotlib figure, for MLflow and notebooks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from ..output.palette import INK, METHOD_COLOURS, method_colour
from ..selection.candidates import Candidate, candidates_of
from ..selection.findings import Findings
from .front import overview, own_fronts

_MARKERS = dict(zip(METHOD_COLOURS, "s^DPvo", strict=True))  # as in the report


def front_figure(findings: Findings) -> Figure:
    """Each method's best candidates in its own colour, with the front, the limit and the choice.

    The figure is not known to pyplot, so it needs no display and no closing.
    """
    certificate, plot = findings.certificate, overview(findings)
    limit = certificate.limits[0]
    figure = Figure(figsize=(9, 5), dpi=110, layout="constrained")
    axes = figure.subplots()

    def draw(candidates: Sequence[Candidate], line: str = "none", **style: Any) -> None:
        if candidates:
            across = [limit.gap(c.gap) for c in candidates]  # a gap's gap is the metric
            up = [certificate.objective.value(c.counts) for c in candidates]
            axes.plot(across, up, linestyle=line, **style)

    candidates = candidates_of(findings.trials)
    best = own_fronts(candidates)
    for method in plot.methods:
        colour = method_colour(method)
        draw([c for c in candidates if c.method == method], marker=".", color=colour, alpha=0.15)
        own = [c for c in best if c.method == method]
        barred = all(c.barred for c in own)
        draw(
            own,
            marker=_MARKERS.get(method, "X"),
            markersize=5,
            color=colour,
            fillstyle="none" if barred else "full",
            label=method + " (not eligible)" * barred,
        )
    draw(findings.front, "-", color=INK, linewidth=1.2, label="front")
    ring: dict[str, Any] = {"color": INK, "fillstyle": "none", "markersize": 12}
    draw([point.candidate for point in findings.certified], marker="o", label="certified", **ring)
    draw([findings.unconstrained], marker="s", label="baseline, with no limit", **ring)
    is_certified = certificate.verdict == "certified"
    draw(
        [findings.chosen],
        marker="*",
        markersize=18,
        color=INK,
        fillstyle="full" if is_certified else "none",
        label="chosen" if is_certified else "chosen, not certified",
    )
    axes.axvline(limit.value, color=INK, linestyle="--", linewidth=1, label="limit")
    axes.set(
        xlim=(limit.gap(plot.x.low), limit.gap(plot.x.high)),
        ylim=(plot.y.low, plot.y.high),
        xlabel=plot.x_title,
        ylabel=plot.y_title,
        title="The front, out of fold",
    )
    axes.grid(color="#e4e7eb")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    return figure
