"""One table, saved in many ordinary ways."""

import numpy as np
import pandas as pd
import pytest

from fairops.tracking.registry import resolve
from tests.population.helpers import assert_same_rows, kinds, prepared
from tests.support import LOAN_OPTIONS, loans, run


def book(rows=600):
    frame, rng = loans(rows), np.random.default_rng(1)
    frame.insert(0, "loan_id", [f"L{number:05}" for number in range(rows)])
    frame["income"] = (frame["income"] + rng.integers(100, size=rows) / 100).round(2)
    frame["opened"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(
        rng.integers(600, size=rows), "D"
    )
    frame["owner"] = rng.random(rows) < 0.4
    frame["postcode"] = rng.choice(["01234", "20095", "80331"], rows)
    frame["city"] = rng.choice(["Málaga", "Zürich", "San José, CR"], rows)
    frame.loc[::50, "sex"] = None
    return frame


def edited(change, **options):
    def save(frame, path):
        path.write_bytes(change(frame.to_csv(index=False, **options)).encode())

    return save


def csv(**options):
    return lambda frame, path: frame.to_csv(path, **{"index": False} | options)


def untidy(frame, path):
    frame = frame.copy()
    frame.loc[::3, ["sex", "job", "repaid"]] = frame.loc[::3, ["sex", "job", "repaid"]].map(
        lambda text: f" {text.upper()}  ", na_action="ignore"
    )
    frame.rename(columns={"sex": " SEX ", "repaid": "Repaid"}).to_csv(path, index=False)


def european(frame, path):
    swap = str.maketrans(",.", ".,")
    frame = frame.assign(
        income=frame["income"].map(lambda amount: f"{amount:,.2f} €".translate(swap)),
        owner=frame["owner"].map({True: "yes", False: "no"}),
    )
    frame.to_csv(path, sep=";", decimal=",", date_format="%d.%m.%Y", encoding="cp1252", index=False)


def workbook(frame, path):
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame({"About": ["Loans by sex"]}).to_excel(writer, sheet_name="Notes")
        frame.to_excel(writer, sheet_name="Loans", index=False, startrow=3, startcol=1)


def arff(frame, path):
    numeric = frame.select_dtypes("number")
    head = "".join(f"@attribute {n} {'numeric' if n in numeric else 'string'}\n" for n in frame)
    body = frame.to_csv(index=False, header=False, na_rep="?", quotechar="'")
    path.write_text(f"% loans\n@relation loans\n{head}@data\n{body}", encoding="utf-8")


FORMS = {
    "plain.csv": csv(),
    "tabs.tsv.gz": csv(sep="\t", na_rep="NA"),
    "bars.csv.zip": csv(sep="|", na_rep="?", date_format="%m/%d/%Y"),
    "windows.csv": csv(encoding="utf-8-sig", lineterminator="\r\n", quoting=1),
    "unicode.txt": csv(encoding="utf-16", sep="\t", date_format="%d-%b-%Y"),
    "european.csv": european,
    "titled.csv": edited(lambda text: f"Loans by sex,,,\nsex,all\n\n{text},,,,\n   \n"),
    "untidy.csv": untidy,
    "typed.parquet": lambda frame, path: frame.astype({"job": "category"}).to_parquet(path),
    "sheets.xlsx": workbook,
    "openml.arff": arff,
    "indexed.csv.xz": csv(index=True, na_rep="null"),
    "mixed_ends.csv": edited(lambda text: text.replace("\n", "\r\n", 99).replace("e\n", "e\r")),
    "joined.csv": edited(lambda text: text.replace("L00300", text.split("\n")[0] + "\nL00300")),
    "trailing.csv.bz2": lambda frame, path: csv()(frame.assign(**{"": None}), path),
}


@pytest.fixture(scope="module")
def clean():
    return prepared(book())


def test_the_clean_table_has_every_kind(clean):
    assert kinds(clean) == {
        **dict.fromkeys(("income", "debts", "hours"), "number"),
        **dict.fromkeys(("job", "postcode", "city"), "category"),
        "opened": "date",
        "owner": "boolean",
    }


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_dataset(name, clean, tmp_path):
    FORMS[name](book(), tmp_path / name)
    dataset = prepared(data=tmp_path / name)
    assert kinds(dataset) == kinds(clean)
    assert dataset.schema.groupings == clean.schema.groupings
    assert (dataset.hash, len(dataset.notes)) == (clean.hash, len(clean.notes))
    assert_same_rows(dataset.development, clean.development)
    assert_same_rows(dataset.sealed, clean.sealed)
    np.testing.assert_array_equal(dataset.folds, clean.folds)


def test_other_forms_give_the_same_chosen_model_and_count_as_looks(store):
    quick = ["--methods", "baseline", "--learners", "logistic", "--trials", 1, "--jobs", 1]
    scores = set()
    for number, name in enumerate(("european.csv", "typed.parquet", "sheets.xlsx"), 1):
        FORMS[name](book(), store / name)
        options = ["--data", name, "--name", "loans", "--folds", 2, *LOAN_OPTIONS, *quick]
        assert run("tune", *options, "--json").json["looks"] == number
        model = resolve(f"loans/{number}", allow_uncertified=True).load()
        scores.add(model.predict(book())[1].tobytes())
    assert len(scores) == 1


def test_the_hash_follows_the_content_and_not_the_settings(clean):
    frame = book()
    other = prepared(frame[frame.columns[::-1]], drop="job", keep_rows={"hours": {"min": 35}})
    assert other.hash == clean.hash
    for column, value in (("income", 1.0), ("job", "pilot"), ("opened", pd.Timestamp(2020, 1, 1))):
        changed = book()
        changed.loc[599, column] = value
        assert prepared(changed).hash != clean.hash
