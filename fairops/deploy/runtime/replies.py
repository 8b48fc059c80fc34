"""The shapes of the service's replies. Pydantic writes them as JSON, and as OpenAPI's schemas."""

from collections.abc import Mapping
from typing import Annotated, Any, NotRequired

from pydantic import Field
from pydantic_core import to_json
from starlette.responses import Response
from typing_extensions import TypedDict  # Pydantic needs this one before Python 3.12

from ...model.reasons import MAX_REASONS
from ...model.schema import Label

Share = Annotated[float, Field(ge=0, le=1)]


class Identity(TypedDict):
    name: str
    version: int


class Prediction(TypedDict):
    decision: Label
    score: Annotated[Share, Field(description="0.5 or more exactly where it is favourable.")]
    probability: Annotated[
        Share | None,
        Field(description="The chance of the favourable label; null if the model has none."),
    ]
    tier: NotRequired[
        Annotated[int | None, Field(ge=1, description="1 is the best, and a refusal has none.")]
    ]
    points: NotRequired[Annotated[int, Field(description="The total on the scorecard.")]]


class Detail(TypedDict):
    """One reason for the decision that was given."""

    code: Annotated[str, Field(description="The pipeline's code, or else names the column.")]
    text: str
    column: str
    value: Annotated[str | float | bool | None, Field(description="The row's own.")]


class Explanation(Prediction):
    reasons: Annotated[list[str], Field(max_length=MAX_REASONS)]
    weights: Annotated[list[float], Field(max_length=MAX_REASONS)]
    details: Annotated[list[Detail], Field(max_length=MAX_REASONS)]


class UnknownValues(TypedDict):
    """The values of one column that the model did not know, and how it read them."""

    column: str
    rows: Annotated[list[int], Field(description="Rows count from 1.")]
    values: list[str | float | bool | None]
    treatment: str


class Predictions(TypedDict):
    predictions: list[Prediction]
    model: Identity
    unknown: NotRequired[list[UnknownValues]]


class Explanations(TypedDict):
    predictions: list[Explanation]
    model: Identity
    unknown: NotRequired[list[UnknownValues]]
    note: NotRequired[str]


class Error(TypedDict):
    error: str
    row: NotRequired[Annotated[int, Field(description="Rows count from 1.")]]
    column: NotRequired[str]


def reply(document: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """A JSON response, in which NaN and infinity become null."""
    content = to_json(document, inf_nan_mode="null")
    return Response(content, status, headers, media_type="application/json")


def printable(text: str) -> str:
    """The text with any half of a surrogate pair escaped: JSON can hold one, but not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


class Refusal(Exception):
    """A request that is answered with an error status."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        self.response = reply(Error(error=message), status, headers)
