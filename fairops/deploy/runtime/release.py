"""The one model version that a bento holds, and its answers."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

from ...errors import FairopsError
from ...model.file import FILE_NAME, loads
from ...model.model import Model
from ...model.reasons import reasons
from .body import MAX_BYTES, MAX_ROWS, Table, read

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


@dataclass(frozen=True, eq=False)
class Release:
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
    def identity(self) -> Json:
        return {"name": self.name, "version": self.version}

    @cached_property
    def optional_columns(self) -> tuple[str, ...]:
        return tuple(c for c in self.model.schema.group_columns if c not in self.model.columns)

    def table(self, body: bytes, route: str) -> Table:
        return read(body, self.model.columns, self.optional_columns, MAX_ROWS[route])

    def predict(self, table: Table) -> Json:
        decisions, scores = self.model.predict(table)
        pairs = zip(decisions, scores.tolist(), strict=True)
        predictions = [{"decision": decision, "score": score} for decision, score in pairs]
        return {"predictions": predictions, "model": self.identity}

    def explain(self, table: Table) -> Json:
        answer = self.predict(table)
        found = reasons(self.model, self.model.inputs(table))
        for prediction, weights in zip(answer["predictions"], found, strict=True):
            prediction.update(reasons=list(weights), weights=list(weights.values()))
        return answer | ({"note": _LOTTERY_NOTE} if self.model.rule.randomised else {})

    def describe(self) -> Json:
        schema, rule = self.model.schema, self.model.rule
        kinds = dict.fromkeys(schema.group_columns, "group")
        kinds |= {column.name: column.kind for column in schema.features}
        shown = ("verdict", "explanation", "confidence", "limits", "objective", "looks")
        return {
            **self.identity,
            "method": self.model.method,
            **{key: self.certificate[key] for key in shown},
            "reads_group": rule.reads_group,
            "estimates_group": rule.estimates_group,
            "randomised": rule.randomised,
            "target": schema.target,
            "favourable": schema.favourable,
            "unfavourable": schema.unfavourable,
            "columns": [
                {"name": name, "kind": kinds[name], "required": name in self.model.columns}
                for name in dict.fromkeys(self.model.columns + self.optional_columns)
            ],
            "groups": {grouping.name: grouping.names for grouping in schema.groupings},
            "max_rows": MAX_ROWS,
            "max_bytes": MAX_BYTES,
        }
