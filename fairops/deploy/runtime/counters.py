"""Decisions by group, as Prometheus counters that every worker of one server shares."""

from __future__ import annotations

import time
from collections.abc import Sequence

import numpy as np

from ...fairness.rates import Ints
from ...model.groups import Grouping

_DECISIONS = ("unfavourable", "favourable")
_LABELS = ("grouping", "membership", "group", "decision")
_READINGS = 20


class Counters:
    """Every label comes from the model, never from a request, so the series are bounded."""

    def __init__(self, groupings: Sequence[Grouping]) -> None:
        # It reads PROMETHEUS_MULTIPROC_DIR on import, and only a worker has that set.
        from prometheus_client import Counter

        self._groupings = groupings
        self._rows = Counter("fairops_rows", "Rows decided by /predict", registry=None)
        family = Counter("fairops_decisions", "Decisions by group", _LABELS, registry=None)
        self._labels = [_labels(grouping) for grouping in groupings]
        self._series = [[family.labels(*cell) for cell in cells] for cells in self._labels]

    def add(self, groups: Sequence[Ints], favoured: Sequence[bool]) -> None:
        """`groups` has the rows' codes in each grouping."""
        tallies = [
            np.bincount((2 * codes + np.array(favoured, int)) % len(series))
            for codes, series in zip(groups, self._series, strict=True)
        ]
        self._rows.inc(len(favoured))
        for tally, series in zip(tallies, self._series, strict=True):
            for counter, rows in zip(series, tally.tolist(), strict=False):
                if rows:
                    counter.inc(rows)

    def read(self) -> list[Ints]:
        """For each grouping, all workers' rows by [group code, decision]."""
        from prometheus_client.multiprocess import MultiProcessCollector

        for _ in range(_READINGS):
            values = {
                (sample.name, *map(sample.labels.get, _LABELS)): int(sample.value)
                for metric in MultiProcessCollector(None).collect()
                if metric.name.startswith("fairops_")
                for sample in metric.samples
            }
            tallies = [
                np.reshape([values["fairops_decisions_total", *cell] for cell in cells], (-1, 2))
                for cells in self._labels
            ]
            # Half of a large request's counts could pass for a breach: wait for the rest.
            rows = values["fairops_rows_total", *[None] * len(_LABELS)]
            if all(tally.sum() == rows for tally in tallies):
                break
            time.sleep(0.005)
        return tallies


def _labels(grouping: Grouping) -> list[tuple[str, ...]]:
    # The codes UNSEEN and UNKNOWN are -2 and -1, so they index the last two.
    groups = [*(("known", name) for name in grouping.names), ("unseen", ""), ("unknown", "")]
    return [(grouping.name, *group, decision) for group in groups for decision in _DECISIONS]
