"""The thesis's chapter 5: nine models on each data set, its claims, and its six-panel figure."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..fairness.rates import SELECTION
from ..methods.base import Params
from ..methods.decoupled import THETAS
from . import models
from .base import Experiment, Fitting
from .claims import Case, Claim, against, change
from .drawing import BLUE, GREEN, ORANGE, PURPLE, RED, legend, sheet
from .models import ADVERSARIAL, CONSTRAINED, LEARNER_TITLES, NINE, TUNED, UNCONSTRAINED
from .results import ModelResult, Models, Results, figures
from .tables import THESIS, Table

_THESIS_INNER_FOLDS = 10
_PARITY, _ODDS = "demographic_parity_ratio", "equalized_odds_ratio"
_SMALL_COST = 0.02  # in accuracy: how we read the claim that a constraint costs little
_TRIVIAL = "Nursery"  # where every model should tie
_MITIGATED = (*(f"{t} decoupled" for t in LEARNER_TITLES.values()), CONSTRAINED, ADVERSARIAL)

_KINDS = {
    "coupled": BLUE,
    "decoupled": ORANGE,
    "unconstrained": GREEN,
    "c = 0": RED,
    "adversarial": PURPLE,
}
# The colour and the place of each bar, in the order of `NINE`.
_COLOURS = [BLUE, ORANGE, BLUE, ORANGE, BLUE, ORANGE, GREEN, RED, PURPLE]
_PLACES = np.array([-0.2, 0.2, 0.8, 1.2, 1.8, 2.2, 2.8, 3.2, 4])
_FAMILIES = ("logistic", "MLP", "SVM", "covariance", "adversarial")
_IDEAL: dict[str, Any] = {"color": "#2BB5E8", "linewidth": 1.6}
_DATA: dict[str, Any] = {"color": "#8A6D00", "linewidth": 1.6, "linestyle": "--"}
_FOLD: dict[str, Any] = {"color": "#222222", "marker": ".", "markersize": 3, "linestyle": ""}


@dataclass(frozen=True)
class BarPanel:
    """One of the six panels: the figure that it shows, and that figure's ideal value."""

    title: str
    figure: str
    ideal: float
    lines: int = 0  # the first marks the ideal, and the second the data set's own labels

    def distance(self, value: float) -> float:
        """How far a value is from the ideal. A ratio of 2 is as far as one of 1/2."""
        is_inverted = self.figure.endswith("_ratio") and value > 1
        return abs(self.ideal - (1 / value if is_inverted else value))


PANELS = (
    BarPanel("Accuracy", "accuracy", 1),
    BarPanel("Joint loss", "joint_loss", 0),
    BarPanel("Equalized odds, Y = 0", "directed_false_positive_rate_ratio", 1, 1),
    BarPanel("Equalized odds, Y = 1", "directed_true_positive_rate_ratio", 1, 1),
    BarPanel("Demographic parity", "directed_selection_rate_ratio", 1, 2),
    BarPanel("Bias score", "bias_score", 0.5, 2),
)


class Thesis(Experiment):
    """The nine models on each of the thesis's data sets."""

    name, sources, usual_folds = "thesis", THESIS, 10
    takes = ("inner_folds", "epochs", "exact_kernel", "blind")

    @property
    def inner_folds(self) -> int:
        return self.options.choose(self.options.inner_folds, 3, 2)

    def fittings(self, table: Table) -> Iterator[tuple[Fitting, Params]]:
        options, inner = self.options, {"inner_folds": self.inner_folds}
        thetas = [THETAS[0], THETAS[-1]] if options.quick else THETAS
        for learner in models.each_learner(table, options):
            yield models.coupled_and_decoupled, {**learner, **inner, "thetas": thetas}
        yield models.covariance, models.COVARIANCE
        yield models.adversarial, models.thesis_game(options)
        yield models.adversarial_tuned, {**inner, "grid": models.tuned_games(options)}

    def shortcuts(self, table: Table) -> list[str]:
        shortcuts = []
        if self.inner_folds < _THESIS_INNER_FOLDS:
            shortcuts.append(f"θ is chosen on {self.inner_folds} inner folds (--inner-folds 10).")
        return shortcuts + models.learner_shortcuts(table, self.options)

    def claims(self, results: Results) -> list[Claim]:
        compared = {name: by_model for name, by_model in results.items() if name != _TRIVIAL}
        perfect = [
            against(name, model.pooled["error"], model.by_fold["error"], operator.le)
            for name, model in results.get(_TRIVIAL, {}).items()
            if name in NINE
        ]
        return [
            *_decoupling(compared),
            *_covariance(compared),
            *_adversarial(compared),
            Claim(
                "Nursery is classified perfectly",
                "Each of the nine models makes no mistake. All must agree.",
                "error",
                perfect,
                needs=1,
            ),
        ]

    def figures(self, table: Table, models: Models) -> Mapping[str, Figure]:
        return {f"thesis-{table.title.lower()}": _six_panels(table, models)}


