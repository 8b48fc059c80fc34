"""Twenty-one jobs of ordinary size: how often is a model certified, and does it keep its limit?

python benchmarks/jobs.py FOLDER [--job N] [--draws 20] [--trials 1] [--peers 5] [--simpler]
    [--bare]

Each draw is judged on the rest of its table by a plain count. docs/benchmarks.md lists the files
that FOLDER must hold.
"""

from __future__ import annotations

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from harness import CODES, new_store
from lightgbm import LGBMClassifier
from sklearn.metrics import roc_auc_score

import fairops
from fairops.config.pipeline import load_settings
from fairops.errors import FairopsError
from fairops.fairness.limits import Limit
from fairops.population.prepare import prepare
from fairops.population.protected import protected_by_name
from fairops.selection.in_process import select
from fairops.tables.source import load_table

Tune = Callable[..., Any]
MOST_JUDGED = 100_000
PARITY, RATIO = "demographic_parity_difference", "demographic_parity_ratio"
ODDS, OPPORTUNITY = "equalized_odds_difference", "equal_opportunity_difference"
FALSE_POSITIVES = "false_positive_rate_difference"


@cache
def acs(folder: Path) -> pd.DataFrame:
    people = pd.read_parquet(folder / "acs_income.parquet").sample(200_000, random_state=0)
    largest = people["RAC1P"].value_counts().index[:3]
    return people.drop(columns=["PINCP", "SEX", "RAC1P"]).assign(
        label=people["PINCP"] == 1,
        sex=people["SEX"],
        race=people["RAC1P"].where(people["RAC1P"].isin(largest), 9),
    )


def acs_by_age(folder: Path) -> pd.DataFrame:
    people = acs(folder)
    return people.drop(columns="AGEP").assign(older=people["AGEP"] >= 62)


@cache
def adult(folder: Path) -> pd.DataFrame:
    settings = load_settings("adult", {})
    people = load_table(settings).drop(columns=[*settings.drop, *settings.protected])
    for name in people:
        numbers = pd.to_numeric(people[name], errors="coerce")
        people[name] = numbers if numbers.notna().all() else people[name]
    return people.assign(label=people.pop(settings.target) == settings.favourable)


def dutch(folder: Path) -> pd.DataFrame:
    people = pd.read_parquet(folder / "dutch_census.parquet")
    return people.assign(label=people.pop("occupation") == "high")


def taiwan(folder: Path) -> pd.DataFrame:
    people = pd.read_parquet(folder / "taiwan_credit.parquet")
    return people.assign(label=people.pop("default") == "no", sex=people.pop("SEX"))


def compas(folder: Path) -> pd.DataFrame:
    people = pd.read_csv(folder / "compas-scores-12-columns.csv").query("is_recid >= 0")
    people = people.drop(columns=[name for name in people if "score" in name or "violent" in name])
    is_black = people.pop("race") == "African-American"
    return people.assign(label=people.pop("is_recid") == 0, race=is_black)


def acs_by_class(folder: Path) -> pd.DataFrame:
    people = acs(folder)
    largest = people["COW"].value_counts().index[:3]
    return people.assign(COW=people["COW"].where(people["COW"].isin(largest), 99))


def diabetes(folder: Path) -> pd.DataFrame:
    people = pd.read_parquet(folder / "diabetes_readmission.parquet").drop(columns="readmitted_any")
    people = people[people["gender"].isin(["Female", "Male"])]
    label, sex = people["readmitted"] == "<30", people["gender"].astype(str)
    return people.drop(columns=["readmitted", "gender"]).assign(label=label, sex=sex)


def old_score(features: pd.DataFrame, labels: pd.Series, trained_on: int) -> Any:
    """The chances that LightGBM gives every row, having learnt from the first few."""
    learner = LGBMClassifier(n_estimators=150, learning_rate=0.05, num_leaves=8, verbose=-1)
    learner.set_params(n_jobs=1).fit(features[:trained_on], labels[:trained_on])
    return np.asarray(learner.predict_proba(features))[:, 1]


