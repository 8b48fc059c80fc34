"""Applicants with a column of every kind, and scorecards made from them without a search."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from fairops.config.records import ReasonWording
from fairops.learners.base import Task
from fairops.learners.features import Features
from fairops.learners.points import in_points
from fairops.learners.scorecard import choose_bins, regress
from fairops.learners.table import fit_learner
from fairops.model.column import Codes, Column
from fairops.model.comparison import with_reasons
from fairops.model.encoder import Encoder
from fairops.model.model import Model
from fairops.model.rules import Blend, Inputs, Strata, Stratified, Threshold
from tests.support import encoded, loans

TOWN = "town\"; DROP TABLE t; -- '"
TOWNS = ["Zürich", "Straße 5", "São  Paulo", "o'brien\\", "=1+1", "Москва", "m²", "*/ 100% {x}"]
COLUMNS = (
    *(Column(name, "number") for name in ("income", "debts")),
    Column("hours", "number", missing=("999",)),
    Column("job", "category", missing=("none given",)),
    Column(TOWN, "category"),
    Column("term", "category"),
    Column("months clean", "number", codes=Codes((-7.0, -8.0), low=0)),
    *(Column(f"late_{month}", "number") for month in (1, 2)),
    Column("owner", "boolean"),
    *(Column(name, "date") for name in ("opened", "applied")),
)
DIRECTIONS = {"income": 1, "debts": -1, "months clean": 1}
WORDINGS = {
    "R'1": ReasonWording(columns=["Income", "debts"], high="Owes", low="Earns"),
    "R2": ReasonWording(columns=[TOWN, "unread"], text="Address"),
}


def applicants(rows=3000, seed=0):
    rng, frame = np.random.default_rng(seed + 100), loans(rows, seed)
    town, term, owner = (rng.integers(size, size=rows) for size in (len(TOWNS), 3, 2))
    clean = np.where(
        rng.random(rows) < 0.2, rng.choice([-7, -8], rows), rng.integers(60, size=rows)
    )
    late, days = rng.poisson(1, rows), rng.integers(400, size=rows)
    again = late + rng.poisson(0.5, rows)
    opened = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=rows), "D")
    merit = (frame["income"] - 40_000) / 7000 - (frame["debts"].fillna(7) - 5) / 2 + 0.2
    merit += (
        (frame["job"] == "trade") + frame["hours"] / 20 + town / 4 - term / 2 + owner + days / 250
    )
    merit += np.select([clean == -7, clean == -8], [3, -1], clean / 30) - late / 2 - again / 2
    return frame.assign(
        **{TOWN: np.array(TOWNS)[town], "months clean": clean},
        term=np.array(["036", "48 months", "1.5"])[term],
        late_1=late,
        late_2=again,
        owner=owner == 1,
        opened=opened.strftime("%Y-%m-%d"),
        applied=(opened + pd.to_timedelta(days, "D")).strftime("%Y-%m-%d"),
        repaid=np.where(merit + rng.logistic(size=rows) > 3.5, "good", "bad"),
    )


def training(frame=None, people=None, columns=COLUMNS):
    """The schema, the features with their bins, and the labels."""
    frame = applicants() if frame is None else frame
    schema = replace(encoded(frame)[0], features=columns)
    typed, labels = schema.coerce(frame), (frame["repaid"] == "good").to_numpy()
    encoder = Encoder.fit(columns, typed, people)
    signs = tuple(DIRECTIONS.get(f.column, 0) * (f.form == "number") for f in encoder.features)
    features = Features(
        encoder.encode(typed), encoder.levels, people=people, directions=signs, encoder=encoder
    )
    return schema, replace(features, bins=choose_bins(features, labels, None)), labels


@cache
def unrounded(within=False, learner="scorecard", threshold=0.0):
    """A fit blended with an anchor, and its rows. `within` gives each job its own blend."""
    schema, features, labels = training()
    fit = Threshold(fit_learner(Task(features, labels), {"learner": learner}))
    anchor = Threshold(regress(features, 4 * labels - features.matrix[:, 2] / 20, None), 0.1)
    rule = Blend((fit, anchor), (0.7, 0.3), threshold)
    if within:
        weights = np.array([[1, 0.5, 0.8, 0.2], [0, 0.5, 0.2, 0.8]])
        cuts = np.array([0.3, -0.2, 0.0, 0.5])
        rule = Stratified(Strata(3, (3, 0, 1, 2, 2)), (rule, anchor), weights, cuts)
    return Model("baseline", schema, features.encoder, rule, fit), Inputs(features.matrix)


@cache
def card(within=False, worded=False, threshold=0.0):
    model, inputs = unrounded(within, threshold=threshold)
    rule, tiers = in_points(model.rule, (2.0, 0.8), inputs)
    model = replace(model, rule=rule, tiers=tiers)
    return with_reasons(model, inputs, None, WORDINGS if worded else None)
