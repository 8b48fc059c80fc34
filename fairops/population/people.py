"""Which rows are one person's: copies, the rows of a named person, or of one who is found."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..fairness.counts import Bools, Groups, Ints
from ..model.groups import Attribute
from ..tables.cells import by_value
from ..tables.content import Contents, Hashes, combined, numbered
from ..tables.parsing import ColumnParser
from ..tables.reading import UNNAMED
from .copies import find_copies
from .identity import Facts, Key, find_keys
from .lots import row_keys
from .split import one_row_each


@dataclass(frozen=True, eq=False)
class People:
    codes: Ints | None  # a number from 0 for each row's person; None if every row is another
    is_copy: Bools  # the row repeats another, and adds nothing
    columns: tuple[str, ...]  # those that name people, as given or as found
    keys: tuple[Key, ...]  # all that name people or may
    identity_notes: tuple[str, ...]

    @property
    def notes(self) -> tuple[str, ...]:
        copies = f"{self.is_copy.sum():,} rows are copies of others, and count once."
        return (copies,) * bool(self.is_copy.any()) + self.identity_notes

    def without_copies(self) -> People:
        """The people of the table from which the copies were taken out."""
        kept = ~self.is_copy
        codes = None if self.codes is None else _if_repeated(self.codes[kept])
        return replace(self, codes=codes, is_copy=self.is_copy[kept])


def find_people(
    table: ColumnParser | Contents,
    groups: Groups,
    labels: Bools | None = None,
    *,
    person: str | None = None,
    skip: Collection[str] = (),
    dropped: Collection[str] = (),
    accepted: Collection[str] = (),
    keys: Hashes | None = None,
) -> People:
    """Number the people of a table.

    `skip` holds the columns of labels, decisions, scores, groups and weights. A `dropped` column
    can name people, but does not tell a row from its copy. An `accepted` one names nobody.
    """
    contents = table if isinstance(table, Contents) else Contents(table)
    cells, rows = contents.parser.table, np.arange(len(contents))
    keys = row_keys(contents, person) if keys is None else keys
    columns = {name: contents[name] for name in cells if name not in skip and name != person}
    known = [*groups.codes.T, *([] if labels is None else [labels])]
    outcomes = numbered(combined(known or [rows * 0]))

    def copies(among: Ints) -> Ints:
        """The row that each of these copies, or itself. Rows' own numbers do not hide a copy."""
        names = (n for n in columns if not (n in dropped or n.startswith(UNNAMED)))
        compared = (columns[name].take(among) for name in names)
        found = find_copies([c for c in compared if not c.is_unique], outcomes[among], keys[among])
        return among if found is None else among[found]

    def facts(among: Ints) -> Facts:
        own = {name: content.take(among) for name, content in columns.items()}
        labelled = None if labels is None else labels[among]
        return Facts(own, list(groups.codes[among].T), labelled, keys[among])

    notes: list[str] = []
    originals = rows if person else copies(rows)
    kept = np.flatnonzero(originals == rows)
    found = find_keys(facts(kept), tuple(accepted))
    best = next((key for key in found if key.verdict == "person"), None)
    naming: tuple[str, ...] = ()
    if person:
        codes, naming = read_people(cells[person], notes), (person,)
        each = one_row_each(codes, keys)
        codes = codes[copies(each)][codes]
        if merged := len(each) - len(np.unique(codes)):
            notes.append(
                f"{merged:,} people have the same row as another, and count once with them."
            )
    elif best:
        own = np.where(best.codes < 0, best.codes.max() + 1 + np.arange(len(kept)), best.codes)
        codes, naming = own[np.searchsorted(kept, originals)], best.columns
        named = " and ".join(map(repr, naming))
        notes.append(
            f"Rows with the same {named} behave as one person's, so they stay together and count "
            f"once: {len(kept) - best.repeats:,} people in {len(kept):,} rows."
        )
    else:
        codes = originals
    return People(_if_repeated(codes), originals != rows, naming, tuple(found), tuple(notes))


def _if_repeated(people: Ints) -> Ints | None:
    codes = numbered(people)
    return codes if codes.max() + 1 < len(codes) else None


def read_people(cells: pd.Series, notes: list[str]) -> Ints:
    """A number from 0 for each row's person, by a column that names them."""
    codes, keys = by_value(cells, Attribute("person", str(cells.name)).keys)
    people = pd.factorize(keys)[0][codes]
    nameless = people < 0
    if nameless.any():
        notes.append(f"{nameless.sum():,} rows have no {cells.name}. Each counts as one person.")
        people[nameless] = people.max() + 1 + np.arange(nameless.sum())
    return people
