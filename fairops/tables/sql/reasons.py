"""The query's reasons: a row for each person and column, ranked by the points that it cost.

They follow `model.reasons.explain`, which gives each code.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...model.comparison import profiles
from ...model.factors import Factor
from ...model.model import Model
from ...model.reasons import MAX_REASONS, code_and_wording, plan
from ...model.rules import Points
from ...model.typical import BEST, LOWER_TIER, REFUSED, Topic
from .dialects import Dialect
from .terms import Branch
from .writing import ELSE, NULL, Names, Step, by_stratum, case, indented, simplest_case

ANSWERS = (
    *(f"reason_{place}" for place in range(1, MAX_REASONS + 1)),
    *(f"reason_{place}_points" for place in range(1, MAX_REASONS + 1)),
)


class Scored(NamedTuple):
    """What the steps before the reasons give.

    Attributes:
        row: The name of the row's number. `total` and `stratum` are names too.
        carried: The names that the last step needs.
        points: For each of the card's columns, the name of its points; then any score's.
        branches: For each of the card's columns, its conditions.
        blanks: For each of the model's factors, the condition that it is missing.
    """

    row: str
    total: str
    stratum: str | None
    carried: list[str]
    points: list[str]
    branches: list[list[Branch]]
    blanks: list[str]


def ranked_reasons(
    model: Model, card: Points, dialect: Dialect, names: Names, scored: Scored
) -> tuple[list[Step], list[str]]:
    """The steps that rank the reasons, and the `ANSWERS` as aggregates over each person's rows."""
    factors, candidates = plan(model)
    if not factors:
        return [], [NULL] * len(ANSWERS)
    column, reason, code, weight, place = map(
        names.new, ("column", "reason", "code", "weight", "place")
    )
    # A column's blank and its value count towards different reasons.
    reasons = {
        (member, candidate.is_blank): (number, candidate.topic)
        for number, candidate in enumerate(candidates, 1)
        for member in candidate.members
    }
    numbers, codes, weights = [], [], []
    for member, (factor, is_blank) in enumerate(zip(factors, scored.blanks, strict=True)):
        blank_number, blank_topic = reasons[member, True]
        number, topic = reasons[member, False]
        compared = _Comparison(model, card, dialect, scored, factor)
        numbers.append(case([(is_blank, str(blank_number)), (ELSE, str(number))]))
        blank_code = compared.code_of_blank(blank_topic)
        codes.append(case([(is_blank, blank_code), (ELSE, compared.code_of_value(topic))]))
        weights.append(compared.weight())

    listed = " UNION ALL ".join(f"SELECT {n} AS {column}" for n in range(1, len(factors) + 1))
    values = {weight: weights, code: codes, reason: numbers}
    by_column = [f"{_by_number(column, each)} AS {name}" for name, each in values.items()]
    steps = [
        Step(
            "weights",
            "A row for each person and column: the points that it lost against a typical person "
            "who does better or, for the best decisions, gained over one who falls short. Of equal "
            "weights, the reason with the lower number comes first.",
            [*scored.carried, column, *by_column],
            joined=f" CROSS JOIN ({listed}) AS {names.new('columns')}",
        )
    ]
    leaders = ""
    if any(len(candidate.members) > 1 for candidate in candidates):
        part, summed = names.new("part"), names.new("reason_weight")
        within = f"PARTITION BY {scored.row}, {reason}"
        values_of_reason = [
            f"SUM({weight}) OVER ({within}) AS {summed}",
            f"ROW_NUMBER() OVER ({within} ORDER BY {weight} DESC, {column}) AS {part}",
        ]
        about = "Columns that make one reason add up, and the heaviest gives its code."
        steps.append(Step("joined", about, [*scored.carried, reason, code, *values_of_reason]))
        weight, leaders = summed, f" WHERE {part} = 1"
    order = f"PARTITION BY {scored.row} ORDER BY {weight} DESC, {reason}"
    ranked = [*scored.carried, code, weight, f"ROW_NUMBER() OVER ({order}) AS {place}"]
    steps.append(Step("ranked", "Each person's reasons, heaviest first.", ranked, joined=leaders))
    return steps, [
        f"MAX({case([(f'{place} = {rank} AND {weight} > 0', value)])})"
        for value in (code, dialect.translated("CAST(x AS INT)", weight) if leaders else weight)
        for rank in range(1, MAX_REASONS + 1)
    ]


