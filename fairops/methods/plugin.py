"""The plug-in rule: the learner's own score, adjusted afterwards.

`plugin_group` says how the adjustment reaches a row: through anchors, which fold it into the score
(`blend`), or by a threshold for the row's group (`read`).
"""

from __future__ import annotations

import numpy as np

from ..learners import scorecard
from ..learners.logistic import least_squares
from ..learners.table import suggest_learner
from ..learners.trees import boost
from ..model.rules import Blend, Priced, Rule, Shares, Threshold
from ..model.scorers import Scorer
from .base import Fit, Method, Params, Space
from .baseline import plain_scorer
from .goal import CARD, Goal
from .sample import Sample

LEAN = "plugin_lean"  # in a renewal, the earlier model's part in the score
LEANS = (0.75, 0.0, 0.5, 0.9)
_SURE = 4.0  # a margin beyond which no decision is near changing
# The old margins hold no noise, so a student can follow them closely.
_STUDENT = {"lightgbm_trees": 200, "lightgbm_rate": 0.15, "lightgbm_leaves": 16}


class Plugin(Method):
    """The learner's score, which only the adjustment makes fair."""

    name = "plugin"
    first_trials, trials = 3, 7

    def suggest(self, space: Space, goal: Goal) -> Params:
        params = suggest_learner(space, goal.learners)
        if goal.renews:
            params = {**params, LEAN: space.suggest_categorical(LEAN, list(LEANS))}
        if params["learner"] == CARD:  # a table of points cannot read the group
            return params
        return {**params, "plugin_group": space.suggest_categorical("plugin_group", _forms(goal))}

    def starts(self, goal: Goal) -> list[Params]:
        def start(learner: str, form: str) -> Params:
            params = goal.default_learner(learner)
            return params if learner == CARD else {**params, "plugin_group": form}

        first = goal.learners[0]
        best_form, *other_forms = _forms(goal)
        if goal.renews:
            return [{**start(first, best_form), LEAN: lean} for lean in LEANS]
        starts = [start(learner, best_form) for learner in goal.learners]
        if first != CARD:
            starts += [start(first, form) for form in other_forms]
        return starts

    def fit(self, sample: Sample, params: Params, goal: Goal) -> Fit:
        scorer, is_card = plain_scorer(sample, params, goal), params["learner"] == CARD
        if params.get("plugin_group") == "read" and not is_card:
            events = goal.priced
            return Fit(Priced(scorer, goal.threshold, Shares(events), np.zeros(len(events))))
        plain: Rule = Threshold(scorer, goal.log_odds_threshold)
        if lean := params.get(LEAN, 0):
            key = "student", is_card, goal.seed
            student = sample.features.remember(key, lambda: _student(sample, goal, is_card))
            plain = Blend((plain, Threshold(student)), (1 - lean, lean))
        return Fit(plain)


def _forms(goal: Goal) -> list[str]:
    return ["read", "blend"] if goal.may_read_group else ["blend"]


def _student(sample: Sample, goal: Goal, is_card: bool) -> Scorer:
    """A new scorer that mimics the renewed model, so that the old one need not be kept."""
    rows = sample.everyone or sample
    assert rows.former is not None
    if is_card:
        return scorecard.regress(rows.features, rows.former, rows.sampling_weights)
    margins = rows.former.clip(-_SURE, _SURE)
    if "lightgbm" not in goal.learners:
        return least_squares(rows.features, margins, rows.sampling_weights)
    # Only a mistake near a cut-off changes a decision. Tiers have theirs all along the score.
    weights = rows.row_weights / (1 if goal.objective.tiers else 1 + margins**2)
    weights, params = weights / weights.mean(), {**goal.default_learner("lightgbm"), **_STUDENT}
    start = least_squares(rows.features, margins, weights)
    return boost(rows.features, margins, {"objective": "l2"}, params, goal.seed, weights, start)
