"""The same people get the same answers, however they were stored and whatever decides them."""

from dataclasses import replace
from functools import cache
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from fairops.deploy.runtime.release import Release
from fairops.learners.base import Task
from fairops.learners.features import Features
from fairops.learners.points import in_points
from fairops.learners.table import fit_learner
from fairops.model.comparison import with_reasons
from fairops.model.encoder import Encoder
from fairops.model.file import dumps, loads
from fairops.model.model import Model
from fairops.model.reasons import explain
from fairops.model.rules import Inputs, Threshold
from fairops.tables.deciding import DecidedFile, read_for
from fairops.tables.sql.dialects import TESTED
from tests.databases import connected, predicted
from tests.deploy.making import records
from tests.deploy.serving import ask, routes_of
from tests.population.helpers import kinds, prepared

AMOUNTS = ["used", "change", "balance", "months", "term"]
LABELS = {
    "home": {1: "Own", 2: "Rent", 3: "Lodger", 9: "Refused"},
    "car": {1: "Yes", 2: "No"},
    "months": {60: "60 or more", 997: "Never late", 998: "No file"},
    "term": {1: "12", 2: "24", 3: "36"},
    "sex": {1: "Female", 2: "Male"},
    "repaid": {0: "bad", 1: "good"},
}
MISSING = {"home": [9], "months": [{"lo": 997, "hi": 999}], "sex": [9], "repaid": [9]}
ZONE = "America/New_York"


def people(rows, seed):
    """In codes, and with times in UTC. Some of the times fall on the day before in `ZONE`."""
    rng = np.random.default_rng(seed)
    opened = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(9000, size=rows), "h")
    frame = pd.DataFrame(
        {
            "used": rng.integers(21, size=rows) * 5 / 100,
            "change": rng.normal(0, 0.01, rows).round(4),
            "balance": rng.uniform(20_000, 500_000, rows).round(2),
            "months": rng.choice([*range(61), *[997, 998] * 10], rows),
            "term": rng.integers(1, 4, rows),
            "home": rng.choice([1, 2, 3, 9], rows),
            "car": rng.integers(1, 3, rows),
            "sex": rng.integers(1, 3, rows),
        }
    ).astype(float)
    days = rng.integers(8, size=rows)
    merit = -4 * frame["used"] + 100 * frame["change"] + frame["balance"] / 120_000 + days / 2
    merit += frame["months"].replace({997: 90, 998: -30}) / 30 - frame["term"] * 0.7 - frame["car"]
    merit += frame["home"].map({1: 1.5, 2: 0, 3: -1, 9: -2})
    return frame.assign(
        opened=opened,
        applied=opened.normalize() + pd.to_timedelta(24 * days + rng.integers(24, size=rows), "h"),
        repaid=(merit + rng.logistic(size=rows) > 0).astype(float),
    )


def labelled(frame):
    return frame.astype(dict.fromkeys(LABELS, object)).replace(LABELS)


def zoned(frame):
    times = ("opened", "applied")
    return frame.assign(**{n: frame[n].dt.tz_localize("UTC").dt.tz_convert(ZONE) for n in times})


def write_spss(frame, path):
    pyreadstat.write_sav(frame, path, variable_value_labels=LABELS, missing_ranges=MISSING)


@cache
def card(tuned_on="labels"):
    """A scorecard, through its file, from an SPSS file or from the bare codes."""
    frame = people(4000, seed=0)
    if tuned_on == "labels":
        with TemporaryDirectory() as folder:
            write_spss(frame, f"{folder}/people.sav")
            dataset = prepared(data=f"{folder}/people.sav")
    else:
        dataset = prepared(frame.drop(columns="term"), favourable="1", categorical=["home", "car"])
    schema, rows = dataset.schema, dataset.development
    encoder = Encoder.fit(schema.features, rows.typed)
    features = Features(encoder.encode(rows.typed), encoder.levels, encoder=encoder)
    scorer = fit_learner(Task(features, rows.labels), {"learner": "scorecard"})
    inputs = Inputs(features.matrix)
    rule, tiers = in_points(Threshold(scorer), (1.0,), inputs)
    return loads(dumps(with_reasons(Model("baseline", schema, encoder, rule, tiers=tiers), inputs)))


def on_and_beside_every_cut(model):
    frame, rng = people(250, seed=1), np.random.default_rng(2)
    for binning in model.card.bins.columns:
        name = model.encoder.features[binning.positions[0]].column
        if name in ("used", "change", "balance", "months"):
            cuts = np.array(binning.cuts)
            singles = cuts.astype(np.float32)
            values = [cuts, singles, cuts * (1 - 1e-15), cuts * (1 + 1e-15), [np.nan]]
            values += [np.nextafter(singles[cuts != 0], np.float32(to)) for to in (-1e9, 1e9)]
            values = np.concatenate(values)
            frame.loc[rng.permutation(len(frame))[: len(values)], name] = values
    frame.loc[100] = None
    return frame


def by_files(model, frame, folder):
    writers = {
        "codes.csv": lambda path: zoned(frame).to_csv(path, index=False),
        "codes.parquet": zoned(frame).to_parquet,
        "codes.xlsx": lambda path: frame.to_excel(path, index=False),
        "labels.dta": lambda path: frame.to_stata(path, write_index=False, value_labels=LABELS),
        "labels.sav": lambda path: write_spss(frame, path),
    }
    if model is card():  # one that was tuned on codes cannot know what bare labels mean
        writers["labels.csv"] = lambda path: labelled(frame).to_csv(path, index=False)
    for name, write in writers.items():
        write(folder / name)
        answers = pd.concat(DecidedFile(model, folder / name, with_reasons=True)).astype(object)
        yield name, answers.where(answers.notna(), None).to_dict("list")


