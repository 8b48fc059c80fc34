import gzip
from datetime import date
from decimal import Decimal
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairops.errors import CellError, InputError
from fairops.model import coerce, dates, numerals
from fairops.tables import capacity
from fairops.tables.parsing import ColumnParser
from fairops.tables.reading import read_table
from tests.support import run


@pytest.fixture
def read(tmp_path):
    def read(content, expected=("a",), name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, expected, **options)

    return read


def test_rows_know_their_lines(read):
    table = read('Report\n\na,b\n1,"two\nlines"\n--,--\n,\n2,x\n')
    assert table.to_dict("index") == {4: {"a": "1", "b": "two\nlines"}, 8: {"a": "2", "b": "x"}}


@pytest.mark.parametrize("separator", [",", "\t", "|"])
def test_a_long_file_is_read_alike_wherever_its_odd_lines_fall(read, separator):
    """Runs of plain lines are read in blocks: here of 1,000, after the first hundred."""
    header = [f"c{number}" for number in range(200)]
    odd = {
        1099: ['"two\nlines"'],  # straddles two blocks
        1500: [f'"x{separator}""y"""', "  padded "],
        2500: [' "loose" '],
        6100: ["Note: a row"] + [""] * 199,
    }
    skipped = {3500: separator.join(["--"] * 200), 4500: "\ufeff" + separator.join(header)}
    lines, numbers, line = [separator.join(header)], {}, 1
    for at in range(1, 7100):
        cells = odd.get(at, [str(at)])
        lines.append(skipped.get(at) or separator.join(cells + ["1"] * (200 - len(cells))))
        numbers[at], line = line + 1, line + 1 + lines[-1].count("\n")
    table = read("\n".join([*lines, "Source: the bank" + separator * 199]), ["c0"])
    first = {1099: "two\nlines", 1500: f'x{separator}"y"', 2500: "loose", 6100: "Note: a row"}
    expected = {n: first.get(at, str(at)) for at, n in numbers.items() if at not in skipped}
    assert table["c0"].to_dict() == expected
    assert table.loc[numbers[1500], "c1"] == "padded"
    for broken, cause in (("1", "has 1 cell"), ('"1"x' + separator * 199, "opens a quote")):
        with pytest.raises(InputError, match=f"Line 501 {cause}"):
            read("\n".join([*lines[:500], broken, *lines[500:600]]), ["c0"])


def test_spaces_around_quotes_are_not_content(read):
    assert read('a , b\n "x,y" , "z" \n').to_dict("records") == [{"a": "x,y", "b": "z"}]


def test_a_headerless_file_takes_its_names_from_the_pipeline(read):
    expected = [{"a": "1", "b": "x"}, {"a": "2", "b": "y"}]
    for text in ("|a comment\n1, x\n2, y\n", "1 x\n2  y \n"):
        assert read(text, header=["a", "b"]).to_dict("records") == expected


def test_a_misspelt_column_still_finds_the_header(read):
    assert list(read("Title\nx;y;z\n1,5;2;3\n", ["nothing"])) == ["x", "y", "z"]


def test_utf8_stays_utf8_however_odd_its_text(read):
    odd = "§¶†‡¤¦¬±×÷ Тани 凋淮 👩"  # noqa: RUF001
    assert read(f"a,b\n{odd},é\n").iloc[0].tolist() == [odd, "é"]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("a,b\n1,2\n3\n", "t.csv", "Line 3 has 1 cell, but the header has 2"),
        ("a,b\n1,2,3\n", "t.csv", "Line 2 has 3 cells"),
        ('a,b\n1,"x\n2,y\n3,"z"\n', "t.csv", "Line 2 opens a quote"),
        ("a,b,a\n1,2,3\n", "t.csv", "2 columns 'a'"),
        ("a,b,c,a,b,c\n1,2,3,4,2,6\n", "t.csv", "2 columns 'a', 2 columns 'c', whose"),
        ("", "t.csv", "empty"),
        ("\n \n", "t.csv", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "t.csv", "not (a )?text"),
        # The bytes are in the test's id, which must be the same in every worker: no timestamp.
        (gzip.compress(b"a,b\n1,2\n" * 99, mtime=0)[:-12], "t.csv.gz", "ended before"),
        ("a,b\n", "t.parquet", "Parquet"),
        ("a,b\n", "t.xlsx", "format"),
        ("@relation r\n@attribute a {x}\n@data\ny\n", "t.arff", "line 4"),
        ("[]", "t.json", "not JSON"),
        ("a,b,c\n1,2,3\nSource: the bank\n4,5,6\n", "t.csv", "Line 3 has 1 cell"),
        ("a,b,c\nx,2,3\nNew York,5\n", "t.csv", "Line 3 has 2 cells"),
        ("a,b\n" * 99, "t.dta", "Stata"),
        ("a,b\n" * 99, "t.sas7bdat", "SAS"),
        ("a,b\n" * 99, "t.xpt", "SAS"),
        ("a,b\n" * 99, "t.sav", "SPSS"),
        ("@relation\n", "t.arff", "header"),
        ("@relation r\n@attribute a date\n@data\nsoon\n", "t.arff", "date in 'a'"),
    ],
)
def test_a_broken_file_names_its_cause(read, content, name, cause):
    with pytest.raises(InputError, match=f"Cannot read .*{cause}"):
        read(content, name=name)


