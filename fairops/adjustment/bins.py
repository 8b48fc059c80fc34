"""The bins that a fold's cards share: the label's, with the open columns divided for the limits.

Each fold chooses its bins on its own training rows. Bins that had seen the held-out rows would
flatter a card by two points of accuracy, on a column of many categories.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from ..fairness.counts import count
from ..fairness.rates import NO_OUTCOME, Floats, divide
from ..learners.binning import MOST_COLUMNS, choose_bins, cut_again
from ..learners.calibration import scaled_losses
from ..methods.baseline import plain_scorer
from ..methods.goal import CARD, Goal
from ..methods.sample import Sample, known_outcomes
from ..model.card import Binning, Bins, Card
from .anchors import pull_of

_CLEAR_SAVING = 0.01  # of the log loss, by convention: what new bins must surely save over old ones


def with_bins(sample: Sample, bins: Bins) -> Sample:
    """The sample with these bins, which every card that is fitted on it will use."""
    everyone = sample.everyone and with_bins(sample.everyone, bins)
    return replace(sample, features=replace(sample.features, bins=bins), everyone=everyone)


def with_label_bins(sample: Sample, goal: Goal) -> Sample:
    """The sample with the bins that best tell its labels apart."""
    keep = (goal.strata.position,) if goal.strata else ()
    features, among = sample.features, None
    if goal.score:  # it is the base, and the cards are what the other columns say without it
        among = set(range(len(features.levels))) - {goal.score.position}
    return with_bins(sample, choose_bins(features, sample.labels, sample.row_weights, keep, among))


def plain_card(sample: Sample, goal: Goal) -> Card:
    """The scorecard of these rows and their bins, with no regard to the limits."""
    card = plain_scorer(sample, goal.default_learner(CARD), goal)
    assert isinstance(card, Card)
    return card


def is_outdated(
    former: Floats, training: Sequence[Sample], held_out: Sequence[Sample], goal: Goal
) -> bool:
    """Whether new cards clearly predict better than an earlier one, whose bins should then go.

    A stability index cannot tell this, since a column may keep its spread and change its meaning.
    Both sides are scaled afresh, since a label that has only become rarer calls for no new bins.

    Args:
        former: The earlier card's log-odds of the held-out rows, one fold after another.
    """
    known, labels, weights = known_outcomes(held_out)
    fresh = np.concatenate(
        [
            rows.inputs.log_odds(plain_card(train, goal))
            for train, rows in zip(training, held_out, strict=True)
        ]
    )
    old_losses = scaled_losses(former[known], labels, weights)
    savings = old_losses - scaled_losses(fresh[known], labels, weights)
    least_saving = savings.mean() - savings.std() / len(savings) ** 0.5
    return bool(least_saving > _CLEAR_SAVING * old_losses.mean())


def shortfalls(sample: Sample, goal: Goal) -> Floats:
    """For each of `goal.priced`, how far below its peers the plain card leaves it."""
    rows = sample.everyone or sample
    favoured = rows.inputs.log_odds(plain_card(sample, goal)) >= goal.log_odds_threshold
    tables, below = count(rows.outcomes, favoured, rows.groups).tables, []
    for grouping, group, outcome in goal.priced:
        outcomes = range(NO_OUTCOME + 1) if outcome is None else [outcome]
        peers = tables[grouping][:, outcomes].sum(axis=1)
        overall = divide(peers[:, 1].sum(), peers.sum())
        below.append(overall - divide(peers[group, 1], peers[group].sum()))
    return np.nan_to_num(np.array(below, float))


def with_divided_bins(sample: Sample, goal: Goal, below: Floats, among: Collection[int]) -> Sample:
    """The sample with its bins divided again, at the positions `among`, by who lies `below`.

    Bins for the label alone would merge the very categories that a fair card must tell apart.
    """
    rows = sample.everyone or sample
    pull = pull_of(rows, goal, below)
    if not among or not pull.any():
        return sample
    # The wider the gap, the more a cut for its sake is worth beside one for the label.
    worth = min(float(np.ptp(below)), 0.5) * len(sample) / len(rows)
    weights = worth * np.abs(pull) * rows.row_weights
    assert sample.features.bins is not None
    columns = {column.positions: column for column in sample.features.bins.columns}
    for column in choose_bins(rows.features, pull > 0, weights, among=among).columns:
        if column.positions in columns:
            columns[column.positions] = _refined(columns[column.positions], column)
        elif len(columns) < MOST_COLUMNS:
            columns[column.positions] = column
    return with_bins(sample, Bins(tuple(columns[positions] for positions in sorted(columns))))


def _refined(one: Binning, other: Binning) -> Binning:
    """Both binnings' divisions of a column. They come from one set of fine bins."""
    if one.amount is not None:
        return cut_again(one, other.cuts)
    by_code = np.unique([one.by_code, other.by_code], axis=1, return_inverse=True)[1]
    return replace(one, by_code=tuple(by_code.tolist()))
