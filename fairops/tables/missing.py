"""The user's own codes for a missing value."""

from __future__ import annotations

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from ..errors import InputError, did_you_mean
from ..model import coerce
from ..model.column import Column
from .cells import converted
from .numerals import PLAIN, TWO_WAYS
from .provenance import provenance, record
from .records import fold


def blank_missing(table: pd.DataFrame, options: Collection[str]) -> pd.DataFrame:
    """The table without the codes that `--missing` names, each as VALUE or COL=VALUE."""
    if not options:
        return table
    codes: dict[str, tuple[str, ...]] = {}
    columns = {fold(name): name for name in table}
    books = provenance(table).codebooks
    table = table.copy(deep=False)
    notes = []
    for option in dict.fromkeys(options):
        named, code = split_option(option, columns)
        blanked = 0
        for name in [named] if named else columns.values():
            codes[name] = (*codes.get(name, ()), code)
            is_code = _matches(table[name], code)
            if book := books.get(name):  # the option may name a code or its label
                is_code = is_code | _matches(book.codes.loc[table.index], code)
                is_code = is_code | _matches(book.labelled().loc[table.index], code)
            if is_code.any():
                table[name] = table[name].mask(is_code)
                blanked += int(is_code.sum())
        if not blanked and not named and re.match(r"[^=]*\w[^=<>]*=.", option):
            name = option.partition("=")[0]
            raise InputError(
                f"--missing {option!r}: the table has no column {name!r}."
                + did_you_mean(name, columns.values())
            )
        if not blanked:
            notes.append(f"--missing names {option!r}, and no cell is spelt so.")
    record(table, missing=codes, notes=(*provenance(table).notes, *notes))
    return table


def split_option(option: str, columns: dict[str, str]) -> tuple[str | None, str]:
    """Split COL=VALUE into the column's name, or None if it names none, and the value.

    Both parts may hold "=", so `columns`, which has the names by their folded form, says where to
    cut.
    """
    for cut in reversed([match.start() for match in re.finditer("=", option)]):
        if name := columns.get(fold(option[:cut])):
            return name, option[cut + 1 :].strip()
    return None, option.strip()


def _matches(cells: pd.Series, code: str) -> np.ndarray:
    """Whether each cell is this code."""
    if cells.dtype.kind in "iuf" and re.fullmatch(PLAIN, code):
        return np.asarray(cells == float(code))
    if cells.dtype != "str":
        return np.zeros(len(cells), bool)
    is_code = Column(str(cells.name), "category", missing=(code,)).is_code
    # 99.000 may be ninety-nine thousand. The column's own reading decides that later.
    sure = cells.mask(cells.str.fullmatch(TWO_WAYS))
    matches = converted(sure, lambda texts: np.array(coerce.each(is_code, texts, ""), bool))
    return np.asarray(matches | (cells == code))
