"""Write the tables of the README and the guides into the current folder. Everyone is made up."""

import numpy as np
import pandas as pd


def loans(rng: np.random.Generator, size: int, first_id: int) -> pd.DataFrame:
    """The old system leans on years in the job, of which men have more."""
    male = rng.random(size) < 0.55
    income = rng.lognormal(10.5 + 0.15 * male, 0.35).round(-2)
    debts = (100 * rng.beta(2.5, 5, size)).round().astype(int)
    years = rng.poisson(rng.gamma(3, 1.3 + 1.1 * male))
    habit = rng.gamma(0.8, 0.7, size)
    cards, instalments = rng.poisson(habit), rng.poisson(0.6 * habit)
    merit = 2.4 * np.log(income / 38_000) - 0.07 * (debts - 33) - 0.8 * (cards + instalments)
    approved = merit + 0.4 * years + rng.normal(size=size) > 0.6
    repaid = merit + 0.1 * years + rng.logistic(size=size) > -1
    return pd.DataFrame(
        {
            "id": first_id + np.arange(size),
            "income": income.astype(int),
            "debt_percent": debts,
            "years_in_job": years,
            "late_cards": cards,
            "late_loans": instalments,
            "sex": np.where(male, "male", "female"),
            "approved": np.where(approved, "yes", "no"),
            "repaid": np.where(repaid, "yes", "no"),
        }
    )


def with_a_score(table: pd.DataFrame) -> pd.DataFrame:
    """The lender's own scorecard, which gives many points for years in the job."""
    score = 620 + 70 * np.log(table["income"] / 38_000) - 2 * (table["debt_percent"] - 33)
    score += 8 * table["years_in_job"] - 23 * (table["late_cards"] + table["late_loans"])
    return table.assign(score=score.round().clip(300, 850).astype(int))


def as_a_lender_knows(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(repaid=table["repaid"].where(table["approved"] == "yes"))


def candidates(rng: np.random.Generator, size: int) -> pd.DataFrame:
    """The old screen favours men in sales, which is hidden by the easier job that women seek."""
    male = rng.random(size) < 0.5
    sales = rng.random(size) < np.where(male, 0.6, 0.4)
    skill = rng.normal(size=size)
    years = rng.poisson(rng.gamma(4, 1 + 0.7 * (male & sales)))
    test, sample = (np.clip(60 + 12 * skill + rng.normal(0, 7, size), 0, 100) for _ in range(2))
    screen = 0.05 * (test - 60) + 0.25 * (years - 4) - 1.1 * sales + rng.normal(0, 0.5, size)
    did_well = 1.8 * skill + 0.15 * (years - 4) - 0.7 * sales + rng.logistic(size=size) > -0.4
    races = ["White", "Hispanic or Latino", "Black or African American", "Asian"]
    return pd.DataFrame(
        {
            "job": np.where(sales, "sales", "support"),
            "test": test.round().astype(int),
            "work_sample": sample.round().astype(int),
            "years": years,
            "sex": np.where(male, "male", "female"),
            "race": rng.choice(races, size, p=[0.35, 0.28, 0.22, 0.15]),
            "passed": np.where(screen > -0.3, "yes", "no"),
            "did_well": np.where(did_well, "yes", "no"),
        }
    )


def discharges(rng: np.random.Generator, patients: int, first_id: int) -> pd.DataFrame:
    """Uninsured patients are as ill as the others, but see a doctor less often."""
    frailty, uninsured = rng.normal(size=patients), rng.random(patients) < 0.35
    who = np.repeat(np.arange(patients), 1 + rng.poisson(0.4 * np.exp(0.5 * frailty)))
    illness = 0.8 * frailty[who] + 0.6 * rng.normal(size=len(who))
    readmitted = 1.7 * illness + rng.logistic(size=len(who)) > 2.2
    return pd.DataFrame(
        {
            "patient": first_id + who,
            "conditions": rng.poisson(np.exp(1 + 0.4 * illness)),
            "nights": 1 + rng.poisson(np.exp(1 + 0.45 * illness)),
            "medicines": rng.poisson(np.exp(1.7 + 0.3 * illness)),
            "doctor_visits": rng.poisson(np.exp(1.9 + 0.5 * illness - 1.0 * uninsured[who])),
            "insurance": np.where(uninsured[who], "uninsured", "insured"),
            "readmitted": np.where(readmitted, "yes", "no"),
        }
    )


def with_a_risk(table: pd.DataFrame) -> pd.DataFrame:
    """The clinic's own score, which takes few visits to a doctor for good health."""
    log_odds = -4.6 + 0.2 * table["conditions"] + 0.2 * table["nights"] + 0.14 * table["medicines"]
    log_odds += 0.1 * table["doctor_visits"]
    return table.assign(risk=(1 / (1 + np.exp(-log_odds))).round(3))


if __name__ == "__main__":
    seeded = np.random.default_rng
    later = as_a_lender_knows(loans(seeded(4), 4_000, 40_001)).drop(columns="approved")
    this_week = with_a_risk(discharges(seeded(7), 400, 60_001))
    tables = {
        "loans": loans(seeded(1), 3_000, 10_001).drop(columns="approved"),
        "new": loans(seeded(2), 200, 20_001).drop(columns=["sex", "approved", "repaid"]),
        "scored": with_a_score(loans(seeded(8), 3_000, 70_001)).drop(columns="approved"),
        "applications": as_a_lender_knows(loans(seeded(3), 5_000, 30_001)),
        "next_quarter": later.assign(debt_percent=later["debt_percent"] + 4),
        "candidates": candidates(seeded(5), 6_000),
        "discharges": with_a_risk(discharges(seeded(6), 9_000, 50_001)),
        "this_week": this_week.drop(columns=["insurance", "readmitted"]),
    }
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
