"""New people with their groups and any labels, read by a model's own rules."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd

from ..config.settings import Settings
from ..errors import InputError
from ..fairness.counts import Bools, Groups, Ints
from ..model import coerce
from ..model.encoder import MIN_ROWS
from ..model.groups import UNKNOWN, UNSEEN, Attribute
from ..model.model import Model
from ..model.rules import Inputs
from ..model.schema import Schema, Typed
from ..tables.cells import converted, located, place
from ..tables.content import Contents
from ..tables.dates import Order
from ..tables.deciding import read_for
from ..tables.numerals import Mark
from ..tables.parsing import ColumnParser
from ..tables.provenance import provenance
from .attributes import ValueRules
from .filters import passes_filters
from .grouping import assign_groups
from .lots import row_keys
from .people import find_people
from .split import one_row_each
from .weights import read_weights

_MOST_UNSEEN = 0.05  # more rows than this in no group of the model's are likely a respelling
_BATCH = 50_000  # bounds the memory of a wide design


@dataclass(frozen=True, eq=False)
class Request:
    """The rows, and the options of `fairops check` that say how to read them."""

    rows: Path | pd.DataFrame
    weight: str | None = None
    person: str | None = None
    decimal: Mark | None = None
    date_order: Order | None = None


@dataclass(frozen=True, eq=False, repr=False)
class NewRows:
    """All but `table` have one row for each person."""

    table: pd.DataFrame  # in the form that the model takes; its index is the file's
    positions: Ints  # in `table`
    typed: Typed
    decisions: Bools  # True is favourable
    labels: Bools  # False where there is none
    labelled: Bools
    groups: Groups
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def hash(self) -> str:
        """Of all that a check reads, whatever the file's form and the order of its rows."""
        parts = [*self.typed.values(), self.labels, self.labelled, *self.groups.codes.T]
        parts += [] if self.groups.weights is None else [self.groups.weights]
        rows = pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(parts))), index=False)
        return sha256(np.sort(rows.to_numpy()).tobytes()).hexdigest()


def read_new_rows(model: Model, settings: Settings, request: Request) -> NewRows:
    """`settings` are those of the run that tuned the model."""
    schema = model.schema
    label = schema.label or ValueRules.of(settings).label(settings.target)
    person = request.person or schema.person or settings.person
    filtered = [*settings.keep_rows, *settings.drop_rows]
    needed = [*schema.group_columns, *filter(None, [request.weight, request.person])]
    optional = [label.column, *filtered, *filter(None, [settings.weight, person])]
    table = read_for(model, request.rows, needed, optional, request.decimal, request.date_order)
    if person and person not in table:
        raise InputError(
            f"The model was tuned on rows that repeat people by {person!r}, and these rows lack "
            "that column. Add it, or name the one that tells people apart with --person."
        )
    notes = list(provenance(table).notes)
    parser = ColumnParser(
        table, request.decimal or settings.decimal, request.date_order or settings.date_order
    )

    def narrowed(parser: ColumnParser, kept: Bools, why: str) -> ColumnParser:
        if not kept.all():
            notes.append(f"Left out {(~kept).sum():,} of {len(kept):,} rows, which {why}.")
        _require_people(int(kept.sum()), notes)
        return parser.among(kept)

    notes += [
        f"The filter on {c!r} was not applied: it is absent." for c in filtered if c not in table
    ]
    filters = {
        key: {column: match for column, match in getattr(settings, key).items() if column in table}
        for key in ("keep_rows", "drop_rows")
    }
    kept = passes_filters(parser, settings.model_copy(update=filters))
    parser = narrowed(parser, kept, "do not pass the filter")
    weights, weight = None, request.weight or settings.weight
    if weight and weight in table:
        parser = narrowed(parser, read_weights(parser, weight) > 0, "have a weight of 0")
        weights = read_weights(parser, weight)
        notes.append(f"Rates are weighted by {weight!r}.")
    elif weight:
        notes.append(f"The model was tuned with weights, {weight!r}. These rows count equally.")

    table, groups = parser.table, assign_groups(parser, schema.groupings, weights)
    labels, labelled = _labels(parser, label, schema)
    skip = [label.column, *schema.group_columns, *filter(None, [weight, settings.incumbent])]
    contents = Contents(parser)
    keys = row_keys(contents, person)
    people = find_people(
        contents,
        groups,
        labels if labelled.all() else None,
        person=person,
        skip=skip,
        dropped=[name for name in table if name not in model.columns],
        accepted=(*settings.categorical, *settings.allow_feature),
        keys=keys,
    )
    each = np.arange(len(table))
    if people.codes is not None:
        each = np.sort(one_row_each(people.codes, keys))
        notes += people.identity_notes
        notes.append(
            f"Each person counts once, so {len(table) - len(each):,} of {len(table):,} rows are "
            "left out as copies or as a person's further rows."
        )
    _require_people(len(each), notes)

    own, groups = table.iloc[each], groups.take(each)
    notes += _coverage(own, schema, groups)
    with located(own):
        typed = schema.coerce(own)
    answers = decide(model, own), labels[each], labelled[each]
    return NewRows(table, each, typed, *answers, groups, tuple(notes))


