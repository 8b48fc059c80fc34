"""From a table of decisions or scores to its audit. Values are read as `tune` reads them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..fairness.counts import Bools, Floats, Groups, Ints
from ..model import coerce
from ..population.attributes import ValueRules
from ..population.filters import otherwise_notes, passes_filters, unmatched_values
from ..population.labels import read_labels
from ..population.people import find_people
from ..population.weights import read_weights
from ..tables.cells import located, place
from ..tables.missing import blank_missing
from ..tables.parsing import ColumnParser
from ..tables.provenance import provenance
from ..tables.reading import as_table, read_table, require_named
from ..tables.records import fold
from ..tables.source import locate
from .figures import Membership, break_down
from .memberships import divide
from .request import Request
from .result import Audit
from .scores import Cut, sweep
from .tally import MISSING, Decided

_ANSWER = re.compile(r"decision|score|probability|reason.*", re.IGNORECASE)
_MOST_DECISIONS = 10**12  # sums of counts stay exact in floating point


def audit_table(request: Request, frame: Any = None) -> Audit:
    """Audit a pandas or polars `frame`, or else the table that the request names."""
    notes: list[str] = []
    request, table = _load(request, frame, notes)
    rules = ValueRules(request.derive, request.merge, request.keep_group, request.missing)
    notes += [*provenance(table).notes, *unmatched_values(table, request), *rules.unmatched(table)]
    parser = _chosen_rows(ColumnParser(table, request.decimal), request, notes)
    repeats = _read_counts(parser, request.count)
    weights = read_weights(parser, request.weight) if request.weight else None
    mass = repeats if weights is None else repeats * weights

    if request.score:
        scores = _read_scores(parser, request.score)
        cut = Cut.of(scores, mass, request.cutoff, request.approve, request.lower_is_better)
        decisions = cut.decide(scores)
    else:
        decisions = _yes_or_no(parser, rules, request.decision, request.favourable, "decision")
    outcomes = _read_outcomes(parser, rules, request)

    memberships = divide(parser, rules, request, repeats, notes)
    notes += otherwise_notes(parser, map(rules.label, request.roles))
    people = _find_people(parser, request, memberships, decisions, notes)
    rows = Decided(decisions, outcomes, repeats, weights, people)
    breakdowns = tuple(break_down(rows, each, request.confidence) for each in memberships)
    if not request.score:
        return Audit(request, rows, breakdowns, None, tuple(notes))
    if _runs_backwards(rows):
        mend = "Leave out" if request.lower_is_better else "If low scores are good, add"
        notes.append(f"The score favours those with the worse outcome. {mend} --lower-is-better.")
    return Audit(request, rows, breakdowns, sweep(scores, mass, cut, breakdowns), tuple(notes))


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
    if table.empty:
        raise InputError("The table has a header but no rows.")
    present = tuple(f"{fold(name)}=" for name in table)
    unused = [c for c in request.optional_missing if "=" in c and not fold(c).startswith(present)]
    return request, blank_missing(table, [c for c in request.missing if c not in unused])


def _chosen_rows(parser: ColumnParser, request: Request, notes: list[str]) -> ColumnParser:
    def narrowed(parser: ColumnParser, kept: Bools, why: str) -> ColumnParser:
        if kept.all():
            return parser
        if not kept.any():
            raise InputError(f"No row is left: all {len(kept):,} {why}.")
        notes.append(f"Left out {(~kept).sum():,} of {len(kept):,} rows, which {why}.")
        return parser.among(kept)

    parser = narrowed(parser, passes_filters(parser, request), "do not pass the filter")
    if request.weight:
        parser = narrowed(parser, read_weights(parser, request.weight) > 0, "have a weight of 0")
    if request.count:
        parser = narrowed(parser, _read_counts(parser, request.count) > 0, "have a count of 0")
    return parser


def _read_counts(parser: ColumnParser, column: str | None) -> Ints:
    if column is None:
        return np.ones(len(parser.table), np.int64)
    counts = read_weights(parser, column, "--count")
    if (broken := counts % 1 != 0).any():
        first = place(parser.table, int(np.argmax(broken))).lower()
        raise InputError(
            f"--count {column!r} is not a whole number on {first}. If these are sampling weights, "
            "give them with --weight."
        )
    if counts.sum() > _MOST_DECISIONS:
        raise InputError(f"--count {column!r} adds up to over {_MOST_DECISIONS:,} decisions.")
    return counts.astype(np.int64)


def _read_scores(parser: ColumnParser, column: str) -> Floats:
    mend = " --score takes a column of numbers. Name a code for no score with --missing."
    with located(parser.table, mend):
        scores = coerce.numbers(parser.plain(column, "number").to_numpy(), column)
    if len(np.unique(scores[~np.isnan(scores)])) < 2:
        raise InputError(f"--score {column!r} has under two values, so no cut-off divides it.")
    return scores


def _yes_or_no(
    parser: ColumnParser, rules: ValueRules, name: str | None, favourable: str | None, key: str
) -> Ints:
    assert name is not None and favourable is not None
    rule = rules.label(name)
    labels = read_labels(parser.table_for([rule]), rule, favourable, need_both=False, key=key)
    return np.where(labels.is_known, labels.is_favourable, MISSING)


def _read_outcomes(parser: ColumnParser, rules: ValueRules, request: Request) -> Ints | None:
    if request.target is None:
        return None
    outcomes = _yes_or_no(parser, rules, request.target, request.target_favourable, "target")
    if not (outcomes == 1).any():
        # Unlike a decision that nobody got, this is far likelier a slip than a fact.
        raise InputError(
            f"No row has the favourable value {request.target_favourable!r} in "
            f"{request.target!r}. Check --target-favourable."
        )
    return outcomes


def _find_people(
    parser: ColumnParser,
    request: Request,
    memberships: Sequence[Membership],
    decisions: Ints,
    notes: list[str],
) -> Ints | None:
    """Copies stay in the rates, which a reader can then count in the file, but add no evidence."""
    if request.count:
        return None
    singles = memberships[: len(request.sensitive)]
    groups = Groups(
        np.column_stack([each.codes for each in singles]),
        request.sensitive,
        tuple(tuple(name for (name,) in each.members) for each in singles),
    )
    # Different people with equal features get equal answers from a model.
    answers = [name for name in parser.table if _ANSWER.fullmatch(name)]
    skip = {*map(request.source_of, request.roles), *answers} - {request.person}
    found = find_people(parser, groups, decisions == 1, person=request.person, skip=skip)
    if found.codes is not None:
        ways = [f"by {' and '.join(found.columns)}"] * bool(found.columns)
        ways += [f"with {found.is_copy.sum():,} copies of other rows"] * bool(found.is_copy.any())
        notes.append(
            f"These are {found.codes.max() + 1:,} people, {' and '.join(ways)}. Every row enters "
            "the rates, and each person's rows count as one in the intervals."
        )
    return found.codes


def _runs_backwards(rows: Decided) -> bool:
    """Whether favourable decisions go with unfavourable outcomes, by the odds ratio."""
    cells = rows.count([]).overall
    return bool(cells[1, 1] * cells[0, 0] < cells[1, 0] * cells[0, 1])
