"""The groupings of an audit: each sensitive column, and then their intersection."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ..errors import InputError
from ..model.groups import BLANK
from ..population.attributes import ValueRules
from ..population.grouping import Division, divide_rows
from ..population.population import Population
from ..population.twins import merge_advice
from .figures import Membership
from .request import Request

MOST_GROUPS = 500  # a limit compares every pair


def divide(population: Population, request: Request, notes: list[str]) -> list[Membership]:
    """A limit applies where it would in `tune`: to the population's own divisions."""
    attributes = [each.grouping.attributes[0] for each in population.attributes]
    references = ValueRules.of(request).references(request)
    pooled = partial(
        divide_rows,
        population.parser.table_for(attributes),
        attributes,
        pool_below=request.pool_below,
        repeats=population.groups.repeats,
    )
    singles = pooled(references=references) if request.intersect else population.divisions
    for division in singles:
        if twins := [(old, new) for _, old, new in division.twins]:
            column = division.twins[0][0]
            notes.append(f"In {column}, {merge_advice(column, twins)}")
        if division.coverage.is_proxy:
            notes.append(
                f"The groups by {division.grouping.name} are estimates, and the gap between the "
                "real groups can be much wider."
            )
    if len(singles) == 1:
        return [_membership(singles[0], singles, limited=True)]

    found = [_membership(each, [each], limited=not request.intersect) for each in singles]
    # An intersection that is only reported need not have a reference.
    named = references if len(references) == len(attributes) else None
    (crossed,) = (
        population.divisions if request.intersect else pooled(intersect=True, references=named)
    )
    # A value that its own column pools may still name an intersection.
    return [*found, _membership(crossed, population.attributes, limited=request.intersect)]


def _membership(division: Division, singles: Sequence[Division], limited: bool) -> Membership:
    grouping = division.grouping
    size = len(grouping.names)
    if size > MOST_GROUPS:
        raise InputError(
            f"{grouping.name!r} has {size:,} groups, and an audit takes {MOST_GROUPS}. Derive "
            "bands of a number such as age in a pipeline file, or pool rare groups with "
            "--pool-below 0.01."
        )
    if size < 2:
        held = f"only the group {grouping.names[0]!r}" if size else "no known group"
        mend = " Lower --pool-below." if grouping.pooled else ""
        if unknown := [text for _, text, _ in division.unknown[:5] if text != BLANK]:
            mend += f" Taken as unknown: {', '.join(unknown)}. Keep a real one with --keep-group."
        raise InputError(f"{grouping.name!r} has {held}, so there is nothing to compare.{mend}")
    spellings = [dict(zip(s.grouping.members, s.grouping.names, strict=False)) for s in singles]
    members = [
        tuple(spelt[(key,)] for spelt, key in zip(spellings, member, strict=True))
        for member in grouping.members
    ]
    members += [grouping.names[-1:] * len(singles)] * grouping.pooled
    return Membership(
        columns=tuple(attribute.name for attribute in grouping.attributes),
        members=tuple(members),
        codes=division.codes,
        limited=limited,
        pooled=tuple(name for name, _ in division.pooled),
        reference=grouping.reference,
        unknown=tuple((column, text) for column, text, _ in division.unknown),
    )
