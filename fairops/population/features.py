"""What each column is for: a feature, another role, or nothing.

Only the development rows decide which columns can be features, and of what kind.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from ..config.settings import Settings
from ..errors import InputError
from ..fairness.rates import Ints
from ..model import coerce
from ..model.encoder import MANY_CATEGORIES, MAX_CATEGORIES, MIN_ROWS
from ..model.groups import Attribute, Band
from ..model.ranking import Ranking
from ..model.schema import Column, Kind, Typed
from ..tables.cells import located
from ..tables.content import FEW_VALUES, Content, Contents, numbered
from ..tables.parsing import ColumnParser, guess_kind
from ..tables.reading import UNNAMED
from . import names
from .attributes import ValueRules
from .dataset import Giveaway, Identifier, Reading
from .filters import require_no_gaps
from .grouping import Division, count_people, divide_rows
from .orders import find_order
from .population import Population
from .recodings import disclosure

_MOST_PEOPLE = 50_000  # enough to know a recoding by
_IDENTIFIER = "an identifier"
_SPREADSHEET_DAYS = (36_526, 51_501)  # the years 2000 to 2040
_LONG_NUMBER = 1e6
_STRAY_SHARE = 0.05  # of the people, whose rare values may be put down to slips and odd cases
_MIN_SHARE = 0.005
_MAX_NUMBERS = 20  # a number with more values is reported by quarters


@dataclass(frozen=True)
class FeatureChoice:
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
    codes = None if units.codes is None else units.codes[development]
    findings = {n: _inspect(n, contents, development, codes, settings) for n in candidates}
    if units.column in findings and (units.is_identifier or not findings[units.column].kind):
        findings[str(units.column)] = Finding(None, _IDENTIFIER)
    notes: list[str] = []
    if former:
        findings = _as_before(findings, former, settings, notes)

    sample = sample[:_MOST_PEOPLE]
    own = {n: contents.exact(n, f.kind).take(sample) for n, f in findings.items() if f.kind}
    table, limited = contents.parser.table, {each.grouping.name for each in population.attributes}
    traits = {name for name in own if _is_trait(names.PROTECTED, table[name])}
    shares = {}
    for attribute, group in attributes.items():
        found = disclosure(own, group[sample])
        shares[attribute] = found.shares
        if attribute in limited or names.suggests(names.PROTECTED, attribute):
            traits.update(found.recodings)
        if settings.within in found.recodings:
            raise InputError(
                f"--within {settings.within!r} tells each row's {attribute}, so no stratum has "
                "groups to compare."
            )
        if settings.adjust in found.recodings and settings.adjust not in settings.allow_feature:
            raise InputError(
                f"--adjust {settings.adjust!r} tells each row's {attribute}, so a model that read "
                f"it would read {attribute}."
            )
        if recodings := [name for name in found.recodings if name not in settings.allow_feature]:
            findings |= dict.fromkeys(recodings, Finding(None, f"a recoding of {attribute}"))
            own = {name: content for name, content in own.items() if name not in recodings}
            is_one = len(recodings) == 1
            notes.append(
                f"Left out {', '.join(map(repr, recodings))}, since a model that read "
                f"{'it' if is_one else 'them'} would read {attribute}."
            )
    giveaways = {
        attribute: tuple(Giveaway(name, share) for name, share in told.items() if name in own)
        for attribute, told in shares.items()
    }
    return FeatureChoice(findings, giveaways, tuple(notes), tuple(n for n in own if n in traits))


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


def dropped(settings: Settings, columns: Sequence[str]) -> dict[str, Reading]:
    """The columns that the user leaves out."""
    found = [Reading(name, "left out", "dropped") for name in settings.drop]
    if settings.features:
        wanted = {*settings.features, *(settings.allow_feature if settings.renew else ())}
        others = (name for name in columns if name not in wanted and name != settings.adjust)
        found += [Reading(name, "left out", "not among the features") for name in others]
    return {reading.column: reading for reading in found}


def roles(settings: Settings) -> dict[str, Reading]:
    """The columns that have a job other than a feature's. A later role replaces an earlier one."""
    named = (
        Reading(settings.person or "", "person", "keeps a person's rows together"),
        Reading(settings.time or "", "time", "orders the rows"),
        Reading(settings.weight or "", "weight", "weighs each row"),
        Reading(settings.incumbent or "", "incumbent", "the system in use"),
    )
    found = [reading for reading in named if reading.column]

    def source(name: str, detail: str) -> str:
        return f"gives {name}; {detail}" if name in settings.derive else detail

    for name in settings.protected:
        found.append(Reading(settings.source_of(name), "protected", source(name, "reported only")))
    for name in settings.sensitive:
        found.append(Reading(settings.source_of(name), "sensitive", source(name, "limited")))
    detail = source(settings.target, f"{settings.favourable!r} is favourable")
    found.append(Reading(settings.source_of(settings.target), "label", detail))
    return {reading.column: reading for reading in found}


@dataclass(frozen=True)
class Finding:
    kind: Kind | None  # None leaves the column out
    reason: str = ""
    identifier: Identifier | None = None
    order: Ranking | None = None  # of a category's labels, if they are ranges


