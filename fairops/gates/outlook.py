"""Before any training: the rows that a certificate needs, and what pooling would change."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..config.settings import Settings
from ..evidence.outlook import Outlook
from ..fairness.counts import count
from ..fairness.groups import Groups
from ..fairness.rates import Ints
from ..population.dataset import Dataset
from .regrouping import poolings

_WORTH_POOLING = 0.7  # of the rows needed without


def outlook(found: Outlook, dataset: Dataset, settings: Settings) -> tuple[str, ...]:
    if found.has_enough_rows or found.rows_needed is None:
        return (found.in_words(),)
    words = f"{found.in_words()} As it is, the verdict may well be inconclusive."
    rows, options = dataset.held_out, dict[float, list[Ints]]()
    for table in dataset.label_counts():
        for below, codes in poolings(table.sum(axis=(0, 2)), settings):
            options.setdefault(below, []).append(codes)
    needs = {}
    for below, codes_by_grouping in options.items():
        if len(codes_by_grouping) == len(rows.groups.names):
            truth = count(rows.outcomes, rows.labels, _pooled(rows.groups, codes_by_grouping))
            needs[below] = Outlook.of_counts(truth, dataset, settings).rows_needed or np.inf
    # The least pooling that is enough, else the one that comes nearest.
    best = min(needs, key=lambda below: max(needs[below], found.rows), default=None)
    if best is not None and needs[best] < _WORTH_POOLING * found.rows_needed:
        words += (
            f" With --pool-below {best:g} it would take about {needs[best]:,}, and cover the pool, "
            "not its members."
        )
    return (words,)


def _pooled(groups: Groups, new_codes: list[Ints]) -> Groups:
    columns = zip(groups.codes.T, new_codes, strict=True)
    references = zip(groups.references, new_codes, strict=False)
    return replace(
        groups,
        codes=np.column_stack([np.where(old < 0, old, new[old]) for old, new in columns]),
        names=tuple(("",) * (int(new.max()) + 1) for new in new_codes),
        references=tuple(None if old is None else int(new[old]) for old, new in references),
    )
