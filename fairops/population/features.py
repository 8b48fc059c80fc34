"""What each column is for: a feature, another role, or nothing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..config.settings import Settings
from ..errors import InputError
from ..fairness.rates import Ints
from . import columns
from .columns import Finding
from .dataset import Giveaway, Reading
from .population import Population
from .recodings import disclosure

_MOST_PEOPLE = 50_000  # enough to know a recoding by


@dataclass(frozen=True)
class Choice:
    findings: Mapping[str, Finding]  # for each column that has no other role
    giveaways: Mapping[str, tuple[Giveaway, ...]]  # by attribute
    notes: tuple[str, ...]


def choose_features(
    population: Population,
    names: Sequence[str],
    development: Ints,
    sample: Ints,
    attributes: Mapping[str, Ints],
    settings: Settings,
) -> Choice:
    """Judge these columns by the development rows, of which `sample` has one for each unit.

    `attributes` holds every row's code for each sensitive or protected attribute.
    """
    contents, units = population.contents, population.units
    codes = None if units.codes is None else units.codes[development]
    findings = {n: columns.inspect(n, contents, development, codes, settings) for n in names}
    if units.column in findings and (units.is_identifier or not findings[units.column].kind):
        findings[str(units.column)] = Finding(None, columns.IDENTIFIER)

    sample = sample[:_MOST_PEOPLE]
    own = {n: contents.exact(n, f.kind).take(sample) for n, f in findings.items() if f.kind}
    shares, notes = {}, []
    for attribute, group in attributes.items():
        found = disclosure(own, group[sample])
        shares[attribute] = found.shares
        if settings.within in found.recodings:
            raise InputError(
                f"--within {settings.within!r} tells each row's {attribute}, so no stratum has "
                "groups to compare."
            )
        if recodings := [name for name in found.recodings if name not in settings.allow_feature]:
            findings |= dict.fromkeys(recodings, Finding(None, f"a recoding of {attribute}"))
            own = {name: content for name, content in own.items() if name not in recodings}
            is_one = len(recodings) == 1
            notes.append(
                f"Left out {', '.join(map(repr, recodings))}, since a model that read "
                f"{'it' if is_one else 'them'} would read {attribute}."
            )
    giveaways = {
        attribute: tuple(Giveaway(name, share) for name, share in told.items() if name in own)
        for attribute, told in shares.items()
    }
    return Choice(findings, giveaways, tuple(notes))


def dropped(settings: Settings, names: Sequence[str]) -> dict[str, Reading]:
    """The columns that the user leaves out."""
    found = [Reading(name, "left out", "dropped") for name in settings.drop]
    if settings.features:
        others = (name for name in names if name not in settings.features)
        found += [Reading(name, "left out", "not among the features") for name in others]
    return {reading.column: reading for reading in found}


def roles(settings: Settings) -> dict[str, Reading]:
    """The columns that have a job other than a feature's. A later role replaces an earlier one."""
    named = (
        Reading(settings.person or "", "person", "keeps a person's rows together"),
        Reading(settings.time or "", "time", "orders the rows"),
        Reading(settings.weight or "", "weight", "weighs each row"),
        Reading(settings.incumbent or "", "incumbent", "the system in use"),
    )
    found = [reading for reading in named if reading.column]

    def source(name: str, detail: str) -> str:
        return f"gives {name}; {detail}" if name in settings.derive else detail

    for name in settings.protected:
        found.append(Reading(settings.source_of(name), "protected", source(name, "reported only")))
    for name in settings.sensitive:
        found.append(Reading(settings.source_of(name), "sensitive", source(name, "limited")))
    detail = source(settings.target, f"{settings.favourable!r} is favourable")
    found.append(Reading(settings.source_of(settings.target), "label", detail))
    return {reading.column: reading for reading in found}
