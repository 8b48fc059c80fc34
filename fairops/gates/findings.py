"""Putting a failed gate into words: what was found, and a mend that works."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..config.settings import Settings
from ..fairness.rates import NO_OUTCOME
from ..model.encoder import MIN_ROWS
from ..population.dataset import Dataset
from ..population.twins import likely_twins, merge_advice
from .regrouping import poolings, regrouping_advice
from .suites import GateRule
from .summaries import ROWS, people_counts

Row = dict[Any, Any]  # of a summary table

_SHOWN = 5  # failures that one message lists

# By the summary's column: how its value reads, and the mend. {column} is the first one that failed.
_WORDS = {
    "groups": ("has {:,.0f} group(s)", ""),
    "label_rate_gap": (
        "has favourable label rates that differ by {:.1%}",
        "Equal selection rates will cost accuracy. Check that the labels are not biased.",
    ),
    "unknown_share": (
        "is unknown in {:.1%} of the rows",
        "The certificate says nothing of these people.",
    ),
    "twins": ("has {:,.0f} group(s) that may be another's second spelling", ""),
    "rows": ("has {:,.0f} row(s)", ""),
    "effective_rows": (
        "has weights that make it worth {:,.0f} row(s)",
        "It can hardly certify a limit. Check the largest weights, or add rows.",
    ),
    "share": ("has {:.1%} of the rows", "The smallest group sets how tight a limit can be."),
    "smaller_side_rows": (
        "has {:,.0f} row(s) on one side of the split",
        "A group must be among both the development and the sealed rows. Change --sealed-share "
        "or --time, or pool it with --pool-below.",
    ),
    "needed_cell_rows": (
        "has {:,.0f} row(s) of a label that the limit needs, on one side of the split",
        "Its error rate cannot be measured. Add rows, pool it with --pool-below, or use "
        "--limit 'demographic_parity_difference<=0.05', which needs no labels.",
    ),
    "rarer_label_rows": (
        "has {:,.0f} development row(s) of the rarer label",
        "That is too few to learn from. Add rows.",
    ),
    "duplicate_share": (
        "has copies of other rows in {:.1%} of its rows",
        "They enter every rate, and widen the bounds. Check how the file was made.",
    ),
    "repeated_rows": (
        "may name people, and repeats in {:,.0f} row(s)",
        "Repeated people would void the certificate. If it names them, add --person {column}. If "
        "it names something else, such as a department, add --categorical {column} to keep it as "
        "a feature, or --drop {column}.",
    ),
    "suspected_share": (
        "repeats in {:.1%} of the development rows",
        "If it identifies people, add --person {column}.",
    ),
    "label_auc": ("alone predicts the label with an AUC of {:.3f}", "{leak}"),
    "leak_auc": ("alone predicts the label with an AUC of {:.3f}", "{leak}"),
    "label_pinned_share": ("alone pins down {:.0%} of one label's rows", "{leak}"),
    "group_auc": (
        "alone predicts the group with an AUC of {:.3f}",
        "A model can infer the group from it. The limit is tested either way; to keep it out, "
        "add --drop {column}.",
    ),
    "missing_gap": (
        "is missing {:.1%} more often in one group than in another",
        "A missing value then hints at the group, and the model knows less of one group.",
    ),
}
# Figures that are worked out from outcomes. Of under ten people, only the terminal may show them.
_OF_OUTCOMES = {
    "label_rate_gap": "has favourable label rates that lie far apart",
    "needed_cell_rows": "has too few rows of a label that the limit needs",
    "rarer_label_rows": "has too few rows of the rarer label",
    **dict.fromkeys(
        ("favourable_rows", "unfavourable_rows", "label_rate"), "has labels that fail the gate"
    ),
}


def explain(
    rule: GateRule, table: pd.DataFrame, failed: Sequence[int], dataset: Dataset, settings: Settings
) -> tuple[str, str]:
    """Say why the `failed` rows of a summary table fail a gate, and how to mend that.

    Returns:
        A message that may be stored, and the names and figures that only the terminal may show.
    """
    column = rule.kwargs.get("column")
    if rule.suite == ROWS or not failed or column not in table.select_dtypes("number"):
        about = f" on {column!r}" if column else ""
        extent = f" in {len(failed):,} of {len(table):,} rows" if failed else ""
        return f"{rule.type}{about} fails{extent}. {rule.description}".strip(), ""
    rows = table.iloc[list(failed)]
    rows = rows.sort_values(column, ascending="max_value" not in rule.kwargs, kind="stable")
    if rule.suite == "strata":
        return _lacking_groups(rows, dataset, settings), ""
    if column == "personal":
        return _personal(list(rows["feature"])), ""
    if column == "leak_auc":
        is_joint = rows["leak_auc"] > rows["label_auc"]
        if is_joint.all():
            return _joint_leak(rule, rows), ""
        rows = rows[~is_joint]
    return _measured(rule, str(column), rows, dataset, settings)


def _measured(
    rule: GateRule, column: str, rows: pd.DataFrame, dataset: Dataset, settings: Settings
) -> tuple[str, str]:
    """As `explain`, for a gate that bounds one figure. The worst of the `rows` comes first."""
    reading, mend = _WORDS.get(column, (f"has {column} {{:.4g}}", ""))
    shown = rows.head(_SHOWN).to_dict("records")
    clauses, private = [], []
    for row in shown:
        subject, figure = _subject(rule.suite, row), _read(reading, row[column])
        if column in _OF_OUTCOMES and _has_small_cell(row, dataset):
            private.append(_capitalised(f"{subject} {figure}."))
            figure = _OF_OUTCOMES[column]
        clauses.append(f"{subject} {figure}")
    if len(rows) > _SHOWN:
        clauses.append(f"and {len(rows) - _SHOWN:,} more")
    sentence = "; ".join(clauses) + _bounds(rule, as_percent="%}" in reading)
    if column == "groups" or (column, rule.suite) == ("rows", "groups"):
        mend = regrouping_advice(rule, shown[0]["grouping"], dataset, settings)
    elif column == "twins":
        mend = _twin_advice([twin for coverage in dataset.coverage for twin in coverage.twins])
    elif rule.suite in ("features", "identifiers"):
        names = list(rows.iloc[:, 0])
        mend = mend.format(column=shlex.quote(names[0]), leak=_leak_mend(names))
    tiny = [row["group"] for row in shown if "group" in row and row["rows"] < MIN_ROWS]
    if tiny:
        private.append(f"Groups of under {MIN_ROWS} rows: {', '.join(map(repr, tiny))}.")
        private.append(_twin_advice(_rare_twins(dataset, tiny)))
    message = f"{_capitalised(sentence)}. {mend or rule.description}"
    return message.strip(), " ".join(private).strip()


def _capitalised(text: str) -> str:
    """The text with a capital. Unlike `str.capitalize`, this keeps the case of users' names."""
    return text[0].upper() + text[1:]


