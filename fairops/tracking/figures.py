"""Counts as MLflow metrics, under the same keys for every method."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Mapping, Sequence

from mlflow.entities import Metric

from ..evidence.certificate import Certificate
from ..evidence.disclosure import (
    disclose,
    disclose_measure,
    disclose_rates,
    disclose_value,
    is_exact,
    overall_of,
)
from ..fairness.counts import Counts
from ..fairness.groups import Groups
from ..fairness.limits import METRICS, Limit
from ..fairness.metrics import summarise
from ..fairness.objective import Objective
from ..fairness.rates import RATES, SELECTION

HEADLINE = "certificate/"  # the UI lists metrics by name, and this comes before the others


def figures(counts: Counts, objective: Objective, limits: Sequence[Limit]) -> dict[str, float]:
    """Every figure that is not one group's own and may be stored, from exact counts."""
    found = summarise(disclose(counts, by_outcome=False))
    found[objective.name] = disclose_value(objective, counts)
    for limit in limits:
        found[limit.metric] = disclose_measure(limit, counts)
    return _defined(found)


def group_figures(counts: Counts, groups: Groups) -> dict[str, float]:
    """Each group's rates that may be stored, from exact counts."""
    found: dict[str, float] = {}
    for rate in RATES.values():
        tables = disclose_rates(counts, rate).tables
        for grouping, names, table in zip(
            _keys(groups.groupings), groups.names, tables, strict=True
        ):
            keys = (f"{rate.name}/{grouping}/{name}" for name in _keys(names))
            found |= dict(zip(keys, rate.of(table).tolist(), strict=True))
    return _defined(found)


def fold_figures(
    folds: Sequence[Counts], groups: Groups, objective: Objective, limits: Sequence[Limit]
) -> list[dict[str, float]]:
    """Only what is exact in every fold, since one fold's follows from the rest and the sum."""
    wholes = list(map(overall_of, folds))
    if not all(map(is_exact, wholes)):
        return []
    if not all(is_exact(fold, by_outcome=False) for fold in folds):
        return [{objective.name: objective.value(whole)} for whole in wholes]
    found = [figures(fold, objective, limits) | group_figures(fold, groups) for fold in folds]
    if all(map(is_exact, folds)):
        return found
    by_outcome = {rate.name for rate in RATES.values() if rate.needs_outcomes}
    by_outcome |= {
        name
        for name, metric in METRICS.items()
        if metric.form not in ("floor", "ceiling") and metric.rates != (SELECTION,)
    }

    def is_kept(key: str) -> bool:
        return key.partition("/")[0] not in by_outcome

    return [{key: value for key, value in own.items() if is_kept(key)} for own in found]


def headline(certificate: Certificate) -> dict[str, float]:
    """What a reader wants first, under keys that do not depend on the kind of evidence."""
    certificate = certificate.disclosed
    objective = certificate.objective
    found = {
        objective.name: certificate.objective_value,
        f"{objective.name}_unconstrained": certificate.unconstrained_value,
    }
    for evidence in certificate.evidence:
        metric = evidence.limit.metric
        found |= {metric: evidence.estimate, f"{metric}_bound": evidence.bound}
    return {HEADLINE + key: value for key, value in _defined(found).items()}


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


def _defined(found: Mapping[str, float]) -> dict[str, float]:
    return {key: value for key, value in found.items() if not math.isnan(value)}


def _keys(names: Sequence[str]) -> list[str]:
    """Names in the few characters that MLflow allows, numbered if that makes two alike."""
    keys = [re.sub(r"[^\w -]", "_", name)[:80] for name in names]
    alike = len({key.casefold() for key in keys}) < len(keys)
    return [f"{number} {key}" for number, key in enumerate(keys, 1)] if alike else keys
