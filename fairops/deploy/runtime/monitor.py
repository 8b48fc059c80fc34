"""Live selection rates against the limits, by a test that stays valid however often it is read.

For each inequality, the evidence is its groups' likelihood averaged over a prior, divided by
its maximum over the rates that keep the inequality. While the true rates keep it, that is at most
a martingale of mean 1, so by Ville's inequality it ever reaches 1 / error with probability at most
`error`. The error level is divided among the inequalities, and the points that a test starts from.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...fairness.constraints import Constraints, Event
from ...fairness.counts import Counts, Section
from ...fairness.groups import Unnamed
from ...fairness.limits import Limit, measure, widest_gaps
from ...fairness.rates import NO_OUTCOME, Bools, Floats, Ints, divide
from ...fairness.unnamed import Doubt, UnnamedCounts
from ...model.groups import Grouping
from ...model.schema import Schema
from .counters import Tallies
from .release import Json, Release

MIN_ROWS = 100  # in every group, before finding no breach is called `ok`
_PRIOR_ROWS = 100  # the weight of the certified rate in the prior; the test is valid for any
_HALVINGS = 40  # of a bisection, which finds a rate to within 1e-12

_MEANINGS = {
    "ok": "The decisions since this service started show no breach that chance could not explain.",
    "breached": "The latest decisions break the limit, with {level} "
    "confidence. The people being scored may differ from those that the model was tested on.",
    "in_doubt": "The latest decisions would break the limit if the rows whose group is unknown "
    "were a group. Send each row's sensitive columns, or tune again with --keep-group.",
    "not_enough_data": f"Some group has fewer than {MIN_ROWS} decisions so far. Only rows that "
    "carry the sensitive columns count.",
    "needs_outcomes": "This limit is about true outcomes, which a service never sees. Once they "
    "are known, check it with `fairops check` or `fairops audit`.",
}
_HOW_TO_COVER = "To have the limit cover them, tune again on rows that name them."
_WEIGHTED_NOTE = (
    "The certified rates are those of the weighted population. Live rows each count once, so they "
    "can differ from those rates unless the people being scored are like that population."
)


@dataclass
class _Breaches:
    """Where one limit is refuted. Each entry is from the latest starting point that refutes it."""

    anywhere: Json | None = None
    by_section: dict[Section, Json] = field(default_factory=dict)
    doubts: dict[Unnamed, Doubt] = field(default_factory=dict)


def report(
    release: Release, tallies: Tallies, snapshots: Iterable[tuple[int, Tallies]] = ()
) -> Json:
    """The answer of /fairness. `snapshots` are earlier tallies, each with its number."""
    schema, certificate = release.model.schema, release.certificate
    confidence, named = certificate["confidence"], _named(schema, tallies)
    counts = _counts(schema, named)
    limits = [Limit.parse(entry["limit"]) for entry in certificate["limits"]]
    certified = [_certified_rates(certificate, grouping) for grouping in schema.groupings]
    breaches = {limit: _Breaches() for limit in limits if not limit.needs_outcomes}
    at_start = [np.zeros_like(tally) for tally in tallies]
    starting_points = [(0, at_start), *snapshots] if breaches else []
    for number, before in starting_points:
        since = [now - then for now, then in zip(tallies, before, strict=True)]
        # These shares of the error level add up to 1 over all numbers, and the start has half.
        error = (1 - confidence) / (number + 1) / (number + 2)
        _add_breaches(breaches, schema, since, certified, error)

    entries = [
        _entry(limit, shown, counts, breaches.get(limit, _Breaches()), confidence)
        for limit, shown in zip(limits, certificate["limits"], strict=True)
    ]
    statuses = {entry["status"] for entry in entries}
    by_urgency = [status for status in ("breached", "in_doubt", "ok") if status in statuses]
    answer = {
        "status": by_urgency[0] if by_urgency else "not_enough_data",
        "rows": counts.rows,
        "within": schema.strata.name if schema.strata else None,
        "not_covered_rows": int(tallies[0][-1].sum()) if schema.strata else 0,
        "confidence": confidence,
        "limits": entries,
        "groupings": list(map(_grouping, schema.groupings, certified, named, tallies)),
        "model": release.identity,
    }
    if release.is_weighted:
        answer["note"] = _WEIGHTED_NOTE
    return answer


def _certified_rates(certificate: Json, grouping: Grouping) -> list[float | None]:
    groups = certificate["groups"].get(grouping.name, {})
    return [groups.get(name, {}).get("selection_rate") for name in grouping.names]


def _entry(
    limit: Limit, shown: Json, counts: Counts, breaches: _Breaches, confidence: float
) -> Json:
    """One limit's part of the answer. `shown` is its entry in the certificate."""
    smallest_group = counts.cells[-1, :, 1:].sum(axis=(2, 3)).min(axis=1)  # by stratum

    def status(breach: Json | None, sections: Sequence[Section]) -> str:
        if limit.needs_outcomes:
            return "needs_outcomes"
        if breach:
            return "breached"
        has_enough = all(smallest_group[section.stratum] >= MIN_ROWS for section in sections)
        return "ok" if has_enough else "not_enough_data"

    certified = {(part["stratum"], part["tier"]): part["estimate"] for part in shown["parts"]}
    live = widest_gaps(limit.metric, counts).values
    parts = [
        {
            "stratum": section.stratum_name,
            "tier": section.tier,
            "status": status(breaches.by_section.get(section), [section]),
            "live": _figure(live[section.position]),
            "certified": certified.get((section.stratum_name, section.tier)),
            "breach": breaches.by_section.get(section),
        }
        for section in counts.sections
    ]
    overall, doubts = status(breaches.anywhere, counts.sections), breaches.doubts.values()
    if doubts and overall != "breached":
        overall = "in_doubt"
    sentences = [_MEANINGS[overall].format(level=f"{100 * confidence:g}%")]
    if violations := [doubt.in_words() for doubt in doubts if doubt.is_violation]:
        sentences += [*violations, _HOW_TO_COVER]
    return {
        "limit": str(limit),
        "status": overall,
        "live": _figure(measure(limit.metric, counts)),
        "certified": shown["estimate"],
        "breach": breaches.anywhere,
        "doubts": [doubt.to_json() for doubt in doubts],
        "explanation": " ".join(sentences),
        "parts": parts if counts.strata or counts.cuts > 1 else [],
    }


