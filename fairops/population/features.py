"""Chooses the columns that are features, and the kind of each.

Only the development rows decide which columns can be features, and of what kind.
"""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..config.settings import Settings
from ..errors import InputError
from ..fairness.rates import Ints
from ..model.encoder import MANY_CATEGORIES, MAX_CATEGORIES, MIN_ROWS
from ..model.ranking import Ranking
from ..model.schema import Column, Kind, Typed
from ..tables.content import FEW_VALUES, Content, Contents, numbered
from ..tables.kinds import guess_kind
from ..tables.reading import UNNAMED
from . import names
from .dataset import Giveaway, Identifier
from .group_values import count_people
from .orders import find_order
from .population import Population
from .protected import is_trait
from .recodings import disclosure

_MOST_PEOPLE = 50_000  # enough to know a recoding by
_IDENTIFIER = "an identifier"
_SPREADSHEET_DAYS = (36_526, 51_501)  # the years 2000 to 2040
# This file's other limits are conventions. --allow-feature overrules what they leave out.
_LONG_NUMBER = 1e6
_STRAY_SHARE = 0.05  # of the people, whose rare values may be put down to slips and odd cases


@dataclass(frozen=True)
class FeatureChoice:
    """Which columns are features, and which of them reveal a group."""

    findings: Mapping[str, Finding]  # for each column that has no other role
    giveaways: Mapping[str, tuple[Giveaway, ...]]  # by attribute
    notes: tuple[str, ...]
    traits: tuple[str, ...]  # as in `Schema`


def choose_features(
    population: Population,
    candidates: Sequence[str],
    development: Ints,
    sample: Ints,
    attributes: Mapping[str, Ints],
    settings: Settings,
    former: Mapping[str, Column],
) -> FeatureChoice:
    """Judge these columns by the development rows, of which `sample` has one for each unit.

    `attributes` holds every row's code for each sensitive or protected attribute. `former` holds
    the columns of the model that is being renewed, if any.
    """
    contents, units = population.contents, population.units
    people = None if units.codes is None else units.codes[development]
    findings = {
        name: _inspect(name, contents, development, people, settings) for name in candidates
    }
    if units.column in findings and (units.is_identifier or not findings[units.column].kind):
        findings[str(units.column)] = Finding(None, _IDENTIFIER)
    notes: list[str] = []
    if former:
        findings = _as_before(findings, former, settings, notes)

    sample = sample[:_MOST_PEOPLE]
    features = {
        name: contents.exact(name, finding.kind).take(sample)
        for name, finding in findings.items()
        if finding.kind
    }
    table = contents.parser.table
    limited = {division.grouping.name for division in population.attributes}
    traits = {name for name in features if is_trait(names.PROTECTED, table[name])}
    shares = {}
    for attribute, group in attributes.items():
        revealed = disclosure(features, group[sample])
        shares[attribute] = revealed.shares
        if attribute in limited or names.suggests(names.PROTECTED, attribute):
            traits.update(revealed.recodings)
        if settings.within in revealed.recodings:
            raise InputError(
                f"--within {settings.within!r} tells each row's {attribute}, so no stratum has "
                "groups to compare."
            )
        if settings.adjust in revealed.recodings and settings.adjust not in settings.allow_feature:
            raise InputError(
                f"--adjust {settings.adjust!r} tells each row's {attribute}, so a model that read "
                f"it would read {attribute}."
            )
        recodings = [name for name in revealed.recodings if name not in settings.allow_feature]
        if recodings:
            findings |= dict.fromkeys(recodings, Finding(None, f"a recoding of {attribute}"))
            features = {
                name: content for name, content in features.items() if name not in recodings
            }
            is_one = len(recodings) == 1
            notes.append(
                f"Left out {', '.join(map(repr, recodings))}, since a model that read "
                f"{'it' if is_one else 'them'} would read {attribute}."
            )
    giveaways = {
        attribute: tuple(Giveaway(name, share) for name, share in told.items() if name in features)
        for attribute, told in shares.items()
    }
    kept_traits = tuple(name for name in features if name in traits)
    return FeatureChoice(findings, giveaways, tuple(notes), kept_traits)


