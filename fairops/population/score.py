"""Checks on the score that `--adjust` names. It must be a number, and every row must have one."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from ..config.settings import Settings
from ..errors import InputError, did_you_mean
from ..fairness.rates import Floats
from ..model.encoder import spelt
from ..model.schema import Column
from ..tables.cells import place
from .dataset import Reading, Rows

_BY_CHANCE = 0.01  # that a score which says nothing is taken to run backwards


def require_column(name: str, table: pd.DataFrame, taken: Mapping[str, Reading]) -> None:
    """Refuse a score that is absent, or is among the `taken`: dropped or given another role."""
    if name not in table:
        raise InputError(
            f"--adjust names {name!r}, and the table has no such column."
            + did_you_mean(name, table.columns)
        )
    if name in taken:
        raise InputError(
            f"--adjust {name!r} is the model's input, so it cannot also be dropped or have "
            "another role."
        )


def as_score(column: Column) -> Column:
    """The column, with any numbers that its file marks as missing read as blanks."""
    marked = map(spelt, column.codes.values) if column.codes else ()
    return replace(column, missing=(*column.missing, *marked), codes=None)


def require_scores(name: str, scores: Floats, table: pd.DataFrame) -> None:
    """Refuse a blank score, and say how to filter such rows out."""
    is_blank = np.isnan(scores)
    if is_blank.any():
        least = float(np.floor(np.nanmin(scores, initial=0)))
        raise InputError(
            f"{place(table, int(is_blank.argmax()))}: {name!r} is blank, as in "
            f"{is_blank.sum():,} of {len(scores):,} rows. A model that adjusts a score decides "
            "only people who have one. To leave the others out, add "
            f"`keep_rows: {{{json.dumps(name)}: {{min: {spelt(least)}}}}}` to a pipeline file."
        )


def require_ranking(settings: Settings, rows: Rows) -> None:
    """Refuse a score that decides everyone alike, or that ranks people the wrong way round."""
    name, cutoff = str(settings.adjust), settings.cutoff
    sign = -1 if settings.lower_is_better else 1
    scores = sign * rows.typed[name]
    if not np.ptp(scores):
        raise InputError(f"--adjust {name!r} has one value, so it ranks nobody.")
    if cutoff is not None and not scores.min() < sign * cutoff <= scores.max():
        raise InputError(
            f"At --cutoff {cutoff:g}, {name!r} gives everyone the same decision. Give the "
            "cut-off on the score's own scale."
        )
    good, bad = scores[rows.outcomes == 1], scores[rows.outcomes == 0]
    if len(good) and len(bad) and mannwhitneyu(good, bad, alternative="less").pvalue < _BY_CHANCE:
        advice = "Leave out" if settings.lower_is_better else "If low scores are good, add"
        raise InputError(
            f"As it was read, {name!r} favours those with the unfavourable label. "
            f"{advice} --lower-is-better."
        )
