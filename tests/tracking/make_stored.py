"""Writes stored/VERSION.tar.xz, a whole working folder of a release. Run it with that release.

Each holds a certified champion (loans/1) and its decisions; an inconclusive version that was
promoted with --allow-uncertified and rolled back (loans/2); and a run that was cut short.

From 0.2.0, loans/1 has sealed evidence and a check, and loans/3 is cross-fitted, with trees.
From 0.3.0, `cards` has a scorecard with tiers (1), a point that was chosen and checked (2), and a
renewal that a check violated (3). Three of its people have no group, so its figures were rounded.
"""

import os
import socket
import sqlite3
import sys
import tarfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import fairops
from tests.support import LOAN_OPTIONS, loans, run

TUNE = ["tune", "--data", "loans.csv", *LOAN_OPTIONS, "--methods", "covariance", "--trials", "1"]
TUNE += ["--learners", "logistic", "--folds", "2", "--jobs", "1"]
PASSED, FAILED = "demographic_parity_difference<=0.15", "equal_opportunity_difference<=0.02"
CUT_SHORT = [*TUNE, "--limit", PASSED, "--seed", "1"]


def use_0_1_0():
    first_two(TUNE)
    with patch("fairops.workflow.take_look", side_effect=KeyboardInterrupt):
        assert run(*CUT_SHORT).status == 130


def use_0_2_0():
    from fairops.search.study import Study

    first_two([*TUNE, "--evidence", "sealed"])
    loans(12_000, seed=1).to_csv("later.csv", index=False)
    assert run("check", "loans", "later.csv", "--json").json["verdict"] == "certified"
    Path("later.csv").unlink()

    trees = ["--methods", "plugin", "--learners", "lightgbm", "--evidence", "cross-fitted"]
    table = ["tune", "--data", "loans.csv", *LOAN_OPTIONS, "--trials", "1", "--jobs", "1"]
    assert run(*table, *trees, "--limit", PASSED, "--json").json["verdict"] == "certified"
    assert run("predict", "loans/3", "loans.csv", "--out", "decided-3.csv").status == 0

    tell, told = Study.tell, []

    def only_once(*arguments):
        if told:
            raise KeyboardInterrupt
        told.append(tell(*arguments))

    with patch.object(Study, "tell", only_once):
        assert run(*CUT_SHORT).status == 130


def use_0_3_0():
    use_0_2_0()
    table = loans(4000, seed=4)
    table.loc[:2, "sex"] = None
    table.to_csv("cards.csv", index=False)
    card = ["--learners", "scorecard", "--methods", "plugin", "--trials", "1", "--jobs", "1"]
    tune = ["tune", "--data", "cards.csv", *LOAN_OPTIONS, *card, "--approve", "0.25,0.5"]
    assert run(*tune, "--limit", PASSED, "--json").json["verdict"] == "certified"
    assert run("choose", "cards/1", 1, "--json").json["version"] == 2

    loans(9000, seed=5).to_csv("later.csv", index=False)
    assert run("check", "cards/2", "later.csv", "--json").json["verdict"] == "certified"
    assert run("tune", "--renew", "cards/1", "--data", "later.csv", *card).status == 0
    unequal = loans(6000, seed=6)
    unequal.loc[unequal["sex"] == "Female", "income"] -= 20_000
    unequal.to_csv("later.csv", index=False)
    assert run("check", "cards/3", "later.csv").status == 5
    Path("later.csv").unlink()
    for number in (1, 2, 3):
        out = f"cards-{number}.csv"
        assert run("predict", f"cards/{number}", "cards.csv", "--out", out, "--reasons").status == 0


def first_two(tune):
    loans(2000).to_csv("loans.csv", index=False)
    assert run(*tune, "--limit", PASSED, "--json").json["verdict"] == "certified"
    assert run(*tune, "--limit", FAILED, "--json").json["verdict"] == "inconclusive"
    assert run("promote", "loans/2", "--allow-uncertified").status == 0
    assert run("rollback", "loans").status == 0
    assert run("predict", "loans", "loans.csv", "--out", "decided.csv").status == 0


def pack(folder, archive):
    """As if it had been made in /srv/loans. Figures, folds and later reports go, for size."""
    with closing(sqlite3.connect("mlflow.db")) as old:
        script = "\n".join(old.iterdump()).replace(str(folder), "/srv/loans")
        firsts = {
            run for (run,) in old.execute("SELECT run_id FROM model_versions WHERE version = 1")
        }
    Path("mlflow.db").unlink()
    with closing(sqlite3.connect("mlflow.db")) as new:
        new.executescript(script)
    for path in Path("mlruns").rglob("*.*"):
        is_fold = path.suffix == ".zip" and not (path.parent / "certificate.json").exists()
        is_later_report = path.suffix == ".html" and firsts.isdisjoint(path.parts)
        if is_fold or path.suffix == ".png" or is_later_report:
            path.unlink()
        elif path.suffix in (".json", ".html"):
            path.write_bytes(path.read_bytes().replace(bytes(folder), b"/srv/loans"))
    with tarfile.open(archive, "w:xz") as tar:
        for name in ("mlflow.db", "optuna.db", "mlruns", *sorted(Path().glob("*.csv"))):
            tar.add(name)


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with TemporaryDirectory() as folder, patch.object(socket, "gethostname", lambda: "laptop"):
        os.chdir(folder)
        os.environ["LOGNAME"] = "ada"
        {"0.1.0": use_0_1_0, "0.2.0": use_0_2_0, "0.3.0": use_0_3_0}[fairops.__version__]()
        pack(Path.cwd(), archive)