def _as_before(
    findings: Mapping[str, Finding],
    former: Mapping[str, Column],
    settings: Settings,
    notes: list[str],
) -> dict[str, Finding]:
    """The findings of a renewal, which keeps each order and adds no column unasked."""
    asked = {*former, *settings.allow_feature, settings.within, settings.adjust}
    unasked = [name for name, finding in findings.items() if finding.kind and name not in asked]
    if unasked:
        notes.append(
            f"A renewal adds no column, so it leaves out {', '.join(map(repr, unasked))}. To add "
            f"one, give --allow-feature {shlex.quote(unasked[0])}."
        )
    ordered = {
        name: Finding("category", order=column.order)
        for name, column in former.items()
        if column.order and name in findings and name != settings.within
    }
    left_out = dict.fromkeys(unasked, Finding(None, "the renewed version does not read it"))
    return {**findings, **ordered, **left_out}


@dataclass(frozen=True)
class Finding:
    """What one column is: a feature of some kind, or left out for a reason."""

    kind: Kind | None  # None leaves the column out
    reason: str = ""
    identifier: Identifier | None = None
    order: Ranking | None = None  # of a category's labels, if they are ranges


def _inspect(
    name: str, contents: Contents, development: Ints, people: Ints | None, settings: Settings
) -> Finding:
    """Judge one column. `people` numbers the person of each development row, if any repeats."""
    if name == settings.adjust:
        return Finding("number")
    categorical = (*settings.categorical, *settings.order, settings.within)
    if name in categorical:
        kind: Kind = "category"
    elif len(development) == len(contents):
        kind = contents.parser.kind(name)
    else:
        kind = guess_kind(contents.parser.table[name].iloc[development])
    content = contents.exact(name, kind).take(development)
    if not content.distinct:
        return Finding(None, "it is empty")
    if content.distinct == 1 and content.sizes.sum() == len(development):
        return Finding(None, "it has one value")
    if content.is_text and name not in categorical:
        order = find_order(contents.parser.table[name].iloc[development], people)
        if order:
            return Finding("category", order=order)
    if name in (*categorical, *settings.allow_feature):
        return Finding(kind)
    if reason := _reason_to_leave_out(name, kind, content, people):
        may_name_people = reason == _IDENTIFIER or (kind == "category" and reason != "free text")
        identifier = _as_identifier(name, content, people) if may_name_people else None
        return Finding(None, reason, identifier)
    if kind == "number" and content.is_code and names.suggests(names.IDENTIFIER, name):
        kind = "category"
    is_asked_for = name in settings.features
    if kind == "category" and not is_asked_for and _has_many_rare_values(content, people):
        return Finding(None, "very many rare values; if they are no names, add --allow-feature")
    return Finding(kind)


def _as_identifier(name: str, content: Content, people: Ints | None) -> Identifier:
    """Record a left-out column that may name people, with how often its values repeat."""
    if people is None:
        repeats = int(content.sizes.sum()) - content.distinct
    else:  # only a value in several units is still in doubt
        present = content.sizes > 0
        holders = count_people(content.codes, people, len(present))[present]
        repeats = int((holders - 1).sum())
    return Identifier(name, repeats, is_sure=names.suggests(names.PERSON, name))


def _has_many_rare_values(content: Content, people: Ints | None) -> bool:
    """Whether the values are spread as given names or streets are, which tell people's origin.

    Only the user can tell those from diagnoses or occupations. A few stray spellings do not count.
    """
    holders = count_people(content.codes, people)
    rare = holders[(holders > 0) & (holders < MIN_ROWS)]
    return bool(len(rare) > MANY_CATEGORIES and rare.sum() > _STRAY_SHARE * holders.sum())


