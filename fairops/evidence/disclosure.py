"""Which groups' rates may be published, so that no rate of a few people can be worked out.

Leaving out the small rate is not enough: it is the group's overall rate less its other one, or
everyone's rate less the other groups'. A rate is a sum of decisions over a cell of people, so it
can be worked out exactly where its cell is a linear combination of the published cells. This is
the complementary cell suppression of official statistics, done greedily.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ..fairness.constraints import Event
from ..fairness.counts import Counts
from ..fairness.groups import Groups
from ..fairness.limits import Limit
from ..fairness.rates import NO_OUTCOME, RATES, Bools, Ints, Rate
from ..model.encoder import MIN_ROWS

_ROUNDING = 1e-6  # a smaller squared distance from the published cells' span is 0


def publishable(
    labels: Ints, limited: Groups, protected: Groups, first: Collection[Rate] = ()
) -> set[Event]:
    """The rates that may be published together, of rows that are one person each.

    Groupings are numbered through `limited` and then `protected`. Where one of two rates must go,
    the limited groupings' `first` conditions stay, then selection rates, then larger groups.
    Everyone's rates together count as public, since the objective all but gives them.
    """
    codes = np.column_stack([limited.codes, protected.codes])
    cells = {
        Event(grouping, group, given): np.flatnonzero(
            (codes[:, grouping] == group) & _among(labels, given)
        )
        for grouping, names in enumerate((*limited.names, *protected.names))
        for group in range(len(names))
        for given in RATES.values()
    }
    large = [event for event, people in cells.items() if len(people) >= MIN_ROWS]
    secrets = list(_secrets(cells, codes, labels))
    if not secrets:
        return set(large)

    def precedence(event: Event) -> tuple[bool, bool, bool, int]:
        is_limited = (event.grouping or 0) < len(limited.names)
        is_tested = is_limited and event.rate in first
        return not is_tested, event.rate.needs_outcomes, not is_limited, -len(cells[event])

    large.sort(key=precedence)
    totals = [np.flatnonzero(labels == outcome) for outcome in range(3)]
    kept = _greedy(totals, [cells[event] for event in large], secrets, len(labels))
    return {event for event, is_kept in zip(large, kept, strict=True) if is_kept}


def storable(counts: Counts, limits: Sequence[Limit]) -> Counts:
    """The counts without the labels of any grouping in which a few people share a group and label.

    Its rows move to a third label, which only selection rates take in. A limit on error rates
    needs the labels, so then they stay.
    """
    if any(limit.needs_outcomes for limit in limits):
        return counts
    hidden = np.zeros(counts.cells.shape[2], bool)
    for grouping, table in enumerate(counts.unweighted.tables):
        sizes = table[:, :NO_OUTCOME].sum(axis=2)
        hidden[counts.lines(grouping)] = ((sizes > 0) & (sizes < MIN_ROWS)).any()

    def unlabelled(cells: Any) -> Any:
        if cells is None:
            return None
        moved = np.zeros_like(cells)
        moved[..., NO_OUTCOME, :] = cells.sum(axis=-2)
        return np.where(hidden[:, None, None], moved, cells)

    parts = {name: unlabelled(getattr(counts, name)) for name in ("cells", "plain", "squares")}
    return replace(counts, clustering=None, **parts)


def _among(labels: Ints, rate: Rate) -> Bools:
    return np.asarray((labels == rate.among.outcome) | (rate.among.outcome is None))


def _secrets(cells: Mapping[Event, Ints], codes: Ints, labels: Ints) -> Iterator[Ints]:
    """Each small cell, and what the large ones leave over if that is still a few people."""
    small: dict[tuple[int, Rate], list[Ints]] = {}
    for event, people in cells.items():
        if 0 < len(people) < MIN_ROWS:
            small.setdefault((event.grouping or 0, event.rate), []).append(people)
    for (grouping, given), own in small.items():
        unknown = np.flatnonzero((codes[:, grouping] < 0) & _among(labels, given))
        remainders = np.concatenate(own), np.concatenate([*own, unknown])
        yield from (people for people in (*own, *remainders) if len(people) < MIN_ROWS)


def _greedy(
    public: Sequence[Ints], wanted: Sequence[Ints], secrets: Sequence[Ints], rows: int
) -> list[bool]:
    """Whether each wanted cell can join those before it and leave every secret outside their span.

    Eliminating a cell from the Gram matrix leaves, on its diagonal, each other cell's squared
    distance from the span of those eliminated.
    """
    cells = [*public, *wanted, *secrets]
    starts = np.cumsum([0, *map(len, cells)])
    members = sparse.csr_array(
        (np.ones(starts[-1]), np.concatenate(cells), starts), shape=(len(cells), rows)
    )
    gram = (members @ members.T).toarray()
    secret = slice(len(public) + len(wanted), None)
    kept = []
    for position in range(len(public) + len(wanted)):
        column, safe = gram[position].copy(), True
        if column[position] > _ROUNDING:
            before = gram.diagonal()[secret]
            after = before - column[secret] ** 2 / column[position]
            safe = position < len(public) or not ((before > _ROUNDING) & (after <= _ROUNDING)).any()
            if safe:
                gram -= np.outer(column, column / column[position])
        kept.append(safe)
    return kept[len(public) :]
