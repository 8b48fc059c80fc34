import json
import re
import shlex
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

from fairops.errors import InputError
from fairops.model import file
from fairops.model.groups import Attribute
from fairops.population.grouping import assign_groups
from fairops.population.labels import read_labels
from fairops.population.twins import likely_twins
from fairops.tables.parsing import ColumnParser
from fairops.tables.reading import as_table
from tests.population.helpers import group_sizes, prepared
from tests.population.test_groups_and_labels import with_groups
from tests.support import loans

NON_ANSWERS = (
    *("Decline To Self Identify", "Declined", "Prefer not to say", "I don\u2019t wish to answer"),
    *("Not Available", "Sex Not Available", "XNA", "Unknown/Invalid", "Not stated", "Undisclosed"),
    *("Information not provided by applicant in mail, Internet, or telephone application",),
    *("Refused", "No response", "Choose not to disclose", "Not specified", "Don't know"),
)
REAL_GROUPS = (
    *("Not Hispanic or Latino", "I am not a protected veteran", "No disability", "None", "Other"),
    *("Non-binary", "Prefer to self-describe", "Two or more races", "Unmarried", "Other/Unknown"),
    *("I do not have a disability", "No", "X"),
)


def merges_in(message):
    return [shlex.split(flag)[0] for flag in re.findall(r"--merge ('[^']*')", message)]


def test_non_answers_are_unknown_and_listed():
    dataset = prepared(with_groups(**dict.fromkeys(NON_ANSWERS + REAL_GROUPS, 12)))
    assert set(group_sizes(dataset)) == set(REAL_GROUPS)
    (coverage,) = dataset.coverage
    assert coverage.unknown_rows == 12 * len(NON_ANSWERS)
    assert len(set(coverage.unknown_spellings) & set(NON_ANSWERS)) == 12


def test_a_rule_from_before_non_answers_were_known_reads_them_as_it_did():
    assert Attribute("sex", "sex").keys(["Declined", "NA"]).tolist() == ["declined", None]


def test_a_kept_spelling_is_a_group_for_new_rows_too():
    frame = with_groups(W=200, NA=100, Declined=50, **{"N/A": 20, "": 20})
    assert "'NA'" in prepared(frame).caveats[0]
    dataset = prepared(frame, keep_group=["sex=NA", "Sex=declined"])
    assert group_sizes(dataset) == {"Declined": 50, "NA": 100, "W": 200}
    new = ColumnParser(as_table(pd.DataFrame({"sex": [" na", "n/a", None, "w", "Z"]})))
    assert assign_groups(new, dataset.schema.groupings).codes.ravel().tolist() == [1, -1, -1, 2, -2]


def test_twins_are_named_and_can_be_merged():
    frame = with_groups(M=100, Male=200, F=50, Female=200)
    assert set(prepared(frame).coverage[0].twins) == {("sex", "M", "Male"), ("sex", "F", "Female")}
    dataset = prepared(frame, merge=["sex=m=>Male", "sex=F=>Female", "sex=W=>Female"])
    assert group_sizes(dataset) == {"Female": 250, "Male": 300}
    assert dataset.notes[0] == "--merge names 'W' for 'sex', and no row has it."


@pytest.mark.parametrize(
    ("rare", "common", "are_twins"),
    [
        ("Asain", "Asian", True),
        ("African-American", "African American", True),
        ("Black", "Black or African American", True),
        ("Woman", "Female", True),
        (">50K.", ">50K", True),
        ("<=50K", ">50K", False),
        ("Male", "Female", False),
        ("A-", "A+", False),
        ("Latino", "Not Hispanic or Latino", False),
        ("Group A", "Group B", False),
        ("1.5", "15", False),
    ],
)
def test_likely_twins(rare, common, are_twins):
    assert likely_twins({common: 100, rare: 10}) == [(rare, common)] * are_twins


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"merge": "job=a=>b"}, "name of a label or a group"),
        ({"merge": "sex=M"}, "takes COL=A=>B"),
        ({"keep_group": "repaid=NA"}, "name of a group"),
    ],
)
def test_an_entry_that_would_change_nothing_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        prepared(loans(100), **options)


