"""A model reads a cell as it learnt to, by every route and whatever stands beside it."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version

from fairops.deploy.runtime.release import Release
from fairops.errors import CellError, InputError
from fairops.learners.base import Task
from fairops.learners.trees import LightGBM
from fairops.model.design import Design
from fairops.model.encoder import Encoder
from fairops.model.file import dumps, loads
from fairops.model.migration import with_fills
from fairops.model.model import Model
from fairops.model.pyfunc import Pyfunc
from fairops.model.rules import Threshold
from fairops.model.scorers import Network
from fairops.model.unknown import IMPUTED, UNSEEN, unknown_values
from fairops.tables.deciding import DecidedFile
from fairops.tracking.store import open_store
from tests.deploy.making import linear, new_run, records
from tests.deploy.serving import ask, routes_of
from tests.population.helpers import kinds, prepared
from tests.support import encoded, loans

ROWS = 200
SWAP = str.maketrans(",.", ".,")
AMOUNTS = {  # how a whole amount is written, and the --decimal that it needs
    "typed": (lambda n: n, None),
    "commas": (lambda n: f"{n:,}", "point"),
    "dots": (lambda n: f"{n:,}".translate(SWAP), "comma"),
    "dollars": (lambda n: f"${n:,}.00", None),
    "euros": (lambda n: f"{n:,.2f} €".translate(SWAP), None),
}
DATES = ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%Y 08:00")
WAITS = {
    "typed": lambda days: pd.Timedelta(days=days),
    "clock": lambda days: f"{days} days 00:00:00",
}


def facts():
    rng = np.random.default_rng(2)
    return loans(ROWS).assign(
        income=lambda frame: frame["income"].astype(int),
        rate=rng.integers(500, 2500, ROWS) / 10_000,
        term=rng.choice([36, 60], ROWS),
        postcode=rng.choice([1234, 2220, 80331], ROWS),
        garage=rng.choice(["None", "Double"], ROWS),
        opened=pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(600, size=ROWS), "D"),
        wait=rng.integers(1, 15, ROWS),
        score=np.where(rng.random(ROWS) < 0.2, np.nan, rng.integers(300, 320, ROWS)),
    )


def spelt(amount="dots", date="%d/%m/%Y", wait="typed"):
    frame = facts()
    return frame.assign(
        income=frame["income"].map(AMOUNTS[amount][0]),
        rate=frame["rate"].map("{:.2%}".format),
        term=frame["term"].map("{} months".format),
        postcode=frame["postcode"].map("{:05}".format),
        opened=frame["opened"].dt.strftime(date),
        wait=frame["wait"].map(WAITS[wait]),
        score=frame["score"].map(lambda n: "Exempt" if np.isnan(n) else f"{n:.0f}"),
    )


@cache
def tuned(amount="dots", date="%d/%m/%Y", wait="typed"):
    """A model, through its file, whose score moves with every feature."""
    options = {"decimal": AMOUNTS[amount][1], "missing": ["score=Exempt", "-999"]}
    dataset = prepared(spelt(amount, date, wait), evidence="sealed", **options)
    assert len(kinds(dataset)) == 11
    typed = dataset.development.typed
    encoder = Encoder.fit(dataset.schema.features, typed)
    design = Design.fit(encoder.encode(typed), encoder.levels)
    weights = np.random.default_rng(0).normal(0, 0.3, (design.width, 1))
    rule = Threshold(Network(design, (weights,), (np.zeros(1),)))
    return loads(dumps(Model("baseline", dataset.schema, encoder, rule)))


def plain():
    return facts().assign(wait=lambda frame: frame["wait"] * 86_400)


@pytest.fixture(scope="module")
def by_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("routes") / "rows.txt"

    def scores(model, frame, separator="\t", **options):
        frame.to_csv(path, sep=separator, index=False)
        return pd.concat(DecidedFile(model, path, **options))["score"].to_numpy()

    return scores


@settings(max_examples=20)
@given(
    st.tuples(*map(st.sampled_from, (list(AMOUNTS), DATES, list(WAITS)))),
    st.lists(st.integers(0, ROWS - 1), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
)
def test_any_spelling_gets_the_same_scores_by_every_route(by_file, spelling, rows, separator):
    model, frame = tuned(*spelling), spelt(*spelling).iloc[rows]
    expected = tuned("typed", DATES[0]).predict(plain())[1][rows]
    routes = {
        "pandas": model.predict(frame)[1],
        "polars": model.predict(pl.from_pandas(frame))[1],
        "plain": model.predict(plain().iloc[rows])[1],
        "json": model.predict(json.loads(json.dumps(frame.to_dict("list"), default=str)))[1],
        "pyfunc": Pyfunc(model).predict(frame)["score"],
        "file": by_file(model, frame, separator),
    }
    for route, scores in routes.items():
        np.testing.assert_array_equal(scores, expected, err_msg=route)


def awkward(dotted=False, none=False, zeros=False):
    """A model with tiers, and rows as text. Each option adds what a CSV reader would change."""
    frame = spelt("dots" if dotted else "euros", wait="clock").assign(
        garage=lambda own: own["garage"].replace({} if none else {"None": "Single"}),
        postcode=lambda own: own["postcode"].replace({"02220": "1234"} if zeros else {}),
    )
    marked = frame.assign(debts=frame["debts"].map(lambda n: f"{n:.2f}".replace(".", ",")))
    options = {"decimal": "comma", "missing": ["score=Exempt"], "evidence": "sealed"}
    dataset = prepared(marked, **options)
    typed = dataset.development.typed
    encoder = Encoder.fit(dataset.schema.features, typed)
    matrix = encoder.encode(typed)
    design = Design.fit(matrix, encoder.levels)
    weights = np.random.default_rng(0).normal(0, 0.3, (design.width, 1))
    scorer = Network(design, (weights,), (np.zeros(1),))
    cut, better = np.quantile(scorer.raw(matrix)[:, 0], [0.4, 0.7]).tolist()
    model = Model(
        "baseline", dataset.schema, encoder, Threshold(scorer, cut), tiers=(better - cut,)
    )
    rows = marked.drop(columns="repaid").head(40).astype(str)
    rows.loc[:3, "job"] = [" CARE ", "pilot", "", "N/A"]
    return model, rows


@pytest.mark.parametrize("trap", [None, "dotted", "none", "zeros"])
def test_awkward_rows_get_the_same_answers_or_a_refusal_by_every_route(trap, tmp_path, monkeypatch):
    import mlflow
    from mlflow.pyfunc import scoring_server

    from fairops.tracking.artifacts import write_files
    from fairops.tracking.saving import pyfunc_files

    model, rows = awkward(**{trap: True} if trap else {})
    folder, file, out = (str(tmp_path / name) for name in ("model", "rows.csv", "out.json"))
    write_files(Path(folder), pyfunc_files(dumps(model)))
    rows.to_csv(file, index=False)
    loaded = mlflow.pyfunc.load_model(folder, suppress_warnings=True)
    app = routes_of(Release("loans", 1, model, {}), tmp_path, monkeypatch)

    def served(body, kind="application/json"):
        """By the function that answers for `mlflow models serve`."""
        schema = loaded.metadata.get_input_schema()
        return json.loads(scoring_server.invocations(body, kind, loaded, schema).response)

    def predicted(kind, content):
        """As `mlflow models predict`."""
        Path(tmp_path, "input").write_text(content)
        paths = {"input_path": str(tmp_path / "input"), "output_path": out}
        mlflow.models.predict(folder, content_type=kind, env_manager="local", **paths)
        return json.loads(Path(out).read_text())

    csv, listed = Path(file).read_text(), {"dataframe_records": records(rows)}
    # MLflow takes lists that are all of text for one row, which the model refuses.
    by_column = json.dumps({"inputs": rows.astype({"hours": int}).to_dict("list")})
    routes = {
        "file": lambda: pd.concat(DecidedFile(model, Path(file))),
        "/predict": lambda: ask(app, "/predict", json={"rows": records(rows)}).json(),
        "/explain": lambda: ask(app, "/explain", json={"rows": records(rows)}).json(),
        "pyfunc": lambda: loaded.predict(rows),
        "serve records": lambda: served(json.dumps(listed)),
        "serve inputs": lambda: served(by_column),
        "predict json": lambda: predicted("json", json.dumps(listed)),
        "serve csv": lambda: served(csv, "text/csv"),
        "predict csv": lambda: predicted("csv", csv),
        "read_csv": lambda: loaded.predict(pd.read_csv(file)),
    }
    expected = pd.DataFrame(model.decisions(rows)._asdict()).drop(columns="probability")
    assert set(expected["tier"].fillna(0)) == {0, 1, 2}
    for name, route in routes.items():
        if name == "serve csv" and Version(mlflow.__version__) < Version("3.19"):
            with pytest.raises(mlflow.MlflowException, match="Failed to parse input"):
                route()  # it reads no CSV for a signature of open types
            continue
        if trap and name.endswith("csv"):
            with pytest.raises((ValueError, mlflow.MlflowException)) as refused:
                route()
            assert "in a CSV" in str(refused.value.__context__ or "") + str(refused.value), name
            continue
        answers = route()
        answers = pd.DataFrame(answers["predictions"]) if isinstance(answers, dict) else answers
        assert records(answers[list(expected)]) == records(expected), name


def test_typed_rows_that_a_csv_reader_could_have_made_are_taken_on_the_caller_s_word():
    model, rows = awkward(none=True)
    rows = rows.assign(debts=facts()["debts"].head(40).fillna(5.5))
    rows.loc[7, "garage"] = np.nan
    with pytest.raises(CellError, match=r"Row 1, column 'debts'.*exact"):
        Pyfunc(model).predict(rows)
    assert (
        Pyfunc(model).predict(rows, {"exact": True})["decision"].tolist() == model.predict(rows)[0]
    )


def test_mlflow_gets_one_shape_whoever_calls_and_must_name_every_column(store):
    import mlflow

    from fairops.tracking.artifacts import write_files
    from fairops.tracking.saving import pyfunc_files

    write_files(store / "model", pyfunc_files(dumps(linear())))
    loaded, rows = mlflow.pyfunc.load_model(store / "model", suppress_warnings=True), loans(100)
    with pytest.raises(ValueError, match=r"^The rows lack the column 'job'\.$"):
        loaded.predict(rows.drop(columns="job"))
    # `spark_udf` gives unnamed arguments the signature's names, and fills the rest with nulls.
    names = loaded.metadata.get_input_schema().input_names()
    for passed in (rows.iloc[:, :3], rows.drop(columns="job"), rows):
        by_order = dict(zip(names, (passed[name] for name in passed), strict=False))
        with pytest.raises(ValueError, match=r"udf\(struct"):
            loaded.predict(pd.DataFrame(by_order, columns=names))

    def labels(frame):  # MLflow wraps it as a pyfunc, so that ours is called under `evaluate`
        return loaded.predict(frame)["decision"].to_numpy()

    options = {"targets": "repaid", "model_type": "classifier", "evaluators": "classifier"}
    with mlflow.start_run(new_run(open_store(create=True))):
        accuracy = mlflow.models.evaluate(labels, rows, **options).metrics["accuracy_score"]
    assert accuracy == pytest.approx(np.mean(linear().predict(rows)[0] == rows["repaid"]))


def test_a_group_by_ranges_keeps_its_notation_and_is_refused_by_position():
    derive = {"pay": {"column": "income", "cases": {"low": {"max": 4e4}}, "otherwise": "high"}}
    options = {"decimal": "comma", "missing": ["Exempt", "-999"], "derive": derive}
    sex, pay = prepared(spelt(), sensitive=["sex", "pay"], **options).schema.groupings
    assert pay.assign({"income": ["41.000", "39.000", 41_000, -999]}).tolist() == [1, 0, 1, -1]
    rows = pd.DataFrame({"sex": ["Male", "Other", "Female"]}, index=[7, 0, 1])
    with pytest.raises(CellError, match=r"Row 2.*not trained on 'Other'"):
        sex.assign_known(rows)


def test_a_polars_frame_tunes_as_a_pandas_one():
    assert prepared(pl.from_pandas(facts())).schema == prepared(facts()).schema


def test_a_name_s_case_and_spacing_do_not_count():
    frame = spelt().rename(columns={"income": " Income "})
    np.testing.assert_array_equal(tuned().predict(frame)[1], tuned().predict(spelt())[1])


@pytest.mark.parametrize(
    ("column", "change", "cause"),
    [
        ("rate", lambda text: text.removesuffix("%"), "tuned on per cents"),
        ("rate", lambda text: float(text.removesuffix("%")), "tuned on per cents"),
        ("term", lambda text: "3 years", "expected a number in 'month'"),
        ("hours", "{}%".format, "with no unit"),
    ],
)
def test_a_number_in_another_unit_is_refused(by_file, column, change, cause):
    frame = spelt().head(3)
    frame[column] = frame[column].map(change)
    with pytest.raises(CellError, match=f"Row 1, column '{column}'.*{cause}"):
        tuned().predict(frame)
    with pytest.raises(InputError, match=f"Line 2, column '{column}'.*{cause}"):
        by_file(tuned(), frame)


def test_another_currency_is_refused():
    with pytest.raises(CellError, match="'income': expected a number in '€'"):
        tuned("euros").predict(spelt("dollars"))


def test_a_file_that_shows_the_other_notation_stops_until_told(by_file):
    frame, expected = spelt(date="%m/%d/%Y"), tuned().predict(spelt())[1]
    with pytest.raises(InputError, match=r"'opened'.*tuned with 'dmy'.*--date-order"):
        by_file(tuned(), frame)
    np.testing.assert_array_equal(by_file(tuned(), frame, date_order="mdy"), expected)
    frame = spelt("commas")
    frame.loc[0, "income"] += ".00"
    with pytest.raises(InputError, match=r"Line 3, column 'income'.*--decimal"):
        by_file(tuned(), frame)
    np.testing.assert_array_equal(by_file(tuned(), frame, decimal="point"), expected)


def test_a_missing_value_code_is_known_in_any_spelling():
    frame = plain().iloc[[0] * 4].assign(score=[None, " exempt", -999, "-999,0"])
    assert len(set(tuned().predict(frame)[1])) == 1


def test_the_model_says_which_values_it_did_not_know():
    frame = plain().head(3).assign(job=["care", "pilot", None], hours=[None, 38, 40], score=None)
    found = unknown_values(tuned(), frame, tuned().inputs(frame))
    assert {
        each.column: (each.rows.tolist(), each.treatment)
        for each in found
        if each.column != "debts"
    } == {
        "hours": ([0], IMPUTED),
        "job": ([1, 2], UNSEEN),
    }


@pytest.mark.parametrize("is_format_1", [False, True])
def test_trees_take_the_median_for_a_null_that_training_never_met(is_format_1):
    frame = loans(1000)
    schema, encoder, sample = encoded(frame)
    params = LightGBM.defaults | {"lightgbm_trees": 20}
    trees = LightGBM().fit(Task(sample.features, sample.labels), params)
    model = Model("baseline", schema, encoder, Threshold(trees))
    if is_format_1:
        unfilled = Encoder(tuple(replace(each, fill=None) for each in encoder.features))
        model = with_fills(replace(model, encoder=unfilled), [trees])
    income, debts = model.encoder.features[:2]
    assert income.fill == pytest.approx(frame["income"].median(), rel=0.03)
    assert debts.fill is None  # its trees learnt what a missing value means
    null, median, zero = model.predict(frame.iloc[[0] * 3].assign(income=[None, income.fill, 0]))[1]
    assert null == median != zero
