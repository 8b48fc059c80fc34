"""How a model decides: its directions, its coefficients, and the columns that it relies on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..config.settings import Settings
from ..model.card import Card
from ..model.encoder import AMOUNT, RARE, Feature
from ..model.model import Model
from ..model.points_table import bin_words, subject_of
from ..model.rules import Blend, Inputs, Rule, Threshold
from ..model.scorers import Network
from ..population.dataset import Rows
from .wording import MINUS

_SCORED = 12_000  # rows over all the shuffles, which holds the report to about a second
_FEWEST, _MOST = 100, 2_000
_PER_UNIT, _PER_LOG, _MISSING = "for each unit", "for each unit of its asinh", "missing"


class Directed(NamedTuple):
    column: str
    direction: str
    declared: bool

    def __str__(self) -> str:
        return f"{self.column} {self.direction} ({'declared' if self.declared else 'inferred'})"


class Term(NamedTuple):
    column: str  # "" for the constant
    bin: str  # as in a points table
    coefficient: float

    @property
    def text(self) -> str:
        if not (value := round(self.coefficient, 12)):
            return "0"
        digits = np.format_float_positional(value, 4, fractional=False, trim="-", sign=True)
        return digits.replace("-", MINUS)


class Driver(NamedTuple):
    column: str
    changed: float  # the share of decisions


def directions(model: Model, settings: Settings) -> list[Directed]:
    declared = {name.casefold() for name in (*settings.increasing, *settings.decreasing)}
    return [Directed(name, way, name.casefold() in declared) for name, way in model.directions]


def undirected(model: Model) -> list[str]:
    """The numbers that may count either way."""
    numbers = (c.name for c in model.schema.features if c.kind in ("number", "ordered"))
    return [name for name in numbers if name not in dict(model.directions)]


def coefficients(model: Model) -> list[Term]:
    """The terms whose sum is a linear model's margin, in the columns' own units; else none.

    An adjustment adds a term for each of its bins.
    """
    constant, features = 0.0, model.encoder.features
    sums: dict[tuple[int, str], float] = defaultdict(float)
    adjustment: list[Term] = []
    for member, weight in _members(model.rule, 1.0):
        if not isinstance(member, Blend | Threshold):
            return []
        constant -= weight * member.threshold
        if isinstance(member, Blend):
            continue
        if isinstance(card := member.scorer, Card):
            constant += weight * card.base
            adjustment += _terms_of(card, weight, model)
            continue
        if not isinstance(network := member.scorer, Network) or len(network.weights) > 1:
            return []
        design, own = network.design, weight * network.weights[0].ravel()
        slopes = own[: len(design.centre)] / design.spread
        constant += weight * network.biases[0].item() - float(slopes @ design.centre)
        kinds = {_PER_UNIT: design.plain, _PER_LOG: design.logged, _MISSING: design.flagged}
        terms = [(int(position), kind) for kind, found in kinds.items() for position in found]
        for (position, kind), slope, centre in zip(terms, slopes, design.centre, strict=True):
            sums[position, kind] += slope
            if kind != _MISSING and features[position].fill is None:  # it then takes the mean
                sums[position, _MISSING] += slope * centre
        starts = len(design.centre) + np.cumsum(design.levels) - design.levels
        for position, start, levels in zip(design.categories, starts, design.levels, strict=True):
            names = [_when(features[position], key) for key in features[position].categories]
            for level, when in (*enumerate(names, RARE + 1), (RARE, "any other")):
                sums[position, when] += own[start + (level if level < levels else RARE)]
    read = (item for item in sums.items() if features[item[0][0]].form != "unread")
    ordered = sorted(read, key=lambda item: item[0][0])
    rows = [Term(_subject(features[at]), when, float(value)) for (at, when), value in ordered]
    return [Term("", "everyone starts with", float(constant)), *rows, *adjustment] if rows else []


def _terms_of(card: Card, weight: float, model: Model) -> Iterator[Term]:
    for column, span in zip(card.bins.columns, card.bins.spans, strict=True):
        subject = f"{subject_of(model.encoder.features[column.positions[0]])}, in the adjustment"
        values = (weight * card.values[span]).tolist()
        if any(values):
            bins = zip(bin_words(model, column), values, strict=True)
            yield from (Term(subject, words, value) for words, value in bins if words)


def _subject(feature: Feature) -> str:
    if feature.order and feature.form == "number":
        return f"{feature.column}, in steps above {feature.order.labels[0]}"
    return subject_of(feature)


def _when(feature: Feature, key: str | None) -> str:
    if key is None:
        return _MISSING
    return key if key == AMOUNT else f"is {feature.code_name(key)}"


def _members(rule: Rule, weight: float) -> Iterator[tuple[Rule, float]]:
    yield rule, weight
    if isinstance(rule, Blend):
        for member, own in zip(rule.members, rule.weights, strict=True):
            yield from _members(member, weight * own)


def find_drivers(model: Model, rows: Rows) -> list[Driver]:
    """How many decisions change when each column is shuffled among people, the most first."""
    features = model.encoder.features
    columns = model.encoder.columns
    size = int(np.clip(_SCORED // len(columns), _FEWEST, _MOST))
    sample = rows.take(np.random.default_rng(0).permutation(len(rows))[:size])
    matrix, codes = model.encoder.encode(sample.typed), sample.groups.codes
    decided = model.rule.margin(Inputs(matrix, codes)) >= 0

    def changed(inputs: Inputs) -> float:
        return float(np.mean((model.rule.margin(inputs) >= 0) != decided))

    # The sample is in random order, so each person's neighbour is a random other person.
    drivers = []
    for column in columns:
        own = [position for position, feature in enumerate(features) if feature.column == column]
        shuffled = matrix.copy()
        shuffled[:, own] = np.roll(matrix[:, own], 1, axis=0)
        drivers.append(Driver(column, changed(Inputs(shuffled, codes))))
    if model.rule.reads_group:
        for position, grouping in enumerate(sample.groups.groupings):
            regrouped = codes.copy()
            regrouped[:, position] = np.roll(codes[:, position], 1)
            drivers.append(Driver(grouping, changed(Inputs(matrix, regrouped))))
    return sorted(drivers, key=lambda driver: -driver.changed)
