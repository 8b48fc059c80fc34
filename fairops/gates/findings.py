"""Putting a failed gate into words: what was found, and a mend that works."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

import pandas as pd

from ..config.settings import Settings
from ..model.encoder import MIN_ROWS
from ..population.dataset import Dataset
from .regrouping import rare_twins, regrouping, twin_advice
from .suites import Rule
from .summaries import ROWS

_SHOWN = 5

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
    "label_pinned_share": ("alone pins down {:.0%} of the rarer label's rows", "{leak}"),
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


def explain(
    rule: Rule, table: pd.DataFrame, failed: Sequence[int], dataset: Dataset, settings: Settings
) -> tuple[str, str]:
    """The message that may be stored, and the names that only the terminal may show."""
    column = rule.kwargs.get("column")
    if rule.suite == ROWS or not failed or column not in table.select_dtypes("number"):
        about = f" on {column!r}" if column else ""
        extent = f" in {len(failed):,} of {len(table):,} rows" if failed else ""
        return f"{rule.type}{about} fails{extent}. {rule.description}".strip(), ""
    rows = table.iloc[list(failed)]
    rows = rows.sort_values(column, ascending="max_value" not in rule.kwargs, kind="stable")
    reading, mend = _WORDS.get(str(column), (f"has {column} {{:.4g}}", ""))
    shown = rows.head(_SHOWN).to_dict("records")
    found = [f"{_subject(rule.suite, row)} {_read(reading, row[column])}" for row in shown]
    if len(rows) > _SHOWN:
        found.append(f"and {len(rows) - _SHOWN:,} more")
    sentence = "; ".join(found) + _bounds(rule, as_percent="%}" in reading)
    if column == "groups" or (column, rule.suite) == ("rows", "groups"):
        mend = regrouping(rule, shown[0]["grouping"], dataset, settings)
    elif column == "twins":
        mend = twin_advice([twin for each in dataset.coverage for twin in each.twins])
    elif rule.suite in ("features", "identifiers"):
        names = [shlex.quote(name) for name in rows.iloc[:, 0]]
        leak = (
            f"If it is known only after the outcome, add --drop {' --drop '.join(names)}. If "
            f"it is known when deciding, add --allow-feature {' --allow-feature '.join(names)}."
        )
        mend = mend.format(column=names[0], leak=leak)
    tiny = [row["group"] for row in shown if "group" in row and row["rows"] < MIN_ROWS]
    private = f"Groups of under {MIN_ROWS} rows: {', '.join(map(repr, tiny))}."
    if tiny:
        private = f"{private} {twin_advice(rare_twins(dataset, tiny))}".strip()
    message = f"{sentence[0].upper()}{sentence[1:]}. {mend or rule.description}"
    return message.strip(), private if tiny else ""


def _read(reading: str, value: float) -> str:
    return reading.format(value).replace("(s)", "" if value == 1 else "s")


def _subject(suite: str, row: dict) -> str:
    if suite == "groups":
        is_tiny = row["rows"] < MIN_ROWS
        group = "a group" if is_tiny else f"the group {row['group']!r}"
        return f"{group} of {row['grouping']!r}"
    return "the table" if suite == "table" else repr(next(iter(row.values())))


def _bounds(rule: Rule, as_percent: bool) -> str:
    low, high = (
        f"{100 * bound:g}%" if as_percent and isinstance(bound, int | float) else bound
        for bound in (rule.kwargs.get("min_value"), rule.kwargs.get("max_value"))
    )
    if not rule.type.endswith("_between"):
        return ""
    if low is None or high is None:
        return f" (the gate allows {high})" if low is None else f" (the gate asks for {low})"
    return f" (the gate allows {low} to {high})"
