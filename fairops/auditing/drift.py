"""Which columns of new rows differ from those that a model was tested on, and in which group."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from ..fairness.rates import Floats, divide
from ..model.encoder import MIN_ROWS
from .profile import FEWEST_ROWS, GroupProfile, Observed, Profile, measure

FALSE_ALARMS = 0.01  # the chance that like rows have any column named
LEAST_SHIFT = 0.05  # on very many rows, a share that moves less is real but of no account


@dataclass(frozen=True)
class Drift:
    """A column's largest shift, as a share of people before and after."""

    column: str
    grouping: str | None  # with `group`, None if the groups shifted alike
    group: str | None
    share: str
    before: float
    after: float

    def in_words(self) -> str:
        among = f"where {self.grouping} is {self.group}, " if self.grouping else ""
        verb = "rose" if self.after > self.before else "fell"
        return f"{among}the share {self.share} {verb} from {self.before:.0%} to {self.after:.0%}"

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"explanation": f"{self.column}: {self.in_words()}."}


class _Shifts(NamedTuple):
    """For each of a profile's shares, in one part. NaN where either side has too few rows."""

    before: Floats
    after: Floats
    surprise: Floats  # in standard errors; 0 for a shift under `LEAST_SHIFT`


def find_drift(profile: Profile, people: Observed) -> list[Drift]:
    """The columns that have drifted, the furthest moved first."""
    shifts = [_shifts(profile, part, people) for part in profile.parts]
    before, after, surprise = (np.array(each) for each in zip(*shifts, strict=True))
    tests = max(int(np.isfinite(surprise).sum()), 1)
    surprise = np.where(surprise > -ndtri(FALSE_ALARMS / 2 / tests), surprise, 0)
    distance = np.abs(after - before)
    columns = np.array([share.column for share in profile.shares])

    found: dict[Drift, float] = {}
    for column in dict.fromkeys(columns[surprise.any(axis=0)].tolist()):
        own = np.where((columns == column) & (surprise > 0), distance, 0)
        at, share = np.unravel_index(own.argmax(), own.shape)
        if own[1:].any():
            at, share = np.unravel_index(own[1:].argmax() + own.shape[1], own.shape)
            peers = [part.grouping == profile.parts[at].grouping for part in profile.parts]
            furthest = np.fmax.reduce(distance[peers][:, columns == column], axis=1)
            # A group is singled out only if another moved less than half as far.
            if own[0].any() and not (furthest < distance[at, share] / 2).any():
                at, share = np.intp(0), own[0].argmax()
        grouping, group = profile.parts[at][:2]
        names: tuple[str | None, str | None] = None, None
        if grouping is not None and group is not None:
            names = people.groups.groupings[grouping], people.groups.names[grouping][group]
        figures = (round(float(each[at, share]), 2) for each in (before, after))
        found[Drift(column, *names, profile.shares[share].words, *figures)] = own.max()
    return sorted(found, key=lambda drift: -found[drift])


def _shifts(profile: Profile, part: GroupProfile, people: Observed) -> _Shifts:
    now, rows = measure(profile.shares, people, part.grouping, part.group)
    rows, earlier = (np.where(n < FEWEST_ROWS, np.nan, n) for n in (rows, np.array(part.rows)))
    then = np.clip(
        now, part.low, np.add(part.high, [each.slack for each in profile.shares]).clip(0, 1)
    )

    def angle(share: Floats, size: Floats) -> Floats:
        """Anscombe's transform, whose variance is 1 / size whatever the share."""
        return 2 * np.arcsin(np.sqrt((share * size + 3 / 8) / (size + 3 / 4)))

    surprise = np.abs(angle(now, rows) - angle(then, earlier)) / np.sqrt(1 / rows + 1 / earlier)
    step = divide(MIN_ROWS, rows)  # so that what is reported counts nobody exactly
    before = (np.array(part.low) + part.high) / 2 + 0 * earlier
    after = np.minimum(np.round(now / step) * step, 1)
    return _Shifts(before, after, surprise * (np.abs(now - then) >= LEAST_SHIFT))
