"""New people with their groups and any outcomes, read by a model's own rules."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..config.settings import Settings, Unlabelled
from ..errors import InputError
from ..fairness.groups import Groups
from ..fairness.rates import NO_OUTCOME, Bools, Floats, Ints
from ..model import coerce
from ..model.blanks import as_encoded
from ..model.encoder import MIN_ROWS, Matrix
from ..model.groups import UNKNOWN, UNSEEN
from ..model.model import Model, passes, scores_of
from ..model.rules import Inputs
from ..model.schema import Schema, Typed
from ..tables.cells import located, place
from ..tables.content import Contents, combined
from ..tables.dates import Order
from ..tables.deciding import read_for
from ..tables.numerals import Mark
from ..tables.parsing import ColumnParser
from .population import read_population

# By convention, more rows than this in groups that the model lacks suggest a respelling.
_MOST_UNSEEN = 0.05
_NAMED = 5  # unseen strata that a note lists
_BATCH = 50_000  # bounds the memory of a wide design


@dataclass(frozen=True, eq=False)
class CheckRequest:
    """The rows, and the options of `fairops check` that say how to read them."""

    rows: Path | pd.DataFrame
    weight: str | None = None
    person: str | None = None
    decimal: Mark | None = None
    date_order: Order | None = None
    unlabelled: Unlabelled | None = None
    new_people: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class NewRows:
    """A population, with a model's decision on each of its rows."""

    contents: Contents
    numbers: Typed  # the model's columns that are not categories
    matrix: Matrix  # all its features, encoded
    by_cut: Bools  # as `Model.passes` gives them
    scores: Floats
    probabilities: Floats
    outcomes: Ints
    groups: Groups
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.table)

    @property
    def table(self) -> pd.DataFrame:
        """The rows in the form that the model takes. The index gives their place in the file."""
        return self.contents.parser.table

    @property
    def decisions(self) -> Bools:
        return np.asarray(self.by_cut[-1])

    @property
    def labelled(self) -> Bools:
        return np.asarray(self.outcomes != NO_OUTCOME)

    @cached_property
    def hash(self) -> str:
        """A hash of all that a check reads, whatever the file's form and the order of its rows."""
        parts = [*self.matrix.T, self.outcomes, *self.groups.codes.T]
        parts += [] if self.groups.weights is None else [self.groups.weights]
        # -0.0 and the many NaNs differ in their bits, so each is given one form.
        rows = combined(np.nan_to_num(part + 0.0, nan=np.inf).view(np.uint64) for part in parts)
        # Other units, or passing over the blanks, make another test of the same rows.
        reading = "" if self.groups.units is None else str(self.groups.units.max())
        reading += "" if self.groups.worst_case or self.labelled.all() else "ignore"
        return sha256(np.sort(rows).tobytes() + reading.encode()).hexdigest()


def read_new_rows(model: Model, settings: Settings, request: CheckRequest) -> NewRows:
    """Read the rows of a check and decide them. `settings` are those that tuned the model."""
    schema, target = model.schema, settings.source_of(settings.target)
    person = request.person or schema.person or settings.person
    weight = request.weight or settings.weight
    filtered = [*settings.keep_rows, *settings.drop_rows]
    needed = [*schema.group_columns, *filter(None, [request.weight, request.person])]
    needed += schema.strata.columns if schema.strata else ()
    optional = [target, *filtered, *filter(None, [weight, person, settings.time])]
    table = read_for(model, request.rows, needed, optional, request.decimal, request.date_order)
    if person and person not in table:
        raise InputError(
            f"The model was tuned on rows that repeat people by {person!r}, and these rows lack "
            "that column. Add it, or name the one that tells people apart with --person."
        )
    if weight and weight not in table:
        raise InputError(
            f"The model was tuned with the sampling weights {weight!r}, and these rows lack that "
            "column. Name theirs with --weight, or if these are everyone who was decided, add "
            f"{weight!r} with 1 in every row."
        )
    _require_rows(len(table))
    notes = [
        f"The filter on {column!r} was not applied: it is absent."
        for column in filtered
        if column not in table
    ]
    if weight:
        notes.append(f"Rates are weighted by {weight!r}.")
    changes: dict[str, Any] = {
        key: {column: match for column, match in getattr(settings, key).items() if column in table}
        for key in ("keep_rows", "drop_rows")
    }
    changes |= {"person": person, "weight": weight}
    changes |= {"unlabelled": request.unlabelled or settings.unlabelled}
    notation = request.decimal or settings.decimal, request.date_order or settings.date_order
    population = read_population(
        Contents(ColumnParser(table, *notation)),
        settings.model_copy(update=changes),
        target=settings.target if target in table else None,
        favourable=None,
        has_roles=list(filter(None, [settings.incumbent])),
        dropped=[name for name in table if name not in model.columns],
        # A column that the model reads is never taken for a person's code.
        accepted=(*model.columns, *settings.categorical, *settings.allow_feature),
        schema=schema,
    )
    table, groups = population.table, population.groups
    notes += population.notes
    people = len(table) if groups.units is None else int(groups.units.max()) + 1
    _require_rows(people, *notes)
    notes += _coverage(table, schema, groups)
    inputs = _inputs(model, table)
    margins = _in_batches(model.rule.margin, inputs)
    chances = _in_batches(model.probability, inputs)
    return NewRows(
        contents=population.contents,
        numbers=numbers_of(schema, table),
        matrix=as_encoded(inputs),
        by_cut=passes(margins, model.tiers),
        scores=scores_of(margins, None if model.calibrated is None else chances, model.tiers),
        probabilities=chances,
        outcomes=population.outcomes,
        groups=groups,
        notes=tuple(notes),
    )


