"""Whether any decisions at all could keep a run's limits together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import lil_array

from ..config.settings import Settings
from ..fairness.constraints import Constraints
from ..fairness.counts import Counts
from ..fairness.limits import Limit
from ..fairness.rates import BASE, Floats, Ints

_SHARE_SLACK = 0.01  # held-out rows are approved at about the share asked for, not exactly
_INFEASIBLE = 2  # the status that `linprog` gives
# Times sums by [..., decision], it gives what favouring adds to them.
_FAVOURING = np.array([-1, 1])


class _Inequality(NamedTuple):
    """`factors @ approved[places] <= bound`, where `approved` is the share of each cell."""

    places: Ints
    factors: Floats
    bound: float


def contradiction(truth: Counts, settings: Settings) -> str | None:
    """A sentence on limits that no decisions can keep together, even with every outcome known."""
    limits = list(settings.limits)
    if all(limit.compares_groups for limit in limits):
        return None  # a lottery keeps them all
    shares: Sequence[float | None] = settings.approve or [None]
    for share in shares:
        if _can_hold(limits, truth, share):
            continue
        share = share if _can_hold(limits, truth, None) else None
        for limit in settings.limits:
            others = [other for other in limits if other != limit]
            if not _can_hold(others, truth, share):
                limits = others
        named = " and ".join(f"'{limit}'" for limit in limits)
        if len(limits) > 1:
            named += " together"
        if truth.strata:
            named += " in every stratum"
        or_approve = ", or change --approve" if share else ""
        approving = f" while it approves {100 * share:g}%" if share else ""
        return (
            f"No model can keep {named}{approving}, not even one that knew every outcome, with "
            f"these groups' label rates (about {BASE.of(truth.overall):.0%} are favourable). "
            f"Loosen a limit{or_approve}."
        )
    return None


def _can_hold(limits: Sequence[Limit], truth: Counts, share: float | None) -> bool:
    """Whether a linear programme in the share approved of each [stratum, line, outcome] is solved.

    What is not linear in them, a gap in precision, is left out. So a no is certain, and a yes not.
    """
    mass = truth.cells[-1].sum(axis=-1) / truth.overall.sum()
    places = np.arange(mass.size).reshape(mass.shape)
    inequalities = list(_parts_within_wholes(truth, mass, places))
    if share:
        inequalities.append(_Inequality(places[0, 0], mass[0, 0], share + _SHARE_SLACK))
        inequalities.append(_Inequality(places[0, 0], -mass[0, 0], _SHARE_SLACK - share))
    inequalities += _of_limits(limits, truth, mass, places)

    matrix = lil_array((len(inequalities), mass.size))
    for row, inequality in enumerate(inequalities):
        matrix[row, inequality.places] = inequality.factors
    bounds = [inequality.bound + 1e-9 for inequality in inequalities]
    solved = linprog(np.zeros(mass.size), matrix, bounds, bounds=(0, 1))
    return bool(solved.status != _INFEASIBLE)


def _parts_within_wholes(truth: Counts, mass: Floats, places: Ints) -> Iterator[_Inequality]:
    """Groups, or strata, hold no more of the approved than their total does, nor of the refused."""
    # Each is a total's stratum, with the strata and the lines of its parts.
    divisions: list[tuple[int, Any, Any]] = [
        (stratum, stratum, truth.lines(grouping))
        for stratum in range(len(mass))
        for grouping in range(len(truth.sizes))
    ]
    if truth.strata:
        divisions.append((0, np.arange(1, len(mass)), 0))
    for (stratum, strata, lines), outcome in product(divisions, range(mass.shape[-1])):
        whole, parts = (stratum, 0, outcome), (strata, lines, outcome)
        cells = np.append(places[whole], places[parts])
        factors = np.append(-mass[whole], mass[parts])
        yield _Inequality(cells, factors, 0)
        yield _Inequality(cells, -factors, -factors.sum())


def _of_limits(
    limits: Sequence[Limit], truth: Counts, mass: Floats, places: Ints
) -> Iterator[_Inequality]:
    """The limits' own inequalities, where they are linear in the shares approved."""
    pairs = Constraints.of(limits, truth.sizes, truth.references, len(truth.strata))
    cells = places[pairs.place[1:]]
    event_mass = mass[pairs.place[1:]][..., None]
    # By [event, outcome, decision]. A sum is its value with all refused, plus what approving adds.
    hits, among = (event_mass * mask for mask in pairs.masks())

    def has_fixed_rows(event: int) -> bool:
        return among[event].any() and not (among[event] @ _FAVOURING).any()

    for number, (high, low) in enumerate(zip(pairs.high, pairs.low, strict=True)):
        scale, low_scale, bound = pairs.scale[number], pairs.low_scale[number], pairs.bound[number]
        if not pairs.is_pair[number]:
            terms = (scale - low_scale) * hits[low] - bound * among[low]
            yield _Inequality(cells[low], terms @ _FAVOURING, -terms[:, 0].sum())
        elif has_fixed_rows(high) and has_fixed_rows(low):
            high_terms = scale * hits[high] / among[high, :, 0].sum()
            low_terms = -low_scale * hits[low] / among[low, :, 0].sum()
            terms = np.vstack([high_terms, low_terms])
            both = cells[[high, low]].ravel()
            yield _Inequality(both, terms @ _FAVOURING, bound - terms[:, 0].sum())
