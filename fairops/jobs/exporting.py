"""`export`: a registered scorecard as a query or as a table."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..auditing.profile import PROFILE_FILE, Profile
from ..errors import FairopsError, InputError
from ..fairness.rates import BAD
from ..model.model import Model
from ..model.points_table import PointsTable, Row, points_table
from ..report.wording import WHY_RANGES, cell
from ..tables.sql import query_for
from ..tables.writing import write_table, write_text
from ..tracking.checks import run_file
from ..tracking.version import Version

_COLUMNS = [
    "kind",
    "stratum",
    "column",
    "bin",
    "points",
    "plain_points",
    "rows",
    "favourable_rate",
    "known_share",
]


def export_sql(version: Version, out: Path, dialect: str, table: str, keep: Sequence[str]) -> None:
    """Write the scorecard as a query on `table`, which also selects the columns to `keep`."""
    model, points = _scorecard(version)
    assert model.card
    cut_offs = [f"{words}: {least} points or more." for words, least in _cut_offs(model, points)]
    score = [f"The score gives these points: {points.score}."] if points.score else []
    about = [*_about(version), *score, *cut_offs]
    text = query_for(model, model.card, dialect, table, keep, about)
    write_text(text, out)


def export_table(version: Version, out: Path) -> None:
    """Write a row for each bin, cut-off and note. The column `kind` tells them apart."""
    model, points = _scorecard(version)
    outcomes = _outcomes(version, model)
    rows: list[dict[str, Any]] = []
    if points.score:
        rows.append({"kind": "score", "column": model.adjusts, "bin": points.score})
    rows += [
        {"kind": "bin" if row.column else "base", **row._asdict(), "column": row.column or None}
        | outcomes.get(row, {})
        for row in points.rows
    ]
    rows += [
        {"kind": "cut-off", "bin": words, "points": least}
        for words, least in _cut_offs(model, points)
    ]
    rows += [{"kind": "note", "bin": line} for line in _about(version)]
    whole = dict.fromkeys(["points", "plain_points", "rows"], "Int64")
    table = pd.DataFrame(rows, columns=_COLUMNS).astype(whole)
    write_table(table if points.within else table.drop(columns="stratum"), out)


def _outcomes(version: Version, model: Model) -> dict[Row, dict[str, Any]]:
    """Each bin's figures on the held-out rows. A run of 0.3.0 or earlier kept none."""
    try:
        stored = run_file(version, PROFILE_FILE)
    except FairopsError:  # the points are the model's own, and outlive its run
        return {}
    return {
        line.row: {
            "rows": line.outcomes.rows,
            "favourable_rate": line.outcomes.favourable,
            "known_share": line.outcomes.known,
        }
        for line in (Profile.loads(stored, model).bins if stored else ())
    }


def _scorecard(version: Version) -> tuple[Model, PointsTable]:
    model = version.load()
    if (points := points_table(model)) is None:
        raise InputError(
            f"{version} is not a scorecard, so it has no table of points to export. "
            "Tune again with `--learners scorecard` to get one."
        )
    return model, points


def _about(version: Version) -> list[str]:
    certificate = version.certificate()
    within = f", within each value of {certificate.within!r}" if certificate.within else ""
    limits, groupings = ", ".join(map(str, certificate.limits)), ", ".join(certificate.groupings)
    bad_rate = certificate.range(BAD)
    lines = [
        f"The scorecard {version}, from fairops. Its verdict at export: {version.verdict}.",
        f"Its limits: {limits}, by {groupings}{within}.",
        f"The verdict is on {certificate.covers}.",
    ]
    if bad_rate.is_open:
        lines.append(f"On the held-out rows its bad rate was {cell(bad_rate)}. {WHY_RANGES}")
    return lines


def _cut_offs(model: Model, points: PointsTable) -> list[tuple[str, int]]:
    tiers = [(f"Tier {tier}", least) for tier, least in enumerate(points.cut_offs, 1)]
    decision = f"The decision {model.schema.favourable!r}", points.cut_offs[-1]
    return [decision, *(tiers if model.tiers else ())]
