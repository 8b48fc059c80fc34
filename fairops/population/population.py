"""The people whom a verdict is about, and the one reader that finds them in a table.

Every row that the user has not filtered out counts, whether or not it has an outcome. `tune`,
`validate`, `audit`, `check` and the estimators all read their table here.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..config.settings import PopulationOptions
from ..errors import InputError
from ..fairness.groups import Groups
from ..fairness.rates import NO_OUTCOME, Bools, Ints
from ..model.groups import Attribute
from ..model.schema import Schema
from ..tables.cells import place
from ..tables.content import Contents, Hashes
from ..tables.parsing import ColumnParser
from ..tables.provenance import provenance
from ..tables.reading import UNNAMED
from ..tables.weights import read_weights
from .attributes import ValueRules
from .filters import otherwise_notes, passes_filters, require_no_gaps, unmatched_values
from .grouping import Division, as_groups, assign_groups, divide_rows, divide_strata, with_unnamed
from .labels import Labels, read_known_labels, read_labels
from .split import row_keys
from .units import Units, find_units, named_units

_MOST_DECISIONS = 10**12  # sums of counts stay exact in floating point


@dataclass(frozen=True, eq=False, repr=False)
class Population:
    """Every row, with its outcome, groups, stratum, weight and sampling unit.

    Attributes:
        contents: The rows' cells. The table's index says where each row is in the file.
        outcomes: 1 where favourable, 0 where not, and `NO_OUTCOME` where unknown.
        labels: The outcomes as the table spells them; None if there is no such column.
        label: The rule that reads them.
        groups: Those that limits hold for, with each row's stratum, weight and unit.
        divisions: How those groups were made; empty if they are a model's own.
        strata: How the strata were made, likewise.
        attributes: Each sensitive column's groups on their own, with none pooled.
        notes: Sentences on how the rows were read.
    """

    contents: Contents
    outcomes: Ints
    labels: Labels | None
    label: Attribute | None
    groups: Groups
    divisions: tuple[Division, ...]
    strata: Division | None
    attributes: tuple[Division, ...]
    units: Units
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.outcomes)

    @property
    def parser(self) -> ColumnParser:
        return self.contents.parser

    @property
    def table(self) -> pd.DataFrame:
        return self.contents.parser.table

    @property
    def is_labelled(self) -> Bools:
        return np.asarray(self.outcomes != NO_OUTCOME)

    @cached_property
    def keys(self) -> Hashes:
        """A number for each row that follows from its content, to seed random draws."""
        return row_keys(self.contents, self.units.column)


def read_population(
    contents: Contents,
    options: PopulationOptions,
    *,
    target: str | None,
    favourable: str | None,
    has_roles: Collection[str] = (),
    dropped: Collection[str] = (),
    accepted: Collection[str] = (),
    repeats: str | None = None,
    need_both: bool = True,
    schema: Schema | None = None,
) -> Population:
    """Read who each row of a table is.

    Args:
        contents: The whole table.
        options: The user's filters, groups, weights and people.
        target: The label, if the table has one.
        favourable: Its favourable value.
        has_roles: Further columns that have a job, and so say nothing of who a row is.
        dropped: Columns that can name people, but do not tell a row from its copy.
        accepted: Columns that name nobody.
        repeats: The column that says how many decisions each row stands for.
        need_both: Whether both labels must occur.
        schema: A model's own rules for the label, the groups and the strata, to use as they are.
    """
    table = contents.parser.table
    rules = ValueRules.of(options, table)
    notes = list(provenance(table).notes)
    if schema is None:
        notes += [*unmatched_values(table, options), *rules.unmatched(table)]
    contents = _filtered(contents, options, repeats, notes)
    parser = contents.parser
    weights = read_weights(parser, options.weight) if options.weight else None
    counts = _read_repeats(parser, repeats) if repeats else None

    label, labels = None, None
    if schema and target:
        label = schema.label or rules.label(target)
        labels = read_known_labels(parser, label, schema)
    elif target and favourable is not None:
        label = _with_source(rules.label(target), parser)
        labels = read_labels(_sources(parser, [label]), label, favourable, need_both=need_both)
    outcomes = np.full(len(contents), NO_OUTCOME, np.int8) if labels is None else labels.outcomes

    label_rules = [label] if label else []

    if schema:
        sensitive = []
        stored = [rule for grouping in schema.groupings for rule in grouping.attributes]
    else:
        sensitive = [_with_source(rules.group(name), parser) for name in options.sensitive]
        stored = []
    require_no_gaps(parser, [*label_rules, *sensitive, *stored])
    group_cells = _sources(parser, sensitive)
    references = rules.references(options)
    attributes = divide_rows(group_cells, sensitive, repeats=counts)
    if schema:
        groups = assign_groups(parser, schema.groupings, schema.strata)
    else:
        groups = as_groups(attributes, len(contents))

    units = named_units(parser.table[options.person]) if options.person else Units()
    # A --person that differs in every row only numbers them, as it would a file of copies.
    if units.codes is None and counts is None:
        found_units = _guess_units(
            contents, options, target, outcomes, groups, has_roles, dropped, accepted
        )
        units = replace(
            found_units,
            column=units.column or found_units.column,
            notes=(*units.notes, *found_units.notes),
        )
    notes += units.notes

    divisions, strata = attributes, None
    if schema is None:
        notes += otherwise_notes(parser, [*label_rules, *sensitive], units.codes)
        if options.intersect or options.pool_below or references or units.codes is not None:
            divisions = divide_rows(
                group_cells,
                sensitive,
                intersect=options.intersect,
                pool_below=options.pool_below,
                references=references,
                people=units.codes,
                repeats=counts,
            )
        if options.within:
            rule = rules.group(options.within)
            strata = divide_strata(parser, rule, options.pool_below, units.codes, counts)
        groups = as_groups(divisions, len(contents), strata)
    groups = replace(
        groups,
        weights=weights,
        units=units.codes,
        repeats=counts,
        worst_case=options.unlabelled == "worst-case",
    )
    if schema:
        groups = with_unnamed(groups, parser, schema.groupings, schema.strata)
    else:
        groupings = [division.grouping for division in divisions]
        groups = with_unnamed(groups, parser, groupings, strata.grouping if strata else None)
    return Population(
        contents=contents,
        outcomes=outcomes,
        labels=labels,
        label=label,
        groups=groups,
        divisions=divisions,
        strata=strata,
        attributes=attributes,
        units=units,
        notes=tuple(notes),
    )


def _guess_units(
    contents: Contents,
    options: PopulationOptions,
    target: str | None,
    outcomes: Ints,
    groups: Groups,
    has_roles: Collection[str],
    dropped: Collection[str],
    accepted: Collection[str],
) -> Units:
    """Look for copies and repeated people in the columns that have no role."""
    table = contents.parser.table
    named = (*options.sensitive, *filter(None, [target, options.weight, options.person]))
    taken = {*has_roles, *map(options.source_of, named)}
    others = [name for name in table if name not in taken]
    with_roles = (contents[name] for name in has_roles if name in table)
    decisions = (content.codes for content in with_roles if content.distinct == 2)
    if options.person:  # the user has said which column names people, so no other does
        accepted = others
    elif options.within:
        accepted = [*accepted, options.within]
    return find_units(
        contents,
        others,
        list(groups.codes.T),
        outcomes,
        decisions=decisions,
        dropped=[*dropped, *(name for name in table if name.startswith(UNNAMED))],
        accepted=accepted,
    )


def _filtered(
    contents: Contents, options: PopulationOptions, repeats: str | None, notes: list[str]
) -> Contents:
    """Leave out the rows that fail the user's filter, or have a weight or a count of 0."""

    def narrowed(contents: Contents, kept: Bools, why: str) -> Contents:
        if kept.all():
            return contents
        if not kept.any():
            raise InputError(f"No row is left: all {len(kept):,} {why}.")
        notes.append(f"Left out {(~kept).sum():,} of {len(kept):,} rows, which {why}.")
        return contents.among(kept)

    if not len(contents):
        raise InputError("The table has a header but no rows.")
    kept = passes_filters(contents.parser, options)
    contents = narrowed(contents, kept, "do not pass the filter")
    if options.weight:
        kept = read_weights(contents.parser, options.weight) > 0
        contents = narrowed(contents, kept, "have a weight of 0")
    if repeats:
        kept = _read_repeats(contents.parser, repeats) > 0
        contents = narrowed(contents, kept, "have a count of 0")
    return contents


def _read_repeats(parser: ColumnParser, column: str) -> Ints:
    counts = read_weights(parser, column, "--count")
    is_fraction = counts % 1 != 0
    if is_fraction.any():
        first = place(parser.table, int(np.argmax(is_fraction))).lower()
        raise InputError(
            f"--count {column!r} is not a whole number on {first}. If these are sampling weights, "
            "give them with --weight."
        )
    if counts.sum() > _MOST_DECISIONS:
        raise InputError(f"--count {column!r} adds up to over {_MOST_DECISIONS:,} decisions.")
    return counts.astype(np.int64)


def _with_source(rule: Attribute, parser: ColumnParser) -> Attribute:
    """Give a rule that reads numbers the notation of its column, for new rows to be read by."""
    return replace(rule, source=parser.source(rule)) if rule.reads_numbers else rule


def _sources(parser: ColumnParser, rules: Sequence[Attribute]) -> pd.DataFrame:
    """The table as these rules take it. Copying a wide one is slow, so only ranges have it done."""
    return parser.table_for(rules) if any(rule.reads_numbers for rule in rules) else parser.table
