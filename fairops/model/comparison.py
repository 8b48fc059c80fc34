"""What reasons are measured against: a typical person just on the other side of the cut-off.

That person is nobody's row. Each of their values is the median of the people nearest the cut-off.
If those medians together do not cross it, more people are taken in, and then the values move in
step until they do.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import summaries
from .coerce import fold
from .encoder import AMOUNT, Feature, Matrix
from .parts import stored_as
from .rules import Blend, Inputs, Lottery, Points, Rule, Strata, Stratified, Threshold
from .summaries import MIN_PEOPLE, People

if TYPE_CHECKING:
    from .model import Model

OTHER = "another category"

_MOST_ROWS = 20_000
_NEAREST = (0.05, 0.1, 0.2, 0.4, 1)  # shares of a stratum
_FEWEST = 100
_LEVELS = np.linspace(0.5, 1, 21)
_RELATED = 1 / 3  # the rank correlation from which late_1 and late_2 are one field


@stored_as("topic", "columns code text high low")
@dataclass(frozen=True)
class Topic:
    """Columns that make one reason, with the user's code and wording for it, if any."""

    columns: tuple[str, ...]
    code: str | None = None
    text: str | None = None
    high: str | None = None
    low: str | None = None


@stored_as("comparison", "profiles topics approved")
@dataclass(frozen=True, eq=False)
class TypicalPeople:
    """All that a model stores for its reasons.

    Attributes:
        profiles: By stratum and by a row's own decision, the encoded person that it is set beside.
        approved: The share of the training rows that the model favours, to two decimals.
    """

    profiles: Matrix
    topics: tuple[Topic, ...] = ()
    approved: float | None = None


@dataclass(frozen=True)
class Factor:
    """Features that can only change together, such as an amount and its special codes."""

    features: tuple[Feature, ...]
    positions: list[int]  # in `widened` rows

    @property
    def column(self) -> str:
        return self.features[0].column

    @property
    def form(self) -> str:
        return self.features[0].form

    def encode(self, values: Sequence[Any]) -> Matrix:
        if self.form not in ("number", "category"):
            return np.array(values, float)[:, None]
        typed = {self.column: np.array(values, object if self.form == "category" else float)}
        return np.column_stack([feature.encode(typed) for feature in self.features]).astype(float)

    def decode(self, row: Matrix) -> Any:
        """The value that an encoded row has: a number, a category, or None if missing."""
        last = self.features[-1 if self.features[-1].form == "code" else 0]
        if last.levels:
            place = self.positions[self.features.index(last)]
            key = (OTHER, *last.categories)[int(row[place])]
            if self.form == "category" or key != AMOUNT:
                return key if self.form == "category" or key in (None, OTHER) else float(key)
        return None if np.isnan(value := row[self.positions[0]]) else float(value)


def factors_of(model: Model) -> list[Factor]:
    """Those that can be a reason. People are compared within their stratum, so that is none."""
    features = list(model.encoder.features)
    for grouping in model.schema.groupings if model.rule.reads_group else ():
        shares = tuple((code + 1.0, 1 / len(grouping.names)) for code in range(len(grouping.names)))
        features.append(
            Feature(" & ".join(grouping.columns), "category", grouping.names, None, shares)
        )
    places: list[list[int]] = []
    for position, feature in enumerate(features):
        if feature.form in ("code", "digits", "order"):
            places[-1].append(position)
        else:
            places.append([position])
    if strata := strata_of(model.rule):
        places = [own for own in places if strata.position not in own]
    if model.card:
        read = {position for column in model.card.bins.columns for position in column.positions}
        places = [own for own in places if read.intersection(own)]
    return [Factor(tuple(features[position] for position in own), own) for own in places]


def topics_of(model: Model, factors: Sequence[Factor]) -> dict[Topic, list[int]]:
    """Each reason that the model can give, with the numbers of its factors."""
    given = model.comparison.topics if model.comparison else ()
    topic_of = {column: topic for topic in reversed(given) for column in topic.columns}
    members = defaultdict(list)
    for number, factor in enumerate(factors):
        members[topic_of.get(factor.column) or Topic((factor.column,))].append(number)
    return members


def strata_of(rule: Rule) -> Strata | None:
    if isinstance(rule, Blend):
        return next(filter(None, map(strata_of, rule.members)), None)
    return rule.strata if isinstance(rule, Stratified | Points) else None


