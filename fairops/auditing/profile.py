"""A profile of the rows that a model was tested on, to tell whether new rows are like them.

It holds shares, such as that of incomes up to a round figure, overall and in each group. Each is
known only to within ten people, so none describes fewer, or gives them away by subtraction.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from ..evidence.figures import defined
from ..fairness.groups import Groups
from ..fairness.rates import NO_OUTCOME, Bools, Floats, Ints, divide
from ..model.encoder import MIN_ROWS, RARE, Encoder, Feature, Matrix
from ..model.schema import Typed
from ..population.dataset import Dataset
from ..tables.content import Contents
from ..tables.parsing import ColumnParser

PROFILE_FILE = "profile.json"
FORMAT_VERSION = 2
FEWEST_ROWS = 3 * MIN_ROWS  # in a group that is profiled
_MOST_CATEGORIES = 20
_AMOUNTS = ("number", "days_after")
# Luck makes some rare values seem common in training, so like rows have more of the rare ones:
# up to 13 points more, when every value has about ten rows.
_RARE_SLACK = 0.15


class Observed(NamedTuple):
    """People as a model sees them."""

    matrix: Matrix  # encoded features
    labels: Floats  # 1 favourable, 0 not, NaN unknown
    groups: Groups


@dataclass(frozen=True)
class Share:
    """The people whose value in one column passes a test, among those who have a value."""

    column: str
    source: Literal["feature", "label", "group"]
    position: int  # among the encoder's features, or the groupings
    test: Literal["at most", "is", "missing"]
    mark: float
    words: str  # completes "the share ..."
    slack: float = 0  # how far above its range the share may lie on like rows

    def tally(self, people: Observed) -> tuple[Bools, Bools]:
        """Who passes, and among whom."""
        if self.source == "group":
            codes = people.groups.codes[:, self.position]
            return codes == self.mark, codes >= 0
        values = people.labels if self.source == "label" else people.matrix[:, self.position]
        if self.test == "missing":
            return np.isnan(values), np.ones(len(values), bool)
        passes = values == self.mark if self.test == "is" else values <= self.mark
        return passes, ~np.isnan(values)


class GroupProfile(NamedTuple):
    """For one group, or for everyone: each share's range, and the effective rows behind it."""

    grouping: int | None
    group: int | None
    low: list[float]
    high: list[float]
    rows: list[float]


@dataclass(frozen=True)
class Profile:
    shares: tuple[Share, ...]
    parts: tuple[GroupProfile, ...]  # everyone first
    latest: float | None = None  # the last value of the `--time` column, in days if it is a date

    def dumps(self) -> bytes:
        shares, parts = [asdict(s) for s in self.shares], [p._asdict() for p in self.parts]
        stored = {"format": FORMAT_VERSION, "shares": shares, "parts": parts, "latest": self.latest}
        return json.dumps(stored).encode()

    @classmethod
    def loads(cls, content: bytes) -> Profile:
        stored = json.loads(content)
        shares = tuple(Share(**each) for each in stored["shares"])
        return cls(
            shares, tuple(GroupProfile(**each) for each in stored["parts"]), stored.get("latest")
        )


def profile_of(dataset: Dataset, encoder: Encoder, time: str | None) -> bytes:
    """The content of a run's `PROFILE_FILE`."""
    rows = dataset.held_out
    people = observe(encoder, rows.typed, rows.outcomes, rows.groups)
    profile = make_profile(people, encoder, dataset.schema.target)
    if time:
        moments = moments_of(Contents(ColumnParser(dataset.table)), time)
        profile = replace(profile, latest=defined(np.fmax.reduce(moments)))
    return profile.dumps()


def moments_of(contents: Contents, column: str) -> Floats:
    """Each row's time, in days if it is a date; NaN where it is blank or is text."""
    content = contents[column]
    return np.full(len(contents), np.nan) if content.is_text else content.values[content.codes]


def observe(
    encoder: Encoder, typed: Typed, outcomes: Ints, groups: Groups, encoded: Matrix | None = None
) -> Observed:
    """Given the `encoded` rows, `typed` needs no column of categories."""
    matrix = np.array(encoder.encode(typed) if encoded is None else encoded, order="F")
    for position, feature in enumerate(encoder.features):
        # A missing value stays missing here, though the model may fill it in.
        if feature.fill is not None and feature.form in _AMOUNTS:
            matrix[:, position] = replace(feature, fill=None).encode(typed)
    return Observed(matrix, np.where(outcomes == NO_OUTCOME, np.nan, outcomes), groups)


