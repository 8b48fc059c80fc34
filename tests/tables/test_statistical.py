"""The files of SAS, SPSS and Stata."""

import struct
from datetime import date

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from fairops.errors import InputError
from fairops.model.column import Column
from fairops.tables.missing import blank_missing
from fairops.tables.parsing import ColumnParser
from fairops.tables.provenance import provenance
from fairops.tables.reading import read_table
from tests.population.helpers import prepared
from tests.support import loans

WRITERS = {
    "t.sas7bdat": pyreadstat.write_sas7bdat,
    "v5.xpt": lambda frame, path: pyreadstat.write_xport(frame, path, file_format_version=5),
    "v8.xpt": pyreadstat.write_xport,
    "t.sav": pyreadstat.write_sav,
    "t.zsav": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "t.dta": pyreadstat.write_dta,
}


def stata(tmp_path, columns, **labels):
    pd.DataFrame(columns).to_stata(tmp_path / "t.dta", write_index=False, value_labels=labels)
    return read_table(tmp_path / "t.dta")


@pytest.mark.parametrize("name", WRITERS)
def test_text_dates_and_zeros_come_back(tmp_path, name):
    stored = {"pay": [0, 1.5, np.nan], "city": ["Zürich", "東京", ""], "day": date(2024, 2, 1)}
    WRITERS[name](pd.DataFrame(stored), tmp_path / name)
    table = read_table(tmp_path / name)
    np.testing.assert_array_equal(table["pay"], stored["pay"])
    assert table["city"].tolist() == stored["city"]
    assert table["day"].tolist() == ["2024-02-01"] * 3


def test_a_portable_file_opens(tmp_path):
    pyreadstat.write_por(pd.DataFrame({"PAY": [0, 1.5]}), tmp_path / "t.por")
    assert read_table(tmp_path / "t.por", ["pay"])["pay"].tolist() == [0, 1.5]


def test_a_transport_file_keeps_short_last_records_and_windows_text(tmp_path):
    path = tmp_path / "t.xpt"
    WRITERS["v5.xpt"](
        pd.DataFrame({"n": np.arange(200.0), "note": ["caf#noir"] + [""] * 199}), path
    )
    path.write_bytes(content := path.read_bytes().replace(b"caf#", "café".encode("cp1252")))
    table = read_table(path)
    assert (table["n"].tolist(), table["note"].iloc[0]) == (list(range(200)), "cafénoir")
    for damaged, cause in ((content[:-30], "cut short"), (content + content[240:], "2 tables")):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=cause):
            read_table(path)


def test_a_row_that_sas_deleted_stays_deleted(tmp_path):
    path = tmp_path / "t.sas7bdat"
    frame = pd.DataFrame({"name": [letter * 90 for letter in "abc"]})
    pyreadstat.write_sas7bdat(frame, path, row_compress=True)
    content = bytearray(path.read_bytes())
    # SAS counts such rows after the table's length, and marks each one's pointer 5 in place of 4.
    content[content.index(struct.pack("<QQ", 90, 3)) + 16] = 1
    pointer = b"\4\1" + bytes(6)
    content[content.index(pointer, content.index(pointer) + 1)] = 5
    path.write_bytes(content)
    assert read_table(path)["name"].str[0].tolist() == ["a", "c"]


@pytest.mark.parametrize(
    ("name", "form", "number"),
    [
        ("t.dta", "%tdDD/NN/CCYY", 23_376),
        ("t.dta", "%tcDDmonCCYY_HH:MM", 23_376 * 86_400_000),
        ("t.dta", "%tw", 64 * 52),
        ("t.dta", "%tm", 64 * 12),
        ("t.dta", "%tq", 64 * 4),
        ("t.dta", "%th", 64 * 2),
        ("t.dta", "%ty", 2024),
        ("t.sas7bdat", "MONYY7.", 23_376),
        ("t.sas7bdat", "DATE9.", 23_376),
        ("t.sas7bdat", "YYMMDDN8.", 23_376),
        ("t.sas7bdat", "DTDATE9.", 23_376 * 86_400),
        ("v8.xpt", "DTMONYY7.", 23_376 * 86_400),
        ("t.sas7bdat", "DATETIME22.3", 23_376 * 86_400),
        ("t.sav", "MOYR8", (date(2024, 1, 1) - date(1582, 10, 14)).total_seconds()),
    ],
)
def test_a_date_in_any_format_is_a_date(tmp_path, name, form, number):
    frame = pd.DataFrame({"day": [number, np.nan], "n": [1, 2]})
    WRITERS[name](frame, tmp_path / name, variable_format={"day": form})
    assert read_table(tmp_path / name)["day"].fillna("").tolist() == ["2024-01-01", ""]


def test_a_time_of_day_and_a_format_of_the_user_s_own_are_no_dates(tmp_path):
    frame, forms = pd.DataFrame({"at": [23_376, np.nan], "n": 2}), {"at": "TIME8.", "n": "DATEGRP."}
    pyreadstat.write_sas7bdat(frame, tmp_path / "t.sas7bdat", variable_format=forms)
    table = read_table(tmp_path / "t.sas7bdat")
    assert (table["at"].fillna("").tolist(), table["n"].tolist()) == (["06:29:36", ""], [2, 2])


def test_missing_may_name_a_code_or_its_label(tmp_path):
    table = stata(tmp_path, {"age": [*range(20, 60), 99]}, age={99: "Refused"})
    for option in ("age=99", "Refused"):
        column = ColumnParser(blank_missing(table, [option])).column("age", "number")
        np.testing.assert_array_equal(column.coerce([99, "refused", 40]), [np.nan, np.nan, 40])


def test_value_labels_name_the_groups(tmp_path):
    frame = loans(300)
    coded = frame.assign(sex=np.where(frame["sex"] == "Male", 1 + frame.index % 2, 0))
    stata(tmp_path, coded, sex={0: "Female", 1: "Male", 2: "Male"})
    assert prepared(data=tmp_path / "t.dta").hash == prepared(frame).hash


def test_a_label_among_amounts_gives_way_to_its_number(tmp_path):
    stored = {"children": np.arange(71) % 5, "age": np.arange(20, 91), "year": np.arange(71) % 2}
    labels = {"children": {0: "None"}, "age": {90: "90 or older"}, "year": {0: "2010", 1: "2020"}}
    parser = ColumnParser(table := stata(tmp_path, stored, **labels))
    assert list(map(parser.kind, table)) == ["number"] * 3
    for name, numbers in (stored | {"year": 2010 + 10 * stored["year"]}).items():
        np.testing.assert_array_equal(parser.plain(name, "number"), numbers)
    assert [note.split()[0] for note in provenance(table).notes] == ["'children'", "'age'"]
    alone = ColumnParser(stata(tmp_path, {"age": [90]}, age=labels["age"]))
    assert alone.table_as([Column("age", "number")])["age"].tolist() == [90]


def test_a_label_that_says_there_is_no_value_is_no_amount(tmp_path):
    labels = {97: "Exempt", 98: "Unknown", 99: "Refused"}
    table = stata(tmp_path, {"age": [*range(20, 60), *labels]}, age=labels)
    with pytest.raises(InputError, match="add --missing age=Refused"):
        ColumnParser(table).column("age", "number")
    parser = ColumnParser(blank_missing(table, ["Refused", "age=Exempt"]))
    assert parser.plain("age", "number").isna().tolist() == [False] * 40 + [True] * 3
    assert ColumnParser(table).table_as([parser.column("age", "number")])["age"].isna().sum() == 3
