"""A scorecard's table, with the held-out people who fall in each bin."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..evidence.figures import Figures
from ..fairness.rates import BASE
from ..model.card import Binning
from ..model.points_table import bin_words, points_table
from ..model.rules import Inputs
from ..selection.findings import Findings
from .outcomes import Outcomes, outcomes_by
from .shared import encoded, once


class BinFigures(NamedTuple):
    """A row of a points table, with the outcomes of the people whom it describes."""

    stratum: str | None
    column: str
    bin: str
    points: int
    outcomes: Outcomes


def card_figures(findings: Findings) -> list[BinFigures]:
    """A line for each bin of the model's points table; none if it is no scorecard."""
    model, rows = findings.model, findings.held_out.rows
    card, table = model.card, points_table(model)
    if card is None or table is None:
        return []
    matrix = encoded(rows, model.encoder)
    strata = card.stratum(Inputs(matrix))
    # The card's strata need not be the limit's, so any withheld total is taken to be theirs.
    figures = Figures(findings.counts, findings.certificate.limits)
    hides_total = not figures.is_whole if card.strata else math.isnan(figures.overall(BASE))

    def outcomes_in(stratum: int, binning: Binning) -> list[Outcomes]:
        def work() -> list[Outcomes]:
            inside = strata == stratum
            bins, groups = binning.of(matrix)[inside], rows.groups.take(inside)
            return outcomes_by(
                bins, binning.size, rows.outcomes[inside], groups, hides_total=hides_total
            )

        division = card.strata.by_code if card.strata else None
        return once(rows, (model.encoder, division, stratum, binning, hides_total), work)

    outcomes = [
        found
        for stratum in np.unique(card.strata.by_code if card.strata else [0]).tolist()
        for binning in card.bins.columns
        for words, found in zip(
            bin_words(model, binning), outcomes_in(stratum, binning), strict=True
        )
        if words
    ]
    bins = [row for row in table.rows if row.column]
    return [
        BinFigures(row.stratum, row.column, row.bin, row.points, found)
        for row, found in zip(bins, outcomes, strict=True)
    ]
