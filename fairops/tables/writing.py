"""Writing results: whole or not at all, and a table's text so that no spreadsheet runs it."""

from __future__ import annotations

import bz2
import gzip
import lzma
from collections.abc import Iterable
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError
from ..output.atomic import atomic_write

_PACKED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_EXCEL_ROWS = 1_048_575

# A spreadsheet runs a cell that starts so. A number, or a lone sign, it only reads.
_FORMULA = r"\s*[=+\-@]|[\t\r]"
_HARMLESS = r"[+-]+|[+-][\d.,' ]+([eE][+-]?\d+)?%?"


def check_destination(path: Path, source: Path) -> None:
    """Refuse, before any work, a table that could not or must not be written."""
    _form(path)
    _require_place(path, "--out", source)


def page_path(given: str | PathLike[str], option: str, source: str | Path = "") -> Path:
    """The path of a page to write. It is refused if it could not or must not be written."""
    path = Path(given).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{option} writes a page, so end its name in .html, not {path.name!r}.")
    _require_place(path, option, Path(source).expanduser())
    return path.resolve()


def _require_place(path: Path, option: str, source: Path) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: name a file in a folder that exists.")
    if path.exists() and source.exists() and path.samefile(source):
        raise InputError(f"{path} is the input, and would be lost. Give {option} another name.")


def write_text(text: str, path: Path) -> None:
    with atomic_write(path) as draft:
        draft.write_bytes(text.encode())


def write_table(table: pd.DataFrame | Iterable[pd.DataFrame], path: Path) -> None:
    """Write a table, or one or more blocks of its rows, in the form that the suffix names."""
    form = _form(path)
    rest = iter([table] if isinstance(table, pd.DataFrame) else table)
    first = next(rest)
    blocks = chain([first], rest)
    with atomic_write(path) as draft:
        if form == ".parquet":
            with pq.ParquetWriter(draft, _in_arrow(first).schema) as file:
                for block in blocks:
                    file.write_table(_in_arrow(block))
        elif form == ".xlsx":
            _write_workbook(first.columns, blocks, draft)
        else:
            header = _inert(first.columns.to_series()).tolist()
            with _PACKED.get(path.suffix.lower(), open)(draft, "wb") as file:
                for block in blocks:
                    options = {
                        "sep": _SEPARATORS[form],
                        "header": header if block is first else False,
                    }
                    block.apply(_inert).to_csv(file, index=False, **options)


def _in_arrow(block: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(pd.DataFrame(block), preserve_index=False)  # without its `attrs`


def _form(path: Path) -> str:
    suffix, inner = path.suffix.lower(), Path(path.stem).suffix.lower()
    if suffix in _PACKED and inner in _SEPARATORS:
        return inner
    if suffix not in (*_SEPARATORS, ".parquet", ".xlsx"):
        raise InputError(
            f"Cannot tell how to write {path}. End its name in .csv, .tsv, .csv.gz, .parquet "
            "or .xlsx."
        )
    return suffix


def _inert(cells: pd.Series) -> pd.Series:
    """Put an apostrophe before each text that a spreadsheet would run as a formula."""
    if cells.dtype != "str":
        return cells
    is_formula = cells.str.match(f"(?:{_FORMULA})")
    if not is_formula.any():
        return cells
    return cells.mask(is_formula & ~cells.str.fullmatch(f"(?:{_HARMLESS})"), "'" + cells)


def _write_workbook(header: Iterable[str], blocks: Iterable[pd.DataFrame], path: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError, FileSizeError

    try:
        with Workbook(path, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
            sheet = book.add_worksheet()
            sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
            sheet.write_row(0, 0, header)
            rows = (row for block in blocks for row in block.itertuples(index=False))
            for number, row in enumerate(rows, 1):
                if number > _EXCEL_ROWS:
                    raise InputError(f"A sheet holds {_EXCEL_ROWS:,} rows. Write .csv or .parquet.")
                # It would cut such a text short, and leave the rest of the row empty.
                if sheet.write_row(number, 0, map(_for_excel, row)):
                    raise InputError(
                        f"Row {number} has a text of over 32,767 characters, which a sheet cannot "
                        "hold. Write .csv or .parquet."
                    )
    except FileCreateError as error:
        raise error.args[0] from None  # the OSError, such as a full disk
    except FileSizeError:
        raise InputError("A workbook holds 4 GB. Write .csv or .parquet.") from None


def _for_excel(cell: Any) -> Any:
    """The cell as it is written. Excel keeps 15 digits, so a longer whole number becomes text."""
    if isinstance(cell, int | np.integer) and abs(int(cell)) >= 10**15:
        return str(cell)
    return None if pd.isna(cell) else cell
