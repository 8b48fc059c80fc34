import json
import os
import re
import signal
import socket
import subprocess
import sys
from urllib.error import HTTPError
from urllib.parse import parse_qs, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import psutil
import pytest

from fairops.report.links import for_mlflow
from fairops.tracking.store import open_store
from tests.support import run


def get(url, **headers):
    try:
        with build_opener(ProxyHandler({})).open(
            Request(url, headers=headers), timeout=60
        ) as reply:
            return reply.status, reply.read()
    except HTTPError as error:
        return error.code, b""


@pytest.fixture
def server(tuned):
    command = [sys.executable, "-m", "fairops", "ui", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as ui:
        try:
            yield ui, dict(ui.stdout.readline().split() for _ in range(4))
        finally:
            ui.kill()


def test_it_serves_the_store_from_one_process_until_a_signal(tuned, server):
    ui, links = server
    address = re.match(r"http://127\.0\.0\.1:\d+", links["Runs:"])[0]

    report = f"{address}/get-artifact?run_id={tuned.run_id}&path=report.html"
    assert get(report) == (200, for_mlflow(tuned.report.read_text()).encode())
    assert get(f"{address}/ajax-api/2.0/mlflow/registered-models/get?name=loans")[0] == 200
    assert get(report, Host="elsewhere.example")[0] == 403
    assert get(f"{address}/ajax-api/3.0/mlflow/assistant/config")[0] == 404
    assert psutil.Process(ui.pid).children() == []
    assert_views_show_real_runs(links, tuned)

    ui.send_signal(signal.SIGTERM)
    assert ui.wait(60) == 0
    assert "Traceback" not in ui.stderr.read()


def assert_views_show_real_runs(links, tuned):
    client = open_store()
    experiment = client.get_experiment_by_name("loans")
    for title, runs in (("Runs:", 1), ("Trials:", len(tuned.findings.trials))):
        page = urlsplit(urlsplit(links[title]).fragment)
        assert page.path == f"/experiments/{experiment.experiment_id}/runs"
        (key,) = parse_qs(page.query)["viewStateShareKey"]
        view = json.loads(json.loads(experiment.tags[f"mlflow.sharedViewState.{key}"])["state"])
        found = client.search_runs([experiment.experiment_id], view["searchFilter"])
        assert len(found) == runs
        assert any("demographic_parity_difference" in c for c in view["selectedColumns"])
        for kind, _, name in (column.partition(".") for column in view["selectedColumns"]):
            is_on_some_runs = name in ("`last_check`", "`renews`")  # this one has neither
            has_it = any(name.strip("`") in getattr(each.data, kind) for each in found)
            assert has_it != is_on_some_runs, name


def test_an_mlflow_whose_server_differs_is_met_with_its_own_command(store, monkeypatch):
    monkeypatch.setitem(sys.modules, "mlflow.server.fastapi_app", None)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    before = signal.getsignal(signal.SIGTERM)
    ran = run("ui", "--port", 0)
    signal.signal(signal.SIGTERM, before)

    assert ran.status == 1 and f"mlflow ui --backend-store-uri sqlite:///{store}" in ran.stderr


def test_a_port_in_use_is_explained(store):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = run("ui", "--port", taken.getsockname()[1])

    assert ran.status == 2
    assert "--port" in ran.stderr
