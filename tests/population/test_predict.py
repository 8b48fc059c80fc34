import shutil

import numpy as np
import openpyxl
import pandas as pd
import pytest

from fairops.errors import InputError
from fairops.model.reasons import explain
from fairops.model.unknown import unknown_values
from fairops.tables.deciding import DecidedFile
from fairops.tables.writing import write_table
from fairops.tracking.registry import resolve
from tests.model.cards import applicants, card
from tests.support import LOAN_OPTIONS, run
from tests.tables.test_forms import FORMS, book


@pytest.fixture(scope="module")
def tuned(tmp_path_factory, _empty_database):
    """One store for the module, with an uncertified version."""
    folder = tmp_path_factory.mktemp("tuned")
    (folder / "mlflow.db").write_bytes(_empty_database)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder / 'mlflow.db'}")
        book().to_csv("loans.csv", index=False)
        quick = ["--methods", "baseline", "--learners", "logistic", "--trials", 1, "--jobs", 1]
        assert run("tune", "--data", "loans.csv", *LOAN_OPTIONS, *quick).status == 0
        yield resolve("loans/1", allow_uncertified=True).load()


def predict(file, out, *options):
    return run("predict", "loans/1", file, "--out", out, "--allow-uncertified", *options)


def expected_scores(model, frame):
    return model.predict(frame)[1]


def test_a_row_for_each_row_with_the_kept_columns_as_written(tuned, tmp_path):
    frame = book().drop(columns=["repaid", "sex"]).iloc[::-1, ::-1]
    frame.loc[0, "job"] = "astronaut"
    frame.to_csv(tmp_path / "new.csv", index=False)
    ran = predict(tmp_path / "new.csv", tmp_path / "out.csv", "--keep", "postcode", "--json")
    out = pd.read_csv(tmp_path / "out.csv", dtype={"postcode": str})
    assert list(out) == ["postcode", "decision", "score", "probability"]
    assert out["postcode"].tolist() == frame["postcode"].tolist()
    np.testing.assert_array_equal(out["score"], expected_scores(tuned, frame))
    assert out["decision"].tolist() == np.where(out["score"] >= 0.5, "good", "bad").tolist()
    assert ran.json["favourable_rows"] == (out["decision"] == "good").sum()
    np.testing.assert_array_equal(out["probability"], tuned.decisions(frame).probability)
    assert "In 1 of 600 rows, first on line 601, 'job' is a category that" in ran.stderr
    assert ran.json["notes"][0] in ran.stderr


def test_reasons_are_those_of_the_service(tuned, tmp_path):
    frame = book().head(30)
    frame.to_csv(tmp_path / "new.csv", index=False)
    assert predict(tmp_path / "new.csv", tmp_path / "out.csv", "--reasons").status == 0
    out, found = pd.read_csv(tmp_path / "out.csv"), explain(tuned, frame, tuned.inputs(frame))
    for part, pattern in (("code", r"reason_\d$"), ("text", r"reason_\d_text$")):
        written = [row.dropna().tolist() for _, row in out.filter(regex=pattern).iterrows()]
        assert written == [[getattr(reason, part) for reason in own] for own in found]
    assert all(found)


def test_a_card_gives_whole_points_and_tiers_and_a_refusal_has_no_tier(tmp_path):
    model, frame = card(), applicants(200, seed=1).assign(points=1)
    frame.to_csv(tmp_path / "new.csv", index=False)
    write_table(DecidedFile(model, tmp_path / "new.csv"), tmp_path / "out.csv")
    out, expected = pd.read_csv(tmp_path / "out.csv", dtype=str), model.decisions(frame)
    assert out["points"].tolist() == list(map(str, expected.points))
    assert out["tier"].fillna("None").tolist() == list(map(str, expected.tier))
    with pytest.raises(InputError, match="its own 'points'"):
        DecidedFile(model, tmp_path / "new.csv", ["points"])


@pytest.mark.parametrize(
    ("rows", "change", "expected"),
    [
        (1000, {}, []),
        (5, {}, []),
        (1000, {"income": 9000}, ["decided favourably, against", "The values of 'income' are far"]),
        (1000, {"job": "care"}, ["The values of 'job' are far"]),
    ],
)
def test_a_file_that_is_far_from_training_gets_a_note(tmp_path, rows, change, expected):
    applicants(rows, seed=1).assign(**change).to_csv(tmp_path / "new.csv", index=False)
    write_table(decided := DecidedFile(card(), tmp_path / "new.csv"), tmp_path / "out.csv")
    notes = [note for note in decided.notes if "tuned on" in note]
    assert all(any(words in note for note in notes) for words in expected)
    assert bool(notes) == bool(expected)


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_scores(tuned, name, tmp_path):
    frame = book().head(60)
    FORMS[name](frame, tmp_path / name)
    scores = pd.concat(DecidedFile(tuned, tmp_path / name))["score"]
    np.testing.assert_array_equal(scores, expected_scores(tuned, frame))


def test_a_row_of_blanks_keeps_its_place_and_its_kept_cells(tuned, tmp_path):
    frame = book().head(3).astype(object)
    frame.loc[1] = None
    frame.to_csv(tmp_path / "new.csv", index=False)
    out = pd.concat(decided := DecidedFile(tuned, tmp_path / "new.csv", ["loan_id"]))
    assert any("first on line 3, every cell is blank" in note for note in decided.notes)
    assert out["loan_id"].tolist() == ["L00000", "", "L00002"]
    np.testing.assert_array_equal(out["score"], expected_scores(tuned, frame))


