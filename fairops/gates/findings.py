"""Putting a failed gate into words: what was found, and a mend that works."""

from __future__ import annotations

import json
import math
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data.capacity import MAX_GROUPS
from ..data.dataset import Dataset
from ..model import coerce
from ..model.encoder import MIN_ROWS
from ..settings import Settings
from .signals import MEASURABLE_ROWS
from .suites import Rule
from .summaries import ROWS

_SHOWN = 5
_SCALE_VALUES = 12  # a sensitive number with more values wants ranges, not pooling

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
    "rows": ("has {:,.0f} row(s)", ""),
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
        "repeats {:.1%} of its development rows exactly",
        "If they are copies, remove them, since they make the certificate too sure. Different "
        "people with equal values are fine.",
    ),
    "repeated_rows": (
        "repeats in {:,.0f} development row(s)",
        "Repeated people would void the certificate. Add --person {column}, or, if it does not "
        "identify people, --drop {column}.",
    ),
    "suspected_share": (
        "repeats in {:.1%} of the development rows",
        "If it identifies people, add --person {column}.",
    ),
    "label_auc": ("alone predicts the label with an AUC of {:.3f}", "{leak}"),
    "label_pinned_share": ("alone pins down {:.0%} of the rarer label's rows", "{leak}"),
    "group_auc": (
        "alone predicts the group with an AUC of {:.3f}",
        "A model can infer the group from it. The limit holds all the same; to keep it out, "
        "add --drop {column}.",
    ),
    "missing_gap": (
        "is missing {:.1%} more often in one group than in another",
        "A missing value then hints at the group, and the model knows less of one group.",
    ),
}


@dataclass(frozen=True)
class Finder:
    dataset: Dataset
    settings: Settings

    def explain(self, rule: Rule, table: pd.DataFrame, failed: Sequence[int]) -> tuple[str, str]:
        """The message that may be stored, and the names that only the terminal may show."""
        column = rule.kwargs.get("column")
        if rule.suite == ROWS or not failed or column not in table.select_dtypes("number"):
            about = f" on {column!r}" if column else ""
            extent = f" in {len(failed):,} of {len(table):,} rows" if failed else ""
            return f"{rule.type}{about} fails{extent}. {rule.description}".strip(), ""
        rows = table.iloc[list(failed)]
        rows = rows.sort_values(column, ascending="max_value" not in rule.kwargs, kind="stable")
        reading, mend = _WORDS.get(column, (f"has {column} {{:.4g}}", ""))
        shown = rows.head(_SHOWN).to_dict("records")
        found = [f"{_subject(rule.suite, row)} {reading.format(row[column])}" for row in shown]
        if len(rows) > _SHOWN:
            found.append(f"{len(rows) - _SHOWN:,} more fail too")
        sentence = "; ".join(found) + f"{_bounds(rule)}."
        if column == "groups" or (column, rule.suite) == ("rows", "groups"):
            mend = self._regroup(rule, shown[0]["grouping"])
        elif rule.suite in ("features", "identifiers"):
            names = [shlex.quote(name) for name in rows.iloc[:, 0]]
            leak = (
                f"If it is known only after the outcome, add --drop {' --drop '.join(names)}. If "
                f"it is known when deciding, add --allow-feature {' --allow-feature '.join(names)}."
            )
            mend = mend.format(column=names[0], leak=leak)
        tiny = [row["group"] for row in shown if "group" in row and row["rows"] < MIN_ROWS]
        private = f"(Under {MIN_ROWS} rows: {', '.join(map(coerce.quote, tiny))}.)" * bool(tiny)
        return f"{sentence[0].upper()}{sentence[1:]} {mend or rule.description}".strip(), private

    def _regroup(self, rule: Rule, name: str) -> str:
        """What to do about groups that are too few, too many or too small."""
        position = self.dataset.sealed.groups.groupings.index(name)
        grouping = self.dataset.schema.groupings[position]
        sizes = np.sort(self.dataset.label_counts()[position].sum(axis=(0, 2)))
        if len(sizes) < 2:
            if grouping.pooled:
                return "Every group was pooled: lower --pool-below."
            return "A limit compares groups. Check the column, or name another with --sensitive."
        for at, attribute in enumerate(grouping.attributes):
            values = {member[at] for member in grouping.members}
            if len(values) > _SCALE_VALUES and all(re.fullmatch(r"-?[\d.,]+", v) for v in values):
                return self._ranges(attribute.column)
        least = rule.kwargs.get("min_value") if rule.suite == "groups" else None
        least = least if isinstance(least, int | float) else MEASURABLE_ROWS
        if share := _pooling_share(sizes, least, self.settings.pool_below or 0):
            return f"Pool the small groups with --pool-below {share:g}, or add rows."
        if len(grouping.attributes) > 1:
            return "Leave out --intersect, or add rows."
        if len(sizes) > MAX_GROUPS or sizes[0] < MIN_ROWS:
            return (
                "Add rows, or in a pipeline file merge groups with `derive` or leave a stray "
                "value's rows out with `drop_rows`."
            )
        return (
            "Add rows. To go on with these, though they can hardly certify a limit, put "
            f"`gates: {{{rule.name}: {{min_value: {sizes[0]}}}}}` in a pipeline file."
        )

    def _ranges(self, column: str) -> str:
        numbers = pd.to_numeric(self.dataset.table[column], errors="coerce").dropna()
        cut = f"{float(f'{numbers.median():.2g}') if len(numbers) else 0:.15g}"
        name = json.dumps(column, ensure_ascii=False)
        return (
            f"{column!r} is a number, so divide it into ranges in a pipeline file:\n\n"
            f"  derive:\n"
            f"    {name}:\n"
            f"      column: {name}\n"
            f"      cases: {{{cut} or more: {{min: {cut}}}}}\n"
            f"      otherwise: under {cut}\n"
        )


def _subject(suite: str, row: dict) -> str:
    if suite == "groups":
        is_tiny = row["rows"] < MIN_ROWS
        group = "a group" if is_tiny else f"the group {coerce.quote(row['group'])}"
        return f"{group} of {row['grouping']!r}"
    return "the table" if suite == "table" else repr(next(iter(row.values())))


def _bounds(rule: Rule) -> str:
    low, high = rule.kwargs.get("min_value"), rule.kwargs.get("max_value")
    if not rule.type.endswith("_between"):
        return ""
    if low is None or high is None:
        return f" (allowed: at most {high})" if low is None else f" (needed: at least {low})"
    return f" (allowed: {low} to {high})"


def _pooling_share(sizes: np.ndarray, least: float, current: float) -> float | None:
    """The smallest round share that leaves two groups or more, none of them too small."""
    for size in np.unique(sizes):
        above = max(size / sizes.sum(), current)
        unit = 10.0 ** (math.floor(math.log10(above or 1)) - 1)
        share = float(f"{(math.floor(above / unit + 1e-9) + 1) * unit:.2g}")
        kept = sizes[sizes >= share * sizes.sum()]
        fits = 0 < len(kept) < MAX_GROUPS and min(kept[0], sizes.sum() - kept.sum()) >= least
        if fits and share < 0.5:
            return share
    return None