def test_two_tables_in_one_file_are_not_chosen_between(tmp_path):
    with pd.ExcelWriter(tmp_path / "years.xlsx") as writer, ZipFile(tmp_path / "y.zip", "w") as zip:
        for year in ("2023", "2024"):
            pd.DataFrame({"a": [1], "b": [2]}).to_excel(writer, sheet_name=year, index=False)
            zip.writestr(f"{year}.csv", "a,b\n1,2\n")
    with pytest.raises(InputError, match="'2023' and '2024'"):
        read_table(tmp_path / "years.xlsx", ["a"])
    with pytest.raises(InputError, match="2 files"):
        read_table(tmp_path / "y.zip", ["a"])


def test_input_past_a_limit_is_refused(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="2,001 columns"):
        read(",".join(f"c{n}" for n in range(2001)))
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(capacity.MAX_BYTES + 1)
    with pytest.raises(InputError, match="over 1 GiB"):
        read_table(tmp_path / "huge.csv")
    with pytest.raises(InputError, match="over 10,000,000 rows"):
        read("a\n" + "1\n" * 10_000_200)
    monkeypatch.setattr(capacity, "MAX_BYTES", 10_000)
    with pytest.raises(InputError, match="holds over"):
        read(gzip.compress(b"a,b\n" * 9999), name="t.csv.gz")


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("a;b\n1.234,5;x\n1.234;x\n", [1234.5, 1234]),
        ("a;b\n1.234;0,5\n", [1234]),
        ("a;b\n1.234;0.5\n", [1.234]),
        ("a;b\n1,234;x\n0,5;x\n", [1.234, 0.5]),
        ('a,b\n"1,234",x\n1.234,x\n"12,34,567",x\n', [1234, 1.234, 1234567]),
        (
            'a,b\n"$1,200.50",x\n(30),x\n$ 0.125,x\n\u22124,x\n1 000,x\n',
            [1200.5, -30, 0.125, -4, 1e3],
        ),
        ("a,b\n1e3,x\n-,x\nNone,x\n#DIV/0!,x\n", [1000, np.nan, np.nan, np.nan]),
    ],
)
def test_numbers_as_people_write_them(read, text, numbers):
    np.testing.assert_array_equal(ColumnParser(read(text)).plain("a", "number"), numbers)


def test_a_workbook_tells_its_numbers_from_its_text(tmp_path):
    pd.DataFrame({"a": ["1.234", "0,5"], "b": [1.234, 2]}).to_excel(tmp_path / "t.xlsx")
    parser = ColumnParser(read_table(tmp_path / "t.xlsx", ["a"]))
    assert [parser.plain(name, "number").tolist() for name in "ab"] == [[1234, 0.5], [1.234, 2]]


def test_what_can_be_read_in_two_ways_is_not_guessed(read):
    table = read("a;b\n12;01/02/2024\n1.234;03/04/2024\n")
    with pytest.raises(CellError, match=r"Row 2, column 'a': '1.234' may mean 1.234 or 1234"):
        ColumnParser(table).plain("a", "number")
    with pytest.raises(CellError, match=r"2024-02-01 or 2024-01-02.*--date-order"):
        ColumnParser(table).plain("b", "date")
    told = ColumnParser(table, decimal="comma", date_order="mdy")
    assert told.plain("a", "number").tolist() == [12, 1234]
    assert told.plain("b", "date").tolist() == ["2024-01-02", "2024-03-04"]


@given(st.lists(st.floats(allow_infinity=False), min_size=1))
def test_a_file_and_a_request_give_the_same_number(values):
    texts = [repr(value) for value in values]
    read = ColumnParser(pd.DataFrame({"a": texts})).plain("a", "number")
    np.testing.assert_array_equal(read, coerce.numbers(texts, "a"))
    np.testing.assert_array_equal(read, values)


