"""What the search found: the front as a table and as a figure, and what each method came to."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from io import BytesIO
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ..evidence.figures import Figures
from ..fairness.limits import Limit
from ..fairness.objective import Objective
from ..fairness.rates import Floats
from ..output.palette import INK, METHOD_COLOURS, method_colour
from ..output.redaction import redact
from ..selection.candidates import Candidate, Trial, best_feasible, candidates_of, front
from ..selection.findings import Findings
from . import wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MARKERS = dict(zip(METHOD_COLOURS, "s^DPvo", strict=True))
# A library's own error may name a file of the machine that ran it.
_FOLDERS = re.compile(r"(?<![\w/])(?:[A-Za-z]:)?(?:[/\\][^/\\\s'\"]+)+[/\\]")


class Attempt(NamedTuple):
    """What one method came to."""

    method: str
    trials: int
    best: Candidate | None
    failures: list[tuple[str, int]]  # each reason, with its number of trials


def attempts(trials: Sequence[Trial]) -> list[Attempt]:
    by_method = []
    for method in dict.fromkeys(trial.method for trial in trials):
        its_trials = [trial for trial in trials if trial.method == method]
        candidates = candidates_of(its_trials)
        reasons = Counter(without_secrets(trial.failure) for trial in its_trials if trial.failure)
        best = best_feasible(candidates) if candidates else None
        by_method.append(Attempt(method, len(its_trials), best, reasons.most_common()))
    return by_method


def without_secrets(failure: str) -> str:
    """A failure's message without passwords or folders, so that a page can be shared."""
    return _FOLDERS.sub("", redact(failure))


def measured(
    candidate: Candidate, objective: Objective, limits: Sequence[Limit]
) -> dict[str, float]:
    """A candidate's objective and each limit's metric, out of fold, as they may be shown."""
    return Figures(candidate.counts, limits).headline(objective)


def front_table(findings: Findings) -> pd.DataFrame:
    """A row for each candidate on the front, fairest first, and for any chosen or certified one.

    The objective and each limited metric are out of fold, under their own names. `bound/METRIC`
    is the certificate's bound, and is NaN for a candidate that has no certificate of its own.
    """
    certificate = findings.certificate
    objective, limits = certificate.objective, certificate.limits
    certified = {point.candidate: point.certificate for point in findings.certified}
    tested = certified | {findings.chosen: certificate}

    def row(candidate: Candidate) -> dict[str, Any]:
        evidence = tested[candidate].evidence if candidate in tested else ()
        bounds = {entry.limit.metric: entry.bound for entry in evidence}
        return {
            "candidate": candidate.title,
            "method": candidate.method,
            **measured(candidate, objective, limits),
            "chosen": candidate is findings.chosen,
            "certified": candidate in certified,
            **{f"bound/{limit.metric}": bounds.get(limit.metric, math.nan) for limit in limits},
            "on_front": candidate in findings.front,
            "reads_group": candidate.reads_group,
        }

    def fairest_first(candidate: Candidate) -> tuple[float, float]:
        gap = candidate.gap if candidate.gap >= 0 else math.inf  # an undefined gap goes last
        return gap, candidate.loss

    ordered = sorted(dict.fromkeys([*findings.front, *tested]), key=fairest_first)
    return pd.DataFrame([row(candidate) for candidate in ordered])


