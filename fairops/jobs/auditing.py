"""An audit from start to end: the figures, and the pages that were asked for."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ..auditing.breakdown import Breakdown
from ..auditing.reading import audit_table
from ..auditing.request import Request
from ..auditing.result import Audit
from ..errors import InputError
from ..report import audit_wording
from ..report.audit import render_audit
from ..report.local_law import advice, render_summary, require_summable
from ..report.notebook import framed
from ..tables.writing import page_path, write_text


@dataclass(frozen=True, eq=False, repr=False)
class Audited:
    """What `fairops.audit` returns. As the last line of a notebook's cell, it shows the page.

    Example:
        >>> found = fairops.audit(hires, decision="result", favourable="hired", sensitive="sex")
        >>> found.groups[["group", "rows", "selection_rate", "impact_ratio"]]
    """

    audit: Audit

    @property
    def verdict(self) -> str | None:
        """One of "kept", "inconclusive" and "violated"; None if there is no limit."""
        return self.audit.verdict

    @property
    def groups(self) -> pd.DataFrame:
        """A row for each `grouping` and `group`, with the figures that the JSON gives it."""
        return pd.DataFrame(row for breakdown in self.audit.breakdowns for row in _rows(breakdown))

    @property
    def parts(self) -> pd.DataFrame:
        """As `groups`, for each `stratum` and `tier`. It is empty if there are neither."""
        return pd.DataFrame(
            {"stratum": part.stratum, "tier": part.tier, **row}
            for breakdown in self.audit.breakdowns
            for part in breakdown.parts
            for row in _rows(part)
        )

    @property
    def cutoffs(self) -> pd.DataFrame | None:
        """For a score, each group's impact ratio (columns) at each cut-off (rows); else None."""
        sweep = self.audit.sweep
        if sweep is None:
            return None
        columns = {
            (breakdown.name, " & ".join(group.values)): ratios[group.position]
            for breakdown, ratios in zip(self.audit.breakdowns, sweep.impact_ratios, strict=True)
            for group in breakdown.groups
        }
        return pd.DataFrame(columns, pd.Index(sweep.cutoffs, name="cutoff")).sort_index()

    def to_json(self) -> dict[str, Any]:
        """What `fairops audit --json` prints."""
        return self.audit.to_json()

    def __repr__(self) -> str:
        audit, headline = self.audit, audit_wording.headline(self.audit)[1].lower()
        figures = [headline, f"{audit.counts.rows:,} decisions"]
        if unknown := audit.unknown_rows:
            figures.append(f"{unknown:,} of unknown group")
        if audit.missing_decisions:
            figures.append(f"{audit.missing_decisions:,} blank")
        return f"Audited({', '.join(figures)})"

    def _repr_html_(self) -> str:
        return framed(render_audit(self.audit))


def run_audit(
    request: Request,
    frame: Any = None,
    *,
    out: str | os.PathLike[str] | None = None,
    local_law_144: str | os.PathLike[str] | None = None,
    exclude_small: bool = False,
) -> Audited:
    """Audit a file or a `frame`, and write the pages at `out` and `local_law_144`."""
    source, summary = request.data or "", None
    page = page_path(out, "--out", source) if out else None
    if local_law_144:
        require_summable(request)
        summary = page_path(local_law_144, "--local-law-144", source)
        if summary == page:
            raise InputError("--out and --local-law-144 write two pages. Give each its own name.")
    elif exclude_small:
        raise InputError("--exclude-small is about the summary that --local-law-144 writes.")
    audit = audit_table(request, frame)
    if page:
        write_text(render_audit(audit), page)
    if summary:
        write_text(render_summary(audit, exclude_small), summary)
        audit = replace(audit, notes=(*audit.notes, *advice(audit, exclude_small)))
    return Audited(audit)


def _rows(breakdown: Breakdown) -> list[dict[str, Any]]:
    return [
        {"grouping": breakdown.name, **entry, "group": " & ".join(entry["group"].values())}
        for entry in breakdown.groups_to_json()
    ]
