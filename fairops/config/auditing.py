"""The options of the commands that judge decisions already made: `audit` and `check`."""

from __future__ import annotations

from pathlib import Path

from .options import Record, Shares, Text, Texts, decisions, judging, output, table
from .settings import (
    DATE_ORDER_HELP,
    DECIMAL_HELP,
    UNLABELLED_HELP,
    DateOrder,
    DecimalMark,
    PopulationOptions,
    Unlabelled,
)

_AS_TUNED = "Default: as when it was tuned."


class AuditOptions(PopulationOptions):
    """What to audit. Each is also a key of a pipeline file."""

    decision: Text | None = decisions(None, "COL", "The column of decisions, of two values.")
    favourable: Text | None = decisions(None, "VALUE", "The decision that a person would want.")
    score: Text | None = decisions(None, "COL", "A column of scores, in place of decisions.")
    cutoff: float | None = decisions(
        None, "X", "Favourable from this score up. Default: strictly above the median."
    )
    approve: Shares = decisions(
        (),
        "SHARES",
        "Put the cut-off where it favours this share of people, as nearly as ties allow. Several, "
        "as in 0.25,0.5, are cumulative tiers.",
    )
    lower_is_better: bool = decisions(False, "", "The cut-off and below is favourable.")
    target: Text | None = decisions(None, "COL", "The true outcomes, which add error rates.")
    target_favourable: Text | None = decisions(
        None, "VALUE", "The outcome that deserves the favourable decision."
    )
    count: Text | None = table(None, "COL", "How many decisions each row stands for.")
    limit: Texts = judging(
        (), "EXPR", "Such as 'demographic_parity_ratio>=0.8'. Without one there is no verdict."
    )
    confidence: float = judging(0.95, "LEVEL", "The confidence of intervals and bounds.")


class AuditPages(Record):
    """What an audit writes."""

    out: Path | None = output(None, "HTML", "Also write the audit as a page.")
    local_law_144: Path | None = output(
        None, "HTML", "Also write the summary of New York City's Local Law 144."
    )
    exclude_small: bool = output(
        False, "", "Leave categories of under 2% out of that summary's ratios."
    )


class CheckOptions(Record):
    """How to check a model. All else is taken from the run that tuned it."""

    weight: Text | None = table(None, "COL", f"Sampling weights. {_AS_TUNED}")
    person: Text | None = table(None, "COL", f"The column of people or clusters. {_AS_TUNED}")
    decimal: DecimalMark | None = table(None, "MARK", f"{DECIMAL_HELP} {_AS_TUNED}")
    date_order: DateOrder | None = table(None, "ORDER", f"{DATE_ORDER_HELP} {_AS_TUNED}")
    unlabelled: Unlabelled | None = judging(None, "HOW", f"{UNLABELLED_HELP} {_AS_TUNED}")
    new_people: bool = judging(
        False,
        "",
        "None of these people trained this model, or one that it leans on. Only then can they "
        "certify an inconclusive version.",
    )
    against: Text | None = judging(None, "MODEL", "Also compare with this version on these rows.")
    out: Path | None = output(None, "HTML", "Also write the check as a page.")
