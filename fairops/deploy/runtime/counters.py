"""Decisions by stratum, group and tier, counted together by every worker of one server."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np

from ...fairness.rates import Bools, Ints
from ...model.groups import Grouping
from ...model.model import Model

# For each grouping, rows by [stratum, group, cut-offs passed], as `Grouping.assign` numbers them
# with `splits_pool`. The last stratum has the rows that are in none, or all rows if there are no
# strata. The last two groups are the unseen and the unknown, so that a group's code is its index.
Tallies = list[Ints]

_READINGS = 20  # tries to read the counters between two requests' writes
_STEP = 1000  # rows; each number of steps has at most one snapshot


class Counters:
    """Prometheus counters in a folder. No label comes from a request, so the series are bounded."""

    def __init__(self, model: Model, folder: Path) -> None:
        # The library reads this on import, and again for each file that it opens.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)
        from prometheus_client import CollectorRegistry, Counter, Histogram
        from prometheus_client.multiprocess import MultiProcessCollector

        self._registry, self._snapshots = CollectorRegistry(), Snapshots(folder)
        MultiProcessCollector(self._registry, str(folder))
        self._seconds = Histogram(
            "fairops_request_seconds", "Time to answer", ("route", "status"), registry=None
        )
        self._rows = Counter("fairops_rows", "Rows decided by /predict", registry=None)
        self._shapes, self._labels = zip(*_cells(model), strict=True)
        self._names = tuple(self._labels[0][0])
        family = Counter("fairops_decisions", "Decisions by group", self._names, registry=None)
        self._series = [[family.labels(**cell) for cell in cells] for cells in self._labels]

    def time(self, route: str, status: int, seconds: float) -> None:
        self._seconds.labels(route, status).observe(seconds)

    def add(self, strata: Ints, groups: Sequence[Ints], passes: Bools) -> None:
        """Count rows, given their codes in the strata and in each grouping, and `Model.passes`."""
        strata, levels = np.maximum(strata, -1), passes.sum(axis=0)
        tallies = [
            np.bincount(np.ravel_multi_index((strata, codes, levels), shape, mode="wrap"))
            for codes, shape in zip(groups, self._shapes, strict=True)
        ]
        self._rows.inc(len(levels))
        for tally, series in zip(tallies, self._series, strict=True):
            for cell in np.flatnonzero(tally).tolist():
                series[cell].inc(int(tally[cell]))

    def text(self) -> bytes:
        """All workers' counters, in Prometheus' format."""
        from prometheus_client import generate_latest

        return generate_latest(self._registry)

    def history(self) -> tuple[Tallies, list[tuple[int, Tallies]]]:
        """The tallies now, and the earlier snapshots. A snapshot is taken if one is due."""
        snapshots = list(self._snapshots)  # first, so that none is newer than the counters
        tallies = self._read()
        self._snapshots.add(tallies)
        return tallies, snapshots

    def _read(self) -> Tallies:
        for _ in range(_READINGS):
            samples = {metric.name: metric.samples for metric in self._registry.collect()}
            values = {
                tuple(map(sample.labels.get, self._names)): int(sample.value)
                for sample in samples["fairops_decisions"]
            }
            tallies = [
                np.reshape([values[tuple(cell.values())] for cell in cells], shape)
                for cells, shape in zip(self._labels, self._shapes, strict=True)
            ]
            # Half of a large request's counts could pass for a breach: wait for the rest.
            if all(tally.sum() == samples["fairops_rows"][0].value for tally in tallies):
                break
            time.sleep(0.005)
        return tallies


def _cells(model: Model) -> Iterator[tuple[tuple[int, ...], list[dict[str, str]]]]:
    """For each grouping, the shape of its tally and the labels of its cells."""
    within = model.schema.strata
    splits_pools = any(grouping.pool_names for grouping in model.schema.groupings)
    strata: list[dict[str, str]] = [{}]
    if within:
        strata = [
            _labels("stratum", name, member, bool(within.pool_names))
            for name, member in (*_values(within), ("", ""))
        ]
    levels = [{"decision": "unfavourable"}, {"decision": "favourable"}]
    if model.tiers:
        tiers = range(len(model.tiers) + 1, 0, -1)
        levels = [{"decision": "unfavourable", "tier": ""}]
        levels += [{"decision": "favourable", "tier": str(tier)} for tier in tiers]
    for grouping in model.schema.groupings:
        values = [("known", name, member) for name, member in _values(grouping)]
        values += [("unseen", "", ""), ("unknown", "", "")]
        groups = [
            {"grouping": grouping.name, "membership": membership}
            | _labels("group", name, member, splits_pools)
            for membership, name, member in values
        ]
        cells = [
            stratum | group | level for stratum, group, level in product(strata, groups, levels)
        ]
        yield (len(strata), len(groups), len(levels)), cells


def _values(grouping: Grouping) -> list[tuple[str, str]]:
    """For each code, the group's name, and the member's if it is one of the pool's."""
    named = [(name, "") for name in grouping.names]
    return named + [(grouping.names[-1], member) for member in grouping.pool_names]


def _labels(label: str, name: str, member: str, has_members: bool) -> dict[str, str]:
    return {label: name, f"{label}_member": member} if has_members else {label: name}


class Snapshots:
    """Earlier tallies, so that a long good history cannot hide a recent shift.

    They are files that the workers share. Their number grows with the log of the rows.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, tallies: Tallies) -> None:
        """Keep these tallies if a step of rows has passed, and thin out the older snapshots.

        Of those whose ages lie between the same two powers of 2, only the oldest stays.
        """
        now, numbers = int(tallies[0].sum()) // _STEP, self._numbers()
        if now <= max(numbers, default=0):
            return
        # A link appears whole, and never replaces another worker's snapshot.
        with NamedTemporaryFile("w", dir=self._folder) as temporary, suppress(FileExistsError):
            json.dump([tally.tolist() for tally in tallies], temporary)
            temporary.flush()
            os.link(temporary.name, self._path(now))
        oldest_by_age = {(now - number).bit_length(): number for number in reversed(numbers)}
        for number in set(numbers) - set(oldest_by_age.values()):
            self._path(number).unlink(missing_ok=True)

    def __iter__(self) -> Iterator[tuple[int, Tallies]]:
        """Each snapshot's number, from 1, and its tallies; oldest first."""
        for number in self._numbers():
            with suppress(FileNotFoundError):
                yield number, list(map(np.array, json.loads(self._path(number).read_bytes())))

    def _numbers(self) -> list[int]:
        return sorted(int(path.stem) for path in self._folder.glob("*.snapshot"))

    def _path(self, number: int) -> Path:
        return self._folder / f"{number}.snapshot"