def decide(model: Model, table: pd.DataFrame) -> Bools:
    """Whether each row of a table that `read_for` gave gets the favourable decision."""

    def inputs(batch: pd.DataFrame) -> Inputs:
        with located(batch):
            return model.inputs({name: batch[name].to_numpy() for name in model.columns})

    batches = (table.iloc[start : start + _BATCH] for start in range(0, len(table), _BATCH))
    return np.concatenate([model.score(inputs(batch)) >= 0.5 for batch in batches])


def _require_people(people: int, notes: list[str]) -> None:
    if people < MIN_ROWS:
        problem = f"A check takes at least {MIN_ROWS} people, and these rows have {people}."
        raise InputError(" ".join([problem, *notes]))


def _labels(parser: ColumnParser, rule: Attribute, schema: Schema) -> tuple[Bools, Bools]:
    """Which rows have the favourable label, and which have either."""
    if rule.column not in parser.table:
        return np.zeros(len(parser.table), bool), np.zeros(len(parser.table), bool)
    table = parser.table_for([rule])
    with located(table):
        read = rule.keys if rule.bands else lambda v: coerce.keys(rule.merge(v), rule.column)
        keys = pd.Series(converted(table[rule.column], read), dtype=object)
    favourable, unfavourable = coerce.key(schema.favourable), coerce.key(schema.unfavourable)
    labelled = keys.isin([favourable, unfavourable]).to_numpy()
    strange = ~labelled & ~(keys.isna() | keys.isin(coerce.UNSAID)).to_numpy()
    if strange.any():
        first = int(strange.argmax())
        raise InputError(
            f"{place(table, first)}, column {rule.column!r}: the model's labels are "
            f"{schema.favourable!r} and {schema.unfavourable!r}, not "
            f"{coerce.quote(table[rule.column].iloc[first])}. Spell it as one of those, or leave "
            "it blank if the outcome is not known yet."
        )
    return (keys == favourable).to_numpy(), labelled


def _coverage(table: pd.DataFrame, schema: Schema, groups: Groups) -> Iterator[str]:
    """Sentences on the people whom no limit covers."""
    for grouping, codes in zip(schema.groupings, groups.codes.T, strict=True):
        unseen, unknown = codes == UNSEEN, codes == UNKNOWN
        if unseen.mean() > _MOST_UNSEEN:
            first = int(unseen.argmax())
            spelt = " & ".join(coerce.quote(table[c].iloc[first]) for c in grouping.columns)
            raise InputError(
                f"{unseen.sum():,} of {len(codes):,} rows are in a group by {grouping.name} that "
                f"the model does not know, such as {spelt} on {place(table, first).lower()}. It "
                f"knows: {', '.join(grouping.names)}. Spell them so, or tune again with that group."
            )
        for rows, how in ((unseen, "is one that the model does not know"), (unknown, "is unknown")):
            if rows.any():
                yield (
                    f"The group by {grouping.name} {how} in {rows.sum():,} of {len(codes):,} rows. "
                    "They enter no limit."
                )
        if grouping.pooled:
            yield f"By {grouping.name}, a limit covers {grouping.names[-1]!r}, not its members."
