"""What a model validator asks for: ranking, calibration, and outcomes by band, tier and swap."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..auditing.outcomes import Outcomes, band_cuts, outcomes_by
from ..auditing.quality import Calibration, Separation
from ..auditing.shared import once
from ..config.settings import Settings
from ..fairness.groups import Groups
from ..fairness.rates import BASE, PRECISION, SELECTION, Floats, Ints, divide
from ..model.encoder import MIN_ROWS
from ..population.dataset import Dataset, Rows
from ..selection.findings import Findings
from ..tables.content import Contents
from ..tables.parsing import ColumnParser
from .axis import Axis
from .groups import RunFigures

Point = tuple[float, float]

_PLACES = 3  # of a score at the end of a band


class Part(NamedTuple):
    """Some people, such as a band of score or a tier, and their outcomes."""

    name: str
    outcomes: Outcomes


class Ranked(NamedTuple):
    """How well one score ranks the outcomes.

    Attributes:
        paint: The mark that a picture draws it with.
        curve: For each band, the share of people below its middle, and its favourable rate.
    """

    heading: str
    paint: str
    ranking: Separation
    bands: list[Part]
    curve: list[Point]


class Calibrated(NamedTuple):
    """How well the probability matches the outcomes, for everyone or for one group.

    Attributes:
        expected: Their mean probability.
        observed: Their favourable rate.
        curve: Those two figures in each band of probability.
    """

    name: str
    rows: int
    expected: float
    observed: float
    auc: float
    calibration: Calibration
    curve: list[Point]


class Validation:
    """The validation section's figures, all from the held-out rows."""

    def __init__(
        self, findings: Findings, figures: RunFigures, dataset: Dataset, settings: Settings
    ) -> None:
        self._held, self._rows = findings.held_out, findings.held_out.rows
        self._figures, self._dataset, self._settings = figures, dataset, settings
        tiers = len(findings.model.tiers) + 1
        self._cut_offs = [0.5 + tier / (2 * tiers) for tier in range(tiers)]  # as in `scores_of`
        self._hides_total = math.isnan(figures.model.with_protected.overall(BASE))
        self.has_blanks = not self._rows.is_labelled.all()

    @cached_property
    def ranked(self) -> list[Ranked]:
        """The model's score, and then its rivals' where they have one."""
        rows, held_out = self._rows, self._held
        # Rounded down, so that each end of a band is the very figure that the page prints.
        scale = 10**_PLACES
        printed = np.floor(held_out.scores * scale) / scale
        cut_offs = self._cut_offs if self.tiers else []
        for cut_off in cut_offs:
            printed[(held_out.scores >= cut_off) & (printed < cut_off)] = cut_off
        ours = _ranked("This model", "after", printed, rows, self._hides_total, cut_offs)
        rankings = [
            ours._replace(ranking=Separation.of(held_out.scores, rows.outcomes, rows.groups))
        ]
        baseline = self._figures.baseline
        rivals = [(baseline.heading, "before", held_out.probabilities)] if baseline else []
        if self._settings.incumbent and self._settings.cutoff is not None:
            rivals.append(("In use", "other", once(rows, "in use", self._scores_in_use)))
        for heading, paint, scores in rivals:
            work = partial(_ranked, heading, paint, scores, rows, self._hides_total)
            rankings.append(once(rows, (heading, scores.tobytes(), self._hides_total), work))
        return rankings

    @cached_property
    def calibrated(self) -> list[Calibrated]:
        """Everyone, and then each limited or protected group that has enough outcomes."""
        rows, chances = self._rows, self._held.probabilities
        figures = self._figures.model.with_protected
        is_hidden = [
            tuple(np.isnan(figures.rates(BASE, grouping)).tolist())
            for grouping in (None, *range(len(figures.counts.sizes)))
        ]

        def work() -> list[Calibrated]:
            return list(_calibrated(chances, rows, is_hidden))

        return once(rows, ("calibration", chances.tobytes(), *is_hidden), work)

    @cached_property
    def tiers(self) -> list[Part]:
        """Each tier, the best first, and then those who are refused."""
        scores, figures = self._held.scores, self._figures.model.figures
        # These parts add up to everyone's rates at each cut-off, so they need those to be shown.
        cuts = range(figures.counts.cuts)
        totals = [figures.overall(rate, cut=cut) for rate in (SELECTION, PRECISION) for cut in cuts]
        if np.isnan(totals).any():
            return []
        tiers, labels = len(self._cut_offs), self._figures.labels
        parts = tiers - np.searchsorted(self._cut_offs, scores, "right")
        favoured = [f"tier {tier}" for tier in range(1, tiers + 1)]
        if tiers == 1:
            favoured = [labels.favoured]
        return _parts([*favoured, labels.refused], parts, self._rows)

    @cached_property
    def swaps(self) -> list[Part]:
        """Those whom the model swaps in and out against the system in use, and the rest."""
        rows, incumbent = self._rows, self._figures.incumbent
        if rows.incumbent is None or incumbent is None:
            return []
        is_decided = rows.incumbent >= 0
        sides = self._figures.model, incumbent
        totals = [side.figures.overall(rate) for side in sides for rate in (SELECTION, PRECISION)]
        # A few people with no old decision would be what is left of the model's own totals.
        if np.isnan(totals).any() or 0 < (~is_decided).sum() < MIN_ROWS:
            return []
        old, new = incumbent.decisions, self._held.decisions[is_decided]
        favoured, refused = self._figures.labels.favoured, self._figures.labels.refused
        names = [
            f"swapped in: {favoured} only by this model",
            f"swapped out: {favoured} only by the system in use",
            f"{favoured} by both",
            f"{refused} by both",
        ]
        parts = np.select([new & ~old, old & ~new, old], [0, 1, 2], default=3)
        return _parts(names, parts, incumbent.rows)

    def _scores_in_use(self) -> Floats:
        """The incumbent's scores, with the higher the better."""
        content = Contents(ColumnParser(self._dataset.table))[str(self._settings.incumbent)]
        scores = content.values[content.codes][self._rows.positions]
        return -scores if self._settings.lower_is_better else scores


