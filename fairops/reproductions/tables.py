"""The papers' data sets: the bundled pipelines, put back as the papers had them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold

from ..config.pipeline import load_settings
from ..config.settings import Settings
from ..errors import InputError
from ..fairness.groups import Groups
from ..model.encoder import MIN_ROWS
from ..model.schema import Column
from ..population.dataset import Dataset, Rows
from ..population.orders import find_order
from ..population.prepare import prepare
from ..population.protected import protected_by_name
from ..tables.source import load_table

QUICK_ROWS = 1500  # sampled from each data set by --quick
_ROW = "row in the table"


@dataclass(frozen=True)
class Source:
    """A data set as a paper used it: a bundled pipeline, with some changes."""

    title: str
    first: str  # the group that the thesis's tables code as A = 0
    changes: Mapping[str, Any] = field(default_factory=dict)  # to the pipeline of its name


_COMPAS_FEATURES = [
    *("sex", "age", "juv_fel_count", "juv_misd_count", "juv_other_count", "decile_score"),
    *("priors_count", "c_charge_degree", "c_charge_desc", "is_violent_recid"),
]
# The leaks that the pipelines mend are back: Bank's duration and COMPAS's is_violent_recid.
THESIS = {
    "adult": Source("Adult", "Female", {"keep_rows": {"part": ["train"]}, "drop": ["part"]}),
    "bank": Source("Bank", "under 25 or over 60", {"drop": []}),
    "compas": Source("COMPAS", "African-American", {"favourable": 1, "features": _COMPAS_FEATURES}),
    "credit": Source("Credit", "male"),
    "hepatitis": Source("Hepatitis", "female"),
    "infor": Source("Infor", "Neska"),
    "nursery": Source("Nursery", "inconv"),
}
WHOLE_ADULT = Source("Adult", "Female")


class UnavailableError(InputError):
    """A data set is not bundled, and cannot be had."""


@dataclass(frozen=True, eq=False)
class Table:
    """All the rows of a data set, in two groups of which the first is A = 0. None is sealed."""

    title: str
    hash: str
    columns: tuple[Column, ...]
    rows: Rows

    @property
    def ratio_in_words(self) -> str:
        return "Ratios are ({}) ÷ ({})".format(*self.rows.groups.names[0])

    def require_rows_for(self, folds: int) -> None:
        cells = self.rows.truth.tables[0][:, :2].sum(axis=-1)
        if cells[cells > 0].min() < folds or cells.sum(axis=1).min() < MIN_ROWS:
            raise InputError(
                f"{self.title} has too few rows. Each group needs {MIN_ROWS}, and each of its "
                f"labels one for each of the {folds} folds. Give more rows, or fewer --folds."
            )

    def fold(self, number: int, folds: int, seed: int) -> OuterFold:
        """One fold, stratified by group and label, with a seed of its own for its fits."""
        strata = 2 * self.rows.groups.codes[:, 0] + self.rows.labels
        splits = StratifiedKFold(folds, shuffle=True, random_state=seed).split(strata, strata)
        train, held_out = list(splits)[number]
        return OuterFold(
            self.columns, self.rows.take(train), self.rows.take(held_out), seed + number
        )


@dataclass(frozen=True, eq=False)
class OuterFold:
    """One split of a table into the rows that models are fitted on and those that test them."""

    columns: tuple[Column, ...]
    train: Rows
    held_out: Rows
    seed: int


def read(
    name: str, source: Source, file: str | None = None, quick: bool = False
) -> tuple[Dataset, Settings]:
    """The data set as `tune` would prepare it, which is how the gates take it."""
    mend = f"Give a copy with --{name} FILE."
    # Not as overrides, which can only add to what a pipeline drops and protects.
    usual = load_settings(name, {"data": file}, has_table=True).model_dump()
    unsealed = {"evidence": "cross-fitted", "time": None, "sealed_share": None}
    settings = Settings.model_validate({**usual, **unsealed, "protected": [], **source.changes})
    if settings.data is None and (quick or settings.download is None):
        cause = "--quick downloads nothing." if settings.download else "It is not public."
        raise UnavailableError(f"{cause} {mend}")
    try:
        frame = load_table(settings)
    except InputError:
        if settings.data is not None:
            raise
        raise UnavailableError(f"Cannot download it, or the file has changed. {mend}") from None
    if quick and len(frame) > QUICK_ROWS:
        frame = frame.sample(QUICK_ROWS, random_state=0)
    # The papers count every row as a person, read race, sex and age, take every number as it is,
    # and give no category an order.
    allowed = (*settings.allow_feature, *protected_by_name(frame))
    codes = ("pdays=none",) if "pdays" in frame else ()
    unordered = (*settings.categorical, *(name for name in frame if find_order(frame[name], None)))
    settings = settings.model_copy(
        update={"person": _ROW, "allow_feature": allowed, "code": codes, "categorical": unordered}
    )
    return prepare(settings, frame.assign(**{_ROW: np.arange(len(frame))})), settings


def whole(dataset: Dataset, source: Source) -> Table:
    """The rows whose group is known, coded as the thesis codes them."""
    rows = dataset.development
    (grouping,), (names,) = rows.groups.groupings, rows.groups.names
    folded = [name.casefold() for name in names]
    if len(names) != 2 or source.first.casefold() not in folded:
        raise InputError(
            f"{source.title} must have two groups in {grouping!r}, of which one is "
            f"{source.first!r}. Check the file."
        )
    first = folded.index(source.first.casefold())
    codes = (rows.groups.codes != first).astype(np.int16)
    groups = Groups(codes, (grouping,), ((names[first], names[1 - first]),))
    known = replace(rows, groups=groups).take(rows.groups.codes[:, 0] >= 0).labelled
    return Table(source.title, dataset.hash, dataset.schema.features, known)
