"""The evidence counts a blank that training hardly saw as the served model decides it."""

import numpy as np

from tests.support import loans

from .selecting import favoured, selected

LIMIT = "demographic_parity_difference<=0.3"


def test_sealed_rows_whose_column_went_blank_are_counted_as_served():
    frame = loans(3000).assign(day=np.arange(3000))
    frame.loc[2700:, "income"] = None
    findings = selected(frame, time="day", limit=LIMIT)
    rows = frame.iloc[findings.held_out.rows.positions]
    assert rows["income"].isna().sum() == 300
    np.testing.assert_array_equal(findings.held_out.decisions, favoured(findings, rows))


def test_cross_fitted_rows_gain_nothing_by_such_a_blank():
    frame = loans(2000)
    richest = frame["income"].nlargest(9).index
    frame.loc[richest, ["income", "debts"]] = None, 1.0
    findings = selected(frame, limit=LIMIT)
    is_blank = np.isin(findings.held_out.rows.positions, richest)
    assert favoured(findings, frame.loc[richest].assign(income=frame["income"].median())).all()
    assert not favoured(findings, frame.loc[richest]).any()
    assert not findings.held_out.decisions[is_blank].any()


def test_a_card_needs_no_column_that_it_leaves_out():
    frame = loans(2000)
    findings = selected(frame, limit=LIMIT, learners="scorecard", increasing="debts")
    assert "debts" not in findings.model.columns and "debts" not in dict(findings.model.directions)
    np.testing.assert_array_equal(
        favoured(findings, frame.drop(columns="debts")), favoured(findings, frame)
    )
