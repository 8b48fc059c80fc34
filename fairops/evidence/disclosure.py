"""The one filter between an assessment and anything that is stored or shown.

A table is left exact unless some part of it, read or found by subtraction, is of under ten people.
Otherwise each total is dealt out among its parts in tens, so that the parts still add up and a
subtraction finds nothing. A group of under ten is first merged into the rest, since the mean of
many models' roundings would give it back. Verdicts rest on the exact counts.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np

from ..fairness.bounds import Evidence, Part
from ..fairness.constraints import Constraints
from ..fairness.counts import Clustering, Counts
from ..fairness.limits import Limit, measure
from ..fairness.objective import Objective
from ..fairness.rates import NO_OUTCOME, Bools, Floats, Ints, Rate, Tally, divide
from ..model.encoder import MIN_ROWS

# A figure of a table that is not exact moves in steps of at least so many people: where some group
# is small, and where only the number of a large group who got one decision is.
_BLUR, _SLIGHT_BLUR = 3, 2


def disclose(counts: Counts, *, by_outcome: bool = True) -> Counts:
    """The counts as they may be stored or shown: `counts` itself if no part of it is small.

    Args:
        counts: Exact counts. Publish no other table that these can be added to or taken from,
            such as a fold's or a stratum's, unless each of them `is_exact`.
        by_outcome: Whether each group's outcomes are wanted. If not, and they cannot be exact,
            they are given as unknown, which more often leaves the selection rates exact.
    """
    if is_exact(counts):
        return counts
    if by_outcome:
        return _rounded(counts)
    decisions, everyone = _rounded(_without_outcomes(counts)), _rounded(overall_of(counts))
    is_everyone = np.zeros((*counts.cells.shape[1:3], 1, 1), bool)
    is_everyone[0, 0] = True
    return replace(
        decisions,
        **{
            name: np.where(is_everyone, own, getattr(decisions, name))
            for name, own in _tallies(everyone).items()
        },
    )


def disclose_for(limits: Iterable[Limit], counts: Counts) -> Counts:
    """`disclose`, with each group's outcomes only if one of the limits needs them."""
    return disclose(counts, by_outcome=any(limit.needs_outcomes for limit in limits))


def is_exact(counts: Counts, *, by_outcome: bool = True) -> bool:
    """Whether the counts, or those of decisions alone, may be given as they are."""
    return not _blur_in(counts, by_outcome)


def disclose_rates(counts: Counts, rate: Rate) -> Counts:
    """The counts to read one rate of each group from. Under ten people in it leave it undefined."""
    shown = disclose(counts, by_outcome=rate.needs_outcomes)
    hit, among = rate.masks()
    people = _sizes(counts, (slice(None),) * 3, among)
    if _blur_in(counts, rate.needs_outcomes) == _SLIGHT_BLUR:
        # Tens would misstate a small group's rate by more than its margin of error.
        steps = _round_step(divide(_SLIGHT_BLUR, people))
        shares = np.nan_to_num(np.round(rate.of(counts.cells) / steps) * steps)
        shares = shares.clip(max=1)[..., None, None]
        miss = among & ~hit
        cells = shares * hit / hit.sum() + (1 - shares) * miss / miss.sum()
        cells *= rate.tally(shown.cells)[1][..., None, None]
        cells[:, 0, 0] = shown.cells[:, 0, 0]
        shown = replace(shown, cells=cells, plain=shown.unweighted.cells, squares=cells)
    hidden = _is_few(people)[..., None, None]
    return replace(shown, **{name: own * ~hidden for name, own in _tallies(shown).items()})