def _decoupling(results: Results) -> list[Claim]:
    def rises(statement: str, figure: str, measure: str, kind: str = "decoupled") -> Claim:
        cases = [
            change(
                f"{name}, {title}",
                by_model[f"{title} coupled"],
                by_model[f"{title} {kind}"],
                figure,
            )
            for name, by_model in results.items()
            for title in LEARNER_TITLES.values()
        ]
        rule = f"For each data set and learner, the {measure} is above the coupled model's."
        return Claim(statement, rule, f"change in {measure}", cases)

    parity = rises("Decoupling does not improve parity reliably", _PARITY, "parity ratio")
    moved = "decoupled with thresholds"
    return [
        rises("Decoupling raises accuracy", "accuracy", "accuracy"),
        rises("Decoupling evens the odds", _ODDS, "odds ratio"),
        replace(parity, rule=f"{parity.rule} Held if under 3/4 agree.", denies=True),
        Claim(
            "The decoupled MLP is the most accurate",
            "On each data set, none of the other eight is more accurate.",
            "lead over the best other",
            [
                _extreme(name, by_model, "MLP decoupled", highest=True)
                for name, by_model in results.items()
            ],
        ),
        rises("With thresholds chosen too, it raises accuracy", "accuracy", "accuracy", moved),
        rises("With thresholds chosen too, it evens the odds", _ODDS, "odds ratio", moved),
    ]


def _covariance(results: Results) -> list[Claim]:
    pairs = {
        name: (by_model[UNCONSTRAINED], by_model[CONSTRAINED]) for name, by_model in results.items()
    }
    return [
        *(
            Claim(
                f"The covariance constraint improves fairness: {notion}",
                f"On each data set, the {notion} ratio is above the unconstrained model's.",
                f"change in {notion} ratio",
                [change(name, *pair, figure) for name, pair in pairs.items()],
            )
            for notion, figure in (("parity", _PARITY), ("odds", _ODDS))
        ),
        Claim(
            "The covariance constraint costs little",
            "On each data set, accuracy falls by 2 points or less.",
            "change in accuracy",
            [
                change(data_set, *pair, "accuracy", operator.ge, -_SMALL_COST)
                for data_set, pair in pairs.items()
            ],
        ),
        Claim(
            "The covariance constraint is the best of the three methods",
            "On each data set, it has the best mean rank over the six panels among the five "
            "mitigated models.",
            "its mean rank",
            [_best_ranked(name, models) for name, models in results.items()],
        ),
    ]


def _adversarial(results: Results) -> list[Claim]:
    def misbehaving(model: str) -> list[Case]:
        return [
            _misbehaves(name, by_model[model], by_model[UNCONSTRAINED])
            for name, by_model in results.items()
        ]

    erratic, tuned = misbehaving(ADVERSARIAL), misbehaving(TUNED)
    cured = [
        Case(after.name, not after.agrees, after.value)
        for before, after in zip(erratic, tuned, strict=True)
        if before.agrees
    ]
    return [
        Claim(
            "The adversarial model is the least accurate",
            "On each data set, none of the other eight is less accurate.",
            "lead over the worst other",
            [
                _extreme(name, by_model, ADVERSARIAL, highest=False)
                for name, by_model in results.items()
            ],
        ),
        Claim(
            "The adversarial model is erratic",
            "On each data set it gives a whole group one answer in more folds than the "
            "unconstrained model does, or has the wider gap in odds. Half must agree.",
            "folds with one answer for a group",
            erratic,
            needs=0.5,
        ),
        Claim(
            "Tuning cures the adversarial model",
            "On each data set where it is erratic, the tuned model is not.",
            "folds with one answer for a group",
            cured,
        ),
        Claim(
            "Tuning makes the adversarial model more accurate",
            "On each data set, the tuned model is the more accurate.",
            "change in accuracy",
            [
                change(name, by_model[ADVERSARIAL], by_model[TUNED], "accuracy")
                for name, by_model in results.items()
            ],
        ),
    ]