def _has_small_cell(row: Row, dataset: Dataset) -> bool:
    """Whether a summary's row rests on the outcomes of under ten people, on either side."""
    sides = [counts.unweighted for counts in people_counts(dataset) if counts.rows]
    cells = np.array([side.overall[None] for side in sides])
    if "grouping" in row:
        position = dataset.sealed.groups.groupings.index(row["grouping"])
        cells = np.array([side.tables[position] for side in sides])
        if "group" in row:
            cells = cells[:, [dataset.schema.groupings[position].names.index(row["group"])]]
    people = cells[:, :, :NO_OUTCOME].sum(axis=-1)
    return bool(((people > 0) & (people < MIN_ROWS)).any())


def _options(option: str, names: Sequence[str]) -> str:
    return " ".join(f"{option} {shlex.quote(name)}" for name in names)


def _leak_mend(names: Sequence[str]) -> str:
    return (
        f"If it is known only after the outcome, add {_options('--drop', names)}. If it is known "
        f"when deciding, add {_options('--allow-feature', names)}."
    )


def _joint_leak(rule: GateRule, rows: pd.DataFrame) -> str:
    names, auc = list(rows["feature"]), rows["leak_auc"].max()
    verb = "together predict" if len(names) > 1 else "with an allowed feature predicts"
    return (
        f"{' and '.join(map(repr, names))} {verb} the label with an AUC of {auc:.3f}"
        f"{_bounds(rule, as_percent=False)}. If one is known only after the outcome, as payments "
        f"to date are, --drop it. If all are known when deciding, add "
        f"{_options('--allow-feature', names)}."
    )


