"""From settings to a dataset: read, filter, label, group, split, and only then type the columns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd

from ..config.settings import Settings
from ..errors import InputError
from ..fairness import power
from ..fairness.counts import Bools, Counts, count
from ..model.schema import Column, Schema, Typed
from . import columns
from .attributes import ValueRules
from .cells import converted, located
from .dataset import Dataset, Reading, Rows
from .digest import table_hash
from .filters import passes_filters, unmatched_values
from .grouping import as_groups, divide_rows
from .incumbent import read_incumbent
from .labels import read_labels
from .parsing import ColumnParser
from .people import read_people
from .protected import divide_protected
from .reading import require_named
from .source import load_table
from .split import one_row_each, split_rows
from .weights import read_weights


def prepare(settings: Settings, table: pd.DataFrame | None = None) -> Dataset:
    """The dataset of the settings' own table, or of `table`."""
    whole = load_table(settings, table)
    require_named(whole, [name for name in (settings.weight, settings.incumbent) if name])
    parser = ColumnParser(whole, settings.decimal, settings.date_order)
    content_hash, notes = table_hash(parser), unmatched_values(whole, settings)

    def narrowed(parser: ColumnParser, kept: Bools, why: str) -> ColumnParser:
        if kept.all():
            return parser
        if not kept.any():
            raise InputError(f"No row is left: all {len(kept):,} {why}.")
        notes.append(f"Left out {(~kept).sum():,} of {len(kept):,} rows, which {why}.")
        return parser.among(kept)

    value_rules = ValueRules.of(settings)
    target = value_rules.label(settings.target)
    rules = [value_rules.group(name) for name in settings.sensitive]
    notes += value_rules.unmatched(whole)
    parser = narrowed(parser, passes_filters(parser, settings), "do not pass the filter")
    if settings.weight:
        parser = narrowed(parser, read_weights(parser, settings.weight) > 0, "have a weight of 0")
    labels = read_labels(parser.table_for([target]), target, settings.favourable)
    parser = narrowed(parser, labels.is_known, "have no label")
    favoured, rows = labels.is_favourable[labels.is_known], len(parser.table)
    weights = read_weights(parser, settings.weight) if settings.weight else None
    incumbent = read_incumbent(parser, settings, labels, notes)

    used = parser.table_for(rules)
    people = read_people(used[settings.person], notes) if settings.person else None
    if people is not None and people.max() + 1 == rows:
        people = None
    divisions = divide_rows(
        used,
        rules,
        intersect=settings.intersect,
        pool_below=settings.pool_below,
        references=value_rules.references(settings.reference, settings.sensitive),
        people=people,
    )
    notes += [note for division in divisions for note in division.notes]
    groups = as_groups(divisions, rows, weights)
    protected = as_groups(divide_protected(parser, settings, people), rows, weights)

    with located(used, " --time takes a column of dates or numbers."):
        moments = parser.moments(settings.time) if settings.time else None
    each = np.arange(rows) if people is None else one_row_each(people)
    evidence = _evidence(settings, count(favoured[each], favoured[each], groups.take(each)))
    split = split_rows(
        favoured,
        groups,
        share=settings.sealed_share,
        folds=settings.folds,
        seed=settings.seed,
        people=people,
        moments=moments,
        seal=evidence == "sealed",
    )
    if not len(split.development):
        raise InputError("Every row is sealed, which leaves none to train on. Give more rows.")
    if moments is not None:
        notes.append(_time_note(str(settings.time), moments))
    if spare := rows - len(split.development) - len(split.sealed):
        notes.append(f"Each sealed person counts once, so {spare:,} more of their rows are unused.")

    roles = _roles(settings, list(whole.columns))
    findings = {
        name: columns.inspect(name, parser, split.development, groups, settings)
        for name in whole
        if name not in roles
    }
    features = tuple(
        parser.column(name, found.kind) for name, found in findings.items() if found.kind
    )
    if not features:
        reasons = "".join(f" {name!r}: {found.reason}." for name, found in findings.items())
        raise InputError(f"No column is left to decide from.{reasons}")
    typed = {column.name: _typed(parser, column, used) for column in features}
    everyone = Rows(np.arange(rows), typed, favoured, groups, protected, people, incumbent)
    development = everyone.take(split.development)

    assert labels.unfavourable is not None
    groupings = tuple(division.grouping for division in divisions)
    return Dataset(
        table=used.reset_index(drop=True),
        hash=content_hash,
        schema=Schema(features, groupings, target.name, labels.favourable, labels.unfavourable),
        readings=tuple(
            roles.get(name) or _reading(name, findings[name], development.typed) for name in whole
        ),
        notes=tuple(notes),
        development=development,
        folds=split.folds,
        sealed=everyone.take(split.sealed),
        total_rows=rows,
        identifiers=tuple(found.identifier for found in findings.values() if found.identifier),
        evidence=evidence,
        vouching=split.vouching,
        coverage=tuple(division.coverage for division in divisions),
    )


