"""Each method as a scikit-learn classifier."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..config.settings import Settings
from ..errors import NoModelError
from ..fairness.objective import Objective
from ..fairness.rates import BASE
from ..learners.space import Params
from ..learners.table import LEARNERS, default_learner
from ..methods import adversarial, covariance, decoupled, reductions
from ..population.dataset import Dataset
from . import fitting
from .arguments import Arguments, one_of, require
from .base import Classifier
from .own_learner import GivenColumns, OwnLearner, check_learner, require_unfrozen

_LOTTERY_CAUTION = 3.5  # it is tested only once, and so aims far enough inside to pass


@dataclass(kw_only=True, eq=False, repr=False)
class _WithLearner(Classifier):
    learner: Any = "lightgbm"

    def _learner(self, rows: int) -> Params:
        if not isinstance(self.learner, str):
            return {"learner": self.learner}
        one_of("learner", self.learner, LEARNERS)
        return default_learner(self.learner, rows)

    def _tune_options(self, params: Params) -> dict[str, Any]:
        if isinstance(params["learner"], str):
            return {"learners": params["learner"]}
        # A direction would replace the user's model by trees that imitate it.
        return {"learners": "lightgbm,logistic", "directions": self.directions or "given"}

    def _needs(self, objective: Objective) -> tuple[bool, bool]:
        """Whether the method gives its learner sample weights, and asks it for probabilities."""
        return False, True

    def _choose(
        self,
        given: Arguments,
        dataset: Dataset,
        settings: Settings,
        grid: Sequence[Params],
        is_single: bool,
    ) -> fitting.Chosen:
        classifier, class_name = grid[0]["learner"], type(self).__name__
        if isinstance(classifier, str):
            return super()._choose(given, dataset, settings, grid, is_single)
        share = float(BASE.of(dataset.development.truth.overall))
        needs_weights, needs_chances = self._needs(
            Objective.choose(self.objective, self.cost_ratio, share)
        )
        weights_for = None
        if needs_weights:
            weights_for = class_name
        elif given.weights is not None:
            weights_for = "sample_weight"
        check_learner(
            classifier,
            weights_for=weights_for,
            chances_for=class_name if needs_chances else None,
        )
        if not is_single:  # which has no certificate
            require_unfrozen(classifier)
        learner = OwnLearner(
            classifier, GivenColumns.of(given.features, given.names, dataset.schema)
        )
        grid = [{**params, "learner": learner} for params in grid]
        try:
            chosen = super()._choose(given, dataset, settings, grid, is_single)
        except NoModelError as error:
            raise learner.failure or error from None
        return chosen._replace(params={**chosen.params, "learner": classifier})


@dataclass(kw_only=True, eq=False, repr=False)
class BaselineClassifier(_WithLearner):
    """The learner with no mitigation, to compare the others with.

    With `sensitive_features`, `certificate_` says whether it keeps the limits. Without them it is
    a single fit.

    Args:
        learner: A learner's name, or any scikit-learn classifier or pipeline. It needs
            `predict_proba` unless the objective is accuracy.

    Example:
        >>> model = BaselineClassifier(favourable="good").fit(X, y, sensitive_features=sex)
        >>> model.held_out_["demographic_parity_difference"]
    """

    _method = "baseline"

    def _needs(self, objective: Objective) -> tuple[bool, bool]:
        return False, objective.name != "accuracy"


@dataclass(kw_only=True, eq=False, repr=False)
class PluginClassifier(_WithLearner):
    """Fits the learner as it is, then corrects its scores just enough to keep the limits.

    The correction is a blend with a small table of points. It may weaken what a column says of the
    label, and never reverses it, unless the column is `free`.

    Args:
        learner: A learner's name, such as "scorecard" for a points table, or any scikit-learn
            classifier or pipeline with `predict_proba`.
        read_group: Give each group a threshold of its own. `predict` then needs the group.

    Example:
        >>> model = PluginClassifier(limit="demographic_parity_ratio>=0.8", favourable="good")
        >>> model.fit(X, y, sensitive_features=sex).certificate_.verdict
    """

    read_group: bool = False
    _method = "plugin"

    def _method_settings(self) -> list[Params]:
        return [{"plugin_group": "read" if self.read_group else "blend"}]

    def _tune_options(self, params: Params) -> dict[str, Any]:
        reads_group = params.get("plugin_group") == "read"
        return super()._tune_options(params) | {"allow_sensitive_at_predict": reads_group}


@dataclass(kw_only=True, eq=False, repr=False)
class DecoupledClassifier(_WithLearner):
    """A learner for each group, which also trains on some of the others' rows (Dwork et al.).

    `predict` needs the group.

    Args:
        learner: A learner's name, or any scikit-learn classifier or pipeline with `predict_proba`.
        theta: The share of the other groups' rows that a group also trains on, or several shares
            to choose from.
        choose_by: "joint_loss" chooses `theta` and the groups' thresholds by the paper's loss,
            with no regard to the limits, and gives no certificate.

    Example:
        >>> model = DecoupledClassifier(theta=[0, 0.2], favourable="good")
        >>> model.fit(X, y, sensitive_features=sex).predict(X, sensitive_features=sex)
    """

    theta: float | Sequence[float] = 0.2
    choose_by: Literal["limit", "joint_loss"] = "limit"
    _method, _defaults = "decoupled", decoupled.DEFAULTS

    def _method_settings(self) -> list[Params]:
        one_of("choose_by", self.choose_by, ("limit", "joint_loss"))
        thetas = np.atleast_1d(self.theta).tolist()
        require(bool(thetas) and all(0 <= t <= 1 for t in thetas), "theta lies between 0 and 1")
        return [{"decoupled_choose_by": self.choose_by, "decoupled_theta": t} for t in thetas]

    def _tune_options(self, params: Params) -> dict[str, Any]:
        return super()._tune_options(params) | {"allow_sensitive_at_predict": True}

    def _is_single(self, params: Params) -> bool:
        return bool(params["decoupled_choose_by"] != "limit")


@dataclass(kw_only=True, eq=False, repr=False)
class CovarianceClassifier(Classifier):
    """Logistic regression whose scores covary little with the group (Zafar et al.).

    With neither `bound` nor `loss_slack`, the constraint is as strict as the limits need.

    Args:
        bound: The paper's c, the largest covariance allowed. It makes a single fit.
        loss_slack: The paper's gamma: the least covariance at a loss this share above the
            unconstrained one. It makes a single fit.

    Example:
        >>> CovarianceClassifier(favourable="good").fit(X, y, sensitive_features=sex).predict(X)
    """

    bound: float | None = None
    loss_slack: float | None = None
    _method, _defaults = "covariance", covariance.DEFAULTS

    def _method_settings(self) -> list[Params]:
        require(None in (self.bound, self.loss_slack), "Give bound or loss_slack, not both")
        if self.bound is not None:
            return [{"covariance_form": "bound", "covariance_bound": self.bound}]
        if self.loss_slack is not None:
            require(self.loss_slack >= 0, "loss_slack must be 0 or more")
            return [{"covariance_form": "loss", "covariance_loss_slack": self.loss_slack}]
        return [{}]

    def _is_single(self, params: Params) -> bool:
        return bool(params["covariance_form"] != "limit")


@dataclass(kw_only=True, eq=False, repr=False)
class AdversarialClassifier(Classifier):
    """A network trained so that an adversary cannot tell the group from its scores (Zhang et al.).

    Without `alpha`, it takes only as much of the adversary's effect as the limits need.

    Args:
        alpha: The adversary's weight in the network's loss. It makes a single fit.

    Example:
        >>> AdversarialClassifier(favourable="good").fit(X, y, sensitive_features=sex).predict(X)
    """

    alpha: float | None = None
    _method, _defaults = "adversarial", adversarial.DEFAULTS
    _unmitigated = "mlp"

    def _method_settings(self) -> list[Params]:
        require(self.alpha is None or self.alpha >= 0, "alpha must be 0 or more")
        return [{} if self.alpha is None else {"adversarial_alpha": self.alpha}]

    def _is_single(self, params: Params) -> bool:
        return self.alpha is not None


@dataclass(kw_only=True, eq=False, repr=False)
class ReductionsClassifier(_WithLearner):
    """A mix of fits on reweighted rows, found by the exponentiated gradient (Agarwal et al.).

    Args:
        learner: A learner's name, or any scikit-learn classifier or pipeline whose `fit` takes
            `sample_weight`.
        epsilon: The paper's constraint: each group's rate this near the overall rate, on the
            training rows. It makes a single fit.
        randomised: Draw one member of the mix for each row, as the paper does, and do not average
            them. The same row always gets the same draw. Its certificate takes sealed rows.

    Example:
        >>> model = ReductionsClassifier(learner=LogisticRegression(), favourable="good")
        >>> model.fit(X, y, sensitive_features=sex).predict(X)
    """

    epsilon: float | None = None
    randomised: bool = False
    _method, _defaults = "reductions", reductions.DEFAULTS

    def _method_settings(self) -> list[Params]:
        require(self.epsilon is None or self.epsilon >= 0, "epsilon must be 0 or more")
        caution = {"reductions_caution": _LOTTERY_CAUTION} if self.randomised else {}
        return [{"reductions_epsilon": self.epsilon, **caution}]

    def _needs(self, objective: Objective) -> tuple[bool, bool]:
        return True, False

    def _tune_options(self, params: Params) -> dict[str, Any]:
        if not self.randomised:
            return super()._tune_options(params)
        require(
            self.evidence != "cross-fitted" and self.approve is None,
            "A randomised model has no cut-off to set, so it takes neither approve nor "
            "evidence='cross-fitted'",
        )
        return super()._tune_options(params) | {"evidence": "sealed"}

    def _is_single(self, params: Params) -> bool:
        return params["reductions_epsilon"] is not None

    def _is_randomised(self) -> bool:
        return self.randomised
