"""From settings to a dataset: read, filter, label, group, split, and only then type the columns."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from ..config.settings import Settings
from ..errors import InputError
from ..fairness.counts import Bools, Counts, Floats, Groups, Ints, count
from ..fairness.power import choose_evidence
from ..model.groups import Attribute
from ..model.schema import Column, Schema
from ..tables.cells import converted, located
from ..tables.content import Contents, Hashes, numbered
from ..tables.digest import table_hash
from ..tables.missing import sentinel_notes
from ..tables.parsing import ColumnParser
from ..tables.provenance import provenance
from ..tables.source import load_table
from . import columns
from .attributes import ValueRules
from .dataset import Coverage, Dataset, Reading, Rows
from .features import Choice, choose_features, dropped, roles
from .filters import otherwise_notes, passes_filters, unmatched_values
from .grouping import Division, as_groups, divide_rows
from .incumbent import read_incumbent
from .labels import read_labels
from .lots import lot, row_keys
from .people import People, find_people
from .protected import divide_protected
from .split import Split, one_row_each, split_rows
from .weights import read_weights


@dataclass(eq=False)
class _Remaining:
    """The rows that are still in, and the sentences on what became of the others."""

    contents: Contents
    keys: Hashes
    notes: list[str]

    @property
    def parser(self) -> ColumnParser:
        return self.contents.parser

    def keep(self, kept: Bools, why: str) -> None:
        if not kept.any():
            raise InputError(f"No row is left: all {len(kept):,} {why}.")
        if not kept.all():
            self.notes.append(f"Left out {(~kept).sum():,} of {len(kept):,} rows, which {why}.")
            self.contents, self.keys = self.contents.among(kept), self.keys[kept]


def prepare(settings: Settings, table: pd.DataFrame | None = None) -> Dataset:
    """The dataset of the settings' own table, or of `table`."""
    whole = load_table(settings, table)
    contents = Contents(ColumnParser(whole, settings.decimal, settings.date_order))
    content_hash, value_rules = table_hash(contents), ValueRules.of(settings)
    notes = [*provenance(whole).notes, *unmatched_values(whole, settings)]
    notes += value_rules.unmatched(whole)
    rows = _Remaining(contents, row_keys(contents, settings.person), notes)

    rows.keep(passes_filters(rows.parser, settings), "do not pass the filter")
    if settings.weight:
        rows.keep(read_weights(rows.parser, settings.weight) > 0, "have a weight of 0")
    target = _with_source(value_rules.label(settings.target), rows.parser)
    labels = read_labels(_sources(rows.parser, [target]), target, settings.favourable)
    rows.keep(labels.is_known, "have no label")
    favoured = labels.is_favourable[labels.is_known]
    incumbent = read_incumbent(rows.parser, settings, labels, notes)

    rules = [_with_source(value_rules.group(name), rows.parser) for name in settings.sensitive]
    singles = as_groups(divide_rows(_sources(rows.parser, rules), rules), len(favoured))
    people = _people(rows, singles, favoured, settings)
    kept = ~people.is_copy
    rows.keep(kept, "are copies of others")
    favoured, singles = favoured[kept], singles.take(kept)
    people = people.without_copies()
    notes += people.notes

    parser, used = rows.parser, _sources(rows.parser, rules)
    notes += otherwise_notes(parser, [target, *rules], people.codes)
    divisions = divide_rows(
        used,
        rules,
        intersect=settings.intersect,
        pool_below=settings.pool_below,
        references=value_rules.references(settings.reference, settings.sensitive),
        people=people.codes,
    )
    weights = read_weights(parser, settings.weight) if settings.weight else None
    groups = as_groups(divisions, len(used), weights)
    protected = as_groups(divide_protected(parser, settings, people.codes), len(used), weights)
    split = _split(rows, favoured, groups, people.codes, settings)

    taken = dropped(settings, list(whole.columns)) | roles(settings)
    attributes = {
        name: codes
        for each in (singles, protected)
        for name, codes in zip(each.groupings, each.codes.T, strict=True)
    }
    choice = choose_features(
        rows.contents,
        [name for name in whole if name not in taken],
        split.development,
        people,
        _shuffled_people(split.development, people.codes, rows.keys),
        attributes,
        settings,
    )
    features = tuple(parser.column(n, f.kind) for n, f in choice.findings.items() if f.kind)
    if not features:
        reasons = "".join(f" {name!r}: {found.reason}." for name, found in choice.findings.items())
        raise InputError(f"No column is left to decide from.{reasons}")
    everyone = Rows(
        np.arange(len(used)),
        {column.name: _typed(parser, column) for column in features},
        favoured,
        groups,
        protected,
        people.codes,
        None if incumbent is None else incumbent[kept],
    )
    development = everyone.take(split.development)
    coverage = tuple(_coverage(division, choice) for division in divisions)
    notes += [*choice.notes, *sentinel_notes(development.typed)]
    notes += [sentence for each in coverage for sentence in each.caveats]

    person = people.columns[0] if len(people.columns) == 1 else None
    if person and (person in choice.findings or taken[person].role == "left out"):
        is_feature = any(column.name == person for column in features)
        taken |= {} if is_feature else {person: Reading(person, "person", "names people")}
        person = None if is_feature else person
    assert labels.unfavourable is not None
    return Dataset(
        table=_in_plain_spelling(used, parser, features),
        hash=content_hash,
        schema=Schema(
            features,
            tuple(division.grouping for division in divisions),
            target.name,
            labels.favourable,
            labels.unfavourable,
            label=target,
            person=person,
        ),
        readings=tuple(taken.get(n) or _reading(n, choice.findings[n], development) for n in whole),
        notes=tuple(notes),
        development=development,
        folds=split.folds,
        sealed=everyone.take(split.sealed),
        total_rows=len(used),
        identifiers=tuple(f.identifier for f in choice.findings.values() if f.identifier),
        evidence="sealed" if split.vouching is None else "cross-fitted",
        vouching=split.vouching,
        coverage=coverage,
        copies=int((~kept).sum()),
        people=people.codes,
    )


