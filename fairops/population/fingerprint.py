"""Knowing a table's people again, by a record in which no one person can be found.

The record holds a few count sketches (Charikar, Chen and Farach-Colton, 2002) of the rows that are
unique in a few columns. A person moves one count of each sketch by 1, and every count gets
Gaussian noise, so hundreds of shared people show and a single one does not: the four sketches
together are 0.5-GDP (Dong, Roth and Su, 2022).

A table of few distinct rows has no unique ones. It is known only as a whole, by how many rows share
each value. Other rows are then in doubt, unless its person or time column shows that they are new.
"""

from __future__ import annotations

import base64
import json
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ..fairness.rates import Floats, Ints
from ..model.encoder import MIN_ROWS
from ..model.schema import Kind, Typed
from ..tables.content import Content, Contents, Hashes, combined, mix
from ..tables.parsing import ColumnParser
from ..tables.records import fold
from .split import one_row_each

if TYPE_CHECKING:
    from .dataset import Dataset

_SKETCHES = 4
_NOISE = 4.0  # the standard deviation that is added to every count
_COUNTS = 1024  # in each sketch, which keeps the record under 4,000 characters
_PEOPLE_PER_COUNT = 16  # in a detailed record; more would drown the signal as the noise does
_MOST_COLUMNS = 24
_SURE = 4.0  # standard errors
_SAME_BITS = 16  # of surprise, before equal tallies mean the same table
_LEAST_UNIQUE = 0.1  # the sketches are blind to a table with a smaller share of unique rows
_MOST_HIDDEN = 1 / 3  # rows are new only if the record rules out that this share of them is shared


@dataclass(frozen=True)
class Overlap:
    """What a table shares with an earlier one.

    Attributes:
        people: An estimate, or 0 if none show.
        is_new: The record would have shown it if many of these people were the earlier ones.
        is_alike: The tables have largely the same columns.
    """

    people: int
    share_of_earlier: float
    share_of_these: float
    is_new: bool
    is_alike: bool

    @property
    def may_be_same(self) -> bool:
        """Whether most of either table is in the other, or the record leaves that in doubt."""
        is_same = max(self.share_of_earlier, self.share_of_these) > 0.5
        return is_same or (self.is_alike and not self.is_new)


class _Match(NamedTuple):
    """A stored sketch beside the same sketch of another table."""

    stored: Floats
    own: Floats
    once: int  # the earlier table's unique rows
    twice: int  # and its pairs of equal rows


def of_dataset(dataset: Dataset, detailed: bool = False) -> str:
    """The `fingerprint` of all whom a run tunes on."""
    schema = dataset.schema
    columns = [*(column.name for column in schema.features), *schema.group_columns]
    time = next((each.column for each in dataset.readings if each.role == "time"), None)
    contents = Contents(ColumnParser(dataset.table))
    return fingerprint(
        contents, dict.fromkeys(columns), dataset.people, schema.person, time, detailed=detailed
    )


