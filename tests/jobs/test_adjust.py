"""An adjusted score is an ordinary version, through the real store."""

import json
from pathlib import Path

import pandas as pd

from tests.selection.test_adjusting import LIMIT, scored
from tests.support import LOAN_OPTIONS, run


def test_an_adjusted_score_is_registered_exported_checked_and_renewed(store):
    for seed, name in enumerate(("loans", "later")):
        scored(3000, seed, "risk").to_csv(f"{name}.csv", index=False)
    options = ["--data", "loans.csv", *LOAN_OPTIONS, "--limit", LIMIT, "--folds", 3]
    options += ["--adjust", "score", "--cutoff", 0.5, "--lower-is-better"]
    assert "'score'" not in str(run("validate", *options, "--json").json["gates"])
    tuned = run("tune", *options, "--json").json
    assert (tuned["verdict"], tuned["aliases"][:1]) == ("certified", ["challenger"])
    report = Path(tuned["report"]).read_text()
    assert f"It changes {tuned['adjusted']['changed']:.1%} of the decisions" in report
    assert all(words in report for words in ("flatter it", "Score alone", "Who gains most"))

    assert run("export", "loans", "--out", "points.csv").status == 0
    assert run("predict", "loans", "later.csv", "--out", "decided.csv", "--reasons").status == 0
    table, decided = pd.read_csv("points.csv"), pd.read_csv("decided.csv")
    assert table.loc[0, ["kind", "column"]].tolist() == ["score", "score"]
    changed = (decided["decision"] == "good") != (pd.read_csv("later.csv")["score"] <= 0.5)
    assert abs(changed.mean() - tuned["adjusted"]["changed"]) < 0.03

    checked = json.loads(run("check", "loans", "later.csv", "--json").stdout)
    assert checked["standing"] == "certified" and "score" in checked["stability"]["columns"]
    renewed = run("tune", "--renew", "loans", "--data", "later.csv", "--json").json
    assert (renewed["version"], renewed["adjusted"]["column"]) == (2, "score")
    assert renewed["renewal"]["changed"] < 0.1 and renewed["renewal"]["leans"] is None
