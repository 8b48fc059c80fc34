"""A lot for each row that follows from its content, so that sorting a file draws no new ones."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..fairness.rates import Floats
from ..tables.content import Contents, Hashes, combined, mix
from ..tables.reading import UNNAMED
from ..tables.records import fold

_TIE_BREAKERS = 4  # columns that order equal keys one by one; the rest do so together
_MOST_COLUMNS = 64


def lot(keys: Hashes, stream: int) -> Floats:
    """A fixed number in [0, 1) for each key. Streams are independent of each other."""
    return np.asarray((mix(keys, stream) >> np.uint64(11)) / 2**53)


def row_keys(contents: Contents, person: str | None = None) -> Hashes:
    """A key for each row: its values in the most varied columns, and its turn among equals.

    No two rows share a key, so lots are as good as independent whatever the rows hold. Few columns
    enter it, so that editing a cell or removing another column leaves nearly every key as it was.
    """
    enough = max(len(contents) // 2, 1)

    def priority(name: str) -> tuple[bool, bool, int, str]:
        # Rows are often numbered afresh, and a coarse count is steady under small edits.
        variety = min(contents[name].distinct, enough).bit_length()
        return name != person, contents[name].is_unique, -variety, fold(name)

    names = sorted((n for n in contents.parser.table if not n.startswith(UNNAMED)), key=priority)
    names, keys = names[:_MOST_COLUMNS], np.zeros(len(contents), np.uint64)
    while names:
        name = names.pop(0)
        keys = mix(keys ^ contents[name].hashes)
        if name == person or len(pd.unique(keys)) >= enough:
            break
    tied = np.flatnonzero(pd.Series(keys).duplicated(keep=False))
    others = [contents[name].hashes[tied] for name in names]
    if others[_TIE_BREAKERS:]:
        others[_TIE_BREAKERS:] = [combined(others[_TIE_BREAKERS:])]
    order = tied[np.lexsort([*reversed(others), keys[tied]])]
    turns = np.zeros(len(keys), np.uint64)
    turns[order] = np.arange(len(order)) - np.searchsorted(keys[order], keys[order])
    return mix(keys + turns)
