"""A scorecard in words: a row for each bin of each column, with its points."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .card import BY_AMOUNT, Binning
from .column import Column
from .encoder import AMOUNT, RARE, Feature
from .model import Model
from .numerals import CURRENCIES, PERCENT
from .rules import ScorePoints

_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_NAMES = {"month": _MONTHS.split(), "weekday": _DAYS.split()}


class Row(NamedTuple):
    """One line of a printed scorecard."""

    stratum: str | None
    column: str  # "" for the points that everyone starts with
    bin: str
    points: int
    plain_points: int | None = None  # before the adjustment; None for a card that does not say


class PointsTable(NamedTuple):
    """A person's points are the sum of their stratum's rows that describe them.

    Attributes:
        cut_offs: The least points of each tier, the best first. The last is the decision's.
        within: The column whose values are the strata, if each has its own points.
        score: If the table adjusts the user's own score, how many points that adds, in words.
    """

    rows: list[Row]
    cut_offs: tuple[int, ...]
    within: str | None
    score: str | None = None


def points_table(model: Model) -> PointsTable | None:
    """The model's table; None if it is no scorecard."""
    if (card := model.card) is None:
        return None
    features, plain, rows = model.encoder.features, card.plain, []
    names: dict[int, str | None] = {0: None}
    if strata := card.strata:
        by_code, feature = strata.by_code, features[strata.position]
        names = {
            number: _listed(model, feature, by_code, number) for number in sorted(set(by_code))
        }
    for stratum, name in names.items():
        base = int(card.base[stratum])
        rows.append(Row(name, "", "everyone starts with", base, None if plain is None else base))
        for column, span in zip(card.bins.columns, card.bins.spans, strict=True):
            subject = subject_of(features[column.positions[0]])
            points = card.points[stratum, span].tolist()
            before = [None] * len(points) if plain is None else plain[stratum, span].tolist()
            bins = zip(_with_blank(model, column, points), points, before, strict=True)
            rows += [Row(name, subject, words, after, was) for words, after, was in bins if words]
    within = features[card.strata.position].column if card.strata else None
    score = _score_words(features[card.score.position].column, card.score) if card.score else None
    return PointsTable(rows, card.cut_offs(model.tiers), within, score)


def _score_words(name: str, score: ScorePoints) -> str:
    """Such as "1,000 times (0.2 minus risk), rounded down"."""
    distance = name
    if score.rate < 0:
        distance = f"{score.origin:.15g} minus {name}"
    elif score.origin:
        distance = f"{name} {'minus' if score.origin > 0 else 'plus'} {abs(score.origin):.15g}"
    if abs(score.rate) == 1:
        return f"{distance}, rounded down"
    factor = name if distance == name else f"({distance})"
    return f"{abs(score.rate):,} times {factor}, rounded down"


def _with_blank(model: Model, column: Binning, points: list[int]) -> list[str]:
    """As `bin_words`, but a blank that training hardly saw is in the bin with the fewest points."""
    if not model.lowers_blank(column.positions[0]):
        return list(bin_words(model, column))
    words = [text.removesuffix("; missing") for text in bin_words(model, column)]
    words[lowest_bin(model, column, points)] += "; missing"
    return words


def lowest_bin(model: Model, column: Binning, points: list[int]) -> int:
    """Of the bins that a value can reach, the one with the fewest of these points."""
    reachable = (number for number, words in enumerate(bin_words(model, column)) if words)
    return min(reachable, key=points.__getitem__)


def subject_of(feature: Feature) -> str:
    """What a feature measures, in words, such as "month of applied"."""
    if feature.origin:
        return f"days from {feature.origin} to {feature.column}"
    if feature.form == "digits":
        return f"{feature.column}, by range of codes"
    return f"{feature.form} of {feature.column}" if feature.form in _NAMES else feature.column


def spelt_amount(feature: Feature, column: Column, value: float) -> str:
    if feature.order:
        return feature.order.label(value)
    if feature.form in _NAMES:
        return _NAMES[feature.form][int(value)]
    if feature.form == "digits":
        return f"{value:.0f}"
    if column.kind == "boolean":
        return "yes" if value >= 0.5 else "no"
    unit = column.unit or ""
    digits = f"{value * (100 if unit == PERCENT else 1) + 0.0:,.15g}"
    if abs(value) < 10_000:  # a year takes no comma
        digits = digits.replace(",", "")
    if unit in CURRENCIES and len(unit) == 1:
        return unit + digits
    if unit in ("", PERCENT):
        return digits + unit
    is_word = unit.isalpha() and unit.islower() and len(unit) > 2
    plural = "s" if is_word and value != 1 else ""
    return f"{digits} {unit}{plural}"


def spelt_code(feature: Feature, key: str | None) -> str:
    if key is None:
        return "missing"
    return feature.code_name(key) if feature.order else f"code {key}"


def missing_bin(feature: Feature, column: Binning) -> int:
    """The bin of an amount that is missing, or is a special code without a bin of its own."""
    if feature.fill is None:
        return column.missing
    return int(np.searchsorted(column.cuts, feature.fill, "right"))


def bin_words(model: Model, column: Binning) -> Iterator[str]:
    """What each of a column's bins holds; nothing for a bin that no value can reach."""
    features = model.encoder.features
    first, last = features[column.positions[0]], features[column.positions[-1]]
    if column.amount is None:
        yield from (_listed(model, first, column.by_code, number) for number in range(column.size))
        return
    source = next(
        candidate for candidate in model.schema.features if candidate.name == first.column
    )
    words = [[text] for text in _ranges(first, source, column.cuts)]
    words += [[] for _ in range(column.size - column.ranges)]
    lacking = missing_bin(first, column)
    keys = dict(enumerate(last.categories, RARE + 1))
    for level, bin_number in enumerate(column.by_code):
        if level == RARE:
            names = [] if first.order else ["any other code"]
        else:
            names = [] if keys[level] == AMOUNT else [spelt_code(first, keys[level])]
        words[lacking if bin_number == BY_AMOUNT else bin_number] += names
    if None not in last.categories:
        rare = column.by_code[RARE] if column.by_code else BY_AMOUNT
        others = ["any other"] if first.form == "digits" else []
        words[lacking if rare == BY_AMOUNT else rare] += [*others, "missing"]
    yield from map("; ".join, words)


def _ranges(feature: Feature, source: Column, cuts: tuple[float, ...]) -> list[str]:
    if order := feature.order:
        starts = (0, *map(math.ceil, cuts), len(order.labels))
        return [order.in_words(start, end) for start, end in pairwise(starts)]
    if not cuts:
        return ["any amount"]
    if source.kind == "boolean" and len(cuts) == 1:
        return ["no", "yes"]
    ends = [spelt_amount(feature, source, cut) for cut in cuts]
    between = [f"{low} to under {high}" for low, high in pairwise(ends)]
    return [f"under {ends[0]}", *between, f"{ends[-1]} or more"]


def _listed(model: Model, feature: Feature, by_code: tuple[int, ...], number: int) -> str:
    """The categories in one bin or stratum, in words."""
    source = next(column for column in model.schema.features if column.name == feature.column)
    rare, *known = by_code
    keys = [
        key
        for key, bin_number in zip(feature.categories, known, strict=True)
        if bin_number == number
    ]
    others = "any other" if None in feature.categories else "any other; missing"
    names = [source.as_written(key) for key in sorted(filter(None, keys))]
    if None in keys:
        names.append("missing")
    if rare == number:
        names.append(others)
    return "; ".join(names)
