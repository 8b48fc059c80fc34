"""The options of all six estimators, and the settings of `tune` that they stand for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import ndtr

from ..config.pipeline import load_settings
from ..config.settings import Settings
from ..fairness.limits import DEFAULT_LIMIT
from .arguments import Arguments, one_of, require

Columns = str | int | Sequence[str | int]

_DATA_OPTIONS = (
    *("categorical", "allow_feature", "drop", "missing", "decimal", "date_order"),
    *("merge", "keep_group", "pool_below", "person", "time", "sealed_share"),
)
_CONFIDENCES = (0.5001, 1 - 1e-9)  # that a certificate can have


@dataclass(kw_only=True, eq=False, repr=False)
class SharedOptions:
    """What every estimator takes.

    Shared args:
        limit: One limit or several, such as "demographic_parity_ratio>=0.8".
        favourable: The label that is good for the person. 1 also matches True.
        intersect: Limit the sensitive columns' intersections, and not each column.
        reference: "COL=VALUE", or the value alone if there is one sensitive column. That column's
            limits then only say that no group falls below this one.
        confidence: Of the certificate. The model aims far enough inside the limits to earn it.
        caution: The confidence as a number of standard errors, in place of `confidence`: 1 is 84%.
        evidence: Which rows vouch for the model: "sealed", "cross-fitted", or "auto" to go by
            the counts.
        objective: "accuracy" or "balanced_accuracy". "auto" takes the second if a label has under
            20% of the rows.
        cost_ratio: Seek the least cost, a wrong approval costing this many wrong refusals.
        approve: The share of people who get the favourable decision.
        increasing: Numbers that never lower the score when they rise, by name or position.
        decreasing: Numbers that never raise the score when they rise.
        free: Numbers for which no direction is inferred.
        directions: "auto" infers the clear ones, and "given" none. Default: "auto", but "given"
            with a learner of your own or a single fit.
        folds: Of the cross-validation.
        settings: Of the method or the learner, such as `{"lightgbm_trees": 300}`.
        data_options: Arguments of `fairops.tune` on how to read the rows: `categorical`,
            `allow_feature`, `drop`, `missing`, `decimal`, `date_order`, `merge`, `keep_group`,
            `pool_below`, `person`, `time` and `sealed_share`.
        random_state: Moves the folds and the fits, never the sealed rows.
        device: For the networks: "auto", "cpu" or "cuda".
    """

    limit: str | Sequence[str] = DEFAULT_LIMIT
    favourable: Any = 1
    intersect: bool = False
    reference: Any = ()
    confidence: float = 0.95
    caution: float | None = None
    evidence: Literal["auto", "sealed", "cross-fitted"] = "auto"
    objective: Literal["auto", "accuracy", "balanced_accuracy"] = "auto"
    cost_ratio: float | None = None
    approve: float | None = None
    increasing: Columns = ()
    decreasing: Columns = ()
    free: Columns = ()
    directions: Literal["auto", "given"] | None = None
    folds: int = 5
    settings: Mapping[str, Any] | None = None
    data_options: Mapping[str, Any] | None = None
    random_state: int | None = 0
    device: str = "auto"

    def _as_settings(
        self, given: Arguments, roles: dict[str, Any], own: Mapping[str, Any], *, is_single: bool
    ) -> Settings:
        """`roles` name the table's columns, and `own` are the settings that the method sets."""
        data_options = dict(self.data_options or {})
        for name in data_options:
            one_of("data option", name, _DATA_OPTIONS)
        roles["categorical"] += given.named(data_options.pop("categorical", ()))
        options = {
            **roles,
            **data_options,
            **{
                way: given.named(getattr(self, way)) for way in ("increasing", "decreasing", "free")
            },
            **{n: getattr(self, n) for n in ("intersect", "evidence", "folds", "device")},
            **{n: getattr(self, n) for n in ("objective", "cost_ratio", "approve", "directions")},
            "reference": given.references(self.reference),
            "confidence": self._confidence(),
            "seed": self.random_state,
            "limit": self.limit,
        }
        require(len(self.limit) > 0, "limit needs at least one limit")
        options |= own
        if is_single:
            require(
                self.approve is None,
                "approve needs held-out rows, and these options ask for one fit on all the rows",
            )
            # Cross-fitted evidence is what seals no row.
            options |= {"evidence": "cross-fitted", "time": None, "sealed_share": None}
            options |= {"directions": self.directions or "given"}
        return load_settings(None, options, has_table=True)

    def _confidence(self) -> float:
        if self.caution is None:
            return self.confidence
        require(self.confidence == SharedOptions.confidence, "Give caution or confidence, not both")
        require(self.caution >= 0, "caution must be 0 or more")
        return float(np.clip(ndtr(self.caution), *_CONFIDENCES))
