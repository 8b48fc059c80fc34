"""Writing a table of results: whole or not at all, and as text that no spreadsheet runs."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..output.atomic import atomic_write

_PACKED = (".gz", ".bz2", ".xz", ".zip")
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_EXCEL_ROWS = 1_048_575

# A spreadsheet runs a cell that starts so. A number, or a lone sign, it only reads.
_FORMULA = r"\s*[=+\-@]|[\t\r]"
_HARMLESS = r"[+-]+|[+-][\d.,' ]+([eE][+-]?\d+)?%?"


def check_destination(path: Path, source: Path) -> None:
    """Refuse, before any work, a file that could not or must not be written."""
    _form(path)
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: name a file in a folder that exists.")
    if path.exists() and source.exists() and path.samefile(source):
        raise InputError(f"{path} is the input, and would be lost. Give --out another name.")


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write in the form that the suffix names."""
    form = _form(path)
    with atomic_write(path) as draft:
        if form == ".parquet":
            pd.DataFrame(table).to_parquet(draft, index=False)  # without its `attrs`
        elif form == ".xlsx":
            _write_workbook(table, draft)
        else:
            header = _inert(table.columns.to_series()).tolist()
            table.apply(_inert).to_csv(draft, sep=_SEPARATORS[form], header=header, index=False)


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
    """An apostrophe before a formula is how spreadsheets mark text."""
    if cells.dtype != "str":
        return cells
    would_run = cells.str.match(f"(?:{_FORMULA})") & ~cells.str.fullmatch(f"(?:{_HARMLESS})")
    return cells.mask(would_run, "'" + cells)


def _write_workbook(table: pd.DataFrame, path: Path) -> None:
    if len(table) > _EXCEL_ROWS:
        raise InputError(f"A sheet holds {_EXCEL_ROWS:,} rows. Write .csv or .parquet instead.")
    from xlsxwriter import Workbook

    with Workbook(path, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.write_row(0, 0, table.columns)
        for number, row in enumerate(table.itertuples(index=False), 1):
            sheet.write_row(number, 0, map(_for_excel, row))


def _for_excel(cell: Any) -> Any:
    """Excel keeps 15 digits of a number, so a longer identifier is written as text."""
    if isinstance(cell, int | np.integer) and abs(int(cell)) >= 10**15:
        return str(cell)
    return None if pd.isna(cell) else cell