def _inspect(
    name: str, contents: Contents, development: Ints, people: Ints | None, settings: Settings
) -> Finding:
    """`people` numbers the person of each development row, if any repeats."""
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
    if reason := _is_no_feature(name, kind, content, people):
        rows = int(content.sizes.sum())
        is_code = reason == _IDENTIFIER or (kind == "category" and reason != "free text")
        repeats = rows - content.distinct
        if people is not None:  # only a value in several units is still in doubt
            present = content.sizes > 0
            repeats = int((count_people(content.codes, people, len(present))[present] - 1).sum())
        is_sure = names.suggests(names.PERSON, name)
        suspect = Identifier(name, repeats, is_sure) if is_code else None
        return Finding(None, reason, suspect)
    if kind == "number" and content.is_code and names.suggests(names.IDENTIFIER, name):
        kind = "category"
    if kind == "category" and _has_many_rare_values(content, people):
        return Finding(None, "very many rare values; if they are no names, add --allow-feature")
    return Finding(kind)


def _has_many_rare_values(content: Content, people: Ints | None) -> bool:
    """Whether the values are spread as given names or streets are, which tell people's origin.

    Only the user can tell those from diagnoses or occupations. A few stray spellings do not count.
    """
    holders = count_people(content.codes, people)
    rare = holders[(holders > 0) & (holders < MIN_ROWS)]
    return bool(len(rare) > MANY_CATEGORIES and rare.sum() > _STRAY_SHARE * holders.sum())


def _is_no_feature(name: str, kind: Kind, content: Content, people: Ints | None) -> str | None:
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
        is_own = len(holders) > holders.sum() / 2
        return _IDENTIFIER if is_own else f"its {len(holders):,} values are too rare"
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


def protected_by_name(table: pd.DataFrame) -> list[str]:
    """The columns that are plainly named for a person's sex, race, age, origin and the like.

    A date of birth makes no groups, so it is left out as a feature instead.
    """
    return [
        name
        for name in table
        if _is_trait(names.PROTECTED, table[name])
        or _is_trait(names.MARITAL_OR_ORIGIN, table[name])
        or (names.is_age(name) and guess_kind(table[name]) != "date")
    ]


def _is_trait(pattern: re.Pattern[str], cells: pd.Series) -> bool:
    """Whether the column is named so, and is no quantity such as a district's share of a race."""
    if not names.suggests(pattern, str(cells.name)):
        return False
    return cells.nunique() <= _MAX_NUMBERS or guess_kind(cells) == "category"


def with_default_protected(settings: Settings, table: pd.DataFrame, notes: list[str]) -> Settings:
    """The settings, with each `protected_by_name` that would otherwise be a feature."""
    spoken_for = {*dropped(settings, list(table)), *roles(settings), *settings.allow_feature}
    spoken_for.update(filter(None, [settings.adjust]))
    found = [name for name in protected_by_name(table) if name not in spoken_for]
    if (within := settings.within) in found:
        raise InputError(
            f"With --within {within!r}, the model would read {within} and set its cut-offs by it, "
            f"and that column is protected by its name. To allow that, add --allow-feature "
            f"{shlex.quote(str(within))}. To limit the gaps by {within} without reading it, name "
            "it with --sensitive, and add --intersect to cross it with the other groups."
        )
    if found:
        notes.append(
            f"Protected by name, so reported and not read by the model: "
            f"{', '.join(map(repr, found))}. To let it read one, add --allow-feature "
            f"{shlex.quote(found[0])}."
        )
    return settings.model_copy(update={"protected": (*settings.protected, *found)})


def divide_protected(
    parser: ColumnParser, settings: Settings, people: Ints | None = None
) -> list[Division]:
    """Groups that are reported but not limited. No gate checks them, so rare ones are pooled."""
    reported = (name for name in settings.protected if name not in settings.sensitive)
    divisions: list[Division] = []
    for rule in map(ValueRules.of(settings).group, reported):
        cells = parser.table[rule.column]
        is_varied = cells.nunique() > _MAX_NUMBERS
        if not rule.bands and is_varied and rule.column not in settings.categorical:
            is_number = parser.kind(rule.column) == "number" and not find_order(cells, people)
            rule = _by_quarters(parser, rule) if is_number else rule
        require_no_gaps(parser, [rule])
        table = parser.table_for([rule])
        divisions += divide_rows(
            table, [rule], pool_below=_MIN_SHARE, min_people=MIN_ROWS, people=people
        )
    return divisions


def _by_quarters(parser: ColumnParser, rule: Attribute) -> Attribute:
    with located(parser.table, " If it holds codes, name it with --categorical too."):
        numbers = coerce.numbers(parser.plain(rule.column, "number").to_numpy(), rule.column)
    # Rounded, so that no cut is one person's value.
    cuts = sorted({float(f"{cut:.2g}") for cut in np.nanquantile(numbers, [0.25, 0.5, 0.75])})
    bands = [Band(f"up to {cuts[0]:,.15g}", high=cuts[0])]
    bands += [Band(f"over {low:,.15g} to {high:,.15g}", high=high) for low, high in pairwise(cuts)]
    return replace(rule, bands=tuple(bands), otherwise=f"over {cuts[-1]:,.15g}")
