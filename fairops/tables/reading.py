"""Reading a table from a file or a data frame. Every command reads through here.

A table's columns are NumPy numbers or booleans, or else text as it was written. Its index says
where each row is in the file, and `attrs["separator"]` is set if the file stored no types.
"""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Collection, Sequence
from os import PathLike
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import arff
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError

from ..errors import InputError, did_you_mean
from ..fairness.rates import Ints
from . import capacity, statistical, typed_files
from .cells import row_numbers
from .numerals import typed_text
from .provenance import provenance, record
from .records import FORMS, HEAD, Layout, fold, from_text, lines_of
from .workbooks import read_workbook

UNNAMED = "Unnamed: "  # pandas' word too, so that a file it saved twice reads alike

_EXACT_FLOATS = 2**53
_NAMED = 40  # columns in a message
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# What the libraries raise on a file that is damaged, or is not what its name says.
_DAMAGE = (
    OSError,
    EOFError,
    UnicodeError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    BadZipFile,
    pa.ArrowException,
    CalamineError,
    arff.ArffException,
    ParseError,
)


def read_table(
    path: str | Path,
    expected: Collection[str] = (),
    *,
    header: Sequence[str] = (),
    verbatim: bool = False,
    blank_rows: bool = False,
) -> pd.DataFrame:
    """Read a file. The `expected` columns identify the header, and are spelt as given.

    `header` names every column of a file that does not. See also `require_named`.
    With `verbatim`, cells stay as they are shown, to be copied and not to be read. A row of blanks
    is nobody, and is left out unless `blank_rows` asks for it.
    """
    file, layout = Path(path).expanduser(), Layout(expected, header, verbatim, blank_rows)
    if "://" in str(path):
        raise InputError("A table must be a local file. Download it first.")
    if file.is_dir():
        raise InputError(f"{path} is a folder. Name the file that holds the table.")
    if not file.exists():
        beside = (neighbour.name for neighbour in file.parent.glob("*"))
        raise InputError(f"There is no file {path}.{did_you_mean(file.name, beside)}")
    try:
        capacity.require_size(file.stat().st_size)
        table = as_table(_read(file, layout), expected, keep_index=True, verbatim=verbatim)
        if not blank_rows and len(blanks := find_blank_rows(table)):  # a typed file's nulls
            table = table.drop(index=table.index[blanks])
        return table
    except MemoryError:  # Arrow's is also one of its own exceptions
        raise
    except (InputError, *_DAMAGE) as error:
        reason = getattr(error, "strerror", None) or str(error)
        raise InputError(f"Cannot read {path}: {reason}") from None


def read_source(
    source: Any, expected: Collection[str] = (), *, blank_rows: bool = False
) -> pd.DataFrame:
    """`read_table` of a path, or `as_table` of a pandas or polars DataFrame."""
    if isinstance(source, str | PathLike):
        path = Path(source) if isinstance(source, PathLike) else source
        return read_table(path, expected, blank_rows=blank_rows)
    return as_table(source, expected)


def as_table(
    frame: Any, expected: Collection[str] = (), *, keep_index: bool = False, verbatim: bool = False
) -> pd.DataFrame:
    """A pandas or polars frame in the form that `read_table` gives. Rows count by position."""
    if not isinstance(frame, pd.DataFrame):
        if not hasattr(frame, "__arrow_c_stream__"):
            raise InputError(f"Expected a pandas or polars DataFrame, got {type(frame).__name__}.")
        frame = typed_files.from_arrow(pa.table(frame))
    capacity.require_shape(*frame.shape)
    names = _names([str(name) for name in frame.columns], expected)
    _require_equal_namesakes(frame, names)
    columns = {}
    for name, (_, cells) in zip(names, frame.items(), strict=True):
        try:
            columns[name] = _plain(cells, verbatim)
        except UnicodeError:
            raise InputError(f"The column {name!r} holds bytes, not text. Remove it.") from None
    table = pd.DataFrame(
        columns, frame.index if keep_index else row_numbers(len(frame)), copy=False
    )
    blank = [
        name for name in names if name.startswith(UNNAMED) and table[name].fillna("").eq("").all()
    ]
    if blank:
        table = table.drop(columns=blank)
    if keep_index:
        table.attrs = frame.attrs
        stored, renamed = provenance(frame), dict(zip(frame.columns, names, strict=True))
        nominal = frozenset(renamed[name] for name in stored.nominal)
        codebooks = {renamed[name]: book for name, book in stored.codebooks.items()}
        record(table, nominal=nominal, codebooks=codebooks)
    return table


def require_named(table: pd.DataFrame, names: Collection[str]) -> None:
    """Refuse a table that lacks one of these columns."""
    absent = [name for name in dict.fromkeys(names) if name not in table]
    if not absent:
        return
    hint = did_you_mean(absent[0], (name for name in table if name not in names))
    shown = ", ".join(map(repr, table.columns[:_NAMED]))
    if table.shape[1] > _NAMED:
        shown += ", ..."
    raise InputError(
        f"The table has no column {' or '.join(map(repr, absent))}.{hint} Its columns are: {shown}."
    )


def find_blank_rows(table: pd.DataFrame) -> Ints:
    """The positions of the rows that hold nothing."""
    blanks = np.arange(len(table))
    for _, cells in table.items():
        rest = cells.iloc[blanks]
        blanks = blanks[(rest.isna() | rest.eq("")).to_numpy(bool)]
        if not len(blanks):
            break
    return blanks