def make_profile(people: Observed, encoder: Encoder, target: str) -> Profile:
    groups = people.groups
    shares = [share for item in enumerate(encoder.features) for share in _shares(*item)]
    shares.append(Share(target, "label", 0, "is", 1, "with the favourable label"))
    shares += [
        Share(grouping, "group", position, "is", code, f"in the group {name!r}")
        for position, grouping in enumerate(groups.groupings)
        for code, name in enumerate(groups.names[position])
    ]
    keys = [(None, None), *((g, c) for g, own in enumerate(groups.names) for c in range(len(own)))]
    parts = []
    for key in keys:
        values, rows = measure(shares, people, *key)
        rows = np.where(rows < FEWEST_ROWS, 0, rows // MIN_ROWS * MIN_ROWS)
        step = divide(MIN_ROWS, rows)
        low = np.nan_to_num(np.floor(values / step) * step)
        high = np.fmin(low + step, 1)
        if rows.any() or key[0] is None:
            parts.append(
                GroupProfile(*key, low.round(4).tolist(), high.round(4).tolist(), rows.tolist())
            )
    return Profile(tuple(shares), tuple(parts))


def rough_profile(encoder: Encoder, rows: int) -> Profile:
    """For a run that stored no profile: what the typical values tell, with nothing by group."""
    found: dict[Share, tuple[float, float]] = {}
    for position, feature in enumerate(encoder.features):
        typical = dict(feature.typical)
        for share in _shares(position, feature):
            if share.test == "at most":
                # A cut between two slices' means lies within one slice of their border.
                below = sum(part for value, part in feature.typical if value <= share.mark)
                width = max(part for _, part in feature.typical)
                found[share] = below - width, below + width
            elif share.mark != RARE and len(feature.categories) < _MOST_CATEGORIES:
                found[share] = typical.get(share.mark, 0), typical.get(share.mark, 1)
    low, high = np.reshape(list(found.values()), (-1, 2)).clip(0, 1).T.tolist()
    return Profile(tuple(found), (GroupProfile(None, None, low, high, [rows] * len(found)),))


def measure(
    shares: Sequence[Share], people: Observed, grouping: int | None, group: int | None
) -> tuple[Floats, Floats]:
    """Each share in one group, or in everyone, and Kish's count of the rows behind it."""
    if grouping is not None:
        own = people.groups.codes[:, grouping] == group
        matrix = people.matrix.T.compress(own, axis=1).T  # each column stays in one piece
        people = Observed(matrix, people.labels[own], people.groups.take(own))
    tallies = (share.tally(people) for share in shares)
    sums: list[tuple[Any, ...]]
    if (weights := people.groups.weights) is None:
        sums = [tuple(map(np.count_nonzero, (hit, among, among))) for hit, among in tallies]
    else:
        sums = [(weights @ hit, weights @ among, weights**2 @ among) for hit, among in tallies]
    hits, totals, squares = np.reshape(sums, (-1, 3)).T
    return divide(hits, totals), np.nan_to_num(divide(totals**2, squares))


def _shares(position: int, feature: Feature) -> Iterator[Share]:
    def share(test: Literal["at most", "is", "missing"], mark: float, words: str) -> Share:
        return Share(feature.column, "feature", position, test, mark, words)

    # Months and weekdays are left out, since one month's file never has the year's mix of them.
    if feature.form == "category":
        for code, key in enumerate(feature.categories[:_MOST_CATEGORIES], RARE + 1):
            yield share("is", code, "with no value" if key is None else f"with {key!r}")
        yield replace(share("is", RARE, "with a rare or new value"), slack=_RARE_SLACK)
    elif feature.form in _AMOUNTS:
        unit = f" days after {feature.origin}" if feature.origin else ""
        means = sorted({float(f"{value:.9g}") for value, _ in feature.typical})
        for cut in (_round_between(*pair) for pair in pairwise(means)):
            bound = repr(feature.order.label(cut)) if feature.order else f"{cut:,.10g}{unit}"
            yield share("at most", cut, f"at or under {bound}")
        yield share("missing", 0, "with no value")


def _round_between(low: float, high: float) -> float:
    """The roundest figure that lies well inside."""
    middle = (low + high) / 2
    figures = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next(figure for figure in figures if abs(figure - middle) <= (high - low) / 4)
