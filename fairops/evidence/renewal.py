"""How many decisions a renewed model changes, against the version that it renews."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..fairness.counts import count
from ..fairness.groups import Groups
from ..fairness.rates import SELECTION, Bools
from .certificate import defined
from .disclosure import disclose


@dataclass(frozen=True)
class Renewal:
    """Shares of the new table's rows. Each is NaN where it would describe under ten people.

    Attributes:
        of: The version that was renewed, as NAME/VERSION.
        changed: The share whose decision changed.
        tiers_changed: The share whose decision or tier changed; None if there are no tiers.
        groups: `changed` for each group, by grouping.
    """

    of: str
    changed: float
    tiers_changed: float | None
    groups: dict[str, dict[str, float]]

    @classmethod
    def between(cls, version: str, old: Bools, new: Bools, groups: Groups) -> Renewal:
        """`old` and `new` are each model's `passes` on the same rows."""
        none = np.zeros(len(groups), bool)
        counts = disclose(count(none, old[-1] != new[-1], groups))
        tiers = None
        if len(new) > 1 and len(old) == len(new):
            moved = disclose(count(none, (old != new).any(axis=0), groups))
            tiers = round(float(SELECTION.of(moved.overall)), 3)
        by_group = {
            grouping: dict(zip(names, SELECTION.of(table).round(3).tolist(), strict=True))
            for grouping, names, table in zip(
                groups.groupings, groups.names, counts.tables, strict=True
            )
        }
        return cls(version, round(float(SELECTION.of(counts.overall)), 3), tiers, by_group)

    def in_words(self) -> str:
        shares = [
            (share, f"{share:.1%} where {grouping} is {name}")
            for grouping, own in self.groups.items()
            for name, share in own.items()
            if defined(share) is not None
        ]
        spread = f", from {min(shares)[1]} to {max(shares)[1]}" if len(shares) > 1 else ""
        sentence = f"Against {self.of}, it changes {self.changed:.1%} of the decisions{spread}."
        if self.tiers_changed is None:
            return sentence
        return f"{sentence} Counting tiers too, {self.tiers_changed:.1%} change."

    def to_json(self) -> dict[str, Any]:
        return {
            "of": self.of,
            "changed": defined(self.changed),
            "tiers_changed": None if self.tiers_changed is None else defined(self.tiers_changed),
            "groups": {
                grouping: {name: {"changed": defined(share)} for name, share in own.items()}
                for grouping, own in self.groups.items()
            },
            "explanation": self.in_words(),
        }
