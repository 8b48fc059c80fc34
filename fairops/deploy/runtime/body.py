"""A request's body as columns of raw values. The model does the coercing."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from operator import itemgetter
from typing import Any, NoReturn

from pydantic_core import from_json

from ...errors import InputError
from ...model.coerce import quote

MAX_BYTES = 8 * 2**20
MAX_ROWS = {"predict": 10_000, "explain": 1_000}
MAX_EXPLAINED_CELLS = 100_000  # rows times the columns that the model reads

Table = dict[str, list[Any]]
_SHAPE = 'The body must look like {"rows": [{"COLUMN": VALUE, ...}, ...]}.'
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')
_LISTS = 50_000  # a body of rows needs only one
_QUICK_BYTES = 2**20  # the quick parser never pauses for other threads
_HINTED = 1000  # columns searched for a misspelling


def read(body: bytes, required: Sequence[str], optional: Sequence[str], max_rows: int) -> Table:
    """The named columns. An optional one is None where a row lacks it; others are ignored."""
    rows = _quick_rows(body) or _strict_rows(body)
    if len(rows) > max_rows:
        raise InputError(
            f"The request has {len(rows):,} rows, and this route takes at most {max_rows:,}. "
            "Send them in several requests."
        )
    known = {*required, *optional}
    checked = None  # the last row's columns, which the next row nearly always repeats
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise InputError(f'Row {number} must be an object, like {{"COLUMN": VALUE, ...}}.')
        if row.keys() != checked:
            checked = row.keys()
            strays = [name for name in row if name not in known]
            _check_columns(number, row, required, optional, strays)
    table = {name: [row.get(name) for row in rows] for name in optional}
    return table | {name: list(map(itemgetter(name), rows)) for name in required}


def _quick_rows(body: bytes) -> list[Any] | None:
    """The rows of a plainly well-formed body, parsed in half the time; None for any other."""
    if len(body) <= _QUICK_BYTES:
        with suppress(ValueError, LookupError, TypeError):
            rows = from_json(body, allow_inf_nan=False)["rows"]
            # This parser drops a repeated name in silence. Each name has one colon, so if the
            # names that it kept, with "rows", account for all the colons, it dropped none.
            if isinstance(rows, list) and 1 + sum(map(dict.__len__, rows)) == body.count(b":"):
                return rows
    return None


def _strict_rows(body: bytes) -> list[Any]:
    """The rows of any body, or an error that says what is wrong with it."""
    # Parsing millions of lists would hold up the probes for seconds.
    if body.count(b"[") > _LISTS and _STRING.sub(b"", body).count(b"[") > _LISTS:
        raise InputError(_SHAPE)
    try:
        document = json.loads(body, object_pairs_hook=_unique, parse_constant=_refuse)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"The body is not valid JSON: {error}") from None
    rows = document.get("rows") if isinstance(document, dict) else None
    if not isinstance(rows, list):
        raise InputError(_SHAPE)
    return rows


def _check_columns(
    number: int,
    row: dict[str, Any],
    required: Sequence[str],
    optional: Sequence[str],
    strays: list[str],
) -> None:
    """Refuse a row that lacks a required column, or misspells an optional one."""
    for name in required:
        if name not in row:
            near = get_close_matches(name, strays[:_HINTED], n=1)
            hint = f" Is {quote(near[0])} a misspelling of it?" if near else ""
            raise InputError(
                f"Row {number} lacks the column {name!r}.{hint} Send null for a missing value."
            )
    # Left alone, a misspelt sensitive column would quietly blind /fairness.
    absent = {_bare(name): name for name in optional if name not in row}
    if not absent:
        return
    for stray in strays:
        if name := absent.get(_bare(stray), ""):
            raise InputError(f"Row {number} has the column {quote(stray)}. Call it {name!r}.")


def _bare(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise InputError(f"The name {quote(name)} appears twice in one object. Send it once.")
    return entries


def _refuse(constant: str) -> NoReturn:
    raise InputError(f"{constant} is not valid JSON. Send null for a missing value.")
