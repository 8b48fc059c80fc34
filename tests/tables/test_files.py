"""Files as other programs save them, and values that stand for none."""

import struct
from datetime import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fairops.errors import InputError
from fairops.tables.missing import blank_missing
from fairops.tables.parsing import ColumnParser, guess_kind
from fairops.tables.provenance import provenance
from fairops.tables.reading import as_table, read_table
from tests.population.helpers import feature, kinds, prepared
from tests.support import loans

TABLE = "a,b,c,d\nx,1,2,3\ny,4,5,6\n"


@pytest.mark.parametrize(
    ("end", "note"),
    [
        ("\n\nSum lent: 1234500\nPrinted on May 5, 2024\n", "lines 6 to 7, a footer"),
        ("(2 rows affected)\n", "line 4, a footer"),
        ("Source: the loan book,,,\n", "line 4, a footer"),
        (",,,\nConfidential,,,\n", "line 5, a footer"),
        ("Total,5,,9\n", "line 4, a row of totals"),
    ],
)
def test_a_footer_is_skipped_with_a_note(tmp_path, end, note):
    (tmp_path / "t.csv").write_text(TABLE + end)
    table = read_table(tmp_path / "t.csv", ["a"])
    assert table["a"].tolist() == ["x", "y"]
    assert note in provenance(table).notes[0]


@pytest.mark.parametrize("end", ["New York,,,\n", "\nz,7,,\n", "total,1,1,1\nTotal,2,2,2\n"])
def test_a_last_row_that_is_nearly_empty_or_oddly_named_stays(tmp_path, end):
    (tmp_path / "t.csv").write_text(TABLE + end)
    assert len(read_table(tmp_path / "t.csv", ["a"])) == 2 + len(end.strip().splitlines())


def test_text_is_unicode_where_it_can_be(tmp_path):
    for encoding, name in (
        ("utf-8", "Ã©§"),
        ("utf-16", "Тани"),
        ("cp1252", "Müß€"),
        ("utf-8", "é"),
    ):
        (tmp_path / "t.csv").write_text("a,b\n" + "x,1\n" * 500 + f"{name},2\n", encoding)
        assert read_table(tmp_path / "t.csv", ["a"])["a"].iloc[-1] == name


@pytest.mark.parametrize("stray", [None, "XFD1048576", "XFD4"])
def test_a_workbook_is_read_as_it_is_seen(tmp_path, stray):
    book = openpyxl.Workbook()
    old, sheet = book.active, book.create_sheet()
    for row in (["sex", "pay", "extra"], ["old", 0, 0]):
        old.append(row)
    old.sheet_state, book.active = "hidden", 1
    rows = [["Pay", None], ["sex", "pay"], ["F", 1], [None, 2], ["M", 3], [None, 4], [None, 5]]
    for number, row in enumerate(rows, 2):
        for letter, value in zip("CD", row, strict=True):
            sheet[f"{letter}{number}"] = value
    for cells in ("C2:D2", "C4:C5", "C6:C7"):
        sheet.merge_cells(cells)
    if stray:
        sheet[stray] = "x"
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", ["sex", "pay"])
    assert table["sex"].to_dict() == {4: "F", 5: "F", 6: "M", 7: "M", 8: ""}


def test_typed_values_are_never_respelt(tmp_path):
    stored = {
        "ratio": pa.array([Decimal("1.234"), None], pa.decimal128(10, 3)),
        "text": ["3,5", "1.234"],
        "ends": pa.array([datetime(9999, 12, 31), datetime(2024, 1, 2)], pa.timestamp("us")),
    }
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.table(stored), tmp_path / "t.parquet", **options)
    parser = ColumnParser(read_table(tmp_path / "t.parquet"))
    np.testing.assert_array_equal(parser.plain("ratio", "number"), [1.234, np.nan])
    assert parser.plain("text", "number").tolist() == [3.5, 1234]
    assert parser.plain("ends", "date").tolist() == ["9999-12-31", "2024-01-02"]
    mixed = ColumnParser(as_table(pd.DataFrame({"a": [1.234, "1.234"]})), "comma")
    assert mixed.plain("a", "number").tolist() == [1.234, 1234]


def test_a_small_parquet_file_that_holds_gigabytes_is_refused_unread(tmp_path):
    repeated = pa.DictionaryArray.from_arrays(np.zeros(80_000, np.int32), ["x" * 100_000])
    pq.write_table(pa.table({"a": repeated}), tmp_path / "t.parquet", store_schema=False)
    with pytest.raises(InputError, match="over 4 GiB"):
        read_table(tmp_path / "t.parquet")