def disclose_evidence(evidence: Evidence, counts: Counts) -> Evidence:
    """A limit's estimates and bounds as they may be given, from the exact ones and their counts.

    They stay on their side of the limit. Where a rate is of under ten people they are NaN.
    """
    limit, steps = evidence.limit, _steps(evidence.limit, counts)
    if not steps.any():
        return evidence

    def blurred(of: Evidence | Part, step: float) -> dict[str, Any]:
        estimate = _blurred(limit, of.estimate, step)
        # The margin hardly moves with one person. A bound rounded apart would be a second reading.
        margin = np.ceil(1000 * (abs(of.bound - of.estimate) + step / 2)) / 1000
        bound = limit.gap(np.minimum(limit.gap(estimate) + margin, 1))
        return {"estimate": estimate, "bound": _beside(limit, of.bound, round(float(bound), 6))}

    parts = tuple(
        part._replace(**blurred(part, step))
        for part, step in zip(evidence.parts, steps.T.ravel().tolist(), strict=False)
    )
    if not parts:
        return replace(evidence, **blurred(evidence, steps.item()))
    worst = np.min if limit.higher_is_better else np.max
    estimate, bound = worst([(part.estimate, part.bound) for part in parts], axis=0).tolist()
    return replace(evidence, estimate=estimate, bound=bound, parts=parts)


def disclose_measure(limit: Limit, counts: Counts) -> float:
    """The limit's metric as it may be given, from exact counts."""
    return _blurred(limit, measure(limit.metric, counts), step_of(limit, counts))


def disclose_value(objective: Objective, counts: Counts) -> float:
    """The objective's value as it may be given, from exact counts."""
    loss = objective.loss(counts)
    loss = loss if is_exact(overall_of(counts)) else blur(loss, counts.rows)
    return 1 - loss if objective.higher_is_better else loss


def step_of(limit: Limit, counts: Counts) -> float:
    """The step to which the limit's figures are rounded: 0 if exact, and NaN if withheld."""
    return float(_steps(limit, counts).max())


def rests_on_few(limit: Limit, counts: Counts) -> bool:
    """Whether a rate in the limit is of under ten people, whom its gap would then describe."""
    return math.isnan(step_of(limit, counts))


def blur(value: float, people: float) -> float:
    """A mean over so many people, rounded so that it does not count them."""
    return _to_step(value, float(_round_step(divide(_BLUR, people))))


def _blur_in(counts: Counts, by_outcome: bool) -> int:
    counts = counts if by_outcome else _without_outcomes(counts)
    rows = _with_rests(_bands(counts.unweighted.cells), counts)
    if _is_few(_people(counts)).any() or _overlap(rows, counts):
        return _BLUR
    return _SLIGHT_BLUR * bool(_is_few(rows).any())


def _steps(limit: Limit, counts: Counts) -> Floats:
    """By [cut-off, stratum]."""
    steps = np.zeros((counts.cuts, len(counts.strata) or 1))
    read = _everyone(counts) if limit.form in ("floor", "ceiling") else counts
    blurred = _blur_in(read, limit.needs_outcomes)
    if not blurred and not counts.clustering:
        return steps
    pairs = Constraints.on([limit], counts)
    people, rates = _sizes(counts, pairs.place, pairs.masks()[1]), pairs.rates(counts)
    for own in pairs.peers:
        events, at = np.union1d(own.high, own.low), (own.cut, own.stratum)
        scale = np.nan_to_num(rates[events]).max() if limit.is_ratio else 1
        step = _round_step(divide(blurred, people[events].min() * scale)) if blurred else 0
        steps[at] = np.maximum(steps[at], np.nan if _is_few(people[events]).any() else step)
    return steps


def _round_step(least: Floats) -> Floats:
    """The next of 0.001, 0.002 and so on to 0.01, 0.02 and so on, up to 0.5."""
    steps = np.outer([0.001, 0.01, 0.1], np.arange(1, 10)).ravel()[:-4]
    return np.asarray(steps[np.minimum(np.searchsorted(steps, least), len(steps) - 1)])


def _to_step(value: float, step: float) -> float:
    return round(float(np.round(value / step) * step), 6) if step else value


def _blurred(limit: Limit, exact: float, step: float) -> float:
    gap = np.minimum(_to_step(limit.gap(exact), step), 1)
    return _beside(limit, exact, round(limit.gap(float(gap)), 6)) if step else exact


