"""What stands beside a verdict, in the report and the terminal: whom and what it does not cover."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ..config.settings import Settings
from ..evidence.certificate import Certificate
from ..fairness.rates import SELECTION
from ..model.encoder import MIN_ROWS
from ..model.model import Model
from ..population.dataset import Coverage, Dataset
from .changes import Changes
from .wording import Remark, counted, group_name, listed, percent, some

_NAMED = 6
_NEARLY_ALL = 0.9  # a column that tells the group of this share of people is the group


def _evidence(certificate: Certificate, settings: Settings) -> Remark:
    weighted = f" Rates are weighted by {settings.weight}." if settings.weight else ""
    if certificate.evidence_kind == "sealed":
        return Remark(
            "The evidence is sealed rows,",
            f"set aside before training and opened only for this test.{weighted}",
        )
    return Remark(
        "The evidence is cross-fitted:",
        "each person was scored by models that were not trained on them. A guarantee from it is "
        f"approximate, and checked by simulation.{weighted}",
    )


def caveats(
    settings: Settings, dataset: Dataset, certificate: Certificate, changes: Changes
) -> Iterator[Remark]:
    yield _evidence(certificate, settings)
    people = certificate.counts.rows
    tables = certificate.counts.unweighted.tables
    for position, grouping in enumerate(dataset.schema.groupings):
        comparison, coverage = changes.limited[position], dataset.coverage[position]
        if coverage.is_proxy:
            yield Remark(
                f"By {grouping.name}, the groups are estimates.",
                "A certificate by a proxy is not one by the real groups, whose gap can be much "
                "wider.",
            )
        if (reference := certificate.counts.reference(position)) is not None:
            name = group_name(grouping.name, grouping.names[reference])
            yield Remark(
                f"By {grouping.name}, the limit is one-sided:",
                f"it concerns only groups that fall below {name}.",
            )
        if coverage.pool:
            pooled = _how_many(int(tables[position][-1].sum()), people)
            yield Remark(
                f"By {grouping.name}, the limit covers a pool, and not its members:",
                f"{_members(coverage)}, with {pooled}. Any one of them may be further "
                "from the others than the limit allows.",
            )
        if coverage.unknown_rows:
            spelt = some([repr(spelling) for spelling in coverage.unknown_spellings], 6)
            fate = f" Taken as unknown: {spelt}." if spelt else ""
            if not math.isnan(rate := comparison.unknown_rate):
                fate = f" Of them, {percent(rate)} get a favourable decision.{fate}"
            yield Remark(
                f"By {grouping.name}, the group is unknown",
                f"for {_how_many(comparison.unknown, people)}. No limit covers them.{fate}",
            )
    if certificate.looks > 1:
        yield Remark(
            f"This is look {certificate.looks} at these people.",
            "The confidence is that of one look: each further run on them adds to the chance of "
            "a false certificate.",
        )


def _members(coverage: Coverage) -> str:
    named = [group_name(coverage.grouping, name) for name in coverage.pooled[:_NAMED]]
    unnamed = coverage.pooled_groups - len(named)
    return listed(named + [counted(unnamed, "more group" if named else "group")] * (unnamed > 0))


def _how_many(part: int, people: int) -> str:
    if part < MIN_ROWS:
        return f"fewer than {MIN_ROWS} of the people tested"
    return f"{part:,} of the people tested ({percent(part / people)})"


def use_of_group(model: Model, dataset: Dataset) -> Iterator[Remark]:
    """Never more blind than is true: leaving out the sensitive column does not hide the group."""
    rule = model.rule
    telling = {
        coverage.grouping: [each for each in coverage.giveaways if each.column in model.columns]
        for coverage in dataset.coverage
    }
    copies = [each.column for own in telling.values() for each in own if each.share >= _NEARLY_ALL]
    if rule.reads_group:
        yield Remark("The model reads each person's group", "when it decides.")
    elif copies:
        yield Remark("The model reads the group under another name:", f"{listed(copies)}.")
    elif rule.estimates_group:
        yield Remark(
            "The model reads no sensitive column, but estimates the group",
            "from the other columns, and adjusts its decision by that estimate.",
        )
    elif model.method == "baseline":
        yield Remark("The model reads no sensitive column,", "though others can stand in for one.")
    else:
        yield Remark(
            "The model reads no sensitive column,",
            "and has no separate estimate of the group. It was trained with the groups known, so "
            "it can narrow their gap through columns that go with the group.",
        )
    for grouping, own in telling.items():
        if own and not rule.reads_group:
            told = [f"{each.column} for {percent(each.share)} of people" for each in own]
            yield Remark(
                f"It does read what gives some people's {grouping} away:",
                f"{some(told, _NAMED)}. To leave a column out, use `--drop`.",
            )
    if rule.randomised:
        yield Remark(
            "The model is randomised:",
            "a repeatable draw picks which of several classifiers decides for each person.",
        )


def approval(certificate: Certificate) -> Remark:
    share = certificate.objective.approve
    own, baseline = (
        percent(float(SELECTION.of(counts.overall)))
        for counts in (certificate.counts, certificate.unconstrained)
    )
    aim = (
        f" It aims at {100 * share:.3g}% with one fixed rule for each person, so the "
        "share moves if the applicants change. The share is not certified."
        if share
        else ""
    )
    return Remark(
        f"In all, {own} get a favourable decision,", f"against {baseline} from the baseline.{aim}"
    )
