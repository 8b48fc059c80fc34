"""A profile of the rows that a model was tested on: what a later check or export compares with.

It holds the share of people in each of the model's bins, overall and in each group, and how well
the model did. A bin of under ten people has no share.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ..evidence.figures import Figures, defined
from ..fairness.groups import Groups
from ..fairness.rates import BASE, Bools, Floats
from ..model.card import Binning
from ..model.encoder import MIN_ROWS
from ..model.model import Model
from ..model.points_table import Row
from ..model.rules import Inputs
from ..model.summaries import count_people
from ..population.dataset import Dataset, Rows
from ..selection.findings import Findings
from ..tables.content import Contents
from ..tables.parsing import ColumnParser
from .bins import ColumnBins, column_bins
from .card import BinFigures, card_figures
from .old_profiles import from_ranges, from_typical_values
from .outcomes import Outcomes
from .quality import Calibration, Separation
from .shared import encoded, once, unfilled_matrix
from .stability import FEWEST_ROWS, Distribution, Observed, Spread, Tally

PROFILE_FILE = "profile.json"
FORMAT_VERSION = 3
_SCORE_BANDS, _SCORE_PLACES = 10, 4
# Luck makes some rare categories common enough to be known, so like rows have more of the unknown
# ones: about 13 points more, and up to 20, when every category has about ten rows.
_MOST_SLACK = 0.2


@dataclass(frozen=True)
class Profile:
    """What is kept of a model's held-out rows.

    Attributes:
        bins: For a scorecard, the outcomes in each of its bins.
        latest: The last value of the `--time` column, in days if it is a date.
        is_exact: False for a run of 0.3.0 or earlier, whose shares are known only roughly.
    """

    distributions: tuple[Distribution, ...]
    auc: float = math.nan
    calibration_error: float = math.nan
    bins: tuple[BinFigures, ...] = ()
    latest: float | None = None
    is_exact: bool = True

    def dumps(self) -> bytes:
        stored = {"format": FORMAT_VERSION, **asdict(self)}
        return json.dumps(_with_nulls(stored), allow_nan=False).encode()

    @classmethod
    def loads(cls, content: bytes, model: Model) -> Profile:
        stored = json.loads(content)
        if stored["format"] < FORMAT_VERSION:
            distributions = from_ranges(stored, model.encoder)
            return cls(distributions, latest=stored.get("latest"), is_exact=False)
        return cls(
            distributions=tuple(map(_distribution_from, stored["distributions"])),
            auc=_or_nan(stored["auc"]),
            calibration_error=_or_nan(stored["calibration_error"]),
            bins=tuple(
                BinFigures(Row(*row), Outcomes(rows, _or_nan(known), _or_nan(favourable)))
                for row, (rows, known, favourable) in stored["bins"]
            ),
            latest=stored["latest"],
        )

    @classmethod
    def without_file(cls, model: Model, rows: int) -> Profile:
        """A rough profile for a run of 0.1.0, which stored none."""
        return cls(from_typical_values(model.encoder, rows), is_exact=False)


def profile_of(dataset: Dataset, findings: Findings, time: str | None) -> Profile:
    """The profile of a run's model, or of one of its points."""
    model, held, rows = findings.model, findings.held_out, findings.held_out.rows
    matrix, scores = encoded(rows, model.encoder), held.scores
    if model.card:
        # The folds' cards have other bins and totals than the one that is served. Trees keep their
        # held-out scores, since they would score their own training rows more boldly than new ones.
        scores = model.score(Inputs(matrix, rows.groups.codes))
    people = Observed(unfilled_matrix(rows, model.encoder), scores, rows.outcomes, rows.groups)
    figures = Figures(findings.counts, findings.certificate.limits)
    latest = once(rows, ("latest", time), lambda: _latest(dataset, time)) if time else None
    return Profile(
        distributions=tuple(distributions_of(model, rows, people, figures)),
        auc=Separation.of(held.scores, rows.outcomes, rows.groups).auc,
        calibration_error=Calibration.of(held.probabilities, rows.outcomes, rows.groups).error,
        bins=tuple(card_figures(findings)),
        latest=latest,
    )


def moments_of(contents: Contents, column: str) -> Floats:
    """Each row's time, in days if it is a date; NaN where it is blank or is text."""
    content = contents[column]
    return np.full(len(contents), np.nan) if content.is_text else content.values[content.codes]


def _latest(dataset: Dataset, time: str) -> float | None:
    return defined(np.fmax.reduce(moments_of(Contents(ColumnParser(dataset.table)), time)))


