"""Counts as MLflow metrics, under the same keys for every method."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping, Sequence

from mlflow.entities import Metric

from ..fairness.counts import Counts, Groups, rates
from ..fairness.metrics import RATES, summarise
from ..fairness.objective import Objective


def figures(counts: Counts, groups: Groups, objective: Objective) -> dict[str, float]:
    found = summarise(counts) | {objective.name: objective.value(counts)}
    tables = zip(_keys(groups.groupings), groups.names, counts.tables, strict=True)
    for grouping, names, table in tables:
        for rate, condition in RATES.items():
            for name, value in zip(_keys(names), rates(table, condition), strict=True):
                found[f"{rate}/{grouping}/{name}"] = float(value)
    return found


def metrics(values: Mapping[str, float], prefix: str = "", step: int = 0) -> list[Metric]:
    now = int(time.time() * 1000)
    return [Metric(prefix + key, float(value), now, step) for key, value in values.items()]


def history_metrics(histories: Sequence[Mapping[str, Sequence[float]]]) -> list[Metric]:
    """Each fold's series, with an iteration as a step."""
    return [
        metric
        for fold, history in enumerate(histories)
        for name, series in history.items()
        for step, value in enumerate(series)
        for metric in metrics({f"history/{name}/fold-{fold}": value}, step=step)
    ]


def _keys(names: Sequence[str]) -> list[str]:
    """Names in the few characters that MLflow allows, numbered if that makes two alike."""
    keys = [re.sub(r"[^\w -]", "_", name)[:80] for name in names]
    alike = len({key.casefold() for key in keys}) < len(keys)
    return [f"{number} {key}" for number, key in enumerate(keys, 1)] if alike else keys
