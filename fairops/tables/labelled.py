"""A later file's value labels, in the terms of a model that may have been tuned on the codes."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from ..model import coerce
from ..model.column import Column
from ..model.model import Model
from ..model.schema import Schema
from .codebook import Codebook
from .provenance import provenance


def in_terms_of(model: Model, table: pd.DataFrame) -> pd.DataFrame:
    """The table, with codes or labels in each of the model's columns, whichever it knows."""
    table = table.copy(deep=False)
    features = {column.name: column for column in model.schema.features}
    for name, book in provenance(table).codebooks.items():
        if name not in table:
            continue
        if name not in features:
            table[name] = _as_known(table[name], book, set(_listed_values(model.schema, name)))
        elif features[name].by_value:
            encoded = (feature for feature in model.encoder.features if feature.column == name)
            categories = {key for feature in encoded for key in feature.categories}
            table[name] = _as_feature(table[name], book, features[name], categories)
    return table


def _listed_values(schema: Schema, name: str) -> Iterator[str | None]:
    """The keys that the model's rules for its label and groups know of a column."""
    rules = [(schema.label, [schema.favourable, schema.unfavourable])]
    for grouping in filter(None, (*schema.groupings, schema.strata)):
        for position, attribute in enumerate(grouping.attributes):
            rules.append((attribute, [member[position] for member in grouping.members]))
    for rule, results in rules:
        if rule and rule.column == name:
            yield from dict(rule.merged)
            yield from (value for band in rule.bands for value in band.values)
            if not rule.bands:
                yield from map(coerce.key, results)


def _as_known(cells: pd.Series, book: Codebook, known: Collection[str | None]) -> pd.Series:
    """A column of categories, in codes if a model knows more of those than of the labels."""
    keys = set(known)
    codes = set(map(coerce.key, book.labels))
    labels = set(map(coerce.key, book.labels.values()))
    if len(keys & codes) <= len(keys & labels):
        return cells
    return book.codes.loc[cells.index].mask(cells.isna())


def _as_feature(
    cells: pd.Series, book: Codebook, column: Column, categories: Collection[str | None]
) -> pd.Series:
    """A later file's column, in the terms of a model that knows these `categories` of it.

    A code that the file marks as missing stays blank, unless it is a category or a code that the
    model knows. It is never read as an amount.
    """
    if column.kind == "category":
        return _as_known(book.restored(cells, book.missing, as_labels=True), book, categories)
    if column.order:
        known = set(map(coerce.key, (*column.order.labels, *column.order.others)))
        placed = [
            code
            for code in book.missing
            if {coerce.key(code), coerce.key(book.labels.get(code))} & known
        ]
        return _as_known(book.restored(cells, placed, as_labels=True), book, known)
    if column.kind != "number":
        return cells

    def is_special(code: str) -> bool:
        if column.is_code(code):
            return True
        is_number = coerce.is_plain_number(code)
        return bool(is_number and column.codes and column.codes.holds(np.array(float(code))))

    special = list(filter(is_special, dict.fromkeys([*book.missing, *book.labels])))
    return book.restored(cells, special, as_labels=False)
