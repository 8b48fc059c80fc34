"""A scorecard's table, with the held-out people who fall in each bin."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..evidence.figures import Figures
from ..fairness.rates import BASE
from ..model.card import Binning
from ..model.points_table import Row, bin_words, lowest_bin, points_table
from ..model.rules import Inputs
from ..selection.findings import Findings
from .outcomes import Outcomes, outcomes_by
from .shared import encoded, once, unfilled_matrix


class BinFigures(NamedTuple):
    """A row of a points table, with the outcomes of the people whom it describes."""

    row: Row
    outcomes: Outcomes


def card_figures(findings: Findings) -> list[BinFigures]:
    """A line for each bin of the model's points table; none if it is no scorecard."""
    model, rows = findings.model, findings.held_out.rows
    card, table = model.card, points_table(model)
    if card is None or table is None:
        return []
    strata = card.stratum(Inputs(encoded(rows, model.encoder)))
    # The card's strata need not be the limit's, so any withheld total is taken to be theirs.
    figures = Figures(findings.counts, findings.certificate.limits)
    hides_total = not figures.is_whole if card.strata else math.isnan(figures.overall(BASE))

    def outcomes_in(stratum: int, binning: Binning, span: slice) -> list[Outcomes]:
        is_lowered = model.lowers_blank(binning.positions[0])
        points = card.points[stratum, span].tolist()
        blank = lowest_bin(model, binning, points) if is_lowered else None

        def work() -> list[Outcomes]:
            bins, inside = binning.of(encoded(rows, model.encoder)), strata == stratum
            if blank is not None:
                amounts = unfilled_matrix(rows, model.encoder)[:, binning.positions[0]]
                bins[np.isnan(amounts)] = blank
            among = rows.outcomes[inside], rows.groups.take(inside)
            return outcomes_by(bins[inside], binning.size, *among, hides_total=hides_total)

        division = card.strata.by_code if card.strata else None
        return once(rows, (model.encoder, division, stratum, binning, blank, hides_total), work)

    outcomes = []
    for stratum in np.unique(card.strata.by_code if card.strata else [0]).tolist():
        for binning, span in zip(card.bins.columns, card.bins.spans, strict=True):
            lines = zip(bin_words(model, binning), outcomes_in(stratum, binning, span), strict=True)
            outcomes += [bin_outcomes for words, bin_outcomes in lines if words]
    bins = [row for row in table.rows if row.column]
    return [BinFigures(row, bin_outcomes) for row, bin_outcomes in zip(bins, outcomes, strict=True)]
