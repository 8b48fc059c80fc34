"""Merging a blend's trees into one booster, its linear models into one, and its cards into one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from typing import Any

import numpy as np

from ..fairness.rates import Floats, Ints
from ..model.card import BY_AMOUNT, Binning, Bins, Card
from ..model.design import Design
from ..model.rules import Blend, Rule, Stratified, Threshold
from ..model.scorers import Network, Scorer, Trees
from .forest import TreeTexts


def mean_of(rules: Sequence[Rule]) -> Rule:
    """The rule whose margin is the mean of these rules' margins.

    Stratified rules must have the same weights, as those of one family's folds do.
    """
    if stratified := [rule for rule in rules if isinstance(rule, Stratified)]:
        members = zip(*(rule.members for rule in stratified), strict=True)
        return replace(stratified[0], members=tuple(map(mean_of, members)))
    return Blend(tuple(rules), (1 / len(rules),) * len(rules))


def merged(rule: Rule) -> Rule:
    """A rule of fewer scorers that has the same margins, but for rounding."""
    if isinstance(rule, Stratified):
        return replace(rule, members=tuple(map(merged, rule.members)))
    if not isinstance(rule, Blend):
        return rule
    cards: dict[Card, float] = defaultdict(float)
    joined: dict[Scorer, float] = defaultdict(float)
    others: dict[Rule, float] = defaultdict(float)
    # Fits that share a scorer in one process come back from workers with copies of it. Copies must
    # pool their weights too, or the number of workers would change the sum's last bits.
    first_by_content: dict[Hashable, Any] = {}
    threshold = 0.0
    for member, weight in _members(rule, 1.0):
        if isinstance(member, Blend):
            threshold += weight * member.threshold
        elif isinstance(member, Threshold) and isinstance(member.scorer, Card):
            threshold += weight * member.threshold
            card = first_by_content.setdefault(_content(member.scorer), member.scorer)
            cards[card] += weight
        elif isinstance(member, Threshold) and _can_join(member.scorer, joined):
            threshold += weight * member.threshold
            scorer = first_by_content.setdefault(_content(member.scorer), member.scorer)
            joined[scorer] += weight
        else:
            others[member] += weight
    # A lone scorer stays as it is, so that the rules which share it are scored only once.
    scorers = {_sum_of(joined): 1.0} if len(joined) > 1 else joined
    if cards:
        scorers[_card_sum(cards)] = 1.0
    if not others and list(scorers.values()) == [1.0]:
        return Threshold(next(iter(scorers)), threshold)
    members = {Threshold(scorer): weight for scorer, weight in scorers.items()} | others
    return Blend(tuple(members), tuple(members.values()), threshold)


def _content(scorer: Scorer) -> Hashable:
    """A key that a scorer shares with its copies. Linear models that join have one design."""
    if isinstance(scorer, Card):
        return scorer.bins, scorer.values.tobytes(), scorer.base
    if isinstance(scorer, Trees):
        return scorer.text, _content(scorer.start) if scorer.start else None
    return scorer.weights[0].tobytes(), scorer.biases[0].tobytes()


def _sum_of(scorers: Mapping[Scorer, float]) -> Scorer:
    texts: dict[str, float] = defaultdict(float)
    linear: list[tuple[Network, float]] = []
    for scorer, weight in scorers.items():
        if isinstance(scorer, Trees):
            texts[scorer.text] += weight
        if isinstance(network := _network_of(scorer), Network):
            linear.append((network, weight))
    if not texts:
        return _linear_sum(linear)
    forest = TreeTexts.weighted_sum(list(map(TreeTexts.parse, texts)), list(texts.values()))
    return Trees(forest.text(), _linear_sum(linear) if linear else None)


def _card_sum(cards: Mapping[Card, float]) -> Card:
    """One card, which divides each column wherever any of these does."""
    by_positions: dict[tuple[int, ...], list[tuple[Binning, Floats]]] = defaultdict(list)
    for card, weight in cards.items():
        for column, span in zip(card.bins.columns, card.bins.spans, strict=True):
            by_positions[column.positions].append((column, weight * card.values[span]))
    columns, values = [], [np.zeros(0)]
    for _, parts in sorted(by_positions.items()):
        finest, within = _common_bins([column for column, _ in parts])
        columns.append(finest)
        values.append(
            np.sum([part[bins] for (_, part), bins in zip(parts, within, strict=True)], 0)
        )
    base = sum(weight * card.base for card, weight in cards.items())
    return Card(Bins(tuple(columns)), np.concatenate(values), float(base))


def _common_bins(columns: Sequence[Binning]) -> tuple[Binning, Ints]:
    """The coarsest binning that divides all of one column's, and where its bins lie in each."""
    first = columns[0]
    if all(column == first for column in columns):
        return first, np.tile(np.arange(first.size), (len(columns), 1))
    codes = np.array([column.by_code for column in columns], np.intp)
    if first.amount is None:
        within, by_code = np.unique(codes, axis=1, return_inverse=True)
        return replace(first, by_code=tuple(by_code.tolist())), within
    cuts = sorted({cut for column in columns for cut in column.cuts})
    ranges = [np.searchsorted(column.cuts, [-np.inf, *cuts], "right") for column in columns]
    missing = np.array([[column.missing] for column in columns])
    # A special code has no amount, so where it lacks a bin of its own it counts as missing.
    is_special = (codes != BY_AMOUNT).any(axis=0)
    special = np.where(codes == BY_AMOUNT, missing, codes)[:, is_special]
    by_code = np.where(is_special, len(cuts) + 1 + is_special.cumsum(), BY_AMOUNT)
    finest = replace(
        first, cuts=tuple(cuts), missing=len(cuts) + 1, by_code=tuple(by_code.tolist())
    )
    return finest, np.hstack([ranges, missing, special])


def _network_of(scorer: Scorer) -> Network | Card | None:
    """The part of a scorer that is not trees: the scorer itself, or its trees' linear start."""
    return scorer.start if isinstance(scorer, Trees) else scorer


def _can_join(scorer: Scorer, joined: Iterable[Scorer]) -> bool:
    """Whether a scorer can be added into one with those already `joined`.

    Trees can, and so can a linear model on the same design as theirs. A user's learner cannot.
    """
    network = _network_of(scorer)
    if not isinstance(network, Network):
        return network is None
    designs = (other.design for other in map(_network_of, joined) if isinstance(other, Network))
    return len(network.weights) == 1 and _same(network.design, next(designs, network.design))


def _members(rule: Rule, weight: float) -> Iterator[tuple[Rule, float]]:
    """The rule and all that it blends, each with its weight in the whole."""
    yield rule, weight
    if isinstance(rule, Blend):
        for member, member_weight in zip(rule.members, rule.weights, strict=True):
            yield from _members(member, weight * member_weight)


def _same(one: Design, other: Design) -> bool:
    return one is other or all(map(np.array_equal, astuple(one), astuple(other)))


def _linear_sum(models: Sequence[tuple[Network, float]]) -> Network:
    weights = np.sum([share * model.weights[0] for model, share in models], axis=0)
    biases = np.sum([share * model.biases[0] for model, share in models], axis=0)
    return Network(models[0][0].design, (weights,), (biases,))
