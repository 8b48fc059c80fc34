"""What reasons are measured against: a typical person on the other side of the cut-off.

That person is nobody's row. Each of their values is the median of the nearer half of the people on
that side. If those medians together do not cross the cut-off, everyone on that side is taken in,
and then the values move in step until they do.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import summaries
from .coerce import fold
from .encoder import AMOUNT, Matrix
from .factors import (
    OTHER,
    Factor,
    factors_of,
    narrowed,
    strata_of,
    widened,
)
from .model import Model
from .rules import Inputs, Lottery, Threshold
from .summaries import MIN_PEOPLE, People
from .typical import BEST, LOWER_TIER, REFUSED, Side, Topic, TypicalPeople

_MOST_ROWS = 20_000  # medians hardly move beyond so many
_TRIED_ROWS = 2_000  # enough to tell which way a column mostly counts
_FEWEST_PEERS = 100  # fewer share too few values that a model may store
_LEVELS = np.linspace(0.5, 1, 21)  # the quantiles through which values move in step
_RELATED = 1 / 3  # the rank correlation from which late_1 and late_2 are one field
_BLANK = np.inf  # stands for a missing amount where amounts are sorted


def with_reasons(
    model: Model, inputs: Inputs, people: People = None, wordings: Mapping[str, Any] | None = None
) -> Model:
    """The model, with its reasons measured against the rows that it was trained on.

    Args:
        inputs: Those rows, with their groups if the rule reads them.
        people: A number for each row's person. Nothing that under ten share is stored.
        wordings: By code, records with `columns`, `text`, `high`, `low` and `missing`.
    """
    chosen = np.arange(len(inputs))[summaries.one_each(people)]
    chosen = np.random.default_rng(0).permutation(chosen)[:_MOST_ROWS]
    rows = widened(model, inputs)[chosen]
    margins = model.rule.margin(narrowed(model, rows))
    topics = list(_worded(model, wordings or {}, rows[:_TRIED_ROWS]))
    taken = {column for topic in topics if not topic.is_only_for_blanks for column in topic.columns}
    if model.adjusts:
        taken.add(model.adjusts)
    topics += _series(model, rows, taken)
    approved = round(float(np.mean(margins >= 0)), 2)
    comparison = TypicalPeople(_profiles_of(model, rows, margins), tuple(topics), approved)
    return replace(model, comparison=comparison)


def _worded(model: Model, wordings: Mapping[str, Any], rows: Matrix) -> Iterator[Topic]:
    """A topic for each of the user's codes that names a column which the model reads."""
    names = {fold(name): name for name in model.columns}
    amounts = [factor for factor in factors_of(model) if factor.form == "number"]
    for code, words in wordings.items():
        columns = tuple(names[fold(name)] for name in words.columns if fold(name) in names)
        sides = {
            factor.column: _worse_side(model, factor, rows)
            for factor in amounts
            if factor.column in columns
        }
        worse = tuple((column, side) for column, side in sides.items() if side)
        if columns:
            yield Topic(columns, code, words.text, words.high, words.low, words.missing, worse)


def _worse_side(model: Model, factor: Factor, rows: Matrix) -> Side | None:
    """Whether higher or lower amounts mostly lower the margin, when the rows swap theirs."""
    position = factor.positions[0]
    rows = rows[~np.isnan(rows[:, position])]
    if not len(rows):
        return None
    swapped = rows.copy()
    swapped[:, position] = np.roll(rows[:, position], 1)
    gains = model.rule.margin(narrowed(model, swapped)) - model.rule.margin(narrowed(model, rows))
    slope = gains @ np.sign(swapped[:, position] - rows[:, position])
    if not slope:
        return None
    return "lower" if slope > 0 else "higher"


def _series(model: Model, rows: Matrix, taken: set[str]) -> Iterator[Topic]:
    """A topic for each set of numbers that move together, and whose names differ only in digits."""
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


@lru_cache(maxsize=1)
def profiles(model: Model) -> Matrix:
    """The model's `TypicalPeople.profiles`, with any that an older model lacks worked out."""
    if model.comparison is None:
        return _profiles_of(model)
    stored = model.comparison.profiles
    if not model.tiers or stored.shape[1] > LOWER_TIER:
        return stored
    return np.concatenate([stored, _profiles_of(model)[:, LOWER_TIER:]], axis=1)


