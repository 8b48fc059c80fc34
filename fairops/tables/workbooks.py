"""A workbook's table, as the person who saved it sees it."""

from __future__ import annotations

import io
import posixpath
import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from itertools import islice
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

import pandas as pd
from python_calamine import CalamineWorkbook, MergedCellsNotSupported, SheetVisibleEnum

from ..errors import InputError
from . import capacity
from .numerals import typed_text
from .records import HEAD, Layout, Record, tabulate

# A cell that holds something: its column's letters, its row's number and its other attributes.
_CELL = rb'<(?:\w+:)?c (?:[^>]*? )?r="([A-Z]{1,3})(\d{1,7})"([^>]*)(?<!/)>'
_FORMULA = re.compile(
    _CELL + rb"\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*<[^>]*>)\s*(?:<(?:\w+:)?v\b[^>]*>([^<]*))?"
)
_LARGE_AREA = 10_000_000


def read_workbook(content: bytes, layout: Layout) -> pd.DataFrame:
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    uncomputed = _inspect(content, visible)
    sheets = {name: book.get_sheet_by_name(name, load_merged_cells=True) for name in visible}
    heads = {name: list(islice(_rows(sheet, layout), HEAD)) for name, sheet in sheets.items()}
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
    rows = dict(islice(_rows(sheets[best], layout), fits[best][1], None))
    with suppress(MergedCellsNotSupported):
        _fill_merged(rows, sheets[best], has_header=not layout.header)
    table = tabulate(_records(rows), layout, "Row")
    table.attrs["separator"] = ""
    top = min(rows)
    for letters, row in uncomputed.get(best, ()):
        if row in table.index or (row > top and row - 1 not in rows):  # not a title or totals
            raise InputError(
                f"The formula in {letters}{row} was saved without its value. Open the workbook in "
                "a spreadsheet, recalculate it, and save it again."
            )
    return table


def _inspect(content: bytes, names: list[str]) -> dict[str, list[tuple[str, int]]]:
    """For these sheets of an .xlsx file, the cells of the formulas that have no value."""
    if not is_zipfile(io.BytesIO(content)):
        return {}
    with ZipFile(io.BytesIO(content)) as archive:
        capacity.require_size(sum(member.file_size for member in archive.infolist()))
        members = set(archive.namelist())
        if not members >= {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"}:
            return {}
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        paths = {link.get("Id"): posixpath.join("/xl", link.get("Target", "")) for link in links}
        is_stale = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
        found = {}
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
            name, path = sheet.get("name", ""), paths.get(link, "").removeprefix("/")
            if name in names and path in members:
                _require_compact(name, xml := archive.read(path))
                found[name] = _uncomputed(xml, is_stale)
    return found


def _require_compact(name: str, xml: bytes) -> None:
    """calamine takes memory for the whole rectangle, which one stray cell can make gigabytes."""
    rows, letters, cells = set(), set(), 0
    for match in re.finditer(_CELL, xml):
        letters.add(match[1])
        rows.add(match[2])
        cells += 1
    right = max(letters, key=lambda each: (len(each), each), default=b"A").decode()
    height, width = (
        max(map(int, rows), default=0),
        reduce(lambda n, c: 26 * n + ord(c) - 64, right, 0),
    )
    if width > capacity.MAX_COLUMNS or height * width > max(_LARGE_AREA, 20 * cells):
        raise InputError(
            f"The sheet {name!r} has cells as far as column {right} and row {height}. Delete those "
            f"that lie outside its table, which may have {capacity.MAX_COLUMNS:,} columns."
        )


def _uncomputed(xml: bytes, is_stale: bool) -> list[tuple[str, int]]:
    """A program that writes formulas and cannot work them out leaves each blank, or else all 0."""
    formulas = _FORMULA.findall(xml) if re.search(rb"[<:]f[ >/]", xml) else []
    are_zeros = is_stale and all(value in (b"", b"0") for *_, value in formulas)
    return [
        (letters.decode(), int(row))
        for letters, row, attributes, value in formulas
        if (are_zeros if value else b't="str"' not in attributes)  # text may be empty
    ]


def _rows(sheet: Any, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold something, each with its place, from the sheet's first used column."""
    if sheet.start is None:
        return
    capacity.require_shape(sheet.height, sheet.width)
    for position, cells in enumerate(sheet.iter_rows()):
        if cells.count("") < len(cells):
            yield position, [str(typed_text(cell, layout.verbatim)) for cell in cells]


def _fill_merged(rows: dict[int, list[str]], sheet: Any, has_header: bool) -> None:
    """A cell that is merged down several rows holds its value in each."""
    places = list(rows)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        column, is_header = left - sheet.start[1], has_header and top == places[0]
        if top in rows and 0 <= column < len(rows[top]) and not is_header:
            for place in places[bisect_right(places, top) : bisect_right(places, bottom)]:
                rows[place][column] = rows[top][column]


def _records(rows: dict[int, list[str]]) -> Iterator[Record]:
    for count, (place, cells) in enumerate(rows.items()):
        if count and place - 1 not in rows:
            yield place, []
        yield place + 1, cells
