"""Live selection rates against the limits, by a test that stays valid however often it is read.

For each inequality, the evidence is the two groups' likelihood averaged over a prior, divided by
its maximum over the rates that keep the inequality. While the true rates keep it, that is at most
a martingale of mean 1, so by Ville's inequality it ever reaches 1 / error with probability at most
`error`. The error level is divided among the inequalities, and the points that a test starts from.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...fairness.constraints import Constraints
from ...fairness.counts import Counts
from ...fairness.groups import References
from ...fairness.limits import Limit, measure
from ...fairness.rates import Floats, Ints, divide

MIN_ROWS = 100  # in every group, before finding no breach is called `ok`
_PRIOR_ROWS = 100
_HALVINGS = 40

_MEANINGS = {
    "ok": "The decisions since this service started show no breach that chance could not explain.",
    "breached": "The latest decisions break the limit, with {level} "
    "confidence. The people being scored may differ from those that the model was tested on.",
    "not_enough_data": f"Some group has fewer than {MIN_ROWS} decisions so far. Only rows that "
    "carry the sensitive columns count.",
    "needs_outcomes": "This limit is about true outcomes, which a service never sees. Once they "
    "are known, check it with `fairops check` or `fairops audit`.",
}
_WEIGHTED_NOTE = (
    "The certified rates are those of the weighted population. Live rows each count once, so they "
    "can differ from those rates unless the people being scored are like that population."
)


def report(
    certificate: dict[str, Any],
    tallies: list[Ints],
    snapshots: Iterable[tuple[int, list[Ints]]] = (),
) -> dict[str, Any]:
    """`tallies` has, for each grouping, rows by [group, decision]; its last two groups are the
    unseen and the unknown, so that a group's code is its index. `snapshots` are earlier tallies."""
    vouched, confidence = certificate["groups"], certificate["confidence"]
    certified = Counts.from_json(certificate["counts"]["model"])
    limits = [Limit.parse(entry["limit"]) for entry in certificate["limits"]]
    watched = [limit for limit in limits if limit.compares_groups and not limit.needs_outcomes]
    centres = [
        [rates["selection_rate"] for rates in groups.values()] for groups in vouched.values()
    ]
    breaches = {}
    for number, before in [(0, [0 * tally for tally in tallies]), *snapshots] if watched else ():
        since = _counts(
            [now - then for now, then in zip(tallies, before, strict=True)], certified.references
        )
        # These shares of the error level add up to 1 over all numbers, and the start has half.
        for limit in _broken(
            watched, since, centres, (1 - confidence) / (number + 1) / (number + 2)
        ):
            live = _figure(measure(limit.metric, since))
            breaches[limit] = {"last_rows": since.rows, "live": live}
    counts = _counts(tallies, certified.references)
    is_enough = min(table.sum(axis=(1, 2)).min() for table in counts.tables) >= MIN_ROWS
    quiet = "ok" if watched and is_enough else "not_enough_data"

    def entry(limit: Limit, shown: dict[str, Any]) -> dict[str, Any]:
        unbroken = quiet if limit in watched else "needs_outcomes"
        status = "breached" if limit in breaches else unbroken
        return {
            "limit": str(limit),
            "status": status,
            "live": _figure(measure(limit.metric, counts)) if limit in watched else None,
            "certified": shown["estimate"],
            "breach": breaches.get(limit),
            "explanation": _MEANINGS[status].format(level=f"{100 * confidence:g}%"),
        }

    return {
        "status": "breached" if breaches else quiet,
        "rows": counts.rows,
        "confidence": confidence,
        "limits": list(map(entry, limits, certificate["limits"])),
        "groupings": [
            _grouping(name, groups, tallies[position], certified.reference(position))
            for position, (name, groups) in enumerate(vouched.items())
        ],
    } | ({"note": _WEIGHTED_NOTE} if certified.is_weighted else {})


def _counts(tallies: list[Ints], references: References) -> Counts:
    # Parity sums over the labels, so every row may stand under one.
    tables = tuple(tally[:-2, None] for tally in tallies)
    return Counts.of(tallies[0].sum(axis=0)[None], tables, references)


def _broken(limits: list[Limit], counts: Counts, centres: list[Any], error: float) -> list[Limit]:
    pairs = Constraints.on(limits, counts)
    priors = [centres[event.grouping or 0][event.group] for event in pairs.events]
    is_broken = log_evidence(pairs, *pairs.tally(counts), priors) > math.log(
        len(pairs.high) / error
    )
    return [limits[position] for position in pairs.limit[is_broken]]


def log_evidence(pairs: Constraints, hits: Ints, rows: Ints, centres: list[Any]) -> Floats:
    """Against each inequality; minus infinity where the rates seen keep it."""
    misses = rows - hits
    mixed = np.array(list(map(_log_mixture, hits, misses, centres)))
    past = pairs.excess(divide(hits, rows)) > 0
    both = np.stack([pairs.high[past], pairs.low[past]])
    scale, bound = pairs.scale[past], pairs.bound[past]
    # The likelihood is log-concave and peaks outside, so its maximum is on the boundary, where
    # low = scale * high - bound. Halve the range of the high rate by the sign of the slope.
    left, right = bound / scale, np.ones(len(scale))
    for _ in range(_HALVINGS):
        high = (left + right) / 2
        rates = np.stack([high, scale * high - bound])
        slopes = hits[both] / rates - misses[both] / (1 - rates)
        rises = slopes[0] + scale * slopes[1] > 0
        left, right = np.where(rises, high, left), np.where(rises, right, high)
    best = hits[both] * np.log(rates) + misses[both] * np.log1p(-rates)
    evidence = np.full(len(past), -np.inf)
    evidence[past] = (mixed[both] - best).sum(axis=0)
    return evidence


def _log_mixture(hits: int, misses: int, centre: float | None) -> float:
    """Half the prior is Jeffreys'. Half is near the certified rate, to see small shifts sooner."""

    def log_beta(a: float, b: float) -> float:
        return math.lgamma(a + 0.5) + math.lgamma(b + 0.5) - math.lgamma(a + b + 1)

    near = (0, 0) if centre is None else (_PRIOR_ROWS * centre, _PRIOR_ROWS * (1 - centre))
    halves = [log_beta(a + hits, b + misses) - log_beta(a, b) for a, b in ((0, 0), near)]
    return float(np.logaddexp.reduce(halves)) - math.log(2)


def _grouping(
    name: str, vouched: dict[str, Any], tally: Ints, reference: int | None
) -> dict[str, Any]:
    rows = tally.sum(axis=1).tolist()
    return {
        "name": name,
        "reference": None if reference is None else list(vouched)[reference],
        "groups": [
            {
                "name": group,
                "rows": rows[code],
                "selection_rate": _figure(divide(tally[code, 1], rows[code])),
                "certified_rate": rates["selection_rate"],
            }
            for code, (group, rates) in enumerate(vouched.items())
        ],
        "unseen_rows": rows[-2],
        "unknown_rows": rows[-1],
    }


def _figure(value: Any) -> float | None:
    return None if math.isnan(value) else float(value)