def _profiles_of(model: Model, rows: Matrix | None = None, margins: Matrix | None = None) -> Matrix:
    """Find the typical people, by stratum and standing, among these rows.

    Without rows, each starts from the values that the encoder found typical.
    """
    strata, factors = strata_of(model.rule), factors_of(model)
    width = len(model.encoder.features)
    if model.rule.reads_group:
        width += len(model.schema.groupings)
    # For each standing, the cut-off that its typical person is beyond, and on which side.
    goals = {REFUSED: (0.0, 1), BEST: (0.0, -1)}
    if model.tiers:
        goals[LOWER_TIER] = (max(model.tiers), 1)
    by_code = strata.by_code if strata else (0,)
    people = np.zeros((max(by_code) + 1, len(goals), width))
    for stratum in set(by_code):
        codes = [code for code, number in enumerate(by_code) if number == stratum]
        for standing, (cut_off, sign) in goals.items():
            circles: list[Matrix | None] = [None]
            if rows is not None and margins is not None:
                is_peer = (margins >= cut_off) == (sign > 0)
                if strata:
                    is_peer &= strata.of(Inputs(rows)) == stratum
                distances = np.abs(margins[is_peer] - cut_off)
                peers = rows[is_peer][np.argsort(distances, kind="stable")]
                # A narrower circle can be one clump of like people, whose faults it would hide.
                circles = [peers[: max(len(peers) // 2, _FEWEST_PEERS)], peers]
            person = _TypicalPerson(model, width, codes, cut_off, sign)
            people[stratum, standing] = person.settle(factors, circles)
    return people


class _Options(NamedTuple):
    """The values that a typical person may have in one factor."""

    factor: Factor
    values: Matrix  # encoded, with amounts in order
    shares: Matrix  # of the peers; a value of no share is a last resort
    is_answer: NDArray[np.bool_]  # neither a blank nor a special code


class _TypicalPerson:
    """The search for the least unusual person on one side of a cut-off, in one stratum.

    They must be on that side with each of the stratum's `codes`, since it is never a reason.
    """

    def __init__(
        self, model: Model, width: int, codes: Sequence[int], cut_off: float, sign: int
    ) -> None:
        self._model, self._codes, self._cut_off, self._sign = model, codes, cut_off, sign
        rule = model.rule
        self._rules = list(map(Threshold, rule.members)) if isinstance(rule, Lottery) else [rule]
        self._strata = strata_of(rule)
        self._row = np.zeros(width)
        if self._strata:
            self._row[self._strata.position] = codes[0]

    def settle(self, factors: Sequence[Factor], circles: Sequence[Matrix | None]) -> Matrix:
        """The encoded person, from the first circle of peers whose medians cross the cut-off."""
        for peers in circles:
            options = [_options(self._model, factor, peers) for factor in factors]
            for factor, values, shares, _ in options:
                start = (
                    shares.argmax() if factor.form == "category" else _quantile_places(shares, 0.5)
                )
                self._row[factor.positions] = values[start]
            for option in options:
                self._row[option.factor.positions] = option.values[self._typical(option)]
            if self._leads(self._row[None])[0] > 0:
                return self._row
        return self._moved_in_step(options)

    def _typical(self, options: _Options) -> int:
        """The median answer, unless most peers have a blank or a code that does better.

        A blank that costs points is thus a reason, however many people have it.
        """
        factor, values, shares, is_answer = options
        answers = np.flatnonzero(is_answer)
        if factor.form == "category":  # categories have no order but that of their effects
            answers = answers[np.argsort(self._leads_with(factor, values[answers]), kind="stable")]
        others = np.flatnonzero(~is_answer)
        if not shares[answers].any():
            return int(shares.argmax())
        median = int(answers[_quantile_places(shares[answers], 0.5)])
        if shares[others].sum() <= 0.5:
            return median
        commonest = int(others[shares[others].argmax()])
        median_lead, commonest_lead = self._leads_with(factor, values[[median, commonest]])
        return commonest if commonest_lead > median_lead else median

    def _moved_in_step(self, options: Sequence[_Options]) -> Matrix:
        """The person, with every value at the first quantile of effect at which they cross."""
        ladder = np.tile(self._row, (len(_LEVELS) + 1, 1))
        [lead] = self._leads(self._row[None])
        for factor, values, shares, _ in options:
            leads = self._leads_with(factor, values)
            order = np.argsort(leads, kind="stable")
            steps = np.append(order[_quantile_places(shares[order], _LEVELS)], order[-1])
            moves = leads[steps] > lead
            moves[:-1] &= shares.max() <= 0.5  # a value that most have goes only as a last resort
            ladder[np.flatnonzero(moves)[:, None], factor.positions] = values[steps[moves]]
        leads = self._leads(ladder)
        crosses = leads > 0
        return np.asarray(ladder[crosses.argmax() if crosses.any() else leads.argmax()])

    def _leads(self, rows: Matrix) -> Matrix:
        """How far each row is beyond the cut-off, at the worst code and draw of a lottery."""
        tried = np.tile(rows, (len(self._codes), 1))
        if self._strata:
            tried[:, self._strata.position] = np.repeat(self._codes, len(rows))
        inputs = narrowed(self._model, tried)
        margins = np.array([rule.margin(inputs) for rule in self._rules])
        leads = self._sign * (margins - self._cut_off)
        return np.asarray(leads.reshape(-1, len(rows)).min(axis=0))

    def _leads_with(self, factor: Factor, values: Matrix) -> Matrix:
        tried = np.tile(self._row, (len(values), 1))
        tried[:, factor.positions] = values
        return self._leads(tried)


def _quantile_places(shares: Matrix, levels: Any) -> NDArray[np.intp]:
    """The places of these quantiles among values that have these shares."""
    return np.searchsorted(shares.cumsum(), np.multiply(levels, shares.sum()) - 1e-9)


def _options(model: Model, factor: Factor, peers: Matrix | None) -> _Options:
    """The peers' values, or if they share none, those that the encoder found typical."""
    first, last = factor.features[0], factor.features[-1]
    share_by_value: dict[Any, float] = defaultdict(float)
    if peers is not None:
        for value, share in _shared(factor, peers[:, factor.positions]):
            share_by_value[value] += share
    weight = 0.0 if share_by_value else 1.0  # of the encoder's typical values
    if first.levels:
        share_by_value = {key: share_by_value[key] for key in (*first.categories, OTHER)}
        for code, share in first.typical:
            share_by_value[(OTHER, *first.categories)[int(code)]] += weight * share
    else:
        for value, share in first.typical or ((0.0, 1.0),):
            share_by_value[value] += weight * share
        columns = model.card.bins.columns if model.card else ()
        cuts = [cut for bins in columns if bins.amount == factor.positions[0] for cut in bins.cuts]
        edges = [*cuts, *(cut - max(abs(cut) / 2, 1) for cut in cuts[:1])]
        codes = [float(key) for key in last.categories[1:] if key]
        blank = [_BLANK] if first.fill is None else []
        share_by_value = {
            value: share_by_value[value]
            for value in sorted({*share_by_value, *edges, *codes, *blank})
        }
    values = [np.nan if value == _BLANK else value for value in share_by_value]
    shares = np.array(list(share_by_value.values()))
    if first.levels:
        is_answer = [value is not None for value in share_by_value]
    else:
        is_answer = [value != _BLANK and factor.is_amount(float(value)) for value in share_by_value]
    return _Options(factor, factor.encode(values), shares / shares.sum(), np.array(is_answer))


def _shared(factor: Factor, peers: Matrix) -> Iterator[tuple[Any, float]]:
    """The peers' values that may be stored, and how many each stands for."""
    first, last = factor.features[0], factor.features[-1]
    if first.levels or last.form == "code":
        coded = first if first.levels else last
        sizes = np.bincount(peers[:, factor.features.index(coded)].astype(np.intp))
        for key, size in zip(coded.categories, sizes[1:].tolist(), strict=False):
            if size >= MIN_PEOPLE and (first.levels or key != AMOUNT):
                value = key if first.levels else float(key or _BLANK)
                yield value, size
    elif (blanks := int(np.isnan(peers).sum())) >= MIN_PEOPLE:
        yield _BLANK, blanks
    if not first.levels:
        amounts = summaries.ordered(peers[:, 0])
        medians = summaries.quantiles(amounts)
        yield from ((median, len(amounts) / len(medians)) for median in medians)