@cache
def lender(folder: Path) -> pd.DataFrame:
    """`old` is the rank of an old score, which approves from 0.3 up."""
    people = taiwan(folder).sample(frac=1, random_state=1, ignore_index=True)
    features = people.filter(regex="LIMIT|PAY|BILL")
    scores = old_score(features, people["label"], 5_000)
    people = features.assign(label=people["label"], sex=people["sex"], old=scores)[5_000:]
    return people.assign(old=people["old"].rank(pct=True))


@cache
def employer(folder: Path) -> pd.DataFrame:
    """`old` says whom an old screen passed: the best 40% in each job, by its own score."""
    people = acs(folder)
    scores = old_score(people[["SCHL", "AGEP", "WKHP", "OCCP", "COW"]], people["label"], 20_000)
    codes = {"management": (0, 999), "sales": (4_700, 4_999), "office": (5_000, 5_999)}
    job = np.select([people["OCCP"].between(*ends) for ends in codes.values()], list(codes), "")
    people = people[["SCHL", "WKHP", "COW", "label", "sex"]].assign(job=job, old=scores)
    people = people[20_000:].query("job != ''")
    return people.assign(old=people.groupby("job")["old"].rank(pct=True) > 0.6)


@cache
def acs_with_a_score(folder: Path) -> pd.DataFrame:
    """`old` is the chance that a model of 20,000 other people gives. It reads no sex or race."""
    people = acs(folder)
    features = people.drop(columns=["label", "sex", "race"]).astype(
        dict.fromkeys(CODES, "category")
    )
    learner = LGBMClassifier(n_estimators=250, learning_rate=0.04, num_leaves=16, verbose=-1)
    learner.set_params(n_jobs=1, colsample_bytree=0.6, cat_smooth=20)
    learner.fit(features[:20_000], people["label"][:20_000])
    people = people[20_000:].copy()
    people.insert(0, "old", learner.predict_proba(features[20_000:])[:, 1])
    return people


def approved(rows: pd.DataFrame) -> Any:
    return rows["old"] >= 0.3


def hired(rows: pd.DataFrame) -> Any:
    return rows["old"] & (np.arange(len(rows)) % 5 < 2)


def full_time(rows: pd.DataFrame) -> Any:
    return rows["WKHP"] >= 40


def by_lot(rows: pd.DataFrame) -> Any:
    return np.arange(len(rows)) < 2_500


@dataclass(frozen=True)
class Job:
    table: Callable[[Path], pd.DataFrame]
    rows: int  # or people, with the option `person`
    limit: str  # several are separated by spaces
    sensitive: list[str] = field(default_factory=lambda: ["sex"])
    labelled: Callable[[pd.DataFrame], Any] | None = None  # which rows keep their outcome
    options: dict[str, Any] = field(default_factory=dict)