def decide(model: Model, table: pd.DataFrame) -> tuple[Matrix, Bools]:
    """The encoded features and `Model.passes`, for a table that `read_for` gave."""
    inputs = _inputs(model, table)
    return as_encoded(inputs), _in_batches(model.passes, inputs)


def _inputs(model: Model, table: pd.DataFrame) -> Inputs:
    with located(table):
        return model.inputs({name: table[name] for name in model.columns})


def _in_batches(answer: Callable[[Inputs], Any], inputs: Inputs) -> Any:
    batches = (slice(start, start + _BATCH) for start in range(0, len(inputs.matrix), _BATCH))
    return np.hstack([answer(Inputs(inputs.matrix[rows], inputs.groups[rows])) for rows in batches])


def numbers_of(schema: Schema, table: pd.DataFrame) -> Typed:
    """The features that are not categories, as the model reads them from a `read_for` table."""
    with located(table):
        return {
            column.name: column.coerce(table[column.name])
            for column in schema.features
            if column.kind != "category"
        }


def _require_rows(people: int, *notes: str) -> None:
    if people < MIN_ROWS:
        problem = f"A check takes at least {MIN_ROWS} people, and these rows have {people}."
        raise InputError(" ".join([problem, *notes]))


def _coverage(table: pd.DataFrame, schema: Schema, groups: Groups) -> Iterator[str]:
    """Sentences on the people whom no limit names."""
    for grouping, codes in zip(schema.groupings, groups.codes.T, strict=True):
        unseen, unknown = codes == UNSEEN, codes == UNKNOWN
        if unseen.mean() > _MOST_UNSEEN:
            first = int(unseen.argmax())
            spelt = " & ".join(
                coerce.quote(table[column].iloc[first]) for column in grouping.columns
            )
            raise InputError(
                f"{unseen.sum():,} of {len(codes):,} rows are in a group by {grouping.name} that "
                f"the model does not know, such as {spelt} on {place(table, first).lower()}. It "
                f"knows: {', '.join(grouping.names)}. Spell them so, or tune again with that group."
            )
        for rows, how in ((unseen, "is one that the model does not know"), (unknown, "is unknown")):
            if rows.any():
                sentence = f"The group by {grouping.name} {how} in {_count_in_words(rows)}."
                yield f"{sentence} No limit is shown for them."
        if grouping.pooled:
            pool = grouping.names[-1]
            yield f"By {grouping.name}, a limit is shown for {pool!r}, not its members."
    if schema.strata and groups.strata is not None and (groups.strata < 0).any():
        outside = groups.strata < 0
        cells = table[schema.strata.columns[0]][groups.strata == UNSEEN]
        sizes = cells.value_counts()
        common = sizes.index[sizes >= MIN_ROWS][:_NAMED]
        spelt = f" ({', '.join(map(coerce.quote, common))})" if len(common) else ""
        yield (
            f"Not covered: {_count_in_words(outside)}, whose {schema.strata.name} is blank or is "
            f"one that training never saw{spelt}."
        )


def _count_in_words(rows: Bools) -> str:
    """Such as "12 of 300 rows". A check's notes are stored, so they give no count under ten."""
    number = f"{rows.sum():,}" if rows.sum() >= MIN_ROWS else f"under {MIN_ROWS}"
    return f"{number} of {len(rows):,} rows"
