"""The thesis's appendix A: what each group gains from training on the other's rows."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..methods.base import Params
from ..methods.decoupled import Decoupled
from .base import Experiment, Fitting
from .claims import Case, Claim, against, change
from .drawing import BLUE, GREEN, ORANGE, legend, sheet
from .encoding import as_in_thesis
from .learners import with_learner
from .models import LEARNER_TITLES, each_learner, learner_shortcuts
from .results import ModelResult, Models, Results, Tested
from .tables import THESIS, OuterFold, Table

_KNEE, _LAST = 0.35, 0.5  # the first is the step nearest to a third
_LEVEL = 0.2  # of the change before the knee; a straight line would go on for 0.43 of it
_SHOWN = {
    "accuracy_0": "Accuracy, minority",
    "accuracy_1": "Accuracy, majority",
    "joint_loss": "Joint loss",
    "directed_selection_rate_ratio": "Demographic parity",
    "directed_false_positive_rate_ratio": "Equalized odds, Y = 0",
    "directed_true_positive_rate_ratio": "Equalized odds, Y = 1",
}
_IMPROVING = {
    "accuracy_0": "minority's accuracy",
    "demographic_parity_ratio": "parity ratio",
    "equalized_odds_ratio": "odds ratio",
}


class Transfer(Experiment):
    """The decoupled models on Bank, as the weight θ of the other group's rows grows."""

    name, usual_folds, takes = "transfer", 10, ("epochs", "exact_kernel", "blind")
    sources = {"bank": THESIS["bank"]}  # noqa: RUF012

    @property
    def thetas(self) -> list[float]:
        return [0, _KNEE, _LAST] if self.options.quick else [step / 20 for step in range(11)]

    def fittings(self, table: Table) -> Iterator[tuple[Fitting, Params]]:
        for learner in each_learner(table, self.options):
            yield _sweep, {**learner, "thetas": self.thetas}

    def shortcuts(self, table: Table) -> list[str]:
        return learner_shortcuts(table, self.options)

    def claims(self, results: Results) -> list[Claim]:
        [models] = results.values()
        curves = {
            title: {theta: models[_name(title, theta)] for theta in self.thetas}
            for title in LEARNER_TITLES.values()
        }
        helps = [
            Claim(
                f"Transfer improves the {words}",
                "For each learner, it is higher at θ = 0.35 than at 0.",
                f"change in the {words}",
                [change(title, curve[0], curve[_KNEE], figure) for title, curve in curves.items()],
            )
            for figure, words in _IMPROVING.items()
        ]
        level = Claim(
            "Transfer levels off near θ = 1/3",
            "For each learner and each of those three figures, it moves from θ = 0.35 to 0.5 by "
            "under a fifth of what it moved from 0 to 0.35.",
            "later move over earlier move",
            [
                _levels_off(f"{title}, {words}", curve, figure)
                for title, curve in curves.items()
                for figure, words in _IMPROVING.items()
            ],
        )
        majority = Claim(
            "Transfer does not help the majority",
            "For each learner, the majority's mean accuracy over θ > 0 is not above that at 0 by "
            "two standard errors.",
            "change in the majority's accuracy",
            [_no_gain(title, curve) for title, curve in curves.items()],
        )
        return [*helps, level, majority]

    def figures(self, table: Table, models: Models) -> Mapping[str, Figure]:
        heading = f"Transfer on {table.title}. {table.ratio_in_words}"
        figure, grid = sheet(heading, 2, 3, (11, 6), sharex=True)
        for axes, (key, words) in zip(grid.flat, _SHOWN.items(), strict=True):
            for title, colour in zip(LEARNER_TITLES.values(), (BLUE, ORANGE, GREEN), strict=True):
                curve = [models[_name(title, theta)] for theta in self.thetas]
                pooled = np.array([result.pooled[key] for result in curve])
                error = np.array([result.by_fold[key].sem() for result in curve])
                axes.plot(self.thetas, pooled, ".-", color=colour, label=title)
                band = pooled - error, pooled + error
                axes.fill_between(self.thetas, *band, color=colour, alpha=0.15, linewidth=0)
            axes.axvline(1 / 3, color="#777777", linestyle=":", label="θ = 1/3")
            axes.set_title(words, fontsize=10.5, loc="left")
        for axes in grid[-1]:
            axes.set_xlabel("θ")
        axes.fill_between([], [], color="#DDDDDD", label="a standard error over folds")
        legend(figure, axes.get_legend_handles_labels()[0])
        return {"transfer": figure}


def _name(title: str, theta: float) -> str:
    return f"{title} at θ = {theta:g}"


def _sweep(fold: OuterFold, settings: Params) -> dict[str, Tested]:
    data, method = as_in_thesis(fold, with_group=settings["with_group"]), Decoupled()
    goal = data.goal()
    params = {**with_learner(settings["learner"]), "decoupled_transfer_to_largest": True}
    tested = {}
    for theta in settings["thetas"]:
        rule = method.fit(data.train, {**params, "decoupled_theta": theta}, goal).rule
        tested[_name(settings["title"], theta)] = Tested(data.measure(rule))
    return tested


def _levels_off(name: str, curve: Mapping[float, ModelResult], figure: str) -> Case:
    start, knee, end = (curve[theta].pooled[figure] for theta in (0, _KNEE, _LAST))
    share = abs((end - knee) / (knee - start)) if knee != start else np.nan
    return Case(name, None if np.isnan(share) else share < _LEVEL, share)


def _no_gain(name: str, curve: Mapping[float, ModelResult]) -> Case:
    accuracy = pd.DataFrame(
        {theta: result.by_fold["accuracy_1"] for theta, result in curve.items()}
    )
    gain = accuracy.drop(columns=0).mean(axis=1) - accuracy[0]
    case = against(name, gain.mean(), gain, operator.le)
    return Case(name, bool(case.agrees or not case.clear), case.value, case.fold_sd)