def share_axis(shares: list[float]) -> Axis:
    """From the tenth below the lowest share to the tenth above the highest."""
    low = math.floor(10 * min(shares, default=0)) / 10
    high = math.ceil(10 * max(shares, default=1)) / 10
    return Axis(low, high, steps=4) if low < high else Axis(0, 1, steps=4)


def _parts(names: list[str], parts: Ints, rows: Rows) -> list[Part]:
    return list(map(Part, names, outcomes_by(parts, len(names), rows.outcomes, rows.groups)))


def _ranked(
    heading: str,
    paint: str,
    scores: Floats,
    rows: Rows,
    hides_total: bool,
    cut_offs: Sequence[float] = (),
) -> Ranked:
    """Cut a score into bands, and measure how it ranks.

    `hides_total` says that everyone's favourable rate is withheld, so the bands must not add up
    to it. Each of `cut_offs` is the end of a band.
    """
    has_score = ~np.isnan(scores)
    scores, outcomes = scores[has_score], rows.outcomes[has_score]
    groups = rows.groups.take(has_score)
    cuts = band_cuts(scores, outcomes, cut_offs)
    bands = np.searchsorted(cuts, scores, "right")
    # Where some rows have no score, the rest would add up to a total that is shown nowhere else.
    hides_total |= not has_score.all()
    by_band = outcomes_by(bands, len(cuts) + 1, outcomes, groups, hides_total=hides_total)
    sizes = np.bincount(bands, groups.weights, len(by_band))
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    curve = _curve(middles, by_band)
    ranking = Separation.of(scores, outcomes, groups)
    lowest_first = list(map(Part, _ranges(cuts), by_band))
    return Ranked(heading, paint, ranking, lowest_first[::-1], curve)


def _ranges(cuts: Floats) -> list[str]:
    ends = [f"{cut:.{_PLACES}f}" for cut in cuts]
    if not ends:
        return ["any score"]
    middle = [f"{low} to under {high}" for low, high in pairwise(ends)]
    return [f"under {ends[0]}", *middle, f"{ends[-1]} or more"]


def _curve(places: Floats, bands: list[Outcomes]) -> list[Point]:
    points = zip(places.tolist(), (band.favourable for band in bands), strict=True)
    return [point for point in points if not math.isnan(point[1])]


def _calibrated(
    chances: Floats, rows: Rows, is_hidden: list[tuple[bool, ...]]
) -> Iterator[Calibrated]:
    """The calibration of everyone, and of each group that has enough outcomes for an AUC.

    `is_hidden` says whose favourable rate is withheld: everyone's, then each grouping's.
    """
    people = [("Everyone", rows.is_labelled)]
    for groups in (rows.groups, rows.protected):
        for position, grouping in enumerate(groups.groupings):
            for code, name in enumerate(groups.names[position]):
                inside = rows.is_labelled & (groups.codes[:, position] == code)
                people.append((f"{grouping}: {name}", inside))
    hidden = [hides for grouping in is_hidden for hides in grouping]
    for (name, inside), hides_total in zip(people, hidden, strict=True):
        their_chances, outcomes = chances[inside], rows.outcomes[inside]
        groups = rows.groups.take(inside)
        auc = Separation.of(their_chances, outcomes, groups).auc
        if math.isfinite(auc):
            yield _calibration_of(name, auc, their_chances, outcomes, groups, hides_total)


def _calibration_of(
    name: str, auc: float, chances: Floats, outcomes: Ints, groups: Groups, hides_total: bool
) -> Calibrated:
    cuts, weights = band_cuts(chances, outcomes), groups.weights
    bands = np.searchsorted(cuts, chances, "right")
    by_band = outcomes_by(bands, len(cuts) + 1, outcomes, groups, hides_total=hides_total)
    mass = chances if weights is None else chances * weights
    means = divide(np.bincount(bands, mass), np.bincount(bands, weights))
    return Calibrated(
        name=name,
        rows=len(outcomes),
        expected=float(np.average(chances, weights=weights)),
        observed=math.nan if hides_total else float(np.average(outcomes, weights=weights)),
        auc=auc,
        # The error can equal the gap between expected and observed, so it is withheld with that.
        calibration=Calibration() if hides_total else Calibration.of(chances, outcomes, groups),
        curve=_curve(means, by_band),
    )
