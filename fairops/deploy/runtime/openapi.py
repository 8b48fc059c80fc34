"""The OpenAPI document. BentoML's own would lack the columns, the token and the GET routes."""

from __future__ import annotations

import math
from typing import Any

from pydantic import TypeAdapter

from ...model.coerce import key
from ...model.encoder import Feature
from ...model.groups import Attribute
from .body import MAX_BYTES
from .release import Json, Release
from .replies import Error, Explanations, Predictions

_REFERENCE = "#/components/schemas/{model}"
# These are the usual types: "40" also passes for 40.
_TYPES: dict[str, Json] = {
    "number": {"type": ["number", "null"]},
    "boolean": {"type": ["boolean", "null"]},
    "date": {"type": ["string", "null"], "format": "date"},
    "category": {"type": ["string", "null"]},
    "ordered": {"type": ["string", "null"], "description": "Ordered, lowest first."},
}
_REFUSALS = {"400": "The request cannot be read.", "401": "The token is absent or wrong."}
_BODY_REFUSALS = {
    "408": "The body did not arrive in time.",
    "413": f"The body has more than {MAX_BYTES:,} bytes.",
    "415": "The body is not application/json.",
    "429": "The service has too many requests under way. Try again.",
    "503": "The service is full. Try again.",
    "504": "The answer took too long. Send fewer rows.",
}


def document(release: Release) -> Json:
    """The OpenAPI document of one served version."""
    replies = TypeAdapter(Predictions | Explanations | Error)
    schemas = replies.json_schema(ref_template=_REFERENCE)["$defs"]
    model, schema = release.model, release.model.schema
    answers = model.decisions({name: [] for name in model.columns})._asdict()
    for shape in (schemas["Prediction"], schemas["Explanation"]):
        fields = shape["properties"]
        fields["decision"] = {
            "enum": [schema.favourable, schema.unfavourable],
            "description": f"Predicts {schema.target}. The first value is the favourable one.",
        }
        given = (*shape["required"], *answers)  # only some models give a tier or points
        shape["properties"] = {name: field for name, field in fields.items() if name in given}
        shape["required"] = list(shape["properties"])
    probe = {"security": [], "responses": {"200": {"description": "It is."}}}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": release.name,
            "version": str(release.version),
            "description": release.certificate["explanation"],
        },
        "servers": [{"url": "."}],
        "security": [{"token": []}, {}],
        "paths": {
            "/predict": _post(release, "predict", "Decide on each row", "Predictions"),
            "/explain": _post(release, "explain", "Decide, and give the reasons", "Explanations"),
            "/model": _get("The version, its limits and verdict, and its columns"),
            "/fairness": _get("Live selection rates by group, against the limits"),
            "/metrics": _get("Prometheus counters", "text/plain", "string"),
            "/livez": {"get": {"summary": "Whether the service is alive", **probe}},
            "/readyz": {"get": {"summary": "Whether the service is ready", **probe}},
        },
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": {"Row": _row(release), **schemas},
        },
    }


def _row(release: Release) -> Json:
    """The schema of one row of a request."""
    groupings = release.model.schema.groupings
    banded = {
        attribute.column
        for grouping in groupings
        for attribute in grouping.attributes
        if attribute.reads_numbers
    }
    properties = {}
    for column in release.columns:
        kind = "number" if column["name"] in banded else column["kind"]
        schema = _TYPES["category" if kind == "group" else kind]
        if known := column.get("categories"):
            known = known + column.get("codes", [])
            # Not a bare `enum`, which would make generated clients refuse a new category.
            schema = schema | {"anyOf": [{"title": "Known", "enum": known}, {"title": "Other"}]}
        if column["name"] == release.model.adjusts:
            schema = {"type": "number", "description": "The score that the model adjusts."}
        properties[column["name"]] = schema
    return {
        "type": "object",
        "description": "null is a missing value. Other columns are ignored.",
        "required": list(dict.fromkeys(release.model.columns)),
        "properties": properties,
    }


