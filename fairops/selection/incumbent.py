"""The search for a fairer model than the system in use, among those that a run certified."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ..config.settings import Settings
from ..evidence.comparison import compare
from ..evidence.incumbent import Alternative, IncumbentComparison
from ..evidence.paired import Paired, metric_change
from ..fairness.counts import count
from ..fairness.rates import Bools
from ..learners.logistic import least_squares
from ..model.encoder import MIN_ROWS
from ..population.dataset import Dataset
from .candidates import Candidate
from .problem import Problem

_ONE_ERROR = 0.84  # the confidence of a one-sided bound that lies a standard error away
_DRIVERS, _LEAST_DRIVEN = 5, 0.005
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

    found = {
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
        both = paired(decisions(point), fairest)
        gaps = (limit for limit in goal.limits if limit.compares_groups)
        changes = ((limit, metric_change(both, limit, _ONE_ERROR)) for limit in gaps)
        return not any(c.lower > 0 if limit.is_ratio else c.upper < 0 for limit, c in changes)

    def loss(point: Candidate) -> float:
        return goal.objective.loss(count(rows.outcomes, decisions(point), rows.groups))

    comparable = [point for point in points if found[point].is_comparable]
    comparable = [point for point in comparable if found[point].comparison.fairer] or comparable
    # Fairness that the rows cannot tell from noise is not worth any accuracy.
    fairest = [point for point in comparable if is_as_fair(point, comparable[0])]
    eligible = fairest or points
    # The outcomes of a selected few cannot rank the points, so then the least adjusted is taken.
    chosen = eligible[-1] if dataset.unlike else min(eligible, key=loss)
    return chosen, IncumbentComparison(
        settings.incumbent,
        found[chosen].comparison,
        int((~decided).sum()),
        settings.tolerance or 0.0,
        dataset.evidence,
        tuple(found.values()),
        _drivers(problem, dataset),
    )


def _drivers(problem: Problem, dataset: Dataset) -> tuple[tuple[str, float], ...]:
    """Each column's part in the incumbent's widest gap in selection rates, the largest first.

    This is Oaxaca and Blinder's decomposition, on a linear model of the incumbent's decisions.
    """
    incumbent, everyone = dataset.development.incumbent, problem.sample.everyone or problem.sample
    assert incumbent is not None
    which = np.random.default_rng(0).permutation(np.flatnonzero(incumbent >= 0))[:_MOST_ROWS]
    rows, favoured = everyone.take(which), incumbent[which] == 1
    gaps = []
    for codes, table in zip(
        rows.groups.codes.T, count(rows.outcomes, favoured, rows.groups).tables, strict=True
    ):
        sizes = np.bincount(codes + 1, minlength=len(table) + 1)[1:]
        large = np.flatnonzero(sizes >= 3 * MIN_ROWS)
        if len(large) > 1:
            rates = table[large, :, 1].sum(axis=1) / table[large].sum(axis=(1, 2))
            gaps.append(
                (np.ptp(rates), codes == large[rates.argmax()], codes == large[rates.argmin()])
            )
    if not gaps:
        return ()
    _, high, low = max(gaps, key=lambda gap: gap[0])
    contrast = rows.row_weights * (
        high / (rows.row_weights @ high) - low / (rows.row_weights @ low)
    )
    model, matrix = (
        least_squares(rows.features, favoured * 1.0, rows.sampling_weights),
        rows.features.matrix,
    )
    columns, parts = np.array([feature.column for feature in problem.encoder.features]), {}
    whole = contrast @ model.raw(matrix)[:, 0]
    for column in dict.fromkeys(columns.tolist()):
        without = np.where(columns == column, matrix[0], matrix)
        parts[column] = round(float(whole - contrast @ model.raw(without)[:, 0]), 3)
    ranked = sorted(parts.items(), key=lambda part: -part[1])[:_DRIVERS]
    return tuple(part for part in ranked if part[1] >= _LEAST_DRIVEN)
