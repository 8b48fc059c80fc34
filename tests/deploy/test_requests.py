"""Reading bodies and describing columns, without a server."""

import asyncio
import json
import logging
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairops.deploy.runtime.access import Access
from fairops.deploy.runtime.handler import Handler
from fairops.deploy.runtime.openapi import document, example
from fairops.deploy.runtime.release import Release
from fairops.errors import InputError
from fairops.model.design import Design
from fairops.model.encoder import Encoder
from fairops.model.groups import Attribute, Band, Grouping
from fairops.model.model import Model
from fairops.model.rules import Rule, Threshold
from fairops.model.schema import Column, Schema
from fairops.model.scorers import Network
from tests.deploy.making import linear, records
from tests.support import loans

ROW = {"income": 41_000, "debts": None, "hours": 40, "job": "clerk"}


def predict(body, model=None):
    release = Release("loans", 1, model or linear(), {})
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    return release.predict(release.table(content, "predict"))["predictions"]


@pytest.snapshot.parametrize(
    ("body", "message"),
    [
        (b"", "not valid JSON"),
        (b'{"rows": [', "not valid JSON"),
        (b'{"rows": "\xff"}', "not valid JSON"),
        (b"[" * 40_000, "not valid JSON"),
        ({"rows": [[]] * 60_000}, 'must look like {"rows"'),
        (b'{"rows": [{"income": NaN}]}', "Send null"),
        (b'{"rows": [{"job": 1, "job": 2}]}', "'job' appears twice"),
        ([ROW], 'must look like {"rows"'),
        ({"rows": ROW}, 'must look like {"rows"'),
        ({"rows": [ROW, 5]}, "Row 2 must be an object"),
        ({"rows": [ROW, {"incom": 1}]}, "Row 2 lacks the column 'income'. Is 'incom' a"),
        ({"rows": [ROW | {"Sex ": "Male"}]}, "Row 1 has the column 'Sex '. Call it 'sex'"),
        ({"rows": [ROW, ROW | {"hours": "twelve"}]}, "Row 2, column 'hours'"),
        ({"rows": [ROW | {"hours": True}]}, "Row 1, column 'hours'"),
        ({"rows": [ROW | {"hours": 10**400}]}, "Row 1, column 'hours'"),
        ({"rows": [ROW | {"job": ["clerk"]}]}, "Row 1, column 'job'"),
        ({"rows": [{}] * 10_001}, "at most 10,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_refused_with_its_cause(body, message):
    with pytest.raises(InputError) as refused:
        predict(body)
    assert message in str(refused.value)


def test_the_same_person_written_differently_gets_the_same_answer():
    others = [
        dict(reversed(ROW.items())),
        ROW | {"hours": 40.0, "income": "41000", "job": " Clerk", "debts": "NA"},
        ROW | {"sex": "Female", "customer": '"[\\' * 60_000},
    ]
    assert predict({"rows": others}) == predict({"rows": [ROW]}) * 3
    assert predict(json.dumps({"rows": [ROW]}).encode("utf-8-sig")) == predict({"rows": [ROW]})
    assert predict({"rows": []}) == []


@given(
    st.dictionaries(
        st.sampled_from(list(ROW)),
        st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.lists(st.none()),
    )
)
def test_any_values_get_a_score_or_a_refusal(changes):
    try:
        [prediction] = predict({"rows": [ROW | changes]})
    except InputError:
        return
    assert 0 <= prediction["score"] <= 1


@pytest.snapshot.parametrize(("route", "rows"), [("predict", 1000), ("explain", 1)])
def test_a_costly_request_leaves_the_event_loop_free_for_probes(route, rows, tmp_path):
    async def ask():
        handler, body = (
            Handler(Release("loans", 1, linear(), {}), tmp_path),
            json.dumps({"rows": [ROW] * rows}),
        )
        request = asyncio.create_task(handler.answer(route, body.encode()))
        await asyncio.sleep(0)
        assert not request.done()
        return await request

    assert len(json.loads(asyncio.run(ask()).body)["predictions"]) == rows


def test_an_unexpected_failure_is_logged_without_its_message(caplog, monkeypatch, tmp_path):
    class Faulty(Rule):
        def margin(self, inputs):
            raise RuntimeError(f"income {inputs.matrix[0, 0]}")

    monkeypatch.setattr(logging.getLogger("bentoml.fairops"), "handlers", [caplog.handler])
    handler = Handler(Release("loans", 1, replace(linear(), rule=Faulty()), {}), tmp_path)
    answer = asyncio.run(handler.answer("predict", json.dumps({"rows": [ROW]}).encode()))
    assert answer.status_code == 500 and "RuntimeError" in caplog.text
    assert "41000" not in caplog.text + answer.body.decode()


def awkward_model():
    kinds = {"_id": "number", "class": "category", "a`b": "boolean", "model_config": "date"}
    features = tuple(Column(name, kind) for name, kind in kinds.items())
    table = {
        "_id": np.linspace(1000.5, 9000.5, 60),
        "class": ["<script>", "=1+1", "=1+1"] * 20,
        "a`b": [True, True, False] * 20,
        "model_config": ["2020-03-01"] * 60,
    }
    age = Attribute("age band", "age", (Band("Prime", low=25, high=60),), "Other")
    grouping = Grouping("age band", (age,), ("Prime", "Other"), (("prime",), ("other",)))
    schema = Schema(features, (grouping,), "y", 0, 1)
    encoder = Encoder.fit(features, schema.coerce(table))
    design = Design.fit(encoder.encode(schema.coerce(table)), encoder.levels)
    scorer = Network(design, (np.ones((design.width, 1)),), (np.zeros(1),))
    return Model("baseline", schema, encoder, Threshold(scorer))


def test_the_schema_and_its_example_follow_awkward_columns():
    model = awkward_model()
    spec = document(Release("x", 1, model, {"explanation": ""}))
    row = spec["components"]["schemas"]["Row"]
    assert row["required"] == ["_id", "class", "a`b", "model_config"]
    types = [kind["type"] for kind in row["properties"].values()]
    assert types == ["number", "string", "boolean", "string", "number"]
    body = spec["paths"]["/predict"]["post"]["requestBody"]["content"]["application/json"]
    # Sixty rows make six slices; the fourth has the mean 1000.5 + 8000 * 34.5 / 59 = 5678.
    assert body["example"]["rows"] == [
        {"_id": 5700, "class": "=1+1", "a`b": True, "model_config": "2024-12-31", "age": 25}
    ]
    assert predict(body["example"], model)[0]["decision"] in (0, 1)


def test_the_example_is_made_of_aggregates_and_is_no_training_row():
    row = example(linear())
    assert row not in records(
        loans().drop(columns="repaid").assign(sex=lambda f: f.sex.str.lower())
    )
    features = tuple(replace(f, typical=(), categories=()) for f in linear().encoder.features)
    bare = example(replace(linear(), encoder=Encoder(features)))
    assert [bare[column] for column in ROW] == [None] * 4


@pytest.snapshot.parametrize(
    "environment", [{}, {"FAIROPS_TOKEN": " ", "FAIROPS_ALLOW_ANONYMOUS": "0"}]
)
def test_there_is_no_access_without_a_token_or_a_choice(environment):
    with pytest.raises(InputError, match="FAIROPS_TOKEN"):
        Access.of(environment)


def test_a_token_outranks_the_opt_out_and_hosts_match_whole():
    access = Access.of(
        {
            "FAIROPS_TOKEN": "s3",
            "FAIROPS_ALLOW_ANONYMOUS": "true",
            "FAIROPS_HOSTS": "Api.test,[::1]",
        }
    )
    callers = (b"Bearer s3", b"bearer s3", b"", b"Bearer ", b"Bearer s33", b"Basic s3")
    assert list(map(access.admits_caller, callers)) == [True] * 2 + [False] * 4
    hosts = (b"api.test:80", b"[::1]:3000", b"[::1]", b"", b"api.test.example", b"[::2]")
    assert list(map(access.admits_host, hosts)) == [True] * 3 + [False] * 3
