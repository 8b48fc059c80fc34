"""Files as other programs save them, and values that stand for none."""

from datetime import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from fairops.errors import InputError
from fairops.tables.kinds import guess_kind
from fairops.tables.missing import blank_missing
from fairops.tables.parsing import ColumnParser
from fairops.tables.provenance import provenance
from fairops.tables.reading import as_table, read_table
from fairops.tables.writing import write_table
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


@pytest.mark.parametrize(
    ("body", "rows"),
    [
        (",,\nx,1,2\n\n,,\n , ,\ny,3,4\n,,\n\n", ["", "x", "", "", "y"]),
        ("x,1,2\n,,\ny,3,4\n,,\nTotal,4,6\n", ["x", "", "y"]),
        ("x,1,2\n,,\ny,3,4\n,,\nSource: the bank,,\n", ["x", "", "y"]),
    ],
)
def test_a_row_of_blanks_keeps_its_place_only_when_asked_for(tmp_path, body, rows):
    (tmp_path / "t.csv").write_text(f"a,b,c\n{body}")
    assert read_table(tmp_path / "t.csv", ["a"], blank_rows=True)["a"].tolist() == rows
    pd.DataFrame({"a": [row or None for row in rows]}).to_parquet(tmp_path / "t.parquet")
    for name in ("t.csv", "t.parquet"):
        assert read_table(tmp_path / name, ["a"])["a"].tolist() == ["x", "y"]


def test_a_workbook_s_number_keeps_the_zeros_that_it_is_shown_with(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet, zeros = book.add_worksheet(), book.add_format({"num_format": "00000"})
        sheet.write_row(1, 1, ["a", "b"])
        sheet.write_column(2, 1, [1234, 80331, "12", 1.5], zeros)
        sheet.write_column(2, 2, [1234] * 4, book.add_format({"num_format": "0.00"}))
    table = read_table(tmp_path / "t.xlsx", ["a"])
    assert table.to_dict("list") == {"a": ["01234", "80331", "12", "1.5"], "b": ["1234"] * 4}


def test_a_workbook_is_read_as_it_is_seen(tmp_path):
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
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", ["sex", "pay"])
    assert table["sex"].to_dict() == {4: "F", 5: "F", 6: "M", 7: "M", 8: ""}


@pytest.mark.parametrize("stray", ["XFD1048576", "XFD4", "Z1048576"])
def test_a_stray_cell_that_would_take_gigabytes_is_named(tmp_path, stray):
    book = openpyxl.Workbook()
    book.active["A1"], book.active[stray] = "pay", "x"
    book.save(tmp_path / "t.xlsx")
    column, row = openpyxl.utils.cell.coordinate_from_string(stray)
    with pytest.raises(InputError, match=f"column {column} and row {row}"):
        read_table(tmp_path / "t.xlsx", ["pay"])


def test_a_formula_that_was_saved_without_its_value_is_refused(tmp_path):
    def saved(*rows, engine="openpyxl"):
        table = pd.DataFrame(rows, columns=["name", "pay"])
        with pd.ExcelWriter(tmp_path / "t.xlsx", engine=engine) as writer:
            pd.DataFrame({"About": ["=1+1"]}).to_excel(writer, sheet_name="Notes")
            table.to_excel(writer, sheet_name="Pay", index=False)
        return read_table(tmp_path / "t.xlsx", ["pay"])

    for engine in ("openpyxl", "xlsxwriter"):  # one stores no value, and the other 0
        with pytest.raises(InputError, match="formula in B3 was saved without its value"):
            saved(["a", 1], ["b", "=B2*2"], engine=engine)
        assert len(saved(["a", 1], ["b", 2], ["Total", "=B2+B3"], engine=engine)) == 2
    with pytest.raises(InputError, match="formula in A3"):
        saved(["a", 1], ["=A2", "=B2"])
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "pay")
        sheet.write_formula("A2", "=1-1", value=0)
        sheet.write_formula("A3", "=1+1", value=2)
    assert read_table(tmp_path / "t.xlsx", ["pay"])["pay"].tolist() == ["0", "2"]


def test_whole_numbers_and_an_index_are_copied_as_stored(tmp_path):
    ids, small = [2**53, 2**53 + 1, None], [7, None, 8]
    frame = pd.DataFrame(
        {"id": ids, "branch": small}, pd.RangeIndex(5, 11, 2, name="loan"), dtype="Int64"
    )
    frame.to_parquet(tmp_path / "t.parquet")
    for table in (read_table(tmp_path / "t.parquet"), as_table(frame.astype(object))):
        assert table["id"].nunique() == 2
        np.testing.assert_array_equal(table["branch"], [7, np.nan, 8])
    kept = read_table(tmp_path / "t.parquet", verbatim=True)
    for name in ("out.parquet", "out.csv", "out.xlsx"):
        write_table(kept, tmp_path / name)
    stored = {"id": ids, "branch": small, "loan": [5, 7, 9]}
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == stored
    assert (tmp_path / "out.csv").read_text().split()[1:] == [
        f"{2**53},7,5",
        f"{ids[1]},,7",
        ",8,9",
    ]
    assert openpyxl.load_workbook(tmp_path / "out.xlsx").active["A3"].value == str(ids[1])


def test_a_frame_s_text_is_the_same_in_any_type():
    cells = pd.Series([" a", None, "b ", "a"])
    for dtype in ("str", "string", "category", object):
        table = as_table(pd.DataFrame({"x": cells.astype(dtype), "y": cells.astype(dtype)[1:2]}))
        pd.testing.assert_extension_array_equal(table["x"].array, cells.str.strip().array)
        assert table["y"].isna().all()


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
