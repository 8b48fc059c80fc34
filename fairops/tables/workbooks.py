"""A workbook's table, as the person who saved it sees it."""

from __future__ import annotations

import io
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any
from zipfile import ZipFile, is_zipfile

import pandas as pd
from python_calamine import CalamineWorkbook, MergedCellsNotSupported, SheetVisibleEnum
from xlsxwriter.utility import xl_cell_to_rowcol, xl_col_to_name

from ..errors import InputError
from . import capacity
from .numerals import typed_text
from .records import HEAD, Layout, Record, tabulate

# A cell that holds something, up to its column's letters and its row's number.
_CELL = re.compile(rb'(<(?:\w+:)?c (?:[^>]*? )?r=")([A-Z]{1,3})(\d{1,7})(?="[^>]*(?<!/)>)')
_SMALL_AREA = 1_000_000


@dataclass(frozen=True, eq=False)
class _Grid:
    """Where the rows and columns that calamine sees are in the workbook, from 0."""

    rows: Sequence[int] = range(2**31)
    columns: Sequence[int] = range(2**31)


def read_workbook(content: bytes, layout: Layout) -> pd.DataFrame:
    content, grid = _squeezed(content) if is_zipfile(io.BytesIO(content)) else (content, _Grid())
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = {
        about.name: book.get_sheet_by_name(about.name, load_merged_cells=True)
        for about in book.sheets_metadata
        if about.visible == SheetVisibleEnum.Visible
    }
    heads = {name: list(islice(_rows(sheet, grid, layout), HEAD)) for name, sheet in sheets.items()}
    fits = {
        name: layout.find_start([row for _, row in head]) for name, head in heads.items() if head
    }
    if not fits:
        raise InputError("Its visible sheets are empty.")
    best = max(fits, key=lambda name: fits[name][0])
    rivals = [name for name in fits if fits[name][0] == fits[best][0]]
    if len(rivals) > 1 and fits[best][0][0]:
        raise InputError(
            f"The sheets {' and '.join(map(repr, rivals))} all have these columns. "
            "Save the one that you mean as a file of its own."
        )
    rows = dict(islice(_rows(sheets[best], grid, layout), fits[best][1], None))
    with suppress(MergedCellsNotSupported):
        _fill_merged(rows, sheets[best], grid, has_header=not layout.header)
    table = tabulate(_records(rows), layout, "Row")
    table.attrs["separator"] = ""
    return table


def _rows(sheet: Any, grid: _Grid, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold something, each with its place, from the sheet's first used column."""
    if sheet.start is None:
        return
    capacity.require_shape(sheet.height, sheet.width)
    for position, cells in enumerate(sheet.iter_rows()):
        if cells.count("") < len(cells):
            yield grid.rows[position], [str(typed_text(cell, layout.verbatim)) for cell in cells]


def _fill_merged(rows: dict[int, list[str]], sheet: Any, grid: _Grid, has_header: bool) -> None:
    """A cell that is merged down several rows holds its value in each."""
    places = list(rows)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        if top in rows and left in grid.columns and not (has_header and top == places[0]):
            column = grid.columns.index(left) - sheet.start[1]
            if 0 <= column < len(rows[top]):
                for place in places[bisect_right(places, top) : bisect_right(places, bottom)]:
                    rows[place][column] = rows[top][column]


def _records(rows: dict[int, list[str]]) -> Iterator[Record]:
    for count, (place, cells) in enumerate(rows.items()):
        if count and place - 1 not in rows:
            yield place, []
        yield place + 1, cells


def _squeezed(content: bytes) -> tuple[bytes, _Grid]:
    """The workbook without its empty rows and columns, if they are most of it.

    calamine takes memory for the whole rectangle, which one stray cell can make gigabytes.
    """
    with ZipFile(io.BytesIO(content)) as archive:
        capacity.require_size(sum(member.file_size for member in archive.infolist()))
        sheets = [name for name in archive.namelist() if re.search(r"worksheets/[^/]+\.xml$", name)]
        used = [_used(archive.read(name)) for name in sheets]
        if not any(_is_sparse(*each) for each in used):
            return content, _Grid()
        rows = sorted({row for own, _, _ in used for row in own})
        letters = sorted({each for _, own, _ in used for each in own}, key=_position)
        for own_rows, own_letters, _ in used:
            if own_rows:
                width = letters.index(max(own_letters, key=_position)) + 1
                capacity.require_memory(32 * bisect_right(rows, max(own_rows)) * width)
        new_rows = {row: b"%d" % number for number, row in enumerate(rows, 1)}
        new_letters = {old: xl_col_to_name(at).encode() for at, old in enumerate(letters)}
        move = partial(_CELL.sub, lambda m: m[1] + new_letters[m[2]] + new_rows[int(m[3])])
        with ZipFile(squeezed := io.BytesIO(), "w") as copy:
            for name in archive.namelist():
                member = archive.read(name)
                copy.writestr(name, move(member) if name in sheets else member)
    return squeezed.getvalue(), _Grid([row - 1 for row in rows], list(map(_position, letters)))


def _used(sheet: bytes) -> tuple[set[int], set[bytes], int]:
    """The numbers of the rows and the letters of the columns that hold cells, and how many do."""
    rows, letters, cells = set(), set(), 0
    for match in _CELL.finditer(sheet):
        letters.add(match[2])
        rows.add(match[3])
        cells += 1
    return set(map(int, rows)), letters, cells


def _is_sparse(rows: set[int], letters: set[bytes], cells: int) -> bool:
    area = max(rows, default=0) * (max(map(_position, letters), default=0) + 1)
    is_wide = max(map(_position, letters), default=0) >= capacity.MAX_COLUMNS
    return is_wide or area > max(_SMALL_AREA, 2 * cells)


def _position(letters: bytes) -> int:
    return int(xl_cell_to_rowcol(f"{letters.decode()}1")[1])
