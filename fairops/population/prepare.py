"""From settings to a dataset: read the population, split it, and only then type the columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from ..config.settings import Settings
from ..errors import InputError, did_you_mean
from ..fairness.counts import count
from ..fairness.power import MOST_CROSS_FITTED_CONFIDENCE, choose_evidence
from ..fairness.rates import Bools, Floats, Ints
from ..model.schema import Column, Schema, Typed
from ..tables.cells import converted, located
from ..tables.content import Content, Contents, numbered
from ..tables.digest import table_hash
from ..tables.parsing import ColumnParser
from ..tables.source import load_table
from .attributes import ValueRules
from .codes import with_codes
from .dataset import Coverage, Dataset, Reading, Rows
from .features import (
    FeatureChoice,
    choose_features,
    describe,
    divide_protected,
    dropped,
    roles,
    with_default_protected,
)
from .grouping import Division, as_groups
from .labels import incumbent_scores, read_incumbent
from .orders import as_ordered, declared_order
from .population import Population, read_population
from .score import as_score, require_column, require_ranking, require_scores
from .spellings import with_spellings
from .split import Split, one_row_each, split_rows, uniform
from .units import UNLIKELY

_UNLIKE = 0.1  # the share of a column's rows that would have to move to make two sets alike


def prepare(
    settings: Settings, table: pd.DataFrame | None = None, former: Schema | None = None
) -> Dataset:
    """The dataset of the settings' own table, or of `table`.

    `former` is the schema of a model that is being renewed. Its columns are read as it reads them,
    and no other is a feature unless the user asks for it.
    """
    known = {column.name: column for column in former.features} if former else {}
    whole = load_table(settings, table)
    contents = Contents(ColumnParser(whole, settings.decimal, settings.date_order))
    content_hash = table_hash(contents)
    by_name: list[str] = []
    settings = with_default_protected(settings, whole, by_name)
    labelled = (settings.target, *filter(None, [settings.incumbent]))
    grouped = (*settings.sensitive, *settings.protected, *filter(None, [settings.within]))
    ValueRules.of(settings).require_known(labelled, grouped)
    _check_reasons(settings, whole)
    unwanted = dropped(settings, list(whole.columns))
    population = read_population(
        contents,
        settings,
        target=settings.target,
        favourable=settings.favourable,
        has_roles=roles(settings),
        dropped=unwanted,
        accepted=(*settings.categorical, *settings.allow_feature),
    )
    parser, labels, groups = population.parser, population.labels, population.groups
    assert labels and labels.unfavourable is not None and population.label
    notes = [*population.notes, *by_name]
    incumbent = read_incumbent(parser, settings, labels, notes)
    protected = as_groups(divide_protected(parser, settings, groups.units), len(population))
    split = _split(population, settings, notes)

    taken = unwanted | roles(settings)
    if settings.within in taken:
        raise InputError(
            f"--within {settings.within!r} stays a feature, so it cannot also be dropped or have "
            "another role."
        )
    if settings.adjust:
        require_column(settings.adjust, whole, taken)
    attributes = {each.grouping.name: each.codes for each in population.attributes}
    sample = _shuffled_units(split.development, population)
    choice = choose_features(
        population,
        [name for name in whole if name not in taken],
        split.development,
        sample,
        attributes | dict(zip(protected.groupings, protected.codes.T, strict=True)),
        settings,
        known,
    )
    features = tuple(parser.column(n, f.kind) for n, f in choice.findings.items() if f.kind)
    if not features:
        reasons = "".join(f" {name!r}: {found.reason}." for name, found in choice.findings.items())
        raise InputError(f"No column is left to decide from.{reasons}")
    features = tuple(replace(column, utc=column.kind == "date") for column in features)
    features = tuple(as_score(c) if c.name == settings.adjust else c for c in features)
    features = _with_orders(features, choice, population, split.development, settings, notes)
    plain = {column.name: _plain(parser, column) for column in features}
    typed = {column.name: _typed(plain[column.name], column) for column in features}
    if settings.adjust:
        require_scores(settings.adjust, typed[settings.adjust], population.table)
    features = with_codes(features, typed, sample, settings, known, notes)
    features = tuple(
        with_spellings(column, plain[column.name], split.development, groups.units)
        for column in features
    )
    everyone = Rows(
        np.arange(len(population)),
        typed,
        population.outcomes,
        groups,
        groups.divided_as(protected),
        incumbent,
        None if incumbent is None else incumbent_scores(parser, settings, incumbent),
    )
    development = everyone.take(split.development)
    if settings.adjust:
        require_ranking(settings, development)
    coverage = tuple(_coverage(division, choice) for division in population.divisions)
    strata = population.strata
    notes += choice.notes
    notes += [sentence for each in coverage for sentence in each.caveats]
    notes += strata.coverage.stratum_caveats if strata else ()

    person = population.units.column
    if person and person not in everyone.typed and not settings.person:
        taken |= {person: Reading(person, "person", "names people")}
    compared = {c.name: _content(population, c, typed) for c in features}
    compared |= {name: Content.of_numbers(codes * 1.0) for name, codes in attributes.items()}
    if settings.incumbent and incumbent is not None:
        compared[settings.incumbent] = Content.of_numbers(incumbent * 1.0)
    readings = _readings(choice, features, development) | taken
    sources = [rule for each in population.attributes for rule in each.grouping.attributes]
    return Dataset(
        table=_in_plain_spelling(parser.table_for(sources), plain),
        hash=content_hash,
        schema=Schema(
            features,
            tuple(division.grouping for division in population.divisions),
            settings.target,
            labels.favourable,
            labels.unfavourable,
            label=population.label,
            person=person,
            strata=strata.grouping if strata else None,
            traits=choice.traits,
        ),
        readings=tuple(readings[name] for name in whole),
        notes=tuple(notes),
        development=development,
        folds=split.folds,
        sealed=everyone.take(split.sealed),
        identifiers=tuple(f.identifier for f in choice.findings.values() if f.identifier),
        coverage=coverage,
        strata=strata.coverage if strata else None,
        copies=population.units.copies,
        people=groups.units,
        unlike=tuple(n for n, c in compared.items() if _is_unlike(c, population.is_labelled)),
    )


def _check_reasons(settings: Settings, table: pd.DataFrame) -> None:
    codes: dict[tuple[str, str], str] = {}
    for code, wording in settings.reasons.items():
        for name in wording.columns:
            if name not in table:
                raise InputError(
                    f"The reason {code!r} names {name!r}, and the table has no such column."
                    + did_you_mean(name, table.columns)
                )
            for part in wording.covers:
                if (other := codes.setdefault((name, part), code)) != code:
                    raise InputError(f"{name!r} is under both the reasons {other!r} and {code!r}.")


def _split(population: Population, settings: Settings, notes: list[str]) -> Split:
    moments = None
    if settings.time:
        with located(population.table, " --time takes a column of dates or numbers."):
            moments = population.parser.moments(settings.time)
    split = split_rows(
        population.outcomes,
        population.groups,
        share=settings.sealed_share,
        folds=settings.folds,
        seed=settings.seed,
        keys=population.keys,
        moments=moments,
        seal=_seals(population, settings),
    )
    if not len(split.development):
        raise InputError("Every row is sealed, which leaves none to train on. Give more rows.")
    if moments is not None:
        notes.append(_time_note(str(settings.time), moments))
    return split


def _seals(population: Population, settings: Settings) -> bool:
    """Whether the evidence is sealed rows. Otherwise it is cross-fitted."""
    needs_seal = "--time" if settings.time else "--sealed-share" if settings.sealed_share else None
    if settings.evidence == "cross-fitted" and needs_seal:
        raise InputError(
            f"--evidence cross-fitted seals no rows, and {needs_seal} says which to seal. "
            "Leave out one of the two."
        )
    if settings.evidence == "cross-fitted" and settings.confidence > MOST_CROSS_FITTED_CONFIDENCE:
        raise InputError(
            f"Cross-fitted evidence is approximate, and supports a --confidence of at most "
            f"{MOST_CROSS_FITTED_CONFIDENCE}. Lower it, or use --evidence sealed."
        )
    if needs_seal or settings.evidence != "auto":
        return settings.evidence != "cross-fitted"
    truth = count(population.outcomes, population.outcomes == 1, population.groups)
    return (
        choose_evidence(truth, settings.limits, settings.confidence, settings.approve) == "sealed"
    )


def _time_note(column: str, moments: Floats) -> str:
    if pd.Series(moments).nunique() < 2:
        raise InputError(f"--time {column!r} cannot order the rows: it has under two values.")
    undated = int(np.isnan(moments).sum())
    rest = f" The {undated:,} with no time count as the earliest." * bool(undated)
    return f"The latest rows by {column} are sealed.{rest}"


def _shuffled_units(among: Ints, population: Population) -> Ints:
    """One of these rows for each unit, in an order that says nothing of them."""
    units, keys = population.groups.units, population.keys
    each = among if units is None else among[one_row_each(numbered(units[among]), keys[among])]
    return each[np.argsort(uniform(keys[each], 0))]


def _is_unlike(content: Content, is_labelled: Bools) -> bool:
    """Whether the rows with no outcome plainly differ from the others in this column."""
    if is_labelled.all():
        return False
    sizes = np.bincount(content.codes)
    order = np.argsort(-sizes) if content.is_text else np.arange(len(sizes))
    tenths = np.empty(len(sizes), np.intp)
    tenths[order] = 10 * (np.cumsum(sizes[order]) - sizes[order]) // len(is_labelled)
    table = np.bincount(2 * tenths[content.codes] + is_labelled, minlength=22).reshape(-1, 2)
    table = table[table.any(axis=1)]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    chance = chdtrc(len(table) - 1, ((table - expected) ** 2 / expected).sum())
    return bool(chance < UNLIKELY and np.abs(np.diff(table / table.sum(0))).sum() / 2 > _UNLIKE)


def _coverage(division: Division, choice: FeatureChoice) -> Coverage:
    rules = division.grouping.attributes
    found = sorted((g for r in rules for g in choice.giveaways[r.name]), key=lambda g: -g.share)
    return replace(division.coverage, giveaways=tuple(found))


def _with_orders(
    columns: Sequence[Column],
    choice: FeatureChoice,
    population: Population,
    development: Ints,
    settings: Settings,
    notes: list[str],
) -> tuple[Column, ...]:
    """The columns, with the orders that were found or that the user declares."""
    orders = {name: finding.order for name, finding in choice.findings.items()}
    units = population.groups.units
    people = None if units is None else units[development]
    for name in (column.name for column in columns if column.name in settings.order):
        cells = population.parser.table[name].iloc[development]
        orders[name] = declared_order(name, settings.order[name], cells, people, notes)
    return tuple(as_ordered(column, orders[column.name]) for column in columns)


def _content(population: Population, column: Column, typed: Typed) -> Content:
    if column.order:
        return Content.of_numbers(typed[column.name])
    return population.contents.exact(column.name, column.kind)


def _plain(parser: ColumnParser, column: Column) -> pd.Series:
    """The column as a model takes it."""
    if column.utc:
        return parser.table_as([column])[column.name]
    return parser.plain(column.name, "category" if column.order else column.kind)


def _typed(cells: pd.Series, column: Column) -> np.ndarray:
    with located(cells, " If the column is a category, name it with --categorical."):
        if column.kind == "number":
            return column.coerce(cells)
        return converted(cells, column.coerce)


def _in_plain_spelling(table: pd.DataFrame, plain: dict[str, pd.Series]) -> pd.DataFrame:
    cells = {name: (plain[name] if name in plain else table[name]).array for name in table}
    respelt = pd.DataFrame(cells, copy=False)
    respelt.attrs = table.attrs
    return respelt


def _readings(
    choice: FeatureChoice, features: Sequence[Column], development: Rows
) -> dict[str, Reading]:
    """How each column that has no other role was read."""
    readings = {name: Reading(name, "left out", f.reason) for name, f in choice.findings.items()}
    for column in features:
        detail = describe(column, development.typed, development.people)
        readings[column.name] = Reading(column.name, "feature", detail)
    return readings