def _names(written: list[str], expected: Collection[str]) -> list[str]:
    """The columns' names with their spacing tidied, and spelt as in `expected` where they match."""
    names = [
        " ".join(name.split()) or f"{UNNAMED}{position}" for position, name in enumerate(written)
    ]
    spelling = {fold(name): name for name in expected if name not in names}
    return [name if name in expected else spelling.get(fold(name), name) for name in names]


def _require_equal_namesakes(frame: pd.DataFrame, names: list[str]) -> None:
    """Refuse two columns of one name, unless their cells are equal, as after a join."""
    first_positions: dict[str, int] = {}
    clashes: dict[str, None] = {}
    for position, name in enumerate(names):
        first = first_positions.setdefault(name, position)
        if first != position and not frame.iloc[:, first].equals(frame.iloc[:, position]):
            clashes[name] = None
    if clashes:
        listed = ", ".join(f"{names.count(name)} columns {name!r}" for name in clashes)
        raise InputError(f"The header names {listed}, whose cells differ. Rename all but one.")


def _plain(cells: pd.Series, verbatim: bool) -> Any:
    """A column of any dtype as NumPy's numbers or booleans, or else as trimmed text."""
    if isinstance(cells.dtype, pd.CategoricalDtype) and cells.cat.categories.dtype == "str":
        names = cells.cat.categories.str.strip().array
        return names.take(cells.cat.codes.to_numpy(np.intp), allow_fill=True)
    if isinstance(cells.dtype, pd.CategoricalDtype) or cells.dtype == object:
        cells = cells.astype(object)
        held = pd.api.types.infer_dtype(cells)
        if held == "string":  # Arrow converts it in half the time that pandas takes
            cells = pd.Series(pd.array(pa.array(cells, pa.large_string()), dtype="str"))
        else:
            cells = cells.convert_dtypes() if held == "integer" else cells.infer_objects()
    if cells.dtype == "str":
        text = pa.array(cells.array)
        trimmed = pc.utf8_trim_whitespace(text)
        return cells.array if trimmed.equals(text) else pd.array(trimmed, dtype="str")
    if cells.dtype.kind == "m" and not verbatim:
        cells = cells.dt.total_seconds().map(
            lambda seconds: f"{typed_text(seconds)} seconds", "ignore"
        )
    elif cells.dtype == object and not verbatim:
        cells = cells.map(typed_text, "ignore")
    if cells.dtype.kind in "biuf" and not cells.hasnans:
        return cells.to_numpy()
    if cells.dtype.kind == "f":
        return cells.to_numpy(getattr(cells.dtype, "numpy_dtype", cells.dtype), na_value=np.nan)
    if cells.dtype.kind in "iu":
        numbers = cells.to_numpy(float, na_value=np.nan)
        if verbatim or not (np.abs(numbers) >= _EXACT_FLOATS).any():
            return cells.array if verbatim else numbers
    return cells.astype("str").str.strip().array


def _read(file: Path, layout: Layout) -> pd.DataFrame:
    """The file's table as its form gives it, before its names and dtypes are made plain."""
    content, suffix = _unpack(file)
    if not content:
        raise InputError("It is empty.")
    if suffix in (".parquet", ".pq") or content.startswith(b"PAR1\x15"):
        return _by_row(typed_files.read_parquet(content))
    if suffix in statistical.PROGRAMS:
        return statistical.read_statistical(content, suffix)
    if suffix in _WORKBOOKS:
        return read_workbook(content, layout)
    if suffix in (".json", ".jsonl", ".ndjson"):
        raise InputError(f"fairops reads {FORMS}, but not JSON.")
    capacity.require_shape(content.count(b"\n") - HEAD, 0)
    text = lines_of(content)
    del content
    if suffix == ".arff":
        return _by_row(typed_files.read_arff(text))
    table = from_text(text, layout)
    pa.default_memory_pool().release_unused()  # the text's room, which NumPy cannot reuse
    if table.attrs["separator"] != "," and not layout.verbatim:
        # Codes and labels saved with a decimal comma are not read as numbers later: 1,0 is 1.
        for position, (_, cells) in enumerate(table.items()):
            if cells.str.endswith(",0").any():
                record(table, shows_comma=True)
                table.isetitem(position, cells.str.replace(r"^(-?\d+),0$", r"\1", regex=True))
    return table


def _unpack(file: Path) -> tuple[bytes, str]:
    """A file's content, and the suffix that says what it is."""
    suffix, inner = file.suffix.lower(), Path(file.stem).suffix.lower()
    openers: dict[str, Callable[[Path], Any]] = {
        ".gz": gzip.open,
        ".bz2": bz2.open,
        ".xz": lzma.open,
        ".zst": pa.input_stream,
    }
    if suffix == ".zip":
        with ZipFile(file) as archive:
            members = [
                name
                for name in archive.namelist()
                if not name.endswith("/") and "__MACOSX" not in name
            ]
            if len(members) != 1:
                raise InputError(f"It holds {len(members)} files. Unpack the one with the table.")
            stream, inner = archive.open(members[0]), Path(members[0]).suffix.lower()
    elif suffix in openers:
        stream = openers[suffix](file)
    else:
        stream, inner = file.open("rb"), suffix
    content = io.BytesIO()
    with stream:
        while block := stream.read(2**24):
            capacity.require_size(content.tell() + len(block))
            content.write(block)
    return content.getvalue(), inner


def _by_row(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(row_numbers(len(frame)))
