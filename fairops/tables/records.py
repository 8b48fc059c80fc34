"""From the lines of a text file or the rows of a sheet, to a table of text under its header."""

from __future__ import annotations

import csv
import io
import math
import re
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from charset_normalizer import from_bytes

from ..errors import InputError
from ..model.coerce import fold
from ..model.numerals import parse
from .capacity import require_shape
from .provenance import record

Record = tuple[int, list[str]]  # the line or row on which it starts, and its cells
Block = tuple[int, pa.Table]  # the first of many lines that are each one row, and those rows

FORMS = "CSV, TSV, Parquet, Excel, ARFF, SAS, SPSS and Stata"
HEAD = 100  # the header is among this many first lines
_SEPARATORS = (",", ";", "\t", "|")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.I)
_PHRASE = re.compile(r"[^\W\d_].*[ :]|[ :].*[^\W\d_]")
_SENTENCE = re.compile(r"[^\W\d_]:|\S+ \S+ \S|^\(")


@dataclass(frozen=True)
class Layout:
    """What the user has said of a table: some of its columns, or all, if it has no header."""

    expected: Collection[str] = ()
    header: Sequence[str] = ()
    verbatim: bool = False  # respell no cell
    blank_rows: bool = False  # keep a row with a blank in each column, if another row follows

    def find_start(self, head: Sequence[list[str]]) -> tuple[tuple[int, int], int]:
        """Find where the table starts in these rows.

        Returns how well they fit, as the columns recognised and the width, and the position of the
        header, or of the first row if the user gives the header.
        """
        if self.header:
            fits = [len(row) == len(self.header) for row in head]
            return (sum(fits), len(self.header)), fits.index(True) if any(fits) else 0
        wanted = set(map(fold, self.expected))
        recognised = [_count_among(wanted, row) for row in head]
        most = max(recognised, default=0)
        rivals = [position for position, count in enumerate(recognised) if count == most]
        filled = {position: sum(map(bool, map(str.strip, head[position]))) for position in rivals}
        widest = max((filled[position] for position in rivals), default=0)
        # A title is narrower than the table. A header may leave a column unnamed.
        narrowest = max(widest - 1, min(widest, 2))
        start = next((position for position in rivals if filled[position] >= narrowest), 0)
        return (most, widest), start


def _count_among(wanted: set[str], row: list[str]) -> int:
    # Folding a whole row at once is quick, and rules out nearly every row of data.
    whole = fold(" ".join(row))
    return len(wanted.intersection(map(fold, row))) if any(name in whole for name in wanted) else 0


def decode(content: bytes) -> str:
    """The bytes as text, in UTF-8, UTF-16 or Windows-1252."""
    # With more encodings to guess from, a name could read differently in the file that a model was
    # tuned on and in the file that it decides.
    readings = from_bytes(content, threshold=math.inf, cp_isolation=["utf_8", "utf_16", "cp1252"])
    if not readings:
        raise InputError(f"It is not text in UTF-8, UTF-16 or Windows-1252. fairops reads {FORMS}.")
    return str(min(readings, key=lambda reading: reading.encoding == "cp1252"))


def lines_of(content: bytes) -> Iterator[str]:
    """The text's lines. Arrow holds them in pieces, whose memory the table can then reuse."""
    text = decode(content).replace("\ufeff", "")  # files joined end to end repeat their BOM
    pieces = [pa.array([match[0]]) for match in re.finditer(r"(?s).{1,1000000}[^\n]*\n?", text)]
    texts = (pieces.pop(0)[0].as_py() for _ in range(len(pieces)))
    return chain.from_iterable(io.StringIO(piece, None) for piece in texts)