JOBS = {
    1: Job(acs, 2_500, f"{PARITY}<=0.05"),
    2: Job(acs, 10_000, f"{ODDS}<=0.05"),
    3: Job(acs, 10_000, f"{PARITY}<=0.1", ["race"]),
    4: Job(acs_by_age, 3_000, f"{RATIO}>=0.8", ["sex", "older"]),
    5: Job(adult, 2_500, f"{PARITY}<=0.05"),
    6: Job(adult, 5_000, f"{RATIO}>=0.8"),
    7: Job(dutch, 2_500, f"{PARITY}<=0.05"),
    8: Job(dutch, 3_000, f"{ODDS}<=0.1"),
    9: Job(taiwan, 1_500, f"{PARITY}<=0.05"),
    10: Job(compas, 2_500, f"{OPPORTUNITY}<=0.05", ["race"]),
    11: Job(acs, 8_000, f"{RATIO}>=0.8", labelled=full_time),
    12: Job(acs, 20_000, f"{PARITY}<=0.05", labelled=by_lot),
    13: Job(dutch, 20_000, f"{PARITY}<=0.05", labelled=by_lot),
    14: Job(diabetes, 6_000, f"{PARITY}<=0.03", options={"person": "patient_nbr", "approve": 0.1}),
    15: Job(acs_by_class, 20_000, f"{PARITY}<=0.1", options={"within": "COW"}),
    16: Job(acs, 20_000, f"{RATIO}>=0.8", options={"approve": [0.2, 0.4, 0.65]}),
    17: Job(taiwan, 8_000, f"bad_rate<=0.13 {RATIO}>=0.9", options={"objective": "selection_rate"}),
    18: Job(compas, 5_000, f"{FALSE_POSITIVES}<=0.08", ["race"]),
    19: Job(
        lender,
        12_000,
        f"{RATIO}>=0.9",
        labelled=approved,
        options={"incumbent": "old", "cutoff": 0.3},
    ),
    20: Job(
        employer,
        15_000,
        f"{RATIO}>=0.7",
        labelled=hired,
        options={"incumbent": "old", "within": "job"},
    ),
    21: Job(acs_with_a_score, 5_000, f"{PARITY}<=0.05", options={"adjust": "old", "cutoff": 0.5}),
}


