"""Knowing a table's people again, by a record in which no one person can be found.

The record holds a few count sketches (Charikar, Chen and Farach-Colton, 2002) of the rows that are
unique in a few columns. A person moves one count of each sketch by 1, and every count gets
Gaussian noise, so hundreds of shared people show and a single one does not: the four sketches
together are 0.5-GDP (Dong, Roth and Su, 2022). Tables of few distinct rows have no unique ones,
and are known only as a whole, by how many rows share each value, without the values.
"""

from __future__ import annotations

import base64
import json
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd

from ..fairness.rates import Floats, Ints
from ..model.schema import Typed
from ..tables.content import Content, Contents, Hashes, combined, mix
from ..tables.parsing import ColumnParser
from ..tables.records import fold
from .lots import row_keys
from .split import one_row_each

_SKETCHES = 4
_NOISE = 4.0  # the standard deviation that is added to every count
_COUNTS = 1024  # in each sketch, which keeps the record under 4,000 characters
_PEOPLE_PER_COUNT = 16  # in a detailed record; more would drown the signal as the noise does
_MOST_COLUMNS = 24
_SURE = 4.0  # standard errors
_SAME_BITS = 16  # of surprise, before equal tallies mean the same table


@dataclass(frozen=True)
class Overlap:
    """The people that a table shares with an earlier one: an estimate, or 0 if none show."""

    people: int = 0
    share_of_earlier: float = 0.0
    share_of_these: float = 0.0

    @property
    def is_largely_same(self) -> bool:
        return max(self.share_of_earlier, self.share_of_these) > 0.5


