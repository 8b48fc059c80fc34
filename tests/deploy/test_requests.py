"""Reading bodies and describing columns, without a server."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import validate

from fairops.deploy.runtime.access import Access
from fairops.deploy.runtime.openapi import document, example
from fairops.deploy.runtime.release import Release
from fairops.deploy.runtime.replies import reply
from fairops.errors import InputError
from fairops.model.card import Binning, Bins
from fairops.model.design import Design
from fairops.model.encoder import Encoder
from fairops.model.file import dumps
from fairops.model.groups import Attribute, Band, Grouping
from fairops.model.model import Model
from fairops.model.rules import Lottery, Points, Rule, Threshold
from fairops.model.schema import Column, Schema
from fairops.model.scorers import Network
from fairops.tracking.artifacts import write_files
from fairops.tracking.saving import pyfunc_files
from tests.deploy.making import certificate_of, linear, records
from tests.support import encoded, loans

ROW = {"income": 41_000, "debts": None, "hours": 40, "job": "clerk"}


def predict(body, model=None):
    release = Release("loans", 1, model or linear(), {})
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    return json.loads(reply(release.predict(release.read(content, "predict"))).body)["predictions"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "not valid JSON"),
        (b'{"rows": [', "not valid JSON"),
        (b'{"rows": "\xff"}', "not valid JSON"),
        (b"[" * 40_000, "not valid JSON"),
        ({"rows": [[]] * 60_000}, 'must look like {"rows"'),
        (b'{"rows": [{"income": NaN}]}', "Send null"),
        (b'{"rows": [{"job": 1, "job": 2}]}', "'job' appears twice"),
        (b'{"rows": [], "rows": [{"job": 1}]}', "'rows' appears twice"),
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


@pytest.mark.parametrize("route", ["predict", "explain"])
def test_a_reply_names_each_value_that_the_model_did_not_know(route):
    release = Release("loans", 1, linear(), {})

    def answer(*rows):
        batch = release.read(json.dumps({"rows": rows}).encode(), route)
        return json.loads(reply(getattr(release, route)(batch)).body)

    assert "unknown" not in answer(ROW)  # training had rows without `debts`
    odd = [ROW | {"job": "Pilot"}, ROW, ROW | {"job": "\ud800", "hours": None}, ROW | {"job": 7}]
    hours, job = answer(*odd)["unknown"]
    assert (hours["column"], hours["rows"], hours["values"]) == ("hours", [3], [None])
    assert (job["column"], job["rows"]) == ("job", [1, 3, 4])
    assert job["values"] == ["Pilot", "\\ud800", 7]
    assert "median" in hours["treatment"] and "rare" in job["treatment"]


def test_values_are_read_as_the_model_s_table_wrote_them():
    income, debts, *others = linear().schema.features
    income = replace(income, decimal="comma", unit="€")
    features = (income, replace(debts, missing=("-999",)), *others)
    model = replace(linear(), schema=replace(linear().schema, features=features))
    spelt = [ROW | {"income": "41.000"}, ROW | {"income": "41.000,00 €", "debts": -999}]
    assert predict({"rows": spelt}, model) == predict({"rows": [ROW]}) * 2
    assert Release("loans", 1, model, {}).columns[0]["unit"] == "€"


def test_a_probability_follows_the_score_and_is_null_for_a_model_without_one():
    bare = replace(linear(), calibrated=None)
    calibrated = replace(bare, calibrated=Threshold(bare.rule.scorer, 1.0))
    [without], [with_one] = (predict({"rows": [ROW]}, model) for model in (bare, calibrated))
    assert list(without) == list(with_one) == ["decision", "score", "probability"]
    odds = without["score"] / (1 - without["score"]) / np.e
    assert without["probability"] is None
    assert with_one["probability"] == pytest.approx(odds / (1 + odds))


def test_the_description_gives_directions_evidence_references_and_categories():
    model = replace(linear(), directions=(("income", "increasing"),))
    plain = certificate_of(model)
    groupings = (replace(model.schema.groupings[0], reference=1),)
    model = replace(model, schema=replace(model.schema, groupings=groupings))
    certificate = replace(plain, is_weighted=True, evidence_kind="cross-fitted")
    described = Release("loans", 1, model, certificate.to_json()).describe()
    assert described["directions"] == {"income": "increasing"}
    assert (described["evidence"], described["weighted"]) == ("cross-fitted", True)
    assert described["references"] == {"sex": "Male"}
    income, *_, job, sex = described["columns"]
    assert income["direction"] == "increasing"
    assert job["categories"] == ["care", "clerk", "sales", "trade"]
    assert sex["categories"] == ["female", "male"]


def test_a_model_that_draws_says_that_chance_is_a_reason():
    rule = Lottery((linear(0).rule.scorer, linear(1).rule.scorer), (0.5, 0.5))
    release = Release("loans", 1, replace(linear(), rule=rule), {})
    batch = release.read(json.dumps({"rows": [ROW]}).encode(), "explain")
    assert "draws" in release.explain(batch)["note"]


def test_a_scorecard_s_points_and_tier_are_in_every_answer_and_schema(tmp_path):
    import mlflow

    income = Bins((Binning(amount=0, cuts=(35_000.0, 45_000.0)),))
    card = Points(income, np.array([[0, 30, 90]]), np.array([480]), cut_off=500)
    model, rows = replace(linear(), rule=card, tiers=(1.0,)), loans(50, seed=3)
    expected = records(pd.DataFrame(model.decisions(rows)._asdict()))
    assert {each["tier"] for each in expected} == {None, 1, 2} and "points" in expected[0]
    release = Release("loans", 1, model, {"explanation": ""})
    spec, batch = document(release), json.dumps({"rows": records(rows)}).encode()
    for route, name in (("predict", "Prediction"), ("explain", "Explanation")):
        answer = json.loads(reply(getattr(release, route)(release.read(batch, route))).body)
        assert [
            {key: each[key] for key in expected[0]} for each in answer["predictions"]
        ] == expected
        schemas = spec["components"]["schemas"]
        validate(answer, schemas[f"{name}s"] | spec)
        assert set(schemas[name]["required"]) == set(answer["predictions"][0])
    plain = document(replace(release, model=linear()))["components"]["schemas"]["Prediction"]
    assert list(plain["properties"]) == ["decision", "score", "probability"]

    write_files(tmp_path, pyfunc_files(dumps(model)))
    loaded = mlflow.pyfunc.load_model(tmp_path, suppress_warnings=True)
    assert records(loaded.predict(rows)) == expected
    assert loaded.metadata.get_output_schema().input_names() == list(expected[0])


def test_a_wide_model_explains_fewer_rows_at_once():
    features = tuple(Column(f"c{n}", "number") for n in range(500))
    model = replace(linear(), schema=replace(linear().schema, features=features))
    release = Release("loans", 1, model, {})
    assert release.max_rows == {"predict": 10_000, "explain": 200}
    with pytest.raises(InputError, match="201 rows, and this route takes at most 200"):
        release.read(json.dumps({"rows": [{}] * 201}).encode(), "explain")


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
    types = [kind["type"][0] for kind in row["properties"].values()]
    assert types == ["number", "string", "boolean", "string", "number"]
    body = spec["paths"]["/predict"]["post"]["requestBody"]["content"]["application/json"]
    [shown] = body["example"]["rows"]
    assert shown == {
        "_id": pytest.approx(5000, abs=200),
        "class": "=1+1",
        "a`b": True,
        "model_config": "2024-12-31",
    }
    assert row["properties"]["class"]["anyOf"][0]["enum"] == ["<script>", "=1+1"]
    release, content = Release("x", 1, model, {}), json.dumps(body["example"]).encode()
    validate(body["example"], body["schema"] | spec)
    for route, name in (("predict", "Predictions"), ("explain", "Explanations")):
        answer = reply(getattr(release, route)(release.read(content, route)))
        validate(json.loads(answer.body), spec["components"]["schemas"][name] | spec)


def example_of(**changes):
    return example(Release("x", 1, replace(linear(), **changes), {}))


def test_the_example_has_a_group_only_if_the_model_reads_it_and_then_the_largest():
    class ByGroup(Rule):
        reads_group = True

    assert "sex" not in example_of()
    sizes = {"groups": {"sex": {"Female": {"rows": 30}, "Male": {"rows": 60}}}}
    assert example(Release("x", 1, replace(linear(), rule=ByGroup()), sizes))["sex"] == "male"
    banded = replace(awkward_model(), rule=ByGroup())
    sizes = {"groups": {"age band": {"Prime": {"rows": 30}}}}
    assert example(Release("x", 1, banded, sizes))["age"] == 25


@pytest.mark.parametrize(
    ("values", "choices"),
    [
        (np.repeat([1, 2, 3], [545, 300, 155]), {1, 2}),
        (np.repeat([10, 20, 99], [520, 280, 200]), {10, 20}),
        (1010 + 37 * (np.arange(1000) % 41), {1010 + 37 * n for n in range(41)}),
        (np.repeat([1, 2], [33, 27]), {1, 2}),
        (np.repeat([7, 9, 10, 13], [120, 330, 250, 300]), {9}),
        (np.arange(1000) % 13, {6, 7}),
        (2005 + np.arange(1000) % 21, {2015, 2016}),
        (np.linspace(0.02, 0.5, 1000), {0.3}),
        (np.append(np.zeros(999), 987654.32), {0}),
    ],
    ids=["code", "spaced", "many", "few rows", "commonest", "count", "year", "ratio", "lone value"],
)
def test_the_example_of_a_number_looks_like_one_of_the_column_s(values, choices):
    frame = loans(len(values)).assign(hours=values)
    shown = example_of(encoder=encoded(frame)[1])["hours"]
    assert repr(shown) in map(repr, choices)


def test_the_example_of_a_code_is_whole_though_format_1_kept_means_of_slices():
    income, debts, hours, job = linear().encoder.features
    hours = replace(hours, typical=tuple((mean, 0.2) for mean in (1.0, 1.0, 1.1, 2.0, 2.8)))
    assert example_of(encoder=Encoder((income, debts, hours, job)))["hours"] == 1


def test_the_example_is_made_of_aggregates_and_is_no_training_row():
    assert example_of() not in records(loans()[list(ROW)])
    features = tuple(replace(f, typical=(), categories=()) for f in linear().encoder.features)
    bare = example_of(encoder=Encoder(features))
    assert [bare[column] for column in ROW] == [None] * 4


@pytest.mark.parametrize(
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
