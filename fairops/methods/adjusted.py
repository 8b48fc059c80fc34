"""A family's candidates: for each caution, the weights that aim so far inside the limits."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..fairness.constraints import Constraints
from ..fairness.rates import Floats
from ..learners.space import Params
from .adjustment import HeldOutScores
from .base import Choice
from .families import Family
from .goal import FAIRER, UNCONSTRAINED, Goal
from .sample import Sample
from .sweep import named

WEIGHTS, TIERS = "weights", "tiers"  # the keys of a choice's setting
UNADJUSTED = "unadjusted"
_MAX_ROWS = 200_000  # beyond this the rates are known far better than sealed rows can tell


def setting_of(scores: HeldOutScores, weights: Floats) -> Params:
    tiers = scores.tiers(weights)
    return {WEIGHTS: weights.tolist()} | ({TIERS: list(tiers)} if tiers else {})


def adjusted_choices(
    families: Sequence[Family], held_out: Sequence[Sample], goal: Goal, cautions: Sequence[float]
) -> list[Choice]:
    """`families` and `held_out` have an entry for each fold."""
    scores = HeldOutScores.of([families], held_out, goal)
    fold = np.repeat(np.arange(len(held_out)), [len(rows) for rows in held_out])
    used = np.arange(len(fold))[:: -(-len(fold) // _MAX_ROWS)]
    # The ladder must know how weights carry over to rows that did not set them.
    folds = range(0 if goal.cross_fitted else len(held_out))
    others = [scores.take(used[fold[used] != k]) for k in folds]
    scores, share = scores.take(used), len(used) / len(fold)
    weights = unadjusted = scores.unadjusted()
    choices, previous = [Choice(UNADJUSTED, setting_of(scores, weights))], None

    def choice(name: str, aim: Constraints) -> Choice:
        by_fold = [setting_of(other, other.solve(aim, weights)) for other in others]
        return Choice(name, setting_of(scores, weights), by_fold or None)

    for caution in sorted(set(cautions) - {UNCONSTRAINED}):
        counts = scores.counts(weights)
        aim = goal.aim_from(caution, counts, share)
        repeats = previous is not None and np.allclose(aim.allowed, previous.allowed, atol=1e-4)
        is_kept = weights is unadjusted and (aim.excess(aim.rates(counts)) <= 0).all()
        if repeats or (is_kept and goal.objective.needs_outcomes):
            continue
        previous, weights = aim, scores.solve(aim, weights)
        choices.append(choice(named(caution), aim))
    if goal.seeks_fairest and cautions and not goal.cross_fitted:
        counts = scores.counts(weights)
        aims = goal.fairer_aims(goal.aim_from(max(cautions), counts, share), counts)
        for part, aim in zip(FAIRER, aims, strict=True):
            weights = scores.solve(aim, weights)
            choices.append(choice(f"{part:.0%} of the gap", aim))
    return choices if UNCONSTRAINED in cautions else choices[1:] or choices