def _add_breaches(
    breaches: dict[Limit, _Breaches],
    schema: Schema,
    tallies: Tallies,
    certified: list[list[float | None]],
    error: float,
) -> None:
    """Record what the rows since one starting point refute."""
    limits, counts = list(breaches), _counts(schema, _named(schema, tallies))
    pairs = Constraints.on(limits, counts)
    is_refuted = _refuted(pairs, counts, certified, error)
    for peers in pairs.peers:
        if is_refuted[peers.rows].any():
            limit, event = limits[peers.limit], pairs.events[peers.high[0]]
            section, of_limit = counts.section(event.stratum, event.cut), breaches[limit]
            live = _figure(widest_gaps(limit.metric, counts).values[section.position])
            breach = {"last_rows": counts.rows, "live": live}
            of_limit.by_section[section] = breach
            of_limit.anywhere = breach

    unnamed = _unnamed(schema, tallies)
    if not unnamed:
        return
    pairs = Constraints.on(limits, unnamed.counts)
    is_refuted = _refuted(pairs, unnamed.counts, certified, error)
    for position, of_limit in enumerate(breaches.values()):
        for doubt in unnamed.doubts(limits, pairs, is_refuted & (pairs.limit == position)):
            of_limit.doubts[doubt.who] = doubt
            if doubt.is_violation and not of_limit.by_section:
                of_limit.anywhere = {"last_rows": counts.rows, "live": _figure(doubt.gap.value)}


def _named(schema: Schema, tallies: Tallies) -> Tallies:
    """The tallies with each pool's members added to it."""

    def pooled(tally: Ints, grouping: Grouping | None, axis: int) -> Ints:
        if grouping is None or not grouping.pool_names:
            return tally
        members = len(grouping.names) + np.arange(len(grouping.pool_names))
        starts = np.delete(np.arange(tally.shape[axis]), members)
        return np.asarray(np.add.reduceat(tally, starts, axis))

    return [
        pooled(pooled(tally, schema.strata, axis=0), grouping, axis=1)
        for tally, grouping in zip(tallies, schema.groupings, strict=True)
    ]


def _counts(schema: Schema, named: Tallies) -> Counts:
    """The counts of the named groups and strata."""
    by_stratum = _lines(named[0], [tally[:, :-2] for tally in named])
    sizes = [len(grouping.names) for grouping in schema.groupings]
    strata = schema.strata.names if schema.strata else ()
    return _table(schema, by_stratum, sizes, strata)


