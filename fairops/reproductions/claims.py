"""A paper's claim as a set of cases, and the one rule that says whether it held."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..evidence.figures import defined
from .results import ModelResult

HELD, PARTLY = 0.75, 0.5  # the shares of cases that earn each mark; a convention
POINTS = 100  # a rate's changes are given in percentage points


@dataclass(frozen=True)
class Case:
    """One comparison that bears on a claim, such as one learner on one data set."""

    name: str
    agrees: bool | None  # None where a figure that it needs is undefined
    value: float
    fold_sd: float = math.nan
    clear: bool | None = None  # whether it is two standard errors from going the other way


@dataclass(frozen=True)
class Claim:
    """A paper's statement, which holds if the share `needs` of its cases agree with it."""

    statement: str
    rule: str  # what the cases are, and when one agrees
    measure: str  # what their values are
    cases: Sequence[Case]
    needs: float = HELD
    denies: bool = False  # the claim is that the cases do not reliably agree

    @property
    def counted(self) -> list[Case]:
        return [case for case in self.cases if case.agrees is not None]

    @property
    def share(self) -> float:
        return float(pd.Series([case.agrees for case in self.counted], dtype=float).mean())

    @property
    def mark(self) -> str:
        if not self.counted:
            return "not tested"
        if self.denies:
            return "held" if self.share < self.needs else "not held"
        if self.share >= self.needs:
            return "held"
        return "partly held" if self.share >= PARTLY else "not held"

    @property
    def tally(self) -> str:
        text = f"{sum(bool(case.agrees) for case in self.counted)} of {len(self.counted)}"
        if clear := [case.agrees for case in self.counted if case.clear]:
            text += f" (clear: {clear.count(True)} for, {clear.count(False)} against)"
        undefined = len(self.cases) - len(self.counted)
        return f"{text}, {undefined} undefined" if undefined else text

    @property
    def numbers(self) -> str:
        """The median and range of the cases' values in words, with their usual spread by fold."""
        if not self.counted:
            return ""
        values = pd.Series([case.value for case in self.counted])
        spreads = pd.Series([case.fold_sd for case in self.counted]).dropna()
        low, middle, high = (f"{round(v, 2) + 0:g}" for v in values.quantile([0, 0.5, 1]))
        text = f"{self.measure}: {middle} ({low} to {high})"
        return f"{text}, fold sd {round(spreads.median(), 2):g}" if len(spreads) else text

    def to_json(self) -> dict[str, Any]:
        cases = [
            vars(case) | {"value": defined(case.value), "fold_sd": defined(case.fold_sd)}
            for case in self.cases
        ]
        return vars(self) | {"mark": self.mark, "cases": cases}


def against(
    name: str,
    value: float,
    by_fold: pd.Series,
    relation: Callable[[float, float], bool] = operator.gt,
    mark: float = 0,
) -> Case:
    """Whether a rate, or a change of one, stands in `relation` to `mark`."""
    if math.isnan(value):
        return Case(name, None, value)
    agrees = bool(relation(round(value, 12), mark))
    clear = bool(abs(value - mark) > 2 * by_fold.sem())
    return Case(name, agrees, POINTS * value, POINTS * by_fold.std(), clear)


def change(
    name: str,
    before: ModelResult,
    after: ModelResult,
    figure: str,
    relation: Callable[[float, float], bool] = operator.gt,
    mark: float = 0,
) -> Case:
    """The change in a figure from one model to another, paired by fold. A rise, by default."""
    by_fold = after.by_fold[figure] - before.by_fold[figure]
    return against(name, after.pooled[figure] - before.pooled[figure], by_fold, relation, mark)
