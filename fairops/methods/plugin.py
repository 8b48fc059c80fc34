"""The plug-in rule: P(favourable) against a threshold that carries a price for each group.

`plugin_group` says how the prices reach a row: through anchors, which fold them into the score
(`blend`, `strong blend`); by an estimate of its group (`estimate`); or by its group (`read`).
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from ..errors import TrialError
from ..learners.base import Task
from ..learners.features import Features
from ..learners.space import Params, Space
from ..learners.table import default_learner, fit_learner, suggest_learner
from ..learners.trees import boost
from ..model.rules import Blend, Priced, Rule, Shares, Threshold
from ..model.scorers import Scorer
from .anchors import MILD, STRONG, anchors, form_for, student
from .base import Method
from .families import Blends, Family, Prices
from .goal import CARD, Goal
from .sample import Sample

_ANCHOR_PRICES = {"blend": MILD, "strong blend": STRONG}
LEAN = "plugin_lean"  # in a renewal, the earlier model's part in the score
LEANS = (0.75, 0.0, 0.5, 0.9)
_MOST_TREES = 800  # of one grouping's estimate, which takes a tree for each group in every round


class Plugin(Method[Blends | Prices]):
    name = "plugin"
    first_trials, trials = 3, 9
    is_anchored = True

    def suggest(self, space: Space, goal: Goal) -> Params:
        params = suggest_learner(space, _learners(goal))
        if goal.renews:
            params = {**params, LEAN: space.suggest_categorical(LEAN, list(LEANS))}
        if params["learner"] == CARD:  # it has one form
            return params
        return {**params, "plugin_group": space.suggest_categorical("plugin_group", _forms(goal))}

    def starts(self, goal: Goal) -> list[Params]:
        first, *others = _learners(goal)
        best, *forms = _forms(goal)
        pairs = [(name, best) for name in (first, *others)]
        pairs += [(first, form) for form in forms if first != CARD]
        found: list[Params] = [
            {**goal.default_learner(name), **({} if name == CARD else {"plugin_group": form})}
            for name, form in pairs
        ]
        return [{**found[0], LEAN: lean} for lean in LEANS] if goal.renews else found

    def fit(self, sample: Sample, params: Params, goal: Goal) -> Blends | Prices:
        own = {name: value for name, value in params.items() if name != LEAN}
        fit = partial(fit_learner, goal.task(sample), params)
        # The trials of a renewal differ only in how far they lean.
        scorer = sample.features.remember(repr(own), fit) if LEAN in params else fit()
        form = params.get("plugin_group", "blend")
        kind = form_for(params, goal)
        if kind == CARD:  # only a blend of cards is a card, and its few bins need a strong pull
            form = "strong blend"
        if form == "estimate" and form not in _forms(goal):
            raise TrialError("An estimate of the group cannot keep directions under this limit.")
        if form in _ANCHOR_PRICES:
            base: Rule = Threshold(scorer, goal.log_odds_threshold)
            if lean := params.get(LEAN, 0):
                base = Blend((base, student(sample, goal, kind)), (1 - lean, lean))
            return Blends(base, anchors(sample, goal, _ANCHOR_PRICES[form], kind), lean)
        events = goal.priced
        shares = Shares(events)
        if form == "estimate":
            given_label = _is_conditional(goal)
            scorers = tuple(
                sample.features.remember(
                    ("group scorer", grouping, given_label, goal.seed),
                    partial(_estimate_group, sample, grouping, given_label, goal.seed),
                )
                for grouping in range(len(sample.groups.names))
            )
            shares = Shares(events, scorers, given_label)
        return Prices(Priced(scorer, goal.threshold, shares, np.zeros(len(events))), goal.directed)

    def rule(self, fit: Blends | Prices, setting: Params, goal: Goal) -> Rule:
        return fit.base

    def adjusts(self, params: Params, goal: Goal) -> bool:
        return True

    def family(self, fit: Blends | Prices, sample: Sample, goal: Goal) -> Family:
        return fit


def _learners(goal: Goal) -> tuple[str, ...]:
    """Trees estimate the probabilities best on their own, but a mean gains from variety."""
    alone = "lightgbm" in goal.learners and not goal.cross_fitted
    return (
        tuple(name for name in goal.learners if name in ("lightgbm", CARD))
        if alone
        else goal.learners
    )


def _forms(goal: Goal) -> list[str]:
    # An estimate that is given the label moves with P(favourable) in ways that no price can bound.
    may_estimate = not (goal.directed and _is_conditional(goal))
    # Cross-fitted evidence adds strong anchors by itself, if the mild ones fall short.
    blends = ["blend"] if goal.cross_fitted else list(_ANCHOR_PRICES)
    return ["read"] * goal.may_read_group + blends + ["estimate"] * may_estimate


def _is_conditional(goal: Goal) -> bool:
    return any(outcome is not None for _, _, outcome in goal.priced)


def _estimate_group(sample: Sample, grouping: int, given_label: bool, seed: int) -> Scorer:
    """Blind to the directed columns, since a price may have either sign."""
    sample = sample if given_label else sample.everyone or sample
    matrix, levels = sample.features.matrix.copy(), sample.features.levels
    matrix[:, sample.features.directed] = 0
    if given_label:
        matrix, levels = np.column_stack([matrix, sample.labels]), (*levels, 0)
    features = Features(matrix, levels, people=sample.features.people)
    known = replace(sample, features=features).take(sample.groups.codes[:, grouping] >= 0)
    codes, size = known.groups.codes[:, grouping], len(sample.groups.names[grouping])
    params, weights = default_learner("lightgbm", len(known)), known.sampling_weights
    if size == 2:
        return fit_learner(Task(known.features, codes == 1, weights, seed), params)
    rounds = min(params["lightgbm_trees"], max(_MOST_TREES // size, 20))
    params = {**params, "lightgbm_trees": rounds}
    objective = {"objective": "multiclass", "num_class": size}
    return boost(known.features, codes, objective, params, seed, weights)
