"""Slow work, and callers who stall or leave: the service's routes under a real Uvicorn."""

import json
import logging
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from select import select
from threading import Event, Thread

import httpx
import pytest
import uvicorn

from fairops.deploy.runtime import uploads
from fairops.deploy.runtime.release import Release
from fairops.model import reasons
from fairops.model.comparison import profiles
from fairops.model.rules import Rule
from tests.deploy.making import linear
from tests.deploy.serving import routes_of

ROW = {"income": 41_000, "debts": 5, "hours": 40, "job": "clerk"}
HEAD = "POST {} HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n"


class Held(Rule):
    """Waits for `go` at each step of an explanation, and fails on an income of 13."""

    def __init__(self):
        self.go, self.steps = Event(), 0
        self.sent = linear().inputs({name: [value] for name, value in ROW.items()}).matrix

    def margin(self, inputs):
        if (inputs.matrix[:, 0] == 13).any():
            raise RuntimeError(f"hours {inputs.matrix[0, 2]}")
        if (inputs.matrix != self.sent).any():
            self.steps += 1
            self.go.wait(30)
        return linear().rule.margin(inputs)


class Service:
    def __init__(self, folder, monkeypatch):
        monkeypatch.setattr(reasons, "_CELLS", 5 * len(ROW))  # a step for each column of five rows
        self.rule = Held()
        release = Release("loans", 1, replace(linear(), rule=self.rule), {})
        self.rule.go.set()
        profiles(release.model)  # found once, for a model that stores none
        self.rule.go, self.rule.steps = Event(), 0
        config = uvicorn.Config(routes_of(release, folder, monkeypatch), log_config=None)
        self.server, self.listener = uvicorn.Server(config), socket.create_server(("127.0.0.1", 0))
        self.address, self.sockets = self.listener.getsockname(), []

    def post(self, route, rows, row=ROW, pad=0):
        body = json.dumps({"rows": [row] * rows}).ljust(pad)
        return httpx.post(
            f"http://127.0.0.1:{self.address[1]}{route}",
            content=body,
            headers={"Content-Type": "application/json"},
            trust_env=False,
            verify=False,  # loading certificates is slow, and this is plain HTTP
            timeout=20,
        )

    def open(self, text):
        self.sockets.append(socket.create_connection(self.address, 20))
        self.sockets[-1].sendall(text.encode())
        return self.sockets[-1]

    @property
    def requests(self):
        return len(self.server.server_state.tasks)


@pytest.fixture
def service(tmp_path, monkeypatch):
    service = Service(tmp_path, monkeypatch)
    thread = Thread(target=service.server.run, args=([service.listener],))
    thread.start()
    yield service
    service.rule.go.set()
    for connection in service.sockets:
        connection.close()
    service.server.should_exit = True
    thread.join()


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def until_closed(connection):
    received = b""
    with suppress(ConnectionResetError):
        while chunk := connection.recv(2**16):
            received += chunk
    return received


def test_an_explanation_delays_no_decision_and_no_refusal(service):
    with ThreadPoolExecutor(1) as pool:
        explanation = pool.submit(service.post, "/explain", 5)
        wait_until(lambda: service.rule.steps)
        assert [service.post("/predict", rows).status_code for rows in (2, 1000)] == [200, 200]
        assert "at most 1,000" in service.post("/explain", 1001).json()["error"]
        assert not explanation.done()
        service.rule.go.set()
        assert len(explanation.result().json()["predictions"]) == 5
    assert service.rule.steps == len(ROW)


def test_explanations_stop_when_their_callers_leave(service):
    body = json.dumps({"rows": [ROW] * 5})
    callers = [service.open(HEAD.format("/explain", len(body)) + body) for _ in range(3)]
    wait_until(lambda: service.rule.steps and service.requests == 3)
    for caller in callers:
        caller.close()
    wait_until(lambda: service.requests == 1)  # the two that were queued
    service.rule.go.set()
    wait_until(lambda: service.requests == 0)
    assert service.rule.steps == 1


@pytest.mark.parametrize(("route", "rows"), [("/predict", 1), ("/predict", 500), ("/explain", 1)])
def test_an_unexpected_failure_is_logged_without_its_message(
    service, caplog, monkeypatch, route, rows
):
    monkeypatch.setattr(logging.getLogger("bentoml.fairops"), "handlers", [caplog.handler])
    answer = service.post(route, rows, ROW | {"income": 13, "hours": 77123})
    assert answer.status_code == 500 and "RuntimeError" in caplog.text
    assert "77123" not in caplog.text + answer.text


def test_stalled_uploads_lose_their_room_to_a_live_one(service, monkeypatch):
    monkeypatch.setattr(uploads, "HELD_BYTES", 1_000_000)
    stalled = [service.open(HEAD.format("/predict", 10**6) + " " * 300_000) for _ in range(10)]
    wait_until(lambda: len(select(stalled, [], [], 0)[0]) >= 7)
    for _ in range(2):  # the second finds the room that the first gave back
        assert service.post("/predict", 1, pad=900_000).status_code == 200
    assert all(connection.recv(12) == b"HTTP/1.1 503" for connection in stalled)


def test_waiting_explanations_fill_only_their_own_room(service, monkeypatch):
    monkeypatch.setattr(uploads, "HELD_BYTES", 1_000_000)
    body = json.dumps({"rows": [ROW]}).ljust(900_000)
    service.open(HEAD.format("/explain", len(body)) + body)
    wait_until(lambda: service.rule.steps)
    refused = service.post("/explain", 1, pad=200_000)
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert service.post("/predict", 1, pad=900_000).status_code == 200


def test_a_body_that_never_ends_is_given_up(service, monkeypatch):
    monkeypatch.setattr(uploads, "BODY_SECONDS", 0.2)
    assert until_closed(service.open(HEAD.format("/predict", 100) + "{")).startswith(
        b"HTTP/1.1 408"
    )
