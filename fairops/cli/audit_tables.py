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
from ..report.gap_wording import PartLine, rates_shown
from ..report.wording import decimal, percent, printable
from .terminal import COLOURS, figures_table

# What fits one screen.
_MOST_GROUPS = 12  # lines, over all the groupings
_FEWEST_GROUPS = 3  # of each grouping, however many groupings there are
_MOST_PARTS = 4  # lines of strata and tiers


def print_audit(audit: Audit, console: Console) -> None:
    def say(*sentences: str) -> None:
        console.print(printable(" ".join(sentences)))

    say(*words.rows_in_words(audit))
    say()
    most = _groups_that_fit(audit)
    console.print(_groups(audit, most))
    remarks = []
    if not audit.has_outcomes:  # the error rates' columns leave no room for intervals
        remarks.append(f"Brackets hold {100 * audit.request.confidence:g}% intervals.")
    elif not audit.request.within:
        remarks.append("A ratio under 0.8 is below four fifths.")
    if any(group.small for breakdown in audit.limited for group in breakdown.groups):
        remarks.append(f"* Under {SMALL} people.")
    if any(len(breakdown.groups) > most for breakdown in audit.limited):
        remarks.append("Only the highest and the lowest groups are shown.")
    say(*remarks, "--out writes every figure.")
    for breakdown in audit.breakdowns:
        if audit.verdict and not breakdown.membership.limited:  # or else the findings name them
            say(f"By {breakdown.name}:", words.finding(breakdown, audit.request.within))
    print_parts(words.audit_lines(audit), console)
    tone, headline = words.headline(audit)
    say()
    findings = printable(" ".join(words.findings(audit)))
    console.print(Text.assemble((f"{headline}. ", f"bold {COLOURS[tone]}"), findings))
    if uncovered := list(words.not_covered(audit)):
        say(*uncovered)


def _groups_that_fit(audit: Audit) -> int:
    """How many groups of each grouping the screen has room for."""
    sizes = [len(breakdown.groups) for breakdown in audit.limited]
    room = _MOST_GROUPS - _MOST_PARTS if audit.by_part else _MOST_GROUPS
    for most in range(room, _FEWEST_GROUPS, -1):
        if np.minimum(sizes, most).sum() <= room:
            return most
    return _FEWEST_GROUPS


def print_parts(lines: dict[Limit, list[PartLine]], console: Console) -> None:
    """Print the limit that fares worst, in the strata and tiers where it fares worst."""
    if not lines:
        return

    def shares_used(limit: Limit) -> Floats:
        """For each line, the share of the allowed gap that its bound reaches."""
        gaps = np.array([limit.gap(line.part.bound) for line in lines[limit]])
        return np.nan_to_num(gaps / limit.allowed, nan=np.inf)

    limit = max(lines, key=lambda limit: shares_used(limit).max())
    parts = lines[limit]
    worst = sorted(np.argsort(shares_used(limit))[-_MOST_PARTS:])
    first = f"worst {len(worst)} of {len(parts)}" if len(worst) < len(parts) else "where"
    table = figures_table(first, "measured", "at worst")
    table.add_column(str(limit), overflow="fold")
    for position in worst:
        label, part, rates = parts[position]
        figures = decimal(part.estimate, limit), decimal(part.bound, limit)
        table.add_row(printable(label), *figures, printable(rates))
    console.print()
    console.print(table)


def heading(rate: Rate) -> str:
    """A rate's name for a narrow column, with a word to a line."""
    if rate == SELECTION:
        return "selected"
    title = "bad rate" if rate.name == "bad_rate" else rate.title.removesuffix(" rate")
    return title.replace(" ", "\n")


def _groups(audit: Audit, most: int) -> Table:
    rates, within = rates_shown(audit.limits, audit.has_outcomes), audit.request.within
    is_wide = audit.has_outcomes
    spell = percent if is_wide else words.rate
    ratio = f"ratio within {printable(within)}" if within else "impact\nratio"
    table = figures_table("group", "rows", *map(heading, rates), ratio)
    table.add_column("" if within or is_wide else "four fifths")
    for breakdown in audit.limited:
        reference = breakdown.reference_across_strata or breakdown.reference
        for group in _ends(breakdown, most):
            figure = group.across_strata or group.impact_ratio
            flag = "" if within else words.flag(group).lower()
            table.add_row(
                printable(words.name(breakdown, group)) + (" *" if group.small else ""),
                f"{group.rows:,}",
                *(spell(group.rates[rate.name].estimate) for rate in rates),
                "reference" if group is reference else _ratio(figure, with_interval=not is_wide),
                flag.replace("below, unsure", "below?") if is_wide else flag,
            )
    return table


def _ends(breakdown: Breakdown, most: int) -> list[GroupFigures]:
    """Up to `most` groups: the reference, the highest, and the lowest ones."""
    groups = breakdown.groups
    if len(groups) <= most:
        return list(groups)
    reference = breakdown.reference_across_strata or breakdown.reference
    first_low = len(groups) - (most - 2)
    return [
        group
        for rank, group in enumerate(groups)
        if rank == 0 or rank >= first_low or group is reference
    ]


def _ratio(ratio: Figure, with_interval: bool) -> str:
    if not (with_interval and ratio.estimate >= 0):
        return words.ratio(ratio.estimate)
    return f"{words.ratio(ratio.estimate)} ({words.ratio_span(ratio)})"
