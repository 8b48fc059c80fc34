"""How a model decides: its directions, its coefficients, and the columns that it relies on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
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
_FEWEST, _MOST = 100, 2_000  # rows in one shuffle, by convention
_PER_UNIT, _PER_LOG, _MISSING = "for each unit", "for each unit of its asinh", "missing"

_Sums = dict[tuple[int, str], float]  # coefficients, by a feature's position and when they apply


class Directed(NamedTuple):
    """A column that is held to a direction, which the user declared or fairops inferred."""

    column: str
    direction: str
    declared: bool

    def __str__(self) -> str:
        return f"{self.column} {self.direction} ({'declared' if self.declared else 'inferred'})"


class Term(NamedTuple):
    """One term of a linear model."""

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
    """A column, and how many decisions change when it is shuffled among people."""

    column: str
    changed: float  # the share of decisions


def directions(model: Model, settings: Settings) -> list[Directed]:
    given = (*settings.increasing, *settings.decreasing, settings.adjust)
    declared = {name.casefold() for name in given if name}
    return [
        Directed(name, direction, name.casefold() in declared)
        for name, direction in model.directions
    ]


def undirected(model: Model) -> list[str]:
    """The numbers that may count either way."""
    numbers = (
        column.name for column in model.schema.features if column.kind in ("number", "ordered")
    )
    return [name for name in numbers if name not in dict(model.directions)]


def coefficients(model: Model) -> list[Term]:
    """The terms whose sum is a linear model's margin, in the columns' own units; else none.

    An adjustment adds a term for each of its bins.
    """
    constant, features = 0.0, model.encoder.features
    sums: _Sums = defaultdict(float)
    adjustment: list[Term] = []
    for member, weight in _members(model.rule, 1.0):
        if not isinstance(member, Blend | Threshold):
            return []
        constant -= weight * member.threshold
        if isinstance(member, Blend):
            continue
        scorer = member.scorer
        if isinstance(scorer, Card):
            constant += weight * scorer.base
            adjustment += _terms_of(scorer, weight, model)
        elif isinstance(scorer, Network) and len(scorer.weights) == 1:
            constant += _add_coefficients(sums, scorer, weight, features)
        else:
            return []
    terms = [
        Term(_subject(features[position]), when, float(sums[position, when]))
        for position, when in sorted(sums, key=lambda key: key[0])
        if features[position].form != "unread"
    ]
    if not terms:
        return []
    return [Term("", "everyone starts with", float(constant)), *terms, *adjustment]


def _add_coefficients(
    sums: _Sums, network: Network, weight: float, features: Sequence[Feature]
) -> float:
    """Add a one-layer network's coefficients to `sums`, unscaled, and return its constant."""
    design = network.design
    scaled = weight * network.weights[0].ravel()
    slopes = scaled[: len(design.centre)] / design.spread
    kinds = {_PER_UNIT: design.plain, _PER_LOG: design.logged, _MISSING: design.flagged}
    inputs = [(int(position), kind) for kind, positions in kinds.items() for position in positions]
    for (position, kind), slope, centre in zip(inputs, slopes, design.centre, strict=True):
        sums[position, kind] += slope
        if kind != _MISSING and features[position].fill is None:  # a blank then takes the mean
            sums[position, _MISSING] += slope * centre

    starts = len(design.centre) + np.cumsum(design.levels) - design.levels
    for position, start, levels in zip(design.categories, starts, design.levels, strict=True):
        feature = features[position]
        for level, key in enumerate(feature.categories, RARE + 1):
            trained_level = level if level < levels else RARE
            sums[position, _when(feature, key)] += scaled[start + trained_level]
        sums[position, "any other"] += scaled[start + RARE]
    return weight * network.biases[0].item() - float(slopes @ design.centre)


def _terms_of(card: Card, weight: float, model: Model) -> Iterator[Term]:
    """A term for each bin of an adjustment, in the columns where it gives any points."""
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
    """A rule and every rule blended into it, each with its weight in the whole."""
    yield rule, weight
    if isinstance(rule, Blend):
        for member, share in zip(rule.members, rule.weights, strict=True):
            yield from _members(member, weight * share)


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
        positions = [
            position for position, feature in enumerate(features) if feature.column == column
        ]
        shuffled = matrix.copy()
        shuffled[:, positions] = np.roll(matrix[:, positions], 1, axis=0)
        drivers.append(Driver(column, changed(Inputs(shuffled, codes))))
    if model.rule.reads_group:
        for position, grouping in enumerate(sample.groups.groupings):
            regrouped = codes.copy()
            regrouped[:, position] = np.roll(codes[:, position], 1)
            drivers.append(Driver(grouping, changed(Inputs(matrix, regrouped))))
    return sorted(drivers, key=lambda driver: -driver.changed)
