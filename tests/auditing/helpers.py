"""Tables of decisions with known rates, and the shortest ways to audit them."""

import pandas as pd

import fairops
from tests.support import run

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
