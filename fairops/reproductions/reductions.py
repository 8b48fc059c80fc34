"""The second paper's section 4: the reduction on Adult, by learner, notion of fairness and ε."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ..learners.table import default_learner
from ..methods import reductions
from ..methods.base import Params
from .base import Experiment, Fitting
from .claims import POINTS, Case, Claim, against, change
from .drawing import BLUE, GREEN, PURPLE, RED, legend, sheet
from .encoding import ODDS, PARITY, as_in_tune
from .learners import with_learner
from .results import ModelResult, Models, Results, Tested
from .tables import WHOLE_ADULT, OuterFold, Table

NETWORK, WIDE = "ReLU network", "wide ReLU network"
CONVEX = ("logistic", "AdaBoost")
COMPARED = (NETWORK, *CONVEX)
LEARNERS = {NETWORK: "relu", CONVEX[0]: "logistic", CONVEX[1]: "adaboost", WIDE: "relu_wide"}
# Section 4.2 gives the first five, and then discusses the others.
EPSILONS = (0.002, 0.004, 0.006, 0.008, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1)
TIGHT = 0.01  # the largest ε at which convergence and violations are judged
TOLERANCE = 0.001  # which the paper leaves open: half a standard error of Adult's error rate
ITERATIONS = 20
_SOON, _SMALL_VIOLATION = 10, 0.02  # the iterations and the violation that the claims name
_COLOURS = dict(zip((*COMPARED, WIDE), (RED, BLUE, GREEN, PURPLE), strict=True))
_SERIES: dict[str, tuple[str, str, Any]] = {
    "error": ("the mixture's error", RED, "-"),
    "response_error": ("the newest classifier's error", RED, ":"),
    "mean_violation": ("the mixture's violation", GREEN, "-"),
    "response_mean_violation": ("the newest classifier's violation", GREEN, ":"),
    "duality_gap": ("duality gap", BLUE, "-"),
}


@dataclass(frozen=True)
class Notion:
    """A notion of fairness, with the metric that stands for it."""

    title: str
    metric: str
    suffix: str  # of its violations' names among the figures


EQUALIZED_ODDS = Notion("equalized odds", ODDS, "_by_label")
DEMOGRAPHIC_PARITY = Notion("parity", PARITY, "")
NOTIONS = (EQUALIZED_ODDS, DEMOGRAPHIC_PARITY)


def model_name(learner: str, notion: str, epsilon: float) -> str:
    return f"{learner}, {notion}, ε = {epsilon:g}"


def curve(models: Models, learner: str, notion: Notion) -> dict[float, ModelResult]:
    """The results by ε, tightest first."""
    names = {epsilon: model_name(learner, notion.title, epsilon) for epsilon in EPSILONS}
    return {epsilon: models[name] for epsilon, name in names.items() if name in models}


class ReductionsExperiment(Experiment):
    """The reduction on Adult, for each learner, notion of fairness and ε."""

    # With three folds each fit has 32,561 rows, as many as UCI's training file.
    name, usual_folds, takes = "reductions", 3, ("epochs",)
    sources = {"adult": WHOLE_ADULT}  # noqa: RUF012

    def fittings(self, table: Table) -> Iterator[tuple[Fitting, Params]]:
        quick = self.options.quick
        epsilons = (TIGHT, EPSILONS[-1]) if quick else EPSILONS
        for title, name in LEARNERS.items():
            params = {
                **default_learner(name),
                "reductions_tolerance": TOLERANCE,
                "reductions_iterations": 3 if quick else ITERATIONS,
            }
            key = f"{name}_epochs"
            if usual := params.get(key):
                params[key] = self.options.choose(self.options.epochs, usual, 2)
            # The paper tries the wide network under equalized odds only.
            for notion in NOTIONS[:1] if title == WIDE else NOTIONS:
                names = {"learner": title, "notion": notion.title, "metric": notion.metric}
                yield _sweep, {**names, "params": params, "epsilons": epsilons}

    def shortcuts(self, table: Table) -> list[str]:
        epochs = next(self.fittings(table))[1]["params"]["relu_epochs"]
        return [f"A network's first fit has {epochs} epochs; the paper gives none (--epochs)."]

    def claims(self, results: Results) -> list[Claim]:
        [models] = results.values()
        return [
            *(_converges(models, notion) for notion in NOTIONS),
            *(
                _violation(models, notion, kind)
                for kind in ("mean", "largest")
                for notion in NOTIONS
            ),
            Claim(
                "Equalized odds costs less than parity",
                "For each learner and ε, the error is lower under equalized odds.",
                "its error less parity's",
                [
                    change(f"{learner}, ε = {epsilon}", parity, odds, "error", operator.lt)
                    for learner in COMPARED
                    for (epsilon, odds), parity in zip(
                        curve(models, learner, EQUALIZED_ODDS).items(),
                        curve(models, learner, DEMOGRAPHIC_PARITY).values(),
                        strict=True,
                    )
                ],
            ),
            Claim(
                "The network does not beat the convex learners",
                "For each notion and ε, its error is no lower than the better convex learner's.",
                "its error less theirs",
                [case for notion in NOTIONS for case in _network_cases(models, notion)],
            ),
            Claim(
                "The network's trade-off is less regular",
                "For each notion and convex learner, the network's has more reversals: steps to a "
                "larger ε that raise the error or lower the violation.",
                "its extra reversals a fold",
                [_less_regular(models, notion, other) for notion in NOTIONS for other in CONVEX],
            ),
            Claim(
                "Over-parameterising helps",
                "For each ε under equalized odds, the wide network has the lower error.",
                "its error less the shallow one's",
                [
                    change(f"ε = {epsilon}", shallow, wide, "error", operator.lt)
                    for (epsilon, shallow), wide in zip(
                        curve(models, NETWORK, EQUALIZED_ODDS).items(),
                        curve(models, WIDE, EQUALIZED_ODDS).values(),
                        strict=True,
                    )
                ],
            ),
        ]

    def figures(self, table: Table, models: Models) -> Mapping[str, Figure]:
        return {
            "reductions-iterations": _iterations(models),
            "reductions-trade-off": _trade_off(models),
            "reductions-width": _width(models),
        }


def _sweep(fold: OuterFold, settings: Params) -> dict[str, Tested]:
    """Fit the reduction at each ε, and test its randomised classifier, as the paper does."""
    data, method, tested = as_in_tune(fold), reductions.Reductions(), {}
    goal, params = data.goal(settings["metric"]), with_learner(settings["params"])
    for epsilon in settings["epsilons"]:
        fit = method.fit(data.train, {**params, "reductions_epsilon": epsilon}, goal)
        counts = data.measure(reductions.randomised(fit, data.train))
        history = {name: list(series) for name, series in fit.history.items()}
        name = model_name(settings["learner"], settings["notion"], epsilon)
        tested[name] = Tested(counts, history=history)
    return tested


def _tight(models: Models, notion: Notion) -> Iterator[tuple[str, ModelResult]]:
    """The results at the tight values of ε. A loose one may not bind, and so shows nothing."""
    for learner in COMPARED:
        for epsilon, result in curve(models, learner, notion).items():
            if epsilon <= TIGHT:
                yield f"{learner}, ε = {epsilon}", result


def _converges(models: Models, notion: Notion) -> Claim:
    cases = []
    for name, result in _tight(models, notion):
        gaps = [fold.history["duality_gap"] for fold in result.folds]
        agrees = all(len(gap) <= _SOON and gap[-1] <= TOLERANCE for gap in gaps)
        lengths = pd.Series(map(len, gaps))
        cases.append(Case(name, agrees, lengths.mean(), lengths.std()))
    return Claim(
        f"The reduction converges within 10 iterations: {notion.title}",
        f"For each learner and ε up to {TIGHT}, the duality gap is by then under {TOLERANCE} in "
        "every fold.",
        "iterations",
        cases,
    )


def _violation(models: Models, notion: Notion, kind: str) -> Claim:
    """The claim that the mean or the largest violation is small.

    It averages the folds' violations. In pooled counts, one fold's excess would cancel another's
    shortfall.
    """
    figure = f"{kind}_violation{notion.suffix}"
    return Claim(
        f"The {kind} violation falls to 2% or less: {notion.title}",
        f"For each learner and ε up to {TIGHT}, on held-out rows, as a mean over folds.",
        "violation",
        [
            against(
                name,
                result.by_fold[figure].mean(),
                result.by_fold[figure],
                operator.le,
                _SMALL_VIOLATION,
            )
            for name, result in _tight(models, notion)
        ],
    )


def _network_cases(models: Models, notion: Notion) -> Iterator[Case]:
    for epsilon, network in curve(models, NETWORK, notion).items():
        others = (curve(models, learner, notion)[epsilon] for learner in CONVEX)
        best = min(others, key=lambda result: result.pooled["error"])
        yield change(f"{notion.title}, ε = {epsilon}", best, network, "error", operator.ge)


def _less_regular(models: Models, notion: Notion, other: str) -> Case:
    def reversals(learner: str) -> pd.Series:
        names = ["error", f"mean_violation{notion.suffix}"]
        path = [result.by_fold[names] for result in curve(models, learner, notion).values()]
        steps = np.diff(path, axis=0).round(12)  # [step, fold, figure]
        return pd.Series(((steps[..., 0] > 0) | (steps[..., 1] < 0)).sum(axis=0))

    extra = reversals(NETWORK) - reversals(other)
    return Case(f"{notion.title}, {other}", bool(extra.mean() > 0), extra.mean(), extra.std())


def _iterations(models: Models) -> Figure:
    title = f"Adult by iteration at ε = {TIGHT}, on the training rows. A line for each fold"
    figure, grid = sheet(title, 2, 3, (11, 6), sharey=True)
    for row, notion in zip(grid, NOTIONS, strict=True):
        row[0].set_ylabel("per cent")
        for axes, learner in zip(row, COMPARED, strict=True):
            for fold in curve(models, learner, notion)[TIGHT].folds:
                for key, (_, colour, style) in _SERIES.items():
                    values = [POINTS * value for value in fold.history[key]]
                    axes.plot(range(1, len(values) + 1), values, style, color=colour, linewidth=1.2)
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            axes.set_title(f"{learner}, {notion.title}", fontsize=10.5, loc="left")
    for axes in grid[-1]:
        axes.set_xlabel("iteration")
    legend(
        figure,
        [
            Line2D([], [], color=line_colour, linestyle=line_style, label=label)
            for label, line_colour, line_style in _SERIES.values()
        ],
    )
    return figure


def _trade_off(models: Models) -> Figure:
    figure, grid = sheet("Adult over ε: means over the held-out folds", 2, 3, (11, 6.4))
    for row, notion in zip(grid, NOTIONS, strict=True):
        for learner in COMPARED:
            _over_epsilon(row, models, learner, notion)
    legend(figure, grid[0, 0].get_legend_handles_labels()[0])
    return figure


def _width(models: Models) -> Figure:
    figure, grid = sheet("Adult over ε: 16 hidden units against 512", 1, 3, (11, 3.6))
    for learner in (NETWORK, WIDE):
        _over_epsilon(grid[0], models, learner, EQUALIZED_ODDS)
    legend(figure, grid[0, 0].get_legend_handles_labels()[0])
    return figure


def _over_epsilon(row: list[Axes], models: Models, learner: str, notion: Notion) -> None:
    """Error by ε, violation by ε, and one against the other. Bands span the folds."""
    results, colour = curve(models, learner, notion), _COLOURS[learner]
    keys = {"error": "error", "violation": f"mean_violation{notion.suffix}"}
    means = [
        [POINTS * model.by_fold[key].mean() for model in results.values()] for key in keys.values()
    ]
    for axes, (words, key), values in zip(row, keys.items(), means, strict=False):
        folds = [POINTS * result.by_fold[key] for result in results.values()]
        band = [by_fold.min() for by_fold in folds], [by_fold.max() for by_fold in folds]
        axes.plot(list(results), values, ".-", color=colour, label=learner)
        axes.fill_between(list(results), *band, color=colour, alpha=0.12, linewidth=0)
        axes.set(xscale="log", xlabel="ε; bands span the folds", ylabel=f"{words}, per cent")
        axes.set_xticks([0.002, 0.01, 0.02, 0.1], ["0.002", "0.01", "0.02", "0.1"])
    row[2].plot(means[1], means[0], ".-", color=colour)
    row[2].set(xlabel="violation, per cent", ylabel="error, per cent")
    row[0].set_title(notion.title.capitalize(), fontsize=10.5, loc="left")