def fingerprint(
    table: pd.DataFrame, columns: Sequence[str], people: Ints | None = None, detailed: bool = False
) -> str:
    """A record of the table's people, by the columns that a later table can be expected to have."""
    contents = Contents(ColumnParser(table[list(dict.fromkeys(columns))]))
    names = sorted(contents.parser.table, key=lambda name: (-contents[name].distinct, fold(name)))
    names = names[:_MOST_COLUMNS]
    rows = np.arange(len(table)) if people is None else one_row_each(people, row_keys(contents))
    hashes = {name: contents[name].hashes[rows] for name in names}
    size = max(_COUNTS, len(rows) // _PEOPLE_PER_COUNT * detailed)
    sketches, counts = [], []
    for at, chosen in enumerate(_views(hashes)):
        keys, sizes = np.unique(combined(hashes[name] for name in chosen), return_counts=True)
        step = float(np.ceil(np.sqrt(_NOISE**2 + len(keys) / size) / 2))
        # The same rows get the same noise, so that tuning again cannot average it away.
        secret = sha256(keys.tobytes() + f"{at} {size}".encode()).digest()
        noise = np.random.default_rng(list(secret)).normal(0, _NOISE, size)
        counts.append(
            np.round((_sketch(keys[sizes == 1], at, size) + noise) / step).astype(np.int8)
        )
        once, twice = int((sizes == 1).sum()), int((sizes == 2).sum())
        sketches.append([[names.index(name) for name in chosen], once, twice, step])
    head = {
        "rows": len(table),
        "people": len(rows),
        "columns": [[_short(fold(n)), contents[n].kind, *_tally(contents[n])] for n in names],
        "sketches": sketches,
    }
    parts = [json.dumps(head, separators=(",", ":")).encode(), np.array(counts, np.int8).tobytes()]
    return ".".join(base64.b64encode(zlib.compress(part, 9)).decode() for part in parts)


def overlap(
    record: str, table: pd.DataFrame, people: Ints | None = None, typed: Typed | None = None
) -> Overlap:
    """Compare a table with the `fingerprint` of an earlier one. `typed` overrules its numbers."""
    (head, counts), contents = unpack(record), Contents(ColumnParser(table))
    own = {_short(fold(name)): name for name in table}
    columns: dict[int, Content] = {}
    for at, (short, kind, *_) in enumerate(head["columns"]):
        if (name := own.get(short)) is None:
            continue
        is_typed = typed is not None and name in typed and typed[name].dtype.kind == "f"
        if typed and is_typed and kind != "category":
            columns[at] = Content.of_numbers(typed[name], kind)
        else:
            columns[at] = contents.exact(name, kind)
    these = len(table) if people is None else len(np.unique(people))
    if len(table) == head["rows"] and _has_same_tallies(head["columns"], columns):
        return Overlap(head["people"], 1.0, 1.0)
    shared = _shared(head, counts, columns, these) if these else 0
    return Overlap(shared, shared / head["people"], shared / max(these, 1))


def unpack(record: str) -> tuple[dict[str, Any], Ints]:
    """All that a record holds: its description, and the counts of each sketch."""
    text, counts = (zlib.decompress(base64.b64decode(part)) for part in record.split("."))
    return json.loads(text), np.frombuffer(counts, np.int8).reshape(
        _SKETCHES, len(counts) // _SKETCHES
    )


def _views(hashes: Mapping[str, Hashes]) -> list[list[str]]:
    """Sets of columns that tell most rows apart, and have as few columns in common as they can."""

    def distinctness(keys: Hashes) -> float:
        sizes = np.bincount(pd.factorize(keys)[0])
        return float((sizes == 1).sum() - 2 * (sizes == 2).sum()) / len(keys)

    best, views = distinctness(combined(hashes.values())), []
    uses: Counter[str] = Counter()
    for _ in range(_SKETCHES if best > 0 else 0):
        chosen, keys = [], np.zeros(1, np.uint64)
        for name in sorted(hashes, key=lambda name: uses[name]):
            chosen.append(name)
            keys = mix(keys ^ hashes[name])
            if distinctness(keys) >= 0.85 * best:
                break
        for name in sorted(chosen, key=lambda name: -uses[name]):
            rest = [hashes[other] for other in chosen if other != name]
            if rest and distinctness(combined(rest)) >= 0.85 * best:
                chosen.remove(name)
        uses.update(chosen)
        views.append(chosen)
    return views


def _sketch(keys: Hashes, stream: int, size: int) -> Floats:
    mixed = mix(keys, stream)
    places = ((mixed >> np.uint64(1)) % np.uint64(size)).astype(np.intp)
    return np.bincount(places, 2.0 * (mixed & np.uint64(1)) - 1, size).astype(float)


def _shared(head: dict[str, Any], counts: Ints, columns: Mapping[int, Content], these: int) -> int:
    earlier = head["people"]
    options = np.linspace(0, min(earlier, these), 201)
    found, expected, variance, doubt = 0.0, np.zeros(len(options)), 0.0, 0.0
    for at, (chosen, once, twice, step) in enumerate(head["sketches"]):
        if not set(chosen) <= columns.keys() or not once:
            continue
        stored = counts[at] * float(step)
        keys = pd.unique(combined(columns[column].hashes for column in chosen))
        own = _sketch(keys, at, len(stored))
        found += stored @ own
        variance += (stored @ stored) * (own @ own) / len(stored)
        # By Good and Turing, a stranger equals a unique row with a chance of 2 * twice / earlier.
        by_chance = 1 - np.exp(-2 * twice / once * (these - options) / earlier)
        expected += once * (options / earlier + (1 - options / earlier) * by_chance)
        # New people may be less varied than the earlier ones, and `twice` is itself a sample.
        doubt += once * by_chance[0] * (0.1 + 1 / np.sqrt(twice + 1))
    if not variance or found - expected[0] <= _SURE * np.sqrt(variance + doubt**2):
        return 0
    return round(float(np.interp(found, np.maximum.accumulate(expected), options)))


def _short(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:8]


def _tally(content: Content) -> tuple[str, int]:
    """A hash of how many values have each size, and at least how many bits a match would show."""
    sizes, values = np.unique(content.sizes[content.sizes > 0], return_counts=True)
    # One size follows from the others and the number of rows.
    bits = np.log2(4 * np.maximum(sizes, values))[1:].sum() / 2
    return _short(str([sizes.tolist(), values.tolist()])), int(bits)


def _has_same_tallies(stored: list[list[Any]], columns: Mapping[int, Content]) -> bool:
    telling = {at: (tally, bits) for at, (*_, tally, bits) in enumerate(stored) if bits}
    compared = [at for at in telling if at in columns]
    same = [at for at in compared if _tally(columns[at])[0] == telling[at][0]]
    return len(same) > len(compared) / 2 and sum(telling[at][1] for at in same) >= _SAME_BITS
