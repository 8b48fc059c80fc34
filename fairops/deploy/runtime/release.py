"""The one model version that a bento holds, and its answers."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...errors import FairopsError
from ...fairness.rates import Ints
from ...model.file import FILE_NAME, loads
from ...model.groups import UNKNOWN
from ...model.model import Model
from ...model.reasons import explain
from ...model.rules import Inputs
from ...model.unknown import unknown_values
from .body import MAX_BYTES, MAX_EXPLAINED_CELLS, MAX_ROWS, Table, read
from .replies import (
    Detail,
    Explanation,
    Explanations,
    Identity,
    Prediction,
    Predictions,
    UnknownValues,
    printable,
)

RELEASE_FILE = "release.json"
CERTIFICATE_FILE = "certificate.json"

_LOTTERY_NOTE = (
    "This model draws one of several classifiers for each row, by a hash of its values. The "
    "reasons are those of the classifier drawn. Any change to the row draws again, and another "
    "classifier might have decided otherwise, so chance is a reason too."
)

Json = dict[str, Any]


def files(name: str, version: int, content: bytes, certificate: Json) -> dict[str, bytes]:
    """What `Release.open` reads, by file name."""
    record = {"name": name, "version": version, "model_sha256": sha256(content).hexdigest()}
    documents = {RELEASE_FILE: record, CERTIFICATE_FILE: certificate}
    texts = {file: json.dumps(document, indent=2).encode() for file, document in documents.items()}
    return {FILE_NAME: content} | texts


class Batch(NamedTuple):
    """A request's rows, checked and encoded."""

    table: Table
    inputs: Inputs
    strata: Ints  # the rows' codes in the model's strata; negative where they have none
    groups: Sequence[Ints]  # the rows' codes in each grouping
    unknown: list[UnknownValues]


