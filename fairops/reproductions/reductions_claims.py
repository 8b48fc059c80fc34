"""What the second paper concludes in section 4, as cases that can agree or not."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from .claims import Case, Claim, against, change
from .grid import (
    COMPARED,
    CONVEX,
    DEMOGRAPHIC_PARITY,
    EQUALIZED_ODDS,
    NETWORK,
    NOTIONS,
    TIGHT,
    TOLERANCE,
    WIDE,
    Notion,
    curve,
)
from .results import ModelResult

Models = Mapping[str, ModelResult]
_SOON, _SMALL_VIOLATION = 10, 0.02


def claims(models: Models) -> list[Claim]:
    return [
        *(_converges(models, notion) for notion in NOTIONS),
        *(_violation(models, notion, kind) for kind in ("mean", "largest") for notion in NOTIONS),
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


def _tight(models: Models, notion: Notion) -> Iterator[tuple[str, ModelResult]]:
    """A loose ε may not bind at all, and would agree for no reason."""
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
    """Not pooled, where one fold's excess would cancel another's shortfall."""
    figure = f"{kind}_violation{notion.suffix}"
    return Claim(
        f"The {kind} violation falls to 2% or less: {notion.title}",
        f"For each learner and ε up to {TIGHT}, on held-out rows, as a mean over folds.",
        "violation",
        [
            against(
                name, r.by_fold[figure].mean(), r.by_fold[figure], operator.le, _SMALL_VIOLATION
            )
            for name, r in _tight(models, notion)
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
