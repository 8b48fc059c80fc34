"""The search for a fairer model than the system in use, among those that a run certified."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ..config.settings import Settings
from ..evidence.comparison import compare, narrowing
from ..evidence.incumbent import Alternative, IncumbentComparison
from ..evidence.paired import Paired, metric_change
from ..fairness.counts import count
from ..fairness.rates import Bools
from ..learners.logistic import least_squares
from ..methods.sample import Sample
from ..model.encoder import MIN_ROWS
from ..population.dataset import Dataset
from .candidates import Candidate
from .problem import Problem

_ONE_ERROR = 0.84  # the confidence of a one-sided bound that lies a standard error away
_DRIVERS = 5  # columns that are named, at most
_LEAST_DRIVEN = 0.005  # a smaller part of the gap is not worth naming
_MOST_ROWS = 50_000


def seek_fairer(
    points: Sequence[Candidate],
    decisions: Callable[[Candidate], Bools],
    choices: int,
    problem: Problem,
    dataset: Dataset,
    settings: Settings,
) -> tuple[Candidate, IncumbentComparison]:
    """The fairest point that is shown to be within the tolerance, else the most accurate.

    `points` run from the fairest to the boldest. The bounds cover that many `choices`.
    """
    rows, goal = dataset.held_out, problem.goal
    assert settings.incumbent and rows.incumbent is not None
    decided = rows.incumbent >= 0

    def paired(old: Bools, new: Candidate) -> Paired:
        return Paired(old, decisions(new), rows.outcomes, rows.groups).take(decided)

    alternatives = {
        point: Alternative(
            point.title,
            compare(
                paired(rows.incumbent == 1, point),
                goal.limits,
                goal.objective,
                problem.confidence,
                choices=choices,
                left_out=int((~decided).sum()),
            ),
            settings.tolerance or 0.0,
        )
        for point in points
    }

    def is_as_fair(point: Candidate, fairest: Candidate) -> bool:
        """Whether no gap is narrower under `fairest` by a standard error."""
        both = paired(decisions(point), fairest)
        for limit in goal.limits:
            if limit.compares_groups:
                least, _ = narrowing(limit, metric_change(both, limit, _ONE_ERROR))
                if least > 0:
                    return False
        return True

    def loss(point: Candidate) -> float:
        return goal.objective.loss(count(rows.outcomes, decisions(point), rows.groups))

    comparable = [point for point in points if alternatives[point].is_comparable]
    comparable = [
        point for point in comparable if alternatives[point].comparison.fairer
    ] or comparable
    # Fairness that the rows cannot tell from noise is not worth any accuracy.
    fairest = [point for point in comparable if is_as_fair(point, comparable[0])]
    eligible = fairest or points
    # The outcomes of a selected few cannot rank the points, so then the least adjusted is taken.
    chosen = eligible[-1] if dataset.unlike else min(eligible, key=loss)
    return chosen, IncumbentComparison(
        settings.incumbent,
        alternatives[chosen].comparison,
        int((~decided).sum()),
        settings.tolerance or 0.0,
        dataset.evidence,
        tuple(alternatives.values()),
        _drivers(problem, dataset),
    )


def _drivers(problem: Problem, dataset: Dataset) -> tuple[tuple[str, float], ...]:
    """Each column's part in the incumbent's widest gap in selection rates, the largest first.

    This is Oaxaca and Blinder's decomposition, on a linear model of the incumbent's decisions.
    """
    incumbent, everyone = dataset.development.incumbent, problem.sample.everyone or problem.sample
    assert incumbent is not None
    used = np.random.default_rng(0).permutation(np.flatnonzero(incumbent >= 0))[:_MOST_ROWS]
    rows, favoured = everyone.take(used), incumbent[used] == 1
    pair = _widest_pair(rows, favoured)
    if pair is None:
        return ()
    high, low = pair
    weights, matrix = rows.row_weights, rows.features.matrix
    contrast = weights * (high / (weights @ high) - low / (weights @ low))
    model = least_squares(rows.features, favoured.astype(float), rows.sampling_weights)
    whole_gap = contrast @ model.raw(matrix)[:, 0]

    columns = np.array([feature.column for feature in problem.encoder.features])
    parts = {}
    for column in dict.fromkeys(columns.tolist()):
        held_constant = np.where(columns == column, matrix[0], matrix)
        parts[column] = round(float(whole_gap - contrast @ model.raw(held_constant)[:, 0]), 3)
    ranked = sorted(parts.items(), key=lambda part: -part[1])[:_DRIVERS]
    return tuple((column, part) for column, part in ranked if part >= _LEAST_DRIVEN)


def _widest_pair(rows: Sample, favoured: Bools) -> tuple[Bools, Bools] | None:
    """Who is in the most and in the least favoured group, of the grouping where they differ most.

    It is None if no grouping has two groups that are large enough.
    """
    widest_gap, pair = -np.inf, None
    tables = count(rows.outcomes, favoured, rows.groups).tables
    for codes, table in zip(rows.groups.codes.T, tables, strict=True):
        sizes = np.bincount(codes + 1, minlength=len(table) + 1)[1:]  # the code -1 is no group
        large = np.flatnonzero(sizes >= 3 * MIN_ROWS)
        if len(large) < 2:
            continue
        rates = table[large, :, 1].sum(axis=1) / table[large].sum(axis=(1, 2))
        if np.ptp(rates) > widest_gap:
            widest_gap = np.ptp(rates)
            pair = codes == large[rates.argmax()], codes == large[rates.argmin()]
    return pair
