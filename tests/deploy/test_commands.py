"""`package` and `serve`, from the registry."""

import json
import os
import signal
import socket
import sys
import time
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest

from fairops.deploy.runtime.release import Release
from tests.deploy.making import linear, records, registered
from tests.deploy.serving import ask, free_port, routes_of, serving, started
from tests.support import columns, loans, run
from tests.tracking.stores import unpack

ROWS = loans(20, seed=8)


def answer(running):
    reply = httpx.post(f"{running.url}/predict", json={"rows": records(ROWS)}, trust_env=False)
    return reply.json()["model"]["version"], [p["score"] for p in reply.json()["predictions"]]


def stop(running, *signals):
    family = running.family
    for each in signals:
        running.process.send_signal(each)
    assert running.process.wait(60) == 0
    assert len(family) == 3 and not any(map(is_alive, family))
    assert "Traceback" not in running.log


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_each_move_serves_its_version_and_a_bento_keeps_its_own(store):
    expected = {}
    for seed in (0, 1):
        version = registered(linear(seed)).version
        expected[version] = (version, linear(seed).predict(columns(ROWS))[1].tolist())
    run("promote", "loans")
    second = run("package", "loans", "--json").json
    with serving("loans") as running:
        assert answer(running) == expected[2]
        strange = httpx.get(f"{running.url}/model", headers={"Host": "other.test"}, trust_env=False)
        assert strange.status_code == 400
        stop(running, signal.SIGINT, signal.SIGTERM)

    run("rollback", "loans")
    with serving("loans") as running:
        assert answer(running) == expected[1]
        family = running.family
        running.process.kill()
        for _ in range(300):
            time.sleep(0.1 * any(map(is_alive, family)))
        assert not any(map(is_alive, family))

    (store / "mlflow.db").unlink()
    command = [sys.executable, "-m", "bentoml", "serve", second["bento"]]
    with started(command, env=os.environ | {"FAIROPS_ALLOW_ANONYMOUS": "true"}) as running:
        assert answer(running) == expected[2]


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_an_earlier_release_s_champion_is_packaged_and_answers_as_it_did(
    store, monkeypatch, release
):
    unpack(release, store)
    packaged = Release.open(Path(run("package", "loans", "--json").json["path"], "src"))
    app, rows = routes_of(packaged, store, monkeypatch), records(pd.read_csv("loans.csv")[:300])
    for route in ("/predict", "/explain"):
        answers = pd.DataFrame(ask(app, route, json={"rows": rows}).json()["predictions"])
        then = pd.read_csv("decided.csv")[["decision", "score"]][:300]
        pd.testing.assert_frame_equal(answers[list(then)], then, rtol=1e-12)
    assert ask(app, "/fairness").json()["rows"] == 300
    assert ask(app, "/model").json()["verdict"] == "certified"
    assert "/predict" in ask(app, "/docs.json").json()["paths"]


def test_packaging_again_mends_a_damaged_bento(store):
    registered()
    first = run("package", "loans", "--json").json
    source = Path(first["path"], "src")
    whole = (source / "model.zip").read_bytes()
    (source / "model.zip").write_bytes(whole[:100])
    assert (
        run("package", "loans", "--out", "my loans#1.bento", "--json").json["bento"]
        == first["bento"]
    )
    assert (source / "model.zip").read_bytes() == whole
    assert (store / "my loans#1.bento").stat().st_size > len(whole) / 2
    (source.parent / "bento.yaml").unlink()  # as a build that was killed leaves it
    assert run("package", "loans", "--json").json == first
    assert (source.parent / "bento.yaml").is_file()


@pytest.mark.parametrize("out", ["people.csv", "absent/loans.bento"])
def test_a_bad_destination_is_refused_and_nothing_is_overwritten(store, out):
    (store / "people.csv").write_text("kept")
    ran = run("package", "loans", "--out", out)
    assert ran.status == 2 and "--out must" in ran.stderr
    assert (store / "people.csv").read_text() == "kept"


def test_an_uncertified_version_is_neither_packaged_nor_served(store):
    registered(verdict="violated")
    for command in (["package"], ["serve", "--port", free_port()]):
        ran = run(*command, "loans/1")
        assert ran.status == 4 and "--allow-uncertified" in ran.stderr


def test_a_version_s_standing_comes_from_its_files_and_not_from_a_tag(store):
    def packaged(*options):
        ran = run("package", *options)
        [file] = store.glob(
            f"bentoml/bentos/{options[0].replace('/', '/v')}-*/src/certificate.json"
        )
        return ran.stdout, json.loads(file.read_bytes())["verdict"]

    failed = registered(verdict="inconclusive")
    failed.client.set_model_version_tag("loans", "1", "verdict", "certified")
    failed.client.set_model_version_tag("loans", "1", "allow_uncertified", "true")
    assert run("package", "loans/1").status == 4
    said, carried = packaged("loans/1", "--allow-uncertified")
    assert "(inconclusive)" in said and carried == "inconclusive"

    refuted = registered()
    refuted.record_check(refuted.run_id, {"verdict": "violated", "explanation": ""})
    said, carried = packaged("loans/2")
    assert "(violated)" in said and carried == "violated"


def test_a_port_in_use_is_named(store):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ran = run("serve", "loans", "--port", port)
    assert ran.status == 2 and f"Port {port} is in use" in ran.stderr


@pytest.mark.parametrize(("host", "cause"), [("0.0.0.0", "FAIROPS_TOKEN"), ("me", "IP address")])
def test_a_host_that_cannot_be_served_safely_is_refused(store, monkeypatch, host, cause):
    for name in ("FAIROPS_TOKEN", "FAIROPS_ALLOW_ANONYMOUS"):
        monkeypatch.delenv(name, raising=False)
    ran = run("serve", "loans", "--host", host)
    assert ran.status == 2 and cause in ran.stderr
