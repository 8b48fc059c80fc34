"""An adjusted score is an ordinary version, through the real store."""

import json
import re
from pathlib import Path

import pandas as pd

from fairops.deploy.runtime.release import Release
from tests.deploy.serving import ask, routes_of
from tests.selection.test_adjusting import LIMIT, on_scale, scored
from tests.support import LOAN_OPTIONS, run


def test_the_service_decides_as_the_model_does_and_refuses_a_blank_score(tmp_path, monkeypatch):
    found, people = on_scale("bureau"), scored(50, 9).dropna()
    release = Release("loans", 1, found.model, found.certificate.to_json())
    app, rows = routes_of(release, tmp_path, monkeypatch), people.to_dict("records")
    answers = ask(app, "/explain", json={"rows": rows}).text
    assert "see the reasons for score" in answers
    assert re.findall(r'"(good|bad)"', answers) == found.model.predict(people)[0]
    refused = ask(app, "/explain", json={"rows": [rows[0] | {"score": None}]})
    assert refused.status_code == 400 and "the score is blank" in refused.text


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
