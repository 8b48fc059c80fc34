"""The thesis's models (5.1.2), each fitted on one fold by the product's own method."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress

from ..errors import TrialError
from ..fairness.limits import measure
from ..fairness.metrics import joint_loss
from ..learners.table import default_learner
from ..methods.adversarial import DEFAULTS, THESIS
from ..methods.base import Params
from ..methods.baseline import Baseline
from ..methods.covariance import Covariance
from ..methods.decoupled import Decoupled
from ..methods.table import METHODS
from ..model.rules import Threshold
from ..selection.cross_validation import Measured, cross_validate_grid
from .base import Options
from .encoding import ODDS, Encoded, as_in_thesis
from .learners import ExactSVM, with_learner
from .results import Tested
from .tables import OuterFold, Table

LEARNER_TITLES = {"logistic": "logistic", "mlp": "MLP", "svm": "SVM"}
UNCONSTRAINED, CONSTRAINED = "covariance unconstrained", "covariance at c = 0"
ADVERSARIAL, TUNED = "adversarial", "adversarial tuned"
NINE = (
    *(f"{title} {kind}" for title in LEARNER_TITLES.values() for kind in ("coupled", "decoupled")),
    *(UNCONSTRAINED, CONSTRAINED, ADVERSARIAL),
)

SMALL_TABLE = 2000  # rows, up to which the exact kernel costs no more than the approximate one
_EPOCHS, _FULL_EPOCHS = 12, 200
# The thesis's network has scikit-learn's tiny ridge, and Zafar et al.'s regression has none.
_NO_PENALTY = 0.01
_NO_BOUND = 1e6
COVARIANCE: Params = {"covariance_form": "bound", "logistic_penalty": _NO_PENALTY}


def learner(name: str, table: Table, options: Options) -> Params:
    if name == "svm" and (options.exact_kernel or len(table.rows) <= SMALL_TABLE):
        return {"learner": ExactSVM.name}
    epochs = options.choose(options.epochs, _EPOCHS, 2)
    own = {"mlp_epochs": epochs, "mlp_penalty": _NO_PENALTY} if name == "mlp" else {}
    return {**default_learner(name), **own}


def each_learner(table: Table, options: Options) -> Iterator[Params]:
    """The settings that a coupled or decoupled model needs."""
    for name, title in LEARNER_TITLES.items():
        own = learner(name, table, options)
        yield {"title": title, "learner": own, "with_group": not options.blind}


def learner_shortcuts(table: Table, options: Options) -> list[str]:
    found = ["The group is no input (--blind)."] * options.blind
    if features := learner("svm", table, options).get("svm_features"):
        found.append(f"The SVM's kernel is approximated by {features} features (--exact-kernel).")
    if (epochs := learner("mlp", table, options)["mlp_epochs"]) < _FULL_EPOCHS:
        found.append(f"The MLP trains for {epochs} epochs (--epochs {_FULL_EPOCHS}).")
    return found


def coupled_and_decoupled(fold: OuterFold, settings: Params) -> dict[str, Tested]:
    """θ is the one with the least joint loss. The thesis moves no threshold; Dwork et al. choose
    the groups' thresholds by that loss too, which gives a third model."""
    data = as_in_thesis(fold, with_group=settings["with_group"])
    title, method = settings["title"], Decoupled()
    goal = data.goal()
    params = {**with_learner(settings["learner"]), "decoupled_choose_by": "joint_loss"}
    coupled = Baseline().rule(Baseline().fit(data.train, params, goal), {}, goal)
    tested = {f"{title} coupled": Tested(data.measure(coupled))}
    grid = [{**params, "decoupled_theta": theta} for theta in settings["thetas"]]
    measured = list(cross_validate_grid(method, data.train, grid, goal, settings["inner_folds"]))
    for kind, moves in (("decoupled", False), ("decoupled with thresholds", True)):
        own = (m for m in measured if bool(m.choice.setting) == moves)
        best = min(own, key=lambda m: joint_loss(m.counts.tables[0]))
        rule = method.rule(method.fit(data.train, best.params, goal), best.choice.setting, goal)
        theta = best.params["decoupled_theta"]
        tested[f"{title} {kind}"] = Tested(data.measure(rule), {"theta": theta})
    return tested


def covariance(fold: OuterFold, params: Params) -> dict[str, Tested]:
    data, method, tested = as_in_thesis(fold, with_group=False), Covariance(), {}
    goal = data.goal()
    for name, bound in ((UNCONSTRAINED, _NO_BOUND), (CONSTRAINED, 0.0)):
        fit = method.fit(data.train, {**params, "covariance_bound": bound}, goal)
        tested[name] = Tested(data.measure(method.rule(fit, {}, goal)))
    return tested


def thesis_game(options: Options) -> Params:
    return {**THESIS, **({"adversarial_epochs": 2} if options.quick else {})}


def tuned_games(options: Options) -> list[Params]:
    """The product's steadier game, with the thesis's linear predictor."""
    short = {"adversarial_warm_up": 1, "adversarial_epochs": 1} if options.quick else {}
    steady = {**DEFAULTS, "adversarial_layers": 0, **short}
    return [
        {**steady, "adversarial_alpha": alpha, "adversarial_projection": projection}
        for alpha in ((1.0,) if options.quick else (0.1, 1.0, 10.0))
        for projection in (False, True)
    ]


def adversarial(fold: OuterFold, params: Params) -> dict[str, Tested]:
    return {ADVERSARIAL: _played(as_in_thesis(fold, with_group=False), params)}


def adversarial_tuned(fold: OuterFold, settings: Params) -> dict[str, Tested]:
    """Of the games that beat a constant answer, the one with the least error plus gap in odds."""
    data = as_in_thesis(fold, with_group=False, standardise=True)
    goal, method, grid = data.goal(ODDS), METHODS["adversarial"], settings["grid"]
    measured: list[Measured] = []
    for params in grid:
        with suppress(TrialError):
            measured += cross_validate_grid(
                method, data.train, [params], goal, settings["inner_folds"]
            )

    def rank(tried: Measured) -> tuple[bool, float]:
        gap = measure(ODDS, tried.counts)
        # A group with no unfavourable rows, as in Hepatitis, has only a true positive rate.
        gap = measure("equal_opportunity_difference", tried.counts) if math.isnan(gap) else gap
        loss = goal.objective.loss(tried.counts)
        return not goal.objective.beats_constant(tried.counts), loss + gap

    return {TUNED: _played(data, min(measured, key=rank).params if measured else grid[0])}


def _played(data: Encoded, params: Params) -> Tested:
    """Not through `Adversarial.fit`, which rejects a collapse: here that is a finding."""
    from ..methods.adversary import train

    [(_, final)] = train([data.train], params, data.goal(ODDS))
    chosen = {name: float(params[f"adversarial_{name}"]) for name in ("alpha", "projection")}
    return Tested(data.measure(Threshold(final)), chosen)