@given(st.integers(-(10**11), 10**11))
def test_both_marks_read_their_own_spelling(cents):
    text = f"{cents / 100:,.2f}"
    assert numerals.parse(text).values == {"point": cents / 100}
    assert numerals.parse(text.translate(str.maketrans(",.", ".,"))).values == {
        "comma": cents / 100
    }


@given(st.dates(date(1970, 1, 1), date(2060, 1, 1)))
def test_dates_as_people_write_them(day):
    for form in (
        "%Y/%m/%d",
        "%Y%m%d",
        "%d.%m.%Y",
        "%d %B %Y",
        "%b %d, %Y",
        "%d-%b-%y",
        "%FT23:59Z",
        "%d%b%Y:10:30:00",
        "%d-%b-%y 10.30.00.000000 AM",
        "%A, %B %d, %Y",
        "%a, %d %b %Y 10:30:00 EST",
        "%a %b %d 10:30:00 UTC %Y",
        "%Y-%b-%d",
    ):
        assert set(dates.parse(day.strftime(form)).values()) == {day}
    assert dates.parse(day.strftime("%m/%d/%y 3:04 PM"))["mdy"] == day
    for form in ("%b-%y", "%b%y", "%B %Y", "%m-%Y", "%Ym%m", "%Y-%b"):
        assert set(dates.parse(day.strftime(form)).values()) == {day.replace(day=1)}


def test_a_date_with_dots_has_its_day_first_unless_the_user_says_otherwise():
    table = pd.DataFrame({"at": ["03.01.2024", "03.25.2024", "04.30.2024"]})
    parser = ColumnParser(table, date_order="mdy")
    assert parser.kind("at") == "date"
    assert parser.plain("at", "date").tolist() == ["2024-03-01", "2024-03-25", "2024-04-30"]
    column = parser.column("at", "date")
    assert column.coerce(["03.01.2024"]) == column.coerce(["2024-03-01"])
    assert ColumnParser(table[:1]).plain("at", "date").tolist() == ["2024-01-03"]
    with pytest.raises(InputError, match="only with --date-order mdy"):
        ColumnParser(table).plain("at", "date")


def test_a_column_that_a_join_repeated_is_read_once(read):
    table = read("a,b,a,c,b\n1,,1,x,\n2,y,2,z,y\n")
    pd.testing.assert_frame_equal(table, read("a,b,c\n1,,x\n2,y,z\n"))


def test_times_are_ordered_across_zones_and_halves_of_the_day():
    times = [
        "2024-01-02 12:30 AM",
        "2024-01-02T09:00:00+05:30",
        "2024-01-02 4:00",
        "2024-01-02 1:00 PM",
    ]
    moments = ColumnParser(pd.DataFrame({"at": times})).moments("at")
    assert (moments % 86_400 / 3600).tolist() == [0.5, 3.5, 4, 13]


def test_one_coercion_for_every_door():
    assert {coerce.number(value) for value in (40, 40.0, "40", " 40.0 ")} == {40}
    assert {coerce.key(value) for value in (40, 40.0, "40", np.float32(40))} == {"40"}
    assert np.isnan(coerce.number(None))
    assert coerce.key("01234") == "01234"
    assert {coerce.key(value) for value in (0, ".00", "-.0", "0,00", ",00", "\uff10")} == {"0"}
    assert [coerce.key(value) for value in ("-.50", "1,000", "00")] == ["-0.5", "1,000", "00"]


@given(
    st.lists(st.sampled_from([None, np.nan, True, 1, 1.0, "1", "A", "a ", Decimal("1.0")])),
    st.sampled_from([object, "str", "category"]),
    st.sampled_from([1, 600]),
)
def test_a_column_has_the_keys_of_its_cells_however_long_it_is(cells, dtype, times):
    column = pd.Series(cells * times, dtype=object).astype(dtype)
    assert coerce.keys(column, "a").tolist() == [coerce.key(cell) for cell in column]


@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_the_first_bad_cell_of_a_long_column_is_named(dtype):
    with pytest.raises(CellError, match=r"Row 701, column 'a'.*'z'"):
        coerce.numbers(pd.Series(["1", None] * 350 + ["z", "b", "z"], dtype=dtype), "a")


def test_running_out_of_memory_is_a_message(tmp_path, monkeypatch):
    def exhausted(*_, **__):
        return pa.allocate_buffer(2**60)

    (tmp_path / "t.csv").write_text("sex,hired\n")
    monkeypatch.setattr(pc, "utf8_trim_whitespace", exhausted)
    options = ["--decision", "hired", "--favourable", "yes", "--sensitive", "sex"]
    result = run("audit", tmp_path / "t.csv", *options)
    assert "not enough memory" in result.stderr
