"""Wrote stored/0.1.0.tar.xz, a whole working folder of that release. Run it with 0.1.0 installed.

The folder holds a certified champion (loans/1); an inconclusive version that was promoted with
--allow-uncertified and rolled back (loans/2); a run that was cut short; and loans/1's decisions.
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


def use():
    loans(2000).to_csv("loans.csv", index=False)
    assert run(*TUNE, "--limit", PASSED, "--json").json["verdict"] == "certified"
    assert run(*TUNE, "--limit", FAILED, "--json").json["verdict"] == "inconclusive"
    assert run("promote", "loans/2", "--allow-uncertified").status == 0
    assert run("rollback", "loans").status == 0
    assert run("predict", "loans", "loans.csv", "--out", "decided.csv").status == 0
    with patch("fairops.workflow.take_look", side_effect=KeyboardInterrupt):
        assert run(*TUNE, "--limit", PASSED, "--seed", "1").status == 130


def pack(folder, archive):
    with closing(sqlite3.connect("mlflow.db")) as old:
        script = "\n".join(old.iterdump()).replace(str(folder), "/srv/loans")
    Path("mlflow.db").unlink()
    with closing(sqlite3.connect("mlflow.db")) as new:
        new.executescript(script)
    with tarfile.open(archive, "w:xz") as tar:
        for name in ("mlflow.db", "optuna.db", "mlruns", "loans.csv", "decided.csv"):
            tar.add(name, filter=lambda entry: None if "report" in entry.name else entry)


if __name__ == "__main__":
    assert fairops.__version__ == "0.1.0"
    archive = Path(sys.argv[1]).resolve()
    with TemporaryDirectory() as folder, patch.object(socket, "gethostname", lambda: "laptop"):
        os.chdir(folder)
        use()
        pack(Path.cwd(), archive)
