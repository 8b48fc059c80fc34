"""Outcomes only for those whom an old system approved, through a run, its exports and a check."""

from pathlib import Path

import numpy as np
import pytest

import fairops
from tests.selection.test_unseen import PARITY, applicants, approved_only, known_for
from tests.support import run

OPTIONS = {"target": "ok", "favourable": "yes", "sensitive": "sex", "name": "loans", "folds": 3}
OPTIONS |= {"methods": "plugin", "trials": 1, "jobs": 1, "incumbent": "old", "cutoff": -1}

pytestmark = pytest.mark.usefixtures("store")


def test_whatever_states_the_verdict_says_whom_it_covers_and_gives_ranges():
    table, limits = approved_only(applicants()), [PARITY, "bad_rate<=0.2"]
    options = OPTIONS | {"unlabelled": "ignore", "learners": "scorecard", "approve": 0.75}
    result = fairops.tune(table, limit=limits, **options)
    document, favoured = result.to_json(), table[result.findings.held_out.decisions]
    ends = [(favoured["ok"] == "no").mean(), (favoured["ok"] != "yes").mean()]
    assert document["ranges"]["overall"]["bad_rate"] == pytest.approx(ends)
    assert document["overall"]["bad_rate"] == pytest.approx(
        (favoured["ok"].dropna() == "no").mean()
    )
    assert "0.25 times the odds" in document["explanation"]

    in_use = (table["ok"].dropna() == "no").mean()
    told = f"{ends[0]:.1%} to {ends[1]:.1%}, against {in_use:.1%} under the system in use"
    assert told in result.report.read_text("utf-8")

    condition = "for 'bad_rate<=0.2' not on those like the"
    assert condition in document["covers"]
    assert condition in run("models", "loans").stdout
    for form, file in (("sql", "card.sql"), ("table", "card.csv")):
        assert run("export", "loans/1", "--format", form, "--out", file).status == 0
        assert condition in Path(file).read_text("utf-8")

    new = approved_only(applicants(seed=1))
    favoured = new[np.array(result.model.decisions(new).decision) == "yes"]
    ends = [(favoured["ok"] == "yes").mean(), (favoured["ok"] != "no").mean()]
    checked = fairops.check("loans/1", new).to_json()
    assert checked["ranges"]["overall"]["precision"] == pytest.approx(ends)


@pytest.mark.parametrize("is_by_lot", [False, True])
def test_approvals_mostly_outside_the_known_outcomes_make_no_champion(is_by_lot):
    table = applicants()
    is_known = (table.index % 3 == 0) & (is_by_lot | (table["old"] >= -1))
    result = fairops.tune(known_for(table, is_known), limit=PARITY, learners="logistic", **OPTIONS)
    assert result.verdict == "certified"
    assert ("champion" in result.aliases) == is_by_lot
    assert ("so it is not made champion" in result.report.read_text("utf-8")) != is_by_lot
