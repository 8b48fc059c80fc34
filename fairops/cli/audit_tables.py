"""An audit in the terminal, on one screen. The page and the JSON have the rest."""

from __future__ import annotations

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..auditing.breakdown import SMALL, Breakdown, Figure, GroupFigures
from ..auditing.result import Audit
from ..fairness.limits import Limit
from ..fairness.rates import SELECTION, Floats, Rate
from ..report import audit_wording as words
from ..report.wording import decimal, percent, printable
from .comparison import table

COLOURS = {"good": "green", "open": "yellow", "bad": "red"}
_MOST_GROUPS, _MOST_PARTS = 12, 4


def print_audit(audit: Audit, console: Console) -> None:
    def say(*sentences: str) -> None:
        console.print(printable(" ".join(sentences)))

    say(*words.rows_in_words(audit))
    say()
    sizes = [len(each.groups) for each in audit.limited]
    room = _MOST_GROUPS - _MOST_PARTS if audit.by_part else _MOST_GROUPS
    most = next((n for n in range(room, 3, -1) if np.minimum(sizes, n).sum() <= room), 3)
    console.print(_groups(audit, most))
    remarks = [f"Brackets hold {100 * audit.request.confidence:g}% intervals."]
    if audit.has_outcomes:  # their columns leave no room for intervals
        remarks = [] if audit.request.within else ["A ratio under 0.8 is below four fifths."]
    if any(group.small for each in audit.limited for group in each.groups):
        remarks.append(f"* Under {SMALL} people.")
    if any(len(each.groups) > most for each in audit.limited):
        remarks.append("Only the highest and the lowest groups are shown.")
    say(*remarks, "--out writes every figure.")
    for each in audit.breakdowns:
        if audit.verdict and not each.membership.limited:  # or else the findings name them
            say(f"By {each.name}:", words.finding(each, audit.request.within))
    print_parts(words.audit_lines(audit), console)
    tone, headline = words.headline(audit)
    say()
    findings = printable(" ".join(words.findings(audit)))
    console.print(Text.assemble((f"{headline}. ", f"bold {COLOURS[tone]}"), findings))
    if uncovered := list(words.not_covered(audit)):
        say(*uncovered)


def print_parts(lines: dict[Limit, list[words.PartLine]], console: Console) -> None:
    """The limit that fares worst, in the strata and tiers where it does."""
    if not lines:
        return

    def shares_used(limit: Limit) -> Floats:
        """For each line, the share of the allowed gap that its bound reaches."""
        gaps = np.array([limit.gap(line.part.bound) for line in lines[limit]])
        return np.nan_to_num(gaps / limit.allowed, nan=np.inf)

    limit = max(lines, key=lambda each: shares_used(each).max())
    parts, worst = lines[limit], sorted(np.argsort(shares_used(limit))[-_MOST_PARTS:])
    first = f"worst {len(worst)} of {len(parts)}" if len(worst) < len(parts) else "where"
    shown = table(first, "measured", "at worst")
    shown.add_column(str(limit), overflow="fold")
    for label, part, rates in (parts[at] for at in worst):
        figures = decimal(part.estimate, limit), decimal(part.bound, limit)
        shown.add_row(printable(label), *figures, printable(rates))
    console.print()
    console.print(shown)


def heading(rate: Rate) -> str:
    title = "bad rate" if rate.name == "bad_rate" else rate.title.removesuffix(" rate")
    return ("selected" if rate == SELECTION else title).replace(" ", "\n")


def _groups(audit: Audit, most: int) -> Table:
    rates, within = words.rates_shown(audit.limits, audit.has_outcomes), audit.request.within
    is_wide = audit.has_outcomes
    show = percent if is_wide else words.rate
    ratio = f"ratio within {printable(within)}" if within else "impact\nratio"
    shown = table("group", "rows", *map(heading, rates), ratio)
    shown.add_column("" if within or is_wide else "four fifths")
    for breakdown in audit.limited:
        reference = breakdown.reference_across_strata or breakdown.reference
        for group in _ends(breakdown, most):
            figure = group.across_strata or group.impact_ratio
            flag = "" if within else words.flag(group).lower()
            shown.add_row(
                printable(words.name(breakdown, group)) + (" *" if group.small else ""),
                f"{group.rows:,}",
                *(show(group.rates[rate.name].estimate) for rate in rates),
                "reference" if group is reference else _ratio(figure, with_interval=not is_wide),
                flag.replace("below, unsure", "below?") if is_wide else flag,
            )
    return shown


def _ends(breakdown: Breakdown, most: int) -> list[GroupFigures]:
    """The reference, the highest group, and the lowest ones."""
    groups = breakdown.groups
    kept = [
        groups[0],
        breakdown.reference_across_strata or breakdown.reference,
        *groups[2 - most :],
    ]
    return [g for g in groups if len(groups) <= most or any(g is each for each in kept)]


def _ratio(ratio: Figure, with_interval: bool) -> str:
    if not (with_interval and ratio.estimate >= 0):
        return words.ratio(ratio.estimate)
    return f"{words.ratio(ratio.estimate)} ({words.ratio_span(ratio)})"