def _post(release: Release, route: str, summary: str, answer: str) -> Json:
    rows = {"type": "array", "items": _named("Row"), "maxItems": release.max_rows[route]}
    schema = {"type": "object", "required": ["rows"], "properties": {"rows": rows}}
    body = {"schema": schema, "example": {"rows": [example(release)]}}
    operation = {
        "summary": summary,
        "operationId": route,
        "requestBody": {"required": True, "content": {"application/json": body}},
        "responses": {"200": _response("One for each row, in order.", _named(answer))}
        | _errors(_REFUSALS | _BODY_REFUSALS),
    }
    return {"post": operation}


def _get(summary: str, media: str = "application/json", kind: str = "object") -> Json:
    responses = {"200": _response(summary, {"type": kind}, media)} | _errors(_REFUSALS)
    return {"get": {"summary": summary, "responses": responses}}


def _errors(meanings: dict[str, str]) -> Json:
    return {status: _response(meaning, _named("Error")) for status, meaning in meanings.items()}


def _response(description: str, schema: Json, media: str = "application/json") -> Json:
    return {"description": description, "content": {media: {"schema": schema}}}


def _named(schema: str) -> Json:
    return {"$ref": _REFERENCE.format(model=schema)}


def example(release: Release) -> Json:
    """A row to try the service with, put together from typical values, and so nobody's.

    A model keeps nothing on how its columns go together. So each takes its commonest value where
    it has one, and a group is given only if the model reads it, and is then the largest.
    """
    model = release.model
    features = {feature.column: feature for feature in reversed(model.encoder.features)}
    row = {
        column.name: _typical(features[column.name], column.kind)
        for column in model.schema.features
    }
    for grouping in model.schema.groupings if model.rule.reads_group else ():
        known = release.certificate["groups"].get(grouping.name, {})
        sizes = [known.get(name, {}).get("rows") or 0 for name in grouping.names]
        _, members = max(zip(sizes, grouping.members, strict=False))
        for attribute, member in zip(grouping.attributes, members, strict=True):
            row.setdefault(attribute.column, _value_in(attribute, member))
    return row


def _typical(feature: Feature, kind: str) -> Any:
    """A value of the column for the example row: its commonest, or else one near its median."""
    if kind == "category":
        return next((category for category in feature.categories if category is not None), None)
    if kind == "date":
        return "2024-12-31"
    values = [value for value, _ in feature.typical]
    if not values:
        return None
    if feature.order:
        return feature.order.label(values[len(values) // 2])
    if kind == "boolean":
        return values[len(values) // 2] >= 0.5
    commonest = max(values, key=values.count)
    is_common = values.count(commonest) > max(len(values) / 4, 1)
    return _round_middle([commonest] if is_common else values)


def _round_middle(values: list[float]) -> float:
    """A round number near the median, and a whole one if the column has whole numbers.

    A model of format 1 stores means, such as 1.1 among whole codes.
    """
    middle, quarter = values[len(values) // 2], len(values) // 4
    whole = [value for value in values[quarter : len(values) - quarter] if value.is_integer()]
    if whole:
        return int(min(whole, key=lambda value: abs(value - middle)))
    rounded = round(middle, _decimals(values[-1] - values[0] or abs(middle)))
    return int(rounded) if rounded.is_integer() else rounded


def _decimals(spread: float) -> int:
    """The fewest decimals that leave four steps or more across the spread."""
    return -math.floor(math.log10(spread / 4))


def _value_in(attribute: Attribute, member: str) -> Any:
    """A value of the attribute's column that puts a row in this group."""
    if not attribute.bands:
        return member
    band = next((band for band in attribute.bands if key(band.name) == member), None)
    choices = (*band.values, band.low, band.high) if band else ()
    return next((choice for choice in choices if choice is not None), None)
