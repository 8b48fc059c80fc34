"""Trials and their candidates, as a study remembers them: counts and settings, never rows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from ..errors import NoModelError
from ..fairness.counts import Counts
from ..methods.base import Params
from ..model.rules import Rule

WEIGHTS, TIERS = "weights", "tiers"  # the keys of a candidate's setting
UNASKED = "its method was not asked for"  # the baseline, which is fitted all the same
# A model that has lost more than this share of a gain has all but collapsed to one answer.
KEPT_GAIN = 0.5
# In a renewal, what a changed decision costs beside a wrong one. A few changes in a hundred then
# weigh as much as a difference in accuracy that the rows can only just see.
CHANGE_COST = 0.05


class Served(NamedTuple):
    """A rule as a model holds it, with `Model.tiers`."""

    rule: Rule
    tiers: tuple[float, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Candidate:
    """One decision rule, measured out of fold."""

    method: str
    trial: int
    params: Params
    name: str
    setting: Params
    counts: Counts
    reads_group: bool
    loss: float  # under the user's objective; `Objective.value(counts)` is the figure to show
    gain: float  # over the better constant answer
    gap: float  # `worst_gap`; NaN if undefined
    feasible: bool  # it met every limit out of fold
    barred: str | None  # why it is not eligible
    fold_losses: Sequence[float] = ()
    resolution: float = 0.0  # a difference in loss that these rows cannot see
    is_card: bool = False  # the whole rule is one table of points
    changed: float = 0.0  # in a renewal, the share of decisions that are not the earlier model's

    def __repr__(self) -> str:
        return f"Candidate({self.title!r})"

    @property
    def merit(self) -> float:
        """The loss by which candidates are ranked. A scorecard wins unless it is visibly worse."""
        plainness = self.resolution if self.is_card else 0.0
        return self.loss - plainness + CHANGE_COST * self.changed

    @property
    def tiers(self) -> tuple[float, ...]:
        """The margins at which the better tiers begin."""
        return tuple(self.setting.get(TIERS, ()))

    @property
    def key(self) -> tuple[str, int]:
        """The method and the number of its trial."""
        return self.method, self.trial

    @property
    def title(self) -> str:
        return f"{_title(self.method, self.trial, self.params)}, {self.name}"

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "counts": self.counts.to_json()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Candidate:
        """Keys that only earlier releases wrote are passed over."""
        known = {field.name: stored[field.name] for field in fields(cls) if field.name in stored}
        return cls(**{**known, "counts": Counts.from_json(stored["counts"])})


@dataclass(frozen=True, eq=False, repr=False)
class Trial:
    """One setting fitted on every fold. One that failed has a reason and no candidates."""

    method: str
    number: int
    params: Params
    candidates: tuple[Candidate, ...]
    seconds: float
    failure: str | None = None

    def __repr__(self) -> str:
        return f"Trial({self.title!r})"

    @property
    def title(self) -> str:
        return _title(self.method, self.number, self.params)


def _title(method: str, number: int, params: Params) -> str:
    learner = f" ({params['learner']})" if "learner" in params else ""
    return f"{method} {number}{learner}"


def front(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Those that no other beats on both the objective and the gap, smallest gap first."""
    kept: list[Candidate] = []
    with_gap = [candidate for candidate in candidates if candidate.gap >= 0]  # and so not NaN
    for candidate in sorted(with_gap, key=lambda c: (c.gap, c.loss)):
        if not kept or candidate.loss < kept[-1].loss - 1e-12:  # or it is only rounding
            kept.append(candidate)
    return kept


def best_feasible(candidates: Sequence[Candidate]) -> Candidate:
    """The best that met the limits out of fold, else the nearest; eligible ones come first."""

    def rank(candidate: Candidate) -> tuple[bool, float, float]:
        distance = candidate.gap if candidate.gap >= 0 else math.inf
        return candidate.barred is not None, 0 if candidate.feasible else distance, candidate.loss

    return min(candidates, key=rank)


def representative(trial: Trial, allowed: float) -> Candidate | None:
    """The eligible candidate that compares a trial with others: about halfway inside the limits."""
    eligible = [c for c in trial.candidates if c.barred is None and c.gap >= 0]
    return min(eligible, key=lambda c: (not c.feasible, abs(c.gap - allowed / 2)), default=None)


def candidates_of(trials: Iterable[Trial]) -> list[Candidate]:
    return [candidate for trial in trials for candidate in trial.candidates]


def usable(trials: Sequence[Trial]) -> list[Candidate]:
    """The eligible candidates. It is an error if there is none, or no unconstrained model."""
    candidates = candidates_of(trials)
    eligible = [c for c in candidates if c.barred is None]
    if not eligible or not any(c.method == "baseline" for c in candidates):
        raise NoModelError(_why_none(trials, eligible))
    return eligible


def _why_none(trials: Sequence[Trial], eligible: Sequence[Candidate]) -> str:
    lacking = [t for t in trials if not eligible or t.method == "baseline"]
    failures = dict.fromkeys(trial.failure for trial in lacking if trial.failure)
    bars = dict.fromkeys(c.barred for c in candidates_of(lacking) if c.barred)
    bars.pop(UNASKED, None)
    parts = [
        "No unconstrained model could be fitted." if eligible else "No candidate may be used.",
        f"Each was ruled out because {', or '.join(bars)}." if bars else "",
        f"Trials failed: {' '.join(list(failures)[:3])}" if failures else "",
        "Where one label is much the commoner, giving everyone that answer is hard to beat, unless "
        "you fix the share of favourable decisions, as in --approve 0.8, or use --objective "
        "balanced_accuracy. If you did, or the labels are about even, these rows say too little "
        "about the label: add features or rows.",
    ]
    return " ".join(filter(None, parts))
