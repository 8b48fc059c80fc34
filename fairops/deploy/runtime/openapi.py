"""The OpenAPI document, made from the model's own columns."""

from __future__ import annotations

from typing import Any

from ...model.coerce import key
from ...model.encoder import Feature
from ...model.groups import Attribute
from ...model.model import Model
from ...model.reasons import MAX_REASONS
from .body import MAX_BYTES, MAX_ROWS
from .release import Json, Release

# OpenAPI 3.0 has one type for a value, so these are the usual ones: "40" also passes for 40.
_TYPES: dict[str, Json] = {
    "number": {"type": "number"},
    "boolean": {"type": "boolean"},
    "date": {"type": "string", "format": "date"},
    "category": {"type": "string"},
}
_LABEL_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}
_REFUSALS = {
    "400": "The request cannot be read. Rows count from 1.",
    "401": "The token is absent or wrong.",
}
_BODY_REFUSALS = {
    "413": f"The body has more than {MAX_BYTES:,} bytes.",
    "415": "The body is not application/json.",
}


def example(model: Model) -> Json:
    """A row put together from each column's typical value, which is nobody's."""
    row: Json = {}
    features = {feature.column: feature for feature in model.encoder.features}
    for column in model.schema.features:
        row[column.name] = _typical(features[column.name], column.kind)
    for grouping in model.schema.groupings:
        for attribute, member in zip(grouping.attributes, grouping.members[0], strict=True):
            row.setdefault(attribute.column, _value_in(attribute, member))
    return row


def _typical(feature: Feature, kind: str) -> Any:
    if kind == "category":
        return next((category for category in feature.categories if category is not None), None)
    if kind == "date":
        return "2024-12-31"
    if not feature.typical:
        return None
    middle, _ = feature.typical[len(feature.typical) // 2]
    if kind == "boolean":
        return middle >= 0.5
    rounded = float(f"{middle:.2g}")
    return int(rounded) if rounded.is_integer() else rounded


def _value_in(attribute: Attribute, member: str) -> Any:
    if not attribute.bands:
        return member
    band = next((band for band in attribute.bands if key(band.name) == member), None)
    choices = (*band.values, band.low, band.high) if band else ()
    return next((choice for choice in choices if choice is not None), None)


def document(release: Release) -> Json:
    decision = {"type": _LABEL_TYPES[type(release.model.schema.favourable)]}
    prediction = {"decision": decision, "score": {"type": "number", "minimum": 0, "maximum": 1}}
    reasons = {
        name: {"type": "array", "items": {"type": kind}, "maxItems": MAX_REASONS}
        for name, kind in (("reasons", "string"), ("weights", "number"))
    }
    probe = {"security": [], "responses": {"200": {"description": "It is."}}}
    return {
        "openapi": "3.0.3",
        "info": {
            "title": release.name,
            "version": str(release.version),
            "description": release.certificate["explanation"],
        },
        "servers": [{"url": "."}],
        "security": [{"token": []}, {}],
        "paths": {
            "/predict": _post(release, "predict", "Decide on each row", prediction),
            "/explain": _post(
                release, "explain", "Decide, and say what weighed against", prediction | reasons
            ),
            "/model": _get("The version, its limits and verdict, and its columns"),
            "/fairness": _get("Live selection rates by group, against the limits"),
            "/metrics": _get("Prometheus counters", "text/plain", "string"),
            "/livez": {"get": {"summary": "Whether the service is alive", **probe}},
            "/readyz": {"get": {"summary": "Whether the service is ready", **probe}},
        },
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": {"Row": _row(release.model), "Error": _object(error={"type": "string"})},
        },
    }


def _row(model: Model) -> Json:
    properties: Json = {}
    for grouping in model.schema.groupings:
        for attribute in grouping.attributes:
            kind = "number" if attribute.reads_numbers else "category"
            properties[attribute.column] = _TYPES[kind]
    properties = {c.name: _TYPES[c.kind] for c in model.schema.features} | properties
    return {
        "type": "object",
        "description": "null is a missing value. Other columns are ignored.",
        "required": list(dict.fromkeys(model.columns)),
        "properties": {name: each | {"nullable": True} for name, each in properties.items()},
    }


def _post(release: Release, route: str, summary: str, prediction: Json) -> Json:
    rows = {"type": "array", "items": _named("Row"), "maxItems": MAX_ROWS[route]}
    body = {"schema": _object(rows=rows), "example": {"rows": [example(release.model)]}}
    answer = _object(
        predictions={"type": "array", "items": _object(**prediction)},
        model=_object(name={"type": "string"}, version={"type": "integer"}),
    )
    operation = {
        "summary": summary,
        "operationId": route,
        "requestBody": {"required": True, "content": {"application/json": body}},
        "responses": {"200": _response("One for each row, in order.", answer)}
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


def _object(**properties: Json) -> Json:
    return {"type": "object", "required": list(properties), "properties": properties}


def _named(schema: str) -> Json:
    return {"$ref": f"#/components/schemas/{schema}"}
