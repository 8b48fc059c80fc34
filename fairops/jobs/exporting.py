"""`export`: a registered scorecard as a query or as a table."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ..errors import InputError
from ..model.model import Model
from ..model.points_table import PointsTable, points_table
from ..tables.sql import query_for
from ..tables.writing import write_table, write_text
from ..tracking.version import Version


def export_sql(version: Version, out: Path, dialect: str, table: str, keep: Sequence[str]) -> None:
    model, points = _scorecard(version)
    assert model.card
    cut_offs = [f"{words}: {least} points or more." for words, least in _cut_offs(model, points)]
    text = query_for(model, model.card, dialect, table, keep, [*_about(version), *cut_offs])
    write_text(text, out)


def export_table(version: Version, out: Path) -> None:
    """A row for each bin and each cut-off, then notes on the version. `kind` tells them apart."""
    model, points = _scorecard(version)
    rows: list[tuple[str | int | None, ...]] = [
        ("bin" if row.column else "base", row.stratum, row.column or None, row.bin, row.points)
        for row in points.rows
    ]
    rows += [("cut-off", None, None, words, least) for words, least in _cut_offs(model, points)]
    rows += [("note", None, None, line, None) for line in _about(version)]
    table = pd.DataFrame(rows, columns=["kind", "stratum", "column", "bin", "points"])
    table = table.astype({"points": "Int64"})
    write_table(table if points.within else table.drop(columns="stratum"), out)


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
    return [
        f"The scorecard {version}, from fairops. Its verdict at export: {version.verdict}.",
        f"Its limits: {limits}, by {groupings}{within}.",
    ]


def _cut_offs(model: Model, points: PointsTable) -> list[tuple[str, int]]:
    tiers = [(f"Tier {tier}", least) for tier, least in enumerate(points.cut_offs, 1)]
    decision = f"The decision {model.schema.favourable!r}", points.cut_offs[-1]
    return [decision, *(tiers if model.tiers else ())]