def _beside(limit: Limit, exact: float, rounded: float) -> float:
    """Rounding must not move a figure across its limit."""
    if math.isnan(rounded) or limit.admits(rounded) == limit.admits(exact):
        return rounded
    return limit.value if limit.admits(exact) else round(limit.gap(limit.allowed + 0.001), 6)


def _is_few(people: Tally) -> Bools:
    return np.asarray((people > 1e-6) & (people < MIN_ROWS - 1e-6))


def _sizes(counts: Counts, place: Any, among: Bools) -> Floats:
    """At least so many people are in some cells. Kish's count is never above the units'."""
    return (counts if counts.clustering else counts.unweighted).least_sizes(place, among)


def _tallies(counts: Counts) -> dict[str, Any]:
    names = ("cells", "plain", "squares")
    return {name: own for name in names if (own := getattr(counts, name)) is not None}


def _sliced(counts: Counts, strata: slice, lines: slice) -> Counts:
    place = slice(None), strata, lines
    clustering = counts.clustering and Clustering(*(own[place] for own in counts.clustering))
    tallies = {name: own[place] for name, own in _tallies(counts).items()}
    return replace(counts, clustering=clustering, **tallies)


def _everyone(counts: Counts) -> Counts:
    """Without the groups."""
    return replace(_sliced(counts, slice(None), slice(1)), sizes=(), references=())


def overall_of(counts: Counts) -> Counts:
    """The counts of everyone together, in no groups and no strata."""
    return replace(_sliced(_everyone(counts), slice(1), slice(None)), strata=())


def _without_outcomes(counts: Counts) -> Counts:
    move = np.eye(6, dtype=np.int64)[2 * NO_OUTCOME + np.arange(6) % 2]  # from a cell, to a cell
    tallies = {
        name: (own.reshape(-1, 6) @ move).reshape(own.shape)
        for name, own in _tallies(counts).items()
    }
    if sums := counts.clustering:
        own, others = move.T @ sums.own @ move, move.T @ sums.others @ move
        tallies["clustering"] = Clustering(own, others, sums.rest @ move, sums.fourth)
    return replace(counts, **tallies)


def _bands(cells: Tally) -> Tally:
    """By [band, stratum, line, outcome]. Each tier is a band, and the refused are the last."""
    return np.concatenate([np.diff(cells[..., 1], axis=0, prepend=0), cells[-1:, ..., 0]])


def _with_rests(table: Tally, counts: Counts) -> Tally:
    """With what a subtraction finds: after the strata, and after each grouping, all the rest."""
    strata = table[:, 1:]
    table = np.concatenate([strata, table[:, :1] - strata.sum(axis=1, keepdims=True)], axis=1)
    lines = [table[:, :, :1]]
    for grouping in range(len(counts.sizes)):
        groups = table[:, :, counts.lines(grouping)]
        lines += [groups, lines[0] - groups.sum(axis=2, keepdims=True)]
    return np.concatenate(lines, axis=2)


def _spans(counts: Counts) -> list[slice]:
    """Where each grouping lies among the lines of `_with_rests`."""
    ends = 1 + np.cumsum([0, *(size + 1 for size in counts.sizes)])
    return list(map(slice, ends, ends[1:]))


def _people(counts: Counts) -> Floats:
    """At least so many people have each [stratum, line, outcome] of `_with_rests`."""
    rows = _with_rests(counts.unweighted.cells[-1:].sum(axis=-1), counts)[0]
    if not counts.clustering:
        return rows.astype(float)
    own, others = (
        np.einsum("...ydye->...y", sums[-1:].reshape(1, *sums.shape[1:3], 3, 2, 3, 2))
        for sums in counts.clustering[:2]
    )
    others[:, :, 0] = 0
    squares, shared = _with_rests(own, counts)[0], _with_rests(others, counts)[0]
    for span in _spans(counts):  # a unit that spans two groups is no part of the rest
        squares[:, span.stop - 1] += shared[:, span.stop - 1]
    mass = _with_rests(counts.cells[-1:].sum(axis=-1), counts)[0]
    return np.clip(np.nan_to_num(divide(mass**2.0, squares)), np.minimum(rows, 1), rows)