@dataclass(frozen=True, eq=False)
class Release:
    """A served model version, with its certificate."""

    name: str
    version: int
    model: Model
    certificate: Json

    @classmethod
    def open(cls, folder: Path) -> Release:
        try:
            record = json.loads((folder / RELEASE_FILE).read_bytes())
            certificate = json.loads((folder / CERTIFICATE_FILE).read_bytes())
            content = (folder / FILE_NAME).read_bytes()
            if sha256(content).hexdigest() != record["model_sha256"]:
                raise ValueError(f"{FILE_NAME} is not the file that was certified")
            return cls(record["name"], record["version"], loads(content), certificate)
        except (OSError, LookupError, ValueError) as error:
            raise FairopsError(
                f"Cannot load this bento's model: {error}. Build it again with `fairops package`."
            ) from error

    @property
    def identity(self) -> Identity:
        return {"name": self.name, "version": self.version}

    @property
    def is_weighted(self) -> bool:
        return bool(self.certificate["weighted"])

    def warm_up(self) -> None:
        """Decide a few times, which loads whatever the model needs and parses its trees."""
        model = self.model
        groups = np.zeros((1, len(model.schema.groupings)), np.int16)
        try:
            for _ in range(10):
                model.answer(Inputs(np.zeros((1, len(model.encoder.features))), groups))
        except Exception as error:
            raise FairopsError(
                f"This bento's model cannot decide: {error}. "
                "Check that the packages in its env/python/requirements.txt are installed."
            ) from error

    @cached_property
    def optional_columns(self) -> tuple[str, ...]:
        """The columns that /fairness counts by, and that the model does not read."""
        schema = self.model.schema
        counted = schema.group_columns
        if schema.strata:
            counted += schema.strata.columns
        return tuple(column for column in counted if column not in self.model.columns)

    @cached_property
    def max_rows(self) -> dict[str, int]:
        fitting = max(MAX_EXPLAINED_CELLS // len(self.model.columns), 1)
        return MAX_ROWS | {"explain": min(MAX_ROWS["explain"], fitting)}

    def read(self, body: bytes, route: str) -> Batch:
        """Check and encode the rows of a request to "predict" or "explain"."""
        table = read(body, self.model.columns, self.optional_columns, self.max_rows[route])
        inputs, within = self.model.inputs(table), self.model.schema.strata
        strata = within.assign(table, splits_pool=True) if within else np.full(len(inputs), UNKNOWN)
        groups = [
            grouping.assign(table, splits_pool=True) for grouping in self.model.schema.groupings
        ]
        unknown = [
            UnknownValues(
                column=column,
                rows=(rows + 1).tolist(),
                values=[_echo(table[column][row]) for row in rows.tolist()],
                treatment=treatment,
            )
            for column, rows, treatment in unknown_values(self.model, table, inputs)
        ]
        return Batch(table, inputs, strata, groups, unknown)

    def predict(self, batch: Batch) -> Predictions:
        """The reply of /predict."""
        answers = self.model.answer(batch.inputs)
        rows = zip(
            answers.decision, answers.score.tolist(), answers.probability.tolist(), strict=True
        )
        predictions: list[Prediction] = [
            {"decision": decision, "score": score, "probability": probability}
            for decision, score, probability in rows
        ]
        if answers.tier is not None:
            for prediction, tier in zip(predictions, answers.tier, strict=True):
                prediction["tier"] = tier
        if answers.points is not None:
            for prediction, points in zip(predictions, answers.points.tolist(), strict=True):
                prediction["points"] = points
        answer: Predictions = {"predictions": predictions, "model": self.identity}
        if batch.unknown:
            answer["unknown"] = batch.unknown
        return answer

    def explain(self, batch: Batch, checkpoint: Callable[[], None] = lambda: None) -> Explanations:
        """The reply of /explain. `checkpoint` can raise, to abandon the work."""
        answer = self.predict(batch)
        reasons_by_row = explain(self.model, batch.table, batch.inputs, checkpoint)
        explained: list[Explanation] = [
            {
                **prediction,
                "reasons": [reason.code for reason in reasons],
                "weights": [reason.weight for reason in reasons],
                "details": [
                    Detail(code=code, text=printable(text), column=column, value=_echo(value))
                    for code, text, column, value, _ in reasons
                ],
            }
            for prediction, reasons in zip(answer["predictions"], reasons_by_row, strict=True)
        ]
        whole: Explanations = {**answer, "predictions": explained}
        if self.model.rule.randomised:
            whole["note"] = _LOTTERY_NOTE
        return whole

    @cached_property
    def columns(self) -> list[Json]:
        """The columns that a row can have, each with what a caller should know of it."""
        model, directions = self.model, dict(self.model.directions)
        kinds = dict.fromkeys(model.schema.group_columns + self.optional_columns, "group")
        kinds |= {column.name: column.kind for column in model.schema.features}
        units = {column.name: column.unit for column in model.schema.features}
        categories = _categories(model)
        categories |= {
            source.name: list(source.order.labels)
            for source in model.schema.features
            if source.order
        }
        codes = {
            feature.column: [feature.code_name(code) for code in feature.categories[1:] if code]
            for feature in model.encoder.features
            if feature.form == "code"
        }
        columns = []
        for name in dict.fromkeys(model.columns + self.optional_columns):
            column: Json = {"name": name, "kind": kinds[name], "required": name in model.columns}
            details = {
                "unit": units.get(name),
                "direction": directions.get(name),
                "categories": categories.get(name),
                "codes": codes.get(name),
            }
            columns.append(column | {key: value for key, value in details.items() if value})
        return columns

    def describe(self) -> Json:
        """The reply of /model."""
        schema, rule = self.model.schema, self.model.rule
        shown = ("verdict", "evidence", "explanation", "confidence", "limits", "objective", "looks")
        return {
            **self.identity,
            "method": self.model.method,
            **{key: self.certificate[key] for key in shown},
            **{
                key: self.certificate.get(key)
                for key in ("covers", "ranges", "verdict_when_tuned", "renews", "checks")
            },
            "weighted": self.is_weighted,
            "within": schema.strata.name if schema.strata else None,
            "strata": schema.strata.names if schema.strata else (),
            "tiers": len(self.model.tiers) + 1 if self.model.tiers else None,
            "references": {
                grouping.name: grouping.names[grouping.reference]
                for grouping in schema.groupings
                if grouping.reference is not None
            },
            "directions": dict(self.model.directions),
            "reads_group": self.model.reads_group,
            "estimates_group": rule.estimates_group,
            "randomised": rule.randomised,
            "target": schema.target,
            "favourable": schema.favourable,
            "unfavourable": schema.unfavourable,
            "columns": self.columns,
            "groups": {grouping.name: grouping.names for grouping in schema.groupings},
            "max_rows": self.max_rows,
            "max_bytes": MAX_BYTES,
        }


def _echo(value: Any) -> Any:
    return printable(value) if isinstance(value, str) else value


def _categories(model: Model) -> dict[str, list[str]]:
    """The values that the model knows, by column: a feature's categories, or those of a group."""
    known: dict[str, set[str | None]] = {}
    for grouping in model.schema.groupings:
        for place, attribute in enumerate(grouping.attributes):
            listed = (value for band in attribute.bands for value in band.values)
            values = listed if attribute.bands else (member[place] for member in grouping.members)
            known.setdefault(attribute.column, set()).update(values)

    columns = {column.name: column for column in model.schema.features}
    for feature in model.encoder.features:
        if feature.form in ("category", "number"):
            keys = filter(None, feature.categories)
            known[feature.column] = set(map(columns[feature.column].as_written, keys))
    return {name: sorted(filter(None, values), key=str.casefold) for name, values in known.items()}
