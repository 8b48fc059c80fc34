"""Which columns can be features, and as what. Only the development rows decide it."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..config.settings import Settings
from ..errors import CellError
from ..fairness.counts import Groups, Ints
from ..model import coerce
from ..model.encoder import MAX_CATEGORIES, MIN_ROWS
from ..model.schema import Kind, Typed
from .cells import folded
from .dataset import Identifier
from .parsing import ColumnParser, as_text, guess_kind
from .reading import UNNAMED

_PERSON = (
    "(account|applicant|borrower|candidate|client|cust|customer|defendant|emp|employee|member|"
    "patient|person|respondent|student|subject|user|worker)"
)
_PERSONAL_NAME = re.compile(
    rf"(.* )?({_PERSON} ?(id|no|nr|num|number|key|ref|code)|ssn|e ?mail( address)?)|{_PERSON}"
)
_IDENTIFYING_NAME = re.compile(r"(.* )?(id|uuid|guid|identifier)|id .*")
_DATE_NAME = re.compile(r"(.* )?(date|datetime|timestamp|dob|at)|date .*")
_SPREADSHEET_DAYS = (36_526, 51_501)  # the years 2000 to 2040
_EXACT_FLOATS = 2**53  # longer identifiers would run together
_FEW_VALUES = 20  # so few are codes of something, whatever the column is called
_TELLING_PAIRS = 20  # that would differ in group, were a value not one person's
_ROWS_PER_THING = 20  # an identifier with more rows for each value names a branch or a product


@dataclass(frozen=True)
class Finding:
    kind: Kind | None  # None leaves the column out
    reason: str = ""
    identifier: Identifier | None = None


def inspect(
    name: str, parser: ColumnParser, development: Ints, groups: Groups, settings: Settings
) -> Finding:
    cells = parser.table[name].iloc[development]
    kind = "category" if name in settings.categorical else guess_kind(cells)
    if kind == "number":
        with suppress(CellError):  # raised again if the column turns out to be a feature
            plain = parser.plain(name, kind).iloc[development]
            cells = plain if plain.abs().max() < _EXACT_FLOATS else cells
    counts = _counts(cells, kind)
    rows, values = int(counts.sum()), len(counts)
    if not values:
        return Finding(None, "it is empty")
    if values == 1 and rows == len(cells):
        return Finding(None, "it has one value")
    if name in (*settings.categorical, *settings.allow_feature):
        return Finding(kind)
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    numbers = np.empty(0)
    if kind == "number":
        numbers = pd.to_numeric(counts.index, errors="coerce").to_numpy(float)
    is_whole = kind == "number" and bool((numbers == numbers.round()).all())

    if values > _FEW_VALUES and (is_whole or kind == "category"):
        # Measurements that repeat with their person, such as salaries, leave wide spaces between.
        could_count = _is_too_varied(counts) if kind == "category" else np.ptp(numbers) < 5 * values
        if _PERSONAL_NAME.fullmatch(words) or (
            rows < _ROWS_PER_THING * values
            and (
                _IDENTIFYING_NAME.fullmatch(words)
                or (could_count and _keeps_its_group(cells, counts, groups.take(development)))
            )
        ):
            return Finding(None, "an identifier", Identifier(name, rows - values, is_sure=True))
        # Whole numbers drawn from so short a range would have repeated, were they measurements.
        if is_whole and rows == values and np.ptp(numbers) < rows**2 / 20:
            return Finding(None, "an identifier")
    if name.startswith(UNNAMED):
        return Finding(None, "it has no name")
    if kind == "number" and _is_date(words, numbers, is_whole):
        return Finding(None, "dates stored as numbers; if they are not, add --allow-feature")
    if kind == "category" and _is_too_varied(counts):
        if counts.index[:1000].str.count(" ").to_numpy().mean() >= 3:
            return Finding(None, "free text")
        reason = "an identifier" if values > rows / 2 else f"its {values:,} values are too rare"
        return Finding(None, reason, Identifier(name, rows - values, is_sure=False))
    if is_whole and _IDENTIFYING_NAME.fullmatch(words):
        return Finding("category")
    return Finding(kind)


def _counts(cells: pd.Series, kind: Kind) -> pd.Series:
    """The rows of each value that is not missing."""
    counts = cells.value_counts(sort=False)
    if cells.dtype != "str" and kind != "category":
        return counts
    counts.index = pd.Index(folded(as_text(counts.index.to_series())))
    counts = counts if counts.index.is_unique else counts.groupby(level=0, sort=False).sum()
    is_varied = kind != "category" or len(counts) > _FEW_VALUES
    return counts[~counts.index.isin(coerce.MISSING_IF_TYPED if is_varied else coerce.MISSING)]


def _keeps_its_group(cells: pd.Series, counts: pd.Series, groups: Groups) -> bool:
    """Whether rows that share a value all but always share a group, as one person's rows do."""
    keys = folded(as_text(cells)) if cells.dtype == "str" else cells
    value = keys.where(keys.isin(counts.index)).factorize()[0]
    for codes in groups.codes.T:
        known = np.flatnonzero((value >= 0) & (codes >= 0))
        order = known[np.argsort(value[known], kind="stable")]
        differ = np.diff(codes[order])[np.diff(value[order]) == 0] != 0
        shares = np.bincount(codes[known]) / max(len(known), 1)
        by_chance = len(differ) * (1 - shares @ shares)
        if by_chance >= _TELLING_PAIRS and differ.sum() <= 0.03 * by_chance:
            return True
    return False


def _is_date(words: str, numbers: np.ndarray, is_whole: bool) -> bool:
    """Whether the numbers count days or seconds, which would bring absolute time into a model."""
    if _DATE_NAME.fullmatch(words):
        return bool(np.min(numbers) > 10_000)
    first, last = _SPREADSHEET_DAYS
    is_within = is_whole and first <= numbers.min() and numbers.max() <= last
    # Amounts in this range tend to be round, and days do not.
    return bool(is_within and len(numbers) > _FEW_VALUES and (numbers % 5 == 0).mean() < 0.5)


def _is_too_varied(counts: pd.Series) -> bool:
    """Whether most values are one row's, or hardly any is common enough for a model to keep."""
    rows = counts.sum()
    is_mostly_rare = len(counts) > rows / 2 or counts[counts >= MIN_ROWS].sum() < 0.05 * rows
    return len(counts) > _FEW_VALUES and bool(is_mostly_rare)


def describe(name: str, kind: Kind, typed: Typed) -> str:
    """How a feature was read, quoting none of its values."""
    values = pd.Series(typed[name])
    detail: str = kind
    if kind == "category":
        counts = values.value_counts()
        rare = len(counts) - min(int((counts >= MIN_ROWS).sum()), MAX_CATEGORIES)
        detail += f", {len(counts):,} values" + f" ({rare:,} rare, read as one)" * bool(rare)
    elif kind == "date":
        detail += ", as month, weekday and days between dates"
    missing = values.isna().mean()
    share = f"{missing:.1%}" if missing >= 0.001 else "under 0.1%"
    return detail + f", {share} missing" * bool(missing)