def split(job: Job, folder: Path, draw: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    people = job.table(folder)
    unlisted = [name for name in ("sex", "race") if name in people and name not in job.sensitive]
    people = people.drop(columns=unlisted).sample(frac=1, random_state=draw, ignore_index=True)
    is_drawn = np.arange(len(people)) < job.rows
    if person := job.options.get("person"):
        drawn = np.random.default_rng(draw).permutation(people[person].unique())[: job.rows]
        is_drawn = people[person].isin(drawn)
    rows = people[is_drawn]
    if job.labelled:
        rows = rows.assign(label=rows["label"].astype("boolean").where(job.labelled(rows)))
    return rows, people[~is_drawn][:MOST_JUDGED]


def options_for(job: Job, rows: pd.DataFrame) -> dict[str, Any]:
    codes = [name for name in CODES if name in rows]
    labels = {"target": "label", "favourable": True}
    limits = {"sensitive": job.sensitive, "limit": job.limit.split()}
    # The peers read age, marital status and origin, as the papers do.
    allowed = [name for name in protected_by_name(rows) if name not in job.sensitive]
    return labels | limits | {"categorical": codes, "allow_feature": allowed} | job.options


def judge(job: Job, people: pd.DataFrame, decisions: Any, tiers: Any = None) -> dict[str, Any]:
    """One definition for every tool, in code that shares nothing with any of them.

    A draw is broken if any limit is, in any stratum or tier. `value` is the first limit's worst.
    """
    people = people.assign(decision=np.asarray(decisions, bool))
    parts = [people]
    if tiers is not None:
        tier = np.array(tiers, float)
        parts = [people.assign(decision=tier <= each) for each in np.unique(tier[tier > 0])]
    if within := job.options.get("within"):
        parts = [own for part in parts for _, own in part.groupby(within)]
    values, broke = [], False
    for limit in map(Limit.parse, job.limit.split()):
        own = [_measure(limit.metric, part, job.sensitive) for part in parts]
        values.append(min(own) if limit.metric == RATIO else max(own))
        broke |= values[-1] < limit.value if limit.metric == RATIO else values[-1] > limit.value
    figures = {"accuracy": people["decision"] == people["label"], "approved": people["decision"]}
    if "adjust" in job.options:
        figures["changed"] = people["decision"] != old_decisions(job, people)
    figures["precision"] = people.loc[people["decision"], "label"]
    return {"value": values[0], "broke": bool(broke)} | {k: v.mean() for k, v in figures.items()}


def old_decisions(job: Job, people: pd.DataFrame) -> Any:
    return people["old"] >= job.options.get("cutoff", True)


def largest_move(job: Job, people: pd.DataFrame, decisions: Any) -> float:
    """How far the approval rate lies from the incumbent's, in the stratum where it is furthest."""
    change = np.asarray(decisions, float) - old_decisions(job, people)
    return float(change.groupby(people[job.options["within"]]).mean().abs().max())


def _measure(metric: str, people: pd.DataFrame, sensitive: list[str]) -> float:
    if metric == "bad_rate":
        return 1 - people.loc[people["decision"], "label"].mean()
    good, bad = people[people["label"]], people[~people["label"]]
    parts = {ODDS: [good, bad], OPPORTUNITY: [good], FALSE_POSITIVES: [bad]}.get(metric, [people])
    rates = [part.groupby(name)["decision"].mean() for part in parts for name in sensitive]
    if metric == RATIO:
        return min(rate.min() / rate.max() for rate in rates)
    return max(rate.max() - rate.min() for rate in rates)


def peers(job: Job, rows: pd.DataFrame, new: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    """With LightGBM's defaults, on the jobs that each can express."""
    from peers import ON_A_SCORE, PEERS

    tools = ON_A_SCORE if "adjust" in job.options else {} if job.options else PEERS
    if len(job.sensitive) > 1 or job.labelled or not tools or FALSE_POSITIVES in job.limit:
        return
    limit = Limit.parse(job.limit)
    both = pd.concat([rows, new])
    groups = pd.factorize(both.pop(job.sensitive[0]), sort=True)[0]
    labels, size = both.pop("label").to_numpy(int), len(rows)
    coded = both.apply(lambda c: c if c.dtype.kind in "biuf" else c.factorize(sort=True)[0])
    x = coded.to_numpy(float)
    for name, fit in tools.items():
        learner = LGBMClassifier(n_jobs=1, verbose=-1)
        if decide := fit(learner, x[:size], labels[:size], groups[:size], limit):
            yield name, decide(x[size:], groups[size:])


def simpler(job: Job, rows: pd.DataFrame, new: pd.DataFrame, tune: Tune) -> dict[str, Any]:
    """What a user could do without strata or tiers."""
    plain = options_for(replace(job, options={}), rows)
    if within := job.options.get("within"):
        decisions, plain["categorical"] = (
            pd.Series(False, new.index),
            [c for c in CODES if c != within],
        )
        for value, own in rows.groupby(within):
            model, theirs = tune(own.drop(columns=within), **plain).model, new[new[within] == value]
            decisions[theirs.index] = model.predict(theirs)[0]
        return {"tool": "a model for each stratum", **judge(job, new, decisions)}
    answers = tune(rows, **plain, approve=np.median(job.options["approve"])).model.decisions(new)
    auc = roc_auc_score(new["label"], answers.score)
    return {"tool": "the middle cut-off alone", **judge(job, new, answers.decision), "auc": auc}


def new_model(job: Job, rows: pd.DataFrame, new: pd.DataFrame, tune: Tune) -> dict[str, Any]:
    """A model of the same rows without their score, which favours as many people."""
    plain = replace(job, options={"approve": old_decisions(job, rows).mean()})
    started, rows = time.process_time(), rows.drop(columns="old")
    outcome = tune(rows, **options_for(plain, rows))
    seconds = time.process_time() - started
    judged = judge(job, new, outcome.model.decisions(new).decision)
    return {"tool": f"a new model, {outcome.verdict}", **judged, "seconds": seconds}


def fully_known(job: Job, folder: Path, draw: int, tune: Tune) -> dict[str, Any]:
    """The same run, given every outcome."""
    rows, new = split(replace(job, labelled=None), folder, draw)
    decisions = tune(rows, **options_for(job, rows)).model.decisions(new).decision
    return {"tool": "fairops, given every outcome", **judge(job, new, decisions)}


def tune_bare(rows: pd.DataFrame, **options: Any) -> SimpleNamespace:
    """What `fairops.tune` finds in each method's first trials, with no gates, store or report."""
    settings = load_settings(None, options, has_table=True)
    findings = select(prepare(settings, rows), settings)
    verdict = findings.certificate.verdict
    return SimpleNamespace(findings=findings, model=findings.model, verdict=verdict)


def run(number: int, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    job = JOBS[number]
    search = {"trials": options.trials or None, "methods": options.methods, "jobs": 1}
    search["unlabelled_odds"] = options.unlabelled_odds
    no_search = dict.fromkeys(("trials", "methods", "learners") if "adjust" in job.options else ())
    for draw in range(options.first, options.first + options.draws):
        rows, new = split(job, options.folder, draw)
        tune: Tune = tune_bare if options.bare else fairops.tune
        tune = partial(tune, name=f"job-{draw}", learners=options.learners, **search)
        results = []
        try:
            started = time.process_time()
            outcome = tune(rows, **options_for(job, rows), **no_search)
        except FairopsError as error:
            results.append({"tool": f"fairops, {error.outcome}"})
        else:
            seconds, answers = time.process_time() - started, outcome.model.decisions(new)
            judged = judge(job, new, answers.decision, answers.tier)
            judged |= {"auc": roc_auc_score(new["label"], answers.score), "seconds": seconds}
            if {"incumbent", "within"} <= job.options.keys():
                judged["moved"] = largest_move(job, new, answers.decision)
            said = outcome.findings.certificate.objective_value
            results.append({"tool": f"fairops, {outcome.verdict}", **judged, "reported": said})
        if options.peers and draw < options.first + options.peers:
            results += [{"tool": n, **judge(job, new, d)} for n, d in peers(job, rows, new)]
        if options.simpler and number in (15, 16):
            results.append(simpler(job, rows, new, tune))
        if "adjust" in job.options and draw < options.first + options.peers:
            results.append(new_model(job, rows, new, tune))
        if "old" in rows:
            results.append({"tool": "the old system", **judge(job, new, old_decisions(job, new))})
        if job.labelled and draw < options.first + options.known:
            results.append(fully_known(job, options.folder, draw, tune))
        for result in results:
            print(number, draw, *result.values(), sep="\t", flush=True)
            yield {"job": number, **result}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--job", type=int, choices=JOBS, action="append", help="default: all")
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--first", type=int, default=0, help="the first draw's seed")
    parser.add_argument("--trials", type=int, default=1, help="0 for the default search")
    parser.add_argument("--methods", help="default: all")
    parser.add_argument("--learners", help="default: tune's")
    parser.add_argument("--peers", type=int, default=5, help="on so many of the draws")
    parser.add_argument("--bare", action="store_true", help="first trials only, and no store")
    parser.add_argument("--simpler", action="store_true", help="also do 15 and 16 the plain way")
    parser.add_argument("--known", type=int, default=0, help="draws to repeat with every outcome")
    parser.add_argument("--unlabelled-odds", type=float, help="default: tune's")
    options = parser.parse_args()
    options.folder = options.folder.resolve()
    warnings.simplefilter("ignore")  # the peers' own, and the gates'
    found = []
    for number in options.job or JOBS:
        with new_store():
            found += run(number, options)
    results = pd.DataFrame([{"moved": np.nan, "changed": np.nan} | result for result in found])
    table = results.groupby(["job", "tool"]).agg(
        draws=("tool", "size"),
        broke=("broke", "sum"),
        value=("value", "mean"),
        accuracy=("accuracy", "mean"),
        approved=("approved", "mean"),
        precision=("precision", "mean"),
        moved=("moved", "mean"),
        changed=("changed", "mean"),
        auc=("auc", "mean"),
        seconds=("seconds", "mean"),
        reported=("reported", "mean"),
    )
    print(table.round(4).to_string())


if __name__ == "__main__":
    main()