def _with_source(rule: Attribute, parser: ColumnParser) -> Attribute:
    return replace(rule, source=parser.source(rule)) if rule.reads_numbers else rule


def _sources(parser: ColumnParser, rules: list[Attribute]) -> pd.DataFrame:
    """The table as these rules take it. Copying a wide one is slow, so only ranges have it done."""
    return parser.table_for(rules) if any(rule.reads_numbers for rule in rules) else parser.table


def _people(rows: _Remaining, groups: Groups, favoured: Bools, settings: Settings) -> People:
    return find_people(
        rows.contents,
        groups,
        favoured,
        person=settings.person,
        skip=roles(settings).keys(),
        dropped=dropped(settings, list(rows.parser.table)).keys(),
        accepted=(*settings.categorical, *settings.allow_feature),
        keys=rows.keys,
    )


def _split(
    rows: _Remaining, favoured: Bools, groups: Groups, people: Ints | None, settings: Settings
) -> Split:
    moments = None
    if settings.time:
        with located(rows.parser.table, " --time takes a column of dates or numbers."):
            moments = rows.parser.moments(settings.time)
    each = np.arange(len(favoured)) if people is None else one_row_each(people, rows.keys)
    evidence = _evidence(settings, count(favoured[each], favoured[each], groups.take(each)))
    split = split_rows(
        favoured,
        groups,
        share=settings.sealed_share,
        folds=settings.folds,
        seed=settings.seed,
        keys=rows.keys,
        people=people,
        moments=moments,
        seal=evidence == "sealed",
    )
    if not len(split.development):
        raise InputError("Every row is sealed, which leaves none to train on. Give more rows.")
    if moments is not None:
        rows.notes.append(_time_note(str(settings.time), moments))
    if spare := len(favoured) - len(split.development) - len(split.sealed):
        rows.notes.append(
            f"Each sealed person counts once, so {spare:,} more of their rows are unused."
        )
    return split


def _evidence(settings: Settings, truth: Counts) -> Literal["sealed", "cross-fitted"]:
    needs_seal = "--time" if settings.time else "--sealed-share" if settings.sealed_share else None
    if settings.evidence == "cross-fitted" and needs_seal:
        raise InputError(
            f"--evidence cross-fitted seals no rows, and {needs_seal} says which to seal. "
            "Leave out one of the two."
        )
    if settings.evidence != "auto":
        return settings.evidence
    return "sealed" if needs_seal else choose_evidence(truth, settings.limits, settings.confidence)


def _time_note(column: str, moments: Floats) -> str:
    if pd.Series(moments).nunique() < 2:
        raise InputError(f"--time {column!r} cannot order the rows: it has under two values.")
    undated = int(np.isnan(moments).sum())
    rest = f" The {undated:,} with no time count as the earliest." * bool(undated)
    return f"The latest rows by {column} are sealed.{rest}"


def _shuffled_people(among: Ints, people: Ints | None, keys: Hashes) -> Ints:
    """One of these rows for each person, in an order that says nothing of them."""
    each = among if people is None else among[one_row_each(numbered(people[among]), keys[among])]
    return each[np.argsort(lot(keys[each], 0))]


def _coverage(division: Division, choice: Choice) -> Coverage:
    rules = division.grouping.attributes
    found = sorted((g for r in rules for g in choice.giveaways[r.name]), key=lambda g: -g.share)
    return replace(division.coverage, giveaways=tuple(found))


def _typed(parser: ColumnParser, column: Column) -> np.ndarray:
    with located(parser.table, " If the column is a category, name it with --categorical."):
        cells = parser.plain(column.name, column.kind)
        if column.kind == "number":
            return column.coerce(cells.to_numpy())
        return converted(cells, column.coerce)


def _in_plain_spelling(
    table: pd.DataFrame, parser: ColumnParser, features: tuple[Column, ...]
) -> pd.DataFrame:
    plain = {column.name: parser.plain(column.name, column.kind) for column in features}
    cells = {name: (plain[name] if name in plain else table[name]).array for name in table}
    respelt = pd.DataFrame(cells, copy=False)
    respelt.attrs = table.attrs
    return respelt


def _reading(name: str, finding: columns.Finding, development: Rows) -> Reading:
    if finding.kind is None:
        return Reading(name, "left out", finding.reason)
    detail = columns.describe(name, finding.kind, development.typed, development.people)
    return Reading(name, "feature", detail)
