"""Counts as MLflow metrics, under the same keys for every method."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Mapping, Sequence

from mlflow.entities import Metric

from ..evidence.certificate import Certificate
from ..evidence.figures import Figures
from ..fairness.counts import Counts
from ..fairness.groups import Groups
from ..fairness.limits import GAPS, Limit
from ..fairness.metrics import summarise
from ..fairness.objective import Objective
from ..fairness.rates import BAD, PRECISION, RATES, SELECTION

HEADLINE = "certificate/"  # the UI lists metrics by name, and this comes before the others


def overall_metrics(figures: Figures, objective: Objective) -> dict[str, float]:
    """The figures of the whole table and the gaps between groups, by metric key."""
    accuracies = Objective("accuracy"), Objective("balanced_accuracy")
    values: dict[str, float] = {accuracy.name: figures.value(accuracy) for accuracy in accuracies}
    values |= {rate.name: figures.overall(rate) for rate in (SELECTION, PRECISION, BAD)}
    values |= {metric: figures.measure(metric) for metric in GAPS}
    if figures.is_whole:  # the papers' other measures take every group's rate
        values |= summarise(figures.counts)
    return _defined(values | figures.headline(objective))


def all_metrics(figures: Figures, objective: Objective, groups: Groups) -> dict[str, float]:
    """The overall metrics, and each group's rates."""
    values = overall_metrics(figures, objective)
    for rate in RATES.values():
        for position, grouping in enumerate(_keys(groups.groupings)):
            keys = (f"{rate.name}/{grouping}/{name}" for name in _keys(groups.names[position]))
            values |= dict(zip(keys, figures.rates(rate, position).tolist(), strict=True))
    return _defined(values)


def fold_metrics(
    folds: Sequence[Counts], groups: Groups, objective: Objective, limits: Sequence[Limit]
) -> list[dict[str, float]]:
    """Each fold's metrics, without any that some fold withholds.

    A figure that only one fold withheld could be worked out from the other folds and the total.
    """
    by_fold = [all_metrics(Figures(fold, limits), objective, groups) for fold in folds]
    shared_keys = {
        key for fold in by_fold for key in fold if all(key in other for other in by_fold)
    }
    return [{key: value for key, value in fold.items() if key in shared_keys} for fold in by_fold]


def headline(certificate: Certificate) -> dict[str, float]:
    """The objective and each limit's estimate and bound, keyed alike for all kinds of evidence."""
    objective = certificate.objective
    values = {
        objective.name: certificate.objective_value,
        f"{objective.name}_unconstrained": certificate.unconstrained_value,
    }
    if (value := certificate.objective_range).is_open:
        values |= {f"{objective.name}_low": value.low, f"{objective.name}_high": value.high}
    for evidence in certificate.evidence:
        metric = evidence.limit.metric
        values |= {metric: evidence.estimate, f"{metric}_bound": evidence.bound}
    return {HEADLINE + key: value for key, value in _defined(values).items()}


def metrics(
    values: Mapping[str, float], prefix: str = "", step: int = 0, model_id: str | None = None
) -> list[Metric]:
    now = int(time.time() * 1000)
    return [
        Metric(prefix + key, float(value), now, step, model_id=model_id)
        for key, value in values.items()
    ]


def history_metrics(histories: Sequence[Mapping[str, Sequence[float]]]) -> list[Metric]:
    """Each fold's series, with an iteration as a step."""
    return [
        metric
        for fold, history in enumerate(histories)
        for name, series in history.items()
        for step, value in enumerate(series)
        for metric in metrics({f"history/{name}/fold-{fold}": value}, step=step)
    ]


def _defined(values: Mapping[str, float]) -> dict[str, float]:
    return {key: value for key, value in values.items() if not math.isnan(value)}


def _keys(names: Sequence[str]) -> list[str]:
    """Names in the few characters that MLflow allows, numbered if that makes two alike."""
    keys = [re.sub(r"[^\w -]", "_", name)[:80] for name in names]
    alike = len({key.casefold() for key in keys}) < len(keys)
    return [f"{number} {key}" for number, key in enumerate(keys, 1)] if alike else keys
