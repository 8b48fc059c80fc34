"""From the lines of a text file or the rows of a sheet, to a table of text under its header."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice

import pandas as pd
import pyarrow as pa

from ..errors import InputError
from ..model.coerce import fold
from ..model.numerals import parse
from .capacity import require_shape
from .provenance import record

Record = tuple[int, list[str]]  # the line or row on which it starts, and its cells

FORMS = "CSV, TSV, Parquet, Excel, ARFF, Stata and SAS"
HEAD = 100  # the header is among this many first lines
_SEPARATORS = (",", ";", "\t", "|")
_CHUNK_CELLS = 100_000  # held as Python strings at once
_CHUNK_ROWS = 1_000  # at least, since Arrow compiles a pattern anew for each chunk
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.I)
_PHRASE = re.compile(r"[^\W\d_].*[ :]|[ :].*[^\W\d_]")
_SENTENCE = re.compile(r"[^\W\d_]:|\S+ \S+ \S|^\(")


@dataclass(frozen=True)
class Layout:
    """What the user has said of a table: some of its columns, or all, if it has no header."""

    expected: Collection[str] = ()
    header: Sequence[str] = ()
    verbatim: bool = False  # respell no cell

    def find_start(self, head: Sequence[list[str]]) -> tuple[tuple[int, int], int]:
        """How well these rows fit, and the position of the header, or else of the first row."""
        if self.header:
            fits = [len(row) == len(self.header) for row in head]
            return (sum(fits), len(self.header)), fits.index(True) if any(fits) else 0
        wanted = set(map(fold, self.expected))
        found = [_count_among(wanted, row) for row in head]
        most = max(found, default=0)
        rivals = [position for position, count in enumerate(found) if count == most]
        filled = {position: sum(map(bool, map(str.strip, head[position]))) for position in rivals}
        widest = max((filled[position] for position in rivals), default=0)
        # A title is narrower than the table. A header may leave a column unnamed.
        start = next((p for p in rivals if filled[p] >= max(widest - 1, min(widest, 2))), 0)
        return (most, widest), start


def _count_among(wanted: set[str], row: list[str]) -> int:
    # Folding a whole row at once is quick, and rules out nearly every row of data.
    whole = fold(" ".join(row))
    return len(wanted.intersection(map(fold, row))) if any(name in whole for name in wanted) else 0


def from_text(text: io.TextIOWrapper, layout: Layout) -> pd.DataFrame:
    csv.field_size_limit(max(csv.field_size_limit(), 2**24))
    head = list(islice(text, HEAD))
    if line := next((number for number, each in enumerate(head, 1) if "\0" in each), 0):
        raise InputError(f"Line {line} holds a NUL byte, so is not text. fairops reads {FORMS}.")

    @cache
    def fit(separator: str) -> tuple[tuple[int, int], int]:
        return layout.find_start([_split(line, separator) for line in head])

    separator = max(_SEPARATORS, key=lambda each: fit(each)[0])
    (found, width), _ = fit(separator)
    # Any title splits at spaces, so they separate only where nothing else does.
    if not found and (width < 2 or layout.header) and fit(" ")[0][0]:
        separator = " "
    start = fit(separator)[1]
    text.seek(0)
    table = tabulate(_parse(islice(text, start, None), separator, start), layout, "Line")
    table.attrs["separator"] = separator
    return table


def _split(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line.strip(" \r\n")], delimiter=separator, skipinitialspace=True))
    return []


def _parse(lines: Iterable[str], separator: str, skipped: int) -> Iterator[Record]:
    padding = re.compile(f'" +(?={re.escape(separator)})')
    trimmed = (line.rstrip(" \n\x1a") + "\n" for line in lines)
    unpadded = (padding.sub('"', line) if '" ' in line else line for line in trimmed)
    # Strict, because a stray quote would otherwise swallow rows in silence.
    reader = csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for cells in reader:
            yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"Line {line} opens a quote that does not close at the end of a cell. "
            'Close it, and write a quote inside a cell as "".'
        ) from None


def tabulate(records: Iterator[Record], layout: Layout, unit: str) -> pd.DataFrame:
    """The records under the first, indexed by where they start. Empty ones are skipped."""
    header = list(layout.header) or next(records, (0, []))[1]
    width = len(header)
    named = max((position + 1 for position, name in enumerate(header) if name.strip()), default=0)
    if not named:
        raise InputError("It is empty.")
    require_shape(0, named)
    chunk_rows = max(_CHUNK_CELLS // width, _CHUNK_ROWS)
    places: list[int] = []
    rows: list[list[str]] = []
    chunks: list[list[pa.Array]] = [[] for _ in header]

    def flush() -> None:
        require_shape(len(places), named)
        for chunk, cells in zip(chunks, zip(*rows, strict=True), strict=False):
            chunk.append(pa.array(cells, pa.large_string()))
        rows.clear()

    footer: list[Record] = []
    for number, cells in _body(records, header, named, footer):
        if len(cells) != width:
            if len(cells) < named or "".join(cells[width:]).strip():
                raise InputError(
                    f"{unit} {number} has {len(cells)} cell{'s' * (len(cells) > 1)}, but the "
                    f"header has {named}. Complete or remove it, and put quotes around a cell "
                    "that holds the separator."
                )
            cells = (cells + [""] * width)[:width]
        places.append(number)
        rows.append(cells)
        if len(rows) >= chunk_rows:
            flush()
    flush()
    columns = (pd.array(pa.chunked_array(c, pa.large_string()), dtype="str") for c in chunks)
    table = pd.DataFrame(dict(enumerate(columns)), index=pd.Index(places, name=unit))
    table = table.set_axis(header, axis="columns")
    notes = []
    if _ends_in_totals(table):
        notes.append(f"Skipped {unit.lower()} {table.index[-1]}, a row of totals.")
        table = table.iloc[:-1]
    if footer:
        lines = f"s {footer[0][0]} to {footer[-1][0]}" if footer[1:] else f" {footer[0][0]}"
        notes.append(f"Skipped {unit.lower()}{lines}, a footer under the table.")
    if notes:
        record(table, notes=tuple(notes))
    return table


def _body(
    records: Iterator[Record], header: list[str], named: int, footer: list[Record]
) -> Iterator[Record]:
    """The table's own records. Those that look like a footer wait there, until a row follows."""
    after_gap = False
    for number, cells in records:
        if not "".join(cells).strip().strip("- "):  # empty, or a ruler of dashes
            after_gap = True
        elif cells != header:  # files joined end to end repeat their header
            is_thin = len(cells) < named or cells.count("") >= len(cells) - 2
            if is_thin and len(footer) < HEAD and _is_remark(cells, named, after_gap):
                footer.append((number, cells))
                continue
            if footer:
                yield from footer
                footer.clear()
            after_gap = False
            yield number, cells


def _is_remark(cells: list[str], width: int, after_gap: bool) -> bool:
    """Whether a record is words under a table, and not a row that is cut short or nearly empty."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    is_short = len(cells) < width
    if not "".join(cells[:width]).strip():
        return True
    if not is_short and (width < 3 or len(filled) > width / 2):
        return False
    if after_gap:
        is_alone = len(filled) == 1 and not is_short
        return is_alone or bool(_PHRASE.search(filled[0]) or _TOTAL.fullmatch(filled[0]))
    return bool(cells[0].strip() and _SENTENCE.search(filled[0])) and (
        len(filled) == 1 or ":" in filled[0]
    )


def _ends_in_totals(table: pd.DataFrame) -> bool:
    """Whether the last row has "Total" where no other has, and besides that only numbers."""
    if len(table) < 2:
        return False
    last = table.iloc[-1].str.strip().tolist()
    words = [at for at, cell in enumerate(last) if cell and not parse(cell)]
    if len(words) != 1 or not _TOTAL.fullmatch(last[words[0]]):
        return False
    return not table.iloc[:-1, words[0]].str.strip().str.lower().eq(last[words[0]].lower()).any()
