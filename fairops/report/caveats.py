"""What a verdict does not cover, and what the model reads, with the weightiest first."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ..fairness.rates import SELECTION
from ..model.encoder import MIN_ROWS
from ..model.model import Model
from ..population.dataset import Coverage, Dataset
from .groups import STEADY, Panel, RunFigures
from .wording import Remark, counted, group_name, listed, percent, some

_NAMED = 3  # groups or columns, in one sentence
_NEARLY_ALL = 0.9  # by convention, a column that tells this share of people's group is the group
_EVERYONE = 1.0  # the weight of a caveat that concerns every person


def caveats(model: Model, dataset: Dataset, figures: RunFigures) -> list[Remark]:
    """All that a reader should keep in mind beside the verdict, the weightiest first."""
    remarks = [
        *_not_covered(dataset, figures),
        *_unlimited_groups(figures),
        *_reading(model, dataset),
    ]
    return sorted(remarks, key=lambda remark: -remark.weight)


def _unlimited_groups(figures: RunFigures) -> Iterator[Remark]:
    """The gap in each protected column. It weighs as much as its ratio falls short of 1."""
    for panel in figures.protected(SELECTION):
        lines = tuple(line for line in panel.lines if line.people >= STEADY)
        if len(lines) < 2:
            continue
        low, high = Panel("", SELECTION, lines, 0).extremes
        if high.model.estimate:
            ratio = low.model.estimate / high.model.estimate
            yield Remark(
                f"By {panel.grouping}, which has no limit,",
                f"{low.group} is {figures.labels.favoured} at {ratio:.2f} times the rate of "
                f"{high.group}.",
                weight=1 - ratio,
            )


def _not_covered(dataset: Dataset, figures: RunFigures) -> Iterator[Remark]:
    """Whom the verdict does not cover, beyond what its own sentence says."""
    certificate = figures.certificate
    for position, coverage in enumerate(dataset.coverage):
        grouping = coverage.grouping
        if coverage.is_proxy:
            yield Remark(
                f"By {grouping}, the groups are estimates.",
                "The real groups' gap can be much wider.",
                _EVERYONE,
            )
        if (reference := figures.model.counts.reference(position)) is not None:
            name = group_name(grouping, certificate.names[position][reference])
            yield Remark(
                f"By {grouping}, the limit is one-sided:",
                f"it concerns only groups worse off than {name}.",
            )
        yield from _pooled(coverage, "group")
        if coverage.unknown_rows:
            yield _unknown_group(coverage, position, figures)
    if strata := dataset.strata:
        yield from _pooled(strata, "value")
        blank = "is blank, or " if strata.unknown_rows else ""
        yield Remark(
            f"Where {strata.grouping} {blank}is new to the model,",
            "no limit is shown.",
            strata.unknown_share,
        )
    if certificate.looks > 1:
        yield Remark(
            f"This is run {certificate.looks} on this table.",
            "The confidence is that of one: each adds to the chance of a false certificate.",
            weight=1 - certificate.confidence**certificate.looks,
        )


def _unknown_group(coverage: Coverage, position: int, figures: RunFigures) -> Remark:
    people, rate = figures.unknown(position)
    who = f"{people:,}" if people >= MIN_ROWS else f"under {MIN_ROWS}"
    who += " of the people tested"
    if people >= MIN_ROWS and not math.isnan(rate):
        who += f", of whom {percent(rate)} are {figures.labels.favoured}"
    if spelt := some([repr(spelling) for spelling in coverage.unknown_spellings], _NAMED):
        who += f" (taken as unknown: {spelt})"
    return Remark(
        f"By {coverage.grouping}, the group is unknown",
        f"for {who}. No limit is shown for them.",
        coverage.unknown_share,
    )


def _pooled(coverage: Coverage, noun: str) -> Iterator[Remark]:
    if coverage.pool:
        named = [group_name(coverage.grouping, name) for name in coverage.pooled[:_NAMED]]
        if unnamed := coverage.pooled_groups - len(named):
            named.append(counted(unnamed, f"more {noun}" if named else noun))
        yield Remark(
            f"By {coverage.grouping}, the limit is tested for a pool, and not its members:",
            f"{listed(named)}.",
            coverage.pooled_rows / coverage.rows,
        )


def _reading(model: Model, dataset: Dataset) -> Iterator[Remark]:
    """What the model reads of the group. Leaving out the sensitive column does not hide it."""
    rule, read = model.rule, set(model.columns)
    giveaways_by_grouping = {
        coverage.grouping: [giveaway for giveaway in coverage.giveaways if giveaway.column in read]
        for coverage in dataset.coverage
    }
    copies = [
        giveaway.column
        for giveaways in giveaways_by_grouping.values()
        for giveaway in giveaways
        if giveaway.share >= _NEARLY_ALL
    ]
    roles = ("sensitive", "protected")
    unread = [
        reading.column
        for reading in dataset.readings
        if reading.role in roles and reading.column not in read
    ]
    blind = f"The model does not read {listed(unread, 'or')},"
    if score := model.adjusts:
        yield Remark(
            f"fairops cannot see how {score} was made.",
            "If it was trained on these rows, the held-out figures flatter it, and the verdict "
            "may not hold. If it reads the group, so does this model.",
            _EVERYONE / 2,
        )
    if rule.reads_group:
        yield Remark("The model reads each person's group", "when it decides.", _EVERYONE)
    elif copies or not unread:
        under = f"under another name: {listed(copies)}." if copies else "when it decides."
        yield Remark("The model reads the group", under, _EVERYONE)
    elif rule.estimates_group:
        estimates = "but it estimates the group from other columns, and adjusts for it."
        yield Remark(blind, estimates, _EVERYONE)
    else:
        yield Remark(blind, "though other columns can stand in for a group.")
    if personal := [column for column in dataset.personal if column in read]:
        protects = "which a law or a policy may protect."
        yield Remark(f"The model reads {listed(personal)},", protects, _EVERYONE)
    for grouping, giveaways in giveaways_by_grouping.items():
        if giveaways and not (rule.reads_group or copies):
            phrases = [
                f"{giveaway.column} for {giveaway.share:.0%} of people" for giveaway in giveaways
            ]
            yield Remark(
                f"The model reads what gives {grouping} away:",
                f"{some(phrases, _NAMED)}.",
                max(giveaway.share for giveaway in giveaways),
            )
    if rule.randomised:
        yield Remark(
            "The model is randomised:",
            "a repeatable draw picks which of several classifiers decides for each person.",
            _EVERYONE,
        )
