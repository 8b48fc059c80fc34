"""The value labels and missing codes that a file of SPSS, Stata or SAS gives a column.

A code and its label are one value. A table shows the labels, and is blank where SPSS marks a code
as missing. That suits an outcome, a group or a weight. A feature gets such codes back, since
"Refused" and "No file" may differ.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..model import coerce, numerals, precision
from ..model.column import Codes, Column
from ..model.non_answers import resembles_non_answer


@dataclass(frozen=True, eq=False)
class Codebook:
    """One column's codes, each as text.

    Attributes:
        codes: Each row's, under the table's index. NaN is a true blank.
        labels: By code, including those that no row has.
        missing: The codes that the file marks as missing.
    """

    codes: pd.Series
    labels: Mapping[str, str]
    missing: tuple[str, ...] = ()

    def labelled(self) -> pd.Series:
        """Each row's label, or its code if that has none."""
        return self.codes.map(self.labels).astype("str").fillna(self.codes)

    @cached_property
    def amounts(self) -> dict[str, str]:
        """The number behind each label that may stand for an amount, as "90 or older" does."""
        amounts = {}
        for code, label in reversed(self._used_labels.items()):
            if not coerce.is_plain_number(code) or self.numbers_labels:
                return {}
            is_answer = not (_is_unsaid(label) or resembles_non_answer(coerce.key(label) or ""))
            if is_answer and not numerals.parse(label):
                amounts[label] = code
        return amounts

    @cached_property
    def numbers_labels(self) -> bool:
        """Whether the codes only count off labels that are numbers, as when 1 stands for "2010"."""
        pairs = ((code, numerals.parse(label)) for code, label in self._used_labels.items())
        return any(
            numeral and coerce.is_plain_number(code) and float(code) not in numeral.values.values()
            for code, numeral in pairs
        )

    @cached_property
    def _used_labels(self) -> dict[str, str]:
        used = set(self.codes.dropna().unique()) - set(self.missing)
        return {code: label for code, label in self.labels.items() if code in used}

    @cached_property
    def label_by_code(self) -> dict[str, str]:
        """Each code's key, with its label. It is empty if any code could be taken for a label."""
        pairs = ((coerce.key(code), label) for code, label in self.labels.items())
        labels = {key: label for key, label in pairs if key and key != coerce.key(label)}
        return {} if labels.keys() & set(map(coerce.key, labels.values())) else labels

    def restored(self, cells: pd.Series, codes: Collection[str], *, as_labels: bool) -> pd.Series:
        """The cells, with these of the missing codes put back."""
        stored = self.codes.loc[cells.index]
        is_chosen = stored.isin(codes)
        if cells.dtype != "str":
            return cells.mask(is_chosen, stored[is_chosen].astype(float))
        return cells.mask(is_chosen, self.labelled().loc[cells.index] if as_labels else stored)


def with_codebook(column: Column, book: Codebook, cells: pd.Series) -> Column:
    """The column, able to read both the codes and the labels of the file that it was tuned on.

    `cells` are the column's in the table, which has got its missing codes back if it is a feature.
    """
    blanks = [*book.codes.loc[cells.index][cells.isna()].dropna().unique()]
    special = [code for code in book.missing if code not in blanks]
    if column.kind == "number":
        unsaid = (code for code, label in book.labels.items() if _is_unsaid(label))
        blanks += [code for code in unsaid if code not in special]
    blanks += [book.labels[code] for code in blanks if code in book.labels]
    column = replace(column, missing=tuple(dict.fromkeys([*column.missing, *blanks])))
    if column.kind == "date":
        return column
    if column.kind != "number":
        return replace(column, aliases=tuple(book.label_by_code.items()))
    numbers = precision.rounded(np.array(list(filter(coerce.is_plain_number, special)), float))
    codes = Codes(tuple(sorted(numbers.tolist()))) if len(numbers) else None
    return replace(column, aliases=tuple(_numbers_meant(book, special).items()), codes=codes)


def _numbers_meant(book: Codebook, special: Collection[str]) -> dict[str, str]:
    """For a column of amounts, the number that each code or worded label stands for."""
    worded = {
        **book.amounts,
        **{book.labels[code]: code for code in special if code in book.labels},
    }
    meant = {}
    for label, code in worded.items():
        if key := coerce.key(label):
            meant[key] = code
    if not book.numbers_labels:
        return meant

    numeric_labels, amounts = {}, set[float]()
    for code, label in book.labels.items():
        numeral = None if code in special else numerals.parse(label)
        if numeral:
            numeric_labels[code] = label
            amounts.update(numeral.values.values())
    codes = map(float, filter(coerce.is_plain_number, numeric_labels))
    if amounts.isdisjoint(codes):  # otherwise 12 might be the code or the amount
        meant |= numeric_labels
    return meant


def _is_unsaid(label: str) -> bool:
    return (coerce.key(label) or "") in coerce.UNSAID
