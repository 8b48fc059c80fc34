"""The columns that the user drops, or gives a job other than a feature's."""

from __future__ import annotations

from collections.abc import Sequence

from ..config.settings import Settings
from .dataset import Reading


def dropped(settings: Settings, columns: Sequence[str]) -> dict[str, Reading]:
    """The columns that the user leaves out."""
    readings = [Reading(name, "left out", "dropped") for name in settings.drop]
    if settings.features:
        wanted = {*settings.features, *(settings.allow_feature if settings.renew else ())}
        others = (name for name in columns if name not in wanted and name != settings.adjust)
        readings += [Reading(name, "left out", "not among the features") for name in others]
    return {reading.column: reading for reading in readings}


def roles(settings: Settings) -> dict[str, Reading]:
    """The columns that have a job other than a feature's. A later role replaces an earlier one."""
    named = (
        Reading(settings.person or "", "person", "keeps a person's rows together"),
        Reading(settings.time or "", "time", "orders the rows"),
        Reading(settings.weight or "", "weight", "weighs each row"),
        Reading(settings.incumbent or "", "incumbent", "the system in use"),
    )
    readings = [reading for reading in named if reading.column]

    def source(name: str, detail: str) -> str:
        return f"gives {name}; {detail}" if name in settings.derive else detail

    for name in settings.protected:
        readings.append(
            Reading(settings.source_of(name), "protected", source(name, "reported only"))
        )
    for name in settings.sensitive:
        readings.append(Reading(settings.source_of(name), "sensitive", source(name, "limited")))
    detail = source(settings.target, f"{settings.favourable!r} is favourable")
    readings.append(Reading(settings.source_of(settings.target), "label", detail))
    return {reading.column: reading for reading in readings}
