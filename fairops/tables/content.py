"""A column's values in one form, whichever way its table was saved, for comparing rows."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import CellError
from ..fairness.rates import Bools, Floats, Ints
from ..model import coerce
from ..model.schema import Column, Kind
from .cells import converted, folded
from .parsing import ColumnParser

Hashes = NDArray[np.uint64]

FEW_VALUES = 20  # so few are codes of something, whatever the column is called
_FEW_TEXTS = 1_000  # distinct values, up to which plain Python folds them faster than pandas
_EXACT_FLOATS = 2**53  # longer identifiers would run together


def mix(numbers: NDArray[Any], stream: int = 0) -> Hashes:
    """Hash each number with SplitMix64. NumPy's generators may change, and a seal must not."""
    x = (numbers.astype(np.uint64) + np.uint64(stream << 32)) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(x ^ (x >> np.uint64(31)))


@dataclass(frozen=True, eq=False)
class Content:
    """One column in a form in which equal values are equal, however they were spelt.

    `values[codes]` is the column: floats with NaN for missing, or folded text with "".
    """

    codes: Ints
    values: NDArray[Any]
    kind: Kind

    @classmethod
    def of_numbers(cls, numbers: Floats, kind: Kind = "number") -> Content:
        # Adding 0.0 turns -0.0 into 0.0.
        codes, values = pd.factorize(numbers + 0.0, sort=True, use_na_sentinel=False)
        return cls(codes.astype(np.int32), values, kind)

    @classmethod
    def of_text(cls, text: pa.DictionaryArray) -> Content:
        texts = text.dictionary.to_pylist() if len(text.dictionary) <= _FEW_TEXTS else None
        # For a few plain words, pandas' overhead would be a hundred times the work.
        if texts is not None and all(word.isascii() and word.isprintable() for word in texts):
            keys = [" ".join(word.split()).lower() for word in texts]
        else:
            keys = folded(pd.Series(text.dictionary, dtype="str")).str.normalize("NFC").tolist()
        values = np.array(["" if key in coerce.UNSAID else key for key in keys], object)
        merged, values = pd.factorize(values)
        return cls(merged.astype(np.int32).take(text.indices), values, "category")

    def take(self, rows: Ints | Bools) -> Content:
        return replace(self, codes=self.codes[rows])

    @property
    def is_text(self) -> bool:
        return self.kind == "category"

    @cached_property
    def is_known(self) -> Bools:
        """For each value, whether it is not the missing one."""
        return np.asarray(self.values != "" if self.is_text else ~np.isnan(self.values))

    @cached_property
    def sizes(self) -> Ints:
        """The rows of each value; 0 for the missing one."""
        return np.bincount(self.codes, minlength=len(self.values)) * self.is_known

    @cached_property
    def distinct(self) -> int:
        return int(np.count_nonzero(self.sizes))

    @cached_property
    def is_code(self) -> bool:
        """Whether it is text or whole numbers, as an identifier would be."""
        if self.kind != "number":
            return self.is_text
        present = self.values[self.sizes > 0]
        return bool((present == present.round()).all())

    @property
    def is_unique(self) -> bool:
        """Whether every row has a different code, so that the column may only number them."""
        return self.is_code and self.distinct > FEW_VALUES and self.sizes.max() == 1

    @property
    def ranks(self) -> Ints:
        """Each row's place among the values in their order."""
        return self._text_ranks[self.codes] if self.is_text else self.codes

    @property
    def hashes(self) -> Hashes:
        """For each row, a number that stands for its value in any table."""
        return self._hashes[self.codes]

    @cached_property
    def _text_ranks(self) -> Ints:
        order = pc.array_sort_indices(pa.array(self.values, pa.large_string()))
        return np.argsort(np.asarray(order))

    @cached_property
    def _hashes(self) -> Hashes:
        if self.is_text:
            return np.asarray(pd.util.hash_array(self.values, categorize=False))
        numbers = np.nan_to_num(self.values, nan=np.inf)
        # A fraction that was stored in single precision is the same fraction.
        with np.errstate(over="ignore"):
            rounded = np.where(numbers == numbers.round(), numbers, numbers.astype(np.float32))
        return mix(rounded.view(np.uint64))


class Contents:
    """The content of a table's columns, each read once."""

    def __init__(self, parser: ColumnParser) -> None:
        self.parser = parser
        self._read: dict[tuple[str, Kind], Content] = {}

    def __len__(self) -> int:
        return len(self.parser.table)

    def __getitem__(self, name: str) -> Content:
        return self.exact(name, self.parser.kind(name))

    def may_have_many_values(self, name: str) -> bool:
        """Whether the column has over FEW_VALUES spellings, which is quicker to see than values."""
        return len(self.parser.table[name].unique()) > FEW_VALUES

    def exact(self, name: str, kind: Kind) -> Content:
        """As `read`, but as text if floats would not keep the values apart."""
        content = self.read(name, kind)
        is_long = not content.is_text and np.nanmax(np.abs(content.values)) >= _EXACT_FLOATS
        return self.read(name, "category") if is_long else content

    def read(self, name: str, kind: Kind) -> Content:
        """The column as this kind, or as text if some cell is not of it."""
        if (name, kind) not in self._read:
            self._read[name, kind] = self._content(name, kind)
        return self._read[name, kind]

    def among(self, kept: Bools) -> Contents:
        narrowed = Contents(self.parser.among(kept))
        # A cell that made its column text may be among those left out.
        narrowed._read = {
            (name, kind): content.take(kept)
            for (name, kind), content in self._read.items()
            if kind == content.kind
        }
        return narrowed

    def _content(self, name: str, kind: Kind) -> Content:
        if kind == "category":
            return Content.of_text(self.parser.coded(self.parser.table[name]))
        with suppress(CellError):
            cells, read = self.parser.plain(name, kind), Column(name, kind).coerce
            numbers = read(cells.to_numpy()) if kind == "number" else converted(cells, read)
            if not np.isnan(numbers).all():
                return Content.of_numbers(numbers, kind)
        return self.read(name, "category")


def combined(hashes: Iterable[NDArray[Any]]) -> Hashes:
    """One hash for each row, of its values in one or more columns, taken in this order."""
    columns = iter(hashes)
    result = mix(next(columns))
    for column in columns:
        result = mix(result ^ column.astype(np.uint64))
    return result


def numbered(keys: NDArray[Any]) -> Ints:
    """Number the keys from 0, so that equal keys get equal numbers."""
    return np.asarray(pd.factorize(keys)[0])
