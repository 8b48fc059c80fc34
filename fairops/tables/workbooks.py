"""A workbook's table, as the person who saved it sees it."""

from __future__ import annotations

import io
import posixpath
import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple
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
_LARGE_AREA = 10_000_000  # cells in a sheet's rectangle, beyond which it may not be nearly empty


class _Hidden(NamedTuple):
    """Cells of a sheet, each by its column's letters and its row's number.

    Attributes:
        uncomputed: Formulas that were saved without a value.
        padded: Numbers that are shown with leading zeros, each with its width.
    """

    uncomputed: list[tuple[str, int]]
    padded: list[tuple[str, int, int]]


def read_workbook(content: bytes, layout: Layout) -> pd.DataFrame:
    """The table on the visible sheet that best fits the layout."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    visible = [
        sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible
    ]
    hidden = _inspect(content, visible)
    sheets = {name: book.get_sheet_by_name(name, load_merged_cells=True) for name in visible}
    heads = {name: list(islice(_rows(sheet, layout), HEAD)) for name, sheet in sheets.items()}
    fits = {
        name: layout.find_start([row for _, row in head]) for name, head in heads.items() if head
    }
    if not fits:
        raise InputError("Its visible sheets are empty.")
    best = max(fits, key=lambda name: fits[name][0])
    rivals = [name for name in fits if fits[name][0] == fits[best][0]]
    (recognised_columns, _), start = fits[best]
    if len(rivals) > 1 and recognised_columns:
        raise InputError(
            f"The sheets {' and '.join(map(repr, rivals))} all have these columns. "
            "Save the one that you mean as a file of its own."
        )
    rows = dict(islice(_rows(sheets[best], layout), start, None))
    uncomputed, padded = hidden.get(best, _Hidden([], []))
    _pad(rows, padded, sheets[best])
    with suppress(MergedCellsNotSupported):
        _fill_merged(rows, sheets[best], has_header=not layout.header)
    table = tabulate(_records(rows), layout, "Row")
    table.attrs["separator"] = ""
    top = min(rows)
    for letters, row in uncomputed:
        if row in table.index or (row > top and row - 1 not in rows):  # not a title or totals
            raise InputError(
                f"The formula in {letters}{row} was saved without its value. Open the workbook in "
                "a spreadsheet, recalculate it, and save it again."
            )
    return table


def _inspect(content: bytes, names: list[str]) -> dict[str, _Hidden]:
    """What calamine does not tell of these sheets, if the file is an .xlsx."""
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
        has_styles = "xl/styles.xml" in members
        widths = _padded_styles(archive.read("xl/styles.xml")) if has_styles else {}
        hidden = {}
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
            name, path = sheet.get("name", ""), paths.get(link, "").removeprefix("/")
            if name in names and path in members:
                xml = archive.read(path)
                _require_compact(name, xml)
                hidden[name] = _Hidden(_uncomputed(xml, is_stale), list(_padded(xml, widths)))
    return hidden


def _require_compact(name: str, xml: bytes) -> None:
    """Refuse a sheet with a cell far outside its table.

    calamine takes memory for the whole rectangle, which one stray cell can make gigabytes.
    """
    rows, letters, cells = set(), set(), 0
    for match in re.finditer(_CELL, xml):
        letters.add(match[1])
        rows.add(match[2])
        cells += 1
    right = max(letters, key=lambda column: (len(column), column), default=b"A").decode()
    height, width = max(map(int, rows), default=0), _column_number(right)
    if width > capacity.MAX_COLUMNS or height * width > max(_LARGE_AREA, 20 * cells):
        raise InputError(
            f"The sheet {name!r} has cells as far as column {right} and row {height}. Delete those "
            f"that lie outside its table, which may have {capacity.MAX_COLUMNS:,} columns."
        )


def _uncomputed(xml: bytes, is_stale: bool) -> list[tuple[str, int]]:
    """The formulas that were saved without a value.

    A program that writes formulas and cannot work them out leaves each blank, or else all 0.
    """
    formulas = _FORMULA.findall(xml) if re.search(rb"[<:]f[ >/]", xml) else []
    are_zeros = is_stale and all(value in (b"", b"0") for *_, value in formulas)
    return [
        (letters.decode(), int(row))
        for letters, row, attributes, value in formulas
        if (are_zeros if value else b't="str"' not in attributes)  # text may be empty
    ]


def _padded_styles(xml: bytes) -> dict[bytes, int]:
    """The width of each style that shows a number with leading zeros, as 00000 does."""
    styles = ElementTree.fromstring(xml)
    formats = styles.iterfind("{*}numFmts/{*}numFmt")
    codes = {form.get("numFmtId"): form.get("formatCode", "") for form in formats}
    widths = {}
    for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
        if zeros := re.fullmatch(r"(00+)(;@)?", codes.get(style.get("numFmtId"), "")):
            widths[str(number).encode()] = len(zeros[1])
    return widths


def _padded(xml: bytes, widths: dict[bytes, int]) -> Iterator[tuple[str, int, int]]:
    for cell in re.finditer(_CELL, xml) if widths else ():
        style = re.search(rb' s="(\d+)"', cell[0])
        is_number = b" t=" not in cell[0] or b' t="n"' in cell[0]
        if style and style[1] in widths and is_number:
            yield cell[1].decode(), int(cell[2]), widths[style[1]]


def _pad(rows: dict[int, list[str]], padded: list[tuple[str, int, int]], sheet: Any) -> None:
    """Give whole numbers the zeros that they are shown with."""
    for letters, row, width in padded:
        cells, column = rows.get(row - 1, []), _column_number(letters) - 1 - sheet.start[1]
        if 0 <= column < len(cells) and cells[column].isdigit():
            cells[column] = cells[column].zfill(width)


def _column_number(letters: str) -> int:
    """A column's number from its letters, where A is 1."""
    number = 0
    for letter in letters:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number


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
    """Each row from the first to the last, by its number."""
    blank = [""] * len(rows[min(rows)])
    for place in range(min(rows), max(rows) + 1):
        yield place + 1, rows.get(place, blank)
