"""The model as MLflow's `python_function` flavour. Only MLflow imports this, and brings pandas."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import CellError, InputError
from .coerce import MISSING, is_plain_number, key
from .file import loads
from .model import Model
from .schema import columns_of

EXACT = "exact"  # the parameter that says that no CSV reader has guessed at the cells
# The signature's last column, which no caller sends. `spark_udf` adds it when it names the columns
# by their order, as it does without a word if one was forgotten.
UNNAMED = "(leave out)"


class Pyfunc:
    """A model behind the `predict` that MLflow calls."""

    def __init__(self, model: Model) -> None:
        self._model, self._doubts = model, list(_doubts(model))

    def predict(self, rows: pd.DataFrame, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Decide each row.

        MLflow lets pandas guess the types in a CSV, and does not tell a model when it has. So a
        cell that such a guess may have changed is refused, unless `params` has `exact`.

        Returns:
            The columns of `Model.decisions`, with the index of `rows`.
        """
        if UNNAMED in rows:
            raise InputError(
                f"Pass the columns by name, and none called {UNNAMED!r}. "
                "For spark_udf, write udf(struct(*frame.columns))."
            )
        table = columns_of(rows, self._model.columns)
        is_exact = params and params.get(EXACT)
        doubts = [] if is_exact else self._doubts
        for column, is_doubtful, why in doubts:
            for position, cell in enumerate(table[column]):
                if is_doubtful(cell):
                    mend = f'If the rows are not from a CSV, pass params={{"{EXACT}": true}}'
                    raise CellError(position, column, f"{why}. {mend}")
        answers = self._model.decisions(table)._asdict()
        if "tier" in answers:
            answers["tier"] = pd.array(answers["tier"], "Int64")
        return pd.DataFrame(answers, index=rows.index)


def _doubts(model: Model) -> Iterator[tuple[str, Callable[[Any], bool], str]]:
    """Each column whose cells pandas can change, the test for such a cell, and the reason."""
    groupings = model.schema.groupings if model.rule.reads_group else ()
    attributes = [attribute for grouping in groupings for attribute in grouping.attributes]
    sources = [attribute.source for attribute in attributes if attribute.source]
    for column in (*model.schema.features, *sources):
        if column.kind == "number" and column.decimal == "comma":
            why = "MLflow reads 8.500 in a CSV as 8.5, and this model as 8500. Write 8500 or 8,5"
            yield column.name, _may_be_thousands, why

    # A feature finds its category 01234 by 1234, if no other has that number. A group does not.
    known = [(feature.column, feature.categories, True) for feature in model.encoder.features]
    for grouping in groupings:
        for place, attribute in enumerate(grouping.attributes):
            if attribute.bands:
                listed = [value for band in attribute.bands for value in band.values]
            else:
                listed = [member[place] for member in grouping.members]
            known.append((attribute.column, (*listed, *dict(attribute.merged)), False))
    for name, values, finds_by_number in known:
        words = set(filter(None, values))
        if lost := sorted(words & (MISSING | {"none"})):
            why = f"MLflow can read the category {lost[0]!r} in a CSV as missing"
            yield name, _is_null, f"{why}. Write it in lower case, and a missing value as ?"
        if shared := _numbers_spelt_twice(words, finds_by_number):
            why = "MLflow reads 01 and 1 in a CSV as one number, and this model tells them apart"
            yield name, partial(_is_among, shared), f"{why}. Send JSON, or use `fairops predict`"


def _numbers_spelt_twice(words: set[str], finds_by_number: bool) -> set[float]:
    """The numbers that do not tell which of these words a cell held, if any."""
    spellings: dict[float, set[str | None]] = {}
    for word in filter(is_plain_number, words):
        number = float(word)
        is_found = finds_by_number and abs(number) < 2**53
        spellings.setdefault(number, set()).update({word} if is_found else {word, key(number)})
    return {number for number, texts in spellings.items() if len(texts) > 1}


def _may_be_thousands(cell: Any) -> bool:
    return isinstance(cell, float) and 1 <= abs(cell) < 1000 and round(float(cell), 3) == cell


def _is_null(cell: Any) -> bool:
    return isinstance(cell, float) and math.isnan(cell)


def _is_among(numbers: set[float], cell: Any) -> bool:
    return isinstance(cell, Real) and float(cell) in numbers


def _load_pyfunc(path: str) -> Pyfunc:
    """The entry point that MLflow asks of a `loader_module`."""
    return Pyfunc(loads(Path(path).read_bytes()))
