"""Which columns can be features, and as what. Only the development rows decide it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..config.settings import Settings
from ..fairness.rates import Ints
from ..model.encoder import MAX_CATEGORIES, MIN_ROWS
from ..model.schema import Kind, Typed
from ..tables.content import FEW_VALUES, Content, Contents, numbered
from ..tables.parsing import guess_kind
from ..tables.reading import UNNAMED
from . import names
from .dataset import Identifier
from .grouping import count_people

IDENTIFIER = "an identifier"
_SPREADSHEET_DAYS = (36_526, 51_501)  # the years 2000 to 2040


@dataclass(frozen=True)
class Finding:
    kind: Kind | None  # None leaves the column out
    reason: str = ""
    identifier: Identifier | None = None


def inspect(
    name: str, contents: Contents, development: Ints, people: Ints | None, settings: Settings
) -> Finding:
    """`people` numbers the person of each development row, if any repeats."""
    categorical = (*settings.categorical, settings.within)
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
    if name in (*categorical, *settings.allow_feature):
        return Finding(kind)
    if reason := _is_no_feature(name, kind, content, people):
        rows = int(content.sizes.sum())
        is_code = reason == IDENTIFIER or (kind == "category" and reason != "free text")
        repeats = rows - content.distinct
        if people is not None:  # only a value in several units is still in doubt
            present = content.sizes > 0
            repeats = int((count_people(content.codes, people, len(present))[present] - 1).sum())
        is_sure = names.suggests(names.PERSON, name)
        suspect = Identifier(name, repeats, is_sure) if is_code else None
        return Finding(None, reason, suspect)
    is_code = kind == "number" and content.is_code and names.suggests(names.IDENTIFIER, name)
    return Finding("category" if is_code else kind)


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
            return IDENTIFIER
        # Whole numbers drawn from so short a range would have repeated, were they measurements.
        if is_whole and content.sizes.max() == 1 and np.ptp(numbers) < len(numbers) ** 2 / 20:
            return IDENTIFIER
    if name.startswith(UNNAMED):
        return "it has no name"
    if kind == "number" and _is_date(name, numbers, is_whole):
        return "dates stored as numbers; if they are not, add --allow-feature"
    if kind == "category" and is_varied and _is_too_varied(holders):
        if np.mean([value.count(" ") for value in values[:1000]]) >= 3:
            return "free text"
        is_own = len(holders) > holders.sum() / 2
        return IDENTIFIER if is_own else f"its {len(holders):,} values are too rare"
    return None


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


def describe(name: str, kind: Kind, typed: Typed, people: Ints | None) -> str:
    """How a feature was read, quoting none of its values."""
    detail: str = kind
    if kind == "category":
        holders = count_people(numbered(typed[name]), people)
        rare = len(holders) - min(int((holders >= MIN_ROWS).sum()), MAX_CATEGORIES)
        detail += f", {len(holders):,} values" + f" ({rare:,} rare, read as one)" * bool(rare)
    elif kind == "date":
        detail += ", as month, weekday and days between dates"
    missing = pd.isna(typed[name]).mean()
    share = f"{missing:.1%}" if missing >= 0.001 else "under 0.1%"
    return detail + f", {share} missing" * bool(missing)