def test_arff_as_its_format_says(tmp_path):
    (tmp_path / "t.arff").write_text(
        "@relation\tr\n@attribute\tsize\tinteger\n@attribute code {10,20,99}\n"
        "@attribute 'opened on' date \"dd/MM/yyyy\"\n@attribute seen DATE\n@attribute note string\n"
        "@data\n1.5\t10\t01/02/2024\t2024-03-04T05:06:07\t'a\tb'\n2, 99, ?, ?, c\n"
    )
    parser = ColumnParser(table := read_table(tmp_path / "t.arff"))
    assert list(map(parser.kind, table)) == ["number", "category", "date", "date", "category"]
    assert table["size"].tolist() == [1.5, 2]
    assert parser.plain("opened on", "date").iloc[0] == "2024-02-01"
    assert table["note"].tolist() == ["a\tb", "c"]


def test_stata_with_its_value_labels(tmp_path):
    frame = loans(300)
    coded = frame.assign(sex=(frame["sex"] == "Male").astype("int8"))
    labels = {"sex": {0: "Female", 1: "Male"}}
    coded.to_stata(tmp_path / "t.dta", write_index=False, value_labels=labels)
    assert prepared(data=tmp_path / "t.dta").hash == prepared(frame).hash


def test_a_sas_transport_file_keeps_its_zeros(tmp_path):
    def header(name, digits="0" * 30):
        return f"HEADER RECORD*******{name:8}HEADER RECORD!!!!!!!{digits}"

    def padded(line):
        return line + b" " * (-len(line) % 80)

    stamp = "01JAN24:00:00:00"
    lines = [
        *(header("LIBRARY"), f"{'SAS     SAS     SASLIB  9.4':64}{stamp}", stamp),
        *(header("MEMBER", "000000000000000001600000000140"), header("DSCRPTR")),
        *(f"{'SAS     T       SASDATA 9.4':64}{stamp}", stamp),
        header("NAMESTR", "000000000100000000000000000000"),
    ]
    variable = struct.pack(">hhhh8s", 1, 0, 8, 1, b"PAY     ").ljust(140, b"\0")
    values = bytes.fromhex("4118000000000000") + bytes(8)  # 1.5 and 0 in IBM's floating point
    parts = [*map(str.encode, lines), variable, header("OBS").encode(), values]
    (tmp_path / "t.xpt").write_bytes(b"".join(map(padded, parts)))
    assert read_table(tmp_path / "t.xpt", ["pay"])["pay"].tolist() == [1.5, 0]


@pytest.mark.parametrize("every", [1.5, 30])
def test_a_word_among_numbers_is_refused_with_the_option_that_mends_it(every):
    frame = loans(600).astype({"income": object})
    exempt = np.arange(0, 600, every).astype(int)
    frame.loc[exempt, "income"] = "Not asked"
    with pytest.raises(InputError, match="add --missing 'income=Not asked'"):
        prepared(frame)
    dataset = prepared(frame, missing="income=Not asked", evidence="sealed")
    assert np.flatnonzero(np.isnan(feature(dataset, "income"))).tolist() == exempt.tolist()


def test_a_code_applies_to_its_column_or_to_all():
    table = as_table(pd.DataFrame({"a=b": [99, 1], "c": ["99.0", "XNA"], "d": ["99.000", "x=y"]}))

    def blanks(*options):
        return blank_missing(table, options).isna().to_numpy(int).T.tolist()

    assert blanks("99") == [[1, 0], [1, 0], [0, 0]]
    assert blanks("A=B=99", "c=xna", "x=y") == [[1, 0], [0, 1], [0, 1]]
    assert "no cell" in provenance(blank_missing(table, ["7"])).notes[0]
    with pytest.raises(InputError, match=r"no column 'cc'\. Did you mean 'c'"):
        blanks("cc=99")


@pytest.mark.parametrize(
    ("cells", "cause"),
    [(["93.5%", "54.6"], "per cent sign"), (["$90", "$54", "€70"], r"in '\$', got '€70'")],
)
def test_a_column_in_two_units_is_refused(cells, cause):
    with pytest.raises(InputError, match=f"column 'ltv'.*{cause}"):
        prepared(loans(600).assign(ltv=np.resize(cells, 600)))


def test_months_and_years_are_dates():
    months = pd.date_range("1990-01", periods=300, freq="MS").strftime("%b-%y")
    assert kinds(prepared(loans(300).assign(opened=months)))["opened"] == "date"


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["36 months", "1 month", "60"], "number"),
        (["3 days 04:00:00", "0:30:00"], "number"),
        (["09:00:00", "17:30:00"], "category"),
        (["3 years", "10+ years"], "category"),
        (["4th", "5th"], "category"),
        (["3A", "4A"], "category"),
        ([*map(str, range(250, 350)), *(f"V{n}" for n in range(6))], "category"),
    ],
)
def test_which_text_is_an_amount(cells, kind):
    assert guess_kind(pd.Series(cells * 10)) == kind