def test_the_pool_is_not_mistaken_for_a_group_called_other():
    (coverage,) = prepared(with_groups(a=300, Other=200, b=12, c=3), pool_below=0.05).coverage
    assert (coverage.pool, coverage.pooled) == ("small groups (pooled)", ("b",))
    assert (coverage.pooled_groups, coverage.pooled_rows) == (2, 15)


@pytest.mark.parametrize(("given", "favourable"), [("good", "good"), ("bad", "good"), ("no", "no")])
def test_one_value_beside_blanks_is_refused_with_a_mend_that_works(given, favourable):
    frame = loans(300).assign(repaid=[given] * 100 + [""] * 200)
    with pytest.raises(InputError) as refusal:
        read_labels(frame, "repaid", favourable, need_both=False)
    dataset = prepared(frame, favourable=favourable, merge=merges_in(str(refusal.value)))
    assert dataset.held_out.labels.sum() == (100 if given == favourable else 200)


def test_both_mends_for_a_label_s_twins_keep_every_favourable_row():
    frame = loans(400).assign(
        repaid=np.repeat([">50K", "<=50K", ">50K.", "<=50K."], [90, 200, 40, 70])
    )
    with pytest.raises(InputError) as refusal:
        prepared(frame, favourable=">50K")
    merged = prepared(frame, favourable=">50K", merge=merges_in(str(refusal.value)))
    outcome = {"column": "repaid", "cases": {"good": [">50K", ">50K."]}, "otherwise": "bad"}
    recipe = {"target": "outcome", "derive": {"outcome": outcome}}
    derived = prepared(frame, **recipe)
    assert merged.held_out.labels.sum() == derived.held_out.labels.sum() == 130
    assert derived.notes[0] == "In outcome, `otherwise` gives 'bad' to: '<=50K', '<=50K.'."

    recipe["derive"]["outcome"]["cases"]["good"] = [">50K"]
    with pytest.raises(InputError, match=r"`otherwise` would make '>50K\.' 'bad'"):
        prepared(frame, **recipe)


def wide(text):
    return "".join(chr(ord(letter) + 0xFEE0) for letter in text)


def test_wide_letters_are_the_same_group_and_label():
    frame = loans(400)
    typed = frame.copy()
    typed.loc[::3, ["sex", "repaid"]] = typed.loc[::3, ["sex", "repaid"]].map(wide)
    dataset = prepared(typed)
    assert group_sizes(dataset) == frame["sex"].value_counts().to_dict()
    assert dataset.held_out.labels.sum() == (frame["repaid"] == "good").sum()


@pytest.mark.parametrize("name", ["format-1/decoupled", "format-2/decoupled", "format-2/plugin"])
def test_a_stored_model_still_tells_apart_the_spellings_that_it_stored(name):
    """Some of its categories and groups are renamed to what is now another's spelling."""
    renamed = {"clerk": wide("care"), "sales": ".50", "trade": "0.5", "male": wide("female")}

    def respelt(text):
        for old, new in renamed.items():
            text = re.sub(f'"{old}"', f'"{new}"', text, flags=re.I)
        return text

    path = Path(__file__).parents[1] / "model" / "stored" / f"{name}.zip"
    with ZipFile(path) as stored, ZipFile(content := BytesIO(), "w") as copy:
        for member in stored.namelist():
            part = stored.read(member)
            copy.writestr(member, respelt(part.decode()) if member == "model.json" else part)
    rows = json.loads(respelt((path.parent / "rows.json").read_text()))
    assert set(renamed.values()) <= {*rows["job"], *rows["sex"]}
    expected = json.loads((path.parent / "answers.json").read_text())[path.stem]["scores"]
    model = file.loads(content.getvalue())
    for opened in (model, file.loads(file.dumps(model))):
        assert opened.predict(rows)[1] == pytest.approx(expected, abs=1e-8)


def test_a_category_is_shown_as_ten_people_or_more_wrote_it():
    firms = ["Straße AG"] * 150 + ["STRASSE  ag"] * 50 + ["Lone Ltd"] * 9 + ["lone LTD"] * 9
    dataset = prepared(loans(400).assign(firm=firms + ["care"] * 182))
    [column] = (column for column in dataset.schema.features if column.name == "firm")
    assert column.spellings == ("Straße AG",)
    assert [column.as_written(key) for key in ("strasse ag", "care")] == ["Straße AG", "care"]
