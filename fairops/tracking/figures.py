"""Counts as MLflow metrics, under the same keys for every method."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping, Sequence

import numpy as np
from mlflow.entities import Metric

from ..evidence.certificate import Certificate
from ..fairness.counts import Counts
from ..fairness.groups import Groups
from ..fairness.limits import GAPS
from ..fairness.metrics import summarise
from ..fairness.objective import Objective
from ..fairness.rates import FALSE_POSITIVE, RATES, SELECTION, TRUE_POSITIVE, Ints, Rate

HEADLINE = "certificate/"  # the UI lists metrics by name, and this comes before the others
_FEWEST_PEOPLE = 10
_BY_OUTCOME = (TRUE_POSITIVE, FALSE_POSITIVE)


def figures(
    counts: Counts,
    groups: Groups,
    objective: Objective,
    siblings: Sequence[Counts] = (),
    fewest_rows: int = _FEWEST_PEOPLE,
) -> dict[str, float]:
    """Every figure that rests on `fewest_rows` or more in each group.

    One group's rate would follow from the others' and the whole, and one fold's from its
    `siblings`', so a rate is withheld from them all, along with the gaps that are read from it.
    """
    sizes = [each.unweighted for each in (counts, *siblings)]

    def is_safe(table_of: int | None, *needed: Rate) -> bool:
        tables = [each.overall if table_of is None else each.tables[table_of] for each in sizes]
        rows = np.array([rate.tally(table)[1] for table in tables for rate in needed])
        return bool(((rows == 0) | (rows >= fewest_rows)).all())

    if not is_safe(None, *_BY_OUTCOME):
        return {}
    found = summarise(counts) | {objective.name: objective.value(counts)}
    needs = {name: metric.rates for name, metric in GAPS.items()}
    for name, needed in (
        needs | {"mean_violation": (SELECTION,), "largest_violation": (SELECTION,)}
    ).items():
        if not all(is_safe(number, *needed) for number in range(len(counts.tables))):
            del found[name]
    for number, grouping in enumerate(_keys(groups.groupings)):
        # A group's rate on one label gives that on the other, with its selection rate.
        for rate in RATES.values():
            if is_safe(number, *(_BY_OUTCOME if rate.needs_outcomes else (rate,))):
                values = rate.of(counts.tables[number])
                for name, value in zip(_keys(groups.names[number]), values, strict=True):
                    found[f"{rate.name}/{grouping}/{name}"] = float(value)
    return found


def rows_of_ten_people(people: Ints | None) -> int:
    """The fewest rows that are sure to be those of ten people, given each row's person."""
    if people is None:
        return _FEWEST_PEOPLE
    return int(np.sort(np.bincount(people))[1 - _FEWEST_PEOPLE :].sum()) + 1


def headline(certificate: Certificate) -> dict[str, float]:
    """What a reader wants first, under keys that do not depend on the kind of evidence."""
    objective = certificate.objective
    found = {
        objective.name: certificate.objective_value,
        f"{objective.name}_unconstrained": objective.value(certificate.unconstrained),
    }
    for evidence in certificate.evidence:
        metric = evidence.limit.metric
        found |= {metric: evidence.estimate, f"{metric}_bound": evidence.bound}
    return {HEADLINE + key: value for key, value in found.items()}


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


def _keys(names: Sequence[str]) -> list[str]:
    """Names in the few characters that MLflow allows, numbered if that makes two alike."""
    keys = [re.sub(r"[^\w -]", "_", name)[:80] for name in names]
    alike = len({key.casefold() for key in keys}) < len(keys)
    return [f"{number} {key}" for number, key in enumerate(keys, 1)] if alike else keys
