"""Live selection rates against the limits, by a test that stays valid however often it is read.

For each inequality, the evidence is its groups' likelihood averaged over a prior, divided by
its maximum over the rates that keep the inequality. While the true rates keep it, that is at most
a martingale of mean 1, so by Ville's inequality it ever reaches 1 / error with probability at most
`error`. The error level is divided among the inequalities, and the points that a test starts from.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import numpy as np

from ...fairness.constraints import Constraints, Event
from ...fairness.counts import Counts
from ...fairness.limits import Limit, measure, widest_gaps
from ...fairness.rates import NO_OUTCOME, Floats, Ints, divide
from ...model.groups import Grouping
from ...model.schema import Schema
from .counters import Tallies
from .release import Json, Release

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
    release: Release, tallies: Tallies, snapshots: Iterable[tuple[int, Tallies]] = ()
) -> Json:
    """The answer of /fairness. `snapshots` are earlier tallies, each with its number."""
    schema, certificate = release.model.schema, release.certificate
    confidence, counts = certificate["confidence"], _counts(schema, tallies)
    limits = [Limit.parse(entry["limit"]) for entry in certificate["limits"]]
    watched = [limit for limit in limits if not limit.needs_outcomes]
    certified = [
        [
            certificate["groups"].get(own.name, {}).get(g, {}).get("selection_rate")
            for g in own.names
        ]
        for own in schema.groupings
    ]
    breaches: dict[Limit, dict[Any, Json]] = {limit: {} for limit in limits}
    for number, before in [(0, [0 * tally for tally in tallies]), *snapshots] if watched else ():
        since = _counts(schema, [now - then for now, then in zip(tallies, before, strict=True)])
        # These shares of the error level add up to 1 over all numbers, and the start has half.
        error = (1 - confidence) / (number + 1) / (number + 2)
        for limit, cut, stratum in _broken(watched, since, certified, error):
            live = _figure(widest_gaps(limit.metric, since).values[cut, stratum])
            own = breaches[limit]
            own[cut, stratum] = own[None] = {"last_rows": since.rows, "live": live}
    # The smallest group of each stratum.
    least = counts.cells[-1, bool(counts.strata) :, 1:].sum(axis=(2, 3)).min(axis=1)

    def status(limit: Limit, breach: Json | None, rows: int) -> str:
        if limit.needs_outcomes:
            return "needs_outcomes"
        return "breached" if breach else "ok" if rows >= MIN_ROWS else "not_enough_data"

    def parts(limit: Limit, shown: Json) -> Iterator[Json]:
        then = {(part["stratum"], part["tier"]): part["estimate"] for part in shown["parts"]}
        live = widest_gaps(limit.metric, counts).values
        for (at, name), cut in product(enumerate(counts.strata or [None]), range(counts.cuts)):
            tier, breach = cut + 1 if counts.cuts > 1 else None, breaches[limit].get((cut, at))
            yield {
                "stratum": name,
                "tier": tier,
                "status": status(limit, breach, least[at]),
                "live": _figure(live[cut, at]),
                "certified": then.get((name, tier)),
                "breach": breach,
            }

    def entry(limit: Limit, shown: Json) -> Json:
        found = status(limit, breaches[limit].get(None), least.min())
        return {
            "limit": str(limit),
            "status": found,
            "live": _figure(measure(limit.metric, counts)),
            "certified": shown["estimate"],
            "breach": breaches[limit].get(None),
            "explanation": _MEANINGS[found].format(level=f"{100 * confidence:g}%"),
            "parts": list(parts(limit, shown)) if counts.strata or counts.cuts > 1 else [],
        }

    entries = list(map(entry, limits, certificate["limits"]))
    found = {each["status"] for each in entries}
    return {
        "status": next((each for each in ("breached", "ok") if each in found), "not_enough_data"),
        "rows": counts.rows,
        "within": schema.strata.name if schema.strata else None,
        "not_covered_rows": int(tallies[0][-1].sum()) if schema.strata else 0,
        "confidence": confidence,
        "limits": entries,
        "groupings": list(map(_grouping, schema.groupings, certified, tallies)),
        "model": release.identity,
    } | ({"note": _WEIGHTED_NOTE} if release.is_weighted else {})


def _counts(schema: Schema, tallies: Tallies) -> Counts:
    lines = np.concatenate([tallies[0].sum(axis=1)[:, None], *(t[:, :-2] for t in tallies)], 1)
    lines = np.concatenate([lines.sum(axis=0)[None], lines[:-1]])
    # The strictest cut-off admits those who passed them all.
    favoured = np.moveaxis(lines[..., :0:-1].cumsum(axis=-1), -1, 0)
    cells = np.zeros((*favoured.shape, 3, 2), np.int64)
    cells[..., NO_OUTCOME, :] = np.stack([lines.sum(axis=-1) - favoured, favoured], -1)
    return Counts(
        cells,
        tuple(len(grouping.names) for grouping in schema.groupings),
        tuple(grouping.reference for grouping in schema.groupings),
        schema.strata.names if schema.strata else (),
    )


def _broken(
    limits: list[Limit], counts: Counts, certified: list[Any], error: float
) -> Iterator[tuple[Limit, int, int]]:
    """Each limit that the counts refute, with the cut-off and the stratum where they do."""

    def centre(event: Event) -> float | None:
        is_whole = not event.stratum and event.cut == counts.cuts - 1
        return certified[event.grouping or 0][event.group] if is_whole else None

    pairs = Constraints.on(limits, counts)
    evidence = log_evidence(pairs, *pairs.tally(counts), list(map(centre, pairs.events)))
    for own in pairs.peers:
        if evidence[own.rows].max() > math.log(len(pairs.high) / error):
            yield limits[own.limit], own.cut, own.stratum


def log_evidence(pairs: Constraints, hits: Ints, rows: Ints, centres: list[Any]) -> Floats:
    """Against each inequality; minus infinity where the rates seen keep it."""
    misses = rows - hits
    mixed = np.array(list(map(_log_mixture, hits, misses, centres)))

    def against(events: Ints, rates: Floats) -> Floats:
        with np.errstate(divide="ignore"):  # under a floor of 1, one refusal is proof
            best = hits[events] * np.log(rates) + misses[events] * np.log1p(-rates)
        return np.asarray(mixed[events] - best)

    # The likelihood is log-concave and peaks outside, so its maximum is on the boundary.
    is_past = pairs.excess(divide(hits, rows)) > 0
    evidence = np.full(len(is_past), -np.inf)
    floors, past = is_past & ~pairs.is_pair, is_past & pairs.is_pair
    evidence[floors] = against(pairs.low[floors], -pairs.bound[floors])
    if not past.any():
        return evidence

    # For a pair, there low = scale * high - bound. Halve the range of high by the slope's sign.
    both = np.stack([pairs.high[past], pairs.low[past]])
    scale, bound = pairs.scale[past], pairs.bound[past]
    left, right = bound / scale, np.ones(len(scale))
    for _ in range(_HALVINGS):
        high = (left + right) / 2
        rates = np.stack([high, scale * high - bound])
        slopes = hits[both] / rates - misses[both] / (1 - rates)
        rises = slopes[0] + scale * slopes[1] > 0
        left, right = np.where(rises, high, left), np.where(rises, right, high)
    evidence[past] = against(both, rates).sum(axis=0)
    return evidence


def _log_mixture(hits: int, misses: int, centre: float | None) -> float:
    """Half the prior is Jeffreys'. Half is near the certified rate, to see small shifts sooner."""

    def log_beta(a: float, b: float) -> float:
        return math.lgamma(a + 0.5) + math.lgamma(b + 0.5) - math.lgamma(a + b + 1)

    near = (0, 0) if centre is None else (_PRIOR_ROWS * centre, _PRIOR_ROWS * (1 - centre))
    halves = [log_beta(a + hits, b + misses) - log_beta(a, b) for a, b in ((0, 0), near)]
    return float(np.logaddexp.reduce(halves)) - math.log(2)


def _grouping(grouping: Grouping, certified: list[float | None], tally: Ints) -> Json:
    rows, favoured = tally.sum(axis=(0, 2)).tolist(), tally[..., 1:].sum(axis=(0, 2))
    return {
        "name": grouping.name,
        "reference": None if grouping.reference is None else grouping.names[grouping.reference],
        "groups": [
            {
                "name": name,
                "rows": rows[code],
                "selection_rate": _figure(divide(favoured[code], rows[code])),
                "certified_rate": certified[code],
            }
            for code, name in enumerate(grouping.names)
        ],
        "unseen_rows": rows[-2],
        "unknown_rows": rows[-1],
    }


def _figure(value: Any) -> float | None:
    return None if math.isnan(value) else float(value)
