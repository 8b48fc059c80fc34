"""From the user's options to the rules that read a label or a group from a column."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..config.settings import Derived, Match, PopulationOptions
from ..errors import InputError, did_you_mean
from ..model import coerce
from ..model.groups import BLANK, Attribute, Band, spelling
from ..model.non_answers import NON_ANSWERS
from ..tables.codebook import Codebook
from ..tables.provenance import provenance
from ..tables.records import fold


def band(name: str, match: Match) -> Band:
    # An empty key stands for a missing value, which "NA" or "?" in a list asks for.
    keys = tuple(coerce.key(value) or "" for value in match.values)
    low = match.min if match.above is None else float(np.nextafter(match.above, np.inf))
    high = match.max if match.below is None else float(np.nextafter(match.below, -np.inf))
    return Band(name, keys, low, high)


@dataclass(frozen=True)
class ValueRules:
    """How the values of labels and groups are read.

    The fields are the settings of their names, and the table's own `codebooks`.
    """

    derive: Mapping[str, Derived] = field(default_factory=dict)
    merge: Sequence[str] = ()
    keep_group: Sequence[str] = ()
    missing: Sequence[str] = ()
    codebooks: Mapping[str, Codebook] = field(default_factory=dict)

    @classmethod
    def of(cls, options: PopulationOptions, table: pd.DataFrame | None = None) -> ValueRules:
        """With the `table`, the rules also take the codes behind its value labels."""
        codebooks = {} if table is None else provenance(table).codebooks
        return cls(options.derive, options.merge, options.keep_group, options.missing, codebooks)

    def label(self, name: str) -> Attribute:
        """The rule for a yes-or-no column, in which "Declined" is a value like any other."""
        rule = Attribute(name, name)
        if derived := self.derive.get(name):
            bands = tuple(band(case, match) for case, match in derived.cases.items())
            rule = Attribute(name, derived.column, bands, derived.otherwise)
        codes = [*self._given(self.missing, name), *(c for c in self.missing if "=" not in c)]
        merged = {spelling(code): BLANK for code in codes}
        merged |= {spelling(old): new for old, new in self._merges(name)}
        if book := self.codebooks.get(rule.column):
            labels = {} if rule.reads_numbers else book.label_by_code
            coded = {code: merged.get(spelling(label), label) for code, label in labels.items()}
            for code in book.missing:
                coded[spelling(code)] = coded[spelling(book.labels.get(code, code))] = BLANK
            merged = coded | merged
        return replace(rule, merged=tuple(merged.items()))

    def group(self, name: str) -> Attribute:
        rule, kept = self.label(name), tuple(map(spelling, self._given(self.keep_group, name)))
        merged = tuple(
            (old, new) for old, new in rule.merged if (old in kept, new) != (True, BLANK)
        )
        return replace(rule, merged=merged, kept=kept, non_answers=NON_ANSWERS)

    def references(self, options: PopulationOptions) -> dict[str, str]:
        """The reference group's value for each sensitive column that the options give one for."""
        texts, sensitive = options.reference, options.sensitive
        self._require_columns("--reference", texts, sensitive, "a sensitive column")
        found = {name: set(self._given(texts, name)) for name in sensitive}
        for name, values in found.items():
            if len(set(map(spelling, values))) > 1:
                raise InputError(f"--reference names {len(values)} groups of {name!r}. Give one.")
        return {name: min(values) for name, values in found.items() if values}

    def require_known(self, labels: Collection[str], groups: Collection[str]) -> None:
        """Refuse an entry for a column that is neither, since it would change nothing."""
        self._require_columns("--merge", self.merge, (*labels, *groups), "a label or a group")
        self._require_columns("--keep-group", self.keep_group, groups, "a group")

    def unmatched(self, table: pd.DataFrame) -> list[str]:
        """A note for each merged or kept value that no row has, which may be misspelt."""
        notes = []
        for column in table if self.merge or self.keep_group else ():
            names = [column, *(n for n, derived in self.derive.items() if derived.column == column)]
            given = {old: "--merge" for name in names for old, _ in self._merges(name)}
            given |= {
                v: "--keep-group" for name in names for v in self._given(self.keep_group, name)
            }
            present = set(map(spelling, table[column].unique())) if given else set()
            notes += [
                f"{option} names {value!r} for {column!r}, and no row has it."
                for value, option in given.items()
                if spelling(value) not in present
            ]
        return notes

    def _names(self, name: str) -> set[str]:
        """A derived label or group answers to its own name and to its column's."""
        return {name, self.derive[name].column} if name in self.derive else {name}

    def _given(self, texts: Iterable[str], name: str) -> Iterator[str]:
        """The values of those COL=VALUE that are about `name`. Either part may hold a `=`."""
        names = set(map(fold, self._names(name)))
        for text in texts:
            cuts = (at for at, sign in enumerate(text) if sign == "=" and fold(text[:at]) in names)
            if (cut := next(cuts, None)) is not None:
                yield text[cut + 1 :].strip()

    def _merges(self, name: str) -> Iterator[tuple[str, str]]:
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
