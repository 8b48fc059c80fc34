"""The tables that the suites check.

Their columns have fixed names, so no suite depends on a user's, and a million rows cost nothing.
NaN means that a measure does not apply, and passes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from ..config.settings import Settings
from ..fairness.counts import Counts
from ..fairness.limits import Limit
from ..fairness.rates import BASE, SELECTION, divide
from ..population.dataset import Dataset
from .signals import MEASURABLE_ROWS, feature_signals

ROWS = "rows"  # the one suite over the user's own columns


def people_counts(dataset: Dataset) -> tuple[Counts, Counts]:
    """The labels of the development people and of the sealed people, one row for each."""
    return dataset.development.distinct.truth, dataset.sealed.distinct.truth


def _groupings(dataset: Dataset, settings: Settings) -> pd.DataFrame:
    """A row for each grouping."""
    development, sealed = people_counts(dataset)
    everyone = development + sealed
    summaries = []
    for position, grouping in enumerate(dataset.schema.groupings):
        table, sizes = everyone.tables[position], everyone.binomial(position, BASE)[1]
        measurable = BASE.of(table)[sizes >= MEASURABLE_ROWS]
        summaries.append(
            {
                "grouping": grouping.name,
                "groups": len(table),
                "label_rate_gap": np.ptp(measurable) if len(measurable) else np.nan,
                "unknown_share": 1 - table.sum() / everyone.overall.sum(),
                "twins": len(dataset.coverage[position].twins),
            }
        )
    return pd.DataFrame(summaries)


def _needed_labels(limits: Iterable[Limit]) -> list[int]:
    """The outcomes that some limit's rates are taken among."""
    among = (rate.among.outcome for limit in limits for rate in limit.rates)
    return sorted({outcome for outcome in among if outcome is not None})


def _by_group(settings: Settings) -> list[Limit]:
    """The limits that take a rate in each group, and not one over everyone."""
    return [limit for limit in settings.limits if limit.form not in ("floor", "ceiling")]


def _groups(dataset: Dataset, settings: Settings) -> pd.DataFrame:
    """A row for each group of each grouping."""
    needed = _needed_labels(_by_group(settings))
    development, sealed = people_counts(dataset)
    everyone = development + sealed
    summaries = []
    sides = (development, sealed) if dataset.evidence == "sealed" else (development,)
    for position, grouping in enumerate(dataset.schema.groupings):
        counts = np.array([side.unweighted.tables[position].sum(axis=-1) for side in sides])
        rows, favoured = counts.sum(axis=(0, 2)), counts[..., 1].sum(axis=0)
        weighted = everyone.tables[position].sum(axis=(1, 2))
        summary = {
            "grouping": grouping.name,
            "group": grouping.names,
            "rows": rows,
            "effective_rows": everyone.binomial(position, SELECTION)[1]
            if everyone.is_weighted
            else np.nan,
            "share": divide(weighted, weighted.sum()),
            "favourable_rows": favoured,
            "unfavourable_rows": counts[..., 0].sum(axis=0),
            "label_rate": BASE.of(everyone.tables[position]),
            "sealed_rows": sealed.unweighted.tables[position].sum(axis=(1, 2)),
            "smaller_side_rows": counts.sum(axis=2).min(axis=0),
            "needed_cell_rows": counts[..., needed].min(axis=(0, 2)) if needed else np.nan,
        }
        summaries.append(pd.DataFrame(summary))
    return pd.concat(summaries, ignore_index=True)


def _strata(dataset: Dataset, settings: Settings) -> pd.DataFrame:
    """A row for each group in each stratum.

    `measurable_rows` are the fewest held-out people that a limit takes a rate among.
    """
    development, sealed = (counts.unweighted for counts in people_counts(dataset))
    tested = sealed if dataset.evidence == "sealed" else development
    everyone, needed = (development + sealed).cells[-1], _needed_labels(_by_group(settings))
    summaries = []
    for number, stratum in enumerate(tested.strata if _by_group(settings) else (), 1):
        for position, grouping in enumerate(dataset.schema.groupings):
            for group, line in zip(grouping.names, tested.lines(position), strict=True):
                cells = tested.cells[-1, number, line]
                measurable = min([cells.sum(), *cells[needed].sum(axis=1)])
                summaries.append(
                    (stratum, grouping.name, group, everyone[number, line].sum(), measurable)
                )
    return pd.DataFrame(
        summaries, columns=["stratum", "grouping", "group", "rows", "measurable_rows"]
    )


def _features(dataset: Dataset, settings: Settings) -> pd.DataFrame:
    """A row for each feature. What the user has accepted is blanked, and so passes."""
    signals = feature_signals(dataset)
    signals["personal"] = signals["feature"].isin(dataset.personal).astype(float)
    accepted = signals["feature"].isin(settings.allow_feature)
    signals.loc[accepted, ["label_auc", "leak_auc", "label_pinned_share", "personal"]] = np.nan
    # A score is meant to predict the label. One that gives it away was trained on these rows.
    is_score = signals["feature"] == settings.adjust
    signals.loc[is_score, ["label_pinned_share", "personal"]] = np.nan
    signals.loc[is_score & (signals["leak_auc"] <= signals["label_auc"]), "label_auc"] = np.nan
    return signals


def _identifiers(dataset: Dataset, settings: Settings) -> pd.DataFrame:
    """A row for each left-out column that may name people, unless --person says which does."""
    summaries: list[tuple[str, float, float]] = []
    for identifier in () if settings.person else dataset.identifiers:
        if identifier.is_sure:
            summaries.append((identifier.column, identifier.repeats, np.nan))
        else:
            share = identifier.repeats / len(dataset.development)
            summaries.append((identifier.column, np.nan, share))
    return pd.DataFrame(summaries, columns=["column", "repeated_rows", "suspected_share"])


def _table(dataset: Dataset, settings: Settings) -> pd.DataFrame:
    """One row for the whole table."""
    labels = dataset.development.distinct.labelled.labels
    summary = {
        "rows": dataset.total_rows,
        "sealed_rows": len(dataset.sealed),
        "features": len(dataset.schema.features),
        "rarer_label_rows": int(min(labels.sum(), (~labels).sum())),
        "duplicate_share": dataset.copies / dataset.total_rows,
    }
    return pd.DataFrame([summary])


def _rows(dataset: Dataset, settings: Settings) -> pd.DataFrame:
    """The development rows themselves, in the user's own columns."""
    return dataset.table.iloc[dataset.development.positions].reset_index(drop=True)


SUMMARIES: dict[str, Callable[[Dataset, Settings], pd.DataFrame]] = {
    "groupings": _groupings,
    "groups": _groups,
    "strata": _strata,
    "table": _table,
    "identifiers": _identifiers,
    "features": _features,
    ROWS: _rows,
}
