"""What a renewal takes from the version that it renews."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..config.options import Trait, names_with
from ..config.settings import Settings
from ..errors import InputError
from ..evidence.renewal import Renewal
from ..fairness.rates import Ints
from ..methods.goal import CARD
from ..model.coerce import fold
from ..model.model import Model
from ..model.schema import Schema
from ..population.dataset import Dataset
from ..population.new_rows import decide
from ..tables.content import Contents
from ..tables.parsing import ColumnParser
from ..tracking.checks import settings_of
from ..tracking.store import open_store
from ..tracking.version import Version
from ..tracking.versions import find
from .tuned_rows import Tuned


def inherited_settings(model: str) -> dict[str, Any]:
    """The settings that a renewal inherits, as a pipeline file's keys.

    They include what the version's run found for itself, such as its directions and objective.
    """
    version = find(open_store(), model)
    former, objective = version.load(), version.own_certificate.objective
    _require_renewable(version, former)
    settings = settings_of(version)
    inherited = settings.model_dump(
        exclude={*names_with(Trait.OF_ONE_RUN, Settings)}, exclude_defaults=True
    )
    for way in ("increasing", "decreasing"):
        inherited[way] = [column for column, direction in former.directions if direction == way]
    inherited |= {"name": version.name, "directions": "given"}
    inherited |= _about_columns(former.schema, settings)
    if settings.adjust:
        inherited |= {"cutoff": settings.cutoff, "lower_is_better": settings.lower_is_better}
    elif former.card:
        inherited["learners"] = [CARD]
    if objective.name != "expected_cost":
        inherited["objective"] = objective.name
    if objective.shares and not (settings.adjust or objective.by_stratum):
        inherited["approve"] = [round(share, 4) for share in objective.shares]
    return inherited


def former_schema(settings: Settings) -> Schema | None:
    """The schema of the version that these settings renew, if they renew one."""
    return find(open_store(), settings.renew).load().schema if settings.renew else None


def _about_columns(schema: Schema, settings: Settings) -> dict[str, Any]:
    """The settings that name columns, less those that the version turned out not to read."""
    read = {fold(column.name) for column in schema.features}
    groups = (*settings.sensitive, *settings.protected, settings.within)
    used = read | {fold(settings.source_of(name)) for name in groups if name}
    # Guessed afresh, a category could be read as an amount.
    categories = [
        column.name for column in schema.features if column.kind in ("category", "ordered")
    ]
    categories += [name for name in settings.categorical if fold(name) in used]
    return {
        "categorical": list(dict.fromkeys(categories)),
        "allow_feature": [name for name in settings.allow_feature if fold(name) in used],
        "features": [name for name in settings.features if fold(name) in used],
        "free": [name for name in settings.free if fold(name) in read],
        "code": [code for code in settings.code if fold(code.rpartition("=")[0]) in read],
        "order": {name: labels for name, labels in settings.order.items() if fold(name) in read},
    }


@dataclass(frozen=True, eq=False)
class Former:
    """The version that is being renewed, once the new table is known to suit it."""

    version: Version
    model: Model
    may_lean: bool  # none of the new table's people trained it, so they can test what follows it

    @classmethod
    def of(cls, model: str, dataset: Dataset, new_people: bool) -> Former:
        tuned = Tuned.of(find(open_store(), model))
        version, old, new = tuned.version, tuned.model.schema, dataset.schema
        _require_renewable(version, tuned.model)
        if absent := [name for name in tuned.model.columns if name not in dataset.table]:
            raise InputError(
                f"{version} reads {', '.join(map(repr, absent))}, which this table lacks, so its "
                "decisions cannot be kept. Add what is missing, or tune without --renew."
            )
        if fold(str(old.favourable)) != fold(str(new.favourable)):
            raise InputError(
                f"{version} favours {old.favourable!r}, and this run {new.favourable!r}. Tune "
                "without --renew."
            )
        tuned.require_other_table(dataset.hash)
        tuned.require_later(Contents(ColumnParser(dataset.table)))
        return cls(version, tuned.model, new_people and not tuned.model.adjusts)

    def shares_to_keep(self, dataset: Dataset) -> Ints | None:
        """Its decisions on the development rows, if each stratum is to keep its share."""
        if not self.version.own_certificate.objective.by_stratum:
            return None
        rows = dataset.table.iloc[dataset.development.positions]
        _, passed = decide(self.model, rows)
        return passed[-1].astype(np.int8)

    def changes(self, model: Model, dataset: Dataset) -> Renewal:
        """How the new `model`'s decisions differ from this one's, on every row of the new table."""
        development, sealed = dataset.development, dataset.sealed
        table = dataset.table.iloc[[*development.positions, *sealed.positions]]
        _, old = decide(self.model, table)
        _, new = decide(model, table)
        groups = development.groups.followed_by([sealed.groups])
        leans = None if model.adjusts else self.may_lean
        return Renewal.between(str(self.version), leans, old, new, groups)


def _require_renewable(version: Version, model: Model) -> None:
    if model.rule.reads_group or model.rule.randomised:
        how = "reads the group" if model.rule.reads_group else "is randomised"
        raise InputError(f"{version} {how}, so no new score can follow it. Tune without --renew.")
