"""The thesis's models (5.1.2), each fitted on one fold by the product's own method."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress

from ..errors import TrialError
from ..fairness.counts import Counts
from ..fairness.limits import measure
from ..learners.table import default_learner
from ..methods.adversarial import DEFAULTS, THESIS
from ..methods.base import Params
from ..methods.baseline import Baseline
from ..methods.covariance import Covariance
from ..methods.decoupled import cross_validate_thresholds
from ..methods.table import METHODS
from ..model.rules import Threshold
from ..selection.cross_validation import Measured, make_folds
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
_EPOCHS, _FULL_EPOCHS = 12, 200  # the MLP's by default, and the number that is no shortcut
# The thesis's network has scikit-learn's tiny ridge, and Zafar et al.'s regression has none.
_NO_PENALTY = 0.01
_NO_BOUND = 1e6  # a bound on the covariance too loose to bind
COVARIANCE: Params = {"covariance_form": "bound", "logistic_penalty": _NO_PENALTY}


def learner(name: str, table: Table, options: Options) -> Params:
    """The settings of one of the thesis's learners, for this table and these options."""
    if name == "svm" and (options.exact_kernel or len(table.rows) <= SMALL_TABLE):
        return {"learner": ExactSVM.name}
    epochs = options.choose(options.epochs, _EPOCHS, 2)
    overrides = {"mlp_epochs": epochs, "mlp_penalty": _NO_PENALTY} if name == "mlp" else {}
    return {**default_learner(name), **overrides}


def each_learner(table: Table, options: Options) -> Iterator[Params]:
    """The settings that a coupled or decoupled model needs."""
    for name, title in LEARNER_TITLES.items():
        params = learner(name, table, options)
        yield {"title": title, "learner": params, "with_group": not options.blind}


def learner_shortcuts(table: Table, options: Options) -> list[str]:
    shortcuts = ["The group is no input (--blind)."] if options.blind else []
    if features := learner("svm", table, options).get("svm_features"):
        shortcuts.append(
            f"The SVM's kernel is approximated by {features} features (--exact-kernel)."
        )
    if (epochs := learner("mlp", table, options)["mlp_epochs"]) < _FULL_EPOCHS:
        shortcuts.append(f"The MLP trains for {epochs} epochs (--epochs {_FULL_EPOCHS}).")
    return shortcuts


def coupled_and_decoupled(fold: OuterFold, settings: Params) -> dict[str, Tested]:
    """One learner's coupled model, and its decoupled ones at the θ of least joint loss.

    The thesis moves no threshold. Dwork et al. choose the groups' thresholds by that loss too,
    which gives a third model.
    """
    data = as_in_thesis(fold, with_group=settings["with_group"])
    title, goal, params = settings["title"], data.goal(), with_learner(settings["learner"])
    coupled = Baseline().fit(data.train, params, goal).rule
    tested = {f"{title} coupled": Tested(data.measure(coupled))}
    folds = make_folds(data.train, settings["inner_folds"], goal.seed)
    grid = [{**params, "decoupled_theta": theta} for theta in settings["thetas"]]
    by_kind = zip(
        *(cross_validate_thresholds(folds, setting, goal) for setting in grid), strict=True
    )
    for kind, tried in zip(("decoupled", "decoupled with thresholds"), by_kind, strict=True):
        best = min(tried, key=lambda thresholds: thresholds.joint_loss)
        counts = data.measure(best.fit(data.train, goal))
        tested[f"{title} {kind}"] = Tested(counts, {"theta": best.params["decoupled_theta"]})
    return tested


def covariance(fold: OuterFold, params: Params) -> dict[str, Tested]:
    data, method, tested = as_in_thesis(fold, with_group=False), Covariance(), {}
    goal = data.goal()
    for name, bound in ((UNCONSTRAINED, _NO_BOUND), (CONSTRAINED, 0.0)):
        fit = method.fit(data.train, {**params, "covariance_bound": bound}, goal)
        tested[name] = Tested(data.measure(fit.rule))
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
    training, held_out = zip(
        *make_folds(data.train, settings["inner_folds"], goal.seed), strict=True
    )
    measured: list[tuple[Params, Counts]] = []
    for params in grid:
        with suppress(TrialError):
            rules = [fit.rule for fit in method.fit_folds(training, params, goal)]
            measured.append((params, Measured.of(rules, held_out).counts))

    def rank(tried: tuple[Params, Counts]) -> tuple[bool, float]:
        _, counts = tried
        gap = measure(ODDS, counts)
        # A group with no unfavourable rows, as in Hepatitis, has only a true positive rate.
        gap = measure("equal_opportunity_difference", counts) if math.isnan(gap) else gap
        return not goal.objective.beats_constant(counts), goal.objective.loss(counts) + gap

    return {TUNED: _played(data, min(measured, key=rank)[0] if measured else grid[0])}


def _played(data: Encoded, params: Params) -> Tested:
    """Train one adversarial game, and test its final predictor.

    This avoids `Adversarial.fit`, which rejects a model that collapses. Here that is a finding.
    """
    from ..methods.adversary import train

    [(_, final)] = train([data.train], params, data.goal(ODDS))
    chosen = {name: float(params[f"adversarial_{name}"]) for name in ("alpha", "projection")}
    return Tested(data.measure(Threshold(final)), chosen)
