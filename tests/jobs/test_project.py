"""The whole path as a user takes it: `mlflow run`, the registry, a bento and a real server."""

import gzip
import io
import os
import shutil
import struct
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import httpx
import mlflow
import pandas as pd
import pytest
import yaml
from packaging.requirements import Requirement

from fairops.cli.project import arguments
from fairops.errors import InputError
from tests.deploy.serving import serving
from tests.jobs.runs import LIMIT, all_runs
from tests.support import loans, run

ROOT = Path(__file__).parents[2]
MARKERS = {"job": "zqxmarker", "income": 987_654_321, "debts": -13_579.25, "note": "zqxnote"}

# Loaded by every Python process that the test starts. It refuses the connection that it records.
NO_OUTSIDE = """
import os, sys

def watch(event, args):
    if event == "socket.getaddrinfo":
        host = args[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    else:
        return
    if host not in (None, "127.0.0.1", "::1", "localhost"):
        with open(os.environ["OUTSIDE_LOG"], "a") as log:
            print(host, file=log)
        raise OSError("no outside connections")

sys.addaudithook(watch)
"""


@pytest.fixture
def project(store, monkeypatch, tmp_path_factory):
    """A folder with MLproject in it. Gives the file that lists outside connections."""
    for name in ("MLproject", "conda.yaml"):
        shutil.copy(ROOT / name, store)
    hooks = tmp_path_factory.mktemp("hooks")
    (hooks / "sitecustomize.py").write_text(NO_OUTSIDE)
    monkeypatch.setenv("PYTHONPATH", str(hooks))
    monkeypatch.setenv("OUTSIDE_LOG", str(hooks / "outside.log"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    # Some libraries keep quiet only because they see these.
    for name in ("CI", "PYTEST_CURRENT_TEST", "BENTOML_DO_NOT_TRACK", "GX_ANALYTICS_ENABLED"):
        monkeypatch.delenv(name, raising=False)
    return hooks / "outside.log"


def mlflow_run(entry, **parameters):
    given = [word for key, value in parameters.items() for word in ("-P", f"{key}={value}")]
    command = ["mlflow", "run", ".", "-e", entry, "--env-manager", "local", *given]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def unpacked(content):
    """The bytes, and those of everything inside them."""
    yield content
    if content.startswith(b"\x1f\x8b"):
        yield from unpacked(gzip.decompress(content))
    elif content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in archive.namelist():
                yield from unpacked(archive.read(name))
    elif content.startswith(b"\xfd7zXZ") or content[257:262] == b"ustar":
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                yield from unpacked(archive.extractfile(member).read())


def has_marker(content):
    forms = [b"zqx", b"987654321", b"987,654,321", b"9.8765432", b"13579.2"]
    forms += [struct.pack("<d", MARKERS[name]) for name in ("income", "debts")]
    return any(form in part for part in unpacked(content) for form in forms)


def test_from_mlflow_run_to_a_server_with_no_row_leaked(project, store):
    frame = loans().assign(note=[f"applicant {number} phoned" for number in range(3000)])
    for row in range(0, 3000, 500):  # six rows, so some are sealed and some are in every fold
        frame.loc[row, list(MARKERS)] = list(MARKERS.values())
    frame.to_csv("my loans.csv", index=False)
    tuned = mlflow_run(
        "tune",
        data="my loans.csv",
        target="repaid",
        favourable="good",
        sensitive='["sex"]',
        limit=LIMIT,
        learners="lightgbm,logistic",
        trials=1,
        folds=2,
        name="loans",
        allow_sensitive_at_predict="false",
        require_certified="true",
    )
    assert tuned.returncode == 0, tuned.stdout
    (root,) = all_runs("tags.`mlflow.project.entryPoint` = 'tune'")
    assert (root.info.status, root.data.tags["outcome"]) == ("FINISHED", "certified")
    children = all_runs(f"tags.`mlflow.parentRunId` = '{root.info.run_id}'")
    assert sorted(child.data.tags["fairops.kind"] for child in children) == [
        "front",
        *["method"] * 6,
    ]

    packaged = mlflow_run("package", model="loans", out="loans.bento")
    assert packaged.returncode == 0, packaged.stdout
    assert run("predict", "loans", "my loans.csv", "--out", "decided.csv").status == 0
    decided = pd.read_csv("decided.csv").head(1000)
    rows = frame.head(1000).drop(columns=["repaid", "note"])
    with serving("loans") as server, httpx.Client(trust_env=False, timeout=60) as client:
        body = {"rows": rows.astype(object).where(rows.notna(), None).to_dict("records")}
        answer = client.post(f"{server.url}/predict", json=body).json()
        body = {"rows": [body["rows"][0] | {"hours": "zqxbad"}]}
        assert client.post(f"{server.url}/predict", json=body).status_code == 400
        logs = tuned.stdout + packaged.stdout + server.log
    assert answer["model"] == {"name": "loans", "version": 1}
    assert answer["predictions"] == decided.to_dict("records")
    pyfunc = mlflow.pyfunc.load_model("models:/loans@champion")
    assert pyfunc.predict(rows).to_dict("records") == answer["predictions"]

    files = [path for path in store.rglob("*") if path.is_file()]
    assert {".bento", ".html", ".db", ".zip"} <= {path.suffix for path in files}
    assert [path.name for path in files if has_marker(path.read_bytes())] == ["my loans.csv"]
    assert not has_marker(logs.encode())
    assert not project.exists(), project.read_text()


def test_a_failure_under_mlflow_run_is_tagged(project):
    failed = mlflow_run("tune", dta="loans.csv")
    assert failed.returncode == 1 and "Did you mean 'data'" in failed.stdout
    (root,) = all_runs()
    assert (root.info.status, root.data.tags["outcome"]) == ("FAILED", "bad_input")


def test_an_audit_of_tiers_under_mlflow_run_says_that_its_limit_is_not_shown(project):
    loans(600).dropna().to_csv("scored.csv", index=False)
    options = {"data": "scored.csv", "score": "income", "sensitive": "sex", "approve": "0.25,0.5"}
    audited = mlflow_run("audit", limit="demographic_parity_ratio>=0.99", **options)
    (root,) = all_runs()
    assert root.data.tags["outcome"] == "not_shown", audited.stdout


def test_parameters_become_options():
    pairs = ["--favourable", "-1", "--sensitive", '["a,b", 7]', "--drop", "[x]", "--name", ""]
    pairs += ["--pool_below", "0.1", "--intersect", "True", "--pipeline", "-odd.yaml"]
    assert arguments("tune", pairs) == [
        *("tune", "--favourable=-1", "--sensitive=a,b", "--sensitive=7", "--drop=[x]"),
        *("--pool-below=0.1", "--intersect", "--", "-odd.yaml"),
    ]
    assert arguments("tune", ["--approve", "0.25,0.5"]) == ["tune", "--approve=0.25,0.5", "--"]
    by_name = ["--file", "march.csv", "--model", "loans"]
    assert arguments("check", by_name) == ["check", "--", "loans", "march.csv"]
    off = arguments("tune", ["--allow_sensitive_at_predict", "false"])
    assert off == ["tune", "--no-allow-sensitive-at-predict", "--"]
    with pytest.raises(InputError, match="switch"):
        arguments("tune", ["--resume", "please"])


def test_conda_installs_what_pip_does():
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = {Requirement(line).name: line for line in lines if "==" in line}
    expected = {pins.get(Requirement(line).name, line) for line in wanted} - {pins["torch"]}
    conda = yaml.safe_load((ROOT / "conda.yaml").read_text())["dependencies"]
    assert set(conda[-1]["pip"]) == expected
