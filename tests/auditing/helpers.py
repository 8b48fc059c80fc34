"""Tables of decisions with known rates, and the shortest ways to audit them."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

import fairops
from tests.support import loans, run

FOUR_FIFTHS = "demographic_parity_ratio>=0.8"


def decided(**groups):
    """Each group as (favoured, rows)."""
    rows = [
        (name, "yes" if n < k else "no") for name, (k, size) in groups.items() for n in range(size)
    ]
    return pd.DataFrame(rows, columns=["sex", "given"])


def audit(frame, *options, favourable="yes"):
    """By the command."""
    frame.to_csv("decisions.csv", index=False)
    chosen = ("--decision", "given", "--favourable", favourable, "--sensitive", "sex")
    return run("audit", "decisions.csv", *chosen, *options)


def audited(frame, **options):
    """From Python, as JSON."""
    roles = {} if "score" in options else {"decision": "given", "favourable": "yes"}
    return fairops.audit(frame, **{"sensitive": "sex"} | roles | options).to_json()


def by_group(result):
    return {tuple(entry["group"].values()): entry for entry in result["groups"]}


def ratios(result):
    return {" & ".join(name): entry["impact_ratio"] for name, entry in by_group(result).items()}


def said(ran):
    return " ".join((ran.stdout + ran.stderr).split())


@st.composite
def tables(draw):
    """New loan applicants with copies, repeat visits, blanks and weights, in any mix."""
    rng = np.random.default_rng(seed := draw(st.integers(100, 10_000)))
    frame = loans(draw(st.integers(60, 400)), seed).rename_axis("who").reset_index()
    frame["w"] = rng.lognormal(0, draw(st.sampled_from([0, 0.5, 2])), len(frame))
    frame["repaid"] = frame["repaid"].mask(
        rng.random(len(frame)) < draw(st.sampled_from([0, 0.05, 0.5]))
    )
    frame["sex"] = frame["sex"].mask(rng.random(len(frame)) < draw(st.sampled_from([0, 0.1])))
    copies, visits = (
        frame.sample(draw(st.sampled_from([0, 1, 500])), replace=True, random_state=rng)
        for _ in range(2)
    )
    visits["income"] += rng.integers(-500, 500, len(visits)) * 10
    return pd.concat([frame, copies, visits], ignore_index=True)
