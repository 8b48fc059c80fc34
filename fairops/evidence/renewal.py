"""How many decisions a renewed model changes, against the version that it renews."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..fairness.counts import count
from ..fairness.groups import Groups
from ..fairness.rates import SELECTION, Bools
from .figures import Figures, defined


@dataclass(frozen=True)
class Renewal:
    """The shares of the new table's rows whose decision changed. Each is NaN if withheld.

    Attributes:
        of: The version that was renewed, as NAME/VERSION.
        leans: Whether the new model leans on that one, which takes `--new-people`. None if it
            adjusts a score, which is then what it stays near.
        changed: The share whose decision changed.
        tiers_changed: The share whose decision or tier changed; None if there are no tiers.
        groups: `changed` for each group, by grouping.
    """

    of: str
    leans: bool | None
    changed: float
    tiers_changed: float | None
    groups: dict[str, dict[str, float]]

    @classmethod
    def between(
        cls, version: str, leans: bool | None, old: Bools, new: Bools, groups: Groups
    ) -> Renewal:
        """Compare two models. `old` and `new` are their `passes` on the same rows."""
        everyone = replace(groups, strata=None, stratum_names=())

        def figures(is_changed: Bools) -> Figures:
            return Figures(count(np.zeros(len(groups), bool), is_changed, everyone))

        decisions, tiers = figures(old[-1] != new[-1]), None
        if len(new) > 1 and len(old) == len(new):
            tiers = figures((old != new).any(axis=0)).overall(SELECTION)
        by_group = {
            grouping: dict(zip(names, decisions.rates(SELECTION, position).tolist(), strict=True))
            for position, (grouping, names) in enumerate(
                zip(groups.groupings, groups.names, strict=True)
            )
        }
        return cls(version, leans, decisions.overall(SELECTION), tiers, by_group)

    def in_words(self) -> str:
        shares = [
            (share, f"{share:.1%} where {grouping} is {name}")
            for grouping, by_name in self.groups.items()
            for name, share in by_name.items()
            if defined(share) is not None
        ]
        is_uneven = len({f"{share:.1%}" for share, _ in shares}) > 1
        spread = f", from {min(shares)[1]} to {max(shares)[1]}" if is_uneven else ""
        extent = "some" if defined(self.changed) is None else f"{self.changed:.1%}"
        sentences = [f"Against {self.of}, it changes {extent} of the decisions{spread}."]
        if self.tiers_changed is not None and defined(self.tiers_changed) is not None:
            sentences.append(f"Counting tiers too, {self.tiers_changed:.1%} change.")
        if self.leans is False:
            sentences.append(
                f"It keeps the settings of {self.of}, but does not lean on that model or its bins. "
                "If none of these people trained it, add --new-people to change fewer decisions."
            )
        return " ".join(sentences)

    def to_json(self) -> dict[str, Any]:
        return {
            "of": self.of,
            "leans": self.leans,
            "changed": defined(self.changed),
            "tiers_changed": None if self.tiers_changed is None else defined(self.tiers_changed),
            "groups": {
                grouping: {name: {"changed": defined(share)} for name, share in by_name.items()}
                for grouping, by_name in self.groups.items()
            },
            "explanation": self.in_words(),
        }
