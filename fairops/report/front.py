"""Where everything goes in the Pareto plot. The template draws it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..selection.candidates import Candidate, candidates_of, front
from ..selection.findings import Findings
from . import wording
from .axis import Axis

# Positions across are percentages of the width, and those down are pixels.
_TOP = 26
_CELL = 0.5, 4  # specks that lie closer would only add bytes
_CROWD = 4  # rungs; fewer need no plot of their own
_LABEL_ROOM = 3  # across, between two rungs' numbers


class Mark(NamedTuple):
    x: float
    y: float
    method: str
    eligible: bool


class Step(NamedTuple):
    """A rung of the ladder. `number` is left out where it would cover another."""

    x: float
    y: float
    number: int | None


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis
    x_title: str
    y_title: str
    as_percent: bool
    allowed: float
    is_ratio: bool  # then the x axis is labelled with 1 - gap
    methods: tuple[str, ...]
    marks: tuple[Mark, ...]  # each method's own front
    specks: tuple[Mark, ...]  # the other candidates, whose shapes would make one blot
    front: tuple[Mark, ...]
    ladder: tuple[Step, ...]
    chosen: Mark | None
    unconstrained: Mark | None
    certified: bool
    reach: float | None  # across, to the chosen model's bound, if it is not certified
    outside: int  # candidates off the axes, or with an undefined gap


def overview(findings: Findings) -> Plot:
    """Every method, on axes that a few collapsed candidates cannot stretch."""
    candidates = own_fronts(_measured(candidates_of(findings.trials)))
    key = _measured([*findings.front, *_key_candidates(findings), findings.unconstrained])
    allowed = findings.certificate.limits[0].allowed
    gaps = [c.gap for c in key] + [allowed, _reach(findings) or 0]
    losses = [c.loss for c in key] or [findings.chosen.loss]
    for method in {c.method for c in candidates}:
        own = [c for c in candidates if c.method == method]
        gaps.append(float(np.quantile([c.gap for c in own], 0.9, method="lower")))
        losses += np.quantile([c.loss for c in own], [0, 0.8], method="lower").tolist()
    return _plot(findings, (0, 1.08 * max(gaps)), losses, bottom=330, numbered=False)


def close_up(findings: Findings) -> Plot | None:
    """The ladder, whose rungs crowd together in the overview. None if they are few."""
    rungs = _measured(_key_candidates(findings))
    if len(findings.ladder) < _CROWD or not rungs:
        return None
    gaps = [c.gap for c in rungs] + [findings.certificate.limits[0].allowed]
    margin = max(0.08 * float(np.ptp(gaps)), 1e-3)
    span = (max(min(gaps) - margin, 0), max(gaps) + margin)
    return _plot(findings, span, [c.loss for c in rungs], bottom=210, numbered=True)


def _reach(findings: Findings) -> float | None:
    """An uncertified model's worst bound, on the plot's scale. Its point alone would flatter it."""
    certificate = findings.certificate
    used = np.max([e.limit.gap(e.bound) / e.limit.allowed for e in certificate.evidence])
    if certificate.verdict == "certified" or np.isnan(used):
        return None
    return float(used * certificate.limits[0].allowed)


def _key_candidates(findings: Findings) -> list[Candidate]:
    return [*(rung.candidate for rung in findings.ladder), findings.chosen]


def _measured(candidates: Sequence[Candidate]) -> list[Candidate]:
    return [c for c in candidates if np.isfinite(c.gap) and np.isfinite(c.loss)]


def own_fronts(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Each method's front: of its eligible candidates, or of all if it has none."""
    found = []
    for method in dict.fromkeys(c.method for c in candidates):
        own = [c for c in candidates if c.method == method]
        found += front([c for c in own if c.barred is None] or own)
    return found


def _plot(
    findings: Findings,
    span: tuple[float, float],
    losses: Sequence[float],
    bottom: int,
    numbered: bool,
) -> Plot:
    objective, limits = findings.certificate.objective, findings.certificate.limits

    def value(loss: float) -> float:
        return 1 - loss if objective.higher_is_better else loss

    values = [value(loss) for loss in losses]
    margin = max((0.25 if numbered else 0.1) * float(np.ptp(values)), 1e-3)
    x = Axis(*span, steps=8)
    # Twice the margin above leaves room for the chosen model's label.
    y = Axis(max(min(values) - margin, 0), max(values) + 2 * margin, bottom, _TOP)
    everyone = [*candidates_of(findings.trials), *findings.front, findings.chosen]
    methods = tuple(dict.fromkeys(c.method for c in everyone))

    def marks(candidates: Sequence[Candidate]) -> list[Mark]:
        return [
            Mark(x(c.gap), y(value(c.loss)), c.method, c.barred is None)
            for c in candidates
            if x.holds(c.gap) and y.holds(value(c.loss))
        ]

    candidates = candidates_of(findings.trials)
    inside = marks(candidates)
    best = own_fronts([c for c in candidates if c.barred is None] if numbered else candidates)
    ladder: list[Step] = []
    for number, rung in enumerate(findings.ladder, 1):
        for mark in marks([rung.candidate]):
            clear = all(abs(mark.x - s.x) >= _LABEL_ROOM for s in ladder if s.number)
            ladder.append(Step(mark.x, mark.y, number if numbered and clear else None))

    reach = None if numbered else _reach(findings)
    measure = wording.metric_title(limits[0].metric)
    if len(limits) > 1:
        measure = f"The tightest limit, on the scale of {measure.lower()}"
    better = "higher" if objective.higher_is_better else "lower"
    return Plot(
        x=x,
        y=y,
        x_title=f"{measure} (further left is fairer)",
        y_title=f"{wording.objective_title(objective).capitalize()} ({better} is better)",
        as_percent=objective.higher_is_better,
        allowed=limits[0].allowed,
        is_ratio=limits[0].is_ratio,
        methods=methods,
        marks=tuple(sorted(marks(best), key=lambda mark: mark.eligible)),
        specks=tuple({(m.x // _CELL[0], m.y // _CELL[1]): m for m in inside}.values()),
        front=tuple(marks(findings.front)),
        ladder=tuple(ladder),
        chosen=next(iter(marks([findings.chosen])), None),
        unconstrained=next(iter(marks([findings.unconstrained])), None),
        certified=findings.certificate.verdict == "certified",
        reach=None if reach is None else x(min(reach, x.high)),
        outside=len(candidates) - len(inside),
    )