def distributions_of(
    model: Model, rows: Rows, people: Observed, figures: Figures
) -> Iterator[Distribution]:
    """The distribution of the score, of each column, of the outcome and of each grouping."""
    parts = once(rows, "parts", lambda: _parts(people.groups))

    def measured(distribution: Distribution, slack: float = 0) -> Distribution:
        bins, size, spreads = distribution.bins_of(people), len(distribution.words), []
        for (grouping, group), among in parts.items():
            if tally := Tally.of(bins, size, people.groups, among):
                shares = tuple(tally.shown.tolist())
                spreads.append(Spread(grouping, group, tally.rows, shares, slack))
        return replace(distribution, spreads=tuple(spreads))

    def of_column(bins: ColumnBins) -> Distribution:
        def work() -> Distribution:
            column = Distribution(bins.column, "column", _share_words(bins), bins.binning)
            return measured(column, _slack(bins.binning, people))

        return once(rows, (model.encoder, bins), work)

    # A group's scores would give back its decisions, where those are withheld.
    score = measured(_score_bands(people.scores))
    yield replace(score, spreads=score.spreads[:1])
    binned = model.encoder, model.card and model.card.bins
    yield from map(of_column, once(rows, binned, lambda: column_bins(model, people.matrix)))

    labels = model.schema.unfavourable, model.schema.favourable
    words = tuple(f"with '{label}'" for label in labels)
    outcome = measured(Distribution(model.schema.target, "outcome", words, Binning()))
    shown = [
        spread
        for spread in outcome.spreads
        if math.isfinite(figures.rates(BASE, spread.grouping)[spread.group or 0])
    ]
    yield replace(outcome, spreads=tuple(shown))
    for position, grouping in enumerate(people.groups.groupings):
        words = tuple(f"in the group {name!r}" for name in people.groups.names[position])
        yield measured(Distribution(grouping, "group", words, Binning(category=position)))


def _parts(groups: Groups) -> dict[tuple[int | None, int | None], Bools]:
    """The rows of everyone, and of each large group.

    If a few people are in no large group they are left out, or subtraction would describe them.
    """
    parts, is_kept = {}, np.ones(len(groups), bool)
    for grouping, names in enumerate(groups.names):
        is_rest = np.ones(len(groups), bool)
        for group in range(len(names)):
            inside = groups.codes[:, grouping] == group
            if count_people(inside, groups.units) >= FEWEST_ROWS:
                parts[grouping, group] = inside
                is_rest &= ~inside
        if count_people(is_rest, groups.units) < MIN_ROWS:
            is_kept &= ~is_rest
    return {(None, None): is_kept, **{key: inside & is_kept for key, inside in parts.items()}}


def _score_bands(scores: Floats) -> Distribution:
    tenths = np.quantile(scores, np.arange(1, _SCORE_BANDS) / _SCORE_BANDS)
    cuts = np.unique(tenths.round(_SCORE_PLACES))
    cuts = cuts[(cuts > scores.min()) & (cuts <= scores.max())].tolist()
    words = tuple(f"{low:g} to under {high:g}" for low, high in pairwise([0, *cuts]))
    last = f"{cuts[-1]:g} or more" if cuts else "any score"
    return Distribution("score", "score", (*words, last), Binning(0, tuple(cuts)))


def _share_words(bins: ColumnBins) -> tuple[str, ...]:
    def phrase(number: int, words: str) -> str:
        if words == "missing":
            return "with no value"
        if words.removesuffix("; missing") == "any other":
            return "with a rare or new value"
        if number == 0 and words.startswith("under "):
            return words
        return f"at {words}" if number < bins.binning.ranges else f"with {words!r}"

    return tuple(phrase(number, words) for number, words in enumerate(bins.words))


def _slack(binning: Binning, people: Observed) -> float:
    """The share of people whose category is so small that luck decided whether it is known."""
    if binning.amount is not None:
        return 0
    sizes = np.bincount(people.matrix[:, binning.positions[0]].astype(np.intp))[1:]
    return min(float(sizes[sizes < 2 * MIN_ROWS].sum() / len(people.matrix)), _MOST_SLACK)


def _distribution_from(stored: dict[str, Any]) -> Distribution:
    binning: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in stored["binning"].items()
    }
    spreads = tuple(
        Spread(grouping, group, rows, tuple(map(_or_nan, shares)), slack)
        for grouping, group, rows, shares, slack in stored["spreads"]
    )
    words = tuple(stored["words"])
    return Distribution(stored["name"], stored["subject"], words, Binning(**binning), spreads)


def _with_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_nulls(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return list(map(_with_nulls, value))
    return defined(value) if isinstance(value, float) else value


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value
