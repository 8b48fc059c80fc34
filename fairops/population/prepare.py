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
from .features import FeatureChoice, choose_features, describe
from .grouping import Division, as_groups
from .labels import incumbent_scores, read_incumbent
from .orders import as_ordered, declared_order
from .population import Population, read_population
from .protected import divide_protected, with_default_protected
from .roles import dropped, roles
from .score import as_score, require_column, require_ranking, require_scores
from .spellings import with_spellings
from .split import Split, one_row_each, split_rows, uniform
from .units import UNLIKELY

# The share of a column's rows that would have to move to make two sets alike, before they are said
# to differ. It is a convention.
_UNLIKE = 0.1


def prepare(
    settings: Settings, table: pd.DataFrame | None = None, former: Schema | None = None
) -> Dataset:
    """The dataset of the settings' own table, or of `table`.

    `former` is the schema of a model that is being renewed. Its columns are read as it reads them,
    and no other is a feature unless the user asks for it.
    """
    former_columns = {column.name: column for column in former.features} if former else {}
    whole = load_table(settings, table)
    contents = Contents(ColumnParser(whole, settings.decimal, settings.date_order))
    content_hash = table_hash(contents)
    protection_notes: list[str] = []
    settings = with_default_protected(settings, whole, protection_notes)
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
    notes = [*population.notes, *protection_notes]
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
    attributes = {division.grouping.name: division.codes for division in population.attributes}
    sample = _shuffled_units(split.development, population)
    choice = choose_features(
        population,
        [name for name in whole if name not in taken],
        split.development,
        sample,
        attributes | dict(zip(protected.groupings, protected.codes.T, strict=True)),
        settings,
        former_columns,
    )
    features = _columns(parser, choice, settings)
    features = _with_orders(features, choice, population, split.development, settings, notes)
    plain = {column.name: _plain(parser, column) for column in features}
    typed = {column.name: _typed(plain[column.name], column) for column in features}
    if settings.adjust:
        require_scores(settings.adjust, typed[settings.adjust], population.table)
    features = with_codes(features, typed, sample, settings, former_columns, notes)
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
    notes += [sentence for grouping in coverage for sentence in grouping.caveats]
    notes += strata.coverage.stratum_caveats if strata else ()

    person = population.units.column
    if person and person not in everyone.typed and not settings.person:
        taken |= {person: Reading(person, "person", "names people")}
    if settings.incumbent and incumbent is not None:
        attributes_and_incumbent = attributes | {settings.incumbent: incumbent}
    else:
        attributes_and_incumbent = attributes
    unlike = _unlike_columns(population, features, typed, attributes_and_incumbent)
    readings = _readings(choice, features, development) | taken
    sources = [rule for division in population.attributes for rule in division.grouping.attributes]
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
        identifiers=tuple(
            finding.identifier for finding in choice.findings.values() if finding.identifier
        ),
        coverage=coverage,
        strata=strata.coverage if strata else None,
        copies=population.units.copies,
        people=groups.units,
        unlike=unlike,
    )


def _columns(parser: ColumnParser, choice: FeatureChoice, settings: Settings) -> tuple[Column, ...]:
    """A model's column for each feature that was chosen."""
    columns = []
    for name, finding in choice.findings.items():
        if finding.kind:
            column = parser.column(name, finding.kind)
            column = replace(column, utc=column.kind == "date")
            columns.append(as_score(column) if name == settings.adjust else column)
    if not columns:
        findings = choice.findings.items()
        reasons = "".join(f" {name!r}: {finding.reason}." for name, finding in findings)
        raise InputError(f"No column is left to decide from.{reasons}")
    return tuple(columns)


def _check_reasons(settings: Settings, table: pd.DataFrame) -> None:
    """Refuse a reason that names an absent column, or a column that two reasons cover."""
    codes: dict[tuple[str, str], str] = {}
    for code, wording in settings.reasons.items():
        for name in wording.columns:
            if name not in table:
                raise InputError(
                    f"The reason {code!r} names {name!r}, and the table has no such column."
                    + did_you_mean(name, table.columns)
                )
            for part in wording.covers:
                other = codes.setdefault((name, part), code)
                if other != code:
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
    needs_seal = None  # the option that does
    if settings.time:
        needs_seal = "--time"
    elif settings.sealed_share:
        needs_seal = "--sealed-share"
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
    evidence = choose_evidence(truth, settings.limits, settings.confidence, settings.approve)
    return evidence == "sealed"


def _time_note(column: str, moments: Floats) -> str:
    if pd.Series(moments).nunique() < 2:
        raise InputError(f"--time {column!r} cannot order the rows: it has under two values.")
    undated = int(np.isnan(moments).sum())
    rest = f" The {undated:,} with no time count as the earliest." if undated else ""
    return f"The latest rows by {column} are sealed.{rest}"


def _shuffled_units(rows: Ints, population: Population) -> Ints:
    """One of these rows for each unit, in an order that says nothing of them."""
    units, keys = population.groups.units, population.keys
    if units is not None:
        rows = rows[one_row_each(numbered(units[rows]), keys[rows])]
    return rows[np.argsort(uniform(keys[rows], 0))]


def _unlike_columns(
    population: Population, features: Sequence[Column], typed: Typed, others: dict[str, Ints]
) -> tuple[str, ...]:
    """The features, and the `others`, in which the rows with no outcome differ from the rest."""
    contents = {column.name: _content(population, column, typed) for column in features}
    contents |= {name: Content.of_numbers(codes.astype(float)) for name, codes in others.items()}
    is_labelled = population.is_labelled
    return tuple(name for name, content in contents.items() if _is_unlike(content, is_labelled))


def _is_unlike(content: Content, is_labelled: Bools) -> bool:
    """Whether the rows with no outcome plainly differ from the others in this column.

    The column is cut into tenths. The difference must be large, and pass a chi-squared test.
    """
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
    total_variation = np.abs(np.diff(table / table.sum(axis=0))).sum() / 2
    return bool(chance < UNLIKELY and total_variation > _UNLIKE)


def _coverage(division: Division, choice: FeatureChoice) -> Coverage:
    """The division's coverage, with the features that give its groups away, the worst first."""
    rules = division.grouping.attributes
    giveaways = [giveaway for rule in rules for giveaway in choice.giveaways[rule.name]]
    giveaways.sort(key=lambda giveaway: -giveaway.share)
    return replace(division.coverage, giveaways=tuple(giveaways))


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
    readings = {
        name: Reading(name, "left out", finding.reason) for name, finding in choice.findings.items()
    }
    for column in features:
        detail = describe(column, development.typed, development.people)
        readings[column.name] = Reading(column.name, "feature", detail)
    return readings
