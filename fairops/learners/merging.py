"""A blend with all its trees as one booster and its linear models as one, to decide quickly."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace

import numpy as np

from ..model.design import Design
from ..model.rules import Blend, Rule, Stratified, Threshold
from ..model.scorers import Network, Scorer, Trees
from .forest import Forest


def mean_of(rules: Sequence[Rule]) -> Rule:
    """Stratified rules must have the same weights, as those of one family's folds do."""
    if stratified := [rule for rule in rules if isinstance(rule, Stratified)]:
        members = zip(*(rule.members for rule in stratified), strict=True)
        return replace(stratified[0], members=tuple(map(mean_of, members)))
    return Blend(tuple(rules), (1 / len(rules),) * len(rules))


def merged(rule: Rule) -> Rule:
    """A rule with the same margins, but for rounding."""
    if isinstance(rule, Stratified):
        return replace(rule, members=tuple(map(merged, rule.members)))
    if not isinstance(rule, Blend):
        return rule
    texts: dict[str, float] = defaultdict(float)
    linear: list[tuple[Network, float]] = []
    others: dict[Rule, float] = defaultdict(float)
    threshold = 0.0
    for member, weight in _members(rule, 1.0):
        if isinstance(member, Blend):
            threshold += weight * member.threshold
        elif isinstance(member, Threshold) and _can_join(member.scorer, linear):
            threshold += weight * member.threshold
            if isinstance(member.scorer, Trees):
                texts[member.scorer.text] += weight
            if network := _network_of(member.scorer):
                linear.append((network, weight))
        else:
            others[member] += weight

    start = _linear_sum(linear) if linear else None
    total: Scorer | None = start
    if texts:
        forest = Forest.weighted_sum(list(map(Forest.parse, texts)), list(texts.values()))
        total = Trees(forest.text(), start)
    if total is not None and not others:
        return Threshold(total, threshold)
    members = others if total is None else {Threshold(total): 1.0, **others}
    return Blend(tuple(members), tuple(members.values()), threshold)


def _network_of(scorer: Scorer) -> Network | None:
    return scorer.start if isinstance(scorer, Trees) else scorer


def _can_join(scorer: Scorer, linear: Sequence[tuple[Network, float]]) -> bool:
    """Trees can, and a linear model on the design of those before it. A user's learner cannot."""
    network = _network_of(scorer)
    if not isinstance(network, Network):
        return network is None
    return len(network.weights) == 1 and (not linear or _same(network.design, linear[0][0].design))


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
