"""The rules that read a label or a group from a column, built from the user's options."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..config.records import Derived, Match
from ..config.settings import PopulationOptions
from ..errors import InputError, did_you_mean
from ..model import coerce
from ..model.groups import BLANK, Attribute, Band, spelling
from ..model.non_answers import NON_ANSWERS
from ..tables.codebook import Codebook
from ..tables.provenance import provenance
from ..tables.records import fold


def band(name: str, match: Match) -> Band:
    """Turn a pipeline's list or range into a model's `Band`, whose ends are both inclusive."""
    # An empty key stands for a missing value, which "NA" or "?" in a list asks for.
    keys = tuple(coerce.key(value) or "" for value in match.values)
    low = match.min if match.above is None else float(np.nextafter(match.above, np.inf))
    high = match.max if match.below is None else float(np.nextafter(match.below, -np.inf))
    return Band(name, keys, low, high)


@dataclass(frozen=True)
class ValueRules:
    """The options that say how to read the values of labels and groups.

    Each field holds the setting of the same name, except `codebooks`, which come from the table.
    """

    derive: Mapping[str, Derived] = field(default_factory=dict)
    merge: Sequence[str] = ()
    keep_group: Sequence[str] = ()
    missing: Sequence[str] = ()
    codebooks: Mapping[str, Codebook] = field(default_factory=dict)

    @classmethod
    def of(cls, options: PopulationOptions, table: pd.DataFrame | None = None) -> ValueRules:
        """Gather the rules from the options, and from the table's value labels if it has any."""
        codebooks = {} if table is None else provenance(table).codebooks
        return cls(options.derive, options.merge, options.keep_group, options.missing, codebooks)

    def label(self, name: str) -> Attribute:
        """The rule for a yes-or-no column, in which "Declined" is a value like any other."""
        rule = Attribute(name, name)
        if derived := self.derive.get(name):
            bands = tuple(band(case, match) for case, match in derived.cases.items())
            rule = Attribute(name, derived.column, bands, derived.otherwise)
        codes = [
            *self._given(self.missing, name),
            *(entry for entry in self.missing if "=" not in entry),
        ]
        merged = {spelling(code): BLANK for code in codes}
        merged |= {spelling(old): new for old, new in self._merges(name)}
        if codebook := self.codebooks.get(rule.column):
            labels = {} if rule.reads_numbers else codebook.label_by_code
            coded = {code: merged.get(spelling(label), label) for code, label in labels.items()}
            for code in codebook.missing:
                coded[spelling(code)] = coded[spelling(codebook.labels.get(code, code))] = BLANK
            merged = coded | merged
        return replace(rule, merged=tuple(merged.items()))

    def group(self, name: str) -> Attribute:
        """The rule for a column of groups, in which "Declined" is unknown unless it is kept."""
        rule = self.label(name)
        kept = tuple(map(spelling, self._given(self.keep_group, name)))
        merged = tuple((old, new) for old, new in rule.merged if new != BLANK or old not in kept)
        return replace(rule, merged=merged, kept=kept, non_answers=NON_ANSWERS)

    def references(self, options: PopulationOptions) -> dict[str, str]:
        """The reference group's value for each sensitive column that the options give one for."""
        texts, sensitive = options.reference, options.sensitive
        self._require_columns("--reference", texts, sensitive, "a sensitive column")
        values_by_column = {name: set(self._given(texts, name)) for name in sensitive}
        for name, values in values_by_column.items():
            if len(set(map(spelling, values))) > 1:
                raise InputError(f"--reference names {len(values)} groups of {name!r}. Give one.")
        return {name: min(values) for name, values in values_by_column.items() if values}

    def require_known(self, labels: Collection[str], groups: Collection[str]) -> None:
        """Refuse a --merge or --keep-group for a column that it would have no effect on."""
        self._require_columns("--merge", self.merge, (*labels, *groups), "a label or a group")
        self._require_columns("--keep-group", self.keep_group, groups, "a group")

    def unmatched(self, table: pd.DataFrame) -> list[str]:
        """A note for each merged or kept value that no row has, which may be misspelt."""
        if not self.merge and not self.keep_group:
            return []
        notes = []
        for column in table:
            names = [
                column,
                *(name for name, derived in self.derive.items() if derived.column == column),
            ]
            option_by_value = {old: "--merge" for name in names for old, _ in self._merges(name)}
            option_by_value |= {
                value: "--keep-group"
                for name in names
                for value in self._given(self.keep_group, name)
            }
            present = set(map(spelling, table[column].unique())) if option_by_value else set()
            notes += [
                f"{option} names {value!r} for {column!r}, and no row has it."
                for value, option in option_by_value.items()
                if spelling(value) not in present
            ]
        return notes

    def _names(self, name: str) -> set[str]:
        """The names that options may call a column by: a derived one also has its source's."""
        return {name, self.derive[name].column} if name in self.derive else {name}

    def _given(self, texts: Iterable[str], name: str) -> Iterator[str]:
        """The VALUE of each COL=VALUE that is about `name`. Either part may itself hold a `=`."""
        names = set(map(fold, self._names(name)))
        for text in texts:
            for position, character in enumerate(text):
                if character == "=" and fold(text[:position]) in names:
                    yield text[position + 1 :].strip()
                    break

    def _merges(self, name: str) -> Iterator[tuple[str, str]]:
        """The old and the new value of each --merge for this column."""
        for text in self._given(self.merge, name):
            old, arrow, new = text.partition("=>")
            if not arrow:
                raise InputError(
                    f"--merge takes COL=A=>B, in quotes, such as '{name}=M=>Male'. "
                    f"It got {text!r} after the column."
                )
            yield old.strip(), new.strip()

    def _require_columns(
        self, option: str, texts: Iterable[str], names: Collection[str], role: str
    ) -> None:
        for text in texts:
            if not any(list(self._given([text], name)) for name in names):
                hint = did_you_mean(text.partition("=")[0], names) if "=" in text else ""
                raise InputError(
                    f"{option} {text!r} must begin with the name of {role} and '='.{hint} "
                    f"These are: {', '.join(names)}."
                )