def _unnamed(schema: Schema, tallies: Tallies) -> UnnamedCounts | None:
    """The counts with a line for each kind of unnamed people: pooled, unseen and unknown.

    It is None if every row is in a named group and stratum.
    """
    unnamed = []
    for grouping in schema.groupings:
        columns = tuple(attribute.name for attribute in grouping.attributes)
        others = Unnamed(columns, False, "unseen"), Unnamed(columns, False, "unknown")
        unnamed.append((*_pool(grouping, is_stratum=False), *others))
    strata: tuple[str, ...] = ()
    unnamed_strata: tuple[Unnamed, ...] = ()
    if within := schema.strata:
        unnamed_strata = (*_pool(within, is_stratum=True), Unnamed((within.name,), True, "unseen"))
        strata = (*within.names[: len(within.members)], *(who.name for who in unnamed_strata))

    outside = [
        tally[:, len(grouping.members) :]
        for tally, grouping in zip(tallies, schema.groupings, strict=True)
    ]
    if within:
        outside.append(tallies[0][len(within.members) :])
    if not any(tally.any() for tally in outside):
        return None
    sizes = [tally.shape[1] for tally in tallies]
    counts = _table(schema, _lines(tallies[0], tallies), sizes, strata)
    return UnnamedCounts(counts, (*unnamed, unnamed_strata))


def _pool(grouping: Grouping, *, is_stratum: bool) -> list[Unnamed]:
    """A pool's people in the tallies' order: those whom the model has no name for come first."""
    columns = tuple(attribute.name for attribute in grouping.attributes)
    values = (None, *grouping.pool_names) if grouping.pooled else ()
    return [Unnamed(columns, is_stratum, "pooled", value) for value in values]


def _lines(whole: Ints, groups: Tallies) -> Ints:
    """Rows by [stratum, line, cut-offs passed]: everyone in `whole`, and then the groups."""
    return np.concatenate([whole.sum(axis=1, keepdims=True), *groups], axis=1)


def _table(schema: Schema, lines: Ints, sizes: list[int], strata: tuple[str, ...]) -> Counts:
    """Counts from `_lines`. Any rows after those of `strata` count only among all rows."""
    lines = np.concatenate([lines.sum(axis=0, keepdims=True), lines[: len(strata)]])
    # The strictest cut-off admits those who passed them all.
    favoured = np.moveaxis(lines[..., :0:-1].cumsum(axis=-1), -1, 0)
    cells = np.zeros((*favoured.shape, 3, 2), np.int64)
    cells[..., NO_OUTCOME, :] = np.stack([lines.sum(axis=-1) - favoured, favoured], -1)
    references = tuple(grouping.reference for grouping in schema.groupings)
    return Counts(cells, tuple(sizes), references, strata)


def _refuted(
    pairs: Constraints, counts: Counts, certified: list[list[float | None]], error: float
) -> Bools:
    """Which inequalities the counts refute."""

    def centre(event: Event) -> float | None:
        rates = certified[event.grouping or 0]
        is_whole = not event.stratum and event.cut == counts.cuts - 1
        return rates[event.group] if is_whole and event.group < len(rates) else None

    evidence = log_evidence(pairs, *pairs.tally(counts), list(map(centre, pairs.events)))
    return np.asarray(evidence > math.log(len(pairs.high) / error))


def log_evidence(pairs: Constraints, hits: Ints, rows: Ints, centres: list[Any]) -> Floats:
    """The log of the evidence against each inequality; minus infinity if the rates keep it.

    `hits` and `rows` count each event's favourable and total decisions. `centres` gives each
    event's certified rate, or None, and shapes only the prior.
    """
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
    """The log of the counts' likelihood, averaged over a prior on the rate.

    Half of the prior is Jeffreys'. The other half lies near `centre`, the certified rate, so that
    small shifts show sooner.
    """

    def log_beta(a: float, b: float) -> float:
        return math.lgamma(a + 0.5) + math.lgamma(b + 0.5) - math.lgamma(a + b + 1)

    near = (0, 0) if centre is None else (_PRIOR_ROWS * centre, _PRIOR_ROWS * (1 - centre))
    halves = [log_beta(a + hits, b + misses) - log_beta(a, b) for a, b in ((0, 0), near)]
    return float(np.logaddexp.reduce(halves)) - math.log(2)


def _grouping(grouping: Grouping, certified: list[float | None], named: Ints, tally: Ints) -> Json:
    """One grouping's part of the answer: each group's rows, live rate and certified rate."""

    def figures(of: Ints, code: int) -> Json:
        rows = int(of[:, code].sum())
        return {"rows": rows, "selection_rate": _figure(divide(of[:, code, 1:].sum(), rows))}

    rows = named.sum(axis=(0, 2)).tolist()
    return {
        "name": grouping.name,
        "reference": None if grouping.reference is None else grouping.names[grouping.reference],
        "groups": [
            {"name": name, **figures(named, code), "certified_rate": certified[code]}
            for code, name in enumerate(grouping.names)
        ],
        "pool_members": [
            {"name": name, **figures(tally, code)}
            for code, name in enumerate(grouping.pool_names, len(grouping.names))
        ],
        "unseen_rows": rows[-2],
        "unknown_rows": rows[-1],
    }


def _figure(value: Any) -> float | None:
    return None if math.isnan(value) else float(value)
