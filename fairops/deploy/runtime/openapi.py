"""The OpenAPI document. BentoML's own would lack the token and the GET routes."""

from __future__ import annotations

from pydantic import TypeAdapter

from .body import MAX_BYTES
from .example import example
from .release import Json, Release
from .replies import Error, Explanations, Predictions

_REFERENCE = "#/components/schemas/{model}"
# These are the usual types: "40" also passes for 40.
_TYPES: dict[str, Json] = {
    "number": {"type": ["number", "null"]},
    "boolean": {"type": ["boolean", "null"]},
    "date": {"type": ["string", "null"], "format": "date"},
    "category": {"type": ["string", "null"]},
}
_REFUSALS = {"400": "The request cannot be read.", "401": "The token is absent or wrong."}
_BODY_REFUSALS = {
    "408": "The body did not arrive in time.",
    "413": f"The body has more than {MAX_BYTES:,} bytes.",
    "415": "The body is not application/json.",
    "503": "The service is full. Try again.",
}


def document(release: Release) -> Json:
    replies = TypeAdapter(Predictions | Explanations | Error)
    schemas = replies.json_schema(ref_template=_REFERENCE)["$defs"]
    labels = [release.model.schema.favourable, release.model.schema.unfavourable]
    for name in ("Prediction", "Explanation"):
        schemas[name]["properties"]["decision"] = {"enum": labels}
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
            "/explain": _post(
                release, "explain", "Decide, and say what weighed against", "Explanations"
            ),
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
    groupings = release.model.schema.groupings
    banded = {a.column for grouping in groupings for a in grouping.attributes if a.reads_numbers}
    properties = {}
    for column in release.columns:
        kind = "number" if column["name"] in banded else column["kind"]
        schema = _TYPES["category" if kind == "group" else kind]
        if known := column.get("categories"):
            # Not a bare `enum`, which would make generated clients refuse a new category.
            schema = schema | {"anyOf": [{"title": "Known", "enum": known}, {"title": "Other"}]}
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
    body = {"schema": schema, "example": {"rows": [example(release.model)]}}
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