def _evidence(settings: Settings, truth: Counts) -> Literal["sealed", "cross-fitted"]:
    needs_seal = "--time" if settings.time else "--sealed-share" if settings.sealed_share else None
    if settings.evidence == "cross-fitted" and needs_seal:
        raise InputError(
            f"--evidence cross-fitted seals no rows, and {needs_seal} says which to seal. "
            "Leave out one of the two."
        )
    if settings.evidence != "auto":
        return settings.evidence
    choose = getattr(power, "choose_evidence", None)
    if needs_seal or choose is None:
        return "sealed"
    return choose(truth, settings.limits, settings.confidence)


def _time_note(column: str, moments: np.ndarray) -> str:
    if pd.Series(moments).nunique() < 2:
        raise InputError(f"--time {column!r} cannot order the rows: it has under two values.")
    undated = int(np.isnan(moments).sum())
    rest = f" The {undated:,} with no time count as the earliest." * bool(undated)
    return f"The latest rows by {column} are sealed.{rest}"


def _roles(settings: Settings, names: list[str]) -> Mapping[str, Reading]:
    """The columns that are never features. A later role replaces an earlier one."""
    found = [Reading(n, "left out", "dropped") for n in settings.drop]
    if settings.features:
        others = (name for name in names if name not in settings.features)
        found += [Reading(name, "left out", "not among the features") for name in others]
    if settings.person:
        found.append(Reading(settings.person, "person", "keeps a person's rows together"))
    if settings.time:
        found.append(Reading(settings.time, "time", "orders the rows"))
    if settings.weight:
        found.append(Reading(settings.weight, "weight", "weighs each row"))
    if settings.incumbent:
        found.append(Reading(settings.incumbent, "incumbent", "the system in use"))

    def source(name: str, detail: str) -> str:
        return f"gives {name}; {detail}" if name in settings.derive else detail

    for name in settings.protected:
        found.append(Reading(settings.source_of(name), "protected", source(name, "reported only")))
    for name in settings.sensitive:
        found.append(Reading(settings.source_of(name), "sensitive", source(name, "limited")))
    detail = source(settings.target, f"{settings.favourable!r} is favourable")
    found.append(Reading(settings.source_of(settings.target), "label", detail))
    return {reading.column: reading for reading in found}


def _typed(parser: ColumnParser, column: Column, used: pd.DataFrame) -> np.ndarray:
    """A feature's values, coerced. Its plain spelling goes into `used`."""
    mend = " If the column is a category, name it with --categorical; or --drop it."
    with located(used, mend):
        cells = used[column.name] = parser.plain(column.name, column.kind)
        if column.kind == "number":
            return column.coerce(cells.to_numpy())
        return converted(cells, column.coerce)


def _reading(name: str, finding: columns.Finding, typed: Typed) -> Reading:
    if finding.kind is None:
        return Reading(name, "left out", finding.reason)
    return Reading(name, "feature", columns.describe(name, finding.kind, typed))
