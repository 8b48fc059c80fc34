"""How a query knows a category in the ways that people write it.

SQL has no Unicode folding, so the query evens out case and spacing, and lists other spellings.
"""

from __future__ import annotations

import math
import unicodedata
from functools import cache

from ...errors import CellError
from ...model import coerce, numerals
from ...model.column import Column
from ...model.encoder import spelt
from ...model.model import Model
from .dialects import Dialect

_SPACES = "\t\n\r\u00a0\u2003\u202f\u3000"
_RUNS = (6, 3, 2, 2)  # replaced in turn by one space, these join any run of up to 40
_USUAL_FORMS = "ß¹²³ªº™…№ﬁﬂ"  # for a model that does not store how its categories were written
_WIDE = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}


def words_of(model: Model, column: Column) -> list[str]:
    """The keys of the column's categories, in the order of the points table."""
    if column.kind == "boolean":
        return ["no", "yes"]
    if order := column.order:
        return [key for label in (*order.labels, *order.others) if (key := coerce.key(label))]
    features = (each for each in model.encoder.features if each.column == column.name)
    return sorted({key for feature in features for key in feature.categories if key})


def folding(dialect: Dialect, column: Column, words: list[str]) -> list[tuple[str, ...]]:
    """Functions, each with its further arguments, that take a cell's text towards its key."""
    calls: list[tuple[str, ...]] = [("REPLACE", dialect.character(c), "' '") for c in _SPACES]
    calls.append(("TRIM",))
    calls += [("REPLACE", f"'{' ' * run}'", "' '") for run in _RUNS]
    if column.kind == "boolean":
        return [*calls, ("LOWER",)]
    letters = " ".join([*words, *filter(None, map(coerce.key, column.missing))])
    letters += " " + unicodedata.normalize("NFD", letters)
    spellings = (*column.order.labels, *column.order.others) if column.order else column.spellings
    # Hundreds of rare characters fold to plain ones, so only those that the user wrote are listed.
    written = "".join(spellings) + "ß" if spellings else _USUAL_FORMS
    for form, plain in _forms().items():
        is_lowered = form.lower() == plain and len(plain) == 1 and not dialect.lowers_only_ascii
        is_needed = not plain.isascii() or form in written
        if plain in letters and is_needed and not is_lowered:
            calls.append(("REPLACE", dialect.literal(form), dialect.literal(plain)))
    return [*calls, ("LOWER",)]


def spellings_of(dialect: Dialect, column: Column, words: list[str]) -> list[str]:
    """What the folded text of a blank or of one of these keys may be."""
    codes = list(filter(None, map(coerce.key, column.missing)))
    blanks = [*coerce.MISSING, *codes]
    keys = [*words, *blanks, *dict(column.aliases)]
    found = {spelling for key in keys for spelling in _as_numbers(key)}
    if column.kind == "boolean":
        found |= {*coerce.MISSING_IF_TYPED, *coerce.BOOLEANS, "0.0", "1.0"}
        return sorted(spelling for spelling in found if _can_read(column, spelling))
    found |= {unicodedata.normalize("NFD", word) for word in found}
    cases = (str, str.upper, str.title) if dialect.lowers_only_ascii else (str,)
    found |= {in_case(word).translate(_WIDE) for word in (*words, *codes) for in_case in cases}
    return sorted(found)


def _can_read(column: Column, text: str) -> bool:
    try:
        column.coerce([text])
    except CellError:
        return False
    return True


@cache
def _forms() -> dict[str, str]:
    """Each character beyond ASCII that `coerce.key` reads as other text, with that text."""
    characters = map(chr, (*range(0x80, 0xD800), *range(0xE000, 0x10000)))
    folded = ((c, unicodedata.normalize("NFKC", c).casefold()) for c in characters)
    return {form: plain for form, plain in folded if form != plain}


def _as_numbers(key: str) -> set[str]:
    """A key, and the ways in which a database may spell the number in it."""
    numeral = numerals.parse(key.removesuffix(numerals.PERCENT))
    if numeral is None or not math.isfinite(number := next(iter(numeral.values.values()))):
        return {key}
    plain = spelt(number)
    endings = ("0", "00") if "." in plain else (".0", ".00")
    forms = {plain, *(plain + ending for ending in endings)}
    return {key, f"0{plain}", f"00{plain}", *forms, *(form.removeprefix("0") for form in forms)}
