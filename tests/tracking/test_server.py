"""A real `mlflow server`, behind a gateway that can fail or refuse."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import mlflow
import pytest

from fairops.tracking.family import PROCESS_TAG, this_process
from fairops.tracking.registry import resolve
from fairops.tracking.store import open_store
from tests.deploy.making import linear, new_run, registered
from tests.jobs.runs import all_runs, tune_options
from tests.support import loans, run
from tests.tracking.stores import aliases, shown_in

CREATING = ("experiments/create", "runs/create", "logged-models", "runs/outputs")
CREATING += ("registered-models/create", "model-versions/create")
DENIED = json.dumps({"error_code": "PERMISSION_DENIED", "message": "Permission denied"}).encode()


@pytest.fixture
def gateway(server, store, monkeypatch):
    """Sets what comes between fairops and the server: `answer(path, body, forward)`."""

    @contextmanager
    def between(answer):
        class Handler(BaseHTTPRequestHandler):
            def relay(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                kind = {"Content-Type": self.headers.get("Content-Type", "application/json")}

                def forward():
                    reply = client.request(self.command, self.path, content=body, headers=kind)
                    return reply.status_code, reply.content

                is_write = self.command != "GET"
                status, content = answer(self.path, body, forward) if is_write else forward()
                self.send_response(status)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

            def log_message(self, *_): ...

        with (
            httpx.Client(base_url=server, trust_env=False, timeout=60) as client,
            ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener,
        ):
            threading.Thread(target=listener.serve_forever, daemon=True).start()
            monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{listener.server_port}")
            try:
                yield
            finally:
                listener.shutdown()
                monkeypatch.setenv("MLFLOW_TRACKING_URI", server)

    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "0")
    return between


def test_a_tune_outlasts_a_502_before_and_a_503_after_each_kind_of_creation(gateway, server):
    calls = dict.fromkeys(CREATING, 0)

    def failing(path, body, forward):
        kind = next((kind for kind in CREATING if path.endswith(kind)), None)
        if kind is None:
            return forward()
        calls[kind] += 1
        if calls[kind] == 1:
            return 502, b"Bad Gateway"
        reply = forward()
        return (503, b"Service Unavailable") if calls[kind] == 2 else reply

    with gateway(failing):
        result = run(*tune_options(methods="covariance")).json
    assert min(calls.values()) >= 2
    assert (result["version"], result["aliases"]) == (1, ["challenger", "champion"])
    client = open_store()
    experiment = client.get_experiment_by_name("loans").experiment_id
    assert {each.info.status for each in client.search_runs([experiment])} == {"FINISHED"}
    assert len(client.search_logged_models([experiment])) == 1 + 3
    (chosen,) = (
        each for each in shown_in(experiment, "fairops-front") if "chosen" in each.data.tags
    )
    assert len(client.get_run(chosen.info.run_id).outputs.model_outputs) == 3
    assert len(mlflow.pyfunc.load_model("models:/loans@champion").predict(loans(5))) == 5
    assert run("choose", "loans", 1).status == 0

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", server.replace("//", "//ann:hunter2@"))
        links = run("ui").stdout
    assert f"{server}/#/experiments/{experiment}/runs?viewStateShareKey=fairops-front" in links
    assert "hunter2" not in links


def test_aliases_and_tags_changed_through_mlflow_give_no_standing(gateway):
    registered(name="edited")
    registered(linear(1), name="edited", verdict="inconclusive")
    registered(linear(2), name="edited")
    client = open_store()
    client.set_registered_model_alias("edited", "champion", "2")
    client.set_model_version_tag("edited", "2", "verdict", "certified")
    client.delete_model_version_tag("edited", "3", "verdict")

    assert run("package", "edited").status == 4
    assert run("promote", "edited", "--json").json["champion"]["verdict"] == "certified"
    assert run("rollback", "edited").status == 4
    assert run("rollback", "edited", "--allow-uncertified").status == 0
    assert resolve("edited").verdict == "inconclusive"
    assert "edited, under" in run("models", "edited").stdout
    assert run("promote", "absent").status == 2


def test_what_another_user_s_rights_forbid_stops_only_what_needs_it(gateway, caplog):
    client = open_store()
    theirs, (host, pid, _) = new_run(client), json.loads(this_process())
    client.set_tag(theirs, PROCESS_TAG, json.dumps([host, pid, 0]))  # long dead
    forbidden = ["registered-models/alias", "delete"]

    def refusing(path, body, forward):
        is_refused = theirs.encode() in body or any(word in path for word in forbidden)
        return (403, DENIED) if is_refused else forward()

    options = *tune_options(methods="covariance"), "--name", "shared"
    with gateway(refusing):
        assert run(*options).json["version"] == 1
        assert aliases("shared") == {} and "fairops promote shared/1" in caplog.text
        refused = run("promote", "shared/1")
        assert refused.status == 1 and "EDIT permission" in refused.stderr

        forbidden.append("registered-models/set-tag")
        refused = run(*options)
        assert refused.status == 2 and "--name" in refused.stderr
    assert len(all_runs("tags.model = 'shared'")) == 1
