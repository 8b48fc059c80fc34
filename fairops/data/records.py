"""From the lines of a text file or the rows of a sheet, to a table of text under its header."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import pandas as pd
import pyarrow as pa

from ..errors import InputError
from ..model.coerce import fold
from .capacity import require_shape

Record = tuple[int, list[str]]  # the line or row on which it starts, and its cells

HEAD = 100  # the header is among this many first lines
_SEPARATORS = (",", ";", "\t", "|")
_CHUNK_CELLS = 100_000  # held as Python strings at once


@dataclass(frozen=True)
class Layout:
    """What the user has said of a table: some of its columns, or all, if it has no header."""

    expected: Collection[str] = ()
    header: Sequence[str] = ()

    def find_start(self, head: Sequence[list[str]]) -> tuple[tuple[int, int], int]:
        """How well these rows fit, and the position of the header, or else of the first row."""
        if self.header:
            fits = [len(row) == len(self.header) for row in head]
            return (sum(fits), len(self.header)), fits.index(True) if any(fits) else 0
        wanted = set(map(fold, self.expected))
        found = [len(wanted.intersection(map(fold, row))) for row in head]
        filled = [sum(bool(cell.strip()) for cell in row) for row in head]
        most = max(found, default=0)
        rivals = [position for position, count in enumerate(found) if count == most]
        widest = max((filled[position] for position in rivals), default=0)
        # A title is narrower than the table. A header may leave a column unnamed.
        start = next((p for p in rivals if filled[p] >= max(widest - 1, min(widest, 2))), 0)
        return (most, widest), start


def from_text(text: io.TextIOWrapper, layout: Layout) -> pd.DataFrame:
    csv.field_size_limit(max(csv.field_size_limit(), 2**24))
    head = list(islice(text, HEAD))
    if "\0" in "".join(head):
        raise InputError("It is not a text table. Save it as CSV in UTF-8, Parquet or Excel.")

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
    places: list[int] = []
    rows: list[list[str]] = []
    chunks: list[list[pa.Array]] = [[] for _ in header]

    def flush() -> None:
        require_shape(len(places), named)
        for chunk, cells in zip(chunks, zip(*rows, strict=True), strict=False):
            chunk.append(pa.array(cells, pa.large_string()))
        rows.clear()

    for number, cells in records:
        # Files joined end to end repeat their header.
        if cells == header or not "".join(cells).strip():
            continue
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
        if len(rows) * width >= _CHUNK_CELLS:
            flush()
    flush()
    columns = (pd.array(pa.chunked_array(c, pa.large_string()), dtype="str") for c in chunks)
    table = pd.DataFrame(dict(enumerate(columns)), index=pd.Index(places, name=unit))
    return table.set_axis(header, axis="columns")
