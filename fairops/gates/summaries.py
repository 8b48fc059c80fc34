"""The tables that the suites check.

Their columns have fixed names, so no suite depends on a user's, and a million rows cost nothing.
NaN means that a measure does not apply, and passes.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

from ..config.settings import Settings
from ..data.dataset import Dataset
from ..fairness.counts import divide
from .signals import MEASURABLE_ROWS, feature_signals

ROWS = "rows"  # the one suite over the user's own columns


def _groupings(dataset: Dataset, settings: Settings) -> pd.DataFrame:
    found, counted = [], len(dataset.development) + len(dataset.sealed)
    for grouping, counts in zip(dataset.schema.groupings, dataset.label_counts(), strict=True):
        by_label = counts.sum(axis=0)
        rows = by_label.sum(axis=1)
        rates = divide(by_label[:, 1], rows)[rows >= MEASURABLE_ROWS]
        found.append(
            {
                "grouping": grouping.name,
                "groups": len(rows),
                "label_rate_gap": np.ptp(rates) if len(rates) else np.nan,
                "unknown_share": 1 - rows.sum() / counted,
            }
        )
    return pd.DataFrame(found)


def _groups(dataset: Dataset, settings: Settings) -> pd.DataFrame:
    needed = sorted({c for limit in settings.limits for c in limit.conditions if c is not None})
    found = []
    for grouping, counts in zip(dataset.schema.groupings, dataset.label_counts(), strict=True):
        sides, rows = counts.sum(axis=2), counts.sum(axis=(0, 2))
        favoured = counts[..., 1].sum(axis=0)
        summary = {
            "grouping": grouping.name,
            "group": grouping.names,
            "rows": rows,
            "share": divide(rows, rows.sum()),
            "favourable_rows": favoured,
            "unfavourable_rows": rows - favoured,
            "label_rate": divide(favoured, rows),
            "sealed_rows": sides[1],
            "smaller_side_rows": sides.min(axis=0),
            "needed_cell_rows": counts[..., needed].min(axis=(0, 2)) if needed else np.nan,
        }
        found.append(pd.DataFrame(summary))
    return pd.concat(found, ignore_index=True)


def _features(dataset: Dataset, settings: Settings) -> pd.DataFrame:
    signals = feature_signals(dataset)
    accepted = signals["feature"].isin(settings.allow_feature)
    signals.loc[accepted, ["label_auc", "label_pinned_share"]] = np.nan
    return signals


def _identifiers(dataset: Dataset, settings: Settings) -> pd.DataFrame:
    rows = len(dataset.development)
    found = [
        (i.column, i.repeats if i.is_sure else np.nan, np.nan if i.is_sure else i.repeats / rows)
        for i in (() if settings.person else dataset.identifiers)
    ]
    return pd.DataFrame(found, columns=["column", "repeated_rows", "suspected_share"])


def _table(dataset: Dataset, settings: Settings) -> pd.DataFrame:
    labels = dataset.development.labels
    summary = {
        "rows": dataset.total_rows,
        "sealed_rows": len(dataset.sealed),
        "features": len(dataset.schema.features),
        "rarer_label_rows": int(min(labels.sum(), (~labels).sum())),
        "duplicate_share": _rows(dataset, settings).duplicated().mean(),
    }
    return pd.DataFrame([summary])


def _rows(dataset: Dataset, settings: Settings) -> pd.DataFrame:
    return dataset.table.iloc[dataset.development.positions].reset_index(drop=True)


SUMMARIES: dict[str, Callable[[Dataset, Settings], pd.DataFrame]] = {
    "groupings": _groupings,
    "groups": _groups,
    "table": _table,
    "identifiers": _identifiers,
    "features": _features,
    ROWS: _rows,
}