def _extreme(name: str, models: Models, model: str, *, highest: bool) -> Case:
    """The case that `model` has the highest accuracy of the nine, or the lowest."""
    pick, relation = (max, operator.ge) if highest else (min, operator.le)
    rival = pick(
        (other for other in NINE if other != model),
        key=lambda other: models[other].pooled["accuracy"],
    )
    return change(f"{name}, against {rival}", models[rival], models[model], "accuracy", relation)


def _best_ranked(name: str, models: Models) -> Case:
    distances = pd.DataFrame(
        {
            panel.title: {
                model: panel.distance(models[model].pooled[panel.figure]) for model in _MITIGATED
            }
            for panel in PANELS
        }
    )
    ranks = distances.dropna(axis=1, how="all").rank(na_option="bottom").mean(axis=1)
    rank = float(ranks[CONSTRAINED])
    return Case(f"{name}, best is {ranks.idxmin()}", bool(rank <= ranks.min()), rank)


def _misbehaves(name: str, model: ModelResult, plain: ModelResult) -> Case:
    """The case that `model` gives whole groups one answer more often, or has a wider gap."""

    def one_answer(result: ModelResult) -> int:
        shares = (SELECTION.of(fold.counts.tables[0]) for fold in result.folds)
        return sum(bool(((share == 0) | (share == 1)).any()) for share in shares)

    gap = "equalized_odds_difference"
    agrees = one_answer(model) > one_answer(plain) or model.pooled[gap] > plain.pooled[gap]
    return Case(name, agrees, one_answer(model))


def _six_panels(table: Table, models: Models) -> Figure:
    title = f"{table.title}, {len(table.rows):,} rows. {table.ratio_in_words}"
    figure, grid = sheet(title, 3, 2, (11, 8))
    labels = figures(table.rows.truth)
    for axes, panel in zip(grid.flat, PANELS, strict=True):
        lines = (panel.ideal, _IDEAL), (labels[panel.figure], _DATA)
        for value, style in lines[: panel.lines]:
            axes.axhline(value, **style)
        _bars(axes, panel, [models[name] for name in NINE])
    legend(
        figure,
        [
            *(Patch(color=colour, label=kind) for kind, colour in _KINDS.items()),
            Line2D([], [], label="a fold", **_FOLD),
            Line2D([], [], label="ideal", **_IDEAL),
            Line2D([], [], label="data set", **_DATA),
        ],
    )
    return figure


def _bars(axes: Axes, panel: BarPanel, results: Sequence[ModelResult]) -> None:
    """A bar for all the folds' decisions together, and a dot for each fold that has a value."""
    pooled = np.array([result.pooled[panel.figure] for result in results])
    folds = np.array([result.by_fold[panel.figure] for result in results])
    axes.bar(_PLACES, np.nan_to_num(pooled), 0.38, color=_COLOURS, alpha=0.75)
    across = _PLACES[:, None] + np.linspace(-0.1, 0.1, folds.shape[1])
    axes.plot(across.ravel(), folds.ravel(), **_FOLD)
    style: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "ha": "center", "fontsize": 8}
    for place, value in zip(_PLACES, pooled, strict=True):
        if math.isnan(value):
            axes.text(place, 0.06, "undefined", rotation=90, backgroundcolor="white", **style)
        else:
            axes.text(place, 1.02, f"{value:.{3 if value < 10 else 1}f}", **style)
    if panel.figure == "accuracy":  # from 0, no difference would show
        axes.set_ylim(max(folds.min() - 0.02, 0), min(folds.max() + 0.01, 1.002))
    else:
        axes.set_ylim(0, 1.08 * max(axes.dataLim.ymax, 0.01))
    axes.set_xticks(range(len(_FAMILIES)), _FAMILIES)
    axes.set_title(panel.title, fontsize=10.5, pad=15, loc="left")
