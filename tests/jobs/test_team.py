"""A team's set-up on loopback: PostgreSQL, `mlflow server` with proxied artifacts, and Dask."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import optuna
import psutil
import pytest

from tests.deploy.serving import free_port, started
from tests.jobs.runs import FAIROPS, all_runs, essence, tune_options
from tests.support import run

PASSWORD = "correct-horse-77"
INITDB = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default="")
pytestmark = pytest.mark.skipif(
    not os.environ.get("CI") and not (INITDB and find_spec("psycopg") and find_spec("distributed")),
    reason="needs PostgreSQL's server programs, and the cluster and postgres extras",
)


@contextmanager
def postgresql():
    """Gives the address of a new server, without a database's name."""
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    port, programs = free_port(), Path(INITDB).resolve().parent
    with TemporaryDirectory() as folder:

        def call(program, *words):
            subprocess.run([programs / program, *words], check=True, user=user, cwd=folder)

        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        call("initdb", "-N", "-D", "data", "-U", "team", "-E", "UTF8", "--pwfile=password",
             "--auth-host=scram-sha-256", "--auth-local=trust")  # fmt: skip
        options = f"-h 127.0.0.1 -p {port} -k {folder} -F"
        call("pg_ctl", "-D", "data", "-l", "log", "-o", options, "start")
        try:
            for name in ("runs", "studies"):
                call("createdb", "-h", folder, "-p", str(port), "-U", "team", name)
            yield f"postgresql+psycopg://team:{PASSWORD}@127.0.0.1:{port}"
        finally:
            call("pg_ctl", "-D", "data", "-m", "immediate", "stop")


@contextmanager
def dask(*words, folder):
    """A Dask process that is not told where the store is."""
    env = {k: v for k, v in os.environ.items() if not k.startswith(("MLFLOW", "FAIROPS"))}
    command = [sys.executable, "-m", "dask", *words, "--host", "127.0.0.1", "--no-dashboard"]
    process = psutil.Popen([*command, "--dashboard-address", "127.0.0.1:0"], env=env, cwd=folder)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()


def test_the_result_equals_the_local_one_though_a_worker_is_killed(
    store, monkeypatch, tmp_path_factory
):
    import distributed

    options = tune_options(trials=8)
    local = essence(run(*options).json)
    servers, elsewhere = tmp_path_factory.mktemp("servers"), tmp_path_factory.mktemp("workers")
    monkeypatch.chdir(laptop := tmp_path_factory.mktemp("laptop"))
    shutil.copy(store / "loans.csv", laptop)
    with ExitStack() as stack:
        cluster = f"tcp://127.0.0.1:{(port := free_port())}"
        stack.enter_context(dask("scheduler", "--port", str(port), folder=elsewhere))
        worker = "worker", cluster, "--no-nanny", "--nthreads", "1"
        workers = [stack.enter_context(dask(*worker, folder=elsewhere)) for _ in range(2)]
        database = stack.enter_context(postgresql())
        command = [sys.executable, "-m", "mlflow", "server", "--workers", "1"]
        command += ["--backend-store-uri", f"{database}/runs", "--artifacts-destination", servers]
        env = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        server = stack.enter_context(started(command, "/health", env=env, cwd=servers))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url.replace("//", f"//team:{PASSWORD}@"))
        monkeypatch.setenv("FAIROPS_STUDIES_URI", f"{database}/studies")
        with distributed.Client(cluster, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)

        with subprocess.Popen(
            [*FAIROPS, *options, "--cluster", cluster],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as tuning:
            said = ""
            for line in tuning.stderr:
                said += line
                if line.startswith("Tuning: 4"):
                    workers[0].kill()
            printed = tuning.stdout.read()
        assert tuning.returncode == 0, said
        assert workers[0].wait(5) < 0

        result = json.loads(printed)
        assert essence(result) == local
        assert len(optuna.get_all_study_names(f"{database}/studies")) == 3
        assert list(servers.rglob("fold-0/model.zip"))
        used = [
            run("predict", "loans", "loans.csv", "--out", "decided.csv"),
            run("models", "loans"),
            run("package", "loans", "--out", "loans.bento"),
        ]
        assert [ran.status for ran in used] == [0, 0, 0], used
        texts = [said, printed, *(ran.stdout + ran.stderr for ran in used), repr(all_runs())]
    files = [path for top in (laptop, servers) for path in top.rglob("*") if path.is_file()]
    assert PASSWORD not in "".join(texts)
    assert not [path for path in files if PASSWORD.encode() in path.read_bytes()]
    assert not {"mlflow.db", "optuna.db", "mlruns"} & {path.name for path in laptop.iterdir()}
    assert not list(elsewhere.iterdir())


def test_dask_keeps_each_worker_s_rows_while_it_idles():
    import distributed

    from fairops.search.cluster import Cluster

    local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **local) as up,
        closing(Cluster(0.2, up.scheduler_address)) as workers,
    ):

        def transfers_after_a_round():
            for number in range(2):
                workers.submit(number, time.sleep)  # for as many seconds as the problem says
            assert {workers.next()[0] for _ in range(2)} == {0, 1}
            return sum(len(worker.transfer_incoming_log) for worker in up.workers.values())

        first = transfers_after_a_round()
        with distributed.Client(up, set_as_default=False) as client:
            client.amm.run_once()  # as the scheduler does every few seconds
        time.sleep(0.5)
        assert transfers_after_a_round() == first == 1
        assert all(worker.state.executed_count >= 2 for worker in up.workers.values())