def _overlap(rows: Ints, counts: Counts) -> bool:
    """Whether a group may be one of another grouping, and a few people more."""
    lines = np.moveaxis(rows, 2, 0).reshape(rows.shape[2], -1)
    for one, other in permutations(_spans(counts), 2):
        more = lines[one, None] - lines[other]
        if (_is_few(more.sum(axis=2)) & (more >= 0).all(axis=2)).any():
            return True
    return False


def _rounded(counts: Counts) -> Counts:
    """Divide everyone by band, then by outcome, stratum and group, exactly while that is safe."""
    if is_exact(counts):
        return replace(counts, clustering=None)
    rows, people = _with_rests(_bands(counts.unweighted.cells), counts), _people(counts)
    whole = overall_of(counts)
    everyone = _bands(whole.unweighted.cells)[:, 0, 0]
    is_whole_exact = is_exact(whole)
    if not is_whole_exact:
        bands = everyone.sum(axis=1)
        if _is_few(bands).any():
            bands = _in_tens(bands, bands.sum())
        everyone = _in_tens(_merged(everyone.T, _people(whole)[0, 0]), bands).T
    strata = rows[:, :, 0]
    if not is_exact(_everyone(counts)) or not is_whole_exact:
        strata = _in_tens(_merged(strata.swapaxes(0, 1), people[:, 0]), everyone).swapaxes(0, 1)
    lines = [strata[:, :, None]]
    for span in _spans(counts):
        groups = _merged(np.moveaxis(rows[:, :, span], 2, 0), people[:, span].swapaxes(0, 1))
        lines.append(np.moveaxis(_in_tens(groups, strata)[:-1], 0, 2))
    found = np.concatenate(lines, axis=2)
    found = np.concatenate([found.sum(axis=1, keepdims=True), found[:, :-1]], axis=1)

    exact = _bands(counts.unweighted.cells)
    tallies: dict[str, Any] = {}
    for name, own in _tallies(counts).items():
        bands = found if own is counts.unweighted.cells else _weighted(_bands(own), exact, found)
        favoured = bands[:-1].cumsum(axis=0)
        tallies[name] = np.stack([bands.sum(axis=0) - favoured, favoured], axis=-1)
        if is_whole_exact:
            tallies[name][:, 0, 0] = own[:, 0, 0]
    return replace(counts, clustering=None, **tallies)


def _merged(parts: Ints, people: Floats) -> Ints:
    """Move each [part, band, ...] of few people into the last, and drop that if it is still few."""
    is_moved = people < MIN_ROWS - 1e-6
    is_moved[-1] = True
    kept = parts * ~is_moved[:, None]
    kept[-1] = (parts - kept).sum(axis=0) * ~_is_few((people * is_moved).sum(axis=0))
    return np.asarray(kept)


def _in_tens(parts: Ints, totals: Ints) -> Ints:
    """Deal out each total along the first axis, by largest remainders. The largest gets the odd."""
    position = np.arange(len(parts)).reshape(-1, *[1] * (parts.ndim - 1))
    parts = np.where(parts.any(axis=0), parts, position == len(parts) - 1)
    tens, left = np.divmod(parts * totals, MIN_ROWS * parts.sum(axis=0))
    rank = np.argsort(np.argsort(-left, axis=0, kind="stable"), axis=0)
    tens += rank < totals // MIN_ROWS - tens.sum(axis=0)
    odd = totals % MIN_ROWS * (totals >= MIN_ROWS)
    return np.asarray(MIN_ROWS * tens + odd * (position == tens.argmax(axis=0)))


def _weighted(sums: Floats, rows: Ints, rounded: Ints) -> Floats:
    """The rounded rows at their cell's mean weight, to three digits; everyone's if it is small."""
    mean = np.where(rows < MIN_ROWS, divide(sums[:, 0, 0].sum(), rows[:, 0, 0].sum()), 0.0)
    mean += np.nan_to_num(divide(sums, rows)) * (rows >= MIN_ROWS)
    unit = 10 ** (np.floor(np.log10(mean)) - 2)
    return np.asarray(rounded * np.round(mean / unit) * unit)