def fingerprint(
    contents: Contents,
    columns: Mapping[str, Kind | None],
    people: Ints | None = None,
    person: str | None = None,
    time: str | None = None,
    *,
    detailed: bool = False,
) -> str:
    """A record of a table's people.

    Args:
        contents: The table.
        columns: Those that a later table can be expected to have, each with its kind if known.
        people: Each row's unit, of which one row is recorded.
        person: The column that names people.
        time: The column that dates the rows.
        detailed: Whether the record may be too long for a tag.
    """
    read = {n: contents.exact(n, kind) if kind else contents[n] for n, kind in columns.items()}
    names = sorted(read, key=lambda name: (-read[name].distinct, fold(name)))
    names = names[:_MOST_COLUMNS]
    rows: Ints = np.arange(len(contents))
    if people is not None:
        rows = one_row_each(people, combined(read[name].hashes for name in names))
    hashes = {name: read[name].hashes[rows] for name in names}
    size = max(_COUNTS, len(rows) // _PEOPLE_PER_COUNT * detailed)
    counts: list[Floats] = []

    def add_sketch(keys: Hashes) -> list[float]:
        keys, sizes = np.unique(keys, return_counts=True)
        at, step = len(counts), float(np.ceil(np.sqrt(_NOISE**2 + len(keys) / size) / 2))
        # The same rows get the same noise, so that tuning again cannot average it away.
        secret = sha256(keys.tobytes() + f"{at} {size}".encode()).digest()
        noise = np.random.default_rng(list(secret)).normal(0, _NOISE, size)
        counts.append(np.round((_sketch(keys[sizes == 1], at, size) + noise) / step))
        return [int((sizes == 1).sum()), int((sizes == 2).sum()), step]

    head: dict[str, Any] = {
        "rows": len(contents),
        "people": len(rows),
        "columns": [[_short(fold(n)), read[n].kind, *_tally(read[n])] for n in names],
        "sketches": [
            [list(map(names.index, chosen)), *add_sketch(combined(hashes[n] for n in chosen))]
            for chosen in _views(hashes, _SKETCHES - bool(person))
        ],
    }
    if person and len(codes := _codes(named := _alone(contents, person)[person])):
        sketches = [add_sketch(codes) for _ in range(_SKETCHES - len(counts))]
        head["person"] = [_short(fold(person)), named.kind, sketches]
    if time and len(moments := _moments(contents[time])) >= MIN_ROWS:
        # The mean of the latest ten is no one's own time. Written so, it is exact if they tie.
        until = moments.max() - (moments.max() - np.sort(moments)[-MIN_ROWS:]).mean()
        head["time"] = [_short(fold(time)), contents[time].kind, float(until)]
    parts = [json.dumps(head, separators=(",", ":")).encode(), np.array(counts, np.int8).tobytes()]
    return ".".join(base64.b64encode(zlib.compress(part, 9)).decode() for part in parts)


def overlap(
    record: str, contents: Contents, people: Ints | None = None, typed: Typed | None = None
) -> Overlap:
    """Compare a table with the `fingerprint` of an earlier one. `typed` overrules its numbers."""
    head, counts = unpack(record)
    own = {_short(fold(name)): name for name in contents.parser.table}
    columns: dict[int, Content] = {}
    for at, (short, kind, *_) in enumerate(head["columns"]):
        if (name := own.get(short)) is None:
            continue
        is_typed = typed is not None and name in typed and typed[name].dtype.kind == "f"
        if typed and is_typed and kind != "category":
            columns[at] = Content.of_numbers(typed[name], kind)
        else:
            columns[at] = contents.exact(name, kind)
    earlier, these = head["people"], len(contents) if people is None else len(pd.unique(people))
    if len(contents) == head["rows"] and _has_same_tallies(head["columns"], columns):
        return Overlap(earlier, 1.0, 1.0, is_new=False, is_alike=True)

    def match(at: int, keys: Hashes, once: int, twice: int, step: float) -> _Match:
        return _Match(counts[at] * float(step), _sketch(keys, at, counts.shape[1]), once, twice)

    def signs_of_newness() -> Iterator[bool]:
        is_blind = all(each.once < _LEAST_UNIQUE * earlier for each in matches)
        yield not is_blind and most <= _MOST_HIDDEN * these
        short, kind, until = head.get("time", [None] * 3)
        if short in own:
            yield bool((_moments(contents.read(own[short], kind)) > until).sum() == len(contents))
        short, kind, sketches = head.get("person", [None] * 3)
        name = own.get(short)
        if name and (named := _alone(contents, name).exact(name, kind)).kind == kind:
            codes, first = _codes(named), len(head["sketches"])
            found = [match(first + at, codes, *each) for at, each in enumerate(sketches)]
            returning, at_most = _shared(found, sketches[0][0], len(codes))
            nameless = len(contents) - named.sizes.sum()
            yield not returning and at_most + nameless <= _MOST_HIDDEN * (len(codes) + nameless)

    matches = [
        match(at, pd.unique(combined(columns[column].hashes for column in chosen)), *figures)
        for at, (chosen, *figures) in enumerate(head["sketches"])
        if set(chosen) <= columns.keys() and figures[0]
    ]
    shared, most = _shared(matches, earlier, these)
    is_alike = len(columns) > min(len(head["columns"]), len(own)) / 2
    return Overlap(shared, shared / earlier, shared / these, any(signs_of_newness()), is_alike)


def unpack(record: str) -> tuple[dict[str, Any], Ints]:
    """All that a record holds: its description, and the counts of each sketch."""
    text, counts = (zlib.decompress(base64.b64decode(part)) for part in record.split("."))
    head = json.loads(text)
    # A person column that names nobody leaves its sketch out.
    sketches = len(head["sketches"]) + len(head.get("person", [[]])[-1]) or _SKETCHES
    return head, np.frombuffer(counts, np.int8).reshape(sketches, len(counts) // sketches)


def _alone(contents: Contents, name: str) -> Contents:
    """An identifier needs no decimal mark from the other columns, which takes long to find."""
    return Contents(ColumnParser(contents.parser.table[[name]]))


def _codes(content: Content) -> Hashes:
    """A number for each value that a column holds."""
    return np.asarray(pd.unique(content.hashes[content.is_known[content.codes]]))


def _moments(content: Content) -> Floats:
    """The days or numbers of the rows that have one; none if the column is text."""
    return np.empty(0) if content.is_text else np.repeat(content.values, content.sizes)


def _views(hashes: Mapping[str, Hashes], number: int) -> list[list[str]]:
    """Sets of columns that tell most rows apart, and have as few columns in common as they can."""

    def distinctness(keys: Hashes) -> float:
        sizes = np.bincount(pd.factorize(keys)[0])
        return float((sizes == 1).sum() - 2 * (sizes == 2).sum()) / len(keys)

    best, views = distinctness(combined(hashes.values())), []
    uses: Counter[str] = Counter()
    for _ in range(number if best > 0 else 0):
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


def _shared(matches: Sequence[_Match], earlier: int, these: int) -> tuple[int, float]:
    """How many people both tables are shown to hold, and the most that they may."""
    options = np.linspace(0, min(earlier, these), 201)
    found, expected, variance, doubt = 0.0, np.zeros(len(options)), 0.0, 0.0
    for stored, own, once, twice in matches:
        found += float(stored @ own)
        variance += float(stored @ stored) * float(own @ own) / len(stored)
        # By Good and Turing, a stranger equals a unique row with a chance of 2 * twice / earlier.
        by_chance = 1 - np.exp(-2 * twice / once * (these - options) / earlier)
        expected += once * (options / earlier + (1 - options / earlier) * by_chance)
        # New people may be less varied than the earlier ones, and `twice` is itself a sample.
        doubt += once * by_chance[0] * (0.1 + 1 / np.sqrt(twice + 1))
    if not variance:
        return 0, float(options[-1])
    error, rising = np.sqrt(variance + doubt**2), np.maximum.accumulate(expected)
    estimate, most = np.interp([found, found + _SURE / 2 * error], rising, options)
    return round(estimate) if found - expected[0] > _SURE * error else 0, float(most)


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
