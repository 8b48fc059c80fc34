"""The files of SAS, SPSS and Stata, which ReadStat reads."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .capacity import MAX_ROWS
from .cells import row_numbers
from .codebook import Codebook
from .kinds import guess_kind
from .numerals import typed_text
from .provenance import record
from .records import decode

PROGRAMS = {  # the program, and pyreadstat's function
    ".dta": ("Stata", "read_dta"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS transport", "read_xport"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS portable", "read_por"),
}

_CLOCK = "clock"  # in place of a day 0, for a time of day
_SAS_DAYS = (
    "DATE|WEEKDAT[EX]|WORDDAT[EX]|(DDMMYY|MMDDYY|YYMMDD|YYMM|MMYY|YYQR?)[BCDNPS]?|MONYY|YYMON"
    "|JULIAN|NLDATE[A-Z]*|EURDF(DD|DE|MY|WDX|WKX)|(IS|E|B)8601DA"
)
_SAS_SECONDS = (
    "DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM[A-Z]*|EURDFDT"
    "|(IS|E|B)8601D[NTXZ]"
)
_WIDTH = r"[\d.]*$"
# pyreadstat knows only some formats of dates, and takes SAS's DTDATE for days. For each format
# this has its pattern, its day 0, NumPy's unit, and how many of those one stands for.
_DATES = {
    "SAS": [
        (f"({_SAS_DAYS}){_WIDTH}", "1960", "D", 1),
        (f"({_SAS_SECONDS}){_WIDTH}", "1960", "ms", 1000),
        (f"(TIME|TIMEAMPM|HHMM|TOD|(IS|E|B)8601TM){_WIDTH}", _CLOCK, "ms", 1000),
    ],
    "SPSS": [
        (f"([AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR){_WIDTH}", "1582-10-14", "ms", 1000),
        (f"D?TIME{_WIDTH}", _CLOCK, "ms", 1000),
    ],
    "Stata": [
        ("%-?t?d", "1960", "D", 1),
        ("%tcHH:MM(:SS)?$", _CLOCK, "ms", 1),
        ("%-?t[cC]", "1960", "ms", 1),
        ("%-?tw", "1960", "W", 1),
        ("%-?tm", "1960", "M", 1),
        ("%-?tq", "1960", "M", 3),
        ("%-?th", "1960", "M", 6),
        ("%-?ty", "0000", "Y", 1),
    ],
}
_MOST_LISTED = 20  # whole numbers in a range of missing values, each of which is then a code


def read_statistical(content: bytes, suffix: str) -> pd.DataFrame:
    """The file's table, with its dates as dates and value labels in place of their codes."""
    import pyreadstat

    program, function = PROGRAMS[suffix]
    options: dict[str, Any] = {"row_limit": MAX_ROWS + 1, "disable_datetime_conversion": True}
    if suffix == ".xpt":  # It declares no encoding. Latin-1 keeps each byte, to be decoded later.
        options["encoding"] = "ISO-8859-1"
    if function == "read_sav":
        options["user_missing"] = True
    try:
        frame, about = getattr(pyreadstat, function)(io.BytesIO(content), **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"It does not open as a {program} file: {error}") from None
    if suffix == ".xpt":
        _require_one_whole_table(content)
        frame = frame.apply(_decoded)
    frame.index = row_numbers(len(frame))
    books = {}
    for name in frame:
        cells = frame[name]
        if about.readstat_variable_types[name] == "float" and cells.dtype.kind == "f":
            cells = cells.astype(np.float32)
        labels = about.variable_value_labels.get(name, {})
        missing = _missing_codes(cells, about.missing_ranges.get(name, []))
        form = about.original_variable_types[name] or ""
        date_forms = _DATES[program.split()[0]]
        dating = [
            (origin, unit, step)
            for pattern, origin, unit, step in date_forms
            if re.match(pattern, form)
        ]
        if dating and cells.infer_objects().dtype.kind in "if":
            frame[name] = _dates(cells.mask(cells.isin(missing)).to_numpy(float), *dating[0])
        elif labels or missing:
            books[name] = _codebook(cells, labels, missing)
            frame[name] = _shown(cells, books[name])
        else:
            frame[name] = cells
    notes = (_note(frame[name]) for name, book in books.items() if book.amounts)
    record(frame, codebooks=books, notes=tuple(filter(None, notes)))
    return frame


def _require_one_whole_table(content: bytes) -> None:
    """Refuse a transport file that is cut short or has several tables. ReadStat would not."""
    if (tables := content.count(b"HEADER RECORD*******MEMB")) > 1:
        raise InputError(f"It holds {tables} tables. Export the one that you mean alone.")
    if len(content) % 80:
        raise InputError("It is cut short: a SAS transport file is whole records of 80 bytes.")


def _decoded(cells: pd.Series) -> pd.Series:
    if cells.dtype != "str":
        return cells
    texts = {
        text: text if text.isascii() else decode(text.encode("latin-1"))
        for text in cells.dropna().unique()
    }
    return cells.map(texts)


def _missing_codes(cells: pd.Series, ranges: Iterable[Mapping[str, Any]]) -> list[Any]:
    """SPSS's user-missing values: those that it names, and those of the rows in its ranges."""
    codes: set[Any] = set()
    for span in ranges:
        low, high = span["lo"], span["hi"]
        if low == high:
            codes.add(low)
            continue
        codes.update(cells[cells.between(low, high)].unique().tolist())
        if high - low < _MOST_LISTED:
            codes.update(map(float, range(math.ceil(low), math.floor(high) + 1)))
    return sorted(codes)


def _codebook(cells: pd.Series, labels: Mapping[Any, str], missing: list[Any]) -> Codebook:
    def text(code: Any) -> str:
        return str(typed_text(code)).strip()

    codes = cells.map({code: text(code) for code in cells.dropna().unique()}).astype("str")
    # Stata can also label its missing values .a to .z, which are text among the numbers.
    is_text = cells.dtype == "str"
    labelled = sorted(code for code in labels if isinstance(code, str) == is_text)
    named = {text(code): labels[code].strip() for code in labelled if labels[code].strip()}
    return Codebook(codes, named, tuple(map(text, missing)))


def _shown(cells: pd.Series, book: Codebook) -> pd.Series:
    """The column with labels in place of their codes, and blanks for the missing ones."""
    is_missing = book.codes.isin(book.missing)
    if book.codes[~is_missing].isin(book.labels.keys()).any():
        cells = book.labelled()
    return cells.mask(is_missing)


def _note(cells: pd.Series) -> str | None:
    """The note for labelled amounts. It quotes no label, since under ten people may have one."""
    if guess_kind(cells) != "number":
        return None
    return (
        f"{cells.name!r} is read as numbers, also where a value has a label. If such a value is no "
        "amount, name it with --code or --missing."
    )


def _dates(numbers: np.ndarray, origin: str, unit: Any, step: int) -> Any:
    """Dates and times from their counts of a unit, or times of day as text."""
    known = np.nan_to_num(numbers)
    counts = np.rint(known * step) if unit == "ms" else np.floor(known) * step
    counts = counts.astype(np.int64)
    if unit == "W":  # each of Stata's years has 52 weeks, and the first begins on 1 January
        moments = (np.datetime64(origin) + counts // 52).astype("datetime64[D]") + counts % 52 * 7
    else:
        moments = np.datetime64("1970" if origin == _CLOCK else origin, unit) + counts
    moments = np.where(np.isnan(numbers), np.datetime64("NaT"), moments.astype("datetime64[ms]"))
    return pd.DatetimeIndex(moments).time if origin == _CLOCK else moments