def test_a_workbook_that_cannot_be_written_names_the_cause(tmp_path):
    with pytest.raises(InputError, match="Row 2 has a text of over"):
        write_table(pd.DataFrame({"note": ["", "x" * 40_000]}), tmp_path / "out.xlsx")

    def blocks():  # the folder goes while the rows are being decided
        yield pd.DataFrame({"n": [1]})
        shutil.rmtree(tmp_path / "gone")

    (tmp_path / "gone").mkdir()
    with pytest.raises(InputError, match=r"Cannot write .*out\.xlsx: No such file"):
        write_table(blocks(), tmp_path / "gone" / "out.xlsx")


def test_a_file_with_no_rows_gives_a_header(tuned, tmp_path):
    book().head(0).to_csv(tmp_path / "none.csv", index=False)
    assert predict(tmp_path / "none.csv", tmp_path / "out.csv").status == 0
    assert (tmp_path / "out.csv").read_text().split() == ["decision,score,probability"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text.replace("hours", "huors"), "no column 'hours'. Did you mean 'huors'"),
        (lambda text: "Title\n\n" + text.replace("True", "maybe", 1), "column 'owner'"),
        (lambda text: "Title\n\n" + text.replace("L00001,", "L00001,x"), "Line 5, column 'income'"),
    ],
)
def test_a_bad_file_leaves_the_last_output_whole(tuned, tmp_path, change, cause):
    (tmp_path / "new.csv").write_text(change(book().to_csv(index=False)), encoding="utf-8")
    (tmp_path / "out.csv").write_text("yesterday")
    ran = predict(tmp_path / "new.csv", tmp_path / "out.csv")
    assert ran.status == 2
    assert cause in ran.stderr
    assert (tmp_path / "out.csv").read_text() == "yesterday"


def test_the_input_is_never_overwritten(tuned, tmp_path):
    book().to_csv(tmp_path / "new.csv", index=False)
    before = (tmp_path / "new.csv").read_bytes()
    (tmp_path / "link.csv").symlink_to(tmp_path / "new.csv")
    for out in ("new.csv", "link.csv", "out.docx", "absent/out.csv"):
        assert predict(tmp_path / "new.csv", tmp_path / out).status == 2
    assert (tmp_path / "new.csv").read_bytes() == before


def test_an_uncertified_version_needs_the_flag(tuned, tmp_path):
    ran = run("predict", "loans/1", "loans.csv", "--out", tmp_path / "out.csv")
    assert ran.status == 4
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("name", ["out.csv.gz", "out.parquet"])
def test_a_file_of_several_blocks_is_decided_as_one(tmp_path, name):
    model, frame = card(), applicants(45_000, seed=1).assign(key=range(45_000))
    frame.loc[[30_000, 44_000], "job"] = "pilot"
    frame.to_parquet(tmp_path / "new.parquet")
    write_table(decided := DecidedFile(model, tmp_path / "new.parquet", ["key"]), tmp_path / name)
    out = (pd.read_parquet if name == "out.parquet" else pd.read_csv)(tmp_path / name)
    decisions, scores, _ = expected = model.decisions(frame)
    assert out["key"].tolist() == frame["key"].tolist() and out["decision"].tolist() == decisions
    assert out["points"].tolist() == expected.points.tolist()
    assert decided.favoured == (scores >= 0.5).sum()
    [jobs] = [
        own.rows for own in unknown_values(model, frame, model.inputs(frame)) if own[0] == "job"
    ]
    assert any(
        f"In {len(jobs):,} of 45,000 rows, first on row {jobs[0] + 1}," in n for n in decided.notes
    )


def test_a_kept_column_cannot_hide_the_score(tuned, tmp_path):
    with pytest.raises(InputError, match="its own 'score'"):
        DecidedFile(tuned, tmp_path / "any.csv", ["score"])


def test_formulas_stay_text_and_labels_stay_whole(tmp_path):
    harmless, formulas = (
        ["-1", ">50K", "+", "-1.5e3", "01234"],
        ["=1+1", "@SUM(A1)", "-2+3", "{=1}"],
    )
    table = pd.DataFrame({"=name": harmless + formulas, "decision": -1})
    for name in ("out.csv", "out.tsv.gz", "out.parquet", "out.xlsx"):
        write_table(table, tmp_path / name)
    marked = [*harmless, "'=1+1", "'@SUM(A1)", "'-2+3", "{=1}"]
    for name, separator in (("out.csv", ","), ("out.tsv.gz", "\t")):
        written = pd.read_csv(tmp_path / name, sep=separator, dtype=str).to_dict("list")
        assert written == {"'=name": marked, "decision": ["-1"] * 9}
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), table)
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [(c.value, c.data_type) for c in cells] == [(v, "s") for v in ["=name", *table["=name"]]]
    assert len(list(tmp_path.iterdir())) == 4


def test_kept_cells_are_not_respelt(tuned, tmp_path):
    frame = book().head(2)
    frame.assign(ref=["12,0", "007"]).to_csv(tmp_path / "new.csv", sep=";", index=False)
    frame.assign(ref=[1.234, 12]).to_excel(tmp_path / "new.xlsx")
    for name, written in (("new.csv", ["12,0", "007"]), ("new.xlsx", ["1.234", "12"])):
        assert pd.concat(DecidedFile(tuned, tmp_path / name, ["ref"]))["ref"].tolist() == written
