"""The options of all six estimators, and the settings of `tune` that they stand for."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..config.options import Trait, names_with, options_of
from ..config.pipeline import load_settings
from ..config.settings import Settings, Unlabelled
from ..fairness.limits import DEFAULT_LIMIT
from .arguments import Arguments, one_of, require

Columns = str | int | Sequence[str | int]

# These are `tune`'s own, with its help.
AS_IN_TUNE = (
    "intersect",
    "confidence",
    "evidence",
    "objective",
    "cost_ratio",
    "approve",
    "folds",
    "device",
)
_DIRECTIONS = ("increasing", "decreasing", "free")
_DATA_OPTIONS = names_with(Trait.DATA_OPTION, Settings)

SHARED_ARGS = """Shared args:
    limit: One limit or several, such as "demographic_parity_ratio>=0.8". None fits the learner
        alone, with no need of groups and no certificate.
    favourable: The label that is good for the person, or `max` or `min` for the greater or the
        lesser label. Default: the greater. Inside scikit-learn's ensembles and `cross_val_predict`,
        which recode the labels, only `max` and `min` can be used.
    within: A column of X. Each limit holds inside each of its values, and it stays a feature.
    unlabelled: Lets y be missing. For rates that need outcomes, "worst-case" bounds over those
        rows, and "ignore" speaks only of the rest. In every other rate they count.
    reference: "COL=VALUE", or the value alone if there is one sensitive column. That column's
        limits then only say that no group falls below this one.
{}
    directions: "auto" infers the clear ones, and "given" none. Default: "auto", but "given"
        with a learner of your own or a single fit.
    settings: Of the method or the learner, such as `{{"lightgbm_trees": 300}}`.
    data_options: Arguments of `fairops.tune` on how to read the rows:
{}.
    random_state: Moves the folds and the fits, never the sealed rows.

    A column of X can be given by its name or its position.""".format(
    "\n".join(o.in_docstring() for o in options_of(Settings) if o.name in AS_IN_TUNE + _DIRECTIONS),
    textwrap.indent(textwrap.fill(", ".join(_DATA_OPTIONS), 88), " " * 8),
)


@dataclass(kw_only=True, eq=False, repr=False)
class SharedOptions:
    """What every estimator takes. `SHARED_ARGS` describes each."""

    limit: str | Sequence[str] | None = DEFAULT_LIMIT
    favourable: Any = None
    within: str | int | None = None
    unlabelled: Unlabelled | None = None
    intersect: bool = False
    reference: Any = ()
    confidence: float = 0.95
    evidence: str = "auto"
    objective: str = "auto"
    cost_ratio: float | None = None
    approve: float | Sequence[float] | None = None
    increasing: Columns = ()
    decreasing: Columns = ()
    free: Columns = ()
    directions: str | None = None
    folds: int = 5
    settings: Mapping[str, Any] | None = None
    data_options: Mapping[str, Any] | None = None
    random_state: int | None = 0
    device: str = "auto"

    def _as_settings(
        self,
        given: Arguments,
        roles: dict[str, Any],
        of_method: Mapping[str, Any],
        *,
        is_single: bool,
    ) -> Settings:
        """These options as the settings of `tune`.

        Args:
            roles: The settings that name the table's columns.
            of_method: The settings that the estimator's method fixes.
        """
        data_options = dict(self.data_options or {})
        for name in data_options:
            one_of("data option", name, _DATA_OPTIONS)
        roles["categorical"] += given.named(data_options.pop("categorical", ()))
        for name in data_options.keys() & {"drop", "allow_feature", "person", "time"}:
            named = given.named(data_options[name])
            data_options[name] = named[0] if len(named) == 1 else named
        within = given.named(() if self.within is None else self.within)
        require(len(within) <= 1, "within takes one column")
        options = {
            **roles,
            **data_options,
            **{name: getattr(self, name) for name in AS_IN_TUNE},
            **{name: getattr(self, name) for name in ("limit", "unlabelled", "directions")},
            **{way: given.named(getattr(self, way)) for way in _DIRECTIONS},
            "within": next(iter(within), None),
            "reference": given.references(self.reference),
            "seed": self.random_state,
            **of_method,
        }
        if is_single:
            # Cross-fitted evidence is what seals no row.
            options |= {"evidence": "cross-fitted", "time": None, "sealed_share": None}
            options |= {"directions": self.directions or "given"}
        settings = load_settings(None, options, has_table=True)
        if is_single:
            _require_one_fit_can_serve(settings)
        return settings


def _require_one_fit_can_serve(settings: Settings) -> None:
    """Refuse what a single fit cannot keep: all but gaps that are linear in the decisions."""
    asked = [name for name in ("approve", "within") if getattr(settings, name)]
    asked += [
        f"'{limit}'"
        for limit in settings.limits
        if not limit.compares_groups or any(r.among.decision is not None for r in limit.rates)
    ]
    named = " or ".join(asked)
    require(
        not asked, f"{named} needs held-out rows, and these options ask for one fit on all rows"
    )