def front_figure(findings: Findings) -> Figure:
    """Each method's best candidates in its own colour, with the front, the limit and the choice.

    The figure is not known to pyplot, so it needs no display and no closing.
    """
    from matplotlib.figure import Figure

    certificate = findings.certificate
    objective, limits = certificate.objective, certificate.limits
    first = limits[0]
    figure = Figure(figsize=(8, 4.6), dpi=110, layout="constrained")
    axes = figure.subplots()
    in_frame = [(first.value, math.nan)]  # the places that the axes must reach

    def place(candidate: Candidate) -> tuple[float, float]:
        figures = Figures(candidate.counts, limits)
        return first.gap(figures.worst_gap), figures.value(objective)

    def draw(candidates: Sequence[Candidate], framed: bool = True, **style: Any) -> list[Any]:
        places = list(map(place, candidates))
        if places:
            across, up = zip(*places, strict=True)
            style.setdefault("linestyle", "none")
            axes.plot(across, up, **style)
        if framed:
            in_frame.extend(places)
        else:
            # A collapsed candidate at either end must not stretch the axes.
            by_gap = sorted(places, key=lambda place: first.gap(place[0]))
            in_frame.extend(by_gap[1:-1])
        return places

    everyone = candidates_of(findings.trials)
    for method in dict.fromkeys(candidate.method for candidate in everyone):
        its_candidates = [candidate for candidate in everyone if candidate.method == method]
        eligible = [candidate for candidate in its_candidates if candidate.barred is None]
        draw(
            front(eligible or its_candidates),
            framed=False,
            marker=_MARKERS.get(method, "X"),
            markersize=5,
            color=method_colour(method),
            fillstyle="full" if eligible else "none",
            label=method if eligible else f"{method} (not eligible)",
        )
    draw(findings.front, linestyle="-", color=INK, linewidth=1.2, label="best found")
    ring: dict[str, Any] = {"color": INK, "fillstyle": "none", "markersize": 11}
    points = [point.candidate for point in findings.certified]
    places = draw(points, marker="o", label="certified", **ring)
    for number, point in enumerate(places, 1):
        axes.annotate(
            str(number), point, (0, 10), textcoords="offset points", ha="center", fontsize=8
        )
    if objective.needs_outcomes:
        draw([findings.unconstrained], marker="s", label="no limit", **ring)
    star: dict[str, Any] = {"fillstyle": "full", "label": "chosen"}
    if certificate.verdict != "certified":
        star = {"fillstyle": "none", "label": "chosen,\nnot certified"}
    draw([findings.chosen], marker="*", markersize=15, color=INK, **star)
    axes.axvline(first.value, color=INK, linestyle="--", linewidth=1, label="limit")

    across_range, up_range = map(_range, np.transpose(in_frame))
    if first.higher_is_better:
        across_range = across_range[::-1]  # so that safer is always to the left
    axes.set(xlim=across_range, ylim=up_range)
    _label(axes, findings)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def _label(axes: Axes, findings: Findings) -> None:
    """Give the front's axes their titles, units and grid."""
    from matplotlib.ticker import FuncFormatter

    def in_hundredths() -> FuncFormatter:
        return FuncFormatter(lambda value, _: f"{round(100 * value, 4):g}")

    objective, limits = findings.certificate.objective, findings.certificate.limits
    unit = "points" if limits[0].form == "difference" else "%"
    across = wording.metric_title(limits[0].metric)
    if len(limits) > 1:
        across = f"The tightest limit, on the scale of {across.lower()}"
    axes.set_xlabel(f"{across} ({unit}); further left is safer")
    axes.xaxis.set_major_formatter(in_hundredths())

    up = wording.objective_title(objective).capitalize()
    if objective.higher_is_better:
        axes.set_ylabel(f"{up} (%)")
        axes.yaxis.set_major_formatter(in_hundredths())
    else:
        axes.set_ylabel(f"{up}; lower is better")

    chosen = Figures(findings.chosen.counts, limits)
    if any(chosen.withholds(limit) for limit in limits):
        axes.set_title("Withheld: a limited rate is of fewer than ten people")
    axes.grid(color="#e4e7eb")
    axes.spines[["top", "right"]].set_visible(False)


def _range(values: Floats) -> tuple[float, float]:
    """The ends of an axis that holds the defined values, with a margin."""
    known = values[np.isfinite(values)].tolist() or [0, 1]
    margin = max(0.08 * (max(known) - min(known)), 0.002)
    return min(known) - margin, max(known) + margin


def front_picture(findings: Findings) -> bytes:
    """The figure as a PNG file."""
    front_figure(findings).savefig(image := BytesIO(), format="png", dpi=150)
    return image.getvalue()
