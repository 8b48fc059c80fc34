"""Each method as a scikit-learn classifier.

An estimator aims at its limit, and certifies nothing: for that, use `fairops.tune`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..fairness.metrics import joint_loss
from ..learners.table import LEARNERS, default_learner
from ..methods import adversarial, covariance, decoupled, reductions
from ..methods.base import Params
from ..methods.goal import Goal
from ..selection.cross_validation import Measured
from .base import Classifier, one_of, require


@dataclass(kw_only=True, eq=False, repr=False)
class _WithLearner(Classifier):
    learner: str = "lightgbm"

    def _own(self) -> list[Params]:
        one_of("learner", self.learner, LEARNERS)
        return [default_learner(self.learner)]


@dataclass(kw_only=True, eq=False, repr=False)
class BaselineClassifier(_WithLearner):
    """The learner with no mitigation."""

    _method = "baseline"

    def _fixed_setting(self, params: Params) -> Params:
        return {}


@dataclass(kw_only=True, eq=False, repr=False)
class PluginClassifier(_WithLearner):
    """Prices on a row's estimated group, or with `read_group` a threshold for each group."""

    read_group: bool = False
    _method = "plugin"

    def _own(self) -> list[Params]:
        return [{**super()._own()[0], "read_group": self.read_group}]


@dataclass(kw_only=True, eq=False, repr=False)
class DecoupledClassifier(_WithLearner):
    """A learner for each group. Given several values of `theta`, it chooses one."""

    theta: float | Sequence[float] = 0.2
    choose_by: Literal["limit", "joint_loss"] = "limit"
    _method, _defaults = "decoupled", decoupled.DEFAULTS

    def _own(self) -> list[Params]:
        one_of("choose_by", self.choose_by, ("limit", "joint_loss"))
        thetas = np.atleast_1d(self.theta).tolist()
        require(bool(thetas) and all(0 <= t <= 1 for t in thetas), "theta lies between 0 and 1")
        shared = {**super()._own()[0], "decoupled_choose_by": self.choose_by}
        return [{**shared, "decoupled_theta": theta} for theta in thetas]

    def _choose(self, measured: Sequence[Measured], goal: Goal) -> Measured:
        params = measured[0].params
        if params["decoupled_choose_by"] == "limit":
            return super()._choose(measured, goal)
        weight = params["decoupled_accuracy_weight"]
        return min(measured, key=lambda m: joint_loss(m.counts.tables[0], weight))


@dataclass(kw_only=True, eq=False, repr=False)
class CovarianceClassifier(Classifier):
    """Logistic regression under a covariance constraint. `bound` (c) or `loss_slack` (gamma) fixes
    the constraint; with neither, it is steered to the limit."""

    bound: float | None = None
    loss_slack: float | None = None
    _method, _defaults = "covariance", covariance.DEFAULTS

    def _own(self) -> list[Params]:
        require(None in (self.bound, self.loss_slack), "Give bound or loss_slack, not both")
        if self.bound is not None:
            return [{"covariance_form": "bound", "covariance_bound": self.bound}]
        if self.loss_slack is not None:
            require(self.loss_slack >= 0, "loss_slack must be 0 or more")
            return [{"covariance_form": "loss", "covariance_loss_slack": self.loss_slack}]
        return [{}]

    def _fixed_setting(self, params: Params) -> Params | None:
        return None if params["covariance_form"] == "limit" else {}


@dataclass(kw_only=True, eq=False, repr=False)
class AdversarialClassifier(Classifier):
    """A network trained against an adversary. With `alpha`, it is the network that this weight
    gives; without, the least of the game's effect that keeps the limit."""

    alpha: float | None = None
    _method, _defaults = "adversarial", adversarial.DEFAULTS

    def _own(self) -> list[Params]:
        return [{} if self.alpha is None else {"adversarial_alpha": self.alpha}]

    def _fixed_setting(self, params: Params) -> Params | None:
        return None if self.alpha is None else {}


@dataclass(kw_only=True, eq=False, repr=False)
class ReductionsClassifier(_WithLearner):
    """A mix of cost-sensitive fits. `epsilon` replaces the limit's value by the paper's constraint:
    each group's rate that near the overall rate, on the training rows."""

    epsilon: float | None = None
    randomised: bool = False
    _method, _defaults = "reductions", reductions.DEFAULTS

    def _own(self) -> list[Params]:
        require(self.epsilon is None or self.epsilon >= 0, "epsilon must be 0 or more")
        aim = {"reductions_epsilon": self.epsilon, "reductions_caution": self.caution}
        return [{**super()._own()[0], **aim}]

    def _fixed_setting(self, params: Params) -> Params | None:
        if params["reductions_epsilon"] is None:
            return None
        return {"rule": reductions.RANDOMISED} if self.randomised else {}

    def _choose(self, measured: Sequence[Measured], goal: Goal) -> Measured:
        return super()._choose([m for m in measured if m.randomised == self.randomised], goal)
