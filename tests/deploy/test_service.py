"""One exported bento, imported into another home and served there by BentoML with two workers."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pandas as pd
import pytest
import yaml
from playwright.sync_api import expect, sync_playwright
from prometheus_client.parser import text_string_to_metric_families

import fairops
from fairops.deploy.bento import package
from fairops.deploy.runtime.body import MAX_BYTES
from fairops.model.file import dumps
from tests.deploy.making import certificate_of, priced, records
from tests.deploy.serving import free_port, started
from tests.support import columns, loans

BENTOML = [sys.executable, "-m", "bentoml"]
TOKEN, SECRET = "a-test-token", "Zebulon-Quigley"
GROUPS = ('<b>"A\\', "Female & Black")
UNNEEDED = ["fairops", "great_expectations", "mlflow", "optuna", "pandas", "sklearn", "torch"]
JSON = {"Content-Type": "application/json"}


def people(rows, seed):
    return loans(rows, seed, GROUPS)


@pytest.fixture(scope="module")
def bento(tmp_path_factory):
    builder, elsewhere = tmp_path_factory.mktemp("builder"), tmp_path_factory.mktemp("elsewhere")
    training, sealed = people(3000, 0), people(3000, 99)

    def gap(model):
        favoured = model.predict(columns(sealed))[1] >= 0.5
        return np.ptp([favoured[sealed["sex"] == group].mean() for group in GROUPS])

    model = priced(training, 1.0)
    rules = (replace(model.rule, prices=k * model.rule.prices) for k in np.linspace(0, 0.6, 25))
    model = min((replace(model, rule=rule) for rule in rules), key=gap)
    assert gap(model) < 0.05
    certificate = certificate_of(model, frame=sealed).to_json()
    (builder / ".env").write_text(f"PASSWORD={SECRET}")
    training.to_csv(builder / "people.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(builder)
        patch.setenv("BENTOML_HOME", str(builder / "bentoml"))
        built = package("loans.eu", 7, dumps(model), certificate, elsewhere / "loans.bento")
    shutil.rmtree(builder)

    # The server gets a Python in which importing any of these fails.
    (elsewhere / "sitecustomize.py").write_text(
        f"import sys\nsys.modules.update(dict.fromkeys({UNNEEDED}))"
    )
    environment = {name: v for name, v in os.environ.items() if not name.startswith("FAIROPS")}
    environment |= {"BENTOML_HOME": str(elsewhere / "home"), "PYTHONPATH": str(elsewhere)}
    options = {"env": environment, "cwd": elsewhere}
    subprocess.run([*BENTOML, "import", elsewhere / "loans.bento"], check=True, **options)
    return SimpleNamespace(
        model=model, tag=built.tag, builder=builder, folder=elsewhere, environment=environment
    )


@pytest.fixture(scope="module")
def server(bento):
    settings = {"FAIROPS_TOKEN": TOKEN, "FAIROPS_WORKERS": "2", "FAIROPS_HOSTS": "127.0.0.1"}
    options = {"env": bento.environment | settings, "cwd": bento.folder}
    with started([*BENTOML, "serve", bento.tag], **options) as running:
        yield running


@pytest.fixture
def client(server):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=server.url, headers=headers, timeout=120, trust_env=False) as client:
        yield client


def send(client, frame, route="/predict"):
    answer = client.post(route, json={"rows": records(frame)})
    assert answer.status_code == 200, answer.text
    return answer.json()


def test_the_bento_holds_no_row_secret_or_path_of_its_builder(bento):
    with tarfile.open(bento.folder / "loans.bento") as archive:
        files = {m.name: archive.extractfile(m).read() for m in archive if m.isfile()}
    assert not [name for name in files if re.search(r"\.(env|csv|db|pyc|pkl)$", name)]
    everything = b"\n".join(files.values())
    checkout = Path(fairops.__file__).parent.parent
    for private in (SECRET, bento.builder, f"{checkout}/", f"{sys.prefix}/", "/stage", "index-url"):
        assert str(private).encode() not in everything
    assert files["./src/model.zip"] == dumps(bento.model)
    numbers = set(re.findall(rb"[\d.]+\d", everything))
    rows = people(3000, 0).dropna()
    cells = zip(rows["income"], rows["debts"], strict=True)
    assert not any(
        {f"{income:.0f}".encode(), f"{debt}".encode()} <= numbers for income, debt in cells
    )
    pins = dict(
        line.split("==") for line in files["./env/python/requirements.txt"].decode().split()
    )
    assert {"bentoml", "lightgbm", "numpy", "starlette"} <= set(pins)
    assert not {"fairops", "fairops-ml", "great-expectations", "mlflow", "optuna", "torch"} & set(
        pins
    )
    assert "/explain" in yaml.safe_load(files["./apis/openapi.yaml"])["paths"]


def test_decisions_equal_the_model_s_in_a_batch_and_alone(bento, client):
    frame = people(1000, 1)
    expected = records(pd.DataFrame(bento.model.decisions(columns(frame))._asdict()))
    identity = {"name": "loans.eu", "version": 7}
    answer = send(client, frame)
    [debtor] = answer.pop("unknown")  # one income is below 0, as none was in training
    assert debtor["values"] == [frame["income"].min()] and "far outside" in debtor["treatment"]
    assert answer == {"predictions": expected, "model": identity}
    assert send(client, frame[3:4].drop(columns="sex"))["predictions"] == expected[3:4]
    explained = send(client, frame[:20], "/explain")["predictions"]
    assert [{key: each[key] for key in expected[0]} for each in explained] == expected[:20]
    assert {column for each in explained for column in each["reasons"]} == set(bento.model.columns)
    for each, row in zip(explained, records(frame), strict=False):
        assert [detail["code"] for detail in each["details"]] == each["reasons"]
        assert all(detail["value"] == row[detail["column"]] for detail in each["details"])


def test_the_service_describes_itself_and_its_example_works(client):
    described = client.get("/model").json()
    assert (described["version"], described["verdict"]) == (7, "certified")
    assert described["columns"][-1] == {
        "name": "sex",
        "kind": "group",
        "required": False,
        "categories": [group.lower() for group in GROUPS],
    }
    for route in ("/predict", "/explain"):
        body = client.get("/docs.json").json()["paths"][route]["post"]["requestBody"]
        assert client.post(route, json=body["content"]["application/json"]["example"]).is_success


def test_bentoml_s_own_client_works(server):
    import bentoml

    with bentoml.SyncHTTPClient(server.url, token=TOKEN) as client:
        assert len(client.predict(rows=records(people(2, 1)))["predictions"]) == 2


def test_a_bad_row_is_named_and_is_neither_counted_nor_logged(server, client):
    before = client.get("/fairness").json()["rows"]
    good = records(people(1, 1))[0]
    for column, value in (("hours", SECRET), ("sex", [SECRET]), ("hours", "\ud800")):
        body = json.dumps({"rows": [good, good | {column: value}]})
        answer = client.post("/predict", content=body, headers=JSON)
        assert answer.status_code == 400
        assert (answer.json()["row"], answer.json()["column"]) == (2, column)
    client.post("/predict", content=f'{{"rows": {SECRET}', headers=JSON)
    client.get(f"/{SECRET}")
    client.get(f"/model?name={SECRET}", headers={"Content-Type": SECRET})
    for host in (f"{SECRET}:{SECRET}", f"[{SECRET}"):
        assert client.get("/model", headers={"Host": host}).status_code == 400
    assert client.get("/fairness").json()["rows"] == before
    assert "initialized" in server.log and SECRET not in server.log


def test_bodies_past_the_limits_or_of_another_type_are_refused(client):
    def status(**request):
        return client.post("/predict", **request).status_code

    assert status(content=b" " * (MAX_BYTES + 1), headers=JSON) == 413
    assert status(content=(b" " * 2**20 for _ in range(9)), headers=JSON) == 413
    assert status(content=b'{"rows": []}'.ljust(MAX_BYTES), headers=JSON) == 200
    assert status(json={"rows": [{}] * 10_001}) == 400
    assert "1,000" in client.post("/explain", json={"rows": [{}] * 1001}).json()["error"]
    for kind in ("application/vnd.bentoml+pickle", "text/plain", "multipart/form-data"):
        assert status(content=b'{"rows": []}', headers={"Content-Type": kind}) == 415
    assert client.get("/predict").status_code == 405


def test_only_probes_and_the_page_are_open(client):
    strange = {"Host": "other.test"}
    assert client.get("/model", headers=strange).status_code == 400
    assert client.get("/model", headers={"Authorization": "Bearer wrong"}).status_code == 401
    del client.headers["Authorization"]
    for route in ("/model", "/fairness", "/metrics", "/docs.json", "/schema.json", "/livez/x"):
        assert client.get(route).status_code == 401
    assert client.post("/predict", json={"rows": []}).status_code == 401
    assert all(client.get(probe, headers=strange).is_success for probe in ("/livez", "/readyz"))
    page = client.get("/")
    assert "//" not in page.text and "'self'" in page.headers["Content-Security-Policy"]


def test_the_page_names_a_stray_character_tries_the_example_and_shows_the_verdict(server):
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if path is None:
        lacking = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        lacking("Chromium is not installed (on Debian: apt-get install chromium).")
    with sync_playwright() as playwright:
        page, problems = playwright.chromium.launch(executable_path=path).new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        expect.set_options(timeout=30_000)
        page.goto(server.url)
        for token, message in (
            ("wrong", "That is not the token."),
            (f"{TOKEN}\u200b", "character 13 (U+200B)"),
            (f"\u201c{TOKEN}\u201d", "character 1 (U+201C)"),
        ):
            page.fill("#sign-in input", token)
            page.click("#sign-in button")
            expect(page.locator("#sign-in output")).to_contain_text(message)
        page.fill("#sign-in input", f" {TOKEN} ")
        # Both clicks of a double click land before the first is answered.
        page.eval_on_selector("#sign-in button", "button => { button.click(); button.click(); }")
        expect(page.locator("#purpose")).to_contain_text("predicts repaid for each row")
        expect(page.locator("#purpose")).to_contain_text("The favourable answer is good")
        page.wait_for_timeout(500)  # for the second click's answers
        expect(page.locator("#buttons button")).to_have_count(5)
        listed = ["care", "clerk", "sales", "trade", *map(str.lower, GROUPS)]
        expect(page.locator("#columns td code")).to_have_text(listed)
        expect(page.locator("#verdict strong")).to_have_text("Certified")
        for size in ({"width": 1280, "height": 720}, {"width": 375, "height": 667}):
            page.set_viewport_size(size)
            page.click("text='/explain'")
            expect(page.locator("#answer")).to_contain_text('"reasons"')
            expect(page.locator("#answer")).to_be_in_viewport(ratio=0.99)

        def violated(route):
            route.fulfill(json=route.fetch().json() | {"verdict": "violated"})

        page.reload()
        expect(page.locator("#sign-in")).to_be_visible()
        page.route("**/model", violated)
        page.fill("#sign-in input", TOKEN)
        page.click("#sign-in button")
        expect(page.locator("#verdict")).to_contain_text("Violated")
        expect(page.locator("#verdict")).to_have_css("background-color", "rgb(176, 0, 32)")
        assert problems == []


def series(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return [sample for family in families for sample in family.samples]


def test_requests_cannot_add_metric_labels(client):
    frame = people(30, 3).assign(sex=[f"{SECRET} {n}" for n in range(30)])
    send(client, frame)
    for route in (f"/{SECRET}", f"/static_content/{SECRET}", f"/predict/{SECRET}"):
        assert client.get(route).status_code == 404
    assert SECRET.lower() not in client.get("/metrics").text.lower()
    ours = [sample for sample in series(client) if sample.name == "fairops_decisions_total"]
    assert len(ours) == 8 and {sample.labels["group"] for sample in ours} == {*GROUPS, ""}


def test_fairness_sums_the_workers_and_notices_a_shift(server, client):
    def counted():
        live = client.get("/fairness").json()
        [sex] = live["groupings"]
        rows = [
            *(group["rows"] for group in sex["groups"]),
            sex["unseen_rows"],
            sex["unknown_rows"],
        ]
        assert sum(rows) == live["rows"]
        return live["status"], np.array(rows)

    def send_all(frame):
        # A connection for each part, at once, so that both workers take some.
        parts = [frame[start::20] for start in range(20)]
        client.headers["Connection"] = "close"
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda part: send(client, part), parts))

    _, before = counted()
    usual = people(6000, 4)
    usual.loc[:5, "sex"] = [None, "", "NA", "?", "Other", "other"]
    send_all(usual)
    status, after = counted()
    assert status == "ok"
    assert (after - before).tolist() == [*((usual["sex"] == g).sum() for g in GROUPS), 2, 4]

    shifted = people(6000, 5)
    shifted.loc[shifted["sex"] == GROUPS[0], "income"] -= 20_000
    send_all(shifted)
    assert counted()[0] == "breached"
    assert len(server.family) == 3


def refusal(bento, target, **settings):
    command = [*BENTOML, "serve", target, "--host", "127.0.0.1", "--port", str(free_port())]
    options = {"env": bento.environment | settings, "cwd": bento.folder, "timeout": 120}
    ended = subprocess.run(command, capture_output=True, text=True, **options)
    assert ended.returncode and "Traceback" not in ended.stdout + ended.stderr
    return ended.stderr


def test_a_bento_does_not_start_without_a_token_and_leaves_other_servers_counts(bento, client):
    send(client, people(5, 6))
    before = client.get("/fairness").json()
    assert "FAIROPS_TOKEN" in refusal(bento, bento.tag)
    assert client.get("/fairness").json() == before


def test_a_model_that_cannot_load_ends_the_process(bento, tmp_path):
    copy = shutil.copytree(
        bento.folder / "home/bentos" / bento.tag.replace(":", "/"), tmp_path / "b"
    )
    (copy / "src/model.zip").write_bytes(dumps(bento.model)[:-9])
    assert "not the file that was certified" in refusal(bento, copy, FAIROPS_TOKEN=TOKEN)
