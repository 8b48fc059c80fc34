"""Advice for groups that are too few, too many or too small: what to pool, cut or derive."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..config.settings import Settings
from ..fairness.rates import Ints
from ..model.encoder import MIN_ROWS
from ..population.dataset import Dataset
from ..population.grouping import is_probability
from ..tables.capacity import MAX_GROUPS
from .signals import MEASURABLE_ROWS
from .suites import GateRule
from .summaries import people_counts

_SCALE_VALUES = 12  # a sensitive number with more values wants ranges, not pooling
_SHARES = (0.01, 0.02, 0.05, 0.1)  # a larger one would pool groups that deserve their own limit


def poolings(sizes: Ints, settings: Settings) -> Iterator[tuple[float, Ints]]:
    """Each share worth suggesting for --pool-below, with the code that it gives each group."""
    for share in _SHARES:
        is_small = sizes < share * sizes.sum()
        if share > (settings.pool_below or 0) and not is_small.all():
            yield share, np.where(is_small, (~is_small).sum(), np.cumsum(~is_small) - 1)


def regrouping_advice(rule: GateRule, name: str, dataset: Dataset, settings: Settings) -> str:
    """The mend for a grouping whose groups are too few, too many or too small."""
    position = dataset.sealed.groups.groupings.index(name)
    grouping = dataset.schema.groupings[position]
    development, sealed = people_counts(dataset)
    sizes = (development + sealed).unweighted.tables[position].sum(axis=(1, 2))
    if len(sizes) < 2:
        if grouping.pooled:
            return "Every group was pooled: lower --pool-below."
        return "A limit compares groups. Check the column, or name another with --sensitive."
    for column, attribute in enumerate(grouping.attributes):
        if is_probability(dataset.table[attribute.column]):
            return (
                f"{attribute.column!r} seems to hold the probability of a group. A certificate by "
                "such a proxy is not one by the real groups, whose gap can be much wider. Name a "
                "column that records each person's own group."
            )
        values = {member[column] for member in grouping.members}
        is_scale = len(values) > _SCALE_VALUES and attribute.column not in settings.categorical
        if is_scale and all(re.fullmatch(r"-?[\d.,]+", value) for value in values):
            return _ranges(dataset.table[attribute.column])

    least = rule.kwargs.get("min_value") if rule.suite == "groups" else None
    least = max(least, MIN_ROWS) if isinstance(least, int | float) else MEASURABLE_ROWS
    slips = "Correct any misspelt value in the file. " if sizes.min() < MIN_ROWS else ""
    for share, codes in poolings(sizes, settings):
        if codes.max() < MAX_GROUPS and np.bincount(codes, sizes).min() >= least:
            return f"{slips}Pool the small groups with --pool-below {share:g}, or add rows."
    if len(grouping.attributes) > 1:
        return f"{slips}Leave out --intersect, or add rows."
    if sizes.min() >= MIN_ROWS and len(sizes) <= MAX_GROUPS:
        return (
            "Add rows. To go on with these, though they can hardly certify a limit, put "
            f"`gates: {{{rule.name}: {{min_value: {sizes.min()}}}}}` in a pipeline file."
        )
    (attribute,) = grouping.attributes
    large = [group for group, rows in zip(grouping.names, sizes, strict=True) if rows >= least]
    if attribute.bands or grouping.pooled or not 2 <= len(large) <= _SCALE_VALUES:
        return f"{slips}Add rows, or make fewer, larger groups with `derive` in a pipeline file."
    cases = ", ".join(f"{_yaml(group)}: [{_yaml(group)}]" for group in large)
    return (
        f"{slips}Add rows, or list the other groups in a pipeline file. The rest then count as "
        f"unknown, and no limit covers them:{_derive(attribute.column, cases)}"
    )


def _ranges(cells: pd.Series) -> str:
    """The mend for a sensitive column of numbers: two ranges that meet near the median."""
    numbers = pd.to_numeric(cells.astype("str").str.replace(",", "."), errors="coerce").dropna()
    median = numbers.median() if len(numbers) else 0
    rounded = float(f"{median:.2g}")  # so that the cut is not one person's value
    cut = f"{rounded:.15g}"
    cases = f"{cut} or more: {{min: {cut}}}, under {cut}: {{below: {cut}}}"
    return (
        f"{cells.name!r} is a number, so divide it into ranges in a pipeline file (or, if it "
        f"holds codes, use --pool-below):{_derive(str(cells.name), cases)}"
    )


def _derive(column: str, cases: str) -> str:
    name = _yaml(column)
    return f"\n\n  derive:\n    {name}:\n      column: {name}\n      cases: {{{cases}}}"


def _yaml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
