"""All that is decided before the verdict: a few points, from the fairest to the most accurate."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from ..errors import NoModelError
from ..evidence.cross_fitted import CrossFitted
from ..fairness.rates import Floats
from ..methods.goal import CARD, Goal
from ..model.rules import Points
from .candidates import KEPT_GAIN, Candidate, Served, Trial, best_feasible, usable
from .cross_validation import Measured
from .ensembles import Ensemble, Field
from .fit_cache import FitCache
from .ladder import Forecast
from .margin import MarginSearch, Settled
from .obstacles import columns_in_the_way, freeing_in_words
from .problem import Problem
from .workers import Workers


class Point(NamedTuple):
    """A rule as it would be served, and the same out of fold."""

    candidate: Candidate
    served: Served
    measured: Measured
    history: Mapping[str, Sequence[float]]
    adjustment: Points | None = None  # as `Averaging.adjustment`
    test: CrossFitted | Forecast | None = None

    @classmethod
    def of(cls, ensemble: Ensemble, weights: Floats, note: str = "") -> Point:
        candidate, measured = ensemble.measure(weights, note)
        served = ensemble.averaging.serve(weights, candidate.tiers)
        history = ensemble.fits[0].histories[0]
        return cls(candidate, served, measured, history, ensemble.averaging.adjustment(weights))

    @classmethod
    def unadjusted(cls, ensemble: Ensemble) -> Point:
        return cls.of(ensemble, ensemble.scores.unadjusted())


@dataclass(frozen=True, eq=False)
class Shortlist:
    """The points that a run may certify, with the unconstrained model to compare them with.

    Cross-fitted rows have already tested each point. Sealed rows will test them in this order.
    """

    points: Sequence[Point]
    unconstrained: Point
    plain_card: Point | None = None  # the best card with no limit, which gives a card its chances
    loss_optimism: float = 0.0  # by how much the choice among trials flatters the held-out loss
    in_the_way: tuple[str, ...] = ()  # if no point is safe: the columns whose bounds prevent it


def make_shortlist(
    problem: Problem, trials: Sequence[Trial], fits: FitCache, workers: Workers
) -> Shortlist:
    """Average each method's best trials, and set the weights that keep the limits safely."""
    with threadpool_limits(1):
        return _shortlist(problem, Field(problem, trials, fits, workers))


def _shortlist(problem: Problem, field: Field) -> Shortlist:
    # Under this gain a rule has all but collapsed to one answer.
    least_gain = KEPT_GAIN * best_feasible(usable(field.trials)).gain

    def search(ensembles: Sequence[Ensemble]) -> MarginSearch:
        contenders = [ensemble.contender for ensemble in ensembles]
        return MarginSearch(
            contenders, problem.goal, problem.confidence, least_gain, problem.is_sealed
        )

    ensembles = field.leading()
    best, settled = search(ensembles).choose()
    # A method that was too far behind to contend may be the only one that is safe.
    if not best.is_acceptable:
        everyone = field.everyone()
        if len(everyone) > len(ensembles):
            ensembles = everyone
            best, settled = search(ensembles).choose()
    in_the_way: tuple[str, ...] = ()
    is_hopeless = best.has_gain and search(ensembles).lacks_rows(best.test.counts)
    if not (best.has_gain and best.test.is_safe) and not is_hopeless:
        in_the_way = columns_in_the_way(problem, search(ensembles))
    if not best.is_useful:
        raise NoModelError(_why_useless(best, problem.goal, in_the_way))

    points = []
    for steps, rule in enumerate(settled, start=-settled.index(best)):
        point = Point.of(ensembles[rule.position], rule.weights, _step_name(steps))
        # The test is of the folds' own rules, whose sums can round otherwise than the search's.
        test = replace(rule.test, counts=point.candidate.counts)
        points.append(point._replace(test=test))
    points = _up_to_the_best(points, problem.goal)
    chosen = points[-1]
    is_baseline = chosen.candidate.method == "baseline"  # which has no cost
    has_card = any(point.candidate.is_card for point in points)
    cards = [ensemble for ensemble in field.baselines if ensemble.is_card and has_card]
    rivals = [standing for standing in field.standings.values() if standing.feasible]
    return Shortlist(
        points,
        chosen if is_baseline else Point.unadjusted(field.unconstrained),
        Point.unadjusted(cards[0]) if cards else None,
        0.0 if problem.is_sealed else _loss_optimism(chosen.candidate, rivals),
        in_the_way,
    )


def _step_name(steps: int) -> str:
    """The name of a point that lies so many steps after the best one."""
    if steps < 0:
        return f"fairer {-steps}"
    return f"bolder {steps}" if steps else ""


def _why_useless(best: Settled, goal: Goal, in_the_way: Sequence[str]) -> str:
    if best.has_gain and goal.objective.shares:
        remedy = "add a column that tells those people apart"
        if goal.learners == (CARD,) and not goal.score:
            remedy = "try --learners lightgbm, since a scorecard's few bins give few totals"
        asked, nearest = (
            ",".join(dict.fromkeys(f"{share:.2f}" for share in shares))
            for shares in (goal.objective.shares, best.shipped.shares)
        )
        if goal.objective.has_its_shares(best.shipped.shares, best.test.counts.effective_rows):
            return (
                f"So many people tie near a share of {asked} that the folds disagree on whom to "
                f"favour. Ask for another share, or {remedy}."
            )
        return (
            f"So many people tie at a cut-off that no model favours a share of {asked}. Ask for "
            f"one that it can favour, as in --approve {nearest}, or {remedy}."
        )
    if goal.score and not in_the_way:
        return (
            "The score does not clearly beat a lottery that favours as many people. Check that "
            "--adjust names the right column, and whether it needs --lower-is-better."
        )
    if best.has_gain:
        return (
            "The folds disagree on so many people that their mean would not decide as they were "
            "measured to. Add features or rows."
        )
    if in_the_way:
        return f"No useful rule keeps the limits. {' '.join(freeing_in_words(in_the_way))}"
    return (
        "No rule clearly beats a constant answer once its trials are averaged. Add features "
        "or rows, or fix the share of favourable decisions, as in --approve 0.8."
    )


def _up_to_the_best(points: list[Point], goal: Goal) -> list[Point]:
    """The points, without those after the fairest one whose merit is as good as the last's."""
    if goal.score:
        return points  # the last changes the fewest decisions
    if goal.objective.constant_is_no_rival and not goal.renews:
        return points  # a fairer one may approve many more people, whose outcomes no row shows
    last = points[-1].candidate

    def is_as_good(other: Candidate) -> bool:
        is_alike = (other.method, other.is_card) == (last.method, last.is_card)
        return is_alike and other.merit <= last.merit

    best = next(number for number, point in enumerate(points) if is_as_good(point.candidate))
    return points[: best + 1]


def _loss_optimism(chosen: Candidate, rivals: Sequence[Candidate]) -> float:
    """How much worse the same choice does when each fold is judged on the other folds' pick."""
    losses = np.array([candidate.fold_losses for candidate in (chosen, *rivals)])
    picks = (losses.sum(axis=1, keepdims=True) - losses).argmin(axis=0)
    nested = losses[picks, np.arange(len(picks))]
    # The expected lead of the luckiest of so many, which one erratic rival must not inflate.
    most = chosen.resolution * np.sqrt(2 * np.log(len(losses)))
    return float(np.clip(np.nan_to_num(nested.mean() - losses[0].mean()), 0, most))