def from_text(text: Iterator[str], layout: Layout) -> pd.DataFrame:
    """The table in these lines, split at the separator that best fits the layout."""
    csv.field_size_limit(max(csv.field_size_limit(), 2**24))
    head = list(islice(text, HEAD))
    for number, line in enumerate(head, 1):
        if "\0" in line:
            raise InputError(
                f"Line {number} holds a NUL byte, so is not text. fairops reads {FORMS}."
            )

    @cache
    def fit(separator: str) -> tuple[tuple[int, int], int]:
        return layout.find_start([_split(line, separator) for line in head])

    separator = max(_SEPARATORS, key=lambda candidate: fit(candidate)[0])
    (recognised, width), _ = fit(separator)
    # Any title splits at spaces, so they separate only where nothing else does.
    if not recognised and (width < 2 or layout.header):
        (recognised_by_spaces, _), _ = fit(" ")
        if recognised_by_spaces:
            separator = " "
    start = fit(separator)[1]
    lines = chain(head[start:], text)
    header = list(layout.header) or _split(head[start] if head else "", separator)
    table = tabulate(_parts(lines, separator, start, header), layout, "Line")
    table.attrs["separator"] = separator
    return table


def _split(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line.strip(" \r\n")], delimiter=separator, skipinitialspace=True))
    return []


def _parts(
    lines: Iterator[str], separator: str, done: int, header: list[str]
) -> Iterator[Record | Block]:
    """The text after line `done`: in blocks where each line is a plain row, else by record."""
    size = HEAD
    while chunk := list(islice(lines, size)):
        if size > HEAD and (block := _block(chunk, separator, header)):
            yield done + 1, block
            done += len(chunk)
        else:
            last = done + len(chunk)
            # A quoted cell may run on past the chunk.
            reader = _reader(chain(chunk, lines), separator)
            while (ended := last - len(chunk) + reader.line_num) < last:
                try:
                    yield ended + 1, next(reader)
                except csv.Error:
                    raise InputError(
                        f"Line {ended + 1} opens a quote that does not close at the end of a cell. "
                        'Close it, and write a quote inside a cell as "".'
                    ) from None
            done = ended
        size = _chunk_rows(len(header))