def _reason_to_leave_out(
    name: str, kind: Kind, content: Content, people: Ints | None
) -> str | None:
    """Why a model should not read this column, in the user's words; None if it may."""
    present = content.sizes > 0
    holders = count_people(content.codes, people, len(present))[present]
    values, is_varied = content.values[present], content.distinct > FEW_VALUES
    numbers = np.asarray(pd.to_numeric(values, errors="coerce") if kind == "number" else [], float)
    is_whole = kind == "number" and bool((numbers == numbers.round()).all())
    is_named = names.suggests(names.IDENTIFIER, name)
    if is_varied and (is_whole or kind == "category"):
        is_personal = names.suggests(names.PERSON, name) or names.suggests(names.PART_OF_NAME, name)
        if is_personal or (is_named and _is_too_varied(holders)):
            return _IDENTIFIER
        # Whole numbers drawn from so short a range would have repeated, were they measurements.
        if is_whole and holders.max() == 1 and np.ptp(numbers) < len(numbers) ** 2 / 20:
            return _IDENTIFIER
    if kind == "date" and names.is_age(name):
        return "a date of birth; to let the model read it, add --allow-feature"
    if name.startswith(UNNAMED):
        return "it has no name"
    if kind == "number" and _is_date(name, numbers, is_whole):
        return "dates stored as numbers; if they are not, add --allow-feature"
    if is_varied and is_whole and _is_sequence(name, numbers, holders):
        return "a sequence number; if it is an amount, add --allow-feature"
    if kind == "category" and is_varied and _is_too_varied(holders):
        if np.mean([value.count(" ") for value in values[:1000]]) >= 3:
            return "free text"
        is_mostly_unique = len(holders) > holders.sum() / 2
        return _IDENTIFIER if is_mostly_unique else f"its {len(holders):,} values are too rare"
    return None


def _is_sequence(name: str, numbers: np.ndarray, holders: Ints) -> bool:
    """Whether whole numbers hardly repeat, and are either named as such or long and of one size.

    A loan's number rises with time, so tomorrow's lie beyond all that a model has seen.
    """
    is_long = numbers.min() >= _LONG_NUMBER and numbers.max() < 10 * numbers.min()
    is_round = (numbers % 10 == 0).mean() > 0.5
    is_unique = len(holders) >= 0.95 * holders.sum()
    return bool(is_unique and not is_round and (is_long or names.suggests(names.NUMBERED, name)))


def _is_date(name: str, numbers: np.ndarray, is_whole: bool) -> bool:
    """Whether the numbers count days or seconds, which would bring absolute time into a model."""
    if names.suggests(names.DATE, name):
        return bool(np.min(numbers) > 10_000)
    first, last = _SPREADSHEET_DAYS
    is_within = is_whole and first <= numbers.min() and numbers.max() <= last
    # Amounts in this range tend to be round, and days do not.
    return bool(is_within and len(numbers) > FEW_VALUES and (numbers % 5 == 0).mean() < 0.5)


def _is_too_varied(holders: Ints) -> bool:
    """Whether most values are one person's, or hardly any is common enough for a model to keep."""
    people = holders.sum()
    return bool(len(holders) > people / 2 or holders[holders >= MIN_ROWS].sum() < 0.05 * people)


def describe(column: Column, typed: Typed, people: Ints | None) -> str:
    """How a feature was read, quoting no value that under ten people share."""
    name, kind = column.name, column.kind
    detail: str = kind
    if order := column.order:
        detail += f", {len(order.labels):,} steps from {order.labels[0]!r} to {order.labels[-1]!r}"
        detail += f", {len(order.others):,} outside the order" if order.others else ""
    elif kind == "category":
        holders = count_people(numbered(typed[name]), people)
        rare = len(holders) - min(int((holders >= MIN_ROWS).sum()), MAX_CATEGORIES)
        detail += f", {len(holders):,} values"
        detail += f" ({rare:,} rare, read as one)" if rare else ""
    elif kind == "date":
        detail += ", as month, weekday and days between dates"
    missing = pd.isna(typed[name]).mean()
    share = f"{missing:.1%}" if missing >= 0.001 else "under 0.1%"
    return f"{detail}, {share} missing" if missing else detail
