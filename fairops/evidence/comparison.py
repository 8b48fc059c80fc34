"""Two rules on the same people: which is fairer, at what cost, and who gains and loses."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..fairness.counts import count
from ..fairness.limits import Limit
from ..fairness.objective import Objective
from ..fairness.rates import SELECTION
from ..model.encoder import MIN_ROWS
from .figures import Figures, defined
from .paired import UNDEFINED, Change, Paired, metric_change, objective_change
from .withholding import has_small_cell


class Movement(NamedTuple):
    """One group's selection rate under both rules, and how many of it gain and lose."""

    grouping: str
    group: str
    rows: int
    old: float  # selection rate
    new: float
    gain: int | None  # None if any such number is under ten
    lose: int | None


@dataclass(frozen=True, eq=False)
class Comparison:
    """How a new rule differs from an old one, in aggregates only.

    Each bound is one-sided at `confidence`.
    """

    rows: int
    confidence: float
    objective: Objective
    objective_change: Change
    limits: tuple[tuple[Limit, Change], ...]
    selection_rates: tuple[float, float]  # old, new
    movements: tuple[Movement, ...]
    withheld: int  # groups whose rates may not be shown

    @property
    def fairer(self) -> bool:
        """Whether every limit's gap is shown to be narrower under the new rule."""
        least = [narrowing(limit, change)[0] for limit, change in self.limits]
        return bool(least) and all(amount > 0 for amount in least)

    @property
    def less_fair(self) -> bool:
        """Whether any limit's gap is shown to be wider under the new rule."""
        return any(narrowing(limit, change)[1] < 0 for limit, change in self.limits)

    @property
    def worst_cost(self) -> float:
        """The most by which the new rule's objective may be worse; negative if it is better."""
        change = self.objective_change
        return -change.lower if self.objective.higher_is_better else change.upper

    def gaps_in_words(self) -> str:
        """Such as "the demographic parity difference is at least 0.071 lower"."""
        return ", and ".join(_gap_in_words(limit, change) for limit, change in self.limits)

    def cost_in_words(self) -> str:
        """Such as "accuracy is at most 0.8 points lower"."""
        name, cost = self.objective.name.replace("_", " "), self.worst_cost
        if math.isnan(cost):
            return f"{name} is unknown"
        if _rounded_up(cost) == 0:
            return f"{name} is no worse"
        extent = "at most" if cost >= 0 else "at least"
        side = "lower" if (cost >= 0) == self.objective.higher_is_better else "higher"
        return f"{name} is {extent} {self.amount(abs(_rounded_up(cost)))} {side}"

    def amount(self, value: float) -> str:
        """A difference in the objective, in its own unit."""
        if not self.objective.higher_is_better:
            return f"{value:.3g}"
        unit = "point" if round(value, 6) == 0.01 else "points"
        return f"{100 * value:.3g} {unit}"

    def to_json(self, old: str) -> dict[str, Any]:
        """`old` is the key for the old rule's figures, and "model" that for the new one's."""

        def figures(change: Change) -> dict[str, float | None]:
            values = {old: change.old, "model": change.new, "change": change.estimate}
            values |= {"lower": change.lower, "upper": change.upper}
            return {key: defined(value) for key, value in values.items()}

        groups: dict[str, dict[str, Any]] = {}
        for movement in self.movements:
            groups.setdefault(movement.grouping, {})[movement.group] = {
                "rows": movement.rows,
                "selection_rate": {old: movement.old, "model": movement.new},
                "gain": movement.gain,
                "lose": movement.lose,
            }
        rates = map(defined, self.selection_rates)
        return {
            "rows": self.rows,
            "confidence": self.confidence,
            "fairer": self.fairer,
            "less_fair": self.less_fair,
            "limits": [{"limit": str(limit), **figures(change)} for limit, change in self.limits],
            "objective": {"name": self.objective.name, **figures(self.objective_change)},
            "selection_rate": dict(zip((old, "model"), rates, strict=True)),
            "groups": groups,
            "groups_withheld": self.withheld,
        }


def compare(
    rows: Paired,
    limits: Sequence[Limit],
    objective: Objective,
    confidence: float,
    *,
    choices: int = 1,
    left_out: int = 0,
) -> Comparison:
    """Compare on held-out rows. Only gaps between groups are compared, at the decision.

    If these same rows picked the new rule from some `choices`, the bounds cover all of them.
    `left_out` rows are in the new rule's own figures, but not here.
    """
    level = 1 - (1 - confidence) / choices
    old, new = (
        Figures(count(rows.outcomes, decisions, rows.groups), limits)
        for decisions in (rows.old, rows.new)
    )
    # The new rule's figures here, taken from those on all rows, would describe those left out.
    hides_new = 0 < left_out < MIN_ROWS

    def shown(change: Change) -> Change:
        return change._replace(new=math.nan) if hides_new else change

    def gap_change(limit: Limit) -> Change:
        if old.withholds(limit) or new.withholds(limit):
            return UNDEFINED
        return shown(metric_change(rows, limit, level))

    has_objective = math.isfinite(old.value(objective) + new.value(objective))
    movements = () if hides_new else tuple(_movements(rows, old, new))
    return Comparison(
        rows=len(rows.old),
        confidence=confidence,
        objective=objective,
        objective_change=(
            shown(objective_change(rows, objective, level)) if has_objective else UNDEFINED
        ),
        limits=tuple((limit, gap_change(limit)) for limit in limits if limit.compares_groups),
        selection_rates=(old.overall(SELECTION), math.nan if hides_new else new.overall(SELECTION)),
        movements=movements,
        withheld=sum(map(len, rows.groups.names)) - len(movements),
    )


def _movements(rows: Paired, old: Figures, new: Figures) -> Iterator[Movement]:
    # With the old decision in the outcome's place, a table's corners are who gains and who loses.
    moves = count(rows.old, rows.new, replace(rows.groups, strata=None, stratum_names=()))
    may_count = not has_small_cell(moves)
    for position, grouping in enumerate(rows.groups.groupings):
        rates = np.transpose([side.rates(SELECTION, position) for side in (old, new)]).tolist()
        tables = moves.unweighted.tables[position]
        for name, both, table in zip(rows.groups.names[position], rates, tables, strict=True):
            if math.isfinite(sum(both)):
                gain, lose = (int(table[0, 1]), int(table[1, 0])) if may_count else (None, None)
                yield Movement(grouping, name, int(table.sum()), both[0], both[1], gain, lose)


def narrowing(limit: Limit, change: Change) -> tuple[float, float]:
    """The least and the most by which the gap is narrower under the new rule."""
    return (change.lower, change.upper) if limit.is_ratio else (-change.upper, -change.lower)


def _rounded_up(bound: float) -> float:
    """An upper bound to three decimals, on the side that keeps it true. It is never -0.0."""
    return float(np.ceil(1000 * bound) / 1000) + 0.0


def _gap_in_words(limit: Limit, change: Change) -> str:
    name, (least, most) = f"the {limit.metric.replace('_', ' ')}", narrowing(limit, change)
    better, worse = ("higher", "lower") if limit.is_ratio else ("lower", "higher")
    if least > 0:
        return f"{name} is at least {-_rounded_up(-least) + 0.0:.3f} {better}"
    if most < 0:
        return f"{name} is at least {-_rounded_up(most) + 0.0:.3f} {worse}"
    if math.isnan(least):
        return f"{name} rests on too few people to be compared"
    return f"{name} may be up to {_rounded_up(-least):.3f} {worse}"
