"""What the thesis concludes in 5.3 and 6, as cases that can agree or not."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from ..fairness.rates import SELECTION
from .claims import Case, Claim, against, change
from .models import ADVERSARIAL, CONSTRAINED, LEARNER_TITLES, NINE, TUNED, UNCONSTRAINED
from .panels import PANELS
from .results import ModelResult, Results

_PARITY, _ODDS = "demographic_parity_ratio", "equalized_odds_ratio"
_SMALL_COST = 0.02
_TRIVIAL = "Nursery"  # where every model should tie
_MITIGATED = (*(f"{t} decoupled" for t in LEARNER_TITLES.values()), CONSTRAINED, ADVERSARIAL)


def claims(results: Results) -> list[Claim]:
    compared = {name: models for name, models in results.items() if name != _TRIVIAL}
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


def _decoupling(results: Results) -> list[Claim]:
    def rises(statement: str, figure: str, measure: str, kind: str = "decoupled") -> Claim:
        cases = [
            change(f"{name}, {title}", m[f"{title} coupled"], m[f"{title} {kind}"], figure)
            for name, m in results.items()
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
            [_extreme(name, m, "MLP decoupled", highest=True) for name, m in results.items()],
        ),
        rises("With thresholds chosen too, it raises accuracy", "accuracy", "accuracy", moved),
        rises("With thresholds chosen too, it evens the odds", _ODDS, "odds ratio", moved),
    ]


def _covariance(results: Results) -> list[Claim]:
    pairs = {name: (m[UNCONSTRAINED], m[CONSTRAINED]) for name, m in results.items()}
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
            [change(n, *pair, "accuracy", operator.ge, -_SMALL_COST) for n, pair in pairs.items()],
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
        return [_misbehaves(name, m[model], m[UNCONSTRAINED]) for name, m in results.items()]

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
            [_extreme(name, m, ADVERSARIAL, highest=False) for name, m in results.items()],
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
            [change(name, m[ADVERSARIAL], m[TUNED], "accuracy") for name, m in results.items()],
        ),
    ]


def _extreme(name: str, models: Mapping[str, ModelResult], model: str, *, highest: bool) -> Case:
    pick, relation = (max, operator.ge) if highest else (min, operator.le)
    rival = pick((n for n in NINE if n != model), key=lambda n: models[n].pooled["accuracy"])
    return change(f"{name}, against {rival}", models[rival], models[model], "accuracy", relation)


def _best_ranked(name: str, models: Mapping[str, ModelResult]) -> Case:
    distances = pd.DataFrame(
        {p.title: {n: p.distance(models[n].pooled[p.figure]) for n in _MITIGATED} for p in PANELS}
    )
    ranks = distances.dropna(axis=1, how="all").rank(na_option="bottom").mean(axis=1)
    own = float(ranks[CONSTRAINED])
    return Case(f"{name}, best is {ranks.idxmin()}", bool(own <= ranks.min()), own)


def _misbehaves(name: str, model: ModelResult, plain: ModelResult) -> Case:
    def one_answer(result: ModelResult) -> int:
        shares = (SELECTION.of(fold.counts.tables[0]) for fold in result.folds)
        return sum(bool(((share == 0) | (share == 1)).any()) for share in shares)

    gap = "equalized_odds_difference"
    agrees = one_answer(model) > one_answer(plain) or model.pooled[gap] > plain.pooled[gap]
    return Case(name, agrees, one_answer(model))