def _chunk_rows(width: int) -> int:
    """How many rows of a table so wide are read at a time.

    Arrow compiles a pattern anew for each chunk, so even a wide table's must have many rows.

    Just under a power of two, they fill the blocks that its allocator hands out.
    """
    return int(2 ** max(100_000 // (width or 1), 1_000).bit_length() - 16)


def _reader(lines: Iterable[str], separator: str) -> Any:
    padding = re.compile(f'" +(?={re.escape(separator)})')
    trimmed = (line.rstrip(" \n\x1a") + "\n" for line in lines)
    unpadded = (padding.sub('"', line) if '" ' in line else line for line in trimmed)
    # Strict, because a stray quote would otherwise swallow rows in silence.
    return csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True)


def _block(lines: list[str], separator: str, header: list[str]) -> pa.Table | None:
    """The lines as Arrow reads them, if each is a whole row and none is to be skipped."""
    content, mark = "".join(lines).encode(), re.escape(separator)
    text, cell = pa.array(lines), f'("([^"]|"")*"|[^"{mark}]*)'
    is_blank = pc.match_substring_regex(text, f'^[{mark}"\\s\\pZ-]*$')
    if separator == " " or not header or b"\x1a" in content or pc.any(is_blank).as_py():
        return None
    if b'"' in content:
        is_whole = pc.match_substring_regex(text, f"^{cell}({mark}{cell})*\n?$")
        if not pc.all(is_whole).as_py():
            return None
    names = list(map(str, range(len(header))))
    try:
        block = arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(
                use_threads=False, block_size=len(content) + 1, column_names=names
            ),
            arrow_csv.ParseOptions(delimiter=separator),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:  # a line has too few or too many cells
        return None
    repeats_header = pc.any(pc.equal(pc.utf8_trim_whitespace(block[0]), header[0].strip())).as_py()
    last = _split(lines[-1], separator)
    may_be_footer = last.count("") >= max(len(last) - 2, 1)
    return None if repeats_header or may_be_footer else block


def tabulate(parts: Iterator[Record | Block], layout: Layout, unit: str) -> pd.DataFrame:
    """The records under the first, indexed by where they start. Empty ones are skipped."""
    header = list(layout.header) or next(parts, (0, []))[1]
    width = len(header)
    named = max((position + 1 for position, name in enumerate(header) if name.strip()), default=0)
    if not named:
        raise InputError("It is empty.")
    require_shape(0, named)
    places = array("q")
    rows: list[list[str]] = []
    chunks: list[list[pa.Array]] = [[] for _ in header]

    def flush() -> None:
        require_shape(len(places), named)
        for chunk, cells in zip(chunks, zip(*rows, strict=True), strict=False):
            chunk.append(pa.array(cells, pa.large_string()))
        rows.clear()

    footer: list[Record] = []
    for number, cells in _body(parts, header, named, footer, layout.blank_rows):
        if isinstance(cells, pa.Table):
            flush()
            places.extend(range(number, number + len(cells)))
            for chunk, column in zip(chunks, cells.columns, strict=True):
                chunk += column.chunks
            continue
        if len(cells) != width:
            if len(cells) < named or "".join(cells[width:]).strip():
                has = "1 cell" if len(cells) == 1 else f"{len(cells)} cells"
                raise InputError(
                    f"{unit} {number} has {has}, but the header has {named}. Complete or remove "
                    "it, and put quotes around a cell that holds the separator."
                )
            cells = (cells + [""] * width)[:width]
        places.append(number)
        rows.append(cells)
        if len(rows) >= _chunk_rows(width):
            flush()
    flush()
    columns = (
        pd.array(pa.chunked_array(chunk, pa.large_string()), dtype="str") for chunk in chunks
    )
    table = pd.DataFrame(dict(enumerate(columns)), index=pd.Index(np.array(places), name=unit))
    table = table.set_axis(header, axis="columns")
    notes = []
    if _ends_in_totals(table):
        notes.append(f"Skipped {unit.lower()} {table.index[-1]}, a row of totals.")
        table = table.iloc[:-1]
        while len(table) and not "".join(table.iloc[-1]).strip():  # the gap above it
            table = table.iloc[:-1]
    if footer:
        lines = f"s {footer[0][0]} to {footer[-1][0]}" if footer[1:] else f" {footer[0][0]}"
        notes.append(f"Skipped {unit.lower()}{lines}, a footer under the table.")
    if notes:
        record(table, notes=tuple(notes))
    return table


def _body(
    parts: Iterator[Record | Block],
    header: list[str],
    named: int,
    footer: list[Record],
    blank_rows: bool,
) -> Iterator[Record | Block]:
    """The table's own records. Those that look like a footer wait there, until a row follows."""
    after_gap = False
    blanks: list[Record] = []  # they wait likewise, since spreadsheets leave some under a table
    for number, cells in parts:
        if isinstance(cells, list):
            text = "".join(cells).strip()
            if not text.strip("- "):  # empty, or a ruler of dashes
                after_gap = True
                if blank_rows and not text and len(cells) >= named:
                    blanks.append((number, cells))
                continue
            if cells == header:  # files joined end to end repeat their header
                continue
            is_thin = len(cells) < named or cells.count("") >= len(cells) - 2
            if is_thin and len(footer) < HEAD and _is_remark(cells, named, after_gap):
                footer.append((number, cells))
                continue
        if footer or blanks:
            yield from sorted([*footer, *blanks])
            footer.clear()
            blanks.clear()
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
    is_sentence = bool(cells[0].strip() and _SENTENCE.search(filled[0]))
    return is_sentence and (len(filled) == 1 or ":" in filled[0])


def _ends_in_totals(table: pd.DataFrame) -> bool:
    """Whether the last row has "Total" where no other has, and besides that only numbers."""
    if len(table) < 2:
        return False
    last = table.iloc[-1].str.strip().tolist()
    words = [position for position, cell in enumerate(last) if cell and not parse(cell)]
    if len(words) != 1 or not _TOTAL.fullmatch(last[words[0]]):
        return False
    return not table.iloc[:-1, words[0]].str.strip().str.lower().eq(last[words[0]].lower()).any()
