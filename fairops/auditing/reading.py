"""From a table of decisions or scores to its audit. Values are read as `tune` reads them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..fairness.rates import Floats, Ints
from ..model import coerce
from ..model.groups import BLANK
from ..population.attributes import ValueRules
from ..population.filters import otherwise_notes
from ..population.grouping import Division, divide_rows
from ..population.labels import read_labels
from ..population.population import Population, read_population
from ..population.twins import merge_advice
from ..tables.cells import located
from ..tables.content import Contents
from ..tables.missing import blank_missing
from ..tables.parsing import ColumnParser
from ..tables.reading import as_table, read_table, require_named
from ..tables.records import fold
from ..tables.source import locate
from . import tally
from .breakdown import Membership, break_down
from .request import Request
from .result import Audit
from .scores import Cut, sweep
from .tally import MISSING, Decided

MOST_GROUPS = 500  # a limit compares every pair
_ANSWER = re.compile(r"decision|score|probability|reason.*", re.IGNORECASE)


def audit_table(request: Request, frame: Any = None) -> Audit:
    """Audit a pandas or polars `frame`, or else the table that the request names."""
    notes: list[str] = []
    request, table = _load(request, frame, notes)
    # Different people with equal features get equal answers from a model.
    answers = [name for name in table if _ANSWER.fullmatch(name)]
    population = read_population(
        Contents(ColumnParser(table, request.decimal)),
        request,
        target=request.target,
        favourable=request.target_favourable,
        has_roles=[*map(request.source_of, request.roles), *answers],
        repeats=request.count,
        need_both=False,
    )
    notes += population.notes
    notes += population.strata.coverage.stratum_caveats if population.strata else ()
    parser, mass = population.parser, tally.mass(population.groups)
    if request.target and not (population.outcomes == 1).any():
        # Unlike a decision that nobody got, this is far likelier a slip than a fact.
        raise InputError(
            f"No row has the favourable value {request.target_favourable!r} in "
            f"{request.target!r}. Check --target-favourable."
        )

    if request.score:
        scores = _read_scores(parser, request.score)
        cut = Cut.of(scores, mass, request.cutoff, request.approve, request.lower_is_better)
        decisions = cut.decide(scores)
    else:
        decisions = _read_decisions(parser, request, notes)[None]

    memberships = _divide(population, request, notes)
    rows = Decided(decisions, population.outcomes, population.groups)
    breakdowns = tuple(
        break_down(rows, membership, request.confidence) for membership in memberships
    )
    cutoffs = None
    if request.score:
        cutoffs = sweep(scores, mass, cut, breakdowns)
        if _runs_backwards(rows):
            advice = "Leave out" if request.lower_is_better else "If low scores are good, add"
            notes.append(
                f"The score favours those with the worse outcome. {advice} --lower-is-better."
            )
    stratum_values = _stratum_values(population, request)
    return Audit(request, rows, breakdowns, cutoffs, tuple(notes), stratum_values)


def _stratum_values(population: Population, request: Request) -> Division | None:
    if not request.within:
        return None
    rule = ValueRules.of(request, population.table).group(request.within)
    return divide_rows(population.parser.table_for([rule]), [rule])[0]


def _load(request: Request, frame: Any, notes: list[str]) -> tuple[Request, pd.DataFrame]:
    """The table, and the request without what its pipeline says of columns that are not there."""
    if frame is None and not (request.data or request.download):
        raise InputError("There is no table to audit. Name its file.")

    def columns(roles: Sequence[str]) -> list[str]:
        return [*map(request.source_of, roles), *request.keep_rows, *request.drop_rows]

    named = columns(request.roles)
    table = (
        read_table(locate(request), named, header=request.header)
        if frame is None
        else as_table(frame, named)
    )
    may_lack = request.target_is_optional and not request.needs_outcomes
    if may_lack and request.target and request.source_of(request.target) not in table:
        notes.append(f"The table has no {request.target!r}, so there are no error rates.")
        request = request.model_copy(update={"target": None, "target_favourable": None})
    require_named(table, columns(request.roles))
    present = tuple(f"{fold(name)}=" for name in table)
    unused = [
        code
        for code in request.optional_missing
        if "=" in code and not fold(code).startswith(present)
    ]
    return request, blank_missing(table, [code for code in request.missing if code not in unused])


def _divide(population: Population, request: Request, notes: list[str]) -> list[Membership]:
    """Each sensitive column, then their intersection. Limits apply where they would in `tune`."""
    attributes = [division.grouping.attributes[0] for division in population.attributes]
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

    memberships = [
        _membership(division, [division], limited=not request.intersect) for division in singles
    ]
    # An intersection that is only reported need not have a reference.
    named = references if len(references) == len(attributes) else None
    (crossed,) = (
        population.divisions if request.intersect else pooled(intersect=True, references=named)
    )
    # A value that its own column pools may still name an intersection.
    return [*memberships, _membership(crossed, population.attributes, limited=request.intersect)]


def _membership(division: Division, singles: Sequence[Division], limited: bool) -> Membership:
    """The division as an audit shows it. `singles` give each column's spelling of its values."""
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
    spellings = [
        dict(zip(single.grouping.members, single.grouping.names, strict=False))
        for single in singles
    ]
    members = [
        tuple(spelt[(key,)] for spelt, key in zip(spellings, member, strict=True))
        for member in grouping.members
    ]
    if grouping.pooled:
        members.append((grouping.names[-1],) * len(singles))
    return Membership(
        columns=tuple(attribute.name for attribute in grouping.attributes),
        members=tuple(members),
        codes=division.codes,
        limited=limited,
        pooled=tuple(name for name, _ in division.pooled),
        pool_codes=division.pool_codes,
        reference=grouping.reference,
        unknown=tuple((column, text) for column, text, _ in division.unknown),
    )


def _read_scores(parser: ColumnParser, column: str) -> Floats:
    mend = " --score takes a column of numbers. Name a code for no score with --missing."
    with located(parser.table, mend):
        scores = coerce.numbers(parser.plain(column, "number").to_numpy(), column)
    if len(np.unique(scores[~np.isnan(scores)])) < 2:
        raise InputError(f"--score {column!r} has under two values, so no cut-off divides it.")
    return scores


def _read_decisions(parser: ColumnParser, request: Request, notes: list[str]) -> Ints:
    assert request.decision is not None and request.favourable is not None
    rule = ValueRules.of(request).label(request.decision)
    table = parser.table_for([rule])
    labels = read_labels(table, rule, request.favourable, need_both=False)
    notes += otherwise_notes(parser, [rule])
    return np.where(labels.is_known, labels.is_favourable, MISSING)


def _runs_backwards(rows: Decided) -> bool:
    """Whether favourable decisions go with unfavourable outcomes, by the odds ratio."""
    cells = rows.count([]).overall
    return bool(cells[1, 1] * cells[0, 0] < cells[1, 0] * cells[0, 1])
