"""A fair scorecard: bins that suit the limits, and one card for the mean of the folds' cards.

Each fold chooses its bins on its own training rows. Bins that had seen the held-out rows would
flatter a card by two points of accuracy, on a column of many categories.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..fairness.counts import count
from ..fairness.rates import NO_OUTCOME, Floats, divide
from ..learners.binning import MOST_COLUMNS
from ..learners.calibration import scaled_losses
from ..learners.scorecard import choose_bins, regress
from ..learners.table import fit_learner
from ..model.card import Binning, Bins
from ..model.rules import Threshold
from .anchors import pull_of
from .families import Blends
from .goal import CARD, Goal
from .sample import Sample, known_outcomes

_DRIFT = 0.01  # of the log loss: what a new card must surely save for the old bins to be given up


def with_fair_bins(samples: Sequence[Sample], goal: Goal) -> list[Sample]:
    """All the rows, and then each fold's training rows, each with the bins that its cards share."""
    below = _tilt(samples[0], goal)
    return [with_bins(sample, _fair_bins(sample, goal, below)) for sample in samples]


def has_drifted(
    former: Floats, training: Sequence[Sample], held_out: Sequence[Sample], goal: Goal
) -> bool:
    """Whether new cards clearly beat the `former` log-odds of the folds' rows, one after another.

    Those are scaled afresh, since a label that has only become rarer calls for no new bins.
    """
    known, labels, weights = known_outcomes(held_out)
    cards = (fit_learner(goal.task(rows), goal.default_learner(CARD)) for rows in training)
    sides = zip(cards, held_out, strict=True)
    fresh = np.concatenate([card.raw(rows.features.matrix)[:, 0] for card, rows in sides])
    old, new = (scaled_losses(margins[known], labels, weights) for margins in (former, fresh))
    return bool(np.mean(old - new) - np.std(old - new) / len(old) ** 0.5 > _DRIFT * old.mean())


def _tilt(sample: Sample, goal: Goal) -> Floats:
    """For each of `goal.priced`, how far below its peers a model with no limit leaves it."""
    rows = sample.everyone or sample
    pilot = fit_learner(goal.task(sample), goal.default_learner("logistic"))
    favoured = pilot.raw(rows.features.matrix)[:, 0] >= goal.log_odds_threshold
    tables, below = count(rows.outcomes, favoured, rows.groups).tables, []
    for grouping, group, outcome in goal.priced:
        own = tables[grouping][:, range(NO_OUTCOME + 1) if outcome is None else [outcome]].sum(
            axis=1
        )
        below.append(divide(own[:, 1].sum(), own.sum()) - divide(own[group, 1], own[group].sum()))
    return np.nan_to_num(np.array(below, float))


def _fair_bins(sample: Sample, goal: Goal, below: Floats) -> Bins:
    """The bins that best tell the label, divided again where that tells who `_tilt` leaves below.

    Bins for the label alone would merge the very categories that a fair card must tell apart.
    """
    keep = (goal.strata.position,) if goal.strata else ()
    # As in Kamiran and Calders' reweighing, but no row gains or loses over half of its weight.
    gap, towards = float(np.ptp(below)) if len(below) else 0, 2 * sample.labels - 1
    lean = (3 * gap * towards * pull_of(sample, goal, below)).clip(-0.5, 0.5)
    bins = choose_bins(sample.features, sample.labels, (1 + lean) * sample.row_weights, keep)
    rows = sample.everyone or sample
    pull = pull_of(rows, goal, below)
    if not pull.any():
        return bins
    # The wider the gap, the more a cut for its sake is worth beside one for the label.
    weights = np.abs(pull) * rows.row_weights * min(gap, 0.5) * len(sample) / len(rows)
    columns = {column.positions: column for column in bins.columns}
    for column in choose_bins(rows.features, pull > 0, weights).columns:
        if column.positions in columns:
            columns[column.positions] = _refined(columns[column.positions], column)
        elif len(columns) < MOST_COLUMNS:
            columns[column.positions] = column
    return Bins(tuple(columns[positions] for positions in sorted(columns)))


def _refined(one: Binning, other: Binning) -> Binning:
    """Both binnings' divisions of a column. They come from one set of fine bins."""
    if one.amount is None:
        by_code = np.unique([one.by_code, other.by_code], axis=1, return_inverse=True)[1]
        return replace(one, by_code=tuple(by_code.tolist()))
    cuts = tuple(sorted({*one.cuts, *other.cuts}))

    def moved(old: int) -> int:
        if old >= one.ranges:
            return old + len(cuts) - len(one.cuts)
        return old if old <= 0 else cuts.index(one.cuts[old - 1]) + 1

    return replace(
        one, cuts=cuts, missing=moved(one.missing), by_code=tuple(map(moved, one.by_code))
    )


def with_bins(sample: Sample, bins: Bins) -> Sample:
    everyone = sample.everyone and with_bins(sample.everyone, bins)
    return replace(sample, features=replace(sample.features, bins=bins), everyone=everyone)


def on_one_card(terms: Floats, rows: Sample) -> Blends:
    """The blend that has these terms on `rows`, as nearly as their bins allow. No label is read."""
    base, *towards, _ = terms
    first, *others = (
        Threshold(regress(rows.features, margins, rows.sampling_weights))
        for margins in (base, *(base + own for own in towards))
    )
    return Blends(first, tuple(others))
