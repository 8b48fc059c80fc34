"""Live selection rates against the limits, by a test that stays valid however often it is read.

Each group's rate gets a confidence sequence: the rates p at which the beta-binomial mixture
(Robbins, 1970) has not grown past 1 / error times the likelihood of p. By Ville's inequality it
ever loses the true rate with probability at most `error`, which is divided among the groups.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...fairness.constraints import Constraints
from ...fairness.counts import Counts, Ints, divide
from ...fairness.limits import Limit, measure

MIN_ROWS = 100  # in every group, before finding no breach is called `ok`

_MEANINGS = {
    "ok": "The decisions since this service started give no evidence of a breach.",
    "breached": "The decisions since this service started break the limit, with {level} "
    "confidence. The people being scored probably differ from those the model was certified on.",
    "not_enough_data": f"Some group has fewer than {MIN_ROWS} decisions so far. Only rows that "
    "carry the sensitive columns count.",
    "needs_outcomes": "This limit is about true outcomes, which a service never sees. Once they "
    "are known, check it with `fairops audit`.",
}


def sequence(hits: int, rows: int, error: float) -> tuple[float, float]:
    """The confidence sequence after `hits` favourable decisions in `rows`, for Jeffreys' prior."""
    if not rows:
        return 0.0, 1.0
    misses = rows - hits
    mixture = math.lgamma(hits + 0.5) + math.lgamma(misses + 0.5) - math.lgamma(rows + 1)
    floor = mixture - math.log(math.pi) + math.log(error)

    def edge(outside: float) -> float:
        inside = hits / rows
        while abs(outside - inside) > 1e-9:
            rate = (inside + outside) / 2
            if hits * math.log(rate) + misses * math.log1p(-rate) > floor:
                inside = rate
            else:
                outside = rate
        return outside

    return edge(0.0), edge(1.0)


def report(certificate: dict[str, Any], tallies: list[Ints]) -> dict[str, Any]:
    """`tallies` has, for each grouping, rows by [group, decision]; its last two groups are the
    unseen and the unknown, so that a group's code is its index."""
    known = [tally[:-2] for tally in tallies]
    error = (1 - certificate["confidence"]) / sum(map(len, known))
    spans = [
        np.array([sequence(hits, misses + hits, error) for misses, hits in tally.tolist()])
        for tally in known
    ]
    level = f"{100 * certificate['confidence']:g}%"
    limits = []
    for certified in certificate["limits"]:
        status, estimate = _judge(Limit.parse(certified["limit"]), known, spans)
        limits.append(
            {
                "limit": certified["limit"],
                "status": status,
                "live": _figure(estimate),
                "certified": certified["estimate"],
                "explanation": _MEANINGS[status].format(level=level),
            }
        )
    statuses = {limit["status"] for limit in limits}
    sealed = certificate["groups"]
    groupings = zip(sealed, tallies, spans, strict=True)
    return {
        "status": next((s for s in ("breached", "ok") if s in statuses), "not_enough_data"),
        "rows": int(tallies[0].sum()),
        "confidence": certificate["confidence"],
        "limits": limits,
        "groupings": [_grouping(name, sealed[name], *live) for name, *live in groupings],
    }


def _judge(limit: Limit, known: list[Ints], spans: list[Any]) -> tuple[str, float]:
    if limit.conditions != (None,):
        return "needs_outcomes", math.nan
    pairs = Constraints.of([limit], [len(tally) for tally in known])
    lower, upper = np.array([spans[event.grouping][event.group] for event in pairs.events]).T
    # Parity sums over the labels, so every row may stand under one.
    tables = tuple(tally[:, None, :] for tally in known)
    estimate = measure(limit.metric, Counts(tables[0].sum(axis=0), tables))
    if (pairs.scale * lower[pairs.high] - upper[pairs.low] > pairs.bound).any():
        return "breached", estimate
    smallest = min(tally.sum(axis=1).min() for tally in known)
    return ("ok" if smallest >= MIN_ROWS else "not_enough_data"), estimate


def _grouping(name: str, sealed: dict[str, Any], tally: Ints, spans: Any) -> dict[str, Any]:
    rows = tally.sum(axis=1).tolist()
    return {
        "name": name,
        "groups": [
            {
                "name": group,
                "rows": rows[code],
                "selection_rate": _figure(divide(tally[code, 1], rows[code])),
                "interval": spans[code].tolist() if rows[code] else None,
                "certified_rate": rates["selection_rate"],
            }
            for code, (group, rates) in enumerate(sealed.items())
        ],
        "unseen_rows": rows[-2],
        "unknown_rows": rows[-1],
    }


def _figure(value: Any) -> float | None:
    return None if math.isnan(value) else float(value)