def _by_number(name: str, values: Iterable[str]) -> str:
    clauses = (indented(f"WHEN {number} THEN {value}") for number, value in enumerate(values, 1))
    return "\n".join([f"CASE {name}", *clauses, "END"])


class _Comparison:
    """One factor of a row, beside that of the typical person for its stratum and standing."""

    def __init__(
        self, model: Model, card: Points, dialect: Dialect, scored: Scored, factor: Factor
    ) -> None:
        self._card, self._dialect, self._scored, self._factor = card, dialect, scored, factor
        self._profiles = profiles(model)
        self._strata = range(len(self._profiles))
        # A long list of codes has two columns in the card: its categories, and their ranges.
        self._columns = [
            number
            for number, binning in enumerate(card.bins.columns)
            if binning.positions[0] in factor.positions
        ]
        best = max(card.cut_offs(model.tiers))
        self._standings = {REFUSED: f"{scored.total} < {card.cut_off}"}
        if model.tiers:
            self._standings[LOWER_TIER] = f"{scored.total} < {best}"
        self._standings[BEST] = f"{scored.total} >= {best}"

    def weight(self) -> str:
        """The points that the factor lost or, for the best standing, gained."""
        numbers = [-1] if self._factor.is_score else self._columns
        earned = " + ".join(self._scored.points[number] for number in numbers)
        earned = f"({earned})" if len(self._columns) > 1 else earned
        branches = []
        for standing, condition in self._standings.items():
            points = (self._typical_points(stratum, standing) for stratum in self._strata)
            typical = by_stratum(self._scored.stratum, points)
            weight = f"{earned} - {typical}" if standing == BEST else f"{typical} - {earned}"
            branches.append((condition, weight))
        return case(branches)

    def code_of_blank(self, topic: Topic) -> str:
        return self._code(topic, [Branch(ELSE, None)])

    def code_of_value(self, topic: Topic) -> str:
        if self._factor.form == "category" or self._factor.is_score:
            return self._code(topic, [Branch(ELSE, None, "any category")])
        branches = self._scored.branches[self._columns[0]]
        values = [each for each in branches if each.example is not None and each.bin is not None]
        return self._code(topic, values)

    def _code(self, topic: Topic, branches: Sequence[Branch]) -> str:
        by_standing = []
        for standing, condition in self._standings.items():
            codes = (self._code_in(topic, branches, each, standing) for each in self._strata)
            by_standing.append((condition, by_stratum(self._scored.stratum, codes)))
        return simplest_case(by_standing)

    def _code_in(
        self, topic: Topic, branches: Sequence[Branch], stratum: int, standing: int
    ) -> str:
        typical = self._factor.decode(self._profiles[stratum, standing])
        if self._factor.is_score:
            code, _ = code_and_wording(topic, self._factor, standing, typical, typical)
            return self._dialect.literal(code)
        span = self._card.bins.spans[self._columns[0]]
        losses = self._typical_points(stratum, standing) - self._card.points[stratum, span]
        # A bin that loses nothing is never an adverse reason, so its code is no matter.
        losing = [each for each in branches if each.bin is None or losses[each.bin] > 0]
        codes = []
        for branch in losing or branches:
            code, _ = code_and_wording(topic, self._factor, standing, branch.example, typical)
            codes.append((branch.condition, self._dialect.literal(code)))
        return simplest_case(codes)

    def _typical_points(self, stratum: int, standing: int) -> int:
        person = self._profiles[stratum, standing][None]
        if self._factor.is_score and self._card.score:
            return int(self._card.score.of(person)[0])
        places = self._card.bins.of(person)[self._columns]
        return int(self._card.points[stratum, places].sum())
