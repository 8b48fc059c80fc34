"""The files of SAS, SPSS and Stata, which ReadStat reads."""

from __future__ import annotations

import io
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..model import coerce, numerals
from ..model.non_answers import resembles_non_answer
from .capacity import MAX_ROWS
from .numerals import typed_text
from .parsing import guess_kind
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

# The formats of dates that pyreadstat leaves as numbers: the pattern of each, its day 0, NumPy's
# unit, and how many of those one stands for.
_SAS_DAYS = "MONYY|YYMM|MMYY|YYMON|YYQ|WORDDAT|JULIAN|NLDATE(?!TM)|EURDF(DD|DE|MY|WDX|WKX)"
_DATES = {
    "SAS": [(_SAS_DAYS, "1960", "D", 1), ("NLDATM|[EB]8601D[NXZ]", "1960", "s", 1)],
    "SPSS": [("MOYR|QYR|WKYR", "1582-10-14", "s", 1)],
    "Stata": [
        ("%-?t?d", "1960", "D", 1),
        ("%-?t[cC]", "1960", "ms", 1),
        ("%-?tw", "1960", "W", 1),
        ("%-?tm", "1960", "M", 1),
        ("%-?tq", "1960", "M", 3),
        ("%-?th", "1960", "M", 6),
        ("%-?ty", "0000", "Y", 1),
    ],
}


def read_statistical(content: bytes, suffix: str) -> pd.DataFrame:
    """The file's table, with its dates as dates and value labels in place of their codes."""
    import pyreadstat

    program, function = PROGRAMS[suffix]
    # A transport file declares no encoding. Latin-1 keeps each byte, to be decoded as a CSV's are.
    options = {"encoding": "ISO-8859-1"} if suffix == ".xpt" else {}
    try:
        read = getattr(pyreadstat, function)
        frame, about = read(io.BytesIO(content), row_limit=MAX_ROWS + 1, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        raise InputError(f"It does not open as a {program} file: {error}") from None
    if suffix == ".xpt":
        _require_one_whole_table(content)
        frame = frame.apply(_decoded)
    amounts = {}
    for name, cells in frame.items():
        if about.readstat_variable_types[name] == "float" and cells.dtype.kind == "f":
            cells = frame[name] = cells.astype(np.float32)
        if labels := about.variable_value_labels.get(name):
            frame[name], amounts[name] = _labelled(cells, labels)
        for pattern, origin, unit, step in _DATES[program.split()[0]]:
            is_date = re.match(pattern, about.original_variable_types[name] or "")
            if is_date and cells.infer_objects().dtype.kind in "if":
                frame[name] = _dates(cells.to_numpy(float), origin, unit, step)
    notes = (_note(frame[name]) for name, own in amounts.items() if own)
    record(frame, amounts=amounts, notes=tuple(filter(None, notes)))
    return frame


def _require_one_whole_table(content: bytes) -> None:
    """ReadStat would take a second table's header for rows, and a cut for the end."""
    if (tables := content.count(b"HEADER RECORD*******MEMB")) > 1:
        raise InputError(f"It holds {tables} tables. Export the one that you mean alone.")
    if len(content) % 80:
        raise InputError("It is cut short: a SAS transport file is whole records of 80 bytes.")


def _decoded(cells: pd.Series) -> pd.Series:
    if cells.dtype != "str":
        return cells
    texts = {t: t if t.isascii() else decode(t.encode("latin-1")) for t in cells.dropna().unique()}
    return cells.map(texts)


def _labelled(cells: pd.Series, labels: Mapping[Any, str]) -> tuple[pd.Series, dict[str, str]]:
    """The column with its labels, and the number behind each label that may stand for an amount."""
    codes = cells.dropna().unique()
    used = {code: labels[code].strip() for code in codes if labels.get(code, "").strip()}
    if not used:
        return cells, {}
    text = cells.map({code: used.get(code) or str(typed_text(code)) for code in codes})
    amounts = {}
    for code, label in sorted(used.items(), reverse=True):
        numeral, key = numerals.parse(label), coerce.key(label)
        if isinstance(code, str) or (numeral and code not in numeral.values.values()):
            return text, {}  # 1 stands for "2010", so the codes only number the labels
        if key and not (numeral or key in coerce.UNSAID or resembles_non_answer(key)):
            amounts[label] = str(typed_text(code))
    return text, amounts


def _note(cells: pd.Series) -> str | None:
    """It quotes no label, since under ten people may have one."""
    if guess_kind(cells) != "number":
        return None
    return (
        f"{cells.name!r} is read as numbers, also where a value has a label. If such a value is no "
        "amount, name it with --code or --missing."
    )


def _dates(numbers: np.ndarray, origin: str, unit: Any, step: int) -> np.ndarray:
    counts = np.floor(np.nan_to_num(numbers)).astype(np.int64) * step
    if unit == "W":  # each of Stata's years has 52 weeks, and the first begins on 1 January
        moments = (np.datetime64(origin) + counts // 52).astype("datetime64[D]") + counts % 52 * 7
    else:
        moments = np.datetime64(origin, unit) + counts
    return np.where(np.isnan(numbers), np.datetime64("NaT"), moments.astype("datetime64[ms]"))