def _personal(names: Sequence[str]) -> str:
    return (
        f"The model will read {', '.join(map(repr, names))}, which policy or law may not allow. To "
        f"report one and not read it, add {_options('--protected', names[:1])}; to accept it, "
        f"{_options('--allow-feature', names[:1])}."
    )


def _lacking_groups(rows: pd.DataFrame, dataset: Dataset, settings: Settings) -> str:
    """The message for strata in which a group cannot be measured.

    It does not say whether people or a label are lacking, which could tell a few outcomes.
    """
    places = [
        f"the group {row['group']!r} of {row['grouping']!r} in the stratum {row['stratum']!r}"
        for row in rows.head(_SHOWN).to_dict("records")
    ]
    if len(rows) > _SHOWN:
        places.append(f"and {len(rows) - _SHOWN:,} more")
    strata = dataset.development.truth + dataset.sealed.truth
    sizes = strata.unweighted.cells[-1, 1:, 0].sum(axis=(1, 2))
    is_lacking = np.isin(strata.strata, rows["stratum"])
    # A pool mends them only if it also holds a stratum that has the groups.
    pool = "--pool-below SHARE"
    for share, codes in poolings(sizes, settings):
        is_pooled = codes == codes.max()
        if not is_pooled.all() and is_pooled[is_lacking].all() and is_pooled[~is_lacking].any():
            pool = f"--pool-below {share:g}"
            break
    return (
        f"No limit can be measured for {'; '.join(places)}: too few rows, or too few of a label "
        f"that it needs. Pool the small strata and groups with {pool}, join two strata with "
        "--merge, leave one out with `drop_rows` in a pipeline file, or add rows."
    )


def _read(reading: str, value: float) -> str:
    """Put the value into its phrase, in the singular or the plural."""
    return reading.format(value).replace("(s)", "" if value == 1 else "s")


def _subject(suite: str, row: Row) -> str:
    """What a summary's row is about. A group of under ten people is not named."""
    if suite == "groups":
        is_tiny = row["rows"] < MIN_ROWS
        group = "a group" if is_tiny else f"the group {row['group']!r}"
        return f"{group} of {row['grouping']!r}"
    return "the table" if suite == "table" else repr(next(iter(row.values())))


def _bounds(rule: GateRule, as_percent: bool) -> str:
    """The gate's range in brackets, such as " (the gate allows 5%)"."""
    low, high = (
        f"{100 * bound:g}%" if as_percent and isinstance(bound, int | float) else bound
        for bound in (rule.kwargs.get("min_value"), rule.kwargs.get("max_value"))
    )
    if not rule.type.endswith("_between"):
        return ""
    if low is None or high is None:
        return f" (the gate allows {high})" if low is None else f" (the gate asks for {low})"
    return f" (the gate allows {low} to {high})"


def _twin_advice(twins: Sequence[tuple[str, str, str]]) -> str:
    columns = dict.fromkeys(column for column, _, _ in twins)
    return " ".join(
        merge_advice(column, [twin[1:] for twin in twins if twin[0] == column])
        for column in columns
    )


def _rare_twins(dataset: Dataset, tiny: Collection[str]) -> list[tuple[str, str, str]]:
    """The likely twins of groups that are too small to be named anywhere but in the terminal."""
    twins = []
    for grouping, counts in zip(dataset.schema.groupings, dataset.label_counts(), strict=True):
        if len(grouping.attributes) == 1 and not grouping.attributes[0].bands:
            sizes = dict(zip(grouping.names, counts.sum(axis=(0, 2)).tolist(), strict=True))
            twins += [(*grouping.columns, *pair) for pair in likely_twins(sizes) if pair[0] in tiny]
    return [(column, rare, common) for column, rare, common in twins]