def widened(model: Model, inputs: Inputs) -> Matrix:
    """The matrix, and after it the groups as categories if the rule reads them."""
    return (
        np.hstack([inputs.matrix, inputs.groups + 1]) if model.rule.reads_group else inputs.matrix
    )


def narrowed(model: Model, rows: Matrix) -> Inputs:
    width = len(model.encoder.features)
    return Inputs(rows[:, :width], rows[:, width:].astype(np.int16) - 1)


def with_reasons(
    model: Model, inputs: Inputs, people: People = None, wordings: Mapping[str, Any] | None = None
) -> Model:
    """The model, with its reasons measured against the rows that it was trained on.

    Args:
        inputs: Those rows, with their groups if the rule reads them.
        people: A number for each row's person. Nothing that under ten share is stored.
        wordings: By code, records with `columns`, `text`, `high` and `low`.
    """
    chosen = np.arange(len(inputs))[summaries.one_each(people)]
    chosen = np.random.default_rng(0).permutation(chosen)[:_MOST_ROWS]
    rows = widened(model, inputs)[chosen]
    margins = model.rule.margin(narrowed(model, rows))
    names = {fold(name): name for name in model.columns}
    topics = [
        Topic(own, code, wording.text, wording.high, wording.low)
        for code, wording in (wordings or {}).items()
        if (own := tuple(names[fold(c)] for c in wording.columns if fold(c) in names))
    ]
    topics += _series(model, rows, {column for topic in topics for column in topic.columns})
    approved = round(float(np.mean(margins >= 0)), 2)
    comparison = TypicalPeople(profiles_of(model, rows, margins), tuple(topics), approved)
    return replace(model, comparison=comparison)


def _series(model: Model, rows: Matrix, taken: set[str]) -> Iterator[Topic]:
    """Numbers whose names differ only in their digits, and that move together, are one reason."""
    alike: dict[str, dict[str, NDArray[np.intp]]] = defaultdict(dict)
    for feature, values in zip(model.encoder.features, rows.T, strict=False):
        if feature.form == "number" and feature.column not in taken:
            ranks = np.searchsorted(np.sort(values), values)
            alike[re.sub(r"\d+", "0", feature.column)][feature.column] = ranks
    for series in alike.values():
        if len(series) > 1 and all(map(np.ptp, series.values())):
            correlations = np.corrcoef(list(series.values()))
            if (np.sort(correlations)[:, -2] >= _RELATED).all():
                yield Topic(tuple(series))


def profiles_of(model: Model, rows: Matrix | None = None, margins: Matrix | None = None) -> Matrix:
    """As `TypicalPeople.profiles`. Without rows, they start from what the encoder found typical."""
    strata, factors = strata_of(model.rule), factors_of(model)
    width = len(model.encoder.features) + model.rule.reads_group * len(model.schema.groupings)
    by_code = strata.by_code if strata else (0,)
    profiles = np.zeros((max(by_code) + 1, 2, width))
    for stratum in set(by_code):
        codes = [code for code, own in enumerate(by_code) if own == stratum]
        for is_favoured, profile in enumerate(profiles[stratum]):
            if strata:
                profile[strata.position] = codes[0]
            circles: list[Matrix | None] = [None]
            if rows is not None and margins is not None:
                own = strata.of(Inputs(rows)) == stratum if strata else np.ones(len(rows), bool)
                other = np.flatnonzero(own & ((margins >= 0) != is_favoured))
                nearest = rows[other[np.argsort(np.abs(margins[other]), kind="stable")]]
                circles = [nearest[: max(round(share * own.sum()), _FEWEST)] for share in _NEAREST]
            _settle(profile, model, factors, circles, -1 if is_favoured else 1, codes)
    return profiles


