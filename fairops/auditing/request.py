"""From a file of decisions to its audit. Labels and groups are read as `tune` reads them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ..data.grouping import Division, divide_rows
from ..data.labels import read_labels
from ..data.reading import read_table, require_named
from ..errors import InputError
from ..fairness.counts import Ints
from ..fairness.limits import Limit
from .figures import MISSING, Audit, Membership, audit

MOST_GROUPS = 500  # a limit compares every pair


@dataclass(frozen=True)
class Request:
    file: Path
    decision: str
    favourable: str
    sensitive: tuple[str, ...]
    target: str | None = None
    target_favourable: str | None = None
    limit: tuple[str, ...] = ()
    intersect: bool = False
    pool_below: float | None = None
    confidence: float = 0.95

    @property
    def columns(self) -> list[str]:
        return [self.decision, *self.sensitive, *([] if self.target is None else [self.target])]


def audit_file(request: Request) -> Audit:
    _check(request)
    limits = _limits(request)
    table = read_table(request.file, request.columns)
    require_named(table, request.columns)
    decisions = _yes_or_no(table, request.decision, request.favourable)
    outcomes = None
    if request.target is not None and request.target_favourable is not None:
        outcomes = _yes_or_no(table, request.target, request.target_favourable)
        if not (outcomes == 1).any():
            # Unlike a decision that nobody got, this is far likelier a slip than a fact.
            raise InputError(
                f"No row has the favourable value {request.target_favourable!r} in "
                f"{request.target!r}. Check --target-favourable."
            )
    return audit(decisions, outcomes, _memberships(table, request), limits, request.confidence)


def _check(request: Request) -> None:
    if (request.target is None) != (request.target_favourable is None):
        raise InputError(
            "--target and --target-favourable go together: the column of true outcomes, and its "
            "favourable value."
        )
    for column in request.columns:
        if request.columns.count(column) > 1:
            raise InputError(f"The column {column!r} is named twice. Give each column one role.")
    if not 0.5 < request.confidence < 1:
        raise InputError("--confidence must lie between 0.5 and 1: write 95% as 0.95.")
    if request.pool_below is not None and not 0 < request.pool_below < 0.5:
        raise InputError("--pool-below must lie between 0 and 0.5: write 2% as 0.02.")


def _limits(request: Request) -> list[Limit]:
    try:
        limits = list(dict.fromkeys(map(Limit.parse, request.limit)))
    except ValueError as error:
        raise InputError(str(error)) from None
    for limit in limits:
        if request.target is None and limit.conditions != (None,):
            raise InputError(
                f"'{limit}' needs the true outcomes. Add --target and --target-favourable, or "
                "limit demographic parity, which needs none."
            )
        if not limit.allowed:
            raise InputError(f"No sample can show '{limit}', since it allows no gap. Loosen it.")
    return limits


def _yes_or_no(table: pd.DataFrame, column: str, favourable: str) -> Ints:
    try:
        labels = read_labels(table, column, favourable, need_both=False)
    except InputError as error:
        # An audit has no pipeline file to derive a label in.
        cause, derive, _ = str(error).partition(" derive a yes-or-no label")
        raise InputError(cause + " recode the column to two values." * bool(derive)) from None
    return np.where(labels.is_known, labels.is_favourable, MISSING)


def _memberships(table: pd.DataFrame, request: Request) -> list[Membership]:
    """Each column's groups, then their intersections. A limit holds where it would in `tune`."""
    columns, pool = request.sensitive, request.pool_below
    singles = divide_rows(table, columns, pool_below=pool)
    if len(columns) == 1:
        return [_membership(singles[0], singles, limited=True)]
    found = [_membership(each, [each], limited=not request.intersect) for each in singles]
    (crossed,) = divide_rows(table, columns, intersect=True, pool_below=pool)
    return [*found, _membership(crossed, singles, limited=request.intersect)]


def _membership(division: Division, singles: Sequence[Division], limited: bool) -> Membership:
    grouping = division.grouping
    size = len(grouping.names)
    if size > MOST_GROUPS:
        raise InputError(
            f"{grouping.name!r} has {size:,} groups, and an audit takes {MOST_GROUPS}. Put a "
            "number such as age into bands first, or pool rare groups with --pool-below 0.01."
        )
    if size < 2:
        held = f"only the group {grouping.names[0]!r}" if size else "no known group"
        mend = " Lower --pool-below." if grouping.pooled else ""
        raise InputError(f"{grouping.name!r} has {held}, so there is nothing to compare.{mend}")
    spellings = [dict(zip(s.grouping.members, s.grouping.names, strict=False)) for s in singles]
    members = [
        tuple(spelt.get((key,), key) for spelt, key in zip(spellings, member, strict=True))
        for member in grouping.members
    ]
    members += [grouping.names[-1:] * len(singles)] * grouping.pooled
    pooled = tuple(name for name, _ in division.pooled)
    return Membership(
        grouping.columns, grouping.names, tuple(members), division.codes, limited, pooled
    )
