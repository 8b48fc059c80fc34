"""Adds the present format's files to tests/model/stored: `python -m tests.model.make_stored`.

Run it once for each new format. The files of a released format never change.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fairops.model import file
from fairops.model.card import Card
from fairops.model.rules import Mixture, Threshold
from fairops.selection.in_process import select
from tests.selection.selecting import prepared, selected
from tests.support import loans

STORED = Path(__file__).parent / "stored"
READS = {"allow_sensitive_at_predict": True}
SEALED = {"evidence": "sealed"}
# Between them they hold every kind of part.
MODELS = {
    "baseline": {"learners": "lightgbm", "limit": "demographic_parity_difference<=0.9"},
    "baseline-svm": {"learners": "svm", "directions": "given", **SEALED},
    "baseline-adaboost": {"learners": "adaboost", "directions": "given", **SEALED},
    "covariance": {"reference": "sex=Male"},
    "adversarial": SEALED,
    "decoupled": READS,
    "plugin": {"learners": "lightgbm", "approve": 0.4},
    "reductions": SEALED,
    "plugin-scorecard": {"learners": "scorecard", "approve": "0.2,0.4,0.6", "within": "owner"},
    "plugin-strata": {"learners": "logistic", "within": "owner"},
}


def people():
    rng, frame = np.random.default_rng(1), loans(3000)
    opened = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=3000), "D")
    return frame.assign(
        postcode=[f"{code:05d}" for code in rng.integers(1000, 1060, 3000)],
        owner=rng.choice(["yes", "no"], 3000),
        opened=opened.strftime("%Y-%m-%d"),
        applied=(opened + pd.to_timedelta(rng.integers(400, size=3000), "D")).strftime("%Y-%m-%d"),
        share=[f"{value},5 %" for value in rng.integers(100, size=3000)],
        clean=np.where(frame["income"] > 52_000, -7, rng.integers(60, size=3000)),
        band=pd.cut(frame["debts"], [-9, 4, 6, 99], labels=["<4", "4-6", "6+"]).astype(object),
        age=rng.integers(18, 80, 3000),
    )


def store(model, path, rows):
    """Write the model, and give its answers."""
    path.write_bytes(file.dumps(model))
    decisions, *numbers = decided = model.decisions(rows)
    scores, probabilities = (each.round(9).tolist() for each in numbers)
    answers = {"decisions": decisions, "scores": scores, "probabilities": probabilities}
    if model.card:
        answers |= {"tier": decided.tier, "points": decided.points.tolist()}
    return answers


def main():
    folder = STORED / f"format-{file.FORMAT_VERSION}"
    folder.mkdir(parents=True)
    frame = people()
    rows = frame.head(40).drop(columns="repaid").astype(object)
    rows = rows.where(rows.notna(), None).to_dict("list")
    bands = {"column": "age", "cases": {"young": {"max": 45}}, "otherwise": "old"}
    shared = {
        "sensitive": ["sex", "age band"],
        "derive": {"age band": bands},
        "limit": "demographic_parity_difference<=0.2",
        "missing": "hours=999",
        "code": "clean=-7",
        "reasons": {"R1": {"columns": ["income", "debts"], "text": "Debts against income"}},
        "folds": 2,
    }
    documents = {"rows": rows, "answers": {}}
    for name, options in MODELS.items():
        findings = selected(frame, methods=name.partition("-")[0], **shared | options)
        documents["answers"][name] = store(findings.model, folder / f"{name}.zip", rows)
        if card := findings.model.card:  # and unrounded, as a card is in a blend with trees
            scorer = Card(card.bins, card.points[0] / 30, (card.base[0] - 600) / 30)
            rules = {"unrounded": Threshold(scorer), "mixture": Mixture((scorer,), (1.0,), 0.4)}
            for kind, rule in rules.items():
                model = replace(findings.model, rule=rule, tiers=(), comparison=None)
                documents["answers"][kind] = store(model, folder / f"{kind}.zip", rows)
        if name == "covariance":
            documents["certificate"] = findings.certificate.to_json()
            documents["candidate"] = findings.chosen.to_json()
    score = {"adjust": "income", "cutoff": 40_000, "methods": None, "learners": None, "reasons": {}}
    grid = {method: [{"learner": "scorecard"}] for method in ("baseline", "plugin")}
    findings = select(*prepared(frame, **shared | score), grid)
    documents["answers"]["adjusted"] = store(findings.model, folder / "adjusted.zip", rows)
    for name, document in documents.items():
        (folder / f"{name}.json").write_text(json.dumps(document) + "\n")


if __name__ == "__main__":
    main()
