"""The record of the champion's moves. It is kept in tags, so it decides no version's standing."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Literal

from mlflow.tracking.context.default_context import DefaultRunContext
from mlflow.utils.mlflow_tags import MLFLOW_USER
from pydantic import TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from .client import HIDDEN

Action = Literal["register", "promote", "rollback"]
# A move is a tag on both versions, and on the registered model, where it outlasts them.
ON_VERSION, ON_MODEL = "move.", f"{HIDDEN}move."


@dataclass(frozen=True)
class Move:
    number: int  # counts the moves of one name, from 1
    action: Action
    previous: int | None
    champion: int
    at: str
    by: str

    def to_text(self) -> str:
        return json.dumps(vars(self))


_MOVE = TypeAdapter(Move)


def moves_in(tag_sets: Iterable[Mapping[str, str]]) -> list[Move]:
    """Oldest first."""
    moves = set()
    for tags in tag_sets:
        for key, text in tags.items():
            if key.startswith((ON_VERSION, ON_MODEL)):
                with suppress(ValidationError):  # edited by hand
                    moves.add(_MOVE.validate_json(text))
    return sorted(moves, key=lambda move: (move.number, move.at))


def user() -> str:
    return str(DefaultRunContext().tags()[MLFLOW_USER])
