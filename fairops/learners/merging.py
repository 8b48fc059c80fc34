"""A blend with all its trees as one booster and its linear models as one, to decide quickly."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple

import numpy as np

from ..model.design import Design
from ..model.rules import Blend, Rule, Threshold
from ..model.scorers import Network, Trees
from .forest import Forest


def mean_of(rules: Sequence[Rule]) -> Blend:
    return Blend(tuple(rules), (1 / len(rules),) * len(rules))


def merged(rule: Rule) -> Rule:
    """A rule with the same margins, but for rounding."""
    if not isinstance(rule, Blend):
        return rule
    texts: dict[str, float] = defaultdict(float)
    linear: list[tuple[Network, float]] = []
    others: dict[Rule, float] = defaultdict(float)
    threshold = 0.0

    def takes(scorer: object) -> bool:
        is_linear = isinstance(scorer, Network) and len(scorer.weights) == 1
        return is_linear and (not linear or _same(scorer.design, linear[0][0].design))  # type: ignore[attr-defined]

    for member, weight in _members(rule, 1.0):
        if isinstance(member, Blend):
            threshold += weight * member.threshold
            continue
        scorer = member.scorer if isinstance(member, Threshold) else None
        if isinstance(scorer, Trees) and (scorer.start is None or takes(scorer.start)):
            texts[scorer.text] += weight
            linear += [(scorer.start, weight)] if scorer.start else []
        elif isinstance(scorer, Network) and takes(scorer):
            linear.append((scorer, weight))
        else:
            others[member] += weight
            continue
        threshold += weight * member.threshold  # type: ignore[attr-defined]

    total: Trees | Network | None = _linear_sum(linear) if linear else None
    if texts:
        forest = Forest.weighted_sum(list(map(Forest.parse, texts)), list(texts.values()))
        total = Trees(forest.text(), total)  # type: ignore[arg-type]
    if total is not None and not others:
        return Threshold(total, threshold)
    members = others if total is None else {Threshold(total): 1.0, **others}
    return Blend(tuple(members), tuple(members.values()), threshold)


def _members(rule: Rule, weight: float) -> Iterator[tuple[Rule, float]]:
    """The rule and all that it blends, each with its weight in the whole."""
    yield rule, weight
    if isinstance(rule, Blend):
        for member, own in zip(rule.members, rule.weights, strict=True):
            yield from _members(member, weight * own)


def _same(one: Design, other: Design) -> bool:
    return one is other or all(map(np.array_equal, astuple(one), astuple(other)))


def _linear_sum(models: Sequence[tuple[Network, float]]) -> Network:
    weights = np.sum([share * model.weights[0] for model, share in models], axis=0)
    biases = np.sum([share * model.biases[0] for model, share in models], axis=0)
    return Network(models[0][0].design, (weights,), (biases,))
