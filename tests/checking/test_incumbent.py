"""`tune --incumbent`, against a count by hand of the same rows."""

from dataclasses import replace
from io import StringIO

import pytest
from rich.console import Console

from fairops.cli.summary import print_summary
from tests.support import loans

from .conftest import with_incumbent


def by_hand(outcome, frame):
    frame = frame.dropna(subset="today")
    frame = frame.assign(ours=outcome.model.predict(frame)[0])
    rates = (frame[["today", "ours"]] == "good").groupby(frame["sex"]).mean()
    accuracy = frame[["today", "ours"]].eq(frame["repaid"], axis=0).mean()
    return frame, rates.max() - rates.min(), accuracy


def test_the_figures_are_those_of_the_held_out_rows_that_have_a_decision(challenged):
    sealed = with_incumbent(loans(6000)).iloc[challenged.dataset.held_out.positions]
    frame, gaps, accuracy = by_hand(challenged, sealed)
    found = challenged.to_json()["incumbent"]

    assert (found["rows"], found["rows_missing"]) == (len(frame), len(sealed) - len(frame))
    for entry, counted in ((found["limits"][0], gaps), (found["objective"], accuracy)):
        assert [entry["incumbent"], entry["model"]] == pytest.approx(counted.tolist(), abs=6e-4)
    women = frame[frame["sex"] == "Female"]
    gain = ((women["today"] == "bad") & (women["ours"] == "good")).sum()
    assert found["groups"]["sex"]["Female"]["gain"] == pytest.approx(gain, abs=2)
    assert "today" not in challenged.model.columns


def test_the_conclusion_holds_on_other_people(challenged):
    frame, gaps, accuracy = by_hand(challenged, with_incumbent(loans(40_000, 9)))
    found = challenged.to_json()["incumbent"]

    assert found["found"]
    theirs, ours = (frame[["today", "ours"]] == "good").mean()
    assert ours == pytest.approx(theirs, abs=0.03)
    for entry, counted in ((found["limits"][0], gaps), (found["objective"], accuracy)):
        assert entry["lower"] < counted["ours"] - counted["today"] < entry["upper"]


def test_the_summary_and_the_report_give_the_conclusion(challenged):
    console = Console(file=StringIO(), width=300)
    verbose = challenged.settings.model_copy(update={"verbose": True})
    print_summary(replace(challenged, settings=verbose), console)
    for shown in (console.file.getvalue(), challenged.report.read_text()):
        assert "A model fairer than the incumbent and within 10 points" in shown
        assert "Who gains and loses a favourable decision" in shown