def _settle(
    profile: Matrix,
    model: Model,
    factors: Sequence[Factor],
    circles: Sequence[Matrix | None],
    sign: int,
    codes: Sequence[int],
) -> None:
    """Fill in the profile of the least unusual person whose margin has the `sign`.

    It has that sign with each of the stratum's `codes`, since the stratum is never a reason.
    """
    rule, strata = model.rule, strata_of(model.rule)
    rules = list(map(Threshold, rule.members)) if isinstance(rule, Lottery) else [rule]

    def height(rows: Matrix) -> Matrix:
        tried = np.tile(rows, (len(codes), 1))
        if strata:
            tried[:, strata.position] = np.repeat(codes, len(rows))
        inputs = narrowed(model, tried)
        margins = np.array([sign * each.margin(inputs) for each in rules])
        return np.asarray(margins.reshape(-1, len(rows)).min(axis=0))

    def heights_of(factor: Factor, values: Matrix) -> Matrix:
        tried = np.tile(profile, (len(values), 1))
        tried[:, factor.positions] = values
        return height(tried)

    for peers in circles:
        options = [(factor, *_options(model, factor, peers)) for factor in factors]
        for factor, values, shares in options:
            is_category = factor.form == "category"
            profile[factor.positions] = values[shares.argmax() if is_category else _at(shares, 0.5)]
        # Categories have no order but that of their effects.
        for factor, values, shares in options:
            if factor.form == "category":
                order = np.argsort(heights_of(factor, values), kind="stable")
                profile[factor.positions] = values[order[_at(shares[order], 0.5)]]
        if height(profile[None])[0] > 0:
            return
    ladder = np.tile(profile, (len(_LEVELS) + 1, 1))
    for factor, values, shares in options:
        heights = heights_of(factor, values)
        order = np.argsort(heights, kind="stable")
        steps = np.append(order[_at(shares[order], _LEVELS)], order[-1])
        moves = heights[steps] > height(profile[None])
        moves[:-1] &= shares.max() <= 0.5  # a value that most have goes only as a last resort
        ladder[np.flatnonzero(moves)[:, None], factor.positions] = values[steps[moves]]
    heights = height(ladder)
    profile[:] = ladder[(heights > 0).argmax() if (heights > 0).any() else heights.argmax()]


def _at(shares: Matrix, levels: Any) -> NDArray[np.intp]:
    return np.searchsorted(shares.cumsum(), np.multiply(levels, shares.sum()) - 1e-9)


def _options(model: Model, factor: Factor, peers: Matrix | None) -> tuple[Matrix, Matrix]:
    """Encoded values, amounts in order, with their shares. Those of no share are a last resort."""
    first, last = factor.features[0], factor.features[-1]
    found: dict[Any, float] = defaultdict(float)
    if peers is not None:
        for value, share in _shared(factor, peers[:, factor.positions]):
            found[value] += share
    weight = float(not found)
    if first.levels:
        found = {key: found[key] for key in (*first.categories, OTHER)}
        for code, share in first.typical:
            found[(OTHER, *first.categories)[int(code)]] += weight * share
    else:
        for value, share in first.typical or ((0.0, 1.0),):
            found[value] += weight * share
        columns = model.card.bins.columns if model.card else ()
        cuts = [cut for own in columns if own.amount == factor.positions[0] for cut in own.cuts]
        edges = [*cuts, *(cut - max(abs(cut) / 2, 1) for cut in cuts[:1])]
        codes = [float(key) for key in last.categories[1:] if key]
        blank = [np.inf] * (first.fill is None)
        found = {value: found[value] for value in sorted({*found, *edges, *codes, *blank})}
    values = [np.nan if value == np.inf else value for value in found]
    shares = np.array(list(found.values()))
    return factor.encode(values), shares / shares.sum()


def _shared(factor: Factor, peers: Matrix) -> Iterator[tuple[Any, float]]:
    """The peers' values that may be stored, and how many each stands for. Infinity is a blank."""
    first, last = factor.features[0], factor.features[-1]
    if first.levels or last.form == "code":
        coded = first if first.levels else last
        sizes = np.bincount(peers[:, factor.features.index(coded)].astype(np.intp))
        for key, size in zip(coded.categories, sizes[1:].tolist(), strict=False):
            if size >= MIN_PEOPLE and (first.levels or key != AMOUNT):
                yield key if first.levels else float(key or np.inf), size
    elif (blanks := int(np.isnan(peers).sum())) >= MIN_PEOPLE:
        yield np.inf, blanks
    if not first.levels:
        amounts = summaries.ordered(peers[:, 0])
        medians = summaries.quantiles(amounts)
        yield from ((median, len(amounts) / len(medians)) for median in medians)