def by_http(model, frame, folder, monkeypatch):
    app = routes_of(Release("loans", 1, model, {}), folder, monkeypatch)
    rows = records(frame.astype({"opened": str, "applied": str} | dict.fromkeys(AMOUNTS, float)))
    found = pd.DataFrame(
        ask(app, "/explain", json={"rows": rows}).json()["predictions"], dtype=object
    )
    answers = found.to_dict("list")
    for place in range(4):
        for part, suffix in (("reasons", ""), ("weights", "_points")):
            cells = [each[place] if each[place:] else None for each in answers[part]]
            answers[f"reason_{place + 1}{suffix}"] = cells
    return answers


def by_database(database, model, frame, is_single):
    single, time = {
        "duckdb": ("FLOAT", "TIMESTAMPTZ"),
        "mysql": ("FLOAT", "DATETIME"),
        "postgres": ("REAL", "TIMESTAMPTZ"),
        "sqlite": ("REAL", "TEXT"),
    }[database.dialect]
    if database.dialect in ("duckdb", "postgres"):
        database.run(f"SET TIME ZONE '{ZONE}'")
    if database.dialect == "mysql":
        database.run("SET time_zone = '+00:00'")
    else:
        frame = zoned(frame)
    frame = frame.astype({"opened": str, "applied": str}).astype(object)
    types = {"date": time, "category": "INTEGER", "boolean": "INTEGER"}
    types |= {"number": single} if is_single else {}
    return database.decide(model, frame.where(frame.notna(), None), types)


@pytest.fixture(scope="module", params=["files", "python", "http", *TESTED])
def route(request):
    if request.param not in TESTED:
        yield request.param
        return
    with connected(request.param) as database:
        yield database


@pytest.mark.parametrize("tuned_on", ["labels", "codes"])
@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_people_on_and_beside_every_cut_get_the_same_answers_by_every_route(
    route, precision, tuned_on, tmp_path, monkeypatch
):
    model = card(tuned_on)
    frame = on_and_beside_every_cut(model)
    expected = predicted(model, labelled(frame) if tuned_on == "labels" else frame)
    frame = frame.astype(dict.fromkeys(AMOUNTS, precision))
    if route == "files":
        found = dict(by_files(model, frame, tmp_path))
    elif route == "python":
        found = {route: predicted(model, zoned(frame))}
    elif route == "http":
        found = {route: by_http(model, zoned(frame), tmp_path, monkeypatch)}
    else:
        found = {route.dialect: by_database(route, model, frame, precision is np.float32)}
    assert len(model.card.bins.columns) >= 7 and set(expected["tier"]) == {None, 1, 2}
    for name, answers in found.items():
        for answer in expected:
            if answer in answers or not answer.endswith("_points"):  # a file gives no weights
                assert answers[answer] == expected[answer], (name, answer)


def test_a_reason_gives_the_label_of_a_code():
    frame = people(40, seed=1).assign(home=3)
    reasons = [each for row in explain(card(), frame, card().inputs(frame)) for each in row]
    assert {reason.value for reason in reasons if reason.column == "home"} == {"Lodger"}


def test_mysql_decides_no_time_in_a_session_that_would_shift_it():
    with connected("mysql") as database:
        database.run("SET time_zone = '-05:00'")
        frame = people(5, seed=1).astype({"opened": str, "applied": str})
        types = {"category": "INTEGER", "boolean": "INTEGER"}
        assert database.decide(card(), frame, types | {"date": "TIMESTAMP"})["points"] == [None] * 5
        dates = frame.assign(opened=frame["opened"].str[:10], applied=frame["applied"].str[:10])
        assert database.decide(card(), dates, types) == predicted(card(), frame)


def test_user_missing_codes_are_apart_in_a_feature_and_unknown_in_a_label_or_a_group(tmp_path):
    frame = people(600, seed=3)
    frame.loc[:19, "sex"] = frame.loc[20:49, "repaid"] = 9
    write_spss(frame, tmp_path / "people.sav")
    dataset = prepared(data=tmp_path / "people.sav", unlabelled="ignore")
    months = next(column for column in dataset.schema.features if column.name == "months")
    assert kinds(dataset)["months"] == "number" and months.codes.values == (997, 998, 999)
    [sex], label = dataset.schema.groupings, dataset.schema.label
    assert sex.assign({"sex": [1, "Female", 2.0, "male", 9]}).tolist() == [0, 0, 1, 1, -1]
    assert label.keys([1, "0", "good", 9]).tolist() == ["good", "bad", "good", None]

    never_late, no_file = card().decisions(frame.iloc[[0, 0]].assign(months=[997, 998])).points
    assert never_late > no_file + 50


def test_a_model_that_was_tuned_on_codes_finds_its_groups_in_a_labelled_file(tmp_path):
    frame, model = people(50, seed=3), card("codes")
    write_spss(frame, tmp_path / "people.sav")
    table = read_for(model, tmp_path / "people.sav", ["sex", "repaid"])
    assert table[["sex", "repaid"]].astype(float).to_dict("list") == {
        name: frame[name].tolist() for name in ("sex", "repaid")
    }


def test_a_model_of_an_earlier_format_reads_the_stored_values_as_it_did(tmp_path):
    features = tuple(replace(column, by_value=False) for column in card("codes").schema.features)
    model = replace(card("codes"), schema=replace(card("codes").schema, features=features))
    write_spss(people(2, seed=3).assign(months=997.0, home=1.0), tmp_path / "people.sav")
    typed = model.schema.coerce(read_for(model, tmp_path / "people.sav"))
    assert np.isnan(typed["months"]).all() and typed["home"].tolist() == ["own", "own"]
    single = np.array([0.35], np.float32)
    assert features[0].coerce(single) == single.astype(float) != 0.35
