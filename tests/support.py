"""Made-up loan applicants, and the shortest ways from them to a fitted model or a command."""

import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import StringIO

import numpy as np
import pandas as pd

from fairops.fairness.groups import Groups
from fairops.fairness.limits import DEFAULT_LIMIT, Limit
from fairops.fairness.objective import Objective
from fairops.methods.goal import Goal
from fairops.methods.sample import Features, Sample
from fairops.model import coerce
from fairops.model.encoder import Encoder
from fairops.model.groups import Attribute, Grouping
from fairops.model.schema import Column, Schema

LOAN_OPTIONS = ["--target", "repaid", "--favourable", "good", "--sensitive", "sex"]


def loans(rows=3000, seed=0, groups=("Female", "Male")):
    """Later groups earn more and repay more often. `hours` and `job` hint at the group."""
    rng = np.random.default_rng(seed)
    group = rng.integers(len(groups), size=rows)
    lean = group / (len(groups) - 1) - 0.5
    skill = rng.normal(size=rows)
    income = skill + 1.2 * lean + 0.4 * rng.normal(size=rows)
    debts = rng.normal(size=rows)
    jobs = np.array(["care", "clerk", "sales", "trade"])
    job = np.digitize(1.5 * lean + rng.normal(size=rows), [-0.7, 0, 0.7])
    merit = 1.6 * income - debts + 0.6 * lean + rng.logistic(size=rows)
    return pd.DataFrame(
        {
            "income": (40_000 + 9_000 * income).round(-1),
            "debts": np.where(rng.random(rows) < 0.03, np.nan, (5 + 1.5 * debts).round(1)),
            "hours": (38 + 12 * lean + 4 * rng.normal(size=rows)).round().astype(int),
            "job": jobs[job],
            "sex": np.array(groups)[group],
            "repaid": np.where(merit > 0, "good", "bad"),
        }
    )


def columns(frame):
    return {name: frame[name].to_numpy() for name in frame}


def encoded(frame):
    """The schema, encoder and sample of a `loans` frame."""
    names = tuple(sorted(frame["sex"].dropna().unique()))
    members = tuple((coerce.key(name),) for name in names)
    grouping = Grouping("sex", (Attribute("sex", "sex"),), names, members)
    features = (
        *(Column(n, "number") for n in ("income", "debts", "hours")),
        Column("job", "category"),
    )
    schema = Schema(features, (grouping,), "repaid", "good", "bad")
    table = columns(frame)
    typed = schema.coerce(table)
    encoder = Encoder.fit(features, typed)
    groups = Groups(grouping.assign(table)[:, None], ("sex",), (names,))
    labels = (frame["repaid"] == "good").to_numpy()
    return schema, encoder, Sample(Features(encoder.encode(typed), encoder.levels), labels, groups)


def goal_for(sample, *limits, objective=None, **options):
    parsed = tuple(map(Limit.parse, limits or [DEFAULT_LIMIT]))
    options.setdefault("held_out_rows", len(sample))
    return Goal(parsed, objective or Objective(), Goal.truth_of(sample), **options)


@dataclass
class Ran:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.status == 0, self.stderr
        return json.loads(self.stdout)


def run(*arguments):
    """The real command, in this process, which saves importing its libraries again."""
    from fairops.cli.main import main

    stdout, stderr, status = StringIO(), StringIO(), 0
    with redirect_stdout(stdout), redirect_stderr(stderr):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code or 0
    return Ran(status, stdout.getvalue(), stderr.getvalue())
